// Tests requests on several pools: data-parallel, micro-batched, inter-op parallel and concurrent.
#include <pthread.h>
#include <string.h>

#include "tests/runtime/fixtures.h"

static weft_runtime *one_pool, *two_pools;

// Checks the output against a single-pool run, and returns the plan's "placement" text.
static const char *run_and_get_placement(weft_runtime *runtime, const char *text,
                                         weft_tensor input) {
  weft_model *reference = load_model_from_text(one_pool, text),
             *model = load_model_from_text(runtime, text);
  weft_session *session = create_bound_session(model, input);
  assert_ok(weft_session_run(session));
  assert_close(copy_output(session), compute_output(reference, input));
  json_t *plan = fixture_get_plan(&(fixture){model, session});
  const char *placement = format_text("%s", json_string_value(json_object_get(plan, "placement")));
  json_decref(plan);
  weft_session_destroy(session);
  weft_model_destroy(model);
  weft_model_destroy(reference);
  return placement;
}

// ---- Data parallelism ----

TEST(test_data_parallel_batch_splits_by_thread_count) {
  assert_contains(run_and_get_placement(two_pools, small_graph, make_small_input(5, 6, 1)),
                  "2 pools, as 3 + 2");
  assert_contains(run_and_get_placement(two_pools, small_graph, make_small_input(1, 6, 1)),
                  "on one pool");
  weft_runtime *eight_pools =
      disable_small_plans(create_runtime("pack:8 numa:1 core:1 pu:1", (weft_runtime_options){8}));
  assert_contains(run_and_get_placement(eight_pools, small_graph, make_small_input(3, 6, 1)),
                  "3 pools, as 1 + 1 + 1");
  assert_contains(run_and_get_placement(eight_pools, small_graph, make_small_input(9, 6, 1)),
                  "8 pools, as 2 + 1 + 1");
  weft_runtime_destroy(eight_pools);
  if (TEAM_SIZE == 1) return;
  weft_runtime *uneven = disable_small_plans(create_runtime(TWO_NODES, (weft_runtime_options){3}));
  assert_contains(run_and_get_placement(uneven, small_graph, make_small_input(6, 6, 1)),
                  "2 pools, as 4 + 2");
  weft_runtime_destroy(uneven);
}

// The batch size equals the other axis, 4, so that a single shape can't reveal the batch axis.
static bool is_split(const char *nodes) {
  const char *text =
      format_text("weft: 1\ninputs: {x: {shape: [batch, 4]}}\nnodes: [%s]\noutputs: [y]", nodes);
  return strstr(
      run_and_get_placement(two_pools, text, make_random_tensor("x", (weft_shape){2, {4, 4}}, 1)),
      "is split");
}

TEST(test_data_parallel_dependent_samples_are_not_split) {
  assert_true(is_split("{name: y, op: Softmax, inputs: [x]}"));
  assert_true(is_split("{name: y, op: Sum, inputs: [x, [1]]}"));
  assert_true(is_split(
      "{name: r, op: Reshape, inputs: [x, [batch, 2, 2]]}, {name: y, op: Exp, inputs: [r]}"));
  const char *sample_mixing_nodes[] = {
      "{name: y, op: Transpose, inputs: [x, [1, 0]]}",
      "{name: y, op: Sum, inputs: [x, [0]]}",
      "{name: y, op: MatMul, inputs: [x, x]}",
      "{name: y, op: MatMul, inputs: [x, x], transpose_b: true}",
      "{name: y, op: MatMul, inputs: [x, x], transpose_a: true}",
      "{name: r, op: Reshape, inputs: [x, [4, batch]]}, {name: y, op: Softmax, inputs: [r]}",
      "{name: y, op: Mul, inputs: [x, [[1], [2], [3], [4]]]}",
      "{name: m, op: Mean, inputs: [x, [0]], keep_dims: true}, {name: y, op: Sub, inputs: [x, m]}",
      "{name: s, op: Sum, inputs: [x, [1]]}, {name: y, op: Softmax, inputs: [s]}",
      "{name: s, op: Sum, inputs: [x, [1]]}, {name: y, op: Mul, inputs: [x, s]}",
      "{name: n, op: Cast, inputs: [[batch]], DstT: float32}, {name: y, op: Mul, inputs: [x, n]}",
      "{name: m, op: Mean, inputs: [x, [0, 1]]}, {name: y, op: Gradients, inputs: [m, x]}",
      ("{name: p, op: Pad, inputs: [x, [[1, 0], [0, 0]]]},"
       "{name: y, op: Slice, inputs: [p, [0, 0], [batch, 4]]}"),
      ("{name: r, op: Reshape, inputs: [x, [batch, 1, 1, 4]]}, {name: y, op: FusedBatchNormV3,"
       " inputs: [r, &v [1, 2, 3, 4], *v, *v, *v], is_training: true}"),
  };
  for (size_t i = 0; i < sizeof sample_mixing_nodes / sizeof *sample_mixing_nodes; i++)
    if (is_split(sample_mixing_nodes[i])) fail_msg("split: %s", sample_mixing_nodes[i]);
}

