// Appends the nodes that update the variables to a training step, after an all-reduce if there are
// several ranks. For validation, adds the predicted classes and the labels as outputs instead.
//
//   g = gradient of w                 r = NextRule(loss, train/steps)
//   m = next value of mean      ->    ApplyGradient(g, w, r, w/momentum)
//                                     Assign(m, mean, r)
#include "passes/passes.h"
#include "runtime/training/state.h"

typedef struct {
  weft_graph *graph;
  weft_output *updates;  // each variable at most once; the gradients come first
  int count, gradient_count;
  weft_value *loss, *steps;
} update_state;

static void extract_updates(update_state *self) {
  weft_graph *graph = self->graph;
  const weft_output **by_variable = weft_allocate(graph, graph->value_count, sizeof(weft_output *));
  self->updates = weft_allocate(graph, graph->output_count, sizeof *self->updates);
  // A variable's next value follows its gradient in graph->outputs, and overrides the gradient.
  for (int i = 0; i < graph->output_count; i++)
    if (graph->outputs[i].variable)
      by_variable[graph->outputs[i].variable->id] = &graph->outputs[i];
  int kept_count = 0;
  for (int i = 0; i < graph->output_count; i++) {
    weft_output output = graph->outputs[i];
    if (!output.variable) {
      graph->outputs[kept_count++] = output;
      continue;
    }
    output.value->fetches--;
    if (by_variable[output.variable->id] != &graph->outputs[i] ||
        (output.value == output.variable && !output.is_gradient))
      continue;
    self->updates[self->count++] = output;
    self->gradient_count += output.is_gradient;
  }
  graph->output_count = kept_count;
}

static weft_value *add_reshape(const weft_node *origin, weft_value *value, weft_shape shape) {
  return WEFT_EMIT(origin, "Reshape", value, weft_literal_ints(origin, shape.dims, shape.rank));
}

static int64_t get_batch_size(const weft_graph *graph) {
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (node->kind == WEFT_INPUT && node->outputs[0]->shape.rank)
      return node->outputs[0]->shape.dims[0];
  }
  return 1;
}

// Uses one all-reduce, because ranks with different batch sizes may order their steps differently.
static void add_all_reduce(update_state *self, bool loss_is_sum) {
  const weft_node *origin = self->loss->node;
  int count = self->count + 1;
  weft_value ***operands = weft_allocate(self->graph, count, sizeof *operands);
  weft_node *concat = weft_node_begin(origin, "ConcatV2", nullptr, 0);
  int64_t summed_count = 0;
  for (int i = 0; i < count; i++) {
    operands[i] = i ? &self->updates[i - 1].value : &self->loss;
    int64_t size = weft_shape_count(&(*operands[i])->shape);
    weft_set_input(concat, i, add_reshape(origin, *operands[i], (weft_shape){1, {size}}));
    if (loss_is_sum && i <= self->gradient_count) summed_count += size;
  }
  weft_set_input(concat, count,
                 add_reshape(origin, weft_literal_float(origin, 1), (weft_shape){1, {1}}));
  weft_set_input(concat, count + 1, weft_literal_ints(origin, (int64_t[]){0}, 1));
  weft_node *reduction = WEFT_BEGIN(origin, "AllReduce", weft_node_finish(concat), self->steps);
  weft_attr_of(reduction, "samples")->value = get_batch_size(self->graph);
  weft_attr_of(reduction, "summed")->value = summed_count;
  weft_value *reduced = weft_node_finish(reduction);
  for (int64_t i = 0, first = 0, size; i < count; i++, first += size) {
    size = weft_shape_count(&(*operands[i])->shape);
    weft_value *slice = WEFT_EMIT(origin, "Slice", reduced, weft_literal_ints(origin, &first, 1),
                                  weft_literal_ints(origin, &size, 1));
    *operands[i] = add_reshape(origin, slice, (*operands[i])->shape);
  }
}

static void add_update(weft_output variable_update, weft_value *rule) {
  static const char *const moments[][2] = {{0}, {"momentum"}, {"adam_m", "adam_v"}};
  const weft_node *variable = variable_update.variable->node;
  optimizer_kind optimizer = get_training_config(variable->graph)->optimizer;
  weft_value *inputs[5] = {variable_update.value, variable_update.variable, rule};
  int count = 3;
  for (int i = 0; variable_update.is_gradient && i < 2 && moments[optimizer][i]; i++) {
    const char *name =
        weft_format(variable->graph, "train/%s/%s", moments[optimizer][i], variable->name);
    inputs[count++] =
        add_state_variable(variable, name, WEFT_FLOAT32, &variable_update.variable->shape);
  }
  weft_node *update = weft_node_begin(
      variable, variable_update.is_gradient ? "ApplyGradient" : "Assign", inputs, count);
  weft_add_graph_output((weft_output){.value = weft_node_finish(update)});
}

static void add_class_outputs(weft_graph *graph) {
  for (int i = graph->node_count - 1; i >= 0; i--) {
    const weft_node *loss = graph->nodes[i];
    if (!weft_has_role(loss, WEFT_ROLE_CLASS_LOSS)) continue;
    weft_value *last_axis = weft_literal_ints(loss, (int64_t[]){1}, 1);
    weft_add_graph_output(
        (weft_output){"predicted", WEFT_EMIT(loss, "ArgMax", loss->inputs[0], last_axis)});
    weft_add_graph_output((weft_output){"labels", loss->inputs[1]});
    return;
  }
}

static bool run_update_pass(weft_graph *graph) {
  if (graph->mode == WEFT_INFERENCE) return true;
  update_state self = {graph, .loss = graph->outputs[0].value};
  const weft_node *origin = self.loss->node;
  if (self.loss->dtype != WEFT_FLOAT32)
    return weft_node_fail(origin, "loss: expected float32, got %s",
                          weft_dtype_name(self.loss->dtype));
  bool is_scalar = weft_shape_count(&self.loss->shape) == 1 && self.loss->shape.rank == 0;
  if (!is_scalar) {
    int64_t axes[WEFT_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    self.loss =
        WEFT_EMIT(origin, "Sum", self.loss, weft_literal_ints(origin, axes, self.loss->shape.rank));
  }
  if (graph->mode == WEFT_VALIDATION) {
    add_class_outputs(graph);
  } else {
    extract_updates(&self);
    self.steps = add_state_variable(origin, "train/steps", WEFT_INT64, &(weft_shape){});
    bool is_mean = origin->op == weft_op_named(graph, "Mean");
    if (get_training_config(graph)->reduce)
      add_all_reduce(&self, origin->op == weft_op_named(graph, "Sum") || (!is_scalar && !is_mean));
    weft_value *rule = WEFT_EMIT(origin, "NextRule", self.loss, self.steps);
    weft_add_graph_output((weft_output){.value = rule});
    for (int i = 0; i < self.count; i++) add_update(self.updates[i], rule);
  }
  graph->outputs[0].value->fetches--;
  graph->outputs[0].value = self.loss;
  self.loss->fetches++;
  return true;
}

const weft_pass update_pass = {"update", WEFT_STAGE_DERIVED, WEFT_STAGE_EXPANDED, run_update_pass,
                               "appends the optimizer's updates to a training step"};
