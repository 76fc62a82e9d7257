// Shapes and tensor sizes.
#pragma once

#include "runtime/support/dtype.h"

// The size limit of a tensor, which keeps sums and small multiples of sizes from overflowing.
constexpr int64_t MAX_TENSOR_BYTES = (int64_t)1 << 40;

// Returns false, without recording an error, if `dtype` is unknown, a dimension is negative or the
// size exceeds MAX_TENSOR_BYTES. Zero dimensions count as 1, so no partial product of an empty
// shape overflows.
bool is_shape_within_limit(const weft_shape *shape, weft_dtype dtype);
bool shape_equal(const weft_shape *a, const weft_shape *b);
// Returns the product of the dimensions of axes [first, end).
int64_t count_axis_elements(const weft_shape *shape, int first, int end);
// Returns the size of a dense tensor.
size_t get_tensor_bytes(const weft_shape *shape, weft_dtype dtype);

// For error messages: format_shape(&shape).text is a string such as "[2, 3]".
typedef struct {
  char text[WEFT_MAX_RANK * 22 + 3];
} shape_string;
shape_string format_shape(const weft_shape *shape);
