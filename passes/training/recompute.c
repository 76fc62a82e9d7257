// Rematerialization, which saves memory in training: a cheap result whose input is saved for the
// backward pass anyway is recomputed just before its use, instead of being saved too.
//
//   y = NormalizeBatch(x, ...)                y = NormalizeBatch(x, ...)
//   z = Conv2D(y, w)                          z = Conv2D(y, w)
//   ...                                 ->    ...
//                                             y2 = NormalizeBatch(x, ...)
//   dw = Conv2DBackpropFilter(y, dz)          dw = Conv2DBackpropFilter(y2, dz)
//
// Every normalization is cheap, and so is a convolution or matmul with a large output and a short
// reduction dimension.
#include <math.h>
#include <string.h>

#include "passes/passes.h"

// A recomputed convolution or matmul must save a fraction of the saved bytes that is
// MIN_BENEFIT_RATIO times the fraction that it adds to the forward multiplications. Together they
// may add MAX_ADDED_WORK of those multiplications, about 1.5% of a training step.
constexpr double MIN_BENEFIT_RATIO = 4.0;
constexpr double MAX_ADDED_WORK = 0.045;

static bool has_backward_consumer(const weft_value *value) {
  for (int r = 0; r < value->consumer_count; r++)
    if (value->consumers[r]->is_backward) return true;
  return false;
}

static bool is_forward(const weft_node *node) {
  return node->op && !node->is_constant && !node->is_backward;
}

static bool can_recompute(const weft_node *node, weft_role role) {
  return weft_has_role(node, role) && is_forward(node) && !node->outputs[0]->fetches &&
         has_backward_consumer(node->inputs[0]) &&
         (role == WEFT_ROLE_NORMALIZE || !node->fused.residual);
}

static double get_saved_bytes(const weft_node *node) {
  bool is_saved = is_forward(node) && has_backward_consumer(node->outputs[0]) &&
                  !can_recompute(node, WEFT_ROLE_NORMALIZE);
  return is_saved ? (double)weft_get_value_bytes(node->outputs[0]) : 0;
}

static double count_multiplications(const weft_node *node) {
  if (!weft_has_role(node, WEFT_ROLE_CONV_OR_MATMUL) || !is_forward(node)) return 0;
  const weft_shape *output_shape = &node->outputs[0]->shape;
  return (double)weft_shape_count(output_shape) *
         (double)weft_shape_count(&node->inputs[1]->shape) /
         fmax((double)output_shape->dims[node->op->axis(node)], 1);
}

// Returns, by node position, the convolutions and matmuls to recompute. Only the first half of the
// saved bytes is eligible: when the backward pass reaches it, enough memory is free for the copies.
static bool *select_convs_and_matmuls(weft_graph *graph) {
  bool *is_selected = weft_allocate(graph, graph->node_count, sizeof *is_selected);
  double total_bytes = 0, total_work = 0, cumulative_bytes = 0, added_work = 0;
  for (int i = 0; i < graph->node_count; i++) {
    total_bytes += get_saved_bytes(graph->nodes[i]);
    total_work += count_multiplications(graph->nodes[i]);
  }
  for (int i = 0; i < graph->node_count; i++) {
    double bytes = get_saved_bytes(graph->nodes[i]), work = count_multiplications(graph->nodes[i]);
    if ((cumulative_bytes += bytes) > total_bytes / 2) break;
    is_selected[i] = can_recompute(graph->nodes[i], WEFT_ROLE_CONV_OR_MATMUL) &&
                     bytes * total_work > MIN_BENEFIT_RATIO * work * total_bytes &&
                     added_work + work <= MAX_ADDED_WORK * total_work;
    if (is_selected[i]) added_work += work;
  }
  return is_selected;
}

// The sort after this pass moves the copy to just before its first consumer.
static weft_value *clone_node(const weft_node *node) {
  int own_input_count = (int)strlen(node->op->signature);
  weft_node *copy = weft_node_begin(node, node->op->name, node->inputs, own_input_count);
  weft_value *recomputed = weft_node_finish(copy);
  for (int i = own_input_count; i < node->input_count; i++)
    weft_set_input(copy, i, node->inputs[i]);
  copy->pins = node->pins;
  copy->fused = node->fused;
  copy->is_backward = true;
  weft_note(copy, "recomputes '%s', so that its output need not be saved", node->name);
  return recomputed;
}

// Reverse order, so that a cheap input of a copy is recomputed too.
static bool run_recompute_pass(weft_graph *graph) {
  const bool *is_selected = select_convs_and_matmuls(graph);
  for (int i = graph->node_count - 1; i >= 0; i--) {
    const weft_node *node = graph->nodes[i];
    bool is_cheap = is_selected[i] || can_recompute(node, WEFT_ROLE_NORMALIZE);
    if (!is_cheap || !has_backward_consumer(node->outputs[0])) continue;
    weft_value *original = node->outputs[0], *recomputed = clone_node(node);
    // Iterate backwards: removing a consumer moves the last one to its index.
    for (int r = original->consumer_count - 1; r >= 0; r--) {
      weft_node *consumer = original->consumers[r];
      int input = 0;
      while (consumer->inputs[input] != original) input++;
      if (consumer->is_backward) weft_set_input(consumer, input, recomputed);
    }
  }
  return true;
}

const weft_pass recompute_pass = {"recompute", WEFT_STAGE_EXPANDED, WEFT_STAGE_EXPANDED,
                                  run_recompute_pass,
                                  "recomputes cheap results in the backward pass, to save memory"};
