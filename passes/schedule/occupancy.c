// A segment tree over the steps, so that an allocation examines a few short range lists instead of
// all earlier allocations.
#include "passes/schedule/occupancy.h"

#include <string.h>

typedef struct {
  size_t begin, end;
} byte_range;

// Sorted ranges, no two of which overlap or are adjacent.
typedef struct {
  byte_range *items;
  int count, capacity;
} range_set;

typedef struct {
  range_set covering;  // allocations live in all steps of this node, but not of its parent
  range_set subtree;   // `covering`, plus the allocations of all descendants
} tree_node;

struct occupancy {
  weft_graph *graph;
  int step_count;
  tree_node *nodes;  // the children of i are 2i and 2i + 1
  range_set conflicts;
};

occupancy *occupancy_create(weft_graph *graph, int step_count) {
  occupancy *self = weft_allocate(graph, 1, sizeof *self);
  *self = (occupancy){graph, step_count,
                      weft_allocate(graph, 4 * (size_t)step_count, sizeof(tree_node))};
  return self;
}

static void insert_range(weft_graph *graph, range_set *set, byte_range added) {
  if (set->count == set->capacity) {
    byte_range *grown_items =
        weft_allocate(graph, set->capacity = 2 * set->capacity + 2, sizeof(byte_range));
    if (set->count) memcpy(grown_items, set->items, set->count * sizeof(byte_range));
    set->items = grown_items;
  }
  int first = 0, end = set->count;
  while (first < end) {
    int middle = (first + end) / 2;
    if (set->items[middle].end < added.begin)
      first = middle + 1;
    else
      end = middle;
  }
  for (; end < set->count && set->items[end].begin <= added.end; end++) {
    if (set->items[end].begin < added.begin) added.begin = set->items[end].begin;
    if (set->items[end].end > added.end) added.end = set->items[end].end;
  }
  memmove(set->items + first + 1, set->items + end, (set->count - end) * sizeof(byte_range));
  set->items[first] = added;
  set->count += first + 1 - end;
}

// Records `allocated` for `lifetime`. If `allocated` is nullptr, instead adds every range that is
// in use during `lifetime` to self->conflicts.
static void visit_subtree(occupancy *self, int index, weft_lifetime steps, weft_lifetime lifetime,
                          const byte_range *allocated) {
  if (lifetime.last < steps.first || steps.last < lifetime.first) return;
  tree_node *node = &self->nodes[index];
  bool is_covered = lifetime.first <= steps.first && steps.last <= lifetime.last;
  const range_set *in_use = is_covered ? &node->subtree : &node->covering;
  for (int i = 0; !allocated && i < in_use->count; i++)
    insert_range(self->graph, &self->conflicts, in_use->items[i]);
  if (allocated) insert_range(self->graph, &node->subtree, *allocated);
  if (allocated && is_covered) insert_range(self->graph, &node->covering, *allocated);
  if (is_covered) return;
  int middle = (steps.first + steps.last) / 2;
  visit_subtree(self, 2 * index, (weft_lifetime){steps.first, middle}, lifetime, allocated);
  visit_subtree(self, 2 * index + 1, (weft_lifetime){middle + 1, steps.last}, lifetime, allocated);
}

size_t occupancy_allocate(occupancy *self, weft_lifetime lifetime, size_t bytes) {
  weft_lifetime all_steps = {0, self->step_count - 1};
  self->conflicts.count = 0;
  visit_subtree(self, 1, all_steps, lifetime, nullptr);
  size_t offset = 0, gap_start = 0, best_gap = SIZE_MAX;
  for (int i = 0; i < self->conflicts.count; gap_start = self->conflicts.items[i++].end) {
    size_t gap = self->conflicts.items[i].begin - gap_start;
    if (gap >= bytes && gap < best_gap) best_gap = gap, offset = gap_start;
  }
  if (best_gap == SIZE_MAX) offset = gap_start;
  visit_subtree(self, 1, all_steps, lifetime, &(byte_range){offset, offset + bytes});
  return offset;
}
