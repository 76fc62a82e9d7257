// Slice, and Split, which is lowered to one Slice per output.
#include "ops/movement/copy.h"

static bool infer_slice(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape;
  weft_shape begin, size, *out = &node->outputs[0]->shape;
  if (!read_dims(node, node->inputs[1], &begin) || !read_dims(node, node->inputs[2], &size))
    return false;
  bool is_in_bounds = begin.rank == in->rank && size.rank == in->rank;
  for (int axis = 0; is_in_bounds && axis < in->rank; axis++) {
    int64_t available = begin.dims[axis] < 0 ? -1 : in->dims[axis] - begin.dims[axis];
    out->dims[out->rank++] = size.dims[axis] == -1 ? available : size.dims[axis];
    is_in_bounds = out->dims[axis] >= 0 && out->dims[axis] <= available;
  }
  return is_in_bounds ||
         weft_node_fail(node, "Slice with begin %s and size %s is out of bounds for shape %s",
                        format_shape(&begin).text, format_shape(&size).text, format_shape(in).text);
}

static weft_value *emit_slice_gradient(weft_node *node, int input, weft_value *const *gradients) {
  const weft_shape *in = &node->inputs[input]->shape;
  int64_t paddings[WEFT_MAX_RANK][2];
  for (int axis = 0; axis < in->rank; axis++) {
    paddings[axis][0] = weft_get_constant_int(node->inputs[1], axis);
    paddings[axis][1] = in->dims[axis] - paddings[axis][0] - node->outputs[0]->shape.dims[axis];
  }
  return WEFT_EMIT(node, "Pad", gradients[0],
                   weft_literal(node, WEFT_INT64, &(weft_shape){2, {in->rank, 2}}, paddings));
}

static void offer_slice(weft_node *node) {
  copy_region region = {.size = node->outputs[0]->shape};
  for (int axis = 0; axis < region.size.rank; axis++)
    region.from[axis] = weft_get_constant_int(node->inputs[1], axis);
  offer_copy(node, &region, 1, get_copy_layouts(node));
}

static int count_splits(const weft_node *node) { return (int)get_int_attr(node, "num_split"); }

static bool infer_split(weft_node *node) {
  weft_shape output_shape = node->inputs[1]->shape;
  int axis;
  if (!read_axis(node, node->inputs[0], output_shape.rank, &axis)) return false;
  if (output_shape.dims[axis] % node->output_count) {
    return weft_node_fail(node, "Split axis %d of shape %s is not divisible by num_split = %d",
                          axis, format_shape(&output_shape).text, node->output_count);
  }
  output_shape.dims[axis] /= node->output_count;
  for (int i = 0; i < node->output_count; i++) node->outputs[i]->shape = output_shape;
  return true;
}

static void lower_split(weft_node *node, weft_value **outputs) {
  const weft_shape *output_shape = &node->outputs[0]->shape;
  int64_t begin[WEFT_MAX_RANK] = {};
  int axis;
  read_axis(node, node->inputs[0], output_shape->rank, &axis);
  for (int i = 0; i < node->output_count; i++, begin[axis] += output_shape->dims[axis])
    outputs[i] = add_slice(node, node->inputs[1], begin, output_shape);
}

const weft_op slice_ops[] = {
    {"Slice", "tkk", .infer = infer_slice, .gradient = emit_slice_gradient, .offer = offer_slice},
    {"Split", "kt", ATTRS({"num_split", WEFT_ATTR_INT, true}), .count_outputs = count_splits,
     .infer = infer_split, .lower = lower_split},
    {0},
};
