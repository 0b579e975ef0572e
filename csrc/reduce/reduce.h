// Element-wise reductions, with the arithmetic of JavaScript's typed arrays.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// In the order of Node-API's napi_typedarray_type.
typedef enum {
  REDUCE_INT8,
  REDUCE_UINT8,
  REDUCE_UINT8_CLAMPED,
  REDUCE_INT16,
  REDUCE_UINT16,
  REDUCE_INT32,
  REDUCE_UINT32,
  REDUCE_FLOAT32,
  REDUCE_FLOAT64,
  REDUCE_INT64,
  REDUCE_UINT64,
  REDUCE_FLOAT16,
  REDUCE_TYPES
} reduce_type;

// In the order of NAMED_OPS in lib/coll/ops/op.ts.
typedef enum {
  REDUCE_SUM,
  REDUCE_PROD,
  REDUCE_MIN,
  REDUCE_MAX,
  REDUCE_BAND,
  REDUCE_BOR,
  REDUCE_BXOR,
  REDUCE_LAND,
  REDUCE_LOR,
  REDUCE_LXOR,
  REDUCE_OPS
} reduce_op;

// out[i] = left[i] op right[i]. `out` is either input, or apart from both.
typedef void (*reduce_kernel)(void *out, const void *left, const void *right, size_t count);

// NULL where the operator does not apply, as for bitwise ones on floats.
reduce_kernel reduce_kernel_for(unsigned type, unsigned op);

size_t reduce_element_bytes(unsigned type);

#ifdef __cplusplus
}
#endif
