// Plans a chain: chooses the partition among the threads and the row tile size, and estimates the
// cost.
#include <math.h>

#include "ops/kernels/conv/depthwise/cost.h"
#include "ops/kernels/conv/fused/chain_work.h"
#include "ops/kernels/conv/fused/conv_pool.h"
#include "ops/kernels/conv/igemm/cost.h"

enum { MAX_THREAD_SCRATCH_BYTES = 64 << 20 };  // only 3-D windows approach this

static bool is_valid_chain(const chain_shape *shape) {
  if (shape->head && (shape->head->transposed || shape->head->has_residual)) return false;
  if (shape->head && shape->head->has_pool && shape->depthwise) return false;
  if (shape->depthwise && !can_be_middle(shape->depthwise)) return false;
  return !shape->tail ||
         (can_be_tail(shape->tail) && !(shape->depthwise && shape->depthwise->has_residual));
}

// Returns the number of input rows, first to last, that a row tile within one plane reads.
static int64_t count_tile_input_rows(const window *window_shape, int64_t tile_size) {
  int64_t rows = (get_window_extent(&window_shape->axis[0]) - 1) * window_shape->axis[1].in +
                 (tile_size - 1) * window_shape->axis[1].stride +
                 get_window_extent(&window_shape->axis[1]);
  return min64(rows, window_shape->axis[0].in * window_shape->axis[1].in);
}

// Returns the number of input rows that the team's middle thread reads, over all its images.
static int64_t count_thread_input_rows(const window *window_shape, int64_t batch, int64_t threads) {
  int64_t rows_per_image = count_output_rows(window_shape);
  range share = split_range(batch * rows_per_image, threads / 2, threads);
  int64_t first = share.begin, last = share.end - 1;
  if (last < first) last = first;
  return (last / rows_per_image - first / rows_per_image) * window_shape->axis[0].in *
             window_shape->axis[1].in +
         get_input_rows(window_shape, last % rows_per_image).end -
         get_input_rows(window_shape, first % rows_per_image).begin;
}

static chain_tuning choose_chain_tuning(const chain_shape *shape, const weft_machine *machine,
                                        int64_t channel_partitions) {
  chain_tuning tuning = {.channel_partitions = channel_partitions};
  if (shape->head) tuning.head = choose_blocking(shape->head, machine);
  if (shape->tail) tuning.tail = choose_blocking(shape->tail, machine);
  // The rest of L2 is for the filters and the streamed input and output.
  int64_t pixels =
      machine->l2_bytes / 3 * channel_partitions / (shape->pixel_stride * (int64_t)sizeof(float));
  if (!shape->middle) {
    tuning.tile_size = min64(max64(pixels, 8L * MR), tuning.head.mc);
    return tuning;
  }
  const window_axis *axis = shape->middle->axis;
  int64_t input_row_pixels = shape->head ? axis[2].in : 0,
          output_row_pixels = shape->tail ? axis[2].out : 0;
  int64_t halo = (get_window_extent(&axis[1]) - axis[1].stride) * input_row_pixels;
  int64_t fitting_rows = (pixels - halo) / (axis[1].stride * input_row_pixels + output_row_pixels);
  tuning.tile_size =
      max64(fitting_rows / 2 * 2, round_up(divide_round_up(8L * MR, axis[2].out), 2));
  tuning.tile_size = min64(tuning.tile_size, axis[1].out);
  tuning.line_buffer_rows = count_tile_input_rows(shape->middle, tuning.tile_size);
  return tuning;
}

static double estimate_chain_cycles(const chain_context *context, const weft_machine *machine) {
  const chain_shape *shape = &context->shape;
  const conv_problem *first = shape->head ? shape->head : shape->depthwise;
  const window *last = shape->middle ? shape->middle : &shape->head->window;
  int64_t partitions = context->tuning.channel_partitions,
          row_partitions = machine->threads / partitions;
  int64_t pixels = divide_round_up(shape->batch * count_window_outputs(last), row_partitions);
  int64_t head_pixels = pixels, panels = divide_round_up(shape->channels, NR);
  double compute = 0, filter_read_cycles = 0;
  if (shape->middle) {
    const window *window_shape = shape->middle;
    head_pixels = max64(1, count_thread_input_rows(window_shape, shape->batch, row_partitions)) *
                  window_shape->axis[2].in;
    pixels = count_rows_per_thread(shape, row_partitions) * window_shape->axis[2].out;
    compute += (double)count_rows_per_thread(shape, row_partitions) *
               estimate_depthwise_row_cycles(window_shape, shape->channels, !shape->depthwise);
  }
  if (shape->head) {
    compute += estimate_igemm_cycles(shape->head, context->tuning.head, head_pixels,
                                     count_panels(&context->head.layout));
    filter_read_cycles += estimate_filter_read_cycles(shape->head);
  }
  if (shape->tail) {
    compute += estimate_igemm_cycles(shape->tail, context->tuning.tail, pixels,
                                     count_panels(&context->tail.layout));
    filter_read_cycles += estimate_filter_read_cycles(shape->tail);
  }
  double channel_fraction = (double)divide_round_up(panels, partitions) / (double)panels;
  compute *= channel_fraction;
  if (shape->tail && partitions > 1) {
    // Each thread reads inputs that other threads produced, and then their partial sums.
    int64_t cross_core_floats =
        head_pixels * first->in_channels + pixels * shape->tail->out_channels;
    compute += 4 * (double)cross_core_floats * (1 - channel_fraction) / CROSS_CORE_BYTES_PER_CYCLE +
               TEAM_SYNC_CYCLES;
  }
  int64_t output_floats =
      shape->tail ? shape->tail->out_channels * (1 + shape->tail->has_residual) : shape->channels;
  double bytes =
      4.0 * (double)(first->batch * count_window_inputs(&first->window) * first->in_channels +
                     shape->batch * count_window_outputs(last) * output_floats);
  return combine_compute_and_memory_cycles(
      machine, compute,
      filter_read_cycles * channel_fraction +
          machine_estimate_transfer_cycles(machine, bytes, bytes));
}

