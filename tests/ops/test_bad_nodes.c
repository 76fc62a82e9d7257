// Invalid nodes. Each error message must give the file, the line, the node and the cause.
#include <string.h>

#include "runtime/support/integer_math.h"
#include "tests/support/fixture.h"
#include "tests/support/graph_builder.h"

#define SOURCES                                                                            \
  "x [2, 8, 8, 6]; volume [1, 4, 4, 4, 6]; matrix [3, 4]; w [3, 3, 6, 4]; g [2, 8, 8, 4];" \
  "c [6]; scalar []; labels [3] dtype: int64; none [3, 0];"

// clang-format off
static const struct {
  const char *node, *cause;
} invalid_nodes[] = {
  // ---- Ops, keys and inputs ----
  {"Conv2(x, w)", "unknown op 'Conv2'; did you mean 'Conv2D'?"},
  {"max_pool(x)", "did you mean 'MaxPool'?"},
  {"Relu(volme)", "unknown tensor 'volme'; did you mean 'volume'?"},
  {"Relu(x:1)", "'x:1' is out of range: 'x' has 1 output"},
  {"Relu(x:99999999999999999999)", "'x' has 1 output"},
  {"Relu(bad)", "cycle"},
  {"Relu()", "Relu: expected 1 input, got 0"},
  {"Relu(x, x)", "Relu: expected 1 input, got 2"},
  {"ConcatV2(x)", "expected at least 2 inputs"},
  {"Gradients(x)", "expected at least 2 inputs"},
  {"Gradients(x, labels)", "'labels': expected float32, got int64"},
  {"Relu({a: 1})", "expected the name of a tensor"},
  {"Relu(labels)", "Relu input 'labels': expected float32, got int64"},
  {"Reshape(x, c)", "Reshape input 'c': expected int32, int64, uint8 or int8, got float32"},
  {"Reshape(x, labels)", "must be constant at planning time"},
  {"Reshape(x, [1.5, -1])", "1.5 is not an integer"},
  {"Mul(x, [[1, 2], [3]])", "the same length"},
  {"Relu(x) alpha: 1", "unknown key 'alpha'"},
  {"Conv2D(x, w) padding: SAME, stride: 2", "unknown key 'stride'; did you mean 'strides'?"},
  {"Conv2D(x, w) pading: SAME", "did you mean 'padding'?"},
  {"Conv2D(x, w) padding:SAME", "put a space after the colon"},
  {"Conv2D(x, w) padding: SAME, x-note: 1", "unknown key 'x-note'"},
  {"LeakyRelu(x) alpha: 0,25", "write decimals with a point"},
  {"LeakyRelu(x) alpha: small", "alpha must be a finite float32, not 'small'"},
  {"LeakyRelu(x) alpha: 1e60", "alpha must be a finite float32"},
  {"LeakyRelu(x) alpha: ", "alpha must be a finite float32, not an empty value"},
  {"Sum(x, 0) keep_dims: maybe", "keep_dims must be false or true, not 'maybe'"},
  {"Relu(x) kernel: winograd", "winograd"},

  // ---- Windows ----
  {"Conv2D(x, w)", "requires attribute 'padding'"},
  {"Conv2D(x, w) padding: FULL", "padding must be VALID, SAME or EXPLICIT"},
  {"Conv2D(x, w) padding: -1", "negative"},
  {"Conv2D(x, w) padding: [1, 1, 1]", "padding must have 1 or 2 values, got 3"},
  {"Conv2D(x, w) padding: EXPLICIT", "explicit_paddings"},
  {"Conv2D(x, w) padding: SAME, explicit_paddings: [0, 0, 1, 1, 1, 1, 0, 0]", "EXPLICIT"},
  {"Conv2D(x, w) padding: EXPLICIT, explicit_paddings: [1, 1, 1, 1, 0, 0, 0, 0]", "batch"},
  {"Conv2D(x, w) padding: 2000000000", "exceeds the limit"},
  {"Conv2D(x, w) padding: SAME, data_format: NWHC", "data_format must be NHWC, NCHW"},
  {"Conv2D(x, w) padding: SAME, strides: 0", "strides must be positive, got 0"},
  {"Conv2D(x, w) padding: SAME, strides: [2, -2]", "strides must be positive, got -2"},
  {"Conv2D(x, w) padding: SAME, strides: 1.5", "strides must be an integer"},
  {"Conv2D(x, w) padding: SAME, strides: 1e12", "strides = 1e12 is out of range"},
  {"Conv2D(x, w) padding: SAME, strides: [1, 2, 2]", "strides must have 1, 2 or 4 values, got 3"},
  {"Conv2D(x, w) padding: SAME, strides: [2, 2, 2, 1]", "strides must be 1 along the batch"},
  {"Conv2D(x, w) padding: SAME, strides: [1, 1, 2, 2]", "1 along the channel"},
  {"Conv2D(x, w) padding: SAME, dilations: [2, 1, 1, 1]", "dilations must be 1 along the batch"},
  {"Conv2D(x, w) padding: SAME, dilations: 0", "dilations must be positive"},
  {"Conv2D(x, w) padding: VALID, dilations: 5", "window extent 11 exceeds the padded input"},
  {"Conv2D(g, w) padding: SAME", "'w' of shape [3, 3, 6, 4] (HWIO) is incompatible with the 4 channels"},
  {"Conv2D(x, w) padding: SAME, data_format: NCHW", "is incompatible with the 8 channels"},
  {"Conv2D(x, w) padding: SAME, filter_format: OIHW", "(OIHW)"},
  {"Conv2D(volume, w) padding: SAME", "'volume' to have rank 4"},
  {"Conv3D(volume, w) padding: SAME", "'w' to have rank 5"},
  {"DepthwiseConv2dNative(g, w) padding: SAME", "is incompatible with the 4 channels"},
  {"Conv2DBackpropInput([2, 9, 9, 6], w, g) padding: SAME", "'g' to have shape [2, 9, 9, 4]"},
  {"Conv2DBackpropInput([2, -1, 8, 6], w, g) padding: SAME", "[2, -1, 8, 6] has a negative dimension"},
  {"Conv2DBackpropInput([8, 8, 6], w, g) padding: SAME", "[4]"},
  {"Conv2DBackpropFilter(x, [3, 3, 6, 5], g) padding: SAME", "'g' to have shape"},
  {"Conv2DBackpropFilter(x, [0, 3, 6, 4], g) padding: SAME", "window size 0 is out of range"},
  {"MaxPool(x) padding: SAME", "requires attribute 'ksize'"},
  {"MaxPool(x) padding: SAME, ksize: 0", "ksize must be positive"},
  {"MaxPool(x) padding: SAME, ksize: []", "ksize must not be empty"},
  {"MaxPool(x) padding: VALID, ksize: 10", "exceeds the padded input"},
  {"MaxPool(x) padding: 2, ksize: 2", "contains only padding"},
  {"MaxPool(volume) padding: SAME, ksize: 2", "to have rank 4"},
  {"MaxPool3D(volume) padding: SAME, ksize: [2, 2]", "ksize must have 1, 3 or 5 values"},
  {"AvgPool(x) padding: SAME, ksize: [2, 1, 1, 1]", "ksize must be 1 along the batch"},
  {"AvgPool3D(volume) padding: SAME, ksize: 2, strides: [2, 1, 1, 1, 1]", "batch"},
  {"AvgPool(x) padding: VALID, ksize: [1, 1, 1, 2], strides: [1, 1, 1, 2]", "only max pooling works across channels"},
  {"MaxPool(x) padding: VALID, ksize: [1, 1, 1, 4], strides: [1, 1, 1, 4]", "divide the channel count"},
  {"MaxPool(x) padding: VALID, ksize: [1, 1, 1, 3]", "must equal the stride"},
  {"MaxPool(x) padding: VALID, ksize: 1, strides: [1, 1, 1, 2]", "1 along the channel"},
  {"MaxPool(x) padding: SAME, ksize: [1, 2, 2, 1], strides: [1, 2, 2, 1], data_format: NCHW", "channels or spatial axes"},
  {"MaxPool3D(volume) padding: SAME, ksize: [1, 2, 1, 1, 2], strides: [1, 1, 1, 1, 2]", "channels or spatial axes"},
  {"MaxPoolGrad(x, x, g) padding: SAME, ksize: 3", "'g' to have shape [2, 8, 8, 6]"},
  {"MaxPoolGrad(x, x, x) padding: SAME, ksize: [2, 1, 1, 1]", "batch"},
  {"AvgPoolGrad([2, 8, 8, 6], x) padding: VALID, ksize: 2", "'x' to have shape [2, 7, 7, 6]"},
  {"AvgPoolGrad([8, 8], x) padding: SAME, ksize: 2", "[4]"},
  {"ResizeBilinear(x, [0, 4])", "must be positive"},
  {"ResizeBilinear(x, [4, 4, 4])", "[2]"},
  {"ResizeNearestNeighbor(x, [3000000, 3000000])", "exceeds the limit"},
  {"ResizeBilinear(x, [4, 4]) align_corners: true, half_pixel_centers: true", "cannot both be true"},

  // ---- Normalization ----
  {"LRN(x) depth_radius: -2", "depth_radius must be non-negative, got -2"},
  {"LRN(x) data_format: NCHW", "unknown key 'data_format'"},
  {"LRNGrad(g, x, x)", "to have shape"},
  {"FusedBatchNormV3(x, c, c, c, c)", "requires attribute 'is_training'"},
  {"FusedBatchNorm(x, c, c, c, c) epsilon: 0.1", "requires attribute 'is_training'"},
  {"FusedBatchNormGradV3(x, x, c, c, c, c)", "requires attribute 'is_training'"},
  {"FusedBatchNormV3(g, c, c, c, c) is_training: false", "'c' to have shape [4], got [6]"},
  {"FusedBatchNormV3(x, c, c, [], []) is_training: false", "to have shape [6]"},
  {"Softmax(scalar)", "got shape []"},

  // ---- Arithmetic and shapes ----
  {"AddV2(x, g)", "cannot broadcast shape [2, 8, 8, 6] of 'x' with shape [2, 8, 8, 4] of 'g'"},
  {"Mul(matrix, none)", "cannot broadcast"},
  {"AddN(x, x, c)", "'c' to have shape"},
  {"ReluGrad(x, c)", "'c' to have shape"},
  {"BiasAdd(x, c) data_format: NCHW", "'c' to have shape [8]"},
  {"MatMul(matrix, matrix)", "equal inner dimensions, got 'matrix' of shape [3, 4]"},
  {"MatMul(x, matrix)", "'x' to have rank 2"},
  {"SparseSoftmaxCrossEntropyWithLogits(matrix, [0, 1])", "to have shape [3]"},
  {"SparseSoftmaxCrossEntropyWithLogits(matrix, [0, 4, 1])", "labels[1] = 4 is out of range [0, 4)"},
  {"SparseSoftmaxCrossEntropyWithLogits(matrix, [0, 1, -1])", "labels[2] = -1 is out of range [0, 4)"},
  {"SparseSoftmaxCrossEntropyWithLogits(matrix, matrix)", "expected int32, int64, uint8 or int8"},
  {"Reshape(x, [5, -1])", "cannot reshape 'x' of shape [2, 8, 8, 6] to [5, -1]"},
  {"Reshape(x, [-1, -1])", "cannot reshape"},
  {"Reshape(x, [0, -1])", "cannot reshape"},
  {"Reshape(x, [4294967296, 4294967296, -1])", "cannot reshape"},
  {"Reshape(scalar, [1, 1, 1, 1, 1, 1, 1, 1, 1])", "at most 8"},
  {"Mean(x, [4])", "axis 4 is out of range [-4, 4)"},
  {"Sum(x, [1, -3])", "duplicate axis 1"},
  {"ArgMax(none, 1)", "empty"},
  {"ArgMax(x, [0, 1])", "one element"},
  {"Squeeze(x) axis: 1", "expects axis 1 to have size 1"},
  {"ExpandDims(matrix, 3)", "axis 3 is out of range [-3, 3)"},
  {"Transpose(x, [0, 1, 1, 2])", "expects a permutation of 4 axes"},
  {"Transpose(x, [1, 0])", "expects a permutation of 4 axes"},
  {"Pad(matrix, [[0, -1], [0, 0]])", "paddings[0][1] = -1 is out of range"},
  {"Pad(x, [[1, 1], [1, 1]])", "[4, 2]"},
  {"Pad(matrix, [[0, 3000000000], [3000000000, 0]])", "exceeds the limit"},
  {"Slice(matrix, [1, 1], [3, 1])", "is out of bounds for shape [3, 4]"},
  {"Slice(matrix, [-1, 0], [1, 1])", "is out of bounds"},
  {"Split(1, matrix) num_split: 3", "is not divisible by num_split = 3"},
  {"Split(1, matrix) num_split: 0", "outputs"},
  {"Split(matrix, 1) num_split: 2", "expected int32, int64, uint8 or int8"},
  {"ConcatV2(x, g, 1)", "'g' to have shape"},
  {"ConcatV2(x, matrix, 0)", "'matrix' to have shape"},
  {"ConcatV2(c, labels, 0)", "'labels': expected float32, got int64"},
  {"ConcatV2(scalar, scalar, 0)", "axis 0 is out of range"},
  {"GatherV2(matrix, [0, 3], 0)", "indices[1] = 3 is out of range [-3, 3) for axis 0 of input 'matrix'"},
  {"GatherV2(none, [0], 1)", "indices[0] = 0 is out of range [0, 0) for axis 1"},
  {"BatchMatMulV2(x, volume) adj_y: true", "cannot broadcast"},
  {"BatchMatMulV2(x, c)", "rank 2 or higher"},
  {"LayerNorm(g, c, c)", "'c' to have shape [4]"},
  {"Cast(x)", "requires attribute 'DstT'"},
  {"Cast(x) DstT: float16", "DstT must be float32, int32, int64, uint8, int8 or bool"},
};
// clang-format on