// ---- Micro-batches ----

// Each sample needs a 4 MB intermediate tensor.
static const char *make_broadcast_sum_graph(const char *axis) {
  return format_text(
      "weft: 1\ninputs: {x: {shape: [batch, 1024, 1]}}\nconstants: {c: {shape: [1024]}}\n"
      "nodes: [{name: a, op: Mul, inputs: [x, c]}, {name: y, op: Sum, inputs: [a, [%s]]}]\n"
      "outputs: [y]",
      axis);
}

// Compares each sample's output in a batch with its output at batch 1, and checks that a second run
// returns the same bits.
static void check_micro_batches(weft_runtime *runtime, weft_tensor x) {
  weft_model *model = load_model_from_text(runtime, make_broadcast_sum_graph("2"));
  weft_session *session = create_bound_session(model, x);
  assert_ok(weft_session_run(session));
  weft_tensor batch_output = copy_output(session), sample = x, row = batch_output;
  sample.shape.dims[0] = row.shape.dims[0] = 1;
  for (int64_t i = 0; i < x.shape.dims[0]; i++) {
    sample.data = (const float *)x.data + i * 1024;
    row.data = (const float *)batch_output.data + i * 1024;
    assert_close(row, compute_output(model, sample));
  }
  assert_ok(weft_session_run(session));
  assert_true(has_identical_output(session, batch_output));
  weft_session_destroy(session);
  weft_model_destroy(model);
}

TEST(test_micro_batches_prime_batch_returns_each_samples_result) {
  weft_tensor x = make_random_tensor("x", (weft_shape){3, {59, 1024, 1}}, 1);
  check_micro_batches(one_pool, x);
  check_micro_batches(two_pools, x);
  if (TEAM_SIZE == 1) return;
  assert_contains(run_and_get_placement(one_pool, make_broadcast_sum_graph("2"), x),
                  "the last padded from");
  weft_runtime *uneven = disable_small_plans(create_runtime(TWO_NODES, (weft_runtime_options){3}));
  check_micro_batches(uneven, x);
  weft_runtime_destroy(uneven);
}

static size_t get_arena_bytes(weft_model *model, int64_t batch) {
  weft_session *session = nullptr;
  weft_memory usage = {};
  assert_ok(weft_session_create(model, &session));
  assert_ok(weft_session_set_dim(session, "batch", batch));
  assert_ok(weft_session_memory(session, &usage));
  weft_session_destroy(session);
  return usage.arena_bytes;
}

TEST(test_micro_batches_resnet50_any_batch_factors_returns_small_arena) {
  weft_runtime *runtimes[] = {one_pool, two_pools};
  const int64_t batches[] = {1000, 1009, 8209};
  for (int i = 0; i < COUNT_OF(runtimes); i++) {
    weft_model *model = nullptr;
    assert_ok(weft_model_load(runtimes[i], "graphs/resnet50.yaml", nullptr, &model));
    size_t sample_bytes = get_arena_bytes(model, 1);
    for (int k = 0; k < COUNT_OF(batches); k++)
      assert_true(get_arena_bytes(model, batches[k]) < 32 * sample_bytes);
    weft_model_destroy(model);
  }
}

