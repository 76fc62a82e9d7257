// Reference implementations of pooling, convolution, matrix multiplication and resizing.
#include "tests/reference/graph/op.h"

// ---- A window that slides along every axis ----

typedef struct {
  weft_shape in, out, taps;
  int64_t strides[WEFT_MAX_RANK], dilations[WEFT_MAX_RANK], pad_before[WEFT_MAX_RANK];
} sliding_window;

// Returns the index of `axis` among the spatial axes, or -1 for the batch and channel axes.
static int get_spatial_index(const op_call *self, int rank, int axis) {
  int channels = get_reference_channel_axis(self, rank);
  return axis == 0 || axis == channels ? -1 : axis - 1 - (channels == 1);
}

// An attribute may have one number, or one for each spatial axis, or one for each axis.
static int64_t get_axis_attr(const op_call *self, const char *name, int rank, int axis,
                             int64_t default_value) {
  const reference_tensor *attr = get_tensor_attr(self, name);
  int spatial = get_spatial_index(self, rank, axis);
  if (attr && attr->count == rank) return (int64_t)attr->values[axis];
  return attr && spatial >= 0 ? (int64_t)attr->values[spatial % attr->count] : default_value;
}

static sliding_window create_sliding_window(const op_call *self, weft_shape in, weft_shape taps) {
  sliding_window s = {in, in, taps};
  const reference_tensor *paddings = get_tensor_attr(self, "explicit_paddings");
  for (int64_t axis = 0; axis < in.rank; axis++) {
    int64_t stride = s.strides[axis] = get_axis_attr(self, "strides", in.rank, (int)axis, 1);
    s.dilations[axis] = get_axis_attr(self, "dilations", in.rank, (int)axis, 1);
    int64_t size = in.dims[axis], extent = (taps.dims[axis] - 1) * s.dilations[axis] + 1;
    int64_t pad_before = get_axis_attr(self, "padding", in.rank, (int)axis, 0),
            pad_after = pad_before;
    if (paddings) {
      pad_before = (int64_t)paddings->values[2 * axis];
      pad_after = (int64_t)paddings->values[2 * axis + 1];
    } else if (has_attr_value(self, "padding", "SAME")) {
      int64_t total = max64(0, (divide_round_up(size, stride) - 1) * stride + extent - size);
      pad_before = total / 2;
      pad_after = total - pad_before;
    }
    s.pad_before[axis] = pad_before;
    s.out.dims[axis] = (size + pad_before + pad_after - extent + stride) / stride;
  }
  return s;
}

// Returns the index of the input element that `tap` of `output` reads, or -1 for padding.
static int64_t get_tap_input_index(const sliding_window *s, tensor_coordinates output,
                                   int64_t tap) {
  tensor_coordinates offset = unravel_index(&s->taps, tap), input = {};
  for (int axis = 0; axis < s->in.rank; axis++) {
    input.indices[axis] = output.indices[axis] * s->strides[axis] +
                          offset.indices[axis] * s->dilations[axis] - s->pad_before[axis];
    if (input.indices[axis] < 0 || input.indices[axis] >= s->in.dims[axis]) return -1;
  }
  return ravel_index(&s->in, input);
}

// ---- Pools ----

static sliding_window create_pool_window(const op_call *self) {
  weft_shape in = self->inputs[0]->shape, taps = {in.rank};
  for (int axis = 0; axis < in.rank; axis++)
    taps.dims[axis] = get_axis_attr(self, "ksize", in.rank, axis, 1);
  return create_sliding_window(self, in, taps);
}

static void evaluate_max_pool(op_call *self) {
  sliding_window s = create_pool_window(self);
  reference_tensor *x = self->inputs[0], *y = create_output(self, 0, s.out);
  for (int64_t i = 0, taps = weft_shape_count(&s.taps); i < y->count; i++) {
    tensor_coordinates coordinates = unravel_index(&s.out, i);
    int64_t argmax = -1;
    for (int64_t tap = 0; tap < taps && (argmax < 0 || !isnan(x->values[argmax])); tap++) {
      int64_t input_index = get_tap_input_index(&s, coordinates, tap);
      if (input_index >= 0 && (argmax < 0 || !(x->values[input_index] <= x->values[argmax])))
        argmax = input_index;
    }
    add_term(y, i, x, argmax, 1);
  }
}

