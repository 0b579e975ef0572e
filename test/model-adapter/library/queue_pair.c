// Making queue pairs, and taking them from state to state.
#include "model.h"

// Numbers 0 and 1 are the management queue pairs'.
#define FIRST_NUMBER 16
#define LARGEST_24_BITS 0xffffffU

static int check_shape(context *owner, const struct ibv_qp_init_attr *shape) {
  const struct ibv_qp_cap *cap = &shape->cap;
  const struct ibv_context *verbs = &owner->verbs.context;
  const shared_port *settings = owner->settings;
  if (shape->qp_type != IBV_QPT_RC) return misuse(EOPNOTSUPP, "ibv_create_qp: only RC is modelled");
  if (shape->send_cq == NULL || shape->recv_cq == NULL || shape->send_cq->context != verbs ||
      shape->recv_cq->context != verbs || (shape->srq != NULL && shape->srq->context != verbs)) {
    return misuse(EINVAL, "ibv_create_qp: a queue is missing, or of another context");
  }
  if (cap->max_send_wr > settings->max_queue_depth || cap->max_send_sge > MOST_SEND_SGES ||
      (shape->srq == NULL &&
       (cap->max_recv_wr > settings->max_queue_depth || cap->max_recv_sge > MOST_RECEIVE_SGES))) {
    return misuse(EINVAL, "ibv_create_qp: a depth or a count of entries is past the device's limit");
  }
  // No misuse, since trying is the only way to learn it.
  return cap->max_inline_data > earlier(settings->max_inline, MOST_INLINE_BYTES) ? EINVAL : 0;
}

static void count_users(queue_pair *qp, int change) {
  ((domain *)qp->verbs.pd)->children += change;
  ((completion_queue *)qp->verbs.send_cq)->users += change;
  ((completion_queue *)qp->verbs.recv_cq)->users += change;
  if (qp->verbs.srq != NULL) ((shared_receive_queue *)qp->verbs.srq)->users += change;
}

static void start_afresh(queue_pair *qp) {
  if (qp->verbs.srq == NULL) {
    open_receives(&qp->own_receives, qp->cap.max_recv_wr, qp->cap.max_recv_sge, qp->verbs.pd->handle);
  }
  qp->shared->rq = offset_of(qp->receives->shared);
  qp->shared->kept = NO_SLOT;
  qp->shared->fault = 0;
  qp->shared->state = IBV_QPS_RESET;
  qp->connected = qp->failed = qp->held = false;
  qp->posted = qp->retired = qp->reads_started = qp->reads_retired = qp->timeouts = qp->refusals = 0;
  qp->flush_at = NEVER;
  qp->peer = NULL;
}

// Nothing that it had is ever reported.
static void abandon(queue_pair *qp) {
  stop_qp(qp);
  while (!STAILQ_EMPTY(&qp->waiting)) drop_first_waiting(qp);
  erase_completions(qp);
  if (qp->shared->kept != NO_SLOT) lose_slot(qp, qp->shared->kept);
  if (qp->verbs.srq == NULL) close_receives(qp->context, &qp->own_receives);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *shape) {
  ENTER(pd->context, create_qp);
  int error = check_shape(owner, shape);
  if (error == 0) error = charge(owner, owner->settings->send_queue_bytes, "ibv_create_qp");
  if (error != 0) return refuse(error);
  uint32_t number = FIRST_NUMBER + fabric->qp_count++;
  if (number >= MOST_QUEUE_PAIRS) fatal("the fabric has had too many queue pairs");
  queue_pair *qp = allocate(sizeof *qp);
  qp->verbs = (struct ibv_qp){.context = pd->context,
                              .qp_context = shape->qp_context,
                              .pd = pd,
                              .send_cq = shape->send_cq,
                              .recv_cq = shape->recv_cq,
                              .srq = shape->srq,
                              .qp_num = number,
                              .qp_type = IBV_QPT_RC};
  qp->context = owner;
  qp->cap = shape->cap;
  qp->signal_all = shape->sq_sig_all;
  qp->charge = owner->settings->send_queue_bytes;
  qp->receives = shape->srq == NULL ? &qp->own_receives : &((shared_receive_queue *)shape->srq)->queue;
  STAILQ_INIT(&qp->waiting);
  qp->shared = &fabric->qps[number];
  qp->shared->process = self;
  qp->shared->pd = pd->handle;
  qp->shared->context = offset_of(owner->shared);
  qp->shared->cq = offset_of(((completion_queue *)shape->recv_cq)->shared);
  qp->shared->owner = qp;
  start_afresh(qp);
  count_users(qp, 1);
  LIST_INSERT_HEAD(&owner->qps, qp, link);
  BUMP(owner->tally->queue_pairs, 1);
  return &qp->verbs;
}

