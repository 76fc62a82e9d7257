// `weft train`: batching, initialization, checkpoints and interruption.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cli/training.h"

#define MOMENTUM "optimizer: momentum, learning_rate: 0.1, momentum: 0.5"
// The log of this run is several times a pipe's capacity.
#define LONG_RUN "--dim batch=2 --epochs 4"
enum { LONG_SAMPLES = 7001, LONG_STEPS = 4 * 3501 };

TEST(test_train_digits_from_init_reaches_98_percent) {
  const char *report = get_checked_output(run_shell(
      "$WEFT train graphs/digits.yaml --from-init --epochs 10 --threads 1 --save %s "
      "--data graphs/digits_training.safetensors --validation graphs/digits_held_out.safetensors",
      get_temporary_path("digits.safetensors")));
  const char *last = strstr(report, "epoch 10/10");
  assert_non_null(last);
  assert_true(strtod(strstr(last, "accuracy ") + strlen("accuracy "), nullptr) >= 98);
}

TEST(test_train_partial_batch_and_momentum_match_reference) {
  enum { SAMPLES = 7, BATCH = 3, EPOCHS = 2 };
  double w = 1, b = 0, w_velocity = 0, b_velocity = 0;
  for (int step = 0; step < 3 * EPOCHS; step++) {
    int first = step % 3 * BATCH, count = step % 3 == 2 ? 1 : BATCH;
    w_velocity *= 0.5;
    b_velocity *= 0.5;
    for (int i = first; i < first + count; i++) {
      double gradient = 2 * (w * get_sample_x(i) + b - get_sample_y(i)) / count;
      w_velocity += gradient * get_sample_x(i);
      b_velocity += gradient;
    }
    w -= 0.1 * w_velocity;
    b -= 0.1 * b_velocity;
  }
  const char *saved = get_temporary_path("ordered.safetensors");
  get_checked_output(run_shell("%s --dim batch=%d --epochs %d --no-shuffle --save %s",
                               set_up_linear_regression(MOMENTUM, SAMPLES), BATCH, EPOCHS, saved));
  assert_true(fabs(read_saved_value(saved, "w") - w) < 1e-5);
  assert_true(fabs(read_saved_value(saved, "b") - b) < 1e-5);
  assert_true(read_saved_value(saved, "train/steps") == 3 * EPOCHS);
}

TEST(test_train_seed_determines_sample_order) {
  const char *command = set_up_linear_regression(MOMENTUM, 50),
             *saved = get_temporary_path("seeded.safetensors");
  double results[3];
  for (int i = 0; i < 3; i++) {
    get_checked_output(
        run_shell("%s --dim batch=4 --seed %d --restart --save %s", command, i / 2, saved));
    results[i] = read_saved_value(saved, "w");
  }
  assert_true(results[0] == results[1] && results[1] != results[2]);
}

TEST(test_train_init_options_override_weights_file) {
  weft_tensor weights[] = {{"w", WEFT_FLOAT32, {2, {1, 1}}, (float[]){5}},
                           {"b", WEFT_FLOAT32, {1, {1}}, (float[]){7}}};
  const char *saved = get_temporary_path("started.safetensors");
  const char *command = format_text(
      "%s --weights %s --restart --save %s", set_up_linear_regression("learning_rate: 0", 4),
      write_temporary_tensors("start.safetensors", weights, 2), saved);
  static const struct {
    const char *option;
    double w, b;
  } cases[] = {{"", 5, 7}, {"--init b", 5, 0}, {"--from-init", 1, 0}};
  for (int i = 0; i < 3; i++) {
    get_checked_output(run_shell("%s %s", command, cases[i].option));
    assert_true(read_saved_value(saved, "w") == cases[i].w &&
                read_saved_value(saved, "b") == cases[i].b);
  }
  assert_exit(run_shell("%s --init c", command), 1, "no variable 'c'");

  get_checked_output(
      run_shell("sed -i 's/^  b: .*/constants: {b: {shape: [1]}}/; s/rate: 0/rate: 0.1/' %s",
                get_temporary_path("line.yaml")));
  get_checked_output(run_shell("%s", command));
  assert_true(read_saved_value(saved, "w") != 5 && read_saved_value(saved, "b") == 7);
}

