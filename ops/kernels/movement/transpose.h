// Batched matrix transpose, which implements the conversions between layouts.
#pragma once

#include "ops/kernels/common/isa.h"
#include "runtime/support/thread_context.h"

// `count` matrices of `height` x `width`. The longer side must be at least LANES, and the shorter
// at least 1.
typedef struct {
  int64_t count, height, width;
} transpose_problem;

typedef struct {
  // dst[n][c][r] = src[n][r][c]. Both buffers are dense, and must not overlap.
  void (*run)(const transpose_problem *problem, const float *src, float *dst,
              thread_context thread);
} transpose_kernels;

ISA_DECLARE(transpose_kernels, transpose_kernel_table);
