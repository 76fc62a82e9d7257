// Convolutions in 2-D and 3-D, plain, grouped and depthwise, and their gradients.
#include "ops/common/window.h"
#include "ops/conv/candidates.h"

// A convolution relates an input, a filter and an output. Each direction computes one of these, or
// its gradient, from the other two.
typedef enum { FORWARD, BACKWARD_DATA, BACKWARD_WEIGHTS } conv_direction;

typedef struct {
  conv_variant_base base;
  int rank;
  bool is_depthwise;
  conv_direction direction;
} conv_variant;

static const conv_variant *get_variant(const weft_node *node) { return node->op->variant; }

static const weft_value *get_filter(const weft_node *node) {
  return get_variant(node)->direction == BACKWARD_WEIGHTS ? node->outputs[0] : node->inputs[FILTER];
}

// The filter dimensions of the forward convolution. A depthwise filter has one input per group.
typedef struct {
  int64_t inputs, outputs;  // input channels per group; output channels in total
  const int64_t *sizes;
  bool outputs_first;
} filter_shape;

static filter_shape get_filter_shape(const weft_node *node) {
  const weft_shape *shape = &get_filter(node)->shape;
  const int64_t *dims = shape->dims, *last_two = dims + shape->rank - 2;
  if (get_int_attr(node, "filter_format") % 2)
    return (filter_shape){dims[1], dims[0], dims + 2, true};
  if (get_variant(node)->is_depthwise) return (filter_shape){1, last_two[0] * last_two[1], dims};
  return (filter_shape){last_two[0], last_two[1], dims};
}

// Returns the shape of the forward convolution's input.
static const weft_shape *get_input_shape(const weft_node *node) {
  return get_variant(node)->direction == BACKWARD_DATA ? &node->outputs[0]->shape
                                                       : &node->inputs[0]->shape;
}

static bool check_channels(const weft_node *node) {
  const weft_shape *image = get_input_shape(node), *shape = &get_filter(node)->shape;
  filter_shape filter = get_filter_shape(node);
  int64_t channels = image->dims[get_channel_axis(node, image->rank)];
  bool is_compatible =
      channels && filter.inputs
          ? channels % filter.inputs == 0 && filter.outputs % (channels / filter.inputs) == 0
          : channels == filter.inputs;
  if (get_variant(node)->is_depthwise)
    is_compatible &= filter.outputs_first ? filter.inputs == 1 : shape->dims[2] == channels;
  return is_compatible ||
         weft_node_fail(node,
                        "%s filter '%s' of shape %s (%s) is incompatible with the %" PRId64
                        " channels of an input of shape %s (%s)",
                        node->op->name, weft_get_value_name(get_filter(node)),
                        format_shape(shape).text, filter.outputs_first ? "OIHW" : "HWIO", channels,
                        format_shape(image).text, data_formats[get_int_attr(node, "data_format")]);
}

// Reads input_sizes, which lists either all dimensions or only the spatial ones.
static bool read_input_shape(weft_node *node) {
  int rank = get_variant(node)->rank;
  weft_shape sizes, *image = &node->outputs[0]->shape;
  if (!expect_rank(node, node->inputs[2], rank) || !read_dims(node, node->inputs[0], &sizes))
    return false;
  if (sizes.rank != rank - 2) {
    *image = sizes;
    return expect_shape(node, node->inputs[0], &(weft_shape){1, {rank}});
  }
  *image = node->inputs[2]->shape;
  image->dims[get_channel_axis(node, rank)] = get_filter_shape(node).inputs;
  memcpy(image->dims + get_first_spatial_axis(node, rank), sizes.dims,
         sizes.rank * sizeof(int64_t));
  return true;
}

