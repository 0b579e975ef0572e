#include "core/pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// A process may have only some 65,000 mappings, so small blocks come from the heap.
#define MAPPED_BYTES ((size_t)128 << 10)
#define HUGE_BYTES ((size_t)2 << 20)

static size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

static size_t whole_pages(size_t length) { return round_up(length > 0 ? length : 1, (size_t)getpagesize()); }

void *hw_pages_alloc(size_t length) {
  size_t size = whole_pages(length);
  if (size < MAPPED_BYTES) {
    void *pages = aligned_alloc((size_t)getpagesize(), size);
    return pages == NULL ? NULL : memset(pages, 0, size);
  }
  size_t slack = size >= HUGE_BYTES ? HUGE_BYTES : 0;
  uint8_t *mapping = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return NULL;
  if (slack == 0) return mapping;
  size_t skipped = round_up((uintptr_t)mapping, HUGE_BYTES) - (uintptr_t)mapping;
  if (skipped > 0) munmap(mapping, skipped);
  munmap(mapping + skipped + size, slack - skipped);
  madvise(mapping + skipped, size, MADV_HUGEPAGE);
  return mapping + skipped;
}

void hw_pages_free(void *pages, size_t length) {
  size_t size = whole_pages(length);
  if (size < MAPPED_BYTES) {
    free(pages);
  } else {
    munmap(pages, size);
  }
}
