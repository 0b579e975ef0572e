// Moves a round's transfers a chunk at a time, so that readers copy one while its writer copies the next.
#include <string.h>

#include "board/mailbox.h"
#include "pack/pack.h"
#include "reduce/reduce.h"

enum {
  // A transfer of up to SHORT_BYTES goes in short chunks, since its reader waits for the first.
  SHORT_BYTES = 1 << 15,
  SHORT_CHUNK_BYTES = 1 << 13,
  // Then the caller gets its turn.
  BYTES_A_RUN = 1 << 22,
  STRING_COPY_BYTES = 256,
  TAG_MASK = (1 << 30) - 1,
};

typedef struct {
  board *board;
  const board_slot *slots;
  board_transfer *puts, *takes, *copies, *end;
  const board_operand *operands;
} parts;

typedef struct {
  size_t offset, length;
} chunk;

static size_t whole(double number) { return (size_t)(int64_t)number; }

// NOLINTNEXTLINE(performance-no-int-to-ptr)
static void *pointer(double address) { return (void *)whole(address); }

static parts parts_of(const board_round *round) {
  parts found = {.board = pointer(round->board), .slots = (const board_slot *)(round + 1)};
  found.puts = (board_transfer *)(found.slots + round->slots);
  found.takes = found.puts + round->puts;
  found.copies = found.takes + round->takes;
  found.end = found.copies + round->copies;
  found.operands = (const board_operand *)found.end;
  return found;
}

// Both ends work it out from the length, so the chunks of a reduction's operands line up.
static chunk next_chunk(const board_transfer *transfer) {
  const size_t length = whole(transfer->length);
  const size_t most = length <= SHORT_BYTES ? SHORT_CHUNK_BYTES : MAX_CHUNK_BYTES;
  const size_t offset = transfer->chunks * most;
  return (chunk){offset, length - offset < most ? length - offset : most};
}

static bool is_over(const board_transfer *transfer) { return transfer->chunks < 0; }

static bool may_move(const parts *all, const board_transfer *transfer) {
  return !is_over(transfer) && (transfer->after < 0 || is_over(&all->puts[transfer->after]));
}

static void pass(board_transfer *transfer, chunk done) {
  transfer->chunks = done.offset + done.length == whole(transfer->length) ? -1 : transfer->chunks + 1;
}

static neighbour *neighbour_of(const parts *all, const board_operand *operand) {
  return &all->board->neighbours[operand->member];
}

// A call of memcpy would cost more than these few bytes.
static void copy_bytes(uint8_t *to, const uint8_t *from, size_t length) {
  if (length > INLINE_BYTES || length % sizeof(uint64_t) != 0) {
    memcpy(to, from, length);
    return;
  }
  for (size_t at = 0; at < INLINE_BYTES; at += sizeof(uint64_t))
    if (at < length) memcpy(to + at, from + at, sizeof(uint64_t));
}

// x86's string copy writes whole lines without first fetching them from their last reader, as memcpy does
// only for longer data.
static void copy_to_ring(uint8_t *to, const uint8_t *from, size_t length) {
#ifdef __x86_64__
  if (length >= STRING_COPY_BYTES) {
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(length) : : "memory");
    return;
  }
#endif
  copy_bytes(to, from, length);
}

static void read_slot(const board_slot *slot, size_t offset, uint8_t *to, size_t length) {
  if (length == 0) return;
  if (slot->layout == 0)
    copy_to_ring(to, (uint8_t *)pointer(slot->address) + offset, length);
  else
    section_pack(pointer(slot->layout), pointer(slot->address), offset, to, length);
}

static void write_slot(const board_slot *slot, size_t offset, const uint8_t *from, size_t length) {
  if (length == 0) return;
  if (slot->layout == 0)
    copy_bytes((uint8_t *)pointer(slot->address) + offset, from, length);
  else
    section_unpack(pointer(slot->layout), pointer(slot->address), offset, from, length);
}

// Takes a cache line for writing ahead of time. Stores queue up behind one that has to wait for its line.
static void claim(const void *line) {
#ifdef __x86_64__
  __asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
  __builtin_prefetch(line, 1);
#endif
}

