// Resource limits of a process's control groups, version 1 or 2. Each is the minimum over the
// group and its ancestors. `root` is the directory of the cgroup mounts, and `membership` a file in
// the format of /proc/self/cgroup.
#pragma once

#include <stdint.h>

#define CGROUP_ROOT "/sys/fs/cgroup"
#define CGROUP_MEMBERSHIP "/proc/self/cgroup"

// Returns the quota in CPUs, rounded up, or 0 for no limit.
int cgroup_read_cpu_quota(const char *root, const char *membership);
// Returns the limit in bytes, including the part of the machine's `swap_bytes` that the group may
// use, or 0 for no limit.
int64_t cgroup_read_memory_limit(const char *root, const char *membership, int64_t swap_bytes);
