// End-to-end tests of the passes: each plans a graph and checks the resulting nodes.
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/support/integer_math.h"
#include "runtime/weft_train.h"
#include "tests/support/test_case.h"

static const char *get_string_field(const json_t *node, const char *key) {
  return json_string_value(json_object_get(node, key));
}

static bool is_op(const json_t *node, const char *op) {
  return strcmp(get_string_field(node, "op"), op) == 0;
}

#define EACH_NODE(node, plan) \
  for (size_t node_index = 0; \
       ((node) = json_array_get(json_object_get(plan, "nodes"), node_index)); node_index++)

static int count_op(const json_t *plan, const char *op) {
  int count = 0;
  const json_t *node;
  EACH_NODE(node, plan) count += is_op(node, op);
  return count;
}

static json_t *get_plan_and_close(fixture run) {
  json_t *plan = fixture_get_plan(&run);
  fixture_close(&run);
  return plan;
}

static json_t *plan_statements(const char *statements, weft_model_options options) {
  return get_plan_and_close(
      fixture_open(build_graph_text(statements), &(fixture_options){options}));
}

// ---- Rewrites ----

static int compare_strings(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// Returns the plan's ops in alphabetical order, omitting conversions, packing and views. "+"
// precedes a post-op, and "<" the producer of the op's workspace.
static const char *format_ops(const json_t *plan) {
  const char *labels[32], *text = "";
  int count = 0;
  const json_t *node;
  EACH_NODE(node, plan) {
    if (is_op(node, "Convert") || is_op(node, "PackFilter") || is_op(node, "Reshape")) continue;
    const char *label = get_string_field(node, "op");
    const json_t *fused = json_object_get(node, "fused");
    for (size_t i = 0; i < json_array_size(fused); i++)
      label = format_text("%s+%s", label, json_string_value(json_array_get(fused, i)));
    assert_true(count < COUNT_OF(labels));
    labels[count++] = get_string_field(node, "workspace")
                          ? format_text("%s<%s", label, get_string_field(node, "workspace"))
                          : label;
  }
  qsort(labels, count, sizeof *labels, compare_strings);
  for (int i = 0; i < count; i++) text = format_text("%s%s%s", text, i ? " " : "", labels[i]);
  return text;
}

#define SOURCES                                                                        \
  "x [2, 6, 6, 16]; z [2, 6, 6, 16]; volume [1, 4, 4, 4, 16]; const w [3, 3, 16, 16];" \
  "const b [16]; const v [16] ~ mean: 1.5;"
#define CONV "c = Conv2D(x, w) padding: SAME;"
#define NORM "n = FusedBatchNormV3(c, b, b, b, v) is_training: false;"
#define WINDOW "ksize: 3, padding: SAME;"
#define PADDED "p = Pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]]);"

// clang-format off
static const struct {
  const char *graph, *expected_ops, *passes;
} rewrites[] = {
  // Folding.
  {CONV NORM, "Conv2D+bias"},
  {CONV NORM, "Conv2D Normalize", "none"},
  {CONV NORM "s = Mul(v, n); t = Sub(s, 2); u = Identity(t); y = BiasAdd(u, b)", "Conv2D+bias", "fold"},
  {"c = Conv2DBackpropInput([2, 12, 12, 16], w, x) strides: 2, padding: SAME;" NORM, "Conv2DBackpropInput+bias"},
  {"const d [3, 3, 16, 1]; c = DepthwiseConv2dNative(x, d) padding: SAME;" NORM, "DepthwiseConv2dNative+bias"},
  {"a [5, 7]; const m [16, 7]; c = MatMul(a, m) transpose_b: true;" NORM "y = Relu(n)", "MatMul+bias+Relu"},
  {"root = Sqrt(v); scale = Mul(root, b); y = Mul(x, scale)", "Mul"},
  {"fed [3, 3, 16, 16]; c = Conv2D(x, fed) padding: SAME;" NORM, "Conv2D Normalize"},
  {CONV NORM "return c, n", "Conv2D Normalize"},

  // Fusion.
  {CONV "s = BiasAdd(c, b); a = AddV2(z, s); y = Relu(a)", "Conv2D+bias+add+Relu"},
  {CONV "s = BiasAdd(c, b); a = AddV2(z, s); y = Relu(a)", "AddV2 BiasAdd Conv2D Relu", "none"},
  {CONV "fed [16]; s = BiasAdd(c, fed); y = Relu6(s)", "Conv2D+bias+Relu6"},
  {CONV "d = Conv2D(z, w) padding: SAME; y = Add(c, d)", "Conv2D Conv2D+add"},
  {CONV "r = Relu(c); y = AddV2(r, z)", "AddV2 Conv2D+Relu"},
  {CONV "r = Relu(c); y = Mul(r, c)", "Conv2D Mul Relu"},
  {PADDED "y = Conv2D(p, w) padding: 1", "Conv2D"},
  {PADDED "y = MaxPool(p) " WINDOW, "MaxPool Pad"},
  {"p = Pad(x, [[1, 0], [1, 1], [0, 0], [0, 0]]); y = Conv2D(p, w) padding: 1", "Conv2D Pad"},
  {"n = FusedBatchNormV3(x, b, b, b, v) is_training: true; a = AddV2(n, z); y = Relu(a)", "Moments NormalizeBatch+add+Relu"},
  {CONV "n = FusedBatchNormV3(c, b, b, b, v) is_training: true, exponential_avg_factor: 0.1; return c, n, n:1, n:2", "Conv2D Moments NormalizeBatch"},
  {CONV "n = FusedBatchNormV3(c, b, b, b, v) is_training: true; o = FusedBatchNormV3(c, v, b, b, v) is_training: true; y = Mul(n, o)", "Conv2D Moments Moments Mul NormalizeBatch NormalizeBatch"},
  {CONV "m = Mean(c, [0, 1, 2]); n = FusedBatchNormV3(c, b, b, m, v) is_training: true, exponential_avg_factor: 0.1; return n, n:1", "Conv2D Mean Moments NormalizeBatch"},
  {"f = Conv2DBackpropFilter(x, [3, 3, 16, 16], z) padding: SAME; s = BiasAddGrad(x); return f, s", "Conv2DBackpropFilter Sum"},
  {"f = Conv2DBackpropFilter(x, [3, 3, 16, 16], z) padding: SAME; s = BiasAddGrad(z); return f, s", "Conv2DBackpropFilter+dbias"},
  {CONV "s = BiasAdd(c, b); y = Tanh(s); d = Gradients(y, w, b); return d, d:1", "Conv2D+bias Conv2DBackpropFilter+dbias Tanh TanhGrad"},

  // Pruning.
  {CONV "idle = Tanh(c); unread = LRN(z); y = Relu(c)", "Conv2D+Relu"},
  {CONV "y = Mul(c, z); d = Gradients(y, x, w)", "Conv2DBackpropInput Mul"},
  {CONV "s = Shape(c); r = Reshape(z, s); y = Neg(r)", "Neg"},

  // Workspaces.
  {"p = MaxPool(x) " WINDOW "d = MaxPoolGrad(x, p, z) ksize: [1, 3, 3, 1], padding: 1", "MaxPool MaxPoolGrad<p"},
  {"p = MaxPool(x) " WINDOW "d = MaxPoolGrad(x, p, z) " WINDOW, "MaxPool MaxPoolGrad", "none"},
  {"p = MaxPool(x) " WINDOW "d = MaxPoolGrad(z, p, z) " WINDOW, "MaxPool MaxPoolGrad"},
  {"p = MaxPool(x) " WINDOW "d = MaxPoolGrad(x, p, z) ksize: 2, padding: SAME", "MaxPool MaxPoolGrad"},
  {"p = MaxPool(x) " WINDOW "d = Gradients(p, x); e = MaxPoolGrad(x, p, z) " WINDOW "return d, e", "MaxPool MaxPoolGrad<p MaxPoolGrad<p"},
  {"p = MaxPool3D(volume) " WINDOW "d = Gradients(p, volume)", "MaxPool3D MaxPool3DGrad<p"},
  {"d = MaxPool3DGrad(volume, volume, volume) " WINDOW, "MaxPool3DGrad"},
  {"p = LRN(x); d = LRNGrad(z, x, p)", "LRN LRNGrad<p"},
  {"p = LRN(x) alpha: 0.5; q = LRN(x); d = LRNGrad(z, x, q); return p, d", "LRN LRN LRNGrad<q"},
  {"p = LRN(x); same = Maximum(p, p); d = LRNGrad(z, x, same)", "LRN LRNGrad Maximum"},
};
// clang-format on

TEST(test_rewrites_give_expected_ops_and_match_reference) {
  for (int i = 0; i < COUNT_OF(rewrites); i++) {
    test_case *graph = test_case_create(format_text(SOURCES "%s", rewrites[i].graph));
    fixture_options options = {{.passes = rewrites[i].passes}};
    json_t *plan = get_plan_and_close(test_case_open(graph, options));
    if (strcmp(format_ops(plan), rewrites[i].expected_ops) != 0)
      fail_msg("%s\nbecame %s, not %s", rewrites[i].graph, format_ops(plan),
               rewrites[i].expected_ops);
    json_decref(plan);
    test_case_check_with_options(graph, options);
    test_case_destroy(graph);
  }
}

TEST(test_workspace_without_gradient_is_omitted) {
  json_t *plan = plan_statements(SOURCES "p = MaxPool(x) " WINDOW "q = MaxPool3D(volume) " WINDOW
                                         "n = LRN(p); unread = Gradients(n, x); return n, q",
                                 (weft_model_options){});
  assert_string_equal(format_ops(plan), "LRN MaxPool MaxPool3D");
  const json_t *node;
  EACH_NODE(node, plan) assert_int_equal(json_array_size(json_object_get(node, "layouts")), 1);
  json_decref(plan);
}

// ---- Layouts ----

// With a single block, a blocked layout would be the same as channels-last.
#define SEVERAL_BLOCKS "x [2, 6, 6, 32]; const b [32];"

static const weft_model_options blocked_options = {.layout = WEFT_LAYOUT_BLOCKED};

static bool is_blocked(const json_t *node) {
  const char *layout = json_string_value(json_array_get(json_object_get(node, "layouts"), 0));
  return layout[strlen(layout) - 1] == 'c' && strchr(layout, 'C');
}

TEST(test_convert_multiple_consumers_share_conversion) {
  json_t *plan = plan_statements(SEVERAL_BLOCKS
                                 "p = MaxPool(x) " WINDOW "q = AvgPool(x) " WINDOW
                                 "s = AddV2(p, q);"
                                 "n = LRN(s); a = Softmax(n); f = Reshape(n, [-1]); return a, f, n",
                                 blocked_options);
  const json_t *node;
  EACH_NODE(node, plan)
  if (is_op(node, "LRN") || is_op(node, "AddV2")) assert_true(is_blocked(node));
  assert_int_equal(count_op(plan, "Convert"), 2);  // of x, and of n
  json_decref(plan);
}

TEST(test_layout_broadcast_concat_slice_stay_blocked) {
  json_t *plan = plan_statements(
      SEVERAL_BLOCKS "a = MaxPool(x) " WINDOW
                     "m = Mul(a, b); j = ConcatV2(a, m, 3);"
                     "s = Slice(j, [0, 1, 1, 16], [2, 4, 4, 32]); r = ResizeBilinear(s, [5, 5]);"
                     "p = Pad(r, [[0, 0], [1, 0], [0, 0], [0, 0]]); y = AvgPool(p) " WINDOW,
      blocked_options);
  assert_int_equal(count_op(plan, "Convert"), 2);
  json_decref(plan);
}

static json_t *plan_file(const char *path, weft_model_options options) {
  return get_plan_and_close(fixture_open_file(path, &(fixture_options){options}));
}

TEST(test_layout_resnet50_stays_blocked) {
  json_t *plan = plan_file("graphs/resnet50.yaml", blocked_options);
  assert_true(count_op(plan, "Convert") <= 2);
  assert_int_equal(count_op(plan, "Conv2D"), 53);
  assert_int_equal(count_op(plan, "Normalize") + count_op(plan, "AddV2") + count_op(plan, "Relu"),
                   0);
  const json_t *node;
  EACH_NODE(node, plan)
  if (is_op(node, "Conv2D") || is_op(node, "MaxPool")) assert_true(is_blocked(node));
  json_decref(plan);
}

TEST(test_layout_shipped_graphs_use_no_reference_kernel) {
  glob_t graphs;
  assert_int_equal(glob("graphs/*.yaml", 0, nullptr, &graphs), 0);
  for (size_t i = 0; i < graphs.gl_pathc; i++) {
    bool is_training = strstr(graphs.gl_pathv[i], "_train");
    json_t *plan =
        plan_file(graphs.gl_pathv[i],
                  (weft_model_options){.train = is_training ? &(weft_train_options){} : nullptr});
    const json_t *node;
    EACH_NODE(node, plan) {
      if (strstr(get_string_field(node, "kernel"), "ref"))
        fail_msg("%s: '%s' runs on %s", graphs.gl_pathv[i], get_string_field(node, "name"),
                 get_string_field(node, "kernel"));
    }
    json_decref(plan);
  }
  globfree(&graphs);
}

TEST(test_layout_plain_strategy_selects_no_blocked_layout) {
  json_t *plan = plan_file("graphs/resnet18.yaml", (weft_model_options){.layout = WEFT_LAYOUT_PLAIN,
                                                                        .prefer_kernel = "onednn"});
  const json_t *node;
  EACH_NODE(node, plan) assert_false(is_blocked(node));
  json_decref(plan);
}

// ---- Memory ----

static json_int_t get_arena_bytes(const char *statements) {
  json_t *plan = plan_statements(statements, (weft_model_options){.prefer_kernel = "direct"});
  json_int_t bytes = json_integer_value(json_object_get(plan, "arena_bytes"));
  json_decref(plan);
  return bytes;
}

// Each tensor is a multiple of 1 MB, so scratch buffers are negligible.
#define LARGE "x [1, 128, 128, 16]; const w [1, 1, 16, 16];"
#define POOL "ksize: 2, padding: SAME;"

TEST(test_memory_aliasable_tensors_share_buffers) {
  static const struct {
    const char *graph;
    int megabytes;
  } cases[] = {
      {"a = Tanh(x); b = Neg(a); c = Reshape(b, [-1, 4]); y = Softmax(c)", 1},
      {"a = MaxPool(x) " POOL "b = MaxPool(a) " POOL "c = MaxPool(b) " POOL "y = MaxPool(c) " POOL,
       2},
      {"a = Conv2D(x, w) padding: 0; b = MaxPool(x) " POOL "y = ConcatV2(a, b, 3)", 2},
      {"a = Conv2D(x, w) padding: 0; b = Conv2D(a, w) padding: 0; j = ConcatV2(a, b, 3);"
       "c = AvgPool(b) " POOL "y = ConcatV2(c, j, 3)",
       3},
      {"a = Tanh(x); c = Conv2D(x, w) padding: 0; y = AddV2(c, a)", 1},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    json_int_t bytes = get_arena_bytes(format_text(LARGE "%s", cases[i].graph));
    if (bytes >> 20 > cases[i].megabytes) fail_msg("%s takes %lld bytes", cases[i].graph, bytes);
  }
}

// Without pruning, the fuse pass leaves a consumer of `offset` at the end of the graph.
TEST(test_schedule_update_runs_after_variable_consumers) {
  test_case *graph =
      test_case_create(SOURCES "var offset [16];" CONV
                               "n = FusedBatchNormV3(c, b, offset, b, v) is_training: false;"
                               "y = Tanh(n); d = Gradients(y, offset)");
  test_case_check_step(graph, (fixture_options){{.passes = "fuse"}});
  test_case_destroy(graph);
}

// ---- Repeatability ----

TEST(test_plan_repeated_loads_are_bit_identical) {
  test_case *graph =
      test_case_create(SOURCES CONV
                       "n = FusedBatchNormV3(c, b, b, b, v) is_training: true; r = Relu(n);"
                       "p = MaxPool(r) " WINDOW "m = Mul(p, z); d = Gradients(m, w)");
  fixture runs[3];
  json_t *plans[COUNT_OF(runs)];
  for (int i = 0; i < COUNT_OF(runs); i++) {
    runs[i] = test_case_open(graph, (fixture_options){.threads = 3});
    plans[i] = fixture_get_plan(&runs[i]);
    fixture_run(&runs[i]);
    assert_true(json_equal(plans[i], plans[0]));
    assert_memory_equal(fixture_get_output(&runs[i], "d").data,
                        fixture_get_output(&runs[0], "d").data, sizeof(float[3][3][16][16]));
  }
  for (int i = 0; i < COUNT_OF(runs); i++) {
    json_decref(plans[i]);
    fixture_close(&runs[i]);
  }
  test_case_destroy(graph);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_rewrites_give_expected_ops_and_match_reference),
      cmocka_unit_test(test_workspace_without_gradient_is_omitted),
      cmocka_unit_test(test_convert_multiple_consumers_share_conversion),
      cmocka_unit_test(test_layout_broadcast_concat_slice_stay_blocked),
      cmocka_unit_test(test_layout_resnet50_stays_blocked),
      cmocka_unit_test(test_layout_shipped_graphs_use_no_reference_kernel),
      cmocka_unit_test(test_layout_plain_strategy_selects_no_blocked_layout),
      cmocka_unit_test(test_memory_aliasable_tensors_share_buffers),
      cmocka_unit_test(test_schedule_update_runs_after_variable_consumers),
      cmocka_unit_test(test_plan_repeated_loads_are_bit_identical),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
