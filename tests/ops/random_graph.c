// The random graph generator. Each add_ function appends nodes to the graph and returns the result.
#include "tests/ops/random_graph.h"

#include <math.h>
#include <string.h>

#include "runtime/support/integer_math.h"
#include "runtime/support/tensor.h"
#include "tests/support/random.h"

// These limits keep the reference fast. A few graphs use LARGE_SCALE to exercise work partitioning.
enum { MAX_ELEMENTS = 9000, MAX_MULTIPLIES = 700000, LARGE_SCALE = 3 };
enum { MAX_TENSORS = 400, MAX_VARIABLES = 10, MAX_GRADIENTS = 20 };

typedef struct {
  const char *name;
  weft_shape shape;
} tensor;

typedef struct {
  test_case *graph;
  uint64_t state;
  int rank, scale, remaining_variables;
  bool prefers_blocked_layout, has_nans, has_gradients;
  int channel_axis;  // the channel axis of the next op
  tensor tensors[MAX_TENSORS];
  int tensor_count;
} graph_generator;

static int64_t sample_int(graph_generator *generator, int64_t low, int64_t high) {
  return low + generate_random_int(&generator->state, high - low + 1);
}

static bool sample_percent(graph_generator *generator, int percent) {
  return sample_int(generator, 1, 100) <= percent;
}

#define TEXT(...) arena_format(&generator->graph->memory, __VA_ARGS__)
#define LIST(shape) (format_shape(&(shape)).text)
#define CHOOSE(type, ...) \
  ((type[]){__VA_ARGS__}[generate_random_int(&generator->state, COUNT_OF(((type[]){__VA_ARGS__})))])
#define CHOOSE_STRING(...) CHOOSE(const char *, __VA_ARGS__)

// ---- Statements ----

static tensor record_tensor(graph_generator *generator, const char *name) {
  assert_true(generator->tensor_count < MAX_TENSORS);
  return generator->tensors[generator->tensor_count++] =
             (tensor){name, reference_find_tensor(&generator->graph->evaluator, name)->shape};
}

static tensor add_node(graph_generator *generator, const char *call) {
  const char *name = TEXT("n%d", generator->tensor_count);
  test_case_add(generator->graph, TEXT("%s = %s", name, call));
  return record_tensor(generator, name);
}
#define NODE(...) add_node(generator, TEXT(__VA_ARGS__))

// Adds a source: an input (named x...), a constant (w...) or a variable (v...). An input with the
// batch size of the first tensor uses the symbolic dimension `batch`.
static tensor add_source(graph_generator *generator, int input_percent, weft_shape shape,
                         const char *data_options) {
  bool is_input = sample_percent(generator, input_percent),
       is_varying = !is_input && input_percent && generator->remaining_variables;
  generator->remaining_variables -= is_varying;
  const char *name = TEXT("%c%d", is_input ? 'x' : is_varying ? 'v' : 'w', generator->tensor_count);
  const char *sizes = TEXT("%s", LIST(shape));
  if (is_input && input_percent > 50 && shape.rank == generator->rank &&
      (!generator->tensor_count || shape.dims[0] == generator->tensors[0].shape.dims[0])) {
    sizes = TEXT("[batch%s", strchr(sizes, ','));
    data_options = TEXT("batch: %d, %s", (int)shape.dims[0], data_options);
  }
  test_case_add(generator->graph, TEXT("%s%s %s ~ %s",
                                       is_input     ? ""
                                       : is_varying ? "var "
                                                    : "const ",
                                       name, sizes, data_options));
  return record_tensor(generator, name);
}

static bool is_too_large(const graph_generator *generator, const weft_shape *shape) {
  return weft_shape_count(shape) > MAX_ELEMENTS * generator->scale * generator->scale;
}

static tensor add_image(graph_generator *generator, weft_shape shape) {
  if (!generator->has_nans) return add_source(generator, 85, shape, "");
  return add_source(
      generator, 100, shape,
      TEXT("set: [[%d, .nan]]", generate_random_int(&generator->state, weft_shape_count(&shape))));
}

