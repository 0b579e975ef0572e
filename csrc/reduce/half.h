// Conversions between IEEE half precision and float, which need no support from the compiler.
#pragma once

#include <stddef.h>
#include <stdint.h>

void half_widen(float *to, const uint16_t *from, size_t count);
// Rounds to nearest, ties to even. The usual NaN becomes 0x7e00, as in V8.
void half_narrow(uint16_t *to, const float *from, size_t count);
