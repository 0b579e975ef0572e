// The completion queue and the receive queue that all of a port's queue pairs share.
#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>

#include "verbs/internal.h"

// Requests have ids from 0 up, and receives the complement of an offset, so this is neither.
#define DRAIN_MARKER ((uint64_t)1 << 32)
#define DRAIN_MS 50
// No reliable queue pair has this number.
#define NO_QUEUE_PAIR 0

static bool is_receive(const struct ibv_wc *completion) { return (int32_t)completion->wr_id < 0; }

static int post_receives(hw_port *port, const int32_t *offsets, int count) {
  struct ibv_sge buffers[HW_COMPLETION_BATCH];
  struct ibv_recv_wr requests[HW_COMPLETION_BATCH], *refused = NULL;
  for (int i = 0; i < count; i++) {
    buffers[i] = (struct ibv_sge){.addr = (uintptr_t)(port->memory.pool + offsets[i]),
                                  .length = (uint32_t)port->memory.buffer_bytes,
                                  .lkey = port->pool->lkey};
    requests[i] = (struct ibv_recv_wr){.wr_id = (uint32_t)~offsets[i],
                                       .next = i + 1 < count ? &requests[i + 1] : NULL,
                                       .sg_list = &buffers[i],
                                       .num_sge = 1};
  }
  return -abs(ibv_post_srq_recv(port->srq, requests, &refused));
}

static int completions_for(const hw_port *port, int pairs) {
  return port->memory.receive_count + pairs * (HW_SEND_QUEUE_DEPTH + 1);
}

static int make_queues(hw_port *port) {
  const hw_port_memory *memory = &port->memory;
  struct ibv_srq_init_attr shape = {.attr = {.max_wr = (uint32_t)memory->receive_count, .max_sge = 1}};
  // An adapter's queues count as locked memory too, so they follow the pool's size.
  int pairs = memory->receive_count / 4 + 1;
  port->pd = hw_ibv.alloc_pd(port->context);
  if (port->pd == NULL) return -errno;
  port->pool = hw_ibv.reg_mr(port->pd, memory->pool, memory->pool_bytes, IBV_ACCESS_LOCAL_WRITE);
  if (port->pool == NULL) return -errno;
  port->channel = hw_ibv.create_comp_channel(port->context);
  if (port->channel == NULL) return -errno;
  port->cq = hw_ibv.create_cq(port->context, completions_for(port, pairs), NULL, port->channel, 0);
  if (port->cq == NULL) return -errno;
  port->srq = hw_ibv.create_srq(port->pd, &shape);
  if (port->srq == NULL) return -errno;
  for (int i = 0; i < memory->receive_count; i++) {
    int32_t offset = i * memory->buffer_bytes;
    int result = post_receives(port, &offset, 1);
    if (result != 0) return result;
  }
  fcntl(port->channel->fd, F_SETFL, O_NONBLOCK);
  return port->channel->fd;
}

int hw_port_activate(hw_port *port, const hw_port_memory *memory) {
  if ((size_t)memory->receive_count * (size_t)memory->buffer_bytes > memory->pool_bytes) return -EINVAL;
  port->memory = *memory;
  int result = make_queues(port);
  if (result < 0) hw_port_deactivate(port);
  return result;
}

void hw_port_deactivate(hw_port *port) {
  if (port->srq) hw_ibv.destroy_srq(port->srq);
  if (port->cq) hw_ibv.destroy_cq(port->cq);
  if (port->channel) hw_ibv.destroy_comp_channel(port->channel);
  if (port->pool) hw_ibv.dereg_mr(port->pool);
  if (port->pd) hw_ibv.dealloc_pd(port->pd);
  free(port->backlog);
  port->srq = NULL;
  port->cq = NULL;
  port->channel = NULL;
  port->pool = NULL;
  port->pd = NULL;
  port->backlog = NULL;
}

