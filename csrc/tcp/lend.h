// Sends memory by reference, through a pipe, so that the kernel neither allocates for it nor copies it.
#pragma once

#include <stddef.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hw_pipe {
  int read_fd;
  int write_fd;
};

// 0 or a negative errno. It fails where the system forbids the calls or a pipe of useful size.
int hw_pipe_open(struct hw_pipe *pipe);

// As hw_write_pair, but the kernel reads `body` until the peer has it. The pipe is left empty.
ssize_t hw_lend(const struct hw_pipe *pipe, int fd, const void *head, size_t head_length, const void *body,
                size_t body_length);

#ifdef __cplusplus
}
#endif
