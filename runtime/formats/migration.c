// Reverts two passes whose results are in the training plans of weft 0.2 and 0.3.
//
// `panels` gave a filter and its gradient one more axis:
//
//   w: {shape: [3, 3, 8, 32], panels: 16}             w: {shape: [3, 3, 8, 32]}
//   Conv2DBackpropFilter(x, [2, 3, 3, 8, 16], d)   -> Conv2DBackpropFilter(x, [3, 3, 8, 32], d)
//
// `norms` replaced Moments by an op that also passed its input through:
//
//   m = MeasureBatch(c, mean, variance)                 m = Moments(c, mean, variance)
//   y = NormalizeBatch(m:0, m:1, ...)                -> y = NormalizeBatch(c, m:0, ...)
#include "runtime/formats/migration.h"

#include <string.h>
#include <strings.h>

typedef struct {
  arena *memory;
  yaml *root, *nodes;      // mutable copies; each node is a copy too
  name_map nodes_by_name;  // from a name to the copy of its node
  name_map references;     // from an output of MeasureBatch to its replacement
} migration;

static yaml *copy_item(arena *memory, const yaml *item) {
  yaml *copy = ARENA_NEW(memory, yaml);
  *copy = *item;
  const yaml ***arrays[] = {&copy->items, &copy->keys};
  for (int i = 0; i < COUNT_OF(arrays) && *arrays[i]; i++)
    *arrays[i] = memcpy(arena_allocate(memory, item->count, sizeof(yaml *)), *arrays[i],
                        item->count * sizeof(yaml *));
  return copy;
}

static const yaml *create_scalar(arena *memory, int line, const char *text) {
  return copy_item(memory, &(yaml){YAML_SCALAR, line, text, .is_quoted = true});
}

// Replaces the value of `key`, or deletes `key` if `value` is nullptr. Never adds a key.
static void set_field(yaml *map, const char *key, const yaml *value) {
  int count = 0;
  for (int i = 0; map->kind == YAML_MAP && i < map->count; i++) {
    const yaml *item = strcmp(map->keys[i]->text, key) == 0 ? value : map->items[i];
    if (!item) continue;
    map->keys[count] = map->keys[i];
    map->items[count++] = item;
  }
  if (map->kind == YAML_MAP) map->count = count;
}

// Replaces the value of `key` by a mutable copy. Returns the copy, or nullptr if `key` is absent.
static yaml *copy_field(arena *memory, yaml *map, const char *key) {
  const yaml *item = yaml_get(map, key);
  yaml *copy = item ? copy_item(memory, item) : nullptr;
  if (copy) set_field(map, key, copy);
  return copy;
}

static const char *get_text(const yaml *item) {
  return item && item->kind == YAML_SCALAR ? item->text : "";
}

static const yaml *get_input(const yaml *node, int index) {
  const yaml *inputs = yaml_get(node, "inputs");
  return inputs && inputs->kind == YAML_LIST && index < inputs->count ? inputs->items[index]
                                                                      : nullptr;
}

static bool has_op(const yaml *node, const char *op) {
  return strcasecmp(get_text(yaml_get(node, "op")), op) == 0;
}

// ---- panels ----

// Traces the filter gradient `reference` back through additions, and sets input 1 of each node that
// takes the filter's shape to `shape`.
static void restore_gradient_shape(migration *self, const yaml *reference, const yaml *shape) {
  const yaml **pending = nullptr;
  int count = 0;
  ARENA_PUSH(self->memory, pending, count, reference);
  name_map visited = {};
  for (int i = 0; i < count; i++) {
    yaml *node = name_map_find(&self->nodes_by_name, get_text(pending[i]));
    if (!node || name_map_find(&visited, pending[i]->text)) continue;
    name_map_put(&visited, self->memory, pending[i]->text, node);
    bool has_shape_input = has_op(node, "Conv2DBackpropFilter") ||
                           has_op(node, "Conv3DBackpropFilterV2") || has_op(node, "BroadcastTo");
    if (has_shape_input && get_input(node, 1))
      copy_field(self->memory, node, "inputs")->items[1] = shape;
    for (int k = 0; !has_shape_input && get_input(node, k); k++)
      ARENA_PUSH(self->memory, pending, count, get_input(node, k));
  }
}

