// Packs the filter, applying G along the pre-transformed axes. A few rows at a time are gathered
// and transformed in L1, so that the transformed filter is written once and never read back.
#include "ops/kernels/common/simd_transpose.h"
#include "ops/kernels/conv/winograd/guard.h"
#include "ops/kernels/conv/winograd/stages.h"
#include "ops/kernels/conv/winograd/transforms.h"

enum { GATHERED_FLOATS = 2048 };  // exceeded only if one input channel needs more
enum { RUN_INPUTS = 16 };         // one cache line

// A range of merged channels within one K block, for one panel.
typedef struct {
  const winograd_layout *layout;
  range inputs, outputs;
  float *dst;  // the next pre-transformed point
} filter_rows;

INLINE vec gather_weights(const float *src, int64_t stride, int64_t count) {
  if (stride == 1) return vec_load_partial(src, count);
  vec weights = {};
  if (count >= LANES) {
    UNROLL for (int lane = 0; lane < LANES; lane++) weights[lane] = src[lane * stride];
  } else {
    for (int lane = 0; lane < count; lane++) weights[lane] = src[lane * stride];
  }
  return weights;
}

// Caches winograd_get_source_tap for each tap of `phase`.
typedef struct {
  int64_t phase, sources[MAX_TAPS];
} tap_table;

// Gathers one tap of `inputs` input channels, evenly spaced in the filter, for `count` outputs.
INLINE void gather_tap(const conv_filter *filter, const float *src, int64_t inputs, int64_t count,
                       int64_t prefetch_distance, float *dst, int64_t width) {
  int64_t i = 0;
  for (; filter->in_stride == 1 && count >= LANES && i + LANES <= inputs; i += LANES) {
    vec square[LANES];
    UNROLL for (int v = 0; v < LANES; v++) {
      square[v] = vec_load(src + i + v * filter->out_stride);
      __builtin_prefetch(src + i + v * filter->out_stride + prefetch_distance);
    }
    transpose_square(square);
    UNROLL for (int v = 0; v < LANES; v++) vec_store(dst + (i + v) * width, square[v]);
  }
  for (; i < inputs; i++) {
    __builtin_prefetch(src + i * filter->in_stride + prefetch_distance);
    vec_store(dst + i * width,
              gather_weights(src + i * filter->in_stride, filter->out_stride, count));
  }
}

// Writes [tap][input][output] to `dst`. Gathering RUN_INPUTS inputs at a time reads whole cache
// lines in any filter layout, and few rows of a filter whose outermost axis is the output channel.
static void gather_rows(const filter_rows *rows, conv_filter filter, tap_table *table, float *dst) {
  const winograd_layout *l = rows->layout;
  const conv_problem *p = l->problem;
  int64_t width = get_range_size(rows->outputs), tap_floats = get_range_size(rows->inputs) * width;
  int64_t taps = l->taps, prefetch_distance = (p->transposed ? -2 : 2) * filter.tap_stride;
  for (int64_t i = rows->inputs.begin, inputs; i < rows->inputs.end;
       i += inputs, dst += inputs * width) {
    int64_t phase = p->planar_input ? i % l->phases : i / p->in_channels;
    int64_t channel = p->planar_input ? i / l->phases : i % p->in_channels;
    inputs = p->planar_input
                 ? 1
                 : min64(rows->inputs.end - i,
                         min64(p->in_channels - channel, RUN_INPUTS - channel % RUN_INPUTS));
    for (int64_t tap = 0; phase != table->phase && tap < taps; tap++)
      table->sources[tap] = ISA_NAME(winograd_get_source_tap)(l, phase, tap);
    table->phase = phase;
    for (int64_t tap = 0; tap < taps; tap++) {
      int64_t source = table->sources[tap];
      const float *src =
          filter.data + max64(source, 0) * filter.tap_stride + channel * filter.in_stride;
      for (int64_t column = 0; column < width; column += LANES) {
        int64_t output = rows->outputs.begin + column;
        gather_tap(&filter, src + output * filter.out_stride, inputs,
                   source < 0 ? 0 : p->out_channels - output, prefetch_distance,
                   dst + tap * tap_floats + column, width);
      }
    }
  }
}

