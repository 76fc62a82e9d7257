// The model's inputs: their symbolic dimensions, and the initializers that are their defaults.
#include <stdio.h>
#include <stdlib.h>

#include "tools/import/importer.h"

// Before this IR version, every initializer had to be listed as an input, and was still a constant.
enum { FIRST_IR_WITH_DEFAULTS = 4 };

// ---- Symbolic dimensions ----

// tf2onnx numbers its open sizes as unk__12, and PyTorch as s12.
static bool is_numbered(const char *name) {
  const char *digits = strncmp(name, "unk__", 5) == 0 ? name + 5 : name + (*name == 's');
  return digits > name && *digits && !digits[strspn(digits, "0123456789")];
}

static bool is_unnamed(const char *name) {
  return !*name || strcmp(name, "?") == 0 || strcmp(name, "None") == 0 || strcmp(name, "-1") == 0;
}

static void **find_dimension(importer *self, const char *kind, const char *name) {
  return slot(self, &self->size_names, formatted(self, "%s %s", kind, name));
}

// Keeps generated names apart from those that the model chose.
static void reserve_dimension_names(importer *self, const Onnx__Port *port) {
  Onnx__Shape *dims = port->type && port->type->tensor ? port->type->tensor->shape : nullptr;
  for (size_t axis = 0; dims && axis < dims->n_dims; axis++)
    if (is_plain(dims->dims[axis]->name))
      *find_dimension(self, "graph", dims->dims[axis]->name) = dims;
}

// Two dimensions get the same name only if the model gives them the same name.
static const char *name_dimension(importer *self, const char *given, value *input, int axis) {
  bool is_anonymous = is_unnamed(given);
  if (axis == 0 && (is_anonymous || is_numbered(given)) && !*find_dimension(self, "graph", "batch"))
    given = "batch";
  else if (is_anonymous)
    given = formatted(self, "%.200s_%d", input->name, axis);
  else if (is_plain(given))
    return given;
  const char *stem = plain_name(self, given), *name = stem;
  for (int suffix = 2; *find_dimension(self, "graph", name); suffix++)
    name = formatted(self, "%s_%d", stem, suffix);
  *find_dimension(self, "graph", name) = input;
  return name;
}

static bool reads_only_shape(const Onnx__Node *node) {
  return strcmp(node->op, "Shape") == 0 || strcmp(node->op, "Size") == 0;
}

static bool are_elements_read(const Onnx__Graph *graph, const char *tensor_name) {
  for (size_t n = 0; n < graph->n_nodes; n++) {
    const Onnx__Node *node = graph->nodes[n];
    for (size_t i = 0; i < node->n_inputs && !reads_only_shape(node); i++)
      if (strcmp(node->inputs[i], tensor_name) == 0) return true;
  }
  return false;
}

static size read_size(importer *self, const Onnx__Size *dim, value *of, int axis) {
  if (dim->has_number && dim->number >= 0) return FIXED(dim->number);
  void **shared = find_dimension(self, "model", dim->name);
  if (!*shared || is_unnamed(dim->name))
    *(symbol *)(*shared = take(self, 1, sizeof(symbol))) =
        (symbol){of, axis, name_dimension(self, dim->name, of, axis)};
  symbol *named = *shared;
  named->is_bound = named->is_bound || are_elements_read(self->graph, of->name);
  size_t length = strlen(named->name);
  for (int64_t i = least((int64_t)self->request->dim_count, MOST_FIXED_DIMS); i-- > 0;) {
    const char *given = self->request->dims[i];
    if (strncmp(given, named->name, length) != 0 || given[length] != '=') continue;
    self->result->dim_is_fixed[i] = true;
    return FIXED(strtoll(given + length + 1, nullptr, 10));
  }
  self->result->has_free_sizes |= axis > 0;
  return (size){1, named};
}

static void read_input(importer *self, const Onnx__Port *port) {
  const Onnx__TensorType *tensor = port->type ? port->type->tensor : nullptr;
  if (!*port->name || !tensor || !tensor->shape)
    refuse(self, "input '%.200s' must be a tensor with a name and a shape", port->name);
  check_type(self, tensor->type);
  value *x = new_value(self, tensor->type, &(shape){});
  x->is_input = true;
  x->name = port->name;
  for (size_t axis = 0; axis < tensor->shape->n_dims; axis++)
    add_axis(self, &x->shape, read_size(self, tensor->shape->dims[axis], x, (int)axis));
  check_shape(self, &x->shape);
  define(self, port->name, (binding){x});
}

