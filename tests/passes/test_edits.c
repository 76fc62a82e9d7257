// Tests pins in graph files, edited dumps, and dumps planned for another release or machine.
#include <string.h>

#include "runtime/support/integer_math.h"
#include "runtime/weft_train.h"
#include "tests/passes/dumps.h"
#include "tests/support/graph_builder.h"
#include "tests/support/runner.h"

static const fixture_options random_weights_options = {{.random_weights = true}};
static const fixture_options direct_options = {{.random_weights = true, .prefer_kernel = "direct"}};

static const char *build_network(const char *conv_keys, const char *relu_keys,
                                 const char *pool_keys) {
  return build_graph_text(format_text(
      "x [batch, 8, 8, 16]; const w [3, 3, 16, 16]; const b [16];"
      "conv = Conv2D(x, w) padding: SAME%s; biased = BiasAdd(conv, b); relu = Relu(biased) %s;"
      "pool = MaxPool(relu) ksize: 3, padding: SAME%s; soft = Softmax(pool); return soft, relu",
      conv_keys, relu_keys, pool_keys));
}

static const char *build_pool_gradient(const char *pool_keys, const char *gradient_keys) {
  return build_graph_text(format_text(
      "x [1, 4, 4, 16]; g [1, 2, 2, 16]; pool = MaxPool(x) ksize: 2, strides: 2, padding: VALID%s;"
      "back = MaxPoolGrad(x, pool, g) ksize: 2, strides: 2, padding: VALID%s; return back, pool",
      pool_keys, gradient_keys));
}

static void assert_same_results(const char *a, const char *b, const fixture_options *options) {
  run_results results[2];
  for (int i = 0; i < 2; i++) {
    fixture run = fixture_open(i ? b : a, options);
    bind_seeded_inputs(&run);
    results[i] = collect_results(&run);
    fixture_close(&run);
  }
  assert_null(find_mismatched_tensor(&results[0], &results[1], false));
  results_release(&results[0]);
  results_release(&results[1]);
}

static void assert_edit_rejected(const char *text, const char *expected_message) {
  assert_contains(get_graph_error(text, &random_weights_options), expected_message);
  fixture run = {};
  weft_status status =
      weft_model_load(get_shared_runtime(1, nullptr), write_temporary_text("edited.yaml", text),
                      &random_weights_options.model, &run.model);
  if (status == WEFT_OK) status = weft_session_create(run.model, &run.session);
  if (status == WEFT_OK) status = weft_session_prepare(run.session);
  assert_int_equal(status, WEFT_INVALID);
  fixture_close(&run);
}

// Returns the line of `node` in the final dump.
static const char *get_planned_node(const char *graph, const char *node,
                                    const fixture_options *options) {
  const char *line =
      strstr(get_dump_after(nullptr, graph, options), format_text("{name: %s,", node));
  assert_non_null(line);
  return format_text("%.*s", (int)strcspn(line, "\n"), line);
}

TEST(test_pins_kernel_and_layout_are_satisfied) {
  assert_contains(
      get_planned_node(build_network(", kernel: onednn", "", ""), "conv", &direct_options),
      "kernel: onednn");
  assert_contains(
      get_planned_node(build_network(", layout: nChw8c", "", ""), "conv", &random_weights_options),
      "layout: nChw8c");
  assert_contains(
      get_planned_node(build_network("", "", ", layout: blocked"), "pool", &random_weights_options),
      "layout: nChw");
  fixture_options plain = {{.random_weights = true, .layout = WEFT_LAYOUT_PLAIN}};
  assert_contains(get_planned_node(build_network("", "", ", layout: NCHW8C"), "pool", &plain),
                  "layout: nChw8c");
  assert_same_results(build_network(", layout: nChw8c", "", ", layout: nhwc"),
                      build_network("", "", ""), &random_weights_options);
}

TEST(test_pins_layout_survives_fusion) {
  assert_contains(
      get_planned_node(build_network("", "layout: nChw8c", ""), "conv", &random_weights_options),
      "layout: nChw8c");
}

