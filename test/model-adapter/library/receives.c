// Receive queues, shared or a queue pair's own, as their owner sees them.
#include "model.h"

static size_t shared_bytes(uint32_t mask) {
  return sizeof(shared_rq) + ((size_t)mask + 1) * sizeof(posted_receive);
}

void open_receives(receive_queue *queue, uint32_t depth, uint32_t max_sge, uint32_t pd) {
  *queue = (receive_queue){.shared = allocate_shared(shared_bytes(mask_for(depth))),
                           .depth = depth,
                           .max_sge = max_sge,
                           .mask = mask_for(depth),
                           .pd = pd,
                           .slots = allocate(depth * sizeof(receive)),
                           .free_slots = allocate(depth * sizeof(uint32_t))};
  queue->shared->mask = queue->mask;
  queue->shared->pd = pd;
  while (queue->free_count < depth) {
    queue->free_slots[queue->free_count] = queue->free_count;
    queue->free_count++;
  }
}

void close_receives(context *owner, receive_queue *queue) {
  owner->receives_out -= queue->depth - queue->free_count;
  free_shared(queue->shared, shared_bytes(queue->mask));
  free(queue->slots);
  free(queue->free_slots);
}

void free_slot(context *owner, receive_queue *queue, uint32_t slot) {
  queue->free_slots[queue->free_count++] = slot;
  owner->receives_out--;
}

void lose_slot(queue_pair *qp, uint32_t slot) {
  BUMP(qp->context->tally->lost_receives, qp->verbs.srq != NULL);
  free_slot(qp->context, qp->receives, slot);
}

static int post_one(context *owner, receive_queue *queue, const struct ibv_recv_wr *work, const char *call) {
  if ((uint32_t)work->num_sge > queue->max_sge) {
    return misuse(EINVAL, "%s: %d entries are more than the queue's %u", call, work->num_sge, queue->max_sge);
  }
  if (queue->free_count == 0)
    return misuse(ENOMEM, "%s: the receive queue of %u is overrun", call, queue->depth);
  span memory;
  const char *problem =
      resolve_all(owner->shared, queue->pd, work->sg_list, work->num_sge, IBV_ACCESS_LOCAL_WRITE, &memory);
  // An adapter takes it, and fails only when a message comes.
  if (problem != NULL) misuse(0, "%s: %s", call, problem);
  uint32_t slot = queue->free_slots[--queue->free_count], capacity = 0;
  receive *buffer = &queue->slots[slot];
  posted_receive *posted = &queue->shared->ring[queue->tail & queue->mask];
  for (int i = 0; i < work->num_sge; i++) {
    buffer->parts[i] = posted->parts[i] = work->sg_list[i];
    capacity += work->sg_list[i].length;
  }
  buffer->id = work->wr_id;
  buffer->count = posted->count = (uint32_t)work->num_sge;
  posted->slot = slot;
  posted->capacity = capacity;
  PUBLISH(posted->sequence, ++queue->tail);
  owner->receives_out++;
  BUMP(owner->tally->receives_posted, 1);
  return 0;
}

static int post_all(context *owner, receive_queue *queue, struct ibv_recv_wr *work,
                    struct ibv_recv_wr **refused, const char *call) {
  for (; work != NULL; work = work->next) {
    int error = post_one(owner, queue, work, call);
    if (error == 0) continue;
    *refused = work;
    return error;
  }
  return 0;
}

int post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *first, struct ibv_recv_wr **refused) {
  ENTER(verbs->context, post_recv);
  queue_pair *qp = (queue_pair *)verbs;
  if (verbs->srq != NULL || qp->shared->state == IBV_QPS_RESET) {
    *refused = first;
    return misuse(EINVAL, "ibv_post_recv: the queue pair %s",
                  verbs->srq != NULL ? "has a shared receive queue" : "is in state RESET");
  }
  int error = post_all(owner, qp->receives, first, refused, "ibv_post_recv");
  if (qp->failed) flush_receives(qp);
  return error;
}

int post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *first, struct ibv_recv_wr **refused) {
  ENTER(verbs->context, post_srq_recv);
  return post_all(owner, &((shared_receive_queue *)verbs)->queue, first, refused, "ibv_post_srq_recv");
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *shape) {
  ENTER(pd->context, create_srq);
  const shared_port *settings = owner->settings;
  if (!settings->srq) return refuse(unsupported(owner));
  if (shape->attr.max_wr < 1 || shape->attr.max_wr > settings->max_queue_depth ||
      shape->attr.max_sge > MOST_RECEIVE_SGES) {
    return refuse(misuse(EINVAL, "ibv_create_srq: max_wr or max_sge is outside the device's limits"));
  }
  int error = charge(owner, settings->srq_bytes, "ibv_create_srq");
  if (error != 0) return refuse(error);
  shared_receive_queue *srq = allocate(sizeof *srq);
  srq->verbs = (struct ibv_srq){.context = pd->context, .srq_context = shape->srq_context, .pd = pd};
  srq->charge = settings->srq_bytes;
  open_receives(&srq->queue, shape->attr.max_wr, shape->attr.max_sge, pd->handle);
  ((domain *)pd)->children++;
  return &srq->verbs;
}

int ibv_destroy_srq(struct ibv_srq *verbs) {
  ENTER(verbs->context, destroy_srq);
  shared_receive_queue *srq = (shared_receive_queue *)verbs;
  if (srq->users > 0) return misuse(EBUSY, "ibv_destroy_srq: a queue pair still uses it");
  close_receives(owner, &srq->queue);
  refund(owner, srq->charge);
  ((domain *)verbs->pd)->children--;
  free(srq);
  return 0;
}
