// Checks and benchmarks any convolution algorithm.
#pragma once

#include "ops/kernels/common/conv.h"
#include "tests/kernels/harness.h"

// Returns an axis with the output size that these parameters imply, or 0 if the window doesn't fit.
window_axis make_window_axis(int64_t in, int64_t size, int64_t stride, int64_t dilation,
                             int64_t pad_before, int64_t pad_after);

// Returns a square 2-D convolution with padding size / 2 and a Relu.
conv_problem make_square_conv(int64_t batch, int64_t in_channels, int64_t out_channels,
                              int64_t side, int64_t size, int64_t stride);

// Runs `plan` on seeded random values, pixel strides and filter order, with `nan_count` NaNs in the
// input. Returns the relative error against the reference. An out-of-bounds write fails the test.
double measure_conv_error(const conv_algorithm *algorithm, const conv_plan *plan, int nan_count);

// Checks every plan that `algorithm` proposes against the reference, with and without NaNs. Returns
// the number of plans.
int check_conv(const conv_algorithm *algorithm, const conv_problem *problem,
               const weft_machine *machine);

// Returns the median seconds per run. With `has_cold_filter`, the runs rotate through enough copies
// of the filter to exceed the caches, as the layers of a large network do.
double time_conv(const conv_algorithm *algorithm, const conv_plan *plan, bool has_cold_filter,
                 double seconds);
