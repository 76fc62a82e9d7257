// Reads the process's CPU limits, and assigns CPUs, threads and cache sizes to the pools.
#include "runtime/threading/topology.h"

#include <omp.h>

#include "runtime/support/cgroup.h"
#include "runtime/support/integer_math.h"
#include "runtime/support/thread_context.h"

static void free_bitmap(void *bitmap) { hwloc_bitmap_free(bitmap); }

static hwloc_bitmap_t copy_bitmap(arena *memory, hwloc_const_bitmap_t original) {
  hwloc_bitmap_t bitmap = hwloc_bitmap_dup(original);
  if (!bitmap) {
    (void)fail_no_memory();
    throw_error();
  }
  arena_defer(memory, free_bitmap, bitmap);
  return bitmap;
}

static int count_objects(hwloc_topology_t topology, hwloc_const_bitmap_t cpus,
                         hwloc_obj_type_t type) {
  int count = 0;
  for (hwloc_obj_t object = nullptr;
       (object = hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, type, object));)
    count++;
  return count;
}

// Counts physical cores: two threads on one core compete for its FMA units, and gain nothing.
static int count_cores(hwloc_topology_t topology, hwloc_const_bitmap_t cpus) {
  int cores = count_objects(topology, cpus, HWLOC_OBJ_CORE);
  return cores ? cores : hwloc_bitmap_weight(cpus);
}

// Returns the first cache of `level` that serves `cpus`, or nullptr if its size is unknown.
static hwloc_obj_t find_cache(hwloc_topology_t topology, hwloc_const_bitmap_t cpus,
                              hwloc_obj_type_t level) {
  hwloc_obj_t cache = hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, level, nullptr);
  return cache && cache->attr->cache.size ? cache : nullptr;
}

// A cache is divided among the cores in `cpus` that share it.
static int64_t get_cache_bytes_per_core(arena *memory, hwloc_topology_t topology,
                                        hwloc_const_bitmap_t cpus, hwloc_obj_type_t level,
                                        int64_t default_bytes) {
  hwloc_obj_t cache = find_cache(topology, cpus, level);
  if (!cache) return default_bytes;
  hwloc_bitmap_t sharing_cpus = copy_bitmap(memory, cpus);
  hwloc_bitmap_and(sharing_cpus, sharing_cpus, cache->cpuset);
  return (int64_t)cache->attr->cache.size / count_cores(topology, sharing_cpus);
}

static pool_placement place_pool(arena *memory, hwloc_topology_t topology, int numa_node,
                                 hwloc_bitmap_t cpus) {
  hwloc_obj_t l3 = find_cache(topology, cpus, HWLOC_OBJ_L3CACHE);
  weft_machine machine = {
      .threads = count_cores(topology, cpus),
      .l1_bytes = get_cache_bytes_per_core(memory, topology, cpus, HWLOC_OBJ_L1CACHE, 32 << 10),
      .l2_bytes = get_cache_bytes_per_core(memory, topology, cpus, HWLOC_OBJ_L2CACHE, 512 << 10),
      .l3_bytes = l3 ? (int64_t)l3->attr->cache.size : 8 << 20};
  return (pool_placement){numa_node, cpus, machine};
}

// Divides the L3 caches among the pools, if there are more pools than caches. A pool that spans
// several gets the size of one, because each holds its own copy of the weights in use.
static void divide_l3_caches(arena *memory, hwloc_topology_t topology, pool_placement *pools,
                             int pool_count) {
  hwloc_bitmap_t cpus = copy_bitmap(memory, pools[0].cpus);
  for (int i = 1; i < pool_count; i++) hwloc_bitmap_or(cpus, cpus, pools[i].cpus);
  int cache_count = count_objects(topology, cpus, HWLOC_OBJ_L3CACHE);
  if (!cache_count) cache_count = (int)max64(count_objects(topology, cpus, HWLOC_OBJ_PACKAGE), 1);
  for (int i = 0; cache_count < pool_count && i < pool_count; i++)
    pools[i].machine.l3_bytes = pools[i].machine.l3_bytes * cache_count / pool_count;
}

// Fills each NUMA node before the next, and distributes threads beyond the core count evenly.
// Returns the number of pools that get threads.
static int distribute_threads(pool_placement *pools, int pool_count, int thread_count) {
  int used_pool_count = 0;
  for (; used_pool_count < pool_count && thread_count > 0; used_pool_count++) {
    pools[used_pool_count].machine.threads =
        (int)min64(pools[used_pool_count].machine.threads, thread_count);
    thread_count -= pools[used_pool_count].machine.threads;
  }
  for (int i = 0; i < thread_count; i++) pools[i % pool_count].machine.threads++;
  return used_pool_count;
}

static int compare_by_threads_descending(const void *a, const void *b) {
  const pool_placement *x = a, *y = b;
  return x->machine.threads != y->machine.threads ? y->machine.threads - x->machine.threads
                                                  : x->numa_node - y->numa_node;
}

// Returns partition `index` of the cores in `cpus`. With more partitions than cores, some
// partitions share a core.
static hwloc_bitmap_t partition_cores(arena *memory, hwloc_topology_t topology,
                                      hwloc_const_bitmap_t cpus, int index, int partition_count) {
  hwloc_bitmap_t partition_cpus = copy_bitmap(memory, cpus);
  range core_range = split_range(count_cores(topology, cpus), index, partition_count);
  hwloc_obj_t core = nullptr;
  for (int core_index = 0;
       (core = hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, HWLOC_OBJ_CORE, core));
       core_index++)
    if (core_index < core_range.begin || core_index >= max64(core_range.end, core_range.begin + 1))
      hwloc_bitmap_andnot(partition_cpus, partition_cpus, core->cpuset);
  return partition_cpus;
}

