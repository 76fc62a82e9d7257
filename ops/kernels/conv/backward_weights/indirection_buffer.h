// The indirection buffer: the input address of each tap, for a block of consecutive output pixels.
#pragma once

#include "ops/kernels/conv/backward_weights/reduction.h"

// Returns the entries per tap, including slack for the overrun of fill_pointers.
static inline int64_t get_indirection_stride(const reduction_plan *plan) {
  return plan->block_size + INDIRECTION_SLACK;
}

// Fills `table`, [tap][pixel], with the input address of `channel` for each of the output `pixels`,
// or with `padding` where the tap is outside the input.
#define fill_indirection_buffer ISA_NAME(fill_indirection_buffer)
void fill_indirection_buffer(const reduction_context *reduction, range pixels, int64_t channel,
                             const float *padding, const float **table);
