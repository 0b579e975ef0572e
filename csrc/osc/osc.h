// Updates to a window's memory, atomic for each element among all the processes that map it. Each ends with a
// fence.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "reduce/reduce.h"

#ifdef __cplusplus
extern "C" {
#endif

// These follow the operators of reductions, as in lib/osc/native.ts.
enum { OSC_REPLACE = REDUCE_OPS, OSC_COMPARE_AND_SWAP };

enum { OSC_LINE_BYTES = 64, OSC_GUARDS = 32 };

// What a part starts with, zeroed. As `Header` in lib/osc/native.ts.
typedef struct {
  // Spin locks, each in its line's first word.
  int32_t guards[OSC_GUARDS][OSC_LINE_BYTES / sizeof(int32_t)];
  // How many processes other than the owner update it through these functions.
  int32_t guests;
  // Set once a program other than the owner's has an array on it.
  int32_t exposed;
  // Set while the owner's program cannot run. Whoever clears this or sets `exposed` then passes through the
  // first guard.
  int32_t parked;
} osc_header;

// A part, as one process sees it. The elements lie after the header, in memory that is padded to 8 bytes.
typedef struct {
  // NULL if no other process maps it.
  osc_header *header;
  uint8_t *elements;
  // 0 for the owner, and from 1 for its guests.
  unsigned user;
  unsigned type;
} osc_part;

// One of a list of updates. Its data follows, padded to 8 bytes. The operator is `code` without its low byte.
typedef struct {
  uint32_t code;
  uint32_t bytes;
  double offset;
} osc_update;

// Combines `bytes` of elements into the part. Offsets are in bytes, and already checked.
void osc_accumulate(const osc_part *part, size_t offset, unsigned op, const uint8_t *source, size_t bytes);

// The same for each update of a list, in order.
void osc_accumulate_all(const osc_part *part, const uint8_t *list, size_t bytes);

// Updates one element, and gives what it was. `operands` has the value, and 8 bytes on, the bits that a swap
// expects.
void osc_fetch(const osc_part *part, size_t offset, unsigned op, const uint8_t *operands, uint8_t *before);

#ifdef __cplusplus
}
#endif
