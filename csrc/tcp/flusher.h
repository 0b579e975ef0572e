// A thread that writes bytes to their sockets when their owner does not come back to write them itself.
// One thread, the owner, makes all these calls. Failures are negative errno values.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// What `end` holds once the flusher has written all, or met an error, and looks no more.
#define HW_OFFER_LAPSED (-1)

// The bytes from `start` to `end`, for one socket. Zeros at first.
struct hw_offer {
  // The owner adds bytes by exchanging this atomically. If it had lapsed, it reclaims and offers again.
  int32_t end;
  int32_t start;
  int32_t capacity;
  int32_t error;
  int fd;
  const uint8_t *bytes;
  // Whether the flusher has passed it over once, to give the owner time.
  bool seen;
  struct hw_offer *next;
  struct hw_offer **link;
};

struct hw_flusher;

// Starts the thread.
int hw_flusher_open(struct hw_flusher **opened);
// Ends the thread. Standing offers are not written, and must not be reclaimed.
void hw_flusher_close(struct hw_flusher *flusher);

// The offer, the socket and the bytes must last until `hw_flusher_reclaim`.
// It makes a system call only if no offer has been made for some milliseconds.
void hw_flusher_offer(struct hw_flusher *flusher, struct hw_offer *offer, int fd, const uint8_t *bytes,
                      int32_t capacity, int32_t start, int32_t end);
// Ends an offer, and gives the index of the first byte that has not been written, or the error that a write
// met.
int32_t hw_flusher_reclaim(struct hw_flusher *flusher, struct hw_offer *offer);

#ifdef __cplusplus
}
#endif
