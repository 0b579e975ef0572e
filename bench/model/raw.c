// The verbs calls of a message with no protocol above them, between two processes of one host.
//
//   raw pingpong|rate|read [--bytes N] [--count N] [--warm-up N] [--arrays N] [--device NAME]
//                          [--gid-index N] [--pkey-index N] [--service-level N] [--traffic-class N]
//
// `read` is a ping-pong of registered arrays: a send announces each, the peer reads it, and a send finishes.
// With enough --arrays to go round, each is out of cache. The result is one line of JSON.
#include <getopt.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DEPTH 512
#define BATCH 32
#define SLOT_BYTES 64
#define CREDIT (DEPTH / 4)

static struct {
  long bytes, count, warm_up, arrays, gid_index, pkey_index, service_level, traffic_class;
  const char *device;
} options = {.warm_up = -1, .arrays = 1, .gid_index = -1};

typedef struct {
  uint32_t qp_num;
  uint16_t lid;
  union ibv_gid gid;
} endpoint;

typedef struct {
  uint64_t address;
  uint32_t rkey;
} announcement;

static bool leads;
static int link_to_peer;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_srq *srq;
static struct ibv_qp *qp;
static struct ibv_mr *slots_mr, **arrays;
static uint8_t slots[DEPTH][SLOT_BYTES];
static uint64_t posted, retired, arrived, taken, reposted, reads_done;
// Where each message that has arrived lies.
static uint32_t slot_of[DEPTH];

static void need(bool condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "raw: cannot %s\n", what);
  exit(1);
}

static void swap_with_peer(const void *ours, void *theirs, size_t size) {
  need(write(link_to_peer, ours, size) == (ssize_t)size && read(link_to_peer, theirs, size) == (ssize_t)size,
       "reach the other process");
}

static void post_receives(const uint32_t *numbers) {
  struct ibv_sge parts[BATCH];
  struct ibv_recv_wr requests[BATCH], *refused;
  for (int i = 0; i < BATCH; i++) {
    parts[i] = (struct ibv_sge){(uintptr_t)slots[numbers[i]], SLOT_BYTES, slots_mr->lkey};
    requests[i] = (struct ibv_recv_wr){numbers[i], i + 1 < BATCH ? &requests[i + 1] : NULL, &parts[i], 1};
  }
  need((srq ? ibv_post_srq_recv(srq, requests, &refused) : ibv_post_recv(qp, requests, &refused)) == 0,
       "post receives");
}

static void progress(void) {
  struct ibv_wc done[BATCH];
  int count = ibv_poll_cq(cq, BATCH, done);
  need(count >= 0, "poll");
  for (int i = 0; i < count; i++) {
    if (done[i].status != IBV_WC_SUCCESS) fprintf(stderr, "raw: %s\n", ibv_wc_status_str(done[i].status));
    need(done[i].status == IBV_WC_SUCCESS, "complete a request");
    if (done[i].opcode == IBV_WC_RECV) {
      slot_of[arrived++ % DEPTH] = (uint32_t)done[i].wr_id;
    } else {
      retired = done[i].wr_id;
      reads_done += done[i].opcode == IBV_WC_RDMA_READ;
    }
  }
}

static void post(struct ibv_send_wr *request) {
  while (posted - retired == DEPTH) progress();
  request->wr_id = ++posted;
  if (posted % BATCH == 0) request->send_flags |= IBV_SEND_SIGNALED;
  struct ibv_send_wr *refused;
  need(ibv_post_send(qp, request, &refused) == 0, "post a send");
}

static void send_inline(const void *bytes, size_t length) {
  struct ibv_sge part = {.addr = (uintptr_t)bytes, .length = (uint32_t)length};
  post(&(struct ibv_send_wr){
      .sg_list = &part, .num_sge = 1, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE});
}

static void receive(void *bytes, size_t length) {
  if (taken - reposted == BATCH) {
    post_receives(&slot_of[reposted % DEPTH]);
    reposted += BATCH;
  }
  while (taken == arrived) progress();
  memcpy(bytes, slots[slot_of[taken++ % DEPTH]], length);
}

static void pingpong(long count) {
  uint8_t message[SLOT_BYTES] = {0};
  for (long i = 0; i < count; i++) {
    if (leads) send_inline(message, (size_t)options.bytes);
    receive(message, (size_t)options.bytes);
    if (!leads) send_inline(message, (size_t)options.bytes);
  }
}

