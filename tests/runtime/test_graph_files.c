// Tests the graph reader on equivalent and invalid variants of one small graph.
#include <stdlib.h>
#include <string.h>

#include "runtime/support/integer_math.h"
#include "tests/support/runner.h"

static const char *const BASE_GRAPH =
    "weft: 1\n"
    "weights: mix.safetensors\n"
    "inputs:\n"
    "  pixels: {shape: [batch, 2, 2, 1]}\n"
    "constants:\n"
    "  taps: {shape: [1, 1, 1, 2]}\n"
    "nodes:\n"
    "  - {name: mixed, op: Conv2D, inputs: [pixels, taps], strides: [1, 1, 1, 1], padding: VALID}\n"
    "  - {name: leaky, op: LeakyRelu, inputs: [mixed], alpha: 0.25}\n"
    "  - {name: best, op: MaxPool, inputs: [leaky], ksize: [1, 2, 2, 1], padding: VALID}\n"
    "  - {name: moved, op: AddV2, inputs: [best, 10.0]}\n"
    "outputs: [moved]\n";

static const float taps[] = {2, -0.5F}, pixels[] = {4, 8, 16, 2, -1, -2, -3, -4};
static const weft_tensor weights = {"taps", WEFT_FLOAT32, {4, {1, 1, 1, 2}}, taps};
static const weft_tensor input = {"pixels", WEFT_FLOAT32, {4, {2, 2, 2, 1}}, pixels};

static int write_weights(void **) {
  write_temporary_tensors("mix.safetensors", &weights, 1);
  return 0;
}

// Up to three pairs of strings. Every occurrence of the first string of a pair is replaced by the
// second.
typedef const char *replacements[6];

static const char *apply_replacements(const replacements pairs) {
  const char *text = BASE_GRAPH;
  for (int i = 0; i < 6 && pairs[i]; i += 2) {
    assert_contains(text, pairs[i]);
    const char *prefix = "";
    for (const char *match; (match = strstr(text, pairs[i])); text = match + strlen(pairs[i]))
      prefix = format_text("%s%.*s%s", prefix, (int)(match - text), text, pairs[i + 1]);
    text = format_text("%s%s", prefix, text);
  }
  return text;
}

static void assert_file_output_matches(const char *path, const char *output) {
  fixture run = fixture_open_file(path, nullptr);
  assert_ok(weft_session_set_input(run.session, &input));
  fixture_run(&run);
  assert_values(fixture_get_output(&run, output), 42, 9.75, 9.5, 12);
  fixture_close(&run);
}

static void assert_text_output_matches(const char *text) {
  assert_file_output_matches(write_temporary_text("graph.yaml", text), "moved");
}

// ---- Equivalent syntax ----

