// Temporary files, cached runtimes, fixtures and assertions for tests.
#include "tests/support/fixture.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/support/integer_math.h"
#include "runtime/support/name_map.h"
#include "runtime/threading/thread_pool.h"

// Relative to the largest magnitude in the expected tensor.
constexpr double TOLERANCE = 1e-4;

// ---- Strings and files that are valid until exit ----

static arena program_arena;

[[gnu::destructor]] static void release_program_arena() { arena_deinit(&program_arena); }

const char *format_text(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *text = arena_vformat(&program_arena, format, arguments);
  va_end(arguments);
  return text;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) {
  return remove(path);
}

static void remove_directory(void *path) { nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

const char *get_temporary_path(const char *name) {
  static char *directory;
  if (!directory) {
    const char *parent = getenv("TMPDIR");
    directory =
        mkdtemp(arena_format(&program_arena, "%s/weft-test-XXXXXX", parent ? parent : "/tmp"));
    assert_non_null(directory);
    arena_defer(&program_arena, remove_directory, directory);
  }
  return format_text("%s/%s", directory, name);
}

const char *write_temporary_file(const char *name, const void *data, size_t bytes) {
  const char *path = get_temporary_path(name);
  remove(path);  // a previous file at this path may still be open
  FILE *file = fopen(path, "wb");
  assert_non_null(file);
  assert_int_equal(fwrite(data, 1, bytes, file), bytes);
  assert_int_equal(fclose(file), 0);
  return path;
}

const char *write_temporary_text(const char *name, const char *text) {
  return write_temporary_file(name, text, strlen(text));
}

const char *write_temporary_tensors(const char *name, const weft_tensor *tensors, size_t count) {
  const char *path = get_temporary_path(name);
  assert_ok(weft_file_write(path, tensors, count));
  return path;
}

// ---- Runtimes ----

static void destroy_runtime(void *runtime) { weft_runtime_destroy(runtime); }

// Sets `name` to `value`, and returns the previous value. nullptr means unset.
static const char *swap_environment_variable(const char *name, const char *value) {
  const char *previous = getenv(name);
  if (previous) previous = format_text("%s", previous);
  assert_int_equal(value ? setenv(name, value, 1) : unsetenv(name), 0);
  return previous;
}

static weft_runtime *create_runtime(int threads, const char *isa, bool two_pools) {
  const char *const settings[][2] = {
      {"WEFT_MAX_ISA", isa},
      {"HWLOC_SYNTHETIC", two_pools ? "pack:2 numa:1 core:1 pu:1" : nullptr},
      {"HWLOC_THISSYSTEM", two_pools ? "1" : nullptr}};
  const char *previous[COUNT_OF(settings)] = {};
  for (int i = 0; i < COUNT_OF(settings); i++)
    if (settings[i][1]) previous[i] = swap_environment_variable(settings[i][0], settings[i][1]);
  weft_runtime *runtime = nullptr;
  assert_ok(weft_runtime_create(&(weft_runtime_options){.threads = threads}, &runtime));
  for (int i = 0; i < COUNT_OF(settings); i++)
    if (settings[i][1]) swap_environment_variable(settings[i][0], previous[i]);
  runtime->small_plan_cycles = 0;
  arena_defer(&program_arena, destroy_runtime, runtime);
  return runtime;
}

static weft_runtime *get_cached_runtime(int threads, const char *isa, bool two_pools) {
  static name_map runtimes;
  const char *key = format_text("%d %d %s", threads, two_pools, isa ? isa : "");
  if (!name_map_find(&runtimes, key))
    name_map_put(&runtimes, &program_arena, key, create_runtime(threads, isa, two_pools));
  return name_map_find(&runtimes, key);
}

weft_runtime *get_shared_runtime(int threads, const char *isa) {
  return get_cached_runtime(threads, isa, false);
}

// ---- Fixtures ----

static weft_status try_open_fixture(fixture *self, const char *path,
                                    const fixture_options *options) {
  static const fixture_options defaults = {};
  if (!options) options = &defaults;
  weft_runtime *runtime =
      get_cached_runtime(options->threads ? options->threads : 1, options->isa, options->two_pools);
  weft_status status = weft_model_load(runtime, path, &options->model, &self->model);
  return status == WEFT_OK ? weft_session_create(self->model, &self->session) : status;
}

fixture fixture_open_file(const char *path, const fixture_options *options) {
  fixture self = {};
  assert_ok(try_open_fixture(&self, path, options));
  return self;
}

fixture fixture_open(const char *text, const fixture_options *options) {
  return fixture_open_file(write_temporary_text("graph.yaml", text), options);
}

void fixture_close(fixture *self) {
  weft_session_destroy(self->session);
  weft_model_destroy(self->model);
  *self = (fixture){};
}

void fixture_bind_input(fixture *self, const char *name, const void *data) {
  weft_tensor input;
  assert_ok(weft_session_input(self->session, name, &input));
  input.data = data;
  assert_ok(weft_session_set_input(self->session, &input));
}

void fixture_run(fixture *self) { assert_ok(weft_session_run(self->session)); }

weft_tensor fixture_get_output(fixture *self, const char *name) {
  weft_tensor output = {};
  assert_ok(weft_session_output(self->session, name, &output));
  return output;
}

json_t *fixture_get_plan(fixture *self) {
  const char *text = nullptr;
  assert_ok(weft_session_plan(self->session, WEFT_PLAN_JSON, &text));
  json_t *plan = json_loads(text, 0, nullptr);
  assert_non_null(plan);
  return plan;
}

static weft_status run_on_zeros(fixture *self) {
  weft_status status = weft_session_prepare(self->session);
  const char *name;
  for (size_t i = 0; status == WEFT_OK && (name = weft_model_input_name(self->model, i)); i++) {
    weft_tensor input;
    assert_ok(weft_session_input(self->session, name, &input));
    size_t count = (size_t)weft_shape_count(&input.shape);
    fixture_bind_input(self, name,
                       arena_allocate(&program_arena, count, weft_dtype_size(input.dtype)));
  }
  return status == WEFT_OK ? weft_session_run(self->session) : status;
}

const char *get_graph_error(const char *text, const fixture_options *options) {
  fixture self = {};
  weft_status status = try_open_fixture(&self, write_temporary_text("graph.yaml", text), options);
  if (status == WEFT_OK) status = run_on_zeros(&self);
  const char *message = status == WEFT_OK ? nullptr : format_text("%s", weft_last_error());
  fixture_close(&self);
  return message;
}

// ---- Assertions ----

void assert_contains(const char *text, const char *substring) {
  if (!text || !strstr(text, substring))
    fail_msg("expected substring \"%s\" in \"%s\"", substring, text ? text : "(null)");
}

void assert_rejected(const char *text, const char *substring) {
  const char *message = get_graph_error(text, nullptr);
  if (!message || !strstr(message, substring))
    fail_msg("%s\nexpected an error containing \"%s\", got \"%s\"", text, substring,
             message ? message : "no error");
}

int64_t find_first_mismatch(const float *actual, const double *expected, int64_t count) {
  double max_magnitude = 0;
  for (int64_t i = 0; i < count; i++)
    if (isfinite(expected[i])) max_magnitude = fmax(max_magnitude, fabs(expected[i]));
  for (int64_t i = 0; i < count; i++) {
    bool is_equal = isnan(expected[i]) ? isnan(actual[i]) : actual[i] == expected[i];
    if (!is_equal && !(fabs(actual[i] - expected[i]) <= TOLERANCE * max_magnitude)) return i;
  }
  return -1;
}

void assert_floats(weft_tensor actual, const double *expected, int64_t count) {
  assert_int_equal(actual.dtype, WEFT_FLOAT32);
  assert_int_equal(weft_shape_count(&actual.shape), count);
  const float *values = actual.data;
  int64_t index = find_first_mismatch(values, expected, count);
  if (index >= 0)
    fail_msg("%s[%lld]: expected %g, got %g", actual.name, (long long)index, expected[index],
             values[index]);
}
