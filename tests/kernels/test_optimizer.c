// Tests the optimizer kernel against a double-precision reference.
#include <math.h>

#include "ops/kernels/optimizer/update.h"
#include "tests/kernels/check.h"

enum { WEIGHTS, FIRST_MOMENT, SECOND_MOMENT, STATE_COUNT };

static void compute_reference_step(const update_rule *rule, int moment_count, double gradient,
                                   double *state) {
  double step = gradient += rule->weight_decay * state[WEIGHTS];
  if (moment_count == 1)
    step = state[FIRST_MOMENT] = rule->beta[0] * state[FIRST_MOMENT] + gradient;
  if (moment_count == 2) {
    state[FIRST_MOMENT] += (1 - rule->beta[0]) * (gradient - state[FIRST_MOMENT]);
    state[SECOND_MOMENT] += (1 - rule->beta[1]) * (gradient * gradient - state[SECOND_MOMENT]);
    step = state[FIRST_MOMENT] / (sqrt(state[SECOND_MOMENT]) + rule->epsilon);
  }
  state[WEIGHTS] -= rule->learning_rate * step;
}

static void check_step(cpu_features isa, const update_rule *rule, int moment_count, int64_t count) {
  float *gradient = create_random_floats(count, 0, 1), *state[STATE_COUNT];
  double *expected[STATE_COUNT];
  for (int k = 0; k < STATE_COUNT; k++) {
    state[k] = create_random_floats(count, 2, 1);
    expected[k] = allocate_doubles(count);
  }
  if (count > 1) gradient[draw_random_integer(0, count - 1)] = NAN;
  for (int64_t i = 0; i < count; i++) {
    double next[STATE_COUNT] = {state[WEIGHTS][i], state[FIRST_MOMENT][i], state[SECOND_MOMENT][i]};
    if (!isnan(rule->learning_rate)) compute_reference_step(rule, moment_count, gradient[i], next);
    for (int k = 0; k < STATE_COUNT; k++) expected[k][i] = next[k];
  }
  update_operands operands = {gradient, state[WEIGHTS]};
  if (moment_count > 0) operands.moments[0] = state[FIRST_MOMENT];
  if (moment_count > 1) operands.moments[1] = state[SECOND_MOMENT];
  ISA_SELECT(update_kernel_table, isa)->apply(rule, &operands, count);
  for (int k = 0; k < STATE_COUNT; k++) {
    assert_near(state[k], expected[k], count, 1e-6);
    free_guarded(state[k]);
  }
  free_guarded(gradient);
}

TEST(test_update_any_optimizer_count_or_nan_rate_matches_reference) {
  for (int iteration = 0; iteration < 300; iteration++) {
    cpu_features isa = begin_iteration(iteration).isa;
    update_rule rule = {iteration % 11 ? 0.3F : NAN, 0.01F, iteration % 5 ? 0.1F : 0, {0.9F, 0.8F}};
    check_step(isa, &rule, (int)draw_random_integer(0, 2), iteration / 4);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_update_any_optimizer_count_or_nan_rate_matches_reference)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
