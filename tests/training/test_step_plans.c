// Tests the plans of training steps. Each step must match the reference gradients with and without
// the optional passes.
#include <string.h>

#include "runtime/support/integer_math.h"
#include "tests/support/test_case.h"

// Checks a training step in several configurations. The returned test case has the plan of the last
// one, which prefers `kernel` and has the default passes and layouts.
static test_case *create_checked_step(const char *statements, const char *kernel) {
  const fixture_options configurations[] = {
      {{.passes = "none"}},
      {{.layout = WEFT_LAYOUT_BLOCKED}, .threads = 2, .isa = "avx2"},
      {{.prefer_kernel = kernel}, .threads = 3, .isa = "generic"},
      {{.prefer_kernel = kernel}, .threads = 2}};
  test_case *step = test_case_create(statements);
  for (int i = 0; i < COUNT_OF(configurations); i++) test_case_check_step(step, configurations[i]);
  return step;
}

static void assert_not_contains(const char *text, const char *substring) {
  if (strstr(text, substring)) fail_msg("unexpected substring '%s' in:\n%s", substring, text);
}

#define LOSS_OF(result, axes) "weighted = Mul(" result ", g); loss = Sum(weighted, " axes ");"
#define IMAGE_LOSS(result) LOSS_OF(result, "[0, 1, 2, 3]")
#define NORM(name, x) \
  name " = FusedBatchNormV3(" x ", scale, offset, zeros, zeros) is_training: true;"

TEST(test_train_plan_residual_blocks_fuse_batch_norms_and_recompute_cheap_nodes) {
  test_case *step = create_checked_step(
      "x [3, 6, 5, 4]; g [3, 6, 5, 24]; var widen [1, 1, 4, 24]; var w [3, 3, 24, 24];"
      "var scale [24] ~ mean: 1.5; var offset [24]; const zeros [24] ~ spread: 0;"
      "c1 = Conv2D(x, widen) padding: SAME;" NORM("n1", "c1") "r1 = Relu6(n1);"
      "c2 = Conv2D(r1, w) padding: SAME;" NORM("n2", "c2") "s2 = AddV2(n2, r1); r2 = Relu(s2);"
      "c3 = Conv2D(r2, w) padding: SAME;" NORM("n3", "c3") "s3 = AddV2(r2, n3); r3 = Relu(s3);"
      IMAGE_LOSS("r3") "d = Gradients(loss, widen, w, scale, offset);", nullptr);
  static const char *const expected_labels[] = {
      "NormalizeBatch+add+Relu", "NormalizeBatchSums+Relu6Grad", "Conv2DBackpropInput+add",
      "n2/NormalizeBatch_", "c1/Conv2D "};
  for (int i = 0; i < COUNT_OF(expected_labels); i++)
    assert_contains(step->plan, expected_labels[i]);
  assert_not_contains(step->plan, " ReluGrad");
  assert_not_contains(step->plan, "c2/Conv2D ");
  test_case_destroy(step);
}

// Large enough for several blocks on each thread.
TEST(test_train_step_batch_norms_between_convolutions_match_reference) {
  for (int is_channels_first = 0; is_channels_first < 2; is_channels_first++) {
    const char *format = is_channels_first ? "data_format: NCHW" : "data_format: NHWC";
    test_case *step = create_checked_step(
        format_text(
            "x %s; g %s; var w [3, 3, 5, 37]; var v [1, 1, 37, 37]; const b [37] ~ mean: 5;"
            "var scale [37] ~ mean: 1.5; var offset [37]; const zeros [37] ~ spread: 0;"
            "c1 = Conv2D(x, w) padding: SAME, strides: 2, kernel: direct, %s; b1 = BiasAdd(c1, "
            "b) %s;"
            "n1 = FusedBatchNormV3(b1, scale, offset, zeros, zeros) is_training: true, %s;"
            "r1 = Relu(n1); c2 = Conv2D(r1, v) padding: SAME, %s;"
            "n2 = FusedBatchNormV3(c2, scale, offset, zeros, zeros) is_training: true, %s;"
            "c3 = Conv2D(n2, v) padding: SAME, %s;" IMAGE_LOSS(
                "c3") "d = Gradients(loss, w, v, scale, offset);",
            is_channels_first ? "[3, 5, 37, 35]" : "[3, 37, 35, 5]",
            is_channels_first ? "[3, 37, 19, 18]" : "[3, 19, 18, 37]", format, format, format,
            format, format, format),
        nullptr);
    test_case_destroy(step);
  }
}

