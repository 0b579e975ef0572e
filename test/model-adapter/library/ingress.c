// Taking a context's receive buffers and reporting them, from any process.
#include "model.h"

static arrival *slot_at_tail(const shared_cq *cq) { return (arrival *)at(cq->ring) + (cq->tail & cq->mask); }

// Once an arrival is published, its owner may have polled it, so the queues must move past it.
static void move_past_arrival(shared_context *target) {
  if (target->taking_from != 0) ((shared_rq *)at(target->taking_from))->head = target->head_after;
  atomic_signal_fence(memory_order_seq_cst);
  ((shared_cq *)at(target->reporting_to))->tail++;
}

void lock_ingress(shared_context *target) {
  if (!lock(&target->ingress) || target->reporting_to == 0) return;
  shared_cq *cq = at(target->reporting_to);
  if (cq->ring != 0 && slot_at_tail(cq)->sequence == cq->tail + 1) move_past_arrival(target);
}

posted_receive *next_receive(const shared_qp *qp) {
  shared_rq *rq = at(qp->rq);
  posted_receive *next = &rq->ring[rq->head & rq->mask];
  __builtin_prefetch(&rq->ring[(rq->head + 3) & rq->mask]);
  return PEEK(next->sequence) == rq->head + 1 ? next : NULL;
}

void keep_receive(shared_qp *qp) {
  uint32_t slot = next_receive(qp)->slot;
  ((shared_rq *)at(qp->rq))->head++;
  atomic_signal_fence(memory_order_seq_cst);
  qp->kept = slot;
}

arrival *begin_arrival(shared_qp *qp, enum ibv_wc_status status) {
  shared_cq *cq = at(qp->cq);
  if (cq->tail - cq->head_seen >= cq->capacity) cq->head_seen = PEEK(cq->head);
  if (cq->tail - cq->head_seen >= cq->capacity) {
    cq->overrun = true;
    ring_bell(qp->process);
    return NULL;
  }
  arrival *entry = slot_at_tail(cq);
  entry->ready_at = 0;
  entry->qp_num = (uint32_t)(qp - fabric->qps);
  entry->slot = qp->kept != NO_SLOT ? qp->kept : next_receive(qp)->slot;
  entry->length = entry->immediate = entry->flags = 0;
  entry->stage_end = cq->stage_tail;
  entry->status = (uint8_t)status;
  entry->payload = IN_PLACE;
  return entry;
}

// Where a payload would end. It never wraps round.
static uint32_t stage_end_for(const shared_cq *cq, uint32_t length) {
  uint32_t to_edge = STAGE_BYTES - cq->stage_tail % STAGE_BYTES;
  return cq->stage_tail + (in_lines(length) > to_edge ? to_edge : 0) + in_lines(length);
}

bool can_stage(const shared_qp *qp, uint64_t length) {
  if (length <= ARRIVAL_BYTES) return true;
  if (length > MOST_STAGED_BYTES) return false;
  shared_cq *cq = at(qp->cq);
  uint32_t end = stage_end_for(cq, (uint32_t)length);
  if (end - cq->stage_head_seen > STAGE_BYTES) cq->stage_head_seen = PEEK(cq->stage_head);
  return end - cq->stage_head_seen <= STAGE_BYTES;
}

uint8_t *stage(const shared_qp *qp, arrival *entry, uint32_t length) {
  entry->payload = length <= ARRIVAL_BYTES ? IN_ARRIVAL : IN_STAGE;
  if (length <= ARRIVAL_BYTES) return entry->bytes;
  shared_cq *cq = at(qp->cq);
  entry->stage_end = cq->stage_tail = stage_end_for(cq, length);
  return &cq->stage[(entry->stage_end - in_lines(length)) % STAGE_BYTES];
}

bool finish_arrival(shared_qp *qp, arrival *entry) {
  shared_context *target = at(qp->context);
  shared_cq *cq = at(qp->cq);
  target->reporting_to = qp->cq;
  target->taking_from = qp->kept == NO_SLOT ? qp->rq : 0;
  target->head_after = ((shared_rq *)at(qp->rq))->head + 1;
  if (qp->kept != NO_SLOT) qp->kept = NO_SLOT;
  // Read first: once it is published, the owner may take the event and arm the queue again.
  bool armed = cq->armed && atomic_exchange(&cq->armed, false);
  PUBLISH(entry->sequence, cq->tail + 1);
  atomic_signal_fence(memory_order_seq_cst);
  move_past_arrival(target);
  return armed;
}
