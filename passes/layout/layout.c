// Selects each node's kernel, and thus each value's layout, to minimize the total cost of kernels
// and conversions. Layout strategies, kernel preferences and pins are penalties added to that cost.
//
//   c = Conv2D(x, w)                  c = Conv2D(x, w)   winograd:4x4   nhwc -> nhwc
//   r = Reshape(c, ...)         ->    r = Reshape(c)     view           plain -> plain
#include <math.h>

#include "passes/layout/layout_set.h"
#include "passes/layout/solver.h"
#include "passes/passes.h"
#include "runtime/ir/pins.h"

// Penalties in cycles. Each dominates the previous one, and the first dominates any real cost.
constexpr double NOT_BLOCKED_PENALTY = 1e12;
constexpr double NOT_PREFERRED_PENALTY = 1e13;
constexpr double PIN_MISMATCH_PENALTY = 1e14;
// Finite, so that if the pins are unsatisfiable, the solution identifies the conflicting edge.
constexpr double INFEASIBLE_COST = 1e19;
// Under `blocked`, breaks ties so that an op keeps the blocked layout of its input.
constexpr double PLAIN_TIE_BREAK_PENALTY = 100;

typedef struct {
  weft_candidate **options;
  solver_variable *variable;
} node_variable;

static bool has_blocked_layout(const weft_node *node, const weft_candidate *candidate) {
  bool is_blocked = false;
  for (int i = 0; i < node->input_count; i++) is_blocked |= candidate->inputs[i].block > 1;
  for (int i = 0; i < node->output_count; i++) is_blocked |= candidate->outputs[i].block > 1;
  return is_blocked;
}

static double get_strategy_penalty(const weft_node *node, const weft_candidate *candidate) {
  weft_layout_strategy strategy = node->graph->strategy;
  if (strategy == WEFT_LAYOUT_AUTO || !node->op) return 0;
  bool is_blocked = has_blocked_layout(node, candidate);
  // Finite, because a pin on this node or on its workspace partner may require a blocked layout.
  if (strategy == WEFT_LAYOUT_PLAIN) return is_blocked ? 2 * NOT_PREFERRED_PENALTY : 0;
  if (is_blocked && !candidate->is_reference) return 0;
  return node->op->prefers_blocked_layout ? NOT_BLOCKED_PENALTY : PLAIN_TIE_BREAK_PENALTY;
}

static double get_preference_penalty(const weft_node *node, const weft_candidate *candidate) {
  const char *name = node->graph->prefer_kernel;
  return name && (!candidate_matches_name(candidate, name) || candidate->is_reference)
             ? NOT_PREFERRED_PENALTY
             : 0;
}

// add_node_variable subtracts the minimum, which cancels penalties that all candidates share.
static double get_candidate_cost(const weft_node *node, const weft_candidate *candidate) {
  if (candidate->is_excluded) return INFINITY;
  return candidate->cycles + get_strategy_penalty(node, candidate) +
         get_preference_penalty(node, candidate) +
         (is_pinned(node) ? PIN_MISMATCH_PENALTY * score_pin_mismatch(node, &node->pins, candidate)
                          : 0);
}

static const char *get_opposing_option(const weft_node *node, const weft_candidate *alternative) {
  if (get_strategy_penalty(node, alternative) > get_strategy_penalty(node, node->choice))
    return "--layout";
  return get_preference_penalty(node, alternative) > get_preference_penalty(node, node->choice)
             ? "--prefer-kernel"
             : nullptr;
}

// A filter is packed from the plain layout, and the candidate's cycles include that cost.
static weft_layout get_unpacked_layout(weft_layout layout) {
  return layout.packing ? (weft_layout){} : layout;
}

static bool have_equal_layouts(const weft_node *node, const weft_candidate *a,
                               const weft_candidate *b) {
  for (int i = 0; i < node->input_count; i++)
    if (!weft_layout_equal(get_unpacked_layout(a->inputs[i]), get_unpacked_layout(b->inputs[i]),
                           &node->inputs[i]->shape))
      return false;
  for (int i = 0; i < node->output_count; i++)
    if (!weft_layout_equal(a->outputs[i], b->outputs[i], &node->outputs[i]->shape)) return false;
  return true;
}

