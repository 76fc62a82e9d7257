// The backward-weights GEMM, as a sum of outer products:
//
// sums[row][column] += a[item][row] * b[item][column]
//
// Both operands are channels-last, like the tensors, so neither is transposed.
#pragma once

#include "ops/kernels/gemm/microkernel.h"
#include "runtime/support/thread_context.h"

enum {
  OUTER_VECTORS = 8,  // enough accumulators in one row to keep two FMA units busy
  OUTER_WIDTH = OUTER_VECTORS * LANES,
  MASK_BITS = 32,
  MAX_MASKED_ITEMS = 2 * MASK_BITS,
  PREFETCH_RANGE_FLOATS = 32,
};

// Addresses that later steps will read, each the start of PREFETCH_RANGE_FLOATS floats. The GEMM
// prefetches them at a constant rate.
typedef struct {
  const float **next, **end;
  int64_t rate;  // entries per register tile or masked row
} outer_prefetch_queue;

// Queues start[0..count). The caller guarantees the capacity.
static inline void queue_prefetch_floats(outer_prefetch_queue *queue, const float *start,
                                         int64_t count) {
  for (int64_t i = 0; i < count; i += PREFETCH_RANGE_FLOATS) *queue->end++ = start + i;
}

// Sets the rate that empties `queue` in `step_count` register tiles or masked rows.
static inline void set_prefetch_rate(outer_prefetch_queue *queue, int64_t step_count) {
  queue->rate = divide_round_up(queue->end - queue->next, step_count);
}

typedef struct {
  const float *a, *b;
  float *sums;  // [rows][vectors * LANES]
  int64_t items, rows, vectors;
  int64_t a_stride, b_stride;
  bool accumulates;
  // multiply_outer_dense computes a batch of `count` GEMMs, with these strides in floats.
  int64_t count, a_batch_stride, b_batch_stride, sums_batch_stride;
} outer_product;

// Returns the number of rows that multiply_outer_dense reads and writes.
static inline int64_t round_up_outer_rows(int64_t rows) { return max64(4, round_up(rows, 2)); }

static inline int64_t count_register_tiles(int64_t rows, int64_t vectors) {
  return divide_round_up(rows, MR) * divide_round_up(vectors, NR_VECTORS);
}

// Computes the batch of GEMMs, and prefetches from `queue`. Overwrites `sums` unless `accumulates`.
#define multiply_outer_dense ISA_NAME(multiply_outer_dense)
void multiply_outer_dense(const outer_product *product, outer_prefetch_queue *queue);

// Returns the mask of the items for which a[item][row] is nonzero. `masks` is [2][a_stride],
// because the vector code produces 32-bit words.
static inline uint64_t get_row_mask(const outer_product *product, const uint32_t *masks,
                                    int64_t row) {
  return masks[row] | (uint64_t)masks[product->a_stride + row] << MASK_BITS;
}

// Computes one GEMM over only the items in `masks`. `b` and `sums` are OUTER_WIDTH floats wide.
#define multiply_outer_masked ISA_NAME(multiply_outer_masked)
void multiply_outer_masked(const outer_product *product, const uint32_t *masks,
                           outer_prefetch_queue *queue);
