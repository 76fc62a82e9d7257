// Infers the types and shapes of inputs, weights and inline values from the symbolic dimensions.
#include <inttypes.h>
#include <string.h>

#include "runtime/ir/graph.h"

static bool look_up_dimension(const weft_node *node, const symbolic_dim *sizes, int count,
                              const char *name, int64_t *out_size) {
  suggestion nearest = {.unknown_name = name};
  for (int i = 0; i < count; i++) {
    *out_size = sizes[i].size;
    if (strcmp(sizes[i].name, name) == 0) return true;
    suggestion_add_valid_name(&nearest, sizes[i].name);
  }
  return weft_node_fail(node, "symbolic dimension '%s' is not set by an input or by --dim%s", name,
                        nearest.hint);
}

static bool store_number(const weft_node *error_node, inline_number number, weft_dtype dtype,
                         void *out) {
  if (number.dim_name) {
    const weft_graph_impl *impl = error_node->graph->impl;
    if (!look_up_dimension(error_node, impl->sizes, impl->size_count, number.dim_name,
                           &number.integer))
      return false;
    number.real = (double)number.integer;
  }
  if (dtype == WEFT_FLOAT32) {
    *(float *)out = (float)number.real;
    return true;
  }
  store_integer(out, dtype, 0, number.integer);
  return (number.is_integer && dtype_can_represent(dtype, number.integer)) ||
         weft_node_fail(error_node, "value %g is not an integer in the range of %s", number.real,
                        weft_dtype_name(dtype));
}

// Returns the inline value as `dtype`, or nullptr on error. A single number is broadcast.
static void *materialize_inline_value(const weft_node *node, const weft_node *error_node,
                                      weft_dtype dtype) {
  const weft_source *source = node->source;
  int64_t count = weft_shape_count(&node->outputs[0]->shape);
  size_t size = weft_dtype_size(dtype);
  char *data = weft_allocate(node->graph, count, size);
  for (int64_t i = 0; i < count; i++)
    if (!store_number(error_node, source->numbers[i % source->number_count], dtype,
                      data + i * size))
      return nullptr;
  return data;
}

weft_value *source_convert_dtype(const weft_node *source, const weft_node *consumer,
                                 weft_dtype dtype) {
  const void *data = materialize_inline_value(source, consumer, dtype);
  weft_value *value = source->outputs[0];
  if (!data) return nullptr;
  if (!weft_sole_reader(value)) return weft_literal(source, dtype, &value->shape, data);
  value->dtype = dtype;
  value->constant_data = data;
  source->source->has_dtype = true;
  return value;
}

static bool infer_inline_value(weft_node *node) {
  enum { MAX_INLINE_ELEMENTS = 1 << 24 };  // because every plan materializes the value
  const weft_source *source = node->source;
  weft_value *value = node->outputs[0];
  if (weft_shape_count(&value->shape) > MAX_INLINE_ELEMENTS)
    return weft_node_fail(node,
                          "an inline value is limited to %d elements; use BroadcastTo or an init",
                          MAX_INLINE_ELEMENTS);
  if (source->number_count != 1 && source->number_count != weft_shape_count(&value->shape)) {
    return weft_node_fail(node, "value has %" PRId64 " elements, but shape is %s",
                          source->number_count, format_shape(&value->shape).text);
  }
  for (int64_t i = 0; i < source->number_count; i++)
    if (source->numbers[i].dim_name && !source->has_dtype) value->dtype = WEFT_INT32;
  void *data = materialize_inline_value(node, node, value->dtype);
  if (node->is_constant)
    value->constant_data = data;
  else
    node->source->initial_data = data;
  return data != nullptr;
}

static bool infer_from_weights(weft_node *node, weft_file *weights) {
  weft_value *value = node->outputs[0];
  const char *path = node->graph->impl->weights_path;
  weft_tensor stored;
  if (weft_file_describe(weights, node->name, &stored) != WEFT_OK)
    return weft_node_fail(node, "%s", weft_last_error());
  if ((node->source->has_shape && !shape_equal(&stored.shape, &value->shape)) ||
      (node->source->has_dtype && stored.dtype != value->dtype)) {
    return weft_node_fail(node, "declared as %s %s, but stored as %s %s in %s",
                          weft_dtype_name(value->dtype), format_shape(&value->shape).text,
                          weft_dtype_name(stored.dtype), format_shape(&stored.shape).text,
                          path ? path : "the weights in memory");
  }
  value->shape = stored.shape;
  value->dtype = stored.dtype;
  if (!dtype_has_class(value->dtype, EXACT_CLASSES) || !node->is_constant) return true;
  // Integer and bool constants may determine shapes, so they are loaded during planning.
  void *data = weft_allocate(node->graph, 1, weft_get_value_bytes(value));
  value->constant_data = data;
  return weft_file_copy(weights, node->name, 0, weft_shape_count(&value->shape), data) == WEFT_OK;
}

bool source_resolve_shape(const weft_node *node, const symbolic_dim *sizes, int count,
                          weft_shape *shape) {
  for (int axis = 0; axis < shape->rank; axis++) {
    const char *name = node->source->dim_names[axis];
    if (name && !look_up_dimension(node, sizes, count, name, &shape->dims[axis])) return false;
  }
  return is_shape_within_limit(shape, node->outputs[0]->dtype) ||
         weft_node_fail(node, "shape %s exceeds the limit of 1 TB per tensor",
                        format_shape(shape).text);
}

bool source_infer(weft_node *node) {
  const weft_source *source = node->source;
  const weft_graph_impl *impl = node->graph->impl;
  if (!source_resolve_shape(node, impl->sizes, impl->size_count, &node->outputs[0]->shape))
    return false;
  node->inferred = true;
  if (source->numbers) return infer_inline_value(node);
  if (node->kind != WEFT_INPUT && impl->weights && !(source->starts_from_init && source->has_shape))
    return infer_from_weights(node, impl->weights);
  return source->has_shape ||
         weft_node_fail(node,
                        "no shape is declared, and there is no weights file to read one from");
}

void graph_bind_plan_key(weft_graph *graph, const symbolic_dim *key, int count) {
  for (; count > 0 && key[count - 1].size == OVERRIDDEN; count--) {
    weft_node *node = name_map_find(&graph->impl->names, key[count - 1].name);
    node->kind = WEFT_INPUT;
    node->is_constant = false;
    *node->source = (weft_source){.has_shape = true, .has_dtype = true};
  }
  graph->impl->sizes = arena_copy(graph_get_arena(graph), key, count * sizeof *key);
  graph->impl->size_count = count;
}
