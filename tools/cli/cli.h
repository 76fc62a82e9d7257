// The state and utilities that all commands share: parsed options, the job, diagnostics, file
// reading and tensor printing. The CLI uses only the library's public headers.
#pragma once

#include <stdio.h>

#include "tools/import/import.h"
#include "weft.h"
#include "weft_inspect.h"
#include "weft_train.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

// Owns the array, but not the strings.
typedef struct {
  const char **items;
  size_t count;
} string_list;

// The parsed command line. flags.c maps each option to its field.
typedef struct {
  const char *graph;
  weft_runtime_options runtime;
  weft_model_options model;
  weft_train_options train;
  string_list dims, named_inputs, input_files, fetches, inits, plugins, programs, alternatives;
  struct external_passes *external;  // loaded from `plugins` and `programs`
  const char *stop_after, *dump_dir;
  double tolerance, gradient_tolerance;
  bool explain, profile, show_help;
  const char *output, *expect, *data, *validation, *log, *trace, *labels;
  weft_pixels pixels;
  int top, format;
  int64_t epochs, seed;
  double seconds, rate;
  bool json, inference, no_shuffle, resume, restart, overwrite;
} cli_options;

// The resources of one command. job_close also accepts a partially opened job.
typedef struct {
  const cli_options *options;
  weft_runtime *runtime;
  weft_model *model;
  weft_session *session;
  weft_file **files;
  const char **file_paths;  // of `files`
  size_t file_count;
  size_t input_count;
  weft_tensor *inputs;  // one per model input; `name` is nullptr until the input is bound
  struct image_loader *image_loaders;  // one per model input; zeroed unless bound to images
  weft_tensor *overrides;              // the values given for overridable constants
  size_t override_count;
  import_result imported;  // if the graph is an ONNX model
  bool interrupted;
} job;

// Prints the message and a newline to standard error. Always returns false. Unless stated
// otherwise, a CLI function that returns false has printed the cause.
bool print_diagnostic(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Returns whether `status` is WEFT_OK, and prints weft_last_error() otherwise.
bool check_status(weft_status status);
// Returns `count` zeroed elements of `size` bytes, which the caller frees. Exits if out of memory.
void *allocate_or_exit(size_t count, size_t size);
// Returns the time of CLOCK_MONOTONIC.
double read_clock_seconds();
// Returns a pointer to the last component of `path`.
const char *get_file_name(const char *path);
// Case-insensitive. `extension` includes the dot.
bool has_extension(const char *path, const char *extension);
// Copies the file into anonymous memory, so later changes to the file have no effect. Fails if the
// file is missing or empty, or changes during the copy. Release `*out_bytes` with unmap_file.
bool map_file(const char *path, weft_bytes *out_bytes);
void unmap_file(weft_bytes bytes);

// Creates the runtime, model and session, and binds the dimensions and inputs that `options` names.
// `options` must outlive the job.
bool job_open(job *self, const cli_options *options);
// Replaces the model and session, using the job's current options. Sets --dim but binds no input.
bool job_load_model(job *self);
// Converts the ONNX model into `self->imported`. `weights_name` is the name of the weights file
// that `weft import` will write, and nullptr for other commands.
bool job_import(job *self, const char *weights_name);
// Sets each --dim on `session`, except those that the importer has made constant.
bool job_set_dims(const job *self, weft_session *session);
// Binds `self->overrides` to `session`.
bool job_set_overrides(const job *self, weft_session *session);
void job_close(job *self);
// Opens a tensor file, which the job owns until job_close. `path` must stay valid as long.
bool job_open_file(job *self, const char *path, weft_file **out_file);

// Prints the tensor's name, type and statistics, and its first values or each row's top entries.
void print_summary(const weft_tensor *tensor);
static inline bool is_float_dtype(weft_dtype dtype) {
  return weft_get_dtype_class(dtype) == WEFT_CLASS_FLOAT;
}
// Converts the element at the flat `index` to double.
double get_element_as_double(const weft_tensor *tensor, int64_t index);
// Formats the element at the flat `index`: a float with `precision` significant digits, an integer
// exactly, and a bool as "true" or "false".
typedef struct {
  char text[32];
} element_string;
element_string format_element(const weft_tensor *tensor, int64_t index, int precision);
// Returns the column that follows column `previous` when `row`, of `width` elements, is sorted in
// descending order. With `previous` = -1, returns the argmax.
int64_t find_next_largest(const weft_tensor *tensor, int64_t row, int64_t width, int64_t previous);
// Prints the dtype and shape, as in "float32 [1, 10]".
void print_shape(const weft_tensor *tensor, FILE *stream);
