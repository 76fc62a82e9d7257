// Tensor files that change after they were opened.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/runtime/fixtures.h"

// Batch 1 and batch 8 use different kernels, so the second one reads the weights again.
enum { WIDTH = 512, REPACKING_BATCH = 8 };
static const char graph_text[] =
    "weft: 1\ninputs: {x: {shape: [batch, 512]}}\n"
    "variables: {w: {shape: [512, 512]}}\n"
    "nodes: [{name: y, op: MatMul, inputs: [x, w]}, {name: loss, op: Mean, inputs: [y, [0, 1]]}]\n"
    "outputs: [y]\ntrain: {loss: loss, learning_rate: 0.1}";

static weft_runtime *runtime;

static const char *write_weights(const char *name, uint32_t seed) {
  weft_tensor weights = make_random_tensor("w", (weft_shape){2, {WIDTH, WIDTH}}, seed);
  return write_temporary_tensors(name, &weights, 1);
}

static weft_model *load_model(const char *weights_path, const weft_train_options *train) {
  weft_model *model = nullptr;
  weft_model_options options = {weights_path, {graph_text, strlen(graph_text)}, .train = train};
  assert_ok(weft_model_load(runtime, "graph.yaml", &options, &model));
  return model;
}

static weft_tensor make_input(int64_t batch) {
  return make_random_tensor("x", (weft_shape){2, {batch, WIDTH}}, 3);
}

static void assert_modified_error(weft_status status, const char *path) {
  assert_int_equal(status, WEFT_IO);
  assert_contains(weft_last_error(), format_text("%s: the file was modified", path));
}

static void assert_run_fails(weft_model *model, int64_t batch, const char *path) {
  weft_session *session = create_bound_session(model, make_input(batch));
  assert_modified_error(weft_session_run(session), path);
  weft_session_destroy(session);
}

// ---- Modifications ----

typedef void file_modification(const char *path);

// Replaces bytes [offset, offset + size) by those of other weights; a size of 0 means all.
static void overwrite_range(const char *path, size_t offset, size_t size, bool restores_mtime) {
  static const char *other_bytes;
  static size_t other_size;
  if (!other_bytes)
    other_bytes = read_file_contents(write_weights("other.safetensors", 2), &other_size);
  if (!size) size = other_size;
  int descriptor = open(path, O_WRONLY);
  if (descriptor < 0) {
    fail_msg("can't open %s", path);
    return;
  }
  struct stat status;
  assert_int_equal(fstat(descriptor, &status), 0);
  assert_int_equal(pwrite(descriptor, other_bytes + offset, size, offset), size);
  if (restores_mtime)
    assert_int_equal(futimens(descriptor, (struct timespec[]){status.st_atim, status.st_mtim}), 0);
  close(descriptor);
}

static void overwrite_file(const char *path) { overwrite_range(path, 0, 0, false); }
static void overwrite_weight_and_restore_mtime(const char *path) {
  overwrite_range(path, 5000, sizeof(float), true);
}
static void truncate_file(const char *path) { assert_int_equal(truncate(path, 0), 0); }
static void truncate_data(const char *path) { assert_int_equal(truncate(path, 700000), 0); }
static void change_mode(const char *path) { assert_int_equal(chmod(path, 0700), 0); }

// As `cp -p` does from a file with the same mtime.
static void overwrite_file_and_restore_mtime_and_change_mode(const char *path) {
  overwrite_range(path, 0, 0, true);
  change_mode(path);
}

static file_modification *const content_modifications[] = {
    overwrite_file, overwrite_weight_and_restore_mtime, truncate_file, truncate_data,
    overwrite_file_and_restore_mtime_and_change_mode};

static void replace_by_rename(const char *path) {
  assert_int_equal(rename(write_weights("new.safetensors", 2), path), 0);
}
static void rename_file(const char *path) {
  assert_int_equal(rename(path, get_temporary_path("renamed.safetensors")), 0);
}
static void add_link(const char *path) {
  remove(get_temporary_path("link.safetensors"));
  assert_int_equal(link(path, get_temporary_path("link.safetensors")), 0);
}
static void remove_file(const char *path) { assert_int_equal(remove(path), 0); }

// A replaced file would keep its mode.
static const char *create_weights_file() {
  remove(get_temporary_path("weights.safetensors"));
  return write_weights("weights.safetensors", 1);
}

// ---- Tests ----

TEST(test_model_content_modified_before_repacking_returns_io_error) {
  for (int i = 0; i < COUNT_OF(content_modifications); i++) {
    const char *path = create_weights_file();
    weft_model *model = load_model(path, nullptr);
    weft_tensor expected = compute_output(model, make_input(1));
    content_modifications[i](path);
    assert_run_fails(model, REPACKING_BATCH, path);
    assert_close(compute_output(model, make_input(1)), expected);
    weft_model_destroy(model);
  }
}

TEST(test_model_content_modified_before_first_run_returns_io_error) {
  for (int i = 0; i < 2 * COUNT_OF(content_modifications); i++) {
    const char *path = create_weights_file();
    weft_model *model = load_model(path, i % 2 ? &(weft_train_options){} : nullptr);
    content_modifications[i / 2](path);
    assert_run_fails(model, 1, path);
    weft_model_destroy(model);
  }
}

