// Tests that weights are shared, that memory use does not grow, and that any allocation may fail.
#include <string.h>

#include "tests/runtime/allocation_tracker.h"
#include "tests/runtime/fixtures.h"

enum { KIB = 1024 };

static void check_weight_copy_count(const char *topology, weft_runtime_options options,
                                    int expected_copy_count) {
  const size_t weights_bytes = sizeof(float[2048][2048]);
  weft_runtime *runtime = create_runtime(topology, options);
  weft_tensor inputs[8];
  for (int i = 0; i < 8; i++) inputs[i] = make_random_tensor("x", (weft_shape){2, {1, 2048}}, i);
  size_t before = get_allocation_stats().bytes;
  weft_model *model =
      load_model_from_text(runtime,
                           "weft: 1\ninputs: {x: {shape: [batch, 2048]}}\n"
                           "constants: {w: {shape: [2048, 2048]}}\n"
                           "nodes: [{name: y, op: MatMul, inputs: [x, w]}]\noutputs: [y]");
  weft_session *sessions[8];
  for (int i = 0; i < 8; i++) {
    sessions[i] = create_bound_session(model, inputs[i]);
    assert_ok(weft_session_prepare(sessions[i]));
    assert_ok(weft_session_submit(sessions[i], nullptr, nullptr));
  }
  for (int i = 0; i < 8; i++) assert_ok(weft_session_wait(sessions[i]));
  assert_int_equal((get_allocation_stats().bytes - before) / weights_bytes, expected_copy_count);
  for (int i = 0; i < 8; i++) weft_session_destroy(sessions[i]);
  weft_model_destroy(model);
  assert_true(get_allocation_stats().bytes - before < weights_bytes / 4);
  weft_runtime_destroy(runtime);
}

TEST(test_weights_eight_sessions_share_one_copy_per_numa_node) {
  check_weight_copy_count(ONE_NODE, (weft_runtime_options){4, .streams = 4}, 1);
  check_weight_copy_count(TWO_NODES, (weft_runtime_options){4, .streams = 4}, 2);
}

static void check_no_growth_over_runs(weft_runtime *runtime, int run_count) {
  weft_model *model = load_model_from_text(runtime, small_graph);
  weft_tensor input = make_small_input(2, 2, 1);
  weft_session *session = create_bound_session(model, input);
  for (int i = 0; i < 3; i++) assert_ok(weft_session_run(session));
  long request_count = get_allocation_stats().request_count;
  size_t heap = get_heap_bytes();
  for (int i = 0; i < run_count; i++) {
    assert_ok(weft_session_set_input(session, &input));
    assert_ok(weft_session_run(session));
  }
  assert_int_equal(get_allocation_stats().request_count, request_count);
  assert_true(get_heap_bytes() < heap + 16 * KIB);
  weft_session_destroy(session);
  weft_model_destroy(model);
  weft_runtime_destroy(runtime);
}

TEST(test_run_repeated_shape_allocates_nothing) {
  check_no_growth_over_runs(create_runtime(ONE_NODE, (weft_runtime_options){2}), 100000);
  check_no_growth_over_runs(
      disable_small_plans(create_runtime(TWO_NODES, (weft_runtime_options){4})), 1000);
}

