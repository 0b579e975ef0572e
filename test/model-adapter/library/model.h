// What a process keeps to itself, and what the library's files share.
//
// The process that posts a request does all that both adapters would, so the target's CPU has no part in it.
// What cannot be done at once is left to the engine, a thread that stands for the adapter's own timers.
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/uio.h>

#include "fabric.h"

#define MOST_SEND_SGES 4
#define MOST_DEVICE_PORTS 8
#define MOST_INLINE_BYTES 1024

#define PEEK(place) atomic_load_explicit(&(place), memory_order_acquire)
#define PUBLISH(place, value) atomic_store_explicit(&(place), value, memory_order_release)
// For a counter that only the holder of its context changes.
#define BUMP(counter, amount) PUBLISH(counter, PEEK(counter) + (int64_t)(amount))
#define CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

typedef struct event {
  TAILQ_ENTRY(event) link;
  // The queue that it is about, if any.
  void *subject;
  struct ibv_async_event body;
} event;

typedef struct {
  int fd;
  TAILQ_HEAD(, event) waiting;
} event_queue;

typedef struct {
  struct ibv_device verbs;
  uint32_t first_port, port_count;
} device;

typedef struct context {
  // Guards all that belongs to the context.
  shared_lock lock;
  LIST_ENTRY(context) link;
  const device *device;
  const shared_port *settings;
  shared_context *shared;
  tally *tally;
  event_queue events;
  uint32_t flips_seen[MOST_DEVICE_PORTS];
  bool up_seen[MOST_DEVICE_PORTS];
  LIST_HEAD(, queue_pair) qps;
  LIST_HEAD(, completion_queue) cqs;
  // Protection domains, channels and completion queues.
  int children;
  uint32_t receives_out;
  // Keys that were freed, oldest first.
  uint32_t *free_keys;
  uint32_t free_head, free_tail, grants_used;
  struct verbs_context verbs;
} context;

typedef struct {
  struct ibv_pd verbs;
  int children;
} domain;

typedef struct {
  struct ibv_mr verbs;
  int windows;
  int64_t charge;
} region;

typedef struct {
  struct ibv_mw verbs;
  region *bound_to;
  int binds_waiting;
} window;

typedef struct {
  struct ibv_comp_channel verbs;
  event_queue events;
} channel;

// The completion of a request on a send queue.
typedef struct {
  uint64_t id;
  int64_t ready_at;
  struct queue_pair *qp;
  // How many requests, and how many reads, have left the queue once this is polled.
  uint32_t requests, reads;
  uint32_t length;
  uint8_t status, opcode;
} departure;

typedef struct completion_queue {
  struct ibv_cq verbs;
  LIST_ENTRY(completion_queue) link;
  shared_cq *shared;
  arrival *arrivals;
  uint32_t mask;
  _Atomic uint32_t head;
  // A ring, in order of `ready_at`.
  departure *departures;
  uint32_t first_departure;
  _Atomic uint32_t departure_count;
  int users;
  bool armed, broken;
  // While it is armed: the arrival, and the time of the departure, that will be news.
  uint32_t watched;
  int64_t news_at;
  uint32_t events_given, async_events_given;
  int64_t charge;
} completion_queue;

typedef struct {
  uint64_t id;
  uint32_t count;
  struct ibv_sge parts[MOST_RECEIVE_SGES];
} receive;

// A slot is in use from the post until its completion is polled.
typedef struct {
  shared_rq *shared;
  uint32_t depth, max_sge, tail, mask, pd;
  receive *slots;
  uint32_t *free_slots;
  uint32_t free_count;
} receive_queue;

typedef struct {
  struct ibv_srq verbs;
  receive_queue queue;
  int users;
  int64_t charge;
} shared_receive_queue;

typedef struct request {
  STAILQ_ENTRY(request) link;
  uint64_t id;
  enum ibv_wr_opcode opcode;
  uint32_t flags, immediate, number, rkey;
  int count;
  uint64_t length, remote, compare_add, swap;
  struct ibv_sge parts[MOST_SEND_SGES];
  window *window;
  struct ibv_mw_bind_info bind;
} request;

