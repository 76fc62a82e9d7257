// Generates the initial values of weights.
#include <math.h>
#include <string.h>

#include "runtime/executor/packed_weights_cache.h"
#include "runtime/support/dtype.h"

// SplitMix64's finalizer. The result depends only on `seed` and `index`, not on the thread count.
static uint64_t generate_random_bits(uint64_t seed, int64_t index) {
  uint64_t bits = seed + (uint64_t)index * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

// Maps the low 16 bits of `bits` to (-1, 1).
static float sample_uniform(uint64_t bits) { return ((float)(bits & 0xFFFF) - 32767.5F) / 32768; }

// Returns a sum of four uniform samples, scaled to variance 1. Like a truncated normal
// distribution, the sum has no far outliers.
static float sample_approximate_normal(uint64_t bits) {
  return (sample_uniform(bits) + sample_uniform(bits >> 16) + sample_uniform(bits >> 32) +
          sample_uniform(bits >> 48)) *
         0.866F;
}

void initialize_weight(const weft_node *weight, void *data) {
  const weft_value *value = weight->outputs[0];
  const weft_source *source = weight->source;
  const weft_shape *shape = &value->shape;
  int64_t count = weft_shape_count(shape);
  if (value->dtype != WEFT_FLOAT32) {
    for (int64_t i = 0; i < count; i++)
      store_integer(data, value->dtype, i, source->init == INIT_ONES);
    return;
  }
  if (source->init == INIT_ZEROS) {
    memset(data, 0, weft_get_value_bytes(value));
    return;
  }
  // Unless a convolution or matmul has set the fans, the last axis is the output channels.
  float fan_in =
      (float)(source->fan_in ? source->fan_in : count_axis_elements(shape, 0, shape->rank - 1));
  float fan_out =
      (float)(source->fan_out ? source->fan_out
                              : count_axis_elements(shape, shape->rank > 0, shape->rank));
  bool is_glorot = source->init == INIT_GLOROT_UNIFORM;
  float mean = 0, scale = sqrtf(is_glorot ? 6 / (fan_in + fan_out) : 2 / fan_in);
  // A vector with no `init` may be a variance or a scale, which must be positive.
  if (source->init == INIT_ONES || (source->init == INIT_NONE && shape->rank < 2)) {
    mean = 1;
    scale = source->init == INIT_ONES ? 0 : 0.1F;
  }
  uint64_t seed = hash_c_string(INITIAL_HASH, weight->name);
#pragma omp parallel for
  for (int64_t i = 0; i < count; i++) {
    uint64_t bits = generate_random_bits(seed, i);
    ((float *)data)[i] =
        mean + scale * (is_glorot ? sample_uniform(bits) : sample_approximate_normal(bits));
  }
}
