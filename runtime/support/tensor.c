// Size computation, comparison and formatting for shapes.
#include "runtime/support/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

int64_t count_axis_elements(const weft_shape *shape, int first, int end) {
  int64_t count = 1;
  for (int axis = first; axis < end; axis++) count *= shape->dims[axis];
  return count;
}

int64_t weft_shape_count(const weft_shape *shape) {
  return count_axis_elements(shape, 0, shape->rank);
}

size_t get_tensor_bytes(const weft_shape *shape, weft_dtype dtype) {
  return (size_t)weft_shape_count(shape) * weft_dtype_size(dtype);
}

bool is_shape_within_limit(const weft_shape *shape, weft_dtype dtype) {
  int64_t bytes = (int64_t)weft_dtype_size(dtype);
  if (bytes == 0) return false;
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t size = shape->dims[axis];
    if (size < 0 || size > MAX_TENSOR_BYTES / bytes) return false;
    if (size > 0) bytes *= size;
  }
  return true;
}

bool shape_equal(const weft_shape *a, const weft_shape *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

shape_string format_shape(const weft_shape *shape) {
  shape_string result = {"["};
  size_t length = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                               axis ? ", " : "", shape->dims[axis]);
  }
  result.text[length] = ']';
  return result;
}
