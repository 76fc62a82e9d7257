// The optimizer ops. Only the update pass may add them to a graph.
#include "ops/training/optimizer.h"
#include "runtime/training/state.h"

enum { RULE_FLOAT_COUNT = sizeof(update_rule) / sizeof(float) };

static bool check_added_by_update_pass(const weft_node *node) {
  return node->graph->stage == WEFT_STAGE_DERIVED ||
         weft_node_fail(node, "only the update pass may add %s; use a `train` section",
                        node->op->name);
}

// A dump may have been edited, so the operands are validated too.
static bool expect_variable(const weft_node *node, int input, const weft_shape *shape) {
  const weft_value *value = node->inputs[input];
  if (value->node->kind == WEFT_VARIABLE) return expect_shape(node, value, shape);
  return weft_node_fail(node, "%s updates '%s', which is not a variable", node->op->name,
                        weft_get_value_name(value));
}

static void offer_update(weft_node *node) {
  weft_add_candidate(node, node->op->variant, "update")->cycles =
      1.5 * estimate_memory_cycles(node);
}

// ---- NextRule(loss, step_count) ----
// Outputs this step's update_rule and increments step_count. Fails if the loss is not finite.

static bool infer_next_rule(weft_node *node) {
  node->outputs[0]->shape = (weft_shape){1, {RULE_FLOAT_COUNT}};
  return check_added_by_update_pass(node) && expect_shape(node, node->inputs[0], &(weft_shape){}) &&
         expect_variable(node, 1, &(weft_shape){}) &&
         (node->inputs[1]->dtype == WEFT_INT64 ||
          weft_node_fail(node, "NextRule expects the step count '%s' to be int64, got %s",
                         weft_get_value_name(node->inputs[1]),
                         dtype_names[node->inputs[1]->dtype]));
}

static double compute_learning_rate(const training_config *training, double step) {
  if (step < training->warmup_steps)
    return training->learning_rate * (step + 1) / training->warmup_steps;
  double decay_length = training->decay_steps - training->warmup_steps;
  double progress = decay_length > 0 ? fmin((step - training->warmup_steps) / decay_length, 1) : 0,
         factor = 1;
  if (training->schedule == SCHEDULE_LINEAR) factor = 1 - progress;
  if (training->schedule == SCHEDULE_COSINE) factor = (1 + cos(M_PI * progress)) / 2;
  if (training->schedule == SCHEDULE_STEP)
    factor = pow(training->decay_rate, floor(step / training->decay_steps));
  return training->learning_rate * factor;
}

static bool run_next_rule(const weft_node *node, const frame *buffers, thread_context thread) {
  if (thread.index != 0) return true;
  const training_config *training = get_training_config(node->graph);
  update_rule *rule = get_output_data(buffers, node, 0);
  float loss = *(const float *)get_input_data(buffers, node, 0);
  if (!isfinite(loss)) {
    rule->learning_rate = NAN;
    return weft_node_fail(
        node->inputs[0]->node,
        "the loss is %s, so no variable was updated; check the data, or lower the learning rate",
        isnan(loss) ? "NaN" : "infinite");
  }
  double step = (double)(*(int64_t *)get_input_data(buffers, node, 1))++,
         rate = compute_learning_rate(training, step);
  *rule = (update_rule){(float)rate, 0, (float)training->weight_decay, {(float)training->momentum}};
  if (training->optimizer != OPTIMIZER_ADAM) return true;
  double bias_correction = sqrt(1 - pow(training->beta2, step + 1));
  *rule = (update_rule){(float)(rate * bias_correction / (1 - pow(training->beta1, step + 1))),
                        (float)(training->epsilon * bias_correction),
                        rule->weight_decay,
                        {(float)training->beta1, (float)training->beta2}};
  return true;
}

// ---- ApplyGradient(gradient, variable, rule, moments...) and Assign(value, variable, rule) ----
// Both update the variable in place. The output is a dependency token with no data.

static bool infer_update(weft_node *node) {
  if (!check_added_by_update_pass(node) ||
      !expect_shape(node, node->inputs[UPDATE_RULE], &(weft_shape){1, {RULE_FLOAT_COUNT}}))
    return false;
  for (int i = UPDATE_VARIABLE; i < node->input_count; i++)
    if (i != UPDATE_RULE && !expect_variable(node, i, &node->inputs[0]->shape)) return false;
  return node->input_count <= UPDATE_MOMENTS + 2 ||
         weft_node_fail(node, "%s takes at most 2 moments, got %d", node->op->name,
                        node->input_count - UPDATE_MOMENTS);
}

