// Integer and bool tensors: arithmetic, casts, data movement, literals and files.
#include <math.h>
#include <string.h>

#include "runtime/support/dtype.h"
#include "runtime/support/integer_math.h"
#include "tests/reference/integer.h"
#include "tests/support/random.h"
#include "tests/support/runner.h"
#include "tests/support/test_case.h"

static const weft_dtype integer_dtypes[] = {WEFT_INT32, WEFT_INT64, WEFT_UINT8, WEFT_INT8};
static const char *const isa_names[] = {"generic", "avx2", "avx512"};
static const char *const binary_ops[] = {"Add",         "AddV2",      "Sub",      "Mul",
                                         "Maximum",     "Minimum",    "FloorDiv", "FloorMod",
                                         "TruncateDiv", "TruncateMod"};
// Wrapped to any integer dtype, these include its limits.
static const int64_t extremes[] = {
    1,        -1,       2,         -2,        7,         -7,        100,
    INT8_MAX, INT8_MIN, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, (1LL << 53) + 1};
enum { EXTREME_COUNT = COUNT_OF(extremes), ROW_LENGTH = 5 * EXTREME_COUNT };

// Replaces each '#' in `statements` with the name of `dtype`.
static const char *substitute_dtype(const char *statements, weft_dtype dtype) {
  for (const char *mark; (mark = strchr(statements, '#'));)
    statements = format_text("%.*s%s%s", (int)(mark - statements), statements,
                             weft_dtype_name(dtype), mark + 1);
  return statements;
}

// Never returns 0, so the result is a valid divisor.
static int64_t get_extreme(weft_dtype dtype, int index) {
  int64_t value = reference_wrap_integer(dtype, extremes[index % EXTREME_COUNT]);
  return value ? value : 3;
}

// Applies `op` to every pair of extremes; a is a row and b a column.
static void check_extremes(const char *op, const char *inputs, weft_dtype dtype, const char *isa) {
  int64_t a[ROW_LENGTH], b[EXTREME_COUNT];
  for (int i = 0; i < ROW_LENGTH; i++) store_integer(a, dtype, i, get_extreme(dtype, i));
  for (int i = 0; i < EXTREME_COUNT; i++) store_integer(b, dtype, i, get_extreme(dtype, i));
  const char *statements =
      format_text("a [%d] dtype: #; b [%d, 1] dtype: #; y = %s(%s); return y, b", ROW_LENGTH,
                  EXTREME_COUNT, op, inputs);
  fixture run = fixture_open(build_graph_text(substitute_dtype(statements, dtype)),
                             &(fixture_options){.isa = isa, .threads = 2});
  fixture_bind_input(&run, "a", a);
  fixture_bind_input(&run, "b", b);
  fixture_run(&run);
  weft_tensor y = fixture_get_output(&run, "y");
  assert_int_equal(y.dtype, dtype);
  for (int i = 0; i < weft_shape_count(&y.shape); i++)
    assert_int_equal(weft_tensor_get_int(&y, i),
                     reference_compute_integer(op, dtype, get_extreme(dtype, i),
                                               get_extreme(dtype, i / ROW_LENGTH)));
  fixture_close(&run);
}

TEST(test_arithmetic_extreme_values_wrap) {
  for (int k = 0; k < COUNT_OF(isa_names); k++) {
    for (int t = 0; t < COUNT_OF(integer_dtypes); t++) {
      for (int i = 0; i < COUNT_OF(binary_ops); i++)
        check_extremes(binary_ops[i], "a, b", integer_dtypes[t], isa_names[k]);
      if (integer_dtypes[t] == WEFT_UINT8) continue;
      check_extremes("Neg", "a", integer_dtypes[t], isa_names[k]);
      check_extremes("Abs", "a", integer_dtypes[t], isa_names[k]);
    }
  }
}

#define DATA "dtype: # ~ mean: 64, spread: 63;"

TEST(test_arithmetic_broadcast_and_sums_match_reference) {
  static const char *const graphs[] = {
      "x [3, 5, 67] " DATA "z [3, 5, 67] " DATA "c [5, 1] " DATA "const r [67] " DATA
      "a = Sub(c, x); b = Mul(a, z); d = Maximum(b, r); e = AddN(d, x, z); f = FloorMod(e, c);"
      "g = Sub(3, f); h = TruncateDiv(r, 2); return e, g, h",
      "x [4, 3, 5, 37] " DATA
      "a = Sum(x, [0, 2]); b = Sum(x, [1, 3]) keep_dims: true;"
      "c = Sum(x, [0, 1, 2, 3]); d = Sum(x, []); e = Sum(x, -1); return a, b, c, d, e",
      "x [0, 3] " DATA "s [] " DATA "a = Sum(x, 0); b = Mul(x, s); c = Mul(s, s); return a, b, c",
  };
  for (int t = 0; t < COUNT_OF(integer_dtypes); t++)
    for (int i = 0; i < COUNT_OF(graphs); i++)
      assert_matches_reference(substitute_dtype(graphs[i], integer_dtypes[t]));
}

