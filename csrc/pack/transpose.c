#include "pack/transpose.h"

#include <string.h>

// A block of this size stays in the nearest cache at both ends.
#define BLOCK_BYTES 4096

static inline __attribute__((always_inline)) void copy_plane(uint8_t *to, const uint8_t *from,
                                                             transpose_axis outer, transpose_axis inner,
                                                             size_t size) {
  for (size_t i = 0; i < outer.count; i++, to += outer.to_stride, from += outer.from_stride) {
#pragma GCC unroll 4
    for (size_t j = 0; j < inner.count; j++)
      memcpy(to + j * inner.to_stride, from + j * inner.from_stride, size);
  }
}

static void copy_block(uint8_t *to, const uint8_t *from, transpose_axis outer, transpose_axis inner,
                       size_t size) {
  if (size == 8)
    copy_plane(to, from, outer, inner, 8);
  else if (size == 4)
    copy_plane(to, from, outer, inner, 4);
  else if (size == 16)
    copy_plane(to, from, outer, inner, 16);
  else if (size == 2)
    copy_plane(to, from, outer, inner, 2);
  else if (size == 1)
    copy_plane(to, from, outer, inner, 1);
  else
    copy_plane(to, from, outer, inner, size);
}

// How far an axis reaches, at the end where its elements lie closer.
static size_t reach_of(transpose_axis axis) {
  return axis.count * (axis.to_stride < axis.from_stride ? axis.to_stride : axis.from_stride);
}

// Halves the axis of greatest reach, until what is left is a small plane.
// NOLINTNEXTLINE(misc-no-recursion): each level halves the box.
void transpose(uint8_t *to, const uint8_t *from, transpose_axis *axes, size_t dimensions,
               size_t element_bytes) {
  transpose_axis outer = {.count = 1}, inner = outer, *widest = NULL;
  size_t bytes = element_bytes, varying = 0;
  for (transpose_axis *axis = axes; axis < axes + dimensions; axis++) {
    if (axis->count == 1) continue;
    varying++;
    bytes *= axis->count;
    outer = inner;
    inner = *axis;
    if (widest == NULL || reach_of(*axis) > reach_of(*widest)) widest = axis;
  }
  if (widest == NULL || (varying <= 2 && bytes <= BLOCK_BYTES)) {
    copy_block(to, from, outer, inner, element_bytes);
    return;
  }
  const size_t count = widest->count, half = count / 2;
  widest->count = half;
  transpose(to, from, axes, dimensions, element_bytes);
  widest->count = count - half;
  transpose(to + half * widest->to_stride, from + half * widest->from_stride, axes, dimensions,
            element_bytes);
  widest->count = count;
}
