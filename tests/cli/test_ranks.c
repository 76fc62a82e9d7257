// `weft train` under mpirun.
#include <stdlib.h>

#include "tests/cli/training.h"

// 1,437 samples leave a last batch of 1, so one rank's shard is empty. Both runs use one kernel:
// blank pixels tie in the max pool, so different rounding would change the argmax indices.
TEST(test_train_two_ranks_match_single_process_weights) {
  const char *command =
      "$WEFT train graphs/digits.yaml --dim batch=359 --threads 1 --from-init --epochs 2 "
      "--prefer-kernel direct "
      "--data graphs/digits_training.safetensors --validation graphs/digits_held_out.safetensors";
  const char *paths[] = {get_temporary_path("one.safetensors"),
                         get_temporary_path("two.safetensors")};
  get_checked_output(run_shell("%s --save %s", command, paths[0]));
  assert_contains(get_checked_output(run_shell("mpirun -n 2 %s --save %s", command, paths[1])),
                  "accuracy");

  weft_file *single_rank_file = nullptr, *two_rank_file = nullptr;
  assert_ok(weft_file_open(paths[0], &single_rank_file));
  assert_ok(weft_file_open(paths[1], &two_rank_file));
  static const char *const names[] = {"filter1", "bias1", "filter2", "bias2", "dense", "bias3"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    static double expected[5120];
    weft_tensor single_rank_tensor, two_rank_tensor;
    assert_ok(weft_file_read(single_rank_file, names[i], &single_rank_tensor));
    assert_ok(weft_file_read(two_rank_file, names[i], &two_rank_tensor));
    int64_t count = weft_shape_count(&single_rank_tensor.shape);
    for (int64_t k = 0; k < count; k++) expected[k] = ((const float *)single_rank_tensor.data)[k];
    assert_floats(two_rank_tensor, expected, count);
  }
  weft_file_close(single_rank_file);
  weft_file_close(two_rank_file);
}

TEST(test_train_killed_rank_aborts_with_intact_checkpoint) {
  const char *saved = get_temporary_path("saved.safetensors"), *pid = get_temporary_path("pid");
  const char *launcher = write_temporary_text(
      "launch", format_text("echo $$ >%s$OMPI_COMM_WORLD_RANK$PMI_RANK; exec \"$@\"\n", pid));
  const char *command =
      format_text("mpirun -n 2 sh %s %s --dim batch=4 --epochs 1000 --save %s", launcher,
                  set_up_linear_regression("learning_rate: 0.01", 400), saved);
  assert_int_not_equal(
      run_and_interrupt(command, 150, format_text("kill -KILL $(cat %s1)", pid)).status, 0);
  double steps = read_saved_value(saved, "train/steps");
  assert_true(steps >= 100 && steps < 100000);
}

TEST(test_train_unbound_ranks_use_different_numa_nodes) {
  // Without HWLOC_THISSYSTEM, hwloc binds nothing, so this needs no real CPUs.
  shell_result result = run_shell(
      "mpirun -n 4 --bind-to none env HWLOC_SYNTHETIC='pack:2 numa:1 core:2 pu:1' %s --verbose "
      "--save %s",
      set_up_linear_regression("learning_rate: 0.01", 8),
      get_temporary_path("unbound.safetensors"));
  for (int cpu = 0; cpu < 4; cpu++)
    assert_exit(result, 0, format_text("pool 0: NUMA node %d, CPUs %d, threads 1", cpu / 2, cpu));
}

int main() {
  // Restrict Open MPI to this host, and allow running as root and oversubscribing cores.
  static const char *const settings[][2] = {
      {"OMPI_MCA_btl", "self,vader"},
      {"OMPI_MCA_oob_tcp_if_include", "lo"},
      {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
      {"OMPI_MCA_mpi_yield_when_idle", "1"},
      {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
      {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
      {"ASAN_OPTIONS", "detect_leaks=0"},  // Open MPI leaks memory
  };
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
    setenv(settings[i][0], settings[i][1], 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_train_two_ranks_match_single_process_weights),
      cmocka_unit_test(test_train_killed_rank_aborts_with_intact_checkpoint),
      cmocka_unit_test(test_train_unbound_ranks_use_different_numa_nodes),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
