// No kernel reads the floating-point flags, and GCC vectorises their comparisons only when told so.
#if !defined(__clang__)
#pragma GCC optimize("no-trapping-math")
#endif

#include "reduce/reduce.h"

#include <math.h>
#include <stdint.h>

#include "reduce/half.h"

// An input may be the output, which would fail the compiler's own test for overlap.
#if defined(__clang__)
#define INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define KERNEL(name, T, result)                                                                   \
  WIDEST_VECTORS static void name(void *out, const void *left, const void *right, size_t count) { \
    INDEPENDENT_ITERATIONS for (size_t i = 0; i < count; i++) {                                   \
      const T a = ((const T *)left)[i];                                                           \
      const T b = ((const T *)right)[i];                                                          \
      ((T *)out)[i] = (T)(result);                                                                \
    }                                                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define ORDER_KERNELS(name, T)         \
  KERNEL(name##_min, T, a < b ? a : b) \
  KERNEL(name##_max, T, a < b ? b : a)

#define LOGIC_KERNELS(name, T)                \
  KERNEL(name##_land, T, (a != 0) & (b != 0)) \
  KERNEL(name##_lor, T, (a != 0) | (b != 0))  \
  KERNEL(name##_lxor, T, (a != 0) ^ (b != 0))

// Arithmetic that wraps is the same for both signs, so signed types share these. 1U keeps it out of `int`.
#define INTEGER_KERNELS(bits)                          \
  KERNEL(u##bits##_sum, uint##bits##_t, (a + b))       \
  KERNEL(u##bits##_prod, uint##bits##_t, (1U * a * b)) \
  KERNEL(u##bits##_band, uint##bits##_t, (a & b))      \
  KERNEL(u##bits##_bor, uint##bits##_t, (a | b))       \
  KERNEL(u##bits##_bxor, uint##bits##_t, (a ^ b))      \
  LOGIC_KERNELS(u##bits, uint##bits##_t)               \
  ORDER_KERNELS(u##bits, uint##bits##_t)               \
  ORDER_KERNELS(i##bits, int##bits##_t)

// Which NaN comes out depends on the CPU and on the order of operands, so all become one.
#define ONE_NAN(x) (isnan(x) ? NAN : (x))

// As Math.min and Math.max: a NaN wins, and -0 is below 0. Between equals only the sign can differ.
#define FLOAT_KERNELS(name, T, copy_sign)                                                   \
  KERNEL(name##_sum, T, ONE_NAN(a + b))                                                     \
  KERNEL(name##_prod, T, ONE_NAN((a * b)))                                                  \
  KERNEL(name##_min, T, a < b ? a : b < a ? b : a != b ? NAN : copy_sign(1, a) < 0 ? a : b) \
  KERNEL(name##_max, T, a < b ? b : b < a ? a : a != b ? NAN : copy_sign(1, a) < 0 ? b : a) \
  LOGIC_KERNELS(name, T)

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
FLOAT_KERNELS(f32, float, copysignf)
FLOAT_KERNELS(f64, double, copysign)
KERNEL(clamped_sum, uint8_t, a + b < 255 ? a + b : 255)
KERNEL(clamped_prod, uint8_t, (a * b) < 255 ? (a * b) : 255)

// A float has over twice a half's precision, so rounding to one and then the other is the same as rounding
// once.
static void through_floats(reduce_kernel kernel, uint16_t *out, const uint16_t *left, const uint16_t *right,
                           size_t count) {
  enum { BLOCK = 512 };
  _Alignas(64) float a[BLOCK], b[BLOCK];
  for (size_t done = 0; done < count; done += BLOCK) {
    const size_t size = count - done < BLOCK ? count - done : BLOCK;
    half_widen(a, left + done, size);
    half_widen(b, right + done, size);
    kernel(a, a, b, size);
    half_narrow(out + done, a, size);
  }
}

#define HALF_KERNEL(op)                                                                \
  static void f16_##op(void *out, const void *left, const void *right, size_t count) { \
    through_floats(f32_##op, out, left, right, count);                                 \
  }

HALF_KERNEL(sum)
HALF_KERNEL(prod)
HALF_KERNEL(min)
HALF_KERNEL(max)
HALF_KERNEL(land)
HALF_KERNEL(lor)
HALF_KERNEL(lxor)

#define INTEGER_ROW(arithmetic, order, bits)                                                             \
  {                                                                                                      \
    arithmetic##_sum, arithmetic##_prod, order##_min, order##_max, bits##_band, bits##_bor, bits##_bxor, \
        bits##_land, bits##_lor, bits##_lxor                                                             \
  }
#define FLOAT_ROW(name) \
  { name##_sum, name##_prod, name##_min, name##_max, NULL, NULL, NULL, name##_land, name##_lor, name##_lxor }

static const reduce_kernel kernels[REDUCE_TYPES][REDUCE_OPS] = {
    [REDUCE_INT8] = INTEGER_ROW(u8, i8, u8),
    [REDUCE_UINT8] = INTEGER_ROW(u8, u8, u8),
    [REDUCE_UINT8_CLAMPED] = INTEGER_ROW(clamped, u8, u8),
    [REDUCE_INT16] = INTEGER_ROW(u16, i16, u16),
    [REDUCE_UINT16] = INTEGER_ROW(u16, u16, u16),
    [REDUCE_INT32] = INTEGER_ROW(u32, i32, u32),
    [REDUCE_UINT32] = INTEGER_ROW(u32, u32, u32),
    [REDUCE_FLOAT32] = FLOAT_ROW(f32),
    [REDUCE_FLOAT64] = FLOAT_ROW(f64),
    [REDUCE_INT64] = INTEGER_ROW(u64, i64, u64),
    [REDUCE_UINT64] = INTEGER_ROW(u64, u64, u64),
    [REDUCE_FLOAT16] = FLOAT_ROW(f16),
};

reduce_kernel reduce_kernel_for(unsigned type, unsigned op) {
  return type < REDUCE_TYPES && op < REDUCE_OPS ? kernels[type][op] : NULL;
}

size_t reduce_element_bytes(unsigned type) {
  static const unsigned char bytes[REDUCE_TYPES] = {1, 1, 1, 2, 2, 4, 4, 4, 8, 8, 8, 2};
  return bytes[type];
}
