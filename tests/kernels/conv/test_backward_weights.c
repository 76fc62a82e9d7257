// With no arguments, tests the backward-weights algorithms. Otherwise times them on two threads:
//
// test_backward_weights [OPTION...] LAYER...
//
// LAYER is BATCH,INPUTS,OUTPUTS,SIDE[,SIZE[,STRIDE[,DEPTH[,GROUPS]]]]. OPTION is an algorithm's
// name, `planar` or `dense` (no zeros) for the input, or `error` to print the error instead of the
// time.
#include <math.h>

#include "tests/kernels/conv/backward_weights_fixture.h"

static const backward_weights_algorithm *get_direct(cpu_features isa) {
  return ISA_SELECT(backward_weights_direct, isa);
}
static const backward_weights_algorithm *get_depthwise(cpu_features isa) {
  return ISA_SELECT(backward_weights_depthwise, isa);
}
static const backward_weights_algorithm *get_winograd(cpu_features isa) {
  return ISA_SELECT(backward_weights_winograd, isa);
}
typedef const backward_weights_algorithm *algorithm_getter(cpu_features isa);

static bool draw_one_in(int64_t denominator) { return draw_random_integer(1, denominator) == 1; }

static weft_machine draw_machine(cpu_features isa) {
  return (weft_machine){isa, (int)draw_random_integer(1, 4), 4096L << draw_random_integer(0, 4),
                        16384L << draw_random_integer(0, 7), 1L << draw_random_integer(19, 25)};
}

static backward_weights_options draw_options() {
  return (backward_weights_options){draw_one_in(2) * draw_random_integer(1, 19),
                                    draw_one_in(2) * draw_random_integer(1, 19), draw_one_in(2),
                                    draw_one_in(2), 0.3 * (double)draw_random_integer(0, 3)};
}

// The first output reads the input, so that the result is not all zeros.
static window_axis draw_axis(int64_t max_input_size, int64_t max_filter_size) {
  int64_t size = draw_one_in(2) ? 3 : draw_random_integer(1, max_filter_size);
  int64_t stride = draw_one_in(3) ? draw_random_integer(2, 4) : 1,
          dilation = draw_one_in(6) ? draw_random_integer(2, 3) : 1;
  window_axis axis;
  do {
    axis = make_window_axis(draw_random_integer(1, max_input_size), size, stride, dilation,
                            draw_random_integer(0, size - 1) * dilation,
                            draw_random_integer(0, size * dilation));
  } while (axis.out == 0);
  return axis;
}

static conv_problem draw_problem(int rank, bool is_depthwise) {
  int64_t groups = is_depthwise     ? draw_random_integer(1, 150)
                   : draw_one_in(4) ? draw_random_integer(2, 3)
                                    : 1;
  int64_t max_channels = is_depthwise ? 1 : 140 / rank / groups;
  conv_problem p = {
      draw_random_integer(1, 3), groups,
      groups * draw_random_integer(1, draw_one_in(3) && max_channels > 4 ? 4 : max_channels),
      groups * draw_random_integer(1, max_channels),
      .planar_input = !is_depthwise && draw_one_in(4)};
  for (int i = 0; i < WINDOW_AXES; i++)
    p.window.axis[i] = i < WINDOW_AXES - rank ? UNIT_WINDOW_AXIS
                                              : draw_axis(rank == 1 ? 90 : 26 - 6 * rank,
                                                          rank == 3 ? 3 : 11 - 2 * rank);
  return p;
}

static void assert_error_within(backward_weights_fixture *fixture, double tolerance) {
  const conv_plan *plan = &fixture->plan.conv;
  const conv_problem *p = &plan->problem;
  double error = measure_fixture_error(fixture);
  if (error <= tolerance) return;
  for (const window_axis *a = p->window.axis; a < p->window.axis + WINDOW_AXES; a++)
    print_error("axis %ld -> %ld, size %ld, stride %ld, dilation %ld, before %ld\n", a->in, a->out,
                a->size, a->stride, a->dilation, a->pad_before);
  fail_msg("%s %s x%d, batch %ld, %ld -> %ld channels, %ld groups, planar %d: error %g",
           fixture->algorithm->name, plan->variant, plan->threads, p->batch, p->in_channels,
           p->out_channels, p->groups, p->planar_input, error);
}

// Checks `p` with finite values, and then with one non-finite value in the input or the gradient.
// Returns false if `algorithm` does not support `p`.
static bool check_problem(const backward_weights_algorithm *algorithm, const conv_problem *p,
                          const weft_machine *machine, backward_weights_options options) {
  backward_weights_fixture fixture;
  if (!create_fixture(algorithm, p, machine, options, &fixture)) return false;
  assert_true(fixture.plan.conv.cycles > 0 && isfinite(fixture.plan.conv.cycles));
  assert_error_within(&fixture, TOLERANCE / 2);
  float *non_finite_element =
      draw_one_in(2) ? fixture.input + draw_random_integer(0, fixture.input_count - 1)
                     : fixture.gradient + draw_random_integer(0, fixture.gradient_count - 1);
  *non_finite_element = draw_one_in(2) ? NAN : INFINITY;
  assert_error_within(&fixture, TOLERANCE / 2);
  destroy_fixture(&fixture);
  return true;
}

static void check_random_problems(algorithm_getter *algorithm, int count) {
  FOR_EACH_SUPPORTED_ISA(isa) {
    set_random_seed(count + find_build_index(isa));
    for (int checked = 0; checked < count;) {
      conv_problem p = draw_problem(checked % WINDOW_AXES + 1, algorithm == get_depthwise);
      weft_machine machine = draw_machine(isa);
      checked += check_problem(algorithm(isa), &p, &machine, draw_options());
    }
  }
}

