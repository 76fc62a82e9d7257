// One backward-weights plan with operands between guard pages. A test may modify the operands
// before it measures the error.
#pragma once

#include "ops/kernels/conv/backward_weights/backward_weights.h"
#include "tests/kernels/conv/conv_check.h"

typedef struct {
  const backward_weights_algorithm *algorithm;
  backward_weights_plan plan;
  backward_weights_operands operands;
  float *input, *gradient;
  int64_t input_count, gradient_count, weight_count;
} backward_weights_fixture;

typedef struct {
  int64_t input_padding, gradient_padding;  // pixel stride minus channel count
  bool is_output_innermost, has_bias;
  // The approximate fraction of zeros in the input. If it is positive, the input is non-negative,
  // as after a Relu.
  double zero_fraction;
} backward_weights_options;

// Plans `problem` and allocates random operands, which destroy_fixture frees. Returns false if
// `algorithm` does not support the problem.
bool create_fixture(const backward_weights_algorithm *algorithm, const conv_problem *problem,
                    const weft_machine *machine, backward_weights_options options,
                    backward_weights_fixture *out_fixture);
void destroy_fixture(backward_weights_fixture *fixture);

// Runs the plan on one thread of a team.
void run_fixture(void *context, thread_context self);
// Runs the plan, and returns the larger relative error of the filter and bias gradients. Fails the
// test if a second run is not bitwise identical.
double measure_fixture_error(backward_weights_fixture *fixture);

// Runs the benchmark with the command-line arguments that test_backward_weights.c describes.
int benchmark_layers(int count, char **arguments);
