#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sm/sm.h"

enum { SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL };

int sm_segment_create(size_t size) {
  int fd = memfd_create("hawser-sm", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (fd < 0) return -errno;
  int error;
  do {
    error = posix_fallocate(fd, 0, (off_t)size);
  } while (error == EINTR);
  if (error == 0 && fcntl(fd, F_ADD_SEALS, SEALS) < 0) error = errno;
  if (error == 0) return fd;
  close(fd);
  return -error;
}

int sm_segment_map(int fd, size_t size, void **base) {
  struct stat status;
  int seals = fcntl(fd, F_GET_SEALS);
  if (seals < 0 || (seals & SEALS) != SEALS) return -EBADF;
  if (fstat(fd, &status) < 0 || (size_t)status.st_size != size) return -EBADF;
  *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (*base == MAP_FAILED) return -errno;
  madvise(*base, size, MADV_DONTFORK);
  return 0;
}

void sm_segment_unmap(void *base, size_t size) { munmap(base, size); }
