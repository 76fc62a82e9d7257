// Reference local response normalization, in double precision. lrn.h of the kernels gives the
// formulas.
#pragma once

#include "ops/kernels/normalization/lrn.h"

void compute_reference_lrn(const lrn_problem *problem, const float *input, double *output);
// Reads only `output_gradient`, `input` and `output` of `operands`.
void compute_reference_lrn_gradient(const lrn_problem *problem,
                                    const lrn_gradient_operands *operands, double *input_gradient);
