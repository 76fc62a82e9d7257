// The max pooling gradient by scatter-add. Each thread owns a contiguous range of the input
// gradient, and visits every window that may overlap that range.
#include <string.h>

#include "ops/kernels/common/simd_lanes.h"
#include "ops/kernels/pooling/tiling.h"

enum {
  ZERO_AHEAD_FLOATS = 2048,  // zero the target only this far ahead, so that it stays in cache
  CACHE_LINE_FLOATS = 16,
  BATCH_SIZE = 8,
  PLANE_ZERO_AHEAD_FLOATS = 64,
  PLANE_BATCH_SIZE = 4,  // smaller, as addressing separate planes takes more registers
  // Receives the additions outside this thread's range. Rotating through the slots avoids a
  // dependency chain.
  DISCARD_FLOATS = 32,
};

// Offsets and ranges are in floats.
typedef struct {
  const pool_problem *problem;
  const pool_job *job;
  range share;
  int64_t zeroed_end;   // the end of the zeroed part of `share`
  int64_t window_span;  // from a window's first float to one past its last
  int64_t tap_offsets[MAX_UINT8_ARGMAX_TAPS];
  float discard_buffer[DISCARD_FLOATS];
} scatter_state;

static int64_t get_tap_offset(const pool_problem *problem, int64_t index) {
  int64_t tap_offset = 0, step = problem->channels;
  for (int a = WINDOW_AXES - 1; a >= 0; a--) {
    const window_axis *axis = &problem->window.axis[a];
    tap_offset += index % axis->size * axis->dilation * step;
    index /= axis->size;
    step *= axis->in;
  }
  return tap_offset;
}

static void zero_target_until(scatter_state *state, int64_t end) {
  if (end <= state->zeroed_end) return;
  end = min64(end + ZERO_AHEAD_FLOATS, state->share.end);
  memset(state->job->target + state->zeroed_end, 0, (end - state->zeroed_end) * sizeof(float));
  state->zeroed_end = end;
}

// dst[offsets[i]] += gradients[i * step]. Different channels never alias, so all loads are issued
// before the stores.
INLINE void add_batch(float *dst, const int64_t *offsets, const float *gradients, int64_t step,
                      int count) {
  float sums[BATCH_SIZE];
  UNROLL for (int i = 0; i < count; i++) sums[i] = dst[offsets[i]] + gradients[i * step];
  UNROLL for (int i = 0; i < count; i++) dst[offsets[i]] = sums[i];
}

// Returns the input pixel index at which the first window of output row (z, y) starts, including
// its padding. The index may be negative.
static int64_t get_row_origin(const window *w, int64_t z, int64_t y) {
  const window_axis *depth = &w->axis[0], *height = depth + 1, *width = depth + 2;
  int64_t row = (z * depth->stride - depth->pad_before) * height->in + y * height->stride -
                height->pad_before;
  return row * width->in - width->pad_before;
}

// Scatters the output row that starts at `source_offset`. `origin` is the target offset of the
// row's first window.
static void scatter_row(scatter_state *state, range image, int64_t source_offset, int64_t origin) {
  const window_axis *width = &state->problem->window.axis[2];
  const float *gradients = state->job->source;
  const uint8_t *argmax_uint8 = (const void *)state->job->argmax;
  const int32_t *argmax_int32 =
      has_int32_argmax(&state->problem->window) ? (const void *)state->job->argmax : nullptr;
  float *dst = state->job->target;
  int64_t channels = state->problem->channels, step = width->stride * channels;
  range share = state->share;
  int64_t x = max64((share.begin - state->window_span - origin) / step, 0);
  for (origin += x * step; x < width->out && origin < share.end; x++, origin += step) {
    zero_target_until(state, min64(origin + state->window_span, share.end));
    for (int64_t i = 0; i < step; i += CACHE_LINE_FLOATS)
      __builtin_prefetch(dst + origin + state->window_span + 2 * ZERO_AHEAD_FLOATS + i, 1);
    int64_t first = source_offset + x * channels, c = 0;
    if (!argmax_int32 && max64(origin, image.begin) >= share.begin &&
        min64(origin + state->window_span, image.end) <= share.end) {
      for (int64_t offset[BATCH_SIZE]; c + BATCH_SIZE <= channels; c += BATCH_SIZE) {
        UNROLL for (int i = 0; i < BATCH_SIZE; i++) offset[i] =
            state->tap_offsets[argmax_uint8[first + c + i]] + i;
        add_batch(dst + origin + c, offset, gradients + first + c, 1, BATCH_SIZE);
      }
    }
    for (; c < channels; c++) {
      int64_t offset = origin + c +
                       (argmax_int32 ? argmax_int32[first + c] * channels
                                     : state->tap_offsets[argmax_uint8[first + c]]);
      // Select without a branch, which would be unpredictable.
      float *destinations[2] = {state->discard_buffer + c % DISCARD_FLOATS, dst + offset};
      *destinations[(uint64_t)(offset - share.begin) < (uint64_t)(share.end - share.begin)] +=
          gradients[first + c];
    }
  }
}