// Credits keep the sender from meeting receiver-not-ready.
static void rate(long count) {
  uint8_t message[SLOT_BYTES] = {0};
  long credits = 0;
  for (long i = 0; i < count; i++) {
    if (leads) {
      if (i == (credits + 3) * CREDIT) receive(message, 1), credits++;
      send_inline(message, (size_t)options.bytes);
    } else {
      receive(message, (size_t)options.bytes);
      if ((i + 1) % CREDIT == 0 || i + 1 == count) send_inline(message, 1);
    }
  }
  for (; leads && credits * CREDIT < count; credits++) receive(message, 1);
}

static void lend(const struct ibv_mr *array) {
  announcement offer = {(uintptr_t)array->addr, array->rkey};
  send_inline(&offer, sizeof offer);
  receive(&offer, 1);
}

static void fetch(const struct ibv_mr *array) {
  announcement offer;
  receive(&offer, sizeof offer);
  uint64_t before = reads_done;
  struct ibv_sge part = {(uintptr_t)array->addr, (uint32_t)array->length, array->lkey};
  post(&(struct ibv_send_wr){.sg_list = &part,
                             .num_sge = 1,
                             .opcode = IBV_WR_RDMA_READ,
                             .send_flags = IBV_SEND_SIGNALED,
                             .wr.rdma = {offer.address, offer.rkey}});
  while (reads_done == before) progress();
  send_inline(&offer, 1);
}

static void reads(long count) {
  for (long i = 0; i < count; i++) {
    // With several arrays, the one that is sent is not the one that has just come.
    const struct ibv_mr *source = arrays[(i + options.arrays / 2) % options.arrays];
    if (leads) lend(source);
    fetch(arrays[i % options.arrays]);
    if (!leads) lend(source);
  }
}

static void register_arrays(void) {
  size_t bytes = (size_t)options.bytes;
  arrays = calloc((size_t)options.arrays, sizeof(void *));
  for (long i = 0; i < options.arrays; i++) {
    void *array = malloc(bytes);
    need(arrays != NULL && array != NULL, "allocate the arrays");
    arrays[i] = ibv_reg_mr(pd, memset(array, leads, bytes), bytes,
                           IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_RELAXED_ORDERING);
    need(arrays[i] != NULL, "register the arrays: see ulimit -l");
  }
}

static struct ibv_context *open_device(void) {
  struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;
  need(devices != NULL, "list the devices");
  while (*device != NULL && options.device != NULL && strcmp((*device)->name, options.device) != 0) device++;
  need(*device != NULL, "find the device");
  struct ibv_context *context = ibv_open_device(*device);
  need(context != NULL, "open the device");
  ibv_free_device_list(devices);
  return context;
}

// RoCE v2 on IPv4 if there is one.
static long choose_gid(struct ibv_context *context, const struct ibv_port_attr *port) {
  struct ibv_gid_entry entry;
  for (int i = 0; i < port->gid_tbl_len; i++) {
    bool found = ibv_query_gid_ex(context, 1, (uint32_t)i, &entry, 0) == 0;
    if (found && entry.gid_type == IBV_GID_TYPE_ROCE_V2 && entry.gid.global.subnet_prefix == 0) return i;
  }
  return 0;
}

static void make_queues(struct ibv_context *context) {
  pd = ibv_alloc_pd(context);
  cq = ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0);
  need(pd != NULL && cq != NULL, "make a completion queue");
  // Not every adapter has one.
  srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = DEPTH, .max_sge = 1}});
  qp = ibv_create_qp(pd, &(struct ibv_qp_init_attr){.send_cq = cq,
                                                    .recv_cq = cq,
                                                    .srq = srq,
                                                    .cap = {DEPTH, srq ? 0 : DEPTH, 1, 1, SLOT_BYTES},
                                                    .qp_type = IBV_QPT_RC});
  slots_mr = ibv_reg_mr(pd, slots, sizeof slots, IBV_ACCESS_LOCAL_WRITE);
  need(qp != NULL && slots_mr != NULL, "make a queue pair");
}

static void step(struct ibv_qp_attr *attributes, enum ibv_qp_state state, int mask) {
  attributes->qp_state = state;
  need(ibv_modify_qp(qp, attributes, IBV_QP_STATE | mask) == 0, "connect");
}

