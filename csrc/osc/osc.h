// Updates to a window's memory, atomic for each element among all the processes that map it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "reduce/reduce.h"

#ifdef __cplusplus
extern "C" {
#endif

// These follow the operators of reductions, as in lib/osc/native.ts.
enum { OSC_REPLACE = REDUCE_OPS, OSC_COMPARE_AND_SWAP };

// A part starts with this many zeroed bytes, which hold its guards.
enum { OSC_GUARD_BYTES = 2048 };

// Where an update goes. The elements lie after the guards, in memory that is padded to 8 bytes.
typedef struct {
  // NULL if no other process maps the part.
  void *guards;
  uint8_t *target;
  unsigned type;
  unsigned op;
} osc_update;

// target[i] = target[i] op source[i], for `bytes` of elements.
void osc_accumulate(const osc_update *update, const uint8_t *source, size_t bytes);

// Updates one element, and gives what it was. `operands` has the value, and 8 bytes on, the bits that a swap expects.
void osc_fetch(const osc_update *update, const uint8_t *operands, uint8_t *before);

#ifdef __cplusplus
}
#endif
