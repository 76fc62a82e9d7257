// The interface of the convolution algorithms. A matmul is a 1x1 convolution over one row of
// pixels. Tensors are channels-last and non-empty, and need only float alignment.
#pragma once

#include <stddef.h>

#include "ops/kernels/common/isa.h"
#include "ops/kernels/common/window.h"

// output = pool(clamp(convolve(input, filter) + bias + residual, output_min, output_max))
typedef struct {
  int64_t batch, groups;
  int64_t in_channels, out_channels;  // totals over all groups
  window window;
  // Computes the input gradient: the input has the window's `out` sizes, and the output has the
  // window's `in` sizes.
  bool transposed;
  bool planar_input;  // the input is [batch][channel][pixel] instead of channels-last
  bool has_residual;
  float output_min, output_max;  // infinite if there is no activation
  bool has_pool;  // a fused max pool, whose `in` sizes are the convolution's `out` sizes
  window pool;
  // The input comes from a Relu, so about half of its values are zero. Affects only the cost.
  bool input_has_zeros;
  bool packs_every_run;       // the filter is not a constant, so the cost includes packing
  int downstream_conv_count;  // each later convolution may amplify this one's rounding errors
} conv_problem;

// Returns whether the window has size 1, stride 1 and no padding on every axis.
static inline bool is_pointwise_conv(const conv_problem *problem) {
  for (int a = 0; a < WINDOW_AXES; a++) {
    window_axis axis = problem->window.axis[a];
    if (axis.size != 1 || axis.stride != 1 || axis.pad_before || axis.in != axis.out) return false;
  }
  return true;
}

// A pixel stride that is a multiple of this many floats causes cache-set conflicts.
enum { CONFLICTING_STRIDE = 256 };
constexpr double CACHE_CONFLICT_FLOAT_CYCLES = 0.375;  // extra, per float read or written

// Estimates the fraction of the taps along `axis` that read the input and not padding.
static inline double estimate_valid_tap_fraction(const window_axis *axis) {
  enum { MAX_SAMPLES = 64 };
  int64_t samples = min64(axis->out, MAX_SAMPLES), taps = 0;
  if (axis->size == 1) return 1;
  for (int64_t i = 0; i < samples; i++) {
    range valid = get_valid_taps(axis, (2 * i + 1) * axis->out / (2 * samples));
    taps += valid.end - valid.begin;
  }
  return (double)taps / (double)(samples * axis->size);
}

// The buffers of one run, all owned by the caller. A pixel stride is the distance in floats between
// adjacent pixels: the channel count, or more if the tensor is part of a concatenation. `residual`
// may equal `output`. `scratch` and `packed_filter` must be aligned to 64 bytes.
typedef struct {
  const float *input, *packed_filter, *bias, *residual;  // bias may be nullptr
  float *output;
  int64_t input_pixel_stride, residual_pixel_stride, output_pixel_stride;
  void *scratch;  // plan->scratch_bytes for the whole team; need not be initialized
} conv_operands;

// An unpacked filter. The weight from input channel i of group g to output channel o of that group,
// at row-major tap t, is
// data[g * group_stride + o * out_stride + i * in_stride + t * tap_stride].
typedef struct {
  const float *data;
  int64_t group_stride, out_stride, in_stride, tap_stride;
  // If not empty, `data` holds only these rows of a row-major matrix with several columns.
  // `source_rows.begin` must be a multiple of 64, and the range that begins at 0 must be packed
  // first.
  range source_rows;
} conv_filter;

typedef struct {
  conv_problem problem;
  int threads;
  char variant[24];         // distinguishes an algorithm's plans, such as "4x4"; may be empty
  char packing[56];         // plans with equal keys can share one packed copy of a filter
  bool scratch_is_private;  // each thread uses only its equal share, so the caller may enlarge it
  double cycles;            // estimated, assuming that the filter is read from memory
  size_t packed_bytes, scratch_bytes;
  int64_t tuning[16];  // parameters private to the algorithm
} conv_plan;

enum { MAX_CONV_PLANS = 8 };

typedef struct {
  const char *name;
  // Writes up to MAX_CONV_PLANS plans to `out_plans` and returns their count, which is 0 if the
  // algorithm does not support `problem`.
  int (*propose)(const conv_problem *problem, const weft_machine *machine, conv_plan *out_plans);
  // Packs `filter` into `packed`, writing all `plan->packed_bytes`. The team may have any size.
  void (*pack)(const conv_plan *plan, const conv_filter *filter, float *packed,
               thread_context self);
  // Computes `operands->output`. Every thread of a team of `plan->threads` must call this.
  void (*run)(const conv_plan *plan, const conv_operands *operands, thread_context self);
  bool packs_row_ranges;  // `pack` supports conv_filter's `source_rows`
} conv_algorithm;

ISA_DECLARE(conv_algorithm, conv_direct);     // supports every problem without a pool
ISA_DECLARE(conv_algorithm, conv_depthwise);  // one input channel per group
ISA_DECLARE(conv_algorithm, conv_dense);      // GEMV: a few rows times a large matrix
ISA_DECLARE(conv_algorithm, conv_winograd);
