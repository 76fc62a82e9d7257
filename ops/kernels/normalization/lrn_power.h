// Computes norm^-beta for LRN, on a group of vectors at a time.
#pragma once

#include "ops/kernels/common/simd_lanes.h"

enum {
  GROUP_VECTORS = 4,  // vectors processed together, to hide the latency of their dependency chains
  COEFFICIENT_COUNT = 9,
  MAX_SQUARINGS = 3,
  // The fast path covers norms from about 2^MIN_EXPONENT to 2^(MIN_EXPONENT + EXPONENT_RANGE).
  EXPONENT_RANGE = 64,
  MIN_EXPONENT = -24,
  DIGIT_BITS = LANES == 4   ? 2
               : LANES == 8 ? 3
                            : 4,
  DIGIT_COUNT = LANES == 4 ? 3 : 2,
};

// The specializations for beta. Each defines a root: the function of the norm from which both
// norm^-beta and 1 / norm are cheapest to derive. The workspace stores the roots.
typedef enum {
  POWER_HALF,            // beta = 0.5; root = norm^-1/2
  POWER_THREE_QUARTERS,  // beta = 0.75; root = norm^-1/4
  POWER_GENERAL,         // any other beta; root = norm
} power_kind;

// Returns norm^exponent by powf, for norms that are not positive or are outside the fast path's
// range.
[[gnu::noinline, gnu::cold]] static vec compute_power_fallback(vec norm, float exponent) {
  for (int lane = 0; lane < LANES; lane++) norm[lane] = powf(norm[lane], exponent);
  return norm;
}

// Returns the root of `norm`. One Newton iteration doubles the precision of the hardware estimate.
INLINE vec compute_norm_root(power_kind kind, vec norm) {
  if (kind == POWER_GENERAL) return norm;
  vec root = vec_estimate_rsqrt(norm);
  if (kind == POWER_THREE_QUARTERS) root = vec_estimate_reciprocal(vec_estimate_rsqrt(root));
  vec near_one = kind == POWER_HALF ? norm * root * root : norm * (root * root) * (root * root);
  // An estimate of zero or infinity is exact, but makes near_one NaN. Replace that NaN with 2.
  near_one = vec_clamp_max(vec_splat(2), near_one);
  return root * (kind == POWER_HALF ? 1.5F - 0.5F * near_one : 1.25F - 0.25F * near_one);
}

#define FOR_EACH_IN_GROUP UNROLL for (int i = 0; i < GROUP_VECTORS; i++)

// Approximates value^exponent as a polynomial in the mantissa of `value`, times one table entry per
// digit of its binary exponent. A large `exponent` is halved, and the result squared, `squarings`
// times.
typedef struct {
  float exponent, coefficients[COEFFICIENT_COUNT];
  int squarings;
  vec tables[DIGIT_COUNT];
} power_approximation;

// Computes the coefficients and tables for `exponent`.
static inline power_approximation create_power_approximation(float exponent) {
  power_approximation approximation = {exponent};
  double reduced_exponent = exponent, nodes[COEFFICIENT_COUNT], coefficients[COEFFICIENT_COUNT];
  for (; fabs(reduced_exponent) > 1 && approximation.squarings <= MAX_SQUARINGS;
       approximation.squarings++)
    reduced_exponent /= 2;
  // Newton interpolation at Chebyshev nodes, expanded to monomial form. The error is below 3e-7.
  for (int k = 0; k < COEFFICIENT_COUNT; k++) {
    nodes[k] = M_SQRT1_2 * (1.5 + cos(M_PI * (k + 0.5) / COEFFICIENT_COUNT) / 2) - 1;
    coefficients[k] = pow(1 + nodes[k], reduced_exponent);
  }
  for (int k = 1; k < COEFFICIENT_COUNT; k++)
    for (int j = COEFFICIENT_COUNT - 1; j >= k; j--)
      coefficients[j] = (coefficients[j] - coefficients[j - 1]) / (nodes[j] - nodes[j - k]);
  for (int k = COEFFICIENT_COUNT - 2; k >= 0; k--)
    for (int j = k; j < COEFFICIENT_COUNT - 1; j++)
      coefficients[j] -= nodes[k] * coefficients[j + 1];
  for (int k = 0; k < COEFFICIENT_COUNT; k++)
    approximation.coefficients[k] = (float)coefficients[k];
  for (int d = 0; d < DIGIT_COUNT; d++)
    for (int lane = 0; lane < LANES; lane++)
      approximation.tables[d][lane] = (float)exp2(
          reduced_exponent * ((lane << d * DIGIT_BITS) % EXPONENT_RANGE + (d ? 0 : MIN_EXPONENT)));
  return approximation;
}

// Replaces each of the GROUP_VECTORS `values` with value^exponent.
INLINE void compute_group_powers(const power_approximation *approximation, vec *values) {
  typedef uint32_t uvec __attribute__((vector_size(LANES * 4)));
  const uvec min_mantissa = (uvec)vec_splat((float)M_SQRT1_2);
  vec x[GROUP_VECTORS], sum[GROUP_VECTORS];
  uvec exponents[GROUP_VECTORS], exponent_union = {};
  FOR_EACH_IN_GROUP {
    uvec biased = (uvec)values[i] - (min_mantissa + ((uint32_t)MIN_EXPONENT << MANTISSA_BITS));
    exponent_union |= exponents[i] = biased >> MANTISSA_BITS;
    x[i] = (vec)((biased & ((1U << MANTISSA_BITS) - 1)) + min_mantissa) - 1;
    sum[i] = vec_splat(approximation->coefficients[COEFFICIENT_COUNT - 1]);
  }
  if (__builtin_expect(
          vec_movemask((ivec)exponent_union >=
                       (approximation->squarings > MAX_SQUARINGS ? 0 : EXPONENT_RANGE)),
          0)) {
    FOR_EACH_IN_GROUP values[i] = compute_power_fallback(values[i], approximation->exponent);
    return;
  }
  UNROLL for (int t = COEFFICIENT_COUNT - 2; t >= 0; t--) FOR_EACH_IN_GROUP sum[i] =
      sum[i] * x[i] + approximation->coefficients[t];
  FOR_EACH_IN_GROUP {
    vec scale = vec_permute(approximation->tables[0], (ivec)exponents[i]);
    UNROLL for (int d = 1; d < DIGIT_COUNT; d++) scale *=
        vec_permute(approximation->tables[d], (ivec)(exponents[i] >> d * DIGIT_BITS));
    values[i] = sum[i] * scale;
  }
  for (int s = 0; s < approximation->squarings; s++) FOR_EACH_IN_GROUP values[i] *= values[i];
}

// Computes scales = norm^-beta from GROUP_VECTORS `roots`. Only POWER_GENERAL reads
// `approximation`.
INLINE void compute_scales_from_roots(power_kind kind, const vec *roots,
                                      const power_approximation *approximation, vec *scales) {
  FOR_EACH_IN_GROUP scales[i] =
      kind == POWER_THREE_QUARTERS ? roots[i] * roots[i] * roots[i] : roots[i];
  if (kind == POWER_GENERAL) compute_group_powers(approximation, scales);
}

// Returns 1 / norm, given the norm's `root`.
INLINE vec compute_inverse_norm(power_kind kind, vec root) {
  if (kind == POWER_GENERAL) return 1 / root;
  return kind == POWER_HALF ? root * root : (root * root) * (root * root);
}
