#undef NDEBUG
#include "tcp/flusher.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/sockets.h"

#define STREAM_BYTES (4 << 20)

static uint8_t stream[STREAM_BYTES];

static uint8_t byte_at(int32_t index) { return (uint8_t)(index * 7 + (index >> 9)); }

static void *read_all(void *fd) {
  uint8_t bytes[4096];
  for (int32_t at = 0; at < STREAM_BYTES;) {
    ssize_t count = read(*(int *)fd, bytes, sizeof bytes);
    assert(count > 0);
    for (ssize_t i = 0; i < count; i++) assert(bytes[i] == byte_at(at++));
  }
  return NULL;
}

static void await_lapse(struct hw_offer *offer) {
  while (__atomic_load_n(&offer->end, __ATOMIC_SEQ_CST) != HW_OFFER_LAPSED) sched_yield();
}

static void owner_and_thread_share_a_stream(struct hw_flusher *flusher) {
  int fds[2];
  pthread_t reader;
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
  assert(pthread_create(&reader, NULL, read_all, &fds[1]) == 0);
  struct hw_offer offer = {0};
  int32_t end = 0;
  hw_flusher_offer(flusher, &offer, fds[0], stream, STREAM_BYTES, 0, 0);
  for (int32_t step = 0; end < STREAM_BYTES; step++) {
    for (int32_t count = 1 + step % 3000; count > 0 && end < STREAM_BYTES; count--, end++) {
      stream[end] = byte_at(end);
    }
    if (step % 41 == 0) usleep((useconds_t)step % 1500);
    if (step % 97 == 0 || __atomic_exchange_n(&offer.end, end, __ATOMIC_SEQ_CST) == HW_OFFER_LAPSED) {
      int32_t start = hw_flusher_reclaim(flusher, &offer);
      ssize_t taken = step % 2 == 0 ? hw_write(fds[0], stream + start, (size_t)(end - start)) : 0;
      if (taken > 0) start += (int32_t)taken;
      hw_flusher_offer(flusher, &offer, fds[0], stream, STREAM_BYTES, start, end);
    }
  }
  pthread_join(reader, NULL);
  assert(hw_flusher_reclaim(flusher, &offer) == STREAM_BYTES);
  close(fds[0]);
  close(fds[1]);
}

static void a_full_socket_holds_up_no_other(struct hw_flusher *flusher) {
  int full[2], other[2];
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, full) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, other) == 0);
  struct hw_offer stuck = {0}, brief = {0};
  hw_flusher_offer(flusher, &stuck, full[0], stream, STREAM_BYTES, 0, STREAM_BYTES);
  assert(hw_wait_for(full[1], POLLIN, -1) == POLLIN);
  // Long enough for the thread to fall asleep.
  usleep(20000);
  hw_flusher_offer(flusher, &brief, other[0], stream, STREAM_BYTES, 3, 10);
  await_lapse(&brief);
  assert(hw_flusher_reclaim(flusher, &brief) == 10);
  read_all(&full[1]);
  assert(hw_flusher_reclaim(flusher, &stuck) == STREAM_BYTES);
  for (int i = 0; i < 2; i++) assert(close(full[i]) == 0 && close(other[i]) == 0);
}

static void an_error_goes_to_the_owner(struct hw_flusher *flusher) {
  int fds[2];
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
  close(fds[1]);
  struct hw_offer offer = {0};
  hw_flusher_offer(flusher, &offer, fds[0], stream, STREAM_BYTES, 0, 8);
  await_lapse(&offer);
  assert(hw_flusher_reclaim(flusher, &offer) == -EPIPE);
  close(fds[0]);
}

static void it_closes_with_an_offer_standing(struct hw_flusher *flusher) {
  int fds[2];
  assert(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
  struct hw_offer offer = {0};
  hw_flusher_offer(flusher, &offer, fds[0], stream, STREAM_BYTES, 0, STREAM_BYTES);
  assert(hw_wait_for(fds[1], POLLIN, -1) == POLLIN);
  hw_flusher_close(flusher);
  assert(offer.start > 0 && offer.start < STREAM_BYTES);
}

int main(void) {
  struct hw_flusher *flusher = NULL;
  assert(hw_flusher_open(&flusher) == 0);
  owner_and_thread_share_a_stream(flusher);
  a_full_socket_holds_up_no_other(flusher);
  an_error_goes_to_the_owner(flusher);
  it_closes_with_an_offer_standing(flusher);
  return 0;
}
