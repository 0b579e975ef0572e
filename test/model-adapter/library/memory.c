// Protection domains and registrations.
#include <sys/mman.h>
#include <unistd.h>

#include "model.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define KNOWN_ACCESS                                                                                      \
  (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC | \
   IBV_ACCESS_MW_BIND | IBV_ACCESS_OPTIONAL_RANGE)

struct ibv_pd *ibv_alloc_pd(struct ibv_context *verbs) {
  static _Atomic uint32_t handles;
  ENTER(verbs, alloc_pd);
  domain *made = allocate(sizeof *made);
  made->verbs = (struct ibv_pd){.context = verbs, .handle = ++handles};
  owner->children++;
  return &made->verbs;
}

int ibv_dealloc_pd(struct ibv_pd *verbs) {
  ENTER(verbs->context, dealloc_pd);
  int children = ((domain *)verbs)->children;
  if (children > 0)
    return misuse(EBUSY, "ibv_dealloc_pd: %d registrations, windows or queues still use it", children);
  owner->children--;
  free(verbs);
  return 0;
}

static uint64_t whole_pages(uintptr_t start, size_t length, uint64_t page) {
  return (start % page + length + page - 1) / page * page;
}

// As pinning does. Kernels before 5.14 cannot, and refuse even a length of 0.
static bool fault_in(void *bytes, size_t length, bool writable) {
  uint64_t page = (uint64_t)getpagesize();
  char *first = (char *)bytes - (uintptr_t)bytes % page;
  int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
  return madvise(first, whole_pages((uintptr_t)bytes, length, page), advice) == 0 ||
         madvise(first, 0, advice) != 0;
}

static int check_registration(void *bytes, size_t length, unsigned access) {
  if (access & ~(unsigned)KNOWN_ACCESS)
    return misuse(EINVAL, "ibv_reg_mr: access %#x is not modelled", access);
  if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) && !(access & IBV_ACCESS_LOCAL_WRITE)) {
    return misuse(EINVAL, "ibv_reg_mr: remote writes and atomics need IBV_ACCESS_LOCAL_WRITE");
  }
  if (length == 0) return misuse(EINVAL, "ibv_reg_mr: the length is 0");
  if (!fault_in(bytes, length, access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND))) {
    return misuse(EFAULT, "ibv_reg_mr: the memory is not mapped for this access");
  }
  return 0;
}

static struct ibv_mr *add_region(struct ibv_pd *pd, void *bytes, size_t length, uint64_t iova,
                                 unsigned access) {
  ENTER(pd->context, reg_mr);
  int64_t pages = (int64_t)whole_pages((uintptr_t)bytes, length, (uint64_t)owner->settings->page_bytes);
  int error = charge(owner, pages, "ibv_reg_mr");
  if (error != 0) return refuse(error);
  uint32_t key = new_key(owner);
  if (key == 0) {
    refund(owner, pages);
    return refuse(misuse(ENOMEM, "ibv_reg_mr: every key is in use"));
  }
  grant *opened = grant_of(owner->shared, key);
  *opened = (grant){
      .pd = pd->handle, .access = access, .iova = iova, .address = (uintptr_t)bytes, .length = length};
  PUBLISH(opened->key, key);
  region *made = allocate(sizeof *made);
  made->verbs = (struct ibv_mr){
      .context = pd->context, .pd = pd, .addr = bytes, .length = length, .lkey = key, .rkey = key};
  made->charge = pages;
  ((domain *)pd)->children++;
  BUMP(owner->tally->registrations, 1);
  BUMP(owner->tally->registered_bytes, length);
  BUMP(owner->tally->relaxed_registrations, (access & IBV_ACCESS_RELAXED_ORDERING) != 0);
  return &made->verbs;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *bytes, size_t length, uint64_t iova,
                                unsigned access) {
  const shared_port *settings = context_of(pd->context)->settings;
  int64_t done_at =
      now_ns() + settings->registration_ns + settings->registration_ps_per_byte * (int64_t)length / 1000;
  int error = check_registration(bytes, length, access);
  if (error != 0) return refuse(error);
  struct ibv_mr *made = add_region(pd, bytes, length, iova, access);
  // The kernel does this work on the caller's CPU.
  while (now_ns() < done_at) continue;
  return made;
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *bytes, size_t length, uint64_t iova, int access) {
  return ibv_reg_mr_iova2(pd, bytes, length, iova, (unsigned)access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *bytes, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, bytes, length, (uintptr_t)bytes, (unsigned)access);
}

int ibv_dereg_mr(struct ibv_mr *verbs) {
  ENTER(verbs->context, dereg_mr);
  region *gone = (region *)verbs;
  if (gone->windows > 0) return misuse(EBUSY, "ibv_dereg_mr: a window is still bound to it");
  free_key(owner, verbs->lkey);
  refund(owner, gone->charge);
  ((domain *)verbs->pd)->children--;
  free(gone);
  return 0;
}
