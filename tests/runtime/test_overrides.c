// Tests constants that a session may override.
#include "runtime/weft_pass.h"
#include "tests/support/fixture.h"

static const char *const GRAPH =
    "weft: 1\n"
    "inputs: {x: {shape: [batch, 2]}}\n"
    "constants:\n"
    "  w: {shape: [2, 1], value: [1, 10], overridable: true}\n"
    "  scale: {shape: [1], value: 2, overridable: true}\n"
    "  unused: {shape: [1], value: 0, overridable: true}\n"
    "  offset: {value: 1, overridable: false}\n"
    "nodes:\n"
    "  - {name: matmul, op: MatMul, inputs: [x, w]}\n"
    "  - {name: scaled, op: Mul, inputs: [matmul, scale]}\n"
    "  - {name: y, op: AddV2, inputs: [scaled, offset]}\n"
    "outputs: [y]\n";

static const float X[] = {1, 2}, SCALE = 3;

static weft_tensor run_and_get_output(fixture *run) {
  fixture_bind_input(run, "x", X);
  fixture_run(run);
  return fixture_get_output(run, "y");
}

TEST(test_override_set_in_one_session_leaves_default_in_other_session) {
  fixture run = fixture_open(GRAPH, nullptr), other = {run.model};
  assert_ok(weft_session_create(run.model, &other.session));
  assert_values(run_and_get_output(&run), 43);
  fixture_bind_input(&run, "scale", &SCALE);
  assert_values(run_and_get_output(&run), 64);
  assert_values(run_and_get_output(&other), 43);
  float weights[] = {100, 1000};
  fixture_bind_input(&other, "w", weights);
  assert_values(run_and_get_output(&other), 4201);
  weights[0] = 0;
  assert_values(run_and_get_output(&other), 4001);
  assert_values(run_and_get_output(&run), 64);
  weft_session_destroy(other.session);
  fixture_close(&run);
}

TEST(test_model_overridable_constant_is_not_listed_as_input) {
  fixture run = fixture_open(GRAPH, nullptr);
  assert_null(weft_model_input_name(run.model, 1));
  assert_true(weft_model_has_default(run.model, "scale"));
  assert_false(weft_model_has_default(run.model, "x"));
  assert_false(weft_model_has_default(run.model, "absent"));
  assert_ok(weft_session_set_input(run.session, &(weft_tensor){"unused", .shape = {1, {1}}, X}));
  assert_values(run_and_get_output(&run), 43);
  fixture_close(&run);
}

static void assert_input_rejected(const fixture *run, weft_tensor tensor, const char *message) {
  assert_int_equal(weft_session_set_input(run->session, &tensor), WEFT_INVALID);
  assert_contains(weft_last_error(), message);
}

TEST(test_override_wrong_shape_or_not_overridable_returns_error) {
  fixture run = fixture_open(GRAPH, nullptr);
  assert_input_rejected(&run, (weft_tensor){"scale", .shape = {1, {2}}, X}, "float32 [1]");
  assert_input_rejected(&run, (weft_tensor){"offset", .data = X}, "not overridable");
  assert_values(run_and_get_output(&run), 43);
  fixture_close(&run);
}

static bool save_dump(void *out_text, weft_graph *graph) {
  *(const char **)out_text = format_text("%s", weft_dump(graph, nullptr));
  return true;
}

TEST(test_stored_plan_keeps_overridden_input_and_rejects_other_overrides) {
  fixture run = fixture_open(GRAPH, nullptr);
  const char *dump = nullptr;
  fixture_bind_input(&run, "scale", &SCALE);
  assert_ok(weft_session_observe(run.session, save_dump, (void *)&dump));
  fixture_close(&run);
  run = fixture_open(dump, nullptr);
  fixture_bind_input(&run, "scale", &SCALE);
  assert_values(run_and_get_output(&run), 64);
  assert_input_rejected(&run, (weft_tensor){"w", .shape = {2, {2, 1}}, X}, "not overridable");
  fixture_close(&run);
}

TEST(test_overridable_key_invalid_declaration_returns_error) {
  assert_rejected("weft: 1\nvariables: {w: {value: 1, overridable: true}}\noutputs: [w]",
                  "only a constant");
  assert_rejected("weft: 1\nconstants: {w: {value: 1, overridable: true}}\noutputs: [w]",
                  "requires a shape");
  assert_rejected(
      "weft: 1\nconstants: {w: {shape: [n], value: 1, overridable: true}}\noutputs: [w]",
      "without symbolic dimensions");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_override_set_in_one_session_leaves_default_in_other_session),
      cmocka_unit_test(test_model_overridable_constant_is_not_listed_as_input),
      cmocka_unit_test(test_override_wrong_shape_or_not_overridable_returns_error),
      cmocka_unit_test(test_stored_plan_keeps_overridden_input_and_rejects_other_overrides),
      cmocka_unit_test(test_overridable_key_invalid_declaration_returns_error),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
