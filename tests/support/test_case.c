// Generates the data of a test case, runs weft and the reference, and compares their outputs.
#include "tests/support/test_case.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/support/integer_math.h"
#include "runtime/support/tensor.h"
#include "runtime/weft_inspect.h"
#include "runtime/weft_train.h"
#include "tests/support/random.h"

// The rounding error of Winograd's largest tiles, relative to a tensor's largest magnitude.
constexpr double ROUNDING_ERROR = 1e-5;

// ---- Reference evaluation ----

static const yaml *parse_yaml(arena *memory, const char *text) {
  const yaml *root = load_yaml_document(memory, "test case", (weft_bytes){text, strlen(text)});
  if (!root) fail_msg("%s\n%s", text, weft_last_error());
  return root;
}

static double get_number_or_default(arena *memory, const yaml *item, double fallback) {
  return item ? reference_parse_literal(memory, item)->values[0] : fallback;
}

static void fill_random(arena *memory, reference_tensor *tensor, uint64_t state,
                        const yaml *data_spec) {
  double mean = get_number_or_default(memory, yaml_get(data_spec, "mean"), 0);
  double spread = get_number_or_default(memory, yaml_get(data_spec, "spread"), 1);
  bool is_integer = tensor->dtype != WEFT_FLOAT32 || yaml_get(data_spec, "whole");
  for (int64_t i = 0; i < tensor->count; i++) {
    double value = generate_random_float(&state, mean - spread, mean + spread);
    tensor->values[i] = is_integer ? round(value) : value;
  }
  const yaml *overrides = yaml_get(data_spec, "set");
  for (int i = 0; overrides && i < overrides->count; i++) {
    const double *pair = reference_parse_literal(memory, overrides->items[i])->values;
    assert_true(pair[0] < tensor->count);
    tensor->values[(int64_t)pair[0]] = pair[1];
  }
}

static weft_shape get_declared_shape(arena *memory, const yaml *dims, const yaml *data_spec) {
  weft_shape shape = {dims->count};
  for (int axis = 0; axis < shape.rank; axis++) {
    const yaml *bound_value = yaml_get(data_spec, dims->items[axis]->text);
    shape.dims[axis] =
        (int64_t)get_number_or_default(memory, bound_value ? bound_value : dims->items[axis], 0);
  }
  return shape;
}

static reference_tensor *create_declared_tensor(arena *memory, const statement *declaration) {
  const yaml *fields = parse_yaml(memory, declaration->fields), *dtype = yaml_get(fields, "dtype");
  const yaml *data_spec = parse_yaml(memory, declaration->data_spec);
  reference_tensor *tensor = reference_create_tensor(
      memory, get_declared_shape(memory, yaml_get(fields, "shape"), data_spec));
  if (dtype) tensor->dtype = reference_parse_dtype(dtype->text);
  fill_random(memory, tensor,
              hash_c_string(hash_c_string(INITIAL_HASH, declaration->name), declaration->fields),
              data_spec);
  return tensor;
}

static void evaluate_statement(const test_case *self, int index, reference *run) {
  if (self->statement_data[index].source)
    reference_define_tensor(run, self->graph_builder.statements[index].name,
                            self->statement_data[index].source);
  if (self->statement_data[index].node) reference_run_node(run, self->statement_data[index].node);
}

void test_case_add(test_case *self, const char *statements) {
  int index = self->graph_builder.count;
  for (graph_builder_add(&self->graph_builder, statements); index < self->graph_builder.count;
       index++) {
    const statement *current = &self->graph_builder.statements[index];
    self->statement_data =
        arena_grow(&self->memory, self->statement_data, index, sizeof *self->statement_data);
    self->statement_data[index].source =
        current->data_spec ? create_declared_tensor(&self->memory, current) : nullptr;
    self->statement_data[index].node =
        current->kind == STATEMENT_NODE ? parse_yaml(&self->memory, current->fields) : nullptr;
    evaluate_statement(self, index, &self->evaluator);
  }
}

test_case *test_case_create(const char *statements) {
  test_case *self = calloc(1, sizeof *self);
  if (!self) abort();
  self->graph_builder.memory = self->evaluator.memory = &self->memory;
  test_case_add(self, statements);
  return self;
}

void test_case_destroy(test_case *self) {
  if (self->weights_path) assert_int_equal(remove(self->weights_path), 0);
  arena_deinit(&self->memory);
  free(self);
}

void test_case_evaluate(const test_case *self, reference *evaluator) {
  for (int i = 0; i < self->graph_builder.count; i++) evaluate_statement(self, i, evaluator);
}

// ---- Evaluation by weft ----

typedef struct {
  weft_tensor *tensors;
  int count;
} tensor_list;

static weft_tensor convert_to_tensor(arena *memory, const char *name,
                                     const reference_tensor *source) {
  void *data = arena_allocate(memory, source->count, weft_dtype_size(source->dtype));
  for (int64_t i = 0; i < source->count; i++) {
    if (source->dtype == WEFT_FLOAT32)
      ((float *)data)[i] = (float)source->values[i];
    else
      store_integer(data, source->dtype, i, (int64_t)source->values[i]);
  }
  return (weft_tensor){name, source->dtype, source->shape, data};
}

