// The resampling kernel, vectorized over channels.
#include "ops/kernels/movement/resample.h"

#include "ops/kernels/common/simd.h"

// Channels are accumulated this many vectors at a time, to amortize the addressing of each tap.
enum { CHANNEL_TILE_VECTORS = 4, CHANNEL_TILE = CHANNEL_TILE_VECTORS * LANES };

typedef struct {
  const float *image;
  float *output;
  int64_t row, column;
} output_pixel;

INLINE void sum_taps(const resample_problem *problem, output_pixel pixel, int64_t channel,
                     int vectors) {
  const resample_axis *rows = &problem->rows, *columns = &problem->columns;
  int64_t remaining = vectors > 1 ? LANES : problem->channels - channel;
  vec accumulators[CHANNEL_TILE_VECTORS] = {};
  for (int64_t r = rows->tap_offsets[pixel.row]; r < rows->tap_offsets[pixel.row + 1]; r++) {
    for (int64_t c = columns->tap_offsets[pixel.column]; c < columns->tap_offsets[pixel.column + 1];
         c++) {
      int64_t source_pixel =
          rows->taps[r].source_index * columns->in + columns->taps[c].source_index;
      const float *src = pixel.image + source_pixel * problem->channels + channel;
      float weight = rows->taps[r].weight * columns->taps[c].weight;
      UNROLL for (int64_t v = 0; v < vectors; v++) accumulators[v] +=
          vec_load_partial(src + v * LANES, remaining) * weight;
    }
  }
  UNROLL for (int64_t v = 0; v < vectors; v++)
      vec_store_partial(pixel.output + channel + v * LANES, accumulators[v], remaining);
}

static void resample_images(const resample_problem *problem, const float *input, float *output,
                            thread_context thread) {
  int64_t channels = problem->channels, height = problem->rows.out, width = problem->columns.out;
  range share = get_thread_share(thread, problem->images * height);
  for (int64_t output_row = share.begin; output_row < share.end; output_row++) {
    output_pixel pixel = {
        input + output_row / height * problem->rows.in * problem->columns.in * channels,
        output + output_row * width * channels, output_row % height};
    for (; pixel.column < width; pixel.column++, pixel.output += channels) {
      int64_t channel = 0;
      for (; channel + CHANNEL_TILE <= channels; channel += CHANNEL_TILE)
        sum_taps(problem, pixel, channel, CHANNEL_TILE_VECTORS);
      for (; channel < channels; channel += LANES) sum_taps(problem, pixel, channel, 1);
    }
  }
}

const resample_kernels ISA_NAME(resample_kernel_table) = {resample_images};
