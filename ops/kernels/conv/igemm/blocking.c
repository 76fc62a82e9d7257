// The implicit GEMM's loops over m blocks, groups, k blocks and column ranges, and the choice
// between the dense and zero-skipping GEMM.
#include "ops/kernels/conv/igemm/blocking.h"

#include <math.h>

enum {
  MAX_RUNS_PER_BLOCK = 128,  // bounds the size of the indirection buffer
  MAX_KC = 1024,             // bounds the rounding error of a long sum
  MIN_TILES_PER_BLOCK = 16,
  MAX_TILES_PER_BLOCK = 43,
};

igemm_blocking choose_blocking(const conv_problem *problem, const weft_machine *machine) {
  filter_layout layout = get_igemm_layout(problem);
  // L2 holds the current and the next panel (1/8 each), a block's inputs (3/8), and the streamed
  // outputs. If that makes mc too small to amortize reading the filter, the inputs spill from L2.
  int64_t kc = machine->l2_bytes / 8 / (NR * (int64_t)sizeof(float));
  kc = min64(min64(kc, MAX_KC), count_filter_rows(&layout));
  kc = round_up(max64(kc, 1), KC_ALIGNMENT);
  int64_t mc = machine->l2_bytes * 3 / 8 / (kc * (int64_t)sizeof(float));
  mc = max64(MIN_TILES_PER_BLOCK, min64(mc / MR + 1, MAX_TILES_PER_BLOCK)) * MR;
  return (igemm_blocking){mc, kc, machine->l2_bytes / 2};
}

void init_igemm_context(const conv_problem *problem, igemm_blocking blocking,
                        scratch_cursor *scratch, igemm_context *out_context) {
  filter_layout layout = get_igemm_layout(problem);
  int64_t run_count =
      min64(MAX_RUNS_PER_BLOCK, layout.taps * (problem->planar_input ? layout.group_inputs : 1));
  int64_t mc = blocking.mc;
  bool may_pack_input = problem->planar_input || layout.group_inputs < MIN_UNPACKED_CHANNELS;
  indirection_buffer indirection = {.pointer_stride = mc + INDIRECTION_SLACK};
  indirection.row_pointers = scratch_allocate(scratch, run_count * indirection.pointer_stride,
                                              sizeof *indirection.row_pointers);
  indirection.filter_rows = scratch_allocate(scratch, run_count, sizeof(int64_t));
  indirection.output_indices =
      scratch_allocate(scratch, indirection.pointer_stride, sizeof(int64_t));
  int64_t zero_count =
      max64(blocking.kc, MAX_SKIP_COLUMNS) + problem->in_channels - layout.group_inputs;
  indirection.zero_buffer = scratch_allocate(scratch, zero_count, sizeof(float));
  if (may_pack_input)
    indirection.packed_offsets =
        scratch_allocate(scratch, blocking.kc + INDIRECTION_SLACK, sizeof(int64_t));
  indirection.packed_input =
      scratch_allocate(scratch, may_pack_input ? mc * blocking.kc + 2L * LANES : 0, sizeof(float));
  if (indirection.zero_buffer) memset(indirection.zero_buffer, 0, zero_count * sizeof(float));
  zero_skipping_buffers zero_skipping = {};
  int64_t slices = 2 * blocking.kc / MAX_SLICE_LENGTH;
  zero_skipping.partial_sums = scratch_allocate(scratch, mc * MAX_SKIP_COLUMNS, sizeof(float));
  zero_skipping.masks = scratch_allocate(scratch, mc * slices, sizeof(uint64_t));
  *out_context = (igemm_context){problem,     blocking,      layout,
                                 indirection, zero_skipping, .panels = {0, count_panels(&layout)}};
}

// The division of a phase's k dimension into blocks, each either several whole runs or part of one
// run.
typedef struct {
  int64_t run_groups, blocks_per_run, block_length;
} k_partition;

static k_partition partition_k(const conv_phase *phase, int64_t kc) {
  int64_t length = phase->run_length;
  if (!phase->run_count) return (k_partition){1, 1, length};
  if (length > kc) {
    length = round_up(divide_round_up(length, divide_round_up(length, kc)), KC_ALIGNMENT);
    return (k_partition){phase->run_count, divide_round_up(phase->run_length, length), length};
  }
  return (k_partition){divide_round_up(phase->run_count, min64(MAX_RUNS_PER_BLOCK, kc / length)), 1,
                       length};
}

