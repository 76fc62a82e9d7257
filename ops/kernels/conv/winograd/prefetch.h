// The prefetch queue. The transforms do too little arithmetic to hide the latency of memory or of a
// cross-core transfer, so the compute-bound GEMM prefetches what the next transforms will access.
// It prefetches for writing, which invalidates other cores' copies of a line before the store does.
#pragma once

#include "ops/kernels/conv/winograd/layout.h"

// Enough for any block that fits in a cache; further ranges are left to the hardware prefetcher.
enum { MAX_PREFETCH_RANGES = 192 };

// `segment_count` segments of `bytes` bytes, `stride` bytes apart. A `stride` of 0 means one
// contiguous segment.
typedef struct {
  const char *start;
  int64_t segment_count, bytes, stride;
} winograd_prefetch_range;

typedef struct {
  int64_t count, next_index, total_bytes;
  winograd_prefetch_range ranges[MAX_PREFETCH_RANGES];
} winograd_prefetch_queue;

static inline void clear_prefetch_queue(winograd_prefetch_queue *queue) {
  queue->count = queue->next_index = queue->total_bytes = 0;
}

// Queues the input that `block` reads.
void ISA_NAME(winograd_queue_input_prefetch)(winograd_prefetch_queue *queue,
                                             const winograd_context *context, range block);
// Queues `channels` of the output that `block` writes, and of the residual.
void ISA_NAME(winograd_queue_output_prefetch)(winograd_prefetch_queue *queue,
                                              const winograd_context *context, range block,
                                              range channels);

// Removes about `bytes` from `queue`, which must not be empty. Strided segments are prefetched
// immediately, and the result is empty. A contiguous range is returned for the caller to prefetch.
winograd_prefetch_range ISA_NAME(winograd_dequeue_prefetch)(winograd_prefetch_queue *queue,
                                                            int64_t bytes);
