// Reads the sections of a graph file, and resolves tensor references.
#include "runtime/formats/graph_reader.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/formats/tensor_file.h"

enum { MAX_NODES = 200000 };

const char *get_document_weights_path(arena *memory, const yaml *root, const char *graph_path) {
  const yaml *item = yaml_get(root, "weights");
  if (!item || item->kind != YAML_SCALAR || yaml_is_null(item)) return nullptr;
  const char *slash = strrchr(graph_path, '/');
  int directory_length = slash && item->text[0] != '/' ? (int)(slash + 1 - graph_path) : 0;
  return arena_format(memory, "%.*s%s", directory_length, graph_path, item->text);
}

bool get_field(error_context context, const yaml *map, const char *key, yaml_kind kind,
               const yaml **out_item) {
  static const char *const kind_names[] = {"a scalar", "a list", "a mapping"};
  const yaml *item = yaml_get(map, key);
  *out_item = item && !yaml_is_null(item) ? item : nullptr;
  if (!*out_item || item->kind == kind) return true;
  return fail_at(context, item, "%s must be %s, not %s", key, kind_names[kind],
                 describe_item(context, item));
}

static bool read_header(const graph_reader *self) {
  static const char *const keys[] = {"weft",      "name",      "weights", "inputs",
                                     "constants", "variables", "nodes",   "outputs",
                                     "train",     "plan",      nullptr};
  error_context context = {self->graph};
  const yaml *version = yaml_get(self->root, "weft"), *name, *weights, *plan;
  inline_number number;
  if (version && (!yaml_parse_number(version, &number) || number.real != FORMAT_VERSION)) {
    return fail_at(context, version, "unsupported format version %s; expected %d",
                   describe_item(context, version), FORMAT_VERSION);
  }
  if (self->root->kind == YAML_MAP && !check_keys(context, self->root, keys)) return false;
  if (!version) return fail_at(context, self->root, "not a graph file: missing 'weft: 1'");
  if (!get_field(context, self->root, "name", YAML_SCALAR, &name)) return false;
  self->graph->name = name ? name->text : nullptr;
  return get_field(context, self->root, "weights", YAML_SCALAR, &weights) &&
         get_field(context, self->root, "plan", YAML_MAP, &plan) &&
         (!plan || read_plan_section(self->graph, plan));
}

static bool check_new_name(weft_graph *graph, const yaml *name) {
  error_context context = {graph};
  const weft_node *existing = name_map_find(&graph->impl->names, name->text);
  if (graph->node_count >= MAX_NODES)
    return fail_at(context, name, "the graph exceeds the limit of %d nodes", MAX_NODES);
  if (!name->text[0]) return fail_at(context, name, "a name must not be empty");
  return !existing || fail_at(context, name, "the name '%s' is already used on line %d", name->text,
                              existing->line);
}

static bool read_sources(const graph_reader *self, const char *key, weft_node_kind kind) {
  const yaml *map;
  if (!get_field((error_context){self->graph}, self->root, key, YAML_MAP, &map)) return false;
  for (int i = 0; map && i < map->count; i++) {
    const yaml *name = map->keys[i];
    if (!check_new_name(self->graph, name) ||
        !read_declaration(graph_add_source(self->graph, name->text, name->line, kind),
                          map->items[i]))
      return false;
  }
  return true;
}

static weft_node *add_named_node(weft_graph *graph, const yaml *map) {
  error_context context = {graph};
  const yaml *name = yaml_get(map, "name"), *op_name = yaml_get(map, "op");
  if (!name || name->kind != YAML_SCALAR) {
    fail_at(context, map, "each node must be a mapping with a name, an op and inputs");
    return nullptr;
  }
  if (!check_new_name(graph, name)) return nullptr;
  context.node = &(weft_node){.graph = graph, .name = name->text};
  if (!op_name || op_name->kind != YAML_SCALAR) {
    fail_at(context, map, "missing or non-scalar key 'op'");
    return nullptr;
  }
  const weft_op *op = weft_op_named(graph, op_name->text);
  if (op) return graph_add_node(graph, name->text, map->line, op);
  suggestion nearest = {.unknown_name = op_name->text};
  for (const weft_op *const *family = graph->impl->ops; *family; family++)
    for (op = *family; op->name; op++) suggestion_add_valid_name(&nearest, op->name);
  fail_at(context, op_name, "unknown op '%s'%s", op_name->text, nearest.hint);
  return nullptr;
}

