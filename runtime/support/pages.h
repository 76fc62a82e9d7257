// Large buffers allocated with mmap. A page is placed on the NUMA node of the thread that first
// touches it.
#pragma once

#include "runtime/support/arena.h"

// Every tensor starts on a cache line.
enum { TENSOR_ALIGNMENT = 64 };

// Rounds `bytes` up to a multiple of TENSOR_ALIGNMENT.
static inline size_t align_tensor_bytes(size_t bytes) {
  return (bytes + TENSOR_ALIGNMENT - 1) / TENSOR_ALIGNMENT * TENSOR_ALIGNMENT;
}

// Returns whether `bytes` fits in RAM plus swap. Linux may overcommit, and then kills the process
// when it touches the pages.
bool pages_can_fit(size_t bytes);
// Calls malloc if `bytes` fits the machine's memory and the container's limit; the caller frees the
// result. On failure, returns nullptr and records a WEFT_NO_MEMORY error that names `purpose`.
void *allocate_checked(size_t bytes, const char *purpose);
// Returns zeroed pages, which `owner` releases. Fails like allocate_checked.
char *pages_allocate(arena *owner, size_t bytes, const char *purpose);
// Like pages_allocate, but requests transparent huge pages.
char *pages_allocate_huge(arena *owner, size_t bytes, const char *purpose);
// Requests transparent huge pages. Linux merges resident pages later, in the background.
void pages_prefer_huge(char *start, size_t bytes);
// Prefaults the range for writing, on `threads` threads, which is faster than one fault per page.
void pages_populate(char *start, size_t bytes, int threads);

typedef struct {
  char *start;
  size_t bytes;
} mapping;

// Like pages_allocate, but stores the mapping in `region` for pages_trim. `region` must stay valid
// until `owner` is released.
char *pages_map(arena *owner, size_t bytes, const char *purpose, mapping *region);
// Unmaps the pages of `region` after the page that contains `end`.
void pages_trim(mapping *region, char *end);