TEST(test_train_interrupted_run_resumes_bit_identically) {
  const char *command = format_text(
      "%s " LONG_RUN, set_up_linear_regression(
                          "optimizer: adam, learning_rate: 0.01, schedule: cosine", LONG_SAMPLES));
  const char *uninterrupted_path = get_temporary_path("whole.safetensors"),
             *interrupted_path = get_temporary_path("broken.safetensors");
  get_checked_output(run_shell("%s --save %s", command, uninterrupted_path));
  command = format_text("%s --save %s", command, interrupted_path);

  assert_exit(run_and_interrupt(command, 10, "kill -INT $!"), 130, "saved at step");
  double steps = read_saved_value(interrupted_path, "train/steps");
  assert_true(steps >= 10 && steps < LONG_STEPS);
  assert_exit(run_shell("%s --seed 1", command), 1, "--restart");
  assert_true(read_saved_value(interrupted_path, "train/steps") == steps);

  const char *frequent_save_command = format_text("%s --save-every 0.005", command);
  assert_exit(run_and_interrupt(frequent_save_command, 3600, "kill -KILL $!"), 137,
              "resuming from step");
  assert_true(read_saved_value(interrupted_path, "train/steps") > steps);
  get_checked_output(run_shell("%s", command));
  assert_same_files(uninterrupted_path, interrupted_path);
}

TEST(test_train_infinite_loss_keeps_last_checkpoint) {
  const char *saved = get_temporary_path("diverged.safetensors");
  assert_exit(run_shell("%s --epochs 100 --save %s",
                        set_up_linear_regression("learning_rate: 1000", 8), saved),
              1, "the loss is infinite");
  assert_true(isfinite(read_saved_value(saved, "w")) &&
              read_saved_value(saved, "train/steps") >= 1);
}

TEST(test_train_invalid_data_or_save_path_returns_error) {
  const char *command = set_up_linear_regression(MOMENTUM, 4),
             *data = get_temporary_path("data.safetensors");
  assert_exit(run_shell("%s --save %s", command, data), 1, "would destroy the --data file");
  assert_exit(run_shell("%s --save %s", command, get_temporary_path("no/such")), 1,
              "cannot create a file in the directory");
  assert_exit(run_shell("%s --save %s", command, get_temporary_path("y.npy")), 1, "not .npy");
  assert_exit(run_shell("%s", command), 2, "--save");

  const char *saved = get_temporary_path("never.safetensors");
  weft_tensor mismatched[] = {{"x", WEFT_FLOAT32, {2, {2, 1}}, (float[2]){}},
                              {"y", WEFT_FLOAT32, {2, {3, 1}}, (float[3]){}}};
  write_temporary_tensors("data.safetensors", mismatched, 2);
  assert_exit(run_shell("%s --save %s", command, saved), 1, "'y' has 3 samples, but 'x' has 2");
  write_temporary_tensors("data.safetensors", mismatched, 1);
  assert_exit(run_shell("%s --save %s", command, saved), 1, "no tensor 'y'");
  assert_null(read_file_contents(saved, nullptr));
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_train_digits_from_init_reaches_98_percent),
      cmocka_unit_test(test_train_partial_batch_and_momentum_match_reference),
      cmocka_unit_test(test_train_seed_determines_sample_order),
      cmocka_unit_test(test_train_init_options_override_weights_file),
      cmocka_unit_test(test_train_interrupted_run_resumes_bit_identically),
      cmocka_unit_test(test_train_infinite_loss_keeps_last_checkpoint),
      cmocka_unit_test(test_train_invalid_data_or_save_path_returns_error),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
