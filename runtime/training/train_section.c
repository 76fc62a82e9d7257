// Reads and writes the `train` section.
#include <math.h>

#include "runtime/formats/graph_reader.h"
#include "runtime/formats/yaml_emitter.h"
#include "runtime/training/config.h"

const char *const optimizer_names[] = {"sgd", "momentum", "adam", nullptr};
const char *const schedule_names[] = {"constant", "linear", "cosine", "step", nullptr};

static bool read_setting(error_context context, const yaml *map, const char *key,
                         double upper_bound, double *value) {
  const yaml *item = yaml_get(map, key);
  inline_number number;
  if (!item) return true;
  if (!yaml_parse_number(item, &number) || !(number.real >= 0 && number.real < upper_bound)) {
    return fail_at(context, item, "%s must be a number in [0, %s), not %s", key,
                   upper_bound == 1 ? "1" : "inf", describe_item(context, item));
  }
  *value = number.real;
  return true;
}

static bool check_key_applies(error_context context, const yaml *map, const char *key, bool applies,
                              const char *requirement) {
  const yaml *item = yaml_get(map, key);
  return !item || applies || fail_at(context, item, "%s is valid only with %s", key, requirement);
}

static bool read_config(weft_graph *graph, const yaml *map) {
  static const char *const keys[] = {
      "loss",         "optimizer", "learning_rate", "momentum",    "beta1",      "beta2", "epsilon",
      "weight_decay", "schedule",  "warmup_steps",  "decay_steps", "decay_rate", nullptr};
  error_context context = {graph};
  if (!check_keys(context, map, keys)) return false;
  if (!yaml_get(map, "loss") || !yaml_get(map, "learning_rate"))
    return fail_at(context, map, "train requires the keys 'loss' and 'learning_rate'");
  const yaml *optimizer = yaml_get(map, "optimizer"), *schedule = yaml_get(map, "schedule");
  int64_t optimizer_index = OPTIMIZER_SGD, schedule_index = SCHEDULE_CONSTANT;
  if ((optimizer &&
       !read_enum(context, optimizer, "optimizer", optimizer_names, &optimizer_index)) ||
      (schedule && !read_enum(context, schedule, "schedule", schedule_names, &schedule_index)))
    return false;
  training_config *config = graph->impl->training =
      ARENA_NEW(graph_get_arena(graph), training_config);
  *config = (training_config){(optimizer_kind)optimizer_index,
                              (schedule_kind)schedule_index,
                              .momentum = 0.9,
                              .beta1 = 0.9,
                              .beta2 = 0.999,
                              .epsilon = 1e-8,
                              .decay_rate = 0.1};
  bool is_adam = config->optimizer == OPTIMIZER_ADAM, is_step = config->schedule == SCHEDULE_STEP;
  return read_setting(context, map, "learning_rate", INFINITY, &config->learning_rate) &&
         read_setting(context, map, "weight_decay", INFINITY, &config->weight_decay) &&
         read_setting(context, map, "momentum", 1, &config->momentum) &&
         read_setting(context, map, "beta1", 1, &config->beta1) &&
         read_setting(context, map, "beta2", 1, &config->beta2) &&
         read_setting(context, map, "epsilon", INFINITY, &config->epsilon) &&
         read_setting(context, map, "warmup_steps", INFINITY, &config->warmup_steps) &&
         read_setting(context, map, "decay_steps", INFINITY, &config->decay_steps) &&
         read_setting(context, map, "decay_rate", 1, &config->decay_rate) &&
         check_key_applies(context, map, "momentum", config->optimizer == OPTIMIZER_MOMENTUM,
                           "optimizer: momentum") &&
         check_key_applies(context, map, "beta1", is_adam, "optimizer: adam") &&
         check_key_applies(context, map, "beta2", is_adam, "optimizer: adam") &&
         check_key_applies(context, map, "epsilon", is_adam, "optimizer: adam") &&
         check_key_applies(context, map, "decay_rate", is_step, "schedule: step") &&
         check_key_applies(context, map, "decay_steps", config->schedule != SCHEDULE_CONSTANT,
                           "a schedule") &&
         (!is_step || config->decay_steps > 0 ||
          fail_at(context, map, "schedule: step requires a positive decay_steps")) &&
         (config->epsilon > 1e-30 ||
          fail_at(context, map, "epsilon must be greater than 1e-30, not %g", config->epsilon));
}

