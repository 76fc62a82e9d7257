// Shape checks and node constructors shared by the inference, lowering and gradient rules of ops.
#include "ops/common/op.h"

const char *const data_formats[] = {"NHWC", "NCHW", "NDHWC", "NCDHW", nullptr};

int get_channel_axis(const weft_node *node, int rank) {
  bool channels_first = get_int_attr(node, "data_format") % 2;
  return channels_first ? 1 : rank - 1;
}

bool infer_like_input(weft_node *node) {
  node->outputs[0]->shape = node->inputs[0]->shape;
  return true;
}

bool expect_rank(const weft_node *node, const weft_value *value, int rank) {
  return value->shape.rank == rank ||
         weft_node_fail(node, "%s expects '%s' to have rank %d, got shape %s", node->op->name,
                        weft_get_value_name(value), rank, FORMAT_SHAPE(value));
}

bool expect_min_rank(const weft_node *node, const weft_value *value, int rank) {
  return value->shape.rank >= rank ||
         weft_node_fail(node, "%s expects '%s' to have rank %d or higher, got shape %s",
                        node->op->name, weft_get_value_name(value), rank, FORMAT_SHAPE(value));
}

bool expect_shape(const weft_node *node, const weft_value *value, const weft_shape *shape) {
  return shape_equal(&value->shape, shape) ||
         weft_node_fail(node, "%s expects '%s' to have shape %s, got %s", node->op->name,
                        weft_get_value_name(value), format_shape(shape).text, FORMAT_SHAPE(value));
}

bool read_dims(const weft_node *node, const weft_value *list, weft_shape *out_shape) {
  if (list->shape.rank > 1 || count_elements(list) > WEFT_MAX_RANK) {
    return weft_node_fail(
        node, "%s expects '%s' to be a vector of at most %d integers, got shape %s", node->op->name,
        weft_get_value_name(list), WEFT_MAX_RANK, FORMAT_SHAPE(list));
  }
  *out_shape = (weft_shape){(int)count_elements(list)};
  for (int i = 0; i < out_shape->rank; i++) out_shape->dims[i] = weft_get_constant_int(list, i);
  return true;
}

bool check_axis(const weft_node *node, int64_t axis, int rank, int *out_axis) {
  *out_axis = (int)(axis < 0 ? axis + rank : axis);
  return (axis >= -rank && axis < rank) ||
         weft_node_fail(node, "%s axis %" PRId64 " is out of range [%d, %d)", node->op->name, axis,
                        -rank, rank);
}

bool read_axis(const weft_node *node, const weft_value *axis_value, int rank, int *out_axis) {
  *out_axis = 0;
  if (count_elements(axis_value) == 1)
    return check_axis(node, weft_get_constant_int(axis_value, 0), rank, out_axis);
  return weft_node_fail(node, "%s expects the axis to have one element, got shape %s",
                        node->op->name, FORMAT_SHAPE(axis_value));
}

weft_value *add_shape_literal(const weft_node *origin, const weft_shape *shape) {
  return weft_literal_ints(origin, shape->dims, shape->rank);
}

weft_value *add_reshape(const weft_node *origin, weft_value *value, const weft_shape *shape) {
  if (shape_equal(&value->shape, shape)) return value;
  return WEFT_EMIT(origin, "Reshape", value, add_shape_literal(origin, shape));
}

weft_value *add_slice(weft_node *node, weft_value *value, const int64_t *begin,
                      const weft_shape *size) {
  return WEFT_EMIT(node, "Slice", value, weft_literal_ints(node, begin, size->rank),
                   add_shape_literal(node, size));
}

weft_value *add_filled_tensor(const weft_node *origin, const weft_shape *shape, float value) {
  weft_value *scalar = weft_literal_float(origin, value);
  return WEFT_EMIT(origin, "BroadcastTo", scalar, add_shape_literal(origin, shape));
}

weft_value *add_sum_to_shape(const weft_node *origin, weft_value *value, const weft_shape *shape) {
  int64_t axes[WEFT_MAX_RANK];
  int count = 0, leading_axis_count = value->shape.rank - shape->rank;
  for (int axis = 0; axis < value->shape.rank; axis++)
    if (value->shape.dims[axis] !=
        (axis < leading_axis_count ? 1 : shape->dims[axis - leading_axis_count]))
      axes[count++] = axis;
  if (count) value = WEFT_EMIT(origin, "Sum", value, weft_literal_ints(origin, axes, count));
  return add_reshape(origin, value, shape);
}

weft_shape create_vector_shape(int rank, int axis, int64_t size) {
  weft_shape shape = {rank};
  for (int i = 0; i < rank; i++) shape.dims[i] = i == axis ? size : 1;
  return shape;
}
