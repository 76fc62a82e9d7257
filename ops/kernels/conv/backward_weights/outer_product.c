// The dense and the zero-skipping micro-kernels of the backward-weights GEMM.
#include "ops/kernels/conv/backward_weights/outer_product.h"

#include "ops/kernels/conv/winograd/transforms.h"

INLINE void issue_prefetches(outer_prefetch_queue *queue) {
  for (int64_t i = 0; i < queue->rate && queue->next < queue->end; i++, queue->next++) {
    UNROLL for (int line = 0; line < PREFETCH_RANGE_FLOATS; line += 16)
        __builtin_prefetch(*queue->next + line, 0, 2);
  }
}

// Adding the previous sums last reduces the rounding error and hides the load latency.
INLINE void store_accumulators(float *dst, const vec *accumulators, int vectors, bool accumulates) {
  UNROLL for (int64_t v = 0; v < vectors; v++) vec_store(
      dst + v * LANES, accumulates ? accumulators[v] + vec_load(dst + v * LANES) : accumulators[v]);
}

INLINE void multiply_tile(const outer_product *p, int rows, int vectors, const float *a,
                          const float *b, float *dst, outer_prefetch_queue *queue) {
  vec accumulators[MR * NR_VECTORS];
  UNROLL for (int i = 0; i < rows * vectors; i++) accumulators[i] = (vec){};
  int64_t items = p->items;
  issue_prefetches(queue);
  do {
    vec columns[NR_VECTORS];
    UNROLL for (int64_t v = 0; v < vectors; v++) columns[v] = vec_load(b + v * LANES);
    UNROLL for (int r = 0; r < rows; r++) {
      vec value = vec_splat(a[r]);
      UNROLL for (int v = 0; v < vectors; v++) accumulators[r * vectors + v] += value * columns[v];
    }
    a += p->a_stride, b += p->b_stride;
  } while (--items);
  int64_t width = p->vectors * LANES;
  if (p->accumulates) {
    UNROLL for (int r = 0; r < rows; r++, dst = advance_pointer(dst, width))
        store_accumulators(dst, &accumulators[r * vectors], vectors, true);
  } else {
    UNROLL for (int r = 0; r < rows; r++, dst = advance_pointer(dst, width))
        store_accumulators(dst, &accumulators[r * vectors], vectors, false);
  }
}

INLINE void multiply_rows(const outer_product *p, int rows, int64_t row,
                          outer_prefetch_queue *queue) {
  const float *a = p->a + row, *b = p->b;
  float *dst = p->sums + row * p->vectors * LANES;
  int64_t vectors = p->vectors;
  for (; vectors >= NR_VECTORS; vectors -= NR_VECTORS, b += NR, dst += NR) {
    multiply_tile(p, rows, NR_VECTORS, a, b, dst, queue);
  }
  UNROLL for (int remainder = 1; remainder < NR_VECTORS; remainder++) {
    if (vectors != remainder) continue;
    multiply_tile(p, rows, remainder, a, b, dst, queue);
  }
}

void multiply_outer_dense(const outer_product *product, outer_prefetch_queue *queue) {
  outer_product p = *product;
  outer_prefetch_queue local_queue = *queue;
  // Any even row count of at least 4 is a multiple of 6 plus at most two tiles of 4.
  int64_t rows = round_up_outer_rows(p.rows);
  int64_t full_tile_rows = rows % 6 == 0 ? rows : rows % 6 == 4 ? rows - 4 : rows - 8;
  for (int64_t i = 0; i < p.count; i++) {
    for (int64_t row = 0; row < full_tile_rows; row += MR) multiply_rows(&p, MR, row, &local_queue);
    for (int64_t row = full_tile_rows; row < rows; row += 4)
      multiply_rows(&p, 4, row, &local_queue);
    p.a += p.a_batch_stride, p.b += p.b_batch_stride, p.sums += p.sums_batch_stride;
  }
  *queue = local_queue;
}

// Loads one vector of `b` per FMA, so `b` must stay in L1.
void multiply_outer_masked(const outer_product *product, const uint32_t *masks,
                           outer_prefetch_queue *queue) {
  outer_product p = *product;
  outer_prefetch_queue local_queue = *queue;
  for (int64_t row = 0; row < p.rows; row++) {
    issue_prefetches(&local_queue);
    vec accumulators[OUTER_VECTORS] = {};
    const float *a = p.a + row;
    for (uint64_t mask = get_row_mask(&p, masks, row); mask; mask &= mask - 1) {
      int64_t item = __builtin_ctzll(mask);
      vec value = vec_splat(a[item * p.a_stride]);
      const float *b = advance_pointer(p.b, item * OUTER_WIDTH);
      UNROLL for (int64_t v = 0; v < OUTER_VECTORS; v++) accumulators[v] +=
          value * vec_load(b + v * LANES);
    }
    store_accumulators(p.sums + row * OUTER_WIDTH, accumulators, OUTER_VECTORS, p.accumulates);
  }
  *queue = local_queue;
}