int hw_port_make_room(hw_port *port) {
  int needed = completions_for(port, port->pair_count + 1);
  if (needed <= port->cq->cqe) return 0;
  port->armed = false;
  return -abs(hw_ibv.resize_cq(port->cq, 2 * needed));
}

void hw_port_recycle(hw_port *port) {
  if (port->lent_count > 0) post_receives(port, port->lent, port->lent_count);
  port->lent_count = 0;
}

int hw_port_poll(hw_port *port) {
  hw_port_recycle(port);
  struct ibv_wc polled[HW_COMPLETION_BATCH];
  const struct ibv_wc *found = polled;
  int count;
  size_t waiting = port->backlog_end - port->backlog_start;
  if (waiting == 0) {
    count = ibv_poll_cq(port->cq, HW_COMPLETION_BATCH, polled);
  } else {
    count = waiting < HW_COMPLETION_BATCH ? (int)waiting : HW_COMPLETION_BATCH;
    found = port->backlog + port->backlog_start;
    port->backlog_start += (size_t)count;
  }
  for (int i = 0; i < count; i++) {
    port->memory.completions[i] = (hw_completion){.queue_pair = (int32_t)found[i].qp_num,
                                                  .status = (int32_t)found[i].status,
                                                  .id = (int32_t)found[i].wr_id,
                                                  .length = (int32_t)found[i].byte_len,
                                                  .immediate = (int32_t)ntohl(found[i].imm_data)};
    if (is_receive(&found[i])) port->lent[port->lent_count++] = ~(int32_t)found[i].wr_id;
  }
  return count < 0 ? 0 : count;
}

// Moves one completion from the queue to the backlog.
static struct ibv_wc *collect(hw_port *port) {
  if (port->backlog_start == port->backlog_end) port->backlog_start = port->backlog_end = 0;
  if (port->backlog == NULL || port->backlog_end == port->backlog_capacity) {
    size_t capacity = 2 * port->backlog_capacity + HW_COMPLETION_BATCH;
    struct ibv_wc *grown = realloc(port->backlog, capacity * sizeof *grown);
    if (grown == NULL) return NULL;
    port->backlog = grown;
    port->backlog_capacity = capacity;
  }
  return ibv_poll_cq(port->cq, 1, port->backlog + port->backlog_end) == 1
             ? &port->backlog[port->backlog_end++]
             : NULL;
}

bool hw_port_arm(hw_port *port) {
  hw_port_recycle(port);
  if (!port->armed) port->armed = ibv_req_notify_cq(port->cq, 0) == 0;
  // Only a completion that comes after the request wakes anyone.
  return port->backlog_start == port->backlog_end && collect(port) == NULL;
}

void hw_port_take_wake_up(hw_port *port) {
  struct ibv_cq *cq = NULL;
  void *context = NULL;
  if (hw_ibv.get_cq_event(port->channel, &cq, &context) != 0) return;
  hw_ibv.ack_cq_events(cq, 1);
  port->armed = false;
}

// Destroying a queue pair may erase its completions, and with them the record of which buffers it took.
void hw_port_drain(hw_port *port, struct ibv_qp *qp) {
  struct ibv_send_wr marker = {.wr_id = DRAIN_MARKER, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
  struct ibv_send_wr *refused = NULL;
  bool expecting = ibv_post_send(qp, &marker, &refused) == 0;
  double deadline = hw_verbs_now_ms() + DRAIN_MS;
  for (;;) {
    const struct ibv_wc *completion = collect(port);
    if (completion != NULL) {
      if (completion->wr_id == DRAIN_MARKER && completion->qp_num == qp->qp_num) expecting = false;
    } else if (expecting && hw_verbs_now_ms() < deadline) {
      sched_yield();
    } else {
      break;
    }
  }
  for (size_t i = port->backlog_start; port->backlog != NULL && i < port->backlog_end; i++) {
    if (port->backlog[i].qp_num == qp->qp_num) port->backlog[i].qp_num = NO_QUEUE_PAIR;
  }
}
#endif
