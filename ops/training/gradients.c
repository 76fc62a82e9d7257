// Gradients(y, x...): output i is d sum(y) / d x[i]. The gradients pass expands this op.
#include "ops/common/op.h"

static int count_gradient_outputs(const weft_node *node) {
  return (int)max64(node->input_count - 1, 1);
}

static bool infer_gradients(weft_node *node) {
  for (int i = 0; i < node->output_count; i++) node->outputs[i]->shape = node->inputs[i + 1]->shape;
  return true;
}

const weft_op gradient_ops[] = {
    {"Gradients", "ff+", .role = WEFT_ROLE_GRADIENTS, .count_outputs = count_gradient_outputs,
     .infer = infer_gradients},
    {0},
};