TEST(test_recompute_fused_convolution_keeps_bias_and_clamp) {
  test_case *step = create_checked_step(
      "x [2, 6, 6, 2]; g [2, 6, 6, 16]; var widen [1, 1, 2, 16]; var b [16]; var w [3, 3, 16, 16];"
      "c1 = Conv2D(x, widen) padding: SAME; biased = BiasAdd(c1, b); r1 = Relu(biased);"
      "c2 = Conv2D(r1, w) padding: SAME; r2 = Relu(c2); c3 = Conv2D(r2, w) padding: SAME;"
      "r3 = Relu(c3);" IMAGE_LOSS("r3") "d = Gradients(loss, widen, b, w);",
      nullptr);
  assert_contains(step->plan, "c1/Conv2D ");
  test_case_destroy(step);
}

TEST(test_train_plan_bias_gradient_fuses_into_filter_gradient) {
  static const char *const layers[] = {
      "x [2, 7, 7, 16]; g [2, 7, 7, 19]; var w [3, 3, 16, 19]; var b [19];"
      "c = Conv2D(x, w) padding: SAME; y = BiasAdd(c, b);" IMAGE_LOSS("y"),
      "x [1, 5, 6, 6]; g [1, 5, 3, 3]; var w [2, 2, 5, 5]; var b [5, 1, 1];"
      "c = Conv2D(x, w) padding: VALID, strides: 2, data_format: NCHW; y = Add(b, c);" IMAGE_LOSS(
          "y"),
      "x [2, 4, 4, 9]; g [2, 4, 4, 9]; var w [3, 3, 9, 1]; var b [9];"
      "c = DepthwiseConv2dNative(x, w) padding: SAME; y = BiasAdd(c, b);" IMAGE_LOSS("y"),
      "x [1, 3, 4, 4, 8]; g [1, 3, 4, 4, 8]; var w [3, 3, 3, 8, 8]; var b [8];"
      "c = Conv3D(x, w) padding: SAME; y = BiasAdd(c, b);" LOSS_OF("y", "[0, 1, 2, 3, 4]"),
  };
  for (int i = 0; i < COUNT_OF(layers); i++) {
    test_case *step =
        create_checked_step(format_text("%s d = Gradients(loss, w, b);", layers[i]), "winograd");
    assert_not_contains(step->plan, "y/Sum ");
    test_case_destroy(step);
  }
}

TEST(test_filter_gradient_unfusable_reductions_match_reference) {
  static const char *const graphs[] = {
      "s = Sum(g, [0, 1, 3]); dw = Conv2DBackpropFilter(x, [1, 1, 4, 4], g) padding: SAME;",
      "s = Mean(g, [0, 1, 2]); dw = Conv2DBackpropFilter(x, [1, 1, 4, 4], g) padding: SAME;",
      ("s = BiasAddGrad(g); z = Mul(x, s); dw = Conv2DBackpropFilter(z, [1, 1, 4, 4], g) padding: "
       "SAME;")};
  for (int i = 0; i < COUNT_OF(graphs); i++)
    assert_matches_reference(
        format_text("x [2, 4, 4, 4]; g [2, 4, 4, 4]; %s return s, dw;", graphs[i]));
}

TEST(test_train_plan_relu_before_max_pool_masks_pooled_gradient) {
  test_case *step = create_checked_step(
      "x [2, 9, 9, 3]; g [2, 2, 2, 16]; var w [3, 3, 3, 16]; var v [1, 1, 16, 16];"
      "c1 = Conv2D(x, w) padding: SAME; r1 = Relu(c1); n = LRN(r1) depth_radius: 2, beta: 0.75;"
      "p1 = MaxPool(n) ksize: 3, strides: 2, padding: VALID;"
      "c2 = Conv2D(p1, v) padding: SAME; r2 = Relu(c2);"
      "p2 = MaxPool(r2) ksize: 2, strides: 2, padding: VALID;" IMAGE_LOSS(
          "p2") "d = Gradients(loss, w, v);",
      nullptr);
  assert_true(strstr(step->plan, "r2/ReluGrad") < strstr(step->plan, "p2/MaxPoolGrad"));
  assert_contains(step->plan, "r2/ReluGrad");
  test_case_destroy(step);
}

static const char *format_matrix_shape(int rows, int columns, bool transposed) {
  return format_text("[%d, %d]", transposed ? columns : rows, transposed ? rows : columns);
}

