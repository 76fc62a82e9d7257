// Each op's gradient rule, against finite differences of the reference.
#include <math.h>
#include <string.h>

#include "ops/table.h"
#include "runtime/support/integer_math.h"
#include "runtime/support/tensor.h"
#include "tests/support/test_case.h"

#define MATRIX "x [3, 5];"
#define POSITIVE "x [3, 5] ~ mean: 1.5;"
#define WIDE "x [60] ~ spread: 8;"
#define PAIR "a [2, 1, 3]; b [4, 1] ~ mean: 0.6, spread: 0.4;"
#define IMAGE "x [2, 5, 4, 4];"
#define VOLUME "x [1, 3, 4, 3, 2];"
#define STATISTICS "s [4]; o [4]; m [4]; v [4] ~ mean: 1.5;"
#define STRIDED "strides: 2, padding: SAME"

// In each graph, node y is differentiated with respect to every float input.
static const char *const differentiable[] = {
    IMAGE "w [3, 2, 4, 3]; y = Conv2D(x, w) " STRIDED,
    IMAGE "w [2, 2, 2, 6]; y = Conv2D(x, w) dilations: [2, 1], padding: [1, 0]",
    IMAGE "w [3, 5, 2, 3]; y = Conv2D(x, w) padding: 1, data_format: NCHW, filter_format: OIHW",
    VOLUME "w [2, 3, 2, 2, 3]; y = Conv3D(x, w) " STRIDED,
    IMAGE "w [3, 3, 4, 2]; y = DepthwiseConv2dNative(x, w) " STRIDED,
    IMAGE "w [2, 3, 3, 4]; y = Conv2DBackpropInput([2, 9, 8, 3], w, x) " STRIDED,
    VOLUME "w [2, 2, 3, 3, 2]; y = Conv3DBackpropInputV2([1, 5, 8, 6, 3], w, x) " STRIDED,
    IMAGE "w [3, 2, 2, 2]; y = DepthwiseConv2dNativeBackpropInput([2, 10, 7, 2], w, x) " STRIDED,
    IMAGE "g [2, 3, 2, 3]; y = Conv2DBackpropFilter(x, [3, 2, 4, 3], g) " STRIDED,
    VOLUME "g [1, 2, 2, 2, 3]; y = Conv3DBackpropFilterV2(x, [2, 3, 2, 2, 3], g) " STRIDED,
    IMAGE "g [2, 3, 2, 8]; y = DepthwiseConv2dNativeBackpropFilter(x, [3, 3, 4, 2], g) " STRIDED,
    MATRIX "w [5, 2]; y = MatMul(x, w)",
    MATRIX "w [3, 2]; y = MatMul(x, w) transpose_a: true",
    MATRIX "w [2, 5]; y = MatMul(x, w) transpose_b: true",
    MATRIX "w [2, 3]; y = MatMul(x, w) transpose_a: true, transpose_b: true",
    MATRIX "y = MatMul(x, x) transpose_b: true",
    IMAGE "w [5, 4, 3]; y = BatchMatMulV2(x, w)",
    MATRIX "w [2, 3, 4]; y = BatchMatMulV2(x, w) adj_x: true",
    PAIR "w [3, 1, 2, 3]; y = BatchMatMulV2(a, w) adj_y: true",
    MATRIX "w [2, 4, 3]; y = BatchMatMulV2(x, w) adj_x: true, adj_y: true",

    IMAGE "y = MaxPool(x) ksize: 3, " STRIDED,
    IMAGE "y = MaxPool(x) ksize: [1, 1, 1, 2], strides: [1, 1, 1, 2], padding: VALID",
    IMAGE "y = AvgPool(x) ksize: 2, dilations: 2, padding: 1, data_format: NCHW",
    VOLUME "y = MaxPool3D(x) ksize: 2, padding: 1, data_format: NCDHW",
    VOLUME "y = AvgPool3D(x) ksize: 3, " STRIDED,
    IMAGE "y = ResizeBilinear(x, [7, 3]) half_pixel_centers: true",
    IMAGE "y = ResizeBilinear(x, [3, 9]) align_corners: true, data_format: NCHW",
    IMAGE "y = ResizeNearestNeighbor(x, [11, 3])",

    IMAGE "y = LRN(x) depth_radius: 1, bias: 2, alpha: 0.7, beta: 0.75",
    IMAGE STATISTICS "y = FusedBatchNormV3(x, s, o, m, v) is_training: true",
    IMAGE STATISTICS "y = FusedBatchNormV3(x, s, o, m, v) is_training: false, epsilon: 0.1",
    "x [3, 4, 2];" STATISTICS
    "y = FusedBatchNorm(x, s, o, m, v) is_training: true, data_format: NCHW",
    IMAGE "s [4]; o [4]; y = LayerNorm(x, s, o)",
    IMAGE "s [5]; o [5]; y = LayerNorm(x, s, o) epsilon: 0.2, data_format: NCHW",
    IMAGE "y = Softmax(x)",
    IMAGE "y = LogSoftmax(x)",
    IMAGE "y = LogSoftmax(x) axis: 1",
    MATRIX "c [3] dtype: int32 ~ mean: 2, spread: 2; y = SparseSoftmaxCrossEntropyWithLogits(x, c)",

    PAIR "y = Add(a, b)",
    PAIR "y = AddV2(b, a)",
    PAIR "y = Sub(a, b)",
    PAIR "y = Mul(a, b)",
    PAIR "y = RealDiv(a, b)",
    PAIR "y = Maximum(a, b)",
    PAIR "y = Minimum(a, b)",
    PAIR "y = SquaredDifference(a, b)",
    PAIR "y = Pow(b, a)",
    PAIR "m = LessMask(a, b); y = Mul(m, a)",
    MATRIX "y = Mul(x, x)",
    MATRIX "b []; y = Sub(b, x)",
    MATRIX "b [3, 5]; y = AddN(x, b, x)",
    IMAGE "b [5]; y = BiasAdd(x, b) data_format: NCHW",
    IMAGE "y = BiasAddGrad(x)",

    MATRIX "y = Relu(x)",
    WIDE "y = Relu6(x)",
    WIDE "y = Swish(x)",
    WIDE "y = HardSigmoid(x)",
    WIDE "y = HardSwish(x)",
    WIDE "y = Gelu(x)",
    WIDE "y = Softplus(x)",
    MATRIX "y = Elu(x)",
    MATRIX "y = Elu(x) alpha: 1.7",
    MATRIX "y = Abs(x)",
    POSITIVE "y = Log(x)",
    MATRIX "y = LeakyRelu(x) alpha: -0.3",
    MATRIX "y = Tanh(x)",
    MATRIX "y = Sigmoid(x)",
    MATRIX "y = Neg(x)",
    MATRIX "y = Exp(x)",
    MATRIX "y = Erf(x)",
    MATRIX "y = Erfc(x)",
    POSITIVE "y = Sqrt(x)",
    POSITIVE "y = Rsqrt(x)",

    MATRIX "y = Identity(x)",
    MATRIX "y = Cast(x) DstT: float32",
    MATRIX "y = Reshape(x, [5, -1])",
    MATRIX "y = ExpandDims(x, -2)",
    VOLUME "y = Squeeze(x)",
    IMAGE "y = Transpose(x, [2, 0, 3, 1])",
    MATRIX "y = Pad(x, [[1, 0], [2, 3]])",
    MATRIX "y = Slice(x, [1, 2], [-1, 2])",
    IMAGE "p = Split(2, x) num_split: 4; y = Mul(p:1, p:3)",
    MATRIX "b [1, 5]; y = Concat(0, x, b, x)",
    MATRIX "b [3, 2]; y = ConcatV2(b, x, -1)",
    PAIR "y = BroadcastTo(a, [2, 2, 4, 3])",
    IMAGE "y = Sum(x, [0, -2])",
    IMAGE "y = Mean(x, [1, 2]) keep_dims: true",
    IMAGE "y = EuclideanNorm(x, [0, 2])",
    IMAGE "y = EuclideanNorm(x, -1) keep_dims: true",

    // No gradient flows through an integer tensor.
    MATRIX "i = Cast(x) DstT: int32; f = Cast(i) DstT: float32; y = Mul(f, x)",
    MATRIX "i = ArgMax(x, 0); f = Cast(i) DstT: float32; y = Mul(f, x)",
    MATRIX "s = Shape(x); y = Reshape(x, s)",
    // A second derivative, as in a gradient penalty.
    MATRIX "w [5, 2]; p = MatMul(x, w); e = Exp(p); y = Gradients(e, x)",
    PAIR "p = Pow(b, a); e = Gradients(p, a, b); y = Mul(e:0, e:1)",
};

