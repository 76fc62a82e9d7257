// Concat and ConcatV2: concatenate tensors along one axis.
#include "ops/movement/copy.h"

// The axis input precedes the tensors in Concat and follows them in ConcatV2.
static int get_first_tensor_index(const weft_node *node) { return node->op->signature[0] == 'k'; }

static bool infer_concat(weft_node *node) {
  weft_value *const *tensors = node->inputs + get_first_tensor_index(node);
  weft_shape *out = &node->outputs[0]->shape;
  *out = tensors[0]->shape;
  int axis, count = node->input_count - 1;
  if (!read_axis(node, node->inputs[get_first_tensor_index(node) ? 0 : count], out->rank, &axis))
    return false;
  for (int i = 1; i < count; i++) {
    weft_shape expected = *out;
    expected.dims[axis] = tensors[i]->shape.dims[axis];
    if (!expect_shape(node, tensors[i], &expected)) return false;
    out->dims[axis] += expected.dims[axis];
  }
  return true;
}

static void lower_concat(weft_node *node, weft_value **outputs) {
  weft_node *concat = weft_node_begin(node, "ConcatV2", node->inputs + 1, node->input_count - 1);
  weft_set_input(concat, concat->input_count, node->inputs[0]);
  outputs[0] = weft_node_finish(concat);
}

static int get_concat_axis(const weft_node *node) {
  int rank = node->outputs[0]->shape.rank;
  return (int)(weft_get_constant_int(node->inputs[node->input_count - 1], 0) + rank) % rank;
}

static weft_value *emit_concat_gradient(weft_node *node, int input, weft_value *const *gradients) {
  int64_t begin[WEFT_MAX_RANK] = {};
  int axis = get_concat_axis(node);
  for (int i = 0; i < input; i++) begin[axis] += node->inputs[i]->shape.dims[axis];
  return add_slice(node, gradients[0], begin, &node->inputs[input]->shape);
}

static void offer_concat(weft_node *node) {
  int count = node->input_count - 1, axis = get_concat_axis(node);
  copy_region *regions = weft_allocate(node->graph, count, sizeof *regions);
  for (int i = 0; i < count; i++) {
    regions[i] = (copy_region){i, node->inputs[i]->shape};
    if (i) regions[i].to[axis] = regions[i - 1].to[axis] + regions[i - 1].size.dims[axis];
  }
  int first_new = node->candidate_count;
  offer_copy(node, regions, count, get_copy_layouts(node));
  // Along the innermost axis, the producers can usually write directly into the output.
  for (int k = first_new; k < node->candidate_count; k++) {
    weft_layout layout = node->candidates[k]->outputs[0];
    if (layout.allows_pixel_stride && weft_get_inner_axis(layout, &node->outputs[0]->shape) == axis)
      node->candidates[k]->cycles /= 4;
  }
}

const weft_op concat_ops[] = {
    {"Concat", "kt+", .infer = infer_concat, .lower = lower_concat},
    {"ConcatV2", "t+k", .role = WEFT_ROLE_CONCAT, .infer = infer_concat,
     .gradient = emit_concat_gradient, .offer = offer_concat, .axis = get_concat_axis},
    {0},
};
