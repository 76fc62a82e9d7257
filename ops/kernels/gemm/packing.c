// Packs a filter with arbitrary strides into panels, and checks that its weights are finite.
#include "ops/kernels/gemm/packing.h"

#include <stdio.h>

#include "ops/kernels/common/simd_transpose.h"

// The rows and columns of one block of work, enough to read and write consecutive cache lines.
enum { BLOCK_SIZE = 64 };

// One of the two nested axes (input channel, tap) that enumerate the rows in source order.
typedef struct {
  int64_t count, source_stride, row_stride;
} row_axis;

typedef struct {
  const filter_layout *layout;
  const conv_filter *filter;
  float *packed;
  row_axis outer, inner;
  int64_t skipped_count;   // source elements before `filter->data`
  bool has_adjacent_rows;  // consecutive rows are adjacent in the source
} packing_context;

static void load_transposed(const float *source, int64_t stride, vec *out_square) {
  vec square[LANES];
  UNROLL for (int i = 0; i < LANES; i++) square[i] = vec_load(source + i * stride);
  transpose_square(square);
  UNROLL for (int i = 0; i < LANES; i++) out_square[i] = square[i];
}

static vec load_strided(const float *source, int64_t stride, int64_t count) {
  if (stride == 1) return vec_load_partial(source, count);
  float values[LANES] = {};
  for (int64_t lane = 0; lane < count; lane++) values[lane] = source[lane * stride];
  return vec_load(values);
}

// Packs `rows` of the LANES columns from `column`. Returns zeros, or NaN in each lane that has a
// non-finite weight.
static vec pack_column_vector(const packing_context *context, int64_t group, int64_t column,
                              range rows) {
  const filter_layout *layout = context->layout;
  int64_t stride = context->filter->out_stride,
          columns = min64(LANES, layout->group_outputs - column);
  int64_t panel_column = column % layout->panel_width,
          width = get_panel_width(layout, column - panel_column);
  int64_t source_offset =
      group * context->filter->group_stride + column * stride - context->skipped_count;
  float *destination =
      context->packed + get_panel_offset(layout, group, column - panel_column) + panel_column;
  int64_t outer = rows.begin / context->inner.count, inner = rows.begin % context->inner.count;
  vec square[LANES], nan_check = {};
  for (int64_t row = rows.begin, buffered_rows = 0; row < rows.end; row++) {
    const float *source =
        context->filter->data + (source_offset + outer * context->outer.source_stride +
                                 inner * context->inner.source_stride);
    int64_t adjacent_rows =
        min64(rows.end - row, context->has_adjacent_rows ? LANES : context->inner.count - inner);
    if (!buffered_rows && context->inner.source_stride == 1 && adjacent_rows >= LANES &&
        columns == LANES) {
      load_transposed(source, stride, square);
      buffered_rows = LANES;
    }
    vec weights =
        buffered_rows ? square[LANES - buffered_rows--] : load_strided(source, stride, columns);
    nan_check += weights * 0;
    vec_store(destination +
                  (outer * context->outer.row_stride + inner * context->inner.row_stride) * width,
              weights);
    if (++inner == context->inner.count) inner = 0, outer++;
  }
  return nan_check;
}

static packing_context create_packing_context(const filter_layout *layout,
                                              const conv_filter *filter, float *packed) {
  row_axis input_axis = {layout->group_inputs, filter->in_stride,
                         layout->taps_inner ? layout->taps : 1};
  row_axis tap_axis = {layout->taps, filter->tap_stride,
                       layout->taps_inner ? 1 : layout->group_inputs};
  bool is_input_axis_inner =
      tap_axis.count == 1 ||
      (input_axis.count > 1 && input_axis.source_stride < tap_axis.source_stride);
  packing_context context = {layout, filter, packed, is_input_axis_inner ? tap_axis : input_axis,
                             is_input_axis_inner ? input_axis : tap_axis};
  context.has_adjacent_rows = context.outer.source_stride == context.inner.count;
  return context;
}

void pack_filter(const filter_layout *layout, const conv_filter *filter, float *packed,
                 thread_context self) {
  float *non_finite_flag = packed + get_panel_offset(layout, layout->groups, 0);
  if (self.index == 0 && filter->source_rows.begin == 0) vec_store(non_finite_flag, (vec){});
  wait_at_barrier(self);

  packing_context context = create_packing_context(layout, filter, packed);
  bool is_row_major = filter->out_stride == 1;  // visit the blocks in source order
  range rows = {0, count_filter_rows(layout)}, columns = {0, layout->group_outputs};
  if (filter->source_rows.end) {
    *(is_row_major ? &rows : &columns) = filter->source_rows;
    context.skipped_count =
        filter->source_rows.begin * (is_row_major ? layout->group_outputs : layout->group_inputs);
  }
  int64_t row_blocks = divide_round_up(rows.end - rows.begin, BLOCK_SIZE);
  int64_t column_blocks = divide_round_up(columns.end - columns.begin, BLOCK_SIZE);
  range blocks = get_thread_share(self, layout->groups * row_blocks * column_blocks);
  vec nan_check = {};
  for (int64_t block = blocks.begin; block < blocks.end; block++) {
    int64_t group = block / (row_blocks * column_blocks),
            index = block % (row_blocks * column_blocks);
    int64_t row =
        rows.begin + (is_row_major ? index / column_blocks : index % row_blocks) * BLOCK_SIZE;
    int64_t first =
        columns.begin + (is_row_major ? index % column_blocks : index / row_blocks) * BLOCK_SIZE;
    for (int64_t column = first; column < min64(first + BLOCK_SIZE, columns.end); column += LANES)
      nan_check += pack_column_vector(&context, group, column,
                                      (range){row, min64(row + BLOCK_SIZE, rows.end)});
  }
  if (vec_movemask(vec_is_nan(nan_check))) {
#pragma omp atomic write
    *non_finite_flag = 1;
  }
}

conv_plan create_conv_plan(const conv_problem *problem, const weft_machine *machine,
                           const filter_layout *layout) {
  conv_plan plan = {*problem, machine->threads, .packed_bytes = get_packed_filter_bytes(layout),
                    .scratch_is_private = true};
  (void)snprintf(plan.packing, sizeof plan.packing, "%d groups, panels of %d/%d%s",
                 (int)layout->groups, (int)layout->panel_width, LANES,
                 layout->taps_inner ? ", planar" : "");
  if (problem->packs_every_run) plan.cycles = estimate_packing_cycles(&plan, machine);
  return plan;
}