static const char *add_channel_vector(graph_generator *generator, tensor x, int input_percent,
                                      const char *data_options) {
  return add_source(generator, input_percent,
                    (weft_shape){1, {x.shape.dims[generator->channel_axis]}}, data_options)
      .name;
}

static tensor find_or_add_operand(graph_generator *generator, weft_shape shape) {
  for (int i = generator->tensor_count - 2; i >= 0; i--)
    if (shape_equal(&generator->tensors[i].shape, &shape) && sample_percent(generator, 40))
      return generator->tensors[i];
  return add_image(generator, shape);
}

static int64_t sample_channel_count(graph_generator *generator) {
  if (generator->scale > 1 && sample_percent(generator, 50))
    return CHOOSE(int, 80, 96, 100, 128, 192, 256);
  if (generator->prefers_blocked_layout == sample_percent(generator, 85))
    return CHOOSE(int, 8, 16, 16, 16, 32, 32, 48, 64);
  return CHOOSE(int, 1, 2, 3, 4, 5, 7, 12, 17, 24, 33);
}

static int sample_axis(graph_generator *generator) {
  return sample_percent(generator, 60) ? generator->channel_axis
                                       : (int)sample_int(generator, 0, generator->rank - 1);
}

static int get_first_spatial_axis(const graph_generator *generator) {
  return generator->channel_axis == 1 ? 2 : 1;
}

static const char *format_data_format(const graph_generator *generator) {
  return generator->channel_axis == 1 ? "data_format: NCHW" : "data_format: NHWC";
}

// ---- Windows ----

typedef struct {
  weft_shape sizes;        // of the spatial axes
  weft_shape input_shape;  // an input shape that the window maps to the tensor's shape
  const char *attrs;
} window;

// If `size` is 0, all attributes are random. Otherwise returns a typical window of that size.
static window sample_window(graph_generator *generator, tensor x, int size, bool is_pool) {
  const char *padding =
      size ? CHOOSE_STRING("SAME", "SAME", "EXPLICIT") : CHOOSE_STRING("SAME", "VALID", "EXPLICIT");
  weft_shape strides = {generator->rank - 2}, dilations = strides;
  window w = {strides, x.shape};
  const char *amounts = generator->channel_axis == 1 ? "0, 0, 0, 0" : "0, 0";
  int64_t typical_stride = sample_percent(generator, 20) ? 2 : 1;
  for (int a = 0; a < strides.rank; a++) {
    int64_t *input_size = &w.input_shape.dims[get_first_spatial_axis(generator) + a],
            in = *input_size;
    int64_t taps = size ? size : sample_int(generator, 1, generator->rank == 4 ? 5 : 3);
    int64_t stride = strides.dims[a] = size ? typical_stride : CHOOSE(int, 1, 1, 2, 2, 3);
    int64_t dilation = dilations.dims[a] =
        !size && in > 2 && sample_percent(generator, 20) ? sample_int(generator, 2, 3) : 1;
    int64_t extent = (taps - 1) * dilation + 1,
            max_padding = *padding == 'E' ? extent - is_pool : 0;
    int64_t before = sample_int(generator, 0, max_padding),
            after = sample_int(generator, 0, max_padding);
    if (*padding != 'S' && extent > in + before + after) taps = extent = 1, before = after = 0;
    if (before + after >= (in - 1) * stride + extent) before = after = 0, taps = extent = 1;
    w.sizes.dims[a] = taps;
    *input_size = (in - 1) * stride + (*padding == 'S' ? 1 : extent - before - after) +
                  sample_int(generator, 0, stride - 1);
    amounts = TEXT("%s, %d, %d", amounts, (int)before, (int)after);
  }
  if (*padding == 'E')
    padding = TEXT("EXPLICIT, explicit_paddings: [%s%s]", amounts,
                   generator->channel_axis == 1 ? "" : ", 0, 0");
  w.attrs = TEXT("strides: %s, dilations: %s, padding: %s, %s", LIST(strides), LIST(dilations),
                 padding, format_data_format(generator));
  return w;
}

typedef enum { DENSE, GROUPED, DEPTHWISE } grouping;

