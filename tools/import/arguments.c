// The inputs, attributes and outputs of the node being mapped. Whatever its mapping does not ask
// for is refused afterwards, so nothing can be ignored by oversight.
#include "tools/import/importer.h"

void define(importer *self, const char *name, binding to) {
  void **bound = slot(self, &self->tensors, name);
  if (*bound) refuse(self, "'%.200s' is defined twice", name);
  *(binding *)(*bound = take(self, 1, sizeof to)) = to;
}

value *look_up(importer *self, const char *name) {
  binding *bound = *slot(self, &self->tensors, name);
  if (!bound) refuse(self, "no input, weight or earlier node is named '%.200s'", name);
  if (!bound->value && !bound->weight)
    refuse(self, "'%.200s' is an output of its op that is not supported", name);
  if (!bound->value) bound->value = read_tensor(self, bound->weight);
  return bound->value;
}

void begin_node(importer *self, const Onnx__Node *node) {
  self->node = node;
  self->scope = scope_of(self, node);
  self->inputs_read = take(self, node->n_inputs, sizeof(bool));
  self->attributes_read = take(self, node->n_attributes, sizeof(bool));
  for (size_t i = 0; i < node->n_inputs; i++)
    if (*node->inputs[i]) look_up(self, node->inputs[i]);
  for (size_t i = 0; i < node->n_outputs; i++)
    if (*node->outputs[i]) define(self, node->outputs[i], (binding){});
}

void end_node(importer *self) {
  const Onnx__Node *node = self->node;
  for (size_t i = 0; i < node->n_attributes; i++)
    if (!self->attributes_read[i])
      refuse(self, "the attribute '%.100s' is not supported", node->attributes[i]->name);
  for (size_t i = 0; i < node->n_inputs; i++)
    if (!self->inputs_read[i] && *node->inputs[i]) refuse(self, "input %zu is not supported", i);
  self->node = nullptr;
}

// ---- Inputs and outputs ----

value *optional_input(importer *self, size_t index) {
  if (index >= self->node->n_inputs || !*self->node->inputs[index]) return nullptr;
  self->inputs_read[index] = true;
  return look_up(self, self->node->inputs[index]);
}

value *input(importer *self, size_t index) {
  value *found = optional_input(self, index);
  if (!found) refuse(self, "input %zu is missing", index);
  return found;
}

value *float_input(importer *self, size_t index, int least_rank) {
  value *found = input(self, index);
  if (found->type != FLOAT)
    refuse(self, "input %zu must be float32, not %s", index, type_name(found->type));
  if (found->shape.rank < least_rank)
    refuse(self, "input %zu must have at least %d axes", index, least_rank);
  return found;
}

value *constant_input(importer *self, size_t index) {
  value *found = input(self, index);
  if (found->ramp.first) known(self, found->shape.dims[0]);
  if (!found->data) {
    refuse(self, "'%.200s' must follow from constants and shapes, and not from an input's values",
           self->node->inputs[index]);
  }
  return found;
}

bool wants_output(const importer *self, size_t index) {
  return index < self->node->n_outputs && *self->node->outputs[index];
}

void give(importer *self, size_t index, value *result) {
  if (wants_output(self, index))
    ((binding *)*slot(self, &self->tensors, self->node->outputs[index]))->value = result;
}

// ---- Attributes ----

const Onnx__Attribute *find_attribute(importer *self, const char *name, attribute_kind kind) {
  for (size_t i = 0; i < self->node->n_attributes; i++) {
    const Onnx__Attribute *found = self->node->attributes[i];
    if (strcmp(found->name, name) != 0) continue;
    if (found->kind != (int)kind || (kind == A_TENSOR && !found->tensor))
      refuse(self, "the attribute '%s' is of the wrong kind", name);
    self->attributes_read[i] = true;
    return found;
  }
  return nullptr;
}

static int64_t small(importer *self, const char *name, int64_t amount) {
  if (amount < -INT32_MAX || amount > INT32_MAX) refuse(self, "'%s' is out of range", name);
  return amount;
}

int64_t int_attribute(importer *self, const char *name, int64_t fallback) {
  const Onnx__Attribute *found = find_attribute(self, name, AN_INT);
  return found ? small(self, name, found->integer) : fallback;
}

float float_attribute(importer *self, const char *name, float fallback) {
  const Onnx__Attribute *found = find_attribute(self, name, A_FLOAT);
  if (found && isnan(found->real)) refuse(self, "'%s' is not a number", name);
  return found ? found->real : fallback;
}

int word_attribute(importer *self, const char *name, const char *const *words) {
  const Onnx__Attribute *found = find_attribute(self, name, A_WORD);
  for (int i = 0; words[i]; i++)
    if (!found || strcmp(found->word, words[i]) == 0) return i;
  refuse(self, "the attribute %s='%.100s' is not supported", name, found ? found->word : "");
}

void expect_attribute(importer *self, const char *name, int64_t only) {
  int64_t given = int_attribute(self, name, only);
  if (given != only) refuse(self, "the attribute %s=%" PRId64 " is not supported", name, given);
}

value *read_float_list(importer *self, const char *name) {
  const Onnx__Attribute *found = find_attribute(self, name, FLOATS);
  if (!found) return nullptr;
  value *list = new_constant(self, FLOAT, &(shape){1, {FIXED((int64_t)found->n_floats)}});
  for (int64_t i = 0; i < count_of(list); i++)
    set_element(self, list, i, (number){found->floats[i]});
  return list;
}

value *int_argument(importer *self, const char *name, size_t index) {
  const Onnx__Attribute *found = find_attribute(self, name, INTS);
  if (found) return int_list(self, found->ints, (int64_t)found->n_ints);
  value *list = optional_input(self, index) ? constant_input(self, index) : nullptr;
  if (list && (is_real(list->type) || list->shape.rank > 1))
    refuse(self, "'%s' must be a list of integers", name);
  return list;
}

value *required_ints(importer *self, const char *name, size_t index) {
  value *list = int_argument(self, name, index);
  if (!list) refuse(self, "'%s' is missing", name);
  return list;
}

shape shape_argument(importer *self, const char *name, size_t index) {
  const value *list = required_ints(self, name, index);
  shape sizes = {};
  for (int64_t i = 0; i < count_of(list); i++) add_axis(self, &sizes, size_element(list, i));
  return sizes;
}

bool read_ints(importer *self, const char *name, size_t index, int64_t *out, int count) {
  const value *list = int_argument(self, name, index);
  if (list && count_of(list) != count)
    refuse(self, "'%s' should have %d numbers, not %" PRId64, name, count, count_of(list));
  for (int i = 0; list && i < count; i++)
    out[i] = small(self, name, known(self, size_element(list, i)));
  return list != nullptr;
}

int axis_among(importer *self, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    refuse(self, "there is no axis %" PRId64 " among %d", axis, rank);
  return (int)(axis < 0 ? axis + rank : axis);
}

int read_axes(importer *self, const value *list, int rank, int *out_axes) {
  int count = 0;
  for (unsigned seen = 0; count < (list ? count_of(list) : rank); count++) {
    int axis = list ? axis_among(self, known(self, size_element(list, count)), rank) : count;
    if (seen >> axis & 1) refuse(self, "axis %d is named twice", axis);
    seen |= 1U << (out_axes[count] = axis);
  }
  return count;
}

int64_t position_among(int64_t position, int64_t count, int64_t lowest, int64_t highest) {
  return least(most(position < 0 ? position + count : position, lowest), highest);
}