TEST(test_direct_random_shapes_match_reference) { check_random_problems(get_direct, 90); }
TEST(test_depthwise_random_shapes_match_reference) { check_random_problems(get_depthwise, 45); }
TEST(test_winograd_random_shapes_match_reference) { check_random_problems(get_winograd, 120); }

// Covers several strips, panels and blocks, and panels wide enough for zero skipping.
TEST(test_backward_weights_wide_layers_match_reference) {
  FOR_EACH_SUPPORTED_ISA(isa) {
    set_random_seed(find_build_index(isa));
    for (int i = 0; i < 12; i++) {
      int64_t size = i % 3 ? 1 : 3;
      conv_problem p = make_square_conv(
          2, draw_random_integer(200, 450) / size / size * (1 + i % 2),
          draw_random_integer(128, 300), draw_random_integer(5, 11), size, 1 + i % 2);
      weft_machine machine = draw_machine(isa);
      assert_true(check_problem(get_direct(isa), &p, &machine, draw_options()));
      if (size > 1) assert_true(check_problem(get_winograd(isa), &p, &machine, draw_options()));
    }
  }
}

TEST(test_backward_weights_stem_layers_match_reference) {
  const int64_t sizes[][2] = {{7, 2}, {11, 4}, {5, 1}, {3, 2}};
  for (int i = 0; i < 2 * COUNT_OF(sizes); i++) {
    conv_problem p = make_square_conv(2, 3, 24, 37, sizes[i / 2][0], sizes[i / 2][1]);
    p.planar_input = i % 2;
    weft_machine machine = draw_machine(detect_cpu_features());
    assert_true(check_problem(get_direct(machine.isa), &p, &machine, draw_options()));
    assert_true(check_problem(get_winograd(machine.isa), &p, &machine, draw_options()));
  }
}

TEST(test_backward_weights_narrow_groups_match_reference) {
  FOR_EACH_SUPPORTED_ISA(isa) {
    set_random_seed(find_build_index(isa));
    for (int i = 0; i < 30; i++) {
      int64_t groups = draw_random_integer(2, 24);
      conv_problem p = make_square_conv(2, groups * draw_random_integer(1, 5),
                                        groups * draw_random_integer(1, 9),
                                        draw_random_integer(3, 9), 3, 1 + draw_one_in(3));
      p.groups = groups;
      weft_machine machine = draw_machine(isa);
      assert_true(
          check_problem((i % 2 ? get_direct : get_winograd)(isa), &p, &machine, draw_options()));
    }
  }
}

// These layers are read without packing, unless a size or a pixel stride prevents it.
TEST(test_direct_narrow_pointwise_layers_match_reference) {
  FOR_EACH_SUPPORTED_ISA(isa) {
    set_random_seed(find_build_index(isa));
    for (int i = 0; i < 30; i++) {
      int64_t groups = 1 + draw_one_in(4), inputs = draw_one_in(2)
                                                        ? draw_random_integer(1, 12)
                                                        : draw_random_integer(1, 200 / groups);
      conv_problem p = make_square_conv(2, groups * inputs, groups * 8 * draw_random_integer(1, 12),
                                        draw_random_integer(1, 11), 1, 1);
      p.groups = groups;
      weft_machine machine = draw_machine(isa);
      assert_true(check_problem(get_direct(isa), &p, &machine, draw_options()));
    }
  }
}

TEST(test_backward_weights_many_threads_match_reference) {
  algorithm_getter *algorithms[] = {get_direct, get_winograd, get_depthwise};
  for (int threads = 5, i = 0; threads <= 64; threads = threads * 4 / 3 + 1, i++) {
    weft_machine machine = create_test_machine(detect_cpu_features(), threads);
    conv_problem p = make_square_conv(2, 70, 70, draw_random_integer(2, 12), 3, 1);
    p.groups = algorithms[i % 3] == get_depthwise ? 70 : 1;
    assert_true(check_problem(algorithms[i % 3](machine.isa), &p, &machine, draw_options()));
  }
}

// Equal terms all round in the same direction, the worst case for an accumulator.
TEST(test_backward_weights_long_reduction_within_tolerance) {
  algorithm_getter *algorithms[] = {get_direct, get_winograd, get_depthwise};
  weft_machine machine = create_test_machine(detect_cpu_features(), 1);
  conv_problem p = make_square_conv(4, 1, 1, 400, 3, 1);
  for (int i = 0; i < COUNT_OF(algorithms); i++) {
    backward_weights_fixture fixture;
    assert_true(create_fixture(algorithms[i](machine.isa), &p, &machine,
                               (backward_weights_options){.has_bias = true}, &fixture));
    for (int64_t j = 0; j < fixture.input_count; j++)
      fixture.input[j] = 0.7F, fixture.gradient[j] = 0.1F;
    assert_error_within(&fixture, TOLERANCE / 5);
    destroy_fixture(&fixture);
  }
}

int main(int argc, char **argv) {
  if (argc > 1) return benchmark_layers(argc - 1, argv + 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_direct_random_shapes_match_reference),
      cmocka_unit_test(test_depthwise_random_shapes_match_reference),
      cmocka_unit_test(test_winograd_random_shapes_match_reference),
      cmocka_unit_test(test_backward_weights_wide_layers_match_reference),
      cmocka_unit_test(test_backward_weights_stem_layers_match_reference),
      cmocka_unit_test(test_backward_weights_narrow_groups_match_reference),
      cmocka_unit_test(test_direct_narrow_pointwise_layers_match_reference),
      cmocka_unit_test(test_backward_weights_many_threads_match_reference),
      cmocka_unit_test(test_backward_weights_long_reduction_within_tolerance),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