// Adds the filter of a convolution from `in` channels to `out` channels, and returns its name.
static const char *add_filter(graph_generator *generator, const window *w, int64_t in, int64_t out,
                              int64_t groups, bool is_depthwise, bool outputs_first) {
  weft_shape shape = {generator->rank};
  int64_t *channels = shape.dims + (outputs_first ? 0 : generator->rank - 2);
  for (int a = 0; a < w->sizes.rank; a++) shape.dims[a + 2 * outputs_first] = w->sizes.dims[a];
  channels[outputs_first] = is_depthwise && !outputs_first ? in : in / groups;
  channels[!outputs_first] = is_depthwise && !outputs_first ? out / in : out;
  double fan_in = (double)weft_shape_count(&shape) / (double)out;
  return add_source(generator, 10, shape, TEXT("spread: %.3f", 2 / sqrt(fan_in))).name;
}

static tensor add_conv(graph_generator *generator, tensor x, int size, grouping kind,
                       bool transposed) {
  window w = sample_window(generator, x, size, false);
  int64_t in_channels = x.shape.dims[generator->channel_axis],
          groups = kind == DEPTHWISE ? in_channels : 1;
  for (int64_t divisor = sample_int(generator, 2, 4);
       kind == GROUPED && groups == 1 && divisor <= in_channels; divisor++)
    if (in_channels % divisor == 0) groups = divisor;
  int64_t outputs_per_group = divide_round_up(
      sample_percent(generator, 40) ? in_channels : sample_channel_count(generator), groups);
  if (kind == DEPTHWISE) outputs_per_group = !transposed && sample_percent(generator, 15) ? 2 : 1;
  while (outputs_per_group > 1 &&
         weft_shape_count(&x.shape) * weft_shape_count(&w.sizes) * outputs_per_group >
             MAX_MULTIPLIES * generator->scale * generator->scale * generator->scale)
    outputs_per_group /= 2;
  bool is_depthwise = kind == DEPTHWISE && generator->rank == 4 && sample_percent(generator, 70);
  bool outputs_first = sample_percent(generator, 30);
  int64_t out_channels = w.input_shape.dims[generator->channel_axis] = outputs_per_group * groups;
  const char *op = is_depthwise           ? "DepthwiseConv2dNative"
                   : generator->rank == 4 ? "Conv2D"
                                          : "Conv3D";
  const char *weights =
      add_filter(generator, &w, transposed ? out_channels : in_channels,
                 transposed ? in_channels : out_channels, groups, is_depthwise, outputs_first);
  const char *attrs = TEXT("%s%s", w.attrs, outputs_first ? ", filter_format: OIHW" : "");
  if (!transposed) return NODE("%s(%s, %s) %s", op, x.name, weights, attrs);
  return NODE("%sBackpropInput%s(%s, %s, %s) %s", op, generator->rank == 5 ? "V2" : "",
              LIST(w.input_shape), weights, x.name, attrs);
}

static tensor add_pool(graph_generator *generator, tensor x) {
  window w = sample_window(generator, x, CHOOSE(int, 0, 0, 2, 3), true);
  if (sample_percent(generator, 30))
    w = (window){{1, {2}},
                 .attrs = TEXT("strides: 2, padding: SAME, %s", format_data_format(generator))};
  return NODE("%sPool%s(%s) ksize: %s, %s", CHOOSE_STRING("Max", "Max", "Avg"),
              generator->rank == 5 ? "3D" : "", x.name, LIST(w.sizes), w.attrs);
}

static tensor add_channel_pool(graph_generator *generator, tensor x) {
  weft_shape size = {generator->rank, {1, 1, 1, 1, 1}};
  int64_t *channel_window = &size.dims[generator->channel_axis];
  for (*channel_window = sample_int(generator, 2, 4);
       *channel_window > 1 && x.shape.dims[generator->channel_axis] % *channel_window;)
    --*channel_window;
  return NODE("MaxPool%s(%s) ksize: %s, strides: %s, padding: VALID, %s",
              generator->rank == 5 ? "3D" : "", x.name, LIST(size), LIST(size),
              format_data_format(generator));
}

