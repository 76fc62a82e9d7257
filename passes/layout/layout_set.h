// The layouts of a value with several consumers, and the subsets of them that the solver considers.
//
// The solver selects one subset. The value is converted once to each layout in the subset, and a
// consumer that requires another layout pays for its own conversion. That cost is an upper bound
// for every subset, and exact for the subset of the layouts that are used at least twice.
#pragma once

#include "runtime/weft_pass.h"

// A linked list of indices into layout_set.layouts. Subsets share their tails.
typedef struct layout_subset {
  const struct layout_subset *tail;
  int layout_index, size;
} layout_subset;

// Initialize `value`, and zero the other members. The value's graph owns all memory.
typedef struct {
  const weft_value *value;
  weft_layout *layouts;
  int layout_count;
  const layout_subset **subsets;
  int subset_count;
} layout_set;

// Returns the index of `layout` in self->layouts, after appending it if it is not there.
int layout_set_intern(layout_set *self, weft_layout layout);

// Fills self->subsets with at most max(256, layout_count) non-empty subsets, including all of size
// 1. Call it once, after interning every layout. Returns false if it omitted a subset that the
// optimal plan may need.
bool layout_set_enumerate_subsets(layout_set *self);

// Returns whether `subset` contains `layout_index`.
bool layout_subset_contains(const layout_subset *subset, int layout_index);
