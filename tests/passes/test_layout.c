// Compares the solver and the layout pass with brute force, and tests the heuristic fallback.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "passes/layout/layout_set.h"
#include "passes/layout/solver.h"
#include "runtime/ir/graph.h"
#include "tests/passes/dumps.h"
#include "tests/support/graph_builder.h"
#include "tests/support/random.h"

// ---- The solver alone ----

enum { MAX_VARIABLES = 8, MAX_OPTIONS = 4 };

typedef struct {
  int count, sizes[MAX_VARIABLES];
  double unary_costs[MAX_VARIABLES][MAX_OPTIONS];
  double pairwise_costs[MAX_VARIABLES][MAX_VARIABLES][MAX_OPTIONS][MAX_OPTIONS];
} problem;

static double get_incremental_cost(const problem *p, const int *choices, int v) {
  double cost = p->unary_costs[v][choices[v]];
  for (int u = 0; u < v; u++) cost += p->pairwise_costs[u][v][choices[u]][choices[v]];
  return cost;
}

static double find_min_cost(const problem *p, int *choices, int v) {
  double min_cost = v == p->count ? 0 : INFINITY;
  for (int option = 0; v < p->count && option < p->sizes[v]; option++) {
    choices[v] = option;
    double cost = get_incremental_cost(p, choices, v);
    min_cost = fmin(min_cost, cost + find_min_cost(p, choices, v + 1));
  }
  return min_cost;
}

static void add_variable(solver *search, problem *p, int v, int density, uint64_t *state) {
  solver_variable *added =
      solver_add_variable(search, p->sizes[v] = 1 + generate_random_int(state, MAX_OPTIONS));
  for (int k = 0; k < added->option_count; k++)
    p->unary_costs[v][k] = added->costs[k] = generate_random_int(state, 100);
  for (int u = 0; u < v; u++) {
    if (generate_random_int(state, 100) >= density) continue;
    double *costs = solver_add_costs(search, search->variables[u], added);
    for (int a = 0; a < p->sizes[u]; a++)
      for (int b = 0; b < p->sizes[v]; b++)
        p->pairwise_costs[u][v][a][b] = *costs++ = a + b && !generate_random_int(state, 8)
                                                       ? INFINITY
                                                       : (double)generate_random_int(state, 100);
  }
}

TEST(test_solver_random_problems_match_brute_force) {
  for (uint64_t seed = 0; seed < 500; seed++) {
    uint64_t random = seed;
    weft_graph *graph = graph_create("", nullptr);
    problem p = {1 + generate_random_int(&random, MAX_VARIABLES)};
    solver search = solver_create(graph, p.count);
    solver_variable *variables[MAX_VARIABLES];
    for (int v = 0; v < p.count; v++) {
      add_variable(&search, &p, v, 20 + (int)(seed % 5) * 20, &random);
      variables[v] = search.variables[v];
    }
    assert_true(solver_solve(&search));
    int choices[MAX_VARIABLES] = {};
    double solver_cost = 0;
    for (int v = 0; v < p.count; v++) {
      choices[v] = variables[v]->choice;
      solver_cost += get_incremental_cost(&p, choices, v);
    }
    assert_true(solver_cost == find_min_cost(&p, choices, 0));
    graph_destroy(graph);
  }
}

// ---- The pass, on real candidates with random costs ----

static uint64_t cost_seed;

static bool randomize_costs(weft_graph *graph) {
  uint64_t random_state = cost_seed;
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    for (int k = 0; k < node->candidate_count; k++)
      if (weft_usable(node, node->candidates[k]))
        node->candidates[k]->cycles = generate_random_int(&random_state, 1000);
    for (int k = 0; k < node->output_count; k++)
      node->outputs[k]->conversion_cycles = 1 + generate_random_int(&random_state, 400);
  }
  return true;
}

// Sums one conversion per distinct layout that the first assigned_count nodes require.
static double sum_conversion_cycles(const weft_value *value, weft_candidate *const *choices,
                                    int assigned_count) {
  weft_layout layouts[32] = {choices[value->node->position]->outputs[value->index]};
  int layout_count = 1 + (value->fetches > 0);
  for (int r = 0; r < value->consumer_count; r++) {
    const weft_node *consumer = value->consumers[r];
    for (int i = 0; consumer->position < assigned_count && i < consumer->input_count; i++)
      if (consumer->inputs[i] == value)
        layouts[layout_count++] = choices[consumer->position]->inputs[i];
  }
  double cycles = 0;
  for (int i = 1; i < layout_count; i++) {
    if (layouts[i].packing) layouts[i] = (weft_layout){};
    int first_match = 0;
    while (!weft_layout_equal(layouts[first_match], layouts[i], &value->shape)) first_match++;
    if (first_match < i) continue;
    cycles += value->is_workspace || layouts[0].streamed || layouts[i].streamed
                  ? INFINITY
                  : value->conversion_cycles;
  }
  return value->node->is_constant ? 0 : cycles;
}