int64_t count_k_blocks(const conv_phase *phase, igemm_blocking blocking) {
  k_partition partition = partition_k(phase, blocking.kc);
  return partition.run_groups * partition.blocks_per_run;
}

static k_block get_k_block(const conv_phase *phase, k_partition partition, int64_t index) {
  int64_t first = index % partition.blocks_per_run * partition.block_length;
  return (k_block){
      split_range(phase->run_count, index / partition.blocks_per_run, partition.run_groups),
      {phase->k_offset + first,
       phase->k_offset + min64(first + partition.block_length, phase->run_length)}};
}

// The weights of one k block in one panel.
typedef struct {
  int64_t group, column, row, rows;
} filter_block;

static filter_block get_filter_block(const m_block *block, k_block k_range, int64_t column) {
  int64_t row = get_run_filter_row(block->problem, block->phase, k_range.run_range.begin) +
                k_range.elements.begin;
  return (filter_block){block->group, column, row,
                        (k_range.run_range.end - k_range.run_range.begin) *
                            (k_range.elements.end - k_range.elements.begin)};
}

static gemm_prefetch_range get_filter_prefetch_range(const igemm_context *context,
                                                     filter_block weights) {
  int64_t width = get_panel_width(&context->layout, weights.column);
  const float *panel = context->operands.packed_filter +
                       get_panel_offset(&context->layout, weights.group, weights.column);
  return (gemm_prefetch_range){
      (const char *)(panel + weights.row * width),
      context->filter_is_cached ? 0 : weights.rows * width * (int64_t)sizeof(float)};
}

// Each k block after the first accumulates into the output, and only the last applies the clamp.
static gemm_args make_block_args(const igemm_context *context, int64_t group, range columns,
                                 bool is_first_block, bool is_last_block) {
  int64_t channel = group * context->layout.group_outputs;
  range channels = {channel + columns.begin, channel + columns.end};
  gemm_args args = make_gemm_args(context->problem, &context->operands, channels);
  args.weights =
      context->operands.packed_filter + get_panel_offset(&context->layout, group, columns.begin);
  args.panel_stride = get_panel_offset(&context->layout, 0, NR);
  args.output_is_cached = context->output_is_cached;
  if (!is_first_block) {
    args.bias = nullptr;
    args.residual = args.output;
    args.residual_pixel_stride = args.output_pixel_stride;
  }
  if (!is_last_block) args.output_min = -INFINITY, args.output_max = INFINITY;
  return args;
}

static void compute_group(igemm_context *context, const m_block *block, range columns,
                          bool has_previous_group) {
  k_partition partition = partition_k(block->phase, context->blocking.kc);
  int64_t k_block_count = partition.run_groups * partition.blocks_per_run;
  bool may_skip = columns.end - columns.begin >= MIN_SKIP_COLUMNS &&
                  is_packed_filter_finite(&context->layout, context->operands.packed_filter);
  for (int64_t index = 0; index < k_block_count; index++) {
    k_block k_range = get_k_block(block->phase, partition, index);
    if (has_previous_group && can_shift_row_pointers(block->problem, block->phase, k_block_count))
      shift_row_pointers(&context->indirection, context->layout.group_inputs);
    else
      fill_row_pointers(block, k_range, &context->indirection);
    filter_block weights = get_filter_block(block, k_range, columns.begin);
    filter_block next_block_weights = get_filter_block(
        block, get_k_block(block->phase, partition, (index + 1) % k_block_count), columns.begin);
    if (index == k_block_count - 1)
      next_block_weights.group = (block->group + 1) % context->layout.groups;
    int64_t min_skip_columns = may_skip ? choose_min_skip_columns(&context->indirection) : 0;
    context->zero_skipping.has_masks = false;
    while (weights.column < columns.end) {
      int64_t remaining_columns = columns.end - weights.column;
      bool skips_zeros = min_skip_columns && remaining_columns >= min_skip_columns;
      int64_t full_panel_columns = remaining_columns / NR * NR;
      int64_t width = !skips_zeros                             ? remaining_columns
                      : full_panel_columns <= MAX_SKIP_COLUMNS ? full_panel_columns
                                                               : 2L * MIN_SKIP_COLUMNS;
      range pass = {weights.column, weights.column + width};
      gemm_args args =
          make_block_args(context, block->group, pass, index == 0, index == k_block_count - 1);
      weights.column = pass.end;
      args.next_weights = get_filter_prefetch_range(
          context, weights.column < columns.end ? weights : next_block_weights);
      if (skips_zeros)
        run_zero_skipping_gemm(&context->indirection, &args, &context->zero_skipping);
      else
        run_dense_gemm(&context->indirection, &args);
    }
  }
}

