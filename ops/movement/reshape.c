// Ops that change only the shape and run as views of their input, and the Shape op.
#include "ops/common/op.h"

static void offer_view(weft_node *node, weft_layout layout) {
  weft_candidate *candidate = weft_add_candidate(node, &noop_kernel, "view");
  candidate->is_view = true;
  candidate->inputs[0] = candidate->outputs[0] = layout;
}

static void offer_reshape(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape;
  layout_list list = {1, {ROW_MAJOR}};
  if (shape_equal(in, &node->outputs[0]->shape)) list = get_producer_layouts(node, in->rank);
  for (int k = 0; k < list.count; k++) offer_view(node, list.layouts[k]);
}

static weft_value *emit_reshape_gradient(weft_node *node, int input, weft_value *const *gradients) {
  return add_reshape(node, gradients[0], &node->inputs[input]->shape);
}

static int64_t multiply_nonzero_dimensions(const weft_shape *shape) {
  int64_t result = 1;
  for (int axis = 0; axis < shape->rank; axis++) result *= max64(shape->dims[axis], 1);
  return result;
}

// As in TensorFlow, if the target shape contains a 0, a -1 is inferred from the nonzero dimensions:
// reshaping [0, 3, 4] to [0, -1] gives [0, 12].
static bool infer_reshape(weft_node *node) {
  weft_shape requested, *out = &node->outputs[0]->shape;
  if (!read_dims(node, node->inputs[1], &requested)) return false;
  *out = requested;
  int64_t count = count_elements(node->inputs[0]), *inferred_dim = nullptr;
  for (int axis = 0; axis < out->rank && !inferred_dim; axis++)
    if (out->dims[axis] == -1) *(inferred_dim = &out->dims[axis]) = 1;
  if (is_shape_within_limit(out, node->inputs[0]->dtype)) {
    if (inferred_dim && weft_shape_count(out) > 0)
      *inferred_dim = count / weft_shape_count(out);
    else if (inferred_dim)
      *inferred_dim =
          multiply_nonzero_dimensions(&node->inputs[0]->shape) / multiply_nonzero_dimensions(out);
    if (weft_shape_count(out) == count) return true;
  }
  return weft_node_fail(node, "cannot reshape '%s' of shape %s to %s",
                        weft_get_value_name(node->inputs[0]), FORMAT_SHAPE(node->inputs[0]),
                        format_shape(&requested).text);
}

static bool infer_squeeze(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape;
  const weft_attr *axes = weft_attr_of(node, "axis");
  bool is_squeezed[WEFT_MAX_RANK] = {};
  for (int i = 0, axis; i < axes->count; i++) {
    if (!check_axis(node, axes->ints[i], in->rank, &axis)) return false;
    if (in->dims[axis] != 1)
      return weft_node_fail(node, "Squeeze expects axis %d to have size 1, got shape %s", axis,
                            format_shape(in).text);
    is_squeezed[axis] = true;
  }
  weft_shape *out = &node->outputs[0]->shape;
  for (int axis = 0; axis < in->rank; axis++)
    if (axes->count ? !is_squeezed[axis] : in->dims[axis] != 1)
      out->dims[out->rank++] = in->dims[axis];
  return true;
}

static bool infer_expand_dims(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape;
  int new_axis;
  if (in->rank == WEFT_MAX_RANK)
    return weft_node_fail(node, "ExpandDims output rank %d exceeds the maximum of %d", in->rank + 1,
                          WEFT_MAX_RANK);
  if (!read_axis(node, node->inputs[1], in->rank + 1, &new_axis)) return false;
  weft_shape *out = &node->outputs[0]->shape;
  for (int axis = 0; axis <= in->rank; axis++)
    out->dims[out->rank++] = axis == new_axis ? 1 : in->dims[axis - (axis > new_axis)];
  return true;
}

static bool infer_shape(weft_node *node) {
  node->outputs[0]->dtype = get_int_attr(node, "out_type") ? WEFT_INT64 : WEFT_INT32;
  node->outputs[0]->shape = (weft_shape){1, {node->inputs[0]->shape.rank}};
  for (int axis = 0; !get_int_attr(node, "out_type") && axis < node->inputs[0]->shape.rank; axis++)
    if (node->inputs[0]->shape.dims[axis] > INT32_MAX)
      return weft_node_fail(node, "Shape cannot represent %s in int32; set out_type: int64",
                            FORMAT_SHAPE(node->inputs[0]));
  return true;
}

static void lower_shape(weft_node *node, weft_value **outputs) {
  const weft_shape *shape = &node->inputs[0]->shape;
  int32_t int32_dims[WEFT_MAX_RANK];
  for (int axis = 0; axis < shape->rank; axis++) int32_dims[axis] = (int32_t)shape->dims[axis];
  outputs[0] = get_int_attr(node, "out_type")
                   ? add_shape_literal(node, shape)
                   : weft_literal(node, WEFT_INT32, &outputs[0]->shape, int32_dims);
}

#define VIEW .gradient = emit_reshape_gradient, .offer = offer_reshape

const weft_op reshape_ops[] = {
    {"Identity", "t", .role = WEFT_ROLE_IDENTITY, .infer = infer_like_input, VIEW},
    {"Reshape", "tk", .infer = infer_reshape, VIEW},
    {"Squeeze", "t", ATTRS({"axis", WEFT_ATTR_INTS}), .infer = infer_squeeze, VIEW},
    {"ExpandDims", "tk", .infer = infer_expand_dims, VIEW},
    {"Shape", "t",
     ATTRS({"out_type", WEFT_ATTR_ENUM,
            .enum_names = (const char *const[]){"int32", "int64", nullptr}}),
     .infer = infer_shape, .lower = lower_shape},
    {0},
};
