// The pooling micro-kernel, specialized for each reduction and for common tap counts.
#include "ops/kernels/pooling/microkernel.h"

#include "ops/kernels/common/simd_lanes.h"

enum {
  MAX_UNROLLED_TAPS = 9,    // the tap offsets must fit in registers
  UNROLL_VECTORS = 4,       // vectors processed per traversal of the tap list
  SUM_BLOCK = 512,          // longer sums are blocked, to bound the rounding error
  PREFETCH_DISTANCE = 768,  // in floats
};

// Packs several pixels into one vector when `channels` is less than LANES. The vector is loaded
// from `span` consecutive floats, and `permutation` selects its `count` valid lanes.
typedef struct {
  int64_t span, count;
  ivec permutation;
  tensor_offsets lane_offsets[LANES];
} lane_packing;

// The micro-kernel's arguments. `packed` is nullptr for full vectors.
typedef struct {
  pool_microkernel_operands operands;
  const pool_tap *taps;
  int64_t tap_count;
  int unrolled_taps;  // tap_count if it is a compile-time constant, otherwise 0
  const lane_packing *packed;
  loop slide;
} microkernel_state;

// Returns the address of tap `t` of the window at `offset`. `element_size` is in bytes.
INLINE const void *get_tap_address(const microkernel_state *state, const void *tensor,
                                   int64_t element_size, int64_t offset, int64_t t) {
  if (state->unrolled_taps != 9)
    return (const char *)tensor + (offset + state->taps[t].offset) * element_size;
  // Nine taps always form a regular 3x3 grid, which needs fewer address registers.
  int64_t first = state->taps[0].offset;
  const char *first_tap =
      make_opaque_pointer((const char *)tensor + (offset + first) * element_size);
  const char *row =
      t < 3
          ? first_tap
          : make_opaque_pointer(first_tap + t / 3 * element_size * (state->taps[3].offset - first));
  return row + t % 3 * element_size * (state->taps[1].offset - first);
}

INLINE vec load_tap(const microkernel_state *state, int64_t offset, int64_t t) {
  const float *src = get_tap_address(state, state->operands.source, sizeof(float), offset, t);
  return state->packed ? vec_load_masked(src, state->packed->span) : vec_load(src);
}

// Always loads a full vector: source_argmax is in scratch, which is padded.
INLINE ivec load_argmax(const microkernel_state *state, int64_t offset) {
  if (state->operands.is_argmax_int32)
    return *(const unaligned_ivec *)((const int32_t *)state->operands.source_argmax + offset);
  return ivec_from_bytes(
      *(const byte_vec *)((const uint8_t *)state->operands.source_argmax + offset));
}

INLINE void store_argmax(const microkernel_state *state, int64_t offset, ivec indices) {
  uint8_t *argmax_uint8 = state->operands.argmax;
  int32_t *argmax_int32 = state->operands.argmax;
  if (state->packed) {
    indices = (ivec)vec_permute((vec)indices, state->packed->permutation);
    const tensor_offsets *lane_offsets = state->packed->lane_offsets;
    for (int64_t lane = 0, count = state->packed->count; lane < count; lane++)
      if (state->operands.is_argmax_int32)
        argmax_int32[offset + lane_offsets[lane].argmax] = indices[lane];
      else
        argmax_uint8[offset + lane_offsets[lane].argmax] = (uint8_t)indices[lane];
  } else if (state->operands.is_argmax_int32) {
    *(unaligned_ivec *)(argmax_int32 + offset) = indices;
  } else {
    *(byte_vec *)(argmax_uint8 + offset) = ivec_to_bytes(indices);
  }
}

INLINE void store_target(const microkernel_state *state, int64_t offset, vec value) {
  float *dst = state->operands.target + offset;
  const lane_packing *packed = state->packed;
  __builtin_prefetch(dst + PREFETCH_DISTANCE, 1);
  if (!packed)
    vec_store(dst, value);
  else if (packed->lane_offsets[packed->count - 1].target == packed->count - 1)
    vec_store_masked(dst, vec_permute(value, packed->permutation), packed->count);
  else
    for (int lane = 0; lane < packed->count; lane++)
      dst[packed->lane_offsets[lane].target] = value[packed->permutation[lane]];
}

