// The cost model of the depthwise row kernel, fitted to timings of random layers.
#include "ops/kernels/conv/depthwise/cost.h"

#include "ops/kernels/conv/depthwise/row_kernel.h"

double estimate_depthwise_row_cycles(const window *window_shape, int64_t channels, bool is_pool) {
  const window_axis *width = &window_shape->axis[2];
  int64_t vectors = divide_round_up(channels, LANES);
  bool is_specialized =
      has_specialized_row_kernel(width, is_pool) && (HAS_MASK_REGISTERS || channels >= LANES);
  double taps = (double)count_window_taps(window_shape), window_rows = taps / (double)width->size;
  if (is_specialized && VECTOR_REGISTERS < 32 && window_rows == (double)window_shape->axis[1].size)
    taps *= estimate_valid_tap_fraction(&window_shape->axis[1]);
  double specialized_cycles =
      taps * (is_pool ? 0.8 : 0.56) + 2.5 + (double)(width->stride * window_shape->axis[1].stride);
  double generic_cycles = taps * 2.2 + 5;
  double per_pixel = (double)vectors * (is_specialized ? specialized_cycles : generic_cycles);
  return CLOCK_RATIO * ((double)round_up(width->out, TILE_WIDTH) * per_pixel +
                        (double)width->in * window_rows / INDIRECTION_SLACK +
                        POINTER_SETUP_CYCLES * (window_rows + 2));
}