#define POOLED "ksize: 1, padding: VALID"
#define NORMALIZED "s [4]; y = FusedBatchNormGrad"

// In each graph, Gradients must reject node y.
static const char *const non_differentiable[] = {
    IMAGE "y = GatherV2(x, [1], 0)",
    IMAGE "y = ReluGrad(x, x)",
    IMAGE "y = Relu6Grad(x, x)",
    IMAGE "y = LeakyReluGrad(x, x)",
    IMAGE "y = TanhGrad(x, x)",
    IMAGE "y = SigmoidGrad(x, x)",
    IMAGE "y = LRNGrad(x, x, x)",
    IMAGE "y = MaxPoolGrad(x, x, x) " POOLED,
    IMAGE "y = AvgPoolGrad([2, 5, 4, 4], x) " POOLED,
    VOLUME "y = MaxPool3DGrad(x, x, x) " POOLED,
    VOLUME "y = AvgPool3DGrad([1, 3, 4, 3, 2], x) " POOLED,
    IMAGE "y = ResizeNearestNeighborGrad(x, [2, 2])",
    IMAGE NORMALIZED "(x, x, s, s, s) is_training: true",
    IMAGE NORMALIZED "V3(x, x, s, s, s, s) is_training: true",
};

// The ops that batch norm is lowered to. The FusedBatchNorm rows cover their gradient rules.
static const char *const internal_ops = "Normalize( NormalizeBatch(";

