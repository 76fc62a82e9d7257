// Sums and Euclidean norms over any axes, LogSoftmax over one axis, and Softmax and layer
// normalization over the last axis.
#pragma once

#include <stddef.h>

#include "ops/kernels/common/isa.h"
#include "ops/kernels/common/loop_nest.h"

typedef struct {
  // The axes are in the memory order of the input, which is operand 1 and dense. Operand 0, the
  // output, has stride 0 along the reduced axes.
  loop_nest loops;
  double scale;
  bool is_l2_norm;  // compute the Euclidean norm instead, and ignore `scale`
} sum_problem;

typedef struct {
  const float *input;
  float *output;
  void *scratch;  // shared by the team; uninitialized
} sum_operands;

// `input` and `output` are dense [rows][length]; `scale` and `offset` are [length].
typedef struct {
  const float *input, *scale, *offset;
  float *output;  // may alias `input`
  int64_t rows, length;
  float epsilon;
} layer_norm_operands;

// `input` and `output` are dense [outer][length][inner].
typedef struct {
  const float *input;
  float *output;  // may alias `input`
  int64_t outer, length, inner;
} log_softmax_operands;

typedef struct {
  // Returns the scratch size that compute_sum needs for any problem.
  size_t (*get_sum_scratch_bytes)(int thread_count);
  // output = scale * sum(input), or sqrt(sum(input^2)) if is_l2_norm, over the reduced axes. Every
  // thread of the team must call it.
  void (*compute_sum)(const sum_problem *problem, const sum_operands *operands,
                      thread_context thread);
  // output = exp(input) / sum(exp(input)) over each row of the dense [rows][length] input. `output`
  // may alias `input`.
  void (*compute_softmax)(const float *input, float *output, int64_t rows, int64_t length,
                          thread_context thread);
  // output = input - log(sum(exp(input))) over the middle axis.
  void (*compute_log_softmax)(const log_softmax_operands *operands, thread_context thread);
  // output = (input - mean) / sqrt(variance + epsilon) * scale + offset, with each row's mean and
  // biased variance.
  void (*compute_layer_norm)(const layer_norm_operands *operands, thread_context thread);
} reduce_kernels;

ISA_DECLARE(reduce_kernels, reduce_kernel_table);
