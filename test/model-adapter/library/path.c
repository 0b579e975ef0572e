// Whether packets pass between two queue pairs. Requests need acknowledgements, so both directions must.
#include "model.h"

#define FULL_MEMBER 0x8000

static bool owns_gid(const shared_port *port, const union ibv_gid *gid, uint32_t type) {
  for (uint32_t i = 0; i < MOST_GIDS; i++) {
    const struct ibv_gid_entry *entry = &port->gids[i];
    if (has_gid(port, i) && entry->gid_type == type && memcmp(&entry->gid, gid, sizeof *gid) == 0)
      return true;
  }
  return false;
}

static bool is_addressed_to(const shared_qp *from, const shared_qp *to) {
  const shared_port *source = &fabric->ports[from->port], *target = &fabric->ports[to->port];
  const struct ibv_ah_attr *address = &from->attributes.ah_attr;
  if (source->fabric != target->fabric || source->ethernet != target->ethernet) return false;
  if (!source->ethernet && address->dlid != target->lid) return false;
  if (!address->is_global) return !target->grh_required;
  return owns_gid(target, &address->grh.dgid, source->gids[address->grh.sgid_index].gid_type);
}

static bool has_right_class(const shared_qp *qp) {
  const shared_port *port = &fabric->ports[qp->port];
  const struct ibv_ah_attr *address = &qp->attributes.ah_attr;
  return (port->service_level < 0 || address->sl == port->service_level) &&
         (port->traffic_class < 0 ||
          (address->is_global && address->grh.traffic_class == port->traffic_class));
}

static bool share_partition(const shared_qp *a, const shared_qp *b) {
  unsigned ours = fabric->ports[a->port].pkeys[a->attributes.pkey_index];
  unsigned theirs = fabric->ports[b->port].pkeys[b->attributes.pkey_index];
  return ours % FULL_MEMBER != 0 && ours % FULL_MEMBER == theirs % FULL_MEMBER &&
         ((ours | theirs) & FULL_MEMBER);
}

// The counter of what drops them, or NULL.
static _Atomic int64_t *obstacle(const queue_pair *qp, const shared_qp *peer) {
  const shared_qp *own = qp->shared;
  tally *counts = qp->context->tally;
  if (!fabric->ports[own->port].up) return &counts->dropped_by_link;
  if (!is_listening(peer)) return &counts->dropped_by_peer;
  if (!fabric->ports[peer->port].up || fabric->cut_until[own->port][peer->port] > now_ns()) {
    return &counts->dropped_by_link;
  }
  if (!is_addressed_to(own, peer) || !is_addressed_to(peer, own)) return &counts->dropped_by_address;
  if (!has_right_class(own) || !has_right_class(peer)) return &counts->dropped_by_class;
  if (!share_partition(own, peer)) return &counts->dropped_by_pkey;
  if (peer->attributes.dest_qp_num != qp->verbs.qp_num || peer->attributes.rq_psn != own->attributes.sq_psn) {
    return &counts->dropped_by_peer;
  }
  return NULL;
}

static bool fits_switch(const queue_pair *qp, uint32_t port, uint64_t length) {
  int64_t largest = fabric->ports[port].largest_packet;
  return largest == 0 || earlier((int64_t)length, 128 << qp->shared->attributes.path_mtu) <= largest;
}

shared_qp *reach(queue_pair *qp, uint64_t length) {
  _Atomic int64_t *drops = NULL;
  uint32_t epoch = fabric->epoch;
  if (qp->peer == NULL || qp->epoch != epoch) {
    uint32_t number = qp->shared->attributes.dest_qp_num;
    shared_qp *peer = &fabric->qps[number < MOST_QUEUE_PAIRS ? number : 0];
    drops = obstacle(qp, peer);
    qp->peer = drops == NULL ? peer : NULL;
    qp->epoch = epoch;
  }
  if (drops == NULL &&
      !(fits_switch(qp, qp->shared->port, length) && fits_switch(qp, qp->peer->port, length))) {
    drops = &qp->context->tally->dropped_by_size;
  }
  if (drops == NULL) return qp->peer;
  BUMP(*drops, 1);
  return NULL;
}
