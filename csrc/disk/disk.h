// System calls on files, made at once or on a thread of their own. Node's own asynchronous calls report only
// to the event loop, which does not run while a rank blocks.
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// As lib/io/files.ts numbers them.
enum hw_disk_op {
  // `number` is the flags.
  HW_DISK_OPEN,
  HW_DISK_CLOSE,
  // `number` is the position. A read gives fewer bytes than asked only at the end of the file.
  HW_DISK_READ,
  HW_DISK_WRITE,
  HW_DISK_SYNC,
  // Has the disk begin on a file's dirty pages. Any error is still there for a sync to report.
  HW_DISK_WRITE_BACK,
  // Fills `bytes` with a hw_disk_status, of `path` if there is one.
  HW_DISK_STAT,
  // `number` is the mode.
  HW_DISK_CHMOD,
  // Reserves room for `number` bytes, where the file system can.
  HW_DISK_ALLOCATE,
  // Locks the byte at `number` until the descriptor is closed, or fails at once. It is a record lock,
  // because some cluster file systems keep flock() to one host.
  HW_DISK_LOCK,
  HW_DISK_CHECK_WRITABLE,
  // These two fill `bytes`, and give the length. A list has a NUL after each name, and as many as fit.
  HW_DISK_READLINK,
  HW_DISK_LIST,
  HW_DISK_MKDIR,
  HW_DISK_RMDIR,
  HW_DISK_UNLINK,
  HW_DISK_RENAME,
  HW_DISK_LINK,
};

struct hw_disk_status {
  uint64_t mode, size, inode, modified_ns;
};

struct hw_disk_job {
  enum hw_disk_op op;
  int fd;
  int64_t number;
  const char *path, *new_path;
  uint8_t *bytes;
  size_t length;
  // If set, the bytes are these runs of the file, as pack.h describes them.
  const void *layout;

  // The rest is hw_disk_start's.
  pthread_t thread;
  int doorbell;
  int64_t result;
};

// A failure is a negative errno.
int64_t hw_disk_run(const struct hw_disk_job *job);

// Gives a descriptor that is readable once the job is done.
int hw_disk_start(struct hw_disk_job *job);
// Waits for a job that started, closes its descriptor, and gives its result.
int64_t hw_disk_finish(struct hw_disk_job *job);

#ifdef __cplusplus
}
#endif
