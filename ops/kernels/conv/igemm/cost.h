// The cost model of the implicit GEMM on one thread, in cycles at CYCLES_PER_SECOND.
#pragma once

#include "ops/kernels/common/conv_cost.h"
#include "ops/kernels/conv/igemm/blocking.h"

// Estimates the compute cycles for `pixels` pixels of each phase, on the first `panels` panels.
#define estimate_igemm_cycles ISA_NAME(estimate_igemm_cycles)
double estimate_igemm_cycles(const conv_problem *problem, igemm_blocking blocking, int64_t pixels,
                             int64_t panels);

// Estimates the cycles to read the whole packed filter from memory.
static inline double estimate_filter_read_cycles(const conv_problem *problem) {
  filter_layout layout = get_igemm_layout(problem);
  return (double)get_packed_filter_bytes(&layout) / MEMORY_BYTES_PER_CYCLE;
}
