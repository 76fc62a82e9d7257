// Conversion between element types.
#pragma once

#include "ops/kernels/common/isa.h"
#include "runtime/support/dtype.h"
#include "runtime/support/thread_context.h"

typedef struct {
  weft_dtype input_dtype, output_dtype;  // must differ
  const void *input;
  void *output;  // does not alias `input`
} cast_operands;

typedef struct {
  // Converts the contiguous `elements`. A bool result is `input != 0`. An integer result wraps; a
  // float is first rounded toward zero to int64, where NaN and out-of-range values give INT64_MIN.
  void (*convert)(const cast_operands *operands, range elements);
} cast_kernels;

ISA_DECLARE(cast_kernels, cast_kernel_table);
