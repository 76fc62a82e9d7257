// A stage is one pass of a window over a tensor. A pooling operation runs one or more stages.
#pragma once

#include "ops/kernels/common/window.h"
#include "ops/kernels/pooling/microkernel.h"

enum { IMAGE, DEPTH, HEIGHT, WIDTH, CHANNEL };

typedef struct {
  pool_microkernel_operands operands;
  window window;
  // Set for a gradient: the source has the window's output shape, and the target its input shape.
  bool is_transposed;
  // The weight of every tap in a sum, or 0 for 1 / (the window's count of non-padding taps).
  float weight;
  int64_t index_strides[WINDOW_AXES];  // argmax index increment per tap on each axis
  tensor_offsets origin, steps[REGION_AXES];
} pool_stage;

// Returns whether adjacent targets along `axis` share all but one of at least three taps.
static inline bool can_slide(const window_axis *axis) {
  return axis->size >= 3 && axis->stride == 1 && axis->dilation == 1;
}

// Returns an upper bound on the taps of one target along `axis`, forward or transposed.
static inline int64_t get_max_tap_count(const window_axis *axis) {
  return min64(axis->size, max64(axis->in, axis->out));
}

// Returns the scratch size for run_pool_stage: a tap list per axis, and their Cartesian product.
static inline int64_t get_stage_scratch_bytes(const window *w) {
  int64_t depth = get_max_tap_count(&w->axis[0]), height = get_max_tap_count(&w->axis[1]),
          width = get_max_tap_count(&w->axis[2]);
  return (depth + height + width + depth * height * width) * (int64_t)sizeof(pool_tap);
}

// Computes the targets whose coordinate on each axis a is in tile[a], on the calling thread.
// `scratch` is private to that thread and holds get_stage_scratch_bytes bytes.
void ISA_NAME(run_pool_stage)(const pool_stage *stage, const range tile[REGION_AXES],
                              void *scratch);
