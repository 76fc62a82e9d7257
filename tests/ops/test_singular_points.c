// Gradients at singular points and in the tails, element by element. The expected values are
// PyTorch's, except that a tie in Maximum or Minimum goes to the first input, as in TensorFlow.
#include <math.h>

#include "runtime/support/integer_math.h"
#include "tests/support/fixture.h"
#include "tests/support/graph_builder.h"

// `nodes` computes y from the inputs a and b, which have one element each.
static void assert_gradients(const char *nodes, float a, float b, double expected_da,
                             double expected_db) {
  fixture run =
      fixture_open(build_graph_text(format_text(
                       "a [1]; b [1]; %s; d = Gradients(y, a, b); return d:0, d:1, a, b", nodes)),
                   nullptr);
  fixture_bind_input(&run, "a", &a);
  fixture_bind_input(&run, "b", &b);
  fixture_run(&run);
  const float *da = fixture_get_output(&run, "d:0").data,
              *db = fixture_get_output(&run, "d:1").data;
  if (find_first_mismatch(da, &expected_da, 1) >= 0 ||
      find_first_mismatch(db, &expected_db, 1) >= 0)
    fail_msg("%s at a = %g, b = %g: expected %g and %g, got %g and %g", nodes, a, b, expected_da,
             expected_db, *da, *db);
  fixture_close(&run);
}

TEST(test_pow_gradient_zero_base_or_exponent_matches_pytorch) {
  const char *nodes = "y = Pow(a, b)";
  assert_gradients(nodes, 0, 2, 0, 0);
  assert_gradients(nodes, 0, 1, 1, 0);
  assert_gradients(nodes, 0, 0.5F, INFINITY, 0);
  assert_gradients(nodes, 0, 0, 0, 0);
  assert_gradients(nodes, 0, -1, -INFINITY, -INFINITY);
  assert_gradients(nodes, 2, 0, 0, M_LN2);
  assert_gradients(nodes, -2, 2, -4, NAN);
  assert_gradients(nodes, NAN, 2, NAN, NAN);
}

TEST(test_clamp_gradient_infinite_at_clamped_input_returns_zero) {
  assert_gradients("r = Relu(a); y = Pow(r, b)", -1, 0.5F, 0, 0);
  assert_gradients("r = Relu6(a); y = Sqrt(r)", -1, 0, 0, 0);
  assert_gradients("m = Maximum(a, b); y = Sqrt(m)", -1, 0, 0, INFINITY);
  assert_gradients("m = Minimum(a, b); y = Sqrt(m)", 0, 1, INFINITY, 0);
}

TEST(test_relu_gradient_nan_at_clamped_input_returns_nan) {
  assert_gradients("r = Relu(a); y = Mul(r, b)", -1, NAN, NAN, 0);
}

TEST(test_maximum_gradient_tie_selects_first_input) {
  assert_gradients("y = Maximum(a, b)", 2, 2, 1, 0);
  assert_gradients("y = Maximum(a, b)", -INFINITY, -INFINITY, 1, 0);
  assert_gradients("y = Minimum(a, b)", 0, 0, 1, 0);
}

TEST(test_unary_gradient_at_singular_point_matches_pytorch) {
  static const struct {
    const char *op;
    float input;
    double expected;
  } cases[] = {
      {"Relu", 0, 0},       {"Relu6", 6, 0},      {"LeakyRelu", 0, 0.2},  {"Abs", 0, 0},
      {"Elu", 0, 1},        {"Softplus", 0, 0.5}, {"HardSigmoid", -3, 0}, {"HardSigmoid", 3, 0},
      {"HardSwish", -3, 0}, {"HardSwish", 3, 1},  {"Sqrt", 0, INFINITY},  {"Rsqrt", 0, -INFINITY},
      {"Log", 0, INFINITY}, {"Swish", 1e30F, 1},  {"Gelu", 1e30F, 1},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    assert_gradients(format_text("y = %s(a)", cases[i].op), cases[i].input, 0, cases[i].expected,
                     0);
  assert_gradients("y = EuclideanNorm(a, 0)", 0, 0, 0, 0);
}

TEST(test_activation_gradient_negative_tail_keeps_small_values) {
  for (int x = -12; x < -2; x++) {
    double density = exp(-x * x / 2.0) / sqrt(2 * M_PI);
    assert_gradients("y = Gelu(a)", (float)x, 0, erfc(-x / M_SQRT2) / 2 + x * density, 0);
    assert_gradients("y = Elu(a)", 5 * (float)x, 0, exp(5 * x), 0);
    assert_gradients("y = Softplus(a)", 5 * (float)x, 0, 1 / (1 + exp(-5 * x)), 0);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_pow_gradient_zero_base_or_exponent_matches_pytorch),
      cmocka_unit_test(test_clamp_gradient_infinite_at_clamped_input_returns_zero),
      cmocka_unit_test(test_relu_gradient_nan_at_clamped_input_returns_nan),
      cmocka_unit_test(test_maximum_gradient_tie_selects_first_input),
      cmocka_unit_test(test_unary_gradient_at_singular_point_matches_pytorch),
      cmocka_unit_test(test_activation_gradient_negative_tail_keeps_small_values),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
