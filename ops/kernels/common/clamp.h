// The gradient of a clamp, for the kernels that compute or fuse it.
#pragma once

#include <math.h>

#include "ops/kernels/common/simd.h"

// Returns `gradient` in lanes where output_min < value < output_max, and 0 elsewhere, even for an
// infinite gradient. A NaN gradient propagates in every lane.
INLINE vec vec_clamp_gradient(vec gradient, vec value, vec output_min, vec output_max) {
  ivec in_range = (value > output_min) & ((value < output_max) | (output_max == INFINITY));
  return vec_select(in_range | vec_is_nan(gradient), gradient, (vec){});
}