TEST(test_movement_and_cast_every_dtype_match_reference) {
  for (weft_dtype from = 0; weft_dtype_size(from); from++) {
    const char *casts = "", *outputs = "return g, k, s:1";
    for (weft_dtype to = 0; weft_dtype_size(to); to++) {
      casts = format_text("%s c%d = Cast(x) DstT: %s;", casts, to, weft_dtype_name(to));
      outputs = format_text("%s, c%d", outputs, to);
    }
    assert_matches_reference(substitute_dtype(
        format_text("f [2, 3, 4, 16] ~ spread: 300, set: [[0, 0]]; x = Cast(f) DstT: #;"
                    "t = Transpose(x, [0, 3, 1, 2]); p = Pad(t, [[0, 0], [1, 1], [0, 2], [1, 0]]);"
                    "l = Slice(p, [0, 1, 0, 0], [1, 16, 4, 5]); b = BroadcastTo(l, [2, 16, 4, 5]);"
                    "k = ConcatV2(b, b, 3); s = Split(1, k) num_split: 2; r = Reshape(s, [16, -1]);"
                    "g = GatherV2(r, [3, 0, 7], 1); %s %s",
                    casts, outputs),
        from));
  }
}

TEST(test_cast_nonzero_bool_byte_is_true) {
  fixture run =
      fixture_open(build_graph_text("x [4] dtype: bool; y = Cast(x) DstT: float32"), nullptr);
  fixture_bind_input(&run, "x", (uint8_t[]){0, 1, 2, 255});
  fixture_run(&run);
  assert_values(fixture_get_output(&run, "y"), 0, 1, 1, 1);
  fixture_close(&run);
}

TEST(test_cast_nan_or_fraction_to_bool_is_true) {
  fixture run = fixture_open(build_graph_text("x [4]; y = Cast(x) DstT: bool"), nullptr);
  fixture_bind_input(&run, "x", (float[]){-0.0F, 0.25F, NAN, 256});
  fixture_run(&run);
  assert_memory_equal(fixture_get_output(&run, "y").data, "\0\1\1\1", 4);
  fixture_close(&run);
}

TEST(test_cast_float_of_any_magnitude_truncates_and_wraps) {
  enum { COUNT = 300 };
  float x[COUNT] = {NAN, INFINITY, -INFINITY, 0x1p-140F};
  uint64_t random_state = 1;
  for (int i = 4; i < COUNT; i++)
    x[i] = ldexpf(generate_random_float(&random_state, -1, 1), i / 2 - 60);
  for (int t = 0; t < COUNT_OF(integer_dtypes); t++) {
    fixture run = fixture_open(
        build_graph_text(substitute_dtype("x [300]; y = Cast(x) DstT: #", integer_dtypes[t])),
        nullptr);
    fixture_bind_input(&run, "x", x);
    fixture_run(&run);
    weft_tensor y = fixture_get_output(&run, "y");
    for (int i = 0; i < COUNT; i++)
      assert_int_equal(
          weft_tensor_get_int(&y, i),
          reference_wrap_integer(y.dtype, fabsf(x[i]) < 0x1p63F ? (int64_t)x[i] : INT64_MIN));
    fixture_close(&run);
  }
}

TEST(test_division_zero_divisor_returns_error) {
  const char *expected = "node 'y': FloorDiv: integer division by zero";
  assert_rejected(build_graph_text("y = FloorDiv([4, 2], [1, 0])"), expected);
  assert_rejected(
      build_graph_text("b = BroadcastTo(0, [100]); c = Cast(b) DstT: int8; y = FloorDiv(1, c)"),
      expected);
  fixture run = fixture_open(build_graph_text("x [2] dtype: int32; y = FloorDiv(7, x)"),
                             &(fixture_options){.threads = 2});
  fixture_bind_input(&run, "x", (int32_t[]){1, 0});
  assert_int_equal(weft_session_run(run.session), WEFT_INVALID);
  assert_contains(weft_last_error(), expected);
  fixture_bind_input(&run, "x", (int32_t[]){1, -2});
  fixture_run(&run);
  assert_memory_equal(fixture_get_output(&run, "y").data, ((int32_t[]){7, -4}), 8);
  fixture_close(&run);
}

TEST(test_folding_shape_arithmetic_determines_shape) {
  assert_matches_reference(
      "x [4, 6]; s = Shape(x); d = FloorDiv(s, [2, 1]); m = Mul(d, [1, 2]); y = Reshape(x, m)");
}

TEST(test_literal_symbolic_dimension_in_arithmetic_is_float32) {
  fixture run =
      fixture_open(build_graph_text("x [batch]; h = Mul([batch], 0.5); y = AddV2(x, h)"), nullptr);
  fixture_bind_input(&run, "x", (float[]){2});
  fixture_run(&run);
  assert_values(fixture_get_output(&run, "y"), 2.5);
  fixture_close(&run);
}

