// Tests the four batch normalization passes, each on the results of the preceding ones.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/kernels/normalization/batch_norm.h"
#include "tests/kernels/check.h"

typedef struct {
  batch_norm_problem problem;
  batch_norm_operands operands;
  const batch_norm_kernels *kernels;
  batch_norm_pass *pass;
  int threads;
  int64_t count, channel_size;  // elements in total, and per channel
  double *mean, *variance;
} fixture;

static void run_pass_on_thread(void *context, thread_context thread) {
  const fixture *f = context;
  f->pass(&f->problem, &f->operands, thread);
}

static void run_pass(fixture *f, batch_norm_pass *pass) {
  f->pass = pass;
  run_on_team(f->threads, run_pass_on_thread, f);
}

static int64_t get_channel(const fixture *f, int64_t index) {
  const batch_norm_problem *p = &f->problem;
  return index / (p->pixels * p->block) % (p->channels / p->block) * p->block + index % p->block;
}

static double get_stddev(const fixture *f, int64_t channel) {
  return sqrt(f->variance[channel] + f->problem.epsilon);
}

static double standardize_input(const fixture *f, int64_t index) {
  int64_t channel = get_channel(f, index);
  return (f->operands.input[index] - f->mean[channel]) / get_stddev(f, channel);
}

static void check_statistics(fixture *f) {
  const float *input = f->operands.input;
  int64_t channels = f->problem.channels;
  double *means = allocate_doubles(channels), *variances = allocate_doubles(channels);
  for (int64_t i = 0; i < f->count; i++) f->mean[get_channel(f, i)] += input[i];
  for (int64_t c = 0; c < channels; c++) means[c] = f->mean[c] /= (double)f->channel_size;
  for (int64_t i = 0; i < f->count; i++)
    f->variance[get_channel(f, i)] += pow(input[i] - f->mean[get_channel(f, i)], 2);
  for (int64_t c = 0; c < channels; c++) variances[c] = f->variance[c] /= (double)f->channel_size;

  run_pass(f, f->kernels->compute_statistics);
  assert_near(f->operands.statistics + BATCH_NORM_MEAN * channels, means, channels, 1e-5);
  assert_near(f->operands.statistics + BATCH_NORM_VARIANCE * channels, variances, channels, 1e-5);
}

static void check_normalized(fixture *f) {
  const batch_norm_operands *operands = &f->operands;
  double *expected = allocate_doubles(f->count), output_min = f->problem.output_min,
         output_max = f->problem.output_max;
  for (int64_t i = 0; i < f->count; i++) {
    int64_t c = get_channel(f, i);
    double y = standardize_input(f, i) * operands->scale[c] + operands->offset[c] +
               (operands->residual ? operands->residual[i] : 0);
    expected[i] = y < output_min ? output_min : y > output_max ? output_max : y;
  }
  run_pass(f, f->kernels->normalize_input);
  assert_near(operands->result, expected, f->count, 2e-5);
}

static void check_gradient_sums(fixture *f) {
  batch_norm_operands *operands = &f->operands;
  int64_t channels = f->problem.channels;
  double *masked_gradient = allocate_doubles(f->count);
  double *scale_gradients = allocate_doubles(channels),
         *offset_gradients = allocate_doubles(channels);
  for (int64_t i = 0; i < f->count; i++) {
    bool in_range =
        !operands->clamped_output || (operands->clamped_output[i] > f->problem.output_min &&
                                      operands->clamped_output[i] < f->problem.output_max);
    masked_gradient[i] = in_range ? operands->output_gradient[i] : 0;
    offset_gradients[get_channel(f, i)] += masked_gradient[i];
    scale_gradients[get_channel(f, i)] += masked_gradient[i] * standardize_input(f, i);
  }
  run_pass(f, f->kernels->compute_parameter_gradients);
  if (operands->clamped_output) operands->output_gradient = operands->result;
  assert_near(operands->output_gradient, masked_gradient, f->count, 0);
  assert_near(operands->offset_gradient, offset_gradients, channels, TOLERANCE);
  assert_near(operands->scale_gradient, scale_gradients, channels, TOLERANCE);
}

