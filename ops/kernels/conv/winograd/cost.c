// The cost model: estimates a plan's cycles from its layout. The constants were fitted on a Zen 5
// core, in that core's cycles.
#include <math.h>

#include "ops/kernels/conv/winograd/microkernel.h"
#include "ops/kernels/conv/winograd/stages.h"

// The Zen 5 core's clock is faster than the nominal clock.
constexpr double NOMINAL_PER_CORE_CYCLE = CYCLES_PER_SECOND / 4.2e9;
constexpr double FMA_LATENCY = 4.0;
constexpr double POINT_CYCLES = 25.0;   // to advance to the next point or K block
constexpr double GROUP_CYCLES = 25.0;   // per row group, excluding accumulator loads and stores
constexpr double CALL_CYCLES = 3000.0;  // to compute the layout and enter each stage once
constexpr double PASS_CYCLES = 40.0;
constexpr double RUN_CYCLES = 200.0;  // to locate a run of tiles, or one phase of a run
// To evict one vector from L2 and reload it.
constexpr double SPILL_CYCLES = 0.3 * LANES;
// A larger packed filter costs memory and load time. The penalty is sqrt(added bytes /
// FULL_PENALTY_BYTES) of the time: 5% for 1 MB and 16% for 10 MB, at any batch size.
constexpr double FULL_PENALTY_BYTES = 4e8;
// Relative to the direct kernel, transforms are SMALL_K_SLOWDOWN times slower if an output has at
// most SMALL_K terms.
constexpr int SMALL_K = 50;
constexpr double SMALL_K_SLOWDOWN = 1.3;
constexpr double CROSS_CORE_CYCLES_PER_BYTE = 0.25;
constexpr double GATHERING_CYCLES_PER_BYTE = 0.3;  // per byte of the untransformed filter
constexpr double PACKING_CYCLES_PER_BYTE = 0.2;

// The workload of the thread with the most tiles.
typedef struct {
  const winograd_layout *layout;
  const weft_machine *machine;
  double tiles, blocks, block_tiles, panel_count, panel_vectors;
  double input_bytes, output_bytes, filter_bytes;  // per block; `filter_bytes` is the whole filter
} workload;

// Returns the fraction of a working set of `bytes` that misses a cache of `cache_bytes`.
static double estimate_miss_rate(double bytes, int64_t cache_bytes) {
  double fraction = (bytes / (double)cache_bytes - 0.7) / 0.8;
  return fraction < 0 ? 0 : fraction > 1 ? 1 : fraction;
}

// Returns the duration of two concurrent activities. The overlap is least complete when `a` and `b`
// are equal.
static double estimate_overlapped_cycles(double a, double b) {
  return sqrt(sqrt(a * a * a * a + b * b * b * b));
}

static double max_double(double a, double b) { return a > b ? a : b; }

// For one input channel and one vector of output channels, at one pre-transformed point.
static double estimate_filter_transform_cycles(const workload *w, bool fused) {
  const winograd_layout *l = w->layout;
  double matrix_bytes = (double)l->config.kc * w->panel_vectors * sizeof(vec);
  double cycles = 0, outer_points = 1, inner_taps = (double)l->runtime_taps;
  for (int64_t i = l->config.pretransformed_axes; i < WINDOW_AXES; i++) {
    const tiled_axis *a = &l->axis[i];
    inner_taps /= a->taps;
    // The taps come from a farther cache level than the intermediate buffer.
    double misses =
        estimate_miss_rate((a->taps + 4) * inner_taps * matrix_bytes, w->machine->l1_bytes);
    double vector_cycles =
        (a->taps + 4) * (0.5 + 0.027 * LANES * misses) - (i == WIDTH && fused ? 1.3 : 0);
    cycles += outer_points * count_point_pairs(a->points) * inner_taps * vector_cycles;
    outer_points *= a->points;
  }
  return cycles;
}

