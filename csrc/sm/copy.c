#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/uio.h>

#include "sm/sm.h"

#define ALIAS_BYTES 4096
#define STAGE_BYTES 65536
// A sanitizer's shadow takes nearly all of the narrower ranges, and part of the widest.
#define DRAWS_PER_WIDTH 16

static uintptr_t witness_page;

// Kernels differ in how many address bits they give, so narrow the range until a random address is granted.
static void map_witness(void) {
  for (int draw = 0; draw < 15 * DRAWS_PER_WIDTH; draw++) {
    int bits = 46 - draw / DRAWS_PER_WIDTH;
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

static int copy_directly(pid_t pid, uintptr_t witness, uintptr_t remote, void *local, size_t length,
                         bool write) {
  char touch = 0;
  struct iovec here[] = {{&touch, 1}, {local, length}};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  struct iovec there[] = {{(void *)witness, 1}, {(void *)remote, length}};
  ssize_t count = (write ? process_vm_writev : process_vm_readv)(pid, here, 2, there, 2, 0);
  if (count < 0) return -errno;
  return (size_t)count == length + 1 ? 0 : -EFAULT;
}

// The kernel copies with `rep movsb`, which AMD's Zen 3 runs at a quarter of its speed when the destination
// is 1 to 31 bytes further into its page than the source. Two equal buffers that malloc made in a row are 16
// bytes off.
static bool is_slow(uintptr_t to, uintptr_t from) {
#ifdef __x86_64__
  if (!__builtin_cpu_is("amd")) return false;
  uintptr_t lead = (to - from) % ALIAS_BYTES;
  return lead > 0 && lead < 32;
#else
  (void)to, (void)from;
  return false;
#endif
}

int sm_copy_staged(pid_t pid, uintptr_t witness, uintptr_t remote, void *local, size_t length, bool write) {
  char room[STAGE_BYTES + ALIAS_BYTES];
  char *stage = room + (remote + ALIAS_BYTES / 2 - (uintptr_t)room) % ALIAS_BYTES;
  for (size_t done = 0; done < length; done += STAGE_BYTES) {
    size_t count = length - done < STAGE_BYTES ? length - done : STAGE_BYTES;
    if (write) memcpy(stage, (char *)local + done, count);
    int error = copy_directly(pid, witness, remote + done, stage, count, write);
    if (error != 0) return error;
    if (!write) memcpy((char *)local + done, stage, count);
  }
  return 0;
}

int sm_copy(pid_t pid, uintptr_t witness, uintptr_t remote, void *local, size_t length, bool write) {
  bool slow = write ? is_slow(remote, (uintptr_t)local) : is_slow((uintptr_t)local, remote);
  return (slow && length > 0 ? sm_copy_staged : copy_directly)(pid, witness, remote, local, length, write);
}

int sm_copy_allow(pid_t ancestor) {
  return prctl(PR_SET_PTRACER, (unsigned long)ancestor, 0, 0, 0) < 0 ? -errno : 0;
}