// Among candidates with equal input and output layouts, only the cheapest becomes an option.
static bool add_node_variable(solver *search, const weft_node *node, node_variable *out) {
  out->options = weft_allocate(node->graph, node->candidate_count, sizeof(weft_candidate *));
  int count = 0;
  double min_cost = INFINITY;
  for (int k = 0; k < node->candidate_count; k++) {
    weft_candidate *candidate = node->candidates[k];
    double cost = get_candidate_cost(node, candidate);
    if (isinf(cost)) continue;
    min_cost = fmin(min_cost, cost);
    int index = 0;
    while (index < count && !have_equal_layouts(node, out->options[index], candidate)) index++;
    if (index == count) out->options[count++] = candidate;
    if (cost < get_candidate_cost(node, out->options[index])) out->options[index] = candidate;
  }
  if (count == 0) return weft_node_fail(node, "no kernel supports this node");
  out->variable = solver_add_variable(search, count);
  for (int k = 0; k < count; k++)
    out->variable->costs[k] = get_candidate_cost(node, out->options[k]) - min_cost;
  return true;
}

static double get_conversion_cost(const weft_value *value, weft_layout from, weft_layout to) {
  return fmin(weft_edge_cycles(value, from, to), INFEASIBLE_COST);
}

// A value with several consumers may exist in several layouts, each converted once. The subset of
// layouts is a separate variable, so that all costs stay pairwise. Option k is set.subsets[k].
typedef struct {
  layout_set set;
  solver_variable *variable;
} shared_value;

static int intern_layout(shared_value *shared, weft_layout layout) {
  return layout_set_intern(&shared->set, get_unpacked_layout(layout));
}

// Returns nullptr unless `value` is computed at run time and may be converted for several uses.
static shared_value *create_shared_value(const weft_value *value) {
  if (value->node->is_constant || value->is_workspace ||
      value->consumer_count + !!value->fetches < 2)
    return nullptr;
  shared_value *shared = weft_allocate(value->node->graph, 1, sizeof *shared);
  shared->set.value = value;
  return shared;
}

// Adds the cost of converting to each layout of the subset, and to plain for a graph output.
// Returns false if subsets were pruned.
static bool add_subset_variable(solver *search, const node_variable *producer,
                                shared_value *shared) {
  layout_set *set = &shared->set;
  const weft_value *value = set->value;
  int plain_index = value->fetches ? intern_layout(shared, (weft_layout){}) : -1;
  for (int k = 0; k < producer->variable->option_count; k++)
    intern_layout(shared, producer->options[k]->outputs[value->index]);
  bool is_complete = layout_set_enumerate_subsets(set);
  shared->variable = solver_add_variable(search, set->subset_count);
  double *costs = solver_add_costs(search, producer->variable, shared->variable);
  double conversion_cycles = weft_estimate_conversion_cycles(value);
  for (int k = 0; k < producer->variable->option_count; k++) {
    int produced_index = intern_layout(shared, producer->options[k]->outputs[value->index]);
    for (int option = 0; option < set->subset_count; option++) {
      const layout_subset *subset = set->subsets[option];
      int conversion_count = subset->size - layout_subset_contains(subset, produced_index);
      if (value->fetches && plain_index != produced_index)
        conversion_count += !layout_subset_contains(subset, plain_index);
      *costs++ = conversion_count * conversion_cycles;
    }
  }
  return is_complete;
}

// Adds the cost of a separate conversion, for each subset that lacks the consumer's layout.
static void add_shared_input_costs(solver *search, shared_value *shared,
                                   const node_variable *consumer, int input) {
  double *costs = solver_add_costs(search, shared->variable, consumer->variable);
  double conversion_cycles = weft_estimate_conversion_cycles(shared->set.value);
  for (int k = 0, option_count = consumer->variable->option_count; k < option_count; k++) {
    int required_index = intern_layout(shared, consumer->options[k]->inputs[input]);
    for (int64_t option = 0; option < shared->set.subset_count; option++)
      if (!layout_subset_contains(shared->set.subsets[option], required_index))
        costs[option * option_count + k] = conversion_cycles;
  }
}

