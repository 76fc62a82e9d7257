// Tests that the rounding error of each output of a convolution or its gradients is bounded by the
// output's own window, regardless of the values outside that window. With any argument, prints the
// largest errors.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/kernels/conv/backward_weights_fixture.h"
#include "tests/reference/conv.h"
#include "tests/reference/filter_gradient.h"

// Errors are measured in units of the root mean square that the output would have if its terms had
// random signs. The largest of many outputs is about 4 such units.
constexpr double MAX_ERROR = 3 * TOLERANCE;

static bool prints_errors;

static bool draw_one_in(int64_t denominator) { return draw_random_integer(1, denominator) == 1; }

typedef struct {
  float *data;
  int64_t batch, sizes[WINDOW_AXES], channels;
  bool is_planar;
} image_tensor;

static int64_t count_pixels(const image_tensor *t) {
  return t->sizes[0] * t->sizes[1] * t->sizes[2];
}

static int64_t count_elements(const image_tensor *t) {
  return t->batch * count_pixels(t) * t->channels;
}

// Returns a descriptor with the shape of the convolution's input, or if `is_output`, of its output.
static image_tensor describe_tensor(const conv_problem *p, float *data, bool is_output) {
  image_tensor t = {data, p->batch, .channels = is_output ? p->out_channels : p->in_channels,
                    .is_planar = !is_output && p->planar_input};
  for (int i = 0; i < WINDOW_AXES; i++)
    t.sizes[i] = is_output != p->transposed ? p->window.axis[i].out : p->window.axis[i].in;
  return t;
}

// In one random box of one image, and in all channels or one: value = value * scale + offset.
static void change_random_box(const image_tensor *t, float scale, float offset) {
  range box[WINDOW_AXES], channels = {0, t->channels};
  bool is_one_pixel = draw_one_in(3);
  for (int i = 0; i < WINDOW_AXES; i++) {
    box[i].begin = draw_random_integer(0, t->sizes[i] - 1);
    box[i].end =
        is_one_pixel ? box[i].begin + 1 : draw_random_integer(box[i].begin + 1, t->sizes[i]);
  }
  if (scale == 1 && draw_one_in(2))
    channels.end = (channels.begin = draw_random_integer(0, t->channels - 1)) + 1;
  int64_t pixels = count_pixels(t);
  float *image = t->data + draw_random_integer(0, t->batch - 1) * pixels * t->channels;
  for (int64_t d = box[0].begin; d < box[0].end; d++) {
    for (int64_t h = box[1].begin; h < box[1].end; h++) {
      for (int64_t w = box[2].begin; w < box[2].end; w++) {
        int64_t pixel = (d * t->sizes[1] + h) * t->sizes[2] + w;
        for (int64_t c = channels.begin; c < channels.end; c++) {
          float *value = image + (t->is_planar ? c * pixels + pixel : pixel * t->channels + c);
          *value = *value * scale + offset;
        }
      }
    }
  }
}

// Half of the magnitudes are near the limit at which Winograd's guard rejects a tile.
static float draw_magnitude() {
  return exp2f((float)draw_random_integer(4, draw_one_in(2) ? 28 : 160) / 4) *
         (draw_one_in(2) ? 1.0F : -1.0F);
}

static void add_random_anomalies(const image_tensor *t, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    switch (draw_random_integer(0, 4)) {
      case 0: change_random_box(t, 0, 0); break;                 // zeros
      case 1: change_random_box(t, 0, draw_magnitude()); break;  // a fill value
      case 2: change_random_box(t, 1, draw_magnitude()); break;  // outliers
      case 3: change_random_box(t, draw_magnitude(), 0); break;  // a larger scale
      default: change_random_box(t, 1 / draw_magnitude(), 0);    // a smaller scale
    }
  }
}

// With probability 1/4, scales the tensor down until its squares underflow. Returns the factor.
static float scale_randomly(const image_tensor *t) {
  float scale = draw_one_in(4) ? exp2f((float)-draw_random_integer(40, 70)) : 1;
  for (int64_t i = 0; i < count_elements(t); i++) t->data[i] *= scale;
  return scale;
}

typedef enum { DENSE_FILTER, GROUPED_FILTER, DEPTHWISE_FILTER, MATRIX } filter_kind;

