// Implements weft_restore: replaces a graph during planning with a dump that an external pass may
// have edited.
#include <string.h>

#include "passes/passes.h"
#include "runtime/formats/graph_reader.h"

static bool check_outputs(const weft_graph *graph, const weft_graph *original) {
  for (int i = 0; i < graph->output_count || i < original->output_count; i++) {
    const char *name = i < graph->output_count ? graph->outputs[i].name : nullptr;
    const char *original_name = i < original->output_count ? original->outputs[i].name : nullptr;
    if (name && original_name ? strcmp(name, original_name) != 0 : name != original_name)
      return fail(WEFT_INVALID,
                  "%s: a pass may not add, remove or rename outputs, but output '%s' differs",
                  graph->path, original_name ? original_name : name);
  }
  return true;
}

// Restores the output order, because an external pass may have sorted the YAML mapping.
static void restore_output_order(weft_graph *graph, const weft_graph *original) {
  for (int i = 0; i < original->output_count && original->outputs[i].name; i++) {
    for (int k = i; k < graph->output_count && graph->outputs[k].name; k++) {
      weft_output output = graph->outputs[k];
      if (strcmp(output.name, original->outputs[i].name) != 0) continue;
      graph->outputs[k] = graph->outputs[i];
      graph->outputs[i] = output;
      break;
    }
  }
}

// Copies the metadata that a dump omits from `old`, the previous node of the same name, if any.
static bool inherit_metadata(weft_node *node, const weft_node *old) {
  bool is_same_input = old && old->kind == WEFT_INPUT &&
                       old->outputs[0]->dtype == node->outputs[0]->dtype &&
                       shape_equal(&old->outputs[0]->shape, &node->outputs[0]->shape);
  if (node->kind == WEFT_INPUT && !is_same_input)
    return weft_node_fail(node, "a pass may not add or change an input");
  if (!old) return true;
  node->line = old->line;
  if (node->graph->stage < WEFT_STAGE_CHOSEN || !node->choice || !old->choice ||
      strcmp(node->choice->name, old->choice->name) == 0) {
    node->notes = old->notes;
    node->note_count = old->note_count;
  }
  for (int i = 0; i < node->output_count && i < old->output_count; i++)
    node->outputs[i]->replaced_name = old->outputs[i]->replaced_name;
  return true;
}

static bool read_dump(weft_graph *graph, const weft_graph *original, const yaml *root) {
  dump_header *dump = &graph->impl->dump;
  struct training_config *training = graph->impl->training;
  graph->nodes = nullptr;
  graph->outputs = nullptr;
  graph->node_count = graph->value_count = graph->output_count = graph->step_count = 0;
  graph->arena_bytes = 0;
  graph->stage = WEFT_STAGE_WRITTEN;
  graph->impl->names = (name_map){};
  *dump = (dump_header){};
  if (!graph_read(graph, root, nullptr, nullptr)) return false;
  graph->impl->training = training;
  if (dump->stage != original->stage) {
    return fail(WEFT_INVALID, "%s: a pass must preserve the `plan` section and its stage, %s",
                graph->path, weft_get_stage_name(original->stage));
  }
  restore_output_order(graph, original);
  return check_outputs(graph, original);
}

bool weft_restore(weft_graph *graph, const char *name, weft_bytes text) {
  const weft_graph original = *graph;
  name_map old_nodes = {};
  for (int i = 0; i < graph->node_count; i++)
    name_map_put(&old_nodes, graph_get_arena(graph), graph->nodes[i]->name, graph->nodes[i]);
  graph->path = name;
  if (!text.data) text = (weft_bytes){""};
  const yaml *root = load_yaml_document(graph_get_arena(graph), name, text);
  if (!root || !read_dump(graph, &original, root)) return false;
  // Shape inference needs starts_from_init: such a variable may be absent from the weights file.
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *old = name_map_find(&old_nodes, graph->nodes[i]->name);
    if (old && old->source && graph->nodes[i]->source)
      graph->nodes[i]->source->starts_from_init = old->source->starts_from_init;
  }
  if (!resume_pass.run(graph)) return false;
  for (int i = 0; i < graph->node_count; i++)
    if (!inherit_metadata(graph->nodes[i], name_map_find(&old_nodes, graph->nodes[i]->name)))
      return false;
  graph->path = original.path;
  return true;
}