static tensor add_resize(graph_generator *generator, tensor x) {
  if (generator->rank != 4) return x;
  weft_shape size = {2};
  for (int a = 0; a < 2; a++)
    size.dims[a] =
        sample_int(generator, 1, 2 * x.shape.dims[get_first_spatial_axis(generator) + a]);
  const char *op = CHOOSE_STRING("Bilinear", "NearestNeighbor");
  // In a bilinear resize, rounding would decide whether a NaN has a zero or a tiny weight.
  if (generator->has_nans) op = "NearestNeighbor";
  return NODE("Resize%s(%s, %s) %s%s", op, x.name, LIST(size), format_data_format(generator),
              CHOOSE_STRING("", ", align_corners: true", ", half_pixel_centers: true"));
}

// ---- Ops that keep the shape ----

static tensor add_batch_norm(graph_generator *generator, tensor x) {
  const char *scale = add_channel_vector(generator, x, 5, ""),
             *offset = add_channel_vector(generator, x, 5, "");
  const char *mean = add_channel_vector(generator, x, 0, ""),
             *variance = add_channel_vector(generator, x, 0, "mean: 1, spread: 0.5");
  bool is_training = sample_percent(generator, 40) &&
                     weft_shape_count(&x.shape) >= 4 * x.shape.dims[generator->channel_axis];
  return NODE("FusedBatchNormV3(%s, %s, %s, %s, %s) epsilon: 0.01, is_training: %s, %s", x.name,
              scale, offset, mean, variance, is_training ? "true" : "false",
              format_data_format(generator));
}

static tensor add_layer_norm(graph_generator *generator, tensor x) {
  const char *scale = add_channel_vector(generator, x, 5, ""),
             *offset = add_channel_vector(generator, x, 5, "");
  return NODE("LayerNorm(%s, %s, %s) epsilon: 0.01, %s", x.name, scale, offset,
              format_data_format(generator));
}

static tensor add_bias(graph_generator *generator, tensor x) {
  return NODE("BiasAdd(%s, %s) %s", x.name, add_channel_vector(generator, x, 5, ""),
              format_data_format(generator));
}

static tensor add_lrn(graph_generator *generator, tensor x) {
  int radius = (int)sample_int(generator, 0, 5);
  return NODE("LRN(%s) depth_radius: %d, alpha: 0.3, beta: %s", x.name, radius,
              CHOOSE_STRING("0.5", "0.75", "1", "0.6"));
}

static tensor add_clamp(graph_generator *generator, tensor x) {
  return NODE("%s(%s)", CHOOSE_STRING("Relu", "Relu", "Relu6"), x.name);
}

static tensor add_unary(graph_generator *generator, tensor x) {
  if (sample_percent(generator, 80)) {
    return NODE("%s(%s)",
                CHOOSE_STRING("LeakyRelu", "Tanh", "Sigmoid", "Neg", "Erf", "Identity", "Softmax",
                              "Abs", "Swish", "HardSigmoid", "HardSwish", "Gelu"),
                x.name);
  }
  tensor positive = NODE("Exp(%s)", NODE("Tanh(%s)", x.name).name);
  if (sample_percent(generator, 30)) return NODE("RealDiv(%s, %s)", x.name, positive.name);
  if (sample_percent(generator, 30))
    return NODE("Pow(%s, %s)", positive.name, NODE("Erf(%s)", x.name).name);
  return NODE("%s(%s)", CHOOSE_STRING("Sqrt", "Rsqrt", "Log"), positive.name);
}

static tensor add_binary_node(graph_generator *generator, const char *op, tensor a, tensor b) {
  bool swaps = sample_percent(generator, 40);
  return NODE("%s(%s, %s)", op, (swaps ? b : a).name, (swaps ? a : b).name);
}

static tensor add_residual(graph_generator *generator, tensor x) {
  return add_binary_node(generator, "AddV2", x, find_or_add_operand(generator, x.shape));
}

