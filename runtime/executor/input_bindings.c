// Validates a session's input tensors, and resolves the symbolic dimensions from their shapes.
#include "runtime/executor/input_bindings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void input_bindings_init(input_bindings *self, arena *memory, const weft_model *model) {
  *self = (input_bindings){
      model, arena_allocate(memory, model->input_count, sizeof(weft_tensor)),
      arena_allocate(memory, model->dim_name_count, sizeof(int64_t)),
      arena_allocate(memory, model->dim_name_count + model->input_count, sizeof(symbolic_dim))};
  for (int i = 0; i < model->dim_name_count; i++) self->explicit_dim_sizes[i] = UNSET_DIM;
}

bool input_bindings_set_dimension(input_bindings *self, const char *name, int64_t size) {
  const weft_model *model = self->model;
  suggestion nearest = {.unknown_name = name};
  if (size < 0)
    return fail(WEFT_INVALID, "dimension '%s': expected a size >= 0, got %" PRId64, name, size);
  for (int i = 0; i < model->dim_name_count; i++) {
    suggestion_add_valid_name(&nearest, model->dim_names[i]);
    if (strcmp(model->dim_names[i], name) != 0) continue;
    self->is_plan_stale |= self->explicit_dim_sizes[i] != size;
    self->explicit_dim_sizes[i] = size;
    return true;
  }
  return fail(WEFT_INVALID, "%s: the graph has no symbolic dimension '%s'%s", model->path, name,
              nearest.hint);
}

static int find_input(const weft_model *model, const char *name) {
  for (int i = 0; i < model->input_count; i++)
    if (strcmp(model->inputs[i]->name, name) == 0) return i;
  suggestion nearest = {.unknown_name = name};
  for (int i = 0; i < model->input_count; i++)
    suggestion_add_valid_name(&nearest, model->inputs[i]->name);
  error_set(WEFT_INVALID, "%s: the graph has no input '%s'%s", model->path, name, nearest.hint);
  return -1;
}

static bool report_input_mismatch(const weft_node *input, const weft_tensor *tensor) {
  const weft_value *declared = input->outputs[0];
  char shape[WEFT_MAX_RANK * 44] = "";
  for (int axis = 0, length = 0; axis < declared->shape.rank; axis++) {
    const char *name = input->source->dim_names[axis], *separator = axis ? ", " : "";
    length +=
        name ? snprintf(shape + length, 44, "%s%.40s", separator, name)
             : snprintf(shape + length, 44, "%s%" PRId64, separator, declared->shape.dims[axis]);
  }
  return weft_node_fail(input, "expected %s [%s], got %s %s", weft_dtype_name(declared->dtype),
                        shape, weft_dtype_name(tensor->dtype), format_shape(&tensor->shape).text);
}

static override_policy get_override_policy(const weft_node *node) {
  return node && node->source ? node->source->override : OVERRIDE_UNDECLARED;
}

bool weft_model_has_default(const weft_model *model, const char *name) {
  return get_override_policy(name_map_find(&model->source_graph->impl->names, name)) !=
         OVERRIDE_UNDECLARED;
}

bool input_bindings_bind(input_bindings *self, const weft_tensor *tensor) {
  if (!tensor->name || (unsigned)tensor->shape.rank > WEFT_MAX_RANK ||
      !is_shape_within_limit(&tensor->shape, tensor->dtype) ||
      (!tensor->data && weft_shape_count(&tensor->shape) > 0))
    return fail(WEFT_INVALID,
                "an input tensor must have a name, a valid dtype and shape, and data");
  int index = find_input(self->model, tensor->name);
  if (index < 0) {
    const weft_node *node = name_map_find(&self->model->source_graph->impl->names, tensor->name);
    override_policy policy = get_override_policy(node);
    if (policy == OVERRIDE_REJECTED) {
      return weft_node_fail(node,
                            "a value was given for this constant, which is not overridable: "
                            "the graph was imported or planned with its default value");
    }
    // The tensor may be for an input that the requested outputs don't depend on.
    return policy == OVERRIDE_ALLOWED || (node && node->kind == WEFT_INPUT);
  }
  const weft_node *input = self->model->inputs[index];
  const weft_value *declared = input->outputs[0];
  bool is_compatible =
      tensor->dtype == declared->dtype && tensor->shape.rank == declared->shape.rank;
  for (int axis = 0; is_compatible && axis < declared->shape.rank; axis++)
    is_compatible =
        input->source->dim_names[axis] || tensor->shape.dims[axis] == declared->shape.dims[axis];
  if (!is_compatible) return report_input_mismatch(input, tensor);
  weft_tensor *binding = &self->inputs[index];
  self->is_plan_stale |= !binding->name || !shape_equal(&binding->shape, &tensor->shape);
  *binding = *tensor;
  binding->name = input->name;
  return true;
}

// Resolves dimension `name`. `*size` holds its explicit size on entry, and stays UNSET_DIM if no
// input uses the dimension and no dump records it.
static bool resolve_dimension(const input_bindings *self, const char *name, int64_t *size) {
  const char *size_origin = "--dim";
  bool is_used_by_input = false;
  for (int i = 0; i < self->model->input_count; i++) {
    const weft_node *input = self->model->inputs[i];
    for (int axis = 0; axis < WEFT_MAX_RANK; axis++) {
      const char *dim_name = input->source->dim_names[axis];
      if (!dim_name || strcmp(dim_name, name) != 0) continue;
      is_used_by_input = true;
      if (!self->inputs[i].name) continue;
      int64_t bound_size = self->inputs[i].shape.dims[axis];
      if (*size != UNSET_DIM && *size != bound_size) {
        return weft_node_fail(input, "dimension '%s' is %" PRId64 ", but %s sets it to %" PRId64,
                              name, bound_size, size_origin, *size);
      }
      *size = bound_size;
      size_origin = input->name;
    }
  }
  if (*size == UNSET_DIM)
    *size = model_get_planned_dim_size(self->model, name, is_used_by_input ? 1 : UNSET_DIM);
  return true;
}

bool input_bindings_resolve_dimensions(input_bindings *self) {
  self->dim_count = 0;
  for (int i = 0; i < self->model->dim_name_count; i++) {
    symbolic_dim dim = {self->model->dim_names[i], self->explicit_dim_sizes[i]};
    if (!resolve_dimension(self, dim.name, &dim.size)) return false;
    if (dim.size != UNSET_DIM) self->dims[self->dim_count++] = dim;
  }
  for (int i = self->model->required_input_count; i < self->model->input_count; i++)
    if (self->inputs[i].name)
      self->dims[self->dim_count++] = (symbolic_dim){self->inputs[i].name, OVERRIDDEN};
  return true;
}

bool input_bindings_describe_input(input_bindings *self, const char *name,
                                   weft_tensor *out_tensor) {
  int index = find_input(self->model, name);
  if (index < 0 || !input_bindings_resolve_dimensions(self)) return false;
  const weft_node *input = self->model->inputs[index];
  *out_tensor = (weft_tensor){input->name, input->outputs[0]->dtype, input->outputs[0]->shape};
  return source_resolve_shape(input, self->dims, self->dim_count, &out_tensor->shape);
}

bool input_bindings_check_complete(const input_bindings *self) {
  for (int i = 0; i < self->model->required_input_count; i++)
    if (!self->inputs[i].name)
      return weft_node_fail(self->model->inputs[i], "no tensor was given for this required input");
  return true;
}