static int find_line_number(const char *text, const char *substring) {
  int line = 1;
  for (const char *end = strstr(text, substring); text < end; text++) line += *text == '\n';
  return line;
}

TEST(test_infer_invalid_node_reports_location_and_cause) {
  for (int i = 0; i < COUNT_OF(invalid_nodes); i++) {
    const char *graph = build_graph_text(format_text(SOURCES "bad = %s", invalid_nodes[i].node));
    const char *message = get_graph_error(graph, nullptr);
    const char *location =
        format_text("graph.yaml:%d: node 'bad': ", find_line_number(graph, "name: bad"));
    if (!message || !strstr(message, location) || !strstr(message, invalid_nodes[i].cause))
      fail_msg("%s returned \"%s\"", invalid_nodes[i].node, message ? message : "no error");
  }
}

// Just under the tensor size limit, and larger than the memory of any test machine.
#define HUGE_PAD "bad = Pad(x, [[0, 520000], [0, 520000]]);"

TEST(test_plan_tensor_larger_than_memory_names_node) {
  static const char *const graphs[] = {
      "x [2, 2];" HUGE_PAD,
      "x [2, 2];" HUGE_PAD "t = Transpose(bad, [1, 0]); y = AddV2(t, bad); z = Sum(y, 0)",
      "const x [2, 2] value: 1;" HUGE_PAD "y = Sum(bad, 0)"};
  for (int i = 0; i < COUNT_OF(graphs); i++)
    assert_rejected(build_graph_text(graphs[i]), "node 'bad': out of memory");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_infer_invalid_node_reports_location_and_cause),
      cmocka_unit_test(test_plan_tensor_larger_than_memory_names_node)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
