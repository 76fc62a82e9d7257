// Checks allocations against the container's memory limit.
#include "runtime/support/memory_limit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "runtime/support/cgroup.h"
#include "runtime/support/error.h"

// Reading the limit costs more than a smaller allocation does.
enum { MIN_CHECKED_BYTES = 1 << 20 };

// Returns SIZE_MAX for no limit. It is read for each check, because a container can be resized.
static size_t read_limit(size_t requested_bytes) {
  struct sysinfo system;
  if (requested_bytes < MIN_CHECKED_BYTES || sysinfo(&system) != 0) return SIZE_MAX;
  int64_t limit = cgroup_read_memory_limit(CGROUP_ROOT, CGROUP_MEMBERSHIP,
                                           (int64_t)(system.totalswap * system.mem_unit));
  return limit ? (size_t)limit : SIZE_MAX;
}

// File-backed pages are excluded, because Linux can reclaim them.
static size_t read_anonymous_bytes() {
  char line[128], *next = line;
  FILE *file = fopen("/proc/self/statm", "re");
  size_t page_counts[3] = {};  // mapped, resident, and resident and file-backed
  if (file && fgets(line, sizeof line, file))
    for (int i = 0; i < 3; i++) page_counts[i] = strtoull(next, &next, 10);
  if (file) fclose(file);
  return (page_counts[1] - page_counts[2]) * sysconf(_SC_PAGESIZE);
}

static size_t round_up_to_megabytes(size_t bytes) { return (bytes + (1 << 20) - 1) >> 20; }

bool memory_limit_check_total(size_t bytes, const char *purpose) {
  size_t limit = read_limit(bytes);
  return bytes <= limit ||
         fail(WEFT_NO_MEMORY,
              "out of memory: %s would take %zu MB, but the container's memory limit is %zu MB",
              purpose, round_up_to_megabytes(bytes), limit >> 20);
}

bool memory_limit_check_growth(size_t bytes, const char *purpose) {
  size_t limit = read_limit(bytes), used_bytes = limit == SIZE_MAX ? 0 : read_anonymous_bytes();
  return used_bytes + bytes <= limit ||
         fail(WEFT_NO_MEMORY,
              "out of memory: %s would take %zu MB, but the container's memory limit is %zu MB, "
              "and the process uses %zu MB",
              purpose, round_up_to_megabytes(bytes), limit >> 20,
              round_up_to_megabytes(used_bytes));
}
