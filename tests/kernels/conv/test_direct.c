// Tests the direct, depthwise and dense algorithms. With arguments, benchmarks one layer instead:
//   test_direct BATCH IN_CHANNELS OUT_CHANNELS IMAGE_SIZE FILTER_SIZE STRIDE [GROUPS]
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/kernels/conv/problems.h"

TEST(test_direct_random_window_matches_reference) {
  set_random_seed(1);
  for (int case_count = 0; case_count < 500;) {
    conv_problem problem = generate_problem(
        generate_window(), draw_one_in(4) ? draw_random_integer(2, 3) : 1,
        draw_random_integer(1, draw_one_in(2) ? 5 : 80), draw_random_integer(1, 80));
    problem.transposed = draw_one_in(3);
    problem.planar_input = draw_one_in(3);
    if (!is_small_problem(&problem)) continue;
    weft_machine machine = generate_machine();
    assert_true(check_conv(ISA_SELECT(conv_direct, machine.isa), &problem, &machine));
    case_count++;
  }
}

TEST(test_direct_matmul_matches_reference) {
  set_random_seed(2);
  for (int i = 0; i < 100; i++) {
    conv_problem problem = generate_matmul(draw_random_integer(1, 40), draw_random_integer(1, 300),
                                           draw_random_integer(1, 200));
    problem.batch = draw_random_integer(1, 2);
    problem.transposed = draw_one_in(4);
    problem.planar_input = draw_one_in(3);
    weft_machine machine = generate_machine();
    assert_true(check_conv(ISA_SELECT(conv_direct, machine.isa), &problem, &machine));
  }
}

TEST(test_direct_grouped_pointwise_matches_reference) {
  static const int64_t group_outputs[] = {4, 8, 12, 16, 24, 32, 48, 64, 128};
  set_random_seed(6);
  for (int i = 0; i < 150; i++) {
    window window_shape = {{UNIT_WINDOW_AXIS}};
    for (int a = 1; a < WINDOW_AXES; a++)
      window_shape.axis[a] =
          make_window_axis(draw_random_integer(1, 9), 1, 1 + draw_one_in(4), 1, 0, 0);
    conv_problem problem =
        generate_problem(window_shape, draw_random_integer(2, 7), draw_random_integer(1, 70),
                         group_outputs[draw_random_integer(0, COUNT_OF(group_outputs) - 1)]);
    problem.transposed = draw_one_in(4);
    weft_machine machine = generate_machine();
    assert_true(check_conv(ISA_SELECT(conv_direct, machine.isa), &problem, &machine));
  }
}

TEST(test_direct_fused_pool_matches_reference) {
  set_random_seed(5);
  for (int case_count = 0; case_count < 200;) {
    conv_problem problem = generate_problem(generate_window(), 1, draw_random_integer(1, 6),
                                            draw_random_integer(1, 70));
    problem.planar_input = draw_one_in(2);
    problem.has_pool = true;
    problem.pool = generate_next_window(&problem.window);
    if (!is_small_problem(&problem)) continue;
    weft_machine machine = generate_machine();
    assert_true(check_conv(ISA_SELECT(conv_direct, machine.isa), &problem, &machine));
    case_count++;
  }
}

TEST(test_depthwise_random_window_matches_reference) {
  set_random_seed(3);
  for (int case_count = 0; case_count < 300;) {
    conv_problem problem = generate_problem(generate_window(), draw_random_integer(1, 70), 1, 1);
    problem.transposed = problem.window.axis[0].stride * problem.window.axis[1].stride *
                                 problem.window.axis[2].stride ==
                             1 &&
                         draw_one_in(2);
    if (!is_small_problem(&problem)) continue;
    weft_machine machine = generate_machine();
    assert_true(check_conv(ISA_SELECT(conv_depthwise, machine.isa), &problem, &machine));
    case_count++;
  }
}

TEST(test_dense_few_rows_matches_reference) {
  set_random_seed(4);
  for (int i = 0; i < 40; i++) {
    bool is_wide = draw_one_in(2);
    conv_problem problem =
        generate_matmul(draw_random_integer(1, 2), draw_random_integer(1, is_wide ? 60 : 7000),
                        draw_random_integer(1, is_wide ? 9000 : 40));
    weft_machine machine = generate_machine();
    assert_true(check_conv(ISA_SELECT(conv_dense, machine.isa), &problem, &machine));
  }
}

static int time_layer(int count, char **arguments) {
  int64_t sizes[7] = {1, 64, 64, 56, 1, 1, 1};
  for (int i = 0; i < count && i < COUNT_OF(sizes); i++)
    sizes[i] = strtol(arguments[i], nullptr, 10);
  conv_problem problem =
      make_square_conv(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5]);
  problem.groups = sizes[6];
  weft_machine machine = create_test_machine(detect_cpu_features(), 2);
  const conv_algorithm *algorithms[] = {ISA_SELECT(conv_direct, machine.isa),
                                        ISA_SELECT(conv_depthwise, machine.isa),
                                        ISA_SELECT(conv_dense, machine.isa)};
  for (int i = 0; i < COUNT_OF(algorithms); i++) {
    conv_plan plans[MAX_CONV_PLANS];
    if (!algorithms[i]->propose(&problem, &machine, plans)) continue;
    printf("%-10s %9.1f us, predicted %9.1f\n", algorithms[i]->name,
           time_conv(algorithms[i], plans, true, 0.3) * 1e6,
           plans->cycles / CYCLES_PER_SECOND * 1e6);
  }
  return 0;
}

int main(int argc, char **argv) {
  if (argc > 1) return time_layer(argc - 1, argv + 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_direct_random_window_matches_reference),
      cmocka_unit_test(test_direct_matmul_matches_reference),
      cmocka_unit_test(test_direct_fused_pool_matches_reference),
      cmocka_unit_test(test_depthwise_random_window_matches_reference),
      cmocka_unit_test(test_dense_few_rows_matches_reference),
      cmocka_unit_test(test_direct_grouped_pointwise_matches_reference),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
