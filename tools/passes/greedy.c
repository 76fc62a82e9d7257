// An example plugin: a greedy layout pass. For each node in topological order, it selects the
// candidate with the lowest cost given the input layouts. It has no lookahead, so the built-in pass
// can find a cheaper plan.
//
//   cc -shared -fPIC greedy.c -o greedy.so $(pkg-config --cflags weft)
//   weft plan GRAPH --plugin greedy.so --explain
#include <math.h>
#include <weft_pass.h>

// Returns the kernel's cycles, plus those of converting its inputs and any graph outputs.
static double cost_of(const weft_node *node, const weft_candidate *candidate) {
  double cycles = candidate->cycles;
  for (int i = 0; i < node->input_count; i++) {
    const weft_value *input = node->inputs[i];
    cycles += weft_edge_cycles(input, input->layout, candidate->inputs[i]);
  }
  for (int i = 0; i < node->output_count; i++) {
    const weft_layout row_major = {0};
    if (node->outputs[i]->fetches)
      cycles += weft_edge_cycles(node->outputs[i], candidate->outputs[i], row_major);
  }
  return cycles;
}

static bool choose(weft_node *node) {
  weft_candidate *best = NULL;
  double least = INFINITY;
  for (int k = 0; k < node->candidate_count; k++) {
    weft_candidate *candidate = node->candidates[k];
    // A streamed output would also constrain the consumer's candidate.
    if (candidate->outputs[0].streamed || !weft_usable(node, candidate)) continue;
    // INFINITY if the candidate does not match the layout of its workspace input.
    double cycles = cost_of(node, candidate);
    if (cycles < least) {
      least = cycles;
      best = candidate;
    }
  }
  if (!best) return weft_node_fail(node, "no kernel fits its inputs");
  weft_choose(node, best);
  weft_note(node, "greedy: %.1f us, of which %.1f are conversions", weft_microseconds(least),
            weft_microseconds(least - best->cycles));
  return true;
}

// graph->nodes is in topological order.
static bool run(weft_graph *graph) {
  for (int i = 0; i < graph->node_count; i++)
    if (!choose(graph->nodes[i])) return false;
  return true;
}

// This pass advances the stage from offered to chosen, so it replaces the built-in layout pass.
WEFT_PLUGIN({"greedy", WEFT_STAGE_OFFERED, WEFT_STAGE_CHOSEN, run,
             "takes the cheapest kernel for each node in turn"});
