#include "disk/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pack/pack.h"

// The disk is set to work on each piece of a long write as soon as it is copied, so the sync finds little
// left.
#define PIECE_BYTES ((size_t)4 << 20)
#define LEAST_FLUSHED_BYTES ((size_t)256 << 10)

static int64_t or_errno(int64_t result) { return result < 0 ? -errno : result; }

static int64_t transfer(const struct hw_disk_job *job, bool writing) {
  size_t done = 0;
  while (done < job->length) {
    const section_run run =
        job->layout == NULL ? (section_run){done, job->length - done} : section_run_at(job->layout, done);
    size_t length = run.length < job->length - done ? run.length : job->length - done;
    if (length > PIECE_BYTES) length = PIECE_BYTES;
    const off_t position = job->number + (off_t)run.place;
    const ssize_t moved = writing ? pwrite(job->fd, job->bytes + done, length, position)
                                  : pread(job->fd, job->bytes + done, length, position);
    if (moved < 0 && errno == EINTR) continue;
    if (moved < 0) return -errno;
    if (moved == 0) return writing ? -EIO : (int64_t)done;
    if (writing && length >= LEAST_FLUSHED_BYTES)
      sync_file_range(job->fd, position, moved, SYNC_FILE_RANGE_WRITE);
    done += (size_t)moved;
  }
  return (int64_t)done;
}

static int64_t read_status(const struct hw_disk_job *job) {
  struct stat found;
  if (job->length < sizeof(struct hw_disk_status)) return -EINVAL;
  if ((job->path[0] == '\0' ? fstat(job->fd, &found) : stat(job->path, &found)) < 0) return -errno;
  const struct hw_disk_status status = {
      .mode = found.st_mode,
      .size = (uint64_t)found.st_size,
      .inode = found.st_ino,
      .modified_ns = (uint64_t)found.st_mtim.tv_sec * 1000000000 + (uint64_t)found.st_mtim.tv_nsec};
  memcpy(job->bytes, &status, sizeof status);
  return 0;
}

static int64_t list(const struct hw_disk_job *job) {
  DIR *folder = opendir(job->path);
  if (folder == NULL) return -errno;
  size_t used = 0;
  for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
    const size_t size = strlen(entry->d_name) + 1;
    if (size > job->length - used) break;
    memcpy(job->bytes + used, entry->d_name, size);
    used += size;
  }
  closedir(folder);
  return (int64_t)used;
}

static int64_t lock(const struct hw_disk_job *job) {
  struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = job->number, .l_len = 1};
  return or_errno(fcntl(job->fd, F_OFD_SETLK, &range));
}

static int64_t run_once(const struct hw_disk_job *job) {
  switch (job->op) {
    case HW_DISK_OPEN:
      return or_errno(open(job->path, (int)job->number | O_CLOEXEC, 0666));
    case HW_DISK_CLOSE:
      return close(job->fd) < 0 && errno != EINTR ? -errno : 0;
    case HW_DISK_READ:
    case HW_DISK_WRITE:
      return transfer(job, job->op == HW_DISK_WRITE);
    case HW_DISK_SYNC:
      return or_errno(fsync(job->fd));
    case HW_DISK_WRITE_BACK:
      return or_errno(sync_file_range(job->fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    case HW_DISK_STAT:
      return read_status(job);
    case HW_DISK_CHMOD:
      return or_errno(fchmod(job->fd, (mode_t)job->number));
    case HW_DISK_ALLOCATE:
      return or_errno(fallocate(job->fd, 0, 0, job->number));
    case HW_DISK_LOCK:
      return lock(job);
    case HW_DISK_CHECK_WRITABLE:
      return or_errno(access(job->path, W_OK));
    case HW_DISK_READLINK:
      return or_errno(readlink(job->path, (char *)job->bytes, job->length));
    case HW_DISK_LIST:
      return list(job);
    case HW_DISK_MKDIR:
      return or_errno(mkdir(job->path, 0777));
    case HW_DISK_RMDIR:
      return or_errno(rmdir(job->path));
    case HW_DISK_UNLINK:
      return or_errno(unlink(job->path));
    case HW_DISK_RENAME:
      return or_errno(rename(job->path, job->new_path));
    case HW_DISK_LINK:
      return or_errno(link(job->path, job->new_path));
  }
  return -EINVAL;
}

int64_t hw_disk_run(const struct hw_disk_job *job) {
  int64_t result = run_once(job);
  while (result == -EINTR) result = run_once(job);
  return result;
}

static void *work(void *argument) {
  struct hw_disk_job *job = argument;
  job->result = hw_disk_run(job);
  eventfd_write(job->doorbell, 1);
  return NULL;
}

int hw_disk_start(struct hw_disk_job *job) {
  job->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
  if (job->doorbell < 0) return -errno;
  // The thread inherits this mask, and so takes none of the program's signals.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = pthread_create(&job->thread, NULL, work, job);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error == 0) return job->doorbell;
  close(job->doorbell);
  return -error;
}

int64_t hw_disk_finish(struct hw_disk_job *job) {
  pthread_join(job->thread, NULL);
  close(job->doorbell);
  return job->result;
}