// clang-format off
static const replacements equivalent_variants[] = {
  {"\n", "\r\n", "weft", "\xEF\xBB\xBFweft"},
  {"\n", "\r"},
  {"\n", "   # a remark: [\n\n", "weft: 1", "%YAML 1.2\n---\nweft: 1"},
  {"[moved]\n", "[moved]\n...\n", "weft: 1", "--- # start\nweft: 1.0"},
  {"[moved]\n", "[moved]\n---\n"},
  {"[moved]\n", "[moved]"},
  {", ", ",\t"},
  {"weft: 1\n", "", "[moved]\n", "[moved]\nname: last\nweft: 1\nvariables:\n"},
  {"Conv2D", "CONV2D", "VALID", "valid, data_format: nHwC", "AddV2", "addv2"},
  {"0.25", "2.5E-1", "10.0", "1e1"},
  {"0.25", "+.25", "10.0", "10", "[1, 2, 2, 1]", "[1, 2.0, 2., 1]"},
  {"0.25", "'0.25'", "10.0", "[10, 10.]", "VALID", "\"VALID\""},
  {"0.25", "!!float 0.25", "10.0", "[[[[10]]]]"},
  {"[1, 2, 2, 1]", "2", "[1, 1, 1, 1]", "[1, 1]", "VALID", "0"},
  {"[1, 2, 2, 1]", "[2], strides: 7", "strides: [1, 1, 1, 1], ", "", "VALID", "[0, 0]"},
  {"VALID", "EXPLICIT, explicit_paddings: [0, 0, 0, 0, 0, 0, 0, 0]"},
  {"VALID", "VALID, explicit_paddings: [], dilations: [1, 1, 1, 1]"},
  {"inputs:\n", "x-base: &base {padding: SAME, strides: 1}\nx-more: &more {<<: *base, padding: 0}\ninputs:\n",
   "padding: VALID", "<<: *more"},
  {"inputs:\n", "x-a: &a {padding: 0}\nx-b: &b {padding: SAME}\ninputs:\n", "padding: VALID", "<<: [*a, *b]"},
  {"name: leaky", "name: &it leaky", "[leaky]", "[*it]", "alpha: 0.25", "alpha: 0.25, <<: {alpha: 9}"},
  {"mixed", "tower/0/conv.weight_1", "leaky", "скрытый слой", "best", "'最大: a, b'"},
  {"[mixed]", "[mixed:0]", "[pixels, taps]", "['pixels:0', \"taps:0\"]"},
  {"name: mixed", "name: 7", "[mixed]", "['7']", "leaky", "nan"},
  {"mixed", "no", "leaky", "Best"},
  {"name: mixed", "name: 'leaky:1'", "[mixed]", "['leaky:1']"},
  {"constants:\n  taps: {shape: [1, 1, 1, 2]}\n", ""},
  {"constants", "variables", "1, 2]}", "1, 2], init: he_normal, dtype: Float32}"},
  {"{shape: [1, 1, 1, 2]}", "{}"},
  {"{shape: [1, 1, 1, 2]}", "{value: [[[[2, -0.5]]]]}", "weights: mix.safetensors\n", ""},
  {"1, 2]}", "1, 2], value: [2, -0.5]}\n  ten: {shape: [2], value: 10}", "10.0", "ten"},
  {"mix.safe", "./mix.safe", "[batch, 2, 2, 1]", "[n, 2, 2, depth]"},
  {"[best, 10.0]}", "[flat, 10]}\n  - {name: flat, op: Reshape, inputs: [best, [batch, -1]]}"},
  {"outputs: [moved]", "outputs: {moved: sum, other: sum}", "name: moved", "name: sum"},
  {"outputs: [moved]", "outputs: [moved, moved]"},
  {"constants:", "  unfed: {shape: [other]}\nconstants:", "outputs", "  - {name: idle, op: Exp, inputs: [unfed]}\noutputs"},
};
// clang-format on

TEST(test_graph_reader_equivalent_syntax_produces_same_output) {
  for (int i = 0; i < COUNT_OF(equivalent_variants); i++) {
    assert_text_output_matches(apply_replacements(equivalent_variants[i]));
  }
}

TEST(test_graph_reader_block_style_with_sorted_keys_loads) {
  assert_text_output_matches(
      "inputs:\n  pixels:\n    shape:\n    - batch\n    - 2\n    - 2\n    - 1\n"
      "nodes:\n"
      "- inputs:\n  - best\n  - 10.0\n  name: moved\n  op: AddV2\n"
      "- alpha: 0.25\n  inputs:\n  - mixed\n  name: leaky\n  op: LeakyRelu\n"
      "- inputs:\n  - leaky\n  ksize:\n  - 2\n  - 2\n  name: best\n  op: MaxPool\n  padding: 0\n"
      "- inputs:\n  - pixels\n  - taps\n  name: mixed\n  op: Conv2D\n  padding: VALID\n"
      "outputs:\n- moved\nweft: 1\nweights: mix.safetensors\n");
}

TEST(test_graph_reader_json_loads) {
  json_t *graph = json_pack(
      "{si ss sn s{s{s[siii]}} s[s] s[{ss ss s[ss] si}{ss ss s[s] sf}{ss ss s[s] si si}{ss ss "
      "s[sf]}]}",
      "weft", 1, "weights", "mix.safetensors", "name", "inputs", "pixels", "shape", "batch", 2, 2,
      1, "outputs", "moved", "nodes",                                           //
      "name", "a/é", "op", "Conv2D", "inputs", "pixels", "taps", "padding", 0,  //
      "name", "🔥", "op", "LeakyRelu", "inputs", "a/é", "alpha", 0.25,          //
      "name", "2", "op", "MaxPool", "inputs", "🔥", "ksize", 2, "padding", 0,   //
      "name", "moved", "op", "AddV2", "inputs", "2", 10.0);
  const size_t styles[] = {JSON_COMPACT, JSON_INDENT(2) | JSON_SORT_KEYS | JSON_ESCAPE_SLASH};
  for (int i = 0; i < COUNT_OF(styles); i++) {
    assert_int_equal(json_dump_file(graph, get_temporary_path("graph.json"), styles[i]), 0);
    assert_file_output_matches(get_temporary_path("graph.json"), "moved");
  }
  char *indented = json_dumps(graph, JSON_INDENT(1));
  for (char *space = indented; (space = strchr(space, ' '));) *space = '\t';
  assert_text_output_matches(indented);
  free(indented);
  json_decref(graph);
}