INLINE vec load_weighted_tap(const microkernel_state *state, int64_t offset, int64_t t) {
  return load_tap(state, offset, t) * state->taps[t].weight;
}

// Uses two accumulators, to halve the dependency chain.
INLINE vec sum_taps(const microkernel_state *state, int64_t offset) {
  int64_t t = state->tap_count % 2;
  vec even = t ? load_weighted_tap(state, offset, 0) : -(vec){}, odd = -(vec){}, block_sum = odd;
  if (state->unrolled_taps) {
    UNROLL for (; t < state->unrolled_taps; t += 2) odd += load_weighted_tap(state, offset, t),
        even += load_weighted_tap(state, offset, t + 1);
    return even + odd;
  }
  for (; t < state->tap_count; t += 2) {
    odd += load_weighted_tap(state, offset, t);
    even += load_weighted_tap(state, offset, t + 1);
    if (t % SUM_BLOCK >= SUM_BLOCK - 2) block_sum += even + odd, even = odd = (vec){};
  }
  return even + odd + block_sum;
}

INLINE vec load_tap_to_register(const microkernel_state *state, int64_t offset, int64_t t) {
  return vec_keep_in_register(load_tap(state, offset, t));
}

INLINE vec find_max_of_three_taps(const microkernel_state *state, int64_t offset, int64_t t) {
  return vec_max3(load_tap_to_register(state, offset, t),
                  load_tap_to_register(state, offset, t + 1),
                  load_tap_to_register(state, offset, t + 2));
}

// A ternary reduction tree keeps the dependency chain short.
INLINE vec find_max_of_taps(const microkernel_state *state, int64_t offset) {
  int64_t t = state->tap_count < 3 ? 1 : 3;
  vec maximum =
      t == 3 ? find_max_of_three_taps(state, offset, 0) : load_tap_to_register(state, offset, 0);
  for (; t + 6 <= state->tap_count; t += 6)
    maximum = vec_max3(maximum, find_max_of_three_taps(state, offset, t),
                       find_max_of_three_taps(state, offset, t + 3));
  for (; t + 2 <= state->tap_count; t += 2)
    maximum = vec_max3(maximum, load_tap_to_register(state, offset, t),
                       load_tap_to_register(state, offset, t + 1));
  return t < state->tap_count ? vec_max3(load_tap_to_register(state, offset, t), maximum, maximum)
                              : maximum;
}

// Returns `argmax` with the index of tap `t` in lanes where `value` equals `maximum`, unless
// `argmax` is already lower. Callers visit the taps in descending order.
INLINE ivec update_argmax(const microkernel_state *state, int64_t offset, int64_t t, vec value,
                          vec maximum, ivec argmax) {
  ivec index = ivec_splat(state->taps[t].index);
  if (state->operands.reduction == REDUCE_ARGMAX_MERGE)
    index = ivec_min(index + load_argmax(state, offset + state->taps[t].offset), argmax);
  return ivec_select_equal(value, maximum, index, argmax);
}

INLINE ivec find_argmax_of_taps(const microkernel_state *state, int64_t offset, vec maximum) {
  // If the indices are sorted, the last tap is the default and needs no comparison.
  bool is_ordered = state->operands.reduction == REDUCE_ARGMAX;
  ivec argmax = ivec_splat(is_ordered ? state->taps[state->tap_count - 1].index : INT32_MAX);
  UNROLL for (int t = state->unrolled_taps - 2; t >= 0; t--) argmax =
      update_argmax(state, offset, t, load_tap_to_register(state, offset, t), maximum, argmax);
  for (int64_t t = state->tap_count - 1 - is_ordered; !state->unrolled_taps && t >= 0; t--)
    argmax = update_argmax(state, offset, t, load_tap(state, offset, t), maximum, argmax);
  if (__builtin_expect(vec_all_less_equal(maximum, maximum), 1)) return argmax;
  for (int64_t t = state->tap_count - 1; t >= 0; t--)
    argmax = update_argmax(state, offset, t, (vec)~vec_is_nan(load_tap(state, offset, t)), (vec){},
                           argmax);
  return argmax;
}

