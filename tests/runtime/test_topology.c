// Tests pool placement on synthetic topologies, and the options of the runtime.
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/support/integer_math.h"
#include "tests/runtime/fixtures.h"

typedef struct {
  arena memory;
  hwloc_topology_t topology;
  hwloc_bitmap_t mask;
  pool_placement *pools;
  int count;
} placement_result;

// A nullptr `mask` selects all CPUs. Release the result with destroy_placement.
static placement_result compute_placement(const char *description, const char *mask,
                                          cpu_limits limits) {
  placement_result self = {};
  assert_int_equal(hwloc_topology_init(&self.topology), 0);
  assert_int_equal(hwloc_topology_set_synthetic(self.topology, description), 0);
  assert_int_equal(hwloc_topology_load(self.topology), 0);
  limits.cpus = self.mask = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(self.topology));
  if (mask) assert_int_equal(hwloc_bitmap_list_sscanf(self.mask, mask), 0);
  self.pools = place_pools(&self.memory, self.topology, limits, &self.count);
  return self;
}

static void destroy_placement(placement_result *self) {
  arena_deinit(&self->memory);
  hwloc_bitmap_free(self->mask);
  hwloc_topology_destroy(self->topology);
}

// `expected` lists each pool as "node:threads@CPUs". Releases `self`.
static void assert_pools(placement_result self, const char *expected) {
  const char *text = "";
  for (const pool_placement *pool = self.pools; pool < self.pools + self.count; pool++) {
    char cpus[256];
    hwloc_bitmap_list_snprintf(cpus, sizeof cpus, pool->cpus);
    text = format_text("%s %d:%d@%s", text, pool->numa_node, pool->machine.threads, cpus);
  }
  destroy_placement(&self);
  assert_string_equal(text + 1, expected);
}

#define TWO_SOCKETS "pack:2 numa:1 core:4 pu:2"

TEST(test_place_pools_default_returns_one_thread_per_core) {
  assert_pools(compute_placement(TWO_SOCKETS, nullptr, (cpu_limits){}), "0:4@0-7 1:4@8-15");
  assert_pools(compute_placement("numa:1 pu:3", nullptr, (cpu_limits){}), "0:3@0-2");
}

TEST(test_place_pools_affinity_mask_restricts_cpus) {
  assert_pools(compute_placement(TWO_SOCKETS, "8-11", (cpu_limits){}), "1:2@8-11");
  assert_pools(compute_placement(TWO_SOCKETS, "1,8,10,12", (cpu_limits){}), "1:3@8,10,12 0:1@1");
}

TEST(test_place_pools_thread_limit_fills_first_node_first) {
  assert_pools(compute_placement(TWO_SOCKETS, nullptr, (cpu_limits){.cpu_quota = 3}), "0:3@0-7");
  assert_pools(compute_placement(TWO_SOCKETS, nullptr, (cpu_limits){.cpu_quota = 99}),
               "0:4@0-7 1:4@8-15");
  assert_pools(compute_placement(TWO_SOCKETS, nullptr, (cpu_limits){.threads = 6}),
               "0:4@0-7 1:2@8-15");
  assert_pools(compute_placement(TWO_SOCKETS, nullptr, (cpu_limits){.cpu_quota = 1, .threads = 16}),
               "0:8@0-7 1:8@8-15");
}

TEST(test_place_pools_streams_partition_nodes) {
  assert_pools(compute_placement(TWO_SOCKETS, nullptr, (cpu_limits){.streams = 4}),
               "0:2@0-3 0:2@4-7 1:2@8-11 1:2@12-15");
  assert_pools(compute_placement(TWO_SOCKETS, nullptr, (cpu_limits){.streams = 3}),
               "0:2@0-3 0:2@4-7 1:2@8-15");
  assert_pools(compute_placement(TWO_SOCKETS, "0-3", (cpu_limits){.streams = 3}),
               "0:1@0-1 0:1@0-1 0:1@2-3");
  assert_pools(compute_placement(TWO_SOCKETS, nullptr, (cpu_limits){.cpu_quota = 2, .streams = 2}),
               "0:1@0-3 0:1@4-7");
}

