// Validation and shape inference for the post-ops and workspaces that passes add. An op's `infer`
// callback handles only the op's own inputs and outputs.
#include <string.h>

#include "runtime/ir/graph.h"

static bool has_relu_mask(const weft_node *node) {
  return node->fused.activation && node->op->role == WEFT_ROLE_GRADIENT_REDUCTION;
}

static bool consumes_workspace(const weft_node *node) {
  return node->workspace && node->workspace->node != node;
}

// Returns the number of inputs that the op's signature covers.
static int count_own_inputs(const weft_node *node) {
  const char *signature = node->op->signature;
  return strchr(signature, '+') ? node->input_count : (int)strlen(signature);
}

static bool has_bias_gradient(const weft_node *node) {
  return weft_has_role(node, WEFT_ROLE_FILTER_GRADIENT) && node->output_count > 1;
}

bool node_is_fused(const weft_node *node) {
  return node->fused.bias || node->fused.residual || node->fused.activation ||
         has_bias_gradient(node);
}

const char *const *node_get_post_ops(const weft_node *node) {
  const char **names = weft_allocate(node->graph, 5, sizeof *names), **next = names;
  bool is_residual_first = node->fused.residual && node->fused.residual < node->fused.bias;
  if (is_residual_first) *next++ = "add";
  if (node->fused.bias) *next++ = "bias";
  if (node->fused.residual && !is_residual_first) *next++ = "add";
  if (has_bias_gradient(node)) *next++ = "dbias";
  if (node->fused.activation) *next++ = node->fused.activation->name;
  return names;
}

bool node_add_post_op(weft_node *node, const char *name) {
  int input_index = count_own_inputs(node) + !!node->fused.bias + !!node->fused.residual;
  if (strcmp(name, "bias") == 0) return !node->fused.bias && (node->fused.bias = input_index);
  if (strcmp(name, "add") == 0)
    return !node->fused.residual && (node->fused.residual = input_index);
  if (strcmp(name, "dbias") == 0)
    return node->op->role == WEFT_ROLE_FILTER_GRADIENT && node->output_count == 1 &&
           weft_add_output(node);
  return !node->fused.activation && (node->fused.activation = weft_op_named(node->graph, name));
}

const char *weft_get_op_label(const weft_node *node) {
  const char *label = node_get_op_name(node);
  for (const char *const *post_op = node_get_post_ops(node); *post_op; post_op++)
    label = weft_format(node->graph, "%s+%s", label, *post_op);
  return label;
}

static bool check_post_ops(const weft_node *node) {
  weft_role role = node->op->role;
  const weft_op *activation = node->fused.activation;
  bool is_conv_or_matmul = role == WEFT_ROLE_CONV_OR_MATMUL,
       has_epilogue = is_conv_or_matmul || role == WEFT_ROLE_NORMALIZE;
  bool is_activation_supported =
      !activation || (has_epilogue && activation->role == WEFT_ROLE_CLAMP) ||
      (has_relu_mask(node) && activation->role == WEFT_ROLE_CLAMP_GRADIENT);
  if ((node->fused.bias && !is_conv_or_matmul) || (node->fused.residual && !has_epilogue) ||
      !is_activation_supported)
    return weft_node_fail(node, "no kernel supports the fusion %s", weft_get_op_label(node));
  int count = count_own_inputs(node) + !!node->fused.bias + !!node->fused.residual +
              has_relu_mask(node) + consumes_workspace(node);
  if (node->input_count != count || node->fused.bias >= count || node->fused.residual >= count) {
    return weft_node_fail(node, "%s%s: expected %d inputs, got %d", weft_get_op_label(node),
                          consumes_workspace(node) ? " with a workspace" : "", count,
                          node->input_count);
  }
  for (int i = 0; node_is_fused(node) && i < count; i++)
    if (weft_shape_count(&node->inputs[i]->shape) == 0)
      return weft_node_fail(node, "input '%s' of a fused node must not be empty",
                            weft_get_value_name(node->inputs[i]));
  return !node->is_constant || !node_is_fused(node) ||
         weft_node_fail(node, "a constant node must not have post-ops");
}

static bool check_post_op_input(const weft_node *node, int index, const char *post_op,
                                weft_shape shape) {
  const weft_value *input = node->inputs[index];
  return (input->dtype == WEFT_FLOAT32 && shape_equal(&input->shape, &shape)) ||
         weft_node_fail(node, "fused %s: expected float32 %s, but '%s' is %s %s", post_op,
                        format_shape(&shape).text, weft_get_value_name(input),
                        weft_dtype_name(input->dtype), format_shape(&input->shape).text);
}

static bool infer_post_ops(weft_node *node) {
  weft_shape *shape = &node->outputs[0]->shape;
  int last = node->input_count - 1;
  if (has_relu_mask(node)) {
    *shape = node->inputs[last - 1]->shape;
    if (!check_post_op_input(node, last, "ReLU mask", *shape)) return false;
  }
  if (has_bias_gradient(node))
    node->outputs[1]->shape =
        (weft_shape){1, {node->inputs[last]->shape.dims[node->op->axis(node)]}};
  if (node->fused.residual && !check_post_op_input(node, node->fused.residual, "residual", *shape))
    return false;
  return !node->fused.bias ||
         check_post_op_input(node, node->fused.bias, "bias",
                             (weft_shape){1, {shape->dims[node->op->axis(node)]}});
}

static bool infer_workspace(weft_node *forward) {
  for (const weft_op *const *family = forward->graph->impl->ops; *family; family++) {
    for (const weft_op *op = *family; op->name; op++) {
      if (!op->workspace_spec.forward || strcmp(op->workspace_spec.forward, forward->op->name) != 0)
        continue;
      forward->workspace->shape = forward->outputs[0]->shape;
      forward->workspace->dtype = op->workspace_spec.dtype(forward);
      return true;
    }
  }
  return weft_node_fail(forward, "%s does not produce a workspace", forward->op->name);
}

// Runs the op's `infer` callback with the post-ops and the workspace temporarily removed.
static bool infer_base_op(weft_node *node) {
  const weft_node original = *node;
  node->input_count = count_own_inputs(node);
  node->output_count -= has_bias_gradient(node) || (node->workspace && !consumes_workspace(node));
  if (consumes_workspace(node) && node->op->workspace_spec.replaces_inputs) {
    const weft_node *forward = node->workspace->node;
    node->inputs = arena_copy(graph_get_arena(node->graph), node->inputs,
                              node->input_count * sizeof(weft_value *));
    node->inputs[node->op->workspace_spec.input] = forward->inputs[0];
    node->inputs[node->op->workspace_spec.output] = forward->outputs[0];
  }
  for (int i = 0; i < node->output_count; i++) node->outputs[i]->shape = (weft_shape){};
  bool ok = node_infer_outputs(node);
  *node = original;
  node->inferred = true;
  return ok;
}

bool node_infer_with_post_ops(weft_node *node) {
  if (!verify_workspace_source(node) || !check_post_ops(node) || !infer_base_op(node) ||
      !infer_post_ops(node))
    return false;
  return !node->workspace || consumes_workspace(node) || infer_workspace(node);
}
