// A convolution whose input and weights a test can modify before the run. All tensors are dense.
#pragma once

#include "tests/kernels/conv/conv_check.h"

typedef struct {
  const conv_algorithm *algorithm;
  const conv_plan *plan;
  float *input, *weights;  // seeded random values; the weights are in OIHW order
  int64_t input_count, weight_count, output_count;
  conv_filter filter;
  conv_operands operands;
} layer;

// Allocates the buffers, which layer_destroy frees. The layer borrows `algorithm` and `plan`.
layer layer_create(const conv_algorithm *algorithm, const conv_plan *plan);
void layer_destroy(layer *conv_layer);

// Packs the filter and runs the convolution.
void layer_run(layer *conv_layer);

// Returns the output's relative error against the reference. The layer must not have a pool.
double layer_measure_error(const layer *conv_layer);