static bool read_node(weft_graph *graph, const yaml *map) {
  static const char *const keys[] = {"name", "op", "inputs", "kernel", "layout", "reads", nullptr};
  static const char *const dump_keys[] = {"name",       "op",       "inputs", "kernel",
                                          "layout",     "reads",    "fused",  "workspace",
                                          "may_stream", "backward", "info",   nullptr};
  weft_node *node = add_named_node(graph, map);
  error_context context = {graph, node};
  const yaml *inputs;
  if (!node || !check_keys(context, map, graph->impl->dump.stage ? dump_keys : keys) ||
      !read_attrs(node, map) || !get_field(context, map, "inputs", YAML_LIST, &inputs))
    return false;
  // Inputs are connected later, but the output count may depend on the input count.
  weft_node node_with_inputs = *node;
  node_with_inputs.input_count = inputs ? inputs->count : 0;
  int output_count = node->op->count_outputs ? node->op->count_outputs(&node_with_inputs) : 1;
  if (output_count < 1 || graph->value_count + (int64_t)output_count > 8L * MAX_NODES)
    return weft_node_fail(
        node, "%s: %d outputs is out of range; expected at least 1, and at most %d in the graph",
        node->op->name, output_count, 8 * MAX_NODES);
  while (node->output_count < output_count) weft_add_output(node);
  return read_node_plan(node, map);
}

static weft_node *find_or_declare_node(const graph_reader *self, const char *name, int line) {
  weft_graph_impl *impl = self->graph->impl;
  weft_node *node = name_map_find(&impl->names, name);
  if (node || !impl->weights || !file_has_tensor(impl->weights, name)) return node;
  return graph_add_source(self->graph, name, line, WEFT_CONSTANT);
}

static void fail_unknown_tensor(const graph_reader *self, error_context context,
                                const yaml *reference) {
  weft_file *weights = self->graph->impl->weights;
  suggestion nearest = {.unknown_name = reference->text};
  for (int i = 0; i < self->graph->node_count; i++)
    if (self->graph->nodes[i] != context.node)
      suggestion_add_valid_name(&nearest, self->graph->nodes[i]->name);
  for (size_t i = 0; weights && i < weft_file_count(weights); i++)
    suggestion_add_valid_name(&nearest, weft_file_name(weights, i));
  const char *weights_error = self->weights_error;
  fail_at(context, reference, "unknown tensor '%s'%s%s%s", reference->text,
          weights_error ? ", and the weights file can't be read: " : "",
          weights_error ? weights_error : "", weights_error ? "" : nearest.hint);
}

weft_value *resolve_reference(const graph_reader *self, error_context context,
                              const yaml *reference) {
  if (reference->kind != YAML_SCALAR) {
    fail_at(context, reference, "expected the name of a tensor, got %s",
            describe_item(context, reference));
    return nullptr;
  }
  const char *text = reference->text, *colon = strrchr(text, ':');
  weft_node *node = find_or_declare_node(self, text, reference->line);
  long index = 0;
  if (!node && colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
    const char *name = weft_format(self->graph, "%.*s", (int)(colon - text), text);
    node = find_or_declare_node(self, name, reference->line);
    index = strtol(colon + 1, nullptr, 10);
  }
  if (node && index < node->output_count) return node->outputs[index];
  if (node) {
    fail_at(context, reference,
            "output index of '%s' is out of range: '%s' has %d output%s, indexed from 0", text,
            node->name, node->output_count, node->output_count == 1 ? "" : "s");
  } else {
    fail_unknown_tensor(self, context, reference);
  }
  return nullptr;
}

static weft_value *read_input(const graph_reader *self, weft_node *node, const yaml *item) {
  weft_graph *graph = self->graph;
  error_context context = {graph, node};
  bool is_number = !item->is_quoted && yaml_parse_number(item, &(inline_number){});
  if (!is_number && item->kind != YAML_LIST) return resolve_reference(self, context, item);
  if (is_number && name_map_find(&graph->impl->names, item->text)) {
    fail_at(context, item,
            "%s is both a number and a name; quote the name, or "
            "spell the number another way",
            item->text);
    return nullptr;
  }
  const char *name = weft_format(graph, "%s/input %d", node->name, node->input_count);
  weft_node *literal =
      graph_add_source(graph, graph_make_unique_name(graph, name), item->line, WEFT_CONSTANT);
  return read_value(context, item, literal) ? literal->outputs[0] : nullptr;
}

