// Predicts and measures the energies of the Winograd filter gradient. See winograd_guard.h.
#include "ops/kernels/conv/backward_weights/winograd_guard.h"

#include <math.h>

// Limits on the ratio of predicted to measured energy. The first is for a tap or the largest
// channel; the second is for a single channel, which is a smaller sample.
constexpr float MAX_ENERGY_RATIO = 64;
constexpr float MAX_CHANNEL_ENERGY_RATIO = 1024;

// `predicted` and `measured` each have an entry for every input channel, then for every output
// channel, and then for every tap.
static int64_t get_first_tap_entry(const conv_problem *p) {
  return p->in_channels + p->out_channels;
}

static int64_t count_entries(const conv_problem *p) {
  return get_first_tap_entry(p) + count_window_taps(&p->window);
}

size_t count_guard_total_bytes(const conv_problem *problem) {
  return round_up(2 * count_entries(problem), CACHE_LINE_FLOATS) * sizeof(float);
}

static int64_t count_task_columns(const reduction_plan *s) {
  return divide_round_up(count_output_panels(s), s->panel_splits) * s->panel_width;
}

gradient_guard allocate_gradient_guard(const reduction_context *reduction,
                                       const winograd_layout *strip_layout,
                                       scratch_cursor *scratch) {
  const reduction_plan *s = reduction->plan;
  gradient_guard guard = {reduction};
  guard.gradient_energies =
      scratch_allocate(scratch, s->block_size * count_task_columns(s), sizeof(float));
  guard.tile_input_energies = scratch_allocate(scratch, s->block_size, sizeof(float));
  guard.tile_gradient_energies = scratch_allocate(scratch, s->block_size, sizeof(float));
  guard.merged_predictions = scratch_allocate(scratch, strip_layout->config.kc, sizeof(float));
  guard.patch_energies = scratch_allocate(scratch, strip_layout->config.kc, sizeof(float));
  guard.tap_energies =
      scratch_allocate(scratch, count_window_taps(&reduction->problem->window), sizeof(vec));
  return guard;
}

// Returns a factor that scales the larger elements of `tensor` to about 1, so that energies stay in
// float range. If the sample misses much larger elements, an energy overflows and the guard rejects
// the result.
static float choose_scale(const float *tensor, int64_t pixels, int64_t stride, int64_t channels) {
  enum { SAMPLE_COUNT = 251, SAMPLE_STEP = 1000003 };  // primes, to sample all rows and columns
  vec largest = vec_splat(0x1p-63F);
  for (int64_t i = 0; i < SAMPLE_COUNT; i++) {
    const float *pixel = tensor + i * SAMPLE_STEP % pixels * stride;
    int64_t first = i * LANES % round_up(channels, LANES);
    vec values = vec_load_partial(pixel + first, channels - first);
    largest = vec_clamp_min(vec_clamp_min(largest, values), -values);
  }
  return 1 / vec_sum_pairwise(largest);
}

void begin_gradient_guard(gradient_guard *guard, void *all_totals, thread_context self) {
  const conv_problem *p = guard->reduction->problem;
  const backward_weights_operands *o = guard->reduction->operands;
  guard->input_scale = choose_scale(o->input, p->batch * count_window_inputs(&p->window),
                                    o->input_pixel_stride, p->in_channels);
  guard->gradient_scale = choose_scale(o->gradient, p->batch * count_window_outputs(&p->window),
                                       o->gradient_pixel_stride, p->out_channels);
  size_t bytes = count_guard_total_bytes(p);
  guard->predicted = memset((char *)all_totals + self.index * bytes, 0, bytes);
  guard->measured = guard->predicted + count_entries(p);
  memset(guard->tap_energies, 0, count_window_taps(&p->window) * sizeof(vec));
}

