// Tests the arena's offset allocation, and the arena size of training steps.
#include <string.h>

#include "passes/schedule/occupancy.h"
#include "runtime/ir/graph.h"
#include "runtime/weft_train.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

enum {
  MAX_STEPS = 40,
  ALLOCATION_COUNT = 60,
  MAX_ALLOCATION_BYTES = 8,
  ARENA_BYTES = ALLOCATION_COUNT * MAX_ALLOCATION_BYTES + 1
};

// Returns the offset of the smallest gap of at least `bytes` that is free throughout `lifetime`, by
// brute force.
static size_t find_best_fit(bool (*occupied)[ARENA_BYTES], weft_lifetime lifetime, size_t bytes) {
  size_t best_offset = 0, best_size = SIZE_MAX, start = 0;
  for (size_t offset = 0; offset < ARENA_BYTES; offset++) {
    bool is_occupied = false;
    for (int step = lifetime.first; step <= lifetime.last; step++)
      is_occupied |= occupied[step][offset];
    if (!is_occupied) continue;
    if (offset - start >= bytes && offset - start < best_size)
      best_size = offset - start, best_offset = start;
    start = offset + 1;
  }
  return best_size == SIZE_MAX ? start : best_offset;
}

TEST(test_occupancy_random_lifetimes_allocates_best_fit) {
  for (uint64_t iteration = 0, seed = 0; iteration < 100; iteration++) {
    weft_graph *graph = graph_create("allocations", nullptr);
    int step_count = 1 + generate_random_int(&seed, MAX_STEPS);
    occupancy *allocations = occupancy_create(graph, step_count);
    bool occupied[MAX_STEPS][ARENA_BYTES] = {};
    for (int i = 0; i < ALLOCATION_COUNT; i++) {
      weft_lifetime lifetime = {generate_random_int(&seed, step_count)};
      lifetime.last =
          lifetime.first +
          generate_random_int(&seed, 1 + generate_random_int(&seed, step_count - lifetime.first));
      size_t bytes = 1 + generate_random_int(&seed, MAX_ALLOCATION_BYTES),
             offset = occupancy_allocate(allocations, lifetime, bytes);
      assert_int_equal(offset, find_best_fit(occupied, lifetime, bytes));
      for (int step = lifetime.first; step <= lifetime.last; step++)
        memset(&occupied[step][offset], true, bytes);
    }
    graph_destroy(graph);
  }
}

static size_t get_arena_bytes(const char *network, int64_t batch) {
  fixture_options options = {{.train = &(weft_train_options){}}, .threads = 2};
  fixture run = fixture_open_file(format_text("graphs/%s_train.yaml", network), &options);
  assert_ok(weft_session_set_dim(run.session, "batch", batch));
  json_t *plan = fixture_get_plan(&run);
  json_int_t bytes = json_integer_value(json_object_get(plan, "arena_bytes"));
  json_decref(plan);
  fixture_close(&run);
  assert_true(bytes > 0);
  return (size_t)bytes;
}

TEST(test_train_arena_resnet50_is_smaller_than_convolution_outputs) {
  enum { CONV_OUTPUT_FLOATS_PER_IMAGE = 11113984 };
  assert_true(get_arena_bytes("resnet50", 16) < sizeof(float[16][CONV_OUTPUT_FLOATS_PER_IMAGE]));
}

TEST(test_train_arena_alexnet_is_smaller_than_largest_weight) {
  assert_true(get_arena_bytes("alexnet", 8) < sizeof(float[4096][9216]));
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_occupancy_random_lifetimes_allocates_best_fit),
      cmocka_unit_test(test_train_arena_resnet50_is_smaller_than_convolution_outputs),
      cmocka_unit_test(test_train_arena_alexnet_is_smaller_than_largest_weight),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
