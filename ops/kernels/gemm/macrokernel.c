// The dense GEMM's loop over panels, and the general macro-kernel, which supports any indirection
// buffer and partial tiles.
#include "ops/kernels/common/gcc_tuning.h"
// The tuning header must come first.
#include "ops/kernels/gemm/macrokernel.h"

#include <math.h>

enum {
  LATENCY_FMAS = 1536,  // the FMA count that hides one memory access
  MAX_K_ALONG_N = 1536 / NR,
  MIN_PANELS_ALONG_N = 4,
};

// As apply_pixel_epilogue, but branches once per tile. Only the last vector may be partial.
INLINE void apply_tile_epilogue(const gemm_args *args, const int64_t *output_indices,
                                gemm_tile *tile, int rows, int vectors, int64_t last_lanes) {
  if (args->residual) {
    FOR_EACH_ACCUMULATOR(rows, vectors) {
      const float *residual =
          args->residual + output_indices[r] * args->residual_pixel_stride + v * LANES;
      tile->accumulators[r][v] += vec_load_partial(residual, v < vectors - 1 ? LANES : last_lanes);
    }
  }
  if (args->output_min > -INFINITY) {
    FOR_EACH_ACCUMULATOR(rows, vectors) {
      tile->accumulators[r][v] =
          vec_clamp_min(tile->accumulators[r][v], vec_splat(args->output_min));
    }
  }
  if (args->output_max < INFINITY) {
    FOR_EACH_ACCUMULATOR(rows, vectors) {
      tile->accumulators[r][v] =
          vec_clamp_max(tile->accumulators[r][v], vec_splat(args->output_max));
    }
  }
  float *output = args->output;
  int64_t pixel_stride = args->output_pixel_stride;
  FOR_EACH_ACCUMULATOR(rows, vectors) {
    vec_store_partial(output + output_indices[r] * pixel_stride + v * LANES,
                      tile->accumulators[r][v], v < vectors - 1 ? LANES : last_lanes);
  }
}

INLINE bool is_padding(const indirection_buffer *indirection, const float *const *row_pointers,
                       int rows) {
  UNROLL for (int r = 0; r < rows; r++) {
    if (row_pointers[r] != indirection->zero_buffer) return false;
  }
  return true;
}

INLINE void compute_tile(macrokernel_state *state, int64_t pixel, int rows, int vectors) {
  const indirection_buffer *indirection = state->indirection;
  const int64_t *output_indices = indirection->output_indices + pixel;
  prefetch_epilogue_operands(&state->args, output_indices, state->epilogue_prefetch_distance, rows,
                             vectors);
  gemm_tile tile;
  FOR_EACH_ACCUMULATOR(rows, vectors) tile.accumulators[r][v] = state->bias[v];
  const float *const *row_pointers = indirection->row_pointers + pixel;
  int64_t length = indirection->run_length, step = state->prefetch_step,
          prefetch_distance = indirection->prefetch_distance;
  const char *prefetch = state->prefetch;
  if (indirection->offsets) {
    accumulate_run(&tile, rows, vectors, row_pointers, indirection->offsets,
                   get_run_weights(state, 0, vectors), length,
                   prefetch ? prefetch : (const char *)row_pointers[0], step);
  } else {
    for (int64_t run = 0, run_count = indirection->run_count; run < run_count;
         run++, row_pointers += indirection->pointer_stride) {
      if (__builtin_expect(is_padding(indirection, row_pointers, rows), 0)) continue;
      const char *prefetch_address = prefetch ? prefetch + run * length * step
                                              : (const char *)(row_pointers[0] + prefetch_distance);
      accumulate_run(&tile, rows, vectors, row_pointers, nullptr,
                     get_run_weights(state, run, vectors), length, prefetch_address, step);
    }
  }
  if (prefetch) state->prefetch = prefetch + indirection->run_count * length * step;
  if (__builtin_expect(state->last_lanes == LANES, 1))
    apply_tile_epilogue(&state->args, output_indices, &tile, rows, vectors, LANES);
  else
    apply_tile_epilogue(&state->args, output_indices, &tile, rows, vectors, state->last_lanes);
}

INLINE void compute_tiles(macrokernel_state *state, range pixels, int rows, int vectors) {
  for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel += rows)
    compute_tile(state, pixel, rows, vectors);
}

INLINE void dispatch_by_rows(macrokernel_state *state, range pixels, int64_t rows, int vectors) {
  switch (rows) {
    case 1: compute_tiles(state, pixels, 1, vectors); break;
    case 2: compute_tiles(state, pixels, 2, vectors); break;
    case 3: compute_tiles(state, pixels, 3, vectors); break;
    case 4: compute_tiles(state, pixels, 4, vectors); break;
    case 5: compute_tiles(state, pixels, 5, vectors); break;
    default: compute_tiles(state, pixels, MR, vectors);
  }
}

[[gnu::noinline]] static void dispatch_tiles(macrokernel_state *state, range pixels, int64_t rows) {
  switch (divide_round_up(state->args.columns, LANES)) {
    case 1: dispatch_by_rows(state, pixels, rows, 1); break;
#if NR_VECTORS == 4
    case 2: dispatch_by_rows(state, pixels, rows, 2); break;
    case 3: dispatch_by_rows(state, pixels, rows, 3); break;
#endif
    default: dispatch_by_rows(state, pixels, rows, NR_VECTORS);
  }
}

