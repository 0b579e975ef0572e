// Send queues: what they accept, and how they wait, retry and give up.
#include "model.h"

#define FOR_EVER 7
// A receiver that has refused this often is computing, so ask less often and spare the CPU.
#define EAGER_REFUSALS 16
#define PATIENT_NS 10000000

static enum ibv_wc_opcode completion_opcode(enum ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
      return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return IBV_WC_COMP_SWAP;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return IBV_WC_FETCH_ADD;
    case IBV_WR_BIND_MW:
      return IBV_WC_BIND_MW;
    default:
      return IBV_WC_SEND;
  }
}

static void complete(queue_pair *qp, const request *work, int status) {
  if (status == IBV_WC_SUCCESS && !(work->flags & IBV_SEND_SIGNALED) && !qp->signal_all) return;
  add_departure((completion_queue *)qp->verbs.send_cq,
                &(departure){.id = work->id,
                             .ready_at = qp->completes_at,
                             .qp = qp,
                             .requests = work->number,
                             .reads = qp->reads_started,
                             .length = (uint32_t)work->length,
                             .status = (uint8_t)status,
                             .opcode = completion_opcode(work->opcode)});
}

// The codes stand for 10, 20, 30, 40, 60, 80, 120 µs and so on, and 0 for the longest.
static int64_t not_ready_ns(uint8_t code) {
  if (code == 0) code = 32;
  if (code == 1) return 10000;
  return (int64_t)(code % 2 == 0 ? 20000 : 30000) << (code / 2 - 1);
}

// Sets the time of the next try, or gives the status with which the request fails.
static int plan_retry(queue_pair *qp, int outcome) {
  const struct ibv_qp_attr *attributes = &qp->shared->attributes;
  tally *counts = qp->context->tally;
  if (outcome == HELD) {
    BUMP(counts->held_writes, !qp->held);
    qp->retry_at = NEVER;
  } else if (outcome == NOT_READY) {
    BUMP(counts->not_ready, 1);
    qp->timeouts = 0;
    if (++qp->refusals > attributes->rnr_retry && attributes->rnr_retry != FOR_EVER)
      return IBV_WC_RNR_RETRY_EXC_ERR;
    int64_t delay = not_ready_ns(qp->peer->attributes.min_rnr_timer);
    qp->retry_at = now_ns() + (qp->refusals > EAGER_REFUSALS ? later(delay, PATIENT_NS) : delay);
  } else if (qp->timeouts++ > attributes->retry_cnt) {
    BUMP(counts->retries_exceeded, 1);
    return IBV_WC_RETRY_EXC_ERR;
  } else {
    int64_t delay = ((int64_t)4096 << attributes->timeout) / qp->context->settings->timeout_divisor;
    qp->retry_at = attributes->timeout == 0 ? NEVER : now_ns() + delay;
  }
  qp->held = outcome == HELD;
  return outcome;
}

// Gives the status with which it completed, or less than 0 if it has to wait.
static int attempt(queue_pair *qp, const request *work) {
  int status = qp->shared->state == IBV_QPS_ERR ? IBV_WC_WR_FLUSH_ERR : perform(qp, work);
  if (status < 0) status = plan_retry(qp, status);
  if (status < 0) return status;
  qp->timeouts = qp->refusals = 0;
  qp->held = false;
  complete(qp, work, status);
  return status;
}

static void add_waiting(queue_pair *qp, const request *work) {
  bool is_inline = work->flags & IBV_SEND_INLINE;
  request *copy = allocate(sizeof *copy + (is_inline ? work->length : 0));
  *copy = *work;
  uint8_t *bytes = (uint8_t *)(copy + 1);
  for (int i = 0; is_inline && i < work->count; bytes += work->parts[i++].length) {
    memcpy(bytes, (void *)(uintptr_t)work->parts[i].addr, work->parts[i].length);
    copy->parts[i].addr = (uintptr_t)bytes;
  }
  if (copy->opcode == IBV_WR_BIND_MW) copy->window->binds_waiting++;
  STAILQ_INSERT_TAIL(&qp->waiting, copy, link);
}

void drop_first_waiting(queue_pair *qp) {
  request *first = STAILQ_FIRST(&qp->waiting);
  if (first->opcode == IBV_WR_BIND_MW) first->window->binds_waiting--;
  STAILQ_REMOVE_HEAD(&qp->waiting, link);
  free(first);
}

