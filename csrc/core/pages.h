// Zeroed, page-aligned memory.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// NULL when there is no memory.
void *hw_pages_alloc(size_t length);
// Any thread may call this.
void hw_pages_free(void *pages, size_t length);

#ifdef __cplusplus
}
#endif