[[gnu::noinline]] static void compute_merged_panel(macrokernel_state *state, int64_t first) {
  int64_t pixels = state->indirection->pixel_count, full_tiles_end = pixels - pixels % MERGED_MR;
  compute_tiles(state, (range){first, full_tiles_end}, MERGED_MR, MERGED_NR_VECTORS);
  compute_tiles(state, (range){full_tiles_end, pixels - pixels % 2}, 2, MERGED_NR_VECTORS);
  compute_tiles(state, (range){pixels - pixels % 2, pixels}, 1, MERGED_NR_VECTORS);
}

// With small k, the stores are the bottleneck. If one panel's stores would split cache lines or
// cause cache-set conflicts, the fast path iterates along n, in memory order. Returns the number of
// panels to compute in that order.
static int64_t count_panels_along_n(const indirection_buffer *indirection, const gemm_args *args) {
  int64_t panels = args->columns / NR - (MERGES_LAST_PANEL && args->columns % NR);
  bool has_slow_stores = args->output_pixel_stride % CACHE_LINE_FLOATS ||
                         args->output_pixel_stride % CONFLICTING_STRIDE == 0;
  return has_slow_stores && !args->output_is_cached && indirection->run_length <= MAX_K_ALONG_N &&
                 panels >= MIN_PANELS_ALONG_N
             ? panels
             : 0;
}

// `tile_count` is for the whole indirection buffer, including the fast path's pixels.
static void compute_panel(macrokernel_state *state, int64_t tile_count, bool is_fast_path_done) {
  range remainder = {count_contiguous_pixels(state), state->indirection->pixel_count};
  if (remainder.begin && !is_fast_path_done) run_contiguous_along_m(state, remainder.begin);
  if (remainder.begin == remainder.end) return;
  if (state->args.columns > NR) return compute_merged_panel(state, remainder.begin);
  tile_count -= remainder.begin / MR;
  uint32_t pixels = remainder.end - remainder.begin, rows = pixels / (uint32_t)tile_count;
  int64_t taller_tiles_end = remainder.begin + (pixels - rows * tile_count) * (rows + 1);
  if (taller_tiles_end > remainder.begin)
    dispatch_tiles(state, (range){remainder.begin, taller_tiles_end}, rows + 1);
  dispatch_tiles(state, (range){taller_tiles_end, remainder.end}, rows);
}

void run_dense_gemm(const indirection_buffer *indirection, const gemm_args *args) {
  // Each iteration over k prefetches one cache line, so prefetching the next panel takes one tile
  // per cache line of a panel row. Tiles of fewer than three rows would cost more than the prefetch
  // saves.
  int64_t tile_count = max64(divide_round_up(indirection->pixel_count, MR),
                             min64(NR / CACHE_LINE_FLOATS, indirection->pixel_count / 3));
  if (tile_count < 1) return;
  int64_t k_count = max64(1, indirection->run_count * indirection->run_length);
  int64_t step = args->next_weights.bytes
                     ? min64(CACHE_LINE_BYTES, divide_round_up(NR * sizeof(float), tile_count))
                     : get_input_prefetch_step(indirection, MR, indirection->run_length);
  macrokernel_state state = {indirection, *args, .prefetch_step = step,
                             LATENCY_FMAS / (k_count * NR_VECTORS * MR) * MR};
  gemm_args *panel = &state.args;
  int64_t panels_along_n = count_panels_along_n(indirection, args);
  if (panels_along_n) run_contiguous_along_n(state, panels_along_n);
  for (int64_t remaining_columns = args->columns; remaining_columns > 0;
       remaining_columns -= panel->columns) {
    bool is_merged =
        MERGES_LAST_PANEL && divide_round_up(remaining_columns, LANES) == MERGED_NR_VECTORS;
    panel->columns = is_merged ? remaining_columns : min64(remaining_columns, NR);
    state.last_lanes = (panel->columns - 1) % LANES + 1;
    for (int64_t v = 0; panel->bias && v * LANES < panel->columns; v++)
      state.bias[v] = vec_load_partial(panel->bias + v * LANES, remaining_columns - v * LANES);
    if (is_merged) {
      state.prefetch = nullptr;
      state.prefetch_step =
          get_input_prefetch_step(indirection, MERGED_MR, indirection->run_length);
    } else if (args->next_weights.bytes && remaining_columns <= NR) {
      state.prefetch = args->next_weights.start;
    } else if (args->next_weights.bytes) {
      state.prefetch = (const char *)(panel->weights + args->panel_stride +
                                      indirection->filter_rows[0] *
                                          min64(NR, round_up(remaining_columns - NR, LANES)));
    }
    compute_panel(&state, tile_count, args->columns - remaining_columns < panels_along_n * NR);
    panel->weights += args->panel_stride;
    panel->output += NR;
    if (panel->bias) panel->bias += NR;
    if (panel->residual) panel->residual += NR;
  }
}
