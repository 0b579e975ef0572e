// RDMA through libibverbs, which is opened at run time. Nothing here is defined without HAWSER_HAVE_VERBS.
// A function that gives an int gives a negative errno on failure, and one that gives a pointer sets errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct hw_port hw_port;
typedef struct hw_domain hw_domain;
typedef struct hw_connection hw_connection;
typedef struct hw_memory hw_memory;
typedef struct hw_window hw_window;

// The library

// NULL on success, else the loader's complaint. Call it before the rest.
const char *hw_verbs_load(void);
// Whether the kernel keeps any registered page right across a fork, with no help.
bool hw_verbs_fork_safe(void);
const char *hw_verbs_status_text(int status);
// Raises the soft limit on locked memory to the hard one, and gives it. UINT64_MAX when none binds.
uint64_t hw_verbs_raise_lock_limit(void);

// Ports

typedef struct {
  bool active;
  bool ethernet;
  bool iwarp;
  bool atomics;
  // A window's key opens all of the registration under it.
  bool loose_windows;
  int lid;
  int mtu;
  // In the encodings of the InfiniBand specification.
  int width;
  int speed;
  // Of a shared receive queue. 0 if the device has none.
  int max_receives;
  uint32_t max_message;
  int partition_keys;
} hw_port_state;

typedef struct {
  uint8_t bytes[16];
  uint32_t index;
  uint32_t port;
  // 0 is InfiniBand, 1 is RoCE v1 and 2 is RoCE v2.
  uint32_t type;
  uint32_t interface_index;
} hw_gid;

typedef struct {
  int32_t queue_pair;
  int32_t status;
  // A request's id, or for a receive the complement of its buffer's offset.
  int32_t id;
  int32_t length;
  int32_t immediate;
} hw_completion;

enum { HW_COMPLETION_BATCH = 32 };

// A receive queue's buffers are all of one size, so each size has queues of its own.
enum { HW_SMALL, HW_LARGE, HW_SIZES };

// Receive buffers, end to end in a registration.
typedef struct {
  int32_t offset;
  int32_t bytes;
  int32_t count;
} hw_buffers;

hw_port *hw_port_open(const char *device, int number);
// Also closes the port's connections and domains.
void hw_port_close(hw_port *port);
int hw_port_query(hw_port *port, hw_port_state *state);
// Gives the count of GIDs, of all the device's ports, in an array to free.
int hw_port_gids(hw_port *port, hw_gid **gids);
// Gives an entry of the partition key table. 0 is no key.
int hw_port_partition_key(hw_port *port, int index);
// Tries one, since a device may claim them and have none.
bool hw_port_has_windows(hw_port *port);
// Readable when `hw_port_take_events` has work.
int hw_port_event_fd(const hw_port *port);

enum { HW_PORT_CHANGED = 1, HW_DEVICE_FAILED = 2 };
int hw_port_take_events(hw_port *port);

// Lets the port have domains. `completions` holds HW_COMPLETION_BATCH, and stays in place until the port
// is closed. Gives the descriptor that `hw_port_arm` makes readable.
int hw_port_activate(hw_port *port, hw_completion *completions);
// Fills the completions and counts them. Their shared receive buffers are the caller's until the next poll or
// recycle.
int hw_port_poll(hw_port *port);
void hw_port_recycle(hw_port *port);
// False if a completion is waiting already.
bool hw_port_arm(hw_port *port);
void hw_port_take_wake_up(hw_port *port);
// Destroys the closed connections that the adapter has finished with, and counts the rest.
int hw_port_reap(hw_port *port);

// Protection domains: a key is good only on the connections of its own.

// The peer of a guarded one may give an address that takes long to look up, so closing never waits for that.
hw_domain *hw_domain_open(hw_port *port, bool guarded);
// Close its connections first. Also closes its windows and registrations.
void hw_domain_close(hw_domain *domain);
// Makes the receive queues that its connections share, for one domain of a port. Otherwise each has its own.
int hw_domain_share_receives(hw_domain *domain, const hw_memory *memory, const hw_buffers buffers[HW_SIZES]);

// Connections: a reliable queue pair for each size.

