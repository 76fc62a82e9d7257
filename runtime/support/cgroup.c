// Reads CPU and memory limits from the cgroup file system.
#include "runtime/support/cgroup.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/support/integer_math.h"

// Version 1 writes "no limit" as a value near INT64_MAX. The sum of two of these does not overflow.
constexpr int64_t UNLIMITED = INT64_MAX / 4;

typedef void group_visitor(const char *directory, void *context);

// ---- Finding the groups ----

static bool list_contains(const char *comma_separated, const char *item) {
  for (const char *cursor = comma_separated; *cursor; cursor += strspn(cursor, ",")) {
    size_t length = strcspn(cursor, ",");
    if (length == strlen(item) && strncmp(cursor, item, length) == 0) return true;
    cursor += length;
  }
  return false;
}

// A version 1 mount is named after its controllers, in any order: "cpu,cpuacct" or "cpuacct,cpu".
static bool find_controller_mount(const char *root, const char *controller,
                                  char out_mount[PATH_MAX]) {
  DIR *directory = opendir(root);
  if (!directory) return false;
  const struct dirent *entry = readdir(directory);
  while (entry && !list_contains(entry->d_name, controller)) entry = readdir(directory);
  if (entry) snprintf(out_mount, PATH_MAX, "%s/%s", root, entry->d_name);
  closedir(directory);
  return entry != nullptr;
}

// A container's mount may start at the container's own group, while `group_path` starts at the
// host's root. So the group is the longest suffix of `group_path` that exists under `mount`.
static void visit_group_and_ancestors(const char *mount, const char *group_path,
                                      group_visitor *visit, void *context) {
  char directory[2 * PATH_MAX];
  for (;; group_path = strchrnul(group_path + 1, '/')) {
    snprintf(directory, sizeof directory, "%s%s", mount, group_path);
    if (!*group_path || access(directory, F_OK) == 0) break;
  }
  for (char *end = strchr(directory, 0); end && end >= directory + strlen(mount);
       end = strrchr(directory, '/')) {
    *end = 0;
    visit(directory, context);
  }
}

static void visit_groups(const char *root, const char *membership, const char *controller,
                         group_visitor *visit, void *context) {
  FILE *file = fopen(membership, "re");
  if (!file) return;
  char line[PATH_MAX], mount[PATH_MAX];
  while (fgets(line, sizeof line, file)) {
    // Each line is "id:controllers:path"; version 2 has no controllers.
    char *group_path = line;
    strsep(&group_path, ":");
    const char *controllers = strsep(&group_path, ":");
    if (!group_path) continue;
    group_path[strcspn(group_path, "\n")] = 0;
    if (!*controllers)
      visit_group_and_ancestors(root, group_path, visit, context);
    else if (list_contains(controllers, controller) &&
             find_controller_mount(root, controller, mount))
      visit_group_and_ancestors(mount, group_path, visit, context);
  }
  fclose(file);
}

// ---- Reading the limits ----

// Returns field `index` of the first line that starts with `prefix`, counted after the prefix.
// A missing file, "max" and -1 give UNLIMITED.
static int64_t read_field(const char *directory, const char *name, const char *prefix, int index) {
  char path[2 * PATH_MAX + 64], line[128];
  snprintf(path, sizeof path, "%s/%s", directory, name);
  FILE *file = fopen(path, "re");
  if (!file) return UNLIMITED;
  bool is_found = false;
  while (!is_found && fgets(line, sizeof line, file))
    is_found = strncmp(line, prefix, strlen(prefix)) == 0;
  fclose(file);
  if (!is_found) return UNLIMITED;
  char *field = line + strlen(prefix), *end = nullptr;
  while (index-- > 0) field += strcspn(field, " ") + (strchr(field, ' ') != nullptr);
  int64_t value = strtoll(field, &end, 10);
  return end == field || value < 0 ? UNLIMITED : min64(value, UNLIMITED);
}

static void apply_cpu_quota(const char *directory, void *context) {
  int64_t *cpu_count = context;
  int64_t quota = min64(read_field(directory, "cpu.max", "", 0),
                        read_field(directory, "cpu.cfs_quota_us", "", 0));
  int64_t period = min64(read_field(directory, "cpu.max", "", 1),
                         read_field(directory, "cpu.cfs_period_us", "", 0));
  if (0 < quota && quota < UNLIMITED && 0 < period && period < UNLIMITED)
    *cpu_count = min64(*cpu_count, divide_round_up(quota, period));
}

int cgroup_read_cpu_quota(const char *root, const char *membership) {
  int64_t cpu_count = INT_MAX;
  visit_groups(root, membership, "cpu", apply_cpu_quota, &cpu_count);
  return cpu_count == INT_MAX ? 0 : (int)cpu_count;
}

enum { MEMORY, SWAP, MEMORY_PLUS_SWAP, LIMIT_KIND_COUNT };

static void apply_memory_limits(const char *directory, void *context) {
  static const struct {
    int kind;
    const char *name, *prefix;
  } sources[] = {{MEMORY, "memory.max", ""},
                 {SWAP, "memory.swap.max", ""},
                 {MEMORY, "memory.limit_in_bytes", ""},
                 {MEMORY_PLUS_SWAP, "memory.memsw.limit_in_bytes", ""},
                 // In version 1, these include the ancestors that are outside the mount.
                 {MEMORY, "memory.stat", "hierarchical_memory_limit "},
                 {MEMORY_PLUS_SWAP, "memory.stat", "hierarchical_memsw_limit "}};
  int64_t *limits = context;
  for (int i = 0; i < COUNT_OF(sources); i++)
    limits[sources[i].kind] = min64(limits[sources[i].kind],
                                    read_field(directory, sources[i].name, sources[i].prefix, 0));
}

int64_t cgroup_read_memory_limit(const char *root, const char *membership, int64_t swap_bytes) {
  int64_t limits[LIMIT_KIND_COUNT] = {UNLIMITED, swap_bytes, UNLIMITED};
  visit_groups(root, membership, "memory", apply_memory_limits, limits);
  int64_t limit = min64(limits[MEMORY] + limits[SWAP], limits[MEMORY_PLUS_SWAP]);
  return limit < UNLIMITED ? limit : 0;
}
