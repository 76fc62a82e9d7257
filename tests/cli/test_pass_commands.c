// The commands for pass authors, and the tutorial's two example passes, run through the CLI.
#include <string.h>

#include "tests/support/runner.h"

#define DIGITS "graphs/digits.yaml --inputs graphs/digits_samples.safetensors"

static const char *build_plugin(const char *source, const char *flags) {
  static int count;
  const char *path = get_temporary_path(format_text("plugin%d.so", count++));
  get_checked_output(
      run_shell("cc -shared -fPIC -Wall -Werror -Iruntime %s %s -o %s", flags, source, path));
  return path;
}

static const char *get_expected_outputs_path() {
  const char *path = get_temporary_path("expected.safetensors");
  if (!read_file_contents(path, nullptr))
    get_checked_output(run_shell("$WEFT run " DIGITS " --output %s", path));
  return path;
}

static void assert_outputs_match(const char *graph, const char *extra_options) {
  get_checked_output(
      run_shell("$WEFT run %s --inputs graphs/digits_samples.safetensors --expect %s %s", graph,
                get_expected_outputs_path(), extra_options));
}

TEST(test_plugin_greedy_example_gives_expected_outputs) {
  const char *pass_option = format_text("--plugin %s", build_plugin("tools/passes/greedy.c", ""));
  assert_contains(get_checked_output(run_shell("$WEFT passes %s", pass_option)),
                  "greedy     offered    chosen");
  assert_contains(get_checked_output(run_shell("$WEFT plan " DIGITS " --explain %s", pass_option)),
                  "  - greedy: ");
  assert_outputs_match("graphs/digits.yaml", pass_option);
  assert_contains(get_checked_output(run_shell("$WEFT verify " DIGITS " --train %s", pass_option)),
                  "greedy ");
}

TEST(test_program_python_example_gives_expected_outputs) {
  const char *python =
      run_shell("python3 -c 'import yaml'").status ? "/usr/bin/python3" : "python3";
  if (run_shell("%s -c 'import yaml'", python).status) skip();
  const char *pass_option = format_text("--program '%s tools/passes/prefer_blocked.py'", python);
  assert_contains(
      get_checked_output(run_shell("$WEFT plan graphs/digits.yaml --explain %s", pass_option)),
      "pinned to {kernel: pool, layout: nChw");
  assert_outputs_match("graphs/digits.yaml", pass_option);
}

TEST(test_program_at_each_stage_gives_expected_outputs) {
  static const char *const passes[] = {"shapes", "gradients", "fuse",     "offer",
                                       "layout", "convert",   "schedule", "memory"};
  for (size_t i = 0; i < sizeof passes / sizeof *passes; i++) {
    const char *pass_option = format_text("--program cat --passes %s%s,program",
                                          i > 2 ? "fuse,workspace," : "", passes[i]);
    assert_outputs_match("graphs/digits.yaml", pass_option);
    assert_contains(
        get_checked_output(run_shell("$WEFT verify " DIGITS " --train %s", pass_option)),
        "program ");
  }
  const char *dump_path = get_temporary_path("seen.yaml");
  assert_contains(
      get_checked_output(run_shell(
          "$WEFT plan " DIGITS " --explain --passes fuse,program --program 'tee %s'", dump_path)),
      "fuses 'relu1'");
  assert_contains(read_file_contents(dump_path, nullptr), "candidates:");
  get_checked_output(run_shell(
      "$WEFT train graphs/digits.yaml --data graphs/digits_samples.safetensors --validation "
      "graphs/digits_samples.safetensors --dim batch=4 --from-init --save %s --program cat",
      get_temporary_path("trained")));
}

TEST(test_external_pass_invalid_returns_error) {
  static const char *const programs[][2] = {
      {"exit 3", "'exit 3' exited with status 3"},
      {"true", "the output of 'true':1: the file is empty"},
      {"sed s/offered/chosen/", "must preserve the `plan` section and its stage, offered"},
      {"sed s/logits:/other:/", "may not add, remove or rename outputs"},
      {"sed s/image/other/", "a pass may not add or change an input"},
      {"sed \"s/op: Softmax/&\\n  layout: nChw8c/\"",
       "node 'probabilities': no kernel satisfies the pins {layout: nChw8c}"}};
  for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
    assert_exit(run_shell("$WEFT run " DIGITS " --program '%s'", programs[i][0]), 1,
                programs[i][1]);
  assert_exit(run_shell("$WEFT passes --plugin missing.so"), 1, "missing.so: No such file");
  assert_exit(run_shell("$WEFT passes --plugin graphs/digits.yaml"), 1, "digits.yaml");
  assert_exit(run_shell("$WEFT passes --plugin %s",
                        build_plugin(write_temporary_text("empty.c", "int x;"), "")),
              1, "not a weft plugin");
  const char *outdated_source = write_temporary_text(
      "old.c", "#include <weft_pass.h>\nconst weft_plugin weft_plugin_entry = {1, 0};");
  assert_exit(run_shell("$WEFT passes --plugin %s", build_plugin(outdated_source, "")), 1,
              "built for another release");
}

TEST(test_verify_faulty_pass_reports_pass_and_node) {
  static const char *const nodes[] = {"node 'conv2' (Conv2D+bias, ", "node 'pool' (MaxPool",
                                      "which corresponds to 'relu1/ReluGrad'"};
  get_checked_output(run_shell("$WEFT verify " DIGITS " --layout blocked"));
  for (int fault = 0; fault < 3; fault++) {
    shell_result result = run_shell(
        "$WEFT verify " DIGITS " --layout plain --prefer-kernel direct --train --plugin %s",
        build_plugin("tests/cli/faulty_passes.c", format_text("-DFAULT=%d", fault)));
    assert_exit(result, 1, "results diverge after the pass 'wrong'");
    assert_exit(result, 1, nodes[fault]);
  }
  shell_result result = run_shell("$WEFT verify " DIGITS " --program 'sed s/0.0625/0.06/'");
  assert_exit(result, 1, "after the pass 'program', at\ngraphs/digits.yaml:");
  assert_exit(result, 1, "node 'scaled'");
}

