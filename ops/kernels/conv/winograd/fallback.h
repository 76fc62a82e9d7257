// Direct convolution of the tiles that the guard rejects, by the GEMM micro-kernel.
#pragma once

#include "ops/kernels/common/indirection.h"
#include "ops/kernels/conv/winograd/layout.h"

// One thread's buffers. The GEMM reads a padded copy of the tiles' patch, so that each filter row's
// input is at the same offset from the first pixel of every output's window.
typedef struct {
  int64_t run_capacity;  // maximum tiles in one region
  float *patch;
  int64_t *input_offsets;  // [filter row]
  bool has_input_offsets;
  const float **row_pointers;  // [output pixel]
  int64_t *output_indices;     // [output pixel]
  int64_t pixel_count;
} fallback_state;

// Allocates the buffers from `scratch`, which owns them.
#define allocate_fallback ISA_NAME(allocate_fallback)
fallback_state allocate_fallback(const winograd_layout *layout, scratch_cursor *scratch);

// Packs the input patch of `region`, which has at most `state->run_capacity` tiles, for use with
// any panel. convolve_region will write outputs `pixel_strides[axis]` pixels apart.
#define pack_fallback_region ISA_NAME(pack_fallback_region)
void pack_fallback_region(const winograd_context *context, fallback_state *state,
                          const output_region *region, const int64_t *pixel_strides);

// Writes the convolution of the packed region, without the bias, to `sums` as [pixel][channels].
// `channels` are the output channels of one panel.
#define convolve_region ISA_NAME(convolve_region)
void convolve_region(const winograd_context *context, const fallback_state *state, range channels,
                     float *sums);
