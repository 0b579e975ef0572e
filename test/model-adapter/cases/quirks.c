// Each quirk, fault and cost. The test gives each case its fabric, and reads the counts.
#include <endian.h>
#include <signal.h>
#include <sys/wait.h>

#include "rig.h"

static void is_dropped(uint32_t length) { assert(try_send(length) == IBV_WC_RETRY_EXC_ERR); }

static void passes_once_reconnected(uint32_t length) {
  reconnect();
  assert(try_send(length) == IBV_WC_SUCCESS);
}

CASE(quirk_limited_pkey) {
  connect_both();
  __be16 pkey;
  assert(ibv_query_pkey(a.context, 1, 1, &pkey) == 0 && be16toh(pkey) == 0x8012);
  is_dropped(8);
  a.path.pkey_index = 1;
  reconnect();
  is_dropped(8);
  b.path.pkey_index = 1;
  passes_once_reconnected(8);
}

CASE(quirk_traffic_class) {
  connect_both();
  is_dropped(8);
  a.path.ah_attr.grh.traffic_class = b.path.ah_attr.grh.traffic_class = 106;
  passes_once_reconnected(8);
}

CASE(quirk_service_level) {
  connect_both();
  is_dropped(8);
  a.path.ah_attr.sl = b.path.ah_attr.sl = 3;
  passes_once_reconnected(8);
}

CASE(quirk_separate_fabrics) {
  connect_both();
  assert(a.own.gid.global.subnet_prefix == b.own.gid.global.subnet_prefix && a.own.lid == b.own.lid);
  is_dropped(8);
}

CASE(quirk_small_switch) {
  connect_both();
  assert(try_send(1024) == IBV_WC_SUCCESS);
  is_dropped(1025);
  a.path.path_mtu = b.path.path_mtu = IBV_MTU_1024;
  passes_once_reconnected(100000);
}

static struct ibv_device_attr attributes_of_a(void) {
  struct ibv_device_attr attributes;
  open_end(&a, (shape){0});
  assert(ibv_query_device(a.context, &attributes) == 0);
  return attributes;
}

CASE(quirk_no_resize_cq) {
  open_end(&a, (shape){0});
  assert(ibv_resize_cq(a.cq, 1000) == EOPNOTSUPP);
}

CASE(quirk_no_srq) {
  assert(attributes_of_a().max_srq == 0);
  assert(ibv_create_srq(a.pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}}) == NULL && errno == EOPNOTSUPP);
}

CASE(quirk_false_windows) {
  assert(attributes_of_a().device_cap_flags & IBV_DEVICE_MEM_WINDOW);
  assert(ibv_alloc_mw(a.pd, IBV_MW_TYPE_1) == NULL && errno == EOPNOTSUPP);
}

CASE(quirk_no_windows) {
  assert(!(attributes_of_a().device_cap_flags & IBV_DEVICE_MEM_WINDOW) &&
         ibv_alloc_mw(a.pd, IBV_MW_TYPE_1) == NULL);
}

CASE(quirk_no_empty_messages) {
  connect_both();
  assert(post_simple(&a, IBV_WR_SEND, 0) == EINVAL && post_simple(&a, IBV_WR_RDMA_WRITE, 0) == EINVAL);
  assert(try_send(1) == IBV_WC_SUCCESS);
}

CASE(quirk_late_flush) {
  open_both(true);
  join_both();
  for (int i = 1; i <= 3; i++) assert(post_receive(&b, i, 0, 8) == 0);
  double start = now_ms();
  move_to(&b, IBV_QPS_ERR);
  expect_event(&b, IBV_EVENT_QP_LAST_WQE_REACHED);
  struct ibv_wc done;
  assert(now_ms() - start >= 100 && ibv_poll_cq(b.cq, 1, &done) == 1);
  assert(done.status == IBV_WC_WR_FLUSH_ERR && done.wr_id == 1);
  reconnect();
  // This one does not wait, and buffer 2 goes with it.
  reconnect();
  assert(post_simple(&a, IBV_WR_SEND, 8) == 0 && expect(&b, IBV_WC_SUCCESS).wr_id == 3);
}

// A write that is held until its key has been freed, and another registration made.
static enum ibv_wc_status write_late(void) {
  connect_both();
  a.memory[0] = 1;
  ask("[\"holdWrites\"]");
  assert(post_simple(&a, IBV_WR_RDMA_WRITE, 1) == 0);
  expect_nothing(&a, 20);
  assert(ibv_dereg_mr(b.mr) == 0 && ibv_reg_mr(b.pd, b.memory, 8, ALL_ACCESS) != NULL && b.memory[0] == 0);
  ask("[\"releaseWrites\"]");
  struct ibv_wc done;
  while (ibv_poll_cq(a.cq, 1, &done) == 0) usleep(100);
  return done.status;
}