TEST(test_place_pools_overlapping_or_empty_node_gets_no_pool) {
  assert_pools(compute_placement("pack:2 [numa] [numa] core:2 pu:1", nullptr, (cpu_limits){}),
               "0:2@0-1 2:2@2-3");
  // A machine-wide NUMA node, as with CXL, in addition to each socket's node.
  assert_pools(compute_placement("[numa] pack:2 [numa] core:2 pu:1", nullptr, (cpu_limits){}),
               "0:2@0-1 1:2@2-3");

  placement_result self = compute_placement(TWO_SOCKETS, "8-15", (cpu_limits){});
  assert_int_equal(hwloc_topology_restrict(self.topology, self.mask, 0), 0);
  assert_true(hwloc_bitmap_iszero(hwloc_get_numanode_obj_by_os_index(self.topology, 0)->cpuset));
  self.pools = place_pools(&self.memory, self.topology, (cpu_limits){self.mask}, &self.count);
  assert_pools(self, "1:4@8-15");
}

TEST(test_place_pools_known_caches_returns_their_sizes) {
  placement_result self =
      compute_placement("numa:1 l3:1(size=32MiB) l2:4(size=1MiB) l1:1(size=48KiB) core:1 pu:1",
                        nullptr, (cpu_limits){.streams = 2});
  assert_int_equal(self.pools[1].machine.l1_bytes, 48 << 10);
  assert_int_equal(self.pools[1].machine.l2_bytes, 1 << 20);
  assert_int_equal(self.pools[1].machine.l3_bytes, 16 << 20);
  destroy_placement(&self);
}

// Asserts each pool's L2 and L3 sizes, in KiB and MiB, and releases `self`.
static void assert_cache_sizes(placement_result self, int64_t l2_kib, int64_t l3_mib) {
  for (int i = 0; i < self.count; i++) {
    assert_int_equal(self.pools[i].machine.l2_bytes, l2_kib << 10);
    assert_int_equal(self.pools[i].machine.l3_bytes, l3_mib << 20);
  }
  destroy_placement(&self);
}

TEST(test_place_pools_shared_l2_returns_size_per_core) {
  const char *clusters = "numa:1 l3:1(size=32MiB) l2:2(size=2MiB) core:4 pu:2";
  assert_cache_sizes(compute_placement(clusters, nullptr, (cpu_limits){}), 512, 32);
  assert_cache_sizes(compute_placement(clusters, nullptr, (cpu_limits){.streams = 8}), 512, 4);
  assert_cache_sizes(compute_placement(clusters, "0-3", (cpu_limits){}), 1024, 32);
}

TEST(test_place_pools_several_l3_caches_returns_size_per_stream) {
  const char *chiplets = "numa:1 l3:8(size=32MiB) l2:4(size=1MiB) core:1 pu:2";
  assert_cache_sizes(compute_placement(chiplets, nullptr, (cpu_limits){}), 1024, 32);
  assert_cache_sizes(compute_placement(chiplets, nullptr, (cpu_limits){.streams = 2}), 1024, 32);
  assert_cache_sizes(compute_placement(chiplets, nullptr, (cpu_limits){.streams = 8}), 1024, 32);
  assert_cache_sizes(compute_placement(chiplets, nullptr, (cpu_limits){.streams = 16}), 1024, 16);
  assert_cache_sizes(compute_placement(chiplets, "0-15", (cpu_limits){.streams = 8}), 1024, 8);
  const char *sub_numa = "l3:1(size=32MiB) group:2 [numa] l2:4(size=1MiB) core:1 pu:1";
  assert_cache_sizes(compute_placement(sub_numa, nullptr, (cpu_limits){.streams = 4}), 1024, 8);
}

