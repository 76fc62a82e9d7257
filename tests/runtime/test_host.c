// Tests weft's effects on the host process: thread affinity, OpenMP and floating-point settings,
// idle CPU use, and fork.
#include <dirent.h>
#include <fenv.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/runtime/fixtures.h"

static const char *executable_path;
// The first and last CPUs of the initial affinity mask. They may be equal.
static int first_cpu, last_cpu;

static cpu_set_t make_cpu_set(int a, int b) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(a, &set);
  CPU_SET(b, &set);
  return set;
}

// Counts of all threads except the main thread.
typedef struct {
  int count, running_count;
  int first_cpu_count, last_cpu_count, both_cpus_count;  // by affinity mask
} thread_stats;

static thread_stats read_thread_stats() {
  thread_stats stats = {};
  cpu_set_t first = make_cpu_set(first_cpu, first_cpu), last = make_cpu_set(last_cpu, last_cpu),
            both = make_cpu_set(first_cpu, last_cpu), mask;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
    pid_t id = (pid_t)strtol(entry->d_name, nullptr, 10);
    if (id == 0 || id == getpid() || sched_getaffinity(id, sizeof mask, &mask) != 0) continue;
    char line[128] = "";
    FILE *file = fopen(format_text("/proc/self/task/%d/stat", id), "re");
    stats.running_count += file && fgets(line, sizeof line, file) && !strstr(line, ") S ");
    if (file) fclose(file);
    stats.count++;
    stats.first_cpu_count += CPU_EQUAL(&mask, &first);
    stats.last_cpu_count += CPU_EQUAL(&mask, &last);
    stats.both_cpus_count += CPU_EQUAL(&mask, &both);
  }
  if (tasks) closedir(tasks);
  return stats;
}

// A thread stays listed in /proc briefly after it has been joined.
static bool has_thread_count(void *count) { return read_thread_stats().count == *(int *)count; }

static bool is_every_thread_sleeping(void *) { return read_thread_stats().running_count == 0; }

static thread_stats wait_for_idle_threads(int count) {
  assert_true(wait_until(has_thread_count, &count));
  assert_true(wait_until(is_every_thread_sleeping, nullptr));
  return read_thread_stats();
}

// Runs small and large plans on oneDNN's and weft's kernels. Returns an output hash, or 0 on error.
static uint64_t run_workload(weft_runtime *runtime) {
  static const float pixels[2 * 96 * 96 * 4] = {0.1F, 1e-39F, 0.7F, 0.3F, 0.9F};
  uint64_t hash = INITIAL_HASH;
  for (int i = 0; hash && i < 4; i++) {
    weft_model_options options = make_model_options(small_graph);
    options.prefer_kernel = i < 2 ? "onednn" : nullptr;
    int64_t size = i % 2 ? 96 : 3;
    weft_tensor x = {"x", WEFT_FLOAT32, {4, {2, size, size, 4}}, pixels}, y;
    weft_model *model = nullptr;
    weft_session *session = nullptr;
    // A small plan runs on the calling thread only from its second run.
    bool ok = weft_model_load(runtime, "graph.yaml", &options, &model) == WEFT_OK &&
              weft_session_create(model, &session) == WEFT_OK &&
              weft_session_set_input(session, &x) == WEFT_OK &&
              weft_session_run(session) == WEFT_OK && weft_session_run(session) == WEFT_OK &&
              weft_session_output(session, "y", &y) == WEFT_OK;
    hash = ok ? hash_bytes(hash, y.data, get_tensor_bytes(&y.shape, y.dtype)) : 0;
    weft_session_destroy(session);
    weft_model_destroy(model);
  }
  return hash;
}

static uint64_t run_workload_on_new_runtime() {
  weft_runtime *runtime;
  if (weft_runtime_create(&(weft_runtime_options){2}, &runtime) != WEFT_OK) return 0;
  uint64_t hash = run_workload(runtime);
  weft_runtime_destroy(runtime);
  return hash;
}

// ---- Tests that also run under taskset, with each OpenMP variable ----

