// weft tune: selects kernels by measured time. Candidates are timed inside the whole graph, with
// adjacent nodes' data in the caches: each round plans the graph with as many unmeasured candidates
// as are compatible, and profiles that plan.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands/commands.h"

// A candidate is measured unless its predicted cost exceeds PRUNE_RATIO times its node's best. One
// that measures within REMEASURE_RATIO of the best is measured again, up to MAX_MEASUREMENTS times.
constexpr double PRUNE_RATIO = 4.0;
constexpr double REMEASURE_RATIO = 1.15;
enum { MAX_MEASUREMENTS = 3 };
// Scales an unmeasured candidate's predicted cost, in addition to the predictions' mean error.
constexpr double UNMEASURED_COST_FACTOR = 1.25;
// The penalty for a candidate that needs no measurement; far more than any layer's cost.
constexpr double EXPLORATION_PENALTY_CYCLES = 1e11;

typedef struct {
  weft_pass pass;
  json_t *kernels, *conversions;  // by name: [minimum cycles, measurement count]
  // Sums of cycles over all measurements.
  double measured_cycles, predicted_cycles, measured_conversion_cycles, predicted_conversion_cycles;
  bool is_exploring, has_new_measurements;
  const json_t *times;  // step times of the current round
  const job *owner;
  bool is_saved;
} tuner;

typedef struct {
  double cycles;
  int count;
} timing;

static timing get_timing(const json_t *table, const char *key) {
  const json_t *pair = json_object_get(table, key);
  return (timing){json_number_value(json_array_get(pair, 0)),
                  (int)json_integer_value(json_array_get(pair, 1))};
}

static void record_timing(json_t *table, const char *key, double cycles) {
  timing old = get_timing(table, key);
  json_object_set_new(
      table, key, json_pack("[fi]", old.count ? fmin(old.cycles, cycles) : cycles, old.count + 1));
}

static const char *get_candidate_key(const weft_node *node, int candidate) {
  return weft_format(node->graph, "%d %s", candidate, node->name);
}

static double get_prediction_ratio(double measured, double predicted) {
  return predicted > 0 ? measured / predicted : 1;
}

// Whether the candidate consumes a streamed input. The first node of a streamed chain is charged
// for the whole chain.
static bool has_streamed_input(const weft_candidate *candidate) {
  return candidate->inputs[0].streamed;
}
static bool is_tunable(const weft_node *node) { return node->op && !node->is_constant; }

// Returns the minimum measured or predicted cycles among the node's non-streamed candidates.
static double get_best_unstreamed_cycles(const tuner *self, const weft_node *node,
                                         bool use_measured) {
  double best = INFINITY;
  for (int k = 0; k < node->candidate_count; k++) {
    const weft_candidate *candidate = node->candidates[k];
    timing measured = get_timing(self->kernels, get_candidate_key(node, k));
    if (has_streamed_input(candidate) || candidate->outputs[0].streamed || candidate->is_excluded)
      continue;
    if (!use_measured || measured.count)
      best = fmin(best, use_measured ? measured.cycles : candidate->cycles);
  }
  return best;
}

// Returns the sum of get_best_unstreamed_cycles over the nodes that `candidate`'s step covers.
static double get_best_alternative_cycles(const tuner *self, const weft_node *node,
                                          const weft_candidate *candidate, bool use_measured) {
  double cycles = get_best_unstreamed_cycles(self, node, use_measured);
  int stream = candidate->outputs[0].streamed;
  const weft_node *next = stream ? weft_sole_reader(node->outputs[0]) : nullptr;
  for (int k = 0; next && k < next->candidate_count; k++)
    if (next->candidates[k]->inputs[0].streamed == stream)
      return cycles + get_best_alternative_cycles(self, next, next->candidates[k], use_measured);
  return cycles;
}

static bool needs_measurement(const tuner *self, const weft_node *node, int index) {
  const weft_candidate *candidate = node->candidates[index];
  timing measured = get_timing(self->kernels, get_candidate_key(node, index));
  if (has_streamed_input(candidate) || measured.count == MAX_MEASUREMENTS) return false;
  double best = get_best_alternative_cycles(self, node, candidate, measured.count);
  return measured.count ? measured.cycles <= REMEASURE_RATIO * best
                        : candidate->cycles <= PRUNE_RATIO * best;
}

