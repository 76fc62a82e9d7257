// The tiling of a Winograd convolution, and the memory layout of its packed filter and scratch.
//
// Along each axis, F(m, r) computes a tile of m outputs of an r-tap filter from m + r - 1
// interpolation points. At each point, a block of tiles is one GEMM: M is the tiles, N the output
// channels, and K the input channels of all phases ("merged channels").
#pragma once

#include "ops/kernels/common/conv.h"
#include "ops/kernels/conv/winograd/points.h"
#include "ops/kernels/gemm/microkernel.h"

enum { DEPTH, HEIGHT, WIDTH };
enum { MAX_TAPS = 128 };  // of one phase, over all axes

// The tuning parameters, stored in conv_plan's `tuning`.
typedef struct {
  int64_t tile[WINDOW_AXES];                    // m; 1 leaves the axis untransformed
  int64_t pretransformed_axes;                  // leading filter axes that packing transforms
  int64_t kc;                                   // merged channels per K block; a multiple of LANES
  int64_t block_size;                           // maximum tiles in a block
  int64_t panel_count;                          // panels of output channels
  int64_t panel_threads;                        // threads that share a block and split its panels
  int64_t input_run_length, output_run_length;  // maximum tiles per transform pass
  int64_t input_channel_block;                  // channels per input transform pass
} winograd_config;

// One axis, rewritten as a unit-stride window of `taps` taps (r) over `phases` times the channels.
// Tap t of phase p is the filter's tap t * phases + p. A stride of s gives s phases; an
// untransformed axis has one phase per tap. A dilation splits the outputs into `output_step`
// interleaved subgrids, which are tiled separately.
typedef struct {
  window_axis window;  // of the forward convolution, even if the problem is transposed
  int64_t phases, output_step;
  int taps, tile, points;
  int64_t subgrid_tiles, tiles;
  int64_t outputs;      // outputs that are used; a fused pool may leave some unused
  int64_t used_inputs;  // inputs that `outputs` read; the others count as padding
} tiled_axis;

typedef struct {
  const conv_problem *problem;
  winograd_config config;
  tiled_axis axis[WINDOW_AXES];
  int64_t tiles, points, taps, phases;  // over all axes; `tiles` over the batch too
  int64_t channels, k_block_count;      // merged channels (K), and their blocks of kc
  int64_t vectors;                      // vectors of output channels
  // Point and tap counts over the pre-transformed axes, and over the axes that the GEMM transforms
  // at run time.
  int64_t pretransformed_points, runtime_points, runtime_taps;
  bool packs_input;  // the input must be packed before vectors of channels can be loaded
  // With one panel per thread, the GEMM output of each point overwrites the previous point's input.
  bool in_place;
  // The transformed input is [pre-transformed point][K block][run-time point][tile][channel], and
  // one panel's transformed output is [point][tile][channel]. These strides are the floats from one
  // [tile][channel] matrix to the next.
  int64_t input_matrix_stride, output_matrix_stride;
} winograd_layout;

// Offsets in floats into one thread's scratch.
typedef struct {
  int64_t transformed_input, transformed_output;
  int64_t pass_buffers[3];  // intermediate results of a transform; dead between stages
  int64_t total;
} winograd_scratch_offsets;

// A run: consecutive tiles along the width.
typedef struct {
  int64_t image, origin[WINDOW_AXES];  // `origin` is the index of the first output
  int64_t first, count;                // tile range within the block
} tile_run;

// The outputs of a run of tiles, for one panel.
typedef struct {
  tile_run run;
  int64_t extent[WINDOW_AXES];  // excludes outputs beyond the tensor's edge
  int64_t panel;
  range channels;  // rounded up to whole vectors
  int64_t valid_channels;
  const float *bias;
} output_region;

struct patch;

// One thread's layout, operands and scratch buffers.
typedef struct winograd_context {
  winograd_layout layout;
  const conv_operands *operands;
  float *transformed_input, *transformed_output, *pass_buffers[3];
  // Called by the input transform on each patch `input`, which holds the merged channels
  // `channels`.
  void (*measure_patch)(const struct winograd_context *context, const tile_run *run,
                        const struct patch *input, range channels);
  void *guard;  // the state of measure_patch
} winograd_context;

// Returns `axis` of `problem`, tiled with m = `tile`.
tiled_axis ISA_NAME(winograd_tile_axis)(const conv_problem *problem, int axis, int64_t tile);
// Returns the layout for `config`. The layout borrows `problem`.
winograd_layout ISA_NAME(winograd_create_layout)(const conv_problem *problem,
                                                 const winograd_config *config);
// Updates `layout` for `config`, which must have the same tile sizes.
void ISA_NAME(winograd_set_config)(winograd_layout *layout, const winograd_config *config);
// Returns the offsets of the transform and GEMM buffers.
winograd_scratch_offsets ISA_NAME(winograd_get_scratch_offsets)(const winograd_layout *layout);

// Returns the longest run that starts at tile `first` of `block`.
tile_run ISA_NAME(winograd_get_tile_run)(const winograd_layout *layout, range block, int64_t first);

