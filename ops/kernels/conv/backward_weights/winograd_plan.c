// The cost model and the tile search of the Winograd backward-weights algorithm.
#include "ops/kernels/conv/backward_weights/winograd_plan.h"

#include <math.h>

#include "ops/kernels/conv/backward_weights/outer_product.h"
#include "ops/kernels/conv/winograd/stages.h"

enum {
  MAX_TILE = MAX_POINTS - 1,
  FILTER_BLOCK_SIDE = 4 * LANES,  // keeps the GEMM's operand traffic within L3 bandwidth
  MIN_BLOCK_SIZE = 16,
  MAX_BLOCK_SIZE = 64,  // larger blocks add rounding error and save little in G^T
};
// Higher than the forward limit, because no later layer amplifies the error.
constexpr double MAX_ERROR_GROWTH = 125.0;

static reduction_costs estimate_costs(const winograd_layout *l, const reduction_plan *s) {
  // The vectors that the passes of each transform write or read, per vector in the transformed
  // domain.
  double tile_traffic = 0, tap_traffic = 0, tile_fraction = 1, tap_fraction = 1;
  for (int i = WIDTH; i >= DEPTH; i--) {
    const tiled_axis *a = &l->axis[i];
    if (a->points > 1 || i > DEPTH) tile_traffic += tile_fraction;
    if (a->points > 1) tap_traffic += tap_fraction;
    tile_fraction *= (double)a->tile / a->points;
    tap_fraction *= (double)a->taps / a->points;
  }
  double vectors_per_channel = (double)l->points / LANES, height = (double)s->strip_height;
  double rows = (double)round_up_outer_rows(l->channels) / height, spill = 0.2 * LANES;
  double locate_cycles = 200.0 * (double)l->phases / (double)l->config.input_run_length;
  return (reduction_costs){(vectors_per_channel * (double)l->config.kc *
                                (2.5 * tile_traffic + spill + 4 * l->packs_input) +
                            locate_cycles) /
                               height,
                           vectors_per_channel * (2.5 * tile_traffic + spill) + 20.0 / LANES,
                           vectors_per_channel * rows * 1.08 / VECTOR_FMAS_PER_CYCLE,
                           vectors_per_channel * rows * (1.2 + 2 * tap_traffic + 2 * tap_fraction)};
}

// Completes `c`, whose tile and block sizes are set, and `s`. Returns the estimated cycles.
static double plan_reduction(const conv_problem *p, const weft_machine *machine, winograd_config *c,
                             reduction_plan *s) {
  conv_problem strip = get_strip_problem(p, s->inputs);
  winograd_layout l = ISA_NAME(winograd_create_layout)(&strip, c);
  s->items = l.tiles;
  s->block_size = c->block_size = min64(c->block_size, s->items);
  s->strip_height = strip.in_channels =
      min64(s->inputs, round_up(divide_round_up(FILTER_BLOCK_SIDE, l.phases), CACHE_LINE_FLOATS));
  s->panel_width = min64(FILTER_BLOCK_SIDE, round_up(s->outputs, LANES));
  s->rows = l.taps * round_up_outer_rows(s->strip_height * l.phases);
  c->kc = round_up(s->strip_height * l.phases, LANES);
  l = ISA_NAME(winograd_create_layout)(&strip, c);
  ISA_NAME(winograd_choose_run_lengths)(&l, machine, c);
  l.config = *c;
  // A task keeps one block of the transformed gradient. Each panel split repeats the input
  // transform.
  int64_t capacity_bytes =
      max64(2 * machine->l2_bytes,
            min64(6 * machine->l2_bytes, machine->l3_bytes / machine->threads / 2));
  int64_t panel_bytes = l.points * s->block_size * s->panel_width * (int64_t)sizeof(float);
  if (panel_bytes > capacity_bytes && s->block_size > MIN_BLOCK_SIZE) return INFINITY;
  s->strip_splits = 1;
  s->panel_splits = divide_round_up(count_output_panels(s), max64(1, capacity_bytes / panel_bytes));
  s->thread_scratch_bytes =
      panel_bytes * (divide_round_up(count_output_panels(s), s->panel_splits) +
                     divide_round_up(c->kc, s->panel_width));
  return partition_reduction(p, machine, estimate_costs(&l, s), s);
}

// Returns INFINITY if the next smaller tile size needs the same number of tiles.
static double get_useful_error_growth(const conv_problem *p, int axis, int64_t tile) {
  bool is_wasteful = tile > 2 && isfinite(ISA_NAME(winograd_get_error_growth)(p, axis, tile - 1)) &&
                     ISA_NAME(winograd_tile_axis)(p, axis, tile - 1).tiles ==
                         ISA_NAME(winograd_tile_axis)(p, axis, tile).tiles;
  return is_wasteful ? INFINITY : ISA_NAME(winograd_get_error_growth)(p, axis, tile);
}

double choose_gradient_tiles(const conv_problem *p, const weft_machine *machine,
                             winograd_config *out_config, reduction_plan *out_reduction) {
  double growth[WINDOW_AXES][MAX_TILE], min_cycles = INFINITY;
  // A strip of a planar input is not a contiguous tensor, so one strip must cover all channels.
  if (p->planar_input && (p->groups > 1 || p->in_channels > CACHE_LINE_FLOATS)) return min_cycles;
  for (int axis = DEPTH; axis <= WIDTH; axis++)
    for (int i = 0; i < MAX_TILE; i++) growth[axis][i] = get_useful_error_growth(p, axis, i + 1);
  for (int i = 1; i < MAX_TILE * MAX_TILE * MAX_TILE; i++) {
    int d = i / MAX_TILE / MAX_TILE, h = i / MAX_TILE % MAX_TILE, w = i % MAX_TILE;
    if (growth[DEPTH][d] * growth[HEIGHT][h] * growth[WIDTH][w] > MAX_ERROR_GROWTH) continue;
    for (int64_t block = MIN_BLOCK_SIZE; block <= MAX_BLOCK_SIZE; block *= 2) {
      winograd_config config = {{d + 1, h + 1, w + 1},
                                .kc = LANES,
                                .block_size = block,
                                .panel_count = 1,
                                .panel_threads = 1};
      reduction_plan reduction = create_grouped_reduction(p);
      double cycles = plan_reduction(p, machine, &config, &reduction);
      if (cycles < min_cycles)
        min_cycles = cycles, *out_config = config, *out_reduction = reduction;
      // No block size compensates for a poor tile size.
      if (reduction.items <= block || cycles > 1.5 * min_cycles) break;
    }
  }
  return min_cycles;
}