static void connect_to_peer(struct ibv_context *context) {
  struct ibv_port_attr port;
  need(ibv_query_port(context, 1, &port) == 0 && port.state == IBV_PORT_ACTIVE, "use port 1");
  if (options.gid_index < 0) options.gid_index = choose_gid(context, &port);
  endpoint ours = {.qp_num = qp->qp_num, .lid = port.lid}, theirs;
  need(ibv_query_gid(context, 1, (int)options.gid_index, &ours.gid) == 0, "read the GID");
  swap_with_peer(&ours, &theirs, sizeof ours);
  struct ibv_qp_attr attributes = {
      .port_num = 1,
      .pkey_index = (uint16_t)options.pkey_index,
      .qp_access_flags = IBV_ACCESS_REMOTE_READ,
      .path_mtu = port.active_mtu,
      .dest_qp_num = theirs.qp_num,
      .max_rd_atomic = 1,
      .max_dest_rd_atomic = 1,
      .min_rnr_timer = 12,
      .timeout = 18,
      .retry_cnt = 6,
      .rnr_retry = 7,
      .ah_attr = {.port_num = 1,
                  .dlid = theirs.lid,
                  .sl = (uint8_t)options.service_level,
                  .is_global =
                      port.link_layer == IBV_LINK_LAYER_ETHERNET || (port.flags & IBV_QPF_GRH_REQUIRED),
                  .grh = {.dgid = theirs.gid,
                          .sgid_index = (uint8_t)options.gid_index,
                          .hop_limit = 64,
                          .traffic_class = (uint8_t)options.traffic_class}},
  };
  step(&attributes, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  for (uint32_t i = 0; i < DEPTH; i++) slot_of[i] = i;
  for (int i = 0; i < DEPTH; i += BATCH) post_receives(&slot_of[i]);
  step(&attributes, IBV_QPS_RTR,
       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
           IBV_QP_MIN_RNR_TIMER);
  step(&attributes, IBV_QPS_RTS,
       IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

static void meet(void) {
  char token = 0;
  swap_with_peer(&token, &token, 1);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Gives the name of the case.
static const char *read_options(int count, char **words) {
  long *numbers[] = {&options.bytes,     &options.count,      &options.warm_up,       &options.arrays,
                     &options.gid_index, &options.pkey_index, &options.service_level, &options.traffic_class};
  static const struct option KNOWN[] = {
      {"bytes", required_argument, NULL, 0},         {"count", required_argument, NULL, 0},
      {"warm-up", required_argument, NULL, 0},       {"arrays", required_argument, NULL, 0},
      {"gid-index", required_argument, NULL, 0},     {"pkey-index", required_argument, NULL, 0},
      {"service-level", required_argument, NULL, 0}, {"traffic-class", required_argument, NULL, 0},
      {"device", required_argument, NULL, 'd'},      {0}};
  for (int kind, index; (kind = getopt_long(count, words, "", KNOWN, &index)) != -1;) {
    need(kind != '?', "read the arguments");
    if (kind == 'd') {
      options.device = optarg;
      continue;
    }
    char *end;
    *numbers[index] = strtol(optarg, &end, 10);
    need(end > optarg && *end == '\0' && *numbers[index] >= 0, "read a count that is not a whole number");
  }
  return optind == count - 1 ? words[optind] : "";
}

int main(int count, char **words) {
  const char *name = read_options(count, words);
  void (*run)(long) = strcmp(name, "pingpong") == 0 ? pingpong
                      : strcmp(name, "rate") == 0   ? rate
                      : strcmp(name, "read") == 0   ? reads
                                                    : NULL;
  need(run != NULL, "tell the case: give one of pingpong, rate and read");
  if (options.bytes == 0) options.bytes = run == reads ? 1 << 20 : 8;
  if (options.count == 0) options.count = run == reads ? 1000 : run == rate ? 5000000 : 500000;
  if (options.warm_up < 0) options.warm_up = options.count / 10;
  need(options.bytes <= (run == reads ? 1 << 30 : SLOT_BYTES),
       "send more than 64 bytes inline, or read over 1 GiB");
  need(options.arrays > 0, "do without an array");

  int links[2];
  need(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, links) == 0, "make a socket");
  pid_t child = fork();
  need(child >= 0, "fork");
  leads = child > 0;
  if (!leads) prctl(PR_SET_PDEATHSIG, SIGKILL);
  link_to_peer = links[leads];
  close(links[!leads]);

  struct ibv_context *context = open_device();
  make_queues(context);
  if (run == reads) register_arrays();
  connect_to_peer(context);
  meet();
  run(options.warm_up);
  double start = seconds();
  run(options.count);
  double elapsed = seconds() - start;
  meet();
  if (!leads) return 0;

  int ways = run == rate ? 1 : 2;
  double messages = (double)options.count * ways;
  printf(
      "{\"case\":\"%s\",\"device\":\"%s\",\"bytes\":%ld,\"arrays\":%ld,\"messages\":%.0f,\"warmUpMessages\":%"
      "ld,",
      name, context->device->name, options.bytes, options.arrays, messages, options.warm_up * ways);
  printf("\"microseconds\":%.4f,\"perSecond\":%.0f}\n", 1e6 * elapsed / messages, messages / elapsed);
  int status;
  return wait(&status) == child && status == 0 ? 0 : 1;
}
