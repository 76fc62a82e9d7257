// Tests the pooling kernels. With the arguments `time [avx2] [large]`, benchmarks them against
// memcpy.
#include "tests/reference/pool.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/kernels/copy_benchmark.h"

typedef enum {
  MAX,
  MAX_WITH_ARGMAX,
  GRADIENT_FROM_ARGMAX,
  GRADIENT_FROM_INPUT,
  AVERAGE,
  AVERAGE_GRADIENT,
  TASK_COUNT
} task;

typedef struct {
  pool_problem problem;
  const pool_kernels *kernels;
  task task;
  int64_t input_count, output_count, input_pixel_stride, output_pixel_stride;
  float *input, *strided_input, *output, *output_gradient, *input_gradient, *argmax, *scratch;
} fixture;

static bool is_gradient(task t) { return t != MAX && t != MAX_WITH_ARGMAX && t != AVERAGE; }

static void run_task(void *context, thread_context thread) {
  const fixture *f = context;
  void *argmax =
      f->task == MAX_WITH_ARGMAX || f->task == GRADIENT_FROM_ARGMAX ? f->argmax : nullptr;
  pool_operands forward = {f->strided_input,       f->output, argmax, f->input_pixel_stride,
                           f->output_pixel_stride, f->scratch};
  pool_gradient_operands backward = {f->task == GRADIENT_FROM_INPUT ? f->input : nullptr,
                                     f->output_gradient, argmax, f->input_gradient, f->scratch};
  if (is_gradient(f->task))
    (f->task < AVERAGE ? f->kernels->compute_max_gradient : f->kernels->compute_average_gradient)(
        &f->problem, &backward, thread);
  else
    (f->task < AVERAGE ? f->kernels->compute_max : f->kernels->compute_average)(&f->problem,
                                                                                &forward, thread);
}

static int64_t get_strided_offset(const fixture *f, int64_t element, int64_t pixel_stride) {
  return element / f->problem.channels * pixel_stride + element % f->problem.channels;
}

static fixture fixture_create(pool_problem p, int64_t input_padding, int64_t output_padding) {
  fixture f = {p, .input_count = p.images * count_window_inputs(&p.window) * p.channels,
               .output_count = p.images * count_window_outputs(&p.window) * p.channels,
               .input_pixel_stride = p.channels + input_padding,
               .output_pixel_stride = p.channels + output_padding};
  f.input = allocate_guarded_floats(f.input_count);
  f.strided_input =
      allocate_guarded_floats(get_strided_offset(&f, f.input_count - 1, f.input_pixel_stride) + 1);
  f.output = allocate_guarded_floats(
      get_strided_offset(&f, f.output_count - 1, f.output_pixel_stride) + 1);
  f.input_gradient = allocate_guarded_floats(f.input_count);
  f.output_gradient = allocate_guarded_floats(f.output_count);
  f.argmax = allocate_guarded_floats(divide_round_up(
      f.output_count * (int64_t)pool_kernel_table_generic.get_argmax_element_size(&p), 4));
  fill_random_floats(f.input, f.input_count);
  fill_random_floats(f.output_gradient, f.output_count);
  return f;
}

static void fixture_prepare(fixture *f, cpu_features isa, int threads) {
  for (int64_t i = 0; i < f->input_count; i++)
    f->strided_input[get_strided_offset(f, i, f->input_pixel_stride)] = f->input[i];
  f->kernels = ISA_SELECT(pool_kernel_table, isa);
  free_guarded(f->scratch);
  f->scratch = allocate_guarded_aligned(f->kernels->get_scratch_bytes(&f->problem, threads));
}

static void fixture_destroy(fixture *f) {
  float *buffers[] = {f->input,          f->strided_input, f->output, f->output_gradient,
                      f->input_gradient, f->argmax,        f->scratch};
  for (int i = 0; i < COUNT_OF(buffers); i++) free_guarded(buffers[i]);
}

