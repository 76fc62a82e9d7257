// A GEMM in which one matrix, `left` or the result, is much larger than the other two, as when
// training a dense layer. The large matrix is neither packed nor materialized in full.
#pragma once

#include <stddef.h>

#include "ops/kernels/common/isa.h"
#include "runtime/support/thread_context.h"

// An operand's strides in floats: `outer` along the result's rows (for `left`) or columns (for
// `right`), and `inner` along k.
typedef struct {
  int64_t outer, inner;
} skinny_gemm_strides;

// result[row][column] = sum over i in [0, k) of left[row][i] * right[i][column]
// Only `right` is packed. All sizes must be positive.
typedef struct {
  int64_t rows, columns, k;
  skinny_gemm_strides left, right;
} skinny_gemm_problem;

typedef struct {
  const float *left, *right;
  // Receives the result. Called once for each column range of each row, from any thread.
  void (*epilogue)(const void *context, int64_t row, range columns, const float *sums);
  const void *context;
  // Both nullptr, or arrays that `epilogue` reads, row-major like the result.
  const float *prefetch_hints[2];
  void *scratch;
} skinny_gemm_operands;

typedef struct {
  // Returns the size of the `scratch` that a team of `threads` needs.
  size_t (*scratch_bytes)(const skinny_gemm_problem *problem, int threads);
  // Estimates the compute time, without memory traffic.
  double (*cycles)(const skinny_gemm_problem *problem, const weft_machine *machine);
  // Computes the result. Every thread of the team must call this.
  void (*run)(const skinny_gemm_problem *problem, const skinny_gemm_operands *operands,
              thread_context self);
} skinny_gemm_kernels;

ISA_DECLARE(skinny_gemm_kernels, gemm_skinny);
