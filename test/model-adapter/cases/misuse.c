// Each kind of misuse, and the answer that an adapter gives. The test reads what the model says of it.
#include <sys/mman.h>

#include "rig.h"

static void fails_locally(enum ibv_wr_opcode opcode, struct ibv_sge bytes) {
  assert(post(&a, request(&a, opcode, &bytes)) == 0);
  expect(&a, IBV_WC_LOC_PROT_ERR);
  assert(state_of(&a) == IBV_QPS_ERR);
  reconnect();
}

CASE(misuse_of_local_keys) {
  connect_both();
  fails_locally(IBV_WR_SEND, (struct ibv_sge){a.own.memory, 8, b.mr->lkey});
  fails_locally(IBV_WR_SEND, part(&a, MEMORY_BYTES - 7, 8));
  fails_locally(IBV_WR_RDMA_READ, (struct ibv_sge){a.own.memory, 8, ibv_reg_mr(a.pd, a.memory, 8, 0)->lkey});
  struct ibv_pd *other = ibv_alloc_pd(a.context);
  fails_locally(IBV_WR_SEND, (struct ibv_sge){a.own.memory, 8, ibv_reg_mr(other, a.memory, 8, 0)->lkey});
  assert(munmap(a.memory, MEMORY_BYTES) == 0);
  assert(post_simple(&a, IBV_WR_RDMA_WRITE, 8) == 0);
  expect(&a, IBV_WC_LOC_PROT_ERR);
}

CASE(misuse_of_registration) {
  open_end(&a, (shape){0});
  assert(ibv_reg_mr(a.pd, a.memory, 8, IBV_ACCESS_REMOTE_WRITE) == NULL && errno == EINVAL);
  assert(ibv_reg_mr(a.pd, NULL, 8, 0) == NULL && errno == EFAULT);
}

// The limit is 1.5 MiB.
CASE(misuse_of_locked_memory) {
  open_end(&a, (shape){0});
  assert(ibv_reg_mr(a.pd, a.memory, MEMORY_BYTES / 2 + 1, 0) == NULL && errno == ENOMEM);
  assert(ibv_reg_mr(a.pd, a.memory, MEMORY_BYTES / 2, 0) != NULL);
}

CASE(misuse_of_states_and_masks) {
  open_end(&a, (shape){0});
  assert(post_receive(&a, 0, 0, 8) == EINVAL);
  a.path.qp_state = IBV_QPS_RTS;
  assert(ibv_modify_qp(a.qp, &a.path, TO_RTS) == EINVAL);
  a.path.qp_state = IBV_QPS_INIT;
  assert(ibv_modify_qp(a.qp, &a.path, TO_INIT & ~IBV_QP_PORT) == EINVAL);
  assert(ibv_modify_qp(a.qp, &a.path, TO_INIT | IBV_QP_TIMEOUT) == EINVAL);
  assert(ibv_modify_qp(a.qp, &a.path, TO_INIT) == 0 && post_simple(&a, IBV_WR_SEND, 8) == EINVAL);
  a.path.qp_state = IBV_QPS_RTR;
  a.path.max_dest_rd_atomic = 17;
  assert(ibv_modify_qp(a.qp, &a.path, TO_RTR) == EINVAL);
}

CASE(misuse_of_work_queues) {
  connect_both();
  struct ibv_sge bytes = part(&a, 0, INLINE_BYTES + 1);
  struct ibv_send_wr work = request(&a, IBV_WR_RDMA_WRITE, &bytes);
  work.send_flags = IBV_SEND_INLINE;
  assert(post(&a, work) == EINVAL);
  // Only a completion that is polled frees places.
  work.send_flags = 0;
  for (int i = 0; i < DEPTH; i++) assert(post(&a, work) == 0 && post_receive(&a, 0, 0, 8) == 0);
  assert(post(&a, work) == ENOMEM && post_receive(&a, 0, 0, 8) == ENOMEM);
}

CASE(misuse_of_completion_queues) {
  open_end(&a, (shape){.entries = 2});
  open_end(&b, (shape){.entries = 2});
  join_both();
  for (int i = 0; i < 3; i++) assert(post_receive(&b, 0, 0, 8) == 0 && post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect_event(&a, IBV_EVENT_CQ_ERR);
  assert(ibv_poll_cq(a.cq, 1, &(struct ibv_wc){0}) < 0 && ibv_poll_cq(b.cq, 1, &(struct ibv_wc){0}) < 0);
}

CASE(misuse_of_receive_buffers) {
  connect_both();
  assert(post_receive(&b, 1, 0, 7) == 0 && post_receive(&b, 2, 0, 8) == 0 &&
         post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect(&a, IBV_WC_REM_INV_REQ_ERR);
  assert(expect(&b, IBV_WC_LOC_LEN_ERR).wr_id == 1 && expect(&b, IBV_WC_WR_FLUSH_ERR).wr_id == 2);
  reconnect();
  assert(post_receive(&b, 3, 0, 8) == 0 && ibv_dereg_mr(b.mr) == 0 && post_simple(&a, IBV_WR_SEND, 8) == 0);
  expect(&a, IBV_WC_REM_OP_ERR);
  expect(&b, IBV_WC_LOC_PROT_ERR);
}

CASE(misuse_of_reads_and_packet_sizes) {
  open_both(false);
  b.path.max_dest_rd_atomic = 1;
  b.path.path_mtu = IBV_MTU_1024;
  join_both();
  assert(post_simple(&a, IBV_WR_RDMA_READ, 8) == 0 && post_simple(&a, IBV_WR_RDMA_READ, 8) == 0);
  expect(&a, IBV_WC_SUCCESS);
  expect(&a, IBV_WC_REM_INV_REQ_ERR);
  expect_event(&b, IBV_EVENT_QP_REQ_ERR);
  reconnect();
  assert(try_send(1024) == IBV_WC_SUCCESS && try_send(1025) == IBV_WC_REM_INV_REQ_ERR);
}

CASE(misuse_of_objects_in_use) {
  open_both(true);
  join_both();
  struct ibv_mw_bind bind = {.bind_info = {a.mr, a.own.memory, 8, IBV_ACCESS_REMOTE_READ}};
  assert(ibv_bind_mw(a.qp, ibv_alloc_mw(a.pd, IBV_MW_TYPE_1), &bind) == 0 && ibv_dereg_mr(a.mr) == EBUSY);
  assert(ibv_destroy_srq(a.srq) == EBUSY && ibv_destroy_cq(a.cq) == EBUSY);
  assert(ibv_destroy_comp_channel(a.channel) == EBUSY && ibv_dealloc_pd(a.pd) == EBUSY);
  assert(ibv_close_device(a.context) == -1);
}

CASE(misuse_of_completion_events) {
  connect_both();
  struct ibv_cq *cq;
  void *cq_context;
  assert(ibv_req_notify_cq(b.cq, 0) == 0 && try_send(8) == IBV_WC_SUCCESS);
  assert(ibv_get_cq_event(b.channel, &cq, &cq_context) == 0 && ibv_destroy_qp(b.qp) == 0);
  ibv_destroy_cq(b.cq);
}

CASE(misuse_of_asynchronous_events) {
  open_both(true);
  join_both();
  move_to(&a, IBV_QPS_ERR);
  assert(ibv_get_async_event(a.context, &(struct ibv_async_event){0}) == 0);
  ibv_destroy_qp(a.qp);
}