TEST(test_micro_batches_large_batch_is_split) {
  weft_tensor x = make_random_tensor("x", (weft_shape){3, {20, 1024, 1}}, 1);
  check_micro_batches(one_pool, x);
  assert_contains(run_and_get_placement(one_pool, make_broadcast_sum_graph("2"), x),
                  "micro-batches");
  assert_contains(run_and_get_placement(two_pools, make_broadcast_sum_graph("2"), x),
                  "as 10 + 10; to save memory");
  assert_null(
      strstr(run_and_get_placement(one_pool, make_broadcast_sum_graph("0"), x), "micro-batches"));
}

// ---- Inter-op parallelism ----

static const char two_branches[] =
    "weft: 1\n"
    "inputs: {x: {shape: [1, 48, 48, 64]}}\n"
    "constants: {f: {shape: [3, 3, 64, 64]}, g: {shape: [3, 3, 64, 64]}}\n"
    "x-conv: &conv {op: Conv2D, padding: SAME, dilations: 2}\n"
    "nodes:\n"
    "- {name: a, inputs: [x, f], <<: *conv}\n"
    "- {name: b, inputs: [x, g], <<: *conv}\n"
    "- {name: y, op: Maximum, inputs: [a, b]}\n"
    "outputs: [y]\n";

TEST(test_inter_op_long_branches_use_two_pools) {
  weft_tensor input = make_random_tensor("x", (weft_shape){4, {1, 48, 48, 64}}, 1);
  assert_contains(run_and_get_placement(two_pools, two_branches, input), "in parallel on 2 pools");
}

static thread_local uint32_t random_state;

static int draw_random_index(int count) {
  return (int)((random_state = random_state * 69069 + 1) >> 16) % count;
}

// Any placement must be correct, however slow. Each pool compiles its own graph, so the seed must
// be the same for all.
static bool assign_random_pools(weft_graph *graph) {
  random_state = graph->node_count;
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (node->step < 0) continue;
    bool inherits_pool = node->choice->is_view || node->inputs[0]->layout.streamed;
    node->pool = inherits_pool ? node->inputs[0]->node->pool : draw_random_index(graph->pool_count);
  }
  return true;
}

static weft_model *load_with_random_placement(weft_runtime *runtime, const char *text) {
  static const weft_pass random_placement = {"place", WEFT_STAGE_SCHEDULED, WEFT_STAGE_SCHEDULED,
                                             assign_random_pools};
  weft_model *model = load_model_from_text(runtime, text);
  for (const weft_pass **pass = model->compiler.passes; *pass; pass++)
    if (strcmp((*pass)->name, random_placement.name) == 0) *pass = &random_placement;
  return model;
}

// The graph has in-place steps, views, concatenations, chains and tensors with many consumers.
static const char *make_random_graph(uint32_t seed) {
  enum { NODE_COUNT = 16 };
  random_state = seed;
  const char *text =
      "weft: 1\ninputs: {x: {shape: [1, 6, 6, 16]}}\n"
      "constants: {f: {shape: [3, 3, 16, 16]}, g: {shape: [1, 1, 32, 16]}}\n"
      "nodes:\n- {name: n0, op: Neg, inputs: [x]}\n";
  for (int i = 1; i < NODE_COUNT; i++) {
    int a = i - 1 - draw_random_index(i < 3 ? i : 3), b = draw_random_index(i),
        kind = draw_random_index(6);
    const char *node_texts[] = {
        format_text("op: Tanh, inputs: [n%d]", a),
        format_text("op: AddV2, inputs: [n%d, n%d]", a, b),
        format_text("op: Conv2D, inputs: [n%d, f], padding: SAME", a),
        format_text("op: MaxPool, inputs: [n%d], ksize: 3, strides: 1, padding: SAME", a),
        format_text("op: Conv2D, inputs: [join%d, g], padding: SAME", i),
        format_text("op: Reshape, inputs: [rows%d, [1, 6, 6, 16]]", i)};
    text = format_text(
        "%s- {name: join%d, op: ConcatV2, inputs: [n%d, n%d, 3]}\n"
        "- {name: flat%d, op: Reshape, inputs: [n%d, [-1, 16]]}\n"
        "- {name: rows%d, op: Softmax, inputs: [flat%d]}\n- {name: n%d, %s}\n",
        text, i, a, b, i, a, i, i, i, node_texts[kind]);
  }
  return format_text("%s- {name: y, op: ConcatV2, inputs: [n%d, n%d, n%d, 3]}\noutputs: [y]\n",
                     text, NODE_COUNT - 1, NODE_COUNT - 2, draw_random_index(NODE_COUNT));
}