// Stores the per-channel energies of `box` for `vectors` vectors from `channel` on, and returns
// their sum. `vectors` must be a constant; the last vector has `last_lanes` channels.
INLINE vec measure_vectors(const tile_box *box, float scale, int64_t channel, int vectors,
                           int64_t last_lanes, float *energies) {
  vec sums[4] = {}, total = {};
  for (int64_t d = 0; d < box->valid[DEPTH]; d++) {
    for (int64_t h = 0; h < box->valid[HEIGHT]; h++) {
      const float *pixel =
          box->first + d * box->strides[DEPTH] + h * box->strides[HEIGHT] + channel;
      vec row_sums[4] = {};  // separate accumulators per row hide the latency
      for (int64_t w = 0; w < box->valid[WIDTH]; w++, pixel += box->strides[WIDTH]) {
        UNROLL for (int64_t v = 0; v < vectors; v++) {
          vec value =
              scale * vec_load_partial(pixel + v * LANES, v < vectors - 1 ? LANES : last_lanes);
          row_sums[v] += value * value;
        }
      }
      UNROLL for (int v = 0; v < vectors; v++) sums[v] += row_sums[v];
    }
  }
  UNROLL for (int64_t v = 0; v < vectors; v++) {
    vec_store(energies + channel + v * LANES, sums[v]);
    total += sums[v];
  }
  return total;
}

// Stores the energies of the first `channels` channels of `box`, in whole vectors, and returns
// their sum.
static float measure_box(const tile_box *box, float scale, int64_t channels, float *energies) {
  vec total = {};
  int64_t c = 0;
  for (; c + 4L * LANES <= channels; c += 4L * LANES)
    total += measure_vectors(box, scale, c, 4, LANES, energies);
  for (; c + 2L * LANES <= channels; c += 2L * LANES)
    total += measure_vectors(box, scale, c, 2, LANES, energies);
  for (; c < channels; c += LANES)
    total += measure_vectors(box, scale, c, 1, channels - c, energies);
  return vec_sum_pairwise(total);
}

// dst[0..count) += factor * src[0..count). `src` is padded to whole vectors.
static void add_scaled(float *dst, float factor, const float *src, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES)
    vec_store_partial(dst + i, vec_load_partial(dst + i, count - i) + factor * vec_load(src + i),
                      count - i);
}

void measure_gradient_tile(const gradient_guard *guard, int64_t tile, tile_box box, range columns) {
  box.first += columns.begin;
  guard->tile_gradient_energies[tile] =
      measure_box(&box, guard->gradient_scale, get_range_size(columns),
                  guard->gradient_energies + tile * count_task_columns(guard->reduction->plan));
}

void measure_input_tiles(const winograd_context *context, const tile_run *run, const patch *input,
                         range channels) {
  const gradient_guard *guard = context->guard;
  const tiled_axis *a = &context->layout.axis[WIDTH];
  tile_box box;
  for (int i = DEPTH; i <= WIDTH; i++) {
    box.valid[i] = get_range_size(input->valid[i]);
    box.strides[i] = input->strides[i];
  }
  for (int64_t i = 0, tile = run->first; i < run->count; i++, tile++) {
    range columns = {max64(i * a->tile, input->valid[WIDTH].begin),
                     min64(i * a->tile + a->points, input->valid[WIDTH].end)};
    if (get_range_size(columns) <= 0) continue;
    box.first = input->first + (columns.begin - input->valid[WIDTH].begin) * box.strides[WIDTH];
    box.valid[WIDTH] = get_range_size(columns);
    guard->tile_input_energies[tile] +=
        measure_box(&box, guard->input_scale, get_range_size(channels), guard->patch_energies);
    add_scaled(guard->merged_predictions + channels.begin, guard->tile_gradient_energies[tile],
               guard->patch_energies, get_range_size(channels));
  }
}

void begin_strip_prediction(const gradient_guard *guard, const winograd_layout *l) {
  memset(guard->tile_input_energies, 0, guard->reduction->plan->block_size * sizeof(float));
  memset(guard->merged_predictions, 0, l->config.kc * sizeof(float));
}

// If the terms of the sum are independent, a weight's energy is the sum over all tiles of the
// input's mean energy times the gradient's total.
void end_strip_prediction(const gradient_guard *guard, const winograd_layout *l,
                          const reduction_step *step) {
  const conv_problem *p = guard->reduction->problem;
  float factor = (float)count_window_taps(&p->window) / (float)(l->points * l->phases);
  for (int64_t phase = 0; phase < l->phases; phase++)
    for (int64_t c = 0; c < get_range_size(step->inputs); c++)
      guard->predicted[step->inputs.begin + c] +=
          factor * guard->merged_predictions[get_merged_channel(l, phase, c)];
  for (int64_t tile = 0; tile < get_range_size(step->items); tile++)
    add_scaled(guard->predicted + p->in_channels + step->columns.begin,
               factor * guard->tile_input_energies[tile],
               guard->gradient_energies + tile * count_task_columns(guard->reduction->plan),
               get_range_size(step->columns));
}

