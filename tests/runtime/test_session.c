// Tests the session API: bindings, errors, the plan cache, submission and cancellation.
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#include "tests/runtime/fixtures.h"

static const char doubling_graph[] =
    "weft: 1\n"
    "inputs: {x: {shape: [batch, 2]}}\n"
    "nodes: [{name: y, op: AddV2, inputs: [x, x]}]\n"
    "outputs: [y]\n";

// A single-pool runtime that logs to record_log_message.
static weft_runtime *runtime;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char first_message[512];
static atomic_int plan_count;

static void record_log_message(void *context, const char *message) {
  pthread_mutex_lock(context);
  if (!*first_message) snprintf(first_message, sizeof first_message, "%s", message);
  plan_count += strstr(message, "graph.yaml: planned") != nullptr;
  pthread_mutex_unlock(context);
}

static void assert_fails(weft_status status, weft_status expected, const char *expected_text) {
  assert_int_equal(status, expected);
  assert_contains(weft_last_error(), expected_text);
}

static weft_tensor get_output(weft_session *session) {
  weft_tensor output = {};
  assert_ok(weft_session_output(session, "y", &output));
  return output;
}

TEST(test_runtime_log_on_create_describes_pool) {
  assert_string_equal(first_message,
                      format_text("pool 0: NUMA node 0, CPUs 0-7, threads %d", TEAM_SIZE));
}

TEST(test_session_user_buffers_are_used_directly) {
  weft_model *model = load_model_from_text(runtime, doubling_graph);
  float x[] = {1, 2}, y[] = {0, 0, -1};
  weft_session *session =
      create_bound_session(model, (weft_tensor){"x", WEFT_FLOAT32, {2, {1, 2}}, x});
  assert_null(get_output(session).data);
  assert_ok(weft_session_set_output(session, "y", y, sizeof y));
  x[1] = 5;
  assert_ok(weft_session_run(session));
  assert_ptr_equal(get_output(session).data, y);
  assert_true(y[0] == 2 && y[1] == 10 && y[2] == -1);

  assert_ok(weft_session_set_output(session, "y", y, sizeof *y));
  assert_fails(weft_session_run(session), WEFT_INVALID, "at least 8 bytes, got 4");
  assert_null(get_output(session).data);
  assert_ok(weft_session_set_output(session, "y", x, sizeof x));
  assert_fails(weft_session_run(session), WEFT_INVALID, "output 'y' would overwrite input 'x'");

  assert_ok(weft_session_set_output(session, "y", nullptr, 0));
  x[0] = 3;
  assert_ok(weft_session_run(session));
  assert_values(get_output(session), 6, 10);
  assert_true(y[0] == 2);
  weft_session_destroy(session);
  weft_model_destroy(model);
}

TEST(test_session_invalid_calls_return_errors_and_keep_it_usable) {
  weft_model *model = load_model_from_text(runtime, doubling_graph);
  weft_session *session = nullptr;
  assert_ok(weft_session_create(model, &session));
  assert_fails(weft_session_run(session), WEFT_INVALID, "'x': no tensor was given");
  weft_tensor x = {"xx", WEFT_FLOAT32, {2, {1, 3}}, (float[]){1, 2, 3}};
  assert_fails(weft_session_set_input(session, &x), WEFT_INVALID, "no input 'xx'");
  x.name = "x";
  assert_fails(weft_session_set_input(session, &x), WEFT_INVALID, "expected float32 [batch, 2]");
  x.shape.dims[1] = -2;
  assert_fails(weft_session_set_input(session, &x), WEFT_INVALID, "a valid dtype and shape");
  assert_fails(weft_session_set_output(session, "z", nullptr, 0), WEFT_INVALID, "no output 'z'");
  assert_fails(weft_session_set_dim(session, "bach", 1), WEFT_INVALID, "did you mean 'batch'");
  x.shape.dims[1] = 2;
  assert_ok(weft_session_set_input(session, &x));
  assert_ok(weft_session_set_dim(session, "batch", 2));
  assert_fails(weft_session_run(session), WEFT_INVALID, "dimension 'batch' is 1");
  assert_ok(weft_session_set_dim(session, "batch", 1));
  assert_ok(weft_session_run(session));
  assert_values(get_output(session), 2, 4);
  weft_session_destroy(session);
  weft_model_destroy(model);
}

TEST(test_model_load_from_memory_classifies_digits) {
  weft_bytes graph, weights;
  graph.data = read_file_contents("graphs/digits.yaml", &graph.size);
  weights.data = read_file_contents("graphs/digits.safetensors", &weights.size);
  weft_model_options options = {.graph_bytes = graph, .weights_bytes = weights};
  weft_model *model = nullptr;
  assert_ok(weft_model_load(runtime, "/no/such/graph", &options, &model));
  memset((void *)graph.data, 0, graph.size);  // only the weights must outlive the load

  weft_file *samples = nullptr;
  weft_tensor images = {}, logits = {};
  assert_ok(weft_file_open("graphs/digits_samples.safetensors", &samples));
  assert_ok(weft_file_read(samples, "image", &images));
  weft_session *session = create_bound_session(model, images);
  assert_ok(weft_session_run(session));
  assert_ok(weft_session_output(session, "logits", &logits));
  const float (*rows)[10] = logits.data;
  for (int digit = 0; rows && digit < 10; digit++)
    for (int other = 0; other < 10; other++) assert_true(rows[digit][digit] >= rows[digit][other]);
  weft_session_destroy(session);
  weft_model_destroy(model);
  weft_file_close(samples);
}

