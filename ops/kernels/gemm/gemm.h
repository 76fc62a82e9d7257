// The GEMM entry points, dense and zero-skipping, and their epilogue. Both multiply an indirection
// buffer (one row per pixel) by columns of a packed filter (one column per output channel), on the
// calling thread.
#pragma once

#include "ops/kernels/common/conv.h"
#include "ops/kernels/common/indirection.h"
#include "ops/kernels/gemm/indirection_buffer.h"
#include "ops/kernels/gemm/microkernel.h"

// With mask registers, a partial vector costs nothing extra, so the last channels need no separate
// code.
enum { HAS_MASK_REGISTERS = LANES == 16 };

// Memory that the next call reads, which this call prefetches incrementally.
typedef struct {
  const char *start;
  int64_t bytes;
} gemm_prefetch_range;

// output = clamp(input * weights + bias + residual, output_min, output_max)
// All pointers address the first column. Strides are in floats.
typedef struct {
  const float *weights;  // row 0 of the first panel
  int64_t columns, panel_stride;
  const float *bias, *residual;  // either may be nullptr
  float *output;
  int64_t residual_pixel_stride, output_pixel_stride;
  float output_min, output_max;
  gemm_prefetch_range next_weights;  // if empty, the dense GEMM prefetches inputs instead
  bool output_is_cached;             // the output and the residual need no prefetch
} gemm_args;

// Returns the arguments for the output channels `channels` of `problem`. The caller sets `weights`
// and `panel_stride`.
static inline gemm_args make_gemm_args(const conv_problem *problem, const conv_operands *operands,
                                       range channels) {
  return (gemm_args){
      .columns = channels.end - channels.begin,
      .bias = operands->bias ? operands->bias + channels.begin : nullptr,
      .residual = problem->has_residual ? operands->residual + channels.begin : nullptr,
      .output = operands->output + channels.begin,
      .residual_pixel_stride = operands->residual_pixel_stride,
      .output_pixel_stride = operands->output_pixel_stride,
      .output_min = problem->output_min,
      .output_max = problem->output_max};
}

// A last panel of one vector has too few accumulators to saturate the FMA units. If NR is two
// vectors, that panel is merged with the previous one, and the tile has MERGED_MR rows.
enum { MERGES_LAST_PANEL = NR_VECTORS == 2, MERGED_NR_VECTORS = NR_VECTORS + 1, MERGED_MR = 4 };

// Computes `args->columns` columns for every pixel of `indirection`, one register tile at a time.
#define run_dense_gemm ISA_NAME(run_dense_gemm)
void run_dense_gemm(const indirection_buffer *indirection, const gemm_args *args);

// Computes `groups` consecutive groups, with the loop over groups innermost. `indirection` must be
// contiguous. `indirection` and `first_group` describe the first group, whose columns must be whole
// panels, or whole vectors if fewer than NR. Computes only full tiles of MR pixels, and returns the
// number of pixels computed.
#define run_grouped_gemm ISA_NAME(run_grouped_gemm)
int64_t run_grouped_gemm(const indirection_buffer *indirection, const gemm_args *first_group,
                         int64_t groups);

// The maximum width of a zero-skipping pass, at which the weights of one slice fill about three
// quarters of L1.
#define MAX_SKIP_VECTORS (LANES == 8 ? 12 : 8)

enum {
  MAX_SKIP_COLUMNS = MAX_SKIP_VECTORS * LANES,
  MIN_SKIP_VECTORS = 4,
  MIN_SKIP_COLUMNS = MIN_SKIP_VECTORS * LANES,
  MAX_SLICE_LENGTH = 64,  // a slice is the inputs that one mask covers
  MIN_SKIP_PIXELS = 8,    // amortizes loading a slice's weights into L1
};

typedef struct {
  float *partial_sums;  // [pixel][MAX_SKIP_COLUMNS]
  uint64_t *masks;      // [slice][pixel]
  bool has_masks;       // `masks` is valid for the current indirection buffer
} zero_skipping_buffers;

// Returns a mask in which bit i is set if lane i of `values` is not zero.
INLINE uint64_t get_nonzero_lanes(vec values) {
#if defined(KERNELS_AVX512)
  return _mm512_cmpneq_ps_mask(values, (vec){});
#else
  return vec_movemask(values != 0);
#endif
}