static double get_candidate_cost(const tuner *self, const weft_node *node, int index) {
  timing measured = get_timing(self->kernels, get_candidate_key(node, index));
  double cycles = measured.count
                      ? measured.cycles
                      : node->candidates[index]->cycles * UNMEASURED_COST_FACTOR *
                            get_prediction_ratio(self->measured_cycles, self->predicted_cycles);
  if (!self->is_exploring) return cycles;
  return cycles +
         EXPLORATION_PENALTY_CYCLES *
             (needs_measurement(self, node, index) ? measured.count / (MAX_MEASUREMENTS + 1.0) : 1);
}

static void swap_costs(const weft_graph *graph, double **costs) {
  for (int i = 0; i < graph->node_count; i++) {
    for (int k = 0; costs[i] && k < graph->nodes[i]->candidate_count; k++) {
      double cycles = graph->nodes[i]->candidates[k]->cycles;
      graph->nodes[i]->candidates[k]->cycles = costs[i][k];
      costs[i][k] = cycles;
    }
  }
}

// Runs the layout pass with measured costs. The predicted costs are restored afterwards, because
// they also determine where a plan runs.
static bool select_by_timings(weft_graph *graph) {
  const tuner *self = (const tuner *)graph->pass;
  double **costs = weft_allocate(graph, graph->node_count, sizeof *costs);
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    for (int k = 0; k < node->output_count; k++) {
      weft_value *value = node->outputs[k];
      timing measured = get_timing(self->conversions, weft_get_value_name(value));
      value->conversion_cycles = measured.count
                                     ? measured.cycles
                                     : weft_estimate_conversion_cycles(value) *
                                           get_prediction_ratio(self->measured_conversion_cycles,
                                                                self->predicted_conversion_cycles);
    }
    if (!is_tunable(node)) continue;
    costs[i] = weft_allocate(graph, node->candidate_count, sizeof(double));
    for (int k = 0; k < node->candidate_count; k++)
      costs[i][k] = weft_usable(node, node->candidates[k]) ? 0 : INFINITY;
    for (int k = 0; k < node->candidate_count; k++)
      costs[i][k] += get_candidate_cost(self, node, k);
  }
  size_t layout_pass_index = 0;
  while (weft_get_default_pass(layout_pass_index)->result_stage != WEFT_STAGE_CHOSEN)
    layout_pass_index++;
  swap_costs(graph, costs);
  bool ok = weft_get_default_pass(layout_pass_index)->run(graph);
  swap_costs(graph, costs);
  return ok;
}

static double get_step_cycles(const tuner *self, const weft_node *node) {
  return get_node_microseconds(node, self->times) / weft_microseconds(1);
}

static void record_node_timing(tuner *self, const weft_node *node) {
  double cycles = get_step_cycles(self, node);
  if (weft_has_role(node, WEFT_ROLE_CONVERT)) {
    record_timing(self->conversions, weft_get_value_name(node->inputs[0]), cycles);
    self->measured_conversion_cycles += cycles;
    self->predicted_conversion_cycles += node->choice->cycles;
    return;
  }
  if (node->outputs[0]->layout.packing || has_streamed_input(node->choice)) return;
  // A candidate's cost includes the filters that are packed for it in every run.
  for (const weft_node *stage = node; stage; stage = weft_get_stream_consumer(stage))
    for (int i = 0; i < stage->input_count; i++)
      if (stage->inputs[i]->layout.packing) cycles += get_step_cycles(self, stage->inputs[i]->node);
  int index = 0;
  while (node->candidates[index] != node->choice) index++;
  self->has_new_measurements |= needs_measurement(self, node, index);
  self->measured_cycles += cycles;
  self->predicted_cycles += node->choice->cycles;
  if (get_timing(self->kernels, get_candidate_key(node, index)).count < MAX_MEASUREMENTS)
    record_timing(self->kernels, get_candidate_key(node, index), cycles);
}

