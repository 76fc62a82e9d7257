// `weft run --top` applies a softmax to logits, and to nothing else.
#include "tests/import/onnx_text.h"

// The input is [0.25, 0.75, 0], which could be mistaken for probabilities.
#define SOFTMAX_OF_X "[0]\n   48.1%  1\n   29.2%  0\n"
#define SIGMOID_OF_X "[0]\n   67.9%  1\n   56.2%  0\n"

static void assert_top(const char *graph, const char *expected) {
  weft_tensor x = {"x", WEFT_FLOAT32, {2, {1, 3}}, (float[]){0.25F, 0.75F, 0}};
  const char *inputs = write_temporary_tensors("inputs.safetensors", &x, 1);
  assert_string_equal(
      get_checked_output(run_shell("$WEFT run %s --inputs %s --top 2", graph, inputs)), expected);
}

// Checks the graph, and the plan that `weft plan` stores for it.
static void assert_yaml_top(const char *nodes, const char *expected) {
  const char *graph = write_temporary_text(
      "graph.yaml",
      format_text("weft: 1\ninputs: {x: {shape: [1, 3]}}\nnodes: [%s]\noutputs: [y]\n", nodes));
  assert_top(graph, expected);
  const char *plan = write_temporary_text(
      "plan.yaml", get_checked_output(run_shell("$WEFT plan %s --format yaml", graph)));
  assert_top(plan, expected);
}

static void assert_onnx_top(const char *body, const char *expected) {
  assert_top(onnx_file("model.onnx", format_text("in x 1,3\n%s\nout y", body)), expected);
}

TEST(test_top_sigmoid_output_is_unchanged) {
  assert_yaml_top("{name: y, op: Sigmoid, inputs: [x]}", SIGMOID_OF_X);
  assert_yaml_top(
      "{name: p, op: Sigmoid, inputs: [x]}, {name: q, op: Reshape, inputs: [p, [1, 3, 1, 1]]},"
      "{name: y, op: Identity, inputs: [q]}",
      SIGMOID_OF_X);
  assert_onnx_top("Sigmoid x y", SIGMOID_OF_X);
  assert_onnx_top("Sigmoid x p\nints s 3 1,3,1\nReshape p,s q\nFlatten q r\nIdentity r y",
                  SIGMOID_OF_X);
  assert_onnx_top("HardSigmoid x y alpha=0.2 beta=0.5", "[0]\n   65.0%  1\n   55.0%  0\n");
}

TEST(test_top_softmax_output_is_unchanged) {
  assert_yaml_top("{name: y, op: Softmax, inputs: [x]}", SOFTMAX_OF_X);
  assert_onnx_top("ints s 4 1,3,1,1\nReshape x,s q\nSoftmax q y axis=1", SOFTMAX_OF_X);
  // Without its last class, the row no longer sums to 1.
  assert_yaml_top(
      "{name: p, op: Softmax, inputs: [x]}, {name: y, op: Slice, inputs: [p, [0, 0], [1, 2]]}",
      SOFTMAX_OF_X);
}

TEST(test_top_combined_probabilities_are_unchanged) {
  assert_onnx_top("Sigmoid x p\nMean p,p,p y", SIGMOID_OF_X);
  assert_onnx_top("Sigmoid x p\nfloats one - 1\nSub one,p q\nConcat p,q y axis=1", SIGMOID_OF_X);
  assert_onnx_top("Sigmoid x p\nfloats low - 0\nfloats high - 0.6\nClip p,low,high y",
                  "[0]\n   60.0%  1\n   56.2%  0\n");
  assert_onnx_top("ints s 4 1,3,1,1\nReshape x,s q\nSigmoid q p\nGlobalAveragePool p y",
                  SIGMOID_OF_X);
}

TEST(test_top_decomposed_softmax_is_unchanged) {
  assert_onnx_top("Exp x e\nints axes 1 1\nReduceSum e,axes s\nDiv e,s y", SOFTMAX_OF_X);
  assert_onnx_top("LogSoftmax x l\nExp l y", SOFTMAX_OF_X);
}

TEST(test_top_logits_that_sum_to_one_get_softmax) {
  assert_yaml_top("{name: y, op: Relu, inputs: [x]}", SOFTMAX_OF_X);
  assert_onnx_top("floats w 3,3 1,0,0,0\nMatMul x,w y", SOFTMAX_OF_X);
  // A bias after a hidden Sigmoid, which gives [0.25, 0.75, 0] again.
  assert_yaml_top(
      "{name: p, op: Sigmoid, inputs: [x]},"
      "{name: y, op: BiasAdd, inputs: [p, [-0.312176, 0.070821, -0.5]]}",
      SOFTMAX_OF_X);
}

TEST(test_top_log_probabilities_get_softmax) { assert_onnx_top("LogSoftmax x y", SOFTMAX_OF_X); }

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_top_sigmoid_output_is_unchanged),
      cmocka_unit_test(test_top_softmax_output_is_unchanged),
      cmocka_unit_test(test_top_combined_probabilities_are_unchanged),
      cmocka_unit_test(test_top_decomposed_softmax_is_unchanged),
      cmocka_unit_test(test_top_logits_that_sum_to_one_get_softmax),
      cmocka_unit_test(test_top_log_probabilities_get_softmax),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
