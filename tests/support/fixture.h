// Loads and runs graphs in tests. Each function fails the test on any error that it does not
// return.
#pragma once

#include <jansson.h>

#include "runtime/weft.h"
#include "tests/support/testing.h"

// ---- Temporary files. Their directory is deleted, and the returned paths are freed, at exit. ----

// Returns the path of `name` in the temporary directory, without creating a file.
const char *get_temporary_path(const char *name);
// Each of these creates or replaces the temporary file `name`, and returns its path.
const char *write_temporary_file(const char *name, const void *data, size_t bytes);
const char *write_temporary_text(const char *name, const char *text);
const char *write_temporary_tensors(const char *name, const weft_tensor *tensors, size_t count);

// Returns a formatted string that is valid until exit.
const char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

// ---- Fixtures ----

// Returns a cached runtime, in which even the smallest plan uses every thread. `isa` limits the
// instruction set, and may be nullptr.
weft_runtime *get_shared_runtime(int threads, const char *isa);

typedef struct {
  weft_model_options model;
  const char *isa;
  int threads;     // 0 means 1
  bool two_pools;  // on a synthetic topology of two NUMA nodes, with one core each
} fixture_options;

// A model and one session of that model.
typedef struct {
  weft_model *model;
  weft_session *session;
} fixture;

// Loads `text` as the temporary file "graph.yaml", and creates a session. `options` may be nullptr.
// Release the result with fixture_close.
fixture fixture_open(const char *text, const fixture_options *options);
fixture fixture_open_file(const char *path, const fixture_options *options);
void fixture_close(fixture *self);

// Binds `data` to input `name`. `data` has the input's declared dtype and shape, and must outlive
// the run.
void fixture_bind_input(fixture *self, const char *name, const void *data);
void fixture_run(fixture *self);
weft_tensor fixture_get_output(fixture *self, const char *name);
// Returns the JSON plan. The caller releases it with json_decref.
json_t *fixture_get_plan(fixture *self);

// Loads `text` and runs the graph on inputs of zeros. Returns the first error message, or nullptr.
const char *get_graph_error(const char *text, const fixture_options *options);

// ---- Assertions ----

#define assert_ok(call) ((call) == WEFT_OK ? (void)0 : fail_msg("%s", weft_last_error()))
void assert_contains(const char *text, const char *substring);
// Asserts that get_graph_error returns a message that contains `substring`.
void assert_rejected(const char *text, const char *substring);

// Returns the first index at which `actual` differs from `expected` by more than 1e-4 times the
// largest finite magnitude in `expected`, or -1. NaN matches NaN.
int64_t find_first_mismatch(const float *actual, const double *expected, int64_t count);
// Asserts that `actual` has `count` float32 elements, in which find_first_mismatch finds no
// mismatch.
void assert_floats(weft_tensor actual, const double *expected, int64_t count);
#define assert_values(actual, ...)                     \
  assert_floats(actual, (const double[]){__VA_ARGS__}, \
                sizeof((const double[]){__VA_ARGS__}) / sizeof(double))
