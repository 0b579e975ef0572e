// An epoll set. Failures are negative errno values.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HW_POLLER_BATCH 64

struct hw_ready {
  int32_t fd;
  // Tells this use of the descriptor's number from an earlier one.
  int32_t serial;
  int32_t events;
};

int hw_poller_open(void);
// Adds `fd` or changes it.
int hw_poller_watch(int poller, int fd, int32_t serial, uint32_t events);
int hw_poller_unwatch(int poller, int fd);
// The number of entries filled.
int hw_poller_wait(int poller, struct hw_ready ready[HW_POLLER_BATCH], double timeout_ms);

#ifdef __cplusplus
}
#endif
