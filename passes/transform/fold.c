// Folds a constant per-channel scale and shift, such as a batch norm, into the filter and bias of
// the preceding convolution or matmul. The pass only adds constant nodes, which are computed at
// load; it reads no weights.
//
//   c = Conv2D(x, w)                  f = Mul(w, scale)                  at load
//   n = Normalize(c, mean,      ->    b = Sub(offset, Mul(mean, scale))  at load
//                 scale, offset)      c = Conv2D+bias(x, f, b)
#include "passes/passes.h"

static bool are_other_inputs_constant(const weft_node *consumer, const weft_value *x) {
  for (int i = 0; i < consumer->input_count; i++)
    if (consumer->inputs[i] != x && !consumer->inputs[i]->node->is_constant) return false;
  return true;
}

static bool reject_fold(weft_node *node, const weft_node *consumer, const char *reason) {
  weft_note(node, "'%s' is not folded into the weights: %s", consumer->name, reason);
  return false;
}

static weft_node *find_constant_affine_consumer(const weft_value *value) {
  for (int r = 0; r < value->consumer_count; r++)
    if (value->consumers[r]->op->as_affine && are_other_inputs_constant(value->consumers[r], value))
      return value->consumers[r];
  return nullptr;
}

static bool fold_consumer(weft_node *node) {
  weft_value *output = node->outputs[0];
  weft_node *consumer = find_constant_affine_consumer(output);
  weft_affine affine;
  if (!consumer) return false;
  if (!weft_sole_reader(output))
    return reject_fold(node, consumer, "the intermediate result has other uses");
  if (!consumer->op->as_affine(consumer, output, node->op->axis(node), &affine))
    return reject_fold(node, consumer, "not a per-channel scale or shift");
  if (affine.scale && !node->inputs[1]->node->is_constant)
    return reject_fold(node, consumer, "the weights are not constant");

  weft_value *bias = node->fused.bias ? node->inputs[node->fused.bias] : nullptr;
  if (affine.scale) {
    weft_set_input(node, 1, node->op->scale_filter(node, affine.scale));
    if (bias) bias = WEFT_EMIT(node, "Mul", bias, affine.scale);
  }
  if (affine.shift) bias = bias ? WEFT_EMIT(node, "AddV2", bias, affine.shift) : affine.shift;
  if (bias && !node->fused.bias) node->fused.bias = node->input_count;
  if (bias) weft_set_input(node, node->fused.bias, bias);
  weft_note(node, "'%s' is folded into the weights", consumer->name);
  weft_bypass(consumer, output);
  return true;
}

static bool run_fold_pass(weft_graph *graph) {
  int count = graph->node_count;
  for (int i = 0; i < count; i++) {
    weft_node *node = graph->nodes[i];
    if (weft_has_role(node, WEFT_ROLE_IDENTITY)) weft_bypass(node, node->inputs[0]);
  }
  for (int i = 0; i < count; i++) {
    weft_node *node = graph->nodes[i];
    if (!weft_has_role(node, WEFT_ROLE_CONV_OR_MATMUL) || node->is_constant ||
        node->fused.residual || node->fused.activation)
      continue;
    while (fold_consumer(node)) continue;
  }
  return true;
}

const weft_pass fold_pass = {"fold", WEFT_STAGE_EXPANDED, WEFT_STAGE_EXPANDED, run_fold_pass,
                             "folds constant scales and shifts into filters and biases"};