static conv_problem draw_problem(filter_kind kind, bool may_transpose) {
  int64_t rank = kind == MATRIX ? 0 : draw_random_integer(2, 5) / 2 + draw_one_in(4),
          max_channels = rank == 3 ? 12 : 40;
  int64_t groups = kind == DEPTHWISE_FILTER ? draw_random_integer(2, max_channels)
                   : kind == GROUPED_FILTER ? draw_random_integer(2, 4)
                                            : 1;
  conv_problem p = {draw_random_integer(1, 2), groups, groups, groups, .output_min = -INFINITY,
                    .output_max = INFINITY};
  if (kind != DEPTHWISE_FILTER) {
    p.in_channels *=
        draw_one_in(4) ? 3
                       : draw_random_integer(4, (kind == MATRIX ? 600 : max_channels) / groups + 4);
    p.out_channels *= draw_random_integer(4, max_channels / groups + 4);
  }
  p.transposed = may_transpose && draw_one_in(3);
  p.packs_every_run = draw_one_in(2);
  p.planar_input = kind == DENSE_FILTER && draw_one_in(4);
  int64_t stride = !p.transposed && draw_one_in(4) ? 2 : 1;
  int64_t size = rank == 3 || !draw_one_in(3) ? 3 : draw_random_integer(2, 7);
  int64_t dilation = stride == 1 && draw_one_in(8) ? 2 : 1,
          padding = draw_one_in(2) * (size / 2) * dilation;
  for (int i = 0; i < WINDOW_AXES; i++) {
    int64_t extra = draw_random_integer(2, rank == 1 ? 80 : rank == 2 ? 20 : 7);
    p.window.axis[i] =
        i < WINDOW_AXES - rank
            ? UNIT_WINDOW_AXIS
            : make_window_axis(size * dilation + extra, size, stride, dilation, padding, padding);
  }
  return p;
}

// Returns (values / scale)^2 in a new buffer, which the caller frees with free_guarded.
static float *copy_squares(const float *values, int64_t count, float scale) {
  float *squares = allocate_guarded_floats(count);
  for (int64_t i = 0; i < count; i++) squares[i] = values[i] / scale * (values[i] / scale);
  return squares;
}

// `energies` holds (error unit / scale)^2 for each output. An output with zero energy must be
// exact.
static double find_largest_error(const float *actual, const double *expected,
                                 const double *energies, int64_t count, float scale) {
  double largest = 0;
  for (int64_t i = 0; i < count; i++) {
    if (actual[i] == expected[i]) continue;
    double error = fabs(actual[i] - expected[i]) - 0x1p-22 * fabs(expected[i]);
    largest = fmax(largest,
                   isnan(error) || energies[i] == 0 ? INFINITY : error / scale / sqrt(energies[i]));
  }
  return largest;
}

static void assert_small_error(const char *name, const conv_plan *plan, uint64_t seed,
                               double error) {
  if (prints_errors)
    printf("%s %s %s %lu %.3g\n", name, plan->problem.transposed ? "transposed" : "forward",
           plan->variant[0] ? plan->variant : "-", seed, error);
  else if (!(error <= MAX_ERROR))
    fail_msg("%s %s, seed %lu: error %g", name, plan->variant, seed, error);
}

// ---- Convolutions and their input gradients ----

typedef struct {
  const conv_algorithm *algorithm;
  const conv_plan *plan;
  conv_operands operands;
} conv_call;

static void run_conv(void *context, thread_context self) {
  const conv_call *call = context;
  call->algorithm->run(call->plan, &call->operands, self);
}

static void compute_window_energies(const conv_problem *p, conv_filter filter,
                                    conv_operands operands, float scale, double *energies) {
  static const float mean_square_weight = 1.0F / 3;
  image_tensor input = describe_tensor(p, nullptr, false);
  float *squares = copy_squares(operands.input, count_elements(&input), scale);
  filter = (conv_filter){&mean_square_weight};
  operands.input = squares;
  operands.bias = nullptr;
  compute_reference_conv(p, &filter, &operands, energies);
  free_guarded(squares);
}

