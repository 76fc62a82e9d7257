// Tests the resampling kernel against a double-precision reference.
#include <math.h>

#include "ops/kernels/movement/resample.h"
#include "tests/kernels/check.h"

enum { MAX_PIXELS = 7, MAX_TAPS = 3 };

typedef struct {
  const resample_kernels *kernels;
  resample_problem problem;
  float *input, *output;
} resample_job;

static void run_resample(void *context, thread_context thread) {
  const resample_job *job = context;
  job->kernels->run(&job->problem, job->input, job->output, thread);
}

// An output may have no taps, as in the gradient of a downsampling.
static resample_axis create_random_axis(int64_t *tap_offsets, resample_tap *taps) {
  resample_axis axis = {draw_random_integer(1, MAX_PIXELS), 0, tap_offsets, taps};
  axis.out = draw_random_integer(1, MAX_PIXELS);
  for (int64_t i = 0; i < axis.out; i++)
    tap_offsets[i + 1] = tap_offsets[i] + draw_random_integer(0, MAX_TAPS);
  for (int64_t i = 0; i < tap_offsets[axis.out]; i++) {
    taps[i].source_index = draw_random_integer(0, axis.in - 1);
    fill_random_floats(&taps[i].weight, 1);
  }
  return axis;
}

static double compute_reference(const resample_problem *p, const float *input, int64_t index) {
  int64_t pixel = index / p->channels, column = pixel % p->columns.out;
  int64_t row = pixel / p->columns.out % p->rows.out, image = pixel / p->columns.out / p->rows.out;
  double sum = 0;
  for (int64_t r = p->rows.tap_offsets[row]; r < p->rows.tap_offsets[row + 1]; r++) {
    for (int64_t c = p->columns.tap_offsets[column]; c < p->columns.tap_offsets[column + 1]; c++) {
      resample_tap row_tap = p->rows.taps[r], column_tap = p->columns.taps[c];
      int64_t source_pixel =
          (image * p->rows.in + row_tap.source_index) * p->columns.in + column_tap.source_index;
      sum += (double)row_tap.weight * column_tap.weight *
             input[source_pixel * p->channels + index % p->channels];
    }
  }
  return sum;
}

TEST(test_resample_any_taps_and_channels_matches_reference) {
  for (int iteration = 0; iteration < 280; iteration++) {
    weft_machine machine = begin_iteration(iteration);
    int64_t tap_offsets[2][MAX_PIXELS + 1] = {};
    resample_tap taps[2][MAX_PIXELS * MAX_TAPS];
    resample_problem p = {draw_random_integer(1, 3), 1 + iteration / 2};
    p.rows = create_random_axis(tap_offsets[0], taps[0]);
    p.columns = create_random_axis(tap_offsets[1], taps[1]);
    int64_t input_count = p.images * p.rows.in * p.columns.in * p.channels;
    int64_t output_count = p.images * p.rows.out * p.columns.out * p.channels;
    resample_job job = {ISA_SELECT(resample_kernel_table, machine.isa), p,
                        create_random_floats(input_count, 0, 1),
                        allocate_guarded_floats(output_count)};
    job.input[draw_random_integer(0, input_count - 1)] = NAN;
    double *expected = allocate_doubles(output_count);
    for (int64_t i = 0; i < output_count; i++) expected[i] = compute_reference(&p, job.input, i);
    run_on_team(machine.threads, run_resample, &job);
    assert_near(job.output, expected, output_count, 1e-5);
    free_guarded(job.input);
    free_guarded(job.output);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_resample_any_taps_and_channels_matches_reference)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
