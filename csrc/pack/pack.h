// Copies between a section of an array and its packed form, in which its runs lie end to end.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A layout is an array of doubles that hold whole numbers, as lib/data/layout.ts writes it. Sizes are in
// bytes, places count from the section's lowest byte, and no run is empty.
enum {
  // 0 if the runs are listed.
  LAYOUT_DIMENSIONS,
  LAYOUT_RUNS,
  // 0 if they differ, which only listed runs may.
  LAYOUT_RUN_BYTES,
  // Not read here.
  LAYOUT_OVERLAP,
  // A count and a stride for each dimension, innermost first. Or each listed run's place, and then, if their
  // lengths differ, the offset in the packed form at which each starts, and at which the last ends.
  LAYOUT_BODY
};

enum { LAYOUT_MAX_DIMENSIONS = 53 };

// Each moves `length` bytes, which start anywhere in the packed form, at `offset`, and end within it.
void section_pack(const void *layout, const uint8_t *base, size_t offset, uint8_t *flat, size_t length);
void section_unpack(const void *layout, uint8_t *base, size_t offset, const uint8_t *flat, size_t length);

typedef struct {
  size_t place;
  size_t length;
} section_run;

// What is left of a run, from the byte that is at `offset` in the packed form.
section_run section_run_at(const void *layout, size_t offset);

#ifdef __cplusplus
}
#endif