static double evaluate_loss(const test_case *graph) {
  arena memory = {};
  reference run = {&memory};
  test_case_evaluate(graph, &run);
  const reference_tensor *terms = reference_find_tensor(&run, "terms");
  double loss = 0;
  for (int64_t i = 0; i < terms->count; i++) loss += terms->values[i];
  arena_deinit(&memory);
  return loss;
}

static double compute_central_difference(const test_case *graph, double *value) {
  const double step = 1e-6, original = *value;
  *value = original + step;
  double upper_loss = evaluate_loss(graph);
  *value = original - step;
  double lower_loss = evaluate_loss(graph);
  *value = original;
  return (upper_loss - lower_loss) / (2 * step);
}

static reference_tensor *compute_numeric_gradient(test_case *graph, const reference_tensor *input) {
  reference_tensor *numeric = reference_create_tensor(&graph->memory, input->shape);
  for (int64_t i = 0; i < input->count; i++)
    numeric->values[i] = compute_central_difference(graph, &input->values[i]);
  return numeric;
}

// Also checks the reference's analytic gradient, which the random graph tests rely on, against the
// same finite differences.
static void check_rule(const char *statements) {
  test_case *graph = test_case_create(statements);
  int statement_count = graph->graph_builder.count, count = 0;
  weft_shape shape = reference_find_tensor(&graph->evaluator, "y")->shape;
  test_case_add(graph,
                format_text("weights %s; terms = Mul(y, weights)", format_shape(&shape).text));
  const char *inputs = "terms", *outputs = "y";
  reference_tensor *numeric[8];
  for (int i = 0; i < statement_count; i++) {
    const reference_tensor *input = graph->statement_data[i].source;
    if (!input || input->dtype != WEFT_FLOAT32) continue;
    inputs = format_text("%s, %s", inputs, graph->graph_builder.statements[i].name);
    outputs = format_text("%s, d:%d", outputs, count);
    numeric[count++] = compute_numeric_gradient(graph, input);
  }
  test_case_add(graph, format_text("d = Gradients(%s); return %s", inputs, outputs));
  for (int k = 0; k < count; k++) {
    reference_tensor *analytic = reference_find_tensor(&graph->evaluator, format_text("d:%d", k));
    for (int64_t i = 0; !strstr(statements, "Gradients") && i < analytic->count; i++)
      if (!(fabs(analytic->values[i] - numeric[k]->values[i]) < 1e-6))
        fail_msg("%s: the reference has the wrong derivative in input %d", statements, k);
    analytic->values = numeric[k]->values;
  }
  test_case_check_with_options(graph, (fixture_options){});
  test_case_check_with_options(
      graph, (fixture_options){{.layout = WEFT_LAYOUT_BLOCKED, .passes = "none"}});
  test_case_destroy(graph);
}

