// CRC-32C (Castagnoli), by the fastest means that this machine has.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum hw_crc_method { HW_CRC_ISAL, HW_CRC_INSTRUCTION, HW_CRC_TABLE };

// `seed` is 0, or the sum of the bytes that come before these.
uint32_t hw_crc32c(uint32_t seed, const void *bytes, size_t length);

// The best method available, which hw_crc32c uses. Every later one in the enum is available too.
enum hw_crc_method hw_crc_best(void);
uint32_t hw_crc32c_by(enum hw_crc_method method, uint32_t seed, const void *bytes, size_t length);

#ifdef __cplusplus
}
#endif
