// Round-trip tests: the dump after each pass reloads and gives bit-identical results, and dumping
// is deterministic.
//
// usage: test_dumps [GRAPH.yaml...]
// Without arguments, tests random graphs and the small graphs in graphs/.
//
// Inputs come from inputs.safetensors or NAME.npy in the graph's directory, if present. A graph is
// skipped if its directory has a message.txt, which marks a graph that weft must reject.
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/executor/session.h"
#include "runtime/formats/tensor_file.h"
#include "tests/ops/random_graph.h"
#include "tests/passes/dumps.h"

static char **paths;
static int path_count, reload_count;

typedef struct {
  const char *name;
  fixture_options options;
  weft_tensor inputs[64];
  int input_count;
  uint64_t kernel_hash;
} dump_case;

static fixture open_with_inputs(const dump_case *self, const char *path) {
  fixture run = fixture_open_file(path, &self->options);
  if (!self->input_count) bind_seeded_inputs(&run);
  for (int i = 0; i < self->input_count; i++)
    if (name_map_find(&run.model->source_graph->impl->names, self->inputs[i].name))
      assert_ok(weft_session_set_input(run.session, &self->inputs[i]));
  return run;
}

static const char *get_dump_body(const char *dump) { return strstr(dump, "\ninputs:"); }

// The hash ignores node names and order.
static bool hash_kernels(void *context, weft_graph *graph) {
  for (int i = 0; !graph->pass && i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    const weft_value *value = node->outputs[0];
    if (node->step < 0) continue;
    *(uint64_t *)context += hash_c_string(
        INITIAL_HASH, weft_format(graph, "%s %s %s %s", weft_get_op_label(node), node->choice->name,
                                  weft_get_layout_name(value->layout, &value->shape),
                                  format_shape(&value->shape).text));
  }
  return true;
}

static uint64_t compute_kernel_hash(fixture *run) {
  uint64_t hash = 0;
  assert_ok(weft_session_observe(run->session, hash_kernels, &hash));
  return hash;
}

// Running a large graph is slow, and adds little coverage if its kernels match the original plan's.
static bool should_run(fixture *run, const dump_list *dumps, int index) {
  weft_memory memory;
  assert_ok(weft_session_memory(run->session, &memory));
  const char *pass = dumps->after[index].pass;
  return memory.weights_bytes < 4 << 20 || index == 0 || index == dumps->count - 1 ||
         strcmp(pass, "fuse") == 0;
}

static void check_dump(const dump_case *self, const dump_list *dumps, int index,
                       const run_results *expected) {
  const char *text = dumps->after[index].text, *pass = dumps->after[index].pass;
  fixture run = open_with_inputs(self, write_temporary_text("dump.yaml", text));
  if (dumps->after[index].stage >= WEFT_STAGE_CONVERTED) {
    dump_list second_dumps = collect_dumps(&run);
    if (dumps->after[index].stage != WEFT_STAGE_SCHEDULED &&
        strcmp(second_dumps.after[0].text, text) != 0)
      fail_msg("%s: the dump after %s changed from\n%s\nto\n%s", self->name, pass, text,
               second_dumps.after[0].text);
  }
  if (should_run(&run, dumps, index) || compute_kernel_hash(&run) != self->kernel_hash) {
    run_results actual = collect_results(&run);
    const char *mismatch = find_mismatched_tensor(&actual, expected, true);
    if (mismatch)
      fail_msg("%s: '%s' differs with the dump after %s:\n%s", self->name, mismatch, pass, text);
    results_release(&actual);
  }
  fixture_close(&run);
  reload_count++;
}