typedef struct queue_pair {
  struct ibv_qp verbs;
  LIST_ENTRY(queue_pair) link;
  context *context;
  shared_qp *shared;
  struct ibv_qp_cap cap;
  bool signal_all, connected, failed, held;
  receive_queue own_receives, *receives;
  uint32_t posted, retired, reads_started, reads_retired;
  // Requests that could not be done at once, and when to try the first again.
  STAILQ_HEAD(, request) waiting;
  int64_t retry_at;
  uint32_t timeouts, refusals;
  // When to give up the shared receive buffer that it keeps in the error state.
  int64_t flush_at;
  // Set while the path to it is known to be good, as of `epoch`.
  shared_qp *peer;
  uint32_t epoch;
  // On the wire's clock: when its last request arrives, and when that completes.
  int64_t arrives_at, completes_at;
  uint32_t async_events_given;
  int64_t charge;
} queue_pair;

// Memory in one process.
typedef struct {
  struct iovec parts[MOST_SEND_SGES];
  int count;
} span;

// What became of a request, if not an enum ibv_wc_status.
enum { LOST = -1, NOT_READY = -2, HELD = -3 };

static inline context *context_of(struct ibv_context *verbs) {
  return CONTAINER(verbs, context, verbs.context);
}
static inline void *at(offset place) { return (char *)fabric + place; }
static inline offset offset_of(const void *memory) { return (offset)((const char *)memory - (char *)fabric); }
static inline int64_t earlier(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t later(int64_t a, int64_t b) { return a > b ? a : b; }

static inline uint32_t mask_for(uint32_t count) {
  uint32_t size = 1;
  while (size < count) size *= 2;
  return size - 1;
}

static inline uint32_t in_lines(uint32_t bytes) { return (bytes + 63) / 64 * 64; }
static inline uint16_t pkey_count(const shared_port *port) { return port->ethernet ? 1 : MOST_PKEYS; }

static inline bool has_gid(const shared_port *port, uint32_t index) {
  return index < MOST_GIDS && port->gids[index].port_num != 0;
}

static inline bool is_atomic(const request *work) {
  return work->opcode == IBV_WR_ATOMIC_CMP_AND_SWP || work->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

// Whether its bytes come to the requester.
static inline bool is_inbound(const request *work) {
  return work->opcode == IBV_WR_RDMA_READ || is_atomic(work);
}

static inline bool is_listening(const shared_qp *qp) {
  uint32_t state = qp->state;
  return (state == IBV_QPS_RTR || state == IBV_QPS_RTS) && is_alive(qp->process);
}

static inline void scatter(const span *memory, const uint8_t *bytes, size_t left) {
  for (int i = 0; i < memory->count && left > 0; i++) {
    size_t length = left < memory->parts[i].iov_len ? left : memory->parts[i].iov_len;
    memcpy(memory->parts[i].iov_base, bytes, length);
    bytes += length;
    left -= length;
  }
}

static inline void *refuse(int error) {
  errno = error;
  return NULL;
}

// process.c
extern uint32_t self;
extern tally *process_tally;
bool join_fabric(void);
tally *new_tally(int64_t port);
void *allocate(size_t bytes);
void *allocate_shared(size_t bytes);
void free_shared(void *memory, size_t bytes);
// Reports a misuse, and gives back `result`.
__attribute__((format(printf, 2, 3), cold)) int misuse(int result, const char *format, ...);
__attribute__((format(printf, 1, 2), noreturn)) void fatal(const char *format, ...);
int unsupported(context *owner);
// Counts locked memory, or gives ENOMEM.
int charge(context *owner, int64_t bytes, const char *call);
void refund(context *owner, int64_t bytes);

// locks.c
// True if it was taken from a process that had died.
bool wait_for_lock(shared_lock *lock);
// Returns once whoever holds it now has let go, or died.
void wait_out(shared_lock *lock);

static inline bool lock(shared_lock *word) {
  uint32_t nobody = 0;
  return !atomic_compare_exchange_strong(word, &nobody, self) && wait_for_lock(word);
}

static inline void unlock(shared_lock *word) { PUBLISH(*word, 0); }
static inline void let_go(context **owner) { unlock(&(*owner)->lock); }

// Declares `owner`, and holds it until the end of the block.
#define HOLD(verbs)                                                    \
  __attribute__((cleanup(let_go))) context *owner = context_of(verbs); \
  lock(&owner->lock)
#define ENTER(verbs, call) \
  HOLD(verbs);             \
  BUMP(owner->tally->calls.call, 1)

// engine.c
void start_engine(void);
void engine_add(context *owner);
void engine_remove(context *owner);

// events.c
bool open_events(event_queue *queue);
void close_events(event_queue *queue);
void raise_event(event_queue *queue, void *subject, struct ibv_async_event body);
void forget_events(event_queue *queue, const void *subject);
void report_port_changes(context *owner);

// keys.c
uint32_t new_key(context *owner);
void free_key(context *owner, uint32_t key);
// Returns once no peer is using what it opened.
void revoke_key(context *owner, uint32_t key);
static inline grant *grant_of(shared_context *shared, uint32_t key) {
  return &shared->grants[(key >> 8) % MOST_KEYS];
}
// Finds the memory that a key opens. Gives what is wrong, or NULL.
const char *resolve(shared_context *shared, uint32_t pd, const struct ibv_sge *part, uint32_t access,
                    struct iovec *memory);
const char *resolve_all(shared_context *shared, uint32_t pd, const struct ibv_sge *parts, int count,
                        uint32_t access, span *memory);

// windows.c
struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
int dealloc_mw(struct ibv_mw *mw);
int perform_bind(queue_pair *qp, const request *work);

// completions.c
int poll_cq(struct ibv_cq *verbs, int most, struct ibv_wc *completions);
void add_departure(completion_queue *cq, const departure *done);
// Drops a queue pair's completions, as destroying it does.
void erase_completions(queue_pair *qp);
// Lets every arrival be polled now.
void hurry_arrivals(completion_queue *cq);
void break_cq(completion_queue *cq);

static inline arrival *arrival_at(const completion_queue *cq, uint32_t position) {
  arrival *entry = &cq->arrivals[position & cq->mask];
  return PEEK(entry->sequence) == position + 1 ? entry : NULL;
}

static inline departure *departure_at(const completion_queue *cq, uint32_t index) {
  return &cq->departures[(cq->first_departure + index) & cq->mask];
}

// notify.c
int req_notify_cq(struct ibv_cq *verbs, int solicited_only);
// Raises an armed queue's event if it has news. Gives the time to look again.
int64_t notify(completion_queue *cq);

// receives.c
void open_receives(receive_queue *queue, uint32_t depth, uint32_t max_sge, uint32_t pd);
void close_receives(context *owner, receive_queue *queue);
void free_slot(context *owner, receive_queue *queue, uint32_t slot);
// Frees a slot whose completion will never be seen.
void lose_slot(queue_pair *qp, uint32_t slot);
int post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *first, struct ibv_recv_wr **refused);
int post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *first, struct ibv_recv_wr **refused);

