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
typedef struct hw_queue_pair hw_queue_pair;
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
  bool windows;
  int lid;
  int mtu;
  // In the encodings of the InfiniBand specification.
  int width;
  int speed;
  int max_receives;
  uint32_t max_message;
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

// A path test is an RDMA write of nothing, which needs neither a key nor a receive buffer.
enum { HW_SIGNALLED = 1, HW_INLINE = 2, HW_PATH_TEST = 4 };

typedef struct {
  int32_t id;
  int32_t flags;
  // In the port's pool.
  int32_t offset;
  int32_t length;
  int32_t immediate;
} hw_send;

enum { HW_COMPLETION_BATCH = 32 };

// Memory that the caller owns and keeps in place until the port is closed.
typedef struct {
  // The receive buffers, then whatever the caller sends from.
  uint8_t *pool;
  size_t pool_bytes;
  int buffer_bytes;
  int receive_count;
  // HW_COMPLETION_BATCH of them.
  hw_completion *completions;
  // What `hw_queue_pair_send` posts.
  const hw_send *send;
} hw_port_memory;

hw_port *hw_port_open(const char *device, int number);
// Also closes the port's queue pairs, windows and registrations.
void hw_port_close(hw_port *port);
int hw_port_query(hw_port *port, hw_port_state *state);
// Gives the count of GIDs, of all the device's ports, in an array to free.
int hw_port_gids(hw_port *port, hw_gid **gids);
// Readable when `hw_port_take_events` has work.
int hw_port_event_fd(const hw_port *port);

enum { HW_PORT_CHANGED = 1, HW_DEVICE_FAILED = 2 };
int hw_port_take_events(hw_port *port);

// Registers the pool and makes the queues. Gives the descriptor that `hw_port_arm` makes readable.
int hw_port_activate(hw_port *port, const hw_port_memory *memory);
// Fills the completions and counts them. Their receive buffers are the caller's until the next poll or
// recycle.
int hw_port_poll(hw_port *port);
void hw_port_recycle(hw_port *port);
// False if a completion is waiting already.
bool hw_port_arm(hw_port *port);
void hw_port_take_wake_up(hw_port *port);

// Queue pairs

enum { HW_ENDPOINT_BYTES = 28, HW_SEND_QUEUE_DEPTH = 64 };

hw_queue_pair *hw_queue_pair_open(hw_port *port, int gid_index, uint32_t first_packet);
// On return it touches no more memory, and none of its requests will complete.
void hw_queue_pair_close(hw_queue_pair *pair);
int hw_queue_pair_number(const hw_queue_pair *pair);
int hw_queue_pair_inline_bytes(const hw_queue_pair *pair);
// What the other end needs to connect.
void hw_queue_pair_endpoint(const hw_queue_pair *pair, uint8_t bytes[HW_ENDPOINT_BYTES]);
// Starts to connect. Gives a descriptor that becomes readable when `hw_queue_pair_connected` has the result.
int hw_queue_pair_connect(hw_queue_pair *pair, const uint8_t *endpoint, size_t length);
// Closes that descriptor, and gives the path's MTU.
int hw_queue_pair_connected(hw_queue_pair *pair);
// Posts the port's send.
int hw_queue_pair_send(hw_queue_pair *pair);

// Registered memory

enum { HW_KEY_BYTES = 20 };
enum { HW_LOCAL_WRITE = 1, HW_REMOTE_READ = 2, HW_REMOTE_WRITE = 4, HW_WINDOWS = 8 };

typedef struct {
  uint64_t address;
  uint64_t length;
  uint32_t secret;
} hw_key;

hw_memory *hw_memory_register(hw_port *port, void *bytes, size_t length, int access);
int hw_memory_deregister(hw_memory *memory);
hw_key hw_memory_key(const hw_memory *memory);

// Makes the port ready for windows, if it is not.
int hw_port_open_binder(hw_port *port, int gid_index);
// Opens part of `memory` to peers under a key of its own, and waits until that holds.
hw_window *hw_window_open(hw_memory *memory, size_t offset, size_t length, int access, hw_key *key);
// Revokes the key, and waits until that holds.
int hw_window_close(hw_window *window);

void hw_key_encode(const hw_key *key, uint8_t bytes[HW_KEY_BYTES]);
// The part of a peer's key that starts at `offset`. False if the key is malformed or too short.
bool hw_key_decode(const uint8_t *bytes, size_t size, uint64_t offset, uint64_t length, hw_key *part);

// Posts a signalled RDMA write or read of `remote->length` bytes.
int hw_queue_pair_transfer(hw_queue_pair *pair, int32_t id, bool write, const hw_memory *memory,
                           size_t offset, const hw_key *remote);

#ifdef __cplusplus
}
#endif
