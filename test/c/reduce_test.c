#include "reduce/reduce.h"

#undef NDEBUG
#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "reduce/half.h"

enum { HALVES = 1 << 16, INFINITE = 0x7c00, NOT_A_NUMBER = 0x7e00, SIGN = 0x8000 };

static uint16_t every[HALVES];
static double values[HALVES];

static double value_of(unsigned half) {
  const int exponent = (int)(half >> 10) & 31, fraction = (int)half & 1023;
  double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return half & SIGN ? -size : size;
}

static uint16_t nearest_half(double value) {
  if (isnan(value)) return NOT_A_NUMBER;
  const double size = fabs(value);
  const int sign = signbit(value) ? SIGN : 0;
  if (size >= 65520) return sign | INFINITE;
  const int exponent = size < 0x1p-14 ? -14 : ilogb(size);
  return sign | (((exponent + 14) << 10) + (int)nearbyint(ldexp(size, 10 - exponent)));
}

// Sums and products of halves are exact in a double.
static double apply(reduce_op op, double a, double b) {
  if (op == REDUCE_SUM) return a + b;
  if (op == REDUCE_PROD) return a * b;
  if (op == REDUCE_LAND) return a != 0 && b != 0;
  if (op == REDUCE_LOR) return a != 0 || b != 0;
  if (op == REDUCE_LXOR) return (a != 0) != (b != 0);
  if (isnan(a) || isnan(b)) return NAN;
  return (a < b || (a == b && signbit(a))) == (op == REDUCE_MIN) ? a : b;
}

// One element at a time takes the code for CPUs without vectors.
static void conversions_round_to_even(size_t step) {
  static float wide[HALVES], near[3 * INFINITE];
  static uint16_t narrow[3 * INFINITE];
  for (size_t i = 0; i < HALVES; i += step) half_widen(wide + i, every + i, step);
  for (size_t i = 0; i < HALVES; i++)
    assert(isnan(values[i]) ? isnan(wide[i]) : wide[i] == values[i] && !signbit(wide[i]) == (i < SIGN));
  for (size_t i = 0; i < INFINITE; i++) {
    const float tie = (float)(values[i] + (i + 1 < INFINITE ? values[i + 1] : 65536)) / 2;
    near[3 * i] = nextafterf(tie, 0);
    near[3 * i + 1] = tie;
    near[3 * i + 2] = nextafterf(tie, INFINITY);
  }
  for (size_t i = 0; i < 3 * INFINITE; i += step) half_narrow(narrow + i, near + i, step);
  for (size_t i = 0; i < 3 * INFINITE; i++) assert(narrow[i] == nearest_half(near[i]));
}

static void halves_combine_as_doubles_do(reduce_op op, uint16_t other, size_t step) {
  static uint16_t out[HALVES];
  const reduce_kernel kernel = reduce_kernel_for(REDUCE_FLOAT16, op);
  for (size_t i = 0; i < HALVES; i++) out[i] = other;
  for (size_t i = 0; i < HALVES; i += step)
    kernel(out + i, every + i, out + i, step < HALVES - i ? step : HALVES - i);
  for (size_t i = 0; i < HALVES; i++) assert(out[i] == nearest_half(apply(op, values[i], values[other])));
}

static void lxor_takes_every_type(void) {
  static const size_t widths[REDUCE_TYPES] = {1, 1, 1, 2, 2, 4, 4, 4, 8, 8, 8, 2};
  for (unsigned type = 0; type < REDUCE_TYPES; type++) {
    const size_t width = widths[type];
    _Alignas(8) uint8_t a[32] = {0}, b[32] = {0}, out[32], expected[32] = {0};
    a[2 * width - 1] = a[4 * width - 1] = 0x40;
    b[3 * width - 1] = b[4 * width - 1] = 0x21;
    reduce_kernel_for(type, REDUCE_LXOR)(out, a, b, 4);
    reduce_kernel_for(type, REDUCE_LOR)(expected, a, b, 3);
    assert(memcmp(out, expected, 4 * width) == 0 && memcmp(out, out + width, width) != 0);
  }
}

int main(void) {
  static const uint16_t others[] = {0,      SIGN,   1,      0x83ff,   0x0400, 0x3555, 0x3800,
                                    0xbc01, 0x4c00, 0x7bff, INFINITE, 0xfc00, 0xfd01};
  for (unsigned half = 0; half < HALVES; half++) values[every[half] = (uint16_t)half] = value_of(half);
  conversions_round_to_even(1);
  conversions_round_to_even(1024);
  for (reduce_op op = 0; op < REDUCE_OPS; op++) {
    if (op >= REDUCE_BAND && op <= REDUCE_BXOR) {
      assert(reduce_kernel_for(REDUCE_FLOAT16, op) == NULL);
      continue;
    }
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
      halves_combine_as_doubles_do(op, others[i], 3);
      halves_combine_as_doubles_do(op, others[i], 1301);
    }
  }
  lxor_takes_every_type();
}
