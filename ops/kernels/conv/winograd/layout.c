// Computes the tiling and the buffer sizes that layout.h describes.
#include "ops/kernels/conv/winograd/layout.h"

static window_axis get_forward_axis(const conv_problem *problem, int axis) {
  window_axis w = problem->window.axis[axis];
  if (!problem->transposed) return w;
  return (window_axis){w.out, w.in,       w.size,
                       1,     w.dilation, get_window_extent(&w) - 1 - w.pad_before};
}

tiled_axis ISA_NAME(winograd_tile_axis)(const conv_problem *problem, int axis, int64_t tile) {
  tiled_axis a = {.window = get_forward_axis(problem, axis), .tile = (int)tile};
  a.phases = tile == 1 ? a.window.size : a.window.stride;
  a.output_step = tile == 1 ? 1 : a.window.dilation;
  a.taps = (int)divide_round_up(a.window.size, a.phases);
  a.points = a.tile + a.taps - 1;
  a.subgrid_tiles = divide_round_up(a.window.out, a.output_step * tile);
  a.tiles = a.subgrid_tiles * min64(a.output_step, a.window.out);
  a.outputs = a.window.out;
  const window_axis *pool = &problem->pool.axis[axis];
  if (problem->has_pool) a.outputs = min64(a.outputs, pool->out * pool->size);
  a.used_inputs = min64(a.window.in, (a.outputs - 1) * a.window.stride +
                                         get_window_extent(&a.window) - a.window.pad_before);
  return a;
}

void ISA_NAME(winograd_set_config)(winograd_layout *l, const winograd_config *config) {
  l->config = *config;
  l->pretransformed_points = l->runtime_points = l->runtime_taps = 1;
  for (int i = 0; i < WINDOW_AXES; i++) {
    if (i < config->pretransformed_axes) {
      l->pretransformed_points *= l->axis[i].points;
    } else {
      l->runtime_points *= l->axis[i].points;
      l->runtime_taps *= l->axis[i].taps;
    }
  }
  l->k_block_count = divide_round_up(l->channels, config->kc);
  l->input_matrix_stride = get_conflict_free_stride(config->block_size * config->kc);
  l->in_place = config->panel_count == config->panel_threads &&
                (l->k_block_count == 1 || l->runtime_points == 1) &&
                get_max_panel_width(l) <= l->k_block_count * config->kc;
  l->output_matrix_stride =
      l->in_place ? l->k_block_count * l->input_matrix_stride
                  : get_conflict_free_stride(config->block_size * get_max_panel_width(l));
}

winograd_layout ISA_NAME(winograd_create_layout)(const conv_problem *problem,
                                                 const winograd_config *config) {
  winograd_layout l = {.problem = problem, .tiles = problem->batch};
  l.points = l.taps = l.phases = 1;
  for (int i = 0; i < WINDOW_AXES; i++) {
    tiled_axis a = l.axis[i] = ISA_NAME(winograd_tile_axis)(problem, i, config->tile[i]);
    l.tiles *= a.tiles;
    l.points *= a.points;
    l.taps *= a.taps;
    l.phases *= a.phases;
  }
  l.channels = l.phases * problem->in_channels;
  l.vectors = divide_round_up(problem->out_channels, LANES);
  l.packs_input = problem->planar_input || (l.phases > 1 && problem->in_channels % LANES);
  ISA_NAME(winograd_set_config)(&l, config);
  return l;
}

winograd_scratch_offsets ISA_NAME(winograd_get_scratch_offsets)(const winograd_layout *l) {
  const winograd_config *config = &l->config;
  const tiled_axis *a = l->axis;
  int64_t rows = (int64_t)a[DEPTH].points * a[HEIGHT].points;
  int64_t patch_pixels = rows * count_run_columns(l, config->input_run_length);
  int64_t output_floats = rows * config->output_run_length * a[WIDTH].tile * get_max_panel_width(l);
  int64_t packed_input_floats = l->packs_input ? patch_pixels * round_up(l->channels, LANES) : 0;
  int64_t pair_floats = 2 * config->kc * get_max_panel_width(l);
  winograd_scratch_offsets offsets = {.transformed_input =
                                          (l->in_place ? 1 : l->points) * l->output_matrix_stride};
  offsets.total = offsets.transformed_input + l->points * l->k_block_count * l->input_matrix_stride;
  for (int i = WIDTH; i >= DEPTH; i--) {
    int64_t floats = max64(output_floats, patch_pixels * config->input_channel_block);
    if (i == DEPTH) floats = max64(floats, packed_input_floats);
    if (i >= config->pretransformed_axes) floats = max64(floats, pair_floats);
    pair_floats *= a[i].taps;
    offsets.pass_buffers[i] = offsets.total;
    offsets.total += get_conflict_free_stride(floats);
  }
  return offsets;
}

tile_run ISA_NAME(winograd_get_tile_run)(const winograd_layout *l, range block, int64_t first) {
  tile_run run = {.first = first};
  int64_t tile_index = block.begin + first;
  for (int i = WIDTH; i >= DEPTH; i--) {
    const tiled_axis *a = &l->axis[i];
    if (a->tiles == 1 && i != WIDTH) continue;
    int64_t index = tile_index % a->tiles,
            subgrid = a->output_step > 1 ? index / a->subgrid_tiles : 0;
    int64_t tile = index - subgrid * a->subgrid_tiles;
    run.origin[i] = subgrid + tile * a->tile * a->output_step;
    if (i == WIDTH) run.count = min64(a->subgrid_tiles - tile, get_range_size(block) - first);
    tile_index /= a->tiles;
  }
  run.image = tile_index;
  return run;
}

int64_t ISA_NAME(winograd_get_source_tap)(const winograd_layout *l, int64_t phase, int64_t tap) {
  int64_t source = 0, tap_stride = 1;
  for (int i = WIDTH; i >= DEPTH; i--) {
    const tiled_axis *a = &l->axis[i];
    int64_t axis_tap = tap % a->taps * a->phases + phase % a->phases;
    if (axis_tap >= a->window.size) return -1;
    source += axis_tap * tap_stride;
    tap_stride *= a->window.size;
    tap /= a->taps;
    phase /= a->phases;
  }
  return l->problem->transposed ? tap_stride - 1 - source : source;
}
