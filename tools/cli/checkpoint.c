// Reads, validates and writes the checkpoints of `weft train`.
#include "tools/cli/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/output_paths.h"

// run_settings as int64, and a JSON object as uint8, which checkpoints of weft 0.3.0 lack.
#define RUN_TENSOR "train/run"
#define SETTINGS_TENSOR "train/settings"
enum { RUN_FIELD_COUNT = sizeof(run_settings) / sizeof(int64_t) };

// ---- Reading ----

static bool read_integers(weft_file *file, const char *name, int64_t count, void *out) {
  weft_tensor tensor;
  return weft_file_describe(file, name, &tensor) == WEFT_OK && tensor.dtype == WEFT_INT64 &&
         weft_file_copy(file, name, 0, count, out) == WEFT_OK;
}

static const char *infer_optimizer(const weft_file *file) {
  for (size_t i = 0; i < weft_file_count(file); i++) {
    const char *name = weft_file_name(file, i);
    if (strstr(name, "train/momentum/") == name) return "momentum";
    if (strstr(name, "train/adam_m/") == name) return "adam";
  }
  return "sgd";
}

// Returns false, with no message, unless `path` is an intact checkpoint.
static bool read_checkpoint(const char *path, checkpoint *out_saved, int64_t *out_step_count) {
  weft_file *file = nullptr;
  weft_tensor text;
  if (weft_file_open(path, &file) == WEFT_OK &&
      read_integers(file, RUN_TENSOR, RUN_FIELD_COUNT, &out_saved->run) &&
      read_integers(file, "train/steps", 1, out_step_count) && *out_step_count >= 0) {
    if (weft_file_describe(file, SETTINGS_TENSOR, &text) != WEFT_OK)
      out_saved->settings = json_pack("{ss}", "optimizer", infer_optimizer(file));
    else if (weft_file_read(file, SETTINGS_TENSOR, &text) == WEFT_OK)
      out_saved->settings = json_loadb(text.data, weft_shape_count(&text.shape), 0, nullptr);
  }
  weft_file_close(file);
  return json_is_object(out_saved->settings);
}

// Whether the file, which may be truncated anywhere, starts as checkpoint_save's files do.
static bool has_checkpoint_prefix(const char *path) {
  static const char expected[] = "{\"" RUN_TENSOR "\"";
  enum { LENGTH_BYTES = 8 };
  char prefix[LENGTH_BYTES + sizeof expected - 1];
  FILE *stream = fopen(path, "rbe");
  if (!stream) return false;
  size_t size = fread(prefix, 1, sizeof prefix, stream);
  fclose(stream);
  return size == 0 ||
         (size > LENGTH_BYTES && memcmp(prefix + LENGTH_BYTES, expected, size - LENGTH_BYTES) == 0);
}

// ---- Comparing ----

static bool is_input_dimension(const job *owner, const char *name, size_t length) {
  for (size_t input = 0; input < owner->input_count; input++) {
    for (int axis = 0; axis < WEFT_MAX_RANK; axis++) {
      const char *other = weft_model_size_name(owner->model, input, axis);
      if (other && strlen(other) == length && strncmp(other, name, length) == 0) return true;
    }
  }
  return false;
}

// Collects the model's training settings, and each --dim that the data does not determine.
static bool collect_settings(checkpoint *self, const job *owner, const weft_file *data) {
  const char *text;
  if (!check_status(weft_model_describe_training(owner->model, data, &text))) return false;
  self->settings = json_loads(text, 0, nullptr);
  for (size_t i = 0; i < owner->options->dims.count; i++) {
    const char *argument = owner->options->dims.items[i], *equals = strrchr(argument, '=');
    char key[256];
    snprintf(key, sizeof key, "--dim %.*s", (int)(equals - argument), argument);
    if (!is_input_dimension(owner, argument, equals - argument))
      json_object_set_new(self->settings, key, json_integer(strtoll(equals + 1, nullptr, 10)));
  }
  return self->settings || print_diagnostic("weft: out of memory");
}

static bool check_setting(const char *path, const char *name, const json_t *saved,
                          const json_t *current) {
  static const char *const hashes[][2] = {
      {"data_hash", "other data (--data)"},
      {"graph_hash", "another graph (its nodes, constants, variables or loss)"},
      {"constants_hash", "other constants in the weights file (--weights)"},
      {"initial_variables_hash", "other initial weights (--weights, --from-init or --init)"}};
  if (json_equal(saved, current)) return true;
  for (size_t i = 0; i < sizeof hashes / sizeof *hashes; i++)
    if (strcmp(name, hashes[i][0]) == 0)
      return print_diagnostic("%s: the checkpoint was trained with %s", path, hashes[i][1]);
  const size_t format = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
  char saved_text[64] = "", current_text[64] = "";
  json_dumpb(saved, saved_text, sizeof saved_text - 1, format);
  json_dumpb(current, current_text, sizeof current_text - 1, format);
  return print_diagnostic("%s: the checkpoint was trained with %s %s, but this run has %s", path,
                          name, saved_text, current ? current_text : "none");
}

static json_t *describe_sample_order(const run_settings *run) {
  return json_pack("{sI sI so}", "--data sample count", (json_int_t)run->sample_count, "batch size",
                   (json_int_t)run->batch_size, "--seed",
                   run->seed < 0 ? json_string("--no-shuffle") : json_integer(run->seed));
}

