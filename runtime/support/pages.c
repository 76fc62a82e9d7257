// Allocates, trims and prefaults anonymous memory mappings.
#include "runtime/support/pages.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "runtime/support/memory_limit.h"
#include "runtime/support/thread_context.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23  // glibc has the name from 2.35 on
#endif

enum { HUGE_PAGE_BYTES = 2 << 20 };

static void unmap_region(void *object) {
  const mapping *self = object;
  munmap(self->start, self->bytes);
}

bool pages_can_fit(size_t bytes) {
  struct sysinfo system;
  return sysinfo(&system) != 0 || bytes / system.mem_unit <= system.totalram + system.totalswap;
}

static void *fail_allocation(size_t bytes, const char *purpose) {
  error_set(WEFT_NO_MEMORY, "out of memory: %s would take %zu MB", purpose, (bytes >> 20) + 1);
  return nullptr;
}

void *allocate_checked(size_t bytes, const char *purpose) {
  if (!memory_limit_check_growth(bytes, purpose)) return nullptr;
  void *data = pages_can_fit(bytes) ? malloc(bytes + 1) : nullptr;
  return data ? data : fail_allocation(bytes, purpose);
}

char *pages_map(arena *owner, size_t bytes, const char *purpose, mapping *region) {
  if (!memory_limit_check_growth(bytes, purpose)) return nullptr;
  size_t alignment = bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 1;
  region->bytes = bytes + alignment;
  region->start = pages_can_fit(bytes) ? mmap(nullptr, region->bytes, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                       : MAP_FAILED;
  if (region->start == MAP_FAILED) return fail_allocation(bytes, purpose);
  arena_defer(owner, unmap_region, region);
  return region->start + -(uintptr_t)region->start % alignment;
}

void pages_trim(mapping *region, char *end) {
  size_t page_bytes = sysconf(_SC_PAGESIZE);
  end += page_bytes -
         (uintptr_t)end % page_bytes;  // even an empty tensor at the end has a valid address
  if (end >= region->start + region->bytes) return;
  if (munmap(end, region->start + region->bytes - end) == 0) region->bytes = end - region->start;
}

char *pages_allocate(arena *owner, size_t bytes, const char *purpose) {
  return pages_map(owner, bytes, purpose, ARENA_NEW(owner, mapping));
}

void pages_prefer_huge(char *start, size_t bytes) {
  if (bytes >= HUGE_PAGE_BYTES) madvise(start, bytes, MADV_HUGEPAGE);
}

char *pages_allocate_huge(arena *owner, size_t bytes, const char *purpose) {
  char *start = pages_allocate(owner, bytes, purpose);
  if (start) pages_prefer_huge(start, bytes);
  return start;
}

// If Linux does not support MADV_POPULATE_WRITE, the pages are faulted in on first access.
static void populate_thread_share(void *context, thread_context self) {
  const mapping *region = context;
  range share = get_thread_share(self, (int64_t)region->bytes);
  size_t page_offset = (uintptr_t)(region->start + share.begin) % sysconf(_SC_PAGESIZE);
  madvise(region->start + share.begin - page_offset, share.end - share.begin + page_offset,
          MADV_POPULATE_WRITE);
  wait_at_barrier(self);
}

void pages_populate(char *start, size_t bytes, int threads) {
  team_run(threads, populate_thread_share, &(mapping){start, bytes});
}