// A batch that is divided among pools must still see the size of the whole batch.
TEST(test_batch_split_batch_size_as_data_is_preserved) {
  enum { BATCH = 64, WIDTH = 4096 };
  static const int32_t zeros[BATCH * WIDTH];
  fixture run =
      fixture_open(build_graph_text("x [batch, 4096] dtype: int32; y = AddV2(x, [batch])"),
                   &(fixture_options){.threads = 2, .two_pools = true});
  assert_ok(weft_session_set_input(run.session,
                                   &(weft_tensor){"x", WEFT_INT32, {2, {BATCH, WIDTH}}, zeros}));
  fixture_run(&run);
  weft_tensor y = fixture_get_output(&run, "y");
  for (int i = 0; i < BATCH * WIDTH; i += WIDTH)
    assert_int_equal(weft_tensor_get_int(&y, i), BATCH);
  fixture_close(&run);
}

TEST(test_signature_disallowed_dtype_returns_error) {
  static const char *const cases[][2] = {
      {"AddV2(0.5, b)", "'b': expected float32, int32, int64, uint8 or int8, got bool"},
      {"Neg(u)", "'u': expected float32, int32, int64 or int8, got uint8"},
      {"FloorDiv(f, 2)", "'f': expected int32, int64, uint8 or int8, got float32"},
      {"GatherV2(f, b, 0)", "'b': expected int32, int64, uint8 or int8, got bool"},
      {"Mul(u, f)", "'f': expected uint8, got float32"},
      {"Mean(u, 0)", "'u': expected float32, got uint8"},
      {"Mul(u, 0.5)", "0.5 is not an integer in the range of uint8"},
      {"Sub(u, 256)", "256 is not an integer in the range of uint8"},
      {"ConcatV2(b, [2], 0)", "2 is not an integer in the range of bool"},
  };
  for (int i = 0; i < COUNT_OF(cases); i++)
    assert_rejected(build_graph_text(format_text(
                        "f [2]; u [2] dtype: uint8; b [2] dtype: bool; y = %s", cases[i][0])),
                    cases[i][1]);
}

TEST(test_api_unknown_dtype_returns_error) {
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the value under test
  weft_tensor tensor = {"x", (weft_dtype)(WEFT_BOOL + 1), {1, {1}}, (float[]){0}};
  assert_int_equal(weft_dtype_size(tensor.dtype), 0);
  assert_int_equal(weft_get_dtype_class(tensor.dtype), WEFT_CLASS_UNKNOWN);
  assert_string_equal(weft_dtype_name(tensor.dtype), "unknown");
  assert_int_equal(weft_file_write(get_temporary_path("x.npy"), &tensor, 1), WEFT_INVALID);
  fixture run = fixture_open(build_graph_text("x [1]; y = Neg(x)"), nullptr);
  assert_int_equal(weft_session_set_input(run.session, &tensor), WEFT_INVALID);
  fixture_close(&run);
}

TEST(test_cli_graph_and_dump_print_exact_values) {
  const char *mask = write_temporary_tensors(
      "mask.npy", &(weft_tensor){"", WEFT_BOOL, {1, {2}}, (uint8_t[]){0, 7}}, 1);
  const char *bytes = write_temporary_tensors(
      "bytes.safetensors", &(weft_tensor){"s", WEFT_INT8, {1, {2}}, (int8_t[]){-128, 5}}, 1);
  const char *graph = write_temporary_text(
      "exact.yaml",
      build_graph_text(
          "m [2] dtype: bool; s [2] dtype: int8; const k [2] dtype: bool, value: [true, false];"
          "const big [1] dtype: int64, value: [9223372036854775807];"
          "a = ConcatV2(m, k, 0); b = AddV2(s, -1); c = AddV2(big, [0, 1]); return a, b, c"));
  const char *dump = get_temporary_path("exact_plan.yaml");
  get_checked_output(run_shell("$WEFT plan %s --format yaml --output %s", graph, dump));
  for (int i = 0; i < 2; i++) {
    const char *output = get_checked_output(
        run_shell("$WEFT run %s --input m=%s --inputs %s", i ? dump : graph, mask, bytes));
    assert_contains(output, "false, true, true, false");
    assert_contains(output, "127, 4");
    assert_contains(output, "9223372036854775807, -9223372036854775808");
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_arithmetic_extreme_values_wrap),
      cmocka_unit_test(test_arithmetic_broadcast_and_sums_match_reference),
      cmocka_unit_test(test_movement_and_cast_every_dtype_match_reference),
      cmocka_unit_test(test_cast_nonzero_bool_byte_is_true),
      cmocka_unit_test(test_cast_nan_or_fraction_to_bool_is_true),
      cmocka_unit_test(test_cast_float_of_any_magnitude_truncates_and_wraps),
      cmocka_unit_test(test_division_zero_divisor_returns_error),
      cmocka_unit_test(test_folding_shape_arithmetic_determines_shape),
      cmocka_unit_test(test_literal_symbolic_dimension_in_arithmetic_is_float32),
      cmocka_unit_test(test_batch_split_batch_size_as_data_is_preserved),
      cmocka_unit_test(test_signature_disallowed_dtype_returns_error),
      cmocka_unit_test(test_api_unknown_dtype_returns_error),
      cmocka_unit_test(test_cli_graph_and_dump_print_exact_values),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
