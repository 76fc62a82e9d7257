// A direct convolution with a fused max pool, which runs as a chain.
#pragma once

#include "ops/kernels/common/conv.h"

// Writes a plan for `problem`, which must have a pool. Returns false if `problem` is unsupported.
#define propose_conv_pool ISA_NAME(propose_conv_pool)
bool propose_conv_pool(const conv_problem *problem, const weft_machine *machine,
                       conv_plan *out_plan);

// Runs a plan from propose_conv_pool. Every thread of a team of `plan->threads` must call this.
#define run_conv_pool ISA_NAME(run_conv_pool)
void run_conv_pool(const conv_plan *plan, const conv_operands *operands, thread_context self);
