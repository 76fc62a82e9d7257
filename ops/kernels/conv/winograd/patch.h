// Locates and packs patches. A patch is the region of the input that a run of tiles reads.
#pragma once

#include "ops/kernels/conv/winograd/layout.h"

typedef struct patch {
  const float *first;        // the first element that is not padding
  range valid[WINDOW_AXES];  // the indices that are not padding; all empty if there are none
  int64_t strides[WINDOW_AXES];
} patch;

// Returns the size of the patch of `run` along `axis`, including padding.
static inline int64_t get_patch_extent(const winograd_layout *l, const tile_run *run, int axis) {
  return axis == WIDTH ? count_run_columns(l, run->count) : l->axis[axis].points;
}

// Returns a view of `phase` of the patch of `run`, which points into the input tensor.
#define locate_patch ISA_NAME(locate_patch)
patch locate_patch(const winograd_context *context, const tile_run *run, int64_t phase);

// Copies all phases to `buffer` as [depth][height][column_capacity][pixel_stride], with the merged
// channels first in each pixel, and returns a view of `buffer`. Padding and all other elements are
// zero.
#define pack_patch ISA_NAME(pack_patch)
patch pack_patch(const winograd_context *context, const tile_run *run, int64_t pixel_stride,
                 int64_t column_capacity, float *buffer);
