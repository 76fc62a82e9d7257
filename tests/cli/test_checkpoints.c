// Which files `weft train` resumes, replaces or rejects at --save and --log.
#include <stdlib.h>
#include <string.h>

#include "tests/cli/training.h"

#define OPTIMIZER "optimizer: momentum, learning_rate: 0.1"
enum { SAMPLE_COUNT = 8, BATCH_SIZE = 4, EPOCH_COUNT = 10, TOTAL_STEPS = 20, INTERRUPTED_STEP = 6 };

static const char *checkpoint_path, *command;

// The checkpoint of `command` after INTERRUPTED_STEP steps: that of a shorter run, with the total
// changed. With `is_released_format`, it has only the tensors that weft 0.3.0 saved.
static void create_unfinished_checkpoint(const char *arguments, bool is_released_format) {
  get_checked_output(run_shell("rm -f %s; %s %s --epochs 3", checkpoint_path, command, arguments));
  weft_file *file = nullptr;
  weft_tensor tensors[16];
  size_t count = 0;
  const int64_t run[] = {SAMPLE_COUNT, BATCH_SIZE, 0, TOTAL_STEPS};
  assert_ok(weft_file_open(checkpoint_path, &file));
  for (size_t i = 0; i < weft_file_count(file); i++) {
    const char *name = weft_file_name(file, i);
    assert_ok(weft_file_read(file, name, &tensors[count]));
    if (strcmp(name, "train/run") == 0) tensors[count].data = run;
    count += !is_released_format || strcmp(name, "train/settings") != 0;
  }
  assert_ok(weft_file_write(checkpoint_path, tensors, count));
  weft_file_close(file);
}

static int reset_files(void **) {
  checkpoint_path = get_temporary_path("checkpoint.safetensors");
  command = format_text("%s --dim batch=%d --epochs %d --save %s",
                        set_up_linear_regression(OPTIMIZER, SAMPLE_COUNT), BATCH_SIZE, EPOCH_COUNT,
                        checkpoint_path);
  get_checked_output(run_shell("rm -f %s", checkpoint_path));
  return 0;
}

static void assert_train_rejected(const char *arguments, const char *message) {
  const char *backup_path = get_temporary_path("backup");
  assert_exit(run_shell("cp %s %s; %s %s", checkpoint_path, backup_path, command, arguments), 1,
              message);
  assert_same_files(checkpoint_path, backup_path);
}

static void assert_resumes(const char *arguments) {
  assert_exit(run_shell("%s %s", command, arguments), 0,
              format_text("from step %d of %d", INTERRUPTED_STEP, TOTAL_STEPS));
  assert_true(read_saved_value(checkpoint_path, "train/steps") == TOTAL_STEPS);
}

static void edit_graph(const char *script) {
  get_checked_output(run_shell("sed -i '%s' %s", script, get_temporary_path("line.yaml")));
}

// Returns the --weights option.
static const char *write_weights(const char *name, float w, float b) {
  weft_tensor tensors[] = {{"w", WEFT_FLOAT32, {2, {1, 1}}, &w}, {"b", WEFT_FLOAT32, {1, {1}}, &b}};
  return format_text("--weights %s", write_temporary_tensors(name, tensors, 2));
}

TEST(test_train_finished_checkpoint_requires_resume_or_restart) {
  get_checked_output(run_shell("%s", command));
  assert_train_rejected("", "finished run of 20 steps");
  assert_train_rejected("--epochs 1", "finished run of 20 steps");
  assert_train_rejected("--epochs 1 --overwrite", "--restart");
  assert_train_rejected("--epochs 1 --resume", "at step 20, but --epochs 1 ends at step 2");
  assert_exit(run_shell("%s --resume", command), 0, "already finished");
  assert_exit(run_shell("%s --resume --epochs 11", command), 0, "from step 20 of 22");
  get_checked_output(run_shell("%s --restart --epochs 1", command));
  assert_true(read_saved_value(checkpoint_path, "train/steps") == 2);
}

TEST(test_train_truncated_checkpoint_requires_restart) {
  static const char *const sizes[] = {"-1", "100", "12", "0"};
  get_checked_output(run_shell("%s", command));
  for (int i = 0; i < 4; i++) {
    get_checked_output(run_shell("truncate -s %s %s", sizes[i], checkpoint_path));
    assert_train_rejected("", "truncated or corrupt");
    assert_train_rejected("--resume", "truncated or corrupt");
    get_checked_output(run_shell("%s --restart", command));
  }
}

TEST(test_train_other_file_requires_overwrite) {
  write_weights("checkpoint.safetensors", 5, 7);
  assert_train_rejected("", "--overwrite");
  assert_train_rejected("--restart", "--overwrite");
  assert_train_rejected("--resume", "not a checkpoint");
  get_checked_output(run_shell("%s --overwrite", command));
  assert_true(read_saved_value(checkpoint_path, "train/steps") == TOTAL_STEPS);
}

TEST(test_train_changed_options_returns_error) {
  for (int is_released_format = 0; is_released_format < 2; is_released_format++) {
    create_unfinished_checkpoint("", is_released_format);
    assert_train_rejected("--seed 3", "--seed 0, but this run has 3");
    assert_train_rejected("--no-shuffle", "--no-shuffle");
    assert_train_rejected("--dim batch=2", "batch size 4, but this run has 2");
    assert_train_rejected("--epochs 1", "at step 6, but --epochs 1 ends at step 2");
    assert_train_rejected("--epochs 5", "has 20 steps, but --epochs 5 gives 10");
    set_up_linear_regression(OPTIMIZER, SAMPLE_COUNT - 1);
    assert_train_rejected("", "sample count 8, but this run has 7");
    set_up_linear_regression("learning_rate: 0.1", SAMPLE_COUNT);
    assert_train_rejected("", "optimizer \"momentum\", but this run has \"sgd\"");
    set_up_linear_regression(OPTIMIZER, SAMPLE_COUNT);
    assert_resumes("--threads 1");
  }
}