INLINE vec add_tap_if_argmax(const microkernel_state *state, int64_t offset, int64_t t, vec sum) {
  const uint8_t *argmax = get_tap_address(state, state->operands.source_argmax, 1, offset, t);
  return vec_add_if_byte_equal(sum, load_tap(state, offset, t), *(const byte_vec *)argmax,
                               state->taps[t].index);
}

INLINE vec sum_argmax_taps(const microkernel_state *state, int64_t offset) {
  vec sum = {};
  UNROLL for (int t = 0; t < state->unrolled_taps; t++) sum =
      add_tap_if_argmax(state, offset, t, sum);
  for (int64_t t = state->unrolled_taps; t < state->tap_count; t++)
    sum = add_tap_if_argmax(state, offset, t, sum);
  return sum;
}

// The hardware prefetcher cannot track a stream that several taps read at different offsets.
INLINE void prefetch_tap(const microkernel_state *state, int64_t offset, int64_t t) {
  __builtin_prefetch(
      (const float *)get_tap_address(state, state->operands.source, sizeof(float), offset, t) +
      PREFETCH_DISTANCE);
}

INLINE void reduce_window(const microkernel_state *state, tensor_offsets offsets) {
  pool_reduction reduction = state->operands.reduction;
  // In a 3x3 window, adjacent windows have already loaded the first row and column.
  UNROLL for (int t = 0; t < state->unrolled_taps;
              t++) if (state->unrolled_taps != 9 || (t > 3 && t != 6))
      prefetch_tap(state, offsets.source, t);
  vec value = reduction == REDUCE_SUM            ? sum_taps(state, offsets.source)
              : reduction == REDUCE_MAX_GRADIENT ? sum_argmax_taps(state, offsets.source)
                                                 : find_max_of_taps(state, offsets.source);
  if (reduction == REDUCE_ARGMAX || reduction == REDUCE_ARGMAX_MERGE) {
    store_argmax(state, offsets.argmax, find_argmax_of_taps(state, offsets.source, value));
    if (!state->operands.target) return;
  }
  store_target(state, offsets.target, value);
}

INLINE vec reduce_three(const microkernel_state *state, vec a, vec b, vec c) {
  return state->operands.reduction == REDUCE_SUM ? a + b + c : vec_max3(a, b, c);
}

INLINE vec reduce_two(const microkernel_state *state, vec a, vec b) {
  return state->operands.reduction == REDUCE_SUM ? a + b : vec_max2(a, b);
}

INLINE vec reduce_slide_term(const microkernel_state *state, int64_t offset, int64_t index) {
  offset += index * state->slide.step.source;
  return state->operands.reduction == REDUCE_SUM ? sum_taps(state, offset)
                                                 : find_max_of_taps(state, offset);
}

// Reduces four adjacent windows, which share all terms but the three at each end.
INLINE void reduce_sliding_windows(const microkernel_state *state, tensor_offsets offsets) {
  int64_t size = state->slide.count, source_offset = offsets.source,
          step = state->slide.step.target;
  UNROLL for (int i = 0; i < SLIDE_TARGETS; i++) prefetch_tap(
      state, source_offset + (size - 1 + i) * state->slide.step.source, state->tap_count - 1);
  vec left_term = reduce_slide_term(state, source_offset, 2),
      right_term = reduce_slide_term(state, source_offset, size);
  vec middle = vec_splat(state->operands.reduction == REDUCE_SUM ? -0.0F : -INFINITY);
  if (size % 2 == 0) middle = reduce_slide_term(state, source_offset, 3);
  for (int64_t i = 4 - size % 2; i < size; i += 2)
    middle = reduce_three(state, reduce_slide_term(state, source_offset, i),
                          reduce_slide_term(state, source_offset, i + 1), middle);
  vec left = reduce_three(state, reduce_slide_term(state, source_offset, 1), left_term, middle);
  vec right =
      reduce_three(state, reduce_slide_term(state, source_offset, size + 1), right_term, middle);
  store_target(state, offsets.target,
               reduce_two(state, reduce_slide_term(state, source_offset, 0), left));
  store_target(state, offsets.target + step, reduce_two(state, left, right_term));
  store_target(state, offsets.target + 2 * step, reduce_two(state, left_term, right));
  store_target(state, offsets.target + 3 * step,
               reduce_two(state, right, reduce_slide_term(state, source_offset, size + 2)));
}

