// What the two macro-kernels share: the general one in macrokernel.c, and the fast path for a
// contiguous indirection buffer in contiguous.c.
#pragma once

#include "ops/kernels/gemm/gemm.h"

// The state of the loop over the tiles of one panel.
typedef struct {
  const indirection_buffer *indirection;
  gemm_args args;
  vec bias[NR_VECTORS + 1];
  int64_t last_lanes;                  // columns in the panel's last vector
  const char *prefetch;                // in the next panel, or nullptr to prefetch inputs instead
  int64_t prefetch_step;               // in bytes per iteration over k
  int64_t epilogue_prefetch_distance;  // in pixels, for the output and the residual
} macrokernel_state;

#define FOR_EACH_ACCUMULATOR(rows, vectors) \
  UNROLL for (int r = 0; r < (rows); r++) UNROLL for (int64_t v = 0; v < (vectors); v++)

// The weights of one run in a panel, and in the one-vector panel that may be merged with it.
typedef struct {
  const float *panel, *merged;
} run_weights;

// Returns the first weights of run `run`, for a tile that is `vectors` wide.
INLINE run_weights get_run_weights(const macrokernel_state *state, int64_t run, int vectors) {
  const float *panel = state->args.weights;
  int64_t row = state->indirection->filter_rows[run];
  return (run_weights){panel + row * min64(vectors, NR_VECTORS) * LANES,
                       panel + state->args.panel_stride + row * LANES};
}

// As run_gemm_microkernel, but also supports a merged panel.
INLINE void accumulate_run(gemm_tile *tile, int rows, int vectors, const float *const *row_inputs,
                           const int64_t *offsets, run_weights weights, int64_t k_count,
                           const char *prefetch, int64_t prefetch_step) {
  if (vectors <= NR_VECTORS)
    return run_gemm_microkernel(tile, rows, vectors, row_inputs, offsets, weights.panel, k_count,
                                prefetch, prefetch_step);
  int64_t k = 0;
  do {
    __builtin_prefetch(prefetch + k * prefetch_step, 0, 2);
    FOR_EACH_ACCUMULATOR(rows, MERGED_NR_VECTORS) {
      const float *source =
          v < NR_VECTORS ? weights.panel + k * NR + v * LANES : weights.merged + k * LANES;
      tile->accumulators[r][v] +=
          vec_splat(row_inputs[r][offsets ? offsets[k] : k]) * vec_load(source);
    }
  } while (++k != k_count);
}

// Returns the step in bytes that prefetches the inputs of `rows` pixels in `steps` iterations.
static inline int64_t get_input_prefetch_step(const indirection_buffer *indirection, int rows,
                                              int64_t steps) {
  int64_t bytes = rows * indirection->run_pixel_stride * (int64_t)sizeof(float);
  return min64(CACHE_LINE_BYTES, bytes / max64(1, steps));
}

// Returns how many pixels the contiguous fast path computes. The remaining pixels, if any, are
// enough for two tiles that are not short.
static inline int64_t count_contiguous_pixels(const macrokernel_state *state) {
  const indirection_buffer *indirection = state->indirection;
  int64_t columns = state->args.columns, pixels = indirection->pixel_count;
  if (!indirection->is_contiguous || (state->args.residual && indirection->offsets)) return 0;
  if (MERGES_LAST_PANEL && columns == MERGED_NR_VECTORS * LANES) return pixels - pixels % MERGED_MR;
  if (pixels % MR) pixels -= pixels % MR + MR;
  bool is_narrow = HAS_MASK_REGISTERS && columns <= NR - LANES;
  return (columns == NR || is_narrow) && pixels >= 3L * MR ? pixels : 0;
}

// Computes the first `pixels` pixels of one panel; `pixels` comes from count_contiguous_pixels.
#define run_contiguous_along_m ISA_NAME(run_contiguous_along_m)
void run_contiguous_along_m(macrokernel_state *state, int64_t pixels);

// Computes the fast path's pixels of the first `panels` panels, with the loop over panels
// innermost.
#define run_contiguous_along_n ISA_NAME(run_contiguous_along_n)
void run_contiguous_along_n(macrokernel_state state, int64_t panels);
