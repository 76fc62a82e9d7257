// Storage of the graph's variables and the optimizer's state. A model has one copy, which every
// plan of the model accesses in place.
#pragma once

#include "runtime/ir/graph.h"

typedef struct {
  arena memory;
  name_map by_name;
  weft_tensor **tensors;
  size_t count;
} variable_set;

// Sets addresses[value->id] for each variable of `graph`, after allocating and initializing those
// that `model` does not have yet. `model` owns the memory. Fails if an initial value can't be read,
// or if a dtype or shape differs from the stored one. Call on a primary thread, under
// `call_protected`.
bool provide_variables(const weft_model *model, weft_graph *graph, void **addresses);

// Returns false if `tensor` is float32 and has a NaN or infinite element.
bool tensor_is_finite(const weft_tensor *tensor);
