// The sliding window of a convolution or pool. There are always three axes (depth, height, width);
// a 2-D window has a depth of one.
#pragma once

#include <stdint.h>

#include "runtime/support/integer_math.h"
#include "runtime/support/thread_context.h"

enum { WINDOW_AXES = 3 };

// Tap t of output o reads input `o * stride + t * dilation - pad_before`. An index outside [0, in)
// is padding.
typedef struct {
  int64_t in, out;
  int64_t size, stride, dilation, pad_before;
} window_axis;

typedef struct {
  window_axis axis[WINDOW_AXES];
} window;

#define UNIT_WINDOW_AXIS ((window_axis){.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1})

// The input pixels of one image.
static inline int64_t count_window_inputs(const window *w) {
  return w->axis[0].in * w->axis[1].in * w->axis[2].in;
}
// The output pixels of one image.
static inline int64_t count_window_outputs(const window *w) {
  return w->axis[0].out * w->axis[1].out * w->axis[2].out;
}
// The taps of the window, over all axes.
static inline int64_t count_window_taps(const window *w) {
  return w->axis[0].size * w->axis[1].size * w->axis[2].size;
}
// The window's size along `axis`, including the gaps from dilation.
static inline int64_t get_window_extent(const window_axis *axis) {
  return (axis->size - 1) * axis->dilation + 1;
}

// Returns the taps of output index `output` that read the input and not padding; may be empty.
static inline range get_valid_taps(const window_axis *axis, int64_t output) {
  int64_t first = output * axis->stride - axis->pad_before;
  int64_t begin = first < 0 ? divide_round_up(-first, axis->dilation) : 0;
  int64_t end = first < axis->in ? divide_round_up(axis->in - first, axis->dilation) : 0;
  return (range){begin, max64(begin, min64(end, axis->size))};
}
