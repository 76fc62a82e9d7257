// Vector sqrt, exp and log, accurate to 3 ulp. Results for NaN, infinities and zero match libm.
#pragma once

#include <math.h>

#include "ops/kernels/common/simd.h"

// ln 2 = LN2_HIGH + LN2_LOW. LN2_HIGH has few significant bits, so exponent * LN2_HIGH is exact.
constexpr float LN2_HIGH = 0x1.62ep-1F;
constexpr float LN2_LOW = 0x1.0bfbe8p-15F;
// Adding ROUNDING_SHIFT to a small float rounds it to an integer, held in the sum's low mantissa
// bits.
constexpr float ROUNDING_SHIFT = 0x1.8p23F;

enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127 };

INLINE vec vec_sqrt(vec value) {
#if defined(KERNELS_AVX512)
  return _mm512_sqrt_ps(value);
#elif defined(KERNELS_AVX2)
  return _mm256_sqrt_ps(value);
#else
  for (int lane = 0; lane < LANES; lane++) value[lane] = sqrtf(value[lane]);
  return value;
#endif
}

// Returns value * 2^exponent. `exponent` must be an integer in [-250, 250].
INLINE vec vec_ldexp(vec value, vec exponent) {
#if defined(KERNELS_AVX512)
  return _mm512_scalef_ps(value, exponent);
#else
  // Scale in two steps: a single power of two cannot span both overflow and the denormal range.
  typedef uint32_t uvec __attribute__((vector_size(LANES * 4)));
  uvec biased = (uvec)(exponent + (ROUNDING_SHIFT + 2 * EXPONENT_BIAS)), half = biased >> 1;
  return value * (vec)(half << MANTISSA_BITS) * (vec)((biased - half) << MANTISSA_BITS);
#endif
}

INLINE vec vec_exp(vec value) {
  // Outside [-105, 89], the result underflows to zero or overflows to infinity.
  value = vec_clamp_max(vec_clamp_min(value, vec_splat(-105)), vec_splat(89));
  vec exponent = (value * (float)M_LOG2E + ROUNDING_SHIFT) - ROUNDING_SHIFT;
  vec reduced = value - exponent * LN2_HIGH - exponent * LN2_LOW;
  vec series = reduced * (1.0F / 720) + 1.0F / 120;
  series = series * reduced + 1.0F / 24;
  series = series * reduced + 1.0F / 6;
  series = series * reduced + 1.0F / 2;
  series = series * reduced + 1;
  return vec_ldexp(series * reduced + 1, exponent);
}

// Decomposes |value| = mantissa * 2^exponent, with the mantissa in [sqrt(1/2), sqrt(2)). Returns
// the mantissa and stores the exponent in `out_exponent`. `value` must be a normal float.
INLINE vec vec_frexp_normal(vec value, vec *out_exponent) {
  ivec min_mantissa = (ivec)vec_splat((float)M_SQRT1_2),
       bits = ((ivec)value & INT32_MAX) - min_mantissa;
  *out_exponent = __builtin_convertvector(bits >> MANTISSA_BITS, vec);
  return (vec)((bits & ((1 << MANTISSA_BITS) - 1)) + min_mantissa);
}

// Returns log(value * 2^exponent_offset). `value` must be positive, finite and normal.
INLINE vec vec_log_normal(vec value, vec exponent_offset) {
  vec exponent, mantissa = vec_frexp_normal(value, &exponent);
  exponent += exponent_offset;
  // log(mantissa) = 2 atanh(ratio)
  vec ratio = (mantissa - 1) / (mantissa + 1), square = ratio * ratio;
  vec series = ((square * (2.0F / 9) + 2.0F / 7) * square + 2.0F / 5) * square + 2.0F / 3;
  return ratio * square * series + exponent * LN2_LOW + 2 * ratio + exponent * LN2_HIGH;
}

INLINE vec vec_log(vec value) {
  ivec is_denormal = value < 0x1p-126F;
  vec result = vec_log_normal(vec_select(is_denormal, value * 0x1p24F, value),
                              vec_select(is_denormal, vec_splat(-24), (vec){}));
  result = vec_select(value < INFINITY, result, value);
  return vec_select(value <= 0, vec_select(value < 0, vec_splat(NAN), vec_splat(-INFINITY)),
                    result);
}