enum { HW_ENDPOINT_BYTES = 32, HW_SMALL_DEPTH = 128, HW_LARGE_DEPTH = 32 };

typedef struct {
  int32_t gid_index;
  int32_t partition_index;
  int32_t service_level;
  int32_t traffic_class;
  // A request is tried again after 4.096 µs * 2^this.
  int32_t ack_timeout;
} hw_route;

// `own_receives` is the depth of each receive queue, in a domain that shares none.
hw_connection *hw_connection_open(hw_domain *domain, const hw_route *route, uint32_t first_packet,
                                  const int32_t own_receives[HW_SIZES]);
// A connection of one queue pair, the small one, that takes no sends and holds `depth` accesses.
hw_connection *hw_connection_open_one_sided(hw_domain *domain, const hw_route *route, uint32_t first_packet,
                                            int depth);
// On return it touches no more memory, and none of its requests will complete.
void hw_connection_close(hw_connection *connection);
int hw_connection_number(const hw_connection *connection, int size);
int hw_connection_inline_bytes(const hw_connection *connection);
// What the other end needs to connect.
void hw_connection_endpoint(const hw_connection *connection, uint8_t bytes[HW_ENDPOINT_BYTES]);
// Starts to connect. Gives a descriptor that becomes readable when `hw_connection_connected` has the result.
int hw_connection_connect(hw_connection *connection, const uint8_t *endpoint, size_t length);
// Closes that descriptor, and gives the path's MTU.
int hw_connection_connected(hw_connection *connection);
// Posts one buffer to a receive queue of its own.
int hw_connection_receive(hw_connection *connection, int size, const hw_memory *memory, int32_t offset,
                          int32_t bytes);

enum { HW_SIGNALLED = 1, HW_INLINE = 2 };

typedef struct {
  int32_t size;
  int32_t id;
  int32_t flags;
  int32_t offset;
  int32_t length;
  int32_t immediate;
} hw_send;

int hw_connection_send(hw_connection *connection, const hw_memory *memory, const hw_send *send);

// Registered memory

enum { HW_KEY_BYTES = 20 };
enum {
  HW_LOCAL_WRITE = 1,
  HW_REMOTE_READ = 2,
  HW_REMOTE_WRITE = 4,
  HW_WINDOWS = 8,
  HW_REMOTE_ATOMIC = 16,
  // Without relaxed ordering, so that a read comes after the writes before it.
  HW_ORDERED = 32
};

typedef struct {
  uint64_t address;
  uint64_t length;
  uint32_t secret;
} hw_key;

hw_memory *hw_memory_register(hw_domain *domain, void *bytes, size_t length, int access);
int hw_memory_deregister(hw_memory *memory);
hw_key hw_memory_key(const hw_memory *memory, size_t offset, size_t length);

// Makes the domain ready for windows, if it is not.
int hw_domain_open_binder(hw_domain *domain, const hw_route *route);
// Opens part of `memory` to peers under a key of its own, and waits until that holds.
hw_window *hw_window_open(hw_memory *memory, size_t offset, size_t length, int access, hw_key *key);
// Revokes the key, and waits until that holds.
int hw_window_close(hw_window *window);

void hw_key_encode(const hw_key *key, uint8_t bytes[HW_KEY_BYTES]);
// The part of a peer's key that starts at `offset`. False if the key is malformed or too short.
bool hw_key_decode(const uint8_t *bytes, size_t size, uint64_t offset, uint64_t length, hw_key *part);

// Posts a signalled RDMA write or read of `remote->length` bytes, among the large sends.
int hw_connection_transfer(hw_connection *connection, int32_t id, bool write, const hw_memory *memory,
                           size_t offset, const hw_key *remote);

enum { HW_WRITE, HW_READ, HW_FETCH_ADD, HW_COMPARE_SWAP };

// An atomic finds its operand at `offset`, and then what a swap expects. The value before replaces the
// operand.
typedef struct {
  double offset;
  double key_offset;
  int32_t opcode;
  int32_t length;
  uint8_t key[HW_KEY_BYTES];
} hw_access;

// Posts a signalled request to a one-sided connection.
int hw_connection_access(hw_connection *connection, const hw_memory *memory, const hw_access *access);

#ifdef __cplusplus
}
#endif
