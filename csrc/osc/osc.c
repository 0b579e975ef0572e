// Floats change under the guard of their stripe, a vector at a time.
//
// Programs may use Atomics on integers, so those change by atomic instructions, which take 30 times as long.
// Each user holds a guard of its own meanwhile. So one that holds them all, while no program can run Atomics,
// may use vectors too.
#include "osc/osc.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum {
  // Each guard covers every so manyth stripe, so that ranks at work on different ranges seldom meet.
  STRIPE_BYTES = 1 << 15,
  SPINS_BEFORE_YIELD = 2000,
  WORD_BYTES = 8,
  PAIR_BYTES = 16,
  BLOCK_PAIRS = 32,
  UPDATES_AHEAD = 24,
};

__extension__ typedef unsigned __int128 pair;

#if defined(__x86_64__)
#define SWAPS_PAIRS __attribute__((target("cx16")))
#else
#define SWAPS_PAIRS
#endif

typedef struct {
  uint8_t *target;
  // NULL unless the operator is a reduction's.
  reduce_kernel kernel;
  // The logarithm of an element's size.
  unsigned shift;
  unsigned op;
} change;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static bool is_float(unsigned type) {
  return type == REDUCE_FLOAT16 || type == REDUCE_FLOAT32 || type == REDUCE_FLOAT64;
}

static int32_t load(const int32_t *word) { return __atomic_load_n(word, __ATOMIC_SEQ_CST); }

static void take_guard(osc_header *header, size_t index) {
  int32_t *guard = header->guards[index % OSC_GUARDS];
  while (__atomic_exchange_n(guard, 1, __ATOMIC_SEQ_CST) != 0) {
    for (int spins = 0; load(guard) != 0;) {
      // The holder may have lost its CPU.
      if (spins < SPINS_BEFORE_YIELD) {
        spins++;
      } else {
        sched_yield();
      }
    }
  }
}

static void drop_guard(osc_header *header, size_t index) {
  __atomic_store_n(header->guards[index % OSC_GUARDS], 0, __ATOMIC_RELEASE);
}

// What the process does next must not overtake an update.
static void finish(bool was_atomic) {
#if defined(__x86_64__)
  // A locked instruction is a fence.
  if (was_atomic) return;
#endif
  (void)was_atomic;
  atomic_thread_fence(memory_order_seq_cst);
}

static change change_of(const osc_part *part, size_t offset, unsigned op) {
  const unsigned shift = (unsigned)__builtin_ctzl(reduce_element_bytes(part->type));
  return (change){part->elements + offset, reduce_kernel_for(part->type, op), shift, op};
}

static change moved(change to, uint8_t *target) { return (change){target, to.kernel, to.shift, to.op}; }

static inline void combine(change to, const uint8_t *source, size_t bytes) {
  if (to.kernel != NULL) {
    to.kernel(to.target, to.target, source, bytes >> to.shift);
  } else if (to.op == OSC_REPLACE || memcmp(to.target, source + WORD_BYTES, bytes) == 0) {
    memmove(to.target, source, bytes);
  }
}

// Updates some elements of one aligned word, and gives what the word was.
static uint64_t update_word(change to, const uint8_t *source, size_t bytes) {
  const size_t skipped = (uintptr_t)to.target % WORD_BYTES;
  _Atomic uint64_t *word = (_Atomic uint64_t *)(to.target - skipped);
  // A counter that many ranks share would have them retry.
  if (to.op == REDUCE_SUM && 1U << to.shift == WORD_BYTES)
    return atomic_fetch_add(word, *(const uint64_t *)source);
  uint64_t before = atomic_load_explicit(word, memory_order_relaxed);
  _Alignas(WORD_BYTES) uint8_t changed[WORD_BYTES];
  uint64_t after = 0;
  do {
    memcpy(changed, &before, WORD_BYTES);
    combine(moved(to, changed + skipped), source, bytes);
    memcpy(&after, changed, WORD_BYTES);
  } while (!atomic_compare_exchange_weak(word, &before, after));
  return before;
}

// Works out a block at once, and then swaps each pair of words in. One that has changed meanwhile is done
// again.
SWAPS_PAIRS static void update_pairs(change to, const uint8_t *source, size_t count) {
  _Alignas(OSC_LINE_BYTES) uint8_t old[BLOCK_PAIRS * PAIR_BYTES], changed[sizeof old];
  memcpy(old, to.target, count * PAIR_BYTES);
  memcpy(changed, old, count * PAIR_BYTES);
  combine(moved(to, changed), source, count * PAIR_BYTES);
  for (size_t at = 0; at < count * PAIR_BYTES; at += PAIR_BYTES) {
    pair before = 0, after = 0;
    memcpy(&before, old + at, PAIR_BYTES);
    memcpy(&after, changed + at, PAIR_BYTES);
    if (before == after || __sync_bool_compare_and_swap((pair *)(to.target + at), before, after)) continue;
    for (size_t word = at; word < at + PAIR_BYTES; word += WORD_BYTES)
      update_word(moved(to, to.target + word), source + word, WORD_BYTES);
  }
}

