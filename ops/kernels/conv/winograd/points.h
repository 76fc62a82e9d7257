// The m + r - 1 interpolation points of F(m, r), from which the matrices A, B and G derive. Their
// order is: infinity, zero if the count is even, then pairs +p, -p, which share most of their
// arithmetic. For a constant `points`, each function folds to a constant.
#pragma once

#include "ops/kernels/common/simd.h"

enum { MIN_POINTS = 4, MAX_POINTS = 9, MAX_PAIRS = 4 };

INLINE int count_point_pairs(int points) { return (points - 1) / 2; }
INLINE bool has_zero_point(int points) { return points % 2 == 0; }
INLINE int get_first_paired_point(int points) { return has_zero_point(points) ? 2 : 1; }

// Returns the rounding error of an axis with `points` points, relative to a direct sum's. An
// untransformed axis has 1 point.
static inline double get_error_growth(int points) {
  static const double by_points[] = {1.3, 1.8, 2.7, 4.1, 6.7, 11};
  return points < MIN_POINTS ? 1 : by_points[points - MIN_POINTS];
}

// Returns the p of `pair`. The values are chosen to minimize the rounding error.
INLINE double get_pair_point(int points, int pair) {
  static const double table[][MAX_PAIRS] = {{1},
                                            {0.4375, 1.25},
                                            {0.6875, 1.4375},
                                            {0.875, 0.3125, 1.625},
                                            {1, 0.5625, 1.8125},
                                            {1.09375, 0.28125, 0.71875, 2.0}};
  return table[points - MIN_POINTS][pair];
}

// Returns p^exponent, for `exponent` < MAX_POINTS.
INLINE double get_pair_power(int points, int pair, int exponent) {
  double power = 1;
  UNROLL for (int i = 0; i < MAX_POINTS; i++) power *=
      i < exponent ? get_pair_point(points, pair) : 1;
  return power;
}

// Returns the coefficient of z^degree in the product of (z - p^2) over all pairs but `skipped`.
INLINE double get_root_coefficient(int points, int skipped, int degree) {
  double product[MAX_PAIRS + 1] = {1};
  UNROLL for (int pair = 0; pair < MAX_PAIRS; pair++) {
    if (pair == skipped || pair >= count_point_pairs(points)) continue;
    UNROLL for (int i = MAX_PAIRS; i >= 0; i--) {
      product[i] = (i ? product[i - 1] : 0) - get_pair_power(points, pair, 2) * product[i];
    }
  }
  return product[degree];
}

// Returns the Lagrange interpolation factor of the point +p. The factor is folded into the input
// transform (B), which minimizes the multiplications in the filter transform (G).
INLINE double get_pair_scale(int points, int pair) {
  double divisor = 2 * get_pair_power(points, pair, get_first_paired_point(points));
  UNROLL for (int other = 0; other < MAX_PAIRS; other++) {
    if (other != pair && other < count_point_pairs(points))
      divisor *= get_pair_power(points, pair, 2) - get_pair_power(points, other, 2);
  }
  return 1 / divisor;
}