// Returns a failure message, or "". Runs on a new thread, which OpenMP has not yet pinned.
static void *run_with_custom_settings(void *expected_hash) {
  cpu_set_t before = make_cpu_set(first_cpu, last_cpu), after;
  sched_setaffinity(0, sizeof before, &before);
  omp_set_num_threads(5);
  omp_set_dynamic(1);
  fesetround(FE_UPWARD);
  uint64_t hash = run_workload_on_new_runtime();
  sched_getaffinity(0, sizeof after, &after);
  volatile float one = 1, denormal = 1e-39F;
  if (hash != *(uint64_t *)expected_hash) return "the results differ";
  if (!CPU_EQUAL(&before, &after)) return "the affinity changed";
  if (omp_get_max_threads() != 5 || !omp_get_dynamic()) return "OpenMP's settings changed";
  if (denormal * one == 0) return "denormals are flushed";
  return one + 1e-10F > 1 ? "" : "the rounding changed";
}

TEST(test_run_custom_thread_settings_are_preserved_and_ignored) {
  uint64_t hash = run_workload_on_new_runtime();
  assert_true(hash);
  pthread_t thread;
  void *failure_message = nullptr;
  assert_int_equal(pthread_create(&thread, nullptr, run_with_custom_settings, &hash), 0);
  pthread_join(thread, &failure_message);
  assert_string_equal(failure_message, "");
}

// Uses two real CPUs, which `levels` arranges as one or two NUMA nodes.
static thread_stats measure_thread_affinity(const char *levels, int threads, int expected_count) {
  setenv("HWLOC_THISSYSTEM", "1", 1);
  weft_runtime *runtime =
      create_runtime(format_text("%s pu:1(indexes=%d,%d)", levels, first_cpu, last_cpu),
                     (weft_runtime_options){threads});
  unsetenv("HWLOC_THISSYSTEM");
  assert_true(run_workload(runtime));
  thread_stats stats = wait_for_idle_threads(expected_count);
  weft_runtime_destroy(runtime);
  return stats;
}

TEST(test_pool_threads_two_cpus_are_bound_to_their_node) {
  if (first_cpu == last_cpu) skip();
  int team_size = omp_get_thread_limit() < 2 ? 1 : 2;
  thread_stats stats = measure_thread_affinity("pack:2 numa:1 core:1", 4, 2 * team_size);
  assert_true(stats.first_cpu_count == team_size && stats.last_cpu_count == team_size);
  assert_int_equal(measure_thread_affinity("numa:1 core:2", 2, team_size).both_cpus_count,
                   team_size);
}

// ---- Other tests ----

TEST(test_runtime_openmp_variables_set_behaves_the_same) {
  const char *settings[] = {"OMP_PROC_BIND=true", "OMP_PROC_BIND=master OMP_NUM_THREADS=1",
                            "OMP_NUM_THREADS=7,3 OMP_DYNAMIC=true", "OMP_THREAD_LIMIT=1",
                            "OMP_THREAD_LIMIT=2 OMP_MAX_ACTIVE_LEVELS=0"};
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
    get_checked_output(run_shell("%s taskset -c %d,%d '%s' %d %d", settings[i], first_cpu, last_cpu,
                                 executable_path, first_cpu, last_cpu));
  }
}

TEST(test_pool_threads_narrow_affinity_stay_within_mask) {
  cpu_set_t original, single_cpu = make_cpu_set(last_cpu, last_cpu);
  assert_int_equal(sched_getaffinity(0, sizeof original, &original), 0);
  wait_for_idle_threads(0);
  assert_int_equal(sched_setaffinity(0, sizeof single_cpu, &single_cpu), 0);
  weft_runtime *default_runtime = create_runtime(nullptr, (weft_runtime_options){}),
               *oversubscribed_runtime =
                   create_runtime(nullptr, (weft_runtime_options){3, .cpus = "0-1023"});
  assert_int_equal(sched_setaffinity(0, sizeof original, &original), 0);
  assert_true(run_workload(default_runtime) && run_workload(oversubscribed_runtime));
  assert_int_equal(wait_for_idle_threads(1 + 3).last_cpu_count, 1 + 3);
  weft_runtime_destroy(default_runtime);
  weft_runtime_destroy(oversubscribed_runtime);
}

TEST(test_runtime_cpu_binding_rejected_still_runs) {
  setenv("HWLOC_THISSYSTEM", "1", 1);
  weft_runtime *runtime =
      create_runtime("numa:1 core:2 pu:1(indexes=9000,9001)", (weft_runtime_options){2});
  unsetenv("HWLOC_THISSYSTEM");
  assert_true(run_workload(runtime));
  weft_runtime_destroy(runtime);
}