int ibv_destroy_qp(struct ibv_qp *verbs) {
  ENTER(verbs->context, destroy_qp);
  queue_pair *qp = (queue_pair *)verbs;
  if (qp->async_events_given != verbs->events_completed) {
    fatal("ibv_destroy_qp: an event is not acknowledged, so this would wait for ever");
  }
  abandon(qp);
  forget_events(&owner->events, qp);
  count_users(qp, -1);
  refund(owner, qp->charge);
  LIST_REMOVE(qp, link);
  free(qp);
  return 0;
}

static const char *const STATES[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};

const char *state_name(uint32_t state) { return state <= IBV_QPS_ERR ? STATES[state] : "unknown"; }

#define PLACE (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define WHILE_SENDING (IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER)

static const struct {
  enum ibv_qp_state from, to;
  int required, optional;
} STEPS[] = {
    {IBV_QPS_RESET, IBV_QPS_INIT, PLACE, 0},
    {IBV_QPS_INIT, IBV_QPS_INIT, 0, PLACE},
    {IBV_QPS_INIT, IBV_QPS_RTR,
     IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
         IBV_QP_MIN_RNR_TIMER,
     IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
    {IBV_QPS_RTR, IBV_QPS_RTS,
     IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
     WHILE_SENDING},
    {IBV_QPS_RTS, IBV_QPS_RTS, 0, WHILE_SENDING},
};

static int check_step(enum ibv_qp_state from, enum ibv_qp_state to, int mask) {
  bool known = to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET);
  int required = 0, optional = 0;
  for (size_t i = 0; i < sizeof STEPS / sizeof *STEPS; i++) {
    if (STEPS[i].from != from || STEPS[i].to != to) continue;
    known = true;
    required = STEPS[i].required;
    optional = STEPS[i].optional;
  }
  if (!known)
    return misuse(EINVAL, "ibv_modify_qp: no step leads from %s to %s", state_name(from), state_name(to));
  int missing = required & ~mask, extra = mask & ~(required | optional | IBV_QP_STATE);
  if (missing == 0 && extra == 0) return 0;
  return misuse(EINVAL, "ibv_modify_qp: the mask from %s to %s lacks %#x and must not have %#x",
                state_name(from), state_name(to), missing, extra);
}

