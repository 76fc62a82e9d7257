// CPU quotas and memory limits, on mock cgroup files.
#include <stdlib.h>
#include <string.h>

#include "runtime/support/cgroup.h"
#include "tests/runtime/fixtures.h"

constexpr int64_t MIB = 1 << 20;

static const char *mock_root, *mock_membership;

// `script` runs in the empty mock root. There, `put FILE TEXT` also creates FILE's directory.
static void create_mock(const char *membership, const char *script) {
  mock_root = get_temporary_path("cgroup");
  mock_membership = write_temporary_text("membership", membership);
  get_checked_output(
      run_shell("put() { mkdir -p \"$(dirname \"$1\")\" && printf \"%%b\\n\" \"$2\" >\"$1\"; }; "
                "rm -rf '%s' && mkdir '%s' && cd '%s' && %s",
                mock_root, mock_root, mock_root, script));
}

// The linker's --wrap redirects the library's calls to the mock.
typeof(cgroup_read_memory_limit) read_real_limit __asm__("__real_cgroup_read_memory_limit");
typeof(cgroup_read_memory_limit) read_mock_limit __asm__("__wrap_cgroup_read_memory_limit");
int64_t read_mock_limit(const char *, const char *, int64_t) {
  return read_real_limit(mock_root, mock_membership, 0);
}

// ---- Reading the limits ----

static int read_quota(const char *membership, const char *script) {
  create_mock(membership, script);
  return cgroup_read_cpu_quota(mock_root, mock_membership);
}

static int read_v1_quota(const char *membership, const char *group_directory, int quota) {
  return read_quota(membership,
                    format_text("put %s/cpu.cfs_period_us 1000; put %s/cpu.cfs_quota_us %d",
                                group_directory, group_directory, quota));
}

TEST(test_cpu_quota_v2_returns_minimum_over_ancestors) {
  assert_int_equal(read_quota("0::/\n", "put cpu.max 'max 100000'"), 0);
  assert_int_equal(read_quota("0::/\n", "put cpu.max '150000 100000'"), 2);
  assert_int_equal(read_quota("0::/a/b\n", "put a/cpu.max '30 10'; put a/b/cpu.max '80 10'"), 3);
  assert_int_equal(read_quota("0::/the/hosts/path\n", "put cpu.max '400000 100000'"), 4);
  assert_int_equal(read_quota("nonsense\n", "true"), 0);
}

TEST(test_cpu_quota_v1_any_controller_order_returns_quota) {
  const char *names[] = {"cpu,cpuacct", "cpuacct,cpu"};
  for (int i = 0; i < 4; i++) {
    const char *membership = format_text("5:cpuset:/docker/1\n4:%s:/docker/1\n", names[i / 2]);
    assert_int_equal(read_v1_quota(membership, names[i % 2], 5000), 5);
    assert_int_equal(read_v1_quota(membership, names[i % 2], -1), 0);
  }
}

TEST(test_cpu_quota_v1_child_group_returns_its_quota) {
  const char *membership = "4:cpu:/docker/1/child\n";
  assert_int_equal(read_v1_quota(membership, "cpu/child", 3000), 3);
  assert_int_equal(read_v1_quota(membership, "cpu/docker/1/child", 3000), 3);
  assert_int_equal(read_v1_quota(membership, "cpu/sibling", 3000), 0);
  assert_int_equal(read_v1_quota("5:cpuset:/other\n4:cpu:/\n", "cpu/other", 3000), 0);
}

TEST(test_memory_limit_v1_and_v2_returns_minimum_over_ancestors) {
  const char *v1 = "4:memory:/docker/1/child\n0::/\n", *v2 = "0::/a/b\n";
  const struct {
    const char *membership, *script;
    int64_t swap_bytes, expected;
  } cases[] = {
      {v2, "put a/b/memory.max max", 100, 0},
      {v2, "put a/b/memory.max 5000", 0, 5000},
      {v2, "put a/b/memory.max max; put a/memory.max 7000; put memory.max 9000", 0, 7000},
      {v2, "put a/b/memory.max 5000; put a/b/memory.swap.max max", 100, 5100},
      {v2, "put a/b/memory.max 5000; put a/memory.swap.max 0", 100, 5000},
      {v1, "put memory/child/memory.limit_in_bytes 9223372036854771712", 100, 0},
      {v1, "put memory/child/memory.limit_in_bytes 5000", 0, 5000},
      {v1, "put memory/child/memory.limit_in_bytes 5000; put memory/memory.limit_in_bytes 4000", 0,
       4000},
      {v1, "put memory/memory.limit_in_bytes 5000; put memory/memory.memsw.limit_in_bytes 5050",
       100, 5050},
      {v1, "put memory/memory.stat 'cache 1\\nhierarchical_memory_limit 3000'", 0, 3000},
  };
  for (int i = 0; i < COUNT_OF(cases); i++) {
    create_mock(cases[i].membership, cases[i].script);
    assert_int_equal(read_real_limit(mock_root, mock_membership, cases[i].swap_bytes),
                     cases[i].expected);
  }
}

