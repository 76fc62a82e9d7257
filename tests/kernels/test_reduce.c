// Tests the sum, Softmax and layer normalization kernels against double-precision references.
#include <math.h>

#include "ops/kernels/reduction/reduce.h"
#include "tests/kernels/check.h"

// ---- Sums ----

typedef struct {
  const reduce_kernels *kernels;
  sum_problem problem;
  sum_operands operands;
} sum_job;

static void run_sum(void *context, thread_context thread) {
  const sum_job *job = context;
  job->kernels->compute_sum(&job->problem, &job->operands, thread);
}

static void check_sum(weft_machine machine, test_shape shape, unsigned kept_axes, bool has_nan) {
  test_operand operands[] = {create_operand(&shape, kept_axes), create_operand(&shape, ~0U)};
  float *input = create_random_floats(shape.count, 2, 1);
  if (has_nan) input[draw_random_integer(0, shape.count - 1)] = NAN;
  const reduce_kernels *kernels = ISA_SELECT(reduce_kernel_table, machine.isa);
  sum_job job = {kernels,
                 {create_operand_loops(&shape, operands, 2), 0.5},
                 {input, allocate_guarded_floats(operands[0].count),
                  allocate_guarded_aligned(kernels->get_sum_scratch_bytes(machine.threads))}};
  double *expected = allocate_doubles(operands[0].count);
  for (int64_t i = 0; i < shape.count; i++)
    expected[get_operand_offset(operands, &shape, i)] += 0.5 * input[i];
  run_on_team(machine.threads, run_sum, &job);
  assert_near(job.operands.output, expected, operands[0].count, 2e-6);
  free_guarded(input);
  free_guarded(job.operands.output);
  free_guarded(job.operands.scratch);
}

TEST(test_sum_any_axes_matches_reference) {
  for (int iteration = 0; iteration < 400; iteration++) {
    weft_machine machine = begin_iteration(iteration);
    test_shape shape = create_random_shape(30000);
    check_sum(machine, shape, draw_random_integer(0, 31), iteration % 5 == 0);
  }
}

TEST(test_sum_long_reduction_stays_accurate) {
  for (int iteration = 0; iteration < 6; iteration++)
    check_sum(begin_iteration(iteration), (test_shape){2, {300000, 3}, 900000},
              iteration < 3 ? 0 : 2, false);
}

// ---- Rows ----

typedef struct {
  const reduce_kernels *kernels;
  int64_t rows, length;
  float *input, *output, *scale, *offset;
} rows_job;

// Some iterations have a mean far from zero, and some run in place.
static rows_job create_random_rows(cpu_features isa, float radius) {
  int64_t rows = draw_random_integer(1, 7),
          length = draw_random_integer(1, draw_random_integer(0, 4) ? 40 : 2500);
  float *input =
      create_random_floats(rows * length, (float)draw_random_integer(-1, 1) * 5000, radius);
  if (draw_random_integer(0, 3) == 0) input[draw_random_integer(0, rows * length - 1)] = NAN;
  return (rows_job){ISA_SELECT(reduce_kernel_table, isa), rows, length, input,
                    draw_random_integer(0, 1) ? input : allocate_guarded_floats(rows * length)};
}

static void check_and_free_rows(const rows_job *job, double *expected) {
  assert_near(job->output, expected, job->rows * job->length, 1e-5);
  if (job->output != job->input) free_guarded(job->output);
  free_guarded(job->input);
}

static void run_softmax(void *context, thread_context thread) {
  const rows_job *job = context;
  job->kernels->compute_softmax(job->input, job->output, job->rows, job->length, thread);
}

static void compute_reference_softmax(const float *row, int64_t length, double *out) {
  double maximum = -INFINITY, total = 0;
  for (int64_t i = 0; i < length; i++) maximum = fmax(maximum, row[i]);
  for (int64_t i = 0; i < length; i++) total += out[i] = exp(row[i] - maximum);
  for (int64_t i = 0; i < length; i++) out[i] /= total;
}

TEST(test_softmax_any_length_matches_reference) {
  for (int iteration = 0; iteration < 200; iteration++) {
    weft_machine machine = begin_iteration(iteration);
    rows_job job = create_random_rows(machine.isa, iteration % 5 ? 3 : 200);
    if (iteration % 7 == 0) job.input[0] = -INFINITY;
    double *expected = allocate_doubles(job.rows * job.length);
    for (int64_t offset = 0; offset < job.rows * job.length; offset += job.length)
      compute_reference_softmax(job.input + offset, job.length, expected + offset);
    run_on_team(machine.threads, run_softmax, &job);
    check_and_free_rows(&job, expected);
  }
}

constexpr float EPSILON = 0.01F;

static void run_layer_norm(void *context, thread_context thread) {
  const rows_job *job = context;
  layer_norm_operands operands = {job->input, job->scale,  job->offset, job->output,
                                  job->rows,  job->length, EPSILON};
  job->kernels->compute_layer_norm(&operands, thread);
}

static void compute_reference_layer_norm(const rows_job *job, const float *row, double *out) {
  double count = (double)job->length, mean = 0, variance = EPSILON;
  for (int64_t i = 0; i < job->length; i++) mean += row[i] / count;
  for (int64_t i = 0; i < job->length; i++) variance += pow(row[i] - mean, 2) / count;
  for (int64_t i = 0; i < job->length; i++)
    out[i] = (row[i] - mean) / sqrt(variance) * job->scale[i] + job->offset[i];
}

TEST(test_layer_norm_any_length_matches_reference) {
  for (int iteration = 0; iteration < 200; iteration++) {
    weft_machine machine = begin_iteration(iteration);
    rows_job job = create_random_rows(machine.isa, 1);
    job.scale = create_random_floats(job.length, 1, 0.5F);
    job.offset = create_random_floats(job.length, 0, 1);
    double *expected = allocate_doubles(job.rows * job.length);
    for (int64_t offset = 0; offset < job.rows * job.length; offset += job.length)
      compute_reference_layer_norm(&job, job.input + offset, expected + offset);
    run_on_team(machine.threads, run_layer_norm, &job);
    check_and_free_rows(&job, expected);
    free_guarded(job.scale);
    free_guarded(job.offset);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_sum_any_axes_matches_reference),
      cmocka_unit_test(test_sum_long_reduction_stays_accurate),
      cmocka_unit_test(test_softmax_any_length_matches_reference),
      cmocka_unit_test(test_layer_norm_any_length_matches_reference)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