static double measure_task_error(fixture *f, int threads, const double *expected) {
  int64_t span = get_strided_offset(f, f->output_count - 1, f->output_pixel_stride) + 1;
  for (int64_t i = 0; i < span; i++) f->output[i] = 77;
  for (int64_t i = 0; i < f->input_count; i++) f->input_gradient[i] = 77;
  run_on_team(threads, run_task, f);
  if (is_gradient(f->task))
    return compute_relative_error(f->input_gradient, expected, f->input_count);
  for (int64_t i = 0; i < span; i++)
    if (i % f->output_pixel_stride >= f->problem.channels && f->output[i] != 77) return INFINITY;
  for (int64_t i = 0; i < f->output_count; i++)
    f->output[i] = f->output[get_strided_offset(f, i, f->output_pixel_stride)];
  return compute_relative_error(f->output, expected, f->output_count);
}

static void check_and_destroy(fixture *f, int seed) {
  double *expected[TASK_COUNT];
  for (task t = 0; t < TASK_COUNT; t++) {
    expected[t] = malloc((f->input_count + f->output_count) * sizeof(double));
    if (is_gradient(t))
      compute_reference_pool_gradient(&f->problem, t < AVERAGE, f->input, f->output_gradient,
                                      expected[t]);
    else
      compute_reference_pool(&f->problem, t < AVERAGE, f->input, expected[t]);
  }
  FOR_EACH_SUPPORTED_ISA(isa) {
    int threads = 1 + (seed + find_build_index(isa)) % 3;
    fixture_prepare(f, isa, threads);
    for (f->task = 0; f->task < TASK_COUNT; f->task++) {
      double error = measure_task_error(f, threads, expected[f->task]);
      if (error <= (f->task <= MAX_WITH_ARGMAX ? 0 : TOLERANCE)) continue;
      print_error("seed %d, %s, task %d: relative error %g\n", seed, get_isa_name(isa), f->task,
                  error);
      assert_true(error == 0);
    }
  }
  for (task t = 0; t < TASK_COUNT; t++) free(expected[t]);
  fixture_destroy(f);
}

// `kind` selects the input: 0 is random, 1 has ties, and 2 has ties, NaNs and infinities.
static void check_problem(pool_problem p, int seed) {
  static const float special_values[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0F};
  fixture f = fixture_create(p, draw_random_integer(0, p.channels > 1) * 3,
                             draw_random_integer(0, p.channels > 1) * 5);
  int64_t kind = draw_random_integer(0, 2);
  for (int64_t i = 0; kind > 0 && i < f.input_count; i++) {
    f.input[i] = roundf(f.input[i] * 2) - (float)(seed % 2 * 3);
    if (kind == 2 && (f.input[i] < -3 || i < f.input_count / 8)) f.input[i] = -INFINITY;
    if (kind == 2 && draw_random_integer(0, 2 * count_window_taps(&p.window)) < 2)
      f.input[i] = special_values[draw_random_integer(0, 4)];
  }
  if (kind == 2)
    f.output_gradient[draw_random_integer(0, f.output_count - 1)] = special_values[seed % 4];
  check_and_destroy(&f, seed);
}

static window_axis create_axis(int64_t in, int64_t size, int64_t stride, int64_t padding) {
  return (window_axis){in, (in + 2 * padding - size) / stride + 1, size, stride, 1, padding};
}

static window_axis create_random_axis(int64_t max_input_size, int64_t max_window_size) {
  for (;;) {
    window_axis a = {.in = draw_random_integer(1, max_input_size),
                     .size = draw_random_integer(1, max_window_size)};
    a.stride = draw_random_integer(1, draw_random_integer(1, 4));
    a.dilation = draw_random_integer(1, draw_random_integer(1, 3));
    a.pad_before = draw_random_integer(0, 1) * draw_random_integer(0, get_window_extent(&a) - 1);
    int64_t last_start = a.in + a.pad_before + draw_random_integer(0, get_window_extent(&a) - 1) -
                         get_window_extent(&a);
    a.out = last_start / a.stride + 1;
    bool valid = last_start >= 0;
    for (int64_t o = 0; o < a.out; o++)
      valid &= get_valid_taps(&a, o).begin < get_valid_taps(&a, o).end;
    if (valid) return a;
  }
}

static int64_t draw_channel_count() {
  static const int64_t counts[] = {1, 1, 2, 3, 5, 8, 13, 16, 16, 19, 32, 50};
  return counts[draw_random_integer(0, COUNT_OF(counts) - 1)];
}

