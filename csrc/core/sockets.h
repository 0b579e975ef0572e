// Non-blocking, close-on-exec stream sockets. Failures are negative errno values.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

ssize_t hw_read(int fd, void *bytes, size_t length);
ssize_t hw_write(int fd, const void *bytes, size_t length);
// Writes `head` and then `body` in one system call.
ssize_t hw_write_pair(int fd, const void *head, size_t head_length, const void *body, size_t body_length);
int hw_close(int fd);

// Addresses are numeric, and an IPv6 one may end in %interface.
int hw_listen_tcp(const char *address, int port);
// Starts to connect. `source` and `device` may be empty.
int hw_connect_tcp(const char *address, int port, const char *source, const char *device);
// Names are in the abstract namespace.
int hw_listen_unix(const char *name);
int hw_connect_unix(const char *name);
int hw_accept(int listener);

int hw_local_port(int fd);
// Gives the port of one end of a TCP socket, and writes its address.
int hw_socket_name(int fd, bool remote, char *text, size_t capacity);
// Takes the socket's pending error.
int hw_socket_error(int fd);
// The events that happened, or 0 if the time ran out or a signal came.
int hw_wait_for(int fd, int events, int timeout_ms);
int hw_set_option(int fd, int level, int name, int value);

// `label` is an interface's name, or an alias such as eth0:1.
typedef void hw_address_visitor(void *context, const char *label, const char *address, int prefix_length,
                                bool carrier);
// Visits each IP address of this host, whatever the state of its interface.
int hw_visit_addresses(hw_address_visitor *visit, void *context);

#ifdef __cplusplus
}
#endif
