#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "sm/sm.h"

typedef union {
  struct cmsghdr header;
  char space[CMSG_SPACE(sizeof(int))];
} one_descriptor;

static int or_errno(ssize_t result) { return result < 0 ? -errno : (int)result; }

int sm_channel_peer(int fd, pid_t *pid, uid_t *uid) {
  struct ucred credentials;
  socklen_t size = sizeof credentials;
  if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0) return -errno;
  *pid = credentials.pid;
  *uid = credentials.uid;
  return 0;
}

static struct msghdr message_of(struct iovec *data, one_descriptor *control) {
  memset(control, 0, sizeof *control);
  // CMSG_LEN, unlike CMSG_SPACE, leaves no padding in which the kernel could install a second descriptor.
  return (struct msghdr){
      .msg_iov = data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_LEN(sizeof(int))};
}

int sm_channel_offer(int fd, const void *bytes, size_t length, int passed) {
  struct iovec data = {(void *)bytes, length};
  one_descriptor control;
  struct msghdr message = message_of(&data, &control);
  control.header.cmsg_len = CMSG_LEN(sizeof passed);
  control.header.cmsg_level = SOL_SOCKET;
  control.header.cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(&control.header), &passed, sizeof passed);
  return or_errno(sendmsg(fd, &message, MSG_NOSIGNAL));
}

int sm_channel_peek(int fd, void *bytes, size_t length, int *passed) {
  struct iovec data = {bytes, length};
  one_descriptor control;
  struct msghdr message = message_of(&data, &control);
  int count = or_errno(recvmsg(fd, &message, MSG_PEEK | MSG_CMSG_CLOEXEC));
  *passed = (message.msg_flags & MSG_CTRUNC) ? -EMFILE : -EBADF;
  if (count >= 0 && control.header.cmsg_len == CMSG_LEN(sizeof *passed) &&
      control.header.cmsg_type == SCM_RIGHTS)
    memcpy(passed, CMSG_DATA(&control.header), sizeof *passed);
  return count;
}

int sm_channel_refuse(int fd) { return or_errno(shutdown(fd, SHUT_RD)); }
