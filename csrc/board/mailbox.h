// A board's memory. Each member has a ring of bytes that it alone writes, and a mailbox of cells for each
// other member. A chunk is written once, and a cell to each of its readers says where it is.
//
// Like the sm ring, it has no fence on the way of a chunk: a member that falls asleep looks twice.
#pragma once

#include <stdatomic.h>

#include "board/board.h"

enum {
  LINE_BYTES = 64,
  INLINE_BYTES = 40,
  RING_BYTES = 1 << 18,
  MAX_CHUNK_BYTES = 28 << 10,
};

// Or ranks that each wait for a chunk from all the others could fill their rings first.
_Static_assert((BOARD_MAX_OPERANDS + 1) * (MAX_CHUNK_BYTES + LINE_BYTES) <= RING_BYTES,
               "a ring is too short");

typedef struct {
  // One more than the number of cells before it.
  _Atomic uint32_t serial;
  int32_t tag;
  int32_t signature;
  // In the writer's ring, counted from the first byte ever written.
  uint32_t position;
  // Of the whole transfer.
  uint64_t length;
  uint8_t bytes[INLINE_BYTES];
} cell;
_Static_assert(sizeof(cell) == LINE_BYTES, "a cell is a cache line");

enum { WAKE_FOR_CHUNK = 1, WAKE_FOR_ROOM = 2 };

// Read at every chunk and seldom written, so it has its lines to itself.
typedef struct {
  _Alignas(2 * LINE_BYTES) _Atomic uint32_t asleep;
  _Atomic uint32_t left;
  uint64_t token;
} presence;

// Another member, as this one sees it.
typedef struct {
  presence *presence;
  const uint8_t *ring;
  const cell *incoming;
  cell *outgoing;
  _Atomic uint32_t *taken_here;
  const _Atomic uint32_t *taken_there;
  uint32_t taken, posted;
  // `taken_there`, when last read.
  uint32_t acknowledged;
  bool must_wake;
} neighbour;

struct board {
  void *base;
  size_t size;
  unsigned members;
  // In each mailbox. A power of two.
  uint32_t cells;
  presence *presence;
  uint8_t *ring;
  // Where the next chunk goes, and the oldest that was unread at the last look.
  uint32_t head, tail;
  unsigned sleepers;
  neighbour neighbours[];
};

static inline bool has_left(const neighbour *other) {
  return atomic_load_explicit(&other->presence->left, memory_order_acquire) != 0;
}

static inline uint32_t unread_cells(neighbour *reader) {
  reader->acknowledged = atomic_load_explicit(reader->taken_there, memory_order_acquire);
  return reader->posted - reader->acknowledged;
}

static inline void note_sleeper(board *self, neighbour *other, uint32_t reason) {
  _Atomic uint32_t *asleep = &other->presence->asleep;
  if ((atomic_load_explicit(asleep, memory_order_relaxed) & reason) == 0) return;
  if (atomic_exchange(asleep, 0) == 0 || other->must_wake) return;
  other->must_wake = true;
  self->sleepers++;
}

static inline const cell *next_cell(const board *self, const neighbour *writer) {
  const cell *next = &writer->incoming[writer->taken & (self->cells - 1)];
  return atomic_load_explicit(&next->serial, memory_order_acquire) == writer->taken + 1 ? next : NULL;
}

static inline void consume_cell(board *self, neighbour *writer) {
  atomic_store_explicit(writer->taken_here, ++writer->taken, memory_order_release);
  note_sleeper(self, writer, WAKE_FOR_ROOM);
  __builtin_prefetch(&writer->incoming[writer->taken & (self->cells - 1)]);
}

// Finds room for a chunk in the ring, in one run. False if readers still need those bytes.
bool mailbox_reserve(board *self, size_t length, uint32_t *position);
