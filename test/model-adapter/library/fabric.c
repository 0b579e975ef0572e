// What the library and the control program both do with a fabric.
#include "fabric.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

shared_fabric *fabric;

bool map_fabric(void) {
  const char *folder = getenv("MODEL_ADAPTER");
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/memory", folder == NULL ? "$MODEL_ADAPTER" : folder);
  int fd = open(path, O_RDWR | O_CLOEXEC);
  void *memory = MAP_FAILED;
  if (fd >= 0 && ftruncate(fd, FABRIC_BYTES) == 0) {
    memory = mmap(NULL, FABRIC_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
  }
  if (memory == MAP_FAILED) fprintf(stderr, "model adapter: cannot map %s: %m\n", path);
  if (fd >= 0) close(fd);
  if (memory == MAP_FAILED) return false;
  madvise(memory, FABRIC_BYTES, MADV_DONTFORK);
  madvise(memory, FABRIC_BYTES, MADV_DONTDUMP);
  fabric = memory;
  return true;
}

int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

bool is_alive(uint32_t process) { return (fabric->processes[process].life & FUTEX_TID_MASK) != 0; }

void ring_bell(uint32_t process) {
  _Atomic uint32_t *bell = &fabric->processes[process].bell;
  ++*bell;
  syscall(SYS_futex, bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}
