// The float vector type of the target instruction set, and the operations that GNU C has no
// operator for. `a * b + c` compiles to a fused multiply-add if the instruction set has one.
#pragma once

#include <stdint.h>
#include <string.h>

#include "ops/kernels/common/isa.h"
#include "runtime/support/integer_math.h"

#if defined(KERNELS_AVX512)
#include <immintrin.h>
#define LANES 16
#define VECTOR_REGISTERS 32
#elif defined(KERNELS_AVX2)
#include <immintrin.h>
#define LANES 8
#define VECTOR_REGISTERS 16
#elif defined(__aarch64__)
#define LANES 4
#define VECTOR_REGISTERS 32
#else
#define LANES 4
#define VECTOR_REGISTERS 16
#endif

// INLINE is for functions whose size arguments are constant at each call site, so that their loops
// unroll. Sanitized builds disable both macros: instrumenting every copy takes minutes to compile.
#if defined(KERNELS_SANITIZED)
#define INLINE static inline
#define UNROLL
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif

typedef float vec __attribute__((vector_size(LANES * 4)));
// Also the result type of a comparison: all bits are set in each lane that compares true.
typedef int32_t ivec __attribute__((vector_size(LANES * 4)));
typedef float unaligned_vec __attribute__((vector_size(LANES * 4), aligned(4)));

// Broadcast, and unaligned load and store of LANES floats.
INLINE vec vec_splat(float value) { return value - (vec){}; }
INLINE vec vec_load(const float *src) { return *(const unaligned_vec *)src; }
INLINE void vec_store(float *dst, vec value) { *(unaligned_vec *)dst = value; }

// Masked load and store of the first `count` lanes, 0 <= count <= LANES. The other lanes load as
// zero, and their memory is not accessed.
#if defined(KERNELS_AVX512)
INLINE __mmask16 create_lane_mask(int64_t count) { return (__mmask16)((1U << count) - 1); }
INLINE vec vec_load_masked(const float *src, int64_t count) {
  return _mm512_maskz_loadu_ps(create_lane_mask(count), src);
}
INLINE void vec_store_masked(float *dst, vec value, int64_t count) {
  _mm512_mask_storeu_ps(dst, create_lane_mask(count), value);
}
#elif defined(KERNELS_AVX2)
INLINE __m256i create_lane_mask(int64_t count) {
  return (__m256i)((ivec){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count);
}
INLINE vec vec_load_masked(const float *src, int64_t count) {
  return _mm256_maskload_ps(src, create_lane_mask(count));
}
INLINE void vec_store_masked(float *dst, vec value, int64_t count) {
  _mm256_maskstore_ps(dst, create_lane_mask(count), value);
}
#else
INLINE vec vec_load_masked(const float *src, int64_t count) {
  vec value = {};
  for (int lane = 0; lane < LANES; lane++)
    if (lane < count) value[lane] = src[lane];
  return value;
}
INLINE void vec_store_masked(float *dst, vec value, int64_t count) {
  for (int lane = 0; lane < LANES; lane++)
    if (lane < count) dst[lane] = value[lane];
}
#endif

// Load and store of min(remaining, LANES) lanes. `remaining` must be at least 1.
INLINE vec vec_load_partial(const float *src, int64_t remaining) {
  return __builtin_expect(remaining >= LANES, 1) ? vec_load(src) : vec_load_masked(src, remaining);
}
INLINE void vec_store_partial(float *dst, vec value, int64_t remaining) {
  if (__builtin_expect(remaining >= LANES, 1))
    vec_store(dst, value);
  else
    vec_store_masked(dst, value, remaining);
}

// Returns mask ? if_true : if_false in each lane. `mask` is the result of a comparison.
INLINE vec vec_select(ivec mask, vec if_true, vec if_false) {
  return (vec)((mask & (ivec)if_true) | (~mask & (ivec)if_false));
}

// max(value, bound) and min(value, bound). Both return `value` if either operand is NaN, so
// clamping propagates a NaN value.
#if defined(KERNELS_AVX512)
INLINE vec vec_clamp_min(vec value, vec bound) { return _mm512_max_ps(bound, value); }
INLINE vec vec_clamp_max(vec value, vec bound) { return _mm512_min_ps(bound, value); }
#elif defined(KERNELS_AVX2)
INLINE vec vec_clamp_min(vec value, vec bound) { return _mm256_max_ps(bound, value); }
INLINE vec vec_clamp_max(vec value, vec bound) { return _mm256_min_ps(bound, value); }
#else
INLINE vec vec_clamp_min(vec value, vec bound) { return vec_select(bound > value, bound, value); }
INLINE vec vec_clamp_max(vec value, vec bound) { return vec_select(bound < value, bound, value); }
#endif

// Returns a bit mask in which bit i is set if lane i of the comparison result `mask` is true.
INLINE unsigned vec_movemask(ivec mask) {
#if defined(KERNELS_AVX512)
  return _mm512_movepi32_mask((__m512i)mask);
#elif defined(KERNELS_AVX2)
  return (unsigned)_mm256_movemask_ps((__m256)mask);
#else
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
}

INLINE ivec vec_is_nan(vec value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

// Lane-wise maximum and minimum; NaN if either operand is NaN.
INLINE vec vec_max(vec a, vec b) { return vec_select(vec_is_nan(b), b, vec_clamp_min(a, b)); }
INLINE vec vec_min(vec a, vec b) { return vec_select(vec_is_nan(b), b, vec_clamp_max(a, b)); }

// Returns the horizontal sum, adding the lanes in index order.
INLINE float vec_sum(vec value) {
  float sum = 0;
  for (int lane = 0; lane < LANES; lane++) sum += value[lane];
  return sum;
}

// Returns the horizontal sum by a tree reduction: fewer instructions than vec_sum, and different
// rounding.
INLINE float vec_sum_pairwise(vec value) {
#if defined(KERNELS_AVX512)
  return _mm512_reduce_add_ps(value);
#elif defined(KERNELS_AVX2)
  __m128 half = _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
#else
  return (value[0] + value[2]) + (value[1] + value[3]);
#endif
}
