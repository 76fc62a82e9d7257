// Topological sort by depth-first search, with an explicit stack because graphs can be very deep.
#include "runtime/ir/graph.h"

enum { UNVISITED = -1, ON_STACK = -2 };

typedef struct {
  weft_node *node;
  int inputs_left;
} stack_entry;

typedef struct {
  weft_graph *graph;
  stack_entry *stack;
  int depth;
} sort_state;

static bool fail_cycle(const sort_state *state, const weft_node *start) {
  const char *path = start->name;
  int listed_count = 0;
  for (int i = state->depth - 1; state->stack[i].node != start && listed_count < 12;
       i--, listed_count++)
    path = weft_format(state->graph, "%s -> %s", path, state->stack[i].node->name);
  return weft_node_fail(start, "dependency cycle: %s%s -> %s", path,
                        listed_count == 12 ? " -> ..." : "", start->name);
}

static void push_node(sort_state *state, weft_node *node) {
  node->position = ON_STACK;
  state->stack[state->depth++] = (stack_entry){node, node->input_count};
}

static void pop_node(sort_state *state) {
  weft_node *node = state->stack[--state->depth].node;
  node->position = state->graph->node_count;
  state->graph->nodes[state->graph->node_count++] = node;
  if (!node->op) return;
  node->is_constant = true;
  for (int i = 0; i < node->input_count; i++)
    node->is_constant &= node->inputs[i]->node->is_constant;
}

// Input 0 is visited last, so that the nodes of a streamed chain stay adjacent.
static bool visit_from_root(sort_state *state, weft_node *root) {
  for (push_node(state, root); state->depth;) {
    stack_entry *top = &state->stack[state->depth - 1];
    if (top->inputs_left == 0) {
      pop_node(state);
      continue;
    }
    weft_node *input = top->node->inputs[--top->inputs_left]->node;
    if (input->output_count == 0)
      return weft_node_fail(top->node, "input '%s' has been removed", input->name);
    if (input->position == ON_STACK) return fail_cycle(state, input);
    if (input->position == UNVISITED) push_node(state, input);
  }
  return true;
}

bool weft_sort_nodes(weft_graph *graph) {
  int count = graph->node_count;
  weft_node **unsorted =
      arena_copy(graph_get_arena(graph), graph->nodes, count * sizeof(weft_node *));
  sort_state state = {graph, weft_allocate(graph, count, sizeof(stack_entry))};
  for (int i = 0; i < count; i++) unsorted[i]->position = UNVISITED;
  graph->node_count = 0;
  for (int i = 0; i < count; i++) {
    weft_node *node = unsorted[i];
    if (node->position != UNVISITED || node->output_count == 0 || weft_get_stream_consumer(node))
      continue;
    if (!visit_from_root(&state, node)) return false;
  }
  return true;
}
