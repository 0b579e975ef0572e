#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/uio.h>

#include "sm/sm.h"

static uintptr_t witness_page;

// Kernels differ in how many address bits they give, so narrow the range until a random address is granted.
static void map_witness(void) {
  for (int bits = 46; bits >= 32; bits--) {
    uintptr_t wanted;
    if (getrandom(&wanted, sizeof wanted, 0) != sizeof wanted) return;
    wanted &= ((uintptr_t)1 << bits) - 0x10000;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void *page = mmap((void *)wanted, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return;
    if ((uintptr_t)page == wanted) {
      madvise(page, 1, MADV_DONTFORK);
      witness_page = wanted;
      return;
    }
    munmap(page, 1);
  }
}

uintptr_t sm_copy_witness(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, map_witness);
  return witness_page;
}

int sm_copy(pid_t pid, uintptr_t witness, uintptr_t remote, void *local, size_t length, bool write) {
  char touch = 0;
  struct iovec here[] = {{&touch, 1}, {local, length}};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  struct iovec there[] = {{(void *)witness, 1}, {(void *)remote, length}};
  ssize_t count = (write ? process_vm_writev : process_vm_readv)(pid, here, 2, there, 2, 0);
  if (count < 0) return -errno;
  return (size_t)count == length + 1 ? 0 : -EFAULT;
}

int sm_copy_allow(pid_t ancestor) {
  return prctl(PR_SET_PTRACER, (unsigned long)ancestor, 0, 0, 0) < 0 ? -errno : 0;
}
