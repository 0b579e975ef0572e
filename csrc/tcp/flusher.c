#include "tcp/flusher.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/poller.h"
#include "core/sockets.h"

// Each look takes a CPU from some rank, so looks grow rarer for as long as the owner does its own writing.
#define SHORTEST_REST_MS 0.125
#define LONGEST_REST_MS 1.0
#define IDLE_LOOKS_BEFORE_SLEEP 4
#define SLEEP_MS 1e9

struct hw_flusher {
  pthread_t thread;
  // Not poll(), which would keep a socket open after its owner had closed it.
  int poller;
  int doorbell;
  // Guards what follows, and all of a standing offer but its `end`.
  pthread_mutex_t lock;
  struct hw_offer *offers;
  int idle_looks;
  bool closing;
};

static bool asleep(const struct hw_flusher *flusher) {
  return flusher->idle_looks == IDLE_LOOKS_BEFORE_SLEEP;
}

static void unlink_offer(struct hw_offer *offer) {
  *offer->link = offer->next;
  if (offer->next != NULL) offer->next->link = offer->link;
  offer->link = NULL;
}

// True if it needs no further look, unless its socket reports room.
static bool write_offer(const struct hw_flusher *flusher, struct hw_offer *offer) {
  int32_t end = __atomic_load_n(&offer->end, __ATOMIC_ACQUIRE);
  ssize_t taken = end < offer->start || end > offer->capacity
                      ? -EINVAL
                      : hw_write(offer->fd, offer->bytes + offer->start, (size_t)(end - offer->start));
  if (taken > 0) offer->start += (int32_t)taken;
  if (taken < 0 && taken != -EAGAIN) {
    offer->error = (int32_t)taken;
  } else if (offer->start < end) {
    return hw_poller_watch(flusher->poller, offer->fd, 0, EPOLLOUT | EPOLLONESHOT) == 0;
  }
  if (!__atomic_compare_exchange_n(&offer->end, &end, HW_OFFER_LAPSED, false, __ATOMIC_SEQ_CST,
                                   __ATOMIC_SEQ_CST)) {
    return false;
  }
  unlink_offer(offer);
  return true;
}

// True if the owner had left anything.
static bool look(struct hw_flusher *flusher) {
  bool left = false, settled = true;
  for (struct hw_offer *offer = flusher->offers, *next; offer != NULL; offer = next) {
    next = offer->next;
    left |= offer->seen;
    if (!offer->seen || !write_offer(flusher, offer)) settled = false;
    offer->seen = true;
  }
  if (!settled) {
    flusher->idle_looks = 0;
  } else if (!asleep(flusher)) {
    flusher->idle_looks++;
  }
  return left;
}

static void *run(void *argument) {
  struct hw_flusher *flusher = argument;
  struct hw_ready ready[HW_POLLER_BATCH];
  double rest_ms = SHORTEST_REST_MS;
  pthread_mutex_lock(&flusher->lock);
  while (!flusher->closing) {
    if (look(flusher)) {
      rest_ms = SHORTEST_REST_MS;
    } else if (rest_ms < LONGEST_REST_MS && flusher->idle_looks > 0) {
      rest_ms *= 2;
    }
    double timeout_ms = asleep(flusher) ? SLEEP_MS : rest_ms;
    pthread_mutex_unlock(&flusher->lock);
    hw_poller_wait(flusher->poller, ready, timeout_ms);
    pthread_mutex_lock(&flusher->lock);
  }
  pthread_mutex_unlock(&flusher->lock);
  return NULL;
}

static int start_thread(struct hw_flusher *flusher) {
  // The thread inherits this mask, and so takes none of the program's signals.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&flusher->thread, NULL, run, flusher);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error == 0) pthread_setname_np(flusher->thread, "hawser-flusher");
  return -error;
}

static int start(struct hw_flusher *flusher) {
  flusher->poller = hw_poller_open();
  if (flusher->poller < 0) return flusher->poller;
  flusher->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
  if (flusher->doorbell < 0) return -errno;
  // Each ring is an edge, so the count is never read.
  int result = hw_poller_watch(flusher->poller, flusher->doorbell, 0, EPOLLIN | EPOLLET);
  return result < 0 ? result : start_thread(flusher);
}

static void release(struct hw_flusher *flusher) {
  if (flusher->doorbell >= 0) close(flusher->doorbell);
  if (flusher->poller >= 0) close(flusher->poller);
  pthread_mutex_destroy(&flusher->lock);
  free(flusher);
}

int hw_flusher_open(struct hw_flusher **opened) {
  struct hw_flusher *flusher = malloc(sizeof *flusher);
  if (flusher == NULL) return -ENOMEM;
  *flusher = (struct hw_flusher){.doorbell = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
  int result = start(flusher);
  if (result < 0) {
    release(flusher);
  } else {
    *opened = flusher;
  }
  return result;
}

void hw_flusher_close(struct hw_flusher *flusher) {
  pthread_mutex_lock(&flusher->lock);
  flusher->closing = true;
  pthread_mutex_unlock(&flusher->lock);
  eventfd_write(flusher->doorbell, 1);
  pthread_join(flusher->thread, NULL);
  release(flusher);
}

void hw_flusher_offer(struct hw_flusher *flusher, struct hw_offer *offer, int fd, const uint8_t *bytes,
                      int32_t capacity, int32_t start, int32_t end) {
  pthread_mutex_lock(&flusher->lock);
  *offer = (struct hw_offer){.end = end,
                             .start = start,
                             .capacity = capacity,
                             .fd = fd,
                             .bytes = bytes,
                             .next = flusher->offers,
                             .link = &flusher->offers};
  if (offer->next != NULL) offer->next->link = &offer->next;
  flusher->offers = offer;
  bool ring = asleep(flusher);
  flusher->idle_looks = 0;
  pthread_mutex_unlock(&flusher->lock);
  if (ring) eventfd_write(flusher->doorbell, 1);
}

int32_t hw_flusher_reclaim(struct hw_flusher *flusher, struct hw_offer *offer) {
  pthread_mutex_lock(&flusher->lock);
  if (offer->link != NULL) unlink_offer(offer);
  pthread_mutex_unlock(&flusher->lock);
  return offer->error < 0 ? offer->error : offer->start;
}