static bool read_filter_shape(weft_node *node) {
  weft_shape *shape = &node->outputs[0]->shape;
  return expect_shape(node, node->inputs[FILTER], &(weft_shape){1, {get_variant(node)->rank}}) &&
         read_dims(node, node->inputs[FILTER], shape) &&
         (is_shape_within_limit(shape, WEFT_FLOAT32) ||
          weft_node_fail(node, "%s filter shape %s has a negative dimension or is too large",
                         node->op->name, format_shape(shape).text));
}

static bool infer_conv(weft_node *node) {
  const conv_variant *variant = get_variant(node);
  weft_shape result;
  if ((variant->direction == BACKWARD_WEIGHTS && !read_filter_shape(node)) ||
      !expect_rank(node, get_filter(node), variant->rank) ||
      !(variant->direction == BACKWARD_DATA ? read_input_shape(node)
                                            : expect_rank(node, node->inputs[0], variant->rank)) ||
      !check_channels(node) ||
      !infer_window(node, get_input_shape(node), get_filter_shape(node).sizes, &result))
    return false;
  result.dims[get_channel_axis(node, variant->rank)] = get_filter_shape(node).outputs;
  if (variant->direction == FORWARD)
    node->outputs[0]->shape = result;
  else if (!expect_shape(node, node->inputs[2], &result))
    return false;
  if (variant->direction != BACKWARD_WEIGHTS) set_filter_fans(node);
  return true;
}

static int get_conv_channel_axis(const weft_node *node) {
  return get_channel_axis(node, get_variant(node)->rank);
}

static conv_descriptor describe_conv(const weft_node *node) {
  const weft_shape *image = get_input_shape(node);
  filter_shape shape = get_filter_shape(node);
  int64_t channels = image->dims[get_conv_channel_axis(node)], groups = channels / shape.inputs;
  conv_descriptor p = {
      {image->dims[0], groups, channels, shape.outputs, get_window(node, image, shape.sizes)},
      .channel_axis = get_conv_channel_axis(node)};
  int64_t taps = count_window_taps(&p.problem.window);
  p.filter =
      shape.outputs_first
          ? (conv_filter){.out_stride = shape.inputs * taps, .in_stride = taps, .tap_stride = 1}
          : (conv_filter){.out_stride = 1,
                          .in_stride = shape.outputs,
                          .tap_stride = shape.inputs * shape.outputs};
  p.filter.group_stride = shape.outputs / groups * p.filter.out_stride;
  if (get_variant(node)->direction != BACKWARD_DATA) return p;
  p.input = 2;
  p.problem.transposed = true;
  p.problem.in_channels = shape.outputs;
  p.problem.out_channels = channels;
  p.filter = (conv_filter){nullptr, p.filter.group_stride, p.filter.in_stride, p.filter.out_stride,
                           p.filter.tap_stride};
  return p;
}

// Multiplies the filter by a per-channel `scale`. Viewed as [taps][inputs][groups][outputs] or
// [groups][outputs][inputs][taps], the filter has one axis for the groups and one for the channels
// that the node writes within each group.
static weft_value *scale_conv_filter(weft_node *node, weft_value *scale) {
  weft_value *filter = node->inputs[FILTER];
  filter_shape shape = get_filter_shape(node);
  conv_problem p = describe_conv(node).problem;
  int64_t groups = p.groups, outputs = shape.outputs / groups, taps = count_window_taps(&p.window);
  weft_shape view_shape = {4, {groups, outputs, shape.inputs, taps}};
  weft_shape scale_shape = {
      4, {groups, p.transposed ? 1 : outputs, p.transposed ? shape.inputs : 1, 1}};
  scale = add_reshape(node, scale, &scale_shape);
  if (!shape.outputs_first) {
    view_shape = (weft_shape){4, {taps, shape.inputs, groups, outputs}};
    scale = p.transposed ? WEFT_EMIT(node, "Transpose", scale,
                                     weft_literal_ints(node, (int64_t[]){3, 2, 0, 1}, 4))
                         : add_reshape(node, scale, &(weft_shape){2, {groups, outputs}});
  }
  return add_reshape(node, WEFT_EMIT(node, "Mul", add_reshape(node, filter, &view_shape), scale),
                     &filter->shape);
}

