// Compares convolution plans with the double-precision reference, and times them.
#include "tests/kernels/conv/conv_check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/reference/conv.h"

window_axis make_window_axis(int64_t in, int64_t size, int64_t stride, int64_t dilation,
                             int64_t pad_before, int64_t pad_after) {
  int64_t last_start = in + pad_before + pad_after - (size - 1) * dilation - 1;
  return (window_axis){
      in, last_start < 0 ? 0 : last_start / stride + 1, size, stride, dilation, pad_before};
}

conv_problem make_square_conv(int64_t batch, int64_t in_channels, int64_t out_channels,
                              int64_t side, int64_t size, int64_t stride) {
  window_axis axis = make_window_axis(side, size, stride, 1, size / 2, size / 2);
  return (conv_problem){.batch = batch,
                        .groups = 1,
                        .in_channels = in_channels,
                        .out_channels = out_channels,
                        .window = {{UNIT_WINDOW_AXIS, axis, axis}},
                        .output_max = INFINITY};
}

typedef struct {
  const conv_algorithm *algorithm;
  const conv_plan *plan;
  conv_filter filter;
  conv_operands operands;
  float *input, *residual, *packed;
  int64_t input_count, conv_pixels, output_pixels;
  int64_t filter_copies, run_index;
} conv_fixture;

static float *allocate_random_values(int64_t count) {
  float *values = allocate_guarded_floats(count);
  fill_random_floats(values, count);
  return values;
}

static int64_t count_packed_floats(const conv_plan *plan) {
  return round_up((int64_t)plan->packed_bytes, 64) / 4;
}

static void pack_job(void *context, thread_context self) {
  conv_fixture *fixture = context;
  fixture->algorithm->pack(fixture->plan, &fixture->filter, fixture->packed, self);
}

static void run_job(void *context, thread_context self) {
  conv_fixture *fixture = context;
  conv_operands operands = fixture->operands;
  operands.packed_filter = fixture->packed + fixture->run_index % fixture->filter_copies *
                                                 count_packed_floats(fixture->plan);
  fixture->algorithm->run(fixture->plan, &operands, self);
  if (fixture->filter_copies == 1) return;
  wait_at_barrier(self);
  if (self.index == 0) fixture->run_index++;
}

static conv_filter generate_filter(const conv_problem *problem, bool outputs_first) {
  int64_t group_inputs = problem->in_channels / problem->groups,
          group_outputs = problem->out_channels / problem->groups;
  int64_t taps = count_window_taps(&problem->window);
  const float *data = allocate_random_values(taps * group_inputs * problem->out_channels);
  if (outputs_first)
    return (conv_filter){data, group_outputs * group_inputs * taps, group_inputs * taps, taps, 1};
  return (conv_filter){data, group_outputs, 1, problem->out_channels,
                       group_inputs * problem->out_channels};
}

// Each pixel stride is the channel count plus either 0 or `gap`.
static conv_fixture create_conv_fixture(const conv_algorithm *algorithm, const conv_plan *plan,
                                        int64_t gap, int64_t filter_copies) {
  const conv_problem *problem = &plan->problem;
  const window *w = &problem->window;
  conv_fixture fixture = {algorithm, plan, generate_filter(problem, draw_random_integer(0, 1)),
                          .filter_copies = filter_copies};
  conv_operands *operands = &fixture.operands;
  operands->input_pixel_stride =
      problem->in_channels + (problem->planar_input ? 0 : gap * draw_random_integer(0, 1));
  operands->residual_pixel_stride = problem->out_channels + gap * draw_random_integer(0, 1);
  operands->output_pixel_stride = problem->out_channels + gap * draw_random_integer(0, 1);
  int64_t in_pixels =
      problem->batch * (problem->transposed ? count_window_outputs(w) : count_window_inputs(w));
  fixture.conv_pixels =
      problem->batch * (problem->transposed ? count_window_inputs(w) : count_window_outputs(w));
  fixture.output_pixels = problem->has_pool ? problem->batch * count_window_outputs(&problem->pool)
                                            : fixture.conv_pixels;
  fixture.input_count = (in_pixels - 1) * operands->input_pixel_stride + problem->in_channels;
  operands->input = fixture.input = allocate_random_values(fixture.input_count);
  if (problem->has_residual)
    operands->residual = fixture.residual = allocate_random_values(
        (fixture.conv_pixels - 1) * operands->residual_pixel_stride + problem->out_channels);
  operands->bias =
      gap && !draw_random_integer(0, 3) ? nullptr : allocate_random_values(problem->out_channels);
  operands->output = allocate_guarded_floats(fixture.output_pixels * operands->output_pixel_stride);
  operands->scratch = allocate_guarded_aligned(plan->scratch_bytes);
  fixture.packed = allocate_guarded_floats(filter_copies * count_packed_floats(plan));
  run_on_team(gap ? (int)draw_random_integer(1, 2) : plan->threads, pack_job, &fixture);
  for (int64_t copy = 1; copy < filter_copies; copy++)
    memcpy(fixture.packed + copy * count_packed_floats(plan), fixture.packed, plan->packed_bytes);
  return fixture;
}

