// One optimizer step (SGD, momentum or Adam) on a contiguous range of weights.
#pragma once

#include <stdint.h>

#include "ops/kernels/common/isa.h"

// With g = gradient + weight_decay * w, and each moment initialized to zero:
//   no moments (SGD)  w -= learning_rate * g
//   one (momentum)    m = beta[0] * m + g;  w -= learning_rate * m
//   two (Adam)        m = beta[0] * m + (1 - beta[0]) * g;  v = beta[1] * v + (1 - beta[1]) * g^2;
//                     w -= learning_rate * m / (sqrt(v) + epsilon)
// The caller folds Adam's bias correction into `learning_rate` and `epsilon`.
typedef struct {
  float learning_rate, epsilon, weight_decay, beta[2];
} update_rule;

typedef struct {
  const float *gradient;
  float *weights, *moments[2];  // m and v; nullptr for a moment that the optimizer does not use
} update_operands;

typedef struct {
  // Updates `count` weights and their moments in place, on the calling thread. Does nothing if
  // `learning_rate` is NaN.
  void (*apply)(const update_rule *rule, const update_operands *operands, int64_t count);
} update_kernels;

ISA_DECLARE(update_kernels, update_kernel_table);
