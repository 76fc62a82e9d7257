// Adds state variables and assignments to a training graph.
#include "runtime/training/state.h"

weft_value *add_state_variable(const weft_node *origin, const char *name, weft_dtype dtype,
                               const weft_shape *shape) {
  weft_graph *graph = origin->graph;
  if (name_map_find(&graph->impl->names, name)) {
    weft_node_fail(origin, "the name '%s' is reserved for a training state variable", name);
    throw_error();
  }
  weft_node *node = graph_add_source(graph, name, origin->line, WEFT_VARIABLE);
  node->inferred = node->source->is_state = node->source->starts_from_init = true;
  node->source->init = INIT_ZEROS;
  node->outputs[0]->dtype = dtype;
  node->outputs[0]->shape = *shape;
  return node->outputs[0];
}

void assign_variable(weft_value *variable, weft_value *next) {
  if (variable->node->kind == WEFT_VARIABLE && variable->node->graph->mode == WEFT_TRAINING)
    weft_add_graph_output((weft_output){.value = next, .variable = variable});
}