TEST(test_train_changed_graph_returns_error) {
  static const char *const cases[][2] = {
      {"s/rate: 0.1/rate: 0.2/", "learning_rate 0.1, but this run has 0.2"},
      {"s/rate: 0.1/&, momentum: 0.5/", "momentum 0.9, but this run has 0.5"},
      {"s/rate: 0.1/&, weight_decay: 0.5/", "weight_decay"},
      {"s/rate: 0.1/&, schedule: cosine/", "schedule"},
      {"s/op: Mean/op: Sum/", "another graph"},
      {"s/init: ones/init: zeros/", "another graph"},
  };
  create_unfinished_checkpoint("", false);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    edit_graph(cases[i][0]);
    assert_train_rejected("", cases[i][1]);
    assert_train_rejected("--resume", cases[i][1]);
    set_up_linear_regression(OPTIMIZER, SAMPLE_COUNT);
  }
  edit_graph(
      "s/^nodes:/# A comment.\\n&\\n  - {name: unused, op: Neg, inputs: [line]}/; "
      "s/name: loss, op: Mean/op: Mean, name: loss/");
  assert_resumes("");
}

TEST(test_train_changed_data_returns_error) {
  const char *data_path = get_temporary_path("data.safetensors"),
             *copy_path = get_temporary_path("copy");
  create_unfinished_checkpoint("", false);
  get_checked_output(run_shell("cp %s %s; truncate -s -4 %s; printf 1234 >>%s", data_path,
                               copy_path, data_path, data_path));
  assert_train_rejected("", "other data (--data)");
  assert_resumes(format_text("--data %s", copy_path));
}

TEST(test_train_changed_weights_returns_error) {
  edit_graph("s/^  b: .*/constants: {b: {shape: [1]}}/");
  const char *weights = write_weights("first.safetensors", 5, 7);
  create_unfinished_checkpoint(weights, false);
  assert_train_rejected(write_weights("second.safetensors", 6, 7),
                        "other initial weights (--weights");
  assert_train_rejected(write_weights("second.safetensors", 5, 8), "other constants");
  assert_train_rejected(format_text("%s --init w", weights), "other initial weights");
  assert_resumes(write_weights("second.safetensors", 5, 7));
  create_unfinished_checkpoint(weights, false);
  assert_resumes(format_text("--weights %s", checkpoint_path));
}

TEST(test_train_existing_log_is_appended_only_on_resume) {
  const char *log_path = write_temporary_text("log.csv", "notes\n"),
             *log = format_text("--log %s", log_path);
  assert_exit(run_shell("%s %s", command, log), 1, "log.csv: the file exists");
  create_unfinished_checkpoint("", false);
  assert_train_rejected(log, "log.csv: the file exists");
  assert_string_equal(read_file_contents(log_path, nullptr), "notes\n");
  create_unfinished_checkpoint(format_text("%s --overwrite", log), false);
  assert_resumes(log);
  assert_string_equal(get_checked_output(run_shell("wc -l <%s", log_path)), "21\n");
  assert_string_equal(get_checked_output(run_shell("%s %s --restart --epochs 1 >&2; wc -l <%s",
                                                   command, log, log_path)),
                      "3\n");
  assert_exit(run_shell("%s --restart --log /dev/stderr", command), 0, "step,loss\n1,");
}

// Stored checkpoints resume only while the hashes of the same files stay the same.
TEST(test_checkpoint_hashes_fixed_inputs_match_stored_values) {
  weft_tensor data[] = {{"x", WEFT_FLOAT32, {2, {3, 1}}, (float[]){1, 2, 3}},
                        {"y", WEFT_FLOAT32, {2, {3, 1}}, (float[]){4, 5, 6}}};
  write_temporary_tensors("data.safetensors", data, 2);
  get_checked_output(run_shell("%s %s", command, write_weights("first.safetensors", 5, 7)));
  assert_string_equal(
      get_checked_output(run_shell("grep -ao '[a-z_]*_hash\":\"[0-9a-f]*' %s", checkpoint_path)),
      "data_hash\":\"6be6016da498324e\n"
      "graph_hash\":\"8b20567470d0dddb\n"
      "constants_hash\":\"0000000000000000\n"
      "initial_variables_hash\":\"d4f491fe82d12b41\n");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(test_train_finished_checkpoint_requires_resume_or_restart,
                             reset_files),
      cmocka_unit_test_setup(test_train_truncated_checkpoint_requires_restart, reset_files),
      cmocka_unit_test_setup(test_train_other_file_requires_overwrite, reset_files),
      cmocka_unit_test_setup(test_train_changed_options_returns_error, reset_files),
      cmocka_unit_test_setup(test_train_changed_graph_returns_error, reset_files),
      cmocka_unit_test_setup(test_train_changed_data_returns_error, reset_files),
      cmocka_unit_test_setup(test_train_changed_weights_returns_error, reset_files),
      cmocka_unit_test_setup(test_train_existing_log_is_appended_only_on_resume, reset_files),
      cmocka_unit_test_setup(test_checkpoint_hashes_fixed_inputs_match_stored_values, reset_files),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
