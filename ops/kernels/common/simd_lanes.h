// Integer-vector, permutation and estimate operations, used by the pooling and LRN kernels.
#pragma once

#include "ops/kernels/common/vector_math.h"

typedef uint8_t byte_vec __attribute__((vector_size(LANES), aligned(1)));
typedef int32_t unaligned_ivec __attribute__((vector_size(LANES * 4), aligned(4)));

INLINE ivec ivec_splat(int32_t value) { return value - (ivec){}; }
INLINE ivec ivec_select(ivec mask, ivec if_true, ivec if_false) {
  return (mask & if_true) | (~mask & if_false);
}

// Returns {0, 1, ..., LANES - 1}.
INLINE ivec get_lane_indices() {
  static const int32_t indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return *(const unaligned_ivec *)indices;
}

// Each instruction set defines:
//   vec_max3           max(a, b, c), or NaN if any is NaN; half the cost of two calls to vec_max
//   vec_permute        value[indices[i] % LANES] in lane i
//   vec_estimate_*     1 / sqrt(value) and 1 / value, accurate to at least 11 bits
//   ivec_select_equal  a == b ? if_true : if_false
//   ivec_*_bytes       conversions between int32_t lanes and uint8_t lanes, for values in [0, 255]
#if defined(KERNELS_AVX512)
INLINE vec vec_max3(vec a, vec b, vec c) {
  return _mm512_mask_max_ps(vec_splat(NAN), _mm512_cmp_ps_mask(b, c, _CMP_ORD_Q),
                            _mm512_max_ps(b, c), a);
}
INLINE vec vec_permute(vec value, ivec indices) {
  return _mm512_permutexvar_ps((__m512i)indices, value);
}
INLINE vec vec_estimate_rsqrt(vec value) { return _mm512_rsqrt14_ps(value); }
INLINE vec vec_estimate_reciprocal(vec value) { return _mm512_rcp14_ps(value); }
INLINE ivec ivec_select_equal(vec a, vec b, ivec if_true, ivec if_false) {
  return (ivec)_mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ), (vec)if_false,
                                    (vec)if_true);
}
INLINE ivec ivec_min(ivec a, ivec b) { return (ivec)_mm512_min_epi32((__m512i)a, (__m512i)b); }
INLINE ivec ivec_from_bytes(byte_vec value) { return (ivec)_mm512_cvtepu8_epi32((__m128i)value); }
INLINE byte_vec ivec_to_bytes(ivec value) { return (byte_vec)_mm512_cvtepi32_epi8((__m512i)value); }
#elif defined(KERNELS_AVX2)
INLINE vec vec_max3(vec a, vec b, vec c) {
  return _mm256_or_ps(vec_clamp_min(a, vec_clamp_min(b, c)), _mm256_cmp_ps(b, c, _CMP_UNORD_Q));
}
INLINE vec vec_permute(vec value, ivec indices) {
  return _mm256_permutevar8x32_ps(value, (__m256i)indices);
}
INLINE vec vec_estimate_rsqrt(vec value) { return _mm256_rsqrt_ps(value); }
INLINE vec vec_estimate_reciprocal(vec value) { return _mm256_rcp_ps(value); }
INLINE ivec ivec_select_equal(vec a, vec b, ivec if_true, ivec if_false) {
  return (ivec)_mm256_blendv_ps((vec)if_false, (vec)if_true, _mm256_cmp_ps(a, b, _CMP_EQ_OQ));
}
INLINE ivec ivec_min(ivec a, ivec b) { return (ivec)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE ivec ivec_from_bytes(byte_vec value) {
  return (ivec)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)value));
}
INLINE byte_vec ivec_to_bytes(ivec value) {
  __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)value),
                                   _mm256_extracti128_si256((__m256i)value, 1));
  return (byte_vec)_mm_cvtsi128_si64(_mm_packus_epi16(halves, halves));
}
#else
INLINE vec vec_max3(vec a, vec b, vec c) {
  return (vec)((ivec)vec_clamp_min(a, vec_clamp_min(b, c)) | vec_is_nan(b) | vec_is_nan(c));
}
INLINE vec vec_permute(vec value, ivec indices) {
  indices &= LANES - 1;
  return (vec){value[indices[0]], value[indices[1]], value[indices[2]], value[indices[3]]};
}
INLINE vec vec_estimate_rsqrt(vec value) { return 1 / vec_sqrt(value); }
INLINE vec vec_estimate_reciprocal(vec value) { return 1 / value; }
INLINE ivec ivec_select_equal(vec a, vec b, ivec if_true, ivec if_false) {
  return ivec_select(a == b, if_true, if_false);
}
INLINE ivec ivec_min(ivec a, ivec b) { return ivec_select(a < b, a, b); }
INLINE ivec ivec_from_bytes(byte_vec value) { return __builtin_convertvector(value, ivec); }
INLINE byte_vec ivec_to_bytes(ivec value) { return __builtin_convertvector(value, byte_vec); }
#endif

// Returns max(a, b), or a NaN if either is NaN.
INLINE vec vec_max2(vec a, vec b) {
#if defined(KERNELS_AVX512)
  return vec_max3(a, b, b);
#else
  return (vec)((ivec)vec_clamp_min(a, b) | vec_is_nan(b));
#endif
}

// Returns whether value <= bound in every lane; false if any lane is NaN.
INLINE bool vec_all_less_equal(vec value, vec bound) {
#if defined(KERNELS_AVX512)
  return !_mm512_cmp_ps_mask(value, bound, _CMP_NLE_UQ);
#else
  return vec_movemask(value <= bound) == (1U << LANES) - 1;
#endif
}

// Returns `value`, forced into a register. GCC would otherwise reload the value for each use, and
// these kernels are bound by load throughput.
INLINE vec vec_keep_in_register(vec value) {
#if defined(__x86_64__)
  __asm__("" : "+v"(value));
#endif
  return value;
}

// Returns `address`, hidden from the optimizer, which would otherwise precompute and spill every
// address derived from it.
INLINE const void *make_opaque_pointer(const void *address) {
  __asm__("" : "+r"(address));
  return address;
}

// Returns sum + value in lanes where keys[i] == key, and `sum` in the others.
INLINE vec vec_add_if_byte_equal(vec sum, vec value, byte_vec keys, int32_t key) {
#if defined(KERNELS_AVX512)
  __mmask16 mask = _mm_cmpeq_epi8_mask((__m128i)keys, _mm_set1_epi8((char)key));
  return _mm512_mask_add_ps(sum, mask, sum, value);
#else
  return sum + (vec)((ivec_from_bytes(keys) == key) & (ivec)value);
#endif
}
