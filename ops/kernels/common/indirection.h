// Helpers for indirection buffers and scratch memory. A kernel reads its input through an array of
// pointers, in which the entries for padding point to a constant buffer. The kernel therefore has
// no border case, and the input needs no padded copy.
#pragma once

#include <stddef.h>

#include "ops/kernels/common/simd.h"
#include "runtime/support/thread_context.h"

typedef uint64_t pointer_vec __attribute__((vector_size(LANES * 4), aligned(8), may_alias));

// The fill functions store whole vectors, so a buffer needs this many spare entries at its end.
enum { INDIRECTION_SLACK = sizeof(pointer_vec) / sizeof(uint64_t) };

// Sets the 64-bit `entries[i]` to `first + i * step` for i in [0, count).
INLINE void fill_linear_sequence(void *entries, int64_t count, uint64_t first, uint64_t step) {
  static const uint64_t lane_indices[] = {0, 1, 2, 3, 4, 5, 6, 7};
  pointer_vec next = *(const pointer_vec *)lane_indices * step + first, *vectors = entries;
  for (int64_t i = 0; i < count; i += INDIRECTION_SLACK, next += step * INDIRECTION_SLACK)
    *vectors++ = next;
}

// Sets `entries[i]` to `base + first + i * step` for i in [0, count). The pointers may lie outside
// the tensor.
INLINE void fill_pointers(const float **entries, int64_t count, const float *base, int64_t first,
                          int64_t step) {
  static_assert(sizeof *entries == sizeof(uint64_t), "pointers must have 64 bits");
  fill_linear_sequence(entries, count, (uintptr_t)base + first * sizeof(float),
                       step * sizeof(float));
}

// A bump allocator over a scratch buffer. If `start` is nullptr, it only measures the size.
typedef struct {
  char *start;
  size_t used;
} scratch_cursor;

// Reserves `count` elements of `size` bytes, rounded up to 64 bytes. Returns nullptr if `cursor`
// only measures.
static inline void *scratch_allocate(scratch_cursor *cursor, int64_t count, size_t size) {
  char *allocation = cursor->start ? cursor->start + cursor->used : nullptr;
  cursor->used += round_up(count * (int64_t)size, 64);
  return allocation;
}

// Returns an allocator over the calling thread's equal share of the `team_bytes` at `scratch`.
static inline scratch_cursor get_thread_scratch(void *scratch, size_t team_bytes,
                                                thread_context self) {
  char *start = (char *)scratch + team_bytes / self.count * self.index;
  if (!start) unreachable();  // lets the compiler drop the measuring case
  return (scratch_cursor){start};
}

// Returns the intersection of `total` with block `index`, relative to the start of that block.
static inline range clip_range_to_block(range total, int64_t index, int64_t block_size) {
  int64_t start = index * block_size;
  return (range){max64(0, total.begin - start), min64(block_size, total.end - start)};
}
