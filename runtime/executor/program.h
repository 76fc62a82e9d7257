// A program is one pool's steps of a compiled graph, with their weights: a flat list that runs
// without allocation or kernel selection.
#pragma once

#include "runtime/executor/model.h"
#include "runtime/executor/steps.h"

// A value whose address can change between runs, because it is in a bound input or a pool's arena.
typedef struct {
  int id;
  int base_index;  // of the input, or of the partition whose arena holds the value
  size_t offset;
} relocation;

// Owned by the arena of `graph`.
typedef struct {
  weft_graph *graph;
  int partition_index;  // the `pool` of this program's nodes
  void **addresses;     // indexed by value id
  step *steps;
  weft_step_profile *profile_templates;  // one per step, without times
  int step_count;
  relocation *input_relocations, *arena_relocations;
  int input_relocation_count, arena_relocation_count;
  char **arenas;  // from the last program_bind
} program;

// Acquires the weights of `graph`, and prepares the kernels of the nodes whose `pool` is
// `partition_index`. Returns nullptr on error. Call it on a primary thread, under `call_protected`,
// with the OpenMP thread count that `graph` was compiled for.
program *program_create(weft_graph *graph, int partition_index, weft_model *model,
                        packed_weights_cache *weights);
// Applies the relocations. `arenas` has `graph->pool_count` entries; `inputs` is in model order.
void program_bind(program *self, char *const *arenas, const void *const *inputs);
// Returns the highest `pool` of a node of `graph`, plus 1.
int count_used_pools(const weft_graph *graph);