static void destroy_conv_fixture(conv_fixture *fixture) {
  const void *buffers[] = {
      fixture->filter.data,   fixture->input,           fixture->residual,        fixture->packed,
      fixture->operands.bias, fixture->operands.output, fixture->operands.scratch};
  for (int i = 0; i < COUNT_OF(buffers); i++) free_guarded((float *)buffers[i]);
}

static double get_expected_output(const conv_problem *problem, const double *convolved,
                                  int64_t pixel, int64_t channel) {
  if (!problem->has_pool) return convolved[pixel * problem->out_channels + channel];
  int64_t outputs = count_window_outputs(&problem->pool),
          image = pixel / outputs * count_window_inputs(&problem->pool);
  double maximum = -INFINITY;
  for (int64_t tap = 0; tap < count_window_taps(&problem->pool); tap++) {
    int64_t input_pixel = get_tap_input_pixel(&problem->pool, pixel % outputs, tap);
    double value = input_pixel < 0
                       ? maximum
                       : convolved[(image + input_pixel) * problem->out_channels + channel];
    if (value > maximum || isnan(value)) maximum = value;
  }
  return maximum;
}

double measure_conv_error(const conv_algorithm *algorithm, const conv_plan *plan, int nan_count) {
  const conv_problem *problem = &plan->problem;
  conv_fixture fixture = create_conv_fixture(algorithm, plan, draw_random_integer(1, 19), 1);
  conv_operands *operands = &fixture.operands;
  for (int i = 0; i < nan_count; i++)
    fixture.input[draw_random_integer(0, fixture.input_count - 1)] = NAN;
  double *convolved = calloc(fixture.conv_pixels * problem->out_channels, sizeof(double));
  compute_reference_conv(problem, &fixture.filter, operands, convolved);

  int64_t count = fixture.output_pixels * operands->output_pixel_stride;
  double *expected = calloc(count, sizeof(double));
  bool in_place = problem->has_residual && !problem->has_pool &&
                  operands->residual_pixel_stride == operands->output_pixel_stride;
  for (int64_t i = 0; i < count; i++) {
    int64_t pixel = i / operands->output_pixel_stride, channel = i % operands->output_pixel_stride;
    bool in_gap = channel >= problem->out_channels;  // the gap must stay zero
    expected[i] = in_gap ? 0 : get_expected_output(problem, convolved, pixel, channel);
    operands->output[i] = in_gap ? 0 : in_place ? fixture.residual[i] : NAN;
  }
  if (in_place) operands->residual = operands->output;
  run_on_team(plan->threads, run_job, &fixture);
  double error = compute_relative_error(operands->output, expected, count);
  free(convolved);
  free(expected);
  destroy_conv_fixture(&fixture);
  return error;
}

int check_conv(const conv_algorithm *algorithm, const conv_problem *problem,
               const weft_machine *machine) {
  conv_plan plans[MAX_CONV_PLANS];
  int count = algorithm->propose(problem, machine, plans);
  for (int i = 0; i < count; i++) {
    for (int nan_count = 0; nan_count <= 2; nan_count += 2) {
      double error = measure_conv_error(algorithm, &plans[i], nan_count);
      if (error <= TOLERANCE) continue;
      for (int a = 0; a < WINDOW_AXES; a++) {
        window_axis axis = problem->window.axis[a];
        print_error("axis %ld -> %ld, size %ld, stride %ld, dilation %ld, before %ld\n", axis.in,
                    axis.out, axis.size, axis.stride, axis.dilation, axis.pad_before);
      }
      fail_msg("%s %s on %s x%d, batch %ld, %ld -> %ld channels, %ld groups, %d NaNs: error %g",
               algorithm->name, plans[i].variant, get_isa_name(machine->isa), machine->threads,
               problem->batch, problem->in_channels, problem->out_channels, problem->groups,
               nan_count, error);
    }
  }
  return count;
}

double time_conv(const conv_algorithm *algorithm, const conv_plan *plan, bool has_cold_filter,
                 double seconds) {
  int64_t filter_copies =
      has_cold_filter ? min64(divide_round_up(96 << 20, (int64_t)plan->packed_bytes), 1000) : 1;
  conv_fixture fixture = create_conv_fixture(algorithm, plan, 0, filter_copies);
  double median = measure_team_seconds(plan->threads, run_job, &fixture, seconds);
  destroy_conv_fixture(&fixture);
  return median;
}
