#include "core/sockets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define IO_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)
// The kernel lowers this to net.core.somaxconn.
#define BACKLOG 65535

struct address {
  union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
  };
  socklen_t length;
};

static ssize_t or_errno(ssize_t result) { return result < 0 ? -errno : result; }

static int close_with_errno(int fd) {
  int error = errno;
  close(fd);
  return -error;
}

int hw_set_option(int fd, int level, int name, int value) {
  return (int)or_errno(setsockopt(fd, level, name, &value, sizeof value));
}

static bool parse_ip(const char *text, int port, struct address *address) {
  *address = (struct address){.v4 = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)},
                              .length = sizeof address->v4};
  if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1) return true;

  *address = (struct address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)},
                              .length = sizeof address->v6};
  char bare[INET6_ADDRSTRLEN] = {0};
  size_t length = strcspn(text, "%");
  if (length >= sizeof bare) return false;
  memcpy(bare, text, length);
  if (text[length] == '%') address->v6.sin6_scope_id = if_nametoindex(text + length + 1);
  return inet_pton(AF_INET6, bare, &address->v6.sin6_addr) == 1;
}

static bool parse_abstract(const char *name, struct address *address) {
  size_t length = strlen(name);
  if (length >= sizeof address->local.sun_path) return false;
  *address = (struct address){.local.sun_family = AF_UNIX,
                              .length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)};
  memcpy(address->local.sun_path + 1, name, length);
  return true;
}

static int open_socket(const struct address *address) {
  int fd = socket(address->any.sa_family, SOCK_STREAM | SOCKET_FLAGS, 0);
  if (fd < 0) return -errno;
  if (address->any.sa_family != AF_UNIX) {
    // Accepted sockets inherit both from their listener.
    hw_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    hw_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  }
  return fd;
}

static int listen_at(const struct address *address) {
  int fd = open_socket(address);
  if (fd < 0) return fd;
  if (address->any.sa_family == AF_INET6) {
    hw_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    // A new address is on probation for a second or two, and cannot be bound otherwise.
    hw_set_option(fd, IPPROTO_IP, IP_FREEBIND, 1);
  }
  return bind(fd, &address->any, address->length) == 0 && listen(fd, BACKLOG) == 0 ? fd
                                                                                   : close_with_errno(fd);
}

static int connect_to(int fd, const struct address *address) {
  return connect(fd, &address->any, address->length) == 0 || errno == EINPROGRESS ? fd : close_with_errno(fd);
}

ssize_t hw_read(int fd, void *bytes, size_t length) {
  ssize_t count = recv(fd, bytes, length, MSG_DONTWAIT);
  return or_errno(count < 0 && errno == ENOTSOCK ? read(fd, bytes, length) : count);
}

ssize_t hw_write(int fd, const void *bytes, size_t length) {
  ssize_t count = send(fd, bytes, length, IO_FLAGS);
  return or_errno(count < 0 && errno == ENOTSOCK ? write(fd, bytes, length) : count);
}

ssize_t hw_write_pair(int fd, const void *head, size_t head_length, const void *body, size_t body_length) {
  struct iovec parts[] = {{(void *)head, head_length}, {(void *)body, body_length}};
  struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
  return or_errno(sendmsg(fd, &message, IO_FLAGS));
}

int hw_close(int fd) { return (int)or_errno(close(fd)); }

int hw_listen_tcp(const char *address, int port) {
  struct address parsed;
  return parse_ip(address, port, &parsed) ? listen_at(&parsed) : -EINVAL;
}

int hw_connect_tcp(const char *address, int port, const char *source, const char *device) {
  struct address to, from;
  if (!parse_ip(address, port, &to) || (source[0] != '\0' && !parse_ip(source, 0, &from))) return -EINVAL;
  int fd = open_socket(&to);
  if (fd < 0) return fd;
  // Linux before 5.7 keeps this for root. The routing table then picks the device.
  if (device[0] != '\0') setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, device, (socklen_t)strlen(device));
  if (source[0] != '\0') {
    // Otherwise each connection would use up a port of its own.
    hw_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    if (bind(fd, &from.any, from.length) != 0) return close_with_errno(fd);
  }
  return connect_to(fd, &to);
}

int hw_listen_unix(const char *name) {
  struct address parsed;
  return parse_abstract(name, &parsed) ? listen_at(&parsed) : -ENAMETOOLONG;
}

int hw_connect_unix(const char *name) {
  struct address parsed;
  if (!parse_abstract(name, &parsed)) return -ENAMETOOLONG;
  int fd = open_socket(&parsed);
  return fd < 0 ? fd : connect_to(fd, &parsed);
}

int hw_accept(int listener) { return (int)or_errno(accept4(listener, NULL, NULL, SOCKET_FLAGS)); }

int hw_local_port(int fd) {
  struct address address = {.length = sizeof address.v6};
  if (getsockname(fd, &address.any, &address.length) != 0) return -errno;
  return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

int hw_socket_error(int fd) {
  int error = 0;
  socklen_t length = sizeof error;
  return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &length) == 0 ? -error : -errno;
}

int hw_wait_for(int fd, int events, int timeout_ms) {
  struct pollfd entry = {.fd = fd, .events = (short)events};
  if (poll(&entry, 1, timeout_ms) >= 0) return entry.revents;
  return errno == EINTR ? 0 : -errno;
}

static const uint8_t *ip_bytes(const struct sockaddr *address, int family) {
  return family == AF_INET ? (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr
                           : ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
}

int hw_socket_name(int fd, bool remote, char *text, size_t capacity) {
  struct address address = {.length = sizeof address.v6};
  if ((remote ? getpeername(fd, &address.any, &address.length)
              : getsockname(fd, &address.any, &address.length)) != 0) {
    return -errno;
  }
  int family = address.any.sa_family;
  if (inet_ntop(family, ip_bytes(&address.any, family), text, (socklen_t)capacity) == NULL) return -errno;
  return ntohs(family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

int hw_visit_addresses(hw_address_visitor *visit, void *context) {
  struct ifaddrs *entries;
  if (getifaddrs(&entries) != 0) return -errno;
  for (const struct ifaddrs *entry = entries; entry != NULL; entry = entry->ifa_next) {
    if (entry->ifa_addr == NULL || entry->ifa_netmask == NULL) continue;
    int family = entry->ifa_addr->sa_family;
    if (family != AF_INET && family != AF_INET6) continue;
    char address[INET6_ADDRSTRLEN];
    inet_ntop(family, ip_bytes(entry->ifa_addr, family), address, sizeof address);
    const uint8_t *mask = ip_bytes(entry->ifa_netmask, family);
    size_t mask_length = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    int prefix_length = 0;
    for (size_t i = 0; i < mask_length; i++) prefix_length += __builtin_popcount(mask[i]);
    visit(context, entry->ifa_name, address, prefix_length, (entry->ifa_flags & IFF_RUNNING) != 0);
  }
  freeifaddrs(entries);
  return 0;
}