static void check_no_growth_over_shapes(int shape_count, int warmup_count, const char *kernel) {
  weft_runtime *runtime = create_runtime(ONE_NODE, (weft_runtime_options){1});
  runtime->small_plan_cycles /= 10;  // so that some plans run on the pool
  weft_model_options options = make_model_options(small_graph);
  options.prefer_kernel = kernel;
  weft_model *model = nullptr;
  assert_ok(weft_model_load(runtime, "graph.yaml", &options, &model));
  weft_tensor input = make_small_input(1, 40, 1);
  weft_session *session = create_bound_session(model, input);
  size_t warmup_peak_bytes = 0, warmup_peak_heap_bytes = 0;
  for (int i = 0; i < shape_count; i++) {
    input.shape.dims[1] = 40 - i % 40;
    input.shape.dims[2] = shape_count / 40 - i / 40;
    assert_ok(weft_session_set_input(session, &input));
    assert_ok(weft_session_run(session));
    if (i < warmup_count) {
      warmup_peak_bytes =
          (size_t)max64((int64_t)warmup_peak_bytes, (int64_t)get_allocation_stats().bytes);
      warmup_peak_heap_bytes =
          (size_t)max64((int64_t)warmup_peak_heap_bytes, (int64_t)get_heap_bytes());
    }
  }
  assert_true(get_allocation_stats().bytes < warmup_peak_bytes + 256 * KIB);
  assert_true(get_heap_bytes() < warmup_peak_heap_bytes + 1024 * KIB);
  weft_session_destroy(session);
  weft_model_destroy(model);
  weft_runtime_destroy(runtime);
}

TEST(test_run_thousand_shapes_keeps_memory_bounded) {
  // oneDNN runs first, so that its primitive cache is already full during the second check.
  check_no_growth_over_shapes(1280, 1120, "onednn");  // the cache holds 1024 primitives
  check_no_growth_over_shapes(1000, 80, nullptr);
}

// ---- Allocation failures ----

static int error_count;

static bool should_retry(weft_status status) {
  if (status == WEFT_OK) return false;
  if (status != WEFT_NO_MEMORY || error_count++)
    fail_msg("status %d: %s", status, weft_last_error());
  return true;
}

// A call that returned WEFT_NO_MEMORY must succeed when retried.
#define RETRY_ON_NO_MEMORY(call) \
  while (should_retry(call)) continue

typedef struct {
  const char *topology, *path;
  weft_runtime_options runtime;
  weft_model_options model;
  weft_tensor inputs[2];
  const char *output;
} lifecycle;

// Creates, runs and destroys a runtime, a model and a session. Returns a hash of the output.
static uint64_t run_lifecycle(const lifecycle *self) {
  weft_runtime *runtime = nullptr;
  weft_model *model = nullptr;
  weft_session *session = nullptr;
  weft_tensor output = {};
  const char *plan;
  const weft_step_profile *steps;
  size_t step_count;
  RETRY_ON_NO_MEMORY(weft_runtime_create(&self->runtime, &runtime));
  if (self->runtime.threads > 1) disable_small_plans(runtime);
  RETRY_ON_NO_MEMORY(weft_model_load(runtime, self->path, &self->model, &model));
  RETRY_ON_NO_MEMORY(weft_session_create(model, &session));
  for (int i = 0; i < 2 && self->inputs[i].name; i++)
    RETRY_ON_NO_MEMORY(weft_session_set_input(session, &self->inputs[i]));
  RETRY_ON_NO_MEMORY(weft_session_run(session));
  RETRY_ON_NO_MEMORY(weft_session_output(session, self->output, &output));
  uint64_t hash =
      hash_bytes(INITIAL_HASH, output.data, get_tensor_bytes(&output.shape, output.dtype));
  RETRY_ON_NO_MEMORY(weft_session_profile(session, &steps, &step_count));
  RETRY_ON_NO_MEMORY(weft_session_plan(session, WEFT_PLAN_JSON, &plan));
  weft_session_destroy(session);
  weft_model_destroy(model);
  weft_runtime_destroy(runtime);
  return hash;
}

