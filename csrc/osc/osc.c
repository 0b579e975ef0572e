// Integers change by atomic instructions, since a program may use Atomics on them too. It cannot on floats, so those
// change under a guard, a vector at a time.
#include "osc/osc.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum {
  LINE_BYTES = 64,
  GUARDS = OSC_GUARD_BYTES / LINE_BYTES,
  // Each guard covers every so manyth stripe, so that ranks at work on different ranges seldom meet.
  STRIPE_BYTES = 1 << 15,
  SPINS_BEFORE_YIELD = 2000,
  WORD_BYTES = 8,
  BLOCK_WORDS = 64,
};

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static bool is_float(unsigned type) {
  return type == REDUCE_FLOAT16 || type == REDUCE_FLOAT32 || type == REDUCE_FLOAT64;
}

static void combine(const osc_update *update, uint8_t *target, const uint8_t *source, size_t bytes) {
  if (update->op < OSC_REPLACE) {
    reduce_kernel_for(update->type, update->op)(target, target, source,
                                                bytes >> __builtin_ctzl(reduce_element_bytes(update->type)));
  } else if (update->op == OSC_REPLACE || memcmp(target, source + WORD_BYTES, bytes) == 0) {
    memmove(target, source, bytes);
  }
}

static size_t place_of(const osc_update *update, const uint8_t *target) {
  return (size_t)(target - (const uint8_t *)update->guards);
}

static atomic_int *take_guard(const osc_update *update, const uint8_t *target) {
  const size_t index = place_of(update, target) / STRIPE_BYTES % GUARDS;
  atomic_int *guard = (atomic_int *)((uint8_t *)update->guards + index * LINE_BYTES);
  while (atomic_exchange_explicit(guard, 1, memory_order_acquire) != 0) {
    for (int spins = 0; atomic_load_explicit(guard, memory_order_relaxed) != 0;) {
      // The holder may have lost its CPU.
      if (spins < SPINS_BEFORE_YIELD) {
        spins++;
      } else {
        sched_yield();
      }
    }
  }
  return guard;
}

static void drop_guard(atomic_int *guard) { atomic_store_explicit(guard, 0, memory_order_release); }

static void accumulate_floats(const osc_update *update, const uint8_t *source, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    uint8_t *target = update->target + done;
    const size_t size = least(bytes - done, STRIPE_BYTES - place_of(update, target) % STRIPE_BYTES);
    atomic_int *guard = take_guard(update, target);
    combine(update, target, source + done, size);
    drop_guard(guard);
    done += size;
  }
}

// Updates some elements of one aligned word, and gives what the word was.
static uint64_t update_word(const osc_update *update, uint8_t *target, const uint8_t *source, size_t bytes) {
  const size_t skipped = (uintptr_t)target % WORD_BYTES;
  _Atomic uint64_t *word = (_Atomic uint64_t *)(target - skipped);
  // A counter that many ranks share would have them retry.
  if (update->op == REDUCE_SUM && reduce_element_bytes(update->type) == WORD_BYTES)
    return atomic_fetch_add(word, *(const uint64_t *)source);
  uint64_t before = atomic_load_explicit(word, memory_order_relaxed);
  _Alignas(WORD_BYTES) uint8_t changed[WORD_BYTES];
  uint64_t after = 0;
  do {
    memcpy(changed, &before, WORD_BYTES);
    combine(update, changed + skipped, source, bytes);
    memcpy(&after, changed, WORD_BYTES);
  } while (!atomic_compare_exchange_weak(word, &before, after));
  return before;
}

// Works out a block at once, and then swaps each word in. One that has changed meanwhile is done again.
static void update_words(const osc_update *update, uint8_t *target, const uint8_t *source, size_t count) {
  _Atomic uint64_t *words = (_Atomic uint64_t *)target;
  uint64_t before[BLOCK_WORDS], after[BLOCK_WORDS];
  _Alignas(LINE_BYTES) uint8_t changed[sizeof after];
  memcpy(before, target, count * WORD_BYTES);
  memcpy(changed, before, count * WORD_BYTES);
  combine(update, changed, source, count * WORD_BYTES);
  memcpy(after, changed, count * WORD_BYTES);
  for (size_t i = 0; i < count; i++) {
    if (!atomic_compare_exchange_strong_explicit(&words[i], &before[i], after[i], memory_order_relaxed,
                                                 memory_order_relaxed))
      update_word(update, target + i * WORD_BYTES, source + i * WORD_BYTES, WORD_BYTES);
  }
}

static void accumulate_integers(const osc_update *update, const uint8_t *source, size_t bytes) {
  for (size_t done = 0, size = 0; done < bytes; done += size) {
    uint8_t *target = update->target + done;
    const size_t skipped = (uintptr_t)target % WORD_BYTES;
    const size_t words = least((bytes - done) / WORD_BYTES, BLOCK_WORDS);
    if (skipped == 0 && words > 1) {
      size = words * WORD_BYTES;
      update_words(update, target, source + done, words);
    } else {
      size = least(bytes - done, WORD_BYTES - skipped);
      update_word(update, target, source + done, size);
    }
  }
}

void osc_accumulate(const osc_update *update, const uint8_t *source, size_t bytes) {
  if (update->guards == NULL) {
    combine(update, update->target, source, bytes);
  } else if (is_float(update->type)) {
    accumulate_floats(update, source, bytes);
  } else {
    accumulate_integers(update, source, bytes);
  }
}

void osc_fetch(const osc_update *update, const uint8_t *operands, uint8_t *before) {
  const size_t bytes = reduce_element_bytes(update->type);
  if (update->guards != NULL && !is_float(update->type)) {
    const uint64_t word = update_word(update, update->target, operands, bytes);
    memcpy(before, (const uint8_t *)&word + (uintptr_t)update->target % WORD_BYTES, bytes);
    return;
  }
  atomic_int *guard = update->guards == NULL ? NULL : take_guard(update, update->target);
  memcpy(before, update->target, bytes);
  combine(update, update->target, operands, bytes);
  if (guard != NULL) drop_guard(guard);
}
