#include "rig.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

#define PATIENCE_MS 60000

end a, b;
static int link_to_parent;

static struct {
  const char *name;
  void (*body)(void);
} cases[100];
static int case_count;

void add_case(const char *name, void (*body)(void)) {
  cases[case_count].name = name;
  cases[case_count++].body = body;
}

// With no argument, lists the cases.
int main(int count, char **words) {
  for (int i = 0; i < case_count; i++) {
    if (count < 2) puts(cases[i].name);
    if (count < 2 || strcmp(words[1], cases[i].name) != 0) continue;
    cases[i].body();
    return 0;
  }
  return count > 1;
}

void new_qp(end *owner) {
  owner->qp = ibv_create_qp(owner->pd, &(struct ibv_qp_init_attr){.send_cq = owner->cq,
                                                                  .recv_cq = owner->cq,
                                                                  .srq = owner->srq,
                                                                  .cap = {DEPTH, DEPTH, 2, 2, INLINE_BYTES},
                                                                  .qp_type = IBV_QPT_RC});
  assert(owner->qp != NULL);
  owner->own.qp_num = owner->qp->qp_num;
}

static void find_path(end *opened) {
  struct ibv_port_attr port;
  struct ibv_gid_entry gids[32];
  assert(ibv_query_port(opened->context, 1, &port) == 0);
  ssize_t count = ibv_query_gid_table(opened->context, gids, 32, 0);
  assert(count > 0);
  const struct ibv_gid_entry *gid = gids;
  for (ssize_t i = 0; i < count; i++) {
    if (gids[i].gid.global.subnet_prefix == 0) gid = &gids[i];
  }
  opened->own =
      (card){.rkey = opened->mr->rkey, .lid = port.lid, .gid = gid->gid, .memory = (uintptr_t)opened->memory};
  opened->path =
      (struct ibv_qp_attr){.port_num = 1,
                           .qp_access_flags = REMOTE_ACCESS,
                           .path_mtu = port.active_mtu,
                           .max_rd_atomic = 4,
                           .max_dest_rd_atomic = 4,
                           .min_rnr_timer = 14,
                           .timeout = 14,
                           .retry_cnt = 6,
                           .rnr_retry = 7,
                           .ah_attr = {.port_num = 1,
                                       .is_global = port.link_layer == IBV_LINK_LAYER_ETHERNET,
                                       .grh = {.sgid_index = (uint8_t)gid->gid_index, .hop_limit = 64}}};
}

void open_end(end *opened, shape wanted) {
  int count;
  struct ibv_device **devices = ibv_get_device_list(&count);
  assert(devices != NULL && count > 0);
  assert((opened->context = ibv_open_device(devices[(count + wanted.device) % count])));
  ibv_free_device_list(devices);
  assert((opened->pd = ibv_alloc_pd(opened->context)));
  assert((opened->channel = ibv_create_comp_channel(opened->context)));
  int entries = wanted.entries > 0 ? wanted.entries : 4 * DEPTH;
  assert((opened->cq = ibv_create_cq(opened->context, entries, opened, opened->channel, 0)));
  if (wanted.shared_receives) {
    assert((opened->srq = ibv_create_srq(opened->pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 2, 0}})));
  }
  opened->memory = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert((opened->mr = ibv_reg_mr(opened->pd, opened->memory, MEMORY_BYTES, ALL_ACCESS)));
  find_path(opened);
  new_qp(opened);
}

void join(end *owner, card peer) {
  struct ibv_qp_attr *path = &owner->path;
  owner->peer = peer;
  path->dest_qp_num = peer.qp_num;
  path->ah_attr.dlid = peer.lid;
  path->ah_attr.grh.dgid = peer.gid;
  const int masks[] = {[IBV_QPS_INIT] = TO_INIT, [IBV_QPS_RTR] = TO_RTR, [IBV_QPS_RTS] = TO_RTS};
  for (path->qp_state = IBV_QPS_INIT; path->qp_state <= IBV_QPS_RTS; path->qp_state++) {
    assert(ibv_modify_qp(owner->qp, path, masks[path->qp_state]) == 0);
  }
}

void open_both(bool shared_receives) {
  open_end(&a, (shape){.shared_receives = shared_receives});
  open_end(&b, (shape){.device = -1, .shared_receives = shared_receives});
}

void join_both(void) {
  join(&a, b.own);
  join(&b, a.own);
}

void connect_both(void) {
  open_both(false);
  join_both();
}

void reconnect(void) {
  assert(ibv_destroy_qp(a.qp) == 0 && ibv_destroy_qp(b.qp) == 0);
  new_qp(&a);
  new_qp(&b);
  join_both();
}

