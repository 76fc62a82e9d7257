// The `dense` algorithm, a GEMV: a few rows times a large matrix. Reading the matrix is the
// bottleneck, so the weights of inputs that are zero in every row are skipped. The threads split
// the k dimension, and reduce their partial sums in a fixed order.
#include "ops/kernels/gemm/gemm.h"
#include "ops/kernels/gemm/packing.h"

enum {
  MAX_ROWS = 2,                   // with more rows, too few inputs are zero in every row
  MAX_OUTPUT_CHANNELS = 1 << 16,  // bounds each thread's partial sums
  PANEL_COLUMNS = 4096,  // long rows sustain the memory bandwidth, and their sums still fit in L1
  STREAMS = 4,           // rows of a panel that are read concurrently
  KC = 2048,             // inputs per separately accumulated block, to bound rounding error
};

typedef struct {
  const conv_operands *operands;
  filter_layout layout;
  int64_t rows, padded_columns;
  float *totals;           // [row][padded_columns]
  float *block_sums;       // [row][PANEL_COLUMNS], of one k block
  int64_t *input_indices;  // the inputs of the k block that are not skipped
  int64_t input_count;
} gemv_context;

static int64_t count_rows(const conv_problem *problem) {
  return problem->batch * count_window_outputs(&problem->window);
}

static gemv_context create_gemv_context(const conv_problem *problem, scratch_cursor *scratch) {
  gemv_context context = {
      .layout = {1, problem->out_channels, problem->in_channels, 1, PANEL_COLUMNS},
      .rows = count_rows(problem),
      .padded_columns = round_up(problem->out_channels, LANES)};
  context.totals = scratch_allocate(scratch, context.rows * context.padded_columns, sizeof(float));
  context.block_sums = scratch_allocate(scratch, context.rows * PANEL_COLUMNS, sizeof(float));
  context.input_indices = scratch_allocate(scratch, KC, sizeof(int64_t));
  return context;
}

static int propose_plans(const conv_problem *problem, const weft_machine *machine,
                         conv_plan *out_plans) {
  if (!is_pointwise_conv(problem) || problem->groups != 1 || problem->planar_input ||
      problem->has_pool || count_rows(problem) > MAX_ROWS ||
      problem->out_channels > MAX_OUTPUT_CHANNELS)
    return 0;
  scratch_cursor scratch = {};
  gemv_context context = create_gemv_context(problem, &scratch);
  *out_plans = create_conv_plan(problem, machine, &context.layout);
  out_plans->scratch_bytes = scratch.used * machine->threads;
  double bytes = (double)out_plans->packed_bytes;
  out_plans->cycles += 0.95 * bytes / (MEMORY_BYTES_PER_CYCLE * machine->threads) +
                       (machine->threads > 1 ? 1000 : 0);
  return 1;
}

static void pack_weights(const conv_plan *plan, const conv_filter *filter, float *packed,
                         thread_context self) {
  gemv_context context = create_gemv_context(&plan->problem, &(scratch_cursor){});
  pack_filter(&context.layout, filter, packed, self);
}

static void list_nonzero_inputs(gemv_context *context, range k_range) {
  const conv_operands *operands = context->operands;
  bool keeps_zeros = !is_packed_filter_finite(&context->layout, operands->packed_filter);
  int64_t count = 0;
  for (int64_t first = k_range.begin; first < k_range.end; first += MAX_SLICE_LENGTH) {
    int64_t length = min64(MAX_SLICE_LENGTH, k_range.end - first);
    uint64_t mask = keeps_zeros ? UINT64_MAX >> (MAX_SLICE_LENGTH - length) : 0;
    for (int64_t row = 0; row < context->rows; row++)
      mask |= compute_nonzero_mask(operands->input + row * operands->input_pixel_stride + first,
                                   length);
    for (; mask; mask &= mask - 1) context->input_indices[count++] = first + __builtin_ctzll(mask);
  }
  context->input_count = count;
}

