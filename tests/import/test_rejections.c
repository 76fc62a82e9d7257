// Models that can't be imported, and what is left behind when they aren't.
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/import/onnx_text.h"
#include "tools/import/import.h"

static shell_result import(const char *model) {
  return run_shell("$WEFT import %s --output %s", model, get_temporary_path("graph.yaml"));
}

static void assert_import_refused(const char *model, const char *part) {
  assert_exit(import(model), 1, part);
  assert_null(read_file_contents(get_temporary_path("graph.yaml"), nullptr));
  assert_null(read_file_contents(get_temporary_path("graph.safetensors"), nullptr));
}

TEST(all_unsupported_ops_are_listed_at_once) {
  assert_import_refused(
      onnx_file("model.onnx",
                "in x 2\nLSTM x a\nRelu a b\ncom.example.Relu b c\nLSTM c d\nTopK d y\nout y"),
      "model.onnx: unsupported ops: LSTM, com.example.Relu, TopK\n");
}

TEST(each_fault_is_named) {
  static const char *const cases[][2] = {
      {"Relu x y @first gain=2", "node 'first' (Relu): the attribute 'gain' is not supported"},
      {"Relu x,x y", "input 1 is not supported"},
      {"Relu x,x y @a%1B[2J", "node 'a?[2J'"},
      {"Softmax x y axis=1.0", "'axis' is of the wrong kind"},
      {"Softmax x y axis=4", "there is no axis 4 among 4"},
      {"LRN x y size=4", "size=4 is not supported"},
      {"ArgMax x y select_last_index=1", "select_last_index=1 is not supported"},
      {"floats s 2 1\nBatchNormalization x,s,s,s,s y training_mode=1", "training_mode=1"},
      {"floats s 4 1\nResize x,,s y coordinate_transformation_mode=tf_crop_and_resize",
       "tf_crop_and_resize' is not supported"},
      {"AveragePool x y kernel_shape=[2,2] strides=[2,2] dilations=[2,2] ceil_mode=1 "
       "count_include_pad=1",
       "count_include_pad"},
      {"MaxPool x a,y kernel_shape=[2,2]", "'y' is an output of its op that is not supported"},
      {"MaxPool x y kernel_shape=[2]", "should have 2 numbers"},
      {"MaxPool x y kernel_shape=[2,2] strides=[0,1]", "out of range"},
      {"floats w 2,1,1,1 1\nConv x,w y", "don't fit its 2 channels"},
      {"floats w 2,2,1,1 1\nfloats b 3 1\nConv x,w,b y", "to have shape [2]"},
      {"in s 2 7\nReshape x,s y", "must follow from constants and shapes"},
      {"ints s 2 5,5\nReshape x,s y", "32 elements can't be reshaped to 25"},
      {"ints s 2 4000000000,4000000000\nExpand x,s y", "past the limit"},
      {"ints s 1 2000000000\nints z - 0\nExpand z,s y", "far more memory"},
      {"ints s 9 1\nReshape x,s y", "at most 8 axes"},
      {"ints a 1 1\nints z 1 0\nDiv a,z y", "does not fit int64"},
      {"floats y 3 -", "should have 3 elements"},
      {"floats y -3 -", "a size of -3"},
      {"in h 2 10\nRelu h y", "not float16"},
      {"Relu y y", "'y'"},
      {"Relu z y", "no input, weight or earlier node is named 'z'"},
      {"Relu x y\nNeg x y", "'y' is defined twice"},
      {"in %FF 1\nRelu %FF y", "not valid UTF-8"},
      {"opset 6\nRelu x y", "the oldest supported is 7"},
      {"in z 1,1,h,w\nfloats s 4 1,1,2,2\nResize z,,s y", "fix that with --dim h=N"},
      {"in z n\nRelu z unused\nShape z y", "fix that with --dim n=N"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    assert_import_refused(
        onnx_file("model.onnx", format_text("in x 1,2,4,4\n%s\nout y", cases[i][0])), cases[i][1]);
}

static const char *with_data_at(const char *location, const char *offset) {
  return onnx_file("directory/model.onnx",
                   format_text("external w 2 %s %s\nNeg w y\nout y", location, offset));
}

TEST(external_data_stays_in_the_models_folder) {
  static const float numbers[] = {1, 2, 3};
  assert_int_equal(mkdir(get_temporary_path("directory"), 0700), 0);
  write_temporary_file("directory/inside", numbers, sizeof numbers);
  const char *outside = write_temporary_file("directory-outside", numbers, sizeof numbers);
  assert_int_equal(symlink("inside", get_temporary_path("directory/near")), 0);
  assert_int_equal(symlink(outside, get_temporary_path("directory/far")), 0);
  assert_int_equal(symlink("..", get_temporary_path("directory/up")), 0);
  assert_int_equal(mkfifo(get_temporary_path("directory/pipe"), 0600), 0);

  assert_values(output_of_run("y", with_data_at("inside", "4")), -2, -3);
  assert_values(output_of_run("y", with_data_at("./near", "0")), -1, -2);
  const char *escapes[] = {outside, "../directory-outside", "far", "up/directory-outside"};
  for (size_t i = 0; i < sizeof escapes / sizeof *escapes; i++)
    assert_import_refused(with_data_at(escapes[i], "0"), "outside the model's directory");
  assert_import_refused(with_data_at("absent", "0"), "No such file");
  assert_import_refused(with_data_at("pipe", "0"), "not a file");
  assert_import_refused(with_data_at("inside", "8"), "runs past the end");
  assert_import_refused(with_data_at("inside", "-4"), "runs past the end");
}

TEST(a_failure_leaves_older_files_whole) {
  const char *graph = write_temporary_text("kept.yaml", "old"),
             *weights = write_temporary_text("kept.safetensors", "older");
  const char *large = onnx_file("large.onnx", "in x 2000\nfloats w 2000 1\nAdd x,w y\nout y");
  assert_exit(run_shell("ulimit -f 2; $WEFT import %s --overwrite --output %s", large, graph), 1,
              "too large");
  assert_exit(run_shell("$WEFT import %s --output %s", large, weights), 1, "must end in .yaml");
  assert_exit(run_shell("$WEFT import %s --output %s --dim depth=2", large, graph), 1, "depth");
  assert_string_equal(read_file_contents(graph, nullptr), "old");
  assert_string_equal(read_file_contents(weights, nullptr), "older");
  assert_null(strstr(get_checked_output(run_shell("ls %s", get_temporary_path(""))), ".tmp"));
}

TEST(files_that_are_no_model_are_refused) {
  assert_import_refused(write_temporary_text("empty.onnx", ""), "empty");
  assert_import_refused(write_temporary_text("text.onnx", "weft: 1\n"), "not an ONNX model");
  assert_import_refused(get_temporary_path("absent.onnx"), "No such file");
}

#define BUSY_MODEL                                                                            \
  "in x batch,2,4,4\nfloats w 2,1,3,3 1,2\nfloats s 4 1,1,1.5,2\nints p 8 0,0,1,1\nints r 2 " \
  "0,-1\n"                                                                                    \
  "Conv x,w c pads=[1,1,1,1] group=2\nResize c,,s z mode=cubic\nPad z,p q mode=edge\n"        \
  "AveragePool q a kernel_shape=[3,3] strides=[2,2] ceil_mode=1\nSplit a b,d axis=1\n"        \
  "Concat d,b e axis=-1\nTranspose e t perm=[0,2,3,1]\nReshape t,r f\nSoftmax f y\nout y"

static bool imports(weft_bytes model) {
  import_result result;
  bool ok = import_onnx(&(import_request){model, "model.onnx"}, &result);
  assert_true(ok ? result.graph.size && result.weights.size
                 : result.error[0] && !result.graph.data);
  import_release(&result);
  return ok;
}

TEST(a_model_cut_short_anywhere_is_refused) {
  weft_bytes whole = onnx_bytes(BUSY_MODEL);
  assert_true(imports(whole));
  for (size_t size = 0; size < whole.size; size++)
    assert_false(imports((weft_bytes){whole.data, size}));
}

TEST(a_damaged_model_is_imported_or_refused) {
  weft_bytes whole = onnx_bytes(BUSY_MODEL);
  unsigned char *bytes = (unsigned char *)whole.data;
  size_t refused = 0;
  for (size_t at = 0; at < whole.size; at++) {
    for (unsigned flip = 1; flip < 256; flip *= 8) {
      bytes[at] ^= flip;
      refused += !imports(whole);
      bytes[at] ^= flip;
    }
  }
  assert_true(refused > whole.size && refused < 3 * whole.size);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(all_unsupported_ops_are_listed_at_once),
      cmocka_unit_test(each_fault_is_named),
      cmocka_unit_test(external_data_stays_in_the_models_folder),
      cmocka_unit_test(a_failure_leaves_older_files_whole),
      cmocka_unit_test(files_that_are_no_model_are_refused),
      cmocka_unit_test(a_model_cut_short_anywhere_is_refused),
      cmocka_unit_test(a_damaged_model_is_imported_or_refused),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
