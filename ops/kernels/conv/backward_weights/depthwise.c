// The backward-weights pass of a depthwise convolution: for each tap, a lane-wise sum of products.
// The reduction treats it as one group with one input channel.
#include "ops/kernels/conv/backward_weights/indirection_buffer.h"
#include "ops/kernels/conv/backward_weights/outer_product.h"

// Independent accumulators hide the addition latency.
enum { ACCUMULATOR_COUNT = 4, BLOCK_SIZE = 64 };

static bool propose_depthwise(const conv_problem *p, const weft_machine *machine,
                              backward_weights_plan *out_plan) {
  if (p->in_channels != p->groups || p->out_channels != p->groups || p->planar_input) return false;
  int64_t taps = count_window_taps(&p->window);
  reduction_plan s = {1,
                      1,
                      p->groups,
                      p->batch * count_window_outputs(&p->window),
                      BLOCK_SIZE,
                      .strip_height = 1,
                      .panel_width = ACCUMULATOR_COUNT * LANES,
                      .rows = taps,
                      .strip_splits = 1,
                      .panel_splits = 1};
  s.thread_scratch_bytes =
      round_up(taps * get_indirection_stride(&s) * (int64_t)sizeof(float *), 64);
  double cycles = partition_reduction(
      p, machine, (reduction_costs){(double)taps, 0, 1.5 * (double)taps / LANES}, &s);
  *out_plan = create_backward_weights_plan(p, machine, &s, cycles);
  return true;
}

typedef struct {
  reduction_context reduction;
  const float **indirection;
} depthwise_state;

static void begin_strip(void *context, const reduction_step *step, const reduction_step *) {
  depthwise_state *state = context;
  fill_indirection_buffer(&state->reduction, step->items, 0, nullptr, state->indirection);
}

INLINE void add_columns(const depthwise_state *state, const reduction_step *step, int64_t column,
                        int64_t count, float *dst) {
  const backward_weights_operands *o = state->reduction.operands;
  int64_t stride = o->gradient_pixel_stride;
  for (int64_t tap = 0; tap < state->reduction.plan->rows; tap++, dst += round_up(count, LANES)) {
    const float *const *table =
        state->indirection + tap * get_indirection_stride(state->reduction.plan);
    const float *gradient = o->gradient + step->items.begin * stride + column;
    vec sums[ACCUMULATOR_COUNT] = {};
    for (int64_t pixel = 0; pixel < get_range_size(step->items); pixel++) {
      if (!table[pixel]) continue;
      UNROLL for (int64_t i = 0; i < ACCUMULATOR_COUNT * LANES; i += LANES) {
        if (i >= count) continue;
        sums[i / LANES] += vec_load_partial(table[pixel] + column + i, count - i) *
                           vec_load_partial(gradient + pixel * stride + i, count - i);
      }
    }
    UNROLL for (int64_t i = 0; i < ACCUMULATOR_COUNT * LANES; i += LANES) {
      if (i < count)
        vec_store(dst + i, sums[i / LANES] + (step->is_first ? (vec){} : vec_load(dst + i)));
    }
  }
}

static void accumulate_filter_block(void *state, const reduction_step *step, const reduction_step *,
                                    range columns, float *sums) {
  if (get_range_size(columns) == ACCUMULATOR_COUNT * LANES)
    add_columns(state, step, columns.begin, ACCUMULATOR_COUNT * LANES, sums);
  else
    add_columns(state, step, columns.begin, get_range_size(columns), sums);
}

static void run_depthwise(const backward_weights_plan *plan,
                          const backward_weights_operands *operands, thread_context self) {
  depthwise_state state = {
      {&plan->conv.problem, operands, &plan->reduction, &state, begin_strip,
       accumulate_filter_block},
      (const float **)get_algorithm_scratch(&plan->reduction, operands, self).start};
  run_reduction(&state.reduction, self);
}

const backward_weights_algorithm ISA_NAME(backward_weights_depthwise) = {
    "depthwise", propose_depthwise, run_depthwise};
