// weft run: runs a graph, batch by batch for images, and prints, checks or saves its outputs.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/classes.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/image_loader.h"
#include "tools/cli/output_paths.h"

// Relative to the largest finite magnitude in the expected tensor.
constexpr double TOLERANCE = 1e-4;

static bool compare_output(const weft_tensor *actual, const weft_tensor *expected,
                           const char *path) {
  if (actual->dtype != expected->dtype || actual->shape.rank != expected->shape.rank ||
      memcmp(actual->shape.dims, expected->shape.dims, actual->shape.rank * sizeof(int64_t)) != 0) {
    fprintf(stderr, "%s: output '%s': expected ", path, actual->name);
    print_shape(expected, stderr);
    fputs(", got ", stderr);
    print_shape(actual, stderr);
    fputc('\n', stderr);
    return false;
  }
  int64_t count = weft_shape_count(&expected->shape), max_error_index = 0;
  double max_magnitude = 0, max_error = 0;
  for (int64_t i = 0; i < count; i++) {
    double a = get_element_as_double(actual, i), b = get_element_as_double(expected, i);
    if (isfinite(b)) max_magnitude = fmax(max_magnitude, fabs(b));
    double difference = a == b || (isnan(a) && isnan(b)) ? 0
                        : isnan(a - b)                   ? INFINITY
                                                         : fabs(a - b);
    // Distinct int64 values can round to the same double.
    if (weft_tensor_get_int(actual, i) != weft_tensor_get_int(expected, i))
      difference = fmax(difference, 1);
    if (difference > max_error) max_error_index = i;
    max_error = fmax(max_error, difference);
  }
  double tolerance = is_float_dtype(expected->dtype) ? TOLERANCE * max_magnitude : 0;
  if (max_error > tolerance) {
    return print_diagnostic("%s: output '%s', element %" PRId64 ": expected %s within %.2g, got %s",
                            path, actual->name, max_error_index,
                            format_element(expected, max_error_index, 7).text, tolerance,
                            format_element(actual, max_error_index, 7).text);
  }
  printf("%s matches, within %.2g of its largest magnitude\n", actual->name,
         max_error > 0 ? max_error / max_magnitude : 0);
  return true;
}

typedef struct {
  job *job;
  image_loader *loader;  // nullptr if no input is an image
  labels labels;
  bool prints_classes, needs_outputs;
  weft_tensor *outputs;
  size_t output_count;
  bool owns_outputs;  // `outputs` are concatenated batches, not the session's buffers
} run_state;

static bool check_expected(const run_state *self) {
  const char *path = self->job->options->expect;
  weft_file *file;
  if (!job_open_file(self->job, path, &file)) return false;
  bool ok = weft_file_count(file) > 0 ||
            print_diagnostic("%s: the --expect file contains no tensor", path);
  for (size_t i = 0; i < weft_file_count(file); i++) {
    const char *name = weft_file_name(file, i);
    if (!*name && self->output_count > 1)
      return print_diagnostic("%s: the tensor has no name; select one output with --fetch", path);
    weft_tensor expected, actual = self->outputs[0];
    ok &= !*name || check_status(weft_session_output(self->job->session, name, &actual));
    for (size_t k = 0; k < self->output_count; k++)
      if (strcmp(self->outputs[k].name, name) == 0) actual = self->outputs[k];
    ok &= (!*name || strcmp(actual.name, name) == 0) &&
          check_status(weft_file_read(file, name, &expected)) &&
          compare_output(&actual, &expected, path);
  }
  return ok;
}

// Copies the current batch's rows from `batch_output` into `full_output`, allocating it if needed.
static bool append_batch_rows(const image_loader *loader, const weft_tensor *batch_output,
                              weft_tensor *full_output, const char *graph) {
  if (batch_output->shape.rank == 0 || batch_output->shape.dims[0] != loader->batch_size)
    return print_diagnostic(
        "%s: output '%s': cannot concatenate batches; expected axis 0 of size %" PRId64
        ", one row per image",
        graph, batch_output->name, loader->batch_size);
  size_t row_bytes = weft_shape_count(&batch_output->shape) / loader->batch_size *
                     weft_dtype_size(batch_output->dtype);
  if (!full_output->data) {
    *full_output = *batch_output;
    full_output->data = allocate_or_exit(loader->count, row_bytes);
    full_output->shape.dims[0] = loader->count;
  }
  if (row_bytes && full_output->data)
    memcpy((char *)full_output->data + loader->batch_start * row_bytes, batch_output->data,
           image_loader_count_loaded(loader) * row_bytes);
  return true;
}

