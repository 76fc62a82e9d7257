// No command overwrites a file that it reads, and `import` replaces files only with --overwrite.
#include <string.h>

#include "tests/import/onnx_text.h"

#define DIGITS "digits.yaml --inputs digits_samples.safetensors"
#define TRAIN_DIGITS \
  "train digits.yaml --data digits_held_out.safetensors --validation digits_samples.safetensors"

// Runs the command in the temporary directory.
static shell_result run_command(const char *command) {
  return run_shell("cd %s && %s", get_temporary_path(""), command);
}

static void run_successfully(const char *command) { get_checked_output(run_command(command)); }

// `arguments` ends in an option that takes an output path. Passes `input` to that option by its own
// path, a symbolic link and a hard link. The links' names end in `extension`.
static void assert_input_protected(const char *arguments, const char *input,
                                   const char *extension) {
  run_successfully(format_text(
      "i=%s; e=%s; rm -f soft.* hard.*; cp $i backup && ln -s $i soft.$e && ln $i hard.$e", input,
      extension));
  const char *paths[] = {format_text("soft.%s", extension), format_text("hard.%s", extension),
                         input};
  for (int i = 0; i < 3; i++) {
    assert_exit(run_command(format_text("$WEFT %s ./%s", arguments, paths[i])), 1, "would destroy");
    run_successfully(format_text("cmp backup %s && cmp backup %s", input, paths[i]));
  }
}

static int create_files(void **) {
  static const float values[] = {1, 2, 3};
  // A 1x1 grayscale PNG.
  static const char png[] =
      "\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08\0\0\0\0\x3a\x7e\x9b\x55"
      "\0\0\0\nIDAT\x78\x9c\x63\x60\0\0\0\2\0\1\x48\xaf\xa4\x71\0\0\0\0IEND\xae\x42\x60\x82";
  get_checked_output(run_shell("cp graphs/digits* %s", get_temporary_path("")));
  run_successfully("mkdir images; seq 10 >labels.txt; echo cat >pass.sh; $WEFT run " DIGITS
                   " --output expected.safetensors");
  write_temporary_file("images/a.png", png, sizeof png - 1);
  write_temporary_file("images/b.png", png, sizeof png - 1);
  write_temporary_tensors("image.npy",
                          &(weft_tensor){"", WEFT_FLOAT32, {4, {1, 8, 8, 1}}, (float[64]){}}, 1);
  write_temporary_file("used.safetensors", values, sizeof values);
  write_temporary_file("unused.safetensors", values, sizeof values);
  onnx_file("external.onnx",
            "external w 2 used.safetensors 0\nexternal v 2 unused.safetensors 0\nNeg w y\nout y");
  onnx_file("model.onnx", "in x 2\nfloats w 2 1,2\nAdd x,w y\nout y");
  return 0;
}