static void evaluate_average_pool(op_call *self) {
  sliding_window s = create_pool_window(self);
  reference_tensor *y = create_output(self, 0, s.out);
  int64_t taps = weft_shape_count(&s.taps);
  int64_t *sources = arena_allocate(self->memory, taps, sizeof *sources);
  for (int64_t i = 0; i < y->count; i++) {
    tensor_coordinates coordinates = unravel_index(&s.out, i);
    int count = 0;
    for (int64_t tap = 0; tap < taps; tap++)
      if ((sources[count] = get_tap_input_index(&s, coordinates, tap)) >= 0) count++;
    for (int k = 0; k < count; k++) add_term(y, i, self->inputs[0], sources[k], 1.0 / count);
  }
}

static void evaluate_max_pool_gradient(op_call *self) {
  differentiate_op(self, evaluate_max_pool, (reference_tensor *[]){self->inputs[0], nullptr},
                   self->inputs[2]);
}

static void evaluate_average_pool_gradient(op_call *self) {
  reference_tensor *dummy_input =
      reference_create_tensor(self->memory, convert_to_shape(self->inputs[0]));
  differentiate_op(self, evaluate_average_pool, (reference_tensor *[]){dummy_input, nullptr},
                   self->inputs[1]);
}

// ---- Convolutions ----

// Each multiply-add of a convolution involves one element of each of these tensors. The op and its
// two gradients take them as inputs in this order, and differ only in which one they compute.
typedef enum { IMAGE, FILTER, FEATURES, ROLE_COUNT } conv_role;

typedef struct {
  conv_role output_role;
  bool is_depthwise;
} conv_variant;

typedef struct {
  reference_tensor *tensors[ROLE_COUNT];
  conv_role output_role;
  int channels;
  int64_t inputs, outputs;  // the filter's input channels per group, and total output channels
  int64_t tap_stride, input_stride, output_stride;
  sliding_window window;  // over one channel of one image
} convolution;

static void read_filter(const op_call *self, convolution *c) {
  const weft_shape *filter = &c->tensors[FILTER]->shape;
  int rank = filter->rank;
  bool outputs_first = has_attr_value(self, "filter_format", "OIHW") ||
                       has_attr_value(self, "filter_format", "OIDHW");
  weft_shape plane = c->tensors[IMAGE]->shape, taps = {rank};
  plane.dims[0] = plane.dims[c->channels] = 1;
  for (int axis = 0; axis < rank; axis++) {
    int spatial = get_spatial_index(self, rank, axis);
    taps.dims[axis] = spatial < 0 ? 1 : filter->dims[spatial + 2 * outputs_first];
  }
  c->window = create_sliding_window(self, plane, taps);
  c->inputs = filter->dims[outputs_first ? 1 : rank - 2];
  c->outputs = filter->dims[outputs_first ? 0 : rank - 1];
  if (!outputs_first && ((const conv_variant *)self->op->variant)->is_depthwise) {
    c->outputs *= c->inputs;
    c->inputs = 1;
  }
  c->tap_stride = outputs_first ? 1 : c->inputs * c->outputs;
  c->input_stride = outputs_first ? weft_shape_count(&taps) : c->outputs;
  c->output_stride = outputs_first ? c->inputs * c->input_stride : 1;
}

static int64_t get_element_index(const convolution *c, conv_role role, int64_t image, int64_t pixel,
                                 int64_t channel) {
  const weft_shape *shape = &c->tensors[role]->shape;
  int64_t pixel_stride = c->channels == 1 ? 1 : shape->dims[c->channels];
  return image * get_axis_stride(shape, 0) + pixel * pixel_stride +
         channel * get_axis_stride(shape, c->channels);
}

