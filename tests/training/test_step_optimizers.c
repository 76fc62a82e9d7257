// Tests the variable updates of a training step against the standard formulas in double precision.
#include <math.h>

#include "runtime/support/integer_math.h"
#include "runtime/weft_train.h"
#include "tests/support/fixture.h"
#include "tests/support/graph_builder.h"
#include "tests/support/random.h"

static fixture open_training(const char *statements, const char *settings,
                             fixture_options options) {
  options.model.train = &(weft_train_options){.total_steps = 4};
  fixture run = fixture_open(
      format_text("%strain: {loss: loss, %s}\n", build_graph_text(statements), settings), &options);
  assert_ok(weft_session_prepare(run.session));
  return run;
}

static weft_tensor get_variable(const fixture *run, const char *name) {
  weft_tensor tensor;
  assert_ok(weft_model_variable(run->model, name, &tensor));
  return tensor;
}

// ---- Optimizers ----

typedef struct {
  const char *settings;
  int moment_count;
  double learning_rate, weight_decay, beta[2], epsilon;
} optimizer_case;

static const optimizer_case optimizers[] = {
    {"learning_rate: 0.5", 0, 0.5},
    {"learning_rate: 0.5, weight_decay: 0.25", 0, 0.5, 0.25},
    {"learning_rate: 0.5, optimizer: momentum", 1, 0.5, 0, {0.9}},
    {"learning_rate: 2, optimizer: momentum, momentum: 0.3, weight_decay: 0.1", 1, 2, 0.1, {0.3}},
    {"learning_rate: 0.1, optimizer: adam, epsilon: 0.01", 2, 0.1, 0, {0.9, 0.999}, 0.01},
    {"learning_rate: 0.1, optimizer: adam, beta1: 0.5, beta2: 0.7, epsilon: 2, weight_decay: 3",
     2,
     0.1,
     3,
     {0.5, 0.7},
     2},
};

// Updates `moments`, and returns the amount to subtract from the weight. `step` starts at 1.
static double compute_update(const optimizer_case *optimizer, int step, double gradient,
                             double *moments) {
  if (optimizer->moment_count < 2)
    return optimizer->learning_rate * (moments[0] = optimizer->beta[0] * moments[0] + gradient);
  double unbiased[2];
  for (int i = 0; i < 2; i++) {
    moments[i] = optimizer->beta[i] * moments[i] + (1 - optimizer->beta[i]) * pow(gradient, i + 1);
    unbiased[i] = moments[i] / (1 - pow(optimizer->beta[i], step));
  }
  return optimizer->learning_rate * unbiased[0] / (sqrt(unbiased[1]) + optimizer->epsilon);
}

enum { BATCH = 3, INPUT_SIZE = 37, OUTPUT_SIZE = 53, WEIGHT_COUNT = INPUT_SIZE * OUTPUT_SIZE };

// The gradient of w is the transpose of x, times g.
#define DENSE                                                                                \
  "x [3, 37]; g [3, 53]; var w [37, 53] init: ones; y = MatMul(x, w); weighted = Mul(y, g);" \
  "loss = Sum(weighted, [0, 1]);"

static void check_optimizer(const optimizer_case *optimizer, fixture_options options) {
  fixture run = open_training(DENSE, optimizer->settings, options);
  double weights[WEIGHT_COUNT], moments[WEIGHT_COUNT][2] = {};
  for (int i = 0; i < WEIGHT_COUNT; i++) weights[i] = 1;
  uint64_t seed = 1;
  float x[BATCH][INPUT_SIZE], g[BATCH][OUTPUT_SIZE];
  for (int step = 1; step <= 4; step++) {
    for (int b = 0; b < BATCH; b++) {
      for (int i = 0; i < INPUT_SIZE; i++) x[b][i] = generate_random_float(&seed, -1, 1);
      for (int i = 0; i < OUTPUT_SIZE; i++) g[b][i] = generate_random_float(&seed, -1, 1);
    }
    fixture_bind_input(&run, "x", x);
    fixture_bind_input(&run, "g", g);
    fixture_run(&run);
    for (int i = 0; i < WEIGHT_COUNT; i++) {
      double gradient = optimizer->weight_decay * weights[i];
      for (int b = 0; b < BATCH; b++)
        gradient += (double)x[b][i / OUTPUT_SIZE] * g[b][i % OUTPUT_SIZE];
      weights[i] -= compute_update(optimizer, step, gradient, moments[i]);
    }
    assert_floats(get_variable(&run, "w"), weights, WEIGHT_COUNT);
  }
  fixture_close(&run);
}

// The update runs as a separate node, or fused into the matmul.
static const fixture_options configurations[] = {
    {{.passes = "none"}, .threads = 3},
    {{.prefer_kernel = "dense:update"}, .threads = 2},
    {{.prefer_kernel = "dense:update"}, .isa = "generic"}};

TEST(test_optimizer_each_kind_matches_formula) {
  for (int i = 0; i < COUNT_OF(optimizers); i++)
    for (int k = 0; k < COUNT_OF(configurations); k++)
      check_optimizer(&optimizers[i], configurations[k]);
}

