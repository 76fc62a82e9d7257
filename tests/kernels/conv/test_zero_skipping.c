// Tests value-dependent behaviour: zero skipping, non-finite weights, and long sums.
#include "tests/kernels/conv/layer.h"
#include "tests/kernels/conv/problems.h"

static void check_with_zeros(const conv_algorithm *algorithm, const conv_problem *problem,
                             const weft_machine *machine, bool has_padding) {
  conv_plan plans[MAX_CONV_PLANS];
  assert_true(algorithm->propose(problem, machine, plans));
  layer conv_layer = layer_create(algorithm, plans);
  int64_t zero_percent = draw_one_in(10) ? 100 : draw_random_integer(20, 95);
  for (int64_t i = 0; i < conv_layer.input_count; i++)
    if (draw_random_integer(1, 100) <= zero_percent) conv_layer.input[i] = 0;
  if (draw_one_in(3)) conv_layer.input[draw_random_integer(0, conv_layer.input_count - 1)] = NAN;
  // The reference skips padding, whereas the kernels multiply the weights by its zeros.
  if (!has_padding && draw_one_in(3))
    conv_layer.weights[draw_random_integer(0, conv_layer.weight_count - 1)] =
        draw_one_in(2) ? NAN : INFINITY;
  layer_run(&conv_layer);
  assert_true(layer_measure_error(&conv_layer) <= TOLERANCE);
  layer_destroy(&conv_layer);
}

TEST(test_matmul_zero_inputs_and_non_finite_weights_matches_reference) {
  set_random_seed(1);
  for (int i = 0; i < 80; i++) {
    bool has_few_rows = draw_one_in(4);
    conv_problem problem =
        generate_matmul(draw_random_integer(1, has_few_rows ? 2 : 60), draw_random_integer(60, 700),
                        draw_random_integer(30, 300));
    weft_machine machine = generate_machine();
    check_with_zeros(
        has_few_rows ? ISA_SELECT(conv_dense, machine.isa) : ISA_SELECT(conv_direct, machine.isa),
        &problem, &machine, false);
  }
}

TEST(test_direct_zero_inputs_matches_reference) {
  set_random_seed(2);
  for (int case_count = 0; case_count < 80;) {
    conv_problem problem =
        generate_problem(generate_window(), 1 + draw_one_in(4), draw_random_integer(64, 140),
                         draw_random_integer(32, 200));
    problem.transposed = draw_one_in(3);
    if (!is_small_problem(&problem)) continue;
    weft_machine machine = generate_machine();
    check_with_zeros(ISA_SELECT(conv_direct, machine.isa), &problem, &machine, true);
    case_count++;
  }
}

// Equal terms are the worst case, because their rounding errors all have the same sign.
static void check_long_sum(const conv_algorithm *algorithm, const conv_problem *problem) {
  weft_machine machine = create_test_machine(detect_cpu_features(), 1);
  conv_plan plans[MAX_CONV_PLANS];
  assert_true(algorithm->propose(problem, &machine, plans));
  layer conv_layer = layer_create(algorithm, plans);
  for (int64_t i = 0; i < conv_layer.input_count; i++) conv_layer.input[i] = 0.1F;
  for (int64_t i = 0; i < conv_layer.weight_count; i++) conv_layer.weights[i] = 0.7F;
  layer_run(&conv_layer);
  assert_true(layer_measure_error(&conv_layer) <= TOLERANCE);
  layer_destroy(&conv_layer);
}

TEST(test_conv_long_sum_stays_within_tolerance) {
  set_random_seed(3);
  conv_problem problem = generate_matmul(2, 500000, 3);
  problem.output_max = INFINITY;
  check_long_sum(ISA_SELECT(conv_dense, detect_cpu_features()), &problem);
  check_long_sum(ISA_SELECT(conv_direct, detect_cpu_features()), &problem);
  problem.planar_input = true;
  check_long_sum(ISA_SELECT(conv_direct, detect_cpu_features()), &problem);
  problem.in_channels = 1;
  problem.window.axis[2] = make_window_axis(200000, 200000, 1, 1, 1, 1);
  check_long_sum(ISA_SELECT(conv_direct, detect_cpu_features()), &problem);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_matmul_zero_inputs_and_non_finite_weights_matches_reference),
      cmocka_unit_test(test_direct_zero_inputs_matches_reference),
      cmocka_unit_test(test_conv_long_sum_stays_within_tolerance),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
