// In-register transpose and row reduction of a LANES x LANES matrix.
#pragma once

#include "ops/kernels/common/simd.h"

#if LANES != 8
// Interleaves the lanes of `a` and `b` (a0, b0, a1, b1, ...) into `out_lower` and then `out_upper`.
INLINE void interleave_lanes(vec a, vec b, vec *out_lower, vec *out_upper) {
#if LANES == 16
  *out_lower =
      __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  *out_upper =
      __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
#else
  *out_lower = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  *out_upper = __builtin_shufflevector(a, b, 2, 6, 3, 7);
#endif
}
#endif

// Transposes the LANES vectors of `square` in place.
INLINE void transpose_square(vec *square) {
#if LANES == 8
  // Shuffles across 128-bit halves are slow, so only the last round uses them.
  UNROLL for (int64_t half = 0; half < LANES; half += 4) {
    vec *v = square + half;
    vec a = _mm256_unpacklo_ps(v[0], v[1]), b = _mm256_unpackhi_ps(v[0], v[1]);
    vec c = _mm256_unpacklo_ps(v[2], v[3]), d = _mm256_unpackhi_ps(v[2], v[3]);
    v[0] = _mm256_shuffle_ps(a, c, 0x44), v[1] = _mm256_shuffle_ps(a, c, 0xEE);
    v[2] = _mm256_shuffle_ps(b, d, 0x44), v[3] = _mm256_shuffle_ps(b, d, 0xEE);
  }
  UNROLL for (int i = 0; i < 4; i++) {
    vec lower = _mm256_permute2f128_ps(square[i], square[i + 4], 0x20);
    square[i + 4] = _mm256_permute2f128_ps(square[i], square[i + 4], 0x31);
    square[i] = lower;
  }
#else
  UNROLL for (int round = 1; round < LANES; round *= 2) {
    vec next[LANES];
    UNROLL for (int64_t i = 0; i < LANES / 2; i++)
        interleave_lanes(square[i], square[i + LANES / 2], &next[2 * i], &next[2 * i + 1]);
    UNROLL for (int i = 0; i < LANES; i++) square[i] = next[i];
  }
#endif
}

// Returns a vector whose lane i is the horizontal sum of square[i]. Clobbers all LANES vectors.
INLINE vec sum_square_rows(vec *square) {
#if LANES == 8
  UNROLL for (int count = LANES / 2; count >= 2; count /= 2) {
    UNROLL for (int64_t i = 0; i < count; i++) square[i] =
        _mm256_hadd_ps(square[2 * i], square[2 * i + 1]);
  }
  return _mm256_blend_ps(square[0], square[1], 0xF0) +
         _mm256_permute2f128_ps(square[0], square[1], 0x21);
#else
  UNROLL for (int count = LANES / 2; count >= 1; count /= 2) {
    UNROLL for (int i = 0; i < count; i++) {
      vec lower, upper;
      interleave_lanes(square[i], square[i + count], &lower, &upper);
      square[i] = lower + upper;
    }
  }
  return square[0];
#endif
}
