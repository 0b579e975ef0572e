// A context's table of keys. The top 24 bits of a key are its place there.
#include "model.h"

#define REMOTE (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
// A place rests until this many others are free, and then has a new low byte.
#define RESTING_KEYS 1024

uint32_t new_key(context *owner) {
  uint32_t free_count = owner->free_tail - owner->free_head;
  bool full = owner->grants_used == MOST_KEYS - 1;
  if (free_count > 0 && owner->settings->reuse_keys) {
    BUMP(owner->tally->reused_keys, 1);
    return owner->free_keys[--owner->free_tail % MOST_KEYS];
  }
  if (free_count > (full ? 0 : RESTING_KEYS))
    return ibv_inc_rkey(owner->free_keys[owner->free_head++ % MOST_KEYS]);
  // Contexts differ in the low byte, so that one's key is seldom good in another.
  return full ? 0 : ++owner->grants_used << 8 | (uint8_t)(37 * (owner->tally - fabric->tallies));
}

void revoke_key(context *owner, uint32_t key) {
  grant_of(owner->shared, key)->key = 0;
  for (queue_pair *qp = LIST_FIRST(&owner->qps); qp != NULL; qp = LIST_NEXT(qp, link)) {
    if (qp->shared->key_in_use >> 8 == key >> 8) wait_out(&qp->shared->busy);
  }
}

void free_key(context *owner, uint32_t key) {
  revoke_key(owner, key);
  if (owner->free_keys == NULL) owner->free_keys = allocate(MOST_KEYS * sizeof *owner->free_keys);
  owner->free_keys[owner->free_tail++ % MOST_KEYS] = key;
}

const char *resolve(shared_context *shared, uint32_t pd, const struct ibv_sge *part, uint32_t access,
                    struct iovec *memory) {
  const grant *opened = grant_of(shared, part->lkey);
  if (part->lkey == 0 || opened->key != part->lkey) return "the key is not registered";
  if (opened->window && !(access & REMOTE)) return "the key is a window's";
  if (opened->pd != pd) return "the key is of another protection domain";
  if ((opened->access & access) != access) return "the key does not allow this access";
  uint64_t start = part->addr - opened->iova;
  if (start > opened->length || part->length > opened->length - start)
    return "the range is outside the key's";
  *memory = (struct iovec){.iov_base = (void *)(uintptr_t)(opened->address + start), .iov_len = part->length};
  return NULL;
}

const char *resolve_all(shared_context *shared, uint32_t pd, const struct ibv_sge *parts, int count,
                        uint32_t access, span *memory) {
  memory->count = count;
  for (int i = 0; i < count; i++) {
    if (parts[i].length == 0) return "an entry has a length of 0, which some adapters read as 2 GiB";
    const char *problem = resolve(shared, pd, &parts[i], access, &memory->parts[i]);
    if (problem != NULL) return problem;
  }
  return NULL;
}
