// Local response normalization across channels, and its gradient, as TensorFlow defines them:
//   norm[c] = bias + alpha * sum(input[c - radius .. c + radius]^2)
//   output[c] = input[c] * norm[c]^-beta
#pragma once

#include <stddef.h>

#include "ops/kernels/common/isa.h"
#include "runtime/support/thread_context.h"

// Tensors are dense [images][channels / block][pixels][block] and non-empty. `block` divides
// `channels`, and is 8, 16 or `channels` (channels-last).
typedef struct {
  int64_t images, pixels, channels, block;
  int64_t radius;
  float bias, alpha, beta;
} lrn_problem;

// The caller owns all buffers. `scratch` is shared by the team, 64-byte aligned and uninitialized.
typedef struct {
  const float *input;
  float *output;     // may alias `input`
  float *workspace;  // one opaque float per element, saved for the gradient; may be nullptr
  void *scratch;
} lrn_operands;

typedef struct {
  const float *output_gradient, *input;
  const float *output, *workspace;  // from the forward pass; each is recomputed if nullptr
  float *input_gradient;            // may alias `output_gradient`
  void *scratch;
} lrn_gradient_operands;

typedef struct {
  // Returns a scratch size that is sufficient for both kernels.
  size_t (*get_scratch_bytes)(const lrn_problem *problem, int thread_count);
  // Computes `output`, and `workspace` unless it is nullptr.
  void (*compute_forward)(const lrn_problem *problem, const lrn_operands *operands,
                          thread_context thread);
  // With the sum over the same channel window as the norm:
  //   input_gradient = output_gradient * norm^-beta
  //                    - 2 * alpha * beta * input * sum(output_gradient * output / norm)
  void (*compute_gradient)(const lrn_problem *problem, const lrn_gradient_operands *operands,
                           thread_context thread);
} lrn_kernels;

ISA_DECLARE(lrn_kernels, lrn_kernel_table);