static tensor add_binary(graph_generator *generator, tensor x) {
  const char *op =
      CHOOSE_STRING("Add", "Sub", "Mul", "Mul", "Maximum", "Minimum", "SquaredDifference");
  if (sample_percent(generator, 10))
    return NODE("AddN(%s, %s, %s)", x.name, find_or_add_operand(generator, x.shape).name, x.name);
  if (sample_percent(generator, 30))
    return add_binary_node(generator, op, x, find_or_add_operand(generator, x.shape));
  weft_shape shape = {};
  bool per_channel = sample_percent(generator, 50);
  for (int axis = sample_percent(generator, 50) ? 0 : sample_axis(generator);
       axis < generator->rank; axis++) {
    bool is_varying = per_channel ? axis == generator->channel_axis : sample_percent(generator, 50);
    shape.dims[shape.rank++] =
        is_varying ? max64(x.shape.dims[axis], sample_int(generator, 1, 2)) : 1;
  }
  return add_binary_node(generator, op, x, add_source(generator, 30, shape, ""));
}

// ---- Ops that move elements ----

static tensor add_reduction(graph_generator *generator, tensor x) {
  weft_shape axes = {};
  for (int axis = 0; axis < generator->rank; axis++)
    if (sample_percent(generator, axis && axis != generator->channel_axis ? 80 : 20))
      axes.dims[axes.rank++] = axis;
  tensor reduced = NODE("Mean(%s, %s) keep_dims: true", x.name, LIST(axes));
  return sample_percent(generator, 30)
             ? reduced
             : add_binary_node(generator, CHOOSE_STRING("Mul", "Sub", "AddV2"), x, reduced);
}

static tensor add_dense(graph_generator *generator, tensor x) {
  int64_t depth = x.shape.dims[generator->rank - 1], columns = sample_channel_count(generator);
  bool transpose_a = sample_percent(generator, 20), transpose_b = sample_percent(generator, 40);
  tensor rows = NODE("Reshape(%s, [-1, %d])", x.name, (int)depth);
  if (transpose_a) rows = NODE("Transpose(%s, [1, 0])", rows.name);
  weft_shape shape = {2, {transpose_b ? columns : depth, transpose_b ? depth : columns}};
  tensor weights = add_source(generator, 20, shape, TEXT("spread: %.3f", 2 / sqrt((double)depth)));
  rows = NODE("MatMul(%s, %s) transpose_a: %s, transpose_b: %s", rows.name, weights.name,
              transpose_a ? "true" : "false", transpose_b ? "true" : "false");
  if (sample_percent(generator, 50))
    rows = NODE("BiasAdd(%s, %s)", rows.name,
                add_source(generator, 10, (weft_shape){1, {columns}}, "").name);
  if (sample_percent(generator, 50)) rows = add_clamp(generator, rows);
  x.shape.dims[generator->rank - 1] = columns;
  return NODE("Reshape(%s, %s)", rows.name, LIST(x.shape));
}

static tensor add_attention(graph_generator *generator, tensor x) {
  tensor other = find_or_add_operand(generator, x.shape);
  if (x.shape.dims[generator->rank - 2] > 2 * x.shape.dims[generator->rank - 1]) return x;
  tensor scores =
      NODE("BatchMatMulV2(%s, %s) adj_y: true", NODE("Tanh(%s)", x.name).name, other.name);
  return NODE("BatchMatMulV2(%s, %s)", NODE("Softmax(%s)", scores.name).name, x.name);
}

static tensor add_gather(graph_generator *generator, tensor x) {
  if (generator->has_gradients) return x;
  int axis = sample_axis(generator);
  weft_shape indices = {(int)sample_int(generator, 1, WEFT_MAX_RANK)};
  for (int i = 0; i < indices.rank; i++)
    indices.dims[i] = sample_int(generator, -x.shape.dims[axis], x.shape.dims[axis] - 1);
  return NODE("GatherV2(%s, %s, %d)", x.name, LIST(indices), axis);
}

static tensor add_pad(graph_generator *generator, tensor x) {
  const char *amounts = "";
  bool is_spatial_only = sample_percent(generator, 70);
  for (int axis = 0; axis < generator->rank; axis++) {
    int max_padding = axis && axis != generator->channel_axis ? 2 : !is_spatial_only;
    int before = (int)sample_int(generator, 0, max_padding),
        after = (int)sample_int(generator, 0, max_padding);
    amounts = TEXT("%s%s[%d, %d]", amounts, axis ? ", " : "", before, after);
  }
  return NODE("Pad(%s, [%s])", x.name, amounts);
}