static void store_point(filter_rows *rows, const float *weights) {
  const winograd_layout *l = rows->layout;
  int64_t width = get_range_size(rows->outputs), tap_floats = get_range_size(rows->inputs) * width;
  int64_t packed_tap_floats = count_k_block_channels(l, rows->inputs.begin / l->config.kc) * width;
  for (int64_t tap = 0; tap < l->runtime_taps; tap++)
    memcpy(rows->dst + tap * packed_tap_floats, weights + tap * tap_floats,
           tap_floats * sizeof(float));
  rows->dst += l->runtime_taps * l->channels * width;
}

// `weights` has `floats` elements, and is untransformed from `axis` on.
static void transform_and_store_points(filter_rows *rows, int64_t axis, const float *weights,
                                       int64_t floats, float *transformed) {
  if (axis == rows->layout->config.pretransformed_axes) {
    store_point(rows, weights);
    return;
  }
  const tiled_axis *a = &rows->layout->axis[axis];
  floats /= a->taps;
  transform_and_store_points(rows, axis + 1, weights + (a->taps - 1) * floats, floats, transformed);
  if (has_zero_point(a->points))
    transform_and_store_points(rows, axis + 1, weights, floats, transformed);
  for (int pair = 0; pair < count_point_pairs(a->points); pair++) {
    float point = (float)get_pair_point(a->points, pair);
    ISA_NAME(winograd_apply_filter_transform)(weights, transformed, floats, a->taps, point);
    transform_and_store_points(rows, axis + 1, transformed, floats, transformed + 2 * floats);
    transform_and_store_points(rows, axis + 1, transformed + floats, floats,
                               transformed + 2 * floats);
  }
}

// Transforms one K block of one panel into `packed`, and copies its untransformed taps there in
// `tap_layout`.
static void pack_pretransformed_block(filter_rows k_block, const winograd_layout *tap_layout,
                                      const conv_filter *filter, tap_table *table, float *packed) {
  const winograd_layout *l = k_block.layout;
  // The results for a pair of points, over all axes, need less than twice the space of the taps.
  alignas(CACHE_LINE_BYTES) float buffer[3 * (GATHERED_FLOATS + MAX_TAPS * NR)];
  float *taps = packed + get_packed_filter_offsets(l).taps;
  int64_t row_floats = l->taps * get_range_size(k_block.outputs);
  int64_t row_count = max64(1, GATHERED_FLOATS / row_floats);
  for (int64_t first = k_block.inputs.begin; first < k_block.inputs.end; first += row_count) {
    range inputs = {first, min64(k_block.inputs.end, first + row_count)};
    filter_rows rows = {l, inputs, k_block.outputs,
                        packed + get_filter_row_offset(l, k_block.outputs, first)};
    int64_t floats = get_range_size(inputs) * row_floats;
    gather_rows(&rows, *filter, table, buffer);
    transform_and_store_points(&rows, DEPTH, buffer, floats, buffer + floats);
    rows.layout = tap_layout;
    rows.dst = taps + get_filter_row_offset(tap_layout, k_block.outputs, first);
    store_point(&rows, buffer);
  }
}

void ISA_NAME(winograd_pack_filter)(const conv_plan *plan, const conv_filter *filter, float *packed,
                                    thread_context self) {
  winograd_layout l = get_plan_layout(plan), tap_layout = l;
  winograd_config untransformed = l.config;
  untransformed.pretransformed_axes = 0;
  ISA_NAME(winograd_set_config)(&tap_layout, &untransformed);
  tap_table table = {.phase = -1};
  range share = get_thread_share(self, l.config.panel_count * l.k_block_count);
  for (int64_t i = share.begin; i < share.end; i++) {
    int64_t panel = i / l.k_block_count, first = i % l.k_block_count * l.config.kc;
    filter_rows k_block = {&l,
                           {first, first + count_k_block_channels(&l, i % l.k_block_count)},
                           get_panel_channels(&l, panel)};
    float *taps = packed + get_packed_filter_offsets(&l).taps +
                  get_filter_row_offset(&tap_layout, k_block.outputs, first);
    if (l.pretransformed_points == 1)
      gather_rows(&k_block, *filter, &table, taps);
    else
      pack_pretransformed_block(k_block, &tap_layout, filter, &table, packed);
    measure_filter_block(&l, panel, k_block.inputs, taps, packed);
  }
  wait_at_barrier(self);
  if (self.index == 0) derive_channel_scales(&l, packed);
}
