// Shape inference and the kernel shared by all elementwise ops.
#pragma once

#include "ops/common/op.h"
#include "ops/kernels/elementwise/integer.h"
#include "ops/kernels/elementwise/map.h"

typedef enum {
  OPERANDS_EQUAL,
  OPERANDS_BROADCAST,    // as in NumPy
  OPERANDS_PER_CHANNEL,  // inputs after the first are vectors along the channel axis
} operand_rule;

typedef struct {
  map_function function;
  operand_rule operands;
  const char *gradient_op;            // the op that the gradient rule emits, if any
  integer_function integer_function;  // if the signature allows integers
} elementwise_variant;

#define ELEMENTWISE(...)                                                            \
  .variant = &(const elementwise_variant){__VA_ARGS__}, .infer = infer_elementwise, \
  .offer = offer_elementwise

// Checks the inputs against the op's operand_rule and sets the output shape. Returns false after
// recording an error.
bool infer_elementwise(weft_node *node);
// Sets the output shape to the broadcast of inputs 0 and 1, ignoring their last
// `ignored_axis_count` axes. Returns false after recording an error if the shapes are incompatible.
bool infer_broadcast(weft_node *node, int ignored_axis_count);
// Offers the "map" kernel in each producer layout, or calls offer_integer_map for an integer node.
// The output may overwrite a full-size input.
void offer_elementwise(weft_node *node);
// Offers the row-major "map" kernel for integers, which fails at run time on a division by zero.
void offer_integer_map(weft_node *node);
// Returns the shape of `input` as broadcast against the last axes of the output. A per-channel
// vector becomes [1, ..., channels, ..., 1].
weft_shape get_aligned_shape(const weft_node *node, int input);
// Clamps `count` elements of `data` in place to the bounds of `clamp`. Starts its own team.
void clamp_in_place(const weft_node *node, const weft_op *clamp, float *data, int64_t count);