pid_t fork_peer(void (*body)(void)) {
  int links[2];
  assert(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, links) == 0);
  pid_t child = fork();
  assert(child >= 0);
  end *own = child == 0 ? &b : &a;
  int link = link_to_parent = links[child == 0];
  close(links[child != 0]);
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  open_end(own, (shape){.device = child == 0 ? -1 : 0});
  card peer;
  assert(write(link, &own->own, sizeof peer) == sizeof peer && read(link, &peer, sizeof peer) == sizeof peer);
  join(own, peer);
  if (child == 0) {
    body();
    exit(0);
  }
  assert(read(link, &peer, 1) == 1);
  return child;
}

void carry_on(void) { assert(write(link_to_parent, "", 1) == 1); }

struct ibv_sge part(const end *owner, size_t start, uint32_t length) {
  return (struct ibv_sge){(uintptr_t)owner->memory + start, length, owner->mr->lkey};
}

int post_receive(end *owner, uint64_t id, size_t start, uint32_t length) {
  struct ibv_sge buffer = part(owner, start, length);
  struct ibv_recv_wr work = {.wr_id = id, .sg_list = &buffer, .num_sge = 1}, *refused;
  return owner->srq ? ibv_post_srq_recv(owner->srq, &work, &refused)
                    : ibv_post_recv(owner->qp, &work, &refused);
}

struct ibv_send_wr request(const end *owner, enum ibv_wr_opcode opcode, struct ibv_sge *parts) {
  struct ibv_send_wr work = {
      .sg_list = parts, .num_sge = parts->length > 0, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
  work.wr.rdma.remote_addr = owner->peer.memory;
  bool atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
  *(atomic ? &work.wr.atomic.rkey : &work.wr.rdma.rkey) = owner->peer.rkey;
  return work;
}

int post(end *owner, struct ibv_send_wr work) {
  struct ibv_send_wr *refused;
  return ibv_post_send(owner->qp, &work, &refused);
}

int post_simple(end *owner, enum ibv_wr_opcode opcode, uint32_t length) {
  struct ibv_sge bytes = part(owner, 0, length);
  return post(owner, request(owner, opcode, &bytes));
}

static bool poll_for(end *owner, int ms, struct ibv_wc *done) {
  for (double start = now_ms(); now_ms() - start < ms; usleep(50)) {
    int count = ibv_poll_cq(owner->cq, 1, done);
    assert(count >= 0);
    if (count == 1) return true;
  }
  return false;
}

struct ibv_wc expect(end *owner, enum ibv_wc_status status) {
  struct ibv_wc done;
  assert(poll_for(owner, PATIENCE_MS, &done));
  if (done.status != status) fprintf(stderr, "a completion has status %d, and not %d\n", done.status, status);
  assert(done.status == status);
  return done;
}

enum ibv_wc_status try_send(uint32_t length) {
  struct ibv_wc done;
  assert(post_receive(&b, 0, 0, MEMORY_BYTES) == 0 && post_simple(&a, IBV_WR_SEND, length) == 0);
  assert(poll_for(&a, PATIENCE_MS, &done));
  if (done.status == IBV_WC_SUCCESS) assert(expect(&b, IBV_WC_SUCCESS).byte_len == length);
  return done.status;
}

void expect_nothing(end *owner, int ms) { assert(!poll_for(owner, ms, &(struct ibv_wc){0})); }

bool is_readable(int fd, int ms) { return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, ms) == 1; }

void expect_event(end *owner, enum ibv_event_type type) {
  struct ibv_async_event event;
  assert(is_readable(owner->context->async_fd, PATIENCE_MS) &&
         ibv_get_async_event(owner->context, &event) == 0);
  assert(event.event_type == type);
  ibv_ack_async_event(&event);
}

void expect_wake_up(end *owner) {
  struct ibv_cq *cq;
  void *cq_context;
  assert(is_readable(owner->channel->fd, PATIENCE_MS) &&
         ibv_get_cq_event(owner->channel, &cq, &cq_context) == 0);
  assert(cq == owner->cq && cq_context == owner);
  ibv_ack_cq_events(cq, 1);
}

enum ibv_qp_state state_of(end *owner) {
  struct ibv_qp_attr attributes;
  assert(ibv_query_qp(owner->qp, &attributes, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}) == 0);
  return attributes.qp_state;
}

void move_to(end *owner, enum ibv_qp_state state) {
  assert(ibv_modify_qp(owner->qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE) == 0);
}

void fill(uint8_t *bytes, size_t length, unsigned seed) {
  for (size_t i = 0; i < length; i++) bytes[i] = (uint8_t)((i + seed) % 251 + 1);
}

double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void ask(const char *call) {
  puts(call);
  assert(fflush(stdout) == 0 && getchar() == '\n');
}
