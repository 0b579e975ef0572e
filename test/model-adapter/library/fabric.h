// The memory that all processes on a fabric share. It is one sparse file, so only what is used costs
// anything.
#pragma once

#include <infiniband/verbs.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define FABRIC_BYTES ((uint64_t)1 << 37)
#define MOST_PORTS 1024
#define MOST_PROCESSES 65536
#define MOST_TALLIES 262144
#define MOST_QUEUE_PAIRS (1 << 20)
#define MOST_KEYS (1 << 18)
#define MOST_GIDS 16
#define MOST_PKEYS 16
#define MOST_RECEIVE_SGES 2
#define NEVER INT64_MAX
#define LINE alignas(64)

// clang-format off
// test/support/model-adapter.js says what each means.
#define PORT_SETTINGS(X) \
  X(number) X(ethernet) X(up) X(lid) X(fabric) X(mtu) X(width) X(speed) X(grh_required) X(vendor) \
  X(traffic_class) X(service_level) X(largest_packet) X(resize_cq) X(srq) X(atomic_ops) X(windows) X(windows_flag) \
  X(empty_messages) X(late_flush_ms) X(reuse_keys) X(hold_writes) X(max_inline) X(max_reads) X(max_cqe) \
  X(max_queue_depth) X(max_message) X(lock_limit) X(page_bytes) X(send_queue_bytes) X(cq_bytes) X(srq_bytes) \
  X(timeout_divisor) X(registration_ns) X(registration_ps_per_byte) X(latency_ns) X(wire_gbits)

#define CALLS(X) \
  X(get_device_list) X(open_device) X(close_device) X(query_device) X(query_port) X(query_gid) \
  X(query_gid_table) X(query_pkey) X(get_async_event) X(ack_async_event) X(alloc_pd) X(dealloc_pd) X(reg_mr) \
  X(dereg_mr) X(alloc_mw) X(bind_mw) X(dealloc_mw) X(create_comp_channel) X(destroy_comp_channel) \
  X(create_cq) X(resize_cq) X(destroy_cq) X(poll_cq) X(req_notify_cq) X(get_cq_event) X(ack_cq_events) \
  X(create_srq) X(destroy_srq) X(post_srq_recv) X(create_qp) X(modify_qp) X(query_qp) X(destroy_qp) \
  X(post_send) X(post_recv)

#define COUNTS(X) \
  X(misuses) X(unsupported) X(sends) X(send_bytes) X(inline_sends) X(inline_send_bytes) X(reads) \
  X(read_bytes) X(writes) X(write_bytes) X(atomics) X(packets) X(receives_posted) X(receives) \
  X(lost_receives) X(late_flushes) X(not_ready) X(retries_exceeded) X(remote_access_errors) X(held_writes) \
  X(refused_empty) X(dropped_by_link) X(dropped_by_address) X(dropped_by_pkey) X(dropped_by_class) \
  X(dropped_by_size) X(dropped_by_peer) X(registrations) X(registered_bytes) X(relaxed_registrations) \
  X(reused_keys) X(pinned_bytes) X(most_pinned_bytes) X(queue_pairs) X(wake_ups) X(copied_bytes) X(copy_ns) \
  X(paused_ns)

#define LAST_ATTRIBUTES(X) \
  X(pkey_index) X(service_level) X(traffic_class) X(timeout) X(retry_count) X(rnr_retry) X(mtu)
// clang-format on

#define AS_SETTING(name) int64_t name;
#define AS_COUNTER(name) _Atomic int64_t name;

// 0, or the place of its holder in `processes`.
typedef _Atomic uint32_t shared_lock;
// From the start of the fabric, which each process maps at an address of its own.
typedef uint64_t offset;

// A device is a run of ports, numbered from 1. What holds for all of it is read from the first.
typedef struct {
  PORT_SETTINGS(AS_SETTING)
  char device[IBV_SYSFS_NAME_MAX];
  // The root of its host's sysfs tree.
  char sysfs[160];
  struct ibv_gid_entry gids[MOST_GIDS];
  uint16_t pkeys[MOST_PKEYS];
  // How often it has gone up or down.
  _Atomic uint32_t flips;
  LINE shared_lock atomics;
  // When each direction of its link is next idle, on the wire's clock.
  _Atomic int64_t sending_until, receiving_until;
} shared_port;