static void check_input_gradient(fixture *f) {
  const batch_norm_operands *operands = &f->operands;
  double *expected = allocate_doubles(f->count);
  for (int64_t i = 0; i < f->count; i++) {
    int64_t c = get_channel(f, i);
    double correction =
        operands->offset_gradient[c] + operands->scale_gradient[c] * standardize_input(f, i);
    expected[i] = (operands->output_gradient[i] - correction / (double)f->channel_size) *
                  operands->scale[c] / get_stddev(f, c);
  }
  run_pass(f, f->kernels->compute_input_gradient);
  assert_near(operands->result, expected, f->count, TOLERANCE);
}

static batch_norm_problem create_random_problem() {
  static const int64_t blocks[] = {1, 8, 16};
  batch_norm_problem p = {draw_random_integer(1, 3), .epsilon = 1e-3F, -INFINITY, INFINITY};
  p.pixels = draw_random_integer(4, draw_random_integer(0, 5) ? 40 : 700);
  p.block = p.channels = draw_random_integer(1, draw_random_integer(0, 3) ? 20 : 150);
  if (draw_random_integer(0, 1)) {
    p.block = blocks[draw_random_integer(0, 2)];
    p.channels = p.block * draw_random_integer(1, 5);
  }
  if (draw_random_integer(0, 1))
    p.output_min = 0, p.output_max = draw_random_integer(0, 1) ? 1 : INFINITY;
  return p;
}

static void check_passes(weft_machine machine, batch_norm_problem p, float mean, bool has_nan) {
  int64_t channel_size = p.images * p.pixels, count = channel_size * p.channels;
  fixture f = {p,
               .kernels = ISA_SELECT(batch_norm_kernel_table, machine.isa),
               .threads = machine.threads,
               count,
               channel_size,
               allocate_doubles(p.channels),
               allocate_doubles(p.channels)};
  float *input = create_random_floats(count, mean, 1),
        *other = create_random_floats(count, 0.5F, 1);
  float *gradient = create_random_floats(count, 0.2F, 1),
        *scale = create_random_floats(p.channels, 1, 0.5F);
  float *offset = create_random_floats(p.channels, 0.3F, 0.2F),
        *result = allocate_guarded_floats(count);
  if (has_nan) input[draw_random_integer(0, count - 1)] = NAN;
  f.operands = (batch_norm_operands){
      input,
      scale,
      offset,
      .residual = draw_random_integer(0, 1) ? other : nullptr,
      .output_gradient = gradient,
      .clamped_output = p.output_min == 0 ? other : nullptr,
      .statistics = allocate_guarded_floats(BATCH_NORM_STATISTIC_COUNT * p.channels),
      .scale_gradient = allocate_guarded_floats(p.channels),
      .offset_gradient = allocate_guarded_floats(p.channels),
      .result = result,
      .scratch = allocate_guarded_aligned(f.kernels->get_scratch_bytes(&p, f.threads))};
  check_statistics(&f);
  check_normalized(&f);
  if (draw_random_integer(0, 1)) f.operands.result = gradient;
  check_gradient_sums(&f);
  if (draw_random_integer(0, 1)) f.operands.result = input;
  check_input_gradient(&f);

  float *buffers[] = {input,
                      other,
                      gradient,
                      scale,
                      offset,
                      result,
                      f.operands.statistics,
                      f.operands.scale_gradient,
                      f.operands.offset_gradient,
                      f.operands.scratch};
  for (int i = 0; i < COUNT_OF(buffers); i++) free_guarded(buffers[i]);
  free(f.mean);
  free(f.variance);
}

TEST(test_batch_norm_any_layout_and_mean_matches_reference) {
  for (int iteration = 0; iteration < 200; iteration++) {
    weft_machine machine = begin_iteration(iteration);
    check_passes(machine, create_random_problem(), iteration % 5 ? 0.5F : 10000,
                 iteration % 7 == 0);
  }
}

TEST(test_batch_norm_long_channels_stay_accurate) {
  for (int iteration = 0; iteration < 6; iteration++) {
    batch_norm_problem p = {2, 60000, 2, iteration < 3 ? 1 : 2, 1e-3F, -INFINITY, INFINITY};
    check_passes(begin_iteration(iteration), p, 300, false);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_batch_norm_any_layout_and_mean_matches_reference),
      cmocka_unit_test(test_batch_norm_long_channels_stay_accurate)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
