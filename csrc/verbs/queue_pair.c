// A reliable connection to one peer's port.
#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "verbs/internal.h"

// No call reports a device's inline size: it refuses what is too much.
static const uint32_t INLINE_SIZES[] = {220, 96, 64, 0};

int hw_qp_initialize(struct ibv_qp *qp, uint8_t port) {
  struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT,
                                   .port_num = port,
                                   .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE};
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

static int create(hw_queue_pair *pair) {
  hw_port *port = pair->port;
  for (size_t i = 0; pair->qp == NULL && i < sizeof INLINE_SIZES / sizeof *INLINE_SIZES; i++) {
    struct ibv_qp_init_attr shape = {
        .send_cq = port->cq,
        .recv_cq = port->cq,
        .srq = port->srq,
        .cap = {.max_send_wr = HW_SEND_QUEUE_DEPTH, .max_send_sge = 1, .max_inline_data = INLINE_SIZES[i]},
        .qp_type = IBV_QPT_RC};
    pair->qp = hw_ibv.create_qp(port->pd, &shape);
    pair->inline_bytes = (int)shape.cap.max_inline_data;
  }
  return pair->qp == NULL ? -errno : hw_qp_initialize(pair->qp, port->number);
}

hw_queue_pair *hw_queue_pair_open(hw_port *port, int gid_index, uint32_t first_packet) {
  hw_queue_pair *pair = calloc(1, sizeof *pair);
  if (pair == NULL) return NULL;
  pair->port = port;
  pair->connect_fd = -1;
  int result = hw_local_end_of(port, gid_index, &pair->local);
  if (result == 0) result = hw_port_make_room(port);
  if (result == 0) result = create(pair);
  if (result != 0 || pair->qp == NULL) {
    if (pair->qp != NULL) hw_ibv.destroy_qp(pair->qp);
    free(pair);
    errno = -result;
    return NULL;
  }
  pair->local.endpoint.queue_pair = pair->qp->qp_num;
  pair->local.endpoint.first_packet = first_packet;
  LIST_INSERT_HEAD(&port->pairs, pair, link);
  port->pair_count++;
  return pair;
}

void hw_queue_pair_close(hw_queue_pair *pair) {
  if (pair->connect_fd >= 0) hw_queue_pair_connected(pair);
  // One that never connected has taken no buffer.
  if (pair->qp->state != IBV_QPS_INIT) {
    hw_ibv.modify_qp(pair->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    hw_port_drain(pair->port, pair->qp);
  }
  hw_ibv.destroy_qp(pair->qp);
  LIST_REMOVE(pair, link);
  pair->port->pair_count--;
  free(pair);
}

int hw_queue_pair_number(const hw_queue_pair *pair) { return (int)pair->qp->qp_num; }

int hw_queue_pair_inline_bytes(const hw_queue_pair *pair) { return pair->inline_bytes; }

void hw_queue_pair_endpoint(const hw_queue_pair *pair, uint8_t bytes[HW_ENDPOINT_BYTES]) {
  hw_endpoint_encode(&pair->local.endpoint, bytes);
}

static void *run_connector(void *argument) {
  hw_queue_pair *pair = argument;
  pair->connect_result = hw_qp_make_ready(pair->qp, pair->path);
  eventfd_write(pair->connect_fd, 1);
  return NULL;
}

// On RoCE the kernel looks up the peer's MAC address inside the call. With a dead link that takes a second,
// which the other rails must not wait for.
int hw_queue_pair_connect(hw_queue_pair *pair, const uint8_t *endpoint, size_t length) {
  hw_endpoint remote;
  if (!hw_endpoint_decode(endpoint, length, &remote)) return -EPROTO;
  pair->path = hw_path_between(&pair->local, &remote);
  pair->connect_fd = eventfd(0, EFD_CLOEXEC);
  if (pair->connect_fd < 0) return -errno;
  int error = pthread_create(&pair->connector, NULL, run_connector, pair);
  if (error == 0) return pair->connect_fd;
  close(pair->connect_fd);
  pair->connect_fd = -1;
  return -error;
}

int hw_queue_pair_connected(hw_queue_pair *pair) {
  pthread_join(pair->connector, NULL);
  close(pair->connect_fd);
  pair->connect_fd = -1;
  return pair->connect_result != 0 ? pair->connect_result : 128 << pair->path.path_mtu;
}

int hw_queue_pair_send(hw_queue_pair *pair) {
  const hw_port *port = pair->port;
  const hw_send *send = port->memory.send;
  if ((size_t)(uint32_t)send->offset + (uint32_t)send->length > port->memory.pool_bytes) return -EINVAL;
  struct ibv_sge buffer = {.addr = (uintptr_t)(port->memory.pool + send->offset),
                           .length = (uint32_t)send->length,
                           .lkey = port->pool->lkey};
  struct ibv_send_wr request = {
      .wr_id = (uint32_t)send->id,
      .sg_list = &buffer,
      // Some adapters read a length of 0 as 2 GiB.
      .num_sge = send->length > 0,
      .opcode = send->flags & HW_PATH_TEST ? IBV_WR_RDMA_WRITE : IBV_WR_SEND_WITH_IMM,
      .send_flags = (send->flags & HW_SIGNALLED ? IBV_SEND_SIGNALED : 0) |
                    (send->flags & HW_INLINE ? IBV_SEND_INLINE : 0),
      .imm_data = htonl((uint32_t)send->immediate)};
  struct ibv_send_wr *refused = NULL;
  return -abs(ibv_post_send(pair->qp, &request, &refused));
}

int hw_queue_pair_transfer(hw_queue_pair *pair, int32_t id, bool write, const hw_memory *memory,
                           size_t offset, const hw_key *remote) {
  struct ibv_sge buffer = {.addr = (uintptr_t)memory->mr->addr + offset,
                           .length = (uint32_t)remote->length,
                           .lkey = memory->mr->lkey};
  struct ibv_send_wr request = {.wr_id = (uint32_t)id,
                                .sg_list = &buffer,
                                .num_sge = 1,
                                .opcode = write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
                                .send_flags = IBV_SEND_SIGNALED,
                                .wr.rdma = {.remote_addr = remote->address, .rkey = remote->secret}};
  struct ibv_send_wr *refused = NULL;
  return -abs(ibv_post_send(pair->qp, &request, &refused));
}
#endif
