// Reference pooling, in double precision. All tensors are dense.
#pragma once

#include "ops/kernels/pooling/pooling.h"

void compute_reference_pool(const pool_problem *problem, bool is_max, const float *input,
                            double *output);
// Reads `input` only if `is_max`.
void compute_reference_pool_gradient(const pool_problem *problem, bool is_max, const float *input,
                                     const float *output_gradient, double *input_gradient);
