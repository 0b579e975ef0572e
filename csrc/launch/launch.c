#include "launch/launch.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

// One cpu_set_t is too small for the largest machines.
typedef struct {
  cpu_set_t parts[HW_LAUNCH_MAX_CPUS / CPU_SETSIZE];
} cpu_mask;

int hw_launch_unread(int fd) {
  int count = 0;
  return ioctl(fd, FIONREAD, &count) < 0 ? -1 : count;
}

int hw_launch_peer_pid(int fd) {
  struct ucred peer = {0};
  socklen_t size = sizeof peer;
  return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ? -1 : peer.pid;
}

int hw_launch_get_affinity(int *cpus, size_t capacity) {
  cpu_mask mask;
  if (sched_getaffinity(0, sizeof mask, mask.parts) < 0) return -1;
  size_t count = 0;
  for (int cpu = 0; cpu < HW_LAUNCH_MAX_CPUS && count < capacity; cpu++) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.parts)) cpus[count++] = cpu;
  }
  return (int)count;
}

int hw_launch_set_affinity(const int *cpus, size_t count) {
  cpu_mask mask = {0};
  for (size_t i = 0; i < count; i++) CPU_SET_S(cpus[i], sizeof mask, mask.parts);
  return sched_setaffinity(0, sizeof mask, mask.parts);
}