static void combine_atomically(change to, const uint8_t *source, size_t bytes) {
  for (size_t done = 0, size = 0; done < bytes; done += size) {
    const change next = moved(to, to.target + done);
    size = least((bytes - done) / PAIR_BYTES, BLOCK_PAIRS) * PAIR_BYTES;
    if (size > 0 && (uintptr_t)next.target % PAIR_BYTES == 0) {
      update_pairs(next, source + done, size / PAIR_BYTES);
    } else {
      size = least(bytes - done, WORD_BYTES - (uintptr_t)next.target % WORD_BYTES);
      update_word(next, source + done, size);
    }
  }
}

static bool no_program_runs(const osc_part *part) {
  return load(&part->header->exposed) == 0 && (part->user == 0 || load(&part->header->parked) != 0);
}

// Readies some integers for change. Gives how many guards it took to be alone with them, or 0 if it has only
// its own.
static size_t enter(const osc_part *part, size_t bytes) {
  const size_t users = least((size_t)load(&part->header->guests) + 1, OSC_GUARDS);
  if (bytes >= (users - 1) * 2 * PAIR_BYTES && no_program_runs(part)) {
    for (size_t i = 0; i < users; i++) take_guard(part->header, i);
    if (no_program_runs(part)) return users;
    for (size_t i = 0; i < users; i++) drop_guard(part->header, i);
  }
  take_guard(part->header, part->user);
  return 0;
}

static inline void combine_entered(size_t taken, change to, const uint8_t *source, size_t bytes) {
  if (taken > 0) {
    combine(to, source, bytes);
  } else {
    combine_atomically(to, source, bytes);
  }
}

static void leave(const osc_part *part, size_t taken) {
  if (taken == 0) drop_guard(part->header, part->user);
  for (size_t i = 0; i < taken; i++) drop_guard(part->header, i);
}

// Whether nothing else can change an element at the same moment.
static bool is_private(const osc_part *part) {
  return part->header == NULL || (is_float(part->type) && load(&part->header->guests) == 0);
}

void osc_accumulate(const osc_part *part, size_t offset, unsigned op, const uint8_t *source, size_t bytes) {
  change to = change_of(part, offset, op);
  if (is_private(part)) {
    combine(to, source, bytes);
    finish(false);
    return;
  }
  size_t taken = 1;
  for (size_t done = 0, size = 0; done < bytes; done += size, to.target += size) {
    const size_t stripe = (offset + done) / STRIPE_BYTES;
    size = least(bytes - done, (stripe + 1) * STRIPE_BYTES - offset - done);
    if (is_float(part->type)) {
      take_guard(part->header, stripe);
      combine(to, source + done, size);
      drop_guard(part->header, stripe);
    } else {
      taken = enter(part, size);
      combine_entered(taken, to, source + done, size);
      leave(part, taken);
    }
  }
  finish(taken == 0 && bytes <= WORD_BYTES);
}

static const osc_update *after(const osc_update *update) {
  return (const osc_update *)((const uint64_t *)(update + 1) +
                              ((size_t)update->bytes + WORD_BYTES - 1) / WORD_BYTES);
}

static size_t offset_of(const osc_update *update) { return (size_t)(int64_t)update->offset; }

void osc_accumulate_all(const osc_part *part, const uint8_t *list, size_t bytes) {
  const osc_update *update = (const osc_update *)list, *end = (const osc_update *)(list + bytes),
                   *ahead = update;
  const bool is_plain = is_private(part), is_entered = !is_plain && !is_float(part->type);
  const size_t taken = is_entered ? enter(part, bytes) : is_plain;
  change to = change_of(part, 0, OSC_REPLACE);
  for (size_t fetched = 0; update < end; update = after(update), fetched--) {
    for (; fetched < UPDATES_AHEAD && ahead < end; ahead = after(ahead), fetched++)
      __builtin_prefetch(part->elements + offset_of(ahead), 1);
    const uint8_t *source = (const uint8_t *)(update + 1);
    if (update->code >> 8 != to.op) to = change_of(part, 0, update->code >> 8);
    if (is_plain || is_entered) {
      combine_entered(taken, moved(to, part->elements + offset_of(update)), source, update->bytes);
    } else {
      osc_accumulate(part, offset_of(update), to.op, source, update->bytes);
    }
  }
  if (is_entered) leave(part, taken);
  finish(false);
}

void osc_fetch(const osc_part *part, size_t offset, unsigned op, const uint8_t *operands, uint8_t *before) {
  const change to = change_of(part, offset, op);
  const size_t bytes = (size_t)1 << to.shift;
  const bool guarded = !is_private(part);
  const size_t guard = is_float(part->type) ? offset / STRIPE_BYTES : part->user;
  if (guarded) take_guard(part->header, guard);
  if (guarded && !is_float(part->type)) {
    const uint64_t word = update_word(to, operands, bytes);
    memcpy(before, (const uint8_t *)&word + offset % WORD_BYTES, bytes);
  } else {
    memcpy(before, to.target, bytes);
    combine(to, operands, bytes);
  }
  if (guarded) drop_guard(part->header, guard);
  finish(guarded && !is_float(part->type));
}
