// Direct convolution of rejected tiles: packs their patch and runs the indirect GEMM on the
// untransformed filter.
#include "ops/kernels/conv/winograd/fallback.h"

#include <math.h>

#include "ops/kernels/conv/winograd/patch.h"
#include "ops/kernels/gemm/gemm.h"

enum {
  MAX_PATCH_FLOATS = 8192,  // exceeded only if one tile needs more
  MAX_PASS_ROWS = 1024,     // filter rows; bounds one accumulator's rounding error
  MIN_SKIPPED_ROWS = 8,     // multiplying fewer padding rows is cheaper than a new pass
};

// The float after the channels stays zero. A phase's taps beyond the end of the filter read that
// float, because a zero weight times a NaN outside the window would be NaN.
static int64_t get_patch_pixel_stride(const winograd_layout *l) { return l->channels + 1; }

fallback_state allocate_fallback(const winograd_layout *l, scratch_cursor *scratch) {
  const tiled_axis *a = l->axis;
  int64_t column_floats = get_patch_pixel_stride(l) * a[DEPTH].points * a[HEIGHT].points;
  int64_t tiles = min64(MAX_PATCH_FLOATS / column_floats / a[WIDTH].tile, a[WIDTH].subgrid_tiles);
  tiles = max64(1, min64(tiles, l->config.output_run_length));
  int64_t pixels = tiles * a[DEPTH].tile * a[HEIGHT].tile * a[WIDTH].tile + INDIRECTION_SLACK;
  fallback_state state = {tiles};
  state.patch =
      scratch_allocate(scratch, count_run_columns(l, tiles) * column_floats, sizeof(float));
  state.input_offsets = scratch_allocate(scratch, l->channels * l->taps, sizeof(int64_t));
  state.row_pointers = scratch_allocate(scratch, pixels, sizeof(float *));
  state.output_indices = scratch_allocate(scratch, pixels, sizeof(int64_t));
  return state;
}

// The rows of a panel are [K block][tap][merged channel].
static void list_input_offsets(const winograd_layout *l, const patch *input, int64_t *offsets) {
  for (int64_t tap = 0; tap < l->taps; tap++) {
    int64_t pixel_offset = 0;
    for (int64_t i = WIDTH, tap_index = tap; i >= DEPTH; tap_index /= l->axis[i--].taps)
      pixel_offset += tap_index % l->axis[i].taps * input->strides[i];
    for (int64_t phase = 0; phase < l->phases; phase++) {
      bool is_valid = ISA_NAME(winograd_get_source_tap)(l, phase, tap) >= 0;
      for (int64_t c = 0; c < l->problem->in_channels; c++) {
        int64_t merged = get_merged_channel(l, phase, c), k_block = merged / l->config.kc;
        int64_t row = merged + k_block * l->config.kc * (l->taps - 1);
        offsets[row + tap * count_k_block_channels(l, k_block)] =
            is_valid ? pixel_offset + merged : l->channels;
      }
    }
  }
}

// Returns the filter rows of the next GEMM pass, from row `first` on; empty if no row remains.
static range find_pass_rows(const winograd_layout *l, const int64_t *offsets, int64_t first) {
  int64_t row_count = l->channels * l->taps;
  if (l->phases * l->taps == count_window_taps(&l->problem->window))
    return (range){first, min64(row_count, first + MAX_PASS_ROWS)};
  while (first < row_count && offsets[first] == l->channels) first++;
  range rows = {first, first};
  for (int64_t row = first; row < min64(row_count, first + MAX_PASS_ROWS); row++) {
    if (offsets[row] != l->channels) rows.end = row + 1;
    if (row - rows.end + 1 >= MIN_SKIPPED_ROWS) break;
  }
  return rows;
}

void pack_fallback_region(const winograd_context *context, fallback_state *state,
                          const output_region *r, const int64_t *pixel_strides) {
  const winograd_layout *l = &context->layout;
  patch input = pack_patch(context, &r->run, get_patch_pixel_stride(l),
                           count_run_columns(l, state->run_capacity), state->patch);
  if (!state->has_input_offsets) list_input_offsets(l, &input, state->input_offsets);
  state->has_input_offsets = true;
  int64_t count = 0;
  for (int64_t d = 0; d < r->extent[DEPTH]; d++) {
    for (int64_t h = 0; h < r->extent[HEIGHT]; h++, count += r->extent[WIDTH]) {
      fill_pointers(state->row_pointers + count, r->extent[WIDTH], input.first,
                    d * input.strides[DEPTH] + h * input.strides[HEIGHT], input.strides[WIDTH]);
      fill_linear_sequence(state->output_indices + count, r->extent[WIDTH],
                           d * pixel_strides[DEPTH] + h * pixel_strides[HEIGHT], 1);
    }
  }
  state->pixel_count = count;
}

void convolve_region(const winograd_context *context, const fallback_state *state, range channels,
                     float *sums) {
  const winograd_layout *l = &context->layout;
  int64_t width = get_range_size(channels), first_filter_row = 0, row_count = l->channels * l->taps;
  indirection_buffer table = {state->pixel_count, .run_count = 1,
                              .row_pointers = state->row_pointers, .filter_rows = &first_filter_row,
                              .output_indices = state->output_indices};
  const float *panel = context->operands->packed_filter + get_packed_filter_offsets(l).taps +
                       channels.begin * row_count;
  gemm_args product = {.columns = width,
                       .output = sums,
                       .residual_pixel_stride = width,
                       .output_pixel_stride = width,
                       .output_min = -INFINITY,
                       .output_max = INFINITY,
                       .output_is_cached = true};
  for (range rows = {};
       get_range_size(rows = find_pass_rows(l, state->input_offsets, rows.end)) > 0;) {
    table.offsets = state->input_offsets + rows.begin;
    table.run_length = get_range_size(rows);
    product.weights = panel + rows.begin * width;
    product.next_weights = (gemm_prefetch_range){(const char *)(panel + rows.end * width),
                                                 table.run_length * width * (int64_t)sizeof(float)};
    run_dense_gemm(&table, &product);
    product.residual = sums;
  }
}