bool can_use_grouped_gemm(const conv_problem *problem, const conv_phase *phase,
                          igemm_blocking blocking) {
  filter_layout layout = get_igemm_layout(problem);
  bool has_full_vectors = layout.group_outputs % (layout.group_outputs < NR ? LANES : NR) == 0;
  bool is_small_group =
      layout.group_inputs < MAX_SLICE_LENGTH &&
      (int64_t)get_packed_filter_bytes(&layout) <= blocking.max_cached_filter_bytes;
  return layout.groups > 1 && has_full_vectors && is_small_group &&
         is_contiguous_phase(problem, phase) &&
         can_shift_row_pointers(problem, phase, count_k_blocks(phase, blocking));
}

// Returns the number of pixels of `block` that were computed.
static int64_t compute_with_grouped_gemm(igemm_context *context, m_block *block) {
  int64_t panels_per_group = divide_round_up(context->layout.group_outputs, NR);
  if (context->panels.begin % panels_per_group || context->panels.end % panels_per_group) return 0;
  block->group = context->panels.begin / panels_per_group;
  fill_row_pointers(block, (k_block){{0, 1}, {0, context->layout.group_inputs}},
                    &context->indirection);
  gemm_args first_group =
      make_block_args(context, block->group, (range){0, context->layout.group_outputs}, true, true);
  return run_grouped_gemm(&context->indirection, &first_group,
                          context->panels.end / panels_per_group - block->group);
}

static void compute_each_group(igemm_context *context, m_block *block) {
  int64_t panels_per_group = divide_round_up(context->layout.group_outputs, NR);
  int64_t first_group = context->panels.begin / panels_per_group;
  float *zero_buffer = context->indirection.zero_buffer;
  for (int64_t group = first_group; group * panels_per_group < context->panels.end; group++) {
    range group_panels = clip_range_to_block(context->panels, group, panels_per_group);
    block->group = group;
    compute_group(context, block,
                  (range){group_panels.begin * NR,
                          min64(group_panels.end * NR, context->layout.group_outputs)},
                  group > first_group);
  }
  context->indirection.zero_buffer = zero_buffer;
}

static void compute_block(igemm_context *context, m_block block, int64_t output_origin) {
  fill_output_indices(&block, output_origin, &context->indirection);
  if (can_use_grouped_gemm(block.problem, block.phase, context->blocking)) {
    block.pixels.begin += compute_with_grouped_gemm(context, &block);
    if (block.pixels.begin == block.pixels.end) return;
    fill_output_indices(&block, output_origin, &context->indirection);
  }
  compute_each_group(context, &block);
}

void run_igemm(igemm_context *context, const conv_phase *phase, range pixels,
               int64_t output_origin) {
  int64_t count = pixels.end - pixels.begin, blocks = divide_round_up(count, context->blocking.mc);
  int64_t filter_bytes = (context->panels.end - context->panels.begin) * NR *
                         count_filter_rows(&context->layout) * (int64_t)sizeof(float);
  m_block block = {context->problem, phase, context->operands.input,
                   context->operands.input_pixel_stride};
  for (int64_t index = 0; index < blocks; index++) {
    range tiles = split_range(divide_round_up(count, MR), index, blocks);
    block.pixels =
        (range){pixels.begin + tiles.begin * MR, min64(pixels.begin + tiles.end * MR, pixels.end)};
    compute_block(context, block, output_origin);
    context->filter_is_cached = filter_bytes <= context->blocking.max_cached_filter_bytes;
  }
}
