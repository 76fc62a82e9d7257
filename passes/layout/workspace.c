// Pairs a gradient op with the forward op that has the same tensors and attributes. The forward op
// saves intermediate results in a workspace, so the gradient need not recompute them. Inputs that
// the gradient no longer needs are replaced with an empty tensor.
//
//   y = MaxPool(x)                    y, argmax = MaxPool(x)
//   d = MaxPoolGrad(x, y, g)    ->    d = MaxPoolGrad([], [], g, argmax)
#include "passes/passes.h"
#include "runtime/support/machine.h"

static const char *get_unpaired_reason(const weft_node *gradient, const weft_node *forward) {
  const char *op = gradient->op->workspace_spec.forward;
  if (forward->op != weft_op_named(gradient->graph, op))
    return weft_format(gradient->graph, "is not a %s", op);
  if (forward->is_constant) return "is constant";
  if (forward->inputs[0] != gradient->inputs[gradient->op->workspace_spec.input])
    return "has a different input";
  return weft_attrs_equal(forward, gradient) ? nullptr : "has different attributes";
}

static void add_workspace(weft_node *gradient, weft_node *forward) {
  if (!forward->workspace) {
    forward->workspace = weft_add_output(forward);
    forward->workspace->is_workspace = true;
    forward->workspace->shape = forward->outputs[0]->shape;
    forward->workspace->dtype = gradient->op->workspace_spec.dtype(forward);
  }
  gradient->workspace = forward->workspace;
  weft_set_input(gradient, gradient->input_count, forward->workspace);
}

static void pair_with_forward(weft_node *gradient) {
  const weft_op *op = gradient->op;
  const weft_value *forward_output = gradient->inputs[op->workspace_spec.output];
  const char *reason = get_unpaired_reason(gradient, forward_output->node);
  if (reason) {
    weft_note(gradient, "has no workspace: '%s' %s", forward_output->node->name, reason);
    return;
  }
  // A workspace that is read in addition to the input saves computation but adds memory traffic, so
  // it must fit in the cache.
  if (op->workspace_spec.replaces_inputs ||
      (int64_t)weft_get_value_bytes(forward_output) <= gradient->graph->machine->l3_bytes / 4)
    add_workspace(gradient, forward_output->node);
  else
    weft_note(gradient,
              "has no workspace: at this size, a workspace costs memory and saves little time");
  weft_value *empty_tensor = weft_literal(gradient, WEFT_FLOAT32, &(weft_shape){1, {0}}, "");
  weft_set_input(gradient, op->workspace_spec.output, empty_tensor);
  if (op->workspace_spec.replaces_inputs)
    weft_set_input(gradient, op->workspace_spec.input, empty_tensor);
}

static bool run_workspace_pass(weft_graph *graph) {
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (node->op && node->op->workspace_spec.forward && !node->workspace) pair_with_forward(node);
  }
  return true;
}

const weft_pass workspace_pass = {"workspace", WEFT_STAGE_EXPANDED, WEFT_STAGE_EXPANDED,
                                  run_workspace_pass,
                                  "passes workspaces from forward ops to their gradients"};