TEST(test_run_output_is_an_input_returns_error) {
  static const char *const cases[][2] = {
      {DIGITS, "digits.yaml"},
      {DIGITS, "digits.safetensors"},
      {DIGITS, "digits_samples.safetensors"},
      {"digits.yaml --input image=image.npy", "image.npy"},
      {"digits.yaml --input images --mean 0 --std 1", "images/b.png"},
      {DIGITS " --expect expected.safetensors", "expected.safetensors"},
      {DIGITS " --labels labels.txt", "labels.txt"},
      {DIGITS " --program 'sh \"pass.sh\" | cat'", "pass.sh"},
      {"external.onnx", "external.onnx"},
      {"external.onnx", "used.safetensors"},
      {"external.onnx", "unused.safetensors"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
    assert_input_protected(format_text("run %s --output", cases[i][0]), cases[i][1], "safetensors");
}

TEST(test_plan_bench_tune_output_is_an_input_returns_error) {
  static const char *const commands[] = {
      "plan " DIGITS " --output", "plan " DIGITS " --format yaml --output",
      "bench " DIGITS " --inference --trace", "tune " DIGITS " --output"};
  static const char *const inputs[] = {"digits.yaml", "digits.safetensors",
                                       "digits_samples.safetensors"};
  for (int i = 0; i < 4; i++)
    for (int k = 0; k < 3; k++) assert_input_protected(commands[i], inputs[k], "txt");
  assert_input_protected("plan external.onnx --output", "used.safetensors", "txt");

  run_successfully(
      "mkdir -p broken; cp digits.yaml broken; echo pointer >broken/digits.safetensors");
  assert_input_protected("plan broken/digits.yaml --output", "broken/digits.safetensors", "txt");

  get_checked_output(run_shell("cp " PLUGIN_PATH " %s", get_temporary_path("plugin.so")));
  assert_input_protected("plan digits.yaml --plugin plugin.so --output", "plugin.so", "txt");

  assert_exit(
      run_command("mkdir dumps; ln -s ../image.npy dumps/01-shapes.yaml; cp image.npy backup; "
                  "$WEFT plan digits.yaml --input image.npy --dump-dir dumps"),
      1, "would destroy the input 'image.npy'");
  run_successfully("cmp image.npy backup");
}

TEST(test_train_output_is_an_input_returns_error) {
  static const char *const inputs[] = {"digits.yaml", "digits.safetensors",
                                       "digits_held_out.safetensors", "digits_samples.safetensors"};
  for (int i = 0; i < 4; i++) {
    assert_input_protected(TRAIN_DIGITS " --overwrite --restart --save", inputs[i], "safetensors");
    assert_input_protected(TRAIN_DIGITS " --overwrite --save new --log", inputs[i], "csv");
  }
  assert_exit(run_command("$WEFT " TRAIN_DIGITS " --save new --log ./new"), 1, "the same file");
  assert_null(read_file_contents(get_temporary_path("new"), nullptr));
}

TEST(test_import_output_is_an_input_returns_error) {
  assert_exit(
      run_command("cp used.safetensors backup; $WEFT import external.onnx --output used.yaml"), 1,
      "would destroy the model's external data");
  assert_exit(run_command("$WEFT import external.onnx --overwrite --output used.yaml"), 1,
              "would destroy the model's external data");
  assert_exit(
      run_command(
          "ln -s model.onnx link.yaml; $WEFT import model.onnx --overwrite --output link.yaml"),
      1, "would destroy the model");
  run_successfully("cmp used.safetensors backup && test ! -e used.yaml && test -L link.yaml");
}

TEST(test_import_existing_file_requires_overwrite) {
  static const char *const names[] = {"model.yaml", "model.safetensors"};
  for (int i = 0; i < 2; i++) {
    run_successfully("rm -f model.yaml model.safetensors");
    const char *path = write_temporary_text(names[i], "original");
    assert_exit(run_command("$WEFT import model.onnx --output model.yaml"), 1,
                format_text("%s: the file exists", names[i]));
    assert_string_equal(read_file_contents(path, nullptr), "original");
    assert_null(read_file_contents(get_temporary_path(names[1 - i]), nullptr));
    run_successfully(
        "$WEFT import model.onnx --output model.yaml --overwrite && $WEFT plan model.yaml");
  }
}

TEST(test_overwrite_symbolic_link_leaves_its_target_unchanged) {
  static const char *const commands[] = {"import model.onnx --output cached.yaml",
                                         TRAIN_DIGITS " --save cached.safetensors",
                                         TRAIN_DIGITS " --save /dev/null --log cached.safetensors"};
  const char *blob = write_temporary_text("blob", "original");
  for (int i = 0; i < 3; i++) {
    assert_exit(run_command(format_text("ln -sf blob cached.safetensors; $WEFT %s", commands[i])),
                1, "--overwrite");
    run_successfully(
        format_text("$WEFT %s --overwrite && test ! -L cached.safetensors", commands[i]));
    assert_string_equal(read_file_contents(blob, nullptr), "original");
  }
}

TEST(test_run_unknown_output_extension_returns_error) {
  assert_exit(run_command("$WEFT run " DIGITS " --output y.csv"), 1,
              "must end in .safetensors or .npy");
  assert_null(read_file_contents(get_temporary_path("y.csv"), nullptr));
  run_successfully("$WEFT run " DIGITS " --output /dev/stdout | cmp - expected.safetensors");
}

TEST(test_text_output_write_error_leaves_existing_file_unchanged) {
  static const char *const commands[] = {"bench digits.yaml --seconds 0.01 --trace",
                                         "plan digits.yaml --format json --output"};
  run_successfully("ln -s report report_link");
  for (int i = 0; i < 2; i++) {
    const char *path = write_temporary_text("report", "original");
    assert_exit(run_command(format_text("ulimit -f 2; $WEFT %s report_link", commands[i])), 1,
                "File too large");
    assert_string_equal(read_file_contents(path, nullptr), "original");
    run_successfully(format_text("$WEFT %s report_link && test -L report_link && grep conv1 report",
                                 commands[i]));
  }
  assert_null(strstr(get_checked_output(run_command("ls")), ".tmp"));
  assert_contains(get_checked_output(run_command("$WEFT plan digits.yaml --output /dev/stdout")),
                  "conv1");
}

TEST(test_external_data_in_hugging_face_cache_loads) {
  run_successfully(
      "mkdir -p cache/blobs cache/snapshots/main && cp external.onnx cache/blobs/1 && "
      "cp used.safetensors cache/blobs/2 && cp used.safetensors cache/blobs-2 && cd "
      "cache/snapshots/main && "
      "ln -s ../../blobs/1 model.onnx && ln -s ../../blobs/2 used.safetensors");
  const char *model = get_temporary_path("cache/snapshots/main/model.onnx");
  assert_values(output_of_run("y", model), -1, -2);
  run_successfully("ln -sf ../../blobs-2 cache/snapshots/main/used.safetensors");
  assert_exit(run_shell("$WEFT run %s", model), 1, "outside the model's directory");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_run_output_is_an_input_returns_error),
      cmocka_unit_test(test_plan_bench_tune_output_is_an_input_returns_error),
      cmocka_unit_test(test_train_output_is_an_input_returns_error),
      cmocka_unit_test(test_import_output_is_an_input_returns_error),
      cmocka_unit_test(test_import_existing_file_requires_overwrite),
      cmocka_unit_test(test_overwrite_symbolic_link_leaves_its_target_unchanged),
      cmocka_unit_test(test_run_unknown_output_extension_returns_error),
      cmocka_unit_test(test_text_output_write_error_leaves_existing_file_unchanged),
      cmocka_unit_test(test_external_data_in_hugging_face_cache_loads),
  };
  return cmocka_run_group_tests(tests, create_files, nullptr);
}
