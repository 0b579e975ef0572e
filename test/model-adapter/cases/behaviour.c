// What any adapter does. These cases run on soft-RoCE too, which checks the model against the real thing.
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "rig.h"

CASE(any_sends_of_every_size_arrive_whole) {
  const uint32_t sizes[] = {0, 1, 8, 92, 93, 4096, 8192, 8193, 300000};
  for (int shared = 0; shared < 2; shared++) {
    open_both(shared);
    join_both();
    for (unsigned i = 0; i < sizeof sizes / sizeof *sizes; i++) {
      fill(a.memory, sizes[i] + 1, i);
      assert(try_send(sizes[i]) == IBV_WC_SUCCESS);
      assert(memcmp(a.memory, b.memory, sizes[i]) == 0 && b.memory[sizes[i]] == 0);
    }
  }
}

CASE(any_entries_are_gathered_and_scattered) {
  connect_both();
  for (uint32_t half = 10; half <= 10000; half *= 10) {
    fill(a.memory, 3 * half, half);
    struct ibv_sge from[] = {part(&a, 2 * half, half), part(&a, 0, half)};
    struct ibv_sge to[] = {part(&b, 0, 3), part(&b, 100, 2 * half)};
    struct ibv_recv_wr buffer = {.wr_id = half, .sg_list = to, .num_sge = 2}, *refused;
    assert(ibv_post_recv(b.qp, &buffer, &refused) == 0);
    struct ibv_send_wr work = request(&a, IBV_WR_SEND_WITH_IMM, from);
    work.num_sge = 2;
    work.imm_data = 77;
    assert(post(&a, work) == 0 && expect(&a, IBV_WC_SUCCESS).opcode == IBV_WC_SEND);
    struct ibv_wc done = expect(&b, IBV_WC_SUCCESS);
    assert(done.wr_id == half && done.opcode == IBV_WC_RECV && done.byte_len == 2 * half);
    assert(done.qp_num == b.qp->qp_num && (done.wc_flags & IBV_WC_WITH_IMM) && done.imm_data == 77);
    assert(memcmp(b.memory, a.memory + 2 * half, 3) == 0);
    assert(memcmp(b.memory + 100, a.memory + 2 * half + 3, half - 3) == 0);
    assert(memcmp(b.memory + 100 + half - 3, a.memory, half) == 0);
  }
}

CASE(any_chain_waits_for_buffers_and_wakes_both_ends) {
  connect_both();
  char word[] = "first";
  struct ibv_sge text = {.addr = (uintptr_t)word, .length = sizeof word}, byte = part(&a, 0, 1);
  struct ibv_send_wr send = request(&a, IBV_WR_SEND, &text), write = request(&a, IBV_WR_RDMA_WRITE, &byte);
  send.send_flags = IBV_SEND_INLINE;
  send.next = &write;
  a.memory[0] = 9;
  assert(ibv_req_notify_cq(a.cq, 0) == 0 && ibv_req_notify_cq(b.cq, 0) == 0 && post(&a, send) == 0);
  word[0] = 'w';
  expect_nothing(&a, 50);
  assert(b.memory[0] == 0 && post_receive(&b, 1, 100, 100) == 0);
  expect_wake_up(&a);
  expect_wake_up(&b);
  assert(expect(&a, IBV_WC_SUCCESS).opcode == IBV_WC_RDMA_WRITE && expect(&b, IBV_WC_SUCCESS).wr_id == 1);
  assert(b.memory[0] == 9 && strcmp((char *)b.memory + 100, "first") == 0);
}

