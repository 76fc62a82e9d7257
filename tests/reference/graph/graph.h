// The reference interpreter: evaluates a graph node by node in double precision. Assumes that the
// graph is valid, and uses only the library's YAML tree and containers.
#pragma once

#include "runtime/formats/yaml_document.h"
#include "runtime/support/name_map.h"

// A row-major tensor. Integers are also stored as doubles.
typedef struct {
  weft_dtype dtype;
  weft_shape shape;
  int64_t count;
  double *values;
  double *gradient;  // non-null only during backpropagation
} reference_tensor;

// Returns a zero-filled float32 tensor, allocated in `memory`.
reference_tensor *reference_create_tensor(arena *memory, weft_shape shape);
// Returns the tensor for `item`, which is a number or nested lists of numbers.
reference_tensor *reference_parse_literal(arena *memory, const yaml *item);
// `name` must be the name of a dtype.
weft_dtype reference_parse_dtype(const char *name);
// Returns the largest absolute value in `tensor`, ignoring NaN.
double reference_get_max_magnitude(const reference_tensor *tensor);

// Set `memory` and optionally `jitter`, and zero-initialize the other members.
typedef struct {
  arena *memory;
  // Simulates rounding errors, to measure how much a graph amplifies them. Each element of a
  // convolution is perturbed by +/- jitter * (the tensor's largest magnitude), and each element of
  // any other inexact op by a tenth of that.
  double jitter;
  uint64_t jitter_state;
  name_map tensors;
  struct op_call *last;
} reference;

// Define the tensor `name` as a copy of `tensor`, or the outputs of `node` by evaluating it. Both
// replace any tensor of the same name.
void reference_define_tensor(reference *self, const char *name, const reference_tensor *tensor);
void reference_run_node(reference *self, const yaml *node);
// Returns the tensor called `name`, or nullptr if there is none.
reference_tensor *reference_find_tensor(const reference *self, const char *name);
