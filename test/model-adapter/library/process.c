// This process's place on the fabric: its memory, its counts and its complaints.
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "model.h"

// A multiple of every page size.
#define GRAIN ((uint64_t)65536)

uint32_t self;
tally *process_tally;
static _Atomic int64_t pinned;

static uint64_t in_grains(uint64_t bytes) { return (bytes + GRAIN - 1) / GRAIN * GRAIN; }

static void join(void) {
  if (!map_fabric()) return;
  self = ++fabric->process_count;
  if (self >= MOST_PROCESSES) fatal("the fabric has had too many processes");
  fabric->processes[self].pid = getpid();
  process_tally = new_tally(-1);
  // Peers copy to and from this process, which Yama would forbid.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  start_engine();
}

bool join_fabric(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, join);
  return fabric != NULL;
}

tally *new_tally(int64_t port) {
  uint32_t index = fabric->tally_count++;
  if (index >= MOST_TALLIES) fatal("the fabric has had too many contexts");
  const char *rank = getenv("HAWSER_RANK");
  tally *counts = &fabric->tallies[index];
  counts->pid = getpid();
  counts->rank = rank == NULL ? -1 : strtol(rank, NULL, 10);
  counts->port = port;
  counts->process = self;
  return counts;
}

void *allocate(size_t bytes) {
  void *memory = calloc(1, bytes > 0 ? bytes : 1);
  if (memory == NULL) fatal("out of memory");
  return memory;
}

// No address is given twice, so a peer that is late reads zeros and never another object.
void *allocate_shared(size_t bytes) {
  offset start = in_grains(sizeof *fabric) + atomic_fetch_add(&fabric->heap_bytes, in_grains(bytes));
  if (start + bytes > FABRIC_BYTES) fatal("the fabric has had too many queues");
  return at(start);
}

void free_shared(void *memory, size_t bytes) { madvise(memory, in_grains(bytes), MADV_REMOVE); }

static void complain(const char *format, va_list arguments) {
  char text[400];
  vsnprintf(text, sizeof text, format, arguments);
  fprintf(stderr, "model adapter: %s\n", text);
  if (process_tally != NULL) process_tally->misuses++;
}

int misuse(int result, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  complain(format, arguments);
  va_end(arguments);
  return result;
}

void fatal(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  complain(format, arguments);
  va_end(arguments);
  abort();
}

int unsupported(context *owner) {
  BUMP(owner->tally->unsupported, 1);
  return EOPNOTSUPP;
}

static bool may_lock_any_amount(void) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
  return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & (1U << CAP_IPC_LOCK)) != 0;
}

static int64_t limit_passed(const context *owner, int64_t total) {
  int64_t modelled = owner->settings->lock_limit;
  if (modelled > 0 && total > modelled) return modelled;
  struct rlimit real;
  getrlimit(RLIMIT_MEMLOCK, &real);
  return (rlim_t)total > real.rlim_cur && !may_lock_any_amount() ? (int64_t)real.rlim_cur : -1;
}

int charge(context *owner, int64_t bytes, const char *call) {
  if (bytes == 0) return 0;
  int64_t total = pinned += bytes;
  int64_t limit = limit_passed(owner, total);
  if (limit >= 0) {
    pinned -= bytes;
    return misuse(ENOMEM, "%s: %ld more bytes would make %ld, past the locked-memory limit of %ld", call,
                  bytes, total, limit);
  }
  BUMP(owner->tally->pinned_bytes, bytes);
  int64_t most = process_tally->most_pinned_bytes;
  while (most < total && !atomic_compare_exchange_weak(&process_tally->most_pinned_bytes, &most, total))
    continue;
  return 0;
}

void refund(context *owner, int64_t bytes) {
  pinned -= bytes;
  BUMP(owner->tally->pinned_bytes, -bytes);
}