TEST(test_pins_workspace_layout_applies_to_both_ops) {
  assert_contains(get_planned_node(build_pool_gradient(", layout: nChw8c", ""), "back", nullptr),
                  "layout: nChw8c");
  assert_edit_rejected(build_pool_gradient(", layout: nChw8c", ", layout: nhwc"),
                       "node 'back': kernel pool reads 'pool:1' as nhwc, but pool writes it as "
                       "nChw8c; a workspace is never converted");
}

TEST(test_pins_unsatisfiable_lists_supported_pins) {
  assert_edit_rejected(build_network("", "", ", layout: nchw"),
                       "node 'pool': no kernel satisfies the pins {layout: nchw}; supported: "
                       "{kernel: pool, layout: nhwc}");
  assert_edit_rejected(build_network(", kernel: winograd, layout: nChw8c", "", ""),
                       "{kernel: onednn, layout: nChw8c}");
  assert_edit_rejected(build_network(", kernel: 'winograd:99x99'", "", ""),
                       "no kernel satisfies the pins");
  assert_edit_rejected(build_network(", layout: [nhwc, nhwc]", "", ""),
                       "no kernel satisfies the pins");
  assert_edit_rejected(build_network(", layout: {a: b}", "", ""),
                       "layout must be a name or a list of names");
}

TEST(test_dump_keys_before_their_stage_are_rejected) {
  assert_edit_rejected(build_network(", fused: Relu", "", ""), "unknown key 'fused'");
  assert_edit_rejected(
      edit_text(get_dump_after("shapes", build_network("", "", ""), &random_weights_options),
                "name: conv", "op:", "fused: [Relu], op:"),
      "fused requires a plan of stage expanded or later");
}

TEST(test_dump_program_and_plugin_keys_are_rejected) {
  const char *dump = get_dump_after("fold", build_network("", "", ""), &random_weights_options);
  assert_edit_rejected(edit_text(dump, "plan:", "stage:", "program: 'false'\n  stage:"),
                       "unknown key 'program'");
  assert_edit_rejected(format_text("plugin: x.so\n%s", dump), "unknown key 'plugin'");
  assert_null(get_graph_error(edit_text(dump, "done:", "fold", "fold, ./x.so, program"),
                              &random_weights_options));
}

TEST(test_dump_edited_layout_requires_conversions) {
  const char *dump = get_dump_after("memory", build_network("", "", ""), &direct_options);
  const char *blocked = edit_text(dump, "name: pool,", "layout: nhwc", "layout: nChw8c");
  assert_edit_rejected(
      blocked,
      "node 'pool': kernel pool reads 'conv' as nChw8c, but its layout is nhwc; both ends "
      "of an edge must have one layout");
  const char *reconverted = edit_text(blocked, "plan:", "stage: placed", "stage: chosen");
  assert_contains(get_planned_node(reconverted, "pool", &random_weights_options),
                  "inputs: [conv/Convert], kernel: pool, layout: nChw8c");
  assert_same_results(reconverted, dump, &random_weights_options);

  const char *manually_converted = edit_text(blocked, "name: pool,", "[conv]", "[there]");
  manually_converted =
      edit_text(edit_text(manually_converted, "name: soft,", "[pool]", "[back]"), "nodes:", "\n",
                "\n- {name: there, op: Convert, inputs: [conv], layout: nChw8c}"
                "\n- {name: back, op: Convert, inputs: [pool], layout: plain}\n");
  assert_contains(get_planned_node(manually_converted, "soft", &random_weights_options),
                  "inputs: [back]");
  assert_same_results(manually_converted, dump, &random_weights_options);
  assert_edit_rejected(edit_text(manually_converted, "name: there", "nChw8c", "nchw"),
                       "reads 'there' as nChw8c, but its layout is nchw");
  assert_edit_rejected(edit_text(manually_converted, "outputs:", "soft,", "pool,"),
                       "outputs 'pool' as plain, but its layout is nChw8c");
}

TEST(test_dump_edited_kernel_is_selected) {
  const char *dump = get_dump_after("memory", build_network("", "", ""), &direct_options);
  const char *changed = edit_text(dump, "name: conv,", "kernel: direct", "kernel: winograd");
  assert_contains(get_planned_node(changed, "conv", &random_weights_options), "winograd:");
  assert_same_results(changed, dump, &random_weights_options);
  assert_edit_rejected(edit_text(dump, "name: conv,", "kernel: direct", "kernel: pool"),
                       "node 'conv': no kernel satisfies the pins {kernel: pool");
}

