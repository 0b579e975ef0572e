#include "core/crc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#if defined(__x86_64__)
#include <nmmintrin.h>
#define WITH_INSTRUCTION __attribute__((target("sse4.2")))
#define STEP_WORD(crc, word) _mm_crc32_u64(crc, word)
#define STEP_BYTE(crc, byte) _mm_crc32_u8(crc, byte)
#define CPU_HAS_INSTRUCTION() __builtin_cpu_supports("sse4.2")
#elif defined(__aarch64__)
#include <sys/auxv.h>
#ifdef __clang__
#define WITH_INSTRUCTION __attribute__((target("crc")))
#define STEP_WORD(crc, word) __builtin_arm_crc32cd((uint32_t)(crc), word)
#define STEP_BYTE(crc, byte) __builtin_arm_crc32cb(crc, byte)
#else
#include <arm_acle.h>
#define WITH_INSTRUCTION __attribute__((target("+crc")))
#define STEP_WORD(crc, word) __crc32cd((uint32_t)(crc), word)
#define STEP_BYTE(crc, byte) __crc32cb(crc, byte)
#endif
#define CPU_HAS_INSTRUCTION() ((getauxval(AT_HWCAP) & HWCAP_CRC32) != 0)
#else
#error "Hawser runs on x86-64 and arm64"
#endif

#define POLYNOMIAL 0x82f63b78u
#define STREAM_BYTES ((size_t)512)
// Below this, ISA-L's set-up costs more than its folding saves.
#define ISAL_MIN_BYTES 256
// ISA-L takes its length as an int.
#define ISAL_MAX_BYTES ((size_t)1 << 30)

static pthread_once_t once = PTHREAD_ONCE_INIT;
static enum hw_crc_method best;
static unsigned (*isal)(const unsigned char *bytes, int length, unsigned crc);
// At [k][b]: the sum of the byte b followed by k zeros.
static uint32_t byte_table[8][256];
// What each byte of a sum becomes after STREAM_BYTES zeros.
static uint32_t skip_table[4][256];

static uint64_t word_at(const uint8_t *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

static uint32_t by_table(uint32_t crc, const uint8_t *bytes, size_t length) {
  for (; length >= 8; bytes += 8, length -= 8) {
    uint64_t word = word_at(bytes) ^ crc;
    crc = byte_table[7][word & 0xff] ^ byte_table[6][(word >> 8) & 0xff] ^
          byte_table[5][(word >> 16) & 0xff] ^ byte_table[4][(word >> 24) & 0xff] ^
          byte_table[3][(word >> 32) & 0xff] ^ byte_table[2][(word >> 40) & 0xff] ^
          byte_table[1][(word >> 48) & 0xff] ^ byte_table[0][word >> 56];
  }
  for (; length > 0; bytes++, length--) crc = byte_table[0][(crc ^ *bytes) & 0xff] ^ (crc >> 8);
  return crc;
}

static uint32_t skip_stream(uint64_t crc) {
  return skip_table[0][crc & 0xff] ^ skip_table[1][(crc >> 8) & 0xff] ^ skip_table[2][(crc >> 16) & 0xff] ^
         skip_table[3][(crc >> 24) & 0xff];
}

// The instruction takes three cycles and can start every cycle, so three independent streams keep it busy.
WITH_INSTRUCTION static uint32_t by_instruction(uint32_t crc, const uint8_t *bytes, size_t length) {
  for (; length >= 3 * STREAM_BYTES; bytes += 3 * STREAM_BYTES, length -= 3 * STREAM_BYTES) {
    uint64_t first = crc, second = 0, third = 0;
    for (size_t i = 0; i < STREAM_BYTES; i += 8) {
      first = STEP_WORD(first, word_at(bytes + i));
      second = STEP_WORD(second, word_at(bytes + STREAM_BYTES + i));
      third = STEP_WORD(third, word_at(bytes + 2 * STREAM_BYTES + i));
    }
    crc = skip_stream(skip_stream(first) ^ second) ^ (uint32_t)third;
  }
  for (; length >= 8; bytes += 8, length -= 8) crc = (uint32_t)STEP_WORD(crc, word_at(bytes));
  for (; length > 0; bytes++, length--) crc = STEP_BYTE(crc, *bytes);
  return crc;
}

static uint32_t by_isal(uint32_t crc, const uint8_t *bytes, size_t length) {
  for (; length > ISAL_MAX_BYTES; bytes += ISAL_MAX_BYTES, length -= ISAL_MAX_BYTES) {
    crc = isal(bytes, (int)ISAL_MAX_BYTES, crc);
  }
  return isal(bytes, (int)length, crc);
}

static void fill_tables(void) {
  static const uint8_t zeros[STREAM_BYTES];
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (int place = 0; place < 8; place++) {
      for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ ((crc & 1) ? POLYNOMIAL : 0);
      byte_table[place][byte] = crc;
    }
  }
  // Skipping is linear, so the images of single bits give the rest.
  for (unsigned place = 0; place < 4; place++) {
    for (uint32_t bit = 1; bit < 256; bit *= 2) {
      uint32_t image = by_table(bit << (8 * place), zeros, STREAM_BYTES);
      for (uint32_t low = 0; low < bit; low++) skip_table[place][bit + low] = skip_table[place][low] ^ image;
    }
  }
}

static void choose(void) {
  fill_tables();
  best = HW_CRC_TABLE;
  if (!CPU_HAS_INSTRUCTION()) return;
  void *library = dlopen("libisal.so.2", RTLD_NOW | RTLD_LOCAL);
  if (library != NULL) *(void **)&isal = dlsym(library, "crc32_iscsi");
  best = isal != NULL ? HW_CRC_ISAL : HW_CRC_INSTRUCTION;
}

enum hw_crc_method hw_crc_best(void) {
  pthread_once(&once, choose);
  return best;
}

uint32_t hw_crc32c_by(enum hw_crc_method method, uint32_t seed, const void *bytes, size_t length) {
  if (method == HW_CRC_TABLE) return ~by_table(~seed, bytes, length);
  if (method == HW_CRC_ISAL && length >= ISAL_MIN_BYTES) return ~by_isal(~seed, bytes, length);
  return ~by_instruction(~seed, bytes, length);
}

uint32_t hw_crc32c(uint32_t seed, const void *bytes, size_t length) {
  return hw_crc32c_by(hw_crc_best(), seed, bytes, length);
}
