// The accuracy guard: measures the energies of the filter, the input and the output. See guard.h.
#include "ops/kernels/conv/winograd/guard.h"

#include <math.h>

#include "ops/kernels/common/simd_transpose.h"

// Limits on the ratio of a tile's mean energy to a window's energy, and to the energy that its
// outputs or their clamp range imply. Larger tiles have more rounding error, so they tolerate less
// cancellation.
constexpr float MAX_WINDOW_RATIO = 64;
constexpr double MAX_CLAMP_RATIO = 64;
constexpr double MAX_CANCELLATION = 16;
constexpr double MAX_CANCELLED_ERROR_GROWTH = 640;

// Channel scales lie between this value and 1. The minimum makes a channel with zero weights still
// reject an input that would overflow in the transforms.
constexpr float MIN_CHANNEL_SCALE = 0x1p-40F;
// NORMAL_TILE_SCALE keeps the energy of inputs from 2^-60 to 2^40 in float range. A tile below
// MIN_TILE_ENERGY is measured again with TINY_TILE_SCALE, under which only zeros have no energy.
constexpr float NORMAL_TILE_SCALE = 0x1p20F;
constexpr float TINY_TILE_SCALE = 0x1p108F;
constexpr float MIN_TILE_ENERGY = 0x1p-80F;
// If the energy of the largest channel's weights is outside this range, every tile is rejected.
constexpr float MIN_FILTER_ENERGY = 0x1p-80F;
constexpr float MAX_FILTER_ENERGY = 0x1p80F;

// ---- The filter ----

void measure_filter_block(const winograd_layout *l, int64_t panel, range inputs, const float *taps,
                          float *packed) {
  float *energies =
      packed + get_packed_filter_offsets(l).row_energies + panel * round_up(l->channels, LANES);
  int64_t width = get_range_size(get_panel_channels(l, panel)), count = get_range_size(inputs);
  for (int64_t first = 0; first < count; first += LANES) {
    vec sums[LANES] = {};
    for (int64_t tap = 0; tap < l->taps; tap++) {
      for (int64_t column = 0; column < width; column += LANES) {
        const float *src = taps + (tap * count + first) * width + column;
        UNROLL for (int i = 0; i < LANES; i++) {
          if (first + i >= count) break;
          sums[i] += vec_load(src + i * width) * vec_load(src + i * width);
        }
      }
    }
    vec_store(energies + inputs.begin + first, sum_square_rows(sums));
  }
}

void derive_channel_scales(const winograd_layout *l, float *packed) {
  packed_filter_offsets offsets = get_packed_filter_offsets(l);
  int64_t channels = round_up(l->channels, LANES);
  float *scales = packed + offsets.channel_scales;
  memset(scales, 0, (offsets.row_energies - offsets.channel_scales) * sizeof(float));
  for (int64_t panel = 0; panel < l->config.panel_count; panel++) {
    const float *energies = packed + offsets.row_energies + panel * channels;
    vec total = {};
    for (int64_t c = 0; c < channels; c += LANES) {
      total += vec_load(energies + c);
      vec_store(scales + c, vec_load(scales + c) + vec_load(energies + c));
    }
    packed[offsets.panel_gains + panel] = vec_sum_pairwise(total);
  }
  float largest = 0, total = 0;
  for (int64_t c = 0; c < channels; c++) {
    if (scales[c] > largest) largest = scales[c];
    total += scales[c];
  }
  if (!(largest > MIN_FILTER_ENERGY && total < MAX_FILTER_ENERGY)) largest = NAN;
  float unit_norm = sqrtf(largest) / NORMAL_TILE_SCALE;
  for (int64_t c = 0; c < channels; c++)
    scales[c] = sqrtf(scales[c]) / unit_norm + MIN_CHANNEL_SCALE * NORMAL_TILE_SCALE;
  for (int64_t panel = 0; panel < l->config.panel_count; panel++) {
    float *gain = packed + offsets.panel_gains + panel;
    *gain = sqrtf(*gain / total * largest);
  }
}

// ---- The input ----

tile_guard allocate_guard(const winograd_layout *l, scratch_cursor *scratch) {
  int64_t columns = count_run_columns(l, l->config.input_run_length);
  int64_t pixels = round_up(columns * l->axis[DEPTH].points * l->axis[HEIGHT].points, LANES);
  tile_guard guard = {scratch_allocate(scratch, pixels, sizeof(vec))};
  // Vector accesses overrun the ends of rows; the extra lanes are ignored.
  guard.pixel_energies = scratch_allocate(scratch, pixels + MAX_POINTS + LANES, sizeof(float));
  guard.row_energies = scratch_allocate(scratch, pixels + LANES, sizeof(float));
  guard.column_energies = scratch_allocate(scratch, columns + LANES, sizeof(float));
  guard.column_minima = scratch_allocate(scratch, columns + LANES, sizeof(float));
  guard.tile_energies = scratch_allocate(scratch, l->config.block_size, sizeof(float));
  guard.output_energies = scratch_allocate(scratch, l->config.block_size, sizeof(float));
  guard.tile_scales = scratch_allocate(scratch, l->config.block_size, sizeof(float));
  guard.tiny_channel_scales =
      scratch_allocate(scratch, round_up(l->channels, LANES), sizeof(float));
  double growth = 1;
  for (int i = DEPTH; i <= WIDTH; i++) growth *= get_error_growth(l->axis[i].points);
  double cancellation = fmin(MAX_CANCELLATION, MAX_CANCELLED_ERROR_GROWTH / growth);
  guard.max_cancellation_ratio = cancellation * cancellation;
  guard.is_rejected = scratch_allocate(scratch, l->config.block_size, sizeof(bool));
  return guard;
}

