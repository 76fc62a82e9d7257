// Allocates the operands of a backward-weights plan, and compares its result with the reference.
#include "tests/kernels/conv/backward_weights_fixture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/reference/filter_gradient.h"

// The padding between pixels stays NaN.
static float *create_random_pixels(int64_t pixels, int64_t channels, int64_t pixel_stride,
                                   int64_t *out_count) {
  *out_count = (pixels - 1) * pixel_stride + channels;
  float *values = allocate_guarded_floats(*out_count);
  for (int64_t pixel = 0; pixel < pixels; pixel++)
    fill_random_floats(values + pixel * pixel_stride, channels);
  return values;
}

bool create_fixture(const backward_weights_algorithm *algorithm, const conv_problem *p,
                    const weft_machine *machine, backward_weights_options options,
                    backward_weights_fixture *out_fixture) {
  backward_weights_fixture fixture = {algorithm};
  if (!algorithm->propose(p, machine, &fixture.plan)) return false;
  backward_weights_operands *o = &fixture.operands;
  o->input_pixel_stride = p->in_channels + (p->planar_input ? 0 : options.input_padding);
  o->gradient_pixel_stride = p->out_channels + options.gradient_padding;
  o->input = fixture.input =
      create_random_pixels(p->batch * count_window_inputs(&p->window), p->in_channels,
                           o->input_pixel_stride, &fixture.input_count);
  o->gradient = fixture.gradient =
      create_random_pixels(p->batch * count_window_outputs(&p->window), p->out_channels,
                           o->gradient_pixel_stride, &fixture.gradient_count);
  float shift = (float)(1 - 2 * options.zero_fraction);
  for (int64_t i = 0; options.zero_fraction > 0 && i < fixture.input_count; i++)
    fixture.input[i] = (fixture.input[i] + shift + fabsf(fixture.input[i] + shift)) / 2;
  int64_t group_inputs = p->in_channels / p->groups, group_outputs = p->out_channels / p->groups;
  int64_t taps = count_window_taps(&p->window);
  o->filter_strides = options.is_output_innermost
                          ? (conv_filter){nullptr, group_outputs, 1, p->out_channels,
                                          group_inputs * p->out_channels}
                          : (conv_filter){nullptr, group_outputs * group_inputs * taps,
                                          group_inputs * taps, taps, 1};
  fixture.weight_count = taps * group_inputs * p->out_channels;
  o->filter = allocate_guarded_floats(fixture.weight_count);
  o->bias = options.has_bias ? allocate_guarded_floats(p->out_channels) : nullptr;
  o->scratch = allocate_guarded_aligned(fixture.plan.conv.scratch_bytes);
  *out_fixture = fixture;
  return true;
}

void destroy_fixture(backward_weights_fixture *fixture) {
  float *buffers[] = {fixture->input, fixture->gradient, fixture->operands.filter,
                      fixture->operands.bias, fixture->operands.scratch};
  for (int i = 0; i < COUNT_OF(buffers); i++) free_guarded(buffers[i]);
}

void run_fixture(void *context, thread_context self) {
  backward_weights_fixture *fixture = context;
  fixture->algorithm->run(&fixture->plan, &fixture->operands, self);
}

// An expected infinity may be computed as NaN.
static double compute_error(const float *actual, double *expected, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    if (isinf(expected[i]) && isnan(actual[i])) expected[i] = NAN;
  return compute_relative_error(actual, expected, count);
}

double measure_fixture_error(backward_weights_fixture *fixture) {
  const conv_plan *plan = &fixture->plan.conv;
  const backward_weights_operands *o = &fixture->operands;
  int64_t count = fixture->weight_count, outputs = plan->problem.out_channels;
  double *expected = calloc(count + outputs, sizeof(double));
  compute_reference_filter_gradient(&plan->problem, o, expected, expected + count);
  run_on_team(plan->threads, run_fixture, fixture);
  double error = compute_error(o->filter, expected, count);
  if (o->bias) error = fmax(error, compute_error(o->bias, expected + count, outputs));

  memcpy(expected, o->filter, count * sizeof(float));
  memset(o->filter, 0x42, count * sizeof(float));
  memset(o->scratch, 0x42, plan->scratch_bytes);
  run_on_team(plan->threads, run_fixture, fixture);
  assert_true(memcmp(expected, o->filter, count * sizeof(float)) == 0);
  free(expected);
  return error;
}