void measure_filter_gradient_block(const gradient_guard *guard, range inputs, range columns,
                                   const float *sums) {
  const reduction_context *reduction = guard->reduction;
  const conv_problem *p = reduction->problem;
  int64_t group_inputs = p->in_channels / p->groups, group_outputs = p->out_channels / p->groups;
  int64_t taps = count_window_taps(&p->window), stride = round_up(get_range_size(columns), LANES);
  // The prediction includes the discarded sums that pair channels of different merged groups.
  int64_t merged_groups = reduction->plan->inputs / group_inputs;
  float scale = guard->input_scale * guard->gradient_scale * sqrtf((float)merged_groups);
  for (int64_t input = inputs.begin; input < inputs.end; input++) {
    const int64_t *rows = reduction->rows + (input - inputs.begin) * taps;
    int64_t first = input / group_inputs * group_outputs,
            end = min64(first + group_outputs, columns.end);
    vec total = {};
    for (int64_t o = max64(first, columns.begin); o < end; o += LANES) {
      vec energy = {};
      for (int64_t tap = 0; tap < taps; tap++) {
        vec weights =
            scale * vec_load_partial(sums + rows[tap] * stride + (o - columns.begin), end - o);
        energy += weights * weights;
        guard->tap_energies[tap] += weights * weights;
      }
      float *dst = guard->measured + p->in_channels + o;
      vec_store_partial(dst, vec_load_partial(dst, end - o) + energy, end - o);
      total += energy;
    }
    guard->measured[input] += vec_sum_pairwise(total);
  }
}

// Sums `entries` of the totals over the threads. Returns false if a measured energy is not finite,
// if a ratio of predicted to measured energy exceeds `max_ratio`, or if the ratio of their maxima
// exceeds MAX_ENERGY_RATIO.
static bool check_entries(const conv_problem *p, const float *all_totals, int threads,
                          range entries, float max_ratio) {
  int64_t stride = (int64_t)(count_guard_total_bytes(p) / sizeof(float)), count = count_entries(p);
  float largest_predicted = 0, largest_measured = 0;
  for (int64_t entry = entries.begin; entry < entries.end; entry++) {
    float predicted = 0, measured = 0;
    for (int thread = 0; thread < threads; thread++) {
      predicted += all_totals[thread * stride + entry];
      measured += all_totals[thread * stride + count + entry];
    }
    if (!(predicted / max_ratio <= measured && measured < INFINITY)) return false;
    if (predicted > largest_predicted) largest_predicted = predicted;
    if (measured > largest_measured) largest_measured = measured;
  }
  return largest_predicted / MAX_ENERGY_RATIO <= largest_measured;
}

bool is_gradient_accurate(const gradient_guard *guard, const void *all_totals,
                          thread_context self) {
  const conv_problem *p = guard->reduction->problem;
  range inputs = {0, p->in_channels}, taps = {get_first_tap_entry(p), count_entries(p)};
  range outputs = {inputs.end, taps.begin};
  float predicted = 0;
  for (int64_t c = 0; c < p->in_channels; c++) predicted += guard->predicted[c];
  for (int64_t tap = 0; tap < get_range_size(taps); tap++) {
    guard->predicted[taps.begin + tap] = predicted / (float)get_range_size(taps);
    guard->measured[taps.begin + tap] = vec_sum_pairwise(guard->tap_energies[tap]);
  }
  wait_at_barrier(self);
  return check_entries(p, all_totals, self.count, inputs, MAX_CHANNEL_ENERGY_RATIO) &&
         check_entries(p, all_totals, self.count, outputs, MAX_CHANNEL_ENERGY_RATIO) &&
         check_entries(p, all_totals, self.count, taps, MAX_ENERGY_RATIO);
}
