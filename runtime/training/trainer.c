// Creates a model's trainer, and applies weft_train_options to each of its graphs.
#include "runtime/training/trainer.h"

static void destroy_trainer(void *context) {
  trainer *self = context;
  arena_deinit(&self->variables.memory);
  weft_file_close(self->checkpoint);
}

static bool open_trainer(weft_model *model, const weft_train_options *options) {
  if (options->only_if_possible && !yaml_get(model->document, "train")) return true;
  if (model->fetch)
    return fail(WEFT_INVALID, "fetch is unsupported in training: a step outputs only its loss");
  trainer *self = model->trainer = ARENA_NEW(&model->memory, trainer);
  arena_defer(&model->memory, destroy_trainer, self);
  const char **names = arena_allocate(&model->memory, options->init_count, sizeof *names);
  for (size_t i = 0; i < options->init_count; i++)
    names[i] = arena_format(&model->memory, "%s", options->init[i]);
  self->options = *options;
  self->options.init = names;
  return !options->resume || weft_file_open(options->resume, &self->checkpoint) == WEFT_OK;
}

static bool select_initial_values(const weft_model *model, weft_graph *graph) {
  bool has_no_weights_file = !model->weights && !model->weights_error;
  for (size_t i = 0; i < model->trainer->options.init_count; i++) {
    weft_node *node = name_map_find(&graph->impl->names, model->trainer->options.init[i]);
    if (!node || node->kind != WEFT_VARIABLE)
      return fail(WEFT_INVALID, "%s: the graph has no variable '%s'", model->path,
                  model->trainer->options.init[i]);
    node->source->starts_from_init = true;
  }
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (node->kind != WEFT_VARIABLE) continue;
    weft_source *source = node->source;
    if (source->numbers)
      source->starts_from_init = false;
    else if (model->trainer->options.from_init || (has_no_weights_file && source->init))
      source->starts_from_init = true;
    if (source->starts_from_init && !source->init)
      return weft_node_fail(node, "can't initialize the variable: missing key 'init'");
  }
  return true;
}

static bool configure_graph(const weft_model *model, weft_graph *graph) {
  const weft_train_options *options = &model->trainer->options;
  if (options->reduce && graph->impl->dump.stage >= WEFT_STAGE_EXPANDED)
    return fail(
        WEFT_INVALID,
        "%s: the stored plan is for a single rank; use its source graph for multi-rank training",
        model->path);
  training_config *config = graph->impl->training;
  if (config->decay_steps == 0) config->decay_steps = (double)options->total_steps;
  config->reduce = options->reduce;
  config->reduce_context = options->reduce_context;
  return select_initial_values(model, graph);
}

const training_layer training_hooks = {&train_section, open_trainer, configure_graph,
                                       provide_variables};
