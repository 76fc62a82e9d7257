// Tests the elementwise kernel against a double-precision reference.
#include <math.h>

#include "ops/kernels/elementwise/map.h"
#include "tests/kernels/check.h"

constexpr float OUTPUT_MIN = 0.0F;
constexpr float OUTPUT_MAX = 2.5F;
constexpr float SLOPE = 0.3F;

static double clamp_value(double a, double min_value, double max_value) {
  return a < min_value ? min_value : a > max_value ? max_value : a;
}

static double compute_reference(map_function function, const double *in) {
  double a = in[0], b = in[1];
  switch (function) {
    case MAP_ADD: return a + b;
    case MAP_SUBTRACT: return a - b;
    case MAP_MULTIPLY: return a * b;
    case MAP_DIVIDE: return a / b;
    case MAP_MAXIMUM: return isnan(a) || a > b ? a : b;
    case MAP_MINIMUM: return isnan(a) || a < b ? a : b;
    case MAP_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case MAP_POWER: return pow(a, b);
    case MAP_LESS_MASK: return a < b;
    case MAP_ERFC: return erfc(a);
    case MAP_SOFTPLUS: return a > 700 ? a : log1p(exp(a));
    case MAP_ELU: return a > 0 ? a : SLOPE * expm1(a);
    case MAP_ABS: return fabs(a);
    case MAP_LOG: return log(a);
    case MAP_SWISH: return a / (1 + exp(-a));
    case MAP_HARD_SIGMOID: return clamp_value(a / 6 + 0.5, 0, 1);
    case MAP_HARD_SWISH: return a * clamp_value(a / 6 + 0.5, 0, 1);
    case MAP_GELU: return a == -INFINITY ? 0 : a * erfc(-a / M_SQRT2) / 2;
    case MAP_NEGATE: return -a;
    case MAP_EXP: return exp(a);
    case MAP_SQRT: return sqrt(a);
    case MAP_RSQRT: return 1 / sqrt(a);
    case MAP_ERF: return erf(a);
    case MAP_TANH: return tanh(a);
    case MAP_SIGMOID: return 1 / (1 + exp(-a));
    case MAP_CLAMP: return clamp_value(a, OUTPUT_MIN, OUTPUT_MAX);
    case MAP_LEAKY_RELU: return a > 0 ? a : a * SLOPE;
    case MAP_CLAMP_GRADIENT: return (b > OUTPUT_MIN && b < OUTPUT_MAX) || isnan(a) ? a : 0;
    case MAP_LEAKY_RELU_GRADIENT: return b > 0 ? a : a * SLOPE;
    case MAP_TANH_GRADIENT: return b * (1 - a * a);
    case MAP_SIGMOID_GRADIENT: return b * a * (1 - a);
    case MAP_NORMALIZE: return clamp_value((a - b) * in[2] + in[3], OUTPUT_MIN, OUTPUT_MAX);
    case MAP_NORMALIZE_AND_ADD:
      return clamp_value((a - b) * in[2] + in[3] + in[4], OUTPUT_MIN, OUTPUT_MAX);
    default: return fail_msg("compute_reference has no case for map_function %d", function), 0;
  }
}

enum { MAX_INPUTS = MAX_LOOP_OPERANDS - 1 };

typedef struct {
  const map_kernels *kernels;
  map_problem problem;
  float *inputs[MAX_INPUTS], *output;
} map_job;

static void run_map(void *context, thread_context thread) {
  const map_job *job = context;
  job->kernels->run(&job->problem, (const float *const *)job->inputs, job->output, thread);
}

// Some operands have padding between rows, as the slices of a concat output do.
static test_operand create_random_operand(const test_shape *shape, bool may_broadcast) {
  if (may_broadcast && draw_random_integer(0, 1))
    return create_operand(shape, draw_random_integer(0, 31));
  test_shape padded = *shape;
  if (shape->rank && shape->sizes[shape->rank - 1] > 1 && draw_random_integer(0, 1))
    padded.sizes[shape->rank - 1] += draw_random_integer(1, 9);
  return create_operand(&padded, ~0U);
}