// Reports every difference, and not only the first.
static bool check_same_settings(const char *path, json_t *saved, const json_t *current) {
  bool ok = true;
  const char *name;
  const json_t *value;
  json_object_foreach(saved, name, value) {
    ok &= check_setting(path, name, value, json_object_get(current, name));
  }
  return ok;
}

static bool check_same_run(checkpoint *self, const checkpoint *saved, const job *owner) {
  const cli_options *options = owner->options;
  // Resuming does not use the initial weights. Their hash is still compared, unless the checkpoint
  // has replaced the weights file, or --resume is given with no option that selects weights.
  json_t *initial_hash = json_object_get(saved->settings, "initial_variables_hash");
  bool selects_weights = options->model.weights || options->train.from_init || options->inits.count;
  if (initial_hash && (is_same_file(options->output, weft_model_weights_path(owner->model)) ||
                       (options->resume && !selects_weights)))
    json_object_set(self->settings, "initial_variables_hash", initial_hash);
  json_t *saved_order = describe_sample_order(&saved->run),
         *order = describe_sample_order(&self->run);
  bool ok = check_same_settings(options->output, saved_order, order);
  ok &= check_same_settings(options->output, saved->settings, self->settings);
  json_decref(saved_order);
  json_decref(order);
  return ok || print_diagnostic(
                   "Restore those settings to resume it, or pass --restart to replace it. To start "
                   "a new run from its weights, pass it as --weights with another --save.");
}

static bool check_can_resume(checkpoint *self, const checkpoint *saved, int64_t step_count,
                             const job *owner) {
  const cli_options *options = owner->options;
  int64_t total_steps = self->run.total_steps;
  if (step_count >= saved->run.total_steps && !options->resume) {
    return print_diagnostic(
        "%s: the checkpoint holds a finished run of %" PRId64
        " steps; pass --resume with more --epochs to extend it, or --restart to "
        "replace it",
        options->output, step_count);
  }
  if (!check_same_run(self, saved, owner)) return false;
  if (step_count > total_steps) {
    return print_diagnostic("%s: the checkpoint is at step %" PRId64 ", but --epochs %" PRId64
                            " ends at step %" PRId64
                            "; pass more --epochs, or --restart to replace it",
                            options->output, step_count, options->epochs, total_steps);
  }
  return options->resume || saved->run.total_steps == total_steps ||
         print_diagnostic(
             "%s: the checkpoint's run has %" PRId64 " steps, but --epochs %" PRId64
             " gives %" PRId64
             "; pass --resume to continue it with the new total, or --restart to replace it",
             options->output, saved->run.total_steps, options->epochs, total_steps);
}

// For a path that holds no intact checkpoint.
static bool check_can_replace(const cli_options *options) {
  const char *path = options->output;
  if (is_stream(path)) return true;
  if (has_checkpoint_prefix(path)) {
    return options->restart || (options->overwrite && !options->resume) ||
           print_diagnostic(
               "%s: the checkpoint is truncated or corrupt; pass --restart to replace it", path);
  }
  if (options->resume && !options->restart && access(path, F_OK) == 0)
    return print_diagnostic("%s: cannot resume: the file is not a checkpoint", path);
  return check_overwrite(options, path);
}

bool checkpoint_inspect(checkpoint *self, const job *owner, const weft_file *data) {
  const cli_options *options = owner->options;
  if (has_extension(options->output, ".npy"))
    return print_diagnostic("%s: a checkpoint is a safetensors file, not .npy", options->output);
  checkpoint saved = {};
  int64_t step_count = 0;
  bool is_checkpoint =
      !is_stream(options->output) && read_checkpoint(options->output, &saved, &step_count);
  self->is_resuming = is_checkpoint && !options->restart;
  struct stat status;
  self->replaces_link = !self->is_resuming && !is_stream(options->output) &&
                        lstat(options->output, &status) == 0 && S_ISLNK(status.st_mode);
  bool ok = check_output_path(owner, options->output, self->is_resuming) &&
            (is_checkpoint || check_can_replace(options)) && collect_settings(self, owner, data) &&
            (!self->is_resuming || check_can_resume(self, &saved, step_count, owner));
  json_decref(saved.settings);
  return ok;
}

// ---- Writing ----

bool checkpoint_save(checkpoint *self, const job *owner) {
  // Padding keeps the tensors that follow aligned.
  enum { ALIGNMENT = 8 };
  size_t length = json_dumpb(self->settings, nullptr, 0, JSON_COMPACT);
  size_t size = (length + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  char *text = memset(allocate_or_exit(size, 1), ' ', size);
  json_dumpb(self->settings, text, length, JSON_COMPACT);
  weft_tensor extras[] = {{RUN_TENSOR, WEFT_INT64, {1, {RUN_FIELD_COUNT}}, &self->run},
                          {SETTINGS_TENSOR, WEFT_UINT8, {1, {(int64_t)size}}, text}};
  // The link's target may be shared, as a blob in Hugging Face's cache is.
  if (self->replaces_link) unlink(owner->options->output);
  self->replaces_link = false;
  bool ok = check_status(weft_model_save(owner->model, owner->options->output, extras, 2));
  free(text);
  return ok;
}
