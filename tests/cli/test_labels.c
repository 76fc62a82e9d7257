// The files that `weft run --labels` reads.
#include <string.h>
#include <uchar.h>

#include "tests/support/runner.h"

static shell_result run_with_labels(const char *path) {
  const char *graph =
      write_temporary_text("graph.yaml",
                           "weft: 1\nconstants: {x: {value: [[0, 1, -1]]}}\n"
                           "nodes: [{name: y, op: Sigmoid, inputs: [x]}]\noutputs: [y]\n");
  return run_shell("$WEFT run %s --labels %s", graph, path);
}

static void assert_names_read(const char *path) {
  assert_string_equal(get_checked_output(run_with_labels(path)),
                      "[0]\n   73.1%  1  light green\n   50.0%  0  red\n   26.9%  2  bléu\n");
}

TEST(test_labels_line_ends_and_blank_last_lines_give_same_names) {
  static const char *const texts[] = {
      "red\nlight green\nbléu",
      "red\r\nlight green\r\nbléu\r\n\r\n",
      "red\rlight green\rbléu\r",
      "red\r\nlight green\rbléu\n",
      "red\nlight green\nbléu\n \t\n\n ",
      "red \nlight green\t\nbléu \n",
      "\xef\xbb\xbfred\nlight green\nbléu\n",
  };
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    assert_names_read(write_temporary_text("labels.txt", texts[i]));
}

TEST(test_labels_utf16_gives_same_names) {
  char16_t text[] = u"\ufeffred\r\nlight green\r\nbléu\r\n";
  size_t size = sizeof text - sizeof *text;
  assert_names_read(write_temporary_file("labels.txt", text, size));
  for (char16_t *unit = text; *unit; unit++) *unit = __builtin_bswap16(*unit);
  assert_names_read(write_temporary_file("labels.txt", text, size));
}

TEST(test_labels_config_with_or_without_bom_gives_same_names) {
  const char *config =
      "{\"id2label\": {\"2\": \"bl\\u00e9u\", \"0\": \"red\", \"1\": \"light green\"}}";
  assert_names_read(write_temporary_text("config.json", config));
  assert_names_read(write_temporary_text("config.json", format_text("\xef\xbb\xbf%s", config)));
  assert_exit(run_with_labels(write_temporary_text("config.json", "{}")), 1, "id2label");
}

TEST(test_labels_interior_blank_line_keeps_indices) {
  assert_contains(
      get_checked_output(run_with_labels(write_temporary_text("labels.txt", "red\r\rblue\r"))),
      "2  blue\n");
}

TEST(test_labels_wrong_count_returns_error) {
  assert_exit(run_with_labels(write_temporary_text("labels.txt", "red\nblue\n \n")), 1,
              "expected 3 labels for output 'y', got 2");
}

TEST(test_labels_invalid_encoding_reports_line) {
  assert_exit(run_with_labels(write_temporary_text("labels.txt", "red\rlight green\rbl\xe9u\r")), 1,
              "labels.txt:3: invalid character");
  static const char16_t without_bom[] = u"red\nlight green\nblue";
  assert_exit(
      run_with_labels(write_temporary_file("labels.txt", without_bom, sizeof without_bom - 2)), 1,
      "labels.txt:1: invalid character");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_labels_line_ends_and_blank_last_lines_give_same_names),
      cmocka_unit_test(test_labels_utf16_gives_same_names),
      cmocka_unit_test(test_labels_config_with_or_without_bom_gives_same_names),
      cmocka_unit_test(test_labels_interior_blank_line_keeps_indices),
      cmocka_unit_test(test_labels_wrong_count_returns_error),
      cmocka_unit_test(test_labels_invalid_encoding_reports_line),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
