#include "pack/pack.h"

#include <stdbool.h>
#include <string.h>

// So that the direction, and the usual sizes of run, are constants in the loops.
#define SPECIALISED static inline __attribute__((always_inline))

// Through a signed integer, for which x86-64 has an instruction.
static inline size_t whole(double number) { return (size_t)(int64_t)number; }

// For `width` to twice `width` bytes.
SPECIALISED void copy_ends(uint8_t *to, const uint8_t *from, size_t length, size_t width) {
  memcpy(to, from, width);
  memcpy(to + length - width, from + length - width, width);
}

// A call of memcpy costs more than a short run does.
SPECIALISED void move_run(uint8_t *run, uint8_t *flat, size_t length, bool unpack) {
  uint8_t *to = unpack ? run : flat;
  const uint8_t *from = unpack ? flat : run;
  if (__builtin_constant_p(length) || length > 128)
    memcpy(to, from, length);
  else if (length > 64)
    copy_ends(to, from, length, 64);
  else if (length > 32)
    copy_ends(to, from, length, 32);
  else if (length > 16)
    copy_ends(to, from, length, 16);
  else if (length >= 8)
    copy_ends(to, from, length, 8);
  else if (length >= 4)
    copy_ends(to, from, length, 4);
  else if (length >= 2)
    copy_ends(to, from, length, 2);
  else
    *to = *from;
}

SPECIALISED void move_row(uint8_t *row, size_t stride, uint8_t *flat, size_t count, size_t size,
                          bool unpack) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++) move_run(row + i * stride, flat + i * size, size, unpack);
}

// The place of a run of a grid, and its index in each dimension.
static inline size_t grid_place(const double *body, size_t dimensions, size_t run, size_t *indexes) {
  size_t place = 0;
  for (size_t d = 0; d < dimensions; d++) {
    const size_t count = whole(body[2 * d]);
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no count is 0.
    const size_t outer = run < count ? 0 : run / count;
    indexes[d] = run - outer * count;
    place += indexes[d] * whole(body[2 * d + 1]);
    run = outer;
  }
  return place;
}

SPECIALISED void move_equal_runs(const double *layout, uint8_t *base, size_t first, uint8_t *flat,
                                 size_t count, size_t size, bool unpack) {
  const double *body = layout + LAYOUT_BODY;
  const size_t dimensions = whole(layout[LAYOUT_DIMENSIONS]);
  if (dimensions == 0) {
    for (size_t i = 0; i < count; i++) move_run(base + whole(body[first + i]), flat + i * size, size, unpack);
    return;
  }
  size_t indexes[LAYOUT_MAX_DIMENSIONS];
  size_t place = grid_place(body, dimensions, first, indexes);
  const size_t row_runs = whole(body[0]);
  const size_t stride = whole(body[1]);
  for (size_t skipped = indexes[0];; skipped = 0) {
    const size_t runs = row_runs - skipped < count ? row_runs - skipped : count;
    move_row(base + place, stride, flat, runs, size, unpack);
    count -= runs;
    if (count == 0) return;
    flat += runs * size;
    place -= skipped * stride;
    for (size_t d = 1; d < dimensions; d++) {
      const size_t step = whole(body[2 * d + 1]);
      place += step;
      if (++indexes[d] < whole(body[2 * d])) break;
      place -= indexes[d] * step;
      indexes[d] = 0;
    }
  }
}

static inline const double *starts_of(const double *layout) {
  return layout + LAYOUT_BODY + whole(layout[LAYOUT_RUNS]);
}

static size_t find_unequal_run(const double *layout, size_t offset) {
  const double *starts = starts_of(layout);
  size_t low = 0;
  for (size_t high = whole(layout[LAYOUT_RUNS]); high - low > 1;) {
    const size_t middle = low + (high - low) / 2;
    if (whole(starts[middle]) <= offset)
      low = middle;
    else
      high = middle;
  }
  return low;
}

SPECIALISED void move_unequal_runs(const double *layout, uint8_t *base, size_t offset, uint8_t *flat,
                                   size_t length, bool unpack) {
  const double *starts = starts_of(layout);
  const size_t end = offset + length;
  size_t run = find_unequal_run(layout, offset);
  for (size_t within = offset - whole(starts[run]); offset < end; run++, within = 0) {
    const size_t next = whole(starts[run + 1]);
    const size_t size = (next < end ? next : end) - offset;
    move_run(base + whole(layout[LAYOUT_BODY + run]) + within, flat, size, unpack);
    flat += size;
    offset += size;
  }
}

section_run section_run_at(const void *layout, size_t offset) {
  const double *words = layout;
  const size_t size = whole(words[LAYOUT_RUN_BYTES]);
  const size_t run = size == 0 ? find_unequal_run(words, offset) : offset / size;
  const size_t start = size == 0 ? whole(starts_of(words)[run]) : run * size;
  const size_t end = size == 0 ? whole(starts_of(words)[run + 1]) : start + size;
  size_t indexes[LAYOUT_MAX_DIMENSIONS];
  const size_t dimensions = whole(words[LAYOUT_DIMENSIONS]);
  const size_t place = dimensions == 0 ? whole(words[LAYOUT_BODY + run])
                                       : grid_place(words + LAYOUT_BODY, dimensions, run, indexes);
  return (section_run){place + offset - start, end - offset};
}

// Moves no further than the end of the run that holds `offset`, and says how far that was.
static size_t move_part_of_run(const double *layout, uint8_t *base, size_t offset, uint8_t *flat,
                               size_t length, bool unpack) {
  const section_run run = section_run_at(layout, offset);
  const size_t size = run.length < length ? run.length : length;
  move_run(base + run.place, flat, size, unpack);
  return size;
}

SPECIALISED void move_range(const double *layout, uint8_t *base, size_t offset, uint8_t *flat, size_t length,
                            size_t size, bool unpack) {
  size_t done = offset % size == 0 ? 0 : move_part_of_run(layout, base, offset, flat, length, unpack);
  const size_t count = (length - done) / size;
  if (count > 0) move_equal_runs(layout, base, (offset + done) / size, flat + done, count, size, unpack);
  done += count * size;
  if (done < length) move_part_of_run(layout, base, offset + done, flat + done, length - done, unpack);
}

SPECIALISED void move(const double *layout, uint8_t *base, size_t offset, uint8_t *flat, size_t length,
                      bool unpack) {
  if (length == 0) return;
  const size_t size = whole(layout[LAYOUT_RUN_BYTES]);
  if (size == 8)
    move_range(layout, base, offset, flat, length, 8, unpack);
  else if (size == 4)
    move_range(layout, base, offset, flat, length, 4, unpack);
  else if (size == 16)
    move_range(layout, base, offset, flat, length, 16, unpack);
  else if (size == 2)
    move_range(layout, base, offset, flat, length, 2, unpack);
  else if (size == 1)
    move_range(layout, base, offset, flat, length, 1, unpack);
  else if (size != 0)
    move_range(layout, base, offset, flat, length, size, unpack);
  else
    move_unequal_runs(layout, base, offset, flat, length, unpack);
}

void section_pack(const void *layout, const uint8_t *base, size_t offset, uint8_t *flat, size_t length) {
  move(layout, (uint8_t *)base, offset, flat, length, false);
}

void section_unpack(const void *layout, uint8_t *base, size_t offset, const uint8_t *flat, size_t length) {
  move(layout, base, offset, (uint8_t *)flat, length, true);
}