static weft_tensor make_random_graph_input(uint32_t seed) {
  return make_random_tensor("x", (weft_shape){4, {1, 6, 6, 16}}, seed);
}

TEST(test_inter_op_random_placement_returns_same_bits) {
  for (uint32_t seed = 0; seed < 20; seed++) {
    const char *text = make_random_graph(seed);
    weft_model *reference = load_model_from_text(one_pool, text),
               *model = load_with_random_placement(two_pools, text);
    // Each iteration has a new input, so that stale data in an arena gives a wrong result.
    for (int iteration = 0; iteration < 3; iteration++) {
      weft_session *session = create_bound_session(model, make_random_graph_input(iteration));
      assert_ok(weft_session_run(session));
      assert_int_equal(session->request.plan->kind, EXEC_INTER_OP);
      if (!has_identical_output(session,
                                compute_output(reference, make_random_graph_input(iteration))))
        fail_msg("%s", text);
      weft_session_destroy(session);
    }
    weft_model_destroy(model);
    weft_model_destroy(reference);
  }
}

static atomic_int join_step_count;

static bool fail_on_second_pool(const weft_node *node, const frame *, thread_context) {
  join_step_count += strcmp(node->name, "y") == 0;
  return node->pool == 0 || weft_node_fail(node, "injected failure");
}

TEST(test_inter_op_failed_branch_stops_other_pools) {
  weft_model *model = load_model_from_text(two_pools, two_branches);
  weft_session *session =
      create_bound_session(model, make_random_tensor("x", (weft_shape){4, {1, 48, 48, 64}}, 1));
  assert_ok(weft_session_prepare(session));
  for (int pool_index = 0; pool_index < 2; pool_index++)
    for (int i = 0; i < session->request.plan->pool_instances[pool_index].program->step_count; i++)
      replace_step(session, pool_index, i, fail_on_second_pool);
  assert_int_equal(weft_session_run(session), WEFT_INVALID);
  assert_contains(weft_last_error(), "injected failure");
  assert_int_equal(join_step_count, 0);
  weft_session_destroy(session);
  weft_model_destroy(model);
}

// ---- Concurrent requests ----

enum { CLIENT_COUNT = 8, JOB_COUNT = 6, ITERATION_COUNT = 24 };

typedef struct {
  weft_model *model;
  weft_tensor input, expected;
} job;

typedef struct {
  const job *jobs;
  int index, correct_count;
  pthread_t thread;
} client;

static void *run_client(void *context) {
  client *self = context;
  for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
    const job *next = &self->jobs[(self->index + iteration) % JOB_COUNT];
    weft_session *session;
    self->correct_count +=
        weft_session_create(next->model, &session) == WEFT_OK &&
        weft_session_set_input(session, &next->input) == WEFT_OK &&
        (self->index % 2 ? weft_session_run(session)
                         : weft_session_submit(session, nullptr, nullptr)) == WEFT_OK &&
        has_identical_output(session, next->expected);
    weft_session_destroy(session);
  }
  return nullptr;
}

