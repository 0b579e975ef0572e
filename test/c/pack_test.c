#include "pack/pack.h"

#undef NDEBUG
#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RUNS = 216, MOST_RUN_BYTES = 140 };

// A layout, and the place of each byte of its packed form.
typedef struct {
  double layout[LAYOUT_BODY + 2 * MOST_RUNS + 1];
  size_t places[MOST_RUNS * MOST_RUN_BYTES];
  size_t length, extent;
} model;

static size_t below(size_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (state >> 33) % limit;
}

static void add_run(model *m, size_t place, size_t size) {
  for (size_t i = 0; i < size; i++) m->places[m->length++] = place + i;
  if (place + size > m->extent) m->extent = place + size;
}

static void make_grid(model *m, size_t size) {
  const size_t dimensions = 1 + below(3);
  add_run(m, 0, size);
  for (size_t d = 0; d < dimensions; d++) {
    const size_t count = 2 + below(5), stride = m->extent + below(9), inner = m->length;
    for (size_t i = inner; i < count * inner; i++) add_run(m, m->places[i - inner] + stride, 1);
    m->layout[LAYOUT_BODY + 2 * d] = (double)count;
    m->layout[LAYOUT_BODY + 2 * d + 1] = (double)stride;
  }
  m->layout[LAYOUT_DIMENSIONS] = (double)dimensions;
}

// In an order that is neither rising nor falling. A `size` of 0 makes them unequal.
static void make_list(model *m, size_t size) {
  const size_t runs = 2 + below(28);
  for (size_t run = 0; run < runs; run++) {
    const size_t place = run * 12 % 31 * MOST_RUN_BYTES;
    add_run(m, place, size > 0 ? size : 1 + below(MOST_RUN_BYTES));
    m->layout[LAYOUT_BODY + run] = (double)place;
    m->layout[LAYOUT_BODY + runs + run + 1] = (double)m->length;
  }
  m->layout[LAYOUT_RUNS] = (double)runs;
}

// Each block is no longer than it must be, so that a stray access shows.
static void check_range(const model *m, size_t offset, size_t length) {
  uint8_t *source = malloc(m->extent), *target = calloc(m->extent, 1), *flat = malloc(length);
  for (size_t i = 0; i < m->extent; i++) source[i] = (uint8_t)(1 + i % 251);
  section_pack(m->layout, source, offset, flat, length);
  section_unpack(m->layout, target, offset, flat, length);
  for (size_t i = 0; i < length; i++) {
    const size_t place = m->places[offset + i];
    assert(flat[i] == source[place] && target[place] == source[place]);
    target[place] = 0;
  }
  for (size_t i = 0; i < m->extent; i++) assert(target[i] == 0);
  const section_run run = section_run_at(m->layout, offset);
  assert(run.length > 0 && run.place == m->places[offset]);
  assert(m->places[offset + run.length - 1] == run.place + run.length - 1);
  free(flat);
  free(target);
  free(source);
}

int main(void) {
  static model m;
  for (size_t size = 0; size <= MOST_RUN_BYTES; size++) {
    for (int trial = 0; trial < (size <= 16 ? 40 : 6); trial++) {
      memset(&m, 0, sizeof m);
      m.layout[LAYOUT_RUN_BYTES] = (double)size;
      if (size > 0 && trial % 2 == 0)
        make_grid(&m, size);
      else
        make_list(&m, size);
      check_range(&m, 0, m.length);
      for (int range = 0; range < 4; range++) {
        const size_t offset = below(m.length);
        check_range(&m, offset, below(m.length - offset + 1));
      }
    }
  }
}
