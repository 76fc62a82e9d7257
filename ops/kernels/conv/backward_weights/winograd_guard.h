// The accuracy guard of the Winograd backward-weights algorithm. The rounding error is proportional
// to the products of whole tiles, which include pairs of inputs and output gradients that the exact
// sum never multiplies. The guard compares the energy (sum of squares) that those products predict
// with the result's energy, for each input channel, output channel and tap.
#pragma once

#include "ops/kernels/conv/backward_weights/reduction.h"
#include "ops/kernels/conv/backward_weights/winograd_transform.h"
#include "ops/kernels/conv/winograd/patch.h"

// One thread's energy accumulators.
typedef struct {
  const reduction_context *reduction;
  float input_scale, gradient_scale;  // applied before an element is squared
  // For the current block of tiles.
  float *gradient_energies;                             // [tile][column of the task]
  float *tile_input_energies, *tile_gradient_energies;  // [tile], over the strip or the columns
  float *merged_predictions;                            // [merged channel of the strip]
  float *patch_energies;                                // [merged channel of the strip]
  vec *tap_energies;                                    // [tap]
  float *predicted, *measured;  // this thread's totals, per channel and per tap
} gradient_guard;

// Returns the size of one thread's totals. They must not overlap the scratch that the fallback
// uses.
#define count_guard_total_bytes ISA_NAME(count_guard_total_bytes)
size_t count_guard_total_bytes(const conv_problem *problem);

// Allocates the per-block buffers from `scratch`, which owns them. The guard borrows `reduction`.
#define allocate_gradient_guard ISA_NAME(allocate_gradient_guard)
gradient_guard allocate_gradient_guard(const reduction_context *reduction,
                                       const winograd_layout *strip_layout,
                                       scratch_cursor *scratch);

// Chooses the scales and clears this thread's part of `all_totals`, which has
// count_guard_total_bytes bytes per thread.
#define begin_gradient_guard ISA_NAME(begin_gradient_guard)
void begin_gradient_guard(gradient_guard *guard, void *all_totals, thread_context self);

// Stores the energies of `columns` of the output gradient in `box`, which is tile `tile` of the
// block.
#define measure_gradient_tile ISA_NAME(measure_gradient_tile)
void measure_gradient_tile(const gradient_guard *guard, int64_t tile, tile_box box, range columns);

// Clears the strip's energies. For each strip, after measure_gradient_tile, call this function,
// then the input transform with measure_input_tiles as `measure_patch`, then end_strip_prediction.
#define begin_strip_prediction ISA_NAME(begin_strip_prediction)
void begin_strip_prediction(const gradient_guard *guard, const winograd_layout *layout);

// Adds the energies of the patch `input`, which holds the merged channels `channels`.
#define measure_input_tiles ISA_NAME(measure_input_tiles)
void measure_input_tiles(const winograd_context *context, const tile_run *run, const patch *input,
                         range channels);

// Adds the prediction for `step` to `guard->predicted`.
#define end_strip_prediction ISA_NAME(end_strip_prediction)
void end_strip_prediction(const gradient_guard *guard, const winograd_layout *layout,
                          const reduction_step *step);

// Adds a complete filter block, in the layout that write_filter_block takes, to `guard->measured`.
#define measure_filter_gradient_block ISA_NAME(measure_filter_gradient_block)
void measure_filter_gradient_block(const gradient_guard *guard, range inputs, range columns,
                                   const float *sums);

// Returns false if the result must be recomputed by the direct algorithm. Waits at a barrier; every
// thread gets the same result.
#define is_gradient_accurate ISA_NAME(is_gradient_accurate)
bool is_gradient_accurate(const gradient_guard *guard, const void *all_totals, thread_context self);
