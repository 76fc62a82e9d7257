// Formats a plan as JSON.
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "runtime/formats/plan_printer.h"

static void release_json(void *json) { json_decref(json); }

// Transfers `json` to the graph's arena, so that a thrown error leaks nothing. Throws an
// out-of-memory error if `json` is nullptr.
static json_t *adopt_json(weft_graph *graph, json_t *json) {
  if (!json) {
    (void)fail_no_memory();
    throw_error();
  }
  arena_defer(graph_get_arena(graph), release_json, json);
  return json;
}

static void append_item(weft_graph *graph, json_t *array, json_t *item) {
  if (json_array_append(array, adopt_json(graph, item)) != 0) adopt_json(graph, nullptr);
}

// `layouts` is nullptr before kernel selection, when every value is row-major.
static json_t *build_layout_array(weft_graph *graph, weft_value *const *values,
                                  const weft_layout *layouts, int count) {
  json_t *names = adopt_json(graph, json_array());
  for (int i = 0; i < count; i++) {
    weft_layout layout = layouts ? layouts[i] : (weft_layout){};
    append_item(graph, names, json_string(weft_get_layout_name(layout, &values[i]->shape)));
  }
  return names;
}

static json_t *build_candidate_array(const weft_node *node) {
  weft_graph *graph = node->graph;
  json_t *candidates = adopt_json(graph, json_array());
  for (int i = 0; i < node->candidate_count; i++) {
    const weft_candidate *candidate = node->candidates[i];
    if (!isfinite(candidate->cycles)) continue;
    json_t *reads = build_layout_array(graph, node->inputs, candidate->inputs, node->input_count);
    json_t *layouts =
        build_layout_array(graph, node->outputs, candidate->outputs, node->output_count);
    append_item(graph, candidates,
                json_pack("{ss sO sO sf sb}", "kernel", candidate->name, "reads", reads, "layouts",
                          layouts, "estimated_us", weft_microseconds(candidate->cycles), "chosen",
                          candidate == node->choice));
  }
  return candidates;
}

static json_t *build_node_object(const weft_node *node) {
  weft_graph *graph = node->graph;
  json_t *inputs = adopt_json(graph, json_array()), *shapes = adopt_json(graph, json_array());
  json_t *fused = adopt_json(graph, json_array());
  for (int i = 0; i < node->input_count; i++)
    append_item(graph, inputs, json_string(weft_get_value_name(node->inputs[i])));
  for (int i = 0; i < node->output_count; i++)
    append_item(graph, shapes, json_loads(format_shape(&node->outputs[i]->shape).text, 0, nullptr));
  for (const char *const *post_op = node_get_post_ops(node); *post_op; post_op++)
    append_item(graph, fused, json_string(*post_op));
  const weft_node *forward = node->workspace ? node->workspace->node : node;
  const weft_candidate *choice = node->choice;
  json_t *layouts = build_layout_array(graph, node->outputs, choice ? choice->outputs : nullptr,
                                       node->output_count);
  json_t *candidates = build_candidate_array(node), *reasons = adopt_json(graph, json_array());
  for (int i = 0; i < node->note_count; i++)
    append_item(graph, reasons, json_string(node->notes[i]));
  return json_pack("{ss ss ss? sO sO sO sO ss* si si sf sO sO}", "name", node->name, "op",
                   node_get_op_name(node), "kernel", choice ? choice->name : nullptr, "inputs",
                   inputs, "layouts", layouts, "shapes", shapes, "fused", fused, "workspace",
                   forward == node ? nullptr : forward->name, "step", node->step, "pool",
                   node->pool, "estimated_us", choice ? weft_microseconds(choice->cycles) : 0,
                   "reasons", reasons, "candidates", candidates);
}

const char *format_plan_json(weft_graph *graph, const char *placement) {
  json_t *inputs = adopt_json(graph, json_array()), *constants = adopt_json(graph, json_array());
  json_t *nodes = adopt_json(graph, json_array()), *outputs = adopt_json(graph, json_array());
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    append_item(graph,
                node->is_constant ? constants
                : node->op        ? nodes
                                  : inputs,
                build_node_object(node));
  }
  for (int i = 0; i < graph->output_count && graph->outputs[i].name; i++) {
    const char *tensor = weft_get_value_name(graph->outputs[i].value);
    append_item(graph, outputs,
                json_pack("{ss ss}", "name", graph->outputs[i].name, "tensor", tensor));
  }
  json_t *plan = adopt_json(
      graph,
      json_pack("{ss ss* ss si sb sI sO sO sO sO}", "stage", weft_get_stage_name(graph->stage),
                "placement", placement, "isa", get_isa_name(graph->machine->isa), "threads",
                graph->machine->threads, "exact_search", graph->layouts_are_optimal, "arena_bytes",
                (json_int_t)graph->arena_bytes, "inputs", inputs, "nodes", nodes, "outputs",
                outputs, "constants", constants));
  char *text = json_dumps(plan, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
  if (!text) adopt_json(graph, nullptr);
  arena_defer(graph_get_arena(graph), free, text);
  return weft_format(graph, "%s\n", text);
}
