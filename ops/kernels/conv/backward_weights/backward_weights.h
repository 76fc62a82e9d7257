// The backward-weights pass: the gradients of a convolution's filter and bias.
//
// filter[o, i, tap] = sum over output pixels p of input[window(p, tap), i] * gradient[p, o]
// bias[o] = sum over output pixels p of gradient[p, o]
//
// The conv_problem is that of the forward convolution, without post-ops. See
// docs/internals/backward-weights.md.
#pragma once

#include "ops/kernels/common/conv.h"

// The caller owns all buffers. `gradient` is channels-last; so is `input`, unless the problem has
// `planar_input`.
typedef struct {
  const float *input, *gradient;  // the convolution's input, and the gradient of its output
  int64_t input_pixel_stride, gradient_pixel_stride;
  float *filter, *bias;  // the outputs; `bias` may be nullptr
  conv_filter
      filter_strides;  // the strides of `filter`; output channels are outermost or innermost
  void *scratch;       // for the whole team; uninitialized, 64-byte aligned
} backward_weights_operands;

// Every algorithm is a reduction over items (pixels or tiles), `block_size` items at a time. The
// input channels of each group are split into strips, and its output channels into panels; one
// strip by one panel is a filter block. A task reduces a rectangle of filter blocks over one of
// `k_splits` ranges of the items.
typedef struct {
  int64_t groups, inputs, outputs;  // `inputs` and `outputs` are channels per group
  int64_t items, block_size;
  int64_t strip_height, panel_width;  // maximum channels per strip and per panel
  int64_t rows;  // rows of a filter block, each a panel padded to whole vectors
  int64_t strip_splits, panel_splits, k_splits;
  size_t thread_scratch_bytes;  // the algorithm's own scratch, per thread
} reduction_plan;

typedef struct {
  conv_plan conv;
  reduction_plan reduction;
  reduction_plan direct;  // the fallback if the Winograd guard rejects the result
} backward_weights_plan;

typedef struct {
  const char *name;
  // Writes the plan with the lowest cost to `out_plan`. Returns false if `problem` is unsupported.
  bool (*propose)(const conv_problem *problem, const weft_machine *machine,
                  backward_weights_plan *out_plan);
  // Overwrites `filter` and `bias`. Requires a team of `plan->conv.threads` threads. The result is
  // bitwise reproducible.
  void (*run)(const backward_weights_plan *plan, const backward_weights_operands *operands,
              thread_context self);
} backward_weights_algorithm;

ISA_DECLARE(backward_weights_algorithm, backward_weights_direct);  // supports every problem
ISA_DECLARE(backward_weights_algorithm,
            backward_weights_depthwise);  // one input and one output channel per group
ISA_DECLARE(backward_weights_algorithm, backward_weights_winograd);