TEST(test_gradients_differentiable_op_matches_finite_differences) {
  for (int i = 0; i < COUNT_OF(differentiable); i++) check_rule(differentiable[i]);
}

TEST(test_gradients_non_differentiable_op_returns_error) {
  for (int i = 0; i < COUNT_OF(non_differentiable); i++) {
    const char *graph =
        build_graph_text(format_text("%s; d = Gradients(y, x)", non_differentiable[i]));
    assert_rejected(graph, "node 'y': ");
    assert_rejected(graph, " has no derivative, and 'd' needs one");
  }
}

TEST(test_gradients_non_differentiable_op_off_path_succeeds) {
  assert_matches_reference(IMAGE
                           "b [2, 5, 4, 4]; unused_path = ReluGrad(b, b); y = Mul(x, unused_path);"
                           "after = ReluGrad(y, y); d = Gradients(y, x); return d, after");
}

TEST(test_gradients_any_float_tensor_matches_reference) {
  assert_matches_reference(
      MATRIX
      "unrelated [2]; const w [5]; h = Mul(x, w); y = Tanh(h); later = Neg(y);"
      "d = Gradients(y, h, x, x, w, unrelated, y, later); e = Gradients(later, h);"
      "return d, d:1, d:2, d:3, d:4, d:5, d:6, e");
  assert_matches_reference(MATRIX
                           "same = Identity(x); y = Mul(same, x); d = Gradients(y, same, x);"
                           "return d:0, d:1");
  assert_matches_reference(
      IMAGE
      "const w [1, 1, 4, 8]; const b [8]; c = Conv2D(x, w) padding: VALID;"
      "s = BiasAdd(c, b); r = Relu(s); d = Gradients(r, c, s, b); return d, d:1, d:2");
}

static bool has_row(const char *const *rows, int count, const char *call) {
  for (int i = 0; i < count; i++)
    if (strstr(rows[i], call)) return true;
  return false;
}

// The gradients pass rejects an op with neither a gradient rule nor a lowering, so it needs no row.
TEST(test_op_table_each_gradient_rule_has_test_row) {
  for (const weft_op *const *family = op_families; *family; family++) {
    for (const weft_op *op = *family; op->name; op++) {
      const char *call = format_text(" %s(", op->name);
      if ((op->gradient || op->lower) && !strstr(internal_ops, call + 1) &&
          !has_row(differentiable, COUNT_OF(differentiable), call) &&
          !has_row(non_differentiable, COUNT_OF(non_differentiable), call))
        fail_msg("%s needs a row in this file, and a reference in tests/reference/graph", op->name);
    }
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_gradients_differentiable_op_matches_finite_differences),
      cmocka_unit_test(test_gradients_non_differentiable_op_returns_error),
      cmocka_unit_test(test_gradients_non_differentiable_op_off_path_succeeds),
      cmocka_unit_test(test_gradients_any_float_tensor_matches_reference),
      cmocka_unit_test(test_op_table_each_gradient_rule_has_test_row),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
