// The pooling algorithms (tiled, scatter and sliding-window), which read and write tensors in their
// given layout.
#pragma once

#include "ops/kernels/common/simd.h"
#include "ops/kernels/pooling/microkernel.h"
#include "ops/kernels/pooling/pooling.h"

enum { SCRATCH_ALIGNMENT = 64 };

// A uint8_t argmax is the index of a tap in the window. An int32_t argmax, for larger windows, is
// the tap's distance in pixels from the first tap.
enum { MAX_UINT8_ARGMAX_TAPS = 256 };

static inline bool has_int32_argmax(const window *w) {
  return count_window_taps(w) > MAX_UINT8_ARGMAX_TAPS;
}

// The operands of a forward or gradient pass. For a gradient, `source` is the output gradient and
// `target` is the input gradient.
typedef struct {
  pool_reduction reduction;
  bool is_gradient;
  const float *source;
  float *target;  // may be nullptr if only `argmax` is written
  char *argmax;   // read-only for a gradient
  int64_t source_pixel_stride, target_pixel_stride;
  char *scratch;
} pool_job;

// Returns the size of job->scratch that run_tiled_pool needs for the whole team.
int64_t ISA_NAME(get_tiled_pool_scratch_bytes)(const pool_problem *problem, int thread_count);
// Runs any `job`, in tiles or by dispatching to an algorithm below. Every thread must call it.
void ISA_NAME(run_tiled_pool)(const pool_problem *problem, const pool_job *job,
                              thread_context thread);
// Computes the max pooling gradient by a scalar scatter-add, whose cost per element is independent
// of the window size.
void ISA_NAME(scatter_max_gradient)(const pool_problem *problem, const pool_job *job,
                                    thread_context thread);
// Computes the max pooling gradient of LANES small planes of a channels-first tensor. `gradients`
// is [LANES][outputs], `argmax` is [outputs][LANES], and `planes`, the result, is [LANES][inputs].
void ISA_NAME(scatter_max_gradient_planes)(const window *w, const float *gradients,
                                           const uint8_t *argmax, float *planes);
// Returns the scratch size per thread for run_sliding_pool, or 0 if that algorithm does not apply.
// It applies to stride 1 and dilation 1, with a large window or wide single-channel planes.
int64_t ISA_NAME(get_sliding_pool_scratch_bytes)(const pool_problem *problem);
// Runs a REDUCE_MAX or REDUCE_SUM `job` at a cost per element that does not grow with the window.
void ISA_NAME(run_sliding_pool)(const pool_problem *problem, const pool_job *job,
                                thread_context thread);