// ingress.c: a sender's side of another context's receive and completion queues.
void lock_ingress(shared_context *target);
// The rest need that lock.
posted_receive *next_receive(const shared_qp *qp);
// Takes the next receive buffer without reporting it.
void keep_receive(shared_qp *qp);
// The place for the next completion, which names the kept buffer or else the next. NULL if the queue is full.
arrival *begin_arrival(shared_qp *qp, enum ibv_wc_status status);
bool can_stage(const shared_qp *qp, uint64_t length);
// Room for a payload that is copied when it is polled.
uint8_t *stage(const shared_qp *qp, arrival *entry, uint32_t length);
// True if the owner's bell is to be rung.
bool finish_arrival(shared_qp *qp, arrival *entry);

// queue_pair.c
const char *state_name(uint32_t state);

// failure.c
// Returns once no peer is using it.
void stop_qp(queue_pair *qp);
// Stops it, and reports all that it had.
void fail_qp(queue_pair *qp);
void flush_receives(queue_pair *qp);
// Does what a failure still owes. Gives the time to look again.
int64_t serve_failure(queue_pair *qp);

// sends.c
int post_send(struct ibv_qp *verbs, struct ibv_send_wr *first, struct ibv_send_wr **refused);
int submit(queue_pair *qp, request *work);
void drop_first_waiting(queue_pair *qp);
void flush_sends(queue_pair *qp);
// Tries waiting requests again if it is time. Gives the time to look again.
int64_t serve_sends(queue_pair *qp);

// transfer.c
int perform(queue_pair *qp, const request *work);

// path.c
// The queue pair that a message of this length would reach, or NULL.
shared_qp *reach(queue_pair *qp, uint64_t length);

// wire.c
int64_t wire_now(void);
// The time by now_ns() at which the wire's clock should show `time`.
int64_t when_wire_shows(int64_t time);
// Set `arrives_at` and `completes_at`.
void time_outbound(queue_pair *qp, uint64_t length);
void time_inbound(queue_pair *qp, uint64_t length);
// Gives 0 or an errno.
int copy_between(queue_pair *qp, const span *here, const span *there, uint64_t length, bool outbound);

static inline bool is_ready(int64_t ready_at) { return ready_at == 0 || ready_at <= wire_now(); }
