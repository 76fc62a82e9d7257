// Separable pooling at stride 1, at a cost independent of the window size (the van Herk/Gil-Werman
// algorithm). Along each axis, the windows of `size` adjacent targets all contain one common
// source. Each window is a suffix reduction that ends at that source, combined with a prefix
// reduction that starts after it, and both are computed incrementally from one target to the next.
// With one channel, vectors run along the width, where the taps are shifted loads of a padded row.
#include "ops/kernels/common/simd_lanes.h"
#include "ops/kernels/pooling/tiling.h"

enum {
  UNROLL_VECTORS = 4,
  UNROLL_FLOATS = UNROLL_VECTORS * LANES,
  MAX_SHIFTED_TAPS = 16,
  CACHE_LINE_FLOATS = 16,
  // Smaller windows are faster in the tiled algorithm. The threshold is higher when there are fewer
  // than UNROLL_FLOATS channels.
  MIN_TAPS = 10,
  MIN_TAPS_FEW_CHANNELS = 28,
  MAX_WINDOW_SIZE = 512,  // bounds the accumulated rounding error
  MAX_SCRATCH_BYTES = 16 << 20,
  PREFETCH_DISTANCE = 64,
  PLANE_PREFETCH_DISTANCE = 512,
};

// Target i reduces `size` sources, starting at i - pad_before. A gradient uses the mirrored window.
// A slice is the sub-tensor at one index of the axis.
typedef struct {
  int64_t source_count, target_count, size, pad_before;
  float *source_weights, *target_weights;
  int64_t slice_pixels;  // source pixels per slice
  float *buffer;         // `size` result slices, the input of the next axis
  int64_t buffer_stride;
} sliding_axis;

typedef struct {
  const pool_job *job;
  int64_t channels;
  int axis_count;
  sliding_axis axes[WINDOW_AXES];
} sliding_state;

// A sequence of slices that are `step` floats apart. All three distances are in floats.
typedef struct {
  float *data;
  int64_t step, pixel_stride, prefetch_distance;
} slice_view;

static float get_identity(bool is_max) { return is_max ? -INFINITY : -0.0F; }

static float *allocate_scratch(char *scratch, int64_t *used_bytes, int64_t floats) {
  float *allocation = scratch ? (float *)(scratch + *used_bytes) : nullptr;
  *used_bytes += round_up(floats * (int64_t)sizeof(float), SCRATCH_ALIGNMENT);
  return allocation;
}

// Initializes `state` and returns the scratch bytes that it uses. With a null `scratch`, only
// computes that size.
static int64_t init_sliding_state(sliding_state *state, const pool_problem *problem,
                                  bool is_gradient, char *scratch) {
  int64_t used_bytes = 0, pixels = is_gradient ? count_window_outputs(&problem->window)
                                               : count_window_inputs(&problem->window);
  const window_axis *width = &problem->window.axis[WINDOW_AXES - 1];
  for (const window_axis *w = problem->window.axis; w <= width; w++) {
    bool pads_rows = problem->channels == 1 && w + 1 == width;
    if (w->in == 1 && w->out == 1 && w < width && !pads_rows) continue;
    sliding_axis *axis = &state->axes[state->axis_count++];
    *axis = is_gradient ? (sliding_axis){w->out, w->in, w->size, w->size - 1 - w->pad_before}
                        : (sliding_axis){w->in, w->out, w->size, w->pad_before};
    axis->slice_pixels = pixels /= axis->source_count;
    float *ones = allocate_scratch(scratch, &used_bytes, w->in),
          *inverse_tap_counts = allocate_scratch(scratch, &used_bytes, w->out);
    int64_t padding = pads_rows ? MAX_SHIFTED_TAPS : 0;
    axis->buffer_stride =
        pads_rows ? round_up(pixels, LANES) + padding : pixels * problem->channels;
    int64_t floats = padding + min64(w->size, axis->target_count) * axis->buffer_stride;
    float *buffer = allocate_scratch(scratch, &used_bytes, floats);
    for (int64_t i = 0; scratch && pads_rows && i < floats; i++)
      buffer[i] = get_identity(state->job->reduction == REDUCE_MAX);
    axis->buffer = scratch ? buffer + padding : nullptr;
    axis->source_weights = is_gradient ? inverse_tap_counts : ones;
    axis->target_weights = is_gradient ? ones : inverse_tap_counts;
    for (int64_t i = 0; scratch && i < w->in; i++) ones[i] = 1;
    for (int64_t i = 0; scratch && i < w->out; i++) {
      range valid_taps = get_valid_taps(w, i);
      inverse_tap_counts[i] = 1 / (float)(valid_taps.end - valid_taps.begin);
    }
  }
  return used_bytes;
}

static bool is_sliding_profitable(const pool_problem *problem) {
  const window_axis *width = &problem->window.axis[WINDOW_AXES - 1];
  if (problem->channels == 1)
    return min64(width->in, width->out) >= UNROLL_FLOATS && width->size <= MAX_SHIFTED_TAPS;
  return problem->channels >= LANES &&
         count_window_taps(&problem->window) >=
             (problem->channels < UNROLL_FLOATS ? MIN_TAPS_FEW_CHANNELS : MIN_TAPS);
}

