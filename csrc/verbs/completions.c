// The completion queues that all of a port's connections share, and the receive queues that one domain's do.
#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>

#include "verbs/internal.h"

#define DRAIN_MS 50
// No reliable queue pair has this number.
#define NO_QUEUE_PAIR 0
// Each queue is this many times the one before, so that few are polled.
#define GROWTH 8

static int kind_of(const struct ibv_wc *completion) { return (int)(completion->wr_id >> 32); }

int hw_port_activate(hw_port *port, hw_completion *completions) {
  port->completions = completions;
  if (port->channel == NULL) port->channel = hw_ibv.create_comp_channel(port->context);
  if (port->channel == NULL) return -errno;
  fcntl(port->channel->fd, F_SETFL, O_NONBLOCK);
  return port->channel->fd;
}

// A queue is locked memory, so settle for less if need be.
static hw_completion_queue *add_queue(hw_port *port, int least, int64_t wanted) {
  struct ibv_device_attr device;
  int error =
      port->queue_count == HW_MOST_COMPLETION_QUEUES ? ENOSPC : hw_ibv.query_device(port->context, &device);
  if (error != 0) {
    errno = error;
    return NULL;
  }
  hw_completion_queue *queue = &port->queues[port->queue_count];
  struct ibv_cq *cq = NULL;
  for (int entries = wanted < device.max_cqe ? (int)wanted : device.max_cqe; cq == NULL; entries /= 2) {
    cq = hw_ibv.create_cq(port->context, entries > least ? entries : least, queue, port->channel, 0);
    if (cq == NULL && entries <= least) return NULL;
  }
  port->queue_count++;
  *queue = (hw_completion_queue){.cq = cq, .room = cq->cqe};
  return queue;
}

// `wanted` is the size of a new queue, if none has room.
static hw_completion_queue *claim(hw_port *port, int entries, int64_t wanted) {
  hw_completion_queue *queue = port->queues, *end = queue + port->queue_count;
  while (queue < end && queue->room < entries) queue++;
  if (queue == end) queue = add_queue(port, entries, wanted);
  if (queue != NULL) queue->room -= entries;
  return queue;
}

hw_completion_queue *hw_port_claim_entries(hw_port *port, int entries) {
  int count = port->queue_count;
  return claim(port, entries, (int64_t)GROWTH * (count > 0 ? port->queues[count - 1].cq->cqe : entries));
}

// A queue that a crowd needed goes once the one before has room to spare, since each costs every poll.
void hw_port_return_entries(hw_port *port, hw_completion_queue *queue, int entries) {
  queue->room += entries;
  while (port->queue_count > 1) {
    const hw_completion_queue *last = &port->queues[port->queue_count - 1];
    if (last->room < last->cq->cqe || last[-1].room < last[-1].cq->cqe / 4) return;
    hw_ibv.destroy_cq(last->cq);
    port->queue_count--;
    port->next_queue = 0;
  }
}

static int post_receives(hw_port *port, int size, const int32_t *offsets, int count) {
  struct ibv_sge buffers[HW_COMPLETION_BATCH];
  struct ibv_recv_wr requests[HW_COMPLETION_BATCH], *refused = NULL;
  for (int i = 0; i < count; i++) {
    buffers[i] = hw_memory_part(port->receive_memory, (size_t)offsets[i], (size_t)port->receives[size].bytes);
    requests[i] = (struct ibv_recv_wr){.wr_id = hw_request_id(HW_SHARED_RECEIVE + size, ~offsets[i]),
                                       .next = i + 1 < count ? &requests[i + 1] : NULL,
                                       .sg_list = &buffers[i],
                                       .num_sge = 1};
  }
  return -abs(ibv_post_srq_recv(port->srqs[size], requests, &refused));
}

void hw_port_unshare_receives(hw_port *port) {
  for (int size = 0; size < HW_SIZES; size++) {
    if (port->srqs[size]) hw_ibv.destroy_srq(port->srqs[size]);
    port->srqs[size] = NULL;
    port->lent_count[size] = 0;
  }
  for (size_t i = port->backlog_start; i < port->backlog_end; i++) {
    if (kind_of(&port->backlog[i]) >= HW_SHARED_RECEIVE)
      port->backlog[i].wr_id = hw_request_id(HW_CALLERS, 0);
  }
  port->sharer = NULL;
  hw_port_return_entries(port, port->receive_queue,
                         port->receives[HW_SMALL].count + port->receives[HW_LARGE].count);
}

static int fill_shared_queue(hw_port *port, int size, hw_buffers buffers) {
  struct ibv_srq_init_attr shape = {.attr = {.max_wr = (uint32_t)buffers.count, .max_sge = 1}};
  port->srqs[size] = hw_ibv.create_srq(port->sharer->pd, &shape);
  int result = port->srqs[size] == NULL ? -errno : 0;
  for (int i = 0; i < buffers.count && result == 0; i++) {
    int32_t offset = buffers.offset + i * buffers.bytes;
    result = post_receives(port, size, &offset, 1);
  }
  return result;
}

int hw_domain_share_receives(hw_domain *domain, const hw_memory *memory, const hw_buffers buffers[HW_SIZES]) {
  hw_port *port = domain->port;
  if (port->sharer != NULL) return -EBUSY;
  int receives = buffers[HW_SMALL].count + buffers[HW_LARGE].count;
  port->receive_queue = claim(port, receives, receives + receives / 2);
  if (port->receive_queue == NULL) return -errno;
  port->sharer = domain;
  port->receive_memory = memory;
  for (int size = 0; size < HW_SIZES; size++) port->receives[size] = buffers[size];
  int result = 0;
  for (int size = 0; size < HW_SIZES && result == 0; size++)
    result = fill_shared_queue(port, size, buffers[size]);
  if (result != 0) hw_port_unshare_receives(port);
  return result;
}