static double sum_plan_cycles(const weft_graph *graph, weft_candidate *const *choices,
                              int assigned_count) {
  double cycles = 0;
  for (int i = 0; i < assigned_count; i++) {
    cycles += choices[i]->cycles;
    for (int k = 0; k < graph->nodes[i]->output_count; k++)
      cycles += sum_conversion_cycles(graph->nodes[i]->outputs[k], choices, assigned_count);
  }
  return cycles;
}

// Branch and bound: costs only grow with assigned_count, so a prefix at `bound` is pruned.
static bool has_cheaper(const weft_graph *graph, weft_candidate **choices, int assigned_count,
                        double bound) {
  if (sum_plan_cycles(graph, choices, assigned_count) >= bound) return false;
  if (assigned_count == graph->node_count) return true;
  for (int k = 0; k < graph->nodes[assigned_count]->candidate_count; k++) {
    choices[assigned_count] = graph->nodes[assigned_count]->candidates[k];
    if (has_cheaper(graph, choices, assigned_count + 1, bound)) return true;
  }
  return false;
}

// Returns whether the selected candidates cost at most tolerance_cycles more than the minimum. All
// costs are integers.
static bool is_near_min_cost(weft_graph *graph, double tolerance_cycles) {
  weft_candidate **choices = weft_allocate(graph, graph->node_count, sizeof(weft_candidate *));
  for (int i = 0; i < graph->node_count; i++) choices[i] = graph->nodes[i]->choice;
  double total = sum_plan_cycles(graph, choices, graph->node_count);
  return !has_cheaper(graph, choices, 0, total - tolerance_cycles) &&
         has_cheaper(graph, choices, 0, total + 1);
}

typedef struct {
  int optimal_count, shared_conversions, streams, workspaces;
} coverage_counts;

static bool check_optimal(void *context, weft_graph *graph) {
  coverage_counts *counts = context;
  for (int i = 0; !graph->pass && i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    counts->shared_conversions +=
        weft_has_role(node, WEFT_ROLE_CONVERT) && node->outputs[0]->consumer_count > 1;
    counts->streams += weft_get_stream_consumer(node) != nullptr;
    counts->workspaces += node->workspace != nullptr;
  }
  if (graph->stage != WEFT_STAGE_CHOSEN) return true;
  counts->optimal_count += graph->layouts_are_optimal && is_near_min_cost(graph, 0);
  return true;
}

static const char *build_random_network(uint64_t *state) {
  const char *format = generate_random_int(state, 2) ? "data_format: NCHW" : "data_format: NHWC";
  const char *text = "t0 [1, 16, 16, 16]; const w [1, 1, 16, 16];", *outputs = "";
  int count = 3 + generate_random_int(state, 4);
  for (int i = 1; i <= count; i++) {
    int a = generate_random_int(state, 2) ? i - 1 : generate_random_int(state, i),
        b = generate_random_int(state, i);
    const char *window = format_text("ksize: 3, padding: SAME, %s", format);
    const char *nodes[] = {format_text("Conv2D(t%d, w) padding: SAME, %s", a, format),
                           format_text("MaxPool(t%d) %s", a, window),
                           format_text("MaxPoolGrad(t%d, p%d, t%d) %s; p%d = MaxPool(t%d) %s", a, i,
                                       b, window, i, a, window),
                           format_text("Add(t%d, t%d)", a, b),
                           format_text("LRN(t%d)", a),
                           format_text("Softmax(t%d)", a)};
    text = format_text("%s t%d = %s;", text, i,
                       nodes[generate_random_int(state, COUNT_OF(nodes) + 1) % COUNT_OF(nodes)]);
    if (i < count && generate_random_int(state, 2)) outputs = format_text("%s t%d,", outputs, i);
  }
  return build_graph_text(format_text("%s return%s t%d", text, outputs, count));
}

TEST(test_layout_random_costs_match_brute_force) {
  enum { GRAPHS = 300 };
  const weft_pass *custom_pass =
      &(weft_pass){"shuffle", WEFT_STAGE_OFFERED, WEFT_STAGE_OFFERED, randomize_costs};
  coverage_counts counts = {};
  for (cost_seed = 0; cost_seed < GRAPHS; cost_seed++) {
    const char *graph = build_random_network(&(uint64_t){~cost_seed});
    fixture run =
        fixture_open(graph, &(fixture_options){{.own_passes = &custom_pass, .own_pass_count = 1}});
    assert_ok(weft_session_observe(run.session, check_optimal, &counts));
    fixture_close(&run);
    if (counts.optimal_count != (int)cost_seed + 1)
      fail_msg("there is a cheaper plan for\n%s", graph);
  }
  assert_true(counts.shared_conversions > 10 && counts.workspaces > 10 && counts.streams > 0);
}

