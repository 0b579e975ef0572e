// What the cases share: the ends of a connection, and ways to use them. Each case runs in its own process.
#pragma once

#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MEMORY_BYTES (1 << 20)
#define DEPTH 16
#define INLINE_BYTES 64
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS)
#define TO_INIT (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define TO_RTR                                                                    \
  (IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define TO_RTS                                                                           \
  (IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | \
   IBV_QP_MAX_QP_RD_ATOMIC)

void add_case(const char *name, void (*body)(void));
#define CASE(name)                                                                     \
  static void name(void);                                                              \
  __attribute__((constructor)) static void add_##name(void) { add_case(#name, name); } \
  static void name(void)

// What a peer needs to know.
typedef struct {
  uint32_t qp_num, rkey;
  uint16_t lid;
  union ibv_gid gid;
  uint64_t memory;
} card;

typedef struct {
  struct ibv_context *context;
  struct ibv_pd *pd;
  struct ibv_comp_channel *channel;
  struct ibv_cq *cq;
  struct ibv_srq *srq;
  struct ibv_qp *qp;
  struct ibv_mr *mr;
  uint8_t *memory;
  // What `join` will use.
  struct ibv_qp_attr path;
  card own, peer;
} end;

typedef struct {
  // Counted from the end if negative.
  int device;
  bool shared_receives;
  // Of the completion queue; by default enough.
  int entries;
} shape;

// a is on the first device, and b on the last.
extern end a, b;

void open_end(end *opened, shape wanted);
void new_qp(end *owner);
void join(end *owner, card peer);
void open_both(bool shared_receives);
void join_both(void);
void connect_both(void);
// Connects new queue pairs.
void reconnect(void);
// Connects a to a process in which b does what `body` says. Gives its id once `body` has called `carry_on`.
pid_t fork_peer(void (*body)(void));
void carry_on(void);

struct ibv_sge part(const end *owner, size_t start, uint32_t length);
int post_receive(end *owner, uint64_t id, size_t start, uint32_t length);
// Signalled, and aimed at the start of the peer's memory.
struct ibv_send_wr request(const end *owner, enum ibv_wr_opcode opcode, struct ibv_sge *parts);
int post(end *owner, struct ibv_send_wr work);
// From or to the start of its memory.
int post_simple(end *owner, enum ibv_wr_opcode opcode, uint32_t length);
// Waits for the next completion, which must have this status.
struct ibv_wc expect(end *owner, enum ibv_wc_status status);
// Sends from a to b, and gives the sender's status.
enum ibv_wc_status try_send(uint32_t length);
void expect_nothing(end *owner, int ms);
void expect_event(end *owner, enum ibv_event_type type);
void expect_wake_up(end *owner);
bool is_readable(int fd, int ms);
enum ibv_qp_state state_of(end *owner);
void move_to(end *owner, enum ibv_qp_state state);
void fill(uint8_t *bytes, size_t length, unsigned seed);
double now_ms(void);
// Has the test call a method of its fabric, given as a JSON list of the name and the arguments.
void ask(const char *call);
