// Soft-RoCE has no LIDs, so this is the one check of how InfiniBand ports are addressed.
#undef NDEBUG
#include <assert.h>
#include <string.h>

#ifdef HAWSER_HAVE_VERBS
#include "verbs/internal.h"

static const hw_endpoint NEAR = {.queue_pairs = {17, 18},
                                 .first_packet = 5,
                                 .lid = 3,
                                 .mtu = IBV_MTU_4096,
                                 .reads = 16,
                                 .gid = {0xfe, 0x80, [15] = 1}};
static const hw_endpoint FAR = {.queue_pairs = {0x11, 0xabcdef},
                                .first_packet = 0x123456,
                                .lid = 0xbf01,
                                .mtu = IBV_MTU_2048,
                                .reads = 4,
                                .gid = {0xfe, 0x80, [15] = 2}};

static struct ibv_qp_attr path_over_the_wire(hw_local_end local) {
  uint8_t bytes[HW_ENDPOINT_BYTES];
  hw_endpoint remote;
  hw_endpoint_encode(&FAR, bytes);
  assert(hw_endpoint_decode(bytes, sizeof bytes, &remote));
  return hw_path_between(&local, &remote, HW_LARGE);
}

static void infiniband_is_addressed_by_lid(void) {
  struct ibv_qp_attr path = path_over_the_wire((hw_local_end){.endpoint = NEAR, .port = 2});
  assert(path.ah_attr.dlid == 0xbf01 && path.ah_attr.port_num == 2);
  assert(!path.ah_attr.is_global && path.ah_attr.src_path_bits == 0 && path.ah_attr.sl == 0);
  assert(path.dest_qp_num == 0xabcdef && path.rq_psn == 0x123456 && path.sq_psn == 5);
  assert(path.path_mtu == IBV_MTU_2048 && path.max_rd_atomic == 4 && path.max_dest_rd_atomic == 16);
}

static void a_virtual_infiniband_port_uses_both(void) {
  struct ibv_qp_attr path =
      path_over_the_wire((hw_local_end){.endpoint = NEAR, .needs_gid = true, .port = 1});
  assert(path.ah_attr.dlid == 0xbf01 && path.ah_attr.is_global);
  assert(memcmp(path.ah_attr.grh.dgid.raw, FAR.gid, sizeof FAR.gid) == 0);
}

static void roce_is_addressed_by_gid(void) {
  struct ibv_qp_attr path = path_over_the_wire(
      (hw_local_end){.endpoint = NEAR, .ethernet = true, .port = 1, .route = {.gid_index = 5}});
  assert(path.ah_attr.dlid == 0 && path.ah_attr.is_global);
  assert(path.ah_attr.grh.sgid_index == 5 && path.ah_attr.grh.hop_limit > 1);
  assert(memcmp(path.ah_attr.grh.dgid.raw, FAR.gid, sizeof FAR.gid) == 0);
}

static void a_multicast_lid_is_refused(void) {
  uint8_t bytes[HW_ENDPOINT_BYTES];
  hw_endpoint endpoint = FAR;
  endpoint.lid = 0xc000;
  hw_endpoint_encode(&endpoint, bytes);
  assert(!hw_endpoint_decode(bytes, sizeof bytes, &endpoint));
}

static void a_key_covers_its_range_alone(void) {
  uint8_t bytes[HW_KEY_BYTES];
  hw_key part;
  hw_key_encode(&(hw_key){.address = 1ULL << 46, .length = 1ULL << 33, .secret = 0xdeadbeef}, bytes);
  assert(hw_key_decode(bytes, sizeof bytes, (1ULL << 33) - 8, 8, &part));
  assert(part.address == (1ULL << 46) + (1ULL << 33) - 8 && part.length == 8 && part.secret == 0xdeadbeef);
  assert(!hw_key_decode(bytes, sizeof bytes, (1ULL << 33) - 8, 9, &part));
  assert(!hw_key_decode(bytes, sizeof bytes, UINT64_MAX, 2, &part));
}

int main(void) {
  infiniband_is_addressed_by_lid();
  a_virtual_infiniband_port_uses_both();
  roce_is_addressed_by_gid();
  a_multicast_lid_is_refused();
  a_key_covers_its_range_alone();
  return 0;
}
#else
#error "this test needs libibverbs' headers: install libibverbs-dev"
#endif
