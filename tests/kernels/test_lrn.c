// Tests the LRN kernels. With the arguments `time [avx2] [large]`, benchmarks them against memcpy.
#include "tests/reference/lrn.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/support/integer_math.h"
#include "tests/kernels/copy_benchmark.h"

enum { INPUT, OUTPUT, WORKSPACE, OUTPUT_GRADIENT, INPUT_GRADIENT, TENSORS };

typedef struct {
  lrn_problem problem;
  const lrn_kernels *kernels;
  bool has_workspace, omits_output, in_place;
  int64_t count;
  float *tensors[TENSORS], *scratch;
} fixture;

static void run_forward(void *context, thread_context thread) {
  const fixture *f = context;
  float *const *t = f->tensors;
  lrn_operands operands = {t[f->in_place ? OUTPUT : INPUT], t[OUTPUT],
                           f->has_workspace ? t[WORKSPACE] : nullptr, f->scratch};
  f->kernels->compute_forward(&f->problem, &operands, thread);
}

static lrn_gradient_operands get_gradient_operands(const fixture *f) {
  float *const *t = f->tensors;
  return (lrn_gradient_operands){
      t[f->in_place ? INPUT_GRADIENT : OUTPUT_GRADIENT], t[INPUT],          t[OUTPUT],
      f->has_workspace ? t[WORKSPACE] : nullptr,         t[INPUT_GRADIENT], f->scratch};
}

static void run_gradient(void *context, thread_context thread) {
  const fixture *f = context;
  lrn_gradient_operands operands = get_gradient_operands(f);
  if (f->omits_output) operands.output = nullptr;
  f->kernels->compute_gradient(&f->problem, &operands, thread);
}

static fixture fixture_create(lrn_problem p, cpu_features isa, int threads) {
  fixture f = {p, ISA_SELECT(lrn_kernel_table, isa), .count = p.images * p.pixels * p.channels};
  for (int t = 0; t < TENSORS; t++) f.tensors[t] = allocate_guarded_floats(f.count);
  fill_random_floats(f.tensors[INPUT], f.count);
  fill_random_floats(f.tensors[OUTPUT_GRADIENT], f.count);
  f.scratch = allocate_guarded_aligned(f.kernels->get_scratch_bytes(&p, threads));
  return f;
}

static void fixture_destroy(fixture *f) {
  for (int t = 0; t < TENSORS; t++) free_guarded(f->tensors[t]);
  free_guarded(f->scratch);
}

static lrn_problem create_random_problem() {
  static const int64_t radii[] = {0, 1, 2, 2, 3, 4, 5, 5, 8, 13, 22, 40, INT64_MAX};
  static const float betas[] = {0.5F, 0.5F, 0.75F, 0.75F, 1, 0, 0.6F, 2, -0.3F};
  static const int64_t blocks[] = {0, 0, 0, 8, 16};
  lrn_problem p = {draw_random_integer(1, 3),
                   draw_random_integer(1, 70),
                   draw_random_integer(1, 70),
                   blocks[draw_random_integer(0, 4)],
                   radii[draw_random_integer(0, COUNT_OF(radii) - 1)],
                   (float)draw_random_integer(0, 2),
                   draw_random_integer(0, 1) ? 1 : 0.01F,
                   betas[draw_random_integer(0, COUNT_OF(betas) - 1)]};
  if (p.block == 0) p.block = p.channels;
  p.channels = round_up(p.channels, p.block);
  return p;
}

static void assert_error_within(double error, double tolerance, int seed) {
  if (error > tolerance)
    print_error("seed %d: relative error %g exceeds tolerance %g\n", seed, error, tolerance);
  assert_true(error <= tolerance);
}

static void check_forward(fixture *f, int threads, double *expected, int seed) {
  compute_reference_lrn(&f->problem, f->tensors[INPUT], expected);
  if (f->in_place) memcpy(f->tensors[OUTPUT], f->tensors[INPUT], f->count * sizeof(float));
  run_on_team(threads, run_forward, f);
  // Compare each element separately, so that a large element cannot mask another's error.
  for (int64_t i = 0; i < f->count; i++)
    assert_error_within(compute_relative_error(f->tensors[OUTPUT] + i, expected + i, 1),
                        TOLERANCE / 10, seed);
}

static void check_gradient(fixture *f, int threads, double *expected, int seed) {
  // Perturb the output, to verify that the gradient uses it rather than recomputing it.
  for (int64_t i = 0; !f->omits_output && i < f->count; i++) f->tensors[OUTPUT][i] *= 0.3F;
  if (f->in_place)
    memcpy(f->tensors[INPUT_GRADIENT], f->tensors[OUTPUT_GRADIENT], f->count * sizeof(float));
  lrn_gradient_operands operands = get_gradient_operands(f);
  compute_reference_lrn_gradient(&f->problem, &operands, expected);
  run_on_team(threads, run_gradient, f);
  assert_error_within(compute_relative_error(f->tensors[INPUT_GRADIENT], expected, f->count),
                      TOLERANCE, seed);
}