TEST(test_session_memory_before_prepare_returns_sizes) {
  weft_model *model = load_model_from_text(runtime, small_graph);
  weft_session *session = nullptr;
  weft_memory usage = {};
  assert_ok(weft_session_create(model, &session));
  assert_ok(weft_session_set_dim(session, "height", 256));
  assert_ok(weft_session_set_dim(session, "width", 256));
  assert_ok(weft_session_memory(session, &usage));
  assert_int_equal(usage.output_bytes, sizeof(float[256][256][8]));
  assert_true(usage.weights_bytes >= sizeof(float[3][3][4][8]));
  assert_true(runtime->pools[0].tensor_arena_bytes < usage.arena_bytes);
  assert_ok(weft_session_prepare(session));
  assert_int_equal(runtime->pools[0].tensor_arena_bytes, usage.arena_bytes);
  weft_session_destroy(session);
  weft_model_destroy(model);
}

TEST(test_plan_cache_over_limit_evicts_least_recently_used) {
  weft_model_options options = make_model_options(small_graph);
  options.plan_limit = 2;
  weft_model *model = nullptr;
  assert_ok(weft_model_load(runtime, "graph.yaml", &options, &model));
  const int batches[] = {1, 2, 1, 2, 3, 4, 3, 1}, expected_plan_counts[] = {1, 2, 2, 2, 3, 4, 4, 5};
  plan_count = 0;
  for (int i = 0; i < 8; i++) {
    assert_int_equal(compute_output(model, make_small_input(batches[i], 4, 1)).shape.dims[0],
                     batches[i]);
    assert_int_equal(plan_count, expected_plan_counts[i]);
  }
  weft_model_destroy(model);
}

// ---- Submitted requests ----

typedef struct {
  weft_session *session;
  weft_tensor expected;
  sem_t entered, *resume;  // if `resume` is set, the callback blocks its pool on it
  int call_count;
  weft_status status, nested_run_status;
  bool was_correct;
} client;

static void record_completion(void *context, weft_status status) {
  client *self = context;
  self->call_count++;
  self->status = status;
  self->was_correct = has_identical_output(self->session, self->expected);
  self->nested_run_status = weft_session_run(self->session);
  sem_post(&self->entered);
  if (self->resume) sem_wait(self->resume);
}

TEST(test_submit_full_queue_returns_busy_and_allows_cancel) {
  enum { BLOCKING, QUEUED, CANCELLED, REJECTED, CLIENT_COUNT };
  weft_model *model = load_model_from_text(runtime, small_graph);
  client clients[CLIENT_COUNT];
  for (int i = 0; i < CLIENT_COUNT; i++) {
    weft_tensor input = make_small_input(1, 4, i);
    clients[i] = (client){create_bound_session(model, input), compute_output(model, input)};
    sem_init(&clients[i].entered, 0, 0);
  }
  sem_t resume;
  sem_init(clients[BLOCKING].resume = &resume, 0, 0);
  assert_ok(weft_session_submit(clients[BLOCKING].session, record_completion, &clients[BLOCKING]));
  sem_wait(&clients[BLOCKING].entered);
  assert_ok(weft_session_submit(clients[QUEUED].session, record_completion, &clients[QUEUED]));
  assert_ok(
      weft_session_submit(clients[CANCELLED].session, record_completion, &clients[CANCELLED]));
  assert_fails(
      weft_session_submit(clients[REJECTED].session, record_completion, &clients[REJECTED]),
      WEFT_BUSY, "2 requests are in flight");
  weft_session_cancel(clients[CANCELLED].session);
  sem_post(&resume);

  assert_fails(weft_session_wait(clients[CANCELLED].session), WEFT_CANCELLED, "cancelled");
  assert_int_equal(clients[CANCELLED].call_count, 1);
  assert_int_equal(clients[CANCELLED].status, WEFT_CANCELLED);
  assert_false(clients[CANCELLED].was_correct);
  assert_int_equal(clients[REJECTED].call_count, 0);
  clients[CANCELLED].call_count = 0;
  for (int i = CANCELLED; i <= REJECTED; i++)
    assert_ok(weft_session_submit(clients[i].session, record_completion, &clients[i]));
  for (client *each = clients; each < clients + CLIENT_COUNT; each++) {
    assert_ok(weft_session_wait(each->session));
    assert_true(each->call_count == 1 && each->status == WEFT_OK && each->was_correct);
    assert_int_equal(each->nested_run_status, WEFT_INVALID);
    weft_session_destroy(each->session);
  }
  weft_model_destroy(model);
}

static weft_session *running_session;
static atomic_int later_step_count;