// ---- The pass, on synthetic candidates with many layouts ----

enum { CHANNELS = 5040 };  // has 60 divisors

// Returns a distinct layout for each `index` in [0, 60). Index 0 is row-major.
static weft_layout get_synthetic_layout(int index) {
  int block = CHANNELS;
  while (index > 0) index -= CHANNELS % --block == 0;
  return (weft_layout){2, block};
}

static int synthetic_layout_count;

// Gives each op one candidate per layout of input 0. Its other layouts and its cost are random.
static bool offer_synthetic_candidates(weft_graph *graph) {
  uint64_t random_state = cost_seed;
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (!node->op) continue;
    const weft_kernel *kernel = node->candidates[0]->kernel;
    node->candidates = nullptr;
    node->candidate_count = 0;
    for (int k = 0; k < synthetic_layout_count; k++) {
      weft_candidate *candidate = weft_add_candidate(node, kernel, "synthetic");
      for (int input = 0; input < node->input_count; input++)
        candidate->inputs[input] = get_synthetic_layout(
            input ? generate_random_int(&random_state, synthetic_layout_count) : k);
      candidate->outputs[0] =
          get_synthetic_layout(generate_random_int(&random_state, synthetic_layout_count));
    }
  }
  return randomize_costs(graph);
}

typedef struct {
  bool is_exact;
  bool has_min_cost;  // if not is_exact: to within one conversion of the first op's output
} search_result;

static bool record_search_result(void *context, weft_graph *graph) {
  if (graph->stage != WEFT_STAGE_CHOSEN) return true;
  bool is_exact = graph->layouts_are_optimal;
  double tolerance_cycles = is_exact ? 0 : graph->nodes[1]->outputs[0]->conversion_cycles;
  *(search_result *)context = (search_result){is_exact, is_near_min_cost(graph, tolerance_cycles)};
  return false;  // no kernel implements the synthetic layouts
}

// Plans `text` with layout_count layouts on each tensor, and compares the plan with brute force.
static search_result plan_with_synthetic_layouts(const char *text, int layout_count) {
  const weft_pass *custom_pass =
      &(weft_pass){"synthetic", WEFT_STAGE_OFFERED, WEFT_STAGE_OFFERED, offer_synthetic_candidates};
  synthetic_layout_count = layout_count;
  fixture run = fixture_open(
      build_graph_text(text),
      &(fixture_options){{.passes = "none", .own_passes = &custom_pass, .own_pass_count = 1}});
  search_result result = {};
  assert_ok(weft_session_observe(run.session, record_search_result, &result));
  fixture_close(&run);
  return result;
}

// Returns a graph in which the tensor t has consumer_count consumers, and may be a graph output.
static const char *build_fan_out(int consumer_count, bool is_output) {
  const char *text = format_text("x [1, 2, %d]; t = Tanh(x);", CHANNELS), *outputs = "";
  for (int i = 0; i < consumer_count; i++) {
    text = format_text("%s c%d = Tanh(t);", text, i);
    outputs = format_text("%s%s c%d", outputs, i ? "," : "", i);
  }
  return format_text("%s return%s%s", text, outputs, is_output ? ", t" : "");
}

TEST(test_layout_many_layouts_within_limit_match_brute_force) {
  static const struct {
    int layout_count, max_use_count;
  } limits[] = {{6, 7}, {7, 7}, {8, 7}, {11, 6}, {22, 4}, {60, 2}};
  for (cost_seed = 0; cost_seed < 60; cost_seed++) {
    int index = (int)cost_seed % COUNT_OF(limits);
    bool is_output = cost_seed / COUNT_OF(limits) % 2;
    search_result result = plan_with_synthetic_layouts(
        build_fan_out(limits[index].max_use_count - is_output, is_output),
        limits[index].layout_count);
    if (!result.is_exact || !result.has_min_cost)
      fail_msg("seed %d: is_exact = %d, has_min_cost = %d", (int)cost_seed, result.is_exact,
               result.has_min_cost);
  }
}

TEST(test_convert_unsupported_block_size_is_an_error) {
  const weft_pass *custom_pass =
      &(weft_pass){"synthetic", WEFT_STAGE_OFFERED, WEFT_STAGE_OFFERED, offer_synthetic_candidates};
  synthetic_layout_count = 20;
  cost_seed = 0;
  fixture run = fixture_open(
      build_graph_text(build_fan_out(3, false)),
      &(fixture_options){{.passes = "none", .own_passes = &custom_pass, .own_pass_count = 1}});
  assert_int_equal(weft_session_prepare(run.session), WEFT_INVALID);
  assert_contains(weft_last_error(), "cannot convert block size");
  fixture_close(&run);
  const weft_shape image = {4, {1, CHANNELS, 2, 2}};
  assert_string_equal(weft_get_layout_name((weft_layout){1, 24}, &image), "blocked");
}

