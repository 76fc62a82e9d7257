// Allocates, runs and checks a convolution layer for tests.
#include "tests/kernels/conv/layer.h"

#include <stdlib.h>

#include "tests/reference/conv.h"

static float *allocate_random_values(int64_t count) {
  float *values = allocate_guarded_floats(count);
  fill_random_floats(values, count);
  return values;
}

layer layer_create(const conv_algorithm *algorithm, const conv_plan *plan) {
  const conv_problem *problem = &plan->problem;
  int64_t group_inputs = problem->in_channels / problem->groups,
          group_outputs = problem->out_channels / problem->groups;
  int64_t taps = count_window_taps(&problem->window);
  int64_t input_pixels = count_window_inputs(&problem->window),
          output_pixels =
              count_window_outputs(problem->has_pool ? &problem->pool : &problem->window);
  layer conv_layer = {
      algorithm, plan,
      .input_count = problem->batch * (problem->transposed ? output_pixels : input_pixels) *
                     problem->in_channels,
      .weight_count = taps * group_inputs * problem->out_channels,
      .output_count = problem->batch * (problem->transposed ? input_pixels : output_pixels) *
                      problem->out_channels};
  conv_layer.input = allocate_random_values(conv_layer.input_count);
  conv_layer.weights = allocate_random_values(conv_layer.weight_count);
  conv_layer.filter = (conv_filter){conv_layer.weights, group_outputs * group_inputs * taps,
                                    group_inputs * taps, taps, 1};
  conv_layer.operands = (conv_operands){
      .input = conv_layer.input,
      .packed_filter = allocate_guarded_aligned(plan->packed_bytes),
      .bias = allocate_random_values(problem->out_channels),
      .residual = problem->has_residual ? allocate_random_values(conv_layer.output_count) : nullptr,
      .output = allocate_guarded_floats(conv_layer.output_count),
      .input_pixel_stride = problem->in_channels,
      .residual_pixel_stride = problem->out_channels,
      .output_pixel_stride = problem->out_channels,
      .scratch = allocate_guarded_aligned(plan->scratch_bytes)};
  return conv_layer;
}

void layer_destroy(layer *conv_layer) {
  const conv_operands *operands = &conv_layer->operands;
  const void *buffers[] = {conv_layer->input, conv_layer->weights, operands->packed_filter,
                           operands->bias,    operands->residual,  operands->output,
                           operands->scratch};
  for (int i = 0; i < COUNT_OF(buffers); i++) free_guarded((float *)buffers[i]);
}

static void pack_and_run(void *context, thread_context self) {
  layer *conv_layer = context;
  conv_layer->algorithm->pack(conv_layer->plan, &conv_layer->filter,
                              (float *)conv_layer->operands.packed_filter, self);
  wait_at_barrier(self);
  conv_layer->algorithm->run(conv_layer->plan, &conv_layer->operands, self);
}

void layer_run(layer *conv_layer) {
  run_on_team(conv_layer->plan->threads, pack_and_run, conv_layer);
}

double layer_measure_error(const layer *conv_layer) {
  double *expected = calloc(conv_layer->output_count, sizeof(double));
  compute_reference_conv(&conv_layer->plan->problem, &conv_layer->filter, &conv_layer->operands,
                         expected);
  double error =
      compute_relative_error(conv_layer->operands.output, expected, conv_layer->output_count);
  free(expected);
  return error;
}
