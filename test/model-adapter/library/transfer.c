// One try at a request: the checks of both adapters, and the movement of its bytes.
#include "model.h"

// The responder goes to the error state too.
static int reject(shared_qp *peer, enum ibv_event_type event, int status) {
  peer->fault = event;
  peer->state = IBV_QPS_ERR;
  ring_bell(peer->process);
  return status;
}

static int lose(queue_pair *qp) {
  BUMP(qp->context->tally->dropped_by_peer, 1);
  return LOST;
}

static int copy(queue_pair *qp, const span *here, const span *there, uint64_t length, bool outbound) {
  int error = length == 0 ? 0 : copy_between(qp, here, there, length, outbound);
  if (error == 0) return IBV_WC_SUCCESS;
  // A process loses its memory a moment before the kernel marks it dead.
  if (error == ESRCH) return lose(qp);
  if (error == EFAULT) return misuse(IBV_WC_LOC_PROT_ERR, "memory was unmapped while it was registered");
  fatal("cannot copy to or from process %d: %s", fabric->processes[qp->peer->process].pid, strerror(error));
}

// Reports the peer's kept or next buffer, and lets go of its ingress. `payload` is what has not yet been
// copied.
static int report(queue_pair *qp, const request *work, enum ibv_wc_status status, const span *payload) {
  shared_qp *peer = qp->peer;
  arrival *entry = begin_arrival(peer, status);
  if (entry != NULL && status == IBV_WC_SUCCESS) {
    time_outbound(qp, work->length);
    entry->ready_at = qp->arrives_at;
    entry->length = (uint32_t)work->length;
    entry->opcode = work->opcode == IBV_WR_RDMA_WRITE_WITH_IMM ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
    if (work->opcode != IBV_WR_SEND) {
      entry->flags = IBV_WC_WITH_IMM;
      entry->immediate = work->immediate;
    }
    uint8_t *bytes = payload == NULL ? NULL : stage(peer, entry, entry->length);
    for (int i = 0; payload != NULL && i < payload->count; bytes += payload->parts[i++].iov_len) {
      memcpy(bytes, payload->parts[i].iov_base, payload->parts[i].iov_len);
    }
  }
  bool wake = entry != NULL && finish_arrival(peer, entry);
  unlock(&((shared_context *)at(peer->context))->ingress);
  if (wake) ring_bell(peer->process);
  return entry == NULL ? reject(peer, IBV_EVENT_QP_FATAL, IBV_WC_REM_OP_ERR) : IBV_WC_SUCCESS;
}

// Gives the peer's next receive buffer with its ingress held, or else sets `outcome`.
static const posted_receive *find_buffer(queue_pair *qp, int *outcome) {
  shared_context *target = at(qp->peer->context);
  lock_ingress(target);
  bool listening = is_listening(qp->peer);
  const posted_receive *buffer = listening ? next_receive(qp->peer) : NULL;
  if (buffer != NULL) return buffer;
  unlock(&target->ingress);
  *outcome = listening ? NOT_READY : lose(qp);
  return NULL;
}

// The copy is made outside the ingress, so that it holds up no other sender.
static int fill_buffer(queue_pair *qp, const request *work, const span *here, const span *there) {
  shared_context *target = at(qp->peer->context);
  keep_receive(qp->peer);
  unlock(&target->ingress);
  int status = copy(qp, here, there, work->length, true);
  if (status != IBV_WC_SUCCESS) return status;
  lock_ingress(target);
  return report(qp, work, IBV_WC_SUCCESS, NULL);
}

// Gives MUST_COPY if it cannot be staged and `may_copy` is false.
#define MUST_COPY (-100)