// Assigns each stream to the NUMA node where it gets the most threads. All streams get the minimum
// of those counts, so that a result does not depend on which stream computes it.
static pool_placement *divide_into_streams(arena *memory, hwloc_topology_t topology,
                                           const pool_placement *nodes, int node_count,
                                           int stream_count) {
  int *stream_counts = arena_allocate(memory, node_count, sizeof *stream_counts),
      threads_per_stream = 1;
  for (int stream = 0; stream < stream_count; stream++) {
    int best = 0;
    for (int i = 1; i < node_count; i++)
      if (nodes[i].machine.threads * (stream_counts[best] + 1) >
          nodes[best].machine.threads * (stream_counts[i] + 1))
        best = i;
    threads_per_stream = (int)max64(nodes[best].machine.threads / ++stream_counts[best], 1);
  }
  pool_placement *pools = arena_allocate(memory, stream_count, sizeof *pools), *next = pools;
  for (int i = 0; i < node_count; i++) {
    for (int stream = 0; stream < stream_counts[i]; stream++, next++) {
      *next = nodes[i];
      next->cpus = partition_cores(memory, topology, nodes[i].cpus, stream, stream_counts[i]);
      next->machine.threads = threads_per_stream;
    }
  }
  return pools;
}

pool_placement *place_pools(arena *memory, hwloc_topology_t topology, cpu_limits limits,
                            int *out_count) {
  pool_placement *pools = nullptr;
  int pool_count = 0, core_count = 0;
  hwloc_bitmap_t unassigned_cpus = copy_bitmap(memory, limits.cpus);
  for (hwloc_obj_t node = nullptr;
       (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node));) {
    // A node may have no CPUs, or share them with another, as with HBM and CXL.
    hwloc_bitmap_t cpus = copy_bitmap(memory, node->cpuset);
    hwloc_bitmap_and(cpus, cpus, unassigned_cpus);
    hwloc_bitmap_andnot(unassigned_cpus, unassigned_cpus, cpus);
    if (hwloc_bitmap_iszero(cpus)) continue;
    ARENA_PUSH(memory, pools, pool_count, place_pool(memory, topology, (int)node->os_index, cpus));
    core_count += pools[pool_count - 1].machine.threads;
  }
  if (pool_count == 0) {
    // The process may use only memory that is on other nodes than its CPUs.
    ARENA_PUSH(memory, pools, pool_count, place_pool(memory, topology, 0, unassigned_cpus));
    core_count = (int)max64(pools[0].machine.threads, 1);
  }
  if (limits.cpu_quota) core_count = (int)min64(core_count, limits.cpu_quota);
  qsort(pools, pool_count, sizeof *pools, compare_by_threads_descending);
  pool_count = distribute_threads(pools, pool_count, limits.threads ? limits.threads : core_count);
  *out_count = limits.streams ? limits.streams : pool_count;
  if (limits.streams)
    pools = divide_into_streams(memory, topology, pools, pool_count, limits.streams);
  divide_l3_caches(memory, topology, pools, *out_count);
  return pools;
}

static bool intersect_with_cpu_list(arena *memory, hwloc_bitmap_t cpus, const char *list) {
  hwloc_bitmap_t listed_cpus = copy_bitmap(memory, cpus);
  bool is_valid = !list[strspn(list, "0123456789,- ")];
  // Limit numbers to five digits, because hwloc grows the bitmap to any index.
  for (const char *cursor = list; is_valid && *cursor; cursor++)
    is_valid = strspn(cursor, "0123456789") < 6;
  if (!is_valid || *list == '-' || strstr(list, "--") || strstr(list, ",-") || strstr(list, " -") ||
      hwloc_bitmap_list_sscanf(listed_cpus, list) != 0)
    return fail(WEFT_INVALID, "'%s' is not a list of CPUs, such as 0-7,16", list);
  hwloc_bitmap_and(cpus, cpus, listed_cpus);
  return !hwloc_bitmap_iszero(cpus) ||
         fail(WEFT_INVALID, "the process may use none of the CPUs %s", list);
}

bool read_process_cpu_limits(arena *memory, hwloc_topology_t topology, const char *cpu_list,
                             cpu_limits *out_limits) {
  hwloc_const_bitmap_t all_cpus = hwloc_topology_get_topology_cpuset(topology);
  hwloc_bitmap_t cpus = copy_bitmap(memory, all_cpus);
  hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_PROCESS);
  // Under OMP_PROC_BIND, OpenMP has pinned the main thread to the first of the process's places.
  for (int place = 0; place < omp_get_num_places(); place++) {
    int count = omp_get_place_num_procs(place), *ids = arena_allocate(memory, count, sizeof *ids);
    omp_get_place_proc_ids(place, ids);
    for (int i = 0; i < count; i++) hwloc_bitmap_set(cpus, ids[i]);
  }
  hwloc_bitmap_and(cpus, cpus, all_cpus);
  if (hwloc_bitmap_iszero(cpus)) hwloc_bitmap_copy(cpus, all_cpus);
  *out_limits = (cpu_limits){cpus, cgroup_read_cpu_quota(CGROUP_ROOT, CGROUP_MEMBERSHIP)};
  return !cpu_list || intersect_with_cpu_list(memory, cpus, cpu_list);
}
