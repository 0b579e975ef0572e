// Rank 0's accesses to rank 1's part of a window. hawser/windows.js describes their data.
#include "peer.h"

#define EACH_SLOT(slot) for (struct slot *slot = slots; slot < slots + turn.slots; slot++)

enum { TARGET = 1, TERMS = 5, FLOAT_WHOLE_NUMBERS = 1 << 24 };

// By the letter of their type. Each lasts as long as the job, in one epoch.
static struct window {
  MPI_Win handle;
  uint8_t *local;
} windows[128];

static struct slot {
  MPI_Win window;
  MPI_Datatype type;
  MPI_Aint offset;
  int count;
  uint8_t *bytes;
  const uint8_t *expected;
  uint64_t one, before;
} slots[MAX_SLOTS];

static MPI_Op op;
static int last;
static long steps_taken;

static const struct window *window_of(char letter) {
  struct window *window = &windows[(int)letter];
  if (window->local) return window;
  MPI_Win_allocate(2 * max_bytes, bytes_of(type_of(letter)), MPI_INFO_NULL, WORLD, &window->local,
                   &window->handle);
  MPI_Win_lock_all(0, window->handle);
  return window;
}

void free_windows(void) {
  for (struct window *window = windows; window < windows + 128; window++) {
    if (!window->local) continue;
    MPI_Win_unlock_all(window->handle);
    MPI_Win_free(&window->handle);
  }
}

// Writes what `count` updates of zero by each of the first `terms` terms leave, and gives its bytes.
static int updated(void *into, MPI_Datatype type, MPI_Op by, int terms, long count) {
  long sums = type == MPI_FLOAT && count > FLOAT_WHOLE_NUMBERS ? FLOAT_WHOLE_NUMBERS : count;
  long times = by == MPI_SUM ? sums : by == MPI_MAX ? 1 : count % 2;
  for (int term = 0; term < terms; term++) set_element(into, term, type, times << term);
  return terms * bytes_of(type);
}

static void make_slots(void (*fill)(struct slot *)) {
  op = op_of(turn.op);
  last = turn.bytes - 1;
  steps_taken = 0;
  EACH_SLOT(slot) {
    int index = (int)(slot - slots);
    char letter = turn.content[index % strlen(turn.content)];
    const struct window *window = window_of(letter);
    long at = turn.shape[0] + 8L * index * ((turn.bytes + 7) / 8);
    slot->window = window->handle;
    slot->type = type_of(letter);
    slot->offset = at / bytes_of(slot->type);
    slot->count = turn.bytes / bytes_of(slot->type);
    slot->bytes = rank == TARGET ? window->local + at : allocate(turn.bytes);
    slot->expected = pattern_of(0, index);
    set_element(&slot->one, 0, slot->type, 1);
    fill(slot);
    MPI_Win_sync(slot->window);
  }
}

static inline void take_steps(long steps, void (*access)(struct slot *, long left)) {
  steps_taken += steps;
  for (long left = rank == TARGET ? -1 : steps - 1; left >= 0; left--) EACH_SLOT(slot) access(slot, left);
  MPI_Barrier(WORLD);
}

static void check_slots(void (*run)(long steps), void (*check)(struct slot *)) {
  if (steps_taken % 2 == 0) run(1);
  EACH_SLOT(slot) {
    MPI_Win_sync(slot->window);
    check(slot);
  }
}

static void fill_if(bool is_source, struct slot *slot) {
  if (is_source)
    memcpy(slot->bytes, slot->expected, turn.bytes);
  else
    memset(slot->bytes, UNWRITTEN, turn.bytes);
}

static void check_copy(struct slot *slot) { expect(memcmp(slot->bytes, slot->expected, turn.bytes) == 0); }

static void fill_put(struct slot *slot) { fill_if(rank != TARGET, slot); }

static inline void put(struct slot *slot, long left) {
  slot->bytes[last] = slot->expected[last] + left;
  MPI_Put(slot->bytes, slot->count, slot->type, TARGET, slot->offset, slot->count, slot->type, slot->window);
  MPI_Win_flush(TARGET, slot->window);
}

static void fill_get(struct slot *slot) { fill_if(rank == TARGET, slot); }

static inline void get(struct slot *slot, long left) {
  slot->bytes[last] = UNWRITTEN;
  MPI_Get(slot->bytes, slot->count, slot->type, TARGET, slot->offset, slot->count, slot->type, slot->window);
  MPI_Win_flush(TARGET, slot->window);
  expect(slot->bytes[last] == slot->expected[last]);
}

static void fill_zeros(struct slot *slot) { memset(slot->bytes, 0, turn.bytes); }

static void fill_terms(struct slot *slot) {
  uint64_t period[TERMS];
  if (rank == TARGET)
    fill_zeros(slot);
  else
    repeat(slot->bytes, turn.bytes, period, updated(period, slot->type, MPI_SUM, TERMS, 1));
}

static inline void accumulate(struct slot *slot, long left) {
  MPI_Accumulate(slot->bytes, slot->count, slot->type, TARGET, slot->offset, slot->count, slot->type, op,
                 slot->window);
  MPI_Win_flush(TARGET, slot->window);
}

static void check_updates(struct slot *slot) {
  uint64_t period[TERMS];
  if (rank == TARGET)
    expect_repeats(slot->bytes, turn.bytes, period, updated(period, slot->type, op, TERMS, steps_taken));
}

static inline void fetch_and_op(struct slot *slot, long left) {
  MPI_Fetch_and_op(&slot->one, &slot->before, slot->type, TARGET, slot->offset, MPI_SUM, slot->window);
  MPI_Win_flush(TARGET, slot->window);
}

static void check_counter(struct slot *slot) {
  uint64_t count;
  updated(&count, slot->type, MPI_SUM, 1, steps_taken - (rank != TARGET));
  expect(memcmp(rank == TARGET ? (void *)slot->bytes : &slot->before, &count, turn.bytes) == 0);
}

// Each access gets a loop of its own, with no call through a pointer.
#define PATTERN(access, fill, check)                                  \
  static void prepare_##access(void) { make_slots(fill); }            \
  static void run_##access(long steps) { take_steps(steps, access); } \
  static void check_##access(void) { check_slots(run_##access, check); }

PATTERN(put, fill_put, check_copy)
PATTERN(get, fill_get, check_copy)
PATTERN(accumulate, fill_terms, check_updates)
PATTERN(fetch_and_op, fill_zeros, check_counter)

const struct pattern *find_access(void) {
  static const struct pattern patterns[] = {
      {"put", prepare_put, run_put, check_put},
      {"get", prepare_get, run_get, check_get},
      {"accumulate", prepare_accumulate, run_accumulate, check_accumulate},
      {"fetchAndOp", prepare_fetch_and_op, run_fetch_and_op, check_fetch_and_op},
      {0},
  };
  return find_among(patterns);
}