int64_t ISA_NAME(get_sliding_pool_scratch_bytes)(const pool_problem *problem) {
  for (const window_axis *w = problem->window.axis; w < problem->window.axis + WINDOW_AXES; w++)
    if (w->stride > 1 || w->dilation > 1 || w->size > MAX_WINDOW_SIZE) return 0;
  if (!is_sliding_profitable(problem)) return 0;
  int64_t max_bytes = max64(init_sliding_state(&(sliding_state){}, problem, false, nullptr),
                            init_sliding_state(&(sliding_state){}, problem, true, nullptr));
  return max_bytes <= MAX_SCRATCH_BYTES ? max_bytes : 0;
}

#define FOR_EACH_VECTOR UNROLL for (int64_t v = 0; v < vectors; v++)

INLINE void accumulate_source(vec *accumulators, int vectors, bool is_max, const sliding_axis *axis,
                              slice_view src, int64_t source) {
  if ((uint64_t)source >= (uint64_t)axis->source_count) return;
  const float *address = src.data + source * src.step;
  FOR_EACH_VECTOR if (v * LANES % CACHE_LINE_FLOATS == 0)
      __builtin_prefetch(address + src.prefetch_distance + v * LANES);
  FOR_EACH_VECTOR {
    vec value = vec_load(address + v * LANES);
    accumulators[v] = is_max ? vec_max2(accumulators[v], value)
                             : accumulators[v] + value * axis->source_weights[source];
  }
}

// Computes `vectors` vectors of each of `targets`, at most axis->size of them. `dst` points to the
// first target.
INLINE void slide_vectors(const sliding_axis *axis, range targets, slice_view src, slice_view dst,
                          int vectors, bool is_max) {
  vec accumulators[UNROLL_VECTORS], identity = vec_splat(get_identity(is_max));
  int64_t first = targets.begin - axis->pad_before, count = targets.end - targets.begin;
  FOR_EACH_VECTOR accumulators[v] = identity;
  for (int64_t i = min64(first + axis->size, axis->source_count) - 1; i >= max64(first + count, 0);
       i--)
    accumulate_source(accumulators, vectors, is_max, axis, src, i);
  for (int64_t i = count - 1; i >= 0; i--) {
    accumulate_source(accumulators, vectors, is_max, axis, src, first + i);
    FOR_EACH_VECTOR vec_store(dst.data + i * dst.step + v * LANES, accumulators[v]);
  }
  FOR_EACH_VECTOR accumulators[v] = identity;
  for (int64_t i = 0; i < count; i++) {
    float *address = dst.data + i * dst.step, weight = axis->target_weights[targets.begin + i];
    FOR_EACH_VECTOR if (v * LANES % CACHE_LINE_FLOATS == 0)
        __builtin_prefetch(address + dst.prefetch_distance + v * LANES, 1);
    FOR_EACH_VECTOR {
      vec suffix = vec_load(address + v * LANES);
      vec_store(address + v * LANES,
                is_max ? vec_max2(accumulators[v], suffix) : (suffix + accumulators[v]) * weight);
    }
    if (i + 1 < count)
      accumulate_source(accumulators, vectors, is_max, axis, src, first + axis->size + i);
  }
}

// The tail overlaps the previous vectors, and rewrites the overlap with the same values.
INLINE void slide_span(sliding_axis axis, range targets, slice_view src, slice_view dst,
                       int64_t floats, bool is_max) {
  for (int64_t done = 0; done < floats;) {
    bool is_unrolled = floats >= UNROLL_FLOATS && floats - done > LANES;
    int64_t offset = min64(done, floats - (is_unrolled ? UNROLL_FLOATS : LANES));
    slice_view source = {src.data + offset, src.step, .prefetch_distance = src.prefetch_distance},
               target = {dst.data + offset, dst.step, .prefetch_distance = dst.prefetch_distance};
    if (is_unrolled)
      slide_vectors(&axis, targets, source, target, UNROLL_VECTORS, is_max);
    else
      slide_vectors(&axis, targets, source, target, 1, is_max);
    done += is_unrolled ? UNROLL_FLOATS : LANES;
  }
}

static void slide_block(const sliding_state *state, const sliding_axis *axis, range targets,
                        slice_view src, slice_view dst) {
  int64_t span_count = src.pixel_stride == state->channels ? 1 : axis->slice_pixels;
  int64_t floats = axis->slice_pixels / span_count * state->channels;
  for (; span_count > 0; span_count--, src.data += src.pixel_stride, dst.data += dst.pixel_stride) {
    if (state->job->reduction == REDUCE_MAX)
      slide_span(*axis, targets, src, dst, floats, true);
    else
      slide_span(*axis, targets, src, dst, floats, false);
  }
}

