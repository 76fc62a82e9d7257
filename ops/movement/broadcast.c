// BroadcastTo: repeats a tensor to a larger shape, by the NumPy broadcasting rules.
#include "ops/movement/copy.h"

static bool infer_broadcast_to(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape;
  weft_shape *out = &node->outputs[0]->shape;
  if (!read_dims(node, node->inputs[1], out)) return false;
  bool is_compatible = in->rank <= out->rank;
  for (int axis = 0; is_compatible && axis < in->rank; axis++)
    is_compatible = in->dims[axis] == 1 || in->dims[axis] == out->dims[axis + out->rank - in->rank];
  return is_compatible || weft_node_fail(node, "BroadcastTo cannot broadcast shape %s to %s",
                                         format_shape(in).text, format_shape(out).text);
}

static weft_value *emit_broadcast_gradient(weft_node *node, int input,
                                           weft_value *const *gradients) {
  return add_sum_to_shape(node, gradients[0], &node->inputs[input]->shape);
}

// The kernel can write any layout that a consumer needs, so offer those of both data formats.
static void offer_broadcast(weft_node *node) {
  const weft_shape *out = &node->outputs[0]->shape;
  tensor_strides source = get_broadcast_strides(&node->inputs[0]->shape, out->rank);
  copy_region region = {.size = *out, .row_major_source = GRAPH_COPY(node, source)};
  offer_copy(node, &region, 1, (layout_list){1, {ROW_MAJOR}});
  if (node->is_constant || node->outputs[0]->dtype != WEFT_FLOAT32 || out->rank < 4 ||
      out->rank > 5)
    return;
  offer_copy(node, &region, 1, get_channel_layouts(node, out, 1));
  offer_copy(node, &region, 1, get_channel_layouts(node, out, out->rank - 1));
}

const weft_op broadcast_ops[] = {
    {"BroadcastTo", "tk", .infer = infer_broadcast_to, .gradient = emit_broadcast_gradient,
     .offer = offer_broadcast},
    {0},
};