static tensor add_slice(graph_generator *generator, tensor x) {
  weft_shape begin = {generator->rank}, size = x.shape;
  for (int cuts = 0; cuts < 2; cuts++) {
    int axis = sample_axis(generator),
        unit = x.shape.dims[axis] % 8 == 0 && sample_percent(generator, 70) ? 8 : 1;
    begin.dims[axis] = unit * sample_int(generator, 0, x.shape.dims[axis] / unit - 1);
    size.dims[axis] =
        unit * sample_int(generator, 1, (x.shape.dims[axis] - begin.dims[axis]) / unit);
  }
  return NODE("Slice(%s, %s, %s)", x.name, LIST(begin), LIST(size));
}

static tensor add_split(graph_generator *generator, tensor x) {
  int axis = sample_axis(generator), parts = (int)sample_int(generator, 2, 3);
  while (parts > 1 && x.shape.dims[axis] % parts) parts--;
  tensor first = NODE("Split(%d, %s) num_split: %d", axis, x.name, parts);
  return record_tensor(generator, TEXT("%s:%d", first.name, parts - 1));
}

static tensor add_transpose(graph_generator *generator, tensor x) {
  weft_shape order = {generator->rank, {0, 1, 2, 3, 4}};
  int from = sample_axis(generator), to = sample_percent(generator, 70)
                                              ? generator->rank - generator->channel_axis
                                              : sample_axis(generator);
  for (int step = from < to ? 1 : -1, axis = from; axis != to; axis += step)
    order.dims[axis] = axis + step;
  order.dims[to] = from;
  return NODE("Transpose(%s, %s)", x.name, LIST(order));
}

// ---- Layers ----

static tensor add_post_ops(graph_generator *generator, tensor x) {
  if (sample_percent(generator, 40)) x = add_bias(generator, x);
  if (sample_percent(generator, 30)) x = add_batch_norm(generator, x);
  if (sample_percent(generator, 25)) x = add_residual(generator, x);
  return sample_percent(generator, 60) ? add_clamp(generator, x) : x;
}

static tensor add_conv_layer(graph_generator *generator, tensor x) {
  if (sample_percent(generator, 10)) x = add_pad(generator, x);
  int size = CHOOSE(int, 0, 0, 1, 3, 3);
  grouping kind = CHOOSE(grouping, DENSE, DENSE, DENSE, DENSE, GROUPED, DEPTHWISE);
  x = add_post_ops(generator, add_conv(generator, x, size, kind, sample_percent(generator, 20)));
  return sample_percent(generator, 20) ? add_pool(generator, x) : x;
}

static tensor add_bottleneck(graph_generator *generator, tensor x) {
  x = add_post_ops(generator, add_conv(generator, x, 1, DENSE, false));
  x = add_post_ops(generator, add_conv(generator, x, 3,
                                       sample_percent(generator, 75) ? DEPTHWISE : DENSE, false));
  return add_post_ops(generator, add_conv(generator, x, 1, DENSE, false));
}

static tensor add_concat(graph_generator *generator, tensor x) {
  int axis = sample_axis(generator);
  const char *parts = sample_percent(generator, 70) ? x.name : add_clamp(generator, x).name;
  for (int remaining = (int)sample_int(generator, 1, 2); remaining > 0; remaining--) {
    tensor part =
        sample_percent(generator, 50) ? add_conv(generator, x, CHOOSE(int, 1, 3), DENSE, false) : x;
    weft_shape compatible = x.shape;
    compatible.dims[axis] = part.shape.dims[axis];
    if (!shape_equal(&compatible, &part.shape) || sample_percent(generator, 30))
      part = find_or_add_operand(generator, compatible);
    parts = sample_percent(generator, 50) ? TEXT("%s, %s", parts, part.name)
                                          : TEXT("%s, %s", part.name, parts);
  }
  return sample_percent(generator, 80) ? NODE("ConcatV2(%s, %d)", parts, axis)
                                       : NODE("Concat(%d, %s)", axis - generator->rank, parts);
}