// For one block and one panel, with the filter in cache.
static double estimate_block_gemm_cycles(const workload *w) {
  const winograd_layout *l = w->layout;
  int64_t vectors = get_max_panel_width(l) / LANES, tiles = (int64_t)(w->block_tiles + 0.5);
  int64_t groups = divide_round_up(tiles, get_max_microkernel_rows(vectors, l->config.kc));
  double rows = w->block_tiles / (double)groups, accumulators = rows * w->panel_vectors;
  double step = max_double(max_double(accumulators / VECTOR_FMAS_PER_CYCLE, FMA_LATENCY),
                           (rows + w->panel_vectors + 2) / 2);
  // The weights are read from L2 unless enough row groups reuse them.
  double per_channel = (double)groups * step + 0.015 * LANES * w->panel_vectors;

  double runtime_fraction = 1.0 / (double)l->pretransformed_points,
         k_block_fraction = 1.0 / (double)l->k_block_count;
  double filter_block_bytes = w->filter_bytes / (double)l->config.panel_count * k_block_fraction;
  double miss_rate = estimate_miss_rate(
      (w->output_bytes + w->input_bytes * k_block_fraction + 3 * filter_block_bytes) *
          runtime_fraction,
      w->machine->l2_bytes);
  double accumulate_cycles = l->runtime_points > 1 ? 0.04 * LANES + miss_rate * SPILL_CYCLES : 0.2;
  double store_cycles = l->in_place ? 0.2 : 0.05 * LANES;
  bool is_one_call =
      l->runtime_points * l->k_block_count * groups * w->machine->threads == 1 && w->blocks == 1;
  double per_group =
      (double)l->k_block_count * GROUP_CYCLES * (is_one_call ? 0.2 : 1) +
      accumulators * (store_cycles + (double)(l->k_block_count - 1) * accumulate_cycles);

  bool fused = can_fuse_filter_transform(l->axis[WIDTH].taps, divide_round_up(tiles, groups),
                                         vectors, l->config.kc);
  double filter_transform =
      estimate_filter_transform_cycles(w, fused) * (1 + miss_rate / 2) * w->panel_vectors;
  return (double)l->points * ((double)l->channels * per_channel + (double)groups * per_group +
                              (double)l->k_block_count * POINT_CYCLES) +
         (double)(l->pretransformed_points * l->channels) * filter_transform;
}

// For all GEMMs, in nominal cycles. The first block reads the filter from memory.
static double estimate_gemm_cycles(const workload *w) {
  const weft_machine *m = w->machine;
  double block = estimate_block_gemm_cycles(w) * w->panel_count * NOMINAL_PER_CORE_CYCLE;
  double bytes = w->filter_bytes / (double)w->layout->config.panel_threads;
  // Threads that read the same weights share the fetch, up to one core's bandwidth limit.
  double first_block_fetch =
      max_double(w->filter_bytes / m->threads, bytes / 1.6) / MEMORY_BYTES_PER_CYCLE;
  // A small filter on one thread probably belongs to a small model, which stays in cache.
  if (m->threads == 1 && bytes < (double)m->l2_bytes / 4)
    first_block_fetch = bytes / L3_BYTES_PER_CYCLE;
  double l2_miss_rate = estimate_miss_rate(bytes + w->input_bytes + w->output_bytes, m->l2_bytes);
  double l3_miss_rate =
      estimate_miss_rate(w->filter_bytes + w->input_bytes * m->threads, m->l3_bytes / 2);
  double later_block_fetch = l3_miss_rate * first_block_fetch +
                             (1 - l3_miss_rate) * l2_miss_rate * bytes / L3_BYTES_PER_CYCLE;
  return estimate_overlapped_cycles(block, first_block_fetch) +
         (w->blocks - 1) * estimate_overlapped_cycles(block, later_block_fetch);
}