static tensor_list copy_sources(test_case *self, bool selects_inputs) {
  tensor_list list = {};
  for (int i = 0; i < self->graph_builder.count; i++) {
    const statement *current = &self->graph_builder.statements[i];
    if (!self->statement_data[i].source || (current->kind == STATEMENT_INPUT) != selects_inputs)
      continue;
    ARENA_PUSH(&self->memory, list.tensors, list.count,
               convert_to_tensor(&self->memory, current->name, self->statement_data[i].source));
  }
  return list;
}

static tensor_list copy_inputs(test_case *self) { return copy_sources(self, true); }

static void bind_inputs(fixture *run, tensor_list inputs) {
  for (int i = 0; i < inputs.count; i++)
    assert_ok(weft_session_set_input(run->session, &inputs.tensors[i]));
}

static fixture open_graph_text(test_case *self, const char *text, fixture_options options) {
  if (!self->weights_path) {
    tensor_list constants = copy_sources(self, false);
    static int file_count;
    self->weights_path = write_temporary_tensors(format_text("%d.safetensors", file_count++),
                                                 constants.tensors, constants.count);
  }
  options.model.weights = self->weights_path;
  fixture run = fixture_open(text, &options);
  bind_inputs(&run, copy_inputs(self));
  return run;
}

fixture test_case_open(test_case *self, fixture_options options) {
  return open_graph_text(self, graph_builder_format(&self->graph_builder), options);
}

// ---- Comparison ----

static const char *describe_mismatch(weft_tensor actual, const reference_tensor *expected) {
  if (actual.dtype != expected->dtype || !shape_equal(&actual.shape, &expected->shape)) {
    return format_text("'%s': got %s %s, expected %s %s", actual.name,
                       weft_dtype_name(actual.dtype), format_shape(&actual.shape).text,
                       weft_dtype_name(expected->dtype), format_shape(&expected->shape).text);
  }
  if (actual.dtype == WEFT_FLOAT32) {
    int64_t index = find_first_mismatch(actual.data, expected->values, expected->count);
    if (index < 0) return nullptr;
    return format_text("'%s': got %g at index %lld, expected %g; the largest magnitude is %g",
                       actual.name, ((const float *)actual.data)[index], (long long)index,
                       expected->values[index], reference_get_max_magnitude(expected));
  }
  for (int64_t i = 0; i < expected->count; i++)
    if ((double)load_integer(actual.data, actual.dtype, i) != expected->values[i])
      return format_text("'%s': integer mismatch at index %lld", actual.name, (long long)i);
  return nullptr;
}

static bool is_sensitive_to_rounding(test_case *self, const char *name) {
  for (int i = 0; i < PERTURBED_RUN_COUNT; i++) {
    if (!self->perturbed[i]) {
      self->perturbed[i] = ARENA_NEW(&self->memory, reference);
      *self->perturbed[i] = (reference){&self->memory, ROUNDING_ERROR, i};
      test_case_evaluate(self, self->perturbed[i]);
    }
    if (describe_mismatch(
            convert_to_tensor(&self->memory, name, reference_find_tensor(self->perturbed[i], name)),
            reference_find_tensor(&self->evaluator, name)))
      return true;
  }
  return false;
}

static const char *compare_output(test_case *self, weft_tensor actual) {
  const char *error =
      describe_mismatch(actual, reference_find_tensor(&self->evaluator, actual.name));
  bool is_tolerated =
      error && self->tolerates_rounding && is_sensitive_to_rounding(self, actual.name);
  self->compared_count++;
  self->tolerated_count += is_tolerated;
  return is_tolerated ? nullptr : error;
}

static const char *compare_outputs(test_case *self, fixture *run) {
  const char *name, *error = nullptr;
  for (size_t i = 0; !error && (name = weft_model_output_name(run->model, i)); i++)
    error = compare_output(self, fixture_get_output(run, name));
  return error;
}

static uint64_t hash_tensor(uint64_t hash, weft_tensor tensor) {
  return hash_bytes(hash, tensor.data, get_tensor_bytes(&tensor.shape, tensor.dtype));
}

static uint64_t hash_list(tensor_list list) {
  uint64_t hash = INITIAL_HASH;
  for (int i = 0; i < list.count; i++) hash = hash_tensor(hash, list.tensors[i]);
  return hash;
}

static uint64_t hash_outputs(fixture *run) {
  uint64_t hash = INITIAL_HASH;
  const char *name;
  for (size_t i = 0; (name = weft_model_output_name(run->model, i)); i++)
    hash = hash_tensor(hash, fixture_get_output(run, name));
  return hash;
}