typedef struct {
  // A robust futex, which the kernel marks when the process dies.
  LINE _Atomic uint32_t life;
  int32_t pid;
  // A futex on which its engine sleeps.
  LINE _Atomic uint32_t bell;
} shared_process;

// The counts of one context, or with a `port` of -1, those of a process that belong to no context.
typedef struct {
  LINE int64_t process;
  int64_t pid, rank, port;
  struct {
    CALLS(AS_COUNTER)
  } calls;
  COUNTS(AS_COUNTER)
  struct {
    LAST_ATTRIBUTES(AS_COUNTER)
  } last;
} tally;

// What a key opens.
typedef struct {
  // 0 while it opens nothing.
  _Atomic uint32_t key;
  uint32_t pd, access;
  bool window;
  uint64_t iova, address, length;
} grant;

typedef struct {
  // Held to take a receive buffer of this context, and to report it.
  LINE shared_lock ingress;
  // What the holder is changing, so that its work can be finished if it is killed.
  offset reporting_to, taking_from;
  uint32_t head_after;
  LINE grant grants[MOST_KEYS];
} shared_context;

typedef struct {
  // Its position in the ring plus 1, once it is whole.
  _Atomic uint32_t sequence;
  uint32_t slot, capacity, count;
  struct ibv_sge parts[MOST_RECEIVE_SGES];
} posted_receive;

typedef struct {
  uint32_t mask, pd;
  LINE uint32_t head;
  LINE posted_receive ring[];
} shared_rq;

// A short message waits in shared memory, and reaches its buffer when its completion is polled.
enum payload { IN_PLACE, IN_ARRIVAL, IN_STAGE, ERASED };
#define ARRIVAL_BYTES 92
#define STAGE_BYTES (256 * 1024)
#define MOST_STAGED_BYTES 8192

// The completion of a receive.
typedef struct {
  LINE int64_t ready_at;
  _Atomic uint32_t sequence;
  uint32_t qp_num, slot, length, immediate, stage_end;
  uint8_t status, opcode, flags, payload;
  uint8_t bytes[ARRIVAL_BYTES];
} arrival;
_Static_assert(sizeof(arrival) == 128, "two cache lines");

typedef struct {
  _Atomic bool armed, overrun;
  uint32_t capacity, mask;
  offset ring;
  // The senders' side, under `ingress`.
  LINE uint32_t tail;
  uint32_t head_seen, stage_tail, stage_head_seen;
  LINE _Atomic uint32_t head;
  _Atomic uint32_t stage_head;
  LINE uint8_t stage[STAGE_BYTES];
} shared_cq;

#define NO_SLOT UINT32_MAX

typedef struct {
  LINE _Atomic uint32_t state;
  // The asynchronous event that a peer's bad request has earned it, or 0.
  _Atomic uint32_t fault;
  uint32_t process, port, pd;
  offset context, rq, cq;
  // Good only in its own process.
  struct queue_pair *owner;
  struct ibv_qp_attr attributes;
  // Held by the peer while it copies, with the key that it uses.
  LINE shared_lock busy;
  _Atomic uint32_t key_in_use;
  // A receive buffer that it has taken and not yet reported.
  uint32_t kept;
} shared_qp;

typedef struct {
  // Changes whenever a path may have.
  _Atomic uint32_t epoch;
  uint32_t port_count;
  LINE _Atomic uint32_t process_count;
  _Atomic uint32_t tally_count, qp_count;
  _Atomic uint64_t heap_bytes;
  // The wire's clock stands still while the model copies.
  LINE _Atomic int64_t paused_ns;
  _Atomic int64_t paused_until;
  shared_port ports[MOST_PORTS];
  _Atomic int64_t cut_until[MOST_PORTS][MOST_PORTS];
  shared_process processes[MOST_PROCESSES];
  tally tallies[MOST_TALLIES];
  shared_qp qps[MOST_QUEUE_PAIRS];
} shared_fabric;

extern shared_fabric *fabric;

// Maps the fabric that MODEL_ADAPTER names.
bool map_fabric(void);
int64_t now_ns(void);
bool is_alive(uint32_t process);
// Has a process's engine look at all its queues.
void ring_bell(uint32_t process);