TEST(test_pool_small_windows_match_reference) {
  for (int seed = 0; seed < 240; seed++) {
    set_random_seed(seed);
    window w = {{seed % 4 ? UNIT_WINDOW_AXIS : create_random_axis(5, 3), create_random_axis(9, 4),
                 create_random_axis(seed % 4 ? 36 : 9, 4)}};
    check_problem((pool_problem){draw_random_integer(1, 3), draw_channel_count(), w}, seed);
  }
}

TEST(test_pool_large_windows_match_reference) {
  for (int seed = 0; seed < 30; seed++) {
    set_random_seed(seed);
    window w = {{UNIT_WINDOW_AXIS, create_random_axis(14, 24), create_random_axis(24, 30)}};
    check_problem((pool_problem){1, min64(draw_channel_count(), 17), w}, seed);
  }
}

TEST(test_pool_many_tiles_match_reference) {
  for (int seed = 0; seed < 4; seed++) {
    set_random_seed(seed);
    window w = {{UNIT_WINDOW_AXIS, create_axis(seed < 2 ? 45 : 3, 3, 1 + seed % 2, 1),
                 create_axis(seed < 2 ? 47 : 400, 3 + seed, 1, 1)}};
    check_problem((pool_problem){1, 20, w}, seed);
  }
}

// Covers enough planes to interleave, with a remainder, and windows that use sliding mode.
TEST(test_pool_interleaved_planes_and_sliding_windows_match_reference) {
  for (int seed = 0; seed < 24; seed++) {
    set_random_seed(seed);
    window w = {{seed % 6 ? UNIT_WINDOW_AXIS : create_axis(2, 3, 1, 1)}};
    for (int a = 1; a < WINDOW_AXES; a++) {
      int64_t size = draw_random_integer(2, 7), stride = seed % 4 ? 1 : 2;
      w.axis[a] = create_axis(draw_random_integer(size + 6, 16), size, stride,
                              draw_random_integer(0, size / 2));
    }
    check_problem(
        seed % 2 ? (pool_problem){2, 19, w} : (pool_problem){draw_random_integer(48, 53), 1, w},
        seed);
  }
}

TEST(test_pool_large_unit_stride_windows_match_reference) {
  for (int seed = 0; seed < 40; seed++) {
    set_random_seed(seed);
    window w = {{UNIT_WINDOW_AXIS}};
    for (int a = seed % 3 != 0; a < WINDOW_AXES; a++) {
      do w.axis[a] = create_random_axis(a ? 9 : 4, a ? 11 : 3);
      while (w.axis[a].stride > 1 || w.axis[a].dilation > 1);
    }
    check_problem(seed % 4
                      ? (pool_problem){draw_random_integer(1, 2), draw_random_integer(16, 85), w}
                      : (pool_problem){draw_random_integer(90, 130), 1, w},
                  seed);
  }
}

TEST(test_pool_wide_unit_stride_planes_match_reference) {
  for (int seed = 0; seed < 40; seed++) {
    set_random_seed(seed);
    window w = {{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS}};
    for (int a = seed % 3; a < WINDOW_AXES; a++) {
      do
        w.axis[a] =
            a < 2 ? create_random_axis(3 + 4L * a, 3 + 2L * a) : create_random_axis(140, 18);
      while (w.axis[a].stride > 1 || w.axis[a].dilation > 1 || (a == 2 && w.axis[a].in < 30));
    }
    check_problem((pool_problem){draw_random_integer(1, 3), 1, w}, seed);
  }
}

TEST(test_pool_windows_across_channels_match_reference) {
  for (int seed = 0; seed < 20; seed++) {
    set_random_seed(seed);
    int64_t size = seed < 19 ? seed + 1 : 300;
    window w = {{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, create_axis(size * 101, size, size, 0)}};
    check_problem((pool_problem){1, 1, w}, seed);
  }
}

TEST(test_pool_global_windows_match_reference) {
  for (int seed = 0; seed < 40; seed++) {
    set_random_seed(seed);
    window w;
    for (int a = 0; a < WINDOW_AXES; a++) {
      int64_t size = draw_random_integer(1, a == 0 ? 2 : 4 + seed);
      w.axis[a] = create_axis(size, size, seed % 2 ? size : 1, 0);
    }
    check_problem((pool_problem){draw_random_integer(1, 3), draw_channel_count(), w}, seed);
  }
}