static tensor_list create_nan_inputs(test_case *self) {
  tensor_list inputs = copy_inputs(self);
  for (weft_tensor *input = inputs.tensors; input != inputs.tensors + inputs.count; input++)
    for (int64_t i = 0; input->dtype == WEFT_FLOAT32 && i < weft_shape_count(&input->shape); i++)
      ((float *)input->data)[i] = NAN;
  return inputs;
}

static const char *check_inference(test_case *self, fixture *run) {
  tensor_list inputs = copy_inputs(self);
  uint64_t inputs_before = hash_list(inputs);
  bind_inputs(run, inputs);
  if (weft_session_run(run->session) != WEFT_OK) return format_text("%s", weft_last_error());
  if (hash_list(inputs) != inputs_before) return "the run changed an input";
  const char *error = compare_outputs(self, run);
  if (error) return error;
  uint64_t first_hash = hash_outputs(run);
  bind_inputs(run, create_nan_inputs(self));
  fixture_run(run);
  bind_inputs(run, inputs);
  fixture_run(run);
  return hash_outputs(run) == first_hash ? nullptr : "a repeated run produced different bits";
}

static const char *get_name_or_default(const char *text) { return text ? text : "default"; }

static void report_and_close(test_case *self, fixture *run, const char *text,
                             fixture_options options, const char *error) {
  static const char *const strategies[] = {"auto", "plain", "blocked"};
  const char *plan = nullptr;
  if (weft_session_plan(run->session, WEFT_PLAN_TEXT, &plan) != WEFT_OK) plan = "no plan";
  self->plan = arena_format(&self->memory, "%s", plan);
  if (error) {
    (void)fprintf(stderr, "%s\n%s\n", text, plan);
    fail_msg("layout %s, kernel %s, passes %s, isa %s, %d threads%s: %s",
             strategies[options.model.layout], get_name_or_default(options.model.prefer_kernel),
             get_name_or_default(options.model.passes), get_name_or_default(options.isa),
             (int)max64(options.threads, 1), options.two_pools ? " in two pools" : "", error);
  }
  fixture_close(run);
}

void test_case_check_with_options(test_case *self, fixture_options options) {
  fixture run = test_case_open(self, options);
  report_and_close(self, &run, graph_builder_format(&self->graph_builder), options,
                   check_inference(self, &run));
}

void test_case_check(test_case *self) {
  static const fixture_options configurations[] = {
      {.threads = 2},
      {{.layout = WEFT_LAYOUT_PLAIN}, .isa = "generic"},
      {{.layout = WEFT_LAYOUT_BLOCKED}},
      {{.layout = WEFT_LAYOUT_BLOCKED, .passes = "none"}, .isa = "avx2"},
      {{.prefer_kernel = "winograd"}},
      {{.prefer_kernel = "direct"}, .isa = "avx2"},
      {{.prefer_kernel = "onednn"}},
      {{.prefer_kernel = "chain"}},
  };
  for (int i = 0; i < COUNT_OF(configurations); i++)
    test_case_check_with_options(self, configurations[i]);
}

void assert_matches_reference(const char *statements) {
  test_case *self = test_case_create(statements);
  test_case_check(self);
  test_case_destroy(self);
}

// ---- Training ----

// Large enough that the update preserves the precision of a gradient much smaller than its
// variable.
constexpr double LEARNING_RATE = 0x1p30;

static const char *check_training_step(test_case *self, fixture *run, const yaml *gradients_node) {
  if (weft_session_run(run->session) != WEFT_OK) return format_text("%s", weft_last_error());
  const yaml *inputs = yaml_get(gradients_node, "inputs");
  const char *error = nullptr;
  for (int i = 1; !error && i < inputs->count; i++) {
    weft_tensor after;
    if (weft_model_variable(run->model, inputs->items[i]->text, &after) != WEFT_OK) continue;
    const reference_tensor *before =
        reference_find_tensor(&self->evaluator, inputs->items[i]->text);
    reference_tensor *step = reference_create_tensor(&self->memory, before->shape);
    for (int64_t k = 0; k < step->count; k++)
      step->values[k] = (before->values[k] - ((const float *)after.data)[k]) / LEARNING_RATE;
    const char *name = format_text("%s:%d", yaml_get(gradients_node, "name")->text, i - 1);
    error = compare_output(self, convert_to_tensor(&self->memory, name, step));
  }
  return error;
}

void test_case_check_step(test_case *self, fixture_options options) {
  int last = self->graph_builder.count - 1;
  while (!self->statement_data[last].node) last--;
  const yaml *gradients_node = self->statement_data[last].node;
  const char *text =
      arena_format(&self->memory, "%strain: {loss: %s, optimizer: sgd, learning_rate: %.0f}\n",
                   graph_builder_format(&self->graph_builder),
                   yaml_get(gradients_node, "inputs")->items[0]->text, LEARNING_RATE);
  options.model.train = &(weft_train_options){};
  fixture run = open_graph_text(self, text, options);
  report_and_close(self, &run, text, options, check_training_step(self, &run, gradients_node));
}
