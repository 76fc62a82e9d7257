// Rebuilds the IR of a dump at its recorded stage. A dump stores only decisions: shapes, kernel
// parameters, packings and memory offsets are recomputed. So are the conversions, and the stored
// ones are validated against them.
//
//   c = Conv2D(x, w)   layout: nChw8c         c = Conv2D(x, w)   onednn   nhwc -> nChw8c
//   t = Convert(c)     layout: plain    ->    t = Convert(c)     onednn   nChw8c -> plain
//   a = Softmax(t)     layout: plain          a = Softmax(t)     scan     plain -> plain
#include <inttypes.h>
#include <string.h>

#include "passes/passes.h"
#include "runtime/formats/graph_reader.h"
#include "runtime/ir/pins.h"

// A conversion node from the dump, and its index in the node order.
typedef struct {
  const weft_node *node;
  int position;
} stored_conversion;

// Input `index` of `consumer`, or graph output `index` if `consumer` is nullptr.
typedef struct {
  weft_node *consumer;
  int index;
  stored_conversion packing, conversion;  // stored conversions on this edge, if any
} graph_edge;

typedef struct {
  weft_graph *graph;
  const dump_header *dump;
  const weft_op *pack_op;
  graph_edge *edges;
  weft_node **order;
  int edge_count, order_count;
} resume_state;

static bool check_dimensions(const weft_graph *graph, const dump_header *dump) {
  for (int i = 0; i < dump->size_count; i++) {
    for (int k = 0; k < graph->impl->size_count; k++) {
      symbolic_dim planned = dump->sizes[i], requested = graph->impl->sizes[k];
      if (strcmp(planned.name, requested.name) != 0 || planned.size == requested.size) continue;
      return fail(WEFT_INVALID,
                  "%s:%d: this plan is valid only for %s=%" PRId64 ", not %" PRId64
                  "; replan the original graph for that size",
                  graph->path, dump->line, planned.name, planned.size, requested.size);
    }
  }
  return true;
}

static bool is_conversion(const resume_state *self, const weft_node *node) {
  return node->input_count == 1 && !node_is_fused(node) && !node->workspace &&
         (node->op == self->pack_op || node->op->role == WEFT_ROLE_CONVERT);
}

static weft_value *get_edge_value(const resume_state *self, const graph_edge *edge) {
  return edge->consumer ? edge->consumer->inputs[edge->index]
                        : self->graph->outputs[edge->index].value;
}

static void add_edge(resume_state *self, graph_edge edge) {
  const weft_node *producer = get_edge_value(self, &edge)->node;
  if (is_conversion(self, producer) && producer->op == self->pack_op) {
    edge.packing = (stored_conversion){producer, producer->position};
    producer = producer->inputs[0]->node;
  }
  if (is_conversion(self, producer))
    edge.conversion = (stored_conversion){producer, producer->position};
  ARENA_PUSH(graph_get_arena(self->graph), self->edges, self->edge_count, edge);
}

static void remove_conversions(resume_state *self) {
  weft_graph *graph = self->graph;
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    ARENA_PUSH(graph_get_arena(graph), self->order, self->order_count, node);
    for (int k = 0; k < node->input_count && !is_conversion(self, node); k++)
      add_edge(self, (graph_edge){node, k});
  }
  for (int i = 0; i < graph->output_count; i++) add_edge(self, (graph_edge){nullptr, i});
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (!is_conversion(self, node)) continue;
    weft_value *source = node->inputs[0];
    const char *replaced_name = source->replaced_name;
    weft_replace(node->outputs[0], source);
    source->replaced_name = replaced_name;
    weft_remove_node(node);
  }
}

static bool infer_all_nodes(weft_graph *graph, weft_stage stage) {
  // Update ops can be inferred only at the stage at which the update pass adds them.
  if (graph->mode == WEFT_TRAINING && stage > WEFT_STAGE_DERIVED) graph->stage = WEFT_STAGE_DERIVED;
  for (int i = 0, count = graph->node_count; i < count; i++) {
    weft_node *node = graph->nodes[i];
    if (!node->output_count) continue;
    if (node_is_fused(node) || node->workspace ? !node_infer_with_post_ops(node)
                                               : !weft_node_infer(node))
      return false;
  }
  graph->stage = stage < WEFT_STAGE_EXPANDED ? stage : WEFT_STAGE_EXPANDED;
  return weft_sort_nodes(graph) && graph_verify(graph);
}

static bool has_equivalent_name(weft_layout expected, const weft_shape *shape, const char *name) {
  static const int blocks[] = {0, 1, 8, 16};
  for (int i = 0; shape->rank > 1 && i < 2 * COUNT_OF(blocks); i++) {
    weft_layout layout = {i % 2 ? 1 : shape->rank - 1, blocks[i / 2]};
    if (layout_matches_name(layout, shape, name) && weft_layout_equal(layout, expected, shape))
      return true;
  }
  return layout_matches_name(expected, shape, name);
}