static void multiply_pixels(const convolution *c, int64_t image, int64_t input_index,
                            int64_t output_index, int64_t tap) {
  int64_t groups = c->tensors[IMAGE]->shape.dims[c->channels] / c->inputs;
  int64_t strides[ROLE_COUNT] = {get_axis_stride(&c->tensors[IMAGE]->shape, c->channels),
                                 c->input_stride, 0};
  conv_role first = (c->output_role + 1) % ROLE_COUNT, second = (c->output_role + 2) % ROLE_COUNT;
  reference_tensor y = *c->tensors[c->output_role], a = *c->tensors[first], b = *c->tensors[second];
  for (int64_t output = 0; output < c->outputs; output++) {
    int64_t group = output / (c->outputs / groups);
    int64_t starts[ROLE_COUNT] = {
        get_element_index(c, IMAGE, image, input_index, group * c->inputs),
        tap * c->tap_stride + output * c->output_stride,
        get_element_index(c, FEATURES, image, output_index, output)};
    for (int64_t i = 0; i < c->inputs; i++) {
      int64_t index = starts[c->output_role] + i * strides[c->output_role];
      int64_t index_a = starts[first] + i * strides[first],
              index_b = starts[second] + i * strides[second];
      add_term(&y, index, &a, index_a, b.values[index_b]);
      backpropagate(&y, index, &b, index_b, a.values[index_a]);
    }
  }
}

static void evaluate_convolution(op_call *self) {
  conv_role output_role = ((const conv_variant *)self->op->variant)->output_role;
  convolution c = {{self->inputs[IMAGE], self->inputs[FILTER], self->inputs[FEATURES]},
                   output_role};
  if (output_role != FEATURES)
    c.tensors[output_role] = create_output(self, 0, convert_to_shape(self->inputs[output_role]));
  const weft_shape *image = &c.tensors[IMAGE]->shape;
  c.channels = get_reference_channel_axis(self, image->rank);
  read_filter(self, &c);
  weft_shape features = c.window.out;
  features.dims[0] = image->dims[0];
  features.dims[c.channels] = c.outputs;
  if (output_role == FEATURES) c.tensors[output_role] = create_output(self, 0, features);
  for (int64_t output_index = 0; output_index < weft_shape_count(&c.window.out); output_index++) {
    for (int64_t tap = 0; tap < weft_shape_count(&c.window.taps); tap++) {
      int64_t input_index =
          get_tap_input_index(&c.window, unravel_index(&c.window.out, output_index), tap);
      for (int64_t n = 0; input_index >= 0 && n < image->dims[0]; n++)
        multiply_pixels(&c, n, input_index, output_index, tap);
    }
  }
}

// A batch of matrices, optionally transposed.
typedef struct {
  weft_shape batch;
  int64_t rows, columns, row_stride, column_stride;
} matrix_batch;

static matrix_batch create_matrix_batch(const reference_tensor *x, bool is_transposed) {
  weft_shape batch = x->shape;
  batch.rank -= 2;
  int64_t rows = batch.dims[batch.rank], columns = batch.dims[batch.rank + 1];
  return is_transposed ? (matrix_batch){batch, columns, rows, 1, columns}
                       : (matrix_batch){batch, rows, columns, columns, 1};
}

static void evaluate_matmul(op_call *self) {
  reference_tensor *a = self->inputs[0], *b = self->inputs[1];
  matrix_batch left = create_matrix_batch(
      a, has_attr_value(self, "transpose_a", "true") || has_attr_value(self, "adj_x", "true"));
  matrix_batch right = create_matrix_batch(
      b, has_attr_value(self, "transpose_b", "true") || has_attr_value(self, "adj_y", "true"));
  weft_shape batch = broadcast_shapes(&left.batch, &right.batch), shape = batch;
  shape.dims[shape.rank++] = left.rows;
  shape.dims[shape.rank++] = right.columns;
  reference_tensor *y = create_output(self, 0, shape);
  for (int64_t i = 0; i < y->count; i++) {
    int64_t matrix = i / right.columns / left.rows;
    int64_t index_a = get_broadcast_index(&left.batch, &batch, matrix) * left.rows * left.columns +
                      i / right.columns % left.rows * left.row_stride;
    int64_t index_b =
        get_broadcast_index(&right.batch, &batch, matrix) * right.rows * right.columns +
        i % right.columns * right.column_stride;
    for (int64_t k = 0; k < left.columns;
         k++, index_a += left.column_stride, index_b += right.row_stride) {
      add_term(y, i, a, index_a, b->values[index_b]);
      backpropagate(y, i, b, index_b, a->values[index_a]);
    }
  }
}

