// Cache blocking for the implicit GEMM: one thread convolves a range of pixels, in blocks of `mc`
// pixels by `kc` inputs.
#pragma once

#include "ops/kernels/conv/igemm/indirection_buffer.h"
#include "ops/kernels/gemm/gemm.h"
#include "ops/kernels/gemm/packing.h"

typedef struct {
  int64_t mc;                       // maximum pixels per pass over the filter
  int64_t kc;                       // maximum k per pass over the output
  int64_t max_cached_filter_bytes;  // a filter up to this size stays in L2 between blocks
} igemm_blocking;

typedef struct {
  const conv_problem *problem;
  igemm_blocking blocking;
  filter_layout layout;
  indirection_buffer indirection;
  zero_skipping_buffers zero_skipping;
  conv_operands operands;
  range panels;  // this thread's panels, indexed over all groups
  bool filter_is_cached, output_is_cached;
} igemm_context;

// Returns the layout of the packed filter of `problem`, with panels of NR columns.
static inline filter_layout get_igemm_layout(const conv_problem *problem) {
  return (filter_layout){problem->groups,
                         problem->out_channels / problem->groups,
                         problem->in_channels / problem->groups,
                         count_window_taps(&problem->window),
                         NR,
                         problem->planar_input && count_window_taps(&problem->window) > 1};
}

// Returns the panel count over all groups.
static inline int64_t count_panels(const filter_layout *layout) {
  return layout->groups * divide_round_up(layout->group_outputs, NR);
}

// Chooses the block sizes for the L2 cache of `machine`.
#define choose_blocking ISA_NAME(choose_blocking)
igemm_blocking choose_blocking(const conv_problem *problem, const weft_machine *machine);

// Allocates buffers from `scratch`, and initializes `out_context` except for `operands`. `panels`
// starts as all panels. The context borrows `problem`.
#define init_igemm_context ISA_NAME(init_igemm_context)
void init_igemm_context(const conv_problem *problem, igemm_blocking blocking,
                        scratch_cursor *scratch, igemm_context *out_context);

// Computes `context->panels` for the range `pixels` of `phase`. The output and residual pointers of
// `context->operands` address pixel `output_origin`.
#define run_igemm ISA_NAME(run_igemm)
void run_igemm(igemm_context *context, const conv_phase *phase, range pixels,
               int64_t output_origin);

// Returns the number of k blocks of `phase`, each of which is one pass over the output.
#define count_k_blocks ISA_NAME(count_k_blocks)
int64_t count_k_blocks(const conv_phase *phase, igemm_blocking blocking);

// Returns whether run_grouped_gemm applies. A small group reads and writes only one or two cache
// lines per pixel, so each tile should iterate over all groups, in memory order.
#define can_use_grouped_gemm ISA_NAME(can_use_grouped_gemm)
bool can_use_grouped_gemm(const conv_problem *problem, const conv_phase *phase,
                          igemm_blocking blocking);
