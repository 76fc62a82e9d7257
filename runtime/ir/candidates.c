// Adds, confirms and selects candidate kernels, estimates conversion costs, and folds constants.
#include <math.h>

#include "runtime/ir/kernel.h"

const weft_kernel noop_kernel = {};

weft_candidate *weft_add_candidate(weft_node *node, const weft_kernel *kernel, const char *name) {
  weft_graph *graph = node->graph;
  weft_candidate *candidate = ARENA_NEW(graph_get_arena(graph), weft_candidate);
  candidate->kernel = kernel;
  candidate->name = name;
  candidate->inputs = weft_allocate(graph, node->input_count, sizeof(weft_layout));
  candidate->outputs = weft_allocate(graph, node->output_count, sizeof(weft_layout));
  ARENA_PUSH(graph_get_arena(graph), node->candidates, node->candidate_count, candidate);
  return candidate;
}

void weft_collect_candidates(weft_node *node) {
  bool is_empty = true;
  for (int i = 0; i < node->output_count; i++)
    is_empty &= weft_shape_count(&node->outputs[i]->shape) == 0;
  if (!node->op || is_empty)
    weft_add_candidate(node, &noop_kernel, "none");
  else if (node->op->offer)
    node->op->offer(node);
}

bool weft_confirm_candidate(weft_node *node, weft_candidate *candidate) {
  if (candidate->confirmed) return true;
  candidate->confirmed = true;
  return !candidate->kernel->confirm || candidate->kernel->confirm(node, candidate);
}

bool weft_usable(weft_node *node, weft_candidate *candidate) {
  if (candidate->is_excluded) return false;
  if (!weft_confirm_candidate(node, candidate)) throw_error();
  return isfinite(candidate->cycles);
}

void weft_choose(weft_node *node, weft_candidate *candidate) {
  node->choice = candidate;
  for (int i = 0; i < node->output_count; i++) node->outputs[i]->layout = candidate->outputs[i];
}

double weft_estimate_conversion_cycles(const weft_value *value) {
  // The fixed cost of a oneDNN call with its own team, and the slowdown of a transposing copy
  // relative to a contiguous one.
  const double overhead_cycles = 6000, slowdown = 1.5;
  double bytes = 2 * (double)get_tensor_bytes(&value->shape, value->dtype);
  if (value->node->is_constant) return 0;
  if (value->conversion_cycles > 0) return value->conversion_cycles;
  return overhead_cycles +
         slowdown * machine_estimate_transfer_cycles(value->node->graph->machine, bytes, bytes);
}

double weft_edge_cycles(const weft_value *value, weft_layout from, weft_layout to) {
  if (weft_layout_equal(from, to.packing ? (weft_layout){} : to, &value->shape)) return 0;
  return from.streamed || to.streamed || value->is_workspace
             ? INFINITY
             : weft_estimate_conversion_cycles(value);
}

double weft_microseconds(double cycles) { return cycles / CYCLES_PER_SECOND * 1e6; }

bool node_evaluate(weft_node *node) {
  weft_graph *graph = node->graph;
  weft_collect_candidates(node);
  weft_candidate *candidate = node->choice = node->candidates[0];
  const weft_kernel *kernel = candidate->kernel;
  if (!weft_confirm_candidate(node, candidate) || (kernel->prepare && !kernel->prepare(node)))
    return false;

  arena *memory = graph_get_arena(graph);
  weft_graph_impl *impl = graph->impl;
  if (impl->address_count < graph->value_count) {
    impl->address_count = 2 * graph->value_count;
    impl->addresses = arena_allocate(memory, impl->address_count, sizeof(void *));
  }
  void **addresses = impl->addresses;
  for (int i = 0; i < node->input_count; i++)
    addresses[node->inputs[i]->id] = (void *)node->inputs[i]->constant_data;
  for (int i = 0; i < node->output_count; i++) {
    weft_value *output = node->outputs[i];
    output->constant_data = addresses[output->id] =
        candidate->is_view && i == 0 ? addresses[node->inputs[0]->id]
                                     : arena_allocate(memory, 1, weft_get_value_bytes(output));
  }
  frame buffers = {addresses, arena_allocate(memory, 1, candidate->scratch_bytes)};
  return !kernel->run || kernel->run(node, &buffers, (thread_context){0, 1});
}
