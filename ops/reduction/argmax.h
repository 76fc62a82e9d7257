// The argmax of a vector, shared by ArgMax and the cross-entropy loss.
#pragma once

#include <stdint.h>

// Returns the index of the first NaN in `values`, or else of the first maximum. Requires count > 0.
int64_t find_argmax(const float *values, int64_t count);
