#include "passes/layout/layout_set.h"

#include "runtime/ir/graph.h"
#include "runtime/support/integer_math.h"

enum {
  // Up to this many layouts, every subset is enumerated, even if smaller ones would suffice. The
  // subsets determine how the solver breaks ties, so a different value changes plans.
  MAX_EXHAUSTIVE_LAYOUTS = 6,
  // Admits every subset of 8 layouts, the triples of 11, or the pairs of 22.
  MAX_SUBSETS = 256
};

int layout_set_intern(layout_set *self, weft_layout layout) {
  for (int i = 0; i < self->layout_count; i++)
    if (weft_layout_equal(self->layouts[i], layout, &self->value->shape)) return i;
  ARENA_PUSH(graph_get_arena(self->value->node->graph), self->layouts, self->layout_count, layout);
  return self->layout_count - 1;
}

// Returns an upper bound on the size of the optimal subset, each layout of which has at least two
// uses. The producer, each consumer edge and the graph's outputs are one use each.
static int get_required_subset_size(const layout_set *self) {
  if (self->layout_count <= MAX_EXHAUSTIVE_LAYOUTS) return self->layout_count;
  int use_count = 1 + self->value->consumer_count + !!self->value->fetches;
  return (int)min64(self->layout_count, use_count / 2);
}

// Returns the largest size in [1, max_size] such that the subsets up to it fit in MAX_SUBSETS.
static int limit_subset_size(int layout_count, int max_size) {
  int64_t binomial = layout_count, total = layout_count;
  int size = 1;
  for (; size < max_size; size++) {
    binomial = binomial * (layout_count - size) / (size + 1);
    total += binomial;
    if (total > MAX_SUBSETS) break;
  }
  return size;
}

static void add_subset(layout_set *self, int layout_index, const layout_subset *tail) {
  arena *memory = graph_get_arena(self->value->node->graph);
  layout_subset *subset = ARENA_NEW(memory, layout_subset);
  *subset = (layout_subset){tail, layout_index, tail ? tail->size + 1 : 1};
  ARENA_PUSH(memory, self->subsets, self->subset_count, subset);
}

bool layout_set_enumerate_subsets(layout_set *self) {
  int required_size = get_required_subset_size(self);
  int max_size = limit_subset_size(self->layout_count, required_size);
  for (int layout_index = 0; layout_index < self->layout_count; layout_index++) {
    int previous_count = self->subset_count;
    add_subset(self, layout_index, nullptr);
    for (int i = 0; i < previous_count; i++)
      if (self->subsets[i]->size < max_size) add_subset(self, layout_index, self->subsets[i]);
  }
  return max_size >= required_size;
}

bool layout_subset_contains(const layout_subset *subset, int layout_index) {
  while (subset && subset->layout_index != layout_index) subset = subset->tail;
  return subset != nullptr;
}
