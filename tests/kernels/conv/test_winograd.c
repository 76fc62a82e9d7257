// With no arguments, tests the Winograd convolution. Otherwise benchmarks each plan of one layer:
//
// test_winograd BATCH IN_CHANNELS OUT_CHANNELS SIDE [SIZE [STRIDE [DEPTH]]]
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/kernels/conv/conv_check.h"

static const conv_algorithm *get_winograd(cpu_features isa) {
  return ISA_SELECT(conv_winograd, isa);
}

static bool draw_one_in(int64_t denominator) { return draw_random_integer(1, denominator) == 1; }

static weft_machine draw_machine(cpu_features isa) {
  return (weft_machine){isa, (int)draw_random_integer(1, 3), 4096L << draw_random_integer(0, 4),
                        32768L << draw_random_integer(0, 6), 1L << draw_random_integer(19, 25)};
}

static window_axis draw_axis(int64_t max_input_size, int64_t max_filter_size, bool is_strided) {
  int64_t size = draw_one_in(2) ? 3 : draw_random_integer(1, max_filter_size);
  int64_t stride = is_strided ? draw_random_integer(1, 4) : 1,
          dilation = draw_one_in(6) ? draw_random_integer(2, 3) : 1;
  window_axis axis;
  do {
    axis = make_window_axis(draw_random_integer(1, max_input_size), size, stride, dilation,
                            draw_random_integer(0, size * dilation),
                            draw_random_integer(0, size * dilation));
  } while (axis.out == 0);
  return axis;
}

static void add_pool(conv_problem *p) {
  p->has_pool = true;
  for (int i = 0; i < WINDOW_AXES; i++) {
    int64_t in = p->window.axis[i].out,
            size = min64(in, draw_one_in(2) ? 2 : draw_random_integer(1, 3));
    p->pool.axis[i] = make_window_axis(in, size, size, 1, 0, draw_one_in(2) ? size - 1 : 0);
  }
}

static conv_problem draw_problem(int rank, bool is_strided) {
  int64_t max_channels = rank == 3 ? 20 : 70, max_input_size = rank == 3 ? 7 : is_strided ? 24 : 14;
  conv_problem p = {
      .batch = draw_random_integer(1, 2),
      .groups = 1,
      .in_channels = draw_one_in(4) ? 16 : draw_random_integer(1, is_strided ? 5 : max_channels),
      .out_channels = draw_one_in(4) ? 32 : draw_random_integer(1, max_channels),
      .transposed = !is_strided && draw_one_in(4),
      .planar_input = draw_one_in(4),
      .has_residual = draw_one_in(2),
      .output_min = draw_one_in(2) ? 0 : -INFINITY,
      .output_max = draw_one_in(4) ? 6 : INFINITY};
  for (int i = 0; i < WINDOW_AXES; i++) {
    p.window.axis[i] = i < WINDOW_AXES - rank ? UNIT_WINDOW_AXIS
                                              : draw_axis(max_input_size,
                                                          rank == 3    ? 3
                                                          : is_strided ? 11
                                                                       : 7,
                                                          is_strided);
  }
  if (!p.transposed && draw_one_in(3)) add_pool(&p);
  return p;
}

static void check_random_problems(int rank, bool is_strided, int count) {
  FOR_EACH_SUPPORTED_ISA(isa) {
    set_random_seed(rank * 100 + is_strided * 10 + find_build_index(isa));
    for (int checked = 0; checked < count;) {
      conv_problem problem = draw_problem(rank, is_strided);
      weft_machine machine = draw_machine(isa);
      checked += check_conv(get_winograd(isa), &problem, &machine);
    }
  }
}

TEST(test_winograd_random_1d_matches_reference) { check_random_problems(1, false, 80); }
TEST(test_winograd_random_2d_matches_reference) { check_random_problems(2, false, 80); }
TEST(test_winograd_random_3d_matches_reference) { check_random_problems(3, false, 50); }
TEST(test_winograd_strided_matches_reference) {
  for (int rank = 1; rank <= WINDOW_AXES; rank++) check_random_problems(rank, true, 50);
}

// Enough tiles and channels for several blocks, K blocks and panels, and for the tall micro-kernel.
TEST(test_winograd_large_layers_match_reference) {
  FOR_EACH_SUPPORTED_ISA(isa) {
    set_random_seed(find_build_index(isa));
    for (int i = 0; i < 8; i++) {
      int64_t side = draw_random_integer(7, 30), max_channels = 2000 / side;
      conv_problem problem =
          make_square_conv(1, draw_random_integer(30, max_channels), i % 2 ? 32 : 64, side, 3, 1);
      problem.has_residual = draw_one_in(2);
      weft_machine machine = draw_machine(isa);
      assert_true(check_conv(get_winograd(isa), &problem, &machine) > 0);
    }
  }
}