static double get_cpu_seconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double get_other_threads_cpu_seconds() {
  return get_cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - get_cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
}

// Measures CPU time, because wall time also advances while a thread waits on a loaded machine.
TEST(test_runtime_idle_stops_spinning_within_50_ms) {
  weft_runtime *runtime = create_runtime(nullptr, (weft_runtime_options){2});
  assert_true(run_workload(runtime));
  double seconds_after_workload = get_other_threads_cpu_seconds();
  wait_for_idle_threads(2);
  usleep(50000);
  assert_true(get_other_threads_cpu_seconds() - seconds_after_workload < 0.05);
  assert_int_equal(read_thread_stats().running_count, 0);
  weft_runtime_destroy(runtime);
}

TEST(test_runtime_destroy_after_use_leaves_no_threads) {
  weft_runtime *runtime = create_runtime(TWO_NODES, (weft_runtime_options){4});
  assert_true(run_workload(runtime));
  wait_for_idle_threads(4);
  weft_runtime_destroy(runtime);
  weft_runtime_destroy(
      create_runtime(TWO_NODES, (weft_runtime_options){4}));  // destroyed during startup
  wait_for_idle_threads(0);
}

static bool is_fork_error(weft_status status) {
  return status == WEFT_INVALID && strstr(weft_last_error(), "before fork()");
}

TEST(test_runtime_after_fork_returns_error_and_allows_new_runtime) {
  uint64_t hash = run_workload_on_new_runtime();
  weft_runtime *runtime = disable_small_plans(create_runtime(nullptr, (weft_runtime_options){2}));
  weft_model *model = load_model_from_text(runtime, small_graph), *other_model;
  weft_session *session = create_bound_session(model, make_small_input(1, 4, 1)), *other_session;
  assert_ok(weft_session_run(session));
  wait_for_idle_threads(2);
  pid_t child = fork();
  if (child == 0) {
    bool ok = is_fork_error(weft_session_run(session)) &&
              is_fork_error(weft_session_submit(session, nullptr, nullptr)) &&
              is_fork_error(weft_session_create(model, &other_session)) &&
              is_fork_error(weft_model_load(runtime, "graphs/digits.yaml", nullptr, &other_model));
    weft_session_destroy(session);
    weft_model_destroy(model);
    weft_runtime_destroy(runtime);
    _exit(ok && run_workload_on_new_runtime() == hash ? 0 : 1);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  assert_ok(weft_session_run(session));
  weft_session_destroy(session);
  weft_model_destroy(model);
  weft_runtime_destroy(runtime);
}

int main(int argument_count, char **arguments) {
  const struct CMUnitTest environment_tests[] = {
      cmocka_unit_test(test_run_custom_thread_settings_are_preserved_and_ignored),
      cmocka_unit_test(test_pool_threads_two_cpus_are_bound_to_their_node),
  };
  const struct CMUnitTest other_tests[] = {
      cmocka_unit_test(test_runtime_openmp_variables_set_behaves_the_same),
      cmocka_unit_test(test_pool_threads_narrow_affinity_stay_within_mask),
      cmocka_unit_test(test_runtime_cpu_binding_rejected_still_runs),
      cmocka_unit_test(test_runtime_idle_stops_spinning_within_50_ms),
      cmocka_unit_test(test_runtime_destroy_after_use_leaves_no_threads),
      cmocka_unit_test(test_runtime_after_fork_returns_error_and_allows_new_runtime),
  };
  if (argument_count == 3) {
    first_cpu = (int)strtol(arguments[1], nullptr, 10);
    last_cpu = (int)strtol(arguments[2], nullptr, 10);
    return cmocka_run_group_tests(environment_tests, nullptr, nullptr);
  }
  executable_path = arguments[0];
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return 1;
  while (!CPU_ISSET(first_cpu, &mask)) first_cpu++;
  for (last_cpu = CPU_SETSIZE - 1; !CPU_ISSET(last_cpu, &mask);) last_cpu--;
  return cmocka_run_group_tests(environment_tests, nullptr, nullptr) +
         cmocka_run_group_tests(other_tests, nullptr, nullptr);
}