TEST(test_layout_many_layouts_residual_block_matches_brute_force) {
  const char *text = format_text(
      "x [1, 2, %d]; t = Tanh(x); u = Tanh(t); v = Add(u, t); w = Mul(v, v); return w", CHANNELS);
  for (cost_seed = 0; cost_seed < 30; cost_seed++) {
    search_result result = plan_with_synthetic_layouts(text, 20);
    assert_true(result.is_exact && result.has_min_cost);
  }
}

// Seven uses share at most three layouts. Pruning to pairs overprices only the third, by at most
// one conversion.
TEST(test_layout_pruned_subsets_reports_inexact_search) {
  for (cost_seed = 0; cost_seed < 10; cost_seed++) {
    search_result result = plan_with_synthetic_layouts(build_fan_out(6, false), 12);
    assert_false(result.is_exact);
    assert_true(result.has_min_cost);
  }
}

TEST(test_layout_set_any_layout_count_bounds_subset_count) {
  static const int layout_counts[] = {1, 6, 8, 9, 20, 23, 33, 65, 1000};
  for (int i = 0; i < COUNT_OF(layout_counts); i++) {
    int layout_count = layout_counts[i];
    weft_node node = {.graph = graph_create("", nullptr)};
    weft_value value = {&node, .shape = {.rank = 3, .dims = {1, 2, CHANNELS}},
                        .consumer_count = 5000};
    layout_set set = {&value};
    for (int k = 0; k < 2 * layout_count; k++)
      assert_int_equal(layout_set_intern(&set, (weft_layout){2, 1 + k % layout_count}),
                       k % layout_count);
    assert_int_equal(layout_set_enumerate_subsets(&set), layout_count <= 8);
    assert_true(set.subset_count <= 256 || set.subset_count == layout_count);
    int singleton_count = 0;
    for (int k = 0; k < set.subset_count; k++) singleton_count += set.subsets[k]->size == 1;
    assert_int_equal(singleton_count, layout_count);
    graph_destroy(node.graph);
  }
}

// ---- The pass, on real candidates and costs ----

// A block of 16 would hold all the channels of these graphs, and need no conversion.
static const fixture_options block8_options = {{.layout = WEFT_LAYOUT_BLOCKED}, .isa = "avx2"};

// Each layer consumes all earlier ones, so exact elimination would exceed the table size limit.
TEST(test_layout_dense_block_has_no_redundant_conversions) {
  const char *text = "x [1, 8, 8, 16]; t0 = AvgPool(x) ksize: 3, padding: SAME;", *all = "t0";
  for (int i = 1; i < 40; i++) {
    text = format_text(
        "%s const w%d [1, 1, %d, 16]; c%d = ConcatV2(%s, %s3); t%d = Conv2D(c%d, w%d) padding: "
        "SAME;",
        text, i, 16 * (i + (i == 1)), i, all, i == 1 ? "t0, " : "", i, i, i);
    all = format_text("%s, t%d", all, i);
  }
  const char *graph = build_graph_text(text);
  assert_contains(get_plan_text(graph, nullptr, WEFT_PLAN_TEXT), " 0 of them conversions");
  assert_contains(get_plan_text(graph, &block8_options, WEFT_PLAN_TEXT), " 2 of them conversions");
}

TEST(test_layout_notes_explain_selection) {
  const char *graph = build_graph_text(
      "x [1, 14, 14, 16]; const w [3, 3, 16, 16]; conv = Conv2D(x, w) padding: SAME;"
      "soft = Softmax(conv); return soft, conv");
  const char *text = get_plan_text(graph, &block8_options, WEFT_PLAN_REASONS);
  assert_contains(text, "but --layout penalizes it");
  assert_contains(text, "but 'soft' (softmax) reads it as plain");
  assert_contains(text, "but the graph outputs it as plain");
  assert_contains(text, "us  direct ");
  assert_contains(get_plan_text(graph, nullptr, WEFT_PLAN_JSON),
                  "the selected kernel is the fastest; the next, ");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_solver_random_problems_match_brute_force),
      cmocka_unit_test(test_layout_random_costs_match_brute_force),
      cmocka_unit_test(test_layout_many_layouts_within_limit_match_brute_force),
      cmocka_unit_test(test_convert_unsupported_block_size_is_an_error),
      cmocka_unit_test(test_layout_many_layouts_residual_block_matches_brute_force),
      cmocka_unit_test(test_layout_pruned_subsets_reports_inexact_search),
      cmocka_unit_test(test_layout_set_any_layout_count_bounds_subset_count),
      cmocka_unit_test(test_layout_dense_block_has_no_redundant_conversions),
      cmocka_unit_test(test_layout_notes_explain_selection),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
