// The GEMM stage: at each point, multiplies a block's transformed input by one panel of the filter,
// and transforms the filter along the axes that are not pre-transformed.
#include "ops/kernels/conv/winograd/microkernel.h"
#include "ops/kernels/conv/winograd/stages.h"
#include "ops/kernels/conv/winograd/transforms.h"

// Covers the memory latency even with the tall micro-kernel.
enum { INPUT_PREFETCH_DISTANCE_BYTES = 4096 };

// The state of the iteration over the points of one K block.
typedef struct {
  const winograd_context *context;
  microkernel_params params;
  microkernel_operands operands;
  // The tiles are split into `groups` row groups of `rows` rows; the first `taller_groups` have one
  // more row.
  int64_t groups, taller_groups, rows;
  int64_t input_skip, output_skip;  // floats from a point's last tile to the next point's first
  winograd_prefetch_queue *queue;
  int64_t data_prefetch_step;
} gemm_state;

// If `queue` is empty, prefetch the transformed input; it may have been evicted from L2.
INLINE void select_data_prefetch(gemm_state *state, int64_t rows, int64_t groups) {
  state->operands.data_prefetch =
      (const char *)state->operands.inputs + INPUT_PREFETCH_DISTANCE_BYTES;
  state->operands.data_prefetch_step = rows * (int64_t)sizeof(float);
  if (state->queue->next_index == state->queue->count) return;
  int64_t steps = groups * state->params.channels;
  winograd_prefetch_range contiguous =
      ISA_NAME(winograd_dequeue_prefetch)(state->queue, steps * state->data_prefetch_step);
  if (contiguous.bytes == 0) return;
  state->operands.data_prefetch = contiguous.start;
  state->operands.data_prefetch_step = divide_round_up(contiguous.bytes, steps);
}

// Multiplies the row groups from `first_group` on by `weights`, then advances to the next point.
INLINE void multiply_point(gemm_state *state, const float *weights, int64_t first_group) {
  state->operands.weights = weights;
  for (int64_t group = first_group, count; group < state->groups; group += count) {
    bool is_taller = group < state->taller_groups;
    count = (is_taller ? state->taller_groups : state->groups) - group;
    select_data_prefetch(state, state->rows + is_taller, count);
    ISA_NAME(winograd_run_microkernel)(&state->params, &state->operands, state->rows + is_taller,
                                       count);
  }
  state->operands.inputs += state->input_skip;
  state->operands.transformed_output += state->output_skip;
}

// Transforms `weights` along the width and multiplies at each point. The transformed filter at
// infinity is the last tap, and at zero the first tap.
static void multiply_width_points(gemm_state *state, const float *weights) {
  const tiled_axis *a = &state->context->layout.axis[WIDTH];
  int64_t tap_floats = state->params.channels * state->params.vectors * LANES;
  int64_t first_rows = state->rows + (state->taller_groups > 0);
  bool is_fused = can_fuse_filter_transform(a->taps, first_rows, state->params.vectors,
                                            state->params.input_stride);
  float *transformed_weights = state->operands.transformed_weights;
  multiply_point(state, weights + (a->taps - 1) * tap_floats, 0);
  if (has_zero_point(a->points)) multiply_point(state, weights, 0);
  for (int pair = 0; pair < count_point_pairs(a->points); pair++) {
    float point = (float)get_pair_point(a->points, pair);
    state->operands.weights = weights;
    if (is_fused) {
      ISA_NAME(winograd_run_fused_microkernel)
      (&state->params, &state->operands, first_rows, point, state->groups == 1);
    } else {
      ISA_NAME(winograd_apply_filter_transform)(weights, transformed_weights, tap_floats, a->taps,
                                                point);
    }
    multiply_point(state, transformed_weights, is_fused);
    multiply_point(state, transformed_weights + tap_floats, 0);
  }
}