static conv_plan get_lowest_cost_plan(const conv_problem *problem, int threads) {
  weft_machine machine = {detect_cpu_features(), threads, 48 << 10, 1 << 20, 32 << 20};
  conv_plan plans[MAX_CONV_PLANS];
  assert_true(get_winograd(machine.isa)->propose(problem, &machine, plans) > 0);
  assert_true(plans[0].cycles > 0 && isfinite(plans[0].cycles));
  return plans[0];
}

TEST(test_winograd_more_threads_than_tiles_matches_reference) {
  conv_problem problem = make_square_conv(1, 20, 130, 9, 3, 1);
  for (int threads = 4; threads <= 64; threads = threads * 3 / 2 + 1) {
    conv_plan plan = get_lowest_cost_plan(&problem, threads);
    assert_true(measure_conv_error(get_winograd(detect_cpu_features()), &plan, 1) <= TOLERANCE);
  }
}

TEST(test_winograd_many_nans_matches_reference) {
  conv_problem problem = make_square_conv(2, 40, 70, 15, 3, 1);
  problem.has_residual = true;
  conv_plan plan = get_lowest_cost_plan(&problem, 2);
  for (int nan_count = 10; nan_count <= 100000; nan_count *= 100)
    assert_true(measure_conv_error(get_winograd(detect_cpu_features()), &plan, nan_count) <=
                TOLERANCE);
}

TEST(test_winograd_unsupported_problem_proposes_no_plan) {
  conv_problem grouped = make_square_conv(1, 8, 8, 12, 3, 1), overlapping = grouped;
  conv_problem pointwise = make_square_conv(1, 8, 8, 12, 1, 1),
               upsampling = make_square_conv(1, 8, 8, 12, 4, 2);
  grouped.groups = 2;
  upsampling.transposed = overlapping.has_pool = true;
  overlapping.pool = make_square_conv(1, 8, 8, 12, 3, 2).window;
  const conv_problem problems[] = {grouped, overlapping, pointwise, upsampling};
  weft_machine machine = create_test_machine(detect_cpu_features(), 2);
  conv_plan plans[MAX_CONV_PLANS];
  for (int i = 0; i < COUNT_OF(problems); i++)
    assert_int_equal(get_winograd(machine.isa)->propose(&problems[i], &machine, plans), 0);
}

static int benchmark_layer(int count, char **arguments) {
  int64_t values[] = {1, 64, 64, 56, 3, 1, 0};
  for (int i = 0; i < count && i < COUNT_OF(values); i++)
    values[i] = strtol(arguments[i], nullptr, 10);
  conv_problem p =
      make_square_conv(values[0], values[1], values[2], values[3], values[4], values[5]);
  if (values[6])
    p.window.axis[0] = make_window_axis(values[6], values[4], 1, 1, values[4] / 2, values[4] / 2);
  p.planar_input = p.in_channels <= 4;
  weft_machine machine = create_test_machine(detect_cpu_features(), 2);
  conv_plan plans[MAX_CONV_PLANS];
  int plan_count = get_winograd(machine.isa)->propose(&p, &machine, plans);
  printf("%-12s %12s %12s %10s %10s\n", "variant", "predicted us", "measured us", "packed MB",
         "error");
  for (const conv_plan *plan = plans; plan < plans + plan_count; plan++) {
    printf("%-12s %12.1f %12.1f %10.2f %10.1e\n", plan->variant,
           plan->cycles / CYCLES_PER_SECOND * 1e6,
           time_conv(get_winograd(machine.isa), plan, true, 0.1) * 1e6,
           (double)plan->packed_bytes / 1e6,
           measure_conv_error(get_winograd(machine.isa), plan, 0));
  }
  return 0;
}

int main(int argc, char **argv) {
  if (argc > 1) return benchmark_layer(argc - 1, argv + 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_winograd_random_1d_matches_reference),
      cmocka_unit_test(test_winograd_random_2d_matches_reference),
      cmocka_unit_test(test_winograd_random_3d_matches_reference),
      cmocka_unit_test(test_winograd_strided_matches_reference),
      cmocka_unit_test(test_winograd_large_layers_match_reference),
      cmocka_unit_test(test_winograd_more_threads_than_tiles_matches_reference),
      cmocka_unit_test(test_winograd_many_nans_matches_reference),
      cmocka_unit_test(test_winograd_unsupported_problem_proposes_no_plan),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
