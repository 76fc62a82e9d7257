// The accuracy guard. The transforms mix the rounding errors of all inputs of a tile into all its
// outputs. The guard rejects a tile if that error could be large relative to an output's own
// window, or to the outputs.
//
// An energy is a sum of squares. A pixel's energy is summed over its channels, each multiplied by a
// scale proportional to the norm of the weights that read the channel. The rounding error of a
// tile's outputs is then proportional to the square root of the tile's energy, and a direct sum's
// to the square root of its window's energy.
#pragma once

#include "ops/kernels/common/indirection.h"
#include "ops/kernels/conv/winograd/patch.h"

// One thread's buffers.
typedef struct {
  vec *lane_energies;  // [pixel of a patch], not yet summed over the lanes
  // [pixel of a patch]; row_energies sums one row of a window
  float *pixel_energies, *row_energies;
  // [column of a patch]; column_minima is the least window energy
  float *column_energies, *column_minima;
  // [tile of a block]; output_energies is of one output pixel
  float *tile_energies, *output_energies;
  float *tile_scales;          // [tile of a block]: multiplies the channel scales and the outputs
  float *tiny_channel_scales;  // [merged channel]
  bool *is_rejected;           // [tile of a block]
  double max_cancellation_ratio;
} tile_guard;

// Writes the `row_energies` of the K block `inputs` of `panel` to `packed`. `taps` is
// [tap][input][output].
#define measure_filter_block ISA_NAME(measure_filter_block)
void measure_filter_block(const winograd_layout *layout, int64_t panel, range inputs,
                          const float *taps, float *packed);

// Computes `channel_scales` and `panel_gains` in `packed`. Call once, after measure_filter_block
// has run on every K block of every panel.
#define derive_channel_scales ISA_NAME(derive_channel_scales)
void derive_channel_scales(const winograd_layout *layout, float *packed);

// Allocates the buffers from `scratch`, which owns them.
#define allocate_guard ISA_NAME(allocate_guard)
tile_guard allocate_guard(const winograd_layout *layout, scratch_cursor *scratch);

// The `measure_patch` callback of the forward convolution. On the last `channels` of `run`, sets
// the tiles' energies, and rejects each tile whose energy is not finite or far exceeds that of one
// of its windows.
#define check_windows ISA_NAME(check_windows)
void check_windows(const winograd_context *context, const tile_run *run, const patch *input,
                   range channels);

// Rejects the tiles of `region` whose `output_energies` are far below what their inputs predict.
// Returns false if any tile is rejected.
#define check_cancellation ISA_NAME(check_cancellation)
bool check_cancellation(const winograd_context *context, const output_region *region);

// If at most a quarter of the block's `tile_count` tiles are accepted, too few to amortize the
// GEMM, rejects all of them and returns true.
#define reject_failing_block ISA_NAME(reject_failing_block)
bool reject_failing_block(tile_guard *guard, int64_t tile_count);
