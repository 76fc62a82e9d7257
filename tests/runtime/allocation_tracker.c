// Wraps the allocation functions and pthread_create, to count calls and to inject failures.
#include "tests/runtime/allocation_tracker.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime/support/arena.h"

enum { MAX_BLOCKS = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static allocation_stats totals;
static struct {
  uintptr_t address;  // inverted, so that LeakSanitizer doesn't count it as a reference
  size_t bytes;
} live_blocks[MAX_BLOCKS];

static atomic_long request_count, countdown = -1;
static atomic_bool counts_arenas, has_failed;

void inject_allocation_failure(long index, bool in_arenas) {
  counts_arenas = in_arenas;
  has_failed = false;
  countdown = index;
}

bool stop_failure_injection() {
  countdown = -1;
  return has_failed;
}

static bool should_fail_request(bool in_arena) {
  request_count++;
  if (in_arena != counts_arenas || countdown-- != 0) return false;
  errno = ENOMEM;
  has_failed = true;
  return true;
}

allocation_stats get_allocation_stats() {
  pthread_mutex_lock(&lock);
  allocation_stats snapshot = {request_count, totals.bytes, totals.block_count};
  pthread_mutex_unlock(&lock);
  return snapshot;
}

static void *record_allocation(void *address, size_t bytes) {
  if (!address || address == MAP_FAILED) return address;
  pthread_mutex_lock(&lock);
  if (totals.block_count == MAX_BLOCKS) abort();
  live_blocks[totals.block_count].address = ~(uintptr_t)address;
  totals.bytes += live_blocks[totals.block_count++].bytes = bytes;
  pthread_mutex_unlock(&lock);
  return address;
}

static void record_release(const void *address) {
  pthread_mutex_lock(&lock);
  for (size_t i = totals.block_count; i-- > 0;) {
    // munmap may release only the end of a mapping.
    size_t remaining_bytes = (uintptr_t)address - ~live_blocks[i].address;
    if (remaining_bytes && remaining_bytes >= live_blocks[i].bytes) continue;
    totals.bytes -= live_blocks[i].bytes - remaining_bytes;
    live_blocks[i].bytes = remaining_bytes;
    if (!remaining_bytes) live_blocks[i] = live_blocks[--totals.block_count];
    break;
  }
  pthread_mutex_unlock(&lock);
}

// Declares real_NAME, and begins the definition of its wrapper.
#define WRAP(type, name, ...)                                \
  type real_##name(__VA_ARGS__) __asm__("__real_" #name);    \
  type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
  type wrapped_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t bytes) {
  return should_fail_request(false) ? nullptr : record_allocation(real_malloc(bytes), bytes);
}

WRAP(void *, calloc, size_t count, size_t size) {
  return should_fail_request(false) ? nullptr
                                    : record_allocation(real_calloc(count, size), count * size);
}

WRAP(void, free, void *address) {
  record_release(address);
  real_free(address);
}

WRAP(void *, mmap64, void *hint, size_t bytes, int access, int flags, int file, off64_t offset) {
  return should_fail_request(false)
             ? MAP_FAILED
             : record_allocation(real_mmap64(hint, bytes, access, flags, file, offset), bytes);
}

WRAP(int, munmap, void *address, size_t bytes) {
  record_release(address);
  return real_munmap(address, bytes);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*body)(void *), void *context) {
  return should_fail_request(false) ? EAGAIN
                                    : real_pthread_create(thread, attributes, body, context);
}

WRAP(void *, arena_allocate, arena *self, size_t count, size_t size) {
  return should_fail_request(true) ? real_arena_allocate(self, SIZE_MAX, 1)
                                   : real_arena_allocate(self, count, size);
}

size_t get_sanitizer_heap_bytes() __asm__("__sanitizer_get_current_allocated_bytes")
    __attribute__((weak));

size_t get_heap_bytes() {
  if (get_sanitizer_heap_bytes) return get_sanitizer_heap_bytes();
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}
