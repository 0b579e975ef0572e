#include "tcp/lend.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

// Counts against fs.pipe-user-pages-soft, of which a hundred ranks then use under half.
#define PIPE_BYTES (256 << 10)

static ssize_t fill(const struct hw_pipe *pipe, const void *bytes, size_t length) {
  return vmsplice(pipe->write_fd, &(struct iovec){(void *)bytes, length}, 1, SPLICE_F_NONBLOCK);
}

static void empty(const struct hw_pipe *pipe) {
  uint8_t discarded[32 << 10];
  while (read(pipe->read_fd, discarded, sizeof discarded) > 0) continue;
}

int hw_pipe_open(struct hw_pipe *pipe) {
  int fds[2];
  if (pipe2(fds, O_NONBLOCK | O_CLOEXEC) != 0) return -errno;
  *pipe = (struct hw_pipe){fds[0], fds[1]};
  if (fcntl(pipe->write_fd, F_SETPIPE_SZ, PIPE_BYTES) >= 0 && fill(pipe, fds, sizeof fds) > 0) {
    empty(pipe);
    return 0;
  }
  int error = errno;
  close(fds[0]);
  close(fds[1]);
  return -error;
}

ssize_t hw_lend(const struct hw_pipe *pipe, int fd, const void *head, size_t head_length, const void *body,
                size_t body_length) {
  ssize_t taken = send(fd, head, head_length, MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE);
  if (taken < 0) return -errno;
  if ((size_t)taken < head_length) return taken;
  for (size_t sent = 0; sent < body_length;) {
    ssize_t filled = fill(pipe, (const uint8_t *)body + sent, body_length - sent);
    if (filled <= 0) break;
    sent += (size_t)filled;
    unsigned flags = SPLICE_F_NONBLOCK | (sent < body_length ? SPLICE_F_MORE : 0);
    ssize_t moved = splice(pipe->read_fd, NULL, fd, NULL, (size_t)filled, flags);
    if (moved > 0) taken += moved;
    if (moved == filled) continue;
    // The caller writes the rest in the ordinary way, and meets any error there.
    empty(pipe);
    break;
  }
  return taken;
}