static struct ibv_qp_attr merged(struct ibv_qp_attr all, const struct ibv_qp_attr *given, int mask) {
#define TAKE(flag, field) \
  if (mask & IBV_QP_##flag) all.field = given->field
  TAKE(PKEY_INDEX, pkey_index);
  TAKE(PORT, port_num);
  TAKE(ACCESS_FLAGS, qp_access_flags);
  TAKE(AV, ah_attr);
  TAKE(PATH_MTU, path_mtu);
  TAKE(DEST_QPN, dest_qp_num);
  TAKE(RQ_PSN, rq_psn);
  TAKE(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
  TAKE(MIN_RNR_TIMER, min_rnr_timer);
  TAKE(TIMEOUT, timeout);
  TAKE(RETRY_CNT, retry_cnt);
  TAKE(RNR_RETRY, rnr_retry);
  TAKE(SQ_PSN, sq_psn);
  TAKE(MAX_QP_RD_ATOMIC, max_rd_atomic);
  return all;
}

static const char *fault_of(const context *owner, const struct ibv_qp_attr *all, int mask) {
  if (all->port_num < 1 || all->port_num > owner->device->port_count) return "the device has no such port";
  const shared_port *port = &owner->settings[all->port_num - 1];
  const struct ibv_ah_attr *address = &all->ah_attr;
  if (all->pkey_index >= pkey_count(port)) return "pkey_index is past the table";
  if (all->max_rd_atomic > owner->settings->max_reads ||
      all->max_dest_rd_atomic > owner->settings->max_reads) {
    return "more outstanding reads than the device allows";
  }
  if (all->timeout > 31 || all->min_rnr_timer > 31 || all->retry_cnt > 7 || all->rnr_retry > 7 ||
      address->sl > 15 || (all->dest_qp_num | all->rq_psn | all->sq_psn) > LARGEST_24_BITS) {
    return "a value is too large for its field";
  }
  if (!(mask & IBV_QP_AV)) return NULL;
  if (all->path_mtu < IBV_MTU_256 || all->path_mtu > IBV_MTU_4096 || 128 << all->path_mtu > port->mtu) {
    return "path_mtu is not one that the port has";
  }
  if (address->port_num != all->port_num) return "the address names another port";
  if ((port->ethernet || port->grh_required) && !address->is_global) return "this port needs a global route";
  if (address->is_global && !has_gid(port, address->grh.sgid_index)) return "sgid_index names no GID";
  return NULL;
}

static void note_attributes(const struct ibv_qp_attr *all, int mask) {
  if (mask & IBV_QP_PKEY_INDEX) process_tally->last.pkey_index = all->pkey_index;
  if (mask & IBV_QP_AV) {
    process_tally->last.service_level = all->ah_attr.sl;
    process_tally->last.traffic_class = all->ah_attr.is_global ? all->ah_attr.grh.traffic_class : 0;
    process_tally->last.mtu = 128 << all->path_mtu;
  }
  if (mask & IBV_QP_TIMEOUT) {
    process_tally->last.timeout = all->timeout;
    process_tally->last.retry_count = all->retry_cnt;
    process_tally->last.rnr_retry = all->rnr_retry;
  }
}

int ibv_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *given, int mask) {
  ENTER(verbs->context, modify_qp);
  queue_pair *qp = (queue_pair *)verbs;
  shared_qp *shared = qp->shared;
  uint32_t from = shared->state;
  enum ibv_qp_state to = mask & IBV_QP_STATE ? given->qp_state : from;
  // A peer's bad request can end it at any time, which its owner cannot know.
  if (from == IBV_QPS_ERR && verbs->state == IBV_QPS_RTR && to == IBV_QPS_RTS) return EINVAL;
  int error = check_step(from, to, mask);
  if (error != 0) return error;
  if (to == IBV_QPS_ERR) {
    fail_qp(qp);
  } else if (to == IBV_QPS_RESET) {
    abandon(qp);
    fabric->epoch++;
    start_afresh(qp);
  } else {
    struct ibv_qp_attr all = merged(shared->attributes, given, mask);
    const char *problem = fault_of(owner, &all, mask);
    if (problem != NULL) return misuse(EINVAL, "ibv_modify_qp: %s", problem);
    note_attributes(&all, mask);
    shared->attributes = all;
    shared->port = owner->device->first_port + all.port_num - 1;
    qp->connected = to != IBV_QPS_INIT;
    atomic_compare_exchange_strong(&shared->state, &from, to);
  }
  verbs->state = to;
  return 0;
}

int ibv_query_qp(struct ibv_qp *verbs, struct ibv_qp_attr *all, int mask, struct ibv_qp_init_attr *shape) {
  ENTER(verbs->context, query_qp);
  const queue_pair *qp = (queue_pair *)verbs;
  *all = qp->shared->attributes;
  all->qp_state = all->cur_qp_state = qp->shared->state;
  all->cap = qp->cap;
  if (mask & IBV_QP_STATE) verbs->state = all->qp_state;
  *shape = (struct ibv_qp_init_attr){.qp_context = verbs->qp_context,
                                     .send_cq = verbs->send_cq,
                                     .recv_cq = verbs->recv_cq,
                                     .srq = verbs->srq,
                                     .cap = qp->cap,
                                     .qp_type = IBV_QPT_RC,
                                     .sq_sig_all = qp->signal_all};
  return 0;
}
