// BatchMatMulV2: [..., m, k] x [..., k, n] -> [..., m, n], with broadcast batch axes.
#include "ops/matmul/batch_matmul.h"

#include "ops/conv/candidates.h"
#include "ops/elementwise/elementwise.h"

static bool infer_batch_matmul(weft_node *node) {
  const weft_value *a = node->inputs[0], *b = node->inputs[1];
  if (a->shape.rank < 2 || b->shape.rank < 2 ||
      get_matrix_dim(node, 0, 1) != get_matrix_dim(node, 1, 0)) {
    return weft_node_fail(node,
                          "BatchMatMulV2 expects operands of rank 2 or higher with equal inner "
                          "dimensions, got '%s' of shape %s and '%s' of shape %s",
                          weft_get_value_name(a), FORMAT_SHAPE(a), weft_get_value_name(b),
                          FORMAT_SHAPE(b));
  }
  if (!infer_broadcast(node, 2)) return false;
  weft_shape *out = &node->outputs[0]->shape;
  for (int i = 0; i < 2; i++) out->dims[out->rank - 2 + i] = get_matrix_dim(node, i, i);
  return true;
}

// Multiplies the output gradient by the other operand, in the order and with the transpositions
// that give the shape of `input`.
static weft_value *emit_batch_matmul_gradient(weft_node *node, int input,
                                              weft_value *const *gradients) {
  bool is_transposed = is_adjoint(node, input), is_other_first = input != is_transposed;
  weft_value *other = node->inputs[!input];
  weft_node *matmul = is_other_first ? WEFT_BEGIN(node, "BatchMatMulV2", other, gradients[0])
                                     : WEFT_BEGIN(node, "BatchMatMulV2", gradients[0], other);
  weft_attr_of(matmul, is_other_first ? "adj_x" : "adj_y")->value =
      is_adjoint(node, !input) == is_transposed;
  weft_attr_of(matmul, is_other_first ? "adj_y" : "adj_x")->value = is_transposed;
  return add_sum_to_shape(node, weft_node_finish(matmul), &node->inputs[input]->shape);
}

const weft_op batch_matmul_ops[] = {
    {"BatchMatMulV2", "ff", ATTRS({"adj_x", WEFT_ATTR_BOOL}, {"adj_y", WEFT_ATTR_BOOL}),
     .infer = infer_batch_matmul, .lower = lower_empty_contraction,
     .gradient = emit_batch_matmul_gradient, .offer = offer_onednn_batch_matmul},
    {0},
};
