// The IR verifier. It runs after every pass, so an invalid graph is attributed to the pass that
// produced it and is never executed.
#include "runtime/ir/kernel.h"
#include "runtime/ir/pins.h"

bool verify_workspace_source(const weft_node *node) {
  const weft_value *workspace = node->workspace;
  if (!workspace || workspace->node == node) return true;
  const char *forward = node->op->workspace_spec.forward;
  if (!forward) return weft_node_fail(node, "%s does not accept a workspace", node->op->name);
  return (workspace == node->inputs[node->input_count - 1] &&
          workspace == workspace->node->workspace &&
          workspace->node->op == weft_op_named(node->graph, forward)) ||
         weft_node_fail(node, "last input: expected the workspace of a %s, got '%s'", forward,
                        weft_get_value_name(node->inputs[node->input_count - 1]));
}

static bool verify_workspace(const weft_node *node) {
  if (!verify_workspace_source(node)) return false;
  const weft_node *forward = node->workspace ? node->workspace->node : node;
  if (forward == node) return true;
  const weft_value *result = node->inputs[node->op->workspace_spec.output];
  if (weft_has_role(result->node, WEFT_ROLE_CONVERT)) result = result->node->inputs[0];
  return (weft_attrs_equal(node, forward) &&
          (result == forward->outputs[0] || weft_shape_count(&result->shape) == 0)) ||
         weft_node_fail(node,
                        "a workspace must come from the forward op with the same tensors and "
                        "attributes, and '%s' does not",
                        weft_get_value_name(node->workspace));
}

static bool verify_edges(const weft_node *node, int *use_counts) {
  for (int i = 0; i < node->input_count; i++) {
    const weft_value *input = node->inputs[i];
    if (input->node->position >= node->position)
      return weft_node_fail(node, "input '%s' follows its consumer in the node order",
                            weft_get_value_name(input));
    if (input->is_workspace && (input != node->workspace || i + 1 < node->input_count)) {
      return weft_node_fail(node, "'%s' is a workspace, which only its op's gradient may read",
                            weft_get_value_name(input));
    }
    use_counts[input->id]++;
  }
  return verify_workspace(node);
}

static bool verify_output(const weft_value *value, const int *use_counts) {
  const weft_node *node = value->node;
  weft_layout layout = value->layout;
  if (use_counts[value->id] != value->consumer_count)
    return weft_node_fail(node, "the consumer list of output %d does not match the graph's edges",
                          value->index);
  if (layout.block > 1 && value->shape.dims[layout.channel_axis] % layout.block)
    return weft_node_fail(node, "block size %d does not divide the channel count", layout.block);
  if (layout.streamed && (!weft_sole_reader(value) || value->consumers[0]->inputs[0] != value))
    return weft_node_fail(node, "a streamed output must be input 0 of its only consumer");
  if (node->graph->stage >= WEFT_STAGE_CONVERTED && value->fetches &&
      !weft_layout_equal(layout, (weft_layout){}, &value->shape))
    return weft_node_fail(node, "graph output: expected a row-major layout, got %s",
                          weft_get_layout_name(layout, &value->shape));
  return true;
}

static bool verify_input_layout(const weft_node *node, int index) {
  const weft_value *input = node->inputs[index];
  weft_layout expected = node->choice->inputs[index];
  bool is_convertible = !input->is_workspace && !input->layout.streamed && !expected.streamed;
  if (weft_layout_equal(input->layout, expected, &input->shape)) {
    return !input->pixel_stride || expected.allows_pixel_stride ||
           weft_node_fail(node, "the selected kernel requires input '%s' to be contiguous",
                          weft_get_value_name(input));
  }
  if (is_convertible && node->graph->stage < WEFT_STAGE_CONVERTED) return true;
  const char *rule = is_convertible ? "both ends of an edge must have one layout"
                     : input->is_workspace
                         ? "a workspace is never converted"
                         : "a streamed edge requires matching producer and consumer kernels";
  return weft_node_fail(node, "kernel %s reads '%s' as %s, but %s writes it as %s; %s",
                        node->choice->name, weft_get_value_name(input),
                        weft_get_layout_name(expected, &input->shape), input->node->choice->name,
                        weft_get_layout_name(input->layout, &input->shape), rule);
}

static bool verify_choice(weft_node *node) {
  weft_candidate *choice = node->choice;
  int index = 0;
  while (index < node->candidate_count && node->candidates[index] != choice) index++;
  if (index == node->candidate_count)
    return weft_node_fail(node, choice ? "the selected kernel is not a candidate of this node"
                                       : "no kernel is selected");
  if (choice->is_excluded) {
    return weft_node_fail(node, "kernel %s violates the pins %s", choice->name,
                          format_pins(node->graph, &node->pins));
  }
  if (!weft_usable(node, choice))
    return weft_node_fail(node, "kernel %s does not support this node", choice->name);
  for (int i = 0; i < node->output_count; i++) {
    const weft_value *value = node->outputs[i];
    if (weft_layout_equal(value->layout, choice->outputs[i], &value->shape)) continue;
    return weft_node_fail(node, "kernel %s writes '%s' as %s, but the value's layout is %s",
                          choice->name, weft_get_value_name(value),
                          weft_get_layout_name(choice->outputs[i], &value->shape),
                          weft_get_layout_name(value->layout, &value->shape));
  }
  return true;
}

static bool verify_step(const weft_node *node) {
  if ((node->step < 0) != (!node->op || node->is_constant))
    return weft_node_fail(
        node, "a node must have a step if and only if it is computed from a graph input");
  for (int i = 0; i < node->input_count && node->step >= 0; i++) {
    const weft_value *input = node->inputs[i];
    if (input->layout.streamed ? input->node->step != node->step : input->node->step >= node->step)
      return weft_node_fail(node, "input '%s' is not computed before this node's step",
                            weft_get_value_name(input));
  }
  return true;
}