TEST(test_plan_dump_dir_saves_graph_after_each_pass) {
  const char *directory = get_temporary_path("dumps");
  assert_contains(get_checked_output(run_shell("$WEFT plan " DIGITS " --dump-dir %s", directory)),
                  "steps, ");
  const char *first = read_file_contents(format_text("%s/01-shapes.yaml", directory), nullptr);
  assert_string_equal(
      get_checked_output(run_shell("$WEFT plan " DIGITS " --stop-after shapes --format yaml")),
      first);
  assert_outputs_match(format_text("%s/*-fuse.yaml", directory), "");
  assert_contains(
      get_checked_output(run_shell("$WEFT plan " DIGITS " --stop-after prune:2 --format yaml")),
      "fold, prune]");
  assert_contains(get_checked_output(run_shell("$WEFT plan " DIGITS " --stop-after fuse")),
                  "Conv2D+bias+Relu");
  assert_exit(run_shell("$WEFT plan " DIGITS " --stop-after fsue"), 1,
              "the pass 'fsue' does not run");
}

TEST(test_plan_failing_pass_keeps_earlier_dumps) {
  const char *directory = get_temporary_path("failing");
  assert_exit(run_shell("$WEFT plan " DIGITS " --program false --dump-dir %s", directory), 1,
              "pass 'program' failed");
  assert_outputs_match(format_text("%s/*-offer.yaml", directory), "");
}

TEST(test_plan_moved_with_weights_runs_and_protects_inputs) {
  const char *old_directory = get_temporary_path("here"),
             *new_directory = get_temporary_path("there");
  get_checked_output(run_shell(
      "mkdir %s && cp graphs/digits.yaml graphs/digits.safetensors %s && cd %s && "
      "$WEFT plan digits.yaml --dim batch=10 --format yaml --output plan.yaml && mv %s %s",
      old_directory, old_directory, old_directory, old_directory, new_directory));
  assert_outputs_match(format_text("%s/plan.yaml", new_directory), "");
  assert_exit(
      run_shell("cd %s && $WEFT plan digits.yaml --output digits.safetensors", new_directory), 1,
      "would destroy the model");
  assert_exit(run_shell("cd %s && $WEFT tune digits.yaml --output ./digits.yaml", new_directory), 1,
              "would destroy the model");
}

static double get_number_field(const json_t *list, int index, const char *key) {
  return json_number_value(json_object_get(json_array_get(list, index), key));
}

TEST(test_compare_different_layouts_reports_conversions) {
  const char *graph = "graphs/blocked_meets_plain.yaml --seconds 0.05";
  json_t *list = json_loads(get_checked_output(run_shell(
                                "WEFT_MAX_ISA=avx2 $WEFT compare %s --layout plain --vs '--layout "
                                "blocked' --vs '--threads 1 --passes none' --json",
                                graph)),
                            0, nullptr);
  assert_int_equal(json_array_size(list), 3);
  assert_true(get_number_field(list, 0, "ratio") == 1 &&
              get_number_field(list, 0, "conversions") == 0);
  assert_true(get_number_field(list, 1, "conversions") == 2 &&
              get_number_field(list, 1, "converted_bytes") == 14 * 14 * (16 + 32) * 4);
  assert_true(get_number_field(list, 1, "ratio_p10") > 0 &&
              get_number_field(list, 1, "ratio_p10") <= get_number_field(list, 1, "ratio_p90"));
  assert_true(get_number_field(list, 2, "arena_bytes") > 0);
  json_decref(list);
  assert_exit(run_shell("$WEFT compare %s", graph), 2, "requires --vs");
  assert_exit(run_shell("$WEFT compare %s --vs '--dim batch=2 --json'", graph), 1,
              "'--vs' has no option --json");
  assert_exit(run_shell("$WEFT compare %s --vs graphs/digits.yaml", graph), 1,
              "input 'image' is required");
}

TEST(test_tune_saved_plan_gives_expected_outputs) {
  const char *plan = get_temporary_path("tuned.yaml");
  assert_contains(
      get_checked_output(run_shell("$WEFT tune " DIGITS " --seconds 0.6 --output %s", plan)),
      "candidates in");
  assert_contains(read_file_contents(plan, nullptr), "stage: placed");
  assert_outputs_match(plan, "");
  assert_contains(
      get_checked_output(run_shell("$WEFT compare " DIGITS " --seconds 0.05 --vs %s", plan)), plan);
  assert_exit(run_shell("$WEFT tune %s --output %s.again", plan, plan), 1, "already chosen");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_plugin_greedy_example_gives_expected_outputs),
      cmocka_unit_test(test_program_python_example_gives_expected_outputs),
      cmocka_unit_test(test_program_at_each_stage_gives_expected_outputs),
      cmocka_unit_test(test_external_pass_invalid_returns_error),
      cmocka_unit_test(test_verify_faulty_pass_reports_pass_and_node),
      cmocka_unit_test(test_plan_dump_dir_saves_graph_after_each_pass),
      cmocka_unit_test(test_plan_failing_pass_keeps_earlier_dumps),
      cmocka_unit_test(test_plan_moved_with_weights_runs_and_protects_inputs),
      cmocka_unit_test(test_compare_different_layouts_reports_conversions),
      cmocka_unit_test(test_tune_saved_plan_gives_expected_outputs),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
