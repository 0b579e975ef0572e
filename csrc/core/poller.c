#include "core/poller.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The same on every architecture, and absent from older headers.
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

int hw_poller_open(void) {
  int poller = epoll_create1(EPOLL_CLOEXEC);
  return poller < 0 ? -errno : poller;
}

int hw_poller_watch(int poller, int fd, int32_t serial, uint32_t events) {
  struct epoll_event event = {.events = events, .data.u64 = (uint64_t)(uint32_t)serial << 32 | (uint32_t)fd};
  if (epoll_ctl(poller, EPOLL_CTL_MOD, fd, &event) == 0) return 0;
  return errno == ENOENT && epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : -errno;
}

int hw_poller_unwatch(int poller, int fd) {
  return epoll_ctl(poller, EPOLL_CTL_DEL, fd, NULL) == 0 ? 0 : -errno;
}

static int collect(int poller, struct epoll_event *events, double timeout_ms) {
  static atomic_bool whole_milliseconds_only;
  if (!(timeout_ms > 0)) return epoll_wait(poller, events, HW_POLLER_BATCH, 0);
  if (!whole_milliseconds_only) {
    int64_t nanoseconds = (int64_t)(timeout_ms * 1e6);
    struct timespec timeout = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    long count = syscall(SYS_epoll_pwait2, poller, events, HW_POLLER_BATCH, &timeout, NULL, 0);
    // Linux before 5.11 lacks the call, and older container profiles forbid it.
    if (count >= 0 || (errno != ENOSYS && errno != EPERM)) return (int)count;
    whole_milliseconds_only = true;
  }
  return epoll_wait(poller, events, HW_POLLER_BATCH, (int)(timeout_ms + 0.999));
}

int hw_poller_wait(int poller, struct hw_ready ready[HW_POLLER_BATCH], double timeout_ms) {
  struct epoll_event events[HW_POLLER_BATCH];
  int count = collect(poller, events, timeout_ms);
  if (count < 0) return -errno;
  for (int i = 0; i < count; i++) {
    uint64_t data = events[i].data.u64;
    ready[i] = (struct hw_ready){(int32_t)data, (int32_t)(data >> 32), (int32_t)events[i].events};
  }
  return count;
}
