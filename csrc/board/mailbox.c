#include "board/mailbox.h"

#include <errno.h>
#include <stdlib.h>

#include "sm/sm.h"

enum { CELLS_A_MEMBER = 1024, MIN_CELLS = 4, MAX_CELLS = 256 };

// A member's area: its presence, its count of cells taken from each member, its mailboxes, its ring.
typedef struct {
  uint32_t cells;
  size_t mailboxes, ring, size;
} area;

static area area_for(unsigned members) {
  area shape = {.cells = MAX_CELLS};
  while (shape.cells > MIN_CELLS && shape.cells * members > CELLS_A_MEMBER) shape.cells /= 2;
  const size_t unit = sizeof(presence);
  shape.mailboxes = unit + (members * sizeof(uint32_t) + unit - 1) / unit * unit;
  shape.ring = shape.mailboxes + (size_t)members * shape.cells * sizeof(cell);
  shape.size = shape.ring + RING_BYTES;
  return shape;
}

int board_create(unsigned members) {
  return members > BOARD_MAX_MEMBERS ? -E2BIG : sm_segment_create(members * area_for(members).size);
}

static void find_neighbours(board *self, unsigned member) {
  const area shape = area_for(self->members);
  uint8_t *own = (uint8_t *)self->base + member * shape.size;
  self->cells = shape.cells;
  self->presence = (presence *)own;
  self->ring = own + shape.ring;
  for (size_t index = 0; index < self->members; index++) {
    uint8_t *theirs = (uint8_t *)self->base + index * shape.size;
    self->neighbours[index] = (neighbour){
        .presence = (presence *)theirs,
        .ring = theirs + shape.ring,
        .incoming = (cell *)(theirs + shape.mailboxes) + (size_t)member * shape.cells,
        .outgoing = (cell *)(own + shape.mailboxes) + index * shape.cells,
        .taken_here = (_Atomic uint32_t *)(own + sizeof(presence)) + index,
        .taken_there = (_Atomic uint32_t *)(theirs + sizeof(presence)) + member,
    };
  }
}

int board_attach(int fd, unsigned members, unsigned member, uint64_t token, board **attached) {
  if (members > BOARD_MAX_MEMBERS || member >= members) return -EINVAL;
  board *self = calloc(1, sizeof(board) + members * sizeof(neighbour));
  if (self == NULL) return -ENOMEM;
  self->members = members;
  self->size = members * area_for(members).size;
  const int error = sm_segment_map(fd, self->size, &self->base);
  if (error < 0) {
    free(self);
    return error;
  }
  find_neighbours(self, member);
  if (member == 0) self->presence->token = token;
  if (self->neighbours[0].presence->token != token) {
    board_detach(self);
    return -EBADF;
  }
  *attached = self;
  return 0;
}

void board_leave(board *self) {
  atomic_store(&self->presence->left, 1);
  atomic_thread_fence(memory_order_seq_cst);
}

int board_left_unread(board *self, unsigned member) {
  neighbour *reader = &self->neighbours[member];
  if (!has_left(reader) || unread_cells(reader) == 0) return -1;
  return reader->outgoing[(reader->posted - 1) & (self->cells - 1)].tag;
}

void board_detach(board *self) {
  sm_segment_unmap(self->base, self->size);
  free(self);
}

static void find_tail(board *self) {
  uint32_t held = 0;
  for (unsigned index = 0; index < self->members; index++) {
    neighbour *reader = &self->neighbours[index];
    if (reader->posted == reader->acknowledged || unread_cells(reader) == 0 || has_left(reader)) continue;
    const uint32_t since = self->head - reader->outgoing[reader->acknowledged & (self->cells - 1)].position;
    if (since > held) held = since;
  }
  self->tail = self->head - held;
}

bool mailbox_reserve(board *self, size_t length, uint32_t *position) {
  // The odd line keeps a long transfer from staying at one distance from its buffer's pages, at some of which
  // AMD's CPUs copy slowly.
  const uint32_t span = (uint32_t)(length / LINE_BYTES + 1) * LINE_BYTES;
  const uint32_t to_end = RING_BYTES - self->head % RING_BYTES;
  const uint32_t start = self->head + (span > to_end ? to_end : 0);
  if (start + span - self->tail > RING_BYTES) find_tail(self);
  if (start + span - self->tail > RING_BYTES) return false;
  self->head = start + span;
  *position = start;
  return true;
}

void board_disarm(board *self) { atomic_store_explicit(&self->presence->asleep, 0, memory_order_relaxed); }

int board_next_sleeper(board *self) {
  for (unsigned index = 0; self->sleepers > 0; index++) {
    if (!self->neighbours[index].must_wake) continue;
    self->neighbours[index].must_wake = false;
    self->sleepers--;
    return (int)index;
  }
  return -1;
}

bool board_peek(const board *self, unsigned member, board_label *label) {
  const cell *next = next_cell(self, &self->neighbours[member]);
  if (next != NULL) *label = (board_label){next->tag, next->signature, (double)next->length};
  return next != NULL;
}

void board_drop(board *self, unsigned member) { consume_cell(self, &self->neighbours[member]); }
