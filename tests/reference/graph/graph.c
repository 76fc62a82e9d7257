// The reference interpreter's node evaluation and backpropagation.
#include <stdlib.h>

#include "tests/reference/graph/op.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

static const reference_op *find_op(const char *name) {
  const reference_op *families[] = {reference_window_ops, reference_elementwise_ops,
                                    reference_shape_ops, reference_normalization_ops};
  for (int i = 0; i < COUNT_OF(families); i++)
    for (const reference_op *op = families[i]; op->name; op++)
      if (strcmp(op->name, name) == 0) return op;
  fail_msg("op '%s' has no reference implementation", name);
  abort();
}

static void apply_jitter(reference *self, reference_tensor tensor, rounding level) {
  if (self->jitter == 0 || level == ROUNDING_NONE || tensor.dtype != WEFT_FLOAT32) return;
  double amount =
      self->jitter * reference_get_max_magnitude(&tensor) * (level == ROUNDING_LARGE ? 1 : 0.1);
  for (int64_t i = 0; i < tensor.count; i++)
    tensor.values[i] += generate_random_int(&self->jitter_state, 2) ? amount : -amount;
}

reference_tensor *reference_find_tensor(const reference *self, const char *name) {
  return name_map_find(&self->tensors, name);
}

void reference_define_tensor(reference *self, const char *name, const reference_tensor *tensor) {
  reference_tensor *copy = arena_copy(self->memory, tensor, sizeof *copy);
  copy->values = arena_copy(self->memory, tensor->values, tensor->count * sizeof(double));
  apply_jitter(self, *copy, ROUNDING_SMALL);
  name_map_put(&self->tensors, self->memory, name, copy);
}

// ---- Gradients ----

static reference_tensor get_or_create_gradient(reference *self, reference_tensor *tensor) {
  if (!tensor->gradient)
    tensor->gradient = reference_create_tensor(self->memory, tensor->shape)->values;
  return (reference_tensor){WEFT_FLOAT32, tensor->shape, tensor->count, tensor->gradient};
}

static void backpropagate_call(reference *self, const op_call *recorded) {
  bool has_gradient = false;
  for (int k = 0; recorded->outputs[k]; k++)
    has_gradient |= recorded->outputs[k]->gradient != nullptr;
  if (!has_gradient || !recorded->op) return;
  for (int i = 0; i < recorded->input_count; i++) get_or_create_gradient(self, recorded->inputs[i]);
  op_call replay = *recorded;
  recorded->op->run(&replay);
  for (int i = 0; i < recorded->input_count; i++)
    apply_jitter(self, get_or_create_gradient(self, recorded->inputs[i]), recorded->op->rounding);
}

static void run_gradients(reference *self, op_call *request) {
  reference_tensor ones = get_or_create_gradient(self, request->inputs[0]);
  for (int64_t i = 0; i < ones.count; i++) ones.values[i] = 1;
  apply_jitter(self, ones, ROUNDING_SMALL);
  for (const op_call *recorded = request->previous; recorded; recorded = recorded->previous)
    backpropagate_call(self, recorded);
  for (int i = 1; i < request->input_count; i++) {
    reference_tensor gradient = get_or_create_gradient(self, request->inputs[i]);
    create_output(request, i - 1, gradient.shape)->values = gradient.values;
  }
  for (const op_call *recorded = request; recorded; recorded = recorded->previous) {
    for (int i = 0; i < recorded->input_count; i++) recorded->inputs[i]->gradient = nullptr;
  }
}

// ---- Nodes ----

static reference_tensor *find_input(reference *self, const yaml *item) {
  if (item->kind == YAML_LIST || yaml_parse_number(item, &(inline_number){}))
    return reference_parse_literal(self->memory, item);
  reference_tensor *input = reference_find_tensor(self, item->text);
  if (!input)
    fail_msg("input '%s' is undefined: the reference requires producers before consumers",
             item->text);
  return input;
}

void reference_run_node(reference *self, const yaml *node) {
  const yaml *inputs = yaml_get(node, "inputs");
  const char *name = yaml_get(node, "name")->text, *op = yaml_get(node, "op")->text;
  op_call *next = ARENA_NEW(self->memory, op_call);
  *next = (op_call){self->memory, node, .input_count = inputs->count, .previous = self->last};
  if (inputs->count < 1 || inputs->count >= MAX_OPERANDS) abort();
  for (int i = 0; i < inputs->count; i++) next->inputs[i] = find_input(self, inputs->items[i]);
  self->last = next;
  if (strcmp(op, "Gradients") == 0) {
    run_gradients(self, next);
  } else {
    next->op = find_op(op);
    next->op->run(next);
    for (int k = 0; next->outputs[k]; k++)
      apply_jitter(self, *next->outputs[k], next->op->rounding);
  }
  name_map_put(&self->tensors, self->memory, name, next->outputs[0]);
  for (int k = 0; next->outputs[k]; k++)
    name_map_put(&self->tensors, self->memory, arena_format(self->memory, "%s:%d", name, k),
                 next->outputs[k]);
}