static void check_round_trips(dump_case *self, fixture *run) {
  dump_list dumps = collect_dumps(run), second_dumps = collect_dumps(run);
  run_results expected = collect_results(run);
  self->kernel_hash = compute_kernel_hash(run);
  for (int i = 0; i < dumps.count; i++) {
    assert_string_equal(dumps.after[i].text, second_dumps.after[i].text);
    bool is_new =
        i == 0 || dumps.after[i].stage != dumps.after[i - 1].stage ||
        strcmp(get_dump_body(dumps.after[i].text), get_dump_body(dumps.after[i - 1].text)) != 0;
    // From the chosen stage on, a dump must not depend on the kernel selection options.
    if (dumps.after[i].stage >= WEFT_STAGE_CHOSEN) {
      self->options.model.layout = WEFT_LAYOUT_AUTO;
      self->options.model.prefer_kernel = nullptr;
    }
    if (is_new) check_dump(self, &dumps, i, &expected);
  }
  results_release(&expected);
}

static void close_file(void *file) { weft_file_close(file); }

static void bind_inputs_from_directory(dump_case *self, fixture *run, const char *directory) {
  const char *name;
  for (size_t i = 0; (name = weft_model_input_name(run->model, i)); i++) {
    weft_file *file;
    if (weft_file_open(format_text("%s/%s.npy", directory, name), &file) != WEFT_OK &&
        weft_file_open(format_text("%s/inputs.safetensors", directory), &file) != WEFT_OK &&
        weft_file_open(format_text("%s/data.safetensors", directory), &file) != WEFT_OK)
      return;
    arena_defer(&run->model->memory, close_file, file);
    weft_tensor *input = &self->inputs[self->input_count++];
    assert_ok(weft_file_read(file, file_has_tensor(file, name) ? name : "", input));
    input->name = name;
    assert_ok(weft_session_set_input(run->session, input));
  }
}

static void check_file(const char *path, weft_layout_strategy layout) {
  static const weft_train_options if_possible = {.only_if_possible = true};
  const char *directory = dirname((char *)format_text("%s", path));
  if (access(format_text("%s/message.txt", directory), F_OK) == 0) return;
  for (bool is_training = true, is_first = true; is_training; is_first = false) {
    dump_case self = {
        path,
        {{.random_weights = true, .layout = layout, .train = is_first ? &if_possible : nullptr},
         .threads = 2}};
    fixture run = fixture_open_file(path, &self.options);
    bind_inputs_from_directory(&self, &run, directory);
    if (!self.input_count) bind_seeded_inputs(&run);
    is_training = run.model->trainer;
    check_round_trips(&self, &run);
    fixture_close(&run);
  }
}

TEST(test_dump_argument_files_round_trip) {
  for (int i = 0; i < path_count; i++) check_file(paths[i], WEFT_LAYOUT_AUTO);
  print_message("%d dumps reloaded\n", reload_count);
}

TEST(test_dump_small_graphs_round_trip) {
  static const char *const names[] = {"digits", "blocked_meets_plain"};
  for (int i = 0; i < COUNT_OF(names); i++) {
    check_file(format_text("graphs/%s.yaml", names[i]), WEFT_LAYOUT_AUTO);
    check_file(format_text("graphs/%s.yaml", names[i]), WEFT_LAYOUT_BLOCKED);
  }
}

TEST(test_dump_random_graphs_round_trip) {
  static const char *const kernels[] = {nullptr, "chain", "onednn", "winograd"};
  const char *count = getenv("RANDOM_GRAPHS");
  for (long seed = 0; seed < (count ? strtol(count, nullptr, 10) : 40); seed++) {
    bool is_training;
    test_case *graph = random_graph(seed, &is_training);
    dump_case self = {format_text("seed %ld", seed),
                      {{.layout = seed % 3, .prefer_kernel = kernels[seed % 4]}}};
    fixture run = test_case_open(graph, self.options);
    for (int i = 0; i < run.model->input_count; i++)
      self.inputs[self.input_count++] = run.session->bindings.inputs[i];
    check_round_trips(&self, &run);
    fixture_close(&run);
    test_case_destroy(graph);
  }
}

static void check_text(const char *text) {
  check_file(write_temporary_text("written.yaml", text), WEFT_LAYOUT_AUTO);
}

