#include "pmi/pmi.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OUTPUT_PATIENCE_MS = 1000, SERVER_PATIENCE_MS = 60000, ABORT_PATIENCE_MS = 5000 };

static void (*last_act)(void);
static int last_fd;
static char last_request[64];

// Waits until the other end of a pipe or socket has read what was written.
static void await_reader(int fd, int patience_ms) {
  struct stat status;
  if (fstat(fd, &status) != 0) return;
  if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) return;
  unsigned long query = S_ISFIFO(status.st_mode) ? FIONREAD : SIOCOUTQ;
  for (int waited_ms = 0; waited_ms < patience_ms; waited_ms++) {
    int unread = 0;
    if (ioctl(fd, query, &unread) != 0 || unread == 0) return;
    struct pollfd hang_up = {.fd = fd};
    if (poll(&hang_up, 1, 1) > 0) return;
  }
}

bool hw_pmi_adopt(int fd) {
  int type = 0;
  socklen_t type_size = sizeof type;
  struct sockaddr_storage peer;
  socklen_t peer_size = sizeof peer;
  return getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &type_size) == 0 && type == SOCK_STREAM &&
         getpeername(fd, (struct sockaddr *)&peer, &peer_size) == 0 && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 &&
         fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK) == 0;
}

int hw_pmi_send(int fd, const char *request) {
  await_reader(fd, SERVER_PATIENCE_MS);
  for (size_t left = strlen(request); left > 0;) {
    ssize_t sent = send(fd, request, left, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) return errno;
    request += sent;
    left -= (size_t)sent;
  }
  return 0;
}

static void send_last_request(void) {
  if (hw_pmi_send(last_fd, last_request) == 0) await_reader(last_fd, ABORT_PATIENCE_MS);
}

void hw_pmi_send_at_exit(int fd, const char *request) {
  last_fd = fd;
  (void)snprintf(last_request, sizeof last_request, "%s", request);
  hw_last_act(send_last_request);
}

static void run_last_act(void) {
  await_reader(STDOUT_FILENO, OUTPUT_PATIENCE_MS);
  await_reader(STDERR_FILENO, OUTPUT_PATIENCE_MS);
  last_act();
}

void hw_last_act(void (*act)(void)) {
  bool registered = last_act != NULL;
  last_act = act;
  if (!registered && atexit(run_last_act) != 0) act();
}
