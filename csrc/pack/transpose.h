// Copies a box between two arrays whose dimensions lie in different orders.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Strides are in bytes.
typedef struct {
  size_t count, to_stride, from_stride;
} transpose_axis;

// No count is 0. The counts change while it runs.
void transpose(uint8_t *to, const uint8_t *from, transpose_axis *axes, size_t dimensions,
               size_t element_bytes);

#ifdef __cplusplus
}
#endif
