// Tests the transpose kernel.
#include "ops/kernels/movement/transpose.h"
#include "tests/kernels/harness.h"

typedef struct {
  const transpose_kernels *kernels;
  transpose_problem problem;
  float *src, *dst;
} fixture;

static void run_transpose(void *context, thread_context thread) {
  const fixture *f = context;
  f->kernels->run(&f->problem, f->src, f->dst, thread);
}

TEST(test_transpose_any_shape_swaps_indices) {
  for (int seed = 0; seed < 240; seed++) {
    set_random_seed(seed);
    cpu_features isa = get_supported_isa(seed);
    int64_t sides[] = {draw_random_integer(get_isa_lane_count(isa), 100),
                       draw_random_integer(1, seed < 90 ? 100 : get_isa_lane_count(isa))};
    bool is_tall = draw_random_integer(0, 1);
    transpose_problem problem = {draw_random_integer(1, 3), sides[!is_tall], sides[is_tall]};
    int64_t area = problem.height * problem.width;
    fixture f = {ISA_SELECT(transpose_kernel_table, isa), problem,
                 allocate_guarded_floats(problem.count * area),
                 allocate_guarded_floats(problem.count * area)};
    fill_random_floats(f.src, problem.count * area);
    run_on_team((int)draw_random_integer(1, 4), run_transpose, &f);
    for (int64_t i = 0; i < problem.count * area; i++)
      assert_true(
          f.dst[i - i % area + i % problem.width * problem.height + i % area / problem.width] ==
          f.src[i]);
    free_guarded(f.src);
    free_guarded(f.dst);
  }
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_transpose_any_shape_swaps_indices)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
