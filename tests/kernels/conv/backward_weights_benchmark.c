// Prints the time or the error of each backward-weights algorithm on layers from the command line.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/kernels/conv/backward_weights_fixture.h"

static conv_problem parse_layer(char *text) {
  int64_t values[] = {1, 64, 64, 56, 3, 1, 0, 1};
  for (int i = 0; *text && i < COUNT_OF(values); i++, text += *text != 0)
    values[i] = strtol(text, &text, 10);
  conv_problem p =
      make_square_conv(values[0], values[1], values[2], values[3], values[4], values[5]);
  if (values[6])
    p.window.axis[0] = make_window_axis(values[6], values[4], 1, 1, values[4] / 2, values[4] / 2);
  p.groups = values[7];
  return p;
}

static bool has_argument(int count, char **arguments, const char *argument) {
  for (int i = 0; i < count; i++)
    if (strcmp(arguments[i], argument) == 0) return true;
  return false;
}

static void print_result(const char *layer, backward_weights_fixture *fixture, bool prints_error) {
  const conv_plan *plan = &fixture->plan.conv;
  printf("%-24s %-9s %-6s %5.1f MB, predicted %6.2f ms", layer, fixture->algorithm->name,
         plan->variant, (double)plan->scratch_bytes / 1e6, plan->cycles / CYCLES_PER_SECOND * 1e3);
  if (prints_error) {
    printf(", error %.1e\n", measure_fixture_error(fixture));
    return;
  }
  double seconds = measure_team_seconds(plan->threads, run_fixture, fixture, 0.05);
  int64_t multiply_count =
      fixture->weight_count * plan->problem.batch * count_window_outputs(&plan->problem.window);
  printf(", took %6.2f ms, %4.0f GFLOP/s\n", seconds * 1e3,
         2e-9 * (double)multiply_count / seconds);
}

int benchmark_layers(int count, char **arguments) {
  weft_machine machine = create_test_machine(detect_cpu_features(), 2);
  const backward_weights_algorithm *algorithms[] = {
      ISA_SELECT(backward_weights_direct, machine.isa),
      ISA_SELECT(backward_weights_depthwise, machine.isa),
      ISA_SELECT(backward_weights_winograd, machine.isa)};
  backward_weights_options options = {.zero_fraction =
                                          has_argument(count, arguments, "dense") ? 0 : 0.5};
  bool runs_all_algorithms = true;
  for (int i = 0; i < COUNT_OF(algorithms); i++)
    runs_all_algorithms &= !has_argument(count, arguments, algorithms[i]->name);
  for (char **argument = arguments; argument < arguments + count; argument++) {
    if (!strchr(*argument, ',')) continue;
    conv_problem p = parse_layer(*argument);
    p.planar_input = has_argument(count, arguments, "planar");
    for (int i = 0; i < COUNT_OF(algorithms); i++) {
      backward_weights_fixture fixture;
      if (!runs_all_algorithms && !has_argument(count, arguments, algorithms[i]->name)) continue;
      if (!create_fixture(algorithms[i], &p, &machine, options, &fixture)) continue;
      print_result(*argument, &fixture, has_argument(count, arguments, "error"));
      destroy_fixture(&fixture);
    }
  }
  return 0;
}
