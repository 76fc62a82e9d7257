// Type and shape inference: validates a node against its op's signature and `infer` callback.
#include <string.h>

#include "runtime/ir/kernel.h"

// Integer and bool tensors up to this size may determine shapes, so they are folded during
// planning.
enum { MAX_FOLDED_ELEMENTS = 64 };

static bool can_evaluate(const weft_node *node) {
  for (int i = 0; i < node->input_count; i++)
    if (!node->inputs[i]->constant_data) return false;
  const weft_value *output = node->outputs[0];
  return node->op->offer && node->output_count == 1 &&
         dtype_has_class(output->dtype, EXACT_CLASSES) &&
         weft_shape_count(&output->shape) <= MAX_FOLDED_ELEMENTS;
}

bool node_infer_outputs(weft_node *node) {
  if (!node_apply_signature(node)) return false;
  node->is_constant = true;
  for (int i = 0; i < node->input_count; i++)
    node->is_constant &= node->inputs[i]->node->is_constant;
  if (!node->op->infer(node)) return false;
  for (int i = 0; i < node->output_count; i++) {
    const weft_value *output = node->outputs[i];
    if (!is_shape_within_limit(&output->shape, output->dtype)) {
      return weft_node_fail(node, "output shape %s exceeds the limit of 1 TB per tensor",
                            format_shape(&output->shape).text);
    }
  }
  node->inferred = true;
  return true;
}

// Sets results[i] to output i, or to its replacement if the node was lowered or folded.
static bool infer_and_lower(weft_node *node, weft_value **results) {
  if (!node_infer_outputs(node)) return false;
  for (int i = 0; i < node->output_count; i++) results[i] = node->outputs[i];
  if (node->op->lower) node->op->lower(node, results);
  if (results[0] == node->outputs[0] && can_evaluate(node)) {
    if (!node_evaluate(node)) return false;
    results[0] =
        weft_literal(node, results[0]->dtype, &results[0]->shape, results[0]->constant_data);
  }
  return true;
}

static weft_value *infer_and_replace(weft_node *node) {
  weft_value **results = weft_allocate(node->graph, node->output_count, sizeof(weft_value *));
  int first_new_position = node->graph->node_count;
  if (!infer_and_lower(node, results)) return nullptr;
  if (results[0] == node->outputs[0]) return results[0];
  for (int i = 0; i < node->output_count; i++) weft_replace(node->outputs[i], results[i]);
  weft_remove_node(node);
  // The replacement inherits the node's name, so that plans and errors match the graph file.
  weft_node *replacement = results[0]->node;
  if (replacement->position >= first_new_position) replacement->name = node->name;
  if (replacement->position >= first_new_position && replacement->op)
    replacement->pins = node->pins;
  return results[0];
}

bool weft_node_infer(weft_node *node) {
  return node->op ? infer_and_replace(node) != nullptr : source_infer(node);
}

weft_value *weft_node_finish(weft_node *node) {
  int count = node->op->count_outputs ? node->op->count_outputs(node) : 1;
  while (node->output_count < count) weft_add_output(node);
  weft_value *result = infer_and_replace(node);
  if (!result) throw_error();
  return result;
}

bool weft_attrs_equal(const weft_node *a, const weft_node *b) {
  for (int i = 0; i < op_count_attrs(a->op); i++) {
    const weft_attr *x = &a->attrs[i], *y = weft_attr_of(b, a->op->attrs[i].name);
    if (!y || x->count != y->count || x->value != y->value || x->real != y->real ||
        memcmp(x->ints, y->ints, x->count * sizeof *x->ints) != 0)
      return false;
  }
  return true;
}
