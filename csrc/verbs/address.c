// What peers tell each other, and the path that follows from it. Numbers on the wire are little-endian.
#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include <string.h>

#include "verbs/internal.h"

// Queue pair and packet numbers have 24 bits.
#define LARGEST_NUMBER 0xffffffU
#define FIRST_MULTICAST_LID 0xc000
#define HOP_LIMIT 64

// Soft-RoCE reads 7 retries as "for ever", as every adapter does for receiver-not-ready.
#define RETRIES 6
#define RETRY_FOR_EVER 7
// The code for 1.28 ms.
#define NOT_READY_DELAY 14

static void write_number(uint8_t *bytes, int size, uint64_t value) {
  for (int i = 0; i < size; i++) bytes[i] = (uint8_t)(value >> (8 * i));
}

static uint64_t read_number(const uint8_t *bytes, int size) {
  uint64_t value = 0;
  for (int i = 0; i < size; i++) value |= (uint64_t)bytes[i] << (8 * i);
  return value;
}

void hw_endpoint_encode(const hw_endpoint *endpoint, uint8_t bytes[HW_ENDPOINT_BYTES]) {
  write_number(bytes, 4, endpoint->queue_pairs[HW_SMALL]);
  write_number(bytes + 4, 4, endpoint->first_packet);
  write_number(bytes + 8, 2, endpoint->lid);
  bytes[10] = endpoint->mtu;
  bytes[11] = endpoint->reads;
  memcpy(bytes + 12, endpoint->gid, sizeof endpoint->gid);
  write_number(bytes + 28, 4, endpoint->queue_pairs[HW_LARGE]);
}

bool hw_endpoint_decode(const uint8_t *bytes, size_t size, hw_endpoint *endpoint) {
  if (size != HW_ENDPOINT_BYTES) return false;
  endpoint->queue_pairs[HW_SMALL] = (uint32_t)read_number(bytes, 4);
  endpoint->first_packet = (uint32_t)read_number(bytes + 4, 4);
  endpoint->lid = (uint16_t)read_number(bytes + 8, 2);
  endpoint->mtu = bytes[10];
  endpoint->reads = bytes[11];
  memcpy(endpoint->gid, bytes + 12, sizeof endpoint->gid);
  endpoint->queue_pairs[HW_LARGE] = (uint32_t)read_number(bytes + 28, 4);
  return (endpoint->queue_pairs[HW_SMALL] | endpoint->queue_pairs[HW_LARGE] | endpoint->first_packet) <=
             LARGEST_NUMBER &&
         endpoint->lid < FIRST_MULTICAST_LID && endpoint->mtu >= IBV_MTU_256 && endpoint->mtu <= IBV_MTU_4096;
}

static uint8_t smaller(uint8_t a, uint8_t b) { return a < b ? a : b; }

struct ibv_qp_attr hw_path_between(const hw_local_end *local, const hw_endpoint *remote, int size) {
  struct ibv_qp_attr path = {
      .path_mtu = (enum ibv_mtu)smaller(local->endpoint.mtu, remote->mtu),
      .dest_qp_num = remote->queue_pairs[size],
      .rq_psn = remote->first_packet,
      .sq_psn = local->endpoint.first_packet,
      .max_dest_rd_atomic = local->endpoint.reads,
      .max_rd_atomic = smaller(local->endpoint.reads, remote->reads),
      .min_rnr_timer = NOT_READY_DELAY,
      .timeout = (uint8_t)local->route.ack_timeout,
      .retry_cnt = RETRIES,
      .rnr_retry = RETRY_FOR_EVER,
      .ah_attr = {.port_num = local->port,
                  .dlid = local->ethernet ? 0 : remote->lid,
                  .sl = (uint8_t)local->route.service_level},
  };
  if (local->ethernet || local->needs_gid) {
    path.ah_attr.is_global = 1;
    path.ah_attr.grh.sgid_index = (uint8_t)local->route.gid_index;
    path.ah_attr.grh.traffic_class = (uint8_t)local->route.traffic_class;
    path.ah_attr.grh.hop_limit = HOP_LIMIT;
    memcpy(path.ah_attr.grh.dgid.raw, remote->gid, sizeof remote->gid);
  }
  return path;
}

void hw_key_encode(const hw_key *key, uint8_t bytes[HW_KEY_BYTES]) {
  write_number(bytes, 8, key->address);
  write_number(bytes + 8, 8, key->length);
  write_number(bytes + 16, 4, key->secret);
}

bool hw_key_decode(const uint8_t *bytes, size_t size, uint64_t offset, uint64_t length, hw_key *part) {
  if (size < HW_KEY_BYTES) return false;
  uint64_t address = read_number(bytes, 8);
  uint64_t whole = read_number(bytes + 8, 8);
  if (whole > UINT64_MAX - address || offset > whole || length > whole - offset) return false;
  *part =
      (hw_key){.address = address + offset, .length = length, .secret = (uint32_t)read_number(bytes + 16, 4)};
  return true;
}
#endif
