// The operand shapes of BatchMatMulV2, for the kernels that implement it.
#pragma once

#include "ops/common/op.h"

// Returns adj_x for input 0 and adj_y for input 1.
static inline bool is_adjoint(const weft_node *node, int input) {
  return get_int_attr(node, input ? "adj_y" : "adj_x");
}

// Returns the row count (axis 0) or column count (axis 1) of `input`, after any transposition.
static inline int64_t get_matrix_dim(const weft_node *node, int input, int axis) {
  const weft_shape *shape = &node->inputs[input]->shape;
  return shape->dims[shape->rank - 2 + (axis != is_adjoint(node, input))];
}

// Offers oneDNN's matmul on row-major operands. Defined in ops/onednn/matmul.c.
void offer_onednn_batch_matmul(weft_node *node);