// Equal values bias all the rounding errors of a long sum in the same direction.
TEST(test_pool_long_sums_stay_accurate) {
  window windows[] = {
      {{UNIT_WINDOW_AXIS, create_axis(512, 512, 1, 0), create_axis(512, 512, 1, 0)}},
      {{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, create_axis(100001, 100000, 1, 0)}},
      {{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, create_axis(20001, 20000, 1, 0)}}};
  for (int i = 0; i < COUNT_OF(windows); i++) {
    fixture f = fixture_create((pool_problem){1, i < 2 ? 1 : 16, windows[i]}, 0, 0);
    for (int64_t j = 0; j < f.input_count; j++) f.input[j] = 0.7F;
    check_and_destroy(&f, i);
  }
}

typedef struct {
  int64_t batch, depth, side, channels, size, stride, padding;
} benchmark_case;

static void benchmark_pool(benchmark_case c, int64_t block, cpu_features isa) {
  window_axis side = create_axis(c.side, c.size, c.stride, c.padding);
  window w = {{c.depth > 1 ? create_axis(c.depth, c.size, c.stride, c.padding) : UNIT_WINDOW_AXIS,
               side, side}};
  fixture f = fixture_create((pool_problem){c.batch * c.channels / block, block, w}, 0, 0);
  fixture_prepare(&f, isa, 2);
  printf("%2d x %2d x %3d^2 x %4d %3d/%d %5d", (int)c.batch, (int)c.depth, (int)c.side,
         (int)c.channels, (int)c.size, (int)c.stride, (int)block);
  for (f.task = 0; f.task < TASK_COUNT; f.task++) {
    int64_t extra = f.task == GRADIENT_FROM_INPUT        ? f.input_count * 4
                    : f.task == MAX || f.task >= AVERAGE ? 0
                                                         : f.output_count;
    print_time_relative_to_copy(2, run_task, &f, (f.input_count + f.output_count) * 4 + extra);
  }
  printf("\n");
  fixture_destroy(&f);
}

static void run_benchmarks(cpu_features isa, bool is_large) {
  static const benchmark_case cases[] = {
      {1, 1, 112, 64, 2, 2, 0},  {1, 1, 112, 64, 3, 2, 1}, {1, 1, 55, 96, 3, 2, 0},
      {1, 1, 28, 256, 2, 2, 0},  {1, 1, 28, 256, 3, 2, 1}, {1, 1, 28, 256, 3, 1, 1},
      {1, 1, 14, 512, 3, 1, 1},  {1, 1, 28, 256, 5, 1, 2}, {1, 1, 28, 256, 13, 1, 6},
      {1, 8, 28, 128, 2, 2, 0},  {1, 8, 28, 128, 3, 2, 1}, {1, 1, 7, 2048, 7, 1, 0},
      {16, 1, 55, 96, 3, 2, 0},  {16, 1, 55, 96, 3, 1, 1}, {16, 1, 55, 96, 13, 1, 6},
      {1, 1, 512, 32, 512, 1, 0}};
  printf("%-26s block %12s %12s %12s %12s %12s %12s\n", "us, copy ratio", "max", "+ argmax",
         "gradient", "no argmax", "average", "gradient");
  for (const benchmark_case *c = cases; c < cases + COUNT_OF(cases); c++) {
    if ((c->batch > 1 || c->side > 112) != is_large) continue;
    benchmark_pool(*c, c->channels, isa);
    benchmark_pool(*c, get_isa_lane_count(isa), isa);
    if (c->side == 112) benchmark_pool(*c, 1, isa);
  }
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "time") == 0) {
    run_benchmarks(get_benchmark_isa(argc > 2 ? argv[2] : ""),
                   strcmp(argv[argc - 1], "large") == 0);
    return 0;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_pool_small_windows_match_reference),
      cmocka_unit_test(test_pool_large_windows_match_reference),
      cmocka_unit_test(test_pool_many_tiles_match_reference),
      cmocka_unit_test(test_pool_interleaved_planes_and_sliding_windows_match_reference),
      cmocka_unit_test(test_pool_large_unit_stride_windows_match_reference),
      cmocka_unit_test(test_pool_wide_unit_stride_planes_match_reference),
      cmocka_unit_test(test_pool_windows_across_channels_match_reference),
      cmocka_unit_test(test_pool_global_windows_match_reference),
      cmocka_unit_test(test_pool_long_sums_stay_accurate)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