// ---- Graphs ----

static tensor add_first_image(graph_generator *generator) {
  weft_shape shape = {generator->rank};
  do {
    for (int axis = 1; axis < generator->rank; axis++)
      shape.dims[axis] =
          sample_int(generator, 1, generator->scale * (generator->rank == 4 ? 18 : 7));
    shape.dims[0] = sample_int(generator, 1, 3);
    shape.dims[generator->channel_axis] = sample_channel_count(generator);
  } while (is_too_large(generator, &shape));
  return add_image(generator, shape);
}

static const char *add_gradients(graph_generator *generator, tensor y) {
  const char *targets = generator->tensors[0].name, *name = "gradient";
  for (int i = 1, count = 1; i < generator->tensor_count; i++) {
    char kind = *generator->tensors[i].name;
    bool is_below_limit = count < MAX_GRADIENTS - MAX_VARIABLES;
    if (kind != 'v' && !(is_below_limit && sample_percent(generator, kind == 'n' ? 5 : 40)))
      continue;
    targets = TEXT("%s, %s", targets, generator->tensors[i].name);
    name = TEXT("%s, gradient:%d", name, count++);
  }
  if (sample_percent(generator, 85))
    y = NODE("Mul(%s, %s)", y.name, add_source(generator, 100, y.shape, "").name);
  test_case_add(generator->graph, TEXT("gradient = Gradients(%s, %s)", y.name, targets));
  return name;
}

test_case *random_graph(uint64_t seed, bool *out_is_trainable) {
  static tensor (*const layer_generators[])(graph_generator *, tensor) = {
      add_conv_layer, add_conv_layer, add_conv_layer, add_conv_layer, add_conv_layer,
      add_bottleneck, add_concat,     add_concat,     add_pool,       add_pool,
      add_binary,     add_binary,     add_residual,   add_lrn,        add_batch_norm,
      add_bias,       add_clamp,      add_unary,      add_dense,      add_reduction,
      add_pad,        add_slice,      add_split,      add_resize,     add_channel_pool,
      add_transpose,  add_post_ops,   add_layer_norm, add_attention,  add_gather,
      add_conv_layer};
  graph_generator *generator = &(graph_generator){test_case_create(""), seed};
  generator->rank = sample_percent(generator, 75) ? 4 : 5;
  generator->prefers_blocked_layout = sample_percent(generator, 60);
  generator->scale = seed % 40 == 39 ? LARGE_SCALE : 1;
  bool has_gradients = generator->has_gradients = sample_percent(generator, 50);
  generator->remaining_variables = has_gradients ? MAX_VARIABLES : 0;
  generator->has_nans = !has_gradients && sample_percent(generator, 30);
  generator->channel_axis = sample_percent(generator, 50) ? 1 : generator->rank - 1;
  tensor first = add_first_image(generator), x = first;
  const char *outputs = "";
  for (int remaining = (int)sample_int(generator, 2, 8); remaining > 0; remaining--) {
    if (sample_percent(generator, 15) || is_too_large(generator, &x.shape)) {
      outputs = TEXT("%s%s, ", outputs, x.name);
      x = generator->tensors[generate_random_int(&generator->state, generator->tensor_count)];
      if (*x.name != 'n' || x.shape.rank != generator->rank || is_too_large(generator, &x.shape))
        x = first;
    }
    if (sample_percent(generator, 5))
      generator->channel_axis = generator->rank - generator->channel_axis;
    x = layer_generators[generate_random_int(&generator->state, COUNT_OF(layer_generators))](
        generator, x);
  }
  for (int i = 0; i < generator->tensor_count; i++)
    if (sample_percent(generator, 4)) outputs = TEXT("%s%s, ", outputs, generator->tensors[i].name);
  if (!has_gradients || sample_percent(generator, 50)) outputs = TEXT("%s%s, ", outputs, x.name);
  test_case_add(generator->graph,
                TEXT("return %s%s", outputs, has_gradients ? add_gradients(generator, x) : ""));
  *out_is_trainable = has_gradients && generator->remaining_variables < MAX_VARIABLES;
  return generator->graph;
}
