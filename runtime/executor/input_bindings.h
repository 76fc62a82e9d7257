// The tensors bound to a session's inputs, and the symbolic dimension sizes that they imply.
#pragma once

#include "runtime/executor/model.h"

enum { UNSET_DIM = -1 };

// Inputs and dimensions are in the model's order.
typedef struct {
  const weft_model *model;
  weft_tensor *inputs;          // `name` is nullptr until the input is bound
  int64_t *explicit_dim_sizes;  // from input_bindings_set_dimension, or UNSET_DIM
  // Set by input_bindings_resolve_dimensions: the dimensions that have a size, followed by the
  // OVERRIDDEN constants.
  symbolic_dim *dims;
  int dim_count;
  bool is_plan_stale;  // a change of the bindings may require another execution plan
} input_bindings;

// Allocates the arrays in `memory`, with no input bound. Call it under `call_protected`.
void input_bindings_init(input_bindings *self, arena *memory, const weft_model *model);
// Sets the symbolic dimension `name`. Fails if `name` is unknown or `size` is negative.
bool input_bindings_set_dimension(input_bindings *self, const char *name, int64_t size);
// Binds `tensor` to the input of the same name, without copying its data. Ignores an input that the
// outputs don't depend on. Fails on an unknown name, or on a dtype or shape mismatch.
bool input_bindings_bind(input_bindings *self, const weft_tensor *tensor);
// Sets `*out_tensor` to the dtype and resolved shape of input `name`, without data. Fails if `name`
// is unknown or the dimensions conflict.
bool input_bindings_describe_input(input_bindings *self, const char *name, weft_tensor *out_tensor);
// Computes `dims`. Fails if the bound inputs and the explicit sizes conflict.
bool input_bindings_resolve_dimensions(input_bindings *self);
// Fails if a required input is not bound.
bool input_bindings_check_complete(const input_bindings *self);