// Clears the line if `loader` is nullptr.
static void print_progress(const image_loader *loader) {
  static const char bar[] = "##############################";
  enum { WIDTH = sizeof bar - 1 };
  if (!isatty(STDERR_FILENO)) return;
  fflush(stdout);
  fputs("\r\033[K", stderr);
  if (!loader) return;
  fprintf(stderr, "[%-*.*s] %" PRId64 " of %" PRId64 " images\r", WIDTH,
          (int)(WIDTH * loader->batch_start / loader->count), bar, loader->batch_start,
          loader->count);
}

static bool run_batch(run_state *self) {
  const job *owner = self->job;
  const image_loader *loader = self->loader;
  weft_status status = weft_session_run(owner->session);
  if (loader && loader->batch_start > 0) print_progress(nullptr);
  bool ok = check_status(status);
  for (size_t i = 0; ok && i < self->output_count; i++) {
    weft_tensor output;
    ok = check_status(
        weft_session_output(owner->session, weft_model_output_name(owner->model, i), &output));
    if (ok && i == 0 && self->prints_classes) {
      ok = print_classes(owner->options, &self->labels, &output,
                         loader ? image_loader_count_loaded(loader) : output.shape.dims[0],
                         loader ? loader->paths + loader->batch_start : nullptr);
    }
    if (!loader || !self->owns_outputs)
      self->outputs[i] = output;
    else if (ok && self->needs_outputs)
      ok = append_batch_rows(loader, &output, &self->outputs[i], owner->options->graph);
  }
  return ok;
}

static bool run_batches(run_state *self) {
  const cli_options *options = self->job->options;
  image_loader *loader = self->loader;
  if (self->prints_classes &&
      !check_status(infer_score_kind(self->job->session, &self->labels.score_kind)))
    return false;
  bool ok = (!options->labels || labels_read(&self->labels, options->labels)) && run_batch(self);
  while (ok && loader && loader->batch_start + loader->batch_size < loader->count) {
    loader->batch_start += loader->batch_size;
    print_progress(loader);
    ok = image_loader_load_batch(loader) && run_batch(self);
  }
  bool prints_summary = !options->output && !options->expect && !self->prints_classes;
  for (size_t i = 0; ok && prints_summary && i < self->output_count; i++)
    print_summary(&self->outputs[i]);
  return ok && (!options->expect || check_expected(self)) &&
         (!options->output ||
          check_status(weft_file_write(options->output, self->outputs, self->output_count)));
}

// Selects the loader whose image count differs from its batch size, or else the first with images.
static bool select_image_loader(run_state *self) {
  for (image_loader *loader = self->job->image_loaders;
       loader < self->job->image_loaders + self->job->input_count; loader++) {
    bool is_one_full_batch = loader->count == loader->batch_size;
    if (!is_one_full_batch && self->owns_outputs)
      return print_diagnostic(
          "%s: at most one input may have an image count that differs from its batch size",
          self->job->options->graph);
    if (!is_one_full_batch || (loader->count && !self->loader)) self->loader = loader;
    self->owns_outputs |= !is_one_full_batch;
  }
  return true;
}

static bool check_output_format(const char *path) {
  return !path || has_extension(path, ".safetensors") || has_extension(path, ".npy") ||
         !strchr(get_file_name(path), '.') ||
         print_diagnostic(
             "%s: unsupported output format; --output must end in .safetensors or .npy", path);
}

bool command_run(job *self, const cli_options *options) {
  if (!job_open(self, options) || !check_output_path(self, options->output, false) ||
      !check_output_format(options->output))
    return false;
  run_state run = {self, .prints_classes = options->top || options->labels};
  run.needs_outputs = options->output || options->expect || !run.prints_classes;
  while (weft_model_output_name(self->model, run.output_count)) run.output_count++;
  run.outputs = allocate_or_exit(run.output_count, sizeof *run.outputs);
  bool ok = select_image_loader(&run) && run_batches(&run);
  for (size_t i = 0; run.owns_outputs && i < run.output_count; i++)
    free((void *)run.outputs[i].data);
  free(run.outputs);
  labels_release(&run.labels);
  return ok;
}