// Fails each system allocation in turn, and then an evenly spaced sample of the far more numerous
// arena allocations.
static void check_allocation_failures(lifecycle self) {
  enum { ARENA_SAMPLES = 40 };
  set_synthetic_topology(self.topology);
  allocation_stats before = get_allocation_stats();
  error_count = 0;
  uint64_t expected = run_lifecycle(&self);
  long strides[] = {
      1, (get_allocation_stats().request_count - before.request_count) / ARENA_SAMPLES + 1};
  for (int in_arenas = 0; in_arenas < 2; in_arenas++) {
    long index = 0;
    for (bool was_injected = true; was_injected; index += strides[in_arenas]) {
      error_count = 0;
      inject_allocation_failure(index, in_arenas);
      uint64_t hash = run_lifecycle(&self);
      was_injected = stop_failure_injection();
      if (hash != expected || error_count != was_injected ||
          get_allocation_stats().block_count != before.block_count) {
        fail_msg("injected failure %ld (in arenas: %d): %d errors, %zu blocks leaked, %s result",
                 index, in_arenas, error_count,
                 get_allocation_stats().block_count - before.block_count,
                 hash == expected ? "correct" : "incorrect");
      }
    }
    assert_true(index > 20 * strides[in_arenas]);
  }
}

static weft_tensor make_digit_images() {
  return make_random_tensor("image", (weft_shape){4, {2, 8, 8, 1}}, 1);
}

TEST(test_allocation_failure_on_caller_returns_no_memory) {
  check_allocation_failures((lifecycle){
      "numa:1 pu:1", "graphs/digits.yaml", {1}, .inputs = {make_digit_images()}, "logits"});
}

TEST(test_allocation_failure_data_parallel_returns_no_memory) {
  weft_model_options options = make_model_options(small_graph);
  options.prefer_kernel = "onednn";
  check_allocation_failures(
      (lifecycle){"numa:2 pu:1", "graph.yaml", {2}, options, {make_small_input(3, 4, 1)}, "y"});
}

TEST(test_allocation_failure_inter_op_returns_no_memory) {
  const char *text =
      "weft: 1\ninputs: {x: {shape: [1, 1, 1, 4]}}\n"
      "nodes:\n- {name: wide, op: ResizeBilinear, inputs: [x, [256, 256]]}\n"
      "- {name: tall, op: ResizeBilinear, inputs: [x, [512, 128]]}\n"
      "- {name: a, op: Erf, inputs: [wide]}\n- {name: b, op: Erf, inputs: [tall]}\n"
      "- {name: y, op: Sum, inputs: [a, [1, 2]]}\n- {name: z, op: Sum, inputs: [b, [1, 2]]}\n"
      "outputs: [y, z]";
  weft_runtime *runtime = create_runtime("numa:2 pu:1", (weft_runtime_options){2});
  fixture prepared = {load_model_from_text(disable_small_plans(runtime), text)};
  prepared.session = create_bound_session(prepared.model, make_small_input(1, 1, 1));
  assert_ok(weft_session_prepare(prepared.session));
  assert_int_equal(prepared.session->request.plan->kind, EXEC_INTER_OP);
  fixture_close(&prepared);
  weft_runtime_destroy(runtime);
  check_allocation_failures((lifecycle){"numa:2 pu:1",
                                        "graph.yaml",
                                        {2},
                                        make_model_options(text),
                                        {make_small_input(1, 1, 1)},
                                        "z"});
}

TEST(test_allocation_failure_in_training_returns_no_memory) {
  weft_tensor labels = {"label", WEFT_INT64, {1, {2}}, (int64_t[]){3, 7}};
  check_allocation_failures((lifecycle){"numa:1 pu:1",
                                        "graphs/digits.yaml",
                                        {1},
                                        {.train = &(weft_train_options){}},
                                        {make_digit_images(), labels},
                                        "loss"});
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_weights_eight_sessions_share_one_copy_per_numa_node),
      cmocka_unit_test(test_run_repeated_shape_allocates_nothing),
      cmocka_unit_test(test_run_thousand_shapes_keeps_memory_bounded),
      cmocka_unit_test(test_allocation_failure_on_caller_returns_no_memory),
      cmocka_unit_test(test_allocation_failure_data_parallel_returns_no_memory),
      cmocka_unit_test(test_allocation_failure_inter_op_returns_no_memory),
      cmocka_unit_test(test_allocation_failure_in_training_returns_no_memory),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