static bool cancel_or_count(const weft_node *node, const frame *, thread_context) {
  if (node->step == 0) weft_session_cancel(running_session);
  later_step_count += node->step > 0;
  return true;
}

TEST(test_run_cancelled_stops_before_next_step) {
  weft_model *model = load_model_from_text(runtime, small_graph);
  const int sizes[] = {4, 256};  // on the calling thread, and on the pool
  for (int i = 0; i < 2; i++) {
    running_session = create_bound_session(model, make_small_input(1, sizes[i], 1));
    weft_session_cancel(running_session);  // has no effect without a pending request
    assert_ok(weft_session_run(running_session));
    assert_int_equal(running_session->request.plan->kind, i ? EXEC_SINGLE_POOL : EXEC_ON_CALLER);
    replace_step(running_session, 0, 0, cancel_or_count);
    replace_step(running_session, 0, 1, cancel_or_count);
    assert_fails(weft_session_run(running_session), WEFT_CANCELLED, "cancelled");
    assert_int_equal(later_step_count, 0);
    assert_null(get_output(running_session).data);
    weft_session_destroy(running_session);
  }
  weft_model_destroy(model);
}

static void count_call(void *call_count, weft_status status) {
  *(int *)call_count += status == WEFT_OK || status == WEFT_CANCELLED;
}

TEST(test_session_destroy_pending_request_calls_callback_once) {
  weft_model *model = load_model_from_text(runtime, small_graph);
  weft_tensor input = make_small_input(1, 16, 1);
  for (int call_count = 0, iteration = 1; iteration <= 50; iteration++) {
    weft_session *session = create_bound_session(model, input);
    assert_ok(weft_session_submit(session, count_call, &call_count));
    weft_session_destroy(session);
    assert_int_equal(call_count, iteration);
  }
  weft_model_destroy(model);
}

// Weights in memory are packed without slicing. The infinity is in the first slice, and is
// multiplied by a zero input.
static void check_sliced_packing(int64_t batch, int64_t k, int64_t n, bool is_transposed) {
  weft_tensor matrix =
      make_random_tensor("w", (weft_shape){2, {is_transposed ? n : k, is_transposed ? k : n}}, 1);
  weft_tensor input = make_random_tensor("x", (weft_shape){2, {batch, k}}, 2);
  *(float *)matrix.data = INFINITY;
  *(float *)input.data = 0;
  const char *text = format_text(
      "weft: 1\ninputs: {x: {shape: [batch, depth]}}\n"
      "nodes: [{name: y, op: MatMul, inputs: [x, w], transpose_b: %s}]\noutputs: [y]",
      is_transposed ? "true" : "false");
  weft_model_options from_disk = make_model_options(text), from_memory = from_disk;
  from_disk.weights = write_temporary_tensors("matrix.safetensors", &matrix, 1);
  from_memory.weights_bytes.data =
      read_file_contents(from_disk.weights, &from_memory.weights_bytes.size);
  weft_model *sliced = nullptr, *unsliced = nullptr;
  assert_ok(
      weft_model_load(get_shared_runtime(TEAM_SIZE, nullptr), "graph.yaml", &from_disk, &sliced));
  assert_ok(weft_model_load(get_shared_runtime(TEAM_SIZE, nullptr), "graph.yaml", &from_memory,
                            &unsliced));
  weft_session *session = create_bound_session(sliced, input);
  assert_ok(weft_session_run(session));
  assert_true(has_identical_output(session, compute_output(unsliced, input)));
  weft_session_destroy(session);
  weft_model_destroy(sliced);
  weft_model_destroy(unsliced);
}

TEST(test_matrix_packed_in_slices_returns_same_bits_as_packed_whole) {
  const int64_t shapes[][2] = {{1003, 517}, {150, 4201}, {70001, 3},
                               {2, 70001},  {1, 70001},  {70001, 1}};
  for (int i = 0; i < COUNT_OF(shapes); i++)
    for (int variant = 0; variant < 4; variant++)
      check_sliced_packing(variant % 2 ? 9 : 1, shapes[i][0], shapes[i][1], variant / 2);
}

int main() {
  runtime = create_runtime(
      ONE_NODE, (weft_runtime_options){TEAM_SIZE, .queue_limit = 2, .log = record_log_message,
                                       .log_context = &log_lock});
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_matrix_packed_in_slices_returns_same_bits_as_packed_whole),
      cmocka_unit_test(test_runtime_log_on_create_describes_pool),
      cmocka_unit_test(test_session_user_buffers_are_used_directly),
      cmocka_unit_test(test_session_invalid_calls_return_errors_and_keep_it_usable),
      cmocka_unit_test(test_model_load_from_memory_classifies_digits),
      cmocka_unit_test(test_session_memory_before_prepare_returns_sizes),
      cmocka_unit_test(test_plan_cache_over_limit_evicts_least_recently_used),
      cmocka_unit_test(test_submit_full_queue_returns_busy_and_allows_cancel),
      cmocka_unit_test(test_run_cancelled_stops_before_next_step),
      cmocka_unit_test(test_session_destroy_pending_request_calls_callback_once),
  };
  int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
  weft_runtime_destroy(runtime);
  return failures;
}
