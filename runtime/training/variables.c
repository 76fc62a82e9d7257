// Allocates a model's variables, and initializes them from a checkpoint, `init` or the weights.
#include "runtime/training/variables.h"

#include <math.h>
#include <string.h>

#include "runtime/formats/tensor_file.h"
#include "runtime/support/pages.h"
#include "runtime/training/trainer.h"

static bool check_dtype_and_shape(const weft_node *node, const weft_tensor *variable,
                                  const char *origin) {
  const weft_value *value = node->outputs[0];
  return (variable->dtype == value->dtype && shape_equal(&variable->shape, &value->shape)) ||
         weft_node_fail(node, "expected %s %s as %s, got %s %s", weft_dtype_name(variable->dtype),
                        format_shape(&variable->shape).text, origin, weft_dtype_name(value->dtype),
                        format_shape(&value->shape).text);
}

static bool initialize_variable(const weft_model *model, const weft_node *node, void *data) {
  if (model->trainer->checkpoint) {
    weft_tensor saved;
    if (!file_describe_tensor(model->trainer->checkpoint, node->name, &saved) ||
        !check_dtype_and_shape(node, &saved, "in the checkpoint"))
      return false;
    file_copy_tensor(model->trainer->checkpoint, node->name, data);
    return true;
  }
  if (node->source->starts_from_init) {
    initialize_weight(node, data);
    return true;
  }
  void *stored = node->source->initial_data ? node->source->initial_data : data;
  if (stored == data && !load_weight(model, node, &stored)) return false;
  // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the caller has allocated `data`
  if (stored != data) memcpy(data, stored, weft_get_value_bytes(node->outputs[0]));
  return true;
}

bool tensor_is_finite(const weft_tensor *tensor) {
  bool is_finite = true;
  int64_t count = tensor->dtype == WEFT_FLOAT32 ? weft_shape_count(&tensor->shape) : 0;
  for (int64_t i = 0; i < count; i++) is_finite &= isfinite(((const float *)tensor->data)[i]) != 0;
  return is_finite;
}

static size_t get_allocation_bytes(const weft_node *node) {
  return align_tensor_bytes(weft_get_value_bytes(node->outputs[0]));
}

static bool add_variable(variable_set *self, const weft_model *model, const weft_node *node,
                         void *data) {
  if (!initialize_variable(model, node, data)) return false;
  weft_tensor *variable = ARENA_NEW(&self->memory, weft_tensor);
  *variable = (weft_tensor){arena_format(&self->memory, "%s", node->name), node->outputs[0]->dtype,
                            node->outputs[0]->shape, data};
  ARENA_PUSH(&self->memory, self->tensors, self->count, variable);
  name_map_put(&self->by_name, &self->memory, variable->name, variable);
  return true;
}

bool provide_variables(const weft_model *model, weft_graph *graph, void **addresses) {
  variable_set *self = &model->trainer->variables;
  size_t new_bytes = 0;
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (node->kind == WEFT_VARIABLE && !name_map_find(&self->by_name, node->name))
      new_bytes += get_allocation_bytes(node);
  }
  char *next = new_bytes ? pages_allocate_huge(&self->memory, new_bytes, "the variables") : nullptr;
  if (new_bytes && !next) return false;
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (node->kind != WEFT_VARIABLE) continue;
    if (!name_map_find(&self->by_name, node->name)) {
      if (!add_variable(self, model, node, next)) return false;
      next += get_allocation_bytes(node);
    }
    const weft_tensor *variable = name_map_find(&self->by_name, node->name);
    if (!check_dtype_and_shape(node, variable, "in an earlier step")) return false;
    addresses[node->outputs[0]->id] = (void *)variable->data;
  }
  return true;
}

weft_status weft_model_variable(const weft_model *model, const char *name,
                                weft_tensor *out_tensor) {
  const weft_tensor *variable =
      model->trainer ? name_map_find(&model->trainer->variables.by_name, name) : nullptr;
  if (!variable)
    return get_status(fail(WEFT_INVALID, "no prepared training session has a variable '%s'", name));
  *out_tensor = *variable;
  return WEFT_OK;
}
