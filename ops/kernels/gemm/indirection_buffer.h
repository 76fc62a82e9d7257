// The GEMM's left operand, which is never materialized. Each of its rows holds the inputs of one
// output pixel, as `run_count` runs of `run_length` contiguous floats. The buffer points to each
// run of each pixel, and owns none of the memory.
#pragma once

#include <stdint.h>

typedef struct {
  int64_t pixel_count, run_count, run_length;
  const float **row_pointers;  // [run][pixel]
  int64_t pointer_stride;      // entries of `row_pointers` per run
  // If not nullptr, element k of the only run is at row_pointers[pixel][offsets[k]].
  const int64_t *offsets;
  int64_t *filter_rows;       // [run]: the row of the packed filter for the run's first element
  int64_t *output_indices;    // [pixel]: the index of the output pixel
  int64_t run_pixel_stride;   // in floats, between the same run of adjacent pixels
  int64_t prefetch_distance;  // in floats, from a run to the input to prefetch
  bool is_contiguous;         // one run, which is never padding, and consecutive output indices
  float *zero_buffer;         // the target of every run that is entirely padding
  float *packed_input;        // storage for a padded copy of the input rows
  int64_t *packed_offsets;    // storage for `offsets`
} indirection_buffer;
