// Includes go one way: tools -> passes -> ops -> runtime, and likewise within each.
#include "tests/support/runner.h"

// `allowed` is a regular expression for the start of a path.
static void assert_includes_only(const char *directory, const char *allowed) {
  const char *search = format_text("grep -rn --include='*.[ch]' '^#include \"' %s", directory);
  assert_true(*get_checked_output(run_shell("%s", search)));
  assert_string_equal(run_shell("%s | grep -vE '#include \"(%s)'", search, allowed).output, "");
}

TEST(test_includes_each_layer_uses_only_lower_layers) {
  assert_includes_only("runtime", "runtime/|weft");
  assert_includes_only("ops/kernels",
                       "ops/kernels/|runtime/support/(dtype|machine|integer_math|thread_context)");
  assert_includes_only("ops", "ops/|runtime/");
  assert_includes_only("passes", "passes/|ops/table.h|runtime/");
}

TEST(test_includes_cli_uses_only_public_headers) {
  assert_includes_only("tools/cli", "tools/|weft");
}

// tsort reads an edge from each line, and reports the directories of any cycle.
TEST(test_includes_directories_have_no_cycle) {
  const char *edges =
      "grep -r --include='*.[ch]' '^#include \".*/' runtime ops passes tools | "
      "sed -E 's|/[^/]*:#include \"(.*)/.*| \\1|'";
  assert_contains(get_checked_output(run_shell("%s", edges)), "passes/layout runtime/ir\n");
  assert_string_equal(run_shell("%s | tsort 2>&1 >/dev/null", edges).output, "");
}

TEST(test_includes_only_one_directory_uses_onednn) {
  assert_string_equal(
      run_shell("grep -rl dnnl runtime ops passes tools/cli | grep -v ^ops/onednn/").output, "");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_includes_each_layer_uses_only_lower_layers),
      cmocka_unit_test(test_includes_cli_uses_only_public_headers),
      cmocka_unit_test(test_includes_directories_have_no_cycle),
      cmocka_unit_test(test_includes_only_one_directory_uses_onednn),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
