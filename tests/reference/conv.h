// Reference convolution in double precision. Uses only the problem descriptors from ops/.
#pragma once

#include "ops/kernels/common/conv.h"

// Writes the convolution with its bias, residual and clamp, but without any fused pooling, to the
// dense channels-last `result`. Does not access the operands' packed filter or output.
void compute_reference_conv(const conv_problem *problem, const conv_filter *filter,
                            const conv_operands *operands, double *result);

// Returns the input pixel that `tap` of `output` reads, or -1 for padding. All three are row-major
// indices.
int64_t get_tap_input_pixel(const window *w, int64_t output, int64_t tap);
