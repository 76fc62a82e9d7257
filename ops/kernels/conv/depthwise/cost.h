// The cost model of the depthwise row kernel on one thread, in cycles at CYCLES_PER_SECOND.
#pragma once

#include "ops/kernels/common/conv.h"
#include "ops/kernels/common/conv_cost.h"

// Estimates the compute cycles for one output row of a depthwise convolution or, if `is_pool` is
// set, of a max pool.
#define estimate_depthwise_row_cycles ISA_NAME(estimate_depthwise_row_cycles)
double estimate_depthwise_row_cycles(const window *window_shape, int64_t channels, bool is_pool);