// Accumulates the products of `streams` listed inputs into `block_sums`. Each stream reads its own
// part of `input_indices`, a pattern on which the hardware prefetcher outperforms prefetch
// instructions.
INLINE void accumulate_streams(const gemv_context *context, const float *panel, int64_t width,
                               int64_t first, int streams) {
  const conv_operands *operands = context->operands;
  int64_t stream_length = context->input_count / STREAMS;
  for (int64_t row = 0; row < context->rows; row++) {
    const float *weights[STREAMS];
    vec values[STREAMS];
    UNROLL for (int s = 0; s < streams; s++) {
      int64_t input = context->input_indices[first + s * stream_length];
      weights[s] = panel + input * width;
      values[s] = vec_splat(operands->input[row * operands->input_pixel_stride + input]);
    }
    float *block_sums = context->block_sums + row * PANEL_COLUMNS;
    for (int64_t column = 0; column < width; column += LANES) {
      // Add the running sum last; otherwise a narrow panel is bound by the latency of each FMA.
      vec sum = {};
      UNROLL for (int s = 0; s < streams; s++) sum += values[s] * vec_load(weights[s] + column);
      vec_store(block_sums + column, sum + vec_load(block_sums + column));
    }
  }
}

static void accumulate_panel(const gemv_context *context, int64_t column) {
  const float *panel =
      context->operands->packed_filter + get_panel_offset(&context->layout, 0, column);
  int64_t width = get_panel_width(&context->layout, column), index = 0;
  for (int64_t row = 0; row < context->rows; row++)
    memset(context->block_sums + row * PANEL_COLUMNS, 0, width * sizeof(float));
  for (; index < context->input_count / STREAMS; index++)
    accumulate_streams(context, panel, width, index, STREAMS);
  for (index *= STREAMS; index < context->input_count; index++)
    accumulate_streams(context, panel, width, index, 1);
  for (int64_t row = 0; row < context->rows; row++) {
    float *totals = context->totals + row * context->padded_columns + column;
    for (int64_t i = 0; i < width; i += LANES)
      vec_store(totals + i,
                vec_load(totals + i) + vec_load(context->block_sums + row * PANEL_COLUMNS + i));
  }
}

static void reduce_across_threads(const conv_plan *plan, const gemv_context *context,
                                  thread_context self) {
  const conv_problem *problem = &plan->problem;
  const conv_operands *operands = context->operands;
  range vectors = get_thread_share(self, context->padded_columns / LANES);
  range columns = {vectors.begin * LANES, min64(vectors.end * LANES, problem->out_channels)};
  partial_sums totals = {(const float *)operands->scratch + columns.begin, self.count,
                         (int64_t)(plan->scratch_bytes / self.count / sizeof(float))};
  for (int64_t row = 0; row < context->rows; row++, totals.first += context->padded_columns)
    reduce_partial_sums(make_gemm_args(problem, operands, columns), totals, row);
}

static void run_gemv(const conv_plan *plan, const conv_operands *operands, thread_context self) {
  scratch_cursor scratch = get_thread_scratch(operands->scratch, plan->scratch_bytes, self);
  gemv_context context = create_gemv_context(&plan->problem, &scratch);
  context.operands = operands;
  memset(context.totals, 0, context.rows * context.padded_columns * sizeof(float));
  range thread_inputs = get_thread_share(self, plan->problem.in_channels);
  for (int64_t first = thread_inputs.begin; first < thread_inputs.end; first += KC) {
    list_nonzero_inputs(&context, (range){first, min64(first + KC, thread_inputs.end)});
    for (int64_t column = 0; column < context.padded_columns; column += PANEL_COLUMNS)
      accumulate_panel(&context, column);
  }
  wait_at_barrier(self);
  reduce_across_threads(plan, &context, self);
}

const conv_algorithm ISA_NAME(conv_dense) = {"dense", propose_plans, pack_weights, run_gemv,
                                             .packs_row_ranges = true};
