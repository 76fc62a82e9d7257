// Implements the dump and result helpers of the pass tests.
#include "tests/passes/dumps.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/training/trainer.h"
#include "tests/support/random.h"

static bool add_dump(void *context, weft_graph *graph) {
  dump_list *list = context;
  if (!graph->pass) return true;
  list->after[list->count].pass = graph->pass->name;
  list->after[list->count].stage = graph->stage;
  list->after[list->count++].text = format_text("%s", weft_dump(graph, nullptr));
  return true;
}

dump_list collect_dumps(fixture *self) {
  dump_list list = {};
  assert_ok(weft_session_observe(self->session, add_dump, &list));
  return list;
}

const char *get_dump_after(const char *pass, const char *graph, const fixture_options *options) {
  fixture run = fixture_open(graph, options);
  dump_list list = collect_dumps(&run);
  fixture_close(&run);
  for (int i = list.count - 1; i >= 0; i--)
    if (!pass || strcmp(list.after[i].pass, pass) == 0) return list.after[i].text;
  fail_msg("the pass %s did not run", pass);
  return "";
}

const char *edit_text(const char *text, const char *anchor, const char *old,
                      const char *replacement) {
  const char *start = strstr(text, anchor), *match = start ? strstr(start, old) : nullptr;
  if (match)
    return format_text("%.*s%s%s", (int)(match - text), text, replacement, match + strlen(old));
  fail_msg("no \"%s\" after \"%s\" in\n%s", old, anchor, text);
  return "";
}

const char *get_plan_text(const char *graph, const fixture_options *options,
                          weft_plan_format format) {
  fixture run = fixture_open(graph, options);
  const char *text = nullptr;
  assert_ok(weft_session_plan(run.session, format, &text));
  text = format_text("%s", text);
  fixture_close(&run);
  return text;
}

void bind_seeded_inputs(fixture *self) {
  const char *name;
  for (size_t i = 0; (name = weft_model_input_name(self->model, i)); i++) {
    weft_tensor input;
    assert_ok(weft_session_input(self->session, name, &input));
    int64_t count = weft_shape_count(&input.shape);
    float *data = arena_allocate(&self->model->memory, count, weft_dtype_size(input.dtype));
    uint64_t state = hash_c_string(INITIAL_HASH, name);
    for (int64_t k = 0; input.dtype == WEFT_FLOAT32 && k < count; k++)
      data[k] = generate_random_float(&state, -1, 1);
    fixture_bind_input(self, name, data);
  }
}

static void add_result(run_results *self, weft_tensor tensor) {
  size_t bytes = get_tensor_bytes(&tensor.shape, tensor.dtype);
  void *copy = test_malloc(bytes + 1);
  tensor.data = bytes ? memcpy(copy, tensor.data, bytes) : copy;
  tensor.name = format_text("%s", tensor.name);
  self->tensors = test_realloc(self->tensors, (self->count + 1) * sizeof tensor);
  self->tensors[self->count++] = tensor;
}

run_results collect_results(fixture *self) {
  run_results results = {};
  const char *name;
  for (int step = 0; step < (self->model->trainer ? 2 : 1); step++) {
    fixture_run(self);
    for (size_t i = 0; (name = weft_model_output_name(self->model, i)); i++) {
      weft_tensor output = fixture_get_output(self, name);
      if (step) output.name = "the second loss";
      add_result(&results, output);
    }
  }
  for (size_t i = 0; self->model->trainer && i < self->model->trainer->variables.count; i++) {
    weft_tensor variable;
    assert_ok(weft_model_variable(self->model, self->model->trainer->variables.tensors[i]->name,
                                  &variable));
    add_result(&results, variable);
  }
  return results;
}

void results_release(run_results *self) {
  for (int i = 0; i < self->count; i++) test_free((void *)self->tensors[i].data);
  test_free(self->tensors);
}

static bool tensors_match(const weft_tensor *actual, const weft_tensor *expected, bool is_exact) {
  if (actual->dtype != expected->dtype || !shape_equal(&actual->shape, &expected->shape))
    return false;
  if (memcmp(actual->data, expected->data, get_tensor_bytes(&actual->shape, actual->dtype)) == 0)
    return true;
  if (is_exact || actual->dtype != WEFT_FLOAT32) return false;
  int64_t count = weft_shape_count(&actual->shape);
  double *expected_doubles = test_malloc(count * sizeof *expected_doubles);
  for (int64_t i = 0; i < count; i++) expected_doubles[i] = ((const float *)expected->data)[i];
  bool is_close = find_first_mismatch(actual->data, expected_doubles, count) < 0;
  test_free(expected_doubles);
  return is_close;
}

const char *find_mismatched_tensor(const run_results *actual, const run_results *expected,
                                   bool is_exact) {
  for (const weft_tensor *tensor = expected->tensors; tensor < expected->tensors + expected->count;
       tensor++) {
    int match = 0;
    while (match < actual->count && strcmp(actual->tensors[match].name, tensor->name) != 0) match++;
    if (match == actual->count || !tensors_match(&actual->tensors[match], tensor, is_exact))
      return tensor->name;
  }
  return nullptr;
}