static int deliver(queue_pair *qp, const request *work, const span *here, bool may_copy) {
  shared_qp *peer = qp->peer;
  shared_context *target = at(peer->context);
  int outcome;
  const posted_receive *buffer = find_buffer(qp, &outcome);
  if (buffer == NULL) return outcome;
  span there;
  const char *problem = resolve_all(target, ((shared_rq *)at(peer->rq))->pd, buffer->parts,
                                    (int)buffer->count, IBV_ACCESS_LOCAL_WRITE, &there);
  if (problem != NULL) {
    misuse(0, "a receive buffer, when a message came: %s", problem);
    report(qp, work, IBV_WC_LOC_PROT_ERR, NULL);
    return reject(peer, 0, IBV_WC_REM_OP_ERR);
  }
  if (work->length > buffer->capacity) {
    misuse(0, "a receive buffer of %u bytes is too short for %lu", buffer->capacity, work->length);
    report(qp, work, IBV_WC_LOC_LEN_ERR, NULL);
    return reject(peer, 0, IBV_WC_REM_INV_REQ_ERR);
  }
  if (can_stage(peer, work->length)) return report(qp, work, IBV_WC_SUCCESS, here);
  if (may_copy) return fill_buffer(qp, work, here, &there);
  unlock(&target->ingress);
  return MUST_COPY;
}

static int write_with_immediate(queue_pair *qp, const request *work, const span *here, const span *there) {
  int outcome;
  return find_buffer(qp, &outcome) == NULL ? outcome : fill_buffer(qp, work, here, there);
}

// Atomic among the requests to one device, and not with its CPU.
static int update(queue_pair *qp, const request *work, const span *here, const span *there) {
  shared_port *port = &fabric->ports[qp->peer->port];
  shared_lock *atomics = &port[1 - port->number].atomics;
  uint64_t old = 0, value;
  span word = {.parts = {{&old, sizeof old}}, .count = 1};
  lock(atomics);
  int status = copy(qp, &word, there, sizeof old, false);
  bool adds = work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  value = adds ? old + work->compare_add : work->swap;
  word.parts[0].iov_base = &value;
  if (status == IBV_WC_SUCCESS && (adds || old == work->compare_add))
    status = copy(qp, &word, there, sizeof old, true);
  unlock(atomics);
  if (status == IBV_WC_SUCCESS) scatter(here, (uint8_t *)&old, sizeof old);
  return status;
}

static int check_reads(queue_pair *qp) {
  int64_t allowed = qp->shared->attributes.max_rd_atomic, served = qp->peer->attributes.max_dest_rd_atomic;
  if (allowed == 0) return misuse(IBV_WC_LOC_QP_OP_ERR, "a read or atomic is posted, and max_rd_atomic is 0");
  // The adapter holds back any more than it is allowed.
  if (earlier(qp->reads_started + 1 - qp->reads_retired, allowed) <= served) return IBV_WC_SUCCESS;
  misuse(0, "too many outstanding reads for the peer's max_dest_rd_atomic of %ld", served);
  return reject(qp->peer, IBV_EVENT_QP_REQ_ERR, IBV_WC_REM_INV_REQ_ERR);
}

static int access_memory(queue_pair *qp, const request *work, const span *here) {
  shared_qp *peer = qp->peer;
  if (!is_listening(peer)) return lose(qp);
  int status = is_inbound(work) ? check_reads(qp) : IBV_WC_SUCCESS;
  if (status != IBV_WC_SUCCESS) return status;
  if (is_atomic(work) && work->remote % sizeof(uint64_t) != 0) {
    misuse(0, "an atomic's address is not a multiple of 8");
    return reject(peer, IBV_EVENT_QP_REQ_ERR, IBV_WC_REM_INV_REQ_ERR);
  }
  uint32_t access = is_atomic(work)    ? IBV_ACCESS_REMOTE_ATOMIC
                    : is_inbound(work) ? IBV_ACCESS_REMOTE_READ
                                       : IBV_ACCESS_REMOTE_WRITE;
  struct ibv_sge range = {.addr = work->remote, .length = (uint32_t)work->length, .lkey = work->rkey};
  span there = {.count = 1};
  peer->key_in_use = work->rkey;
  // The key of an empty request is not looked at.
  if (!(peer->attributes.qp_access_flags & access) ||
      (work->length > 0 && resolve(at(peer->context), peer->pd, &range, access, there.parts) != NULL)) {
    BUMP(qp->context->tally->remote_access_errors, 1);
    return reject(peer, IBV_EVENT_QP_ACCESS_ERR, IBV_WC_REM_ACCESS_ERR);
  }
  if (work->opcode == IBV_WR_RDMA_WRITE_WITH_IMM) return write_with_immediate(qp, work, here, &there);
  status = is_atomic(work) ? update(qp, work, here, &there)
                           : copy(qp, here, &there, work->length, !is_inbound(work));
  if (status != IBV_WC_SUCCESS) return status;
  qp->reads_started += is_inbound(work);
  (is_inbound(work) ? time_inbound : time_outbound)(qp, work->length);
  return IBV_WC_SUCCESS;
}

