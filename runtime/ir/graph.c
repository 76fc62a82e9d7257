// Creates and rewrites nodes and values, keeping input lists and consumer lists consistent.
#include "runtime/ir/graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

weft_graph *graph_create(const char *path, const weft_op *const *ops) {
  struct {
    weft_graph graph;
    weft_graph_impl impl;
  } *storage = calloc(1, sizeof *storage);
  if (!storage) return nullptr;
  storage->impl.ops = ops;
  storage->graph = (weft_graph){.path = path, .impl = &storage->impl};
  return &storage->graph;
}

void graph_destroy(weft_graph *graph) {
  if (graph) arena_deinit(graph_get_arena(graph));
  free(graph);
}

void *weft_allocate(weft_graph *graph, size_t count, size_t size) {
  return arena_allocate(graph_get_arena(graph), count, size);
}

const char *weft_format(weft_graph *graph, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = arena_vformat(graph_get_arena(graph), format, arguments);
  va_end(arguments);
  return text;
}

bool weft_node_fail(const weft_node *node, const char *format, ...) {
  static const char *const kind_names[] = {"node", "input", "constant", "variable"};
  char cause[768];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(cause, sizeof cause, format, arguments);
  va_end(arguments);
  return fail(WEFT_INVALID, "%s:%d: %s '%.200s': %s", node->graph->path, node->line,
              kind_names[node->kind], node->name, cause);
}

void weft_note(weft_node *node, const char *format, ...) {
  arena *memory = graph_get_arena(node->graph);
  va_list arguments;
  va_start(arguments, format);
  const char *note = arena_vformat(memory, format, arguments);
  va_end(arguments);
  ARENA_PUSH(memory, node->notes, node->note_count, note);
}

const weft_op *weft_op_named(const weft_graph *graph, const char *name) {
  for (const weft_op *const *family = graph->impl->ops; *family; family++)
    for (const weft_op *op = *family; op->name; op++)
      if (strcasecmp(op->name, name) == 0) return op;
  return nullptr;
}

const char *node_get_op_name(const weft_node *node) {
  static const char *const source_names[] = {nullptr, "Input", "Constant", "Variable"};
  return node->op ? node->op->name : source_names[node->kind];
}

int op_count_attrs(const weft_op *op) {
  int count = 0;
  while (op && op->attrs && op->attrs[count].name) count++;
  return count;
}

weft_attr *weft_attr_of(const weft_node *node, const char *name) {
  for (int i = 0, count = op_count_attrs(node->op); i < count; i++)
    if (strcmp(node->op->attrs[i].name, name) == 0) return &node->attrs[i];
  return nullptr;
}

const char *graph_make_unique_name(weft_graph *graph, const char *base_name) {
  weft_graph_impl *impl = graph->impl;
  if (!name_map_find(&impl->names, base_name)) return base_name;
  int *count = name_map_find(&impl->name_counts, base_name);
  if (!count) {
    count = ARENA_NEW(&impl->memory, int);
    name_map_put(&impl->name_counts, &impl->memory, base_name, count);
  }
  const char *name = base_name;
  while (name_map_find(&impl->names, name))
    name = weft_format(graph, "%s_%d", base_name, ++*count + 1);
  return name;
}

weft_node *graph_add_node(weft_graph *graph, const char *name, int line, const weft_op *op) {
  weft_node *node = ARENA_NEW(graph_get_arena(graph), weft_node);
  *node = (weft_node){.graph = graph, .name = name, .line = line, .op = op, .step = -1};
  int attr_count = op_count_attrs(op);
  node->attrs = weft_allocate(graph, attr_count, sizeof *node->attrs);
  for (int i = 0; i < attr_count; i++) {
    node->attrs[i].real = op->attrs[i].default_value;
    node->attrs[i].value = (int64_t)op->attrs[i].default_value;
  }
  node->position = graph->node_count;
  ARENA_PUSH(graph_get_arena(graph), graph->nodes, graph->node_count, node);
  name_map_put(&graph->impl->names, graph_get_arena(graph), name, node);
  return node;
}

weft_node *graph_add_source(weft_graph *graph, const char *name, int line, weft_node_kind kind) {
  weft_node *node = graph_add_node(graph, name, line, nullptr);
  node->kind = kind;
  node->is_constant =
      kind == WEFT_CONSTANT || (kind == WEFT_VARIABLE && graph->mode == WEFT_INFERENCE);
  node->source = ARENA_NEW(graph_get_arena(graph), weft_source);
  weft_add_output(node);
  return node;
}

weft_value *weft_add_output(weft_node *node) {
  weft_value *value = ARENA_NEW(graph_get_arena(node->graph), weft_value);
  *value =
      (weft_value){.node = node, .index = node->output_count, .id = node->graph->value_count++};
  ARENA_PUSH(graph_get_arena(node->graph), node->outputs, node->output_count, value);
  return value;
}