// Adds the cost of converting `value`, whose only use is `input` of `consumer`.
static void add_input_costs(solver *search, const weft_value *value, const node_variable *producer,
                            const node_variable *consumer, int input) {
  double *costs = solver_add_costs(search, producer->variable, consumer->variable);
  for (int option = 0; option < producer->variable->option_count; option++)
    for (int k = 0; k < consumer->variable->option_count; k++)
      *costs++ = get_conversion_cost(value, producer->options[option]->outputs[value->index],
                                     consumer->options[k]->inputs[input]);
}

// Adds the cost of converting `value` to plain, if it is a graph output.
static void add_output_costs(const node_variable *producer, const weft_value *value) {
  for (int k = 0; value->fetches && k < producer->variable->option_count; k++)
    producer->variable->costs[k] +=
        get_conversion_cost(value, producer->options[k]->outputs[value->index], (weft_layout){});
}

// Adds the conversion costs of the node's inputs and outputs. Returns false if subsets were pruned.
static bool add_edge_costs(solver *search, const weft_node *node,
                           const node_variable *node_variables, shared_value **shared_values) {
  const node_variable *variable = &node_variables[node->position];
  for (int k = 0; k < node->input_count; k++) {
    const weft_value *value = node->inputs[k];
    if (shared_values[value->id])
      add_shared_input_costs(search, shared_values[value->id], variable, k);
    else if (!value->node->is_constant)
      add_input_costs(search, value, &node_variables[value->node->position], variable, k);
  }
  bool is_complete = true;
  for (int k = 0; !node->is_constant && k < node->output_count; k++) {
    const weft_value *value = node->outputs[k];
    if (shared_values[value->id])
      is_complete &= add_subset_variable(search, variable, shared_values[value->id]);
    else
      add_output_costs(variable, value);
  }
  return is_complete;
}

static bool select_candidates(weft_graph *graph) {
  solver search = solver_create(graph, graph->node_count + graph->value_count);
  node_variable *node_variables = weft_allocate(graph, graph->node_count, sizeof *node_variables);
  shared_value **shared_values = weft_allocate(graph, graph->value_count, sizeof(shared_value *));
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (!add_node_variable(&search, node, &node_variables[i])) return false;
    for (int k = 0; k < node->output_count; k++)
      shared_values[node->outputs[k]->id] = create_shared_value(node->outputs[k]);
    for (int k = 0; k < node->input_count; k++) {
      shared_value *shared = shared_values[node->inputs[k]->id];
      for (int option = 0; shared && option < node_variables[i].variable->option_count; option++)
        intern_layout(shared, node_variables[i].options[option]->inputs[k]);
    }
  }
  bool is_complete = true;
  for (int i = 0; i < graph->node_count; i++)
    is_complete &= add_edge_costs(&search, graph->nodes[i], node_variables, shared_values);
  graph->layouts_are_optimal = solver_solve(&search) && is_complete;
  for (int i = 0; i < graph->node_count; i++)
    weft_choose(graph->nodes[i], node_variables[i].options[node_variables[i].variable->choice]);
  return true;
}

// Confirming every candidate with its library would slow loading, so only the selected ones are
// confirmed. If that raises a cost, the search is repeated.
static bool run_layout_pass(weft_graph *graph) {
  for (bool has_cost_increased = true; has_cost_increased;) {
    if (!select_candidates(graph)) return false;
    has_cost_increased = false;
    for (int i = 0; i < graph->node_count; i++) {
      weft_node *node = graph->nodes[i];
      double estimated_cost = get_candidate_cost(node, node->choice);
      if (!weft_confirm_candidate(node, node->choice)) return false;
      has_cost_increased |= get_candidate_cost(node, node->choice) > estimated_cost;
    }
  }
  // Only pins can make an edge infeasible. Verify here, so that the error does not name this pass.
  graph->stage = WEFT_STAGE_CHOSEN;
  if (!graph_verify(graph)) return false;
  for (int i = 0; i < graph->node_count; i++)
    if (graph->nodes[i]->op && !graph->nodes[i]->is_constant)
      explain_selection(graph->nodes[i], get_opposing_option);
  return true;
}

const weft_pass layout_pass = {"layout", WEFT_STAGE_OFFERED, WEFT_STAGE_CHOSEN, run_layout_pass,
                               "selects kernels and layouts to minimize the total cost"};
