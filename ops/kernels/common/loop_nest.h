// A loop nest over several strided operands, and iteration over a range of it in 2-D tiles.
#pragma once

#include "runtime/support/integer_math.h"
#include "runtime/support/thread_context.h"

// Axes: the maximum tensor rank, plus one for a channel block. Operands: one output and five
// inputs.
enum { MAX_LOOP_AXES = 9, MAX_LOOP_OPERANDS = 6 };

typedef struct {
  // The iteration count, and each operand's stride in elements.
  int64_t size, strides[MAX_LOOP_OPERANDS];
} loop_axis;

// axes[0] is innermost. No size is 0, and axes 0 and 1 have size 1 if they are beyond `count`.
typedef struct {
  int count;
  loop_axis axes[MAX_LOOP_AXES];
} loop_nest;

// Returns a nest with no axes, which has one element.
static inline loop_nest create_loop_nest() {
  return (loop_nest){.axes = {{.size = 1}, {.size = 1}}};
}

// Adds `axis` as the outermost axis. Drops an axis of size 1, and merges `axis` into the previous
// outermost one if every operand is contiguous across the two.
static inline void loop_nest_add_outer_axis(loop_nest *loops, loop_axis axis) {
  if (axis.size == 1) return;
  loop_axis *last = &loops->axes[loops->count ? loops->count - 1 : 0];
  bool can_merge = loops->count > 0;
  for (int i = 0; i < MAX_LOOP_OPERANDS; i++)
    can_merge &= axis.strides[i] == last->strides[i] * last->size;
  if (can_merge)
    last->size *= axis.size;
  else
    loops->axes[loops->count++] = axis;
}

// Returns the product of the axis sizes.
static inline int64_t loop_nest_count_elements(const loop_nest *loops) {
  int64_t total = 1;
  for (int a = 0; a < loops->count; a++) total *= loops->axes[a].size;
  return total;
}

// `rows` iterations of axis 1 by `length` iterations of axis 0. offsets[i] is the offset of the
// tile's first element in operand i.
typedef struct {
  int64_t rows, length, offsets[MAX_LOOP_OPERANDS];
} loop_tile;

// Removes a tile of at most `max_elements` from the front of `remaining`, a range of element
// indices in iteration order, and stores it in `tile`. Returns false if `remaining` is empty.
static inline bool loop_nest_take_tile(const loop_nest *loops, range *remaining,
                                       int64_t max_elements, loop_tile *tile) {
  if (remaining->begin >= remaining->end) return false;
  *tile = (loop_tile){};
  int64_t position[2] = {}, quotient = remaining->begin, width = loops->axes[0].size;
  for (int a = 0; quotient; a++) {
    int64_t index = quotient % loops->axes[a].size;
    quotient /= loops->axes[a].size;
    if (a < 2) position[a] = index;
    for (int i = 0; i < MAX_LOOP_OPERANDS; i++)
      tile->offsets[i] += index * loops->axes[a].strides[i];
  }
  max_elements = min64(max_elements, remaining->end - remaining->begin);
  tile->length = min64(max_elements, width - position[0]);
  tile->rows =
      tile->length < width ? 1 : min64(max_elements / width, loops->axes[1].size - position[1]);
  remaining->begin += tile->rows * tile->length;
  return true;
}

// Returns the range of element indices that `thread` processes. Ranges split at multiples of a
// cache line of floats, to avoid false sharing.
static inline range loop_nest_get_thread_share(const loop_nest *loops, thread_context thread) {
  enum { CACHE_LINE_FLOATS = 16 };
  int64_t total = loop_nest_count_elements(loops);
  range cache_lines = get_thread_share(thread, divide_round_up(total, CACHE_LINE_FLOATS));
  return (range){cache_lines.begin * CACHE_LINE_FLOATS,
                 min64(cache_lines.end * CACHE_LINE_FLOATS, total)};
}