CASE(quirk_reused_keys) { assert(write_late() == IBV_WC_SUCCESS && b.memory[0] == 1); }

CASE(fault_late_write_finds_its_key_gone) {
  assert(write_late() == IBV_WC_REM_ACCESS_ERR && b.memory[0] == 0);
  expect_event(&b, IBV_EVENT_QP_ACCESS_ERR);
}

CASE(quirk_locked_memory) {
  open_end(&a, (shape){.shared_receives = true});
  assert(ibv_dereg_mr(a.mr) == 0);
  uint8_t *edge = a.memory + 65536 - (uintptr_t)a.memory % 65536;
  assert(ibv_reg_mr(a.pd, edge - 1, 2, IBV_ACCESS_RELAXED_ORDERING) != NULL);
}

CASE(fault_mended_path_loses_nothing) {
  open_both(false);
  // Time for the test to answer on a busy machine.
  a.path.timeout = 19;
  a.path.retry_cnt = 7;
  join_both();
  ask("[\"cut\", \"model0\", \"model1\"]");
  assert(post_receive(&b, 1, 0, 8) == 0 && post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect_nothing(&b, 20);
  ask("[\"mend\"]");
  expect(&a, IBV_WC_SUCCESS);
  expect(&b, IBV_WC_SUCCESS);
  assert(!is_readable(a.context->async_fd, 0));
}

CASE(fault_stall_ends_by_itself) {
  open_both(false);
  a.path.timeout = 17;
  join_both();
  double start = now_ms();
  ask("[\"stall\", 1000]");
  assert(try_send(8) == IBV_WC_SUCCESS && now_ms() - start >= 1000);
}

CASE(fault_port_goes_down_and_up) {
  connect_both();
  struct ibv_port_attr port;
  ask("[\"down\", \"a/model1:1\"]");
  expect_event(&b, IBV_EVENT_PORT_ERR);
  assert(ibv_query_port(b.context, 1, &port) == 0 && port.state == IBV_PORT_DOWN);
  is_dropped(8);
  ask("[\"up\", \"a\"]");
  expect_event(&b, IBV_EVENT_PORT_ACTIVE);
  assert(!is_readable(a.context->async_fd, 0));
  passes_once_reconnected(8);
}

static void flood(void) {
  carry_on();
  for (struct ibv_wc done;;) {
    assert(post_simple(&b, IBV_WR_SEND, 8) == 0);
    while (ibv_poll_cq(b.cq, 1, &done) == 0) continue;
  }
}

// It may die with the receiver's queues locked, or half changed.
CASE(fault_sender_is_killed_in_mid_stream) {
  pid_t peer = fork_peer(flood);
  for (int i = 0; i < DEPTH; i++) assert(post_receive(&a, i, 0, 8) == 0);
  struct ibv_wc done;
  for (int i = 0; i < 2000; i++) {
    while (ibv_poll_cq(a.cq, 1, &done) == 0) continue;
    assert(done.status == IBV_WC_SUCCESS && post_receive(&a, done.wr_id, 0, 8) == 0);
  }
  assert(kill(peer, SIGKILL) == 0 && waitpid(peer, NULL, 0) == peer);
  move_to(&a, IBV_QPS_ERR);
  unsigned seen = 0, count = 0;
  for (; ibv_poll_cq(a.cq, 1, &done) == 1; count++) seen |= 1U << done.wr_id;
  assert(count == DEPTH && seen == (1U << DEPTH) - 1);
}

// 50 ms to register, 100 ms one way, and 8 ms a MB.
CASE(costs_delay_completions) {
  double start = now_ms();
  connect_both();
  assert(now_ms() - start >= 100);
  start = now_ms();
  assert(ibv_req_notify_cq(b.cq, 0) == 0 && post_receive(&b, 0, 0, 8) == 0 &&
         post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect_wake_up(&b);
  assert(now_ms() - start >= 100 && ibv_poll_cq(b.cq, 1, &(struct ibv_wc){0}) == 1);
  expect(&a, IBV_WC_SUCCESS);
  assert(now_ms() - start >= 200);
  start = now_ms();
  assert(ibv_req_notify_cq(a.cq, 0) == 0);
  for (int i = 0; i < 4; i++) assert(post_simple(&a, IBV_WR_RDMA_READ, 1000000) == 0);
  expect_wake_up(&a);
  for (int i = 0; i < 4; i++) expect(&a, IBV_WC_SUCCESS);
  assert(now_ms() - start >= 232);
}
