// The kernel for windows that treat each channel separately, depthwise convolution and max pooling.
// It computes whole output rows on one thread.
#pragma once

#include "ops/kernels/gemm/gemm.h"
#include "ops/kernels/gemm/packing.h"

// The output pixels per tile. Their accumulators, 7 weights and one input fit in 16 registers.
enum { TILE_WIDTH = 7 };

typedef struct {
  const window *window;
  bool is_pool;
  bool uses_prefetch;  // set if the input and output are not cached
  // Input row i = z * height + y is stored at row `(i - first_buffered_row) % line_buffer_rows` of
  // `input`.
  const float *input;
  int64_t input_pixel_stride, first_buffered_row, line_buffer_rows;
  gemm_args args;             // the columns are the channels; a pool has no weights
  const float **indirection;  // [tap along depth and height][input column]
  float *padding_buffer;      // one pixel of zeros, or of -infinity for a pool
  float *remainder_weights;   // for the last channel vector, if it overlaps the previous one
} depthwise_context;

// Returns the output rows of one image, over depth and height.
static inline int64_t count_output_rows(const window *window_shape) {
  return window_shape->axis[0].out * window_shape->axis[1].out;
}

// Returns whether `problem` is a forward, channels-last convolution with one channel per group.
static inline bool is_depthwise_conv(const conv_problem *problem) {
  return problem->groups == problem->in_channels && problem->groups == problem->out_channels &&
         !problem->transposed && !problem->planar_input;
}

// Returns the layout of the packed filter: [channel vector][tap][LANES].
static inline filter_layout get_depthwise_layout(const conv_problem *problem) {
  return (filter_layout){1, problem->out_channels, 1, count_window_taps(&problem->window), LANES};
}

// Returns false if the window needs too large an indirection buffer, or has so many taps that the
// sum would lose precision.
#define is_depthwise_window_supported ISA_NAME(is_depthwise_window_supported)
bool is_depthwise_window_supported(const window *window_shape);

// Returns whether a specialized kernel exists for the size, stride and dilation of `width`.
#define has_specialized_row_kernel ISA_NAME(has_specialized_row_kernel)
bool has_specialized_row_kernel(const window_axis *width, bool is_pool);

// Allocates buffers from `scratch`, and initializes `out_context` except for the input and `args`.
// The context borrows `window_shape`.
#define init_depthwise_context ISA_NAME(init_depthwise_context)
void init_depthwise_context(const window *window_shape, int64_t channels, bool is_pool,
                            scratch_cursor *scratch, depthwise_context *out_context);

// Computes the output rows `rows`, indexed as z * height + y, and stores them from pixel
// `output_index` of `context->args.output`.
#define compute_depthwise_rows ISA_NAME(compute_depthwise_rows)
void compute_depthwise_rows(const depthwise_context *context, range rows, int64_t output_index);