void ISA_NAME(scatter_max_gradient)(const pool_problem *problem, const pool_job *job,
                                    thread_context thread) {
  const window_axis *depth = &problem->window.axis[0], *height = depth + 1, *width = depth + 2;
  int64_t tap_count = count_window_taps(&problem->window),
          image_floats = count_window_inputs(&problem->window) * problem->channels;
  range share = get_thread_share(thread, problem->images * image_floats);
  scatter_state state = {problem, job, share, .zeroed_end = share.begin,
                         .window_span = get_tap_offset(problem, tap_count - 1) + problem->channels};
  for (int64_t t = 0; t < tap_count && tap_count <= MAX_UINT8_ARGMAX_TAPS; t++)
    state.tap_offsets[t] = get_tap_offset(problem, t);
  for (int64_t image = share.begin / image_floats; image * image_floats < share.end; image++)
    for (int64_t z = 0; z < depth->out; z++)
      for (int64_t y = 0; y < height->out; y++) {
        scatter_row(
            &state, (range){image * image_floats, (image + 1) * image_floats},
            ((image * depth->out + z) * height->out + y) * width->out * problem->channels,
            image * image_floats + get_row_origin(&problem->window, z, y) * problem->channels);
      }
  zero_target_until(&state, share.end);
}

static void zero_planes(float *planes, int64_t pixels, range pixel_range) {
  for (int i = 0; i < LANES; i++)
    memset(planes + i * pixels + pixel_range.begin, 0,
           (pixel_range.end - pixel_range.begin) * sizeof(float));
}

void ISA_NAME(scatter_max_gradient_planes)(const window *w, const float *gradients,
                                           const uint8_t *argmax, float *planes) {
  const window_axis *width = &w->axis[2];
  int64_t tap_count = count_window_taps(w), inputs = count_window_inputs(w),
          outputs = count_window_outputs(w);
  // The rows are padded to avoid cache-set conflicts.
  int64_t tap_offsets[LANES][MAX_UINT8_ARGMAX_TAPS + CACHE_LINE_FLOATS];
  for (int64_t t = 0; t < tap_count; t++) {
    int64_t tap_offset = get_tap_offset(&(pool_problem){1, 1, *w}, t);
    for (int i = 0; i < LANES; i++) tap_offsets[i][t] = tap_offset + i * inputs;
  }
  int64_t stride = width->stride, window_span = tap_offsets[0][tap_count - 1] + width->out * stride,
          zeroed_end = 0;
  for (int64_t row = 0; row < outputs / width->out; row++) {
    int64_t origin = get_row_origin(w, row / w->axis[1].out, row % w->axis[1].out);
    if (zeroed_end < min64(origin + window_span, inputs)) {
      range next = {zeroed_end, min64(origin + window_span + PLANE_ZERO_AHEAD_FLOATS, inputs)};
      zero_planes(planes, inputs, next);
      zeroed_end = next.end;
    }
    float *dst = planes + origin;
    for (uint64_t x = width->out; x > 0; x--, dst += stride, gradients++, argmax += LANES) {
      __builtin_prefetch(dst + x % LANES * inputs + window_span + 3 * PLANE_ZERO_AHEAD_FLOATS, 1);
      __builtin_prefetch(gradients + x % LANES * outputs + PLANE_ZERO_AHEAD_FLOATS);
      UNROLL for (int first = 0; first < LANES; first += PLANE_BATCH_SIZE) {
        int64_t offsets[PLANE_BATCH_SIZE];
        UNROLL for (int i = 0; i < PLANE_BATCH_SIZE; i++) offsets[i] =
            tap_offsets[first + i][argmax[first + i]];
        add_batch(dst, offsets, make_opaque_pointer(gradients + first * outputs), outputs,
                  PLANE_BATCH_SIZE);
      }
    }
  }
  zero_planes(planes, inputs, (range){zeroed_end, inputs});
}
