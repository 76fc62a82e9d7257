// Loads a model, implements its accessors, and compiles its graph by running the passes.
#include "runtime/executor/model.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/executor/execution_plan.h"
#include "runtime/formats/graph_reader.h"
#include "runtime/formats/migration.h"
#include "runtime/formats/tensor_file.h"

enum { DEFAULT_PLAN_LIMIT = 8 };

typedef struct {
  weft_model *model;
  const weft_model_options *options;
} load_job;

static const char *copy_string(weft_model *model, const char *text) {
  return text ? arena_format(&model->memory, "%s", text) : nullptr;
}

// Returns a list that ends in nullptr, or nullptr if `count` is 0.
static const char **copy_string_list(weft_model *model, const char *const *strings, size_t count) {
  const char **copies = count ? arena_allocate(&model->memory, count + 1, sizeof *copies) : nullptr;
  for (size_t i = 0; i < count; i++) copies[i] = copy_string(model, strings[i]);
  return copies;
}

static void close_file(void *file) { weft_file_close(file); }

static bool open_weights(weft_model *model, const weft_model_options *options) {
  const char *path = options->weights
                         ? options->weights
                         : get_document_weights_path(&model->memory, model->document, model->path);
  if (options->weights_bytes.data)
    path = "the weights in memory";
  else
    model->weights_path = copy_string(model, path);
  if (path && file_open(path, options->weights_bytes, &model->weights)) {
    arena_defer(&model->memory, close_file, model->weights);
    return true;
  }
  if (options->weights || options->weights_bytes.data ||
      (path && get_thread_error()->status == WEFT_NO_MEMORY))
    return false;
  if (path)
    model->weights_error = arena_copy(&model->memory, get_thread_error(), sizeof(error_record));
  model->uses_random_weights = options->random_weights && (!path || access(path, F_OK) != 0);
  return true;
}

static bool read_graph(const weft_model *model, weft_mode mode, weft_graph **out_graph) {
  weft_graph *graph = *out_graph = graph_create(model->path, model->compiler.ops);
  if (!graph) return fail_no_memory();
  graph->impl->weights = model->weights;
  graph->impl->weights_path = model->weights_path;
  // A dump's kernels and layout conversions don't apply to the outputs that `fetch` selects.
  graph->impl->dump.has_other_target = model->fetch != nullptr;
  graph->impl->train_section = model->compiler.training->section;
  graph->mode = mode;
  graph->strategy = model->strategy;
  graph->prefer_kernel = model->prefer_kernel;
  const char *weights_error_message =
      model->weights_error ? model->weights_error->message : nullptr;
  if (!graph_read(graph, model->document, model->fetch, weights_error_message)) return false;
  return mode == WEFT_INFERENCE || model->compiler.training->configure_graph(model, graph);
}

static void record_dim_name(weft_model *model, name_map *seen, const char *name) {
  if (!name || name_map_find(seen, name)) return;
  name_map_put(seen, &model->memory, name, model);
  ARENA_PUSH(&model->memory, model->dim_names, model->dim_name_count, name);
}

static bool collect_inputs_and_dims(weft_model *model) {
  weft_graph *graph = model->source_graph;
  name_map seen = {};
  for (int i = 0; i < graph->node_count; i++) {
    const weft_source *source = graph->nodes[i]->source;
    if (!source) continue;
    for (int axis = 0; axis < WEFT_MAX_RANK; axis++)
      record_dim_name(model, &seen, source->dim_names[axis]);
    for (int64_t k = 0; k < source->number_count; k++)
      record_dim_name(model, &seen, source->numbers[k].dim_name);
  }
  for (int i = 0; i < graph->impl->dump.size_count; i++)
    record_dim_name(model, &seen, graph->impl->dump.sizes[i].name);
  weft_prune_nodes(graph);
  if (!weft_sort_nodes(graph)) return false;
  bool needs_weights = false;
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (node->kind == WEFT_INPUT)
      ARENA_PUSH(&model->memory, model->inputs, model->input_count, node);
    else
      needs_weights |= node->source && !node->source->numbers;
  }
  model->required_input_count = model->input_count;
  for (int i = 0; i < graph->node_count; i++)
    if (graph->nodes[i]->source && graph->nodes[i]->source->override == OVERRIDE_ALLOWED)
      ARENA_PUSH(&model->memory, model->inputs, model->input_count, graph->nodes[i]);
  model->uses_random_weights &= needs_weights;
  return true;
}

static bool run_load_job(void *context) {
  weft_model *model = ((load_job *)context)->model;
  const weft_model_options *options = ((load_job *)context)->options;
  if ((unsigned)options->layout > WEFT_LAYOUT_BLOCKED)
    return fail(WEFT_INVALID, "unknown layout strategy %d", options->layout);
  model->path = copy_string(model, model->path);
  model->strategy = options->layout;
  model->forbids_reference = options->forbid_reference;
  model->prefer_kernel = copy_string(model, options->prefer_kernel);
  model->fetch = copy_string_list(model, options->fetch, options->fetch_count);
  model->plan_limit = options->plan_limit > 0 ? options->plan_limit : DEFAULT_PLAN_LIMIT;
  model->weights_caches =
      arena_allocate(&model->memory, model->runtime->info.pool_count, sizeof(packed_weights_cache));
  for (int i = 0; i < model->runtime->info.pool_count; i++)
    pthread_mutex_init(&model->weights_caches[i].lock, nullptr);
  const yaml *root = load_yaml_document(&model->memory, model->path, options->graph_bytes);
  if (!root) return false;
  model->document = migrate_document(&model->memory, root);
  return open_weights(model, options) &&
         (!options->train || model->compiler.training->open(model, options->train)) &&
         read_graph(model, model->trainer ? WEFT_TRAINING : WEFT_INFERENCE, &model->source_graph) &&
         collect_inputs_and_dims(model);
}