// Returns the layout of `plan`. The layout borrows `plan->problem`.
static inline winograd_layout get_plan_layout(const conv_plan *plan) {
  winograd_config config;
  static_assert(sizeof config <= sizeof plan->tuning,
                "winograd_config must fit in conv_plan's tuning");
  memcpy(&config, plan->tuning, sizeof config);
  return ISA_NAME(winograd_create_layout)(&plan->problem, &config);
}

// Returns the number of pixels in one input image.
static inline int64_t count_input_pixels(const winograd_layout *layout) {
  const tiled_axis *a = layout->axis;
  return a[DEPTH].window.in * a[HEIGHT].window.in * a[WIDTH].window.in;
}

// Returns the indices i in [0, count) for which start + i * step lies in [0, size). If there are
// none, `end` may be less than `begin`.
static inline range get_valid_range(int64_t start, int64_t step, int64_t count, int64_t size) {
  return (range){start < 0 ? divide_round_up(-start, step) : 0,
                 start + (count - 1) * step < size ? count : divide_round_up(size - start, step)};
}

// Returns the number of used outputs of `run` along `axis`. The result is zero or negative for the
// last tile of a short subgrid that has no output there.
static inline int64_t count_run_outputs(const winograd_layout *layout, const tile_run *run,
                                        int axis) {
  const tiled_axis *a = &layout->axis[axis];
  int64_t remaining = a->outputs - run->origin[axis];
  if (a->output_step > 1) remaining = divide_round_up(remaining, a->output_step);
  return min64(remaining, a->tile * (axis == WIDTH ? run->count : 1));
}

// Returns at most `limit` tiles of `run`, starting at tile `start`.
static inline tile_run slice_tile_run(const winograd_layout *layout, tile_run run, int64_t start,
                                      int64_t limit) {
  run.origin[WIDTH] += start * layout->axis[WIDTH].tile * layout->axis[WIDTH].output_step;
  run.first += start;
  run.count = min64(run.count - start, limit);
  return run;
}

// Returns the number of input columns that `tiles` consecutive tiles read.
static inline int64_t count_run_columns(const winograd_layout *layout, int64_t tiles) {
  return tiles * layout->axis[WIDTH].tile + layout->axis[WIDTH].taps - 1;
}

// Returns the output channels of `panel`, rounded up to whole vectors.
static inline range get_panel_channels(const winograd_layout *layout, int64_t panel) {
  range vectors = split_range(layout->vectors, panel, layout->config.panel_count);
  return (range){vectors.begin * LANES, vectors.end * LANES};
}

// Returns the number of output channels in the widest panel.
static inline int64_t get_max_panel_width(const winograd_layout *layout) {
  return divide_round_up(layout->vectors, layout->config.panel_count) * LANES;
}

// Returns the number of merged channels in `k_block`: kc, or fewer in the last block.
static inline int64_t count_k_block_channels(const winograd_layout *layout, int64_t k_block) {
  return min64(layout->config.kc, layout->channels - k_block * layout->config.kc);
}

// Returns the K index of `channel` in `phase`. The order follows the input's memory order.
static inline int64_t get_merged_channel(const winograd_layout *layout, int64_t phase,
                                         int64_t channel) {
  return layout->problem->planar_input ? channel * layout->phases + phase
                                       : phase * layout->problem->in_channels + channel;
}

// Returns the filter's row-major tap index for `tap` of `phase`, or -1 beyond the filter's end.
int64_t ISA_NAME(winograd_get_source_tap)(const winograd_layout *layout, int64_t phase,
                                          int64_t tap);

// Returns the offset in floats of the panel that starts at `output_channel`. The packed filter is
// [panel][pre-transformed point][K block][run-time tap][input][output].
static inline int64_t get_panel_offset(const winograd_layout *layout, int64_t output_channel) {
  return output_channel * layout->channels * layout->pretransformed_points * layout->runtime_taps;
}

// Returns the offset in floats of merged channel `input` in the panel `outputs`, at the first
// pre-transformed point and the first run-time tap.
static inline int64_t get_filter_row_offset(const winograd_layout *layout, range outputs,
                                            int64_t input) {
  int64_t row = input % layout->config.kc;
  return get_panel_offset(layout, outputs.begin) +
         ((input - row) * layout->runtime_taps + row) * get_range_size(outputs);
}

// Offsets in floats of the sections that follow the transformed filter.
typedef struct {
  int64_t taps;            // the untransformed filter; 0 if no axis is pre-transformed
  int64_t channel_scales;  // [merged channel]; see guard.h
  int64_t panel_gains;     // [panel]: expected norm of an output pixel at unit pixel energy
  int64_t row_energies;    // [panel][merged channel]; the source of the two arrays above
  int64_t total;
} packed_filter_offsets;

static inline packed_filter_offsets get_packed_filter_offsets(const winograd_layout *l) {
  int64_t end = get_panel_offset(l, l->vectors * LANES), channels = round_up(l->channels, LANES);
  packed_filter_offsets offsets = {.channel_scales = end};
  if (l->pretransformed_points > 1)
    offsets = (packed_filter_offsets){end, end + l->taps * l->channels * l->vectors * LANES};
  offsets.panel_gains = offsets.channel_scales + channels;
  offsets.row_energies = offsets.panel_gains + round_up(l->config.panel_count, LANES);
  offsets.total = offsets.row_energies + l->config.panel_count * channels;
  return offsets;
}