weft_node *weft_node_begin(const weft_node *origin, const char *op_name, weft_value *const *inputs,
                           int input_count) {
  weft_graph *graph = origin->graph;
  const weft_op *op = weft_op_named(graph, op_name);
  if (!op) {
    weft_node_fail(origin, "a pass requested the unknown op '%s'", op_name);
    throw_error();
  }
  const char *name =
      graph_make_unique_name(graph, weft_format(graph, "%s/%s", origin->name, op->name));
  weft_node *node = graph_add_node(graph, name, origin->line, op);
  for (int i = 0; i < op_count_attrs(op); i++) {
    const weft_attr *inherited = weft_attr_of(origin, op->attrs[i].name);
    if (inherited) node->attrs[i] = *inherited;
  }
  for (int i = 0; i < input_count; i++) weft_set_input(node, i, inputs[i]);
  return node;
}

weft_value *weft_literal(const weft_node *origin, weft_dtype dtype, const weft_shape *shape,
                         const void *data) {
  weft_graph *graph = origin->graph;
  if (!weft_dtype_size(dtype)) {
    weft_node_fail(origin, "a pass requested a literal of the unknown dtype %d", (int)dtype);
    throw_error();
  }
  const char *name = graph_make_unique_name(graph, weft_format(graph, "%s/literal", origin->name));
  weft_node *node = graph_add_source(graph, name, origin->line, WEFT_CONSTANT);
  node->inferred = node->source->is_literal = true;
  weft_value *value = node->outputs[0];
  value->dtype = dtype;
  value->shape = *shape;
  value->constant_data = arena_copy(graph_get_arena(graph), data, get_tensor_bytes(shape, dtype));
  return value;
}

weft_value *weft_literal_ints(const weft_node *origin, const int64_t *values, int count) {
  return weft_literal(origin, WEFT_INT64, &(weft_shape){1, {count}}, values);
}

weft_value *weft_literal_float(const weft_node *origin, float value) {
  return weft_literal(origin, WEFT_FLOAT32, &(weft_shape){}, &value);
}

static void remove_consumer(weft_value *value, const weft_node *consumer) {
  int index = value->consumer_count - 1;
  while (value->consumers[index] != consumer) index--;
  value->consumers[index] = value->consumers[--value->consumer_count];
}

void weft_set_input(weft_node *node, int index, weft_value *value) {
  arena *memory = graph_get_arena(node->graph);
  if (index == node->input_count) {
    ARENA_PUSH(memory, node->inputs, node->input_count, value);
  } else {
    remove_consumer(node->inputs[index], node);
    node->inputs[index] = value;
  }
  ARENA_PUSH(memory, value->consumers, value->consumer_count, node);
}

void weft_replace(weft_value *old, weft_value *replacement) {
  weft_graph *graph = old->node->graph;
  if (old == replacement) return;
  replacement->replaced_name = old->replaced_name ? old->replaced_name : weft_get_value_name(old);
  while (old->consumer_count) {
    weft_node *consumer = old->consumers[old->consumer_count - 1];
    for (int i = 0; i < consumer->input_count; i++)
      if (consumer->inputs[i] == old) weft_set_input(consumer, i, replacement);
  }
  for (int i = 0; old->fetches && i < graph->output_count; i++) {
    if (graph->outputs[i].value != old) continue;
    graph->outputs[i].value = replacement;
    replacement->fetches++;
    old->fetches--;
  }
}

void weft_remove_node(weft_node *node) {
  while (node->input_count) remove_consumer(node->inputs[--node->input_count], node);
  node->output_count = 0;
}

void weft_bypass(weft_node *node, weft_value *replacement) {
  weft_pins *pins = &replacement->node->pins;
  if (replacement->node->op && replacement->index == 0 && !pins->layouts)
    pins->layouts = node->pins.layouts;
  if (node->pins.kernel || node->pins.reads)
    weft_note(replacement->node, "replaces '%s', whose kernel pin was dropped", node->name);
  weft_replace(node->outputs[0], replacement);
  weft_remove_node(node);
}

bool weft_has_role(const weft_node *node, weft_role role) {
  return node->op && node->output_count && node->op->role == role;
}

void weft_prune_nodes(weft_graph *graph) {
  for (int i = graph->node_count - 1; i >= 0; i--) {
    weft_node *node = graph->nodes[i];
    bool is_used = false;
    for (int k = 0; k < node->output_count; k++)
      is_used |= node->outputs[k]->consumer_count || node->outputs[k]->fetches;
    if (!is_used) weft_remove_node(node);
  }
}

weft_node *weft_sole_reader(const weft_value *value) {
  return value->consumer_count == 1 && !value->fetches ? value->consumers[0] : nullptr;
}

weft_node *weft_get_stream_consumer(const weft_node *node) {
  return node->outputs[0]->layout.streamed ? node->outputs[0]->consumers[0] : nullptr;
}

size_t weft_get_value_bytes(const weft_value *value) {
  if (value->layout.streamed) return 0;
  if (value->layout.packing) return value->layout.packing->bytes;
  return get_tensor_bytes(&value->shape, value->dtype);
}

const char *weft_get_value_name(const weft_value *value) {
  const weft_node *node = value->node;
  return value->index ? weft_format(node->graph, "%s:%d", node->name, value->index) : node->name;
}

int64_t weft_get_constant_int(const weft_value *value, int64_t index) {
  return load_integer(value->constant_data, value->dtype, index);
}

void weft_add_graph_output(weft_output output) {
  weft_graph *graph = output.value->node->graph;
  output.value->fetches++;
  ARENA_PUSH(graph_get_arena(graph), graph->outputs, graph->output_count, output);
}
