// Alias and liveness analysis: which values share a buffer, and during which steps it is live.
#include "runtime/ir/graph.h"

weft_value *weft_get_alias_root(const weft_value *value, size_t *out_offset) {
  size_t offset = 0;
  for (; value->alias_base; value = value->alias_base) offset += value->offset;
  if (out_offset) *out_offset = offset;
  return (weft_value *)value;
}

bool weft_is_in_arena(const weft_value *value) {
  return value->node->step >= 0 && weft_get_value_bytes(value) > 0;
}

weft_lifetime *weft_compute_lifetimes(weft_graph *graph) {
  weft_lifetime *lifetimes = weft_allocate(graph, graph->value_count, sizeof *lifetimes);
  for (int id = 0; id < graph->value_count; id++) lifetimes[id].first = graph->step_count;
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    for (int k = 0; k < node->output_count; k++) {
      const weft_value *value = node->outputs[k];
      weft_lifetime *lifetime = &lifetimes[weft_get_alias_root(value, nullptr)->id];
      lifetime->first = (int)min64(lifetime->first, node->step);
      lifetime->last = (int)max64(lifetime->last, value->fetches ? graph->step_count : node->step);
      for (int r = 0; r < value->consumer_count; r++) {
        // A consumer in another pool is not ordered with this pool's steps.
        const weft_node *consumer = value->consumers[r];
        lifetime->last = (int)max64(
            lifetime->last, consumer->pool == node->pool ? consumer->step : graph->step_count);
      }
    }
  }
  return lifetimes;
}

// A view aliases its input, so the view's consumers count as consumers of `value`.
static bool are_consumers_done(const weft_value *value, const weft_node *ignored_node,
                               const bool *is_done) {
  for (int r = 0; r < value->consumer_count; r++) {
    const weft_node *consumer = value->consumers[r];
    if (consumer == ignored_node) continue;
    if (!is_done[consumer->position] ||
        (consumer->choice->is_view &&
         !are_consumers_done(consumer->outputs[0], ignored_node, is_done)))
      return false;
  }
  return true;
}

bool weft_can_run_update(const weft_node *update, const bool *is_done) {
  if (!weft_has_role(update, WEFT_ROLE_UPDATE)) return true;
  // Input 0 is only read, even if it is a variable.
  for (int i = 1; i < update->input_count; i++) {
    const weft_value *input = update->inputs[i];
    if (input->node->kind == WEFT_VARIABLE && !are_consumers_done(input, update, is_done))
      return false;
  }
  return true;
}
