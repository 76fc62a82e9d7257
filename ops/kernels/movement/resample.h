// Separable image resampling by weighted sums, which implements every resize op and its gradient.
#pragma once

#include "ops/kernels/common/isa.h"
#include "runtime/support/thread_context.h"

typedef struct {
  int64_t source_index;
  float weight;
} resample_tap;

// The weights along one axis, in compressed sparse row form: output i is the weighted sum of the
// taps in [tap_offsets[i], tap_offsets[i + 1]). `tap_offsets` has out + 1 entries.
typedef struct {
  int64_t in, out;
  const int64_t *tap_offsets;
  const resample_tap *taps;
} resample_axis;

// Tensors are dense [images][rows][columns][channels]. Each channel block of a blocked tensor
// counts as an image.
typedef struct {
  int64_t images, channels;
  resample_axis rows, columns;
} resample_problem;

typedef struct {
  // output[n][y][x][c] = sum of r.weight * k.weight * input[n][r.source_index][k.source_index][c]
  // over the taps r of row y and k of column x; 0 if there are none. The buffers must not overlap.
  void (*run)(const resample_problem *problem, const float *input, float *output,
              thread_context thread);
} resample_kernels;

ISA_DECLARE(resample_kernels, resample_kernel_table);