// With a plan limit of 1, the threads also create and evict plans concurrently.
static void check_eight_threads(weft_runtime *runtime) {
  weft_model *models[] = {load_model_from_text(runtime, small_graph),
                          load_with_random_placement(runtime, make_random_graph(1))};
  models[0]->plan_limit = 1;
  job jobs[JOB_COUNT];
  for (int i = 0; i < JOB_COUNT; i++) {
    weft_tensor input = i % 2 ? make_random_graph_input(i) : make_small_input(1 + i, 5, i);
    jobs[i] = (job){models[i % 2], input, compute_output(models[i % 2], input)};
  }
  client clients[CLIENT_COUNT];
  for (int i = 0; i < CLIENT_COUNT; i++) {
    clients[i] = (client){jobs, i};
    assert_int_equal(pthread_create(&clients[i].thread, nullptr, run_client, &clients[i]), 0);
  }
  for (int i = 0; i < CLIENT_COUNT; i++) pthread_join(clients[i].thread, nullptr);
  for (int i = 0; i < CLIENT_COUNT; i++)
    assert_int_equal(clients[i].correct_count, ITERATION_COUNT);
  weft_model_destroy(models[0]);
  weft_model_destroy(models[1]);
}

TEST(test_run_eight_client_threads_returns_same_bits) {
  check_eight_threads(two_pools);
  weft_runtime *streams =
      create_runtime(ONE_NODE, (weft_runtime_options){3 * TEAM_SIZE, .streams = 3});
  check_eight_threads(streams);
  check_eight_threads(disable_small_plans(streams));
  weft_runtime_destroy(streams);
}

static atomic_int arrival_count;

static bool has_two_arrivals(void *) { return arrival_count == 2; }

static bool wait_for_other_request(const weft_node *node, const frame *, thread_context self) {
  arrival_count += self.index == 0;
  return wait_until(has_two_arrivals, nullptr) ||
         weft_node_fail(node, "timed out waiting for the other request");
}

TEST(test_submit_concurrent_requests_use_separate_pools) {
  weft_model *model = load_model_from_text(two_pools, small_graph);
  weft_session *sessions[] = {create_bound_session(model, make_small_input(1, 4, 1)),
                              create_bound_session(model, make_small_input(1, 4, 2))};
  assert_ok(weft_session_prepare(sessions[0]));
  for (int pool_index = 0; pool_index < 2; pool_index++)
    replace_step(sessions[0], pool_index, 0, wait_for_other_request);
  for (int i = 0; i < 2; i++) assert_ok(weft_session_submit(sessions[i], nullptr, nullptr));
  for (int i = 0; i < 2; i++) assert_ok(weft_session_wait(sessions[i]));
  for (int i = 0; i < 2; i++) weft_session_destroy(sessions[i]);
  weft_model_destroy(model);
}

int main() {
  one_pool = disable_small_plans(create_runtime(ONE_NODE, (weft_runtime_options){TEAM_SIZE}));
  two_pools = disable_small_plans(create_runtime(TWO_NODES, (weft_runtime_options){2 * TEAM_SIZE}));
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_data_parallel_batch_splits_by_thread_count),
      cmocka_unit_test(test_data_parallel_dependent_samples_are_not_split),
      cmocka_unit_test(test_micro_batches_large_batch_is_split),
      cmocka_unit_test(test_micro_batches_prime_batch_returns_each_samples_result),
      cmocka_unit_test(test_micro_batches_resnet50_any_batch_factors_returns_small_arena),
      cmocka_unit_test(test_inter_op_long_branches_use_two_pools),
      cmocka_unit_test(test_inter_op_random_placement_returns_same_bits),
      cmocka_unit_test(test_inter_op_failed_branch_stops_other_pools),
      cmocka_unit_test(test_run_eight_client_threads_returns_same_bits),
      cmocka_unit_test(test_submit_concurrent_requests_use_separate_pools),
  };
  int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
  weft_runtime_destroy(one_pool);
  weft_runtime_destroy(two_pools);
  return failures;
}
