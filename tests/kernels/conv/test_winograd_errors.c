// Tests the error of each tile size on ill-conditioned inputs. With any argument, prints the error
// table of docs/internals/winograd.md.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/kernels/conv/conv_check.h"
#include "tests/reference/conv.h"

typedef enum { CENTRED, RECTIFIED, OFFSET, ONE_OUTLIER, OVERFLOWING, INPUT_KINDS } input_kind;

typedef struct {
  conv_problem problem;
  int64_t input_count, output_count;
  float *input, *weights;
  double *expected;
} layer_fixture;

static layer_fixture create_layer(conv_problem p, input_kind kind) {
  int64_t input_pixels = count_window_inputs(&p.window),
          output_pixels = count_window_outputs(&p.window);
  layer_fixture l = {p, p.batch * (p.transposed ? output_pixels : input_pixels) * p.in_channels,
                     p.batch * (p.transposed ? input_pixels : output_pixels) * p.out_channels};
  int64_t weight_count = count_window_taps(&p.window) * p.in_channels * p.out_channels;
  set_random_seed(kind);
  fill_random_floats(l.input = allocate_guarded_floats(l.input_count), l.input_count);
  fill_random_floats(l.weights = allocate_guarded_floats(weight_count), weight_count);
  for (int64_t i = 0; i < l.input_count; i++) {
    if (kind == RECTIFIED) l.input[i] = fmaxf(l.input[i], 0);
    if (kind == OFFSET) l.input[i] += 1000;
  }
  // One outlier per image, so that the outliers cover many positions in a tile.
  for (int64_t n = 0, size = l.input_count / p.batch; kind >= ONE_OUTLIER && n < p.batch; n++)
    l.input[n * size + draw_random_integer(0, size - 1)] = kind == ONE_OUTLIER ? 1e6F : 3e38F;
  l.expected = calloc(l.output_count, sizeof(double));
  return l;
}

static conv_filter get_filter(const layer_fixture *l) {
  const conv_problem *p = &l->problem;
  return (conv_filter){l->weights, 0, 1, p->out_channels, p->in_channels * p->out_channels};
}

static conv_operands get_operands(const layer_fixture *l) {
  return (conv_operands){.input = l->input,
                         .input_pixel_stride = l->problem.in_channels,
                         .output_pixel_stride = l->problem.out_channels};
}

static void compute_expected(layer_fixture *l) {
  conv_filter filter = get_filter(l);
  conv_operands operands = get_operands(l);
  compute_reference_conv(&l->problem, &filter, &operands, l->expected);
}

static void destroy_layer(layer_fixture *l) {
  free_guarded(l->input);
  free_guarded(l->weights);
  free(l->expected);
}

static double measure_plan_error(const conv_algorithm *algorithm, const conv_plan *plan,
                                 const layer_fixture *l) {
  conv_filter filter = get_filter(l);
  conv_operands o = get_operands(l);
  float *packed = allocate_guarded_aligned(plan->packed_bytes);
  o.packed_filter = packed;
  o.scratch = allocate_guarded_aligned(plan->scratch_bytes);
  o.output = allocate_guarded_floats(l->output_count);
  algorithm->pack(plan, &filter, packed, (thread_context){0, 1});
  algorithm->run(plan, &o, (thread_context){0, 1});
  double error = compute_relative_error(o.output, l->expected, l->output_count);
  free_guarded(packed);
  free_guarded(o.scratch);
  free_guarded(o.output);
  return error;
}

static const conv_algorithm *get_winograd() {
  return ISA_SELECT(conv_winograd, detect_cpu_features());
}

static int propose_plans(const conv_algorithm *algorithm, const conv_problem *p, conv_plan *plans) {
  weft_machine machine = create_test_machine(detect_cpu_features(), 1);
  int count = algorithm->propose(p, &machine, plans);
  assert_true(count > 0);
  return count;
}

typedef struct {
  const char *tile;
  int size;          // of the filter
  bool is_gradient;  // only input gradients in training may use this tile size
} tile_case;