// ---- Initializers that are also inputs ----

// `list` has a space before and after each name.
static bool is_listed(const char *list, const char *op) {
  char word[64];
  snprintf(word, sizeof word, " %.60s ", op);
  return strstr(list, word);
}

// Whether the op's mapping reads the elements of this input.
static bool requires_constant(const char *op, size_t index) {
  if (is_listed(" Ceil ConstantOfShape Equal Floor Mod Range ReduceProd Where ", op)) return true;
  if (strcmp(op, "Pad") == 0) return index % 2;
  return index > 0 &&
         is_listed(
             " Dropout Expand ReduceL2 ReduceMax ReduceMean ReduceSum Reshape Resize Slice "
             "Split Squeeze Tile Unsqueeze Upsample ",
             op);
}

// Whether the importer needs a tensor's elements. Integer arithmetic on initializers is folded.
typedef enum { NOT_REQUIRED, REQUIRED_IF_INTEGER, REQUIRED } constant_requirement;

static constant_requirement *find_requirement(importer *self, const char *tensor_name) {
  void **entry = slot(self, &self->required_constants, tensor_name);
  if (!*entry) *entry = take(self, 1, sizeof(constant_requirement));
  return *entry;
}

static constant_requirement get_input_requirement(importer *self, const Onnx__Node *node,
                                                  size_t index) {
  if (reads_only_shape(node)) return NOT_REQUIRED;
  if (requires_constant(node->op, index)) return REQUIRED;
  constant_requirement inherited = NOT_REQUIRED;
  for (size_t i = 0; i < node->n_outputs; i++) {
    constant_requirement of_output = *find_requirement(self, node->outputs[i]);
    if (*node->outputs[i] && of_output > inherited) inherited = of_output;
  }
  if (inherited == REQUIRED) return REQUIRED;
  // The type of these inputs is independent of the output's.
  if (is_listed(index ? " Gather " : " Cast CastLike ", node->op)) return NOT_REQUIRED;
  bool is_arithmetic = is_listed(" Add Div Max Min Mul Neg Pow Sub Sum ", node->op);
  return is_arithmetic ? REQUIRED_IF_INTEGER : inherited;
}

// Propagates the requirements from the consumers back to the initializers.
static void find_required_constants(importer *self) {
  for (size_t n = self->graph->n_nodes; n-- > 0;) {
    const Onnx__Node *node = self->graph->nodes[n];
    for (size_t i = 0; i < node->n_inputs; i++) {
      constant_requirement *requirement = find_requirement(self, node->inputs[i]);
      constant_requirement of_input = get_input_requirement(self, node, i);
      if (of_input > *requirement) *requirement = of_input;
    }
  }
}

static void read_default(importer *self, const char *name, binding *bound) {
  value *x = look_up(self, name);
  constant_requirement requirement = *find_requirement(self, name);
  bool is_integer = x->type == INT32 || x->type == INT64 || x->type == UINT8;
  if (x->type == FLOAT ? requirement != REQUIRED : is_integer && requirement == NOT_REQUIRED) {
    const value *default_value = x;
    x = bound->value = new_value(self, x->type, &x->shape);
    x->default_value = default_value;
  }
  x->is_listed_as_input = true;
  x->name = name;
}

static binding *find_initializer(importer *self, const Onnx__Port *port) {
  binding *bound = *slot(self, &self->tensors, port->name);
  return bound && bound->weight ? bound : nullptr;
}

void read_inputs(importer *self) {
  Onnx__Port *const *ports = self->graph->inputs;
  size_t count = self->graph->n_inputs;
  for (size_t i = 0; i < count; i++) reserve_dimension_names(self, ports[i]);
  // The inputs must be the first values.
  for (size_t i = 0; i < count; i++)
    if (!find_initializer(self, ports[i])) read_input(self, ports[i]);
  for (size_t i = 0; i < count && self->ir_version >= FIRST_IR_WITH_DEFAULTS; i++) {
    binding *bound = find_initializer(self, ports[i]);
    if (!bound || bound->value) continue;
    if (!self->required_constants) find_required_constants(self);
    read_default(self, ports[i]->name, bound);
  }
}
