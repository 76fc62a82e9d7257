// Tests vector_math.h for the instruction set that the compiler flags select, by default generic.
#include "ops/kernels/common/vector_math.h"

#include "tests/support/testing.h"

static double compute_ulp_error(float actual, double expected) {
  float rounded = (float)expected;
  if (actual == rounded || (isnan(actual) && isnan(expected))) return 0;
  return fabs(actual - expected) / (nextafterf(fabsf(rounded), INFINITY) - fabsf(rounded));
}

// The sampled bit patterns include both zeros, both infinities, NaNs, denormals, and inputs whose
// results overflow.
TEST(test_vector_math_full_float_range_is_within_three_ulps) {
  for (uint64_t next = 0; next <= UINT32_MAX; next += 1U << 14) {
    uint32_t bits = (uint32_t)next;
    float value;
    memcpy(&value, &bits, sizeof value);
    double value_as_double = value;
    assert_true(compute_ulp_error(vec_exp(vec_splat(value))[LANES - 1], exp(value_as_double)) <= 3);
    assert_true(compute_ulp_error(vec_log(vec_splat(value))[LANES - 1], log(value_as_double)) <= 3);
    assert_true(compute_ulp_error(vec_sqrt(vec_splat(value))[LANES - 1], sqrt(value_as_double)) <=
                3);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_vector_math_full_float_range_is_within_three_ulps)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
