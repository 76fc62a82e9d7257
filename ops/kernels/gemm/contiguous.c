// The macro-kernel's fast path, for full tiles of a contiguous indirection buffer. With no branch
// between tiles, each epilogue overlaps the next tile's accumulation, which saves a fifth of the
// time if k is small.
#include "ops/kernels/common/gcc_tuning.h"
// The tuning header must come first.
#include "ops/kernels/gemm/macrokernel.h"

// Every member except `offsets` must be a compile-time constant.
typedef struct {
  int rows, vectors;
  bool is_along_n, has_residual;
  const int64_t *offsets;
} tile_config;

// The position of a tile. `input` and `column` start at 0 except in groups after the first.
typedef struct {
  int64_t pixel, input, column;
} tile_position;

INLINE void apply_tile_epilogue(const macrokernel_state *state, const gemm_tile *tile,
                                tile_position position, tile_config config) {
  const gemm_args *args = &state->args;
  int64_t output_index = state->indirection->output_indices[position.pixel];
  int64_t distance =
      config.rows +
      (args->output_is_cached || config.is_along_n ? 0 : state->epilogue_prefetch_distance);
  float *output = args->output + output_index * args->output_pixel_stride + position.column;
  const float *residual =
      config.has_residual
          ? args->residual + output_index * args->residual_pixel_stride + position.column
          : nullptr;
  vec lower_bound = vec_splat(args->output_min), upper_bound = vec_splat(args->output_max);
  int64_t pixel_stride = args->output_pixel_stride,
          residual_pixel_stride = args->residual_pixel_stride;
  UNROLL for (int r = 0; r < config.rows; r++, output += pixel_stride) {
    UNROLL for (int64_t i = 0; i < (int64_t)config.vectors * LANES; i += LANES) {
      if (i % CACHE_LINE_FLOATS == 0) __builtin_prefetch(output + distance * pixel_stride + i, 1);
      if (i % CACHE_LINE_FLOATS == 0 && config.has_residual)
        __builtin_prefetch(residual + distance * residual_pixel_stride + i);
      vec sum = tile->accumulators[r][i / LANES];
      bool is_masked = HAS_MASK_REGISTERS && !config.is_along_n && config.vectors < NR_VECTORS &&
                       i / LANES == config.vectors - 1;
      int64_t lanes = state->last_lanes;
      if (config.has_residual)
        sum += is_masked ? vec_load_masked(residual + i, lanes) : vec_load(residual + i);
      sum = vec_clamp_max(vec_clamp_min(sum, lower_bound), upper_bound);
      is_masked ? vec_store_masked(output + i, sum, lanes) : vec_store(output + i, sum);
    }
    if (config.has_residual) residual += residual_pixel_stride;
  }
}

// Forces the compiler to reload values from memory. Otherwise GCC keeps so many of the epilogue's
// operands in registers that it spills the row pointers to the stack.
INLINE void insert_compiler_barrier() { __asm__ volatile("" ::: "memory"); }

INLINE void compute_tiles(macrokernel_state *state, tile_position position, int64_t tile_count,
                          tile_config config) {
  const gemm_args *args = &state->args;
  const char *prefetch = state->prefetch
                             ? state->prefetch
                             : (const char *)(state->indirection->row_pointers[position.pixel] +
                                              state->indirection->prefetch_distance);
  for (; tile_count > 0; tile_count--) {
    const indirection_buffer *indirection = state->indirection;
    const float *bias =
        config.is_along_n && args->bias ? args->bias + position.column : (const float *)state->bias;
    gemm_tile tile;
    FOR_EACH_ACCUMULATOR(config.rows, config.vectors) {
      tile.accumulators[r][v] = vec_load(bias + v * LANES);
    }
    const float *inputs[MR];
    UNROLL for (int r = 0; r < config.rows; r++) inputs[r] =
        indirection->row_pointers[position.pixel + r] + position.input;
    run_weights weights = get_run_weights(state, 0, config.vectors);
    weights.panel += position.column * (int64_t)((uint64_t)args->panel_stride / NR);
    accumulate_run(&tile, config.rows, config.vectors, inputs, config.offsets, weights,
                   indirection->run_length, prefetch, state->prefetch_step);
    insert_compiler_barrier();
    prefetch += state->indirection->run_length * state->prefetch_step;
    apply_tile_epilogue(state, &tile, position, config);
    position.column += config.is_along_n ? NR : 0;
    position.pixel += config.is_along_n ? 0 : config.rows;
  }
  if (state->prefetch) state->prefetch = prefetch;
}

INLINE void dispatch_tiles(macrokernel_state *state, int64_t pixel, int64_t tile_count, int rows,
                           int vectors, bool is_along_n) {
  const int64_t *offsets = state->indirection->offsets;
  tile_position position = {pixel};
  if (offsets)
    compute_tiles(state, position, tile_count,
                  (tile_config){rows, vectors, is_along_n, false, offsets});
  else if (state->args.residual)
    compute_tiles(state, position, tile_count, (tile_config){rows, vectors, is_along_n, true});
  else
    compute_tiles(state, position, tile_count, (tile_config){rows, vectors, is_along_n, false});
}

void run_contiguous_along_m(macrokernel_state *state, int64_t pixels) {
  if (MERGES_LAST_PANEL && state->args.columns > NR)
    dispatch_tiles(state, 0, pixels / MERGED_MR, MERGED_MR, MERGED_NR_VECTORS, false);
  UNROLL for (int vectors = HAS_MASK_REGISTERS ? 1 : NR_VECTORS; vectors <= NR_VECTORS; vectors++) {
    if (vectors == divide_round_up(state->args.columns, LANES))
      dispatch_tiles(state, 0, pixels / MR, MR, vectors, false);
  }
}

void run_contiguous_along_n(macrokernel_state state, int64_t panels) {
  state.args.columns = NR;
  state.prefetch_step = 0;
  for (int64_t pixel = 0, end = count_contiguous_pixels(&state); pixel < end; pixel += MR)
    dispatch_tiles(&state, pixel, panels, MR, NR_VECTORS, true);
}

INLINE void compute_group_tiles(macrokernel_state *state, int64_t pixel, int64_t groups,
                                tile_config config) {
  int64_t columns = state->args.columns, panels = divide_round_up(columns, NR);
  for (int64_t group = 0; group < groups; group++)
    compute_tiles(state,
                  (tile_position){pixel, group * state->indirection->run_length, group * columns},
                  panels, config);
}

int64_t run_grouped_gemm(const indirection_buffer *indirection, const gemm_args *first_group,
                         int64_t groups) {
  int64_t steps = groups * divide_round_up(first_group->columns, NR) * indirection->run_length;
  macrokernel_state state = {indirection, *first_group,
                             .prefetch_step = get_input_prefetch_step(indirection, MR, steps)};
  int64_t pixel = 0;
  for (; pixel + MR <= indirection->pixel_count; pixel += MR) {
    state.prefetch =
        (const char *)(indirection->row_pointers[pixel] + MR * indirection->run_pixel_stride);
    UNROLL for (int vectors = 1; vectors <= NR_VECTORS; vectors++) {
      if (min64(first_group->columns, NR) != (int64_t)vectors * LANES) continue;
      if (first_group->residual)
        compute_group_tiles(&state, pixel, groups, (tile_config){MR, vectors, true, true});
      else
        compute_group_tiles(&state, pixel, groups, (tile_config){MR, vectors, true, false});
    }
  }
  return pixel;
}