// ---- Resizing ----

typedef struct {
  int64_t low, high;
  double fraction;  // the interpolation weight of `high`
} source_interval;

// TensorFlow computes the source position in float32, which determines the nearest pixel at a tie.
static source_interval get_source_interval(const op_call *self, int64_t in, int64_t out,
                                           int64_t index) {
  bool aligns_corners = has_attr_value(self, "align_corners", "true");
  float half = has_attr_value(self, "half_pixel_centers", "true") ? 0.5F : 0;
  float scale =
      aligns_corners && out > 1 ? (float)(in - 1) / (float)(out - 1) : (float)in / (float)out;
  float source_position = ((float)index + half) * scale;
  if (!self->op->variant) {
    int64_t nearest = min64(
        (int64_t)(aligns_corners ? roundf(source_position) : floorf(source_position)), in - 1);
    return (source_interval){nearest, nearest};
  }
  source_position -= half;
  return (source_interval){max64((int64_t)floorf(source_position), 0),
                           min64((int64_t)ceilf(source_position), in - 1),
                           source_position - floorf(source_position)};
}

static void evaluate_resize(op_call *self) {
  reference_tensor *x = self->inputs[0];
  weft_shape shape = x->shape, size = convert_to_shape(self->inputs[1]);
  int rows = get_reference_channel_axis(self, shape.rank) == 1 ? 2 : 1;
  memcpy(shape.dims + rows, size.dims, 2 * sizeof *size.dims);
  reference_tensor *y = create_output(self, 0, shape);
  for (int64_t i = 0; i < y->count; i++) {
    tensor_coordinates coordinates = unravel_index(&shape, i);
    source_interval intervals[2];
    for (int k = 0; k < 2; k++)
      intervals[k] = get_source_interval(self, x->shape.dims[rows + k], size.dims[k],
                                         coordinates.indices[rows + k]);
    for (int corner = 0; corner < 4; corner++) {
      double weight = 1;
      for (int k = 0; k < 2; k++) {
        bool high = corner >> k & 1;
        coordinates.indices[rows + k] = high ? intervals[k].high : intervals[k].low;
        weight *= high ? intervals[k].fraction : 1 - intervals[k].fraction;
      }
      add_term(y, i, x, ravel_index(&x->shape, coordinates), weight);
    }
  }
}

#define CONV(...) \
  evaluate_convolution, ROUNDING_LARGE, &(const conv_variant) { __VA_ARGS__ }

const reference_op reference_window_ops[] = {
    {"MaxPool", evaluate_max_pool, ROUNDING_NONE},
    {"MaxPool3D", evaluate_max_pool, ROUNDING_NONE},
    {"AvgPool", evaluate_average_pool},
    {"AvgPool3D", evaluate_average_pool},
    {"MaxPoolGrad", evaluate_max_pool_gradient},
    {"MaxPool3DGrad", evaluate_max_pool_gradient},
    {"AvgPoolGrad", evaluate_average_pool_gradient},
    {"AvgPool3DGrad", evaluate_average_pool_gradient},
    {"Conv2D", CONV(FEATURES)},
    {"Conv3D", CONV(FEATURES)},
    {"DepthwiseConv2dNative", CONV(FEATURES, true)},
    {"Conv2DBackpropInput", CONV(IMAGE)},
    {"Conv3DBackpropInputV2", CONV(IMAGE)},
    {"DepthwiseConv2dNativeBackpropInput", CONV(IMAGE, true)},
    {"Conv2DBackpropFilter", CONV(FILTER)},
    {"Conv3DBackpropFilterV2", CONV(FILTER)},
    {"DepthwiseConv2dNativeBackpropFilter", CONV(FILTER, true)},
    {"MatMul", evaluate_matmul},
    {"BatchMatMulV2", evaluate_matmul},
    {"ResizeNearestNeighbor", evaluate_resize, ROUNDING_NONE},
    {"ResizeBilinear", evaluate_resize, .variant = "interpolates"},
    {0},
};
