// Implements the helpers that the runtime's tests share.
#include "tests/runtime/fixtures.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void set_synthetic_topology(const char *topology) {
  assert_int_equal(topology ? setenv("HWLOC_SYNTHETIC", topology, 1) : unsetenv("HWLOC_SYNTHETIC"),
                   0);
}

weft_runtime *create_runtime(const char *topology, weft_runtime_options options) {
  weft_runtime *runtime = nullptr;
  set_synthetic_topology(topology);
  assert_ok(weft_runtime_create(&options, &runtime));
  set_synthetic_topology(nullptr);
  return runtime;
}

weft_runtime *disable_small_plans(weft_runtime *runtime) {
  runtime->small_plan_cycles = 0;
  return runtime;
}

const char small_graph[] =
    "weft: 1\n"
    "inputs: {x: {shape: [batch, height, width, 4]}}\n"
    "constants: {filter: {shape: [3, 3, 4, 8]}}\n"
    "nodes:\n"
    "- {name: conv, op: Conv2D, inputs: [x, filter], padding: SAME}\n"
    "- {name: relu, op: Relu, inputs: [conv]}\n"
    "- {name: tanh, op: Tanh, inputs: [relu]}\n"
    "- {name: y, op: Softmax, inputs: [tanh]}\n"
    "outputs: [y]\n";

weft_model_options make_model_options(const char *text) {
  return (weft_model_options){.graph_bytes = {text, strlen(text)}, .random_weights = true};
}

weft_model *load_model_from_text(weft_runtime *runtime, const char *text) {
  weft_model *model = nullptr;
  weft_model_options options = make_model_options(text);
  assert_ok(weft_model_load(runtime, "graph.yaml", &options, &model));
  return model;
}

static void *allocate_until_exit(size_t bytes) {
  return (void *)format_text("%*s", (int)bytes, "");
}

weft_tensor make_random_tensor(const char *name, weft_shape shape, uint32_t seed) {
  int64_t count = weft_shape_count(&shape);
  float *data = allocate_until_exit(count * sizeof *data);
  for (int64_t i = 0; i < count; i++)
    data[i] = (float)((seed = seed * 1664525 + 1013904223) >> 8) * 0x1p-23F - 1;
  return (weft_tensor){name, WEFT_FLOAT32, shape, data};
}

weft_tensor make_small_input(int64_t batch, int64_t size, uint32_t seed) {
  return make_random_tensor("x", (weft_shape){4, {batch, size, size, 4}}, seed);
}

weft_session *create_bound_session(weft_model *model, weft_tensor input) {
  weft_session *session = nullptr;
  assert_ok(weft_session_create(model, &session));
  assert_ok(weft_session_set_input(session, &input));
  return session;
}

weft_tensor copy_output(weft_session *session) {
  weft_tensor output = {};
  assert_ok(weft_session_output(session, "y", &output));
  size_t bytes = get_tensor_bytes(&output.shape, output.dtype);
  assert_non_null(output.data);
  if (output.data) output.data = memcpy(allocate_until_exit(bytes), output.data, bytes);
  output.name = "y";
  return output;
}

weft_tensor compute_output(weft_model *model, weft_tensor input) {
  weft_session *session = create_bound_session(model, input);
  assert_ok(weft_session_run(session));
  weft_tensor output = copy_output(session);
  weft_session_destroy(session);
  return output;
}

bool has_identical_output(weft_session *session, weft_tensor expected) {
  weft_tensor actual;
  return weft_session_output(session, "y", &actual) == WEFT_OK && actual.data &&
         shape_equal(&actual.shape, &expected.shape) &&
         memcmp(actual.data, expected.data, get_tensor_bytes(&actual.shape, actual.dtype)) == 0;
}

void assert_close(weft_tensor actual, weft_tensor expected) {
  int64_t count = weft_shape_count(&expected.shape);
  double *widened = allocate_until_exit(count * sizeof *widened);
  for (int64_t i = 0; i < count; i++) widened[i] = ((const float *)expected.data)[i];
  assert_true(shape_equal(&actual.shape, &expected.shape));
  assert_floats(actual, widened, count);
}

bool wait_until(bool (*predicate)(void *context), void *context) {
  for (double deadline = get_monotonic_seconds() + 120; get_monotonic_seconds() < deadline;
       usleep(1000))
    if (predicate(context)) return true;
  return false;
}

void replace_step(weft_session *session, int pool_index, int step_index, step_hook *hook) {
  static weft_kernel kernel;
  kernel.run = hook;
  const request *last_request = &session->request;
  const plan_instance *instance = last_request->caller_instance
                                      ? last_request->caller_instance
                                      : &last_request->plan->pool_instances[pool_index];
  assert_true(step_index < instance->program->step_count);
  instance->program->steps[step_index].node->choice->kernel = &kernel;
}
