// Tracks which byte ranges of the arena are allocated at each step.
#pragma once

#include "runtime/weft_pass.h"

typedef struct occupancy occupancy;

// Returns an empty map of `step_count` steps, which `graph` owns.
occupancy *occupancy_create(weft_graph *graph, int step_count);
// Allocates `bytes` at the start of the smallest sufficient gap that is free throughout `lifetime`
// (best fit), or else after all ranges in use. Returns the offset.
size_t occupancy_allocate(occupancy *self, weft_lifetime lifetime, size_t bytes);
