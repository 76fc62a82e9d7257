// The accuracy of imported ops, element by element, and the types of arithmetic on shapes.
#include <math.h>

#include "tests/import/onnx_text.h"

static weft_tensor run_on_vector(const char *nodes, const float *values, int count) {
  weft_tensor x = {"x", .shape = {1, {count}}, values};
  const char *model =
      onnx_file("model.onnx", format_text("opset 20\nin x %d\n%s\nout y", count, nodes));
  return output_of_run("y", format_text("%s --inputs %s", model,
                                        write_temporary_tensors("inputs.safetensors", &x, 1)));
}

// Each element is compared by itself, so that a large one can't hide the error of a small one.
static void assert_each_close(const char *nodes, weft_tensor actual, const double *expected) {
  const float *values = actual.data;
  for (int64_t i = 0; i < weft_shape_count(&actual.shape); i++)
    if (!(fabs(values[i] - expected[i]) <= 1e-4 * fabs(expected[i]) + 1e-36))
      fail_msg("%s: element %d is %g, expected %g", nodes, (int)i, values[i], expected[i]);
}

static double compute_softplus(double x) { return x > 700 ? x : log1p(exp(x)); }
static double compute_mish(double x) { return x * tanh(compute_softplus(x)); }
static double compute_elu(double x) { return x > 0 ? x : 0.5 * expm1(x); }
static double compute_selu(double x) { return 1.05070102 * (x > 0 ? x : 1.67326319 * expm1(x)); }
static double compute_gelu(double x) { return x * erfc(-x / M_SQRT2) / 2; }
static double compute_tanh_gelu(double x) {
  return x / (1 + exp(-2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
}

TEST(test_activation_any_magnitude_keeps_relative_accuracy) {
  static const struct {
    const char *nodes;
    double (*compute)(double);
  } cases[] = {
      {"Softplus x y", compute_softplus}, {"Mish x y", compute_mish},
      {"Elu x y alpha=0.5", compute_elu}, {"Selu x y", compute_selu},
      {"Gelu x y", compute_gelu},         {"Gelu x y approximate=tanh", compute_tanh_gelu}};
  enum { COUNT = 2000 };
  float inputs[COUNT];
  double expected[COUNT];
  // Both signs of 1e-20 to 1e20.
  for (int i = 0; i < COUNT; i++)
    inputs[i] = (i % 2 ? 1 : -1) * powf(10, 40 * (float)i / COUNT - 20);
  for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
    for (int i = 0; i < COUNT; i++) expected[i] = cases[k].compute(inputs[i]);
    assert_each_close(cases[k].nodes, run_on_vector(cases[k].nodes, inputs, COUNT), expected);
  }
}

TEST(test_log_softmax_dominant_logit_keeps_small_result) {
  const char *nodes = "ints s 2 3,2\nReshape x,s m\nLogSoftmax m y axis=0";
  assert_each_close(nodes, run_on_vector(nodes, (float[]){1000, 5, 970, 5, 900, -95}, 6),
                    (double[]){-exp(-30), -M_LN2, -30, -M_LN2, -100, -100 - M_LN2});
}

TEST(test_log_softmax_last_axis_keeps_small_result) {
  const char *nodes = "LogSoftmax x y";
  assert_each_close(nodes, run_on_vector(nodes, (float[]){-20, 20}, 2), (double[]){-40, -exp(-40)});
}

TEST(test_reduce_l2_extreme_magnitudes_neither_overflow_nor_underflow) {
  const char *rows = "ints s 2 2,2\nints a 1 1\nReshape x,s m\nReduceL2 m,a y";
  const char *columns = "ints s 2 2,2\nints a 1 0\nReshape x,s m\nReduceL2 m,a y";
  const double expected[] = {5e30, 5e-30};
  assert_each_close(rows, run_on_vector(rows, (float[]){3e30F, -4e30F, 3e-30F, 4e-30F}, 4),
                    expected);
  assert_each_close(columns, run_on_vector(columns, (float[]){3e30F, 3e-30F, -4e30F, 4e-30F}, 4),
                    expected);
}

// `nodes` computes r from n, the shape of a vector of 100 elements.
static int64_t evaluate_shape_arithmetic(const char *nodes) {
  weft_tensor y =
      run_on_vector(format_text("Shape x n\n%s\nCast r y to=7", nodes), (float[100]){}, 100);
  return *(const int64_t *)y.data;
}

TEST(test_shape_arithmetic_uses_declared_type) {
  assert_int_equal(
      evaluate_shape_arithmetic("doubles k - 0.29\nCast n f to=11\nMul f,k p\nFloor p r"), 28);
  assert_int_equal(
      evaluate_shape_arithmetic("floats k - 0.29\nCast n f to=1\nMul f,k p\nFloor p r"), 29);
  assert_int_equal(
      evaluate_shape_arithmetic("doubles k - 0.07\nCast n f to=11\nMul f,k p\nCeil p r"), 8);
  assert_int_equal(evaluate_shape_arithmetic("ints k - 1000000001\nAdd n,k s\nCast s r to=11"),
                   1000000101);
  assert_int_equal(evaluate_shape_arithmetic("ints k - -9007199254740993001\nDiv k,n r"),
                   -90071992547409930);
  // In float64, 2.1 / 0.3 is just above 7.
  assert_int_equal(evaluate_shape_arithmetic(
                       "doubles a - 0\ndoubles b - 2.1\ndoubles c - 0.3\nRange a,b,c v\nSize v r"),
                   8);
}

TEST(test_integer_div_truncates_and_mod_floors) {
  weft_tensor x = {"x", WEFT_INT64, {1, {3}}, (int64_t[]){5, -9, (1LL << 60) + 1}};
  const char *arguments = format_text("%s --inputs %s",
                                      onnx_file("model.onnx",
                                                "in x 3 7\nints two 1 2\nints three 1 3\nAdd x,two "
                                                "s\nDiv s,three q\nMod s,three r\nout q\nout r"),
                                      write_temporary_tensors("inputs.safetensors", &x, 1));
  int64_t quotients[] = {2, -2, (1LL << 60) / 3 + 1}, remainders[] = {1, 2, 1};
  assert_memory_equal(output_of_run("q", arguments).data, quotients, sizeof quotients);
  assert_memory_equal(output_of_run("r", arguments).data, remainders, sizeof remainders);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_activation_any_magnitude_keeps_relative_accuracy),
      cmocka_unit_test(test_log_softmax_dominant_logit_keeps_small_result),
      cmocka_unit_test(test_log_softmax_last_axis_keeps_small_result),
      cmocka_unit_test(test_reduce_l2_extreme_magnitudes_neither_overflow_nor_underflow),
      cmocka_unit_test(test_shape_arithmetic_uses_declared_type),
      cmocka_unit_test(test_integer_div_truncates_and_mod_floors),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
