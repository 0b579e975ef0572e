// Memory windows of type 1.
#include "model.h"

struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type) {
  ENTER(pd->context, alloc_mw);
  if (!owner->settings->windows || type != IBV_MW_TYPE_1) return refuse(unsupported(owner));
  uint32_t key = new_key(owner);
  if (key == 0) return refuse(misuse(ENOMEM, "ibv_alloc_mw: every key is in use"));
  window *made = allocate(sizeof *made);
  made->verbs = (struct ibv_mw){.context = pd->context, .pd = pd, .rkey = key, .type = type};
  ((domain *)pd)->children++;
  return &made->verbs;
}

static void unbind(window *bound) {
  if (bound->bound_to != NULL) bound->bound_to->windows--;
  bound->bound_to = NULL;
}

int dealloc_mw(struct ibv_mw *verbs) {
  ENTER(verbs->context, dealloc_mw);
  window *gone = (window *)verbs;
  if (gone->binds_waiting > 0) return misuse(EBUSY, "ibv_dealloc_mw: a bind of it is still queued");
  free_key(owner, verbs->rkey);
  unbind(gone);
  ((domain *)verbs->pd)->children--;
  free(gone);
  return 0;
}

int bind_mw(struct ibv_qp *qp, struct ibv_mw *verbs, struct ibv_mw_bind *bind) {
  ENTER(qp->context, bind_mw);
  if (qp->pd != verbs->pd) return misuse(EINVAL, "ibv_bind_mw: the window is of another protection domain");
  const struct ibv_mw_bind_info *range = &bind->bind_info;
  request work = {.id = bind->wr_id,
                  .opcode = IBV_WR_BIND_MW,
                  .flags = bind->send_flags & ~(unsigned)IBV_SEND_INLINE,
                  .rkey = ibv_inc_rkey(verbs->rkey),
                  .window = (window *)verbs,
                  .bind = *range,
                  .parts = {{.lkey = range->length > 0 ? range->mr->lkey : 0}}};
  int error = submit((queue_pair *)qp, &work);
  if (error == 0) verbs->rkey = work.rkey;
  return error;
}

int perform_bind(queue_pair *qp, const request *work) {
  context *owner = qp->context;
  const struct ibv_mw_bind_info *range = &work->bind;
  revoke_key(owner, work->rkey);
  unbind(work->window);
  if (range->length == 0) return IBV_WC_SUCCESS;
  bool writes = range->mw_access_flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
  uint32_t needs = IBV_ACCESS_MW_BIND | (writes ? IBV_ACCESS_LOCAL_WRITE : 0);
  // An entry's length has 32 bits and a window's has 64, so each end is looked up.
  struct ibv_sge ends[] = {{range->addr, 1, work->parts[0].lkey},
                           {range->addr + range->length - 1, 1, work->parts[0].lkey}};
  span memory;
  const char *problem = resolve_all(owner->shared, qp->shared->pd, ends, 2, needs, &memory);
  if (problem != NULL) return misuse(IBV_WC_MW_BIND_ERR, "ibv_bind_mw: %s", problem);
  grant *opened = grant_of(owner->shared, work->rkey);
  *opened = (grant){.pd = qp->shared->pd,
                    .access = range->mw_access_flags,
                    .window = true,
                    .iova = range->addr,
                    .address = (uintptr_t)memory.parts[0].iov_base,
                    .length = range->length};
  PUBLISH(opened->key, work->rkey);
  work->window->bound_to = (region *)range->mr;
  work->window->bound_to->windows++;
  return IBV_WC_SUCCESS;
}