bool model_create(weft_runtime *runtime, const char *path, const weft_model_options *options,
                  const weft_op *const *ops, const training_layer *training,
                  weft_model **out_model) {
  if (!runtime_check_usable(runtime)) return false;
  load_job job = {malloc(sizeof(weft_model)), options};
  if (!job.model) return fail_no_memory();
  *job.model = (weft_model){.runtime = runtime,
                            .compiler = {ops, training},
                            .path = path,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
  if (!call_protected(run_load_job, &job)) {
    weft_model_destroy(job.model);
    return false;
  }
  *out_model = job.model;
  return true;
}

void weft_model_destroy(weft_model *model) {
  if (!model || runtime_is_inherited(model->runtime)) return;
  evict_execution_plans(model, 0);
  graph_destroy(model->source_graph);
  arena_deinit(&model->memory);
  free(model);
}

const char *weft_model_input_name(const weft_model *model, size_t index) {
  return index < (size_t)model->required_input_count ? model->inputs[index]->name : nullptr;
}

const char *weft_model_output_name(const weft_model *model, size_t index) {
  return index < (size_t)model->source_graph->output_count
             ? model->source_graph->outputs[index].name
             : nullptr;
}

const char *weft_model_size_name(const weft_model *model, size_t input, int axis) {
  bool exists = input < (size_t)model->input_count && (unsigned)axis < WEFT_MAX_RANK;
  return exists ? model->inputs[input]->source->dim_names[axis] : nullptr;
}

weft_pixels weft_model_pixels(const weft_model *model, size_t input) {
  return input < (size_t)model->input_count ? model->inputs[input]->source->pixels
                                            : (weft_pixels){};
}

const char *weft_model_weights_path(const weft_model *model) {
  if (model->weights) return file_get_path(model->weights);
  bool exists = model->weights_path && access(model->weights_path, F_OK) == 0;
  return exists ? model->weights_path : nullptr;
}

bool weft_model_has_random_weights(const weft_model *model) { return model->uses_random_weights; }

int64_t model_get_planned_dim_size(const weft_model *model, const char *name,
                                   int64_t default_size) {
  const dump_header *dump = &model->source_graph->impl->dump;
  for (int i = 0; i < dump->size_count; i++)
    if (strcmp(dump->sizes[i].name, name) == 0) return dump->sizes[i].size;
  return default_size;
}

static bool check_no_reference_kernels(const weft_graph *graph) {
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (node->step >= 0 && node->choice->is_reference)
      return weft_node_fail(
          node, "the slow reference kernel %s was selected, but reference kernels are forbidden",
          node->choice->name);
  }
  return true;
}

static bool run_pass(weft_graph *graph, const weft_pass *pass, bool is_user_pass) {
  weft_graph_impl *impl = graph->impl;
  bool resumes_dump = impl->dump.stage && graph->stage == WEFT_STAGE_WRITTEN;
  graph->pass = pass;
  if (is_user_pass)
    error_set(WEFT_INVALID, "pass '%s' failed without an error message", pass->name);
  bool was_chosen = graph->stage >= WEFT_STAGE_CHOSEN;
  if (!graph_run_pass(graph, pass)) return false;
  if (!was_chosen && graph->stage >= WEFT_STAGE_CHOSEN && (is_user_pass || resumes_dump))
    impl->selection_origin =
        resumes_dump ? "as written" : weft_format(graph, "by the pass '%s'", pass->name);
  if (is_user_pass && !graph_verify_shapes(graph))
    return fail_with_prefix("pass '%s' produced an invalid graph: ", pass->name);
  if (!resumes_dump)
    ARENA_PUSH(graph_get_arena(graph), impl->completed_passes, impl->completed_pass_count,
               pass->name);
  return true;
}

bool model_compile_graph(const weft_model *model, const compile_options *options,
                         weft_graph **out_graph) {
  if (!read_graph(model, options->mode, out_graph)) return false;
  weft_graph *graph = *out_graph;
  arena *memory = graph_get_arena(graph);
  graph_bind_plan_key(graph, options->dims, options->dim_count);
  graph->machine = arena_copy(memory, &options->machine, sizeof options->machine);
  graph->pool_count = options->pool_count;
  weft_prune_nodes(graph);
  if (!weft_sort_nodes(graph)) return false;
  for (int i = 0; model->compiler.passes[i]; i++) {
    if (options->stop_stage && graph->stage >= options->stop_stage) return true;
    if (!run_pass(graph, model->compiler.passes[i], model->compiler.is_user_pass[i])) return false;
    if (options->observer && !options->observer(options->context, graph)) return true;
  }
  if (model->forbids_reference && !check_no_reference_kernels(graph)) return false;
  graph->pass = nullptr;
  if (options->observer) options->observer(options->context, graph);
  return true;
}
