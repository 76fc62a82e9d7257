// The pooling micro-kernel: computes a 5-D region of target elements that all apply the same
// reduction to the same list of taps.
#pragma once

#include <stdint.h>

#include "ops/kernels/common/isa.h"

enum { REGION_AXES = 5 };  // image, depth, height, width, channel
// The number of adjacent targets that share partial results in sliding mode.
enum { SLIDE_TARGETS = 4 };

typedef enum {
  REDUCE_SUM,  // the weighted sum of the taps
  REDUCE_MAX,
  REDUCE_ARGMAX,        // the maximum, and the lowest index among the taps that equal it
  REDUCE_ARGMAX_MERGE,  // as REDUCE_ARGMAX, with source_argmax added to each tap's index
  REDUCE_MAX_GRADIENT,  // the sum of the taps whose source_argmax equals their index
} pool_reduction;

typedef struct {
  int64_t offset;  // in the source, in elements
  int32_t index;
  float weight;
} pool_tap;

// An element offset or stride for each operand. source_argmax has the layout of the source.
typedef struct {
  int64_t source, target, argmax;
} tensor_offsets;

// Returns start + step * count for each operand.
static inline tensor_offsets advance_offsets(tensor_offsets start, tensor_offsets step,
                                             int64_t count) {
  return (tensor_offsets){start.source + step.source * count, start.target + step.target * count,
                          start.argmax + step.argmax * count};
}

typedef struct {
  pool_reduction reduction;
  bool is_argmax_int32;  // otherwise the indices are uint8_t
  const float *source;
  const void *source_argmax;
  float *target;  // may be nullptr if only `argmax` is written
  void *argmax;
} pool_microkernel_operands;

typedef struct {
  int64_t count;
  tensor_offsets step;
} loop;

typedef struct {
  tensor_offsets start;
  loop loops[REGION_AXES];  // outermost first; the last loop has unit strides
  const pool_tap *taps;     // sorted by ascending index
  int64_t tap_count;
  // Sliding mode, if slide.count is not zero: the taps repeat slide.count times at intervals of
  // slide.step, and each iteration of `loops` computes SLIDE_TARGETS targets at the same interval.
  loop slide;
} pool_region;

// Returns whether the micro-kernel has a sliding mode for `tap_count` taps per repetition.
bool ISA_NAME(can_pool_microkernel_slide)(pool_reduction reduction, int64_t tap_count,
                                          int64_t channels);

// Computes every target of `region`. REDUCE_MAX_GRADIENT requires uint8_t indices and at least
// LANES channels. REDUCE_ARGMAX_MERGE may read up to one vector past the end of source_argmax.
void ISA_NAME(run_pool_microkernel)(const pool_microkernel_operands *operands,
                                    const pool_region *region);