// For one line of vectors. The cost of an L2 access grows with the vector width.
static double estimate_line_cycles(int points) { return 2 + points * (1.5 + 0.07 * LANES); }

// For one tile.
static double estimate_input_transform_cycles(const workload *w, double miss_rate) {
  const winograd_layout *l = w->layout;
  const tiled_axis *a = l->axis;
  double run = (double)min64(min64(l->config.input_run_length, l->config.block_size),
                             a[WIDTH].subgrid_tiles);
  double rows = a[DEPTH].points * a[HEIGHT].points,
         columns = a[WIDTH].tile + (a[WIDTH].taps - 1) / run;
  double lines = rows * estimate_line_cycles(a[WIDTH].points) +
                 a[DEPTH].points * columns * estimate_line_cycles(a[HEIGHT].points);
  if (a[DEPTH].points > 1)
    lines += a[HEIGHT].points * columns * estimate_line_cycles(a[DEPTH].points);
  double pressure =
      (w->filter_bytes + w->input_bytes * w->machine->threads) / (double)w->machine->l3_bytes;
  double spill =
      (double)l->points * miss_rate * SPILL_CYCLES * (0.4 + (pressure < 1.5 ? pressure : 1.5));
  double pass_count =
      2.0 * a[DEPTH].points * (double)divide_round_up(l->channels, l->config.input_channel_block);
  double cycles = (double)divide_round_up(l->channels, LANES) * (lines + spill) +
                  ((double)l->phases * RUN_CYCLES + pass_count * PASS_CYCLES) / run;
  if (!l->packs_input) return cycles;
  int64_t copy_floats = l->problem->planar_input ? a[WIDTH].phases : l->problem->in_channels;
  return cycles + rows * (columns + 6 / run) * (double)l->channels / (double)copy_floats *
                      (copy_floats <= 4 ? 2.5 : 8);
}

// For one tile and one panel.
static double estimate_output_transform_cycles(const workload *w, double miss_rate) {
  const winograd_layout *l = w->layout;
  const tiled_axis *a = l->axis;
  double run = (double)min64(l->config.output_run_length, a[WIDTH].subgrid_tiles);
  double lines = a[DEPTH].points * (a[HEIGHT].points * estimate_line_cycles(a[WIDTH].points) +
                                    a[WIDTH].tile * estimate_line_cycles(a[HEIGHT].points));
  if (a[DEPTH].points > 1)
    lines += a[HEIGHT].tile * a[WIDTH].tile * estimate_line_cycles(a[DEPTH].points);
  return w->panel_vectors * (0.8 * lines + (double)l->points * miss_rate * SPILL_CYCLES / 2) +
         (RUN_CYCLES / 2 + 2 * a[DEPTH].points * PASS_CYCLES) / run;
}

static double count_tensor_bytes(const conv_problem *p) {
  int64_t inputs = count_window_inputs(&p->window), outputs = count_window_outputs(&p->window);
  int64_t written = p->has_pool ? count_window_outputs(&p->pool) : outputs;
  int64_t floats =
      inputs * p->in_channels + (written + p->has_residual * outputs) * p->out_channels;
  return (double)(p->batch * floats) * sizeof(float);
}

static double count_tile_input_bytes(const winograd_layout *l) {
  return (double)(l->problem->batch * count_input_pixels(l) * l->problem->in_channels) *
         sizeof(float) / (double)l->tiles;
}

static workload get_workload(const winograd_layout *l, const weft_machine *machine) {
  int64_t tiles = divide_round_up(l->tiles, machine->threads / l->config.panel_threads);
  workload w = {l, machine, (double)tiles, (double)divide_round_up(tiles, l->config.block_size)};
  w.block_tiles = w.tiles / w.blocks;
  w.panel_count = (double)l->config.panel_count / (double)l->config.panel_threads;
  w.panel_vectors = (double)divide_round_up(l->vectors, l->config.panel_threads) / w.panel_count;
  double bytes_per_channel = w.block_tiles * (double)l->points * sizeof(float);
  w.input_bytes = bytes_per_channel * (double)round_up(l->channels, LANES);
  w.output_bytes = l->in_place ? 0 : bytes_per_channel * w.panel_vectors * LANES;
  w.filter_bytes =
      (double)(l->pretransformed_points * l->runtime_taps * l->channels * l->vectors) * sizeof(vec);
  return w;
}