INLINE vec load_tap_term(const microkernel_state *state, int64_t offset, int64_t t) {
  return state->operands.reduction == REDUCE_SUM ? load_weighted_tap(state, offset, t)
                                                 : load_tap_to_register(state, offset, t);
}

// Stores the argmax of UNROLL_VECTORS windows. Returns false, storing nothing, if a maximum is NaN.
INLINE bool find_argmax_unrolled(const microkernel_state *state, tensor_offsets offsets,
                                 tensor_offsets step, const vec *maximum) {
  ivec argmax[UNROLL_VECTORS], is_nan = {};
  UNROLL for (int i = 0; i < UNROLL_VECTORS; i++) is_nan |= vec_is_nan(maximum[i]),
      argmax[i] = ivec_splat(INT32_MAX);
  if (__builtin_expect(vec_movemask(is_nan), 0)) return false;
  for (int64_t t = state->tap_count - 1; t >= 0; t--) {
    UNROLL for (int i = 0; i < UNROLL_VECTORS; i++) {
      int64_t source_offset = offsets.source + i * step.source;
      argmax[i] = update_argmax(state, source_offset, t, load_tap(state, source_offset, t),
                                maximum[i], argmax[i]);
    }
  }
  UNROLL for (int i = 0; i < UNROLL_VECTORS; i++)
      store_argmax(state, offsets.argmax + i * step.argmax, argmax[i]);
  return true;
}

// Reduces UNROLL_VECTORS windows per traversal of the tap list, which would otherwise cost more
// than the source loads. Returns false, storing nothing, if find_argmax_unrolled does.
INLINE bool reduce_windows_unrolled(const microkernel_state *state, tensor_offsets offsets,
                                    tensor_offsets step) {
  vec values[UNROLL_VECTORS];
  UNROLL for (int i = 0; i < UNROLL_VECTORS; i++)
      prefetch_tap(state, offsets.source + i * step.source, state->tap_count - 1);
  UNROLL for (int i = 0; i < UNROLL_VECTORS; i++) values[i] =
      load_tap_term(state, offsets.source + i * step.source, 0);
  // The maximum is idempotent, so the last tap may be read twice.
  for (int64_t t = 1; t < state->tap_count; t += state->operands.reduction == REDUCE_SUM ? 1 : 2) {
    UNROLL for (int i = 0; i < UNROLL_VECTORS; i++) {
      int64_t source_offset = offsets.source + i * step.source;
      values[i] =
          state->operands.reduction == REDUCE_SUM
              ? values[i] + load_tap_term(state, source_offset, t)
              : vec_max3(values[i], load_tap_term(state, source_offset, t),
                         load_tap_term(state, source_offset, min64(t + 1, state->tap_count - 1)));
    }
  }
  if (state->operands.reduction > REDUCE_MAX) {
    if (!find_argmax_unrolled(state, offsets, step, values)) return false;
    if (!state->operands.target) return true;
  }
  UNROLL for (int i = 0; i < UNROLL_VECTORS; i++)
      store_target(state, offsets.target + i * step.target, values[i]);
  return true;
}