TEST(test_dump_special_names_and_numbers_round_trip) {
  check_text(
      "weft: 1\nname: 'yes'\n"
      "inputs: {'12': {shape: ['no', 4], pixels: {mean: 0.5, resize: stretch}}}\n"
      "constants:\n"
      "  '~': {value: [.inf, -0.0, 1.0e-30, 16777217]}\n"
      "  '<<': {value: [0.1, .nan, -.inf, 3.4028234e38]}\n"
      "nodes:\n"
      "- {name: '<b>\"x\"</b>', op: Split, inputs: [1, '12'], num_split: 2}\n"
      "- {name: '<b>\"x\"</b>:1', op: Neg, inputs: ['<b>\"x\"</b>:01']}\n"
      "- {name: \"a: b\\n# é,]\", op: Minimum, inputs: ['12', '~']}\n"
      "- {name: 'null', op: Mul, inputs: ['12', '<<']}\n"
      "- {name: '1e3', op: LeakyRelu, inputs: ['12'], alpha: 1.0e-7}\n"
      "outputs: {'on': '<b>\"x\"</b>:1', '*': \"a: b\\n# é,]\", '2': 'null', '-': '1e3', x: "
      "'12'}\n");
}

TEST(test_dump_optimizers_with_batch_norm_round_trip) {
  static const char *const settings[] = {
      "optimizer: adam, beta1: 0.8, epsilon: 0.01, schedule: cosine, decay_steps: 3",
      "optimizer: momentum, momentum: 0.5, weight_decay: 0.1, warmup_steps: 2",
      "schedule: step, decay_steps: 1, decay_rate: 0.5"};
  for (int i = 0; i < COUNT_OF(settings); i++) {
    check_text(
        format_text("weft: 1\ninputs: {x: {shape: [2, 6, 6, 8]}}\n"
                    "variables:\n"
                    "  w: {shape: [3, 3, 8, 8], init: he_normal}\n"
                    "  v: {shape: [1, 1, 8, 8], init: he_normal}\n"
                    "  scale: {shape: [8], value: 1.5}\n"
                    "  offset: {shape: [8], init: zeros}\n"
                    "  mean: {shape: [8], init: zeros}\n"
                    "  variance: {shape: [8], init: ones}\n"
                    "nodes:\n"
                    "- {name: c, op: Conv2D, inputs: [x, w], padding: SAME}\n"
                    "- {name: n, op: FusedBatchNormV3, inputs: [c, scale, offset, mean, variance], "
                    "is_training: auto, exponential_avg_factor: 0.1}\n"
                    "- {name: m, op: Conv2D, inputs: [n, v], padding: SAME}\n"
                    "- {name: s, op: Add, inputs: [m, x]}\n"
                    "- {name: r, op: Relu, inputs: [s]}\n"
                    "- {name: train, op: Conv2D, inputs: [r, w], padding: SAME}\n"
                    "- {name: l, op: LRN, inputs: [train]}\n"
                    "- {name: p, op: MaxPool, inputs: [l], ksize: 2, strides: 2, padding: VALID}\n"
                    "outputs: [p]\ntrain: {loss: p, learning_rate: 0.001, %s}\n",
                    settings[i]));
  }
}

int main(int count, char **arguments) {
  paths = arguments + 1;
  path_count = count - 1;
  const struct CMUnitTest argument_tests[] = {
      cmocka_unit_test(test_dump_argument_files_round_trip)};
  const struct CMUnitTest default_tests[] = {
      cmocka_unit_test(test_dump_small_graphs_round_trip),
      cmocka_unit_test(test_dump_random_graphs_round_trip),
      cmocka_unit_test(test_dump_special_names_and_numbers_round_trip),
      cmocka_unit_test(test_dump_optimizers_with_batch_norm_round_trip)};
  return path_count ? cmocka_run_group_tests(argument_tests, nullptr, nullptr)
                    : cmocka_run_group_tests(default_tests, nullptr, nullptr);
}