void apply_gradient(const weft_node *update, const frame *buffers, const float *gradient,
                    int64_t first, int64_t count) {
  update_operands operands = {gradient,
                              (float *)get_input_data(buffers, update, UPDATE_VARIABLE) + first};
  for (int i = UPDATE_MOMENTS; i < update->input_count; i++)
    operands.moments[i - UPDATE_MOMENTS] = (float *)get_input_data(buffers, update, i) + first;
  KERNELS(update_kernel_table, update)
      ->apply(get_input_data(buffers, update, UPDATE_RULE), &operands, count);
}

static bool run_apply_gradient(const weft_node *node, const frame *buffers, thread_context thread) {
  range share = get_thread_share(thread, count_elements(node->inputs[UPDATE_VARIABLE]));
  apply_gradient(node, buffers,
                 (const float *)get_input_data(buffers, node, UPDATE_GRADIENT) + share.begin,
                 share.begin, share.end - share.begin);
  return true;
}

static bool run_assign(const weft_node *node, const frame *buffers, thread_context thread) {
  const update_rule *rule = get_input_data(buffers, node, UPDATE_RULE);
  if (thread.index == 0 && !isnan(rule->learning_rate))
    memcpy(get_input_data(buffers, node, UPDATE_VARIABLE), get_input_data(buffers, node, 0),
           weft_get_value_bytes(node->inputs[0]));
  return true;
}

// ---- AllReduce(values, step_count) ----
// Sums the first `summed` values over the ranks, and averages the rest, weighted by each rank's
// sample count. The last value is 1, so its weighted sum is the total sample count. step_count is
// an input so that the node runs in every step, even on a rank with no samples.

static bool infer_all_reduce(weft_node *node) {
  int64_t summed = get_int_attr(node, "summed");
  if (!check_added_by_update_pass(node)) return false;
  if (!get_training_config(node->graph)->reduce)
    return weft_node_fail(node, "AllReduce requires a reduce callback, but the trainer has none");
  return (summed >= 0 && summed < count_elements(node->inputs[0]))
             ? infer_like_input(node)
             : weft_node_fail(node, "summed = %" PRId64 " is out of range [0, %" PRId64 ")", summed,
                              count_elements(node->inputs[0]));
}

static bool run_all_reduce(const weft_node *node, const frame *buffers, thread_context) {
  const float *local = get_input_data(buffers, node, 0);
  float *reduced = get_output_data(buffers, node, 0),
        samples = (float)get_int_attr(node, "samples");
  int64_t count = count_elements(node->inputs[0]), summed = get_int_attr(node, "summed");
  // The mean over zero samples is NaN, so a rank with no samples contributes zeros.
  for (int64_t i = 0; i < count; i++)
    reduced[i] = samples == 0 ? 0 : i < summed ? local[i] : local[i] * samples;
  const training_config *training = get_training_config(node->graph);
  bool ok = training->reduce(training->reduce_context, reduced, count);
  float inverse_sample_count = ok ? 1 / reduced[count - 1] : NAN;
  for (int64_t i = ok ? summed : 0; i < count; i++) reduced[i] *= inverse_sample_count;
  return ok || fail(WEFT_IO, "the reduction over the ranks failed");
}

static void offer_all_reduce(weft_node *node) {
  offer_update(node);
  node->candidates[0]->inplace_input_mask = 1;
}

#define UPDATE(function)                                                        \
  .variant = &(const weft_kernel){.run = (function)}, .role = WEFT_ROLE_UPDATE, \
  .offer = offer_update

const weft_op optimizer_ops[] = {
    {"NextRule", "fi", UPDATE(run_next_rule), .infer = infer_next_rule},
    {"ApplyGradient", "fff+", UPDATE(run_apply_gradient), .infer = infer_update},
    {"Assign", "fff", UPDATE(run_assign), .infer = infer_update},
    {"AllReduce", "fi", ATTRS({"samples", WEFT_ATTR_INT}, {"summed", WEFT_ATTR_INT}),
     &(const weft_kernel){.run = run_all_reduce, .creates_own_team = true},
     .infer = infer_all_reduce, .offer = offer_all_reduce},
    {0},
};
