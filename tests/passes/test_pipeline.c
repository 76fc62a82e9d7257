// Tests which passes the pass manager runs, and in what order.
#include <string.h>

#include "tests/passes/dumps.h"
#include "tests/support/graph_builder.h"

static const char *build_neg_graph() { return build_graph_text("x [4]; y = Neg(x)"); }

static const char *get_pass_order(const char *text, weft_model_options model) {
  fixture run = fixture_open(text, &(fixture_options){model});
  dump_list list = collect_dumps(&run);
  fixture_close(&run);
  const char *names = list.after[0].pass;
  for (int i = 1; i < list.count; i++) names = format_text("%s,%s", names, list.after[i].pass);
  return names;
}

static const char *get_order_for_list(const char *list) {
  return get_pass_order(build_neg_graph(), (weft_model_options){.passes = list});
}

static const char *get_load_error(weft_model_options model) {
  return get_graph_error(build_neg_graph(), &(fixture_options){model});
}

#define LEADING_PASSES "shapes,gradients,update,"
#define TRAILING_PASSES "offer,layout,convert,schedule,memory"

TEST(test_pipeline_partial_list_adds_mandatory_passes) {
  assert_string_equal(get_order_for_list("none"), LEADING_PASSES TRAILING_PASSES);
  assert_string_equal(get_order_for_list("Fuse, fold,fuse"),
                      LEADING_PASSES "fuse,fold,fuse," TRAILING_PASSES);
  assert_string_equal(get_order_for_list("prune"),
                      "shapes,prune,gradients,update," TRAILING_PASSES);
}

TEST(test_pipeline_negated_names_omit_passes) {
  assert_non_null(strstr(get_order_for_list(nullptr), "fuse"));
  assert_null(strstr(get_order_for_list("-fuse,-prune"), "fuse"));
  assert_contains(get_order_for_list("-fuse,-prune"), "update,fold,");
}

TEST(test_pipeline_invalid_list_is_rejected) {
  assert_contains(get_load_error((weft_model_options){.passes = "fsue"}), "did you mean 'fuse'?");
  assert_contains(get_load_error((weft_model_options){.passes = "layout,fuse"}),
                  "pass 'fuse' cannot run after 'layout': expected stage expanded, got chosen");
  assert_contains(get_load_error((weft_model_options){.passes = "-memory"}),
                  "pass 'memory' is mandatory");
  assert_contains(get_load_error((weft_model_options){.passes = "-fold,fuse"}),
                  "either the passes to run or those to omit");
}

static bool do_nothing(weft_graph *graph) { return graph != nullptr; }
static bool fail_without_error(weft_graph *graph) { return graph == nullptr; }
static bool choose_first(weft_graph *graph) {
  for (int i = 0; i < graph->node_count; i++)
    weft_choose(graph->nodes[i], graph->nodes[i]->candidates[0]);
  return true;
}

static const weft_pass first_pass = {"first", WEFT_STAGE_OFFERED, WEFT_STAGE_CHOSEN, choose_first};
static const weft_pass costs_pass = {"costs", WEFT_STAGE_OFFERED, WEFT_STAGE_OFFERED, do_nothing};
static const weft_pass rewrite_pass = {"rewrite", WEFT_STAGE_EXPANDED, WEFT_STAGE_EXPANDED,
                                       do_nothing};
static const weft_pass last_pass = {"last", WEFT_STAGE_PLACED, WEFT_STAGE_PLACED, do_nothing};

TEST(test_pipeline_custom_passes_run_at_their_stage) {
  weft_model_options model = {
      .own_passes = (const weft_pass *[]){&last_pass, &first_pass, &costs_pass, &rewrite_pass},
      .own_pass_count = 4};
  assert_contains(get_pass_order(build_neg_graph(), model),
                  ",rewrite,offer,costs,first,convert,schedule,place,memory,last");
  model.passes = "rewrite,fuse,rewrite";
  assert_string_equal(get_pass_order(build_neg_graph(), model), LEADING_PASSES
                      "rewrite,fuse,rewrite,offer,costs,first,convert,schedule,memory,last");
  model.passes = "-first,-last,-place";
  assert_contains(get_pass_order(build_neg_graph(), model),
                  "offer,costs,layout,convert,schedule,memory");
  model.passes = "layout";
  assert_contains(get_load_error(model), "pass 'layout' cannot run after 'first'");
}

TEST(test_pipeline_invalid_custom_pass_is_rejected) {
  weft_pass invalid_pass = {"fuse", WEFT_STAGE_EXPANDED, WEFT_STAGE_EXPANDED, fail_without_error};
  weft_model_options model = {.own_passes = (const weft_pass *[]){&invalid_pass},
                              .own_pass_count = 1};
  assert_contains(get_load_error(model), "duplicate pass name 'fuse'");
  invalid_pass.name = "mute";
  assert_contains(get_load_error(model), "pass 'mute' failed");
  invalid_pass.result_stage = WEFT_STAGE_SHAPED;
  assert_contains(get_load_error(model), "valid stages in order");
}

TEST(test_pipeline_dump_resumes_after_last_pass) {
  const char *full_order = get_order_for_list(nullptr);
  assert_string_equal(
      get_pass_order(get_dump_after("fold", build_neg_graph(), nullptr), (weft_model_options){}),
      format_text("resume%s", strstr(full_order, "fold") + strlen("fold")));
  assert_string_equal(get_pass_order(get_dump_after("fuse", build_neg_graph(), nullptr),
                                     (weft_model_options){.passes = "fold"}),
                      "resume,fold," TRAILING_PASSES);
  const char *placed = get_dump_after("memory", build_neg_graph(), nullptr);
  assert_string_equal(get_pass_order(placed, (weft_model_options){}), "resume");
  assert_contains(get_graph_error(placed, &(fixture_options){{.passes = "fuse"}}),
                  "expected stage expanded, got placed");
}

static bool mark_as_reference(weft_graph *graph) {
  return graph->nodes[1]->candidates[0]->is_reference = true;
}

TEST(test_pipeline_forbid_reference_rejects_reference_kernel) {
  const weft_pass *custom_pass =
      &(weft_pass){"slow", WEFT_STAGE_OFFERED, WEFT_STAGE_OFFERED, mark_as_reference};
  assert_null(get_load_error((weft_model_options){.forbid_reference = true}));
  assert_null(
      get_load_error((weft_model_options){.own_passes = &custom_pass, .own_pass_count = 1}));
  assert_contains(get_load_error((weft_model_options){
                      .forbid_reference = true, .own_passes = &custom_pass, .own_pass_count = 1}),
                  "node 'y': the slow reference kernel map was selected");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_pipeline_partial_list_adds_mandatory_passes),
      cmocka_unit_test(test_pipeline_negated_names_omit_passes),
      cmocka_unit_test(test_pipeline_invalid_list_is_rejected),
      cmocka_unit_test(test_pipeline_custom_passes_run_at_their_stage),
      cmocka_unit_test(test_pipeline_invalid_custom_pass_is_rejected),
      cmocka_unit_test(test_pipeline_dump_resumes_after_last_pass),
      cmocka_unit_test(test_pipeline_forbid_reference_rejects_reference_kernel),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
