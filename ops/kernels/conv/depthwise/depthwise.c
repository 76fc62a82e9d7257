// The `depthwise` algorithm: partitions the rows and channels among the threads, and estimates the
// cost.
#include "ops/kernels/conv/depthwise/cost.h"
#include "ops/kernels/conv/depthwise/row_kernel.h"

// Indices into conv_plan's `tuning`. The threads form a grid of channel partitions by row
// partitions.
enum { CHANNEL_PARTITIONS, USES_PREFETCH };

// With unit strides, an input gradient is a forward convolution with the flipped filter.
static conv_problem convert_to_forward(const conv_problem *problem) {
  conv_problem forward = *problem;
  for (int a = 0; problem->transposed && a < WINDOW_AXES; a++) {
    window_axis axis = problem->window.axis[a];
    if (axis.stride != 1) return *problem;
    forward.window.axis[a] =
        (window_axis){axis.out, axis.in,       axis.size,
                      1,        axis.dilation, get_window_extent(&axis) - 1 - axis.pad_before};
  }
  forward.transposed = false;
  return forward;
}

static double estimate_compute_cycles(const conv_problem *problem, int threads,
                                      int64_t channel_partitions) {
  int64_t rows = divide_round_up(problem->batch * count_output_rows(&problem->window),
                                 threads / channel_partitions);
  int64_t channels = divide_round_up(problem->out_channels, channel_partitions);
  return (double)rows * estimate_depthwise_row_cycles(&problem->window, channels, false);
}

static int propose_plans(const conv_problem *problem, const weft_machine *machine,
                         conv_plan *out_plans) {
  const conv_problem forward = convert_to_forward(problem), *p = &forward;
  if (!is_depthwise_conv(p) || p->has_pool || !is_depthwise_window_supported(&p->window)) return 0;
  int64_t best_partitions = 1;
  for (int64_t partitions = 2; partitions <= machine->threads; partitions++) {
    // Partitions must be whole cache lines, to avoid false sharing.
    if (machine->threads % partitions || p->out_channels % (partitions * CACHE_LINE_FLOATS))
      continue;
    // Adjacent layers partition by pixels, so partitioning by channels must gain enough to cover
    // the cross-core transfers.
    if (estimate_compute_cycles(p, machine->threads, partitions) <
        0.8 * estimate_compute_cycles(p, machine->threads, best_partitions))
      best_partitions = partitions;
  }
  filter_layout layout = get_depthwise_layout(p);
  *out_plans = create_conv_plan(problem, machine, &layout);
  out_plans->tuning[CHANNEL_PARTITIONS] = best_partitions;

  depthwise_context context;
  scratch_cursor scratch = {};
  init_depthwise_context(&p->window, p->out_channels, false, &scratch, &context);
  out_plans->scratch_bytes = scratch.used * machine->threads;

  int64_t pixels =
      count_window_inputs(&p->window) + count_window_outputs(&p->window) * (1 + p->has_residual);
  double bytes = 4.0 * (double)(p->batch * pixels * p->out_channels);
  bool is_cached = bytes <= 0.75 * (double)(machine->l2_bytes * machine->threads);
  // Prefetching adds a fifth to the compute time, so use it only for data that comes from memory.
  out_plans->tuning[USES_PREFETCH] = best_partitions == 1 && !is_cached &&
                                     bytes > (double)machine->l3_bytes / (LANES == 16 ? 6 : 4);
  double compute = estimate_compute_cycles(p, machine->threads, best_partitions);
  double memory = machine_estimate_transfer_cycles(machine, bytes, bytes);
  // A pixel stride that is a multiple of 512 bytes causes L1 set conflicts, and other strides may
  // split cache lines. Both slow a load-bound window; conflicts also slow a window with more pixels
  // than those sets hold.
  int64_t channels = p->out_channels, taps = count_window_taps(&p->window);
  bool is_strided = p->window.axis[2].stride > 1,
       is_load_bound = !is_cached && (taps <= 9 || is_strided);
  if (channels % 512 == 0)
    compute *= is_load_bound || is_strided ? 3 : 2;
  else if (channels % 128 == 0)
    compute *= is_load_bound && is_strided ? 2
               : taps > 25 || is_strided   ? 1.4
               : channels % 256            ? 1.1
                                           : 1.3;
  else if (channels % LANES && is_load_bound)
    compute *= 1.1;
  // There is too little computation to hide the memory time.
  if (out_plans->tuning[USES_PREFETCH] || (is_load_bound && is_strided)) compute += 0.6 * memory;
  out_plans->cycles += combine_compute_and_memory_cycles(machine, compute, memory);
  return 1;
}

static void pack_weights(const conv_plan *plan, const conv_filter *filter, float *packed,
                         thread_context self) {
  filter_layout layout = get_depthwise_layout(&plan->problem);
  conv_filter groups_as_columns = {filter->data, 0, filter->group_stride, 0, filter->tap_stride};
  if (plan->problem.transposed) {
    groups_as_columns.data += (layout.taps - 1) * groups_as_columns.tap_stride;
    groups_as_columns.tap_stride *= -1;
  }
  pack_filter(&layout, &groups_as_columns, packed, self);
}

static void run_depthwise(const conv_plan *plan, const conv_operands *operands,
                          thread_context self) {
  const conv_problem forward = convert_to_forward(&plan->problem), *problem = &forward;
  const window *w = &problem->window;
  int64_t partitions = plan->tuning[CHANNEL_PARTITIONS], rows_per_image = count_output_rows(w);
  range vectors = split_range(divide_round_up(problem->out_channels, LANES),
                              self.index % partitions, partitions);
  range channels = {vectors.begin * LANES, min64(vectors.end * LANES, problem->out_channels)};
  range rows = split_range(problem->batch * rows_per_image, self.index / partitions,
                           self.count / partitions);
  if (channels.begin >= channels.end) return;

  depthwise_context context;
  scratch_cursor scratch = get_thread_scratch(operands->scratch, plan->scratch_bytes, self);
  init_depthwise_context(w, problem->out_channels, false, &scratch, &context);
  context.args = make_gemm_args(problem, operands, channels);
  context.args.weights = operands->packed_filter + channels.begin * count_window_taps(w);
  context.uses_prefetch = plan->tuning[USES_PREFETCH];
  context.input_pixel_stride = operands->input_pixel_stride;
  for (int64_t image = rows.begin / rows_per_image; image * rows_per_image < rows.end; image++) {
    range image_rows = clip_range_to_block(rows, image, rows_per_image);
    context.input = operands->input + image * count_window_inputs(w) * context.input_pixel_stride +
                    channels.begin;
    compute_depthwise_rows(&context, image_rows,
                           (image * rows_per_image + image_rows.begin) * w->axis[2].out);
  }
}

const conv_algorithm ISA_NAME(conv_depthwise) = {"depthwise", propose_plans, pack_weights,
                                                 run_depthwise};