TEST(test_lrn_random_problems_match_reference) {
  static const float special_values[] = {1e6F, NAN, INFINITY, 0};
  for (int seed = 0; seed < 600; seed++) {
    set_random_seed(seed);
    int threads = (int)draw_random_integer(1, 3);
    fixture f = fixture_create(create_random_problem(), get_supported_isa(seed), threads);
    f.has_workspace = draw_random_integer(0, 1);
    f.in_place = draw_random_integer(0, 1);
    f.omits_output = seed % 5 < 2;
    for (int64_t remaining = draw_random_integer(0, 1) * 3; remaining > 0; remaining--)
      f.tensors[INPUT][draw_random_integer(0, f.count - 1)] =
          special_values[draw_random_integer(0, 3)];
    double *expected = malloc(f.count * sizeof(double));
    check_forward(&f, threads, expected, seed);
    check_gradient(&f, threads, expected, seed);
    free(expected);
    fixture_destroy(&f);
  }
}

// The norms range from far below the power approximation's fast path to far above it.
TEST(test_lrn_any_beta_and_magnitude_matches_reference) {
  for (int seed = 0; seed < 180; seed++) {
    set_random_seed(seed);
    lrn_problem p = {1, 40, 32, 32,
                     1, 0,  1,  (float)draw_random_integer(-300, seed % 4 ? 300 : 1200) / 100};
    fixture f = fixture_create(p, get_supported_isa(seed), 1);
    int max_exponent = (int)fminf(30, 40 / (fabsf(p.beta) + 0.5F));
    for (int64_t i = 0; i < f.count; i++) {
      int exponent = (int)(i / p.channels * 2 * max_exponent / p.pixels) - max_exponent;
      f.tensors[INPUT][i] = ldexpf(1 + f.tensors[INPUT][i] / 4, exponent);
    }
    double *expected = malloc(f.count * sizeof(double));
    check_forward(&f, 1, expected, seed);
    free(expected);
    fixture_destroy(&f);
  }
}

static void benchmark_problem(lrn_problem p, cpu_features isa) {
  fixture f = fixture_create(p, isa, 2);
  printf("%2d x %4d x %3d %6d %4.2f %5d", (int)p.images, (int)p.pixels, (int)p.channels,
         (int)p.radius, p.beta, (int)p.block);
  for (int with_workspace = 0; with_workspace < 2; with_workspace++) {
    f.has_workspace = with_workspace;
    print_time_relative_to_copy(2, run_forward, &f, f.count * 4 * (2 + with_workspace));
    print_time_relative_to_copy(2, run_gradient, &f, f.count * 4 * (4 + with_workspace));
  }
  printf("\n");
  fixture_destroy(&f);
}

static void run_benchmarks(cpu_features isa, bool is_large) {
  static const lrn_problem problems[] = {
      {1, 3025, 96, 0, 2, 1, 1, 0.75F},  {1, 3025, 96, 0, 5, 1, 1, 0.5F},
      {1, 784, 256, 0, 2, 1, 1, 0.75F},  {1, 784, 256, 0, 5, 1, 1, 0.5F},
      {1, 12544, 64, 0, 2, 1, 1, 0.75F}, {1, 12544, 64, 0, 5, 1, 1, 0.5F},
      {1, 3025, 96, 0, 2, 1, 1, 0.6F},   {1, 3025, 96, 0, 20, 1, 1, 0.5F},
      {1, 3025, 96, 0, 999, 1, 1, 0.5F}, {16, 3025, 96, 0, 2, 1, 1, 0.75F},
      {16, 3025, 96, 0, 5, 1, 1, 0.5F},  {16, 3025, 96, 0, 20, 1, 1, 0.6F}};
  printf("us, copy ratio   radius beta block %11s %12s %12s %12s\n", "forward", "gradient",
         "+ workspace", "gradient");
  for (int i = 0; i < COUNT_OF(problems); i++) {
    lrn_problem p = problems[i];
    if ((p.images > 1) != is_large) continue;
    p.block = p.channels;
    benchmark_problem(p, isa);
    p.block = get_isa_lane_count(isa);
    benchmark_problem(p, isa);
  }
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "time") == 0) {
    run_benchmarks(get_benchmark_isa(argc > 2 ? argv[2] : ""),
                   strcmp(argv[argc - 1], "large") == 0);
    return 0;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_lrn_random_problems_match_reference),
      cmocka_unit_test(test_lrn_any_beta_and_magnitude_matches_reference)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
