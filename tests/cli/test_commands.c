// The CLI's usage errors, exit statuses and output files.
#include <string.h>

#include "tests/support/runner.h"

#define DIGITS "graphs/digits.yaml --inputs graphs/digits_samples.safetensors"

TEST(test_run_digits_samples_predicts_each_digit) {
  const char *summary = get_checked_output(run_shell("$WEFT run " DIGITS " --fetch logits"));
  for (int digit = 0; digit < 10; digit++)
    assert_contains(summary, format_text("[%d] %d: ", digit, digit));
}

TEST(test_plan_shipped_graphs_without_weights_succeeds) {
  const char *plans = get_checked_output(
      run_shell("for graph in graphs/*.yaml; do $WEFT plan $graph --format json || exit; done"));
  assert_contains(plans, "\"arena_bytes\"");
}

TEST(test_cli_invalid_usage_exits_with_2) {
  static const char *const cases[][2] = {
      {"", "usage"},
      {"walk", "unknown command 'walk'"},
      {"run", "requires a graph file"},
      {"run " DIGITS " --frob", "unknown option '--frob'"},
      {"run " DIGITS " --threads", "requires a value"},
      {"run " DIGITS " --threads 0", "--threads"},
      {"run " DIGITS " --layout sideways", "auto|plain|blocked"},
      {"run " DIGITS " --dim batch", "NAME=N"},
      {"run " DIGITS " --epochs 2", "--epochs"},
      {"run " DIGITS " more.yaml", "unexpected argument 'more.yaml'"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    assert_exit(run_shell("$WEFT %s", cases[i][0]), 2, cases[i][1]);
  assert_contains(get_checked_output(run_shell("$WEFT --help")), "usage: weft COMMAND");
  assert_contains(get_checked_output(run_shell("$WEFT run --help")), "--fetch");
}

TEST(test_run_expect_saved_outputs_detects_mismatch) {
  const char *all_outputs_path = get_temporary_path("both.safetensors"),
             *logits_path = get_temporary_path("one.npy");
  get_checked_output(run_shell("$WEFT run " DIGITS " --output %s", all_outputs_path));
  assert_contains(get_checked_output(run_shell("$WEFT run " DIGITS " --passes none --expect %s",
                                               all_outputs_path)),
                  "probabilities matches");
  get_checked_output(run_shell("$WEFT run " DIGITS " --fetch logits --output %s", logits_path));
  assert_exit(run_shell("$WEFT run " DIGITS " --fetch probabilities --expect %s", logits_path), 1,
              "output 'probabilities', element ");
}

TEST(test_run_failure_leaves_existing_output_unchanged) {
  const char *directory = get_temporary_path("outputs");
  get_checked_output(run_shell("mkdir %s; echo old >%s/out.npy", directory, directory));
  assert_exit(run_shell("$WEFT run graphs/digits.yaml --output %s/out.npy", directory), 1,
              "'image'");
  assert_exit(run_shell("$WEFT run " DIGITS " --output %s/out.npy", directory), 1, "one tensor");
  // A file size limit simulates a full disk.
  assert_exit(
      run_shell("ulimit -f 2; $WEFT run " DIGITS " --fetch relu1 --output %s/out.npy", directory),
      1, "out.npy: File too large");
  assert_string_equal(get_checked_output(run_shell("cd %s; ls -A; cat out.npy", directory)),
                      "out.npy\nold\n");
  assert_exit(run_shell("$WEFT run " DIGITS " >/dev/full"), 1, "No space left");
}

TEST(test_run_output_is_weights_file_returns_error) {
  const char *weights = get_temporary_path("weights.safetensors");
  assert_exit(
      run_shell("cp graphs/digits.safetensors %s; $WEFT run " DIGITS " --weights %s --output %s",
                weights, weights, weights),
      1, "would destroy");
}

TEST(test_run_missing_weights_requires_random_weights_option) {
  const char *graph = write_temporary_text("unweighted.yaml",
                                           "weft: 1\n"
                                           "variables: {w: {shape: [2], init: ones}}\n"
                                           "nodes: [{name: y, op: Neg, inputs: [w]}]\n"
                                           "outputs: [y]\n");
  assert_exit(run_shell("$WEFT run %s", graph), 1, "--random-weights");
  assert_exit(run_shell("$WEFT run %s --random-weights", graph), 0, "using random weights");
}

TEST(test_bench_json_option_prints_metrics) {
  const char *text =
      get_checked_output(run_shell("$WEFT bench graphs/digits.yaml --seconds 0.01 --json"));
  json_t *report = json_loads(text, 0, nullptr);
  static const char *const keys[] = {"median_ms", "p99_ms", "load_ms", "peak_rss_mb"};
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
    assert_true(json_number_value(json_object_get(report, keys[i])) > 0);
  json_decref(report);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_run_digits_samples_predicts_each_digit),
      cmocka_unit_test(test_plan_shipped_graphs_without_weights_succeeds),
      cmocka_unit_test(test_cli_invalid_usage_exits_with_2),
      cmocka_unit_test(test_run_expect_saved_outputs_detects_mismatch),
      cmocka_unit_test(test_run_failure_leaves_existing_output_unchanged),
      cmocka_unit_test(test_run_output_is_weights_file_returns_error),
      cmocka_unit_test(test_run_missing_weights_requires_random_weights_option),
      cmocka_unit_test(test_bench_json_option_prints_metrics),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