// Pools one padded single-channel row. After the first one or two taps, the rest are reduced in
// pairs.
INLINE void pool_shifted_row(sliding_axis axis, const float *src, float *dst, bool is_max) {
  const int vectors = UNROLL_VECTORS;
  for (int64_t done = 0; done < axis.target_count; done += UNROLL_FLOATS) {
    int64_t offset = min64(done, axis.target_count - UNROLL_FLOATS), t = 2 - axis.size % 2;
    const float *first = src + offset - axis.pad_before;
    vec accumulators[UNROLL_VECTORS];
    FOR_EACH_VECTOR accumulators[v] = vec_load(first + v * LANES);
    if (t == 2) {
      FOR_EACH_VECTOR {
        vec value = vec_load(first + 1 + v * LANES);
        accumulators[v] = is_max ? vec_max2(accumulators[v], value) : accumulators[v] + value;
      }
    }
    for (; t < axis.size; t += 2) {
      FOR_EACH_VECTOR {
        vec a = vec_keep_in_register(vec_load(first + t + v * LANES)),
            b = vec_keep_in_register(vec_load(first + t + 1 + v * LANES));
        accumulators[v] = is_max ? vec_max3(accumulators[v], a, b) : accumulators[v] + (a + b);
      }
    }
    FOR_EACH_VECTOR if (v * LANES % CACHE_LINE_FLOATS == 0)
        __builtin_prefetch(dst + offset + PLANE_PREFETCH_DISTANCE + v * LANES, 1);
    FOR_EACH_VECTOR vec_store(
        dst + offset + v * LANES,
        is_max ? accumulators[v]
               : accumulators[v] * vec_load(axis.target_weights + offset + v * LANES));
  }
}

static void pool_shifted_rows(const sliding_state *state, const sliding_axis *axis, int64_t count,
                              slice_view src, slice_view dst) {
  for (int64_t i = 0; state->job->is_gradient && i < count; i++) {
    float *row = src.data + i * src.step;
    for (int64_t x = 0; x < axis->source_count; x += LANES)
      vec_store(row + x, vec_load(row + x) *
                             vec_load_partial(axis->source_weights + x, axis->source_count - x));
  }
  for (; count > 0; count--, src.data += src.step, dst.data += dst.step) {
    if (state->job->reduction == REDUCE_MAX)
      pool_shifted_row(*axis, src.data, dst.data, true);
    else
      pool_shifted_row(*axis, src.data, dst.data, false);
  }
}

// Pools axis `a` and, recursively, the axes inside it. `dst` points to target 0 of axis `a`.
static void slide_along_axis(const sliding_state *state, int a, range targets, slice_view src,
                             slice_view dst) {
  const sliding_axis *axis = &state->axes[a];
  src.step = axis->slice_pixels * src.pixel_stride;
  dst.step = dst.pixel_stride;
  for (int inner = a + 1; inner < state->axis_count; inner++)
    dst.step *= state->axes[inner].target_count;
  slice_view buffer = {axis->buffer, axis->buffer_stride, state->channels, PREFETCH_DISTANCE};
  for (int64_t first = targets.begin; first < targets.end; first += axis->size) {
    range block_targets = {first, min64(first + axis->size, targets.end)};
    slice_view target = {dst.data + first * dst.step, dst.step, dst.pixel_stride,
                         dst.prefetch_distance};
    slide_block(state, axis, block_targets, src, a + 1 < state->axis_count ? buffer : target);
    if (state->channels == 1 && a + 2 == state->axis_count) {
      pool_shifted_rows(state, axis + 1, block_targets.end - first, buffer, target);
      continue;
    }
    for (int64_t i = 0; a + 1 < state->axis_count && i < block_targets.end - first;
         i++, target.data += dst.step) {
      slice_view slice = {buffer.data + i * buffer.step, .pixel_stride = buffer.pixel_stride,
                          PREFETCH_DISTANCE};
      slide_along_axis(state, a + 1, (range){0, axis[1].target_count}, slice, target);
    }
  }
}

void ISA_NAME(run_sliding_pool)(const pool_problem *problem, const pool_job *job,
                                thread_context thread) {
  sliding_state state = {job, problem->channels};
  init_sliding_state(
      &state, problem, job->is_gradient,
      job->scratch + ISA_NAME(get_sliding_pool_scratch_bytes)(problem) * thread.index);
  int64_t inputs = count_window_inputs(&problem->window),
          outputs = count_window_outputs(&problem->window);
  int64_t source_count = job->is_gradient ? outputs : inputs, length = state.axes[0].target_count;
  int64_t target_prefetch_distance =
      max64(PREFETCH_DISTANCE, problem->window.axis[2].size * job->target_pixel_stride);
  range share = get_thread_share(thread, problem->images * length);
  for (int64_t image = share.begin / length; image * length < share.end; image++) {
    slice_view src = {(float *)job->source + image * source_count * job->source_pixel_stride,
                      .pixel_stride = job->source_pixel_stride,
                      problem->channels == 1 ? PLANE_PREFETCH_DISTANCE : PREFETCH_DISTANCE};
    slice_view dst = {
        job->target + image * (inputs + outputs - source_count) * job->target_pixel_stride,
        .pixel_stride = job->target_pixel_stride, target_prefetch_distance};
    range targets = {max64(share.begin - image * length, 0),
                     min64(share.end - image * length, length)};
    slide_along_axis(&state, 0, targets, src, dst);
  }
}
