// Creates a job's runtime, model and session, and binds its inputs. Also defines the diagnostic,
// allocation and clock utilities.
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tools/cli/image_loader.h"

bool print_diagnostic(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  return false;
}

bool check_status(weft_status status) {
  return status == WEFT_OK || print_diagnostic("%s", weft_last_error());
}

void *allocate_or_exit(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (memory) return memory;
  print_diagnostic("weft: out of memory");
  exit(EXIT_FAILED);
}

double read_clock_seconds() {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

bool job_open_file(job *self, const char *path, weft_file **out_file) {
  if (!check_status(weft_file_open(path, out_file))) return false;
  self->file_paths[self->file_count] = path;
  self->files[self->file_count++] = *out_file;
  return true;
}

// Returns input_count if the requested outputs depend on no input called `name`.
static size_t find_input_index(const job *self, const char *name) {
  size_t i = 0;
  while (i < self->input_count && strcmp(weft_model_input_name(self->model, i), name) != 0) i++;
  return i;
}

static bool check_unbound(const job *self, size_t input) {
  return input == self->input_count || !self->inputs[input].name ||
         print_diagnostic("%s: input '%s' is given twice", self->options->graph,
                          self->inputs[input].name);
}

static bool add_override(job *self, weft_tensor tensor) {
  for (size_t i = 0; i < self->override_count; i++)
    if (strcmp(self->overrides[i].name, tensor.name) == 0)
      return print_diagnostic("%s: input '%s' is given twice", self->options->graph, tensor.name);
  weft_tensor *overrides = allocate_or_exit(self->override_count + 1, sizeof *overrides);
  for (size_t i = 0; i < self->override_count; i++) overrides[i] = self->overrides[i];
  free(self->overrides);
  tensor.name =
      memcpy(allocate_or_exit(strlen(tensor.name) + 1, 1), tensor.name, strlen(tensor.name));
  (self->overrides = overrides)[self->override_count++] = tensor;
  return true;
}

bool job_set_overrides(const job *self, weft_session *session) {
  for (size_t i = 0; i < self->override_count; i++)
    if (!check_status(weft_session_set_input(session, &self->overrides[i]))) return false;
  return true;
}

static bool bind_tensor(job *self, weft_file *file, const char *stored_name, const char *name) {
  weft_tensor tensor;
  size_t input = find_input_index(self, name);
  if (!check_status(weft_file_read(file, stored_name, &tensor)) || !check_unbound(self, input))
    return false;
  tensor.name = name;
  if (weft_model_has_default(self->model, name) && !add_override(self, tensor)) return false;
  if (input < self->input_count) {
    tensor.name = weft_model_input_name(self->model, input);
    self->inputs[input] = tensor;
  }
  return check_status(weft_session_set_input(self->session, &tensor));
}

static bool bind_images(job *self, const char *path, const char *name) {
  size_t input = find_input_index(self, name);
  if (input == self->input_count)
    return print_diagnostic("%s: the requested outputs depend on no input named '%s'",
                            self->options->graph, name);
  if (!check_unbound(self, input) ||
      !image_loader_open(&self->image_loaders[input], self, input, path))
    return false;
  self->inputs[input] = self->image_loaders[input].tensor;
  return check_status(weft_session_set_input(self->session, &self->inputs[input]));
}

// Binds the argument of --input, [NAME=]FILE. NAME is optional if the graph has one input. If FILE
// has one tensor, its stored name is ignored.
static bool bind_input_argument(job *self, const char *argument) {
  const char *equals = access(argument, F_OK) == 0 ? nullptr : strchr(argument, '=');
  if (!equals && self->input_count != 1)
    return print_diagnostic("%s: --input '%s': expected NAME=FILE, since the graph has %zu inputs",
                            self->options->graph, argument, self->input_count);
  char *explicit_name = allocate_or_exit(strlen(argument) + 1, 1);
  memcpy(explicit_name, argument, equals ? equals - argument : 0);
  const char *name = equals ? explicit_name : weft_model_input_name(self->model, 0);
  const char *path = equals ? equals + 1 : argument;
  weft_file *file;
  bool ok =
      is_image_source(path)
          ? bind_images(self, path, name)
          : job_open_file(self, path, &file) &&
                bind_tensor(self, file, weft_file_count(file) == 1 ? weft_file_name(file, 0) : name,
                            name);
  free(explicit_name);
  return ok;
}

static bool bind_file_tensors(job *self, const char *path) {
  weft_file *file;
  if (!job_open_file(self, path, &file)) return false;
  const char *name;
  for (size_t i = 0; (name = weft_model_input_name(self->model, i)); i++) {
    bool is_only_input = i == 0 && !weft_model_input_name(self->model, 1);
    for (size_t k = 0; k < weft_file_count(file); k++) {
      const char *stored_name = weft_file_name(file, k);
      if ((*stored_name ? strcmp(stored_name, name) == 0 : is_only_input) &&
          !bind_tensor(self, file, stored_name, name))
        return false;
    }
  }
  for (size_t k = 0; (name = weft_file_name(file, k)); k++)
    if (weft_model_has_default(self->model, name) && !bind_tensor(self, file, name, name))
      return false;
  return true;
}

bool job_set_dims(const job *self, weft_session *session) {
  bool ok = true;
  for (size_t i = 0; ok && i < self->options->dims.count; i++) {
    if (i < MOST_FIXED_DIMS && self->imported.dim_is_fixed[i]) continue;
    const char *argument = self->options->dims.items[i], *equals = strrchr(argument, '=');
    char *name = memcpy(allocate_or_exit(strlen(argument), 1), argument, equals - argument);
    ok = check_status(weft_session_set_dim(session, name, strtoll(equals + 1, nullptr, 10)));
    free(name);
  }
  return ok;
}

bool job_import(job *self, const char *weights_name) {
  const cli_options *options = self->options;
  char directory[PATH_MAX];
  snprintf(directory, sizeof directory, "%s", options->graph);
  import_request request = {.path = options->graph,
                            .directory = dirname(directory),
                            .weights_name = weights_name,
                            .pixels = options->pixels};
  if (!map_file(options->graph, &request.model)) return false;
  // Commands other than `weft import` keep dimensions symbolic if possible, since a batch can then
  // be split among pools.
  bool ok = !weights_name && import_onnx(&request, &self->imported);
  request.dims = options->dims.items;
  request.dim_count = options->dims.count;
  if (!ok && (weights_name || request.dim_count)) ok = import_onnx(&request, &self->imported);
  unmap_file(request.model);
  return ok || print_diagnostic("%s", self->imported.error);
}

bool job_load_model(job *self) {
  weft_session_destroy(self->session);
  weft_model_destroy(self->model);
  self->session = nullptr;
  self->model = nullptr;
  const char *path = self->options->graph;
  if (has_extension(path, ".onnx") && !self->imported.graph.data && !job_import(self, nullptr))
    return false;
  weft_model_options model_options = self->options->model;
  model_options.graph_bytes = self->imported.graph;
  if (!model_options.weights) model_options.weights_bytes = self->imported.weights;
  return check_status(weft_model_load(self->runtime, path, &model_options, &self->model)) &&
         check_status(weft_session_create(self->model, &self->session)) &&
         job_set_dims(self, self->session);
}

bool job_open(job *self, const cli_options *options) {
  enum { MAX_OTHER_FILES = 2 };  // --expect, or --data and --validation
  self->options = options;
  size_t max_file_count =
      options->named_inputs.count + options->input_files.count + MAX_OTHER_FILES;
  self->files = allocate_or_exit(max_file_count, sizeof(weft_file *));
  self->file_paths = allocate_or_exit(max_file_count, sizeof *self->file_paths);
  if (!check_status(weft_runtime_create(&options->runtime, &self->runtime)) ||
      !job_load_model(self))
    return false;
  while (weft_model_input_name(self->model, self->input_count)) self->input_count++;
  self->inputs = allocate_or_exit(self->input_count, sizeof(weft_tensor));
  self->image_loaders = allocate_or_exit(self->input_count, sizeof(image_loader));
  bool ok = true;
  for (size_t i = 0; ok && i < options->input_files.count; i++)
    ok = bind_file_tensors(self, options->input_files.items[i]);
  for (size_t i = 0; ok && i < options->named_inputs.count; i++)
    ok = bind_input_argument(self, options->named_inputs.items[i]);
  if (ok && weft_model_has_random_weights(self->model))
    print_diagnostic("%s: no weights file; using random weights", options->graph);
  return ok;
}

void job_close(job *self) {
  weft_session_destroy(self->session);
  weft_model_destroy(self->model);
  weft_runtime_destroy(self->runtime);
  for (size_t i = 0; i < self->file_count; i++) weft_file_close(self->files[i]);
  for (size_t i = 0; self->image_loaders && i < self->input_count; i++)
    image_loader_close(&self->image_loaders[i]);
  free(self->image_loaders);
  import_release(&self->imported);
  free(self->files);
  free(self->file_paths);
  free(self->inputs);
  for (size_t i = 0; i < self->override_count; i++) free((void *)self->overrides[i].name);
  free(self->overrides);
}
