#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/crc.h"
#include "core/pages.h"
#include "core/poller.h"
#include "core/sockets.h"

static void every_crc_method_agrees(void) {
  enum { SIZE = 8000 };
  uint8_t *bytes = malloc(SIZE);
  for (size_t i = 0; i < SIZE; i++) bytes[i] = (uint8_t)((i * 2654435761u) >> 13);
  for (enum hw_crc_method method = hw_crc_best(); method <= HW_CRC_TABLE; method++) {
    assert(hw_crc32c_by(method, 0, "123456789", 9) == 0xe3069283);
    assert(hw_crc32c_by(method, 5, NULL, 0) == 5);
    // Each range ends with the block, so that a read past it shows.
    for (size_t length = 0; length <= SIZE; length += length < 1600 ? 1 : 37) {
      const uint8_t *start = bytes + SIZE - length;
      assert(hw_crc32c_by(method, 77, start, length) == hw_crc32c_by(HW_CRC_TABLE, 77, start, length));
    }
  }
  free(bytes);
}

static void pages_are_aligned_and_zero(void) {
  const size_t huge = 2 << 20;
  const size_t lengths[] = {0, 1, 4096, (128 << 10) - 1, 128 << 10, huge - 1, huge, 2 * huge + 1};
  for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
    uint8_t *pages = hw_pages_alloc(lengths[i]);
    assert(pages != NULL && (uintptr_t)pages % (lengths[i] >= huge ? huge : (size_t)getpagesize()) == 0);
    for (size_t at = 0; at < lengths[i]; at++) assert(pages[at] == 0);
    memset(pages, 1, lengths[i]);
    hw_pages_free(pages, lengths[i]);
  }
  assert(hw_pages_alloc((size_t)1 << 60) == NULL);
}

static void long_names_are_refused(void) {
  char name[300] = {0};
  memset(name, '1', sizeof name - 1);
  assert(hw_listen_unix(name) == -ENAMETOOLONG);
  assert(hw_listen_tcp(name, 0) == -EINVAL);
  assert(hw_connect_tcp("127.0.0.1", 1, name, "") == -EINVAL);
}

static void a_connection_wakes_the_poller(void) {
  int listener = hw_listen_tcp("127.0.0.1", 0), poller = hw_poller_open();
  struct hw_ready ready[HW_POLLER_BATCH];
  assert(hw_poller_watch(poller, listener, -7, POLLIN) == 0);
  assert(hw_poller_wait(poller, ready, 0.1) == 0);
  int near = hw_connect_tcp("127.0.0.1", hw_local_port(listener), "127.0.0.1", "lo");
  assert(hw_poller_wait(poller, ready, 60000) == 1);
  assert(ready[0].fd == listener && ready[0].serial == -7 && ready[0].events == POLLIN);

  int far = hw_accept(listener);
  char bytes[4];
  assert(hw_write_pair(far, "ab", 2, "c", 1) == 3);
  assert(hw_wait_for(near, POLLIN, -1) == POLLIN);
  assert(hw_read(near, bytes, sizeof bytes) == 3 && memcmp(bytes, "abc", 3) == 0);
}

int main(void) {
  every_crc_method_agrees();
  pages_are_aligned_and_zero();
  long_names_are_refused();
  a_connection_wakes_the_poller();
  return 0;
}
