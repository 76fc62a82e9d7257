// The `direct` algorithm: partitions an implicit GEMM among the threads, and estimates its cost.
#include <math.h>

#include "ops/kernels/conv/fused/conv_pool.h"
#include "ops/kernels/conv/igemm/cost.h"

typedef struct {
  igemm_blocking blocking;
  int64_t panel_partitions;  // the threads form a grid of panel partitions by pixel partitions
} direct_tuning;

static_assert(sizeof(direct_tuning) <= sizeof((conv_plan){}.tuning),
              "the tuning must fit in conv_plan.tuning");

static double estimate_team_cycles(const conv_problem *problem, const weft_machine *machine,
                                   const direct_tuning *tuning) {
  filter_layout layout = get_igemm_layout(problem);
  int64_t pixel_partitions = machine->threads / tuning->panel_partitions,
          panels = count_panels(&layout);
  int64_t pixels =
      divide_round_up(get_conv_phase(problem, problem->in_channels, 0).pixels, pixel_partitions);
  int64_t thread_panels = divide_round_up(panels, tuning->panel_partitions);
  double compute = estimate_igemm_cycles(problem, tuning->blocking, pixels, thread_panels);

  // Threads that write to the same output cache line incur false sharing.
  if (tuning->panel_partitions > 1 && layout.group_outputs % CACHE_LINE_FLOATS)
    compute += FALSE_SHARING_CYCLES * (double)pixels;

  double input_pixels = (double)count_window_inputs(&problem->window),
         output_pixels = (double)count_window_outputs(&problem->window);
  double input_bytes = 4.0 * (double)(problem->batch * problem->in_channels) *
                       (problem->transposed ? output_pixels : input_pixels);
  double output_bytes = 4.0 * (double)(problem->batch * problem->out_channels) *
                        (problem->transposed ? input_pixels : output_pixels);
  // Adjacent layers partition by pixels, so partitioning by panels transfers both the input and the
  // output between cores.
  double panel_fraction = 1 / (double)tuning->panel_partitions;
  compute += (input_bytes + output_bytes * panel_fraction) * (1 - panel_fraction) /
             (double)pixel_partitions / CROSS_CORE_BYTES_PER_CYCLE;
  double moved_bytes =
      input_bytes * (double)tuning->panel_partitions + output_bytes * (1 + problem->has_residual);
  double filter_read_cycles =
      estimate_filter_read_cycles(problem) * (double)thread_panels / (double)panels;
  double memory = filter_read_cycles + machine_estimate_transfer_cycles(machine, moved_bytes,
                                                                        input_bytes + output_bytes);
  return combine_compute_and_memory_cycles(machine, compute, memory);
}

static int propose_plans(const conv_problem *problem, const weft_machine *machine,
                         conv_plan *out_plans) {
  if (problem->has_pool) return propose_conv_pool(problem, machine, out_plans);
  direct_tuning tuning = {choose_blocking(problem, machine)}, best = tuning;
  double min_cycles = INFINITY;
  for (tuning.panel_partitions = 1; tuning.panel_partitions <= machine->threads;
       tuning.panel_partitions++) {
    if (machine->threads % tuning.panel_partitions) continue;
    double cycles = estimate_team_cycles(problem, machine, &tuning);
    if (cycles < min_cycles) min_cycles = cycles, best = tuning;
  }
  igemm_context context;
  scratch_cursor scratch = {};
  init_igemm_context(problem, best.blocking, &scratch, &context);
  *out_plans = create_conv_plan(problem, machine, &context.layout);
  out_plans->cycles += min_cycles;
  out_plans->scratch_bytes = scratch.used * machine->threads;
  memcpy(out_plans->tuning, &best, sizeof best);
  return 1;
}

static void pack_weights(const conv_plan *plan, const conv_filter *filter, float *packed,
                         thread_context self) {
  filter_layout layout = get_igemm_layout(&plan->problem);
  pack_filter(&layout, filter, packed, self);
}

static void run_without_pool(const conv_plan *plan, const conv_operands *operands,
                             thread_context self) {
  const conv_problem *problem = &plan->problem;
  direct_tuning tuning;
  memcpy(&tuning, plan->tuning, sizeof tuning);
  scratch_cursor scratch = get_thread_scratch(operands->scratch, plan->scratch_bytes, self);
  igemm_context context;
  init_igemm_context(problem, tuning.blocking, &scratch, &context);
  context.operands = *operands;
  context.panels = split_range(context.panels.end, self.index % tuning.panel_partitions,
                               tuning.panel_partitions);
  if (context.panels.begin == context.panels.end) return;

  // Run all phases on one block before the next, as they share its input. Phase 0 is the largest.
  int64_t pixel_partitions = self.count / tuning.panel_partitions, phases = count_phases(problem);
  conv_phase phase = get_conv_phase(problem, operands->input_pixel_stride, 0);
  int64_t block_count =
      phases == 1 ? 1 : divide_round_up(phase.pixels, pixel_partitions * tuning.blocking.mc);
  for (int64_t block = 0; block < block_count; block++) {
    int64_t partition = self.index / tuning.panel_partitions * block_count + block;
    for (int64_t index = 0; index < phases; index++) {
      if (phases > 1) phase = get_conv_phase(problem, operands->input_pixel_stride, index);
      run_igemm(&context, &phase,
                split_range(phase.pixels, partition, pixel_partitions * block_count), 0);
    }
  }
}

static void run_direct(const conv_plan *plan, const conv_operands *operands, thread_context self) {
  (plan->problem.has_pool ? run_conv_pool : run_without_pool)(plan, operands, self);
}

const conv_algorithm ISA_NAME(conv_direct) = {"direct", propose_plans, pack_weights, run_direct,
                                              .packs_row_ranges = true};