TEST(test_graph_reader_utf16_in_either_byte_order_loads) {
  for (size_t is_little_endian = 0; is_little_endian < 2; is_little_endian++) {
    unsigned char utf16[2048] = {is_little_endian ? 0xFF : 0xFE, is_little_endian ? 0xFE : 0xFF};
    size_t length = strlen(BASE_GRAPH);
    for (size_t i = 0; i < length; i++) utf16[2 * i + 3 - is_little_endian] = BASE_GRAPH[i];
    assert_file_output_matches(write_temporary_file("graph.yaml", utf16, 2 * length + 2), "moved");
  }
}

TEST(test_graph_reader_indexed_output_keeps_index_in_name) {
  const char *text = apply_replacements((replacements){"[moved]", "[moved:0]"});
  assert_file_output_matches(write_temporary_text("graph.yaml", text), "moved:0");
}

// ---- Weights ----

static void write_safetensors(const char *header, const void *data, size_t bytes) {
  char file[1024];
  uint64_t length = strlen(header);
  memcpy(file, &length, sizeof length);
  memcpy(file + sizeof length, header, length + 1);
  memcpy(file + sizeof length + length, data, bytes);
  write_temporary_file("other.safetensors", file, sizeof length + length + bytes);
}

static const char *build_graph_with_other_weights() {
  return apply_replacements((replacements){"mix.s", "other.s"});
}

TEST(test_weights_any_float_dtype_loads_and_ignores_unused_tensors) {
  static const struct {
    const char *dtype;
    int bytes;
    uint16_t words[9];
  } cases[] = {{"F16", 4, {0x4000, 0xB800}},
               {"BF16", 4, {0x4000, 0xBF00}},
               {"F64", 16, {0, 0, 0, 0x4000, 0, 0, 0, 0xBFE0}}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    int end = cases[i].bytes;
    write_safetensors(
        format_text(
            "{\"__metadata__\": {\"format\": \"pt\"},"
            "\"taps\": {\"dtype\": \"%s\", \"shape\": [1, 1, 1, 2], \"data_offsets\": [0, %d]},"
            "\"mask\": {\"dtype\": \"BOOL\", \"shape\": [], \"data_offsets\": [%d, %d]},"
            "\"leaky\": {\"dtype\": \"F8_E4M3\", \"shape\": [1], \"data_offsets\": [%d, %d]}}",
            cases[i].dtype, end, end, end + 1, end + 1, end + 2),
        cases[i].words, end + 2);
    assert_text_output_matches(build_graph_with_other_weights());
  }
}

TEST(test_weights_truncated_file_returns_error) {
  size_t bytes = 0;
  const char *contents = read_file_contents(get_temporary_path("mix.safetensors"), &bytes);
  for (size_t length = 0; length < bytes; length++) {
    write_temporary_file("other.safetensors", contents, length);
    assert_rejected(build_graph_with_other_weights(), "other.safetensors: ");
  }
}

TEST(test_weights_lfs_pointer_or_html_returns_error) {
  write_temporary_text("other.safetensors", "version https://git-lfs.github.com/spec/v1\nsize 8\n");
  assert_rejected(build_graph_with_other_weights(), "LFS");
  write_temporary_text("other.safetensors", "<!DOCTYPE html><title>Sign in</title>");
  assert_rejected(build_graph_with_other_weights(), "other.safetensors: ");
}

// ---- Invalid graphs ----