static void check_placement_invariants(int node_count, int cores_per_node, int first_core,
                                       int core_count, cpu_limits limits) {
  const char *mask = format_text("%d-%d", 2 * first_core, 2 * (first_core + core_count) - 1);
  placement_result self = compute_placement(
      format_text("pack:%d numa:1 core:%d pu:2", node_count, cores_per_node), mask, limits);
  int budget = (int)min64(core_count, limits.cpu_quota ? limits.cpu_quota : core_count);
  int threads = 0;
  for (const pool_placement *pool = self.pools; pool < self.pools + self.count; pool++) {
    hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(self.topology, pool->numa_node);
    assert_true(hwloc_bitmap_isincluded(pool->cpus, node->cpuset));
    assert_true(hwloc_bitmap_isincluded(pool->cpus, self.mask));
    assert_true(pool->machine.threads >= 1 && pool->machine.threads <= self.pools->machine.threads);
    assert_true(2 * pool->machine.threads <= hwloc_bitmap_weight(pool->cpus));
    assert_true(!limits.streams || pool->machine.threads == self.pools->machine.threads);
    for (const pool_placement *other = self.pools; other < pool && limits.streams <= budget;
         other++)
      assert_false(hwloc_bitmap_intersects(pool->cpus, other->cpus));
    threads += pool->machine.threads;
  }
  assert_true(limits.streams ? self.count == limits.streams : threads == budget);
  assert_true(threads <= max64(budget, limits.streams));
  destroy_placement(&self);
}

TEST(test_place_pools_up_to_512_cpus_satisfies_invariants) {
  check_placement_invariants(8, 32, 0, 256, (cpu_limits){});
  check_placement_invariants(8, 32, 0, 256, (cpu_limits){.streams = 256});
  unsigned seed = 1;
  for (int iteration = 0; iteration < 240; iteration++) {
    int node_count = 1 + iteration % 8, cores_per_node = 1 + rand_r(&seed) % 32,
        total_cores = node_count * cores_per_node;
    int first = rand_r(&seed) % total_cores, count = 1 + rand_r(&seed) % (total_cores - first);
    check_placement_invariants(
        node_count, cores_per_node, first, count,
        (cpu_limits){.cpu_quota = iteration % 3 ? 0 : 1 + rand_r(&seed) % total_cores,
                     .streams = iteration % 5 < 2 ? 0 : 1 + rand_r(&seed) % 12});
  }
}

TEST(test_runtime_create_cpu_list_restricts_pools) {
  weft_runtime *runtime =
      create_runtime(TWO_SOCKETS, (weft_runtime_options){3, .cpus = "0-3,14,900"});
  weft_runtime_info info = weft_runtime_describe(runtime);
  assert_int_equal(info.pool_count, 2);
  assert_string_equal(info.pools[0].cpus, "0-3");
  assert_string_equal(info.pools[1].cpus, "14");
  weft_runtime_destroy(runtime);
}

TEST(test_runtime_create_invalid_options_returns_error) {
  const struct {
    weft_runtime_options options;
    const char *message;
  } cases[] = {{{.cpus = "900"}, "none of the CPUs"},     {{.cpus = ""}, "none of the CPUs"},
               {{.cpus = "all"}, "not a list of CPUs"},   {{.cpus = "-1"}, "not a list of CPUs"},
               {{.cpus = "0-99999999999"}, "not a list"}, {{.threads = -1}, "from 1 to 1024"},
               {{2, .streams = 3}, "exceed threads = 2"}, {{.queue_limit = -1}, "negative"}};
  set_synthetic_topology(TWO_SOCKETS);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    weft_runtime *runtime;
    assert_int_equal(weft_runtime_create(&cases[i].options, &runtime), WEFT_INVALID);
    assert_contains(weft_last_error(), cases[i].message);
    assert_null(runtime);
  }
  set_synthetic_topology(nullptr);
}

