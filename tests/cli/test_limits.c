// Graph text that exceeds a limit or contains copy-and-paste artifacts is rejected with the cause.
#include <string.h>

#include "tests/support/fixture.h"

#define GRAPH_HEADER "weft: 1\ninputs: {x: {shape: [2]}}\n"

static const char *repeat_string(const char *fragment, int count) {
  char *text = (char *)format_text("%*s", (int)strlen(fragment) * count, "");
  for (char *cursor = text; count-- > 0;) cursor = mempcpy(cursor, fragment, strlen(fragment));
  return text;
}

TEST(test_yaml_deep_nesting_returns_error) {
  assert_rejected(format_text(GRAPH_HEADER "x-a: %s\n", repeat_string("[", 100000)),
                  ":3: nesting exceeds the limit");
  const char *text = GRAPH_HEADER "x-0: &a0 [1]\n";
  for (int i = 1; i < 40; i++) text = format_text("%sx-%d: &a%d [*a%d]\n", text, i, i, i - 1);
  assert_rejected(text, "32 levels");
}

TEST(test_yaml_alias_expansion_over_limit_returns_error) {
  const char *text = GRAPH_HEADER "x-0: &a0 [1]\n";
  for (int i = 1; i < 20; i++)
    text = format_text("%sx-%d: &a%d [%s]\n", text, i, i,
                       repeat_string(format_text("*a%d, ", i - 1), 9));
  assert_rejected(text, "exceeds the limit of 4000000 items");
}

TEST(test_shape_overflowing_size_returns_error) {
  static const char *const cases[][2] = {
      {"op: BroadcastTo, inputs: [x, [4294967296, 4294967296, 2]]", "node 'y'"},
      {"op: Pad, inputs: [x, [[9223372036854775807, 9223372036854775807]]]", "node 'y'"},
      {"op: Reshape, inputs: [x, [4611686018427387904, 4, -1]]", "node 'y'"},
      {"op: Reshape, inputs: [x, [1, 1, 1, 1, 1, 1, 1, 1, 2]]", "8"},
      {"op: Split, inputs: [0, x], num_split: 2000000000", "2000000000 outputs"},
      {"op: BroadcastTo, inputs: [x, [1000000, 1000000, 2]]", "limit of 1 TB"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    assert_rejected(format_text(GRAPH_HEADER "nodes: [{name: y, %s}]\noutputs: [y]\n", cases[i][0]),
                    cases[i][1]);
}

TEST(test_cast_integer_literal_is_exact) {
  fixture run = fixture_open(
      "weft: 1\nnodes: [{name: y, op: Cast, inputs: [[16777217]], DstT: int32}]\noutputs: [y]\n",
      nullptr);
  fixture_run(&run);
  assert_int_equal(*(const int32_t *)fixture_get_output(&run, "y").data, 16777217);
  fixture_close(&run);
}

TEST(test_plan_exceeding_memory_reports_size) {
  assert_rejected(GRAPH_HEADER
                  "nodes:\n"
                  "  - {name: a, op: BroadcastTo, inputs: [x, [120000, 1000000, 2]]}\n"
                  "  - {name: b, op: Softmax, inputs: [a]}\n"
                  "  - {name: c, op: Transpose, inputs: [b, [1, 0, 2]]}\n"
                  "  - {name: y, op: Sum, inputs: [c, [0, 1]]}\n"
                  "outputs: [y]\n",
                  " MB");
}

TEST(test_yaml_paste_artifacts_report_cause) {
  assert_rejected("```yaml\n" GRAPH_HEADER "```\n", "Markdown fence");
  assert_rejected("weft:\u00a01\nname: pasted\n", "line 1 has a no-break space");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_yaml_deep_nesting_returns_error),
      cmocka_unit_test(test_yaml_alias_expansion_over_limit_returns_error),
      cmocka_unit_test(test_shape_overflowing_size_returns_error),
      cmocka_unit_test(test_cast_integer_literal_is_exact),
      cmocka_unit_test(test_plan_exceeding_memory_reports_size),
      cmocka_unit_test(test_yaml_paste_artifacts_report_cause),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
