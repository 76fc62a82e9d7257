// Reference gradients of a convolution's filter and bias, in double precision.
#pragma once

#include "ops/kernels/conv/backward_weights/backward_weights.h"

// Accumulates into `filter`, laid out as `operands` specifies, and into `bias`. Accesses only the
// input tensors of `operands`.
void compute_reference_filter_gradient(const conv_problem *problem,
                                       const backward_weights_operands *operands, double *filter,
                                       double *bias);