static const tile_case tile_cases[] = {
    {"2x2", 3},   {"4x4", 3},       {"5x5", 3},       {"6x4", 3},         {"6x5", 3},
    {"7x4", 3},   {"6x6", 3, true}, {"7x7", 3, true}, {"2x2", 5},         {"4x3", 5},
    {"2x2x2", 3}, {"4x4x4", 3},     {"4x4x5", 3},     {"4x5x7", 3, true},
};

// Each image's output is exactly one tile, so that this tile size has the lowest cost.
static conv_problem create_one_tile_problem(const tile_case *t, int64_t batch, int64_t channels) {
  conv_problem p = make_square_conv(batch, channels, 16, 1, 1, 1);
  p.output_min = -INFINITY;
  p.transposed = p.packs_every_run = t->is_gradient;
  int rank = (int)strlen(t->tile) / 2 + 1;
  for (int64_t i = 0; i < rank; i++) {
    int64_t tile = t->tile[2 * i] - '0', padding = t->is_gradient ? t->size - 1 : 0;
    p.window.axis[WINDOW_AXES - rank + i] =
        make_window_axis(tile + t->size - 1 - padding, t->size, 1, 1, padding, padding);
  }
  return p;
}

static bool has_tile(const conv_plan *plan, const char *tile) {
  for (const char *character = plan->variant; *character; character++)
    if (*character != 's' && *character != *tile++) return false;
  return true;
}

// Returns the largest error of the plans with tile size `tile`, or of all plans if it is nullptr.
static double measure_max_error(const conv_algorithm *algorithm, const layer_fixture *l,
                                const char *tile) {
  conv_plan plans[MAX_CONV_PLANS];
  double max_error = -1;
  for (int i = propose_plans(algorithm, &l->problem, plans) - 1; i >= 0; i--)
    if (!tile || has_tile(&plans[i], tile))
      max_error = fmax(max_error, measure_plan_error(algorithm, &plans[i], l));
  assert_true(max_error >= 0);
  return max_error;
}

static double measure_tile_error(const conv_algorithm *algorithm, const tile_case *t, int64_t batch,
                                 input_kind kind) {
  layer_fixture l = create_layer(create_one_tile_problem(t, batch, 64), kind);
  compute_expected(&l);
  double error = measure_max_error(algorithm, &l, algorithm == get_winograd() ? t->tile : nullptr);
  destroy_layer(&l);
  return error;
}

// Deep networks amplify errors, so one layer must stay well below TOLERANCE.
TEST(test_winograd_each_tile_size_error_below_margin) {
  for (const tile_case *t = tile_cases; t < tile_cases + COUNT_OF(tile_cases); t++) {
    for (input_kind kind = CENTRED; kind < INPUT_KINDS; kind++) {
      double error = measure_tile_error(get_winograd(), t, 4, kind);
      if (error > TOLERANCE / (t->is_gradient ? 1.5 : 4))
        fail_msg("%s for size %d, input kind %d: error %g", t->tile, t->size, kind, error);
    }
  }
}

TEST(test_winograd_many_later_layers_reduces_error) {
  conv_problem p = make_square_conv(1, 64, 32, 28, 3, 1);
  p.downstream_conv_count = 30;
  layer_fixture l = create_layer(p, RECTIFIED);
  compute_expected(&l);
  assert_true(measure_max_error(get_winograd(), &l, nullptr) <= TOLERANCE / 50);
  destroy_layer(&l);
}

TEST(test_winograd_outlier_with_clamp_within_tolerance) {
  conv_problem p = make_square_conv(2, 16, 16, 12, 3, 1);
  p.output_max = 6;
  layer_fixture l = create_layer(p, CENTRED);
  for (int power = 0; power < 30; power++) {
    l.input[(5 * 12 + 6) * p.in_channels] = powf(2, (float)power);
    compute_expected(&l);
    double error = measure_max_error(get_winograd(), &l, nullptr);
    if (error > TOLERANCE) fail_msg("2^%d: error %g", power, error);
  }
  destroy_layer(&l);
}

