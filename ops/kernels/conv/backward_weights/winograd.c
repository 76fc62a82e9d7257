// The Winograd backward-weights algorithm, the transpose of the forward one:
//
// dg = G^T [sum over tiles of (A dy) * (B^T d)]
//
// where * is elementwise. G^T is applied after each block of tiles, so no buffer is as large as a
// transformed filter.
#include <math.h>

#include "ops/kernels/conv/backward_weights/outer_product.h"
#include "ops/kernels/conv/backward_weights/winograd_guard.h"
#include "ops/kernels/conv/backward_weights/winograd_plan.h"
#include "ops/kernels/conv/backward_weights/winograd_transform.h"
#include "ops/kernels/conv/winograd/stages.h"
#include "ops/kernels/conv/winograd/transforms.h"

typedef struct {
  reduction_context reduction;
  winograd_config config;
  conv_problem strip_problem;
  conv_operands strip_operands;
  winograd_context forward;
  float *forward_scratch;
  gradient_transform gradient;
  outer_product product;
  // Sums at the points of one line, and the resulting filter block.
  float *line_buffers[WINDOW_AXES], *filter_block;
  const float **prefetch_entries;
  outer_prefetch_queue queue;
  gradient_guard guard;
} winograd_state;

static winograd_scratch_offsets set_strip_layout(winograd_state *state, int64_t inputs) {
  state->strip_problem = get_strip_problem(state->reduction.problem, inputs);
  state->forward.layout = ISA_NAME(winograd_create_layout)(&state->strip_problem, &state->config);
  return ISA_NAME(winograd_get_scratch_offsets)(&state->forward.layout);
}

static void allocate_buffers(winograd_state *state, scratch_cursor *scratch) {
  const reduction_plan *s = state->reduction.plan;
  const winograd_layout *l = &state->forward.layout;
  int64_t floats = set_strip_layout(state, (s->inputs - 1) % s->strip_height + 1).total;
  floats = max64(floats, set_strip_layout(state, s->strip_height).total);
  state->forward_scratch = scratch_allocate(scratch, floats, sizeof(float));
  int64_t panels = divide_round_up(count_output_panels(s), s->panel_splits);
  gradient_transform *g = &state->gradient;
  *g = (gradient_transform){
      l, .panel_width = s->panel_width,
      .matrix_stride = get_conflict_free_stride(s->block_size * s->panel_width)};
  for (int i = 0; i < COUNT_OF(g->pass_buffers); i++)
    g->pass_buffers[i] = scratch_allocate(scratch, l->points * s->panel_width, sizeof(float));
  g->dst = scratch_allocate(scratch, panels * l->points * g->matrix_stride, sizeof(float));
  floats = s->rows / l->taps * s->panel_width;
  for (int i = WIDTH; i >= DEPTH; floats *= l->axis[i--].taps)
    state->line_buffers[i] = scratch_allocate(
        scratch, l->axis[i].points * get_conflict_free_stride(floats), sizeof(float));
  state->filter_block = scratch_allocate(scratch, floats, sizeof(float));
  int64_t entries_per_point = l->phases * divide_round_up(s->strip_height, PREFETCH_RANGE_FLOATS) +
                              divide_round_up(panels * s->panel_width, PREFETCH_RANGE_FLOATS);
  state->prefetch_entries =
      scratch_allocate(scratch, s->block_size * l->points * entries_per_point, sizeof(float *));
  state->guard = allocate_gradient_guard(&state->reduction, l, scratch);
}

static bool propose_winograd(const conv_problem *p, const weft_machine *machine,
                             backward_weights_plan *out_plan) {
  reduction_plan reduction;
  winograd_state state = {{p, .plan = &reduction}};
  double cycles = choose_gradient_tiles(p, machine, &state.config, &reduction);
  if (isinf(cycles)) return false;
  scratch_cursor scratch = {};
  allocate_buffers(&state, &scratch);
  reduction.thread_scratch_bytes = scratch.used;
  backward_weights_plan direct;
  ISA_NAME(backward_weights_direct).propose(p, machine, &direct);
  *out_plan = create_backward_weights_plan(p, machine, &reduction, cycles);
  out_plan->direct = direct.reduction;
  conv_plan *plan = &out_plan->conv;
  if (plan->scratch_bytes < direct.conv.scratch_bytes)
    plan->scratch_bytes = direct.conv.scratch_bytes;
  plan->scratch_bytes += machine->threads * count_guard_total_bytes(p);
  memcpy(plan->tuning, &state.config, sizeof state.config);
  char *end = plan->variant;
  for (int i = p->window.axis[DEPTH].size > 1 ? DEPTH : HEIGHT; i <= WIDTH; i++) {
    *end++ = (char)('0' + state.config.tile[i]);
    if (i < WIDTH) *end++ = 'x';
  }
  return true;
}