// Returns a mask in which bit i is set if inputs[i] is not zero. `count` is at most
// MAX_SLICE_LENGTH.
INLINE uint64_t compute_nonzero_mask(const float *inputs, int64_t count) {
  uint64_t mask = 0;
  if (count == MAX_SLICE_LENGTH) {
    UNROLL for (int i = 0; i < MAX_SLICE_LENGTH; i += LANES) mask |=
        get_nonzero_lanes(vec_load(inputs + i)) << i;
    return mask;
  }
  for (int64_t i = 0; i < count; i += LANES)
    mask |= get_nonzero_lanes(vec_load_partial(inputs + i, count - i)) << i;
  return mask;
}

// Samples the inputs of `indirection`, and returns the minimum column count at which zero skipping
// is faster than the dense GEMM, or 0 if there is none.
#define choose_min_skip_columns ISA_NAME(choose_min_skip_columns)
int64_t choose_min_skip_columns(const indirection_buffer *indirection);

// As run_dense_gemm, but skips the inputs that are zero. `args->columns` must be whole panels, from
// MIN_SKIP_COLUMNS to MAX_SKIP_COLUMNS, and the weights must be finite. Computes `buffers->masks`
// unless `buffers->has_masks` is set.
#define run_zero_skipping_gemm ISA_NAME(run_zero_skipping_gemm)
void run_zero_skipping_gemm(const indirection_buffer *indirection, const gemm_args *args,
                            zero_skipping_buffers *buffers);

// Prefetches the output and the residual of pixel `output_indices[r] + distance` for r in [0,
// rows), so that they arrive during accumulation. `rows` and `vectors` must be compile-time
// constants.
INLINE void prefetch_epilogue_operands(const gemm_args *args, const int64_t *output_indices,
                                       int64_t distance, int rows, int vectors) {
  if (args->output_is_cached) return;
  UNROLL for (int r = 0; r < rows; r++) {
    const float *output = args->output + (output_indices[r] + distance) * args->output_pixel_stride;
    UNROLL for (int i = 0; i < vectors * LANES; i += CACHE_LINE_FLOATS)
        __builtin_prefetch(output + i, 1);
  }
  if (!args->residual || args->residual == args->output) return;
  UNROLL for (int r = 0; r < rows; r++) {
    const float *residual =
        args->residual + (output_indices[r] + distance) * args->residual_pixel_stride;
    UNROLL for (int i = 0; i < vectors * LANES; i += CACHE_LINE_FLOATS)
        __builtin_prefetch(residual + i);
  }
}

// Adds the residual to one pixel's accumulators, clamps them and stores them at pixel
// `output_index`. `vectors` must be a compile-time constant. The last vector has `last_lanes`
// columns.
INLINE void apply_pixel_epilogue(const gemm_args *args, int64_t output_index, vec *accumulators,
                                 int vectors, int64_t last_lanes) {
  int64_t last = vectors - 1;
  if (args->residual) {
    const float *residual = args->residual + output_index * args->residual_pixel_stride;
    UNROLL for (int64_t v = 0; v < last; v++) accumulators[v] += vec_load(residual + v * LANES);
    accumulators[last] += vec_load_partial(residual + last * LANES, last_lanes);
  }
  vec lower_bound = vec_splat(args->output_min), upper_bound = vec_splat(args->output_max);
  float *output = args->output + output_index * args->output_pixel_stride;
  UNROLL for (int v = 0; v < vectors; v++) accumulators[v] =
      vec_clamp_max(vec_clamp_min(accumulators[v], lower_bound), upper_bound);
  UNROLL for (int64_t v = 0; v < last; v++) vec_store(output + v * LANES, accumulators[v]);
  vec_store_partial(output + last * LANES, accumulators[last], last_lanes);
}

// One pixel's partial sums from `count` threads that split the k dimension. The threads' sums are
// `thread_stride` floats apart and padded to whole vectors.
typedef struct {
  const float *first;
  int64_t count, thread_stride;
} partial_sums;

// Adds the bias and `partials` in a fixed order, and applies the epilogue for pixel `output_index`.
static inline void reduce_partial_sums(gemm_args args, partial_sums partials,
                                       int64_t output_index) {
  for (int64_t column = 0; column < args.columns; column += LANES) {
    int64_t lanes = args.columns - column;
    vec sum = args.bias ? vec_load_partial(args.bias + column, lanes) : (vec){};
    for (int64_t i = 0; i < partials.count; i++)
      sum += vec_load(partials.first + i * partials.thread_stride + column);
    apply_pixel_epilogue(&args, output_index, &sum, 1, lanes);
    args.output += LANES;
    if (args.residual) args.residual += LANES;
  }
}
