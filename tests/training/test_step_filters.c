// Tests training steps that update convolution filters.
#include <math.h>

#include "runtime/support/integer_math.h"
#include "runtime/weft_train.h"
#include "tests/support/graph_builder.h"
#include "tests/support/test_case.h"

TEST(test_train_step_filter_formats_match_reference) {
  static const char *const layers[][3] = {
      {"x [2, 5, 5, 7]; var w [1, 1, 7, 128]; var v [3, 3, 128, 64]; g [2, 3, 3, 64];", "Conv2D",
       ""},
      {"x [2, 3, 6, 5]; var w [64, 3, 3, 2]; var v [64, 64, 1, 1]; g [2, 64, 3, 3];", "Conv2D",
       ", data_format: NCHW, filter_format: OIHW"},
      {"x [1, 2, 4, 4, 5]; var w [64, 5, 1, 3, 3]; var v [64, 64, 2, 1, 3]; g [1, 1, 2, 2, 64];",
       "Conv3D", ", filter_format: OIDHW"},
  };
  static const fixture_options configurations[] = {{{.prefer_kernel = "winograd"}, .threads = 3},
                                                   {{.prefer_kernel = "direct"}, .isa = "avx2"},
                                                   {.threads = 2}};
  for (int i = 0; i < COUNT_OF(layers); i++) {
    const char *op = layers[i][1], *attributes = layers[i][2];
    test_case *step = test_case_create(
        format_text("%s a = %s(x, w) padding: SAME%s; r = Tanh(a);"
                    "b = %s(r, v) padding: SAME%s, strides: 2; weighted = Mul(b, g);"
                    "loss = Sum(weighted, [0, 1, 2, 3%s]); d = Gradients(loss, w, v);",
                    layers[i][0], op, attributes, op, attributes, i == 2 ? ", 4" : ""));
    for (int k = 0; k < COUNT_OF(configurations); k++)
      test_case_check_step(step, configurations[k]);
    test_case_destroy(step);
  }
}

enum { PIXEL_COUNT = 16, INPUT_CHANNELS = 64, OUTPUT_CHANNELS = 128 };

#define LAYER(statements)                                                \
  "x [1, 4, 4, 64]; var w [128, 64, 1, 1] init: he_normal; r = Relu(x);" \
  "y = Conv2D(r, w) padding: SAME, filter_format: OIHW; squares = Mul(y, y);" statements
#define MEAN_LOSS LAYER("loss = Mean(squares, [0, 1, 2, 3]);")

static fixture open_training(const char *statements, const char *settings, weft_model_options model,
                             const float *x) {
  model.train = &(weft_train_options){};
  fixture run = fixture_open(
      format_text("%strain: {loss: loss, %s}\n", build_graph_text(statements), settings),
      &(fixture_options){model, .threads = 2});
  fixture_bind_input(&run, "x", x);
  assert_ok(weft_session_prepare(run.session));
  return run;
}

TEST(test_train_step_alternating_empty_batches_share_variables) {
  static const float x[2 * INPUT_CHANNELS] = {1, 2};
  for (int first_batch = 0; first_batch < 2; first_batch++) {
    fixture run = fixture_open(
        "weft: 1\ninputs: {x: {shape: [batch, 1, 1, 64]}}\n"
        "variables: {w: {shape: [1, 1, 64, 64], init: ones}}\n"
        "nodes:\n- {name: y, op: Conv2D, inputs: [x, w], padding: SAME}\n"
        "- {name: loss, op: Sum, inputs: [y, [0, 1, 2, 3]]}\n"
        "outputs: [y]\ntrain: {loss: loss, learning_rate: 1, optimizer: momentum, momentum: 0.5}",
        &(fixture_options){{.train = &(weft_train_options){}}});
    for (int step = 0; step < 3; step++) {
      weft_tensor batch = {
          "x", WEFT_FLOAT32, {4, {(first_batch + step) % 2, 1, 1, INPUT_CHANNELS}}, x};
      assert_ok(weft_session_set_input(run.session, &batch));
      fixture_run(&run);
    }
    weft_tensor w;
    assert_ok(weft_model_variable(run.model, "w", &w));
    // The gradient is 2 in the second row, for each sample.
    assert_true(((const float *)w.data)[INPUT_CHANNELS + 40] == (first_batch ? -4.5F : -2));
    fixture_close(&run);
  }
}

// The input channel of the infinite weight is always zero, so a zero-skipping kernel would hide the
// weight.
TEST(test_train_step_infinite_weight_returns_error) {
  static float x[PIXEL_COUNT * INPUT_CHANNELS], w[OUTPUT_CHANNELS * INPUT_CHANNELS];
  for (int64_t pixel = 0; pixel < PIXEL_COUNT; pixel++) x[pixel * INPUT_CHANNELS] = 1;
  for (int finite_steps = 0; finite_steps < 2; finite_steps++) {
    w[5] = finite_steps ? 1e38F : INFINITY;
    weft_tensor filter = {"w", WEFT_FLOAT32, {4, {OUTPUT_CHANNELS, INPUT_CHANNELS, 1, 1}}, w};
    weft_model_options model = {.weights = write_temporary_tensors("w.safetensors", &filter, 1),
                                .prefer_kernel = "direct"};
    fixture run = open_training(MEAN_LOSS, "learning_rate: 10, weight_decay: 1", model, x);
    if (finite_steps) fixture_run(&run);
    assert_int_not_equal(weft_session_run(run.session), WEFT_OK);
    assert_contains(weft_last_error(), "the loss is NaN");
    fixture_close(&run);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_train_step_filter_formats_match_reference),
      cmocka_unit_test(test_train_step_alternating_empty_batches_share_variables),
      cmocka_unit_test(test_train_step_infinite_weight_returns_error),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
