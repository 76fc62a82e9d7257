// The one-dimensional input (B^T), output (A^T) and filter (G) transforms. A tile of any rank is
// transformed one axis at a time. Each pass transforms many lines of vectors, whose lanes are
// channels.
#pragma once

#include "ops/kernels/conv/winograd/points.h"
#include "runtime/support/thread_context.h"

// Strides in floats: between the elements of a line, and between lines along two outer loops.
typedef struct {
  int64_t element, position, plane;
} line_strides;

typedef struct {
  // The pass transforms `planes` x `positions` lines, each of `channels` channels.
  const float *src;
  float *dst;
  line_strides src_strides, dst_strides;
  int64_t planes, positions, channels;
  int points;  // m + r - 1; with 1, the pass copies
} transform_pass;

// The last pass computes clamp(value + bias + residual, output_min, output_max).
typedef struct {
  const float *bias;      // padded to whole vectors
  const float *residual;  // may be nullptr
  line_strides residual_strides;
  float output_min, output_max;
} output_epilogue;

// Returns `pointer + step`, computed with one addition. Without the asm barrier, GCC keeps the
// offset of every element, runs out of general registers, and spills to vector registers, which are
// slow to read back.
INLINE float *advance_pointer(const float *pointer, int64_t step) {
  pointer += step;
  __asm__("" : "+r"(pointer));
  return (float *)pointer;
}

// Computes dst = B^T src for each line, and writes whole vectors. Reads only the elements in
// `valid`, the first of which is at `src`; the others are zero padding.
void ISA_NAME(winograd_apply_input_transform)(const transform_pass *pass, range valid);

// Computes dst = A^T src for each line: `tile` outputs, in whole vectors.
void ISA_NAME(winograd_apply_output_transform)(const transform_pass *pass, int tile);

// For each position of one plane, computes only output `index` of `tile`, times scales[position],
// and writes its sum of squares over the channels to pass->dst[position]. `pass->channels` must be
// a multiple of LANES.
void ISA_NAME(winograd_measure_output)(const transform_pass *pass, int tile, int index,
                                       const float *scales);

// Computes the first `output_count` of the `tile` outputs of A^T src for each line, and writes them
// to `dst` after applying `epilogue`.
void ISA_NAME(winograd_apply_final_output_transform)(const transform_pass *pass, int tile,
                                                     int output_count,
                                                     const output_epilogue *epilogue);

// Applies the rows of G for +point and -point. `src` is [taps][float_count], and `dst` is
// [2][float_count], with +point first.
void ISA_NAME(winograd_apply_filter_transform)(const float *src, float *dst, int64_t float_count,
                                               int taps, float point);

typedef struct {
  vec plus, minus;
} value_pair;

// Applies the rows of G for +point and -point to one vector, whose taps are `stride` floats apart.
// On cores with separate adders, this form puts the least load on the multipliers.
INLINE value_pair transform_filter_vector(const float *src, int64_t stride, int taps, float point) {
  vec even = vec_load(src), odd = vec_load(src + stride);
  float power = 1;
  for (int tap = 2; tap < taps; tap += 2) {
    power *= point * point;
    even += power * vec_load(src + tap * stride);
    if (tap + 1 < taps) odd += power * vec_load(src + (tap + 1) * stride);
  }
  vec plus = even + point * odd;
  return (value_pair){plus, (even + even) - plus};
}