// Queues `channels` of the output gradient of `block`, or if `is_input`, of the input pixels that
// the block's outputs stride over.
static void queue_block(winograd_state *state, range block, bool is_input, range channels) {
  const winograd_layout *l = &state->forward.layout;
  const backward_weights_operands *o = state->reduction.operands;
  int64_t pixel_stride = is_input ? o->input_pixel_stride : o->gradient_pixel_stride;
  const float *tensor = (is_input ? o->input : o->gradient) + channels.begin;
  outer_prefetch_queue queue = state->queue;
  for (int64_t first = 0; first < get_range_size(block);) {
    tile_run run = ISA_NAME(winograd_get_tile_run)(l, block, first);
    first += run.count;
    range box[WINDOW_AXES];
    int64_t size[WINDOW_AXES];
    for (int i = DEPTH; i <= WIDTH; i++) {
      const tiled_axis *a = &l->axis[i];
      int64_t stride = is_input ? a->window.stride : 1, start = run.origin[i] * stride;
      int64_t extent = min64(stride, a->phases) * a->tile * (i == WIDTH ? run.count : 1);
      size[i] = is_input ? a->window.in : a->window.out;
      box[i] = (range){start, min64(size[i], start + extent)};
    }
    for (int64_t d = box[DEPTH].begin; d < box[DEPTH].end; d++) {
      for (int64_t h = box[HEIGHT].begin; h < box[HEIGHT].end; h++) {
        const float *row = tensor + ((run.image * size[DEPTH] + d) * size[HEIGHT] + h) *
                                        size[WIDTH] * pixel_stride;
        for (int64_t w = box[WIDTH].begin; w < box[WIDTH].end; w++)
          queue_prefetch_floats(&queue, row + w * pixel_stride, get_range_size(channels));
      }
    }
  }
  state->queue = queue;
}

static void begin_strip(void *context, const reduction_step *step, const reduction_step *next) {
  winograd_state *state = context;
  const backward_weights_operands *o = state->reduction.operands;
  winograd_context *forward = &state->forward;
  for (int64_t tile = 0; step->has_new_gradient && tile < get_range_size(step->items); tile++) {
    tile_box box = locate_gradient_tile(&state->gradient, step->items, tile);
    transform_gradient_tile(&state->gradient, tile, &box, step->columns);
    measure_gradient_tile(&state->guard, tile, box, step->columns);
  }
  winograd_scratch_offsets offsets = set_strip_layout(state, get_range_size(step->inputs));
  state->strip_operands =
      (conv_operands){o->input + step->inputs.begin, .input_pixel_stride = o->input_pixel_stride};
  forward->operands = &state->strip_operands;
  forward->transformed_input = state->forward_scratch + offsets.transformed_input;
  for (int i = 0; i < COUNT_OF(offsets.pass_buffers); i++)
    forward->pass_buffers[i] = state->forward_scratch + offsets.pass_buffers[i];
  begin_strip_prediction(&state->guard, &forward->layout);
  ISA_NAME(winograd_transform_input)(forward, step->items);
  end_strip_prediction(&state->guard, &forward->layout, step);
  state->queue = (outer_prefetch_queue){state->prefetch_entries, state->prefetch_entries};
  if (next->has_new_gradient) queue_block(state, next->items, false, next->columns);
  if (!forward->layout.packs_input) queue_block(state, next->items, true, next->inputs);
  int64_t tiles = count_register_tiles(forward->layout.channels,
                                       divide_round_up(get_range_size(step->columns), LANES));
  set_prefetch_rate(&state->queue, forward->layout.points * tiles);
}