TEST(test_dump_invalid_post_ops_are_rejected) {
  const char *dump = get_dump_after("fuse", build_network("", "", ""), &random_weights_options);
  assert_edit_rejected(edit_text(dump, "name: conv,", "[bias, Relu]", "[Relu]"),
                       "Conv2D+Relu: expected 2 inputs, got 3");
  assert_edit_rejected(edit_text(dump, "name: conv,", "[bias, Relu]", "[bias, Tanh]"),
                       "no kernel supports the fusion Conv2D+bias+Tanh");
  assert_edit_rejected(edit_text(dump, "name: conv,", "[bias, Relu]", "[add]"),
                       "fused residual: expected float32 [1, 8, 8, 16], but 'b'");
  assert_edit_rejected(edit_text(dump, "name: conv,", "[bias, Relu]", "[bias, bias]"),
                       "can't fuse post-op 'bias'");
  assert_edit_rejected(edit_text(dump, "name: conv,", "[bias, Relu]", "[dbias]"),
                       "can't fuse post-op 'dbias'");
  assert_edit_rejected(edit_text(dump, "  b:", "[16]", "[8]"), "fused bias: expected float32 [16]");
  assert_edit_rejected(edit_text(dump, "name: pool,", "op:", "fused: [Relu], op:"),
                       "no kernel supports the fusion MaxPool+Relu");
}

TEST(test_dump_invalid_workspace_is_rejected) {
  const char *dump = get_dump_after("workspace", build_pool_gradient("", ""), nullptr);
  assert_edit_rejected(edit_text(dump, "name: back,", "'pool:1'", "g"),
                       "last input: expected the workspace of a MaxPool, got 'g'");
  assert_edit_rejected(edit_text(dump, "name: back,", "workspace: true", "workspace: false"),
                       "MaxPoolGrad: expected 3 inputs, got 4");
  assert_edit_rejected(edit_text(dump, "name: pool,", "workspace: true", "workspace: false"),
                       "'pool:1' is out of range");
  assert_edit_rejected(edit_text(dump, "name: back,", "ksize: [1, 2, 2, 1]", "ksize: [1, 1, 1, 1]"),
                       "same tensors and attributes, and 'pool:1' does not");
  assert_edit_rejected(
      edit_text(get_dump_after("fuse", build_network("", "", ""), &random_weights_options),
                "name: soft,", "op:", "workspace: true, op:"),
      "Softmax does not produce a workspace");
}

TEST(test_dump_mismatched_stream_kernels_are_rejected) {
  const char *graph = build_graph_text(
      "x [1, 16, 16, 16]; const w [3, 3, 16, 16];"
      "conv = Conv2D(x, w) padding: SAME, layout: streamed;"
      "pool = MaxPool(conv) ksize: 2, strides: 2, padding: VALID");
  const char *dump = get_dump_after("memory", graph, &random_weights_options);
  assert_edit_rejected(edit_text(dump, "name: pool,", "kernel: chained", "kernel: pool"),
                       "a streamed edge requires matching producer and consumer kernels");
}

TEST(test_dump_other_dimensions_or_mode_are_rejected) {
  fixture run = fixture_open(build_network("", "", ""), &random_weights_options);
  assert_ok(weft_session_set_dim(run.session, "batch", 3));
  const char *dump = collect_dumps(&run).after[0].text;
  fixture_close(&run);
  run = fixture_open(dump, &random_weights_options);
  assert_int_equal(fixture_get_output(&run, "soft").shape.dims[0], 3);
  assert_ok(weft_session_set_dim(run.session, "batch", 2));
  assert_int_equal(weft_session_prepare(run.session), WEFT_INVALID);
  assert_contains(weft_last_error(), "this plan is valid only for batch=3, not 2");
  fixture_close(&run);
  assert_edit_rejected(edit_text(dump, "plan:", "mode: inference", "mode: training"),
                       "this plan is for training, not inference");
}

TEST(test_dump_fetched_intermediate_matches_graph) {
  fixture_options options = {{.random_weights = true, .layout = WEFT_LAYOUT_BLOCKED}};
  const char *dump = get_dump_after("memory", build_network("", "", ""), &options);
  options.model.fetch = (const char *[]){"pool"};
  options.model.fetch_count = 1;
  assert_same_results(dump, build_network("", "", ""), &options);
}