// Returns the number of plans checked.
static int check_conv_seed(const conv_algorithm *algorithm, filter_kind kind, cpu_features isa,
                           uint64_t seed) {
  set_random_seed(seed);
  conv_problem p = draw_problem(kind, true);
  weft_machine machine = create_test_machine(isa, (int)draw_random_integer(1, 2));
  conv_plan plans[MAX_CONV_PLANS];
  int plan_count = algorithm->propose(&p, &machine, plans);
  if (plan_count == 0) return 0;
  image_tensor input = describe_tensor(&p, nullptr, false),
               output = describe_tensor(&p, nullptr, true);
  int64_t group_inputs = p.in_channels / p.groups, count = count_elements(&output);
  int64_t weight_count = count_window_taps(&p.window) * group_inputs * p.out_channels;
  float *weights = allocate_guarded_floats(weight_count),
        *bias = allocate_guarded_floats(p.out_channels);
  fill_random_floats(input.data = allocate_guarded_floats(count_elements(&input)),
                     count_elements(&input));
  fill_random_floats(weights, weight_count);
  memset(bias, 0, p.out_channels * sizeof(float));
  add_random_anomalies(&input, draw_random_integer(1, 3));
  float scale = scale_randomly(&input);
  conv_filter filter = {weights, p.out_channels / p.groups, 1, p.out_channels,
                        group_inputs * p.out_channels};
  conv_call call = {
      algorithm,
      .operands = {input.data, .bias = bias, .output = allocate_guarded_floats(count),
                   .input_pixel_stride = p.in_channels, .output_pixel_stride = p.out_channels}};
  double *expected = calloc(2 * count, sizeof(double)), *energies = expected + count;
  compute_reference_conv(&p, &filter, &call.operands, expected);
  compute_window_energies(&p, filter, call.operands, scale, energies);
  for (call.plan = plans; call.plan < plans + plan_count; call.plan++) {
    float *packed = allocate_guarded_aligned(call.plan->packed_bytes);
    algorithm->pack(call.plan, &filter, packed, (thread_context){0, 1});
    call.operands.packed_filter = packed;
    call.operands.scratch = allocate_guarded_aligned(call.plan->scratch_bytes);
    run_on_team(machine.threads, run_conv, &call);
    assert_small_error(algorithm->name, call.plan, seed,
                       find_largest_error(call.operands.output, expected, energies, count, scale));
    free_guarded(packed);
    free_guarded(call.operands.scratch);
  }
  float *buffers[] = {input.data, weights, bias, call.operands.output};
  for (int i = 0; i < COUNT_OF(buffers); i++) free_guarded(buffers[i]);
  free(expected);
  return plan_count;
}

#define CHECK_SEEDS(check_seed, algorithm, kind, plan_count)     \
  FOR_EACH_SUPPORTED_ISA(isa)                                    \
  for (int seed = 100000 * find_build_index(isa), checked = 0;   \
       checked < (plan_count) * (prints_errors ? 3 : 1); seed++) \
  checked += check_seed(ISA_SELECT(algorithm, isa), kind, isa, seed)

TEST(test_winograd_anomalies_error_bounded_by_window) {
  CHECK_SEEDS(check_conv_seed, conv_winograd, DENSE_FILTER, 600);
}

TEST(test_direct_kernels_anomalies_error_bounded_by_window) {
  CHECK_SEEDS(check_conv_seed, conv_direct, DENSE_FILTER, 20);
  CHECK_SEEDS(check_conv_seed, conv_direct, GROUPED_FILTER, 20);
  CHECK_SEEDS(check_conv_seed, conv_depthwise, DEPTHWISE_FILTER, 20);
  CHECK_SEEDS(check_conv_seed, conv_dense, MATRIX, 10);
}

// ---- Filter gradients ----

// Zeroes the gradient of every output pixel that reads an input beyond `limit`, as a masked loss
// does.
static void mask_gradient(const conv_problem *p, const backward_weights_fixture *fixture,
                          float limit) {
  int64_t inputs = count_window_inputs(&p->window), outputs = count_window_outputs(&p->window);
  for (int64_t pixel = 0; pixel < p->batch * outputs; pixel++) {
    const float *image = fixture->input + pixel / outputs * inputs * p->in_channels;
    for (int64_t tap = 0; tap < count_window_taps(&p->window); tap++) {
      int64_t input_pixel = get_tap_input_pixel(&p->window, pixel % outputs, tap);
      for (int64_t c = 0; input_pixel >= 0 && c < p->in_channels; c++)
        if (fabsf(image[p->planar_input ? c * inputs + input_pixel
                                        : input_pixel * p->in_channels + c]) > limit)
          memset(fixture->gradient + pixel * p->out_channels, 0, p->out_channels * sizeof(float));
    }
  }
}