static bool put_chunk(const board_round *round, const parts *all, board_transfer *put, chunk next) {
  board *self = all->board;
  const board_operand *first = all->operands + put->first_operand;
  const board_operand *end = first + put->operands;
  for (const board_operand *operand = first; operand < end; operand++) {
    neighbour *reader = neighbour_of(all, operand);
    const bool full = reader->posted - reader->acknowledged == self->cells;
    if ((full && unread_cells(reader) == self->cells) || has_left(reader)) return false;
  }
  uint8_t few[INLINE_BYTES] = {0};
  uint32_t position = self->head;
  const bool is_inline = next.length <= INLINE_BYTES;
  if (!is_inline && !mailbox_reserve(self, next.length, &position)) return false;
  read_slot(&all->slots[put->slot], whole(put->offset) + next.offset,
            is_inline ? few : self->ring + position % RING_BYTES, next.length);
  for (const board_operand *operand = first; operand < end; operand++) {
    neighbour *reader = neighbour_of(all, operand);
    cell *out = &reader->outgoing[reader->posted & (self->cells - 1)];
    out->tag = round->tag;
    out->signature = round->signature;
    out->position = position;
    out->length = whole(put->length);
    memcpy(out->bytes, few, INLINE_BYTES);
    atomic_store_explicit(&out->serial, ++reader->posted, memory_order_release);
    note_sleeper(self, reader, WAKE_FOR_CHUNK);
    // The reader polls the next cell, and is done with the one after it unless the mailbox is full.
    if (reader->posted + 1 - reader->acknowledged < self->cells)
      claim(&reader->outgoing[(reader->posted + 1) & (self->cells - 1)]);
  }
  pass(put, next);
  return true;
}

// Every put writes its nth chunk before any writes another, which is what a reader of several needs.
static size_t put_level(board_round *round, const parts *all) {
  size_t moved = 0;
  bool unfinished = false;
  for (board_transfer *put = all->puts; put < all->takes; put++) {
    if (may_move(all, put) && put->chunks <= round->level) {
      const chunk next = next_chunk(put);
      if (!put_chunk(round, all, put, next)) return moved;
      moved += next.length + 1;
    }
    unfinished |= !is_over(put);
  }
  round->level = unfinished ? round->level + 1 : INT32_MAX;
  return moved;
}

static bool is_earlier(int32_t tag, int32_t than) {
  return tag != than && (((uint32_t)than - (uint32_t)tag) & TAG_MASK) <= TAG_MASK / 2;
}

// NULL if it has not come, or is not what was expected.
static const uint8_t *find_chunk(board_round *round, const parts *all, const board_transfer *take,
                                 const board_operand *operand, size_t length, int *trouble) {
  const neighbour *writer = neighbour_of(all, operand);
  const cell *in = next_cell(all->board, writer);
  if (in == NULL) return NULL;
  if (in->tag != round->tag) {
    if (is_earlier(in->tag, round->tag)) *trouble |= BOARD_STALE;
    return NULL;
  }
  const size_t at = in->position % RING_BYTES;
  if (in->signature == round->signature && in->length == whole(take->length)) {
    if (length <= INLINE_BYTES) return in->bytes;
    if (at + length <= RING_BYTES) return writer->ring + at;
  }
  *trouble |= BOARD_FOREIGN;
  round->culprit = operand->member;
  round->found = (board_label){in->tag, in->signature, (double)in->length};
  round->expected = take->length;
  return NULL;
}

static void fold(const board_round *round, uint8_t *out, const uint8_t *const *inputs, size_t count,
                 size_t length) {
  const reduce_kernel kernel = reduce_kernel_for(round->type, round->op);
  const size_t elements = length / reduce_element_bytes(round->type);
  // `out` may be a later input.
  _Alignas(LINE_BYTES) uint8_t partial[MAX_CHUNK_BYTES];
  for (size_t index = 1; index < count; index++)
    kernel(index + 1 == count ? out : partial, index == 1 ? inputs[0] : partial, inputs[index], elements);
}

static size_t take_chunk(board_round *round, const parts *all, board_transfer *take, int *trouble) {
  const board_operand *operands = all->operands + take->first_operand;
  const size_t count = take->operands;
  const chunk next = next_chunk(take);
  const uint8_t *inputs[BOARD_MAX_OPERANDS] = {0};
  bool ready = true;
  for (size_t index = 0; index < count; index++) {
    const board_operand *operand = &operands[index];
    if (operand->member >= 0) {
      inputs[index] = find_chunk(round, all, take, operand, next.length, trouble);
      ready &= inputs[index] != NULL;
    } else if (next.length > 0) {
      inputs[index] =
          (uint8_t *)pointer(all->slots[operand->slot].address) + whole(operand->offset) + next.offset;
    }
  }
  if (!ready) return 0;
  const board_slot *slot = &all->slots[take->slot];
  const size_t offset = whole(take->offset) + next.offset;
  if (count == 1)
    write_slot(slot, offset, inputs[0], next.length);
  else if (next.length > 0)
    fold(round, (uint8_t *)pointer(slot->address) + offset, inputs, count, next.length);
  for (size_t index = 0; index < count; index++)
    if (operands[index].member >= 0) consume_cell(all->board, neighbour_of(all, &operands[index]));
  pass(take, next);
  return next.length + 1;
}