static void add_gradients_node(weft_graph *graph, weft_value *loss) {
  weft_node *gradients = weft_node_begin(loss->node, "Gradients", &loss, 1);
  gradients->name = graph_make_unique_name(graph, "train");
  for (int i = 0; i < graph->node_count; i++) {
    if (graph->nodes[i]->kind != WEFT_VARIABLE) continue;
    weft_value *variable = graph->nodes[i]->outputs[0];
    // A checkpoint includes every variable, even one that the loss does not depend on.
    weft_add_graph_output((weft_output){.value = variable});
    if (!dtype_has_class(variable->dtype, WEFT_CLASS_FLOAT)) continue;
    weft_set_input(gradients, gradients->input_count, variable);
    weft_add_graph_output((weft_output){
        .value = weft_add_output(gradients), .variable = variable, .is_gradient = true});
  }
  if (gradients->output_count) return;
  weft_node_fail(loss->node,
                 "the graph has no float32 variable to train; list the weights under `variables`");
  throw_error();
}

static bool read_train_section(const graph_reader *self) {
  weft_graph *graph = self->graph;
  error_context context = {graph};
  const yaml *map;
  if (!get_field(context, self->root, "train", YAML_MAP, &map)) return false;
  if (!map) {
    return graph->mode == WEFT_INFERENCE ||
           fail_at(context, self->root,
                   "training requires a section 'train: {loss: NODE, learning_rate: RATE}'");
  }
  weft_value *loss =
      read_config(graph, map) ? resolve_reference(self, context, yaml_get(map, "loss")) : nullptr;
  if (graph->impl->dump.stage) return loss != nullptr;
  if (loss && graph->mode != WEFT_INFERENCE) weft_add_graph_output((weft_output){"loss", loss});
  if (loss && graph->mode == WEFT_TRAINING) add_gradients_node(graph, loss);
  return loss != nullptr;
}

static void write_train_section(emitter *out, const weft_graph *graph) {
  if (graph->mode == WEFT_INFERENCE) return;
  const training_config *config = get_training_config(graph);
  bool is_adam = config->optimizer == OPTIMIZER_ADAM;
  const struct {
    const char *key;
    double value;
    bool applies;
  } settings[] = {{"learning_rate", config->learning_rate, true},
                  {"weight_decay", config->weight_decay, config->weight_decay > 0},
                  {"momentum", config->momentum, config->optimizer == OPTIMIZER_MOMENTUM},
                  {"beta1", config->beta1, is_adam},
                  {"beta2", config->beta2, is_adam},
                  {"epsilon", config->epsilon, is_adam},
                  {"warmup_steps", config->warmup_steps, config->warmup_steps > 0},
                  {"decay_steps", config->decay_steps, config->decay_steps > 0 && config->schedule},
                  {"decay_rate", config->decay_rate, config->schedule == SCHEDULE_STEP}};
  emit_map_begin(out, "train", EMIT_FLOW);
  emit_reference(out, "loss", graph->outputs[0].value);
  emit_string(out, "optimizer", optimizer_names[config->optimizer]);
  emit_string(out, "schedule", schedule_names[config->schedule]);
  for (int i = 0; i < COUNT_OF(settings); i++)
    if (settings[i].applies) emit_float(out, settings[i].key, settings[i].value, false);
  emit_map_end(out);
}

const section_handler train_section = {read_train_section, write_train_section};
