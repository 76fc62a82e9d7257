// tools/cli/ranks.c, compiled without MPI, under the launchers' environment variables.
#include <stdlib.h>

#include "tests/support/testing.h"
#include "tools/cli/ranks.h"

bool print_diagnostic(const char *, ...) { return false; }

TEST(test_ranks_initialize_without_mpi_accepts_only_one_rank) {
  static const struct {
    char *variables[2];
    bool is_accepted;
  } cases[] = {
      {{"SLURM_STEP_NUM_TASKS=4"}, true},
      {{"PMI_SIZE=1"}, true},
      {{"OMPI_COMM_WORLD_SIZE=1", "PMIX_RANK=0"}, true},
      {{"PMIX_RANK=0", "SLURM_STEP_NUM_TASKS=1"}, true},
      {{"PMIX_RANK=0"}, true},
      {{"PMI_SIZE=2"}, false},
      {{"OMPI_COMM_WORLD_SIZE=2", "PMIX_RANK=0"}, false},
      {{"PMIX_RANK=0", "SLURM_STEP_NUM_TASKS=2"}, false},
      {{"PMIX_RANK=1"}, false},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    clearenv();
    for (int k = 0; k < 2 && cases[i].variables[k]; k++) putenv(cases[i].variables[k]);
    ranks launched;
    assert_int_equal(ranks_initialize(&launched), cases[i].is_accepted);
    assert_int_equal(launched.count, 1);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_ranks_initialize_without_mpi_accepts_only_one_rank),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
