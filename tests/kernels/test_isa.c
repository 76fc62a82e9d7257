// Tests the selection of a kernel build from CPU feature bits.
#include "ops/kernels/movement/transpose.h"
#include "tests/kernels/harness.h"

TEST(test_isa_select_required_features_returns_that_build) {
  for (int i = 0; i < KERNEL_BUILD_COUNT; i++) {
    cpu_features isa = KERNEL_BUILDS[i].required_features;
    assert_string_equal(get_isa_name(isa), KERNEL_BUILDS[i].name);
    assert_int_equal(get_isa_lane_count(isa), KERNEL_BUILDS[i].lane_count);
  }
  assert_ptr_equal(ISA_SELECT(transpose_kernel_table, 0), &transpose_kernel_table_generic);
#if defined(__x86_64__)
  assert_ptr_equal(ISA_SELECT(transpose_kernel_table, CPU_AVX2 | CPU_FMA),
                   &transpose_kernel_table_avx2);
#endif
}

TEST(test_isa_select_missing_feature_returns_build_without_it) {
  for (int i = 0; i < KERNEL_BUILD_COUNT; i++) {
    for (cpu_features feature = 1; feature; feature <<= 1) {
      cpu_features isa = KERNEL_BUILDS[i].required_features & ~feature;
      assert_false(KERNEL_BUILDS[find_build_index(isa)].required_features & feature);
    }
  }
#if defined(__x86_64__)
  assert_string_equal(get_isa_name(CPU_AVX2), "generic");
  assert_string_equal(get_isa_name(CPU_AVX2 | CPU_FMA | CPU_AVX512F), "avx2");
#endif
}

TEST(test_supported_isa_loop_host_cpu_visits_generic_to_best) {
  int count = 0, last_index = -1;
  FOR_EACH_SUPPORTED_ISA(isa) {
    assert_true(count++ ? find_build_index(isa) > last_index : isa == 0);
    last_index = find_build_index(isa);
  }
  assert_int_equal(last_index, find_build_index(detect_cpu_features()));
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_isa_select_required_features_returns_that_build),
      cmocka_unit_test(test_isa_select_missing_feature_returns_build_without_it),
      cmocka_unit_test(test_supported_isa_loop_host_cpu_visits_generic_to_best),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
