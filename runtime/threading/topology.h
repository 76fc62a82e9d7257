// Places the thread pools: by default one per NUMA node, on the CPUs that the process may use.
#pragma once

#include <hwloc.h>

#include "runtime/support/arena.h"
#include "runtime/support/machine.h"

typedef struct {
  int numa_node;
  hwloc_bitmap_t cpus;
  weft_machine machine;  // `isa` is not set by place_pools
} pool_placement;

typedef struct {
  hwloc_const_bitmap_t cpus;
  int cpu_quota;  // 0 for no quota
  int threads;    // as requested by the user; 0 for one per core
  int streams;    // 0 for one pool per NUMA node
} cpu_limits;

// Returns `*out_count` placements, at least one, in descending order of thread count and owned by
// `memory`. `topology` may be synthetic. Call it under `call_protected`.
pool_placement *place_pools(arena *memory, hwloc_topology_t topology, cpu_limits limits,
                            int *out_count);

// Sets `*out_limits` to the cgroup's CPU quota and the process's affinity mask, intersected with
// `cpu_list` unless that is nullptr. Fails if `cpu_list` is malformed or the intersection is empty.
// Call it under `call_protected`.
bool read_process_cpu_limits(arena *memory, hwloc_topology_t topology, const char *cpu_list,
                             cpu_limits *out_limits);
