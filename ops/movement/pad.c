// Pad: adds zeros before and after each axis.
#include "ops/movement/copy.h"

static bool infer_pad(weft_node *node) {
  weft_shape *out = &node->outputs[0]->shape;
  *out = node->inputs[0]->shape;
  if (!expect_shape(node, node->inputs[1], &(weft_shape){2, {out->rank, 2}})) return false;
  for (int i = 0; i < 2 * out->rank; i++) {
    int64_t amount = weft_get_constant_int(node->inputs[1], i);
    if (amount < 0 || amount > MAX_TENSOR_BYTES)
      return weft_node_fail(node,
                            "Pad paddings[%d][%d] = %" PRId64 " is out of range [0, %" PRId64 "]",
                            i / 2, i % 2, amount, (int64_t)MAX_TENSOR_BYTES);
    out->dims[i / 2] += amount;
  }
  return true;
}

static copy_region get_interior_region(const weft_node *node) {
  copy_region interior = {.size = node->inputs[0]->shape};
  for (int64_t axis = 0; axis < interior.size.rank; axis++)
    interior.to[axis] = weft_get_constant_int(node->inputs[1], 2 * axis);
  return interior;
}

static weft_value *emit_pad_gradient(weft_node *node, int input, weft_value *const *gradients) {
  copy_region interior = get_interior_region(node);
  return add_slice(node, gradients[0], interior.to, &node->inputs[input]->shape);
}

static void offer_pad(weft_node *node) {
  copy_region interior = get_interior_region(node);
  offer_copy(node, &interior, 1, get_copy_layouts(node));
}

const weft_op pad_ops[] = {
    {"Pad", "tk", .role = WEFT_ROLE_PAD, .infer = infer_pad, .gradient = emit_pad_gradient,
     .offer = offer_pad},
    {0},
};
