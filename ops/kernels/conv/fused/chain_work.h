// The state that planning and running a chain share. A chain has a head (any convolution), a middle
// (a depthwise convolution, or the head's pool) and a tail (a pointwise convolution); any one may
// be absent. The head writes to a circular line buffer, from which the middle computes a row tile,
// which the tail reads.
// The threads partition the rows. If there are few rows, they also partition the intermediate
// channels, and reduce the tail's partial sums at the end.
#pragma once

#include "ops/kernels/conv/depthwise/row_kernel.h"
#include "ops/kernels/conv/fused/chain.h"
#include "ops/kernels/conv/igemm/blocking.h"

typedef struct {
  const conv_problem *head, *depthwise, *tail;
  const window *middle;                   // the depthwise or pool window, or nullptr
  int64_t batch, channels, pixel_stride;  // of the intermediate tensors
} chain_shape;

typedef struct {
  igemm_blocking head, tail;
  int64_t tile_size;  // in output rows of the middle, or in pixels if there is no middle
  int64_t line_buffer_rows;
  int64_t channel_partitions;  // the threads form a grid of channel partitions by row partitions
} chain_tuning;

static_assert(sizeof(chain_tuning) <= sizeof((conv_plan){}.tuning),
              "the tuning must fit in conv_plan.tuning");

typedef struct {
  chain_shape shape;
  chain_tuning tuning;
  igemm_context head, tail;
  conv_phase head_phase, tail_phase;
  depthwise_context middle;
  float *line_buffer, *tile_buffer;
  range channels;              // this thread's intermediate channels
  conv_problem partial_tail;   // if channels are partitioned: the tail without its epilogue
  float *tail_sums;            // the output of `partial_tail`
  int64_t tail_output_origin;  // the pixel that the tail's output pointer addresses
  const conv_operands *first, *last;
  int64_t produced_row_end;  // the head has produced the image's rows before this one
} chain_context;

// Returns the shape with these stages, which it borrows. An absent stage is nullptr.
static inline chain_shape make_chain_shape(const conv_problem *head, const conv_problem *depthwise,
                                           const conv_problem *tail) {
  const conv_problem *intermediate = depthwise ? depthwise : head;
  const window *middle = depthwise ? &depthwise->window : head->has_pool ? &head->pool : nullptr;
  return (chain_shape){head,
                       depthwise,
                       tail,
                       middle,
                       intermediate->batch,
                       intermediate->out_channels,
                       round_up(intermediate->out_channels, LANES)};
}

static inline bool can_be_middle(const conv_problem *problem) {
  return is_depthwise_conv(problem) && !problem->has_pool &&
         is_depthwise_window_supported(&problem->window);
}

static inline bool can_be_tail(const conv_problem *problem) {
  return is_pointwise_conv(problem) && !problem->planar_input && !problem->has_pool;
}

// Returns the only shape that the `count` stages could have; is_valid_chain validates it.
static inline chain_shape infer_chain_shape(const conv_plan *stages, int count) {
  const conv_problem *first = &stages[0].problem, *second = &stages[1].problem;
  if (count == 3) return make_chain_shape(first, second, &stages[2].problem);
  if (!can_be_tail(second)) return make_chain_shape(first, second, nullptr);
  return can_be_middle(first) ? make_chain_shape(nullptr, first, second)
                              : make_chain_shape(first, nullptr, second);
}

// Returns the tail's output channel count, rounded up to whole vectors.
static inline int64_t count_padded_outputs(const chain_shape *shape) {
  return round_up(shape->tail->out_channels, LANES);
}

// Returns the maximum number of the middle's output rows in one of `row_partitions` partitions.
static inline int64_t count_rows_per_thread(const chain_shape *shape, int64_t row_partitions) {
  return divide_round_up(shape->batch * count_output_rows(shape->middle), row_partitions);
}

// Allocates one thread's buffers from `scratch`, for `context->shape` and `context->tuning`.
static inline void init_chain_context(chain_context *context, int threads,
                                      scratch_cursor *scratch) {
  const chain_shape *shape = &context->shape;
  if (shape->middle && shape->tail && context->tuning.channel_partitions > 1) {
    int64_t pixels = count_rows_per_thread(shape, threads / context->tuning.channel_partitions) *
                     shape->middle->axis[2].out;
    context->tail_sums =
        scratch_allocate(scratch, pixels * count_padded_outputs(shape), sizeof(float));
  }
  int64_t tile_pixels =
      context->tuning.tile_size * (shape->middle ? shape->middle->axis[2].out : 1);
  if (shape->head) init_igemm_context(shape->head, context->tuning.head, scratch, &context->head);
  if (shape->middle)
    init_depthwise_context(shape->middle, shape->channels, !shape->depthwise, scratch,
                           &context->middle);
  if (shape->tail) init_igemm_context(shape->tail, context->tuning.tail, scratch, &context->tail);
  if (shape->tail)
    context->tile_buffer =
        scratch_allocate(scratch, tile_pixels * shape->pixel_stride, sizeof(float));
  if (!shape->head || !shape->middle) return;
  int64_t line_buffer_pixels = context->tuning.line_buffer_rows * shape->middle->axis[2].in;
  context->line_buffer =
      scratch_allocate(scratch, line_buffer_pixels * shape->pixel_stride, sizeof(float));
}

static inline int64_t clamp_index(int64_t index, int64_t count) {
  return max64(0, min64(index, count));
}

// Returns a superset of the input rows that `output_row` reads. Both bounds are monotonic in
// `output_row`.
static inline range get_input_rows(const window *window_shape, int64_t output_row) {
  const window_axis *depth = &window_shape->axis[0], *height = &window_shape->axis[1];
  int64_t z = output_row / height->out * depth->stride - depth->pad_before;
  int64_t y = output_row % height->out * height->stride - height->pad_before;
  int64_t begin = z * height->in + clamp_index(y, height->in);
  int64_t end = (z + get_window_extent(depth) - 1) * height->in +
                clamp_index(y + get_window_extent(height), height->in);
  return (range){clamp_index(begin, depth->in * height->in),
                 clamp_index(end, depth->in * height->in)};
}

// Implements chain_algorithm's `propose`.
#define propose_chain ISA_NAME(propose_chain)
bool propose_chain(const chain_problem *problem, const weft_machine *machine, chain_plan *plan);
