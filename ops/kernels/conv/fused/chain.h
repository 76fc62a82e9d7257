// Fused convolution chains. The stages run depth-first, one row tile at a time, so that the
// intermediate tensors stay in each core's private caches. A chain is two or three of these stages,
// in this order: any forward convolution, a depthwise convolution, a pointwise convolution.
// If there is no depthwise stage, the first stage may have a pool. Only the last stage may have a
// residual.
#pragma once

#include "ops/kernels/common/conv.h"

enum { MAX_CHAIN_STAGES = 3 };

typedef struct {
  int stage_count;
  conv_problem stages[MAX_CHAIN_STAGES];
} chain_problem;

typedef struct {
  int stage_count, threads;
  // Pack the filter of stage i with algorithms[i] and stages[i], as for an unfused convolution.
  const conv_algorithm *algorithms[MAX_CHAIN_STAGES];
  conv_plan stages[MAX_CHAIN_STAGES];
  double cycles;  // estimated, for the whole chain
  size_t scratch_bytes;
  int64_t tuning[16];
} chain_plan;

typedef struct {
  // Writes a plan to `out_plan`, or returns false if the stages are not a supported chain.
  bool (*propose)(const chain_problem *problem, const weft_machine *machine, chain_plan *out_plan);
  // Runs the chain; `stages` has one element per stage. Uses every stage's filter and bias, the
  // first stage's input and scratch, and the last stage's residual and output. The output must not
  // overlap the input, even if the input is also the residual. Every thread of a team of
  // `plan->threads` must call this.
  void (*run)(const chain_plan *plan, const conv_operands *stages, thread_context self);
} chain_algorithm;

ISA_DECLARE(chain_algorithm, conv_chain);