static void revert_panels(migration *self) {
  yaml *variables = copy_field(self->memory, self->root, "variables");
  name_map shapes = {};
  for (int i = 0; variables && variables->keys && i < variables->count; i++) {
    const yaml *shape = yaml_get(variables->items[i], "shape");
    if (!shape || !yaml_get(variables->items[i], "panels")) continue;
    yaml *declaration = copy_item(self->memory, variables->items[i]);
    set_field(declaration, "panels", nullptr);
    set_field(declaration, "outputs_first", nullptr);
    variables->items[i] = declaration;
    name_map_put(&shapes, self->memory, variables->keys[i]->text, (void *)shape);
  }
  // A variable is paired with its gradient by `keeps` before the update pass, and by ApplyGradient
  // after that pass.
  const yaml *keeps = yaml_get(yaml_get(self->root, "plan"), "keeps");
  for (int i = 0; keeps && i < keeps->count; i++) {
    const yaml *shape = name_map_find(&shapes, get_text(yaml_get(keeps->items[i], "of")));
    if (shape) restore_gradient_shape(self, yaml_get(keeps->items[i], "gradient"), shape);
  }
  for (int i = 0; i < self->nodes->count; i++) {
    const yaml *node = self->nodes->items[i];
    const yaml *shape = name_map_find(&shapes, get_text(get_input(node, 1)));
    if (shape && has_op(node, "ApplyGradient"))
      restore_gradient_shape(self, get_input(node, 0), shape);
  }
}

// ---- norms ----

static void restore_moments(migration *self, yaml *node) {
  enum { OUTPUT_COUNT = 4 };
  static const char *const pins[] = {"kernel", "layout", "reads"};
  const char *name = get_text(yaml_get(node, "name"));
  const yaml *input = get_input(node, 0);
  if (!input) return;
  set_field(node, "op", create_scalar(self->memory, node->line, "Moments"));
  for (int i = 0; i < COUNT_OF(pins); i++) set_field(node, pins[i], nullptr);
  yaml *producer = name_map_find(&self->nodes_by_name, get_text(input));
  if (producer) set_field(producer, "may_stream", nullptr);
  name_map_put(&self->references, self->memory, name, (void *)input);
  for (int i = 0; i < OUTPUT_COUNT; i++) {
    const yaml *replacement = i ? create_scalar(self->memory, node->line,
                                                arena_format(self->memory, "%s:%d", name, i - 1))
                                : input;
    name_map_put(&self->references, self->memory, arena_format(self->memory, "%s:%d", name, i),
                 (void *)replacement);
  }
}

static const yaml *replace_in_item(migration *self, const yaml *item) {
  if (item->kind == YAML_SCALAR) {
    const yaml *replacement = name_map_find(&self->references, item->text);
    return replacement ? replacement : item;
  }
  yaml *copy = copy_item(self->memory, item);
  for (int i = 0; i < copy->count; i++) copy->items[i] = replace_in_item(self, copy->items[i]);
  return copy;
}

// Applies self->references to the value of `key`, at any depth.
static void replace_references(migration *self, yaml *map, const char *key) {
  const yaml *item = yaml_get(map, key);
  if (item) set_field(map, key, replace_in_item(self, item));
}

static void revert_norms(migration *self) {
  for (int i = 0; i < self->nodes->count; i++) {
    yaml *node = (yaml *)self->nodes->items[i];
    if (has_op(node, "MeasureBatch")) restore_moments(self, node);
    if (has_op(node, "NormalizeBatch")) set_field(node, "may_stream", nullptr);
  }
  for (int i = 0; i < self->nodes->count; i++)
    replace_references(self, (yaml *)self->nodes->items[i], "inputs");
  replace_references(self, self->root, "outputs");
  replace_references(self, copy_field(self->memory, self->root, "plan"), "keeps");
}

static void remove_pass_names(arena *memory, yaml *root) {
  yaml *done = copy_field(memory, copy_field(memory, root, "plan"), "done");
  if (!done || done->kind != YAML_LIST) return;
  int old_count = done->count;
  done->count = 0;
  for (int i = 0; i < old_count; i++) {
    const char *name = get_text(done->items[i]);
    if (strcmp(name, "panels") != 0 && strcmp(name, "norms") != 0)
      done->items[done->count++] = done->items[i];
  }
}

const yaml *migrate_document(arena *memory, const yaml *root) {
  if (!yaml_get(root, "plan")) return root;
  migration self = {memory, copy_item(memory, root)};
  remove_pass_names(memory, self.root);
  self.nodes = copy_field(memory, self.root, "nodes");
  if (!self.nodes || self.nodes->kind != YAML_LIST) return root;
  for (int i = 0; i < self.nodes->count; i++) {
    yaml *node = copy_item(memory, self.nodes->items[i]);
    self.nodes->items[i] = node;
    name_map_put(&self.nodes_by_name, memory, get_text(yaml_get(node, "name")), node);
  }
  revert_panels(&self);
  revert_norms(&self);
  return self.root;
}