// A forward window spans all channels; likewise, Winograd's error unit for a weight is at least the
// mean over all channels of the same tap.
static void raise_to_tap_means(const backward_weights_fixture *fixture, double *energies) {
  int64_t taps = count_window_taps(&fixture->plan.conv.problem.window),
          stride = fixture->operands.filter_strides.tap_stride;
  for (int64_t tap = 0; tap < taps; tap++) {
    double mean = 0;
    for (int64_t i = 0; i < fixture->weight_count; i++)
      if (i / stride % taps == tap)
        mean += energies[i] * (double)taps / (double)fixture->weight_count;
    for (int64_t i = 0; i < fixture->weight_count; i++)
      if (i / stride % taps == tap) energies[i] = fmax(energies[i], mean);
  }
}

static int check_gradient_seed(const backward_weights_algorithm *algorithm, filter_kind kind,
                               cpu_features isa, uint64_t seed) {
  set_random_seed(seed);
  conv_problem p = draw_problem(kind, false);
  weft_machine machine = create_test_machine(isa, (int)draw_random_integer(1, 3));
  backward_weights_fixture fixture;
  if (!create_fixture(algorithm, &p, &machine,
                      (backward_weights_options){.is_output_innermost = draw_one_in(2)}, &fixture))
    return 0;
  image_tensor input = describe_tensor(&p, fixture.input, false);
  image_tensor gradient = describe_tensor(&p, fixture.gradient, true);
  bool is_masked = draw_one_in(2);
  add_random_anomalies(is_masked || draw_one_in(2) ? &input : &gradient,
                       is_masked ? draw_random_integer(1, 3) : 1);
  if (is_masked) mask_gradient(&p, &fixture, 1);
  float scale = scale_randomly(&gradient);
  int64_t count = fixture.weight_count;
  double *expected = calloc(2 * count + p.out_channels, sizeof(double)),
         *energies = expected + count;
  compute_reference_filter_gradient(&p, &fixture.operands, expected, energies + count);
  backward_weights_operands squares = fixture.operands;
  squares.input = copy_squares(fixture.input, fixture.input_count, 1);
  squares.gradient = copy_squares(fixture.gradient, fixture.gradient_count, scale);
  compute_reference_filter_gradient(&p, &squares, energies, energies + count);
  if (algorithm == ISA_SELECT(backward_weights_winograd, isa))
    raise_to_tap_means(&fixture, energies);
  run_on_team(machine.threads, run_fixture, &fixture);
  assert_small_error(algorithm->name, &fixture.plan.conv, seed,
                     find_largest_error(fixture.operands.filter, expected, energies, count, scale));
  free_guarded((float *)squares.input);
  free_guarded((float *)squares.gradient);
  free(expected);
  destroy_fixture(&fixture);
  return 1;
}

TEST(test_winograd_filter_gradient_anomalies_error_bounded_by_terms) {
  CHECK_SEEDS(check_gradient_seed, backward_weights_winograd, DENSE_FILTER, 100);
  CHECK_SEEDS(check_gradient_seed, backward_weights_winograd, GROUPED_FILTER, 30);
}

TEST(test_direct_filter_gradients_anomalies_error_bounded_by_terms) {
  CHECK_SEEDS(check_gradient_seed, backward_weights_direct, DENSE_FILTER, 15);
  CHECK_SEEDS(check_gradient_seed, backward_weights_direct, GROUPED_FILTER, 15);
  CHECK_SEEDS(check_gradient_seed, backward_weights_depthwise, DEPTHWISE_FILTER, 15);
}

int main(int argc, char **) {
  prints_errors = argc > 1;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_winograd_anomalies_error_bounded_by_window),
      cmocka_unit_test(test_direct_kernels_anomalies_error_bounded_by_window),
      cmocka_unit_test(test_winograd_filter_gradient_anomalies_error_bounded_by_terms),
      cmocka_unit_test(test_direct_filter_gradients_anomalies_error_bounded_by_terms),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