// Runs the two innermost loops. The local copies tell the compiler that no store aliases them.
INLINE void run_loops(microkernel_state state, bool is_sliding, tensor_offsets start,
                      const loop *loops) {
  loop inner = loops[0], outer = loops[1];
  bool can_unroll = !state.packed && !state.unrolled_taps &&
                    state.operands.reduction != REDUCE_MAX_GRADIENT && state.tap_count > 0 &&
                    state.tap_count <= SUM_BLOCK;
  for (; outer.count > 0; outer.count--, start = advance_offsets(start, outer.step, 1)) {
    tensor_offsets offsets = start;
    int64_t remaining = inner.count;
    while (can_unroll && remaining >= UNROLL_VECTORS &&
           reduce_windows_unrolled(&state, offsets, inner.step))
      remaining -= UNROLL_VECTORS, offsets = advance_offsets(offsets, inner.step, UNROLL_VECTORS);
    for (; remaining > 0; remaining--, offsets = advance_offsets(offsets, inner.step, 1))
      is_sliding ? reduce_sliding_windows(&state, offsets) : reduce_window(&state, offsets);
  }
}

INLINE void run_full_vectors(microkernel_state state, pool_reduction reduction, int unrolled_taps,
                             bool is_sliding, tensor_offsets start, const loop *loops) {
  pool_tap taps[MAX_UNROLLED_TAPS];
  UNROLL for (int t = 0; t < unrolled_taps; t++) taps[t] = state.taps[t];
  if (unrolled_taps)
    state.taps = taps, state.tap_count = unrolled_taps, state.operands.is_argmax_int32 = false;
  state.unrolled_taps = unrolled_taps;
  state.operands.reduction = reduction;
  state.packed = nullptr;
  run_loops(state, is_sliding, start, loops);
}

// Specializes each reduction for the tap counts that are common enough to justify the code size.
INLINE void dispatch_tap_count(const microkernel_state *state, pool_reduction reduction,
                               tensor_offsets start, const loop *loops) {
  int64_t count = LANES < 8 || (reduction == REDUCE_ARGMAX && state->operands.is_argmax_int32)
                      ? 0
                      : state->tap_count;
  bool is_sum = reduction == REDUCE_SUM || reduction == REDUCE_MAX_GRADIENT,
       is_sliding = reduction <= REDUCE_MAX && state->slide.count;
  if (count == 1 && is_sliding) return run_full_vectors(*state, reduction, 1, true, start, loops);
  if (count == 3 && is_sliding) return run_full_vectors(*state, reduction, 3, true, start, loops);
  if (count == 1 && is_sum) return run_full_vectors(*state, reduction, 1, false, start, loops);
  if (count == 2 && is_sum) return run_full_vectors(*state, reduction, 2, false, start, loops);
  if (count == 3 && reduction != REDUCE_MAX_GRADIENT)
    return run_full_vectors(*state, reduction, 3, false, start, loops);
  if (count == 4) return run_full_vectors(*state, reduction, 4, false, start, loops);
  if (count == 9) return run_full_vectors(*state, reduction, 9, false, start, loops);
  run_full_vectors(*state, reduction, 0, false, start, loops);
}

bool ISA_NAME(can_pool_microkernel_slide)(pool_reduction reduction, int64_t tap_count,
                                          int64_t channels) {
  return LANES >= 8 && reduction <= REDUCE_MAX && (tap_count == 1 || tap_count == 3) &&
         channels >= LANES;
}

static void dispatch_reduction(const microkernel_state *state, tensor_offsets start,
                               const loop *loops) {
  if (state->packed)
    return run_loops(
        (microkernel_state){state->operands, state->taps, state->tap_count, 0, state->packed},
        false, start, loops);
  switch (state->operands.reduction) {
    case REDUCE_SUM: return dispatch_tap_count(state, REDUCE_SUM, start, loops);
    case REDUCE_MAX: return dispatch_tap_count(state, REDUCE_MAX, start, loops);
    case REDUCE_ARGMAX: return dispatch_tap_count(state, REDUCE_ARGMAX, start, loops);
    case REDUCE_ARGMAX_MERGE:
      return run_full_vectors(*state, REDUCE_ARGMAX_MERGE, 0, false, start, loops);
    case REDUCE_MAX_GRADIENT: return dispatch_tap_count(state, REDUCE_MAX_GRADIENT, start, loops);
  }
}