// ---- Enforcing the memory limit ----

static void set_memory_limit(int64_t megabytes) {
  create_mock("0::/\n", format_text("put memory.max %ld", megabytes * MIB));
}

// Each sample needs 64 MB of arena, and no sample can be split.
static const char large_arena_graph[] =
    "weft: 1\ninputs: {x: {shape: [batch, 4096, 1]}}\nconstants: {c: {shape: [4096]}}\n"
    "nodes: [{name: a, op: Mul, inputs: [x, c]}, {name: y, op: Sum, inputs: [a, [2]]}]\n"
    "outputs: [y]";

static void check_plan_exceeds_limit(const char *topology, int pool_count, int64_t limit_megabytes,
                                     const char *expected_message) {
  weft_runtime *runtime = create_runtime(topology, (weft_runtime_options){pool_count});
  weft_model *model = load_model_from_text(runtime, large_arena_graph);
  weft_session *session =
      create_bound_session(model, make_random_tensor("x", (weft_shape){3, {2, 4096, 1}}, 1));
  set_memory_limit(limit_megabytes);
  assert_ok(weft_session_memory(session, &(weft_memory){}));
  assert_int_equal(weft_session_run(session), WEFT_NO_MEMORY);
  assert_contains(weft_last_error(), expected_message);
  assert_contains(weft_last_error(), "node 'a'");
  set_memory_limit(4096);
  assert_ok(weft_session_run(session));
  weft_session_destroy(session);
  weft_model_destroy(model);
  weft_runtime_destroy(runtime);
}

TEST(test_run_plan_exceeds_limit_returns_both_sizes) {
  check_plan_exceeds_limit("numa:1 pu:1", 1, 60,
                           "the plan would take 65 MB, but the container's memory limit is 60 MB");
}

TEST(test_run_arenas_of_two_pools_exceed_limit_returns_both_sizes) {
  check_plan_exceeds_limit(
      "numa:2 pu:1", 2, 100,
      "the plan would take 129 MB, but the container's memory limit is 100 MB");
}

TEST(test_run_plan_plus_resident_memory_exceeds_limit_returns_error) {
  make_random_tensor("resident", (weft_shape){1, {8 * MIB}}, 1);
  check_plan_exceeds_limit("numa:1 pu:1", 1, 80, "limit is 80 MB, and the process uses ");
}

TEST(test_file_read_tensor_exceeds_limit_returns_error) {
  weft_tensor tensor = make_random_tensor("x", (weft_shape){1, {MIB}}, 1);
  weft_file *file = nullptr;
  assert_ok(weft_file_open(write_temporary_tensors("x.safetensors", &tensor, 1), &file));
  set_memory_limit(3);
  assert_int_equal(weft_file_read(file, "x", &tensor), WEFT_NO_MEMORY);
  assert_contains(weft_last_error(), "x.safetensors would take 4 MB, but the container's");
  weft_file_close(file);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_cpu_quota_v2_returns_minimum_over_ancestors),
      cmocka_unit_test(test_cpu_quota_v1_any_controller_order_returns_quota),
      cmocka_unit_test(test_cpu_quota_v1_child_group_returns_its_quota),
      cmocka_unit_test(test_memory_limit_v1_and_v2_returns_minimum_over_ancestors),
      cmocka_unit_test(test_run_plan_exceeds_limit_returns_both_sizes),
      cmocka_unit_test(test_run_arenas_of_two_pools_exceed_limit_returns_both_sizes),
      cmocka_unit_test(test_run_plan_plus_resident_memory_exceeds_limit_returns_error),
      cmocka_unit_test(test_file_read_tensor_exceeds_limit_returns_error),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
