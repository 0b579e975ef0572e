// The two things that C reads from a peer: its endpoint, and its keys.
#undef NDEBUG
#include <assert.h>
#include <string.h>

#include "verbs/verbs.h"

#ifdef HAWSER_HAVE_VERBS
#include "verbs/internal.h"

static void read_endpoint(const uint8_t *data, size_t size) {
  hw_endpoint remote;
  if (!hw_endpoint_decode(data, size, &remote)) return;
  uint8_t again[HW_ENDPOINT_BYTES];
  hw_endpoint_encode(&remote, again);
  assert(memcmp(again, data, sizeof again) == 0);
  hw_local_end local = {.endpoint = {.mtu = IBV_MTU_1024, .reads = 4}, .ethernet = data[0] & 1};
  struct ibv_qp_attr path = hw_path_between(&local, &remote, data[1] & 1);
  assert(path.path_mtu >= IBV_MTU_256 && path.path_mtu <= IBV_MTU_1024 && path.max_rd_atomic <= 4);
  assert(path.dest_qp_num >> 24 == 0 && path.rq_psn >> 24 == 0);
}

static void read_key(const uint8_t *data, size_t size) {
  uint64_t range[2];
  hw_key whole, part;
  if (size < sizeof range) return;
  memcpy(range, data, sizeof range);
  data += sizeof range;
  size -= sizeof range;
  if (!hw_key_decode(data, size, range[0], range[1], &part)) return;
  assert(hw_key_decode(data, size, 0, 0, &whole));
  assert(part.address >= whole.address && part.address + part.length >= part.address);
  assert(hw_key_decode(data, size, range[0] + range[1], 0, &whole));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  read_endpoint(data, size);
  read_key(data, size);
  return 0;
}
#else
#error "this fuzzer needs libibverbs' headers: install libibverbs-dev"
#endif
