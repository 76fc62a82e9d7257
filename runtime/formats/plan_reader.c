// Reads planning results: a node's pins, and the keys that only a dump has.
#include "runtime/formats/graph_reader.h"

const char *const stage_names[] = {"written", "shaped",    "derived",   "expanded", "offered",
                                   "chosen",  "converted", "scheduled", "placed",   nullptr};
const char *const mode_names[] = {"inference", "validation", "training", nullptr};

const char *weft_get_stage_name(weft_stage stage) { return stage_names[stage]; }

bool read_flag(error_context context, const yaml *map, const char *key, bool *out_flag) {
  const yaml *item = yaml_get(map, key);
  int64_t index = 0;
  if (item && !read_enum(context, item, key, boolean_names, &index)) return false;
  *out_flag = index;
  return true;
}

// Reads `key`, a name or a list of names, as a null-terminated array. Leaves `*out_names` unchanged
// if the value is absent or null.
static bool read_names(error_context context, const yaml *map, const char *key,
                       const char *const **out_names) {
  const yaml *list = yaml_get(map, key);
  if (!list || yaml_is_null(list)) return true;
  int count = list->kind == YAML_LIST ? list->count : 1;
  const char **names = weft_allocate(context.graph, count + 1, sizeof *names);
  for (int i = 0; i < count; i++) {
    const yaml *item = list->kind == YAML_LIST ? list->items[i] : list;
    if (item->kind != YAML_SCALAR)
      return fail_at(context, item, "%s must be a name or a list of names, not %s", key,
                     describe_item(context, item));
    names[i] = item->text;
  }
  *out_names = names;
  return true;
}

static bool read_symbolic_dims(error_context context, const yaml *plan, dump_header *dump) {
  const yaml *map;
  if (!get_field(context, plan, "sizes", YAML_MAP, &map)) return false;
  for (int i = 0; map && i < map->count; i++) {
    inline_number size;
    if (!yaml_parse_number(map->items[i], &size) || !size.is_integer || size.integer < 0)
      return fail_at(context, map, "sizes: '%s' must be a non-negative integer, not %s",
                     map->keys[i]->text, describe_item(context, map->items[i]));
    symbolic_dim dim = {map->keys[i]->text, size.integer};
    ARENA_PUSH(graph_get_arena(context.graph), dump->sizes, dump->size_count, dim);
  }
  return true;
}

bool read_plan_section(weft_graph *graph, const yaml *map) {
  static const char *const keys[] = {"stage", "mode",  "sizes", "made_for",
                                     "done",  "keeps", nullptr};
  static const char *const usage_hints[] = {"use `weft run`, without --train",
                                            "a validation plan can't be loaded on its own",
                                            "use `weft train` or `weft bench`, or add --train"};
  error_context context = {graph};
  dump_header *dump = &graph->impl->dump;
  const yaml *stage = yaml_get(map, "stage"), *mode = yaml_get(map, "mode"), *made_for;
  const char *const *done = nullptr;
  int64_t stage_index = 0, mode_index = WEFT_INFERENCE;
  if (!check_keys(context, map, keys)) return false;
  if (!stage) return fail_at(context, map, "plan: missing required key 'stage'");
  if (!read_enum(context, stage, "stage", stage_names + 1, &stage_index) ||
      (mode && !read_enum(context, mode, "mode", mode_names, &mode_index)) ||
      !get_field(context, map, "made_for", YAML_SCALAR, &made_for) ||
      !read_names(context, map, "done", &done) || !read_symbolic_dims(context, map, dump))
    return false;
  dump->stage = (weft_stage)(stage_index + 1);
  dump->line = map->line;
  graph->impl->completed_pass_count = 0;
  for (; done && *done; done++)
    ARENA_PUSH(graph_get_arena(graph), graph->impl->completed_passes,
               graph->impl->completed_pass_count, *done);
  dump->made_for = made_for ? made_for->text : nullptr;
  return mode_index == graph->mode ||
         fail_at(context, map, "this plan is for %s, not %s; %s", mode_names[mode_index],
                 mode_names[graph->mode], usage_hints[mode_index]);
}

static bool read_fused(weft_node *node, const yaml *map) {
  const char *const *post_ops = nullptr;
  error_context context = {node->graph, node};
  if (!read_names(context, map, "fused", &post_ops)) return false;
  for (; post_ops && *post_ops; post_ops++)
    if (!node_add_post_op(node, *post_ops))
      return fail_at(context, map, "%s can't fuse post-op '%s'", node->op->name, *post_ops);
  return true;
}

static bool read_workspace(weft_node *node, const yaml *map) {
  bool has_workspace = false;
  if (!read_flag((error_context){node->graph, node}, map, "workspace", &has_workspace))
    return false;
  if (has_workspace && !node->op->workspace_spec.forward) {
    node->workspace = weft_add_output(node);
    node->workspace->is_workspace = true;
  }
  return true;
}

bool read_node_plan(weft_node *node, const yaml *map) {
  static const char *const expanded_stage_keys[] = {"fused", "workspace", "may_stream", nullptr};
  error_context context = {node->graph, node};
  for (int i = 0; node->graph->impl->dump.stage < WEFT_STAGE_EXPANDED && expanded_stage_keys[i];
       i++)
    if (yaml_get(map, expanded_stage_keys[i]))
      return fail_at(context, map, "%s requires a plan of stage expanded or later",
                     expanded_stage_keys[i]);
  const yaml *kernel;
  if (!get_field(context, map, "kernel", YAML_SCALAR, &kernel)) return false;
  node->pins.kernel = kernel ? kernel->text : nullptr;
  return read_names(context, map, "layout", &node->pins.layouts) &&
         read_names(context, map, "reads", &node->pins.reads) && read_fused(node, map) &&
         read_workspace(node, map) && read_flag(context, map, "backward", &node->is_backward) &&
         read_flag(context, map, "may_stream", &node->outputs[0]->may_stream);
}

bool connect_workspace(weft_node *node, const yaml *map) {
  bool has_workspace = false;
  if (!read_flag((error_context){node->graph, node}, map, "workspace", &has_workspace))
    return false;
  if (has_workspace && !node->workspace && node->input_count)
    node->workspace = node->inputs[node->input_count - 1];
  return true;
}

bool read_initializer_fields(weft_node *node, const yaml *map) {
  error_context context = {node->graph, node};
  weft_source *source = node->source;
  const yaml *fans;
  if (!get_field(context, map, "fans", YAML_LIST, &fans) ||
      !read_flag(context, map, "state", &source->is_state))
    return false;
  source->starts_from_init = source->is_state;
  if (!fans) return true;
  inline_number fan_in, fan_out;
  if (fans->count != 2 || !yaml_parse_number(fans->items[0], &fan_in) ||
      !yaml_parse_number(fans->items[1], &fan_out) || fan_in.integer < 1 || fan_out.integer < 1)
    return fail_at(context, fans, "fans must be two positive integers, [fan_in, fan_out]");
  source->fan_in = fan_in.integer;
  source->fan_out = fan_out.integer;
  return true;
}
