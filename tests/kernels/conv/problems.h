// Generators of seeded random machines and irregularly shaped convolution problems.
#pragma once

#include <math.h>

#include "tests/kernels/conv/conv_check.h"

// Returns true with probability 1 / denominator.
static inline bool draw_one_in(int64_t denominator) {
  return draw_random_integer(1, denominator) == 1;
}

// Small caches make small problems span several blocks.
static inline weft_machine generate_machine() {
  weft_machine machine = create_test_machine(
      get_supported_isa((int)draw_random_integer(0, count_supported_isas() - 1)),
      (int)draw_random_integer(1, 3));
  if (draw_one_in(2)) {
    machine.l1_bytes = 1024L << draw_random_integer(2, 6);
    machine.l2_bytes = 1024L << draw_random_integer(4, 11);
  }
  return machine;
}

static inline window_axis generate_axis(int64_t in) {
  for (;;) {
    int64_t size = draw_random_integer(1, draw_one_in(4) ? 7 : 3),
            padding = draw_one_in(8) ? 9 : size / 2;
    window_axis axis =
        make_window_axis(in, size, draw_random_integer(1, 2 + draw_one_in(3)),
                         draw_one_in(4) ? draw_random_integer(2, 4) : 1,
                         draw_random_integer(0, padding), draw_random_integer(0, padding));
    if (axis.out > 0) return axis;
  }
}

static inline window generate_window() {
  int64_t axes = draw_random_integer(1, 3), max_length = axes == 1 ? 300 : axes == 2 ? 17 : 5;
  window result = {{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS}};
  for (int64_t a = WINDOW_AXES - axes; a < WINDOW_AXES; a++)
    result.axis[a] = generate_axis(draw_random_integer(1, max_length));
  return result;
}

static inline conv_problem generate_problem(window window_shape, int64_t groups,
                                            int64_t group_inputs, int64_t group_outputs) {
  return (conv_problem){.batch = draw_random_integer(1, 3),
                        .groups = groups,
                        .in_channels = groups * group_inputs,
                        .out_channels = groups * group_outputs,
                        .window = window_shape,
                        .has_residual = draw_one_in(2),
                        .output_min = draw_one_in(2) ? 0 : -INFINITY,
                        .output_max = draw_one_in(4) ? 6 : INFINITY};
}

static inline conv_problem generate_matmul(int64_t rows, int64_t group_inputs,
                                           int64_t group_outputs) {
  window window_shape = {
      {UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, make_window_axis(rows, 1, 1, 1, 0, 0)}};
  conv_problem problem = generate_problem(window_shape, 1, group_inputs, group_outputs);
  problem.batch = 1;
  return problem;
}

// Bounds the run time of the reference.
static inline bool is_small_problem(const conv_problem *problem) {
  int64_t tap_count =
      problem->batch * count_window_outputs(&problem->window) * count_window_taps(&problem->window);
  return tap_count * problem->in_channels * problem->out_channels / problem->groups < 3000000;
}

// Returns a random window whose input is the output of `previous`.
static inline window generate_next_window(const window *previous) {
  window result = {{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS}};
  for (int a = 0; a < WINDOW_AXES; a++)
    if (previous->axis[a].out > 1) result.axis[a] = generate_axis(previous->axis[a].out);
  return result;
}