// `weights` are untransformed from `axis` on. Transforming one pair of points at a time keeps the
// results in the innermost cache.
static void multiply_points(gemm_state *state, int64_t axis, const float *weights) {
  const tiled_axis *axes = state->context->layout.axis, *a = &axes[axis];
  if (axis >= WIDTH) {
    if (axis == WIDTH)
      multiply_width_points(state, weights);
    else
      multiply_point(state, weights, 0);
    return;
  }
  int64_t floats = state->params.channels * state->params.vectors * LANES;
  for (int64_t i = axis + 1; i < WINDOW_AXES; i++) floats *= axes[i].taps;
  float *transformed_weights = state->context->pass_buffers[axis];
  multiply_points(state, axis + 1, weights + (a->taps - 1) * floats);
  if (has_zero_point(a->points)) multiply_points(state, axis + 1, weights);
  for (int pair = 0; pair < count_point_pairs(a->points); pair++) {
    float point = (float)get_pair_point(a->points, pair);
    ISA_NAME(winograd_apply_filter_transform)(weights, transformed_weights, floats, a->taps, point);
    multiply_points(state, axis + 1, transformed_weights);
    multiply_points(state, axis + 1, transformed_weights + floats);
  }
}

static gemm_state create_gemm_state(const winograd_context *context, int64_t tiles, int64_t width,
                                    winograd_prefetch_queue *queue) {
  const winograd_layout *l = &context->layout;
  gemm_state state = {.context = context,
                      .params = {.vectors = width / LANES, .input_stride = l->config.kc},
                      .queue = queue};
  state.operands.inputs = context->transformed_input;
  state.operands.transformed_weights = context->pass_buffers[WIDTH];
  state.groups = divide_round_up(
      tiles, get_max_microkernel_rows(state.params.vectors, state.params.input_stride));
  state.taller_groups = tiles % state.groups;
  state.rows = tiles / state.groups;
  state.input_skip = l->input_matrix_stride - tiles * state.params.input_stride;
  state.output_skip = l->output_matrix_stride - tiles * width;
  state.params.weight_prefetch_step = divide_round_up(
      l->runtime_taps * width * (int64_t)sizeof(float), l->runtime_points * state.groups);
  // The last step of each prefetch range is partly wasted, so prefetch 25% faster than the minimum
  // rate.
  int64_t steps = l->points * l->channels * state.groups;
  state.data_prefetch_step =
      min64(CACHE_LINE_BYTES, divide_round_up(5 * queue->total_bytes, 4 * steps));
  return state;
}

// Multiplies all points in one call. With one short row group per point, the overhead of a call per
// point would be a third of the time.
static void multiply_all_points(gemm_state *state, const float *weights) {
  const winograd_layout *l = &state->context->layout;
  state->params.channels = l->channels;
  state->params.input_skip = state->input_skip;
  state->params.output_skip = state->output_skip;
  state->params.weight_step = l->channels * state->params.vectors * LANES;
  state->operands.weights = weights;
  state->operands.weight_prefetch = (const char *)(weights + state->params.weight_step);
  state->operands.transformed_output = state->context->transformed_output;
  select_data_prefetch(state, state->rows, l->points);
  ISA_NAME(winograd_run_microkernel)(&state->params, &state->operands, state->rows, l->points);
}

void ISA_NAME(winograd_run_batched_gemm)(const winograd_context *context, int64_t tiles,
                                         int64_t panel, int64_t next_panel,
                                         winograd_prefetch_queue *queue) {
  const winograd_layout *l = &context->layout;
  const float *filter = context->operands->packed_filter;
  range channels = get_panel_channels(l, panel);
  const float *weights = filter + get_panel_offset(l, channels.begin);
  const float *end = filter + get_panel_offset(l, channels.end);
  const float *next_panel_weights =
      filter + get_panel_offset(l, get_panel_channels(l, next_panel).begin);
  gemm_state state = create_gemm_state(context, tiles, get_range_size(channels), queue);
  if (l->runtime_points * l->k_block_count * state.groups == 1 && queue->count == 0)
    return multiply_all_points(&state, weights);
  for (int64_t point = 0; point < l->pretransformed_points; point++) {
    for (int64_t k_block = 0; k_block < l->k_block_count; k_block++) {
      state.params.channels = count_k_block_channels(l, k_block);
      state.params.accumulates = k_block > 0;
      const float *next_weights =
          weights + l->runtime_taps * state.params.channels * get_range_size(channels);
      state.operands.weight_prefetch =
          (const char *)(next_weights == end ? next_panel_weights : next_weights);
      state.operands.transformed_output =
          context->transformed_output + point * l->runtime_points * l->output_matrix_stride;
      multiply_points(&state, l->config.pretransformed_axes, weights);
      weights = next_weights;
    }
  }
}