// `count` must be a constant, at most 4.
INLINE void measure_pixels(const float *first, int64_t stride, int count, const float *scales,
                           int64_t channels, bool accumulates, vec *energies) {
  vec sums[4];
  UNROLL for (int i = 0; i < count; i++) sums[i] = accumulates ? energies[i] : (vec){};
  int64_t c = 0;
  for (; c + LANES <= channels; c += LANES) {
    UNROLL for (int i = 0; i < count; i++) {
      vec scaled = vec_load(first + i * stride + c) * vec_load(scales + c);
      sums[i] += scaled * scaled;
    }
  }
  UNROLL for (int i = 0; i < count; i++) {
    if (c < channels) {
      vec scaled = vec_load_masked(first + i * stride + c, channels - c) * vec_load(scales + c);
      sums[i] += scaled * scaled;
    }
    energies[i] = sums[i];
  }
}

INLINE void measure_row(const float *first, int64_t stride, int64_t count, const float *scales,
                        int64_t channels, bool accumulates, vec *energies) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4)
    measure_pixels(first + i * stride, stride, 4, scales, channels, accumulates, energies + i);
  for (; i + 2 <= count; i += 2)
    measure_pixels(first + i * stride, stride, 2, scales, channels, accumulates, energies + i);
  if (i < count)
    measure_pixels(first + i * stride, stride, 1, scales, channels, accumulates, energies + i);
}

// Returns the number of taps along `a` that every phase has. Their energy is a lower bound on a
// window's energy.
static int64_t count_shared_taps(const tiled_axis *a) {
  return a->taps - (a->taps * a->phases > a->window.size);
}

// Computes `column_energies` and `column_minima` from `lane_energies`.
static void reduce_patch(const winograd_layout *l, const tile_guard *guard, const tile_run *run) {
  const tiled_axis *a = l->axis;
  int64_t columns = count_run_columns(l, run->count), plane = a[HEIGHT].points * columns;
  int64_t pixels = a[DEPTH].points * plane, taps[WINDOW_AXES], outputs[WINDOW_AXES];
  for (int i = DEPTH; i <= WIDTH; i++) {
    taps[i] = count_shared_taps(&a[i]);
    outputs[i] = count_run_outputs(l, run, i);
  }
  float *energies = guard->pixel_energies, *rows = guard->row_energies;
  for (int64_t i = 0; i < pixels; i += LANES) {
    vec square[LANES];
    UNROLL for (int k = 0; k < LANES; k++) square[k] = guard->lane_energies[i + k];
    vec_store(energies + i, sum_square_rows(square));
  }
  for (int64_t i = 0; i < pixels; i += LANES) {
    vec sum = vec_load(energies + i);
    for (int64_t tap = 1; tap < taps[WIDTH]; tap++) sum += vec_load(energies + i + tap);
    vec_store(rows + i, sum);
  }
  for (int64_t w = 0; w < columns; w += LANES) {
    vec total = {}, minimum = vec_splat(INFINITY);
    for (int64_t i = w; i < pixels; i += columns) total += vec_load(energies + i);
    for (int64_t d = 0; d < outputs[DEPTH]; d++) {
      for (int64_t h = 0; h < outputs[HEIGHT]; h++) {
        const float *first = rows + d * plane + h * columns + w;
        vec sum = {};
        for (int64_t i = 0; i < taps[DEPTH]; i++)
          for (int64_t k = 0; k < taps[HEIGHT]; k++)
            sum += vec_load(first + i * plane + k * columns);
        minimum = vec_clamp_max(minimum, sum);
      }
    }
    vec_store(guard->column_energies + w, total);
    vec_store(guard->column_minima + w, minimum);
  }
}