// clang-format off
static const struct {
  replacements pairs;
  const char *location, *cause;
} invalid_variants[] = {
  {{"weft: 1", "weft: 2"}, "1: ", "version '2'"},
  {{"weft: 1", "weft: 3\nlayers: []"}, "1: ", "version '3'"},
  {{"weft: 1\n", ""}, "1: ", "missing 'weft: 1'"},
  {{"nodes:", "Nodes:"}, "7: ", "did you mean 'nodes'?"},
  {{"outputs:", "output:"}, "12: ", "did you mean 'outputs'?"},
  {{"outputs: [moved]\n", ""}, "1: ", "requires 'outputs"},
  {{"[moved]", "[]"}, "12: ", "requires 'outputs"},
  {{"[moved]", "[move]"}, "12: ", "unknown tensor 'move'; did you mean 'moved'?"},
  {{"[moved]", "{y: best:1}"}, "12: ", "'best:1' is out of range"},
  {{"[moved]", "{y: best, y: moved}"}, "12: ", "duplicate key 'y'"},
  {{"[moved]\n", "[moved]\nnodes: []\n"}, "13: ", "duplicate key 'nodes'"},
  {{"[moved]\n", "[moved]\n---\nweft: 1\n"}, "14: ", "one YAML document, got a second"},
  {{"0.25", "0.25, alpha: 0.25"}, "9: ", "duplicate key 'alpha'"},
  {{"  - {name: best", "\t- {name: best"}, "10: ", "not tabs"},
  {{"  taps", " \ttaps"}, "6: ", "not tabs"},
  {{"0.25}", "0.25"}, "10: ", "line 9"},
  {{"[mixed]", "[mixed"}, "9: ", "']'"},
  {{"  - {name: best", "<<<<<<< HEAD\n  - {name: best"}, "11: ", "line 10"},
  {{"name: leaky", "name: gr\xF6\xDF" "e"}, "9: ", "UTF-8"},
  {{"VALID", "“VALID”"}, "8: node 'mixed': ", "“VALID”"},
  {{"alpha: 0.25", "<<: *slope"}, "9: ", "no anchor '&slope'"},
  {{"alpha: 0.25", "<<: 5"}, "9: ", "requires a mapping"},
  {{"name: best", "name: mixed"}, "10: ", "'mixed' is already used on line 8"},
  {{"name: best", "name: pixels"}, "10: ", "'pixels' is already used on line 4"},
  {{"name: best, ", ""}, "10: ", "a name"},
  {{"name: best", "nmae: best"}, "10: ", "name"},
  {{"op: MaxPool, ", ""}, "10: node 'best': ", "missing or non-scalar key 'op'"},
  {{"op: MaxPool", "Op: MaxPool"}, "10: node 'best': ", "op"},
  {{"inputs: [leaky]", "input: [leaky]"}, "10: node 'best': ", "did you mean 'inputs'?"},
  {{"[leaky]", "leaky"}, "10: node 'best': ", "must be a list"},
  {{"[mixed]", "[moved]"}, "9: node 'leaky': ", "cycle"},
  {{"10.0", "[bacth]"}, "11: constant 'moved/input 1': ", "did you mean 'batch'?"},
  {{"10.0", "10,5"}, "11: node 'moved': ", "expected 2 inputs, got 3"},
  {{"10.0", "10.0f"}, "11: node 'moved': ", "'10.0f'"},
  {{"mixed", "7"}, "9: node 'leaky': ", "both a number and a name"},
  {{"outputs", "  - {name: idle, op: Rleu, inputs: [best]}\noutputs"}, "12: node 'idle': ", "'Relu'?"},
  {{"[batch, 2", "[-1, 2"}, "4: input 'pixels': ", "a name such as batch"},
  {{"[batch, 2", "[null, 2"}, "4: input 'pixels': ", "a name such as batch"},
  {{"[batch, 2, 2, 1]", "[batch, 2000000, 2000000, 1]"}, "4: input 'pixels': ", "exceeds the limit"},
  {{"{shape: [batch, 2, 2, 1]}", "[batch, 2, 2, 1]"}, "4: input 'pixels': ", "expected {shape: [...]}"},
  {{"2, 1]}", "2, 1], dtype: float64}"}, "4: input 'pixels': ", "dtype must be float32"},
  {{"1, 2]}", "1, 2], value: [1, 2, 3]}"}, "6: constant 'taps': ", "3 elements"},
  {{"1, 2]}", "1, 2], init: xavier}"}, "6: constant 'taps': ", "glorot_uniform"},
  {{"[1, 1, 1, 2]", "[2, 1, 1, 1]"}, "6: constant 'taps': ", "float32 [1, 1, 1, 2] in "},
  {{"taps", "tap"}, "6: constant 'tap': ", "mix.safetensors"},
  {{"taps", "bias", "constants", "variables", "1, 2]}", "1, 2], init: zeros}"}, "6: variable 'bias': ", "mix.safetensors"},
  {{"mix.safe", "gone.safe"}, "", "gone.safetensors: No such file"},
  {{"weights: mix.safetensors", "name: bare"}, "6: constant 'taps': ", "--random-weights"},
  {{"weights: mix.safetensors", "name: bare", "constants", "variables", "1, 2]}", "1, 2], init: ones}"},
   "6: variable 'taps': ", "--random-weights"},
  {{"[moved]\n", "[moved]\ntrain: {loss: moved, learning_rat: 1}"}, "13: ", "'learning_rate'?"},
};
// clang-format on