static bool read_nodes(const graph_reader *self) {
  weft_graph *graph = self->graph;
  const yaml *list;
  if (!get_field((error_context){graph}, self->root, "nodes", YAML_LIST, &list)) return false;
  int first = graph->node_count, count = list ? list->count : 0;
  for (int i = 0; i < count; i++)
    if (!read_node(graph, list->items[i])) return false;
  for (int i = 0; i < count; i++) {
    weft_node *node = graph->nodes[first + i];
    const yaml *inputs = yaml_get(list->items[i], "inputs");
    for (int k = 0; inputs && k < inputs->count; k++) {
      weft_value *value = read_input(self, node, inputs->items[k]);
      if (!value) return false;
      weft_set_input(node, k, value);
    }
    if (!connect_workspace(node, list->items[i])) return false;
  }
  return true;
}

static void add_output(weft_graph *graph, name_map *added, const char *name, weft_value *value) {
  if (name_map_find(added, name)) return;
  name_map_put(added, graph_get_arena(graph), name, value);
  weft_add_graph_output((weft_output){name, value});
}

static bool read_outputs(const graph_reader *self, const char *const *fetch) {
  error_context context = {self->graph};
  const yaml *outputs = yaml_get(self->root, "outputs");
  if (!outputs || outputs->count == 0)
    return fail_at(context, outputs ? outputs : self->root,
                   "the graph requires 'outputs: [name, ...]'");
  name_map added = {};
  for (int i = 0; i < outputs->count; i++) {
    weft_value *value = resolve_reference(self, context, outputs->items[i]);
    if (!value) return false;
    const yaml *name = outputs->keys ? outputs->keys[i] : outputs->items[i];
    if (!fetch && (self->graph->mode == WEFT_INFERENCE || self->graph->impl->dump.stage))
      add_output(self->graph, &added, name->text, value);
  }
  for (; fetch && *fetch; fetch++) {
    const yaml *mapped_output = yaml_get(outputs, *fetch),
               requested = {.line = outputs->line, .text = *fetch};
    weft_value *value =
        resolve_reference(self, context, mapped_output ? mapped_output : &requested);
    if (!value) return false;
    add_output(self->graph, &added, *fetch, value);
  }
  return true;
}

// Reads an item of `plan.keeps`: a tensor reference or, before the update pass, {gradient: tensor,
// of: variable} or {next: tensor, of: variable}.
static bool read_retained_value(const graph_reader *self, const yaml *item) {
  error_context context = {self->graph};
  const yaml *gradient = yaml_get(item, "gradient"), *variable = yaml_get(item, "of");
  const yaml *update = gradient ? gradient : yaml_get(item, "next");
  weft_output output = {
      .value = resolve_reference(self, context, update && variable ? update : item),
      .is_gradient = gradient != nullptr};
  if (!output.value ||
      (variable && !(output.variable = resolve_reference(self, context, variable))))
    return false;
  weft_add_graph_output(output);
  return true;
}

static bool read_retained_values(const graph_reader *self) {
  const yaml *list = nullptr;
  if (self->graph->impl->dump.stage &&
      !get_field((error_context){self->graph}, yaml_get(self->root, "plan"), "keeps", YAML_LIST,
                 &list))
    return false;
  for (int i = 0; list && i < list->count; i++)
    if (!read_retained_value(self, list->items[i])) return false;
  return true;
}

bool graph_read(weft_graph *graph, const yaml *root, const char *const *fetch,
                const char *weights_error) {
  graph_reader self = {graph, root, weights_error};
  return read_header(&self) && read_sources(&self, "inputs", WEFT_INPUT) &&
         read_sources(&self, "constants", WEFT_CONSTANT) &&
         read_sources(&self, "variables", WEFT_VARIABLE) && read_nodes(&self) &&
         read_outputs(&self, fetch) && graph->impl->train_section->read(&self) &&
         read_retained_values(&self) && weft_sort_nodes(graph);
}