// Creates a runtime with WEFT_MAX_ISA set to `name`, and restores the variable.
static weft_status create_capped_runtime(const char *name, weft_runtime **out_runtime) {
  const char *previous = getenv("WEFT_MAX_ISA");
  previous = format_text("%s", previous ? previous : "");
  assert_int_equal(setenv("WEFT_MAX_ISA", name, 1), 0);
  weft_status status = weft_runtime_create(&(weft_runtime_options){.threads = 1}, out_runtime);
  assert_int_equal(setenv("WEFT_MAX_ISA", previous, 1), 0);
  return status;
}

TEST(test_runtime_create_max_isa_limits_features) {
  for (int i = 0; i < KERNEL_BUILD_COUNT; i++) {
    weft_runtime *runtime;
    assert_ok(create_capped_runtime(KERNEL_BUILDS[i].name, &runtime));
    assert_string_equal(weft_runtime_describe(runtime).isa,
                        get_isa_name(detect_cpu_features() & KERNEL_BUILDS[i].required_features));
    weft_runtime_destroy(runtime);
  }
}

TEST(test_runtime_create_unknown_max_isa_returns_error) {
  weft_runtime *runtime;
  assert_int_equal(create_capped_runtime("sse2", &runtime), WEFT_INVALID);
  assert_contains(weft_last_error(), "avx512, avx2 or generic, not 'sse2'");
}

TEST(test_cli_two_pools_prints_placement_and_traces_each_pool) {
  const char *options = "--threads 2 --dim batch=512";
  set_synthetic_topology("pack:2 numa:1 core:1 pu:1");
  assert_contains(get_checked_output(run_shell("$WEFT plan graphs/digits.yaml %s", options)),
                  "split over 2 pools, as 256 + 256");
  const char *path = get_temporary_path("trace.json");
  get_checked_output(run_shell(
      "$WEFT bench graphs/digits.yaml --inference --seconds 0.01 --trace '%s' %s", path, options));
  json_t *trace = json_load_file(path, 0, nullptr), *event;
  int steps[3] = {};
  size_t index;
  json_array_foreach(trace, index, event) {
    if (json_object_get(event, "dur")) steps[json_integer_value(json_object_get(event, "tid"))]++;
  }
  json_decref(trace);
  assert_true(steps[0] == 0 && steps[1] > 0 && steps[1] == steps[2]);
  assert_contains(
      get_checked_output(run_shell("$WEFT bench graphs/digits.yaml --streams 2 --rate 500 "
                                   "--seconds 0.02 --json")),
      "runs_per_second");
  set_synthetic_topology(nullptr);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_place_pools_default_returns_one_thread_per_core),
      cmocka_unit_test(test_place_pools_affinity_mask_restricts_cpus),
      cmocka_unit_test(test_place_pools_thread_limit_fills_first_node_first),
      cmocka_unit_test(test_place_pools_streams_partition_nodes),
      cmocka_unit_test(test_place_pools_overlapping_or_empty_node_gets_no_pool),
      cmocka_unit_test(test_place_pools_known_caches_returns_their_sizes),
      cmocka_unit_test(test_place_pools_shared_l2_returns_size_per_core),
      cmocka_unit_test(test_place_pools_several_l3_caches_returns_size_per_stream),
      cmocka_unit_test(test_place_pools_up_to_512_cpus_satisfies_invariants),
      cmocka_unit_test(test_runtime_create_cpu_list_restricts_pools),
      cmocka_unit_test(test_runtime_create_invalid_options_returns_error),
      cmocka_unit_test(test_runtime_create_max_isa_limits_features),
      cmocka_unit_test(test_runtime_create_unknown_max_isa_returns_error),
      cmocka_unit_test(test_cli_two_pools_prints_placement_and_traces_each_pool),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