static bool is_send(const request *work) {
  return work->opcode == IBV_WR_SEND || work->opcode == IBV_WR_SEND_WITH_IMM;
}

static int carry(queue_pair *qp, const request *work, const span *here) {
  int status =
      is_send(work) && work->length <= MOST_STAGED_BYTES ? deliver(qp, work, here, false) : MUST_COPY;
  if (status != MUST_COPY) return status;
  lock(&qp->peer->busy);
  status = is_send(work) ? deliver(qp, work, here, true) : access_memory(qp, work, here);
  PUBLISH(qp->peer->key_in_use, 0);
  unlock(&qp->peer->busy);
  return status;
}

static void count(const queue_pair *qp, const request *work) {
  tally *counts = qp->context->tally;
  uint64_t length = work->length;
  BUMP(counts->packets, length == 0 ? 1 : ((length - 1) >> (7 + qp->shared->attributes.path_mtu)) + 1);
  if (is_send(work)) {
    BUMP(counts->sends, 1);
    BUMP(counts->send_bytes, length);
    if (!(work->flags & IBV_SEND_INLINE)) return;
    BUMP(counts->inline_sends, 1);
    BUMP(counts->inline_send_bytes, length);
  } else if (is_atomic(work)) {
    BUMP(counts->atomics, 1);
  } else if (is_inbound(work)) {
    BUMP(counts->reads, 1);
    BUMP(counts->read_bytes, length);
  } else {
    BUMP(counts->writes, 1);
    BUMP(counts->write_bytes, length);
  }
}

static const char *find_local(const queue_pair *qp, const request *work, span *here) {
  if (!(work->flags & IBV_SEND_INLINE)) {
    return resolve_all(qp->context->shared, qp->shared->pd, work->parts, work->count,
                       is_inbound(work) ? IBV_ACCESS_LOCAL_WRITE : 0, here);
  }
  here->count = work->count;
  for (int i = 0; i < work->count; i++) {
    here->parts[i] = (struct iovec){(void *)(uintptr_t)work->parts[i].addr, work->parts[i].length};
  }
  return NULL;
}

int perform(queue_pair *qp, const request *work) {
  if (work->opcode == IBV_WR_BIND_MW) return perform_bind(qp, work);
  const shared_port *port = &fabric->ports[qp->shared->port];
  if (port->hold_writes && !is_send(work) && !is_inbound(work) &&
      work->length >= (uint64_t)port->hold_writes) {
    return HELD;
  }
  span here;
  const char *problem = find_local(qp, work, &here);
  if (problem != NULL) return misuse(IBV_WC_LOC_PROT_ERR, "ibv_post_send: %s", problem);
  if (work->length > (uint64_t)port->max_message) {
    return misuse(IBV_WC_LOC_LEN_ERR, "ibv_post_send: %lu bytes are more than max_msg_sz", work->length);
  }
  if (reach(qp, work->length) == NULL) return LOST;
  enum ibv_mtu ours = qp->shared->attributes.path_mtu, theirs = qp->peer->attributes.path_mtu;
  if (ours != theirs && work->length > 128U << earlier(ours, theirs)) {
    misuse(0, "the ends of a connection have path MTUs of %d and %d", 128 << ours, 128 << theirs);
    return reject(qp->peer, IBV_EVENT_QP_REQ_ERR, IBV_WC_REM_INV_REQ_ERR);
  }
  int status = carry(qp, work, &here);
  if (status == IBV_WC_SUCCESS) count(qp, work);
  return status;
}
