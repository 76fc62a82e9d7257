// Tests graph files in the JSON that Python's json.dump writes.
#include <math.h>
#include <string.h>

#include "tests/support/fixture.h"

#define ESCAPED_FIRE "\\ud83d\\udd25"

// Returns a graph with one constant output. `name` is the contents of a JSON string, and `value` is
// on line 3.
static const char *build_graph(const char *padding, const char *name, const char *value) {
  return format_text(
      "{\n \"weft\": 1, \"x-padding\": \"%s\",\n \"constants\": {\"%s\": {\"value\": %s}},\n"
      " \"outputs\": [\"%s\"]\n}",
      padding, name, value, name);
}

static void assert_output_name(const char *path, const char *expected) {
  fixture loaded = fixture_open_file(path, nullptr);
  assert_string_equal(weft_model_output_name(loaded.model, 0), expected);
  fixture_close(&loaded);
}

TEST(test_json_escaped_pair_is_decoded) {
  static const char *const names[][2] = {
      {ESCAPED_FIRE, "🔥"},
      {"a\\u00e9\\uD800\\uDC00\\udbff\\udfffb", "aé\U00010000\U0010ffffb"},
      {"\\\\" ESCAPED_FIRE, "\\🔥"},
      {"\\\\ud83d\\\\udd25", "\\ud83d\\udd25"},
  };
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    assert_output_name(write_temporary_text("graph.json", build_graph("", names[i][0], "[1]")),
                       names[i][1]);
}

// libyaml reads 16384 bytes at a time.
TEST(test_json_escaped_pair_across_chunks_is_decoded) {
  for (int length = 16300; length < 16384; length++) {
    const char *text = build_graph(format_text("%*s", length, ""), ESCAPED_FIRE, "[1]");
    assert_output_name(write_temporary_text("graph.json", text), "🔥");
  }
}

TEST(test_json_escaped_pair_after_bom_is_decoded) {
  const char *text = build_graph("", ESCAPED_FIRE, "[1]");
  assert_output_name(write_temporary_text("graph.json", format_text("\xef\xbb\xbf%s", text)), "🔥");
  for (size_t low_index = 0; low_index < 2; low_index++) {
    unsigned char utf16[512] = {low_index ? 0xFE : 0xFF, low_index ? 0xFF : 0xFE};
    size_t length = strlen(text);
    for (size_t i = 0; i < length; i++) utf16[2 + 2 * i + low_index] = text[i];
    assert_output_name(write_temporary_file("graph.json", utf16, 2 + 2 * length), "🔥");
  }
}

TEST(test_json_errors_after_escaped_pairs_keep_line_numbers) {
  const char *pairs = "";
  for (int i = 0; i < 40; i++) pairs = format_text("%s" ESCAPED_FIRE, pairs);
  assert_rejected(build_graph(pairs, "y", "[1], \"typo\": 1"), "graph.yaml:3: ");
  assert_rejected(build_graph(pairs, "y", "[1}"), "graph.yaml:3: ");
  assert_rejected(build_graph(pairs, "\xe9", "[1]"), "graph.yaml:3: ");
  assert_rejected(build_graph(pairs, "\\ud83d\\u0041", "[1]"), "graph.yaml:3: ");
}

TEST(test_json_non_finite_numbers_are_read) {
  fixture loaded =
      fixture_open(build_graph("", "NaN", "[Infinity, -Infinity, NaN, 1e-05]"), nullptr);
  fixture_run(&loaded);
  const float *values = fixture_get_output(&loaded, "NaN").data;
  assert_true(values[0] == INFINITY && values[1] == -INFINITY && isnan(values[2]));
  assert_true(values[3] == 1e-5F);
  fixture_close(&loaded);
}

TEST(test_yaml_unescaped_text_is_unchanged) {
  static const char *const names[] = {ESCAPED_FIRE, "NaN"};
  for (int i = 0; i < 2; i++) {
    const char *text =
        format_text("{weft: 1, constants: {%s: {value: [1]}}, outputs: [%s]}", names[i], names[i]);
    assert_output_name(write_temporary_text("graph.yaml", text), names[i]);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_json_escaped_pair_is_decoded),
      cmocka_unit_test(test_json_escaped_pair_across_chunks_is_decoded),
      cmocka_unit_test(test_json_escaped_pair_after_bom_is_decoded),
      cmocka_unit_test(test_json_errors_after_escaped_pairs_keep_line_numbers),
      cmocka_unit_test(test_json_non_finite_numbers_are_read),
      cmocka_unit_test(test_yaml_unescaped_text_is_unchanged),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
