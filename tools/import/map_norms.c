// ONNX's reductions, and the normalizations that are built on them.
#include "tools/import/importer.h"

static unsigned axes_from(int first, int rank) { return (1U << rank) - (1U << first); }

// ---- Reductions ----

// Each axis in turn, as one window of a pool. It keeps the axes.
static value *largest(importer *self, value *x, unsigned axes) {
  for (int axis = 0; axis < x->shape.rank; axis++) {
    shape to = x->shape;
    if (!(axes >> axis & 1)) continue;
    int64_t width = known(self, to.dims[axis]);
    if (width == 0) refuse(self, "an empty axis has no largest element");
    shape rows = {4, {span(&to, 0, axis), FIXED(1), FIXED(width), span(&to, axis + 1, to.rank)}};
    x = with_shape(self, x, &rows);
    to.dims[axis] = rows.dims[2] = FIXED(1);
    x = EMIT(self, "MaxPool", &rows, x);
    set_ints(self, x, "ksize", (int64_t[]){1, width}, 2);
    set_word(self, x, "padding", "VALID");
    x = with_shape(self, x, &to);
  }
  return x;
}

static value *without_axes(importer *self, value *x, unsigned axes) {
  shape to = {};
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (!(axes >> axis & 1)) add_axis(self, &to, x->shape.dims[axis]);
  return with_shape(self, x, &to);
}

static value *product_of_list(importer *self, value *list) {
  value *product = scalar(self, list->type, 1);
  if (!list->data || list->shape.rank != 1) refuse(self, "it is supported only on shapes");
  for (int64_t i = 0; i < count_of(list); i++)
    product = binary(self, "Mul", product, sliced(self, list, 0, i, 1));
  return raised(self, product, 1);
}

static value *map_reduction(importer *self, const char *kind) {
  value *x = input(self, 0), *list = int_argument(self, "axes", 1);
  bool none_means_none = int_attribute(self, "noop_with_empty_axes", 0);
  bool keeps = int_attribute(self, "keepdims", 1), has_axes = list && count_of(list);
  int named[WEFT_MAX_RANK],
      count = read_axes(self, has_axes ? list : nullptr, x->shape.rank, named);
  unsigned axes = 0;
  for (int i = 0; i < count && (has_axes || !none_means_none); i++) axes |= 1U << named[i];
  if (strcmp(kind, "Mean") == 0 || strcmp(kind, "Sum") == 0)
    return reduced(self, kind, x, axes, keeps);
  if (strcmp(kind, "EuclideanNorm") == 0)
    return axes ? reduced(self, kind, x, axes, keeps) : unary(self, "Abs", x);
  if (strcmp(kind, "Max") == 0)
    x = largest(self, float_input(self, 0, 0), axes);
  else if (axes)
    x = product_of_list(self, x);
  return keeps ? x : without_axes(self, x, axes);
}

static value *map_global_pool(importer *self, const char *op) {
  value *x = float_input(self, 0, 3);
  unsigned space = axes_from(2, x->shape.rank);
  return op ? reduced(self, op, x, space, true) : largest(self, x, space);
}

static value *map_arg_max(importer *self, const char *op) {
  value *x = float_input(self, 0, 1);
  int axis = axis_among(self, int_attribute(self, "axis", 0), x->shape.rank);
  expect_attribute(self, "select_last_index", 0);
  shape kept = x->shape, to = {};
  kept.dims[axis] = FIXED(1);
  for (int a = 0; a < kept.rank; a++)
    if (a != axis) add_axis(self, &to, kept.dims[a]);
  value *node = EMIT(self, op, &to, x, scalar(self, INT64, axis));
  node->type = INT64;
  return int_attribute(self, "keepdims", 1) ? with_shape(self, node, &kept) : node;
}

// With the axes from `first` on as one.
static value *as_rows(importer *self, value *x, int first) {
  shape to = x->shape;
  to.dims[first] = span(&to, first, to.rank);
  to.rank = first + 1;
  return with_shape(self, x, &to);
}

// Before opset 13 it worked over all the axes from `axis` on.
static value *map_softmax(importer *self, const char *op) {
  value *whole = float_input(self, 0, 1);
  int axis =
      axis_among(self, int_attribute(self, "axis", self->opset < 13 ? 1 : -1), whole->shape.rank);
  value *x = self->opset < 13 ? as_rows(self, whole, axis) : whole;
  int last = x->shape.rank - 1;
  if (strcmp(op, "LogSoftmax") == 0) {
    x = EMIT(self, op, &x->shape, x);
    if (axis != last) set_word(self, x, "axis", formatted(self, "%d", axis));
  } else {
    x = axis_moved(self, x, axis, last);
    x = axis_moved(self, EMIT(self, op, &x->shape, x), last, axis);
  }
  return with_shape(self, x, &whole->shape);
}

// ---- Normalizations ----

static float read_epsilon(importer *self) { return float_attribute(self, "epsilon", 1e-5F); }