TEST(test_schedule_each_kind_produces_expected_learning_rates) {
  static const struct {
    const char *settings;
    double rates[6];
  } cases[] = {
      {"warmup_steps: 4", {0.25, 0.5, 0.75, 1, 1, 1}},
      {"schedule: linear", {1, 0.75, 0.5, 0.25, 0, 0}},
      {"schedule: linear, warmup_steps: 2, decay_steps: 6", {0.5, 1, 1, 0.75, 0.5, 0.25}},
      {"schedule: cosine, decay_steps: 3", {1, 0.75, 0.25, 0, 0, 0}},
      {"schedule: step, decay_steps: 2, decay_rate: 0.5", {1, 1, 0.5, 0.5, 0.25, 0.25}},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    fixture run =
        open_training("x [1]; var w [1] init: zeros; loss = Mul(x, w);",
                      format_text("learning_rate: 1, %s", cases[i].settings), (fixture_options){});
    fixture_bind_input(&run, "x", (const float[]){-1});
    double total = 0;
    for (int step = 0; step < COUNT_OF(cases[i].rates); step++) {
      fixture_run(&run);
      total += cases[i].rates[step];
      assert_values(get_variable(&run, "w"), total);
    }
    fixture_close(&run);
  }
}

TEST(test_initializer_integer_variable_with_init_ones_is_one) {
  fixture run = fixture_open(
      "weft: 1\n"
      "variables:\n"
      "  w: {shape: [2], init: ones}\n"
      "  counts: {shape: [2], dtype: int32, init: ones}\n"
      "nodes:\n"
      "  - {name: scale, op: Cast, inputs: [counts], DstT: float32}\n"
      "  - {name: loss, op: Mul, inputs: [w, scale]}\n"
      "outputs: [loss]\n"
      "train: {loss: loss, learning_rate: 1}\n",
      &(fixture_options){.model.train = &(weft_train_options){}});
  assert_ok(weft_session_prepare(run.session));
  assert_memory_equal(get_variable(&run, "counts").data, ((int32_t[]){1, 1}), 2 * sizeof(int32_t));
  fixture_close(&run);
}

// ---- Running statistics, and steps that fail ----

#define NORMALIZED                                                                            \
  "x [4, 2]; var scale [2] init: ones; var offset [2] init: zeros; var mean [2] init: zeros;" \
  "var variance [2] init: ones; var w [2, 5] init: ones;"                                     \
  "n = FusedBatchNormV3(x, scale, offset, mean, variance) is_training: auto,"                 \
  " exponential_avg_factor: 0.25;"                                                            \
  "y = MatMul(n, w); squares = Mul(y, y); loss = Mean(squares, [0, 1]);"

// The means are 3 and -1, and the unbiased variances 20/3 and 4.
static const float samples[] = {0, 0, 2, 0, 4, 0, 6, -4};

TEST(test_running_statistics_with_weight_decay_follow_moving_average) {
  fixture run =
      open_training(NORMALIZED, "learning_rate: 0.1, weight_decay: 1", (fixture_options){});
  fixture_bind_input(&run, "x", samples);
  fixture_run(&run);
  assert_values(get_variable(&run, "mean"), 0.75, -0.25);
  assert_values(get_variable(&run, "variance"), 0.75 + 5.0 / 3, 1.75);
  fixture_run(&run);
  assert_values(get_variable(&run, "mean"), 1.3125, -0.4375);
  assert_values(get_variable(&run, "variance"), 0.5625 + 1.25 + 5.0 / 3, 2.3125);
  fixture_close(&run);
}

static void assert_same_state(const fixture *a, const fixture *b) {
  static const char *const names[] = {
      "scale",       "offset",         "mean",           "variance",          "w",
      "train/steps", "train/adam_m/w", "train/adam_v/w", "train/adam_m/scale"};
  for (int i = 0; i < COUNT_OF(names); i++) {
    weft_tensor tensor = get_variable(a, names[i]);
    assert_memory_equal(tensor.data, get_variable(b, names[i]).data,
                        weft_shape_count(&tensor.shape) * weft_dtype_size(tensor.dtype));
  }
}

TEST(test_train_step_non_finite_loss_leaves_state_unchanged) {
  for (int k = 0; k < COUNT_OF(configurations); k++) {
    const char *settings = "learning_rate: 0.1, optimizer: adam, weight_decay: 0.5";
    fixture failing = open_training(NORMALIZED, settings, configurations[k]);
    fixture control = open_training(NORMALIZED, settings, configurations[k]);
    fixture_bind_input(&control, "x", samples);
    for (int step = 0; step < 2; step++) {
      const float non_finite[8] = {1, step ? INFINITY : NAN};
      fixture_bind_input(&failing, "x", non_finite);
      assert_int_not_equal(weft_session_run(failing.session), WEFT_OK);
      assert_contains(weft_last_error(), "the loss is NaN, so no variable was updated");
      assert_same_state(&failing, &control);
      fixture_bind_input(&failing, "x", samples);
      fixture_run(&failing);
      fixture_run(&control);
      assert_same_state(&failing, &control);
    }
    fixture_close(&failing);
    fixture_close(&control);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_optimizer_each_kind_matches_formula),
      cmocka_unit_test(test_schedule_each_kind_produces_expected_learning_rates),
      cmocka_unit_test(test_initializer_integer_variable_with_init_ones_is_one),
      cmocka_unit_test(test_running_statistics_with_weight_decay_follow_moving_average),
      cmocka_unit_test(test_train_step_non_finite_loss_leaves_state_unchanged),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
