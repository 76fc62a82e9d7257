// Reverse-mode automatic differentiation: expands each Gradients node into ordinary nodes, using
// each op's `gradient` callback.
//
//   y = Relu(x)                       y = Relu(x)
//   d = Gradients(y, x)         ->    d = ReluGrad(ones, y)
#include "passes/passes.h"

typedef struct {
  weft_node *request;
  // Indexed by value id, for the values that existed before the expansion.
  bool *requires_gradient;  // depends on a tensor that the request differentiates by
  weft_value **gradients;
} backward_state;

static weft_value *add_constant_like(const weft_node *origin, const weft_value *value,
                                     float fill_value) {
  return WEFT_EMIT(origin, "BroadcastTo", weft_literal_float(origin, fill_value),
                   weft_literal_ints(origin, value->shape.dims, value->shape.rank));
}

static void mark_required_gradients(const backward_state *state) {
  const weft_node *request = state->request;
  for (int i = 1; i < request->input_count; i++)
    state->requires_gradient[request->inputs[i]->id] = true;
  for (int i = 0; i < request->position; i++) {
    const weft_node *node = request->graph->nodes[i];
    bool requires_gradient = false;
    for (int k = 0; k < node->input_count; k++)
      requires_gradient |= state->requires_gradient[node->inputs[k]->id];
    for (int k = 0; requires_gradient && k < node->output_count; k++)
      state->requires_gradient[node->outputs[k]->id] =
          dtype_has_class(node->outputs[k]->dtype, WEFT_CLASS_FLOAT);
  }
}

static bool backpropagate_node(const backward_state *state, weft_node *node) {
  weft_value **output_gradients =
      weft_allocate(node->graph, node->output_count, sizeof(weft_value *));
  bool has_gradient = false;
  for (int k = 0; k < node->output_count; k++)
    has_gradient |= (output_gradients[k] = state->gradients[node->outputs[k]->id]) != nullptr;
  for (int k = 0; has_gradient && k < node->input_count; k++) {
    int id = node->inputs[k]->id;
    if (!state->requires_gradient[id]) continue;
    if (!node->op->gradient) {
      return weft_node_fail(node, "%s has no derivative, and '%s' needs one", node->op->name,
                            state->request->name);
    }
    weft_value *contribution = node->op->gradient(node, k, output_gradients),
               **sum = &state->gradients[id];
    if (contribution) *sum = *sum ? WEFT_EMIT(node, "AddV2", *sum, contribution) : contribution;
  }
  return true;
}

static bool expand_gradients(weft_node *request) {
  weft_graph *graph = request->graph;
  backward_state state = {request, weft_allocate(graph, graph->value_count, sizeof(bool)),
                          weft_allocate(graph, graph->value_count, sizeof(weft_value *))};
  mark_required_gradients(&state);
  int first_new_position = graph->node_count;
  weft_value *y = request->inputs[0];
  state.gradients[y->id] = add_constant_like(request, y, 1);
  for (int i = y->node->position; i >= 0; i--)
    if (!backpropagate_node(&state, graph->nodes[i])) return false;
  for (int i = 0; i < request->output_count; i++) {
    weft_value *x = request->inputs[i + 1], *gradient = state.gradients[x->id];
    weft_replace(request->outputs[i], gradient ? gradient : add_constant_like(request, x, 0));
  }
  for (int i = first_new_position; i < graph->node_count; i++) graph->nodes[i]->is_backward = true;
  weft_remove_node(request);
  return true;
}

// One Gradients node may consume another's outputs, so the graph is sorted after each expansion.
static bool run_gradients_pass(weft_graph *graph) {
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (!node->op || node->op->role != WEFT_ROLE_GRADIENTS) continue;
    if (!expand_gradients(node) || !weft_sort_nodes(graph)) return false;
    i--;
  }
  return true;
}

const weft_pass gradients_pass = {"gradients", WEFT_STAGE_SHAPED, WEFT_STAGE_DERIVED,
                                  run_gradients_pass,
                                  "expands Gradients nodes into ordinary nodes"};
