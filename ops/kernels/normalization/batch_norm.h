// Batch normalization in training mode, and its gradient. Each consists of a per-channel reduction
// pass followed by an elementwise pass.
#pragma once

#include <stddef.h>

#include "ops/kernels/common/isa.h"
#include "runtime/support/thread_context.h"

// Tensors are dense [images][channels / block][pixels][block] and non-empty.
typedef struct {
  int64_t images, pixels, channels, block;
  float epsilon;
  float output_min, output_max;  // bounds of the fused clamp; infinite if there is none
} batch_norm_problem;

// `statistics` is [BATCH_NORM_STATISTIC_COUNT][channels]. The exact mean is MEAN + MEAN_REMAINDER:
// one float is too imprecise when the mean is large relative to the standard deviation. The
// variance is the biased estimate.
enum {
  BATCH_NORM_MEAN,
  BATCH_NORM_MEAN_REMAINDER,
  BATCH_NORM_VARIANCE,
  BATCH_NORM_STATISTIC_COUNT
};

// The caller owns all buffers, and each pass accesses only those that its comment names. `scale`,
// `offset` and their gradients are [channels]. `scratch` is shared by the team and uninitialized.
typedef struct {
  const float *input, *scale, *offset, *residual, *output_gradient, *clamped_output;
  float *statistics, *scale_gradient, *offset_gradient;
  float *result;  // may alias any operand of the same size
  void *scratch;
} batch_norm_operands;

// Every thread of the team must call a pass. Below, x_hat = (input - mean) / sqrt(variance +
// epsilon), with the mean and variance from `statistics`.
typedef void batch_norm_pass(const batch_norm_problem *problem, const batch_norm_operands *operands,
                             thread_context thread);

typedef struct {
  // Returns a scratch size that is sufficient for every pass.
  size_t (*get_scratch_bytes)(const batch_norm_problem *problem, int thread_count);
  // Computes `statistics` from `input`. Each thread writes its get_thread_share of the channels.
  batch_norm_pass *compute_statistics;
  // result = clamp(x_hat * scale + offset + residual). `residual` may be nullptr.
  batch_norm_pass *normalize_input;
  // scale_gradient = sum(g * x_hat) and offset_gradient = sum(g) per channel, where g is
  // `output_gradient`. If `clamped_output`, the forward result, is not nullptr, g is first masked
  // by the clamp's gradient, and is also written to `result`.
  batch_norm_pass *compute_parameter_gradients;
  // With n = images * pixels:
  //   result = (output_gradient - (offset_gradient + x_hat * scale_gradient) / n)
  //            * scale / sqrt(variance + epsilon)
  batch_norm_pass *compute_input_gradient;
} batch_norm_kernels;

ISA_DECLARE(batch_norm_kernels, batch_norm_kernel_table);