static bool check_edge(const resume_state *self, const graph_edge *edge) {
  const weft_value *value = get_edge_value(self, edge);
  weft_layout expected =
      edge->consumer ? edge->consumer->choice->inputs[edge->index] : (weft_layout){};
  if (expected.packing) expected = (weft_layout){};
  const weft_node *conversion = edge->conversion.node;
  const char *stored_layout =
      conversion && conversion->pins.layouts ? conversion->pins.layouts[0] : nullptr;
  if (conversion ? !stored_layout || has_equivalent_name(expected, &value->shape, stored_layout)
                 : weft_layout_equal(value->layout, expected, &value->shape))
    return true;
  const char *requirement =
      edge->consumer ? weft_format(self->graph, "kernel %s reads", edge->consumer->choice->name)
                     : "the graph outputs";
  return weft_node_fail(
      edge->consumer ? edge->consumer
      : conversion   ? conversion
                     : value->node,
      "%s '%s' as %s, but its layout is %s; both ends of an edge must have one layout. Set `stage: "
      "chosen` to insert the conversions automatically",
      requirement, conversion ? conversion->name : weft_get_value_name(value),
      weft_get_layout_name(expected, &value->shape),
      conversion ? stored_layout : weft_get_layout_name(value->layout, &value->shape));
}

// Gives the regenerated conversion `node` the name, line and position of the stored one.
static void replace_stored_conversion(resume_state *self, stored_conversion old, weft_node *node,
                                      bool *has_position) {
  if (!old.node || self->order[old.position] != old.node || has_position[node->position]) return;
  has_position[node->position] = true;
  node->name = old.node->name;
  node->line = old.node->line;
  self->order[old.position] = node;
  name_map_put(&self->graph->impl->names, graph_get_arena(self->graph), node->name, node);
}

static bool restore_order(resume_state *self) {
  weft_graph *graph = self->graph;
  bool *has_position = weft_allocate(graph, graph->node_count, sizeof *has_position);
  for (const graph_edge *edge = self->edges; edge < self->edges + self->edge_count; edge++) {
    if (edge->consumer && !edge->consumer->output_count) continue;
    weft_node *producer = get_edge_value(self, edge)->node;
    if (producer->op == self->pack_op) {
      replace_stored_conversion(self, edge->packing, producer, has_position);
      producer = producer->inputs[0]->node;
    }
    if (weft_has_role(producer, WEFT_ROLE_CONVERT))
      replace_stored_conversion(self, edge->conversion, producer, has_position);
  }
  for (int i = 0; i < graph->node_count; i++)
    ARENA_PUSH(graph_get_arena(graph), self->order, self->order_count, graph->nodes[i]);
  graph->nodes = self->order;
  graph->node_count = self->order_count;
  return weft_sort_nodes(graph);
}

static bool restore_conversions(resume_state *self) {
  for (const graph_edge *edge = self->edges; edge < self->edges + self->edge_count; edge++)
    if (!self->dump->has_other_target && (!edge->consumer || edge->consumer->output_count) &&
        !check_edge(self, edge))
      return false;
  return graph_run_pass(self->graph, &convert_pass) && restore_order(self);
}

// Moves the updates to the end first, because other kernels may read a variable later than the
// stored ones did.
static bool recompute_schedule(weft_graph *graph) {
  for (int i = 0, count = graph->node_count; i < count; i++) {
    weft_node *node = graph->nodes[i];
    if (!weft_has_role(node, WEFT_ROLE_UPDATE)) continue;
    graph->nodes[i] = graph->nodes[0];
    ARENA_PUSH(graph_get_arena(graph), graph->nodes, graph->node_count, node);
  }
  return weft_sort_nodes(graph) && graph_run_pass(graph, &schedule_pass);
}

static bool restore_schedule(weft_graph *graph) {
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (!node->op || node->is_constant) continue;
    node->step = graph->step_count;
    graph->step_count += !weft_get_stream_consumer(node);
  }
  graph->stage = WEFT_STAGE_SCHEDULED;
  return graph_verify(graph);
}

static bool run_resume_pass(weft_graph *graph) {
  dump_header *dump = &graph->impl->dump;
  weft_stage stage = dump->stage;
  dump->has_other_target |=
      dump->made_for && strcmp(dump->made_for, graph_describe_target(graph)) != 0;
  resume_state self = {graph, dump, weft_op_named(graph, "PackFilter")};
  if (!check_dimensions(graph, dump)) return false;
  remove_conversions(&self);
  return infer_all_nodes(graph, stage) &&
         (stage < WEFT_STAGE_OFFERED || graph_run_pass(graph, &offer_pass)) &&
         (stage < WEFT_STAGE_CHOSEN || graph_run_pass(graph, &layout_pass)) &&
         (stage < WEFT_STAGE_CONVERTED || restore_conversions(&self)) &&
         (stage < WEFT_STAGE_SCHEDULED ||
          (dump->has_other_target ? recompute_schedule(graph) : restore_schedule(graph))) &&
         (stage < WEFT_STAGE_SCHEDULED || graph_run_pass(graph, &place_pass)) &&
         (stage < WEFT_STAGE_PLACED || graph_run_pass(graph, &memory_pass));
}

const weft_pass resume_pass = {"resume", WEFT_STAGE_WRITTEN, WEFT_STAGE_WRITTEN, run_resume_pass,
                               "rebuilds a dump's graph at its recorded stage"};