static void offer_conv(weft_node *node) {
  offer_native_convolutions(node);
  offer_onednn_convolutions(node);
}

static void offer_filter_gradient(weft_node *node) {
  offer_filter_gradients(node, describe_conv(node));
}

// Each direction is bilinear, so its gradients are the other two directions.
static weft_value *emit_conv_gradient(weft_node *node, int input, weft_value *const *gradients) {
  static const char *const names[][3] = {
      {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"},
      {"Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2"},
      {"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput",
       "DepthwiseConv2dNativeBackpropFilter"}};
  const conv_variant *variant = get_variant(node);
  const char *const *ops = names[variant->is_depthwise ? 2 : variant->rank - 4];
  weft_value *image = variant->direction == BACKWARD_DATA ? gradients[0] : node->inputs[0];
  weft_value *filter = variant->direction == BACKWARD_WEIGHTS ? gradients[0] : node->inputs[FILTER];
  weft_value *result = variant->direction == FORWARD ? gradients[0] : node->inputs[2];
  if (input == 2) return WEFT_EMIT(node, ops[FORWARD], image, filter);
  weft_value *sizes = add_shape_literal(node, &node->inputs[input]->shape);
  return input == FILTER ? WEFT_EMIT(node, ops[BACKWARD_WEIGHTS], image, sizes, result)
                         : WEFT_EMIT(node, ops[BACKWARD_DATA], sizes, filter, result);
}

static const weft_attr_spec attrs[] = {
    WINDOW_ATTRS,
    {"filter_format", WEFT_ATTR_ENUM,
     .enum_names = (const char *const[]){"HWIO", "OIHW", "DHWIO", "OIDHW", nullptr}},
    {"use_cudnn_on_gpu", WEFT_ATTR_BOOL},  // accepted from TensorFlow and ignored
    {0}};

#define CONV(signature, ...)                                                                       \
  signature, attrs, &(const conv_variant){{describe_conv}, __VA_ARGS__}, WEFT_ROLE_CONV_OR_MATMUL, \
      .prefers_blocked_layout = true, .infer = infer_conv, .lower = lower_empty_contraction,       \
      .offer = offer_conv, .axis = get_conv_channel_axis, .scale_filter = scale_conv_filter,       \
      .gradient = emit_conv_gradient
#define FILTER_GRADIENT(rank, is_depthwise)                                                   \
  "fkf", attrs, &(const conv_variant){{describe_conv}, rank, is_depthwise, BACKWARD_WEIGHTS}, \
      .infer = infer_conv, .lower = lower_empty_contraction, .gradient = emit_conv_gradient,  \
      .role = WEFT_ROLE_FILTER_GRADIENT, .offer = offer_filter_gradient,                      \
      .axis = get_conv_channel_axis

const weft_op conv_ops[] = {
    {"Conv2D", CONV("ff", 4), .absorb_pad = window_absorb_pad},
    {"Conv3D", CONV("ff", 5), .absorb_pad = window_absorb_pad},
    {"DepthwiseConv2dNative", CONV("ff", 4, true), .absorb_pad = window_absorb_pad},
    {"Conv2DBackpropInput", CONV("kff", 4, false, BACKWARD_DATA)},
    {"Conv3DBackpropInputV2", CONV("kff", 5, false, BACKWARD_DATA)},
    {"DepthwiseConv2dNativeBackpropInput", CONV("kff", 4, true, BACKWARD_DATA)},
    {"Conv2DBackpropFilter", FILTER_GRADIENT(4, false)},
    {"Conv3DBackpropFilterV2", FILTER_GRADIENT(5, false)},
    {"DepthwiseConv2dNativeBackpropFilter", FILTER_GRADIENT(4, true)},
    {0},
};