static value *map_batch_norm(importer *self, const char *op) {
  value *in[5];
  for (int i = 0; i < 5; i++) in[i] = float_input(self, i, i ? 1 : 2);
  expect_attribute(self, "training_mode", 0);
  expect_attribute(self, "spatial", 1);
  float_attribute(self, "momentum", 0);  // only training has a use for it
  if (wants_output(self, 1)) refuse(self, "the outputs of training mode are not supported");
  bool is_signal = in[0]->shape.rank == 3;
  if (is_signal) in[0] = widened(self, in[0]);
  value *node = emit(self, op, &in[0]->shape, in, 5);
  set_word(self, node, "epsilon", float_text(self, read_epsilon(self)));
  set_word(self, node, "is_training", "false");
  set_word(self, node, "data_format", "NCHW");
  return is_signal ? narrowed(self, node) : node;
}

typedef struct {
  value *mean, *centred, *scale;
} moments;

static moments moments_of(importer *self, value *x, unsigned axes) {
  value *mean = reduced(self, "Mean", x, axes, true), *centred = binary(self, "Sub", x, mean);
  value *variance = reduced(self, "Mean", binary(self, "Mul", centred, centred), axes, true);
  value *widened_variance = with_scalar(self, "AddV2", variance, read_epsilon(self));
  return (moments){mean, centred, unary(self, "Rsqrt", widened_variance)};
}

// A vector as it lines up with axis 1.
static value *per_channel(importer *self, size_t index, const value *x) {
  shape along = {x->shape.rank - 1, {x->shape.dims[1]}};
  for (int axis = 1; axis < along.rank; axis++) along.dims[axis] = FIXED(1);
  return with_shape(self, float_input(self, index, 1), &along);
}

static value *map_instance_norm(importer *self, const char *) {
  value *x = float_input(self, 0, 3);
  moments m = moments_of(self, x, axes_from(2, x->shape.rank));
  value *scale = binary(self, "Mul", m.scale, per_channel(self, 1, x));
  return binary(self, "AddV2", binary(self, "Mul", m.centred, scale), per_channel(self, 2, x));
}

static value *map_group_norm(importer *self, const char *) {
  value *x = float_input(self, 0, 2);
  expect_attribute(self, "stash_type", FLOAT);
  int64_t groups = int_attribute(self, "num_groups", 0), channels = known(self, x->shape.dims[1]);
  if (groups < 1 || channels % groups) refuse(self, "num_groups must divide the channels");
  size width = span(&x->shape, 1, x->shape.rank);
  shape rows = {3, {x->shape.dims[0], FIXED(groups), FIXED(known(self, width) / groups)}};
  value *y = layer_normalized(self, with_shape(self, x, &rows), read_epsilon(self));
  y = binary(self, "Mul", with_shape(self, y, &x->shape), per_channel(self, 1, x));
  return binary(self, "AddV2", y, per_channel(self, 2, x));
}

static value *map_layer_norm(importer *self, const char *) {
  value *x = float_input(self, 0, 1);
  int axis = axis_among(self, int_attribute(self, "axis", -1), x->shape.rank);
  expect_attribute(self, "stash_type", FLOAT);
  if (wants_output(self, 1) || wants_output(self, 2)) {
    moments m = moments_of(self, x, axes_from(axis, x->shape.rank));
    give(self, 1, m.mean);
    give(self, 2, m.scale);
  }
  value *rows = raised(self, as_rows(self, x, axis), (int)most(axis + 1, 2));
  value *y = with_shape(self, layer_normalized(self, rows, read_epsilon(self)), &x->shape);
  y = binary(self, "Mul", y, input(self, 1));
  return optional_input(self, 2) ? binary(self, "AddV2", y, input(self, 2)) : y;
}

static value *map_lrn(importer *self, const char *op) {
  value *x = float_input(self, 0, 2);
  int last = x->shape.rank - 1;
  int64_t width = int_attribute(self, "size", 0);
  if (width < 1 || width % 2 == 0)
    refuse(self, "the attribute size=%" PRId64 " is not supported", width);
  x = axis_moved(self, x, 1, last);
  value *node = EMIT(self, op, &x->shape, x);
  set_word(self, node, "depth_radius", formatted(self, "%" PRId64, width / 2));
  set_word(self, node, "bias", float_text(self, float_attribute(self, "bias", 1)));
  set_word(self, node, "alpha",
           float_text(self, float_attribute(self, "alpha", 1e-4F) / (float)width));
  set_word(self, node, "beta", float_text(self, float_attribute(self, "beta", 0.75F)));
  return axis_moved(self, node, last, 1);
}

const mapping norm_mappings[] = {
    {"ArgMax", map_arg_max, "ArgMax"},
    {"BatchNormalization", map_batch_norm, "FusedBatchNormV3"},
    {"GlobalAveragePool", map_global_pool, "Mean"},
    {"GlobalMaxPool", map_global_pool},
    {"GroupNormalization", map_group_norm},
    {"InstanceNormalization", map_instance_norm},
    {"LRN", map_lrn, "LRN"},
    {"LayerNormalization", map_layer_norm},
    {"LogSoftmax", map_softmax, "LogSoftmax"},
    {"ReduceL2", map_reduction, "EuclideanNorm"},
    {"ReduceMax", map_reduction, "Max"},
    {"ReduceMean", map_reduction, "Mean"},
    {"ReduceProd", map_reduction, "Prod"},
    {"ReduceSum", map_reduction, "Sum"},
    {"Softmax", map_softmax, "Softmax"},
    {0},
};