double ISA_NAME(winograd_estimate_cycles)(const winograd_layout *l, const weft_machine *machine) {
  workload w = get_workload(l, machine);
  double thread_filter_bytes = w.filter_bytes / (double)l->config.panel_threads;
  double streamed = thread_filter_bytes < (double)machine->l2_bytes / 4
                        ? thread_filter_bytes
                        : (double)machine->l2_bytes / 4;
  double miss_rate =
      estimate_miss_rate(w.input_bytes + w.output_bytes + streamed, machine->l2_bytes);
  double transforms = w.tiles * (estimate_input_transform_cycles(&w, miss_rate) +
                                 w.panel_count * estimate_output_transform_cycles(&w, miss_rate));
  const conv_problem *p = l->problem;
  if (count_window_taps(&p->window) * p->in_channels <= SMALL_K) transforms *= SMALL_K_SLOWDOWN;
  if (p->out_channels % CONFLICTING_STRIDE == 0) {
    int64_t pixels =
        p->transposed ? count_window_inputs(&p->window) : count_window_outputs(&p->window);
    transforms += CACHE_CONFLICT_FLOAT_CYCLES * (double)(p->batch * pixels * p->out_channels) /
                  machine->threads;
  }
  double transfer_cycles = machine_estimate_transfer_cycles(machine, count_tensor_bytes(l->problem),
                                                            count_tensor_bytes(l->problem));
  // Scratch that exceeds L2 has also been evicted from L3 since the last layer that used as much.
  transfer_cycles += miss_rate * (w.input_bytes + w.output_bytes) / MEMORY_BYTES_PER_CYCLE;
  // Threads that share tiles each read the tiles' whole input, mostly by cross-core transfer.
  if (l->config.panel_threads > 1)
    transfer_cycles += w.tiles * count_tile_input_bytes(l) * CROSS_CORE_CYCLES_PER_BYTE;
  // Prefetching hides most of the tensors' traffic.
  double cycles =
      CALL_CYCLES + max_double(estimate_gemm_cycles(&w) + transforms * NOMINAL_PER_CORE_CYCLE +
                                   0.4 * transfer_cycles,
                               transfer_cycles);
  double untransformed_bytes =
      (double)(count_window_taps(&l->problem->window) * l->problem->in_channels * l->vectors) *
      sizeof(vec);
  double packing =
      untransformed_bytes * GATHERING_CYCLES_PER_BYTE + w.filter_bytes * PACKING_CYCLES_PER_BYTE;
  if (l->problem->packs_every_run) cycles += packing / machine->threads;
  // A pre-transformed filter also keeps its untransformed taps, which use memory but are rarely
  // read.
  double tap_copy_penalty =
      l->pretransformed_points > 1 ? 0.75 * sqrt(untransformed_bytes / FULL_PENALTY_BYTES) : 0;
  return cycles *
         (1 + sqrt((w.filter_bytes - untransformed_bytes) / FULL_PENALTY_BYTES) + tap_copy_penalty);
}

double ISA_NAME(winograd_estimate_min_cycles)(const winograd_layout *l,
                                              const weft_machine *machine) {
  double per_point = (double)(l->channels * l->vectors) / VECTOR_FMAS_PER_CYCLE +
                     estimate_line_cycles(MIN_POINTS) / MIN_POINTS *
                         ((double)l->channels / LANES + (double)l->vectors);
  return (double)(l->tiles * l->points) * per_point * NOMINAL_PER_CORE_CYCLE / machine->threads;
}