TEST(test_model_metadata_modified_returns_loaded_results) {
  file_modification *const modifications[] = {replace_by_rename, rename_file, add_link, remove_file,
                                              change_mode};
  weft_model *reference = load_model(write_weights("reference.safetensors", 1), nullptr);
  for (int i = 0; i < COUNT_OF(modifications); i++) {
    const char *path = create_weights_file();
    weft_model *model = load_model(path, nullptr);
    modifications[i](path);
    for (int batch = 1; batch <= REPACKING_BATCH; batch *= REPACKING_BATCH)
      assert_close(compute_output(model, make_input(batch)),
                   compute_output(reference, make_input(batch)));
    weft_model_destroy(model);
  }
  weft_model_destroy(reference);
}

TEST(test_model_content_modified_after_chmod_returns_io_error) {
  const char *path = create_weights_file();
  weft_model *model = load_model(path, nullptr);
  change_mode(path);
  compute_output(model, make_input(1));
  overwrite_weight_and_restore_mtime(path);
  assert_run_fails(model, REPACKING_BATCH, path);
  add_link(path);
  assert_run_fails(model, REPACKING_BATCH, path);
  weft_model_destroy(model);
}

TEST(test_model_integer_weights_truncated_returns_io_error) {
  weft_tensor shape = {"shape", WEFT_INT32, {1, {2}}, (int32_t[]){-1, 2}};
  const char *path = write_temporary_tensors("shape.safetensors", &shape, 1);
  weft_model_options options = make_model_options(
      "weft: 1\ninputs: {x: {shape: [batch, 512]}}\n"
      "nodes: [{name: y, op: Reshape, inputs: [x, shape]}]\noutputs: [y]");
  options.weights = path;
  weft_model *model = nullptr;
  assert_ok(weft_model_load(runtime, "graph.yaml", &options, &model));
  truncate_file(path);
  assert_run_fails(model, 1, path);
  weft_model_destroy(model);
}

TEST(test_file_content_modified_keeps_read_tensor_and_fails_new_reads) {
  weft_tensor expected = make_random_tensor("w", (weft_shape){2, {WIDTH, WIDTH}}, 1), tensor;
  for (int i = 0; i < COUNT_OF(content_modifications); i++) {
    const char *path = create_weights_file();
    weft_file *file = nullptr, *unread_file = nullptr;
    assert_ok(weft_file_open(path, &file));
    assert_ok(weft_file_open(path, &unread_file));
    assert_ok(weft_file_read(file, "w", &tensor));
    content_modifications[i](path);
    assert_memory_equal(tensor.data, expected.data, sizeof(float[WIDTH][WIDTH]));
    assert_modified_error(weft_file_copy(file, "w", 0, 1, &(float){}), path);
    assert_modified_error(weft_file_read(unread_file, "w", &tensor), path);
    weft_file_close(file);
    weft_file_close(unread_file);
  }
}

// Otherwise a write in the same clock tick could leave the timestamps unchanged.
TEST(test_file_open_recent_write_returns_after_its_clock_tick) {
  for (int i = 0; i < 10; i++) {
    const char *path = create_weights_file();
    change_mode(path);
    weft_file *file = nullptr;
    assert_ok(weft_file_open(path, &file));
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_true(now.tv_sec > status.st_ctim.tv_sec ||
                (now.tv_sec == status.st_ctim.tv_sec && now.tv_nsec > status.st_ctim.tv_nsec));
    weft_file_close(file);
  }
}

// Truncates the data after the first training step. The log exceeds a pipe's capacity, so the
// command can't finish before that.
static shell_result train_and_truncate_data(int64_t sample_size) {
  weft_tensor samples = make_random_tensor("x", (weft_shape){2, {400, sample_size}}, 1);
  const char *data_path = write_temporary_tensors("data.safetensors", &samples, 1);
  const char *graph_path = write_temporary_text(
      "train.yaml",
      "weft: 1\ninputs: {x: {shape: [batch, size]}}\nvariables: {w: {value: [1]}}\n"
      "nodes: [{name: y, op: Mul, inputs: [x, w]}, {name: loss, op: Mean, inputs: [y, [0, 1]]}]\n"
      "outputs: [y]\ntrain: {loss: loss, learning_rate: 0.001}");
  const char *saved_path = get_temporary_path("trained.safetensors");
  remove(saved_path);
  return run_shell(
      "log=%s; rm -f $log; mkfifo $log\n"
      "$WEFT train %s --data %s --dim batch=1 --epochs 30 --threads 1 --save %s --log $log &\n"
      "exec 3<$log; head -n 2 <&3 >/dev/null; truncate -s 0 %s; cat <&3 >/dev/null; wait $!",
      get_temporary_path("log"), graph_path, data_path, saved_path, data_path);
}

TEST(test_train_data_truncated_finishes_or_reports_error) {
  assert_contains(get_checked_output(train_and_truncate_data(4)), "epoch 30/30");
  assert_exit(train_and_truncate_data(8192), 1, "data.safetensors: the file was modified");
}

int main() {
  runtime = disable_small_plans(create_runtime(ONE_NODE, (weft_runtime_options){TEAM_SIZE}));
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_model_content_modified_before_repacking_returns_io_error),
      cmocka_unit_test(test_model_content_modified_before_first_run_returns_io_error),
      cmocka_unit_test(test_model_metadata_modified_returns_loaded_results),
      cmocka_unit_test(test_model_content_modified_after_chmod_returns_io_error),
      cmocka_unit_test(test_model_integer_weights_truncated_returns_io_error),
      cmocka_unit_test(test_file_content_modified_keeps_read_tensor_and_fails_new_reads),
      cmocka_unit_test(test_file_open_recent_write_returns_after_its_clock_tick),
      cmocka_unit_test(test_train_data_truncated_finishes_or_reports_error),
  };
  int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
  weft_runtime_destroy(runtime);
  return failures;
}
