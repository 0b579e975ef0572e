// The error state of a queue pair.
#include "model.h"

static void raise_for(queue_pair *qp, enum ibv_event_type type) {
  raise_event(&qp->context->events, qp,
              (struct ibv_async_event){.element.qp = &qp->verbs, .event_type = type});
}

void flush_receives(queue_pair *qp) {
  shared_qp *shared = qp->shared;
  lock_ingress(qp->context->shared);
  while (shared->kept != NO_SLOT || (qp->verbs.srq == NULL && next_receive(shared) != NULL)) {
    arrival *entry = begin_arrival(shared, IBV_WC_WR_FLUSH_ERR);
    if (entry == NULL) break;
    finish_arrival(shared, entry);
  }
  unlock(&qp->context->shared->ingress);
  hurry_arrivals((completion_queue *)qp->verbs.recv_cq);
  notify((completion_queue *)qp->verbs.recv_cq);
}

static void finish_failing(queue_pair *qp) {
  qp->flush_at = NEVER;
  flush_receives(qp);
  if (qp->verbs.srq != NULL) raise_for(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void stop_qp(queue_pair *qp) {
  shared_qp *shared = qp->shared;
  if (qp->failed) return;
  qp->failed = true;
  shared->state = IBV_QPS_ERR;
  wait_out(&shared->busy);
  lock_ingress(qp->context->shared);
  bool late = qp->verbs.srq != NULL && qp->connected && qp->context->settings->late_flush_ms > 0;
  if (late && shared->kept == NO_SLOT && next_receive(shared) != NULL) keep_receive(shared);
  unlock(&qp->context->shared->ingress);
  if (!late) return;
  BUMP(qp->context->tally->late_flushes, shared->kept != NO_SLOT);
  qp->flush_at = now_ns() + qp->context->settings->late_flush_ms * 1000000;
  ring_bell(self);
}

void fail_qp(queue_pair *qp) {
  if (qp->failed) return;
  stop_qp(qp);
  if (qp->shared->fault != 0) raise_for(qp, qp->shared->fault);
  flush_sends(qp);
  if (qp->flush_at == NEVER) finish_failing(qp);
}

int64_t serve_failure(queue_pair *qp) {
  if (qp->shared->state == IBV_QPS_ERR) fail_qp(qp);
  if (qp->flush_at != NEVER && qp->flush_at <= now_ns()) finish_failing(qp);
  return qp->flush_at;
}
