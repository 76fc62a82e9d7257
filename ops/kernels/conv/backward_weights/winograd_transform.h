// The output gradient transform, A dy. It is the transpose of the forward output transform: each
// line of a tile is evaluated as a polynomial at the interpolation points.
#pragma once

#include "ops/kernels/conv/winograd/layout.h"

typedef struct {
  const winograd_layout *layout;
  const float *gradient;
  int64_t pixel_stride;
  float *pass_buffers[2];  // each holds one panel at all points
  float *dst;              // [panel][point][tile][column]; points are `matrix_stride` floats apart
  int64_t panel_width, matrix_stride;
} gradient_transform;

// The part of a tile that lies within a tensor; `valid` is its size along each axis.
typedef struct {
  const float *first;
  int64_t valid[WINDOW_AXES], strides[WINDOW_AXES];
} tile_box;

// Returns the output gradient of tile `tile`, counted from the start of `block`.
#define locate_gradient_tile ISA_NAME(locate_gradient_tile)
tile_box locate_gradient_tile(const gradient_transform *transform, range block, int64_t tile);

// Writes A dy for `columns` of `box` to row `tile` of each matrix in `transform->dst`.
#define transform_gradient_tile ISA_NAME(transform_gradient_tile)
void transform_gradient_tile(const gradient_transform *transform, int64_t tile, const tile_box *box,
                             range columns);