void hw_port_close_queues(hw_port *port) {
  while (port->queue_count > 0) hw_ibv.destroy_cq(port->queues[--port->queue_count].cq);
  if (port->channel) hw_ibv.destroy_comp_channel(port->channel);
  free(port->backlog);
}

void hw_port_recycle(hw_port *port) {
  for (int size = 0; size < HW_SIZES; size++) {
    if (port->lent_count[size] > 0) post_receives(port, size, port->lent[size], port->lent_count[size]);
    port->lent_count[size] = 0;
  }
}

// The queues take turns at being first, so that a busy one starves no other.
static int poll_queues(hw_port *port, int most, struct ibv_wc *completions) {
  for (int tried = 0; tried < port->queue_count; tried++) {
    struct ibv_cq *cq = port->queues[port->next_queue].cq;
    if (++port->next_queue == port->queue_count) port->next_queue = 0;
    int count = ibv_poll_cq(cq, most, completions);
    if (count > 0) return count;
  }
  return 0;
}

int hw_port_poll(hw_port *port) {
  hw_port_recycle(port);
  struct ibv_wc polled[HW_COMPLETION_BATCH];
  const struct ibv_wc *found = polled;
  int count;
  size_t waiting = port->backlog_end - port->backlog_start;
  if (waiting == 0) {
    count = poll_queues(port, HW_COMPLETION_BATCH, polled);
  } else {
    count = waiting < HW_COMPLETION_BATCH ? (int)waiting : HW_COMPLETION_BATCH;
    found = port->backlog + port->backlog_start;
    port->backlog_start += (size_t)count;
  }
  for (int i = 0; i < count; i++) {
    // Such a write takes a receive buffer and leaves nothing in it, whatever its length.
    bool empty = found[i].opcode == IBV_WC_RECV_RDMA_WITH_IMM;
    port->completions[i] = (hw_completion){.queue_pair = (int32_t)found[i].qp_num,
                                           .status = (int32_t)found[i].status,
                                           .id = (int32_t)found[i].wr_id,
                                           .length = empty ? 0 : (int32_t)found[i].byte_len,
                                           .immediate = (int32_t)ntohl(found[i].imm_data)};
    int size = kind_of(&found[i]) - HW_SHARED_RECEIVE;
    if (size >= 0) port->lent[size][port->lent_count[size]++] = ~(int32_t)found[i].wr_id;
  }
  return count;
}

// Moves one completion from a queue to the backlog.
static struct ibv_wc *collect(hw_port *port) {
  if (port->backlog == NULL || port->backlog_start == port->backlog_end)
    port->backlog_start = port->backlog_end = 0;
  if (port->backlog == NULL || port->backlog_end == port->backlog_capacity) {
    size_t capacity = 2 * port->backlog_capacity + HW_COMPLETION_BATCH;
    struct ibv_wc *grown = realloc(port->backlog, capacity * sizeof *grown);
    if (grown == NULL) return NULL;
    port->backlog = grown;
    port->backlog_capacity = capacity;
  }
  return poll_queues(port, 1, port->backlog + port->backlog_end) == 1 ? &port->backlog[port->backlog_end++]
                                                                      : NULL;
}

bool hw_port_arm(hw_port *port) {
  hw_port_recycle(port);
  for (hw_completion_queue *queue = port->queues; queue < port->queues + port->queue_count; queue++) {
    if (!queue->armed) queue->armed = ibv_req_notify_cq(queue->cq, 0) == 0;
  }
  // Only a completion that comes after the request wakes anyone.
  return port->backlog_start == port->backlog_end && collect(port) == NULL;
}

void hw_port_take_wake_up(hw_port *port) {
  struct ibv_cq *cq = NULL;
  void *queue = NULL;
  if (hw_ibv.get_cq_event(port->channel, &cq, &queue) != 0) return;
  hw_ibv.ack_cq_events(cq, 1);
  ((hw_completion_queue *)queue)->armed = false;
}

void hw_domain_drain(hw_domain *domain, struct ibv_qp *qp) {
  hw_port *port = domain->port;
  // It is flushed and never sent, but some adapters refuse an empty request.
  struct ibv_sge any_byte = hw_memory_part(LIST_FIRST(&domain->registrations), 0, 1);
  struct ibv_send_wr marker = {.wr_id = hw_request_id(HW_DRAIN_MARKER, 0),
                               .sg_list = &any_byte,
                               .num_sge = 1,
                               .opcode = IBV_WR_SEND,
                               .send_flags = IBV_SEND_SIGNALED};
  struct ibv_send_wr *refused = NULL;
  if (ibv_post_send(qp, &marker, &refused) != 0) return;
  for (double deadline = hw_verbs_now_ms() + DRAIN_MS; hw_verbs_now_ms() < deadline;) {
    const struct ibv_wc *completion = collect(port);
    if (completion == NULL)
      sched_yield();
    else if (kind_of(completion) == HW_DRAIN_MARKER && completion->qp_num == qp->qp_num)
      return;
  }
}

// Destroying a queue pair may erase its completions, and with them the record of which buffers it took.
void hw_port_disown(hw_port *port, const struct ibv_qp *qp) {
  while (collect(port) != NULL) continue;
  for (size_t i = port->backlog_start; port->backlog != NULL && i < port->backlog_end; i++) {
    if (port->backlog[i].qp_num == qp->qp_num) port->backlog[i].qp_num = NO_QUEUE_PAIR;
  }
}
#endif
