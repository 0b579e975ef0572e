#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "verbs/internal.h"

// IBV_FORK_UNNEEDED, which older headers lack.
#define FORK_UNNEEDED 2

hw_verbs_calls hw_ibv;
static const char *load_failure;
static bool fork_safe;

static void load(void) {
  void *library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_GLOBAL);
  if (library == NULL) {
    load_failure = "libibverbs.so.1 does not load";
    return;
  }
  bool complete = true;
#define LOAD_CALL(name) complete &= (hw_ibv.name = dlsym(library, "ibv_" #name)) != NULL;
  HW_VERBS_CALLS(LOAD_CALL)
  hw_ibv.query_gid_table = dlsym(library, "_ibv_query_gid_table");
  if (!complete || hw_ibv.query_gid_table == NULL) {
    load_failure = "libibverbs is older than rdma-core 32";
    return;
  }
  int (*fork_status)(void) = dlsym(library, "ibv_is_fork_initialized");
  fork_safe = fork_status != NULL && fork_status() == FORK_UNNEEDED;
  // Older kernels need registered pages hidden from a child.
  if (!fork_safe) hw_ibv.fork_init();
}

const char *hw_verbs_load(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return load_failure;
}

bool hw_verbs_fork_safe(void) { return fork_safe; }

const char *hw_verbs_status_text(int status) { return hw_ibv.wc_status_str((enum ibv_wc_status)status); }

// CAP_IPC_LOCK lifts the limit, but not from inside a user namespace, so ask the kernel. No page is touched.
static bool may_lock(size_t length) {
  void *pages = mmap(NULL, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return false;
  bool allowed = mlock2(pages, length, MLOCK_ONFAULT) == 0;
  munmap(pages, length);
  return allowed;
}

uint64_t hw_verbs_raise_lock_limit(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_MEMLOCK, &limit);
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur == RLIM_INFINITY || may_lock(limit.rlim_cur + (size_t)getpagesize())) return UINT64_MAX;
  return limit.rlim_cur;
}

double hw_verbs_now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}
#endif