static size_t copy_chunk(const parts *all, board_transfer *copy) {
  const board_operand *source = all->operands + copy->first_operand;
  const board_slot *from = &all->slots[source->slot];
  const board_slot *to = &all->slots[copy->slot];
  const chunk next = next_chunk(copy);
  const size_t from_offset = whole(source->offset) + next.offset;
  const size_t to_offset = whole(copy->offset) + next.offset;
  if (from->layout == 0) {
    write_slot(to, to_offset, (uint8_t *)pointer(from->address) + from_offset, next.length);
  } else {
    uint8_t packed[MAX_CHUNK_BYTES];
    read_slot(from, from_offset, packed, next.length);
    write_slot(to, to_offset, packed, next.length);
  }
  pass(copy, next);
  return next.length + 1;
}

static board_transfer *first_unfinished(board_transfer *transfer, const board_transfer *end) {
  while (transfer < end && is_over(transfer)) transfer++;
  return transfer;
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

void board_run(board_round *round) {
  const parts all = parts_of(round);
  if (round->fresh != 0) {
    round->fresh = round->level = 0;
    for (board_transfer *transfer = all.puts; transfer < all.end; transfer++) transfer->chunks = 0;
  }
  int status = 0;
  size_t total = 0;
  for (int spins = round->spins;;) {
    size_t moved = put_level(round, &all);
    for (board_transfer *take = all.takes; take < all.copies; take++) {
      if (may_move(&all, take) && (round->in_place == 0 || take->chunks < round->level))
        moved += take_chunk(round, &all, take, &status);
    }
    board_transfer *unfinished = first_unfinished(all.puts, all.end);
    // Nobody waits for a copy, so it fills the gaps.
    if (moved == 0 || unfinished >= all.copies) {
      board_transfer *copy = first_unfinished(all.copies, all.end);
      if (copy < all.end) moved += copy_chunk(&all, copy);
    }
    total += moved;
    if (first_unfinished(unfinished, all.end) == all.end) status |= BOARD_DONE;
    if (all.board->sleepers > 0) status |= BOARD_SLEEPERS;
    if (status != 0 || total >= BYTES_A_RUN || (moved == 0 && spins-- == 0)) break;
    if (moved == 0)
      relax();
    else
      spins = round->spins;
  }
  round->outcome = total > 0 ? status | BOARD_MOVED : status;
}

void board_arm(const board_round *round) {
  const parts all = parts_of(round);
  const bool writes = first_unfinished(all.puts, all.takes) < all.takes;
  atomic_store(&all.board->presence->asleep, WAKE_FOR_CHUNK | (writes ? WAKE_FOR_ROOM : 0));
}

static bool involves(const parts *all, const board_transfer *transfer, const board_transfer *end,
                     unsigned member) {
  for (; transfer < end; transfer++) {
    const board_operand *operands = all->operands + transfer->first_operand;
    for (size_t index = 0; !is_over(transfer) && index < (size_t)transfer->operands; index++)
      if (operands[index].member == (int32_t)member) return true;
  }
  return false;
}

int board_awaits(const board_round *round, unsigned member) {
  const parts all = parts_of(round);
  neighbour *other = &all.board->neighbours[member];
  // Read first: a member posts before it leaves.
  const bool left = has_left(other);
  const cell *in = next_cell(all.board, other);
  if ((in == NULL || in->tag != round->tag) && involves(&all, all.takes, all.copies, member))
    return BOARD_AWAITS_MEMBER;
  if (left) return involves(&all, all.puts, all.takes, member) ? BOARD_AWAITS_MEMBER : BOARD_UNHINDERED;
  const bool writes = first_unfinished(all.puts, all.takes) < all.takes;
  return writes && unread_cells(other) > 0 ? BOARD_AWAITS_ROOM : BOARD_UNHINDERED;
}
