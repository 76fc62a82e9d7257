// Exact integer arithmetic: elementwise functions with broadcasting, and sums. Results wrap modulo
// the range of the element type.
#pragma once

#include "ops/kernels/common/isa.h"
#include "ops/kernels/common/loop_nest.h"
#include "runtime/support/dtype.h"

// The inputs are a and b.
typedef enum {
  INTEGER_ADD,
  INTEGER_SUBTRACT,
  INTEGER_MULTIPLY,
  INTEGER_MAXIMUM,
  INTEGER_MINIMUM,
  INTEGER_NEGATE,
  INTEGER_ABS,
  INTEGER_FLOOR_DIVIDE,     // a / b, rounded toward negative infinity
  INTEGER_FLOOR_MODULO,     // its remainder, which has the sign of b
  INTEGER_TRUNCATE_DIVIDE,  // a / b, rounded toward zero
  INTEGER_TRUNCATE_MODULO,  // its remainder, which has the sign of a
} integer_function;

typedef struct {
  weft_dtype dtype;           // of every operand; an integer type
  integer_function function;  // unused by accumulate_sum
  // The operands are the output, a and b. Their strides along axis 0 are 0 or 1.
  loop_nest loops;
} integer_problem;

// Neither function needs scratch.
typedef struct {
  // output = function(a, b) for the calling thread's share of the elements. An input has stride 0
  // along the axes that it is broadcast over, and a unary function takes b = a. `output` may alias
  // an input that has the same strides. Returns false if a divisor in the share is 0.
  bool (*compute_map)(const integer_problem *problem, const void *a, const void *b, void *output,
                      thread_context thread);
  // Adds the elements of the contiguous tensor `a` to `output`, which has stride 0 along the
  // reduced axes and does not alias `a`.
  void (*accumulate_sum)(const integer_problem *problem, const void *a, void *output,
                         thread_context thread);
} integer_kernels;

ISA_DECLARE(integer_kernels, integer_kernel_table);