CASE(any_sender_gives_up_on_a_receiver_that_is_not_ready) {
  open_both(false);
  a.path.rnr_retry = 2;
  join_both();
  assert(post_simple(&a, IBV_WR_SEND, 8) == 0 && post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect(&a, IBV_WC_RNR_RETRY_EXC_ERR);
  expect(&a, IBV_WC_WR_FLUSH_ERR);
  assert(state_of(&b) == IBV_QPS_RTS);
}

CASE(any_event_comes_once_and_only_for_a_new_completion) {
  connect_both();
  assert(post_receive(&b, 1, 0, 8) == 0 && post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect(&a, IBV_WC_SUCCESS);
  usleep(50000);
  assert(ibv_req_notify_cq(b.cq, 0) == 0 && !is_readable(b.channel->fd, 20));
  expect(&b, IBV_WC_SUCCESS);
  assert(try_send(8) == IBV_WC_SUCCESS);
  expect_wake_up(&b);
  assert(try_send(8) == IBV_WC_SUCCESS && !is_readable(b.channel->fd, 20));
}

CASE(any_reads_writes_and_atomics_reach_memory) {
  connect_both();
  fill(a.memory, 100000, 1);
  assert(post_receive(&b, 5, 500000, 8) == 0 && post_simple(&a, IBV_WR_RDMA_WRITE_WITH_IMM, 100000) == 0);
  expect(&a, IBV_WC_SUCCESS);
  struct ibv_wc done = expect(&b, IBV_WC_SUCCESS);
  assert(done.opcode == IBV_WC_RECV_RDMA_WITH_IMM && done.wr_id == 5 && done.byte_len == 100000);
  assert(memcmp(a.memory, b.memory, MEMORY_BYTES) == 0);
  fill(b.memory, 200000, 2);
  assert(post_simple(&a, IBV_WR_RDMA_READ, 200000) == 0 &&
         expect(&a, IBV_WC_SUCCESS).opcode == IBV_WC_RDMA_READ);
  assert(memcmp(a.memory, b.memory, MEMORY_BYTES) == 0);

  uint64_t *old = (uint64_t *)a.memory, *word = (uint64_t *)b.memory;
  const struct {
    enum ibv_wr_opcode opcode;
    uint64_t operand, after;
  } steps[] = {{IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 42},
               {IBV_WR_ATOMIC_CMP_AND_SWP, 41, 42},
               {IBV_WR_ATOMIC_CMP_AND_SWP, 42, 7}};
  *word = 40;
  for (int i = 0; i < 3; i++) {
    uint64_t before = *word;
    struct ibv_sge result = part(&a, 0, 8);
    struct ibv_send_wr work = request(&a, steps[i].opcode, &result);
    work.wr.atomic.compare_add = steps[i].operand;
    work.wr.atomic.swap = 7;
    assert(post(&a, work) == 0);
    expect(&a, IBV_WC_SUCCESS);
    assert(*old == before && *word == steps[i].after);
  }
}

CASE(any_bad_remote_key_or_range_ends_both_queue_pairs) {
  connect_both();
  for (int i = 0; i < 3; i++) {
    a.peer.rkey ^= i == 0;
    a.peer.memory += i == 1 ? MEMORY_BYTES - 7 : 0;
    if (i == 2) a.peer.rkey = ibv_reg_mr(b.pd, b.memory, 8, IBV_ACCESS_REMOTE_READ)->rkey;
    assert(post_simple(&a, IBV_WR_RDMA_WRITE, 8) == 0);
    expect(&a, IBV_WC_REM_ACCESS_ERR);
    while (state_of(&a) != IBV_QPS_ERR || state_of(&b) != IBV_QPS_ERR) usleep(1000);
    reconnect();
  }
}

static uint32_t bind_window(struct ibv_mw *window, uint64_t length) {
  struct ibv_mw_bind bind = {
      .send_flags = IBV_SEND_SIGNALED,
      .bind_info = {b.mr, length > 0 ? b.own.memory : 0, length, IBV_ACCESS_REMOTE_READ}};
  assert(ibv_bind_mw(b.qp, window, &bind) == 0 && expect(&b, IBV_WC_SUCCESS).opcode == IBV_WC_BIND_MW);
  return window->rkey;
}

static struct ibv_mw *read_through_window(void) {
  connect_both();
  struct ibv_mw *window = ibv_alloc_mw(b.pd, IBV_MW_TYPE_1);
  assert(window != NULL);
  fill(b.memory, 100, 3);
  a.peer.rkey = bind_window(window, 100);
  assert(post_simple(&a, IBV_WR_RDMA_READ, 100) == 0);
  expect(&a, IBV_WC_SUCCESS);
  assert(memcmp(a.memory, b.memory, 100) == 0);
  return window;
}

CASE(any_window_is_open_until_it_is_bound_again) {
  struct ibv_mw *window = read_through_window();
  bind_window(window, 0);
  assert(post_simple(&a, IBV_WR_RDMA_READ, 100) == 0);
  expect(&a, IBV_WC_REM_ACCESS_ERR);
  assert(ibv_dealloc_mw(window) == 0 && ibv_dereg_mr(b.mr) == 0);
}

// Soft-RoCE lets this read through.
CASE(fault_read_passes_the_end_of_a_window) {
  read_through_window();
  assert(post_simple(&a, IBV_WR_RDMA_READ, 101) == 0);
  expect(&a, IBV_WC_REM_ACCESS_ERR);
}

CASE(any_error_state_flushes_both_queues) {
  connect_both();
  assert(post_receive(&a, 1, 0, 8) == 0 && post_receive(&a, 2, 0, 8) == 0);
  move_to(&a, IBV_QPS_ERR);
  assert(expect(&a, IBV_WC_WR_FLUSH_ERR).wr_id == 1 && expect(&a, IBV_WC_WR_FLUSH_ERR).wr_id == 2);
  assert(post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect(&a, IBV_WC_WR_FLUSH_ERR);
  assert(post_simple(&b, IBV_WR_SEND, 8) == 0);
  expect(&b, IBV_WC_RETRY_EXC_ERR);
  move_to(&a, IBV_QPS_RESET);
  move_to(&b, IBV_QPS_RESET);
  join_both();
  assert(try_send(8) == IBV_WC_SUCCESS);
}

CASE(any_resized_queue_keeps_its_completions) {
  connect_both();
  for (int i = 0; i < 3; i++) assert(post_receive(&b, i, 0, 8) == 0 && post_simple(&a, IBV_WR_SEND, 8) == 0);
  assert(ibv_resize_cq(a.cq, 1000) == 0 && a.cq->cqe >= 1000);
  for (int i = 0; i < 3; i++) expect(&a, IBV_WC_SUCCESS);
  assert(ibv_resize_cq(b.cq, 1000) == 0);
  for (unsigned i = 0; i < 3; i++) assert(expect(&b, IBV_WC_SUCCESS).wr_id == i);
}

static void stop_with_buffers(void) {
  fill(b.memory, 1000, 4);
  assert(post_receive(&b, 1, 1000, 8) == 0 && post_receive(&b, 2, 2000, 100000) == 0);
  carry_on();
  assert(raise(SIGSTOP) == 0);
  assert(expect(&b, IBV_WC_SUCCESS).wr_id == 1 && expect(&b, IBV_WC_SUCCESS).byte_len == 100000);
  assert(memcmp(b.memory + 1000, b.memory, 8) == 0 && memcmp(b.memory + 2000, b.memory, 1000) == 0);
}

CASE(any_stopped_process_is_served_and_a_dead_one_is_not) {
  int status;
  pid_t peer = fork_peer(stop_with_buffers);
  assert(waitpid(peer, &status, WUNTRACED) == peer && WIFSTOPPED(status));
  assert(post_simple(&a, IBV_WR_RDMA_READ, 1000) == 0);
  expect(&a, IBV_WC_SUCCESS);
  assert(post_simple(&a, IBV_WR_SEND, 8) == 0 && post_simple(&a, IBV_WR_SEND, 100000) == 0);
  expect(&a, IBV_WC_SUCCESS);
  expect(&a, IBV_WC_SUCCESS);
  assert(kill(peer, SIGCONT) == 0 && waitpid(peer, &status, 0) == peer && status == 0);
  double start = now_ms();
  assert(post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect(&a, IBV_WC_RETRY_EXC_ERR);
  // Seven times 4.096 µs * 2^14.
  assert(now_ms() - start > 400);
}

#define STREAMED 2000

static uint32_t length_of(uint64_t i) { return 8 + (uint32_t)(i * 997 % 9000); }

static void *receive_stream(void *unused) {
  for (uint64_t i = 0; i < DEPTH; i++) assert(post_receive(&b, i, i * 10000, 10000) == 0);
  for (uint64_t i = 0; i < STREAMED;) {
    struct ibv_wc done;
    assert(ibv_req_notify_cq(b.cq, 0) == 0);
    for (; ibv_poll_cq(b.cq, 1, &done) == 1; i++) {
      const uint8_t *bytes = b.memory + done.wr_id * 10000;
      assert(done.status == IBV_WC_SUCCESS && done.byte_len == length_of(i));
      assert(memcmp(bytes, a.memory + i, done.byte_len) == 0);
      assert(post_receive(&b, done.wr_id, done.wr_id * 10000, 10000) == 0);
    }
    if (i < STREAMED) expect_wake_up(&b);
  }
  return unused;
}

CASE(any_stream_to_a_thread_that_sleeps_loses_no_wake_up) {
  connect_both();
  fill(a.memory, MEMORY_BYTES, 5);
  pthread_t receiver;
  assert(pthread_create(&receiver, NULL, receive_stream, NULL) == 0);
  for (uint64_t i = 0; i < STREAMED + DEPTH; i++) {
    if (i >= DEPTH) expect(&a, IBV_WC_SUCCESS);
    struct ibv_sge bytes = part(&a, i, length_of(i));
    if (i < STREAMED) assert(post(&a, request(&a, IBV_WR_SEND, &bytes)) == 0);
  }
  assert(pthread_join(receiver, NULL) == 0);
}

CASE(any_objects_are_destroyed_in_reverse_order) {
  open_both(true);
  join_both();
  assert(try_send(8) == IBV_WC_SUCCESS);
  assert(ibv_destroy_qp(b.qp) == 0 && ibv_destroy_srq(b.srq) == 0 && ibv_dereg_mr(b.mr) == 0);
  assert(ibv_destroy_cq(b.cq) == 0 && ibv_destroy_comp_channel(b.channel) == 0);
  assert(ibv_dealloc_pd(b.pd) == 0 && ibv_close_device(b.context) == 0);
  assert(post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect(&a, IBV_WC_RETRY_EXC_ERR);
}
