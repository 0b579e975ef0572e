// The reliable queue pairs to one peer's port.
#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "verbs/internal.h"

// No call reports a device's inline size: it refuses what is too much.
static const uint32_t INLINE_SIZES[] = {220, 96, 64, 0};
static const uint32_t DEPTHS[HW_SIZES] = {HW_SMALL_DEPTH, HW_LARGE_DEPTH};
// Soft-RoCE never says that a queue pair has taken its last shared buffer.
#define SPENT_AFTER_MS 1000
// Ample for finding a path that is there.
#define LOOK_UP_MS 5

int hw_qp_initialize(struct ibv_qp *qp, const hw_local_end *local, bool atomics) {
  struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT,
                                   .pkey_index = (uint16_t)local->route.partition_index,
                                   .port_num = local->port,
                                   .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE};
  if (atomics) attributes.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
  return -hw_ibv.modify_qp(qp, &attributes,
                           IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

int hw_qp_make_ready(struct ibv_qp *qp, struct ibv_qp_attr path) {
  path.qp_state = IBV_QPS_RTR;
  int error = hw_ibv.modify_qp(qp, &path,
                               IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  if (error != 0) return -error;
  path.qp_state = IBV_QPS_RTS;
  return -hw_ibv.modify_qp(qp, &path,
                           IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                               IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

// `shape` has its receive queue and its depths.
static int create(hw_connection *connection, int size, struct ibv_qp_init_attr shape, bool atomics) {
  hw_port *port = connection->port;
  struct ibv_qp *qp = NULL;
  size_t choices = sizeof INLINE_SIZES / sizeof *INLINE_SIZES;
  shape.qp_context = connection;
  shape.send_cq = connection->queue->cq;
  shape.recv_cq = (shape.srq != NULL ? port->receive_queue : connection->queue)->cq;
  shape.cap.max_send_sge = 1;
  shape.cap.max_recv_sge = shape.srq == NULL;
  shape.qp_type = IBV_QPT_RC;
  for (size_t i = size == HW_SMALL ? 0 : choices - 1; qp == NULL && i < choices; i++) {
    struct ibv_qp_init_attr tried = shape;
    tried.cap.max_inline_data = INLINE_SIZES[i];
    qp = hw_ibv.create_qp(connection->domain->pd, &tried);
    if (size == HW_SMALL) connection->inline_bytes = (int)tried.cap.max_inline_data;
  }
  if (qp == NULL) return -errno;
  connection->qps[size] = qp;
  connection->local.endpoint.queue_pairs[size] = qp->qp_num;
  return hw_qp_initialize(qp, &connection->local, atomics);
}

static hw_connection *open_with(hw_domain *domain, const hw_route *route, uint32_t first_packet,
                                const struct ibv_qp_init_attr *shapes, int count, bool atomics) {
  hw_port *port = domain->port;
  hw_connection *connection = calloc(1, sizeof *connection);
  if (connection == NULL) return NULL;
  connection->port = port;
  connection->domain = domain;
  domain->users++;
  connection->connect_fd = -1;
  for (int size = 0; size < count; size++)
    connection->entries += (int)(shapes[size].cap.max_send_wr + shapes[size].cap.max_recv_wr);
  LIST_INSERT_HEAD(&port->connections, connection, link);
  connection->queue = hw_port_claim_entries(port, connection->entries);
  int result = connection->queue == NULL ? -errno : hw_local_end_of(port, route, &connection->local);
  for (int size = 0; size < count && connection->queue != NULL && result == 0; size++)
    result = create(connection, size, shapes[size], atomics);
  connection->local.endpoint.first_packet = first_packet;
  if (result == 0) return connection;
  hw_connection_destroy(connection);
  errno = -result;
  return NULL;
}

hw_connection *hw_connection_open(hw_domain *domain, const hw_route *route, uint32_t first_packet,
                                  const int32_t own_receives[HW_SIZES]) {
  struct ibv_qp_init_attr shapes[HW_SIZES];
  for (int size = 0; size < HW_SIZES; size++) {
    shapes[size] = (struct ibv_qp_init_attr){
        .srq = domain == domain->port->sharer ? domain->port->srqs[size] : NULL,
        .cap = {.max_send_wr = DEPTHS[size], .max_recv_wr = (uint32_t)own_receives[size]}};
  }
  return open_with(domain, route, first_packet, shapes, HW_SIZES, false);
}

hw_connection *hw_connection_open_one_sided(hw_domain *domain, const hw_route *route, uint32_t first_packet,
                                            int depth) {
  // Not every provider takes a receive queue of no entries.
  struct ibv_qp_init_attr shape = {.cap = {.max_send_wr = (uint32_t)depth, .max_recv_wr = 1}};
  return open_with(domain, route, first_packet, &shape, 1, domain->port->atomics);
}

void hw_connection_destroy(hw_connection *connection) {
  if (connection->connect_fd >= 0) hw_connection_connected(connection);
  for (int size = 0; size < HW_SIZES; size++) {
    if (connection->qps[size] == NULL) continue;
    hw_port_disown(connection->port, connection->qps[size]);
    hw_ibv.destroy_qp(connection->qps[size]);
  }
  if (connection->queue != NULL)
    hw_port_return_entries(connection->port, connection->queue, connection->entries);
  hw_domain_release(connection->domain);
  LIST_REMOVE(connection, link);
  free(connection);
}

static bool still_connecting(const hw_connection *connection, int patience_ms) {
  struct pollfd done = {.fd = connection->connect_fd, .events = POLLIN};
  return done.fd >= 0 && poll(&done, 1, patience_ms) != 1;
}

static void leave_to_reap(hw_connection *connection) {
  connection->closed_ms = hw_verbs_now_ms();
  LIST_REMOVE(connection, link);
  LIST_INSERT_HEAD(&connection->port->closing, connection, link);
}

// A queue pair that is destroyed while it holds a shared buffer takes that with it, so it waits to be reaped.
void hw_connection_close(hw_connection *connection) {
  if (connection->domain->guarded && still_connecting(connection, LOOK_UP_MS)) {
    leave_to_reap(connection);
    return;
  }
  if (connection->connect_fd >= 0) hw_connection_connected(connection);
  bool connected = connection->qps[HW_SMALL]->state != IBV_QPS_INIT;
  for (int size = 0; connected && size < HW_SIZES && connection->qps[size] != NULL; size++) {
    struct ibv_qp *qp = connection->qps[size];
    if (hw_ibv.modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) == 0)
      hw_domain_drain(connection->domain, qp);
  }
  if (connected && connection->qps[HW_SMALL]->srq != NULL) {
    leave_to_reap(connection);
  } else {
    hw_connection_destroy(connection);
  }
}

int hw_port_reap(hw_port *port) {
  int left = 0;
  double now = hw_verbs_now_ms();
  for (hw_connection *connection = LIST_FIRST(&port->closing), *next; connection != NULL; connection = next) {
    next = LIST_NEXT(connection, link);
    bool spent = connection->spent >= HW_SIZES || now - connection->closed_ms >= SPENT_AFTER_MS;
    if (connection->domain->guarded ? !still_connecting(connection, 0) : spent) {
      hw_connection_destroy(connection);
    } else {
      left++;
    }
  }
  return left;
}

int hw_connection_number(const hw_connection *connection, int size) {
  return (int)connection->local.endpoint.queue_pairs[size];
}

int hw_connection_inline_bytes(const hw_connection *connection) { return connection->inline_bytes; }

void hw_connection_endpoint(const hw_connection *connection, uint8_t bytes[HW_ENDPOINT_BYTES]) {
  hw_endpoint_encode(&connection->local.endpoint, bytes);
}

static void *run_connector(void *argument) {
  hw_connection *connection = argument;
  int result = 0;
  for (int size = 0; size < HW_SIZES && connection->qps[size] != NULL && result == 0; size++) {
    struct ibv_qp_attr path = hw_path_between(&connection->local, &connection->remote, size);
    result = hw_qp_make_ready(connection->qps[size], path);
    connection->connect_result = result != 0 ? result : 128 << path.path_mtu;
  }
  eventfd_write(connection->connect_fd, 1);
  return NULL;
}

// On RoCE the kernel looks up the peer's MAC address inside the call. With a dead link that takes a second,
// which the other rails must not wait for.
int hw_connection_connect(hw_connection *connection, const uint8_t *endpoint, size_t length) {
  if (!hw_endpoint_decode(endpoint, length, &connection->remote)) return -EPROTO;
  connection->connect_fd = eventfd(0, EFD_CLOEXEC);
  if (connection->connect_fd < 0) return -errno;
  int error = pthread_create(&connection->connector, NULL, run_connector, connection);
  if (error == 0) return connection->connect_fd;
  close(connection->connect_fd);
  connection->connect_fd = -1;
  return -error;
}

int hw_connection_connected(hw_connection *connection) {
  pthread_join(connection->connector, NULL);
  close(connection->connect_fd);
  connection->connect_fd = -1;
  return connection->connect_result;
}

int hw_connection_receive(hw_connection *connection, int size, const hw_memory *memory, int32_t offset,
                          int32_t bytes) {
  struct ibv_sge buffer = hw_memory_part(memory, (size_t)offset, (size_t)bytes);
  struct ibv_recv_wr request = {
      .wr_id = hw_request_id(HW_CALLERS, ~offset), .sg_list = &buffer, .num_sge = 1};
  struct ibv_recv_wr *refused = NULL;
  return -abs(ibv_post_recv(connection->qps[size], &request, &refused));
}

int hw_connection_send(hw_connection *connection, const hw_memory *memory, const hw_send *send) {
  if ((size_t)(uint32_t)send->offset + (uint32_t)send->length > memory->mr->length) return -EINVAL;
  struct ibv_sge buffer = hw_memory_part(memory, (size_t)send->offset, (size_t)send->length);
  // An initialiser would clear all of the union first.
  struct ibv_send_wr request, *refused = NULL;
  request.wr_id = hw_request_id(HW_CALLERS, send->id);
  request.next = NULL;
  request.sg_list = &buffer;
  request.num_sge = 1;
  request.opcode = IBV_WR_SEND_WITH_IMM;
  request.send_flags =
      (send->flags & HW_SIGNALLED ? IBV_SEND_SIGNALED : 0) | (send->flags & HW_INLINE ? IBV_SEND_INLINE : 0);
  request.imm_data = htonl((uint32_t)send->immediate);
  return -abs(ibv_post_send(connection->qps[send->size], &request, &refused));
}

int hw_connection_transfer(hw_connection *connection, int32_t id, bool write, const hw_memory *memory,
                           size_t offset, const hw_key *remote) {
  struct ibv_sge buffer = hw_memory_part(memory, offset, remote->length);
  struct ibv_send_wr request = {.wr_id = hw_request_id(HW_CALLERS, id),
                                .sg_list = &buffer,
                                .num_sge = 1,
                                .opcode = write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
                                .send_flags = IBV_SEND_SIGNALED,
                                .wr.rdma = {.remote_addr = remote->address, .rkey = remote->secret}};
  struct ibv_send_wr *refused = NULL;
  return -abs(ibv_post_send(connection->qps[HW_LARGE], &request, &refused));
}

int hw_connection_access(hw_connection *connection, const hw_memory *memory, const hw_access *access) {
  static const enum ibv_wr_opcode OPCODES[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
                                               IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP};
  size_t offset = (size_t)access->offset, length = (uint32_t)access->length;
  uint64_t operands[2] = {0, 0};
  size_t used = access->opcode == HW_COMPARE_SWAP ? sizeof operands : length;
  hw_key remote;
  if (offset + used > memory->mr->length ||
      !hw_key_decode(access->key, sizeof access->key, (uint64_t)access->key_offset, length, &remote))
    return -EINVAL;
  struct ibv_sge buffer = hw_memory_part(memory, offset, length);
  struct ibv_send_wr request, *refused = NULL;
  request.wr_id = hw_request_id(HW_CALLERS, 0);
  request.next = NULL;
  request.sg_list = &buffer;
  request.num_sge = 1;
  request.opcode = OPCODES[access->opcode];
  request.send_flags = IBV_SEND_SIGNALED;
  request.imm_data = 0;
  if (access->opcode <= HW_READ) {
    request.wr.rdma.remote_addr = remote.address;
    request.wr.rdma.rkey = remote.secret;
    if (access->opcode == HW_WRITE && access->length <= connection->inline_bytes)
      request.send_flags |= IBV_SEND_INLINE;
  } else {
    if (length != sizeof *operands) return -EINVAL;
    memcpy(operands, (const uint8_t *)memory->mr->addr + offset, used);
    request.wr.atomic.remote_addr = remote.address;
    request.wr.atomic.rkey = remote.secret;
    request.wr.atomic.compare_add = operands[access->opcode == HW_COMPARE_SWAP];
    request.wr.atomic.swap = operands[0];
  }
  return -abs(ibv_post_send(connection->qps[HW_SMALL], &request, &refused));
}
#endif
