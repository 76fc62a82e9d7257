// Max and average pooling and their gradients, for any stride, dilation and padding.
//
// Padding is excluded from both the maximum and the average's divisor, and every window must
// contain at least one input element. Max pooling propagates NaN. A window's argmax, which receives
// the whole gradient, is its first NaN in row-major order, or else its first maximum.
#pragma once

#include <stddef.h>

#include "ops/kernels/common/isa.h"
#include "ops/kernels/common/window.h"

// Tensors are [images][pixels][channels] and non-empty. Each channel block of a blocked tensor
// counts as an image, as does each channel of a channels-first tensor.
typedef struct {
  int64_t images, channels;
  window window;
} pool_problem;

// The caller owns all buffers. A pixel stride is the distance in floats between adjacent pixels,
// and must be 1 if `channels` is 1. `scratch` is shared by the team, 64-byte aligned and
// uninitialized.
typedef struct {
  const float *input;
  float *output;
  void *argmax;  // argmax indices in an opaque format; dense and 4-byte aligned
  int64_t input_pixel_stride, output_pixel_stride;
  void *scratch;
} pool_operands;

// All tensors are dense. Every element of `input_gradient` is overwritten.
typedef struct {
  const float *input, *output_gradient;
  const void *argmax;
  float *input_gradient;
  void *scratch;
} pool_gradient_operands;

// Every thread of the team must call a kernel, with the same arguments.
typedef struct {
  // Returns the argmax bytes per output element: 1, or 4 for a window of more than 256 taps.
  size_t (*get_argmax_element_size)(const pool_problem *problem);
  // Returns a scratch size that is sufficient for each of the four kernels below.
  size_t (*get_scratch_bytes)(const pool_problem *problem, int thread_count);
  // output = the maximum of `input` over each window. Also writes `argmax` unless it is nullptr;
  // only a team with the same thread count can read those indices.
  void (*compute_max)(const pool_problem *problem, const pool_operands *operands,
                      thread_context thread);
  // input_gradient[argmax of window i] += output_gradient[i], starting from zero. If `argmax` is
  // nullptr, recomputes the indices from `input`.
  void (*compute_max_gradient)(const pool_problem *problem, const pool_gradient_operands *operands,
                               thread_context thread);
  // output = the mean of `input` over each window.
  void (*compute_average)(const pool_problem *problem, const pool_operands *operands,
                          thread_context thread);
  // Divides each output_gradient element equally among the input elements of its window.
  void (*compute_average_gradient)(const pool_problem *problem,
                                   const pool_gradient_operands *operands, thread_context thread);
} pool_kernels;

ISA_DECLARE(pool_kernels, pool_kernel_table);
