// The GEMM micro-kernel: a register tile of up to MR rows, each broadcast one float at a time,
// times a panel of up to NR columns of weights.
#pragma once

#include "ops/kernels/common/simd.h"

enum { CACHE_LINE_BYTES = 64, CACHE_LINE_FLOATS = 16 };

// Rounds `floats` up to an odd number of cache lines, so that rows map to different cache sets.
static inline int64_t get_conflict_free_stride(int64_t floats) {
  return (divide_round_up(floats, CACHE_LINE_FLOATS) | 1) * CACHE_LINE_FLOATS;
}

// The accumulators fill three quarters of the vector registers, which leaves room for one row of
// the panel and a broadcast. A small MR needs few pointers, so each row can have its own address.
#define MR 6
#define NR_VECTORS (VECTOR_REGISTERS / 8)
#define NR ((int64_t)NR_VECTORS * LANES)

typedef struct {
  vec accumulators[MR][NR_VECTORS + 1];  // a tile of fewer rows may be wider
} gemm_tile;

// For r in [0, rows) and k in [0, k_count), adds row_inputs[r][k] * panel[k] to row r of `tile`. If
// `offsets` is not nullptr, the input is row_inputs[r][offsets[k]]. `panel` is [k_count][vectors *
// LANES]. `rows` and `vectors` must be compile-time constants, and `k_count` at least 1.
// Each iteration also prefetches the cache line at `prefetch` and advances that pointer by
// `prefetch_step` bytes, which overlaps the fetch of the next panel with the work on this one.
INLINE void run_gemm_microkernel(gemm_tile *tile, int rows, int vectors,
                                 const float *const *row_inputs, const int64_t *offsets,
                                 const float *panel, int64_t k_count, const char *prefetch,
                                 int64_t prefetch_step) {
  int64_t k = 0;
  do {
    vec weights[NR_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) weights[v] = vec_load(panel + (int64_t)v * LANES);
    __builtin_prefetch(prefetch, 0, 2);
    UNROLL for (int r = 0; r < rows; r++) {
      vec value = vec_splat(row_inputs[r][offsets ? offsets[k] : k]);
      UNROLL for (int v = 0; v < vectors; v++) tile->accumulators[r][v] += value * weights[v];
    }
    panel += (int64_t)vectors * LANES;
    prefetch += prefetch_step;
  } while (++k != k_count);
}
