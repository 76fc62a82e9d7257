// Saves checkpoints, and describes a training run by its settings and by hashes of its inputs.
#include <inttypes.h>
#include <jansson.h>

#include "runtime/formats/graph_reader.h"
#include "runtime/formats/tensor_file.h"
#include "runtime/training/trainer.h"

typedef struct {
  weft_model *model;
  const char *path;
  const weft_tensor *extras;
  size_t extra_count;
  arena memory;
} checkpoint_request;

// A step with a finite loss can still have a non-finite gradient.
static bool check_finite(const weft_tensor *variable, const char *path) {
  return tensor_is_finite(variable) ||
         fail(WEFT_INVALID,
              "%s: not saved, because variable '%s' has become NaN or infinite; check the data, or "
              "lower the learning rate",
              path, variable->name);
}

// Includes the constants, so that a checkpoint is a complete weights file.
static bool save_checkpoint(void *context) {
  checkpoint_request *request = context;
  weft_model *model = request->model;
  if (!model->trainer || !name_map_find(&model->trainer->variables.by_name, "train/steps"))
    return fail(WEFT_INVALID, "weft_model_save requires a prepared training session");
  weft_tensor *tensors = nullptr;
  size_t count = 0;
  for (size_t i = 0; i < request->extra_count; i++)
    ARENA_PUSH(&request->memory, tensors, count, request->extras[i]);
  const variable_set *variables = &model->trainer->variables;
  for (size_t i = 0; i < variables->count; i++) {
    const weft_tensor *variable = variables->tensors[i];
    if (!check_finite(variable, request->path)) return false;
    ARENA_PUSH(&request->memory, tensors, count, *variable);
  }
  for (size_t i = 0; model->weights && i < weft_file_count(model->weights); i++) {
    const weft_node *node =
        name_map_find(&model->source_graph->impl->names, weft_file_name(model->weights, i));
    if (!node || node->kind != WEFT_CONSTANT || node->source->numbers) continue;
    weft_tensor constant;
    if (weft_file_read(model->weights, node->name, &constant) != WEFT_OK) return false;
    ARENA_PUSH(&request->memory, tensors, count, constant);
  }
  return weft_file_write(request->path, tensors, count) == WEFT_OK;
}

weft_status weft_model_save(weft_model *model, const char *path, const weft_tensor *extras,
                            size_t extra_count) {
  checkpoint_request request = {model, path, extras, extra_count};
  bool ok = call_protected(save_checkpoint, &request);
  arena_deinit(&request.memory);
  return get_status(ok);
}

// ---- Run description. Checkpoints store these hashes, so their values must not change. ----

typedef struct {
  weft_model *model;
  const weft_file *data;
  arena memory;
  const char *json;
} description_request;

enum { BUFFER_BYTES = 256 << 10, HASH_SEED = 1 };

// Mixes a 64-bit `word` into `hash`. hash_bytes is unsuitable, because its definition may change.
static uint64_t hash_word(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
  return hash ^ hash >> 32;
}

static uint64_t hash_string(uint64_t hash, const char *text) {
  for (; *text; text++) hash = hash_word(hash, (unsigned char)*text);
  return hash_word(hash, 0);
}

// Adds the hash of a tensor's name, shape and values to `*sum`, which is therefore independent of
// the order of the tensors. `buffer` has BUFFER_BYTES bytes.
static bool add_tensor_hash(const weft_file *file, const char *name, uint64_t *buffer,
                            uint64_t *sum) {
  weft_tensor tensor;
  if (weft_file_describe(file, name, &tensor) != WEFT_OK) return false;
  uint64_t hash = hash_string(HASH_SEED, name);
  for (int axis = 0; axis < tensor.shape.rank; axis++)
    hash = hash_word(hash, tensor.shape.dims[axis]);
  int64_t element_size = (int64_t)weft_dtype_size(tensor.dtype);
  int64_t total = weft_shape_count(&tensor.shape);
  for (int64_t first = 0, count; first < total; first += count) {
    count = min64(total - first, BUFFER_BYTES / element_size);
    int64_t word_count = divide_round_up(count * element_size, sizeof *buffer);
    buffer[word_count - 1] = 0;
    if (weft_file_copy(file, name, first, count, buffer) != WEFT_OK) return false;
    for (int64_t i = 0; i < word_count; i++) hash = hash_word(hash, buffer[i]);
  }
  *sum += hash;
  return true;
}