// Sets `tile_energies` and `is_rejected` for the tiles of `run` that are measured with `scale`.
// Returns true if any tile's energy is below MIN_TILE_ENERGY; such a tile gets TINY_TILE_SCALE.
static bool compare_windows(const winograd_layout *l, const tile_guard *guard, const tile_run *run,
                            float scale) {
  const tiled_axis *a = &l->axis[WIDTH];
  int64_t window_pixels = 1, outputs = count_run_outputs(l, run, WIDTH);
  for (int i = DEPTH; i <= WIDTH; i++) window_pixels *= count_shared_taps(&l->axis[i]);
  float threshold = (float)window_pixels / ((float)l->points * MAX_WINDOW_RATIO);
  bool has_tiny_tile = false;
  for (int64_t i = 0, tile = run->first; i < run->count; i++, tile++) {
    if (scale == TINY_TILE_SCALE && guard->tile_scales[tile] != scale) continue;
    int64_t first = i * a->tile;
    float energy = 0;
    for (int64_t w = first; w < first + a->points; w++) energy += guard->column_energies[w];
    bool is_accepted = energy < INFINITY, is_tiny = energy < MIN_TILE_ENERGY;
    for (int64_t w = first; w < min64(first + a->tile, outputs); w++)
      is_accepted &= guard->column_minima[w] >= threshold * energy;
    guard->tile_energies[tile] = energy;
    guard->tile_scales[tile] = is_tiny ? TINY_TILE_SCALE : scale;
    guard->is_rejected[tile] = !is_accepted;
    has_tiny_tile |= is_tiny;
  }
  return has_tiny_tile;
}

// Adds the patch `input`, which holds the merged channels `channels`, to `lane_energies`.
static void measure_patch(const winograd_context *context, const tile_run *run, const patch *input,
                          range channels, const float *scales) {
  const winograd_layout *l = &context->layout;
  const tile_guard *guard = context->guard;
  const range *valid = input->valid;
  int64_t columns = count_run_columns(l, run->count), plane = l->axis[HEIGHT].points * columns;
  int64_t pixels = l->axis[DEPTH].points * plane;
  if (channels.begin == 0 &&
      get_range_size(valid[DEPTH]) * get_range_size(valid[HEIGHT]) * get_range_size(valid[WIDTH]) <
          pixels)
    memset(guard->lane_energies, 0, pixels * sizeof(vec));
  for (int64_t d = 0; d < get_range_size(valid[DEPTH]); d++) {
    for (int64_t h = 0; h < get_range_size(valid[HEIGHT]); h++) {
      int64_t pixel = (valid[DEPTH].begin + d) * plane + (valid[HEIGHT].begin + h) * columns +
                      valid[WIDTH].begin;
      measure_row(input->first + d * input->strides[DEPTH] + h * input->strides[HEIGHT],
                  input->strides[WIDTH], get_range_size(valid[WIDTH]), scales + channels.begin,
                  get_range_size(channels), channels.begin > 0, guard->lane_energies + pixel);
    }
  }
}

void check_windows(const winograd_context *context, const tile_run *run, const patch *input,
                   range channels) {
  const winograd_layout *l = &context->layout;
  const tile_guard *guard = context->guard;
  const float *scales =
      context->operands->packed_filter + get_packed_filter_offsets(l).channel_scales;
  measure_patch(context, run, input, channels, scales);
  if (channels.end < l->channels) return;
  reduce_patch(l, guard, run);
  if (!compare_windows(l, guard, run, NORMAL_TILE_SCALE)) return;

  for (int64_t c = 0; c < l->channels; c += LANES)
    vec_store(guard->tiny_channel_scales + c,
              vec_load(scales + c) * (TINY_TILE_SCALE / NORMAL_TILE_SCALE));
  int64_t count = get_range_size(channels);
  for (int64_t first = 0; first < l->channels; first += count) {
    patch phase = l->packs_input ? *input : locate_patch(context, run, first / count);
    measure_patch(context, run, &phase, (range){first, first + count}, guard->tiny_channel_scales);
  }
  reduce_patch(l, guard, run);
  compare_windows(l, guard, run, TINY_TILE_SCALE);
}

// ---- The output ----

bool check_cancellation(const winograd_context *context, const output_region *r) {
  const winograd_layout *l = &context->layout;
  const tile_guard *guard = context->guard;
  double gain =
      context->operands->packed_filter[get_packed_filter_offsets(l).panel_gains + r->panel];
  double factor = gain * gain / (double)l->points;
  // The clamp bounds the outputs by its range, however large the sums are.
  double clamp_range = l->problem->output_max - l->problem->output_min;
  double clamp_limit = MAX_CLAMP_RATIO * (double)r->valid_channels * clamp_range * clamp_range;
  bool is_accepted = true;
  for (int64_t i = 0; i * l->axis[WIDTH].tile < r->extent[WIDTH]; i++) {
    int64_t tile = r->run.first + i;
    double predicted = factor * guard->tile_energies[tile], scale = guard->tile_scales[tile];
    if (predicted <= guard->max_cancellation_ratio * guard->output_energies[tile] &&
        predicted <= clamp_limit * scale * scale)
      continue;
    guard->is_rejected[tile] = true;
    is_accepted = false;
  }
  return is_accepted;
}

bool reject_failing_block(tile_guard *guard, int64_t tile_count) {
  int64_t accepted = 0;
  for (int64_t tile = 0; tile < tile_count; tile++) accepted += !guard->is_rejected[tile];
  if (4 * accepted > tile_count) return false;
  memset(guard->is_rejected, true, tile_count);
  return true;
}