// Runs all of `nested_loops`, with the first loop replaced by `count` vectors that are `stride`
// iterations apart.
static void run_loop_nest(const microkernel_state *state, tensor_offsets start,
                          const loop *nested_loops, int64_t count, int64_t stride) {
  loop first[2] = {{count, advance_offsets((tensor_offsets){}, nested_loops[0].step, stride)},
                   nested_loops[1]};
  const loop *inner = count > 1 ? first : nested_loops + 1,
             *outer = nested_loops + (count > 1 ? 2 : 3);
  for (int64_t k = 0; k < outer[2].count; k++)
    for (int64_t j = 0; j < outer[1].count; j++) {
      tensor_offsets offsets =
          advance_offsets(advance_offsets(start, outer[2].step, k), outer[1].step, j);
      for (int64_t i = 0; i < outer[0].count; i++)
        dispatch_reduction(state, advance_offsets(offsets, outer[0].step, i), inner);
    }
}

static void pack_pixels(lane_packing *packed, int64_t channels, tensor_offsets step,
                        int64_t pixels) {
  packed->span = (pixels - 1) * step.source + channels;
  packed->count = pixels * channels;
  packed->permutation = (ivec){};
  for (int64_t pixel = 0, lane = 0; pixel < pixels; pixel++)
    for (int64_t c = 0; c < channels; c++, lane++) {
      packed->lane_offsets[lane] = advance_offsets((tensor_offsets){c, c, c}, step, pixel);
      packed->permutation[lane] = (int32_t)packed->lane_offsets[lane].source;
    }
}

static void run_packed_pixels(microkernel_state state, tensor_offsets start, int64_t channels,
                              const loop *nested_loops) {
  int64_t pixels_per_load = (LANES - channels) / max64(nested_loops->step.source, 1) + 1;
  int64_t pixels = min64(min64(pixels_per_load, LANES / channels), nested_loops->count);
  lane_packing packed;
  pack_pixels(&packed, channels, nested_loops->step, pixels);
  state.packed = &packed;
  run_loop_nest(&state, start, nested_loops, nested_loops->count / pixels, pixels);
  if (nested_loops->count % pixels)
    run_loop_nest(&state, advance_offsets(start, nested_loops->step, nested_loops->count - pixels),
                  nested_loops, 1, pixels);
}

// Copies `loops` to `nested_loops` innermost first, merging contiguous loops and dropping those of
// count 1. The caller fills `nested_loops` with loops of count 1 beforehand.
static void simplify_loops(const loop *loops, loop *nested_loops) {
  *nested_loops = loops[REGION_AXES - 1];
  for (int a = REGION_AXES - 2; a >= 0; a--) {
    if (loops[a].count == 1) continue;
    tensor_offsets gap = advance_offsets(loops[a].step, nested_loops->step, -nested_loops->count);
    if (gap.source || gap.target || gap.argmax)
      *++nested_loops = loops[a];
    else
      nested_loops->count *= loops[a].count;
  }
}

void ISA_NAME(run_pool_microkernel)(const pool_microkernel_operands *operands,
                                    const pool_region *region) {
  microkernel_state state = {*operands, region->taps, region->tap_count, .slide = region->slide};
  loop nested_loops[REGION_AXES + 2];  // run_loop_nest reads six loops, from index 0 or 1
  for (int a = 0; a < COUNT_OF(nested_loops); a++) nested_loops[a] = (loop){.count = 1};
  simplify_loops(region->loops, nested_loops);
  int64_t length = nested_loops[0].count;
  if (length < LANES) return run_packed_pixels(state, region->start, length, nested_loops + 1);
  run_loop_nest(&state, region->start, nested_loops, length / LANES, LANES);
  // The tail vector overlaps the previous one, and rewrites the overlap with the same values.
  if (length % LANES)
    run_loop_nest(&state, advance_offsets(region->start, nested_loops[0].step, length - LANES),
                  nested_loops, 1, LANES);
}
