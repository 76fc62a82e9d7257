// Under every kernel and layout, the outputs whose windows avoid a fill value do not depend on it.
#include <math.h>

#include "tests/support/random.h"
#include "tests/support/test_case.h"

enum { SEED_COUNT = 6, WIDTH = 11, CHANNELS = 16, FILLED_ROWS = 2 };

// Declares an input with fill values in its first FILLED_ROWS rows.
static const char *declare_filled_input(uint64_t *random_state, int height) {
  const char *elements = "";
  double fill = pow(10, generate_random_float(random_state, 1, 15));
  for (int i = 0; i < 20; i++)
    elements = format_text("%s[%d, %.1f],", elements,
                           generate_random_int(random_state, FILLED_ROWS * WIDTH * CHANNELS), fill);
  return format_text("x [1, %d, %d, %d] ~ set: [%s];", height, WIDTH, CHANNELS, elements);
}

static const char *drop_filled_rows(const char *tensor) {
  return format_text("y = Slice(%s, [0, %d, 0, 0], [-1, -1, -1, -1]);", tensor, FILLED_ROWS);
}

TEST(test_conv_fill_value_outside_window_has_no_effect) {
  for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
    uint64_t random_state = seed;
    const char *input =
        declare_filled_input(&random_state, 8 + generate_random_int(&random_state, 8));
    assert_matches_reference(
        format_text("%s const w [3, 3, 16, 32]; c = Conv2D(x, w) padding: VALID; %s"
                    "d = Gradients(y, x, w); return y, d:0, d:1",
                    input, drop_filled_rows("c")));
  }
}

TEST(test_chain_fill_value_outside_window_has_no_effect) {
  for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
    uint64_t random_state = seed;
    const char *input =
        declare_filled_input(&random_state, 8 + generate_random_int(&random_state, 8));
    assert_matches_reference(
        format_text("%s const u [1, 1, 16, 48]; const v [3, 3, 48, 1]; const w [1, 1, 48, 16];"
                    "a = Conv2D(x, u) padding: VALID;"
                    "b = DepthwiseConv2dNative(a, v) padding: VALID;"
                    "c = Conv2D(b, w) padding: VALID; %s",
                    input, drop_filled_rows("c")));
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_conv_fill_value_outside_window_has_no_effect),
      cmocka_unit_test(test_chain_fill_value_outside_window_has_no_effect),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
