// What the files of this folder share.
#pragma once

#include <infiniband/verbs.h>
#include <pthread.h>
#include <sys/queue.h>

#include "verbs/verbs.h"

// The calls that verbs.h does not inline.
// clang-format off
#define HW_VERBS_CALLS(X) \
  X(get_device_list) X(free_device_list) X(get_device_name) X(open_device) X(close_device) X(query_device) \
  X(query_port) X(query_gid) X(query_pkey) X(get_async_event) X(ack_async_event) X(alloc_pd) X(dealloc_pd) \
  X(reg_mr_iova2) X(dereg_mr) X(create_comp_channel) X(destroy_comp_channel) X(create_cq) X(destroy_cq) \
  X(get_cq_event) X(ack_cq_events) X(create_srq) X(destroy_srq) X(create_qp) X(modify_qp) X(destroy_qp) \
  X(wc_status_str) X(fork_init)
// clang-format on

// Where verbs.h has a macro of the same name, it wants arguments, so a bare name is the function.
#define HW_DECLARE_CALL(name) __typeof__(ibv_##name) *(name);

typedef struct {
  HW_VERBS_CALLS(HW_DECLARE_CALL)
  // Declared here, so that older headers serve.
  long (*query_gid_table)(struct ibv_context *, hw_gid *, size_t, uint32_t, size_t);
} hw_verbs_calls;

extern hw_verbs_calls hw_ibv;

typedef struct {
  uint32_t queue_pairs[HW_SIZES];
  uint32_t first_packet;
  uint16_t lid;
  // An enum ibv_mtu.
  uint8_t mtu;
  // How many RDMA reads it can serve at once.
  uint8_t reads;
  uint8_t gid[16];
} hw_endpoint;

// One end of a path, with what only that end needs to know.
typedef struct {
  hw_endpoint endpoint;
  bool ethernet;
  // An InfiniBand port, such as a virtual one, that a LID alone does not serve.
  bool needs_gid;
  uint8_t port;
  hw_route route;
} hw_local_end;

void hw_endpoint_encode(const hw_endpoint *endpoint, uint8_t bytes[HW_ENDPOINT_BYTES]);
bool hw_endpoint_decode(const uint8_t *bytes, size_t size, hw_endpoint *endpoint);
// The attributes that take a queue pair to ready-to-receive, and then to ready-to-send.
struct ibv_qp_attr hw_path_between(const hw_local_end *local, const hw_endpoint *remote, int size);

// Not every device can resize one, so a port that outgrows its completion queue adds a larger.
typedef struct {
  struct ibv_cq *cq;
  // Entries that no queue has claimed.
  int room;
  bool armed;
} hw_completion_queue;

enum { HW_MOST_COMPLETION_QUEUES = 64 };

struct hw_connection {
  LIST_ENTRY(hw_connection) link;
  hw_port *port;
  hw_domain *domain;
  // A one-sided connection has only the first.
  struct ibv_qp *qps[HW_SIZES];
  hw_completion_queue *queue;
  // Its claim on that.
  int entries;
  hw_local_end local;
  hw_endpoint remote;
  int inline_bytes;
  // While `connect_fd` is open, `connector` runs or waits to be joined.
  int connect_fd;
  pthread_t connector;
  int connect_result;
  // How many of its queue pairs have taken their last shared buffer.
  int spent;
  double closed_ms;
};

struct hw_memory {
  LIST_ENTRY(hw_memory) link;
  hw_domain *domain;
  struct ibv_mr *mr;
};

static inline struct ibv_sge hw_memory_part(const hw_memory *memory, size_t offset, size_t length) {
  return (struct ibv_sge){
      .addr = (uintptr_t)memory->mr->addr + offset, .length = (uint32_t)length, .lkey = memory->mr->lkey};
}

struct hw_window {
  TAILQ_ENTRY(hw_window) link;
  hw_domain *domain;
  struct ibv_mw *mw;
  // What it is bound to, while it is open.
  struct ibv_mr *mr;
  int binds;
};

TAILQ_HEAD(hw_windows, hw_window);

struct hw_domain {
  LIST_ENTRY(hw_domain) link;
  hw_port *port;
  struct ibv_pd *pd;
  bool guarded;
  // Its connections, which may be reaped after it is closed, and its opener.
  int users;
  LIST_HEAD(, hw_memory) registrations;
  struct hw_windows open_windows, spare_windows;
  // Binds windows. It carries no traffic, so a bind never waits behind a send.
  struct ibv_qp *binder;
  struct ibv_cq *binder_cq;
};

struct hw_port {
  struct ibv_context *context;
  uint8_t number;
  uint8_t reads;
  bool atomics;

  struct ibv_comp_channel *channel;
  hw_completion *completions;
  hw_completion_queue queues[HW_MOST_COMPLETION_QUEUES];
  int queue_count;
  // Where the next poll starts.
  int next_queue;
  // The domain that has shared receives, and where they are reported.
  hw_domain *sharer;
  hw_completion_queue *receive_queue;
  struct ibv_srq *srqs[HW_SIZES];
  const hw_memory *receive_memory;
  hw_buffers receives[HW_SIZES];
  // Shared buffers that the last poll gave out.
  int32_t lent[HW_SIZES][HW_COMPLETION_BATCH];
  int lent_count[HW_SIZES];
  // Completions that were taken from a queue outside a poll.
  struct ibv_wc *backlog;
  size_t backlog_start, backlog_end, backlog_capacity;

  LIST_HEAD(, hw_connection) connections, closing;
  LIST_HEAD(, hw_domain) domains;
};

// A work request's id: the caller's 32 bits, and above them what kind of request it is.
enum { HW_CALLERS, HW_DRAIN_MARKER, HW_SHARED_RECEIVE };
static inline uint64_t hw_request_id(int kind, int32_t id) { return (uint64_t)kind << 32 | (uint32_t)id; }

// Claims room for all that a connection could report at once.
hw_completion_queue *hw_port_claim_entries(hw_port *port, int entries);
void hw_port_return_entries(hw_port *port, hw_completion_queue *queue, int entries);
// Waits for the last requests of a queue pair in the error state.
void hw_domain_drain(hw_domain *domain, struct ibv_qp *qp);
// Collects what a queue pair has reported, and keeps only its shared buffers.
void hw_port_disown(hw_port *port, const struct ibv_qp *qp);
// The connections that use the queues must be gone, for this and the next.
void hw_port_unshare_receives(hw_port *port);
void hw_port_close_queues(hw_port *port);
void hw_domain_close_windows(hw_domain *domain);
void hw_domain_release(hw_domain *domain);
void hw_connection_destroy(hw_connection *connection);

int hw_local_end_of(hw_port *port, const hw_route *route, hw_local_end *local);
int hw_qp_initialize(struct ibv_qp *qp, const hw_local_end *local, bool atomics);
int hw_qp_make_ready(struct ibv_qp *qp, struct ibv_qp_attr path);
double hw_verbs_now_ms(void);