TEST(test_graph_reader_invalid_graph_reports_location_and_cause) {
  for (int i = 0; i < COUNT_OF(invalid_variants); i++) {
    const char *text = apply_replacements(invalid_variants[i].pairs);
    assert_rejected(text, format_text("graph.yaml:%s", invalid_variants[i].location));
    assert_rejected(text, invalid_variants[i].cause);
  }
}

TEST(test_graph_reader_non_graph_file_returns_error) {
  static const char *const texts[] = {"",   "\n\n", "# to do\n", "---\n",      "\xEF\xBB\xBF",
                                      "[]", "{}",   "hello",     "\x89PNG\r\n"};
  for (int i = 0; i < COUNT_OF(texts); i++) assert_rejected(texts[i], "graph.yaml:1: ");
}

static const char *get_input_error(const weft_tensor *tensor) {
  fixture run = fixture_open(BASE_GRAPH, nullptr);
  weft_status status = tensor ? weft_session_set_input(run.session, tensor) : WEFT_OK;
  assert_int_equal(status == WEFT_OK ? weft_session_run(run.session) : status, WEFT_INVALID);
  const char *message = format_text("%s", weft_last_error());
  fixture_close(&run);
  return message;
}

TEST(test_session_missing_or_mismatched_input_returns_error) {
  assert_contains(get_input_error(nullptr), "pixels");
  const weft_shape shapes[] = {{4, {2, 1, 2, 2}}, {3, {2, 2, 1}}, {1, {8}}};
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    const char *message =
        get_input_error(&(weft_tensor){"pixels", WEFT_FLOAT32, shapes[i], pixels});
    assert_contains(message, "graph.yaml:4: input 'pixels'");
    assert_contains(message, "[batch, 2, 2, 1]");
  }
  assert_contains(get_input_error(&(weft_tensor){"pixels", WEFT_UINT8, input.shape, pixels}),
                  "uint8");
  assert_contains(get_input_error(&(weft_tensor){"pixel", WEFT_FLOAT32, input.shape, pixels}),
                  "did you mean 'pixels'?");
}

TEST(test_reshape_empty_batch_infers_dimension_from_nonzero_dimensions) {
  fixture run = fixture_open(
      "weft: 1\ninputs: {x: {shape: [batch, 3, 4]}}\n"
      "nodes: [{name: y, op: Reshape, inputs: [x, [batch, -1, 2]]}]\noutputs: [y]",
      nullptr);
  assert_ok(weft_session_set_input(run.session, &(weft_tensor){"x", .shape = {3, {0, 3, 4}}}));
  fixture_run(&run);
  weft_shape shape = fixture_get_output(&run, "y").shape;
  assert_memory_equal(shape.dims, ((int64_t[]){0, 6, 2}), 3 * sizeof(int64_t));
  fixture_close(&run);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_graph_reader_equivalent_syntax_produces_same_output),
      cmocka_unit_test(test_graph_reader_block_style_with_sorted_keys_loads),
      cmocka_unit_test(test_graph_reader_json_loads),
      cmocka_unit_test(test_graph_reader_utf16_in_either_byte_order_loads),
      cmocka_unit_test(test_graph_reader_indexed_output_keeps_index_in_name),
      cmocka_unit_test(test_weights_any_float_dtype_loads_and_ignores_unused_tensors),
      cmocka_unit_test(test_weights_truncated_file_returns_error),
      cmocka_unit_test(test_weights_lfs_pointer_or_html_returns_error),
      cmocka_unit_test(test_graph_reader_invalid_graph_reports_location_and_cause),
      cmocka_unit_test(test_graph_reader_non_graph_file_returns_error),
      cmocka_unit_test(test_session_missing_or_mismatched_input_returns_error),
      cmocka_unit_test(test_reshape_empty_batch_infers_dimension_from_nonzero_dimensions),
  };
  return cmocka_run_group_tests(tests, write_weights, nullptr);
}
