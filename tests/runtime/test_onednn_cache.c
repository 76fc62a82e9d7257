// Tests that weft leaves oneDNN's primitive cache capacity to the host. This is a separate
// executable, because the test must include weft's first use of oneDNN in the process.
#include <oneapi/dnnl/dnnl.h>

#include "tests/support/fixture.h"

static void run_onednn_convolution() {
  fixture loaded = fixture_open(
      "weft: 1\ninputs: {x: {shape: [1, 8, 8, 16]}}\nconstants: {w: {shape: [3, 3, 16, 16], value: "
      "1}}\n"
      "nodes: [{name: y, op: Conv2D, inputs: [x, w], padding: SAME, kernel: onednn}]\noutputs: "
      "[y]\n",
      nullptr);
  static const float zeros[8 * 8 * 16];
  fixture_bind_input(&loaded, "x", zeros);
  fixture_run(&loaded);
  fixture_close(&loaded);
}

TEST(test_run_host_cache_capacity_is_unchanged) {
  static const int capacities[] = {1024, 0, 5000};
  for (size_t i = 0; i < sizeof capacities / sizeof *capacities; i++) {
    assert_int_equal(dnnl_set_primitive_cache_capacity(capacities[i]), dnnl_success);
    run_onednn_convolution();
    int capacity = -1;
    assert_int_equal(dnnl_get_primitive_cache_capacity(&capacity), dnnl_success);
    assert_int_equal(capacity, capacities[i]);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_run_host_cache_capacity_is_unchanged),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