// Runs the GEMMs and applies G^T along the axes from `axis` on, for one point of the earlier axes.
// Writes the sums for all taps of those axes to `dst`.
static void compute_tap_sums(winograd_state *state, int axis, float *dst) {
  const tiled_axis *a = state->forward.layout.axis;
  outer_product *product = &state->product;
  int64_t floats = product->rows * product->vectors * LANES;
  for (int i = WIDTH; i > axis; i--) floats *= a[i].taps;
  float *line = a[axis].points > 1 ? state->line_buffers[axis] : dst;
  if (axis == WIDTH) {
    product->sums = line;
    product->sums_batch_stride = get_conflict_free_stride(floats);
    multiply_outer_dense(product, &state->queue);
    product->a += product->count * product->a_batch_stride;
    product->b += product->count * product->b_batch_stride;
  }
  for (int point = 0; axis < WIDTH && point < a[axis].points; point++)
    compute_tap_sums(state, axis + 1, line + point * get_conflict_free_stride(floats));
  transform_pass pass = {.src = line,
                         .dst = dst,
                         .src_strides = {get_conflict_free_stride(floats)},
                         .dst_strides = {floats},
                         .planes = 1,
                         .positions = 1,
                         .channels = floats,
                         .points = a[axis].points};
  if (line != dst) ISA_NAME(winograd_apply_output_transform)(&pass, a[axis].taps);
}

static void accumulate_filter_block(void *context, const reduction_step *step,
                                    const reduction_step *, range columns, float *sums) {
  winograd_state *state = context;
  const winograd_layout *l = &state->forward.layout;
  const gradient_transform *g = &state->gradient;
  int64_t panel = (columns.begin - step->columns.begin) / g->panel_width;
  state->product = (outer_product){state->forward.transformed_input,
                                   g->dst + panel * l->points * g->matrix_stride,
                                   .items = get_range_size(step->items),
                                   .rows = round_up_outer_rows(l->channels),
                                   .vectors = divide_round_up(get_range_size(columns), LANES),
                                   .a_stride = l->config.kc,
                                   .b_stride = g->panel_width,
                                   .count = l->axis[WIDTH].points,
                                   .a_batch_stride = l->input_matrix_stride,
                                   .b_batch_stride = g->matrix_stride};
  compute_tap_sums(state, DEPTH, step->is_first ? sums : state->filter_block);
  int64_t floats =
      step->is_first ? 0 : l->taps * state->product.rows * state->product.vectors * LANES;
  for (int64_t i = 0; i < floats; i += LANES)
    vec_store(sums + i, vec_load(sums + i) + vec_load(state->filter_block + i));
}

static int64_t get_weight_row(const void *context, int64_t inputs, int64_t input, int64_t tap) {
  const winograd_state *state = context;
  const winograd_layout *l = &state->forward.layout;
  int64_t phase = 0, phase_tap = 0, taps = count_window_taps(&l->problem->window);
  for (int i = DEPTH; i <= WIDTH; i++) {
    const tiled_axis *a = &l->axis[i];
    taps /= a->window.size;
    int64_t axis_tap = tap / taps % a->window.size;
    phase = phase * a->phases + axis_tap % a->phases;
    phase_tap = phase_tap * a->taps + axis_tap / a->phases;
  }
  return phase_tap * round_up_outer_rows(inputs * l->phases) +
         (l->problem->planar_input ? input * l->phases + phase : phase * inputs + input);
}

static void inspect_filter_block(void *context, range inputs, range columns, const float *sums) {
  measure_filter_gradient_block(&((winograd_state *)context)->guard, inputs, columns, sums);
}

static void run_winograd(const backward_weights_plan *plan,
                         const backward_weights_operands *operands, thread_context self) {
  const conv_problem *problem = &plan->conv.problem;
  winograd_state state = {{problem, operands, &plan->reduction, &state, begin_strip,
                           accumulate_filter_block, get_weight_row, inspect_filter_block},
                          .forward = {.measure_patch = measure_input_tiles, .guard = &state.guard}};
  memcpy(&state.config, plan->conv.tuning, sizeof state.config);
  scratch_cursor scratch = get_algorithm_scratch(&plan->reduction, operands, self);
  allocate_buffers(&state, &scratch);
  state.gradient.gradient = operands->gradient;
  state.gradient.pixel_stride = operands->gradient_pixel_stride;
  char *totals = (char *)operands->scratch + plan->conv.scratch_bytes -
                 self.count * count_guard_total_bytes(problem);
  begin_gradient_guard(&state.guard, totals, self);
  run_reduction(&state.reduction, self);
  if (!is_gradient_accurate(&state.guard, totals, self))
    ISA_NAME(backward_weights_direct).run(plan, operands, self);
}

const backward_weights_algorithm ISA_NAME(backward_weights_winograd) = {
    "winograd", propose_winograd, run_winograd};
