// What starting and supervising ranks needs and Node lacks. Failures return -1 and set errno.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// The bytes waiting in a socket, or in a pipe given either of its ends.
int hw_launch_unread(int fd);

// The process that connected the other end of a Unix socket.
int hw_launch_peer_pid(int fd);

// Fills `cpus` with those that the calling thread may use, and counts them.
int hw_launch_get_affinity(int *cpus, size_t capacity);

// Confines the calling thread, and the processes that it then starts, to `cpus`.
int hw_launch_set_affinity(const int *cpus, size_t count);

enum { HW_LAUNCH_MAX_CPUS = 8192 };

#ifdef __cplusplus
}
#endif