// Hashes `item` independently of comments, style and the order of a mapping's keys.
static uint64_t hash_yaml(const yaml *item) {
  if (!item) return 0;
  if (item->kind == YAML_SCALAR) return hash_string(HASH_SEED, item->text);
  uint64_t hash = HASH_SEED;
  for (int i = 0; i < item->count; i++) {
    uint64_t item_hash = hash_yaml(item->items[i]);
    hash = item->kind == YAML_MAP
               ? hash + hash_word(hash_word(0, hash_yaml(item->keys[i])), item_hash)
               : hash_word(hash, item_hash);
  }
  return hash;
}

// Hashes the loss name, and the declarations of the nodes and weights that a training step uses.
static uint64_t hash_graph(const weft_model *model, arena *memory) {
  static const char *const sections[] = {"constants", "variables", "nodes"};
  name_map used = {};
  for (int i = 0; i < model->source_graph->node_count; i++)
    name_map_put(&used, memory, model->source_graph->nodes[i]->name, model->source_graph->nodes[i]);
  uint64_t sum = hash_yaml(yaml_get(yaml_get(model->document, "train"), "loss"));
  for (int i = 0; i < COUNT_OF(sections); i++) {
    const yaml *section = yaml_get(model->document, sections[i]);
    for (int k = 0; section && k < section->count; k++) {
      const yaml *item = section->items[k];
      const yaml *name = section->kind == YAML_MAP ? section->keys[k] : yaml_get(item, "name");
      if (name_map_find(&used, name->text))
        sum += hash_word(hash_string(hash_string(HASH_SEED, sections[i]), name->text),
                         hash_yaml(item));
    }
  }
  return sum;
}

static json_t *format_hash(uint64_t hash) { return json_sprintf("%016" PRIx64, hash); }

static bool describe_training(void *context) {
  description_request *request = context;
  weft_model *model = request->model;
  if (!model->trainer)
    return fail(WEFT_INVALID, "%s: the model was not loaded for training", model->path);
  uint64_t *buffer = arena_allocate(&request->memory, BUFFER_BYTES, 1);
  uint64_t graph_hash = hash_graph(model, &request->memory);
  uint64_t data_hash = 0, constants_hash = 0, variables_hash = 0;
  for (int i = 0; i < model->source_graph->node_count; i++) {
    const weft_node *node = model->source_graph->nodes[i];
    if (node->kind == WEFT_INPUT) {
      if (!add_tensor_hash(request->data, node->name, buffer, &data_hash)) return false;
    } else if (node->source && !node->source->numbers && !node->source->starts_from_init &&
               model->weights && file_has_tensor(model->weights, node->name)) {
      uint64_t *sum = node->kind == WEFT_CONSTANT ? &constants_hash : &variables_hash;
      if (!add_tensor_hash(model->weights, node->name, buffer, sum)) return false;
    }
  }
  const training_config *training = get_training_config(model->source_graph);
  // The default of decay_steps is the caller's total_steps, which is not a setting of the graph.
  bool has_decay_steps = yaml_get(yaml_get(model->document, "train"), "decay_steps");
  json_t *settings = json_pack(
      "{so so so so ss ss sf sf sf sf sf sf sf sf sf}", "data_hash", format_hash(data_hash),
      "graph_hash", format_hash(graph_hash), "constants_hash", format_hash(constants_hash),
      "initial_variables_hash", format_hash(variables_hash), "optimizer",
      optimizer_names[training->optimizer], "schedule", schedule_names[training->schedule],
      "learning_rate", training->learning_rate, "weight_decay", training->weight_decay, "momentum",
      training->momentum, "beta1", training->beta1, "beta2", training->beta2, "epsilon",
      training->epsilon, "warmup_steps", training->warmup_steps, "decay_steps",
      has_decay_steps ? training->decay_steps : 0, "decay_rate", training->decay_rate);
  size_t length = json_dumpb(settings, (char *)buffer, BUFFER_BYTES, JSON_COMPACT);
  json_decref(settings);
  if (length == 0) return fail_no_memory();
  request->json = arena_format(&model->memory, "%.*s", (int)length, (const char *)buffer);
  return true;
}

weft_status weft_model_describe_training(weft_model *model, const weft_file *data,
                                         const char **out_json) {
  description_request request = {model, data};
  bool ok = call_protected(describe_training, &request);
  arena_deinit(&request.memory);
  *out_json = request.json;
  return get_status(ok);
}
