// The primitive ops that training-mode batch normalization and its gradient are lowered to.
#pragma once

#include "ops/common/op.h"
#include "ops/kernels/normalization/batch_norm.h"

// The variant of such an op: its operand shapes and its kernel.
typedef struct norm_variant norm_variant;
extern const norm_variant moments_variant, normalize_variant, sums_variant, input_gradient_variant;

#define NORM_OP(op_variant)                                                                      \
  .variant = &(op_variant), .prefers_blocked_layout = true, .count_outputs = count_norm_outputs, \
  .infer = infer_norm_op, .offer = offer_norm_op

// Returns the output count of the node's op.
int count_norm_outputs(const weft_node *node);
// Checks that input 0 is non-empty with rank >= 2 and that the other inputs match its shape or
// channel count, then sets the output shapes. Returns false after recording an error.
bool infer_norm_op(weft_node *node);
// Offers the "norm" kernel in each channel layout.
void offer_norm_op(weft_node *node);
// The gradient rule of NormalizeBatch. Returns nullptr for the statistics input, whose contribution
// is included in the gradient of x.
weft_value *emit_normalize_batch_gradient(weft_node *node, int input, weft_value *const *gradients);