void flush_sends(queue_pair *qp) {
  for (; !STAILQ_EMPTY(&qp->waiting); drop_first_waiting(qp)) {
    complete(qp, STAILQ_FIRST(&qp->waiting), IBV_WC_WR_FLUSH_ERR);
  }
}

int64_t serve_sends(queue_pair *qp) {
  if (STAILQ_EMPTY(&qp->waiting)) return NEVER;
  if (!qp->held && qp->retry_at > now_ns()) return qp->retry_at;
  while (!STAILQ_EMPTY(&qp->waiting)) {
    int status = attempt(qp, STAILQ_FIRST(&qp->waiting));
    if (status < 0) return qp->retry_at;
    drop_first_waiting(qp);
    if (status != IBV_WC_SUCCESS) fail_qp(qp);
  }
  return NEVER;
}

int submit(queue_pair *qp, request *work) {
  uint32_t state = qp->shared->state;
  if (state != IBV_QPS_RTS && state != IBV_QPS_ERR) {
    return misuse(EINVAL, "ibv_post_send: the queue pair is in state %s", state_name(state));
  }
  if (qp->posted - qp->retired == qp->cap.max_send_wr) {
    return misuse(ENOMEM, "ibv_post_send: the send queue of %u is overrun", qp->cap.max_send_wr);
  }
  work->number = ++qp->posted;
  if (!STAILQ_EMPTY(&qp->waiting)) {
    add_waiting(qp, work);
    return 0;
  }
  int status = attempt(qp, work);
  if (status > IBV_WC_SUCCESS) fail_qp(qp);
  if (status >= 0) return 0;
  add_waiting(qp, work);
  ring_bell(self);
  return 0;
}

static int read_request(const queue_pair *qp, const struct ibv_send_wr *given, request *work) {
  if ((uint32_t)given->num_sge > qp->cap.max_send_sge) {
    return misuse(EINVAL, "ibv_post_send: %d entries are more than the queue's %u", given->num_sge,
                  qp->cap.max_send_sge);
  }
  if (given->opcode > IBV_WR_ATOMIC_FETCH_AND_ADD) {
    return misuse(EINVAL, "ibv_post_send: opcode %d is not modelled", given->opcode);
  }
  work->id = given->wr_id;
  work->opcode = given->opcode;
  work->flags = given->send_flags;
  work->immediate = given->imm_data;
  work->count = given->num_sge;
  work->length = 0;
  for (int i = 0; i < given->num_sge; i++) {
    work->parts[i] = given->sg_list[i];
    work->length += given->sg_list[i].length;
  }
  bool atomic = is_atomic(work);
  work->remote = atomic ? given->wr.atomic.remote_addr : given->wr.rdma.remote_addr;
  work->rkey = atomic ? given->wr.atomic.rkey : given->wr.rdma.rkey;
  work->compare_add = given->wr.atomic.compare_add;
  work->swap = given->wr.atomic.swap;
  if (atomic && !qp->context->settings->atomic_ops)
    return misuse(EINVAL, "ibv_post_send: the device has no atomics");
  if (atomic && work->length != sizeof(uint64_t))
    return misuse(EINVAL, "ibv_post_send: an atomic takes 8 bytes");
  if (work->flags & IBV_SEND_INLINE) {
    if (is_inbound(work)) return misuse(EINVAL, "ibv_post_send: only a send or a write can be inline");
    if (work->length > qp->cap.max_inline_data) {
      return misuse(EINVAL, "ibv_post_send: %lu inline bytes are more than the queue's %u", work->length,
                    qp->cap.max_inline_data);
    }
  }
  if (work->length > 0 || qp->context->settings->empty_messages) return 0;
  BUMP(qp->context->tally->refused_empty, 1);
  return EINVAL;
}

int post_send(struct ibv_qp *verbs, struct ibv_send_wr *given, struct ibv_send_wr **refused) {
  ENTER(verbs->context, post_send);
  for (; given != NULL; given = given->next) {
    request work;
    int error = read_request((queue_pair *)verbs, given, &work);
    if (error == 0) error = submit((queue_pair *)verbs, &work);
    if (error == 0) continue;
    *refused = given;
    return error;
  }
  return 0;
}