static bool verify_node(weft_node *node, const int *use_counts) {
  weft_stage stage = node->graph->stage;
  if (stage >= WEFT_STAGE_SHAPED && !node->inferred)
    return weft_node_fail(node, "output shapes have not been inferred");
  for (int i = 0; i < node->output_count; i++)
    if (!verify_output(node->outputs[i], use_counts)) return false;
  if (stage >= WEFT_STAGE_OFFERED && !node->candidate_count)
    return weft_node_fail(node, "no candidate kernels; add nodes before the pass 'offer'");
  if (stage < WEFT_STAGE_CHOSEN) return true;
  if (!verify_choice(node)) return false;
  for (int i = 0; i < node->input_count; i++)
    if (!verify_input_layout(node, i)) return false;
  return stage < WEFT_STAGE_SCHEDULED || verify_step(node);
}

static bool verify_updates(weft_graph *graph) {
  bool *is_done = weft_allocate(graph, graph->node_count, sizeof *is_done);
  for (int i = 0; i < graph->node_count; is_done[i++] = true)
    if (!weft_can_run_update(graph->nodes[i], is_done))
      return weft_node_fail(graph->nodes[i],
                            "the update overwrites a variable that a later step reads");
  return true;
}

typedef struct {
  const weft_node *node;
  size_t begin, end;
  weft_lifetime lifetime;
} allocation;

// Allocations are added in order of their first step, so expired ones are dropped from `live`.
static bool add_allocation(allocation *live, int *count, allocation next) {
  if (next.end > next.node->graph->arena_bytes)
    return weft_node_fail(next.node, "buffer extends past the end of the arena");
  for (int i = *count - 1; i >= 0; i--) {
    allocation other = live[i];
    if (other.lifetime.last < next.lifetime.first)
      live[i] = live[--*count];
    else if (other.begin < next.end && next.begin < other.end)
      return weft_node_fail(next.node, "buffer overlaps a live buffer of '%s'", other.node->name);
  }
  live[(*count)++] = next;
  return true;
}

static bool verify_memory(weft_graph *graph) {
  const weft_lifetime *lifetimes = weft_compute_lifetimes(graph);
  allocation *live = weft_allocate(graph, graph->value_count + graph->node_count, sizeof *live);
  bool *is_allocated = weft_allocate(graph, graph->value_count, sizeof *is_allocated);
  int count = 0;
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (node->step < 0) continue;
    allocation scratch = {node,
                          node->scratch_offset,
                          node->scratch_offset + node->choice->scratch_bytes,
                          {node->step, node->step}};
    if (scratch.end > scratch.begin && !add_allocation(live, &count, scratch)) return false;
    for (int k = 0; k < node->output_count; k++) {
      const weft_value *root = weft_get_alias_root(node->outputs[k], nullptr);
      if (is_allocated[root->id] || !weft_is_in_arena(root)) continue;
      is_allocated[root->id] = true;
      allocation buffer = {node, root->offset, root->offset + weft_get_value_bytes(root),
                           lifetimes[root->id]};
      if (!add_allocation(live, &count, buffer)) return false;
    }
  }
  return true;
}

bool graph_verify(weft_graph *graph) {
  int *use_counts = weft_allocate(graph, graph->value_count, sizeof *use_counts);
  for (int i = 0; i < graph->node_count; i++)
    if (!verify_edges(graph->nodes[i], use_counts)) return false;
  for (int i = 0; i < graph->node_count; i++)
    if (!verify_node(graph->nodes[i], use_counts)) return false;
  if (graph->stage >= WEFT_STAGE_SCHEDULED && !verify_updates(graph)) return false;
  for (int i = 0; i < graph->output_count; i++) {
    const weft_node *producer = graph->outputs[i].value->node;
    if (!producer->output_count)
      return weft_node_fail(producer, "the producer of a graph output has been removed");
  }
  return graph->stage < WEFT_STAGE_PLACED || verify_memory(graph);
}

static bool verify_shapes(weft_node *node) {
  weft_value *previous = weft_allocate(node->graph, node->output_count, sizeof *previous);
  for (int i = 0; i < node->output_count; i++) previous[i] = *node->outputs[i];
  if (!node_infer_with_post_ops(node)) return false;
  for (int i = 0; i < node->output_count; i++) {
    const weft_value *value = node->outputs[i];
    if (value->dtype == previous[i].dtype && shape_equal(&value->shape, &previous[i].shape))
      continue;
    return weft_node_fail(node, "'%s' is recorded as %s %s, but shape inference gives %s %s",
                          weft_get_value_name(value), weft_dtype_name(previous[i].dtype),
                          format_shape(&previous[i].shape).text, weft_dtype_name(value->dtype),
                          format_shape(&value->shape).text);
  }
  return true;
}

bool graph_verify_shapes(weft_graph *graph) {
  weft_stage stage = graph->stage;
  graph->stage = WEFT_STAGE_DERIVED;  // the only stage at which update ops can be inferred
  bool ok = true;
  for (int i = 0; ok && i < graph->node_count; i++)
    ok = !graph->nodes[i]->op || verify_shapes(graph->nodes[i]);
  graph->stage = stage;
  return ok;
}

bool graph_run_pass(weft_graph *graph, const weft_pass *pass) {
  if (!pass->run(graph)) return false;
  if (pass->result_stage > graph->stage) graph->stage = pass->result_stage;
  return (weft_sort_nodes(graph) && graph_verify(graph)) ||
         fail_with_prefix("pass '%s' produced an invalid graph: ", pass->name);
}
