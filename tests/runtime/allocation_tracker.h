// Counts weft's own allocations, and injects allocation failures. The linker's --wrap redirects the
// calls here; calls from shared libraries are not intercepted.
#pragma once

#include <stddef.h>

typedef struct {
  long request_count;         // allocations and thread creations since the program started
  size_t bytes, block_count;  // currently allocated, including mappings
} allocation_stats;

// Returns a snapshot of the counters.
allocation_stats get_allocation_stats();

// Makes request number `index` from now fail, counting from 0. Most allocations are served from an
// arena's block and never reach the system; with `in_arenas`, `index` counts those instead.
void inject_allocation_failure(long index, bool in_arenas);
// Cancels the injection, and returns whether the failure occurred.
bool stop_failure_injection();

// Returns the heap size of the whole process, as reported by its allocator.
size_t get_heap_bytes();
