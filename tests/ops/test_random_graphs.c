// Compares random graphs, planned with random options, against the reference.
#include <stdlib.h>
#include <string.h>

#include "ops/table.h"
#include "tests/ops/random_graph.h"
#include "tests/support/random.h"

static long graph_count = 120, first_seed, seed;

static fixture_options generate_options(uint64_t *state, weft_layout_strategy layout) {
  static const char *const isas[] = {nullptr, nullptr, "avx2", "generic"};
  static const char *const passes[] = {"none", "fuse", "fold,workspace", "workspace,fuse,fold"};
  int family_count = 0;
  while (kernel_families[++family_count]) continue;
  fixture_options options = {{.layout = layout}, .threads = 1 + generate_random_int(state, 3)};
  options.isa = isas[generate_random_int(state, 4)];
  if (generate_random_int(state, 3))
    options.model.prefer_kernel = kernel_families[generate_random_int(state, family_count)];
  if (!generate_random_int(state, 4)) options.model.passes = passes[generate_random_int(state, 4)];
  return options;
}

TEST(test_random_graph_any_options_matches_reference) {
  int compared_count = 0, skipped_count = 0, use_counts[16] = {};
  for (seed = first_seed; seed < first_seed + graph_count; seed++) {
    bool is_trainable;
    test_case *graph = random_graph(seed, &is_trainable);
    graph->tolerates_rounding = true;
    uint64_t random_state = ~(uint64_t)seed;
    test_case_check_with_options(graph, (fixture_options){.threads = 2, .two_pools = seed % 2});
    if (is_trainable) test_case_check_step(graph, generate_options(&random_state, seed % 3));
    for (weft_layout_strategy layout = 0; layout <= WEFT_LAYOUT_BLOCKED; layout++) {
      test_case_check_with_options(graph, generate_options(&random_state, layout));
      for (int i = 0; kernel_families[i]; i++)
        use_counts[i] += strstr(graph->plan, kernel_families[i]) != nullptr;
    }
    compared_count += graph->compared_count;
    skipped_count += graph->tolerated_count;
    test_case_destroy(graph);
  }
  // Some outputs are only rounding error, such as the gradient of a bias that a batch norm cancels.
  print_message("%d of %d outputs were too sensitive to rounding to compare\n", skipped_count,
                compared_count);
  assert_true(skipped_count <= 20 + compared_count / 100);
  for (int i = 0; kernel_families[i]; i++) {
    print_message("%d plans used %s\n", use_counts[i], kernel_families[i]);
    assert_true(use_counts[i] > 0 || graph_count < 100);
  }
}

int main(int count, char **arguments) {
  if (count > 1) graph_count = strtol(arguments[1], nullptr, 10);
  if (count > 2) first_seed = strtol(arguments[2], nullptr, 10);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_random_graph_any_options_matches_reference)};
  int failed = cmocka_run_group_tests(tests, nullptr, nullptr);
  if (failed) print_error("the last seed was %ld\n", seed);
  return failed;
}