// Each partition needs at least one panel of the head, and its partial sums must fit in L2.
static bool can_partition_channels(const chain_shape *shape, const weft_machine *machine,
                                   int64_t partitions) {
  if (!shape->head || !shape->depthwise || !shape->tail ||
      shape->head->groups * shape->tail->groups > 1)
    return false;
  int64_t pixels =
      count_rows_per_thread(shape, machine->threads / partitions) * shape->middle->axis[2].out;
  return machine->threads % partitions == 0 && partitions <= shape->channels / NR &&
         pixels * count_padded_outputs(shape) * (int64_t)sizeof(float) <= machine->l2_bytes / 4;
}

// Adds the best tuning's cost to `cycles` and writes that tuning to `out_tuning`. Returns the
// team's scratch size in bytes, or 0 if `shape` is unsupported.
static size_t plan_chain_shape(chain_shape shape, const weft_machine *machine, double *cycles,
                               int64_t *out_tuning) {
  if (shape.middle && !is_depthwise_window_supported(shape.middle)) return 0;
  double min_cycles = INFINITY;
  size_t bytes = 0;
  for (int64_t partitions = 1; partitions <= machine->threads; partitions++) {
    if (partitions > 1 && !can_partition_channels(&shape, machine, partitions)) continue;
    chain_context context = {shape, choose_chain_tuning(&shape, machine, partitions)};
    scratch_cursor scratch = {};
    init_chain_context(&context, machine->threads, &scratch);
    double candidate_cycles = scratch.used > MAX_THREAD_SCRATCH_BYTES
                                  ? INFINITY
                                  : estimate_chain_cycles(&context, machine);
    if (candidate_cycles >= min_cycles) continue;
    min_cycles = candidate_cycles;
    bytes = scratch.used * machine->threads;
    memcpy(out_tuning, &context.tuning, sizeof context.tuning);
  }
  *cycles += min_cycles;
  return bytes;
}

bool propose_chain(const chain_problem *problem, const weft_machine *machine, chain_plan *plan) {
  if (problem->stage_count < 2 || problem->stage_count > MAX_CHAIN_STAGES) return false;
  *plan = (chain_plan){problem->stage_count, machine->threads};
  for (int i = 0; i < plan->stage_count; i++) plan->stages[i].problem = problem->stages[i];
  chain_shape shape = infer_chain_shape(plan->stages, plan->stage_count);
  if (!is_valid_chain(&shape)) return false;
  for (int i = 0; i < plan->stage_count; i++) {
    const conv_problem *stage = &problem->stages[i];
    bool is_middle = shape.depthwise == &plan->stages[i].problem;
    plan->algorithms[i] = is_middle ? &ISA_NAME(conv_depthwise) : &ISA_NAME(conv_direct);
    if (!plan->algorithms[i]->propose(stage, machine, &plan->stages[i])) return false;
    if (stage->packs_every_run) plan->cycles += estimate_packing_cycles(&plan->stages[i], machine);
  }
  plan->scratch_bytes = plan_chain_shape(shape, machine, &plan->cycles, plan->tuning);
  return plan->scratch_bytes > 0;
}

bool propose_conv_pool(const conv_problem *problem, const weft_machine *machine, conv_plan *plan) {
  if (problem->transposed) return false;
  filter_layout layout = get_igemm_layout(problem);
  *plan = create_conv_plan(problem, machine, &layout);
  plan->scratch_bytes = plan_chain_shape(make_chain_shape(problem, nullptr, nullptr), machine,
                                         &plan->cycles, plan->tuning);
  return plan->scratch_bytes > 0;
}