static bool record_plan_timings(void *context, weft_graph *graph) {
  for (int i = 0; !graph->pass && i < graph->node_count; i++)
    if (is_tunable(graph->nodes[i])) record_node_timing(context, graph->nodes[i]);
  return true;
}

static bool save_plan(void *context, weft_graph *graph) {
  tuner *self = context;
  if (!graph->pass) self->is_saved = save_dump(self->owner, self->owner->options->output, graph);
  return true;
}

static bool explore_candidates(tuner *self, variant *trial_variant, double seconds,
                               int *out_round_count) {
  bool ok = true;
  self->is_exploring = self->has_new_measurements = true;
  for (double deadline = read_clock_seconds() + seconds;
       ok && self->has_new_measurements && read_clock_seconds() < deadline; ++*out_round_count) {
    self->has_new_measurements = false;
    json_t *times =
        variant_open(trial_variant, self->owner) ? time_steps(trial_variant->job.session) : nullptr;
    self->times = times;
    ok = times &&
         check_status(weft_session_observe(trial_variant->job.session, record_plan_timings, self));
    json_decref(times);
    variant_close(trial_variant);
  }
  self->is_exploring = false;
  return ok;
}

// The original graph is timed too, since it can split its batch, which a stored plan cannot.
static bool save_fastest_plan(tuner *self, const variant *untuned, const variant *tuned,
                              double seconds) {
  static const char *const names[] = {"original graph", "untuned plan", "tuned plan"};
  weft_session *sessions[] = {self->owner->session, untuned->job.session, tuned->job.session};
  timing_result results[3];
  if (!time_interleaved(sessions, 3, seconds, results)) return false;
  int fastest = results[2].ratio < results[1].ratio ? 2 : 1;
  if (!check_status(weft_session_observe(sessions[fastest], save_plan, self)) || !self->is_saved)
    return false;
  for (int i = 0; i < 3; i++) {
    printf("%-18s %10.3f ms  ratio %.3f (%.3f to %.3f)%s%s\n", names[i], results[i].median_ms,
           results[i].ratio, results[i].ratio_p10, results[i].ratio_p90,
           i == fastest ? "  saved as " : "", i == fastest ? self->owner->options->output : "");
  }
  return true;
}

static bool tune_plan(tuner *self, const char *initial_dump, double seconds) {
  const double comparison_fraction = 0.1;
  const weft_pass *tuning_pass = &self->pass;
  variant untuned = create_variant_from_dump(self->owner, initial_dump), tuned = untuned;
  tuned.options.model.own_passes = &tuning_pass;
  tuned.options.model.own_pass_count = 1;
  int round_count = 0;
  bool ok = explore_candidates(self, &tuned, seconds * (1 - comparison_fraction), &round_count);
  if (ok)
    printf("timed %zu candidates in %d rounds%s\n", json_object_size(self->kernels), round_count,
           self->has_new_measurements ? ", and reached the --seconds limit" : "");
  ok = ok && variant_open(&untuned, self->owner) && variant_open(&tuned, self->owner) &&
       save_fastest_plan(self, &untuned, &tuned, seconds * comparison_fraction);
  variant_close(&untuned);
  variant_close(&tuned);
  return ok;
}

bool command_tune(job *self, const cli_options *options) {
  tuner state = {{"tune", WEFT_STAGE_OFFERED, WEFT_STAGE_CHOSEN, select_by_timings},
                 json_object(),
                 json_object(),
                 .owner = self};
  baseline base;
  char *initial_dump = nullptr;
  bool ok =
      baseline_open(&base, self, options) && check_can_dump(self) &&
      check_output_path(self, options->output, false) &&
      dump_at_stage(self, WEFT_STAGE_OFFERED, &initial_dump) &&
      (initial_dump ||
       print_diagnostic("%s: the kernels are already chosen; tune the source graph of this plan",
                        options->graph)) &&
      tune_plan(&state, initial_dump, options->seconds);
  baseline_close(&base, options);
  json_decref(state.kernels);
  json_decref(state.conversions);
  free(initial_dump);
  return ok;
}