TEST(test_winograd_outlier_in_unused_input_within_tolerance) {
  conv_problem p = make_square_conv(1, 16, 16, 14, 3, 2);
  p.window.axis[1] = p.window.axis[2] = make_window_axis(14, 3, 2, 1, 0, 0);
  layer_fixture l = create_layer(p, CENTRED);
  l.input[l.input_count - 1] = 1e10F;
  compute_expected(&l);
  assert_true(measure_max_error(get_winograd(), &l, nullptr) <= TOLERANCE / 10);
  destroy_layer(&l);
}

// Infinity times a zero weight is NaN, as in a direct sum.
TEST(test_winograd_infinite_input_affects_only_its_windows) {
  enum { SIDE = 12, CHANNELS = 16, ROW = 5, COLUMN = 6 };
  layer_fixture l = create_layer(make_square_conv(1, CHANNELS, CHANNELS, SIDE, 3, 1), CENTRED);
  memset(l.weights + 4L * CHANNELS * CHANNELS, 0, sizeof(float) * CHANNELS * CHANNELS);
  l.input[(ROW * SIDE + COLUMN) * (int64_t)CHANNELS] = INFINITY;
  compute_expected(&l);
  assert_true(isnan(l.expected[(ROW * SIDE + COLUMN) * (int64_t)CHANNELS]));
  assert_true(measure_max_error(get_winograd(), &l, nullptr) <= TOLERANCE / 10);
  destroy_layer(&l);
}

// Integer weights that sum to zero, on integers with an offset: a direct sum is exact.
TEST(test_winograd_derivative_filter_on_offset_data_within_tolerance) {
  for (const tile_case *t = tile_cases; t < tile_cases + COUNT_OF(tile_cases); t++) {
    layer_fixture l = create_layer(create_one_tile_problem(t, 8, 8), CENTRED);
    int64_t tap_floats = l.problem.in_channels * l.problem.out_channels;
    for (int64_t i = tap_floats; i < count_window_taps(&l.problem.window) * tap_floats; i++) {
      l.weights[i] = roundf(2 * l.weights[i]);
      l.weights[i % tap_floats] =
          (i < 2 * tap_floats ? 0 : l.weights[i % tap_floats]) - l.weights[i];
    }
    for (int offset = 8; offset <= 1 << 15; offset += offset / 2) {
      for (int64_t i = 0; i < l.input_count; i++)
        l.input[i] = (float)(offset + draw_random_integer(-4, 4));
      compute_expected(&l);
      double error = measure_max_error(get_winograd(), &l, t->tile);
      if (error > TOLERANCE) fail_msg("%s, offset %d: error %g", t->tile, offset, error);
    }
    destroy_layer(&l);
  }
}

static void print_row(const conv_algorithm *algorithm, const tile_case *t) {
  printf("| %d-D, %d | %s%s |", (int)strlen(t->tile) / 2 + 1, t->size,
         algorithm == get_winograd() ? t->tile : algorithm->name,
         t->is_gradient ? " (gradient)" : "");
  for (input_kind kind = CENTRED; kind < OVERFLOWING; kind++)
    printf(" %.1f |", measure_tile_error(algorithm, t, 64, kind) * 1e6);
  printf("\n");
}

static int print_errors() {
  printf("| Filter | Tile | Centred | Rectified | Offset by 1000 | One value of 1e6 |\n");
  printf("| --- | --- | ---: | ---: | ---: | ---: |\n");
  for (const tile_case *t = tile_cases; t < tile_cases + COUNT_OF(tile_cases); t++) {
    if (t == tile_cases || t->size != t[-1].size)
      print_row(ISA_SELECT(conv_direct, detect_cpu_features()), t);
    print_row(get_winograd(), t);
  }
  return 0;
}

int main(int argc, char **) {
  if (argc > 1) return print_errors();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_winograd_each_tile_size_error_below_margin),
      cmocka_unit_test(test_winograd_many_later_layers_reduces_error),
      cmocka_unit_test(test_winograd_outlier_with_clamp_within_tolerance),
      cmocka_unit_test(test_winograd_outlier_in_unused_input_within_tolerance),
      cmocka_unit_test(test_winograd_infinite_input_affects_only_its_windows),
      cmocka_unit_test(test_winograd_derivative_filter_on_offset_data_within_tolerance),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
