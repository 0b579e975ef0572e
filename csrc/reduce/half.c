#include "reduce/half.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#include <stdbool.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

typedef union {
  float value;
  uint32_t bits;
} single;

enum {
  EXTRA_BITS = 23 - 10,
  EXTRA_BIAS = (127 - 15) << 23,
  HALF_INFINITY = 0x7c00,
  HALF_LEAST_NORMAL = 0x0400,
  HALF_NAN = 0x7e00,
};

static float widen_one(uint16_t half) {
  const uint32_t size = half & 0x7fffU;
  single result = {.bits = (size << EXTRA_BITS) + EXTRA_BIAS};
  if (size >= HALF_INFINITY) result.bits += EXTRA_BIAS;
  if (size < HALF_LEAST_NORMAL) result.value = (float)size * 0x1p-24F;
  result.bits |= (half & 0x8000U) << 16;
  return result.value;
}

static uint16_t narrow_size(single size) {
  if (size.value != size.value) return HALF_NAN;
  if (size.value >= 0x1p16F) return HALF_INFINITY;
  // Beside 0.5, floats are as far apart as subnormal halves are, so the addition does the rounding.
  if (size.value < 0x1p-14F) return (uint16_t)(single){.value = size.value + 0.5F}.bits;
  const uint32_t odd = (size.bits >> EXTRA_BITS) & 1;
  return (uint16_t)((size.bits - EXTRA_BIAS + (1U << (EXTRA_BITS - 1)) - 1 + odd) >> EXTRA_BITS);
}

static uint16_t narrow_one(float value) {
  const uint32_t bits = (single){.value = value}.bits;
  return (uint16_t)(((bits >> 16) & 0x8000U) | narrow_size((single){.bits = bits & 0x7fffffffU}));
}

// The two below convert whole vectors, if the CPU can, and give the count of elements done.
#if defined(__x86_64__)
static bool has_f16c;

// Older compilers' __builtin_cpu_supports does not know F16C. Its AVX says that the kernel saves the
// registers.
__attribute__((constructor)) static void detect_f16c(void) {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __builtin_cpu_init();
  has_f16c = __builtin_cpu_supports("avx") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C) != 0;
}
#define HAS_VECTORS has_f16c

__attribute__((target("avx,f16c"))) static size_t widen_vectors(float *to, const uint16_t *from,
                                                                size_t count) {
  size_t i = 0;
  for (; i + 8 <= count; i += 8)
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + i))));
  return i;
}

__attribute__((target("avx,f16c"))) static size_t narrow_vectors(uint16_t *to, const float *from,
                                                                 size_t count) {
  size_t i = 0;
  for (; i + 8 <= count; i += 8)
    _mm_storeu_si128((void *)(to + i), _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  return i;
}
#elif defined(__aarch64__)
#define HAS_VECTORS 1

static size_t widen_vectors(float *to, const uint16_t *from, size_t count) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) vst1q_f32(to + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from + i))));
  return i;
}

static size_t narrow_vectors(uint16_t *to, const float *from, size_t count) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) vst1_u16(to + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(from + i))));
  return i;
}
#endif

void half_widen(float *to, const uint16_t *from, size_t count) {
  size_t i = 0;
#ifdef HAS_VECTORS
  if (HAS_VECTORS) i = widen_vectors(to, from, count);
#endif
  for (; i < count; i++) to[i] = widen_one(from[i]);
}

void half_narrow(uint16_t *to, const float *from, size_t count) {
  size_t i = 0;
#ifdef HAS_VECTORS
  if (HAS_VECTORS) i = narrow_vectors(to, from, count);
#endif
  for (; i < count; i++) to[i] = narrow_one(from[i]);
}
