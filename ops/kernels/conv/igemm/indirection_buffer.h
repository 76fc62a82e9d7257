// Builds the indirection buffer that turns a convolution into an implicit GEMM. The inputs in the
// window of one output pixel form a few contiguous runs, and the buffer points to each run of each
// pixel.
// If the input has few channels or is planar, the runs are too short to amortize their overhead.
// The input rows of a block are then packed: copied consecutively with their padding, so that all
// pixels have the same input offsets from one pointer each. A block that reads no padding uses such
// offsets into the input itself, without a copy.
#pragma once

#include "ops/kernels/common/conv.h"
#include "ops/kernels/common/indirection.h"
#include "ops/kernels/gemm/indirection_buffer.h"

// A strided subset of an axis of size `total`. Element i has index `first + i * step`.
typedef struct {
  int64_t first, step, total;
} axis_slice;

// A forward convolution has one phase. A transposed convolution has one phase per value of (output
// index mod stride). Each phase is a forward convolution that computes a subset of the outputs from
// a subset of the taps.
typedef struct {
  window window;  // dilations may be negative
  axis_slice taps[WINDOW_AXES], outputs[WINDOW_AXES];
  int64_t pixels;  // output pixels over the whole batch
  int64_t taps_per_run, run_count, run_length;
  int64_t k_offset;  // floats before each run that belong to another thread
  bool packs_input;
  // The output columns are divided into segments, and the indirection buffer orders a block's
  // pixels by segment, then by row. If rows are short, their borders are separate segments, whose
  // tiles can skip the padding.
  int64_t segment_count, segment_ends[3];
} conv_phase;

// A block of a phase's k dimension: the same range of elements in each run of `run_range`.
typedef struct {
  range run_range, elements;
} k_block;

enum {
  MIN_UNPACKED_CHANNELS = 24,  // an input with fewer channels is packed
  KC_ALIGNMENT = 64,           // runs split at multiples of this, to keep cache lines whole
};

// Returns the outputs along `axis` at which neither the first nor the last tap reads padding.
static inline range get_interior_outputs(const window_axis *axis) {
  int64_t last_tap_offset = (axis->size - 1) * axis->dilation;
  int64_t lowest = min64(0, last_tap_offset) - axis->pad_before,
          highest = max64(0, last_tap_offset) - axis->pad_before;
  return (range){min64(divide_round_up(max64(0, -lowest), axis->stride), axis->out),
                 min64(divide_round_up(max64(0, axis->in - highest), axis->stride), axis->out)};
}

// Returns whether every indirection buffer of `phase` is contiguous: one run, which is never
// padding, and consecutive output indices.
static inline bool is_contiguous_phase(const conv_problem *problem, const conv_phase *phase) {
  bool is_one_tap = phase->run_count == 1 && (!problem->transposed || is_pointwise_conv(problem));
  for (const window_axis *axis = phase->window.axis; axis < phase->window.axis + WINDOW_AXES;
       axis++)
    is_one_tap &= !axis->pad_before && (axis->out - 1) * axis->stride < axis->in;
  return phase->packs_input || is_one_tap;
}

// Returns the number of phases, which is 1 unless `problem` is transposed.
#define count_phases ISA_NAME(count_phases)
int64_t count_phases(const conv_problem *problem);

// Returns phase `index`, in [0, count_phases(problem)). Phase 0 has the most pixels.
#define get_conv_phase ISA_NAME(get_conv_phase)
conv_phase get_conv_phase(const conv_problem *problem, int64_t input_pixel_stride, int64_t index);

// Returns the row of the packed filter at which run `run` starts.
#define get_run_filter_row ISA_NAME(get_run_filter_row)
int64_t get_run_filter_row(const conv_problem *problem, const conv_phase *phase, int64_t run);

// A block of the GEMM's m dimension: consecutive pixels of a phase, in one group.
typedef struct {
  const conv_problem *problem;
  const conv_phase *phase;
  const float *input;
  int64_t input_pixel_stride, group;
  range pixels;
} m_block;

// Sets `pixel_count` and `output_indices` of `indirection`. The indices are relative to output
// pixel `output_origin`.
#define fill_output_indices ISA_NAME(fill_output_indices)
void fill_output_indices(const m_block *block, int64_t output_origin,
                         indirection_buffer *indirection);

// Sets the other members of `indirection` for `k_range`, and packs the input if necessary.
#define fill_row_pointers ISA_NAME(fill_row_pointers)
void fill_row_pointers(const m_block *block, k_block k_range, indirection_buffer *indirection);

// Returns whether shift_row_pointers can adapt one group's indirection buffer to the next group.
static inline bool can_shift_row_pointers(const conv_problem *problem, const conv_phase *phase,
                                          int64_t k_block_count) {
  return k_block_count == 1 && !phase->packs_input && !problem->planar_input;
}

// Advances every row pointer, and `zero_buffer`, by `float_count`, to the next group's inputs.
#define shift_row_pointers ISA_NAME(shift_row_pointers)
void shift_row_pointers(indirection_buffer *indirection, int64_t float_count);