// The sizes cross the kernel's block boundaries in m, n and k.
TEST(test_train_plan_dense_layers_use_unpacked_weights) {
  static const int sizes[][3] = {{1, 7, 5}, {5, 2100, 13}, {70, 75, 71}, {17, 18, 2060}};
  for (int i = 0; i < 4 * COUNT_OF(sizes); i++) {
    int batch = sizes[i / 4][0], input_size = sizes[i / 4][1], output_size = sizes[i / 4][2];
    test_case *step = create_checked_step(
        format_text("x %s; g [%d, %d]; var shift [1]; var w %s; var b [%d]; a = Add(x, shift);"
                    "y = MatMul(a, w) transpose_a: %s, transpose_b: %s;"
                    "biased = BiasAdd(y, b); added = Add(biased, g); r = Relu6(added);" LOSS_OF(
                        "r", "[0, 1]") "d = Gradients(loss, shift, w, b);",
                    format_matrix_shape(batch, input_size, i & 1), batch, output_size,
                    format_matrix_shape(input_size, output_size, i & 2), output_size,
                    i & 1 ? "true" : "false", i & 2 ? "true" : "false"),
        i % 3 ? "dense:unpacked" : "dense:update");
    assert_contains(step->plan, i % 3 ? "dense:unpacked" : "dense:update");
    test_case_destroy(step);
  }
}

TEST(test_fused_update_shared_variable_runs_after_all_consumers) {
  static const char *const matmuls[] = {"h = MatMul(w, x); y = MatMul(v, h);",
                                        "wv = MatMul(w, v); y = MatMul(x, wv);",
                                        ("flat = Reshape(v, [64]); view = Reshape(flat, [8, 8]); "
                                         "wv = MatMul(view, w); y = Mul(x, wv);"),
                                        "h = MatMul(x, w); k = MatMul(h, v); y = MatMul(k, w);"};
  for (int i = 0; i < COUNT_OF(matmuls); i++) {
    test_case_destroy(create_checked_step(
        format_text("x [8, 8]; g [8, 8]; var w [8, 8]; var v [8, 8]; %s" LOSS_OF(
                        "y", "[0, 1]") "d = Gradients(loss, w, v);",
                    matmuls[i]),
        "dense:update"));
  }
}

TEST(test_plan_notes_fusion_and_workspace_decisions_state_reason) {
  static const char *const rows[][2] = {
      {"y = Mul(c, b);", "'y' is folded into the weights"},
      {"y = Mul(c, b); return y, c;",
       "'y' is not folded into the weights: the intermediate result has other uses"},
      {"y = Relu(c);", "fuses 'y'"},
      {"y = Relu(c); return y, c;", "does not fuse 'y': the intermediate result is a graph output"},
      {"r = Relu(c); y = Add(r, c);", "the intermediate result has other consumers"},
      {"r = Relu(c); y = Add(r, x);", "does not fuse 'y': no post-op can follow the activation"},
      {"p = MaxPool(c) ksize: 2, padding: SAME; y = MaxPoolGrad(c, p, x) ksize: 3, padding: SAME;",
       "has no workspace: 'p' has different attributes"},
      {"huge [64, 256, 256, 96]; n = LRN(huge); y = LRNGrad(huge, huge, n);",
       "has no workspace: at this size"},
  };
  for (int i = 0; i < COUNT_OF(rows); i++) {
    fixture run = fixture_open(
        build_graph_text(format_text("x [1, 4, 4, 8]; const w [1, 1, 8, 8]; const b [8];"
                                     "c = Conv2D(x, w) padding: SAME; %s",
                                     rows[i][0])),
        nullptr);
    const char *plan;
    assert_ok(weft_session_plan(run.session, WEFT_PLAN_JSON, &plan));
    assert_contains(plan, rows[i][1]);
    fixture_close(&run);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_train_plan_residual_blocks_fuse_batch_norms_and_recompute_cheap_nodes),
      cmocka_unit_test(test_train_step_batch_norms_between_convolutions_match_reference),
      cmocka_unit_test(test_recompute_fused_convolution_keeps_bias_and_clamp),
      cmocka_unit_test(test_train_plan_bias_gradient_fuses_into_filter_gradient),
      cmocka_unit_test(test_filter_gradient_unfusable_reductions_match_reference),
      cmocka_unit_test(test_train_plan_relu_before_max_pool_masks_pooled_gradient),
      cmocka_unit_test(test_train_plan_dense_layers_use_unpacked_weights),
      cmocka_unit_test(test_fused_update_shared_variable_runs_after_all_consumers),
      cmocka_unit_test(test_plan_notes_fusion_and_workspace_decisions_state_reason),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