// Every function receives all the inputs, and ignores those beyond its arity.
TEST(test_map_any_function_and_broadcast_matches_reference) {
  for (int iteration = 0; iteration < 18 * MAP_FUNCTION_COUNT; iteration++) {
    weft_machine machine = begin_iteration(iteration);
    test_shape shape = create_random_shape(20000);
    test_operand operands[MAX_LOOP_OPERANDS];
    for (int i = 0; i < MAX_LOOP_OPERANDS; i++) operands[i] = create_random_operand(&shape, i > 0);
    bool in_place = draw_random_integer(0, 3) == 0;
    if (in_place) operands[1] = operands[0];
    map_job job = {ISA_SELECT(map_kernel_table, machine.isa),
                   {(map_function)(iteration / 18), MAX_INPUTS, OUTPUT_MIN, OUTPUT_MAX, SLOPE,
                    create_operand_loops(&shape, operands, MAX_LOOP_OPERANDS)}};
    for (int i = 0; i < MAX_INPUTS; i++) {
      int64_t count = operands[i + 1].count;
      job.inputs[i] = create_random_floats(count, 1, 3);
      if (count > 1) job.inputs[i][draw_random_integer(0, count - 1)] = NAN;
    }
    job.output = in_place ? job.inputs[0] : allocate_guarded_floats(operands[0].count);
    double *expected = allocate_doubles(operands[0].count), in[MAX_INPUTS];
    for (int64_t index = 0; index < operands[0].count; index++) expected[index] = job.output[index];
    for (int64_t index = 0; index < shape.count; index++) {
      for (int i = 0; i < MAX_INPUTS; i++)
        in[i] = job.inputs[i][get_operand_offset(&operands[i + 1], &shape, index)];
      expected[get_operand_offset(operands, &shape, index)] =
          compute_reference(job.problem.function, in);
    }
    run_on_team(machine.threads, run_map, &job);
    assert_near(job.output, expected, operands[0].count,
                job.problem.function == MAP_GELU ? TOLERANCE : 1e-5);
    for (int i = 0; i < MAX_INPUTS; i++) free_guarded(job.inputs[i]);
    if (!in_place) free_guarded(job.output);
  }
}

// A tensor may contain only tiny values or function tails, so each value must meet the relative
// tolerance individually.
static void check_scalar(map_function function, cpu_features isa, float a, float b) {
  float actual = 0, one = 1, zero = 0;
  map_problem problem = {function, MAX_INPUTS, OUTPUT_MIN, OUTPUT_MAX, SLOPE, create_loop_nest()};
  ISA_SELECT(map_kernel_table, isa)
      ->run(&problem, (const float *[]){&a, &b, &one, &zero, &zero}, &actual,
            (thread_context){0, 1});
  double expected = (float)compute_reference(function, (double[]){a, b, one, zero, zero});
  double tolerance = function == MAP_GELU && a < -2 ? 6e-5 : 2e-5;
  if (compute_relative_error(&actual, &expected, 1) > tolerance &&
      !(fabs(actual - expected) < 1e-36))
    fail_msg("map_function %d with a = %g, b = %g: expected %g, got %g", function, a, b, expected,
             actual);
}

TEST(test_map_single_values_meet_relative_tolerance) {
  static const float magnitudes[] = {0,     1e-15F, 1e-4F,      0.19F, 0.21F,    0.29F,
                                     0.31F, 1,      OUTPUT_MAX, 3,     5,        9,
                                     20,    80,     200,        1e10F, INFINITY, NAN};
  FOR_EACH_SUPPORTED_ISA(isa) {
    for (map_function function = 0; function < MAP_FUNCTION_COUNT; function++) {
      for (int i = 0; i < 2 * COUNT_OF(magnitudes); i++) {
        for (int k = 0; k < 2 * COUNT_OF(magnitudes); k++)
          check_scalar(function, isa, i % 2 ? -magnitudes[i / 2] : magnitudes[i / 2],
                       k % 2 ? -magnitudes[k / 2] : magnitudes[k / 2]);
      }
    }
  }
}

// A Pow may feed a Cast, which would truncate 8.999999 to 8.
TEST(test_map_power_random_operands_round_correctly) {
  enum { COUNT = 4000 };
  float bases[COUNT], exponents[COUNT], actual[COUNT];
  set_random_seed(1);
  for (int i = 0; i < COUNT; i++) {
    int64_t scale = i % 2 ? 1 : draw_random_integer(2, 99);
    bases[i] = (float)draw_random_integer(-12 * scale, 12 * scale) / (float)scale;
    exponents[i] = (float)draw_random_integer(-6 * scale, 6 * scale) / (float)scale;
  }
  map_problem problem = {MAP_POWER, 2, .loops = create_loop_nest()};
  loop_nest_add_outer_axis(&problem.loops, (loop_axis){COUNT, {1, 1, 1}});
  FOR_EACH_SUPPORTED_ISA(isa) {
    ISA_SELECT(map_kernel_table, isa)
        ->run(&problem, (const float *[]){bases, exponents}, actual, (thread_context){0, 1});
    for (int i = 0; i < COUNT; i++) {
      double expected = pow((double)bases[i], exponents[i]), error = fabs(actual[i] - expected);
      // The error may exceed that of the nearest float by 1e-9 relative.
      if (actual[i] != expected &&
          !(error <= fabs((float)expected - expected) + 1e-9 * fabs(expected)))
        assert_true(isnan(expected) && isnan(actual[i]));
    }
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_map_any_function_and_broadcast_matches_reference),
      cmocka_unit_test(test_map_single_values_meet_relative_tolerance),
      cmocka_unit_test(test_map_power_random_operands_round_correctly)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
