// The reference for integer arithmetic, computed in 128 bits.
#pragma once

#include "runtime/weft.h"

// Returns `value` modulo the range of the integer `dtype`, or `value != 0` for bool.
int64_t reference_wrap_integer(weft_dtype dtype, __int128 value);
// Returns the wrapped result of the elementwise op called `op`. A unary op ignores `b`, and a
// division requires b != 0.
int64_t reference_compute_integer(const char *op, weft_dtype dtype, int64_t a, int64_t b);