TEST(test_dump_unknown_variant_falls_back_to_family) {
  const char *dump = get_dump_after("memory", build_network("", "", ""), &direct_options);
  dump = edit_text(dump, "name: conv,", "kernel: direct", "kernel: 'winograd:99x99'");
  assert_contains(get_planned_node(dump, "conv", &random_weights_options), "winograd:");
  assert_contains(
      get_plan_text(dump, &random_weights_options, WEFT_PLAN_REASONS),
      "planned as {kernel: winograd:99x99, layout: nhwc}, which is unavailable on this target");
}

TEST(test_dump_other_target_matches_graph) {
  static const char *const isas[] = {"generic", "avx2", nullptr};
  static const weft_train_options train = {};
  const char *digits = edit_text(read_file_contents("graphs/digits.yaml", nullptr),
                                 "weft:", "weights: digits.safetensors", "");
  for (int i = 0; i < 12; i++) {
    fixture_options planning_options = {{.random_weights = true,
                                         .layout = i % 2 ? WEFT_LAYOUT_BLOCKED : WEFT_LAYOUT_AUTO,
                                         .train = i % 4 > 1 ? &train : nullptr},
                                        .isa = isas[i % 3]};
    fixture_options running_options = {
        {.random_weights = true, .train = planning_options.model.train},
        .threads = 2,
        .isa = isas[(i + 1) % 3]};
    assert_same_results(get_dump_after("memory", digits, &planning_options), digits,
                        &running_options);
  }
}

TEST(test_dump_older_release_matches_graph) {
  const fixture_options options = {{.random_weights = true}, .threads = 2};
  const char *stored = read_file_contents("tests/passes/stored_plan.yaml", nullptr);
  assert_same_results(stored, read_file_contents("tests/passes/stored_graph.yaml", nullptr),
                      &options);
  assert_contains(get_plan_text(stored, &options, WEFT_PLAN_TEXT),
                  "kernels were selected for weft 0.1.0");
  assert_contains(get_planned_node(stored, "wide", &options), "winograd:");
}

// weft 0.3.0 stored these plans, with the results of its passes `panels` and `norms`.
TEST(test_migration_training_plans_train_as_their_graph) {
  static const char *const stages[] = {"derived", "placed"};
  const fixture_options options = {{.train = &(weft_train_options){}}, .threads = 2};
  const char *graph = read_file_contents("tests/passes/stored_training_graph.yaml", nullptr);
  for (int i = 0; i < COUNT_OF(stages); i++) {
    const char *plan =
        read_file_contents(format_text("tests/passes/stored_training_%s.yaml", stages[i]), nullptr);
    assert_contains(plan, "panels: 16");
    assert_same_results(plan, graph, &options);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_pins_kernel_and_layout_are_satisfied),
      cmocka_unit_test(test_pins_layout_survives_fusion),
      cmocka_unit_test(test_pins_workspace_layout_applies_to_both_ops),
      cmocka_unit_test(test_pins_unsatisfiable_lists_supported_pins),
      cmocka_unit_test(test_dump_keys_before_their_stage_are_rejected),
      cmocka_unit_test(test_dump_program_and_plugin_keys_are_rejected),
      cmocka_unit_test(test_dump_edited_layout_requires_conversions),
      cmocka_unit_test(test_dump_edited_kernel_is_selected),
      cmocka_unit_test(test_dump_invalid_post_ops_are_rejected),
      cmocka_unit_test(test_dump_invalid_workspace_is_rejected),
      cmocka_unit_test(test_dump_mismatched_stream_kernels_are_rejected),
      cmocka_unit_test(test_dump_other_dimensions_or_mode_are_rejected),
      cmocka_unit_test(test_dump_fetched_intermediate_matches_graph),
      cmocka_unit_test(test_dump_unknown_variant_falls_back_to_family),
      cmocka_unit_test(test_dump_other_target_matches_graph),
      cmocka_unit_test(test_dump_older_release_matches_graph),
      cmocka_unit_test(test_migration_training_plans_train_as_their_graph),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
