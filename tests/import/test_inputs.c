// A model's symbolic dimensions, and its initializers that are also inputs.
#include <string.h>
#include <unistd.h>

#include "tests/import/onnx_text.h"

static const float VALUES[] = {1, 2, 3, 4, 5, 6};

static const char *write_inputs(const weft_tensor *tensors, size_t count) {
  return format_text("--inputs %s", write_temporary_tensors("inputs.safetensors", tensors, count));
}

// Returns the path of the graph.
static const char *import_model(const char *model) {
  const char *graph = get_temporary_path("graph.yaml");
  unlink(graph);
  unlink(get_temporary_path("graph.safetensors"));
  get_checked_output(run_shell("$WEFT import %s --output %s", model, graph));
  return graph;
}

static weft_tensor run_model(const char *model, const char *arguments) {
  return output_of_run("y", format_text("%s %s", model, arguments));
}

TEST(test_import_differently_named_dimensions_are_independent) {
  static const char *const cases[][4] = {
      // Two names in the model, and the names in the graph.
      {"unk__3", "unk__4", "batch", "unk__4"},
      {"s7", "s31", "batch", "s31"},
      {"?", "?", "batch", "b_0"},
      {"s0", "batch", "s0", "batch"},
      {"n+1", "n*1", "n_1", "n_1_2"},
      {"b_0", "-1", "b_0", "batch"},
  };
  weft_tensor inputs[] = {{"a", .shape = {2, {2, 1}}, VALUES}, {"b", .shape = {2, {3, 1}}, VALUES}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    const char *graph = import_model(onnx_file(
        "model.onnx",
        format_text("in a %s,1\nin b %s,1\nGemm a,b y transB=1\nout y", cases[i][0], cases[i][1])));
    assert_contains(read_file_contents(graph, nullptr),
                    format_text("a: {shape: [%s, 1]}", cases[i][2]));
    assert_contains(read_file_contents(graph, nullptr),
                    format_text("b: {shape: [%s, 1]}", cases[i][3]));
    assert_values(run_model(graph, write_inputs(inputs, 2)), 1, 2, 3, 2, 4, 6);
  }
}

TEST(test_import_identically_named_dimensions_share_a_name) {
  const char *graph =
      import_model(onnx_file("model.onnx", "in a s5,1\nin b 1,s5\nAdd a,b y\nout y"));
  assert_contains(read_file_contents(graph, nullptr), "b: {shape: [1, batch]}");
}

TEST(test_import_input_used_only_for_its_shape_sets_its_dimension) {
  const char *model =
      onnx_file("model.onnx", "in a s0,1\nin b s1,2\nShape b sizes\nExpand a,sizes y\nout y");
  weft_tensor inputs[] = {{"a", .shape = {2, {1, 1}}, VALUES}, {"b", .shape = {2, {3, 2}}, VALUES}};
  assert_string_equal(shape_of(run_model(model, write_inputs(inputs, 2))), "3,2");
}

#define AFFINE_MODEL \
  "in x 1,1,1,2\nin w 1,1,1,1\nin b 1\nfloats w 1,1,1,1 10\nfloats b 1 0.5\nConv x,w,b y\nout y"

TEST(test_initializer_listed_as_input_uses_fed_value_or_default) {
  weft_tensor inputs[] = {{"x", .shape = {4, {1, 1, 1, 2}}, VALUES},
                          {"w", .shape = {4, {1, 1, 1, 1}}, VALUES + 2},
                          {"b", .shape = {1, {1}}, VALUES + 5}};
  const char *model = onnx_file("model.onnx", AFFINE_MODEL),
             *paths[] = {model, import_model(model)};
  for (int i = 0; i < 2; i++) {
    assert_values(run_model(paths[i], write_inputs(inputs, 1)), 10.5, 20.5);
    assert_values(run_model(paths[i], write_inputs(inputs, 2)), 3.5, 6.5);
    assert_values(run_model(paths[i], write_inputs(inputs, 3)), 9, 12);
    // The only required input needs no name.
    assert_values(run_model(paths[i], format_text("--input %s --input b=%s",
                                                  write_temporary_tensors("x.npy", inputs, 1),
                                                  write_temporary_tensors("b.npy", inputs + 2, 1))),
                  16, 26);
    get_checked_output(run_shell("$WEFT verify %s %s", paths[i], write_inputs(inputs, 3)));
  }
}

TEST(test_initializer_listed_as_input_before_ir_4_is_constant) {
  const char *graph = import_model(onnx_file("model.onnx", "ir 3\n" AFFINE_MODEL));
  assert_null(strstr(read_file_contents(graph, nullptr), "overridable"));
}

TEST(test_initializer_overridden_scalar_is_not_folded) {
  const char *model =
      onnx_file("model.onnx",
                "in x 3\nin p -\nfloats p - 2\nin i 2 7\nints i 2 0,1\nfloats one - 1\n"
                "Add p,one q\nPow x,q z\nGather z,i y\nout y");
  weft_tensor inputs[] = {{"x", .shape = {1, {3}}, VALUES},
                          {"p", .data = VALUES},
                          {"i", WEFT_INT64, {1, {2}}, (int64_t[]){2, 1}}};
  assert_values(run_model(model, write_inputs(inputs, 1)), 1, 8);
  assert_values(run_model(model, write_inputs(inputs, 3)), 9, 4);
}

TEST(test_initializer_determining_shape_uses_default_and_rejects_fed_value) {
  const char *model =
      onnx_file("model.onnx",
                "in x 2\nin half 1\nfloats half 1 1\nAdd half,half scale\nResize x,,scale z\n"
                "in rows 1 7\nints rows 1 2\nints rest 1 -1\nConcat rows,rest sizes "
                "axis=0\nReshape z,sizes y\nout y");
  weft_tensor x = {"x", .shape = {1, {2}}, VALUES};
  weft_tensor overrides[] = {{"half", .shape = {1, {1}}, VALUES + 1},
                             {"rows", WEFT_INT64, {1, {1}}, (int64_t[]){4}}};
  const char *paths[] = {model, import_model(model)};
  for (int i = 0; i < 2; i++) {
    assert_string_equal(shape_of(run_model(paths[i], write_inputs(&x, 1))), "2,2");
    for (int k = 0; k < 2; k++)
      assert_exit(
          run_shell("$WEFT run %s %s", paths[i], write_inputs((weft_tensor[]){x, overrides[k]}, 2)),
          1, format_text("'%s': a value was given for this constant", overrides[k].name));
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_import_differently_named_dimensions_are_independent),
      cmocka_unit_test(test_import_identically_named_dimensions_share_a_name),
      cmocka_unit_test(test_import_input_used_only_for_its_shape_sets_its_dimension),
      cmocka_unit_test(test_initializer_listed_as_input_uses_fed_value_or_default),
      cmocka_unit_test(test_initializer_listed_as_input_before_ir_4_is_constant),
      cmocka_unit_test(test_initializer_overridden_scalar_is_not_folded),
      cmocka_unit_test(test_initializer_determining_shape_uses_default_and_rejects_fed_value),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
