// The cost model of the implicit GEMM.
#include "ops/kernels/conv/igemm/cost.h"

#include <math.h>

// Costs in core cycles, fitted to timings of random layers. CLOCK_RATIO converts them.
constexpr double FMA_LATENCY = 4.0;
// Per row of a tile that is one vector wide, which is bound by its loads.
constexpr double SINGLE_VECTOR_CYCLES = LANES == 16 ? 0.7 : 0.9;
constexpr double EPILOGUE_CYCLES = 2.5;               // per accumulator
constexpr double CONTIGUOUS_EPILOGUE_FRACTION = 0.4;  // the part that the next tile does not hide
constexpr double TILE_OVERHEAD = 1.04;
constexpr double MASKED_STORE_CYCLES = 10.0;
constexpr double RUN_CYCLES = 12.0;           // per run of a tile
constexpr double INPUT_PACKING_CYCLES = 2.5;  // per packed vector
constexpr double PANEL_CYCLES = 50.0;         // per panel, k block and m block
constexpr double K_BLOCK_CYCLES = 160.0;      // per k block and m block
constexpr double START_CYCLES = 400.0;
// The time of the zero-skipping GEMM relative to the dense GEMM, if half of the inputs are zero.
constexpr double ZERO_SKIPPING_RATIO = 0.75;

enum { PAGE_FLOATS = 1024 };

// Returns the time with zero skipping relative to the dense GEMM. Narrow passes gain almost
// nothing.
static double estimate_zero_skipping_ratio(const conv_problem *problem, const conv_phase *phase,
                                           int64_t pixels, int64_t columns) {
  if (LANES < 8 || !problem->input_has_zeros || phase->packs_input ||
      phase->run_length < MAX_SLICE_LENGTH || pixels < MIN_SKIP_PIXELS ||
      columns < 2L * MIN_SKIP_COLUMNS)
    return 1;
  double padding_ratio =
      (double)round_up(phase->run_length, MAX_SLICE_LENGTH) / (double)phase->run_length;
  return fmin(1, ZERO_SKIPPING_RATIO * (1 + padding_ratio) / 2);
}

static double estimate_tile_cycles(double rows, int64_t vectors, double k, double run_count,
                                   double epilogues) {
  double accumulators = rows * (double)vectors;
  double step = vectors == 1 ? rows * SINGLE_VECTOR_CYCLES : accumulators / VECTOR_FMAS_PER_CYCLE;
  if (!vectors) return 0;
  return k * TILE_OVERHEAD * fmax(FMA_LATENCY, step) + run_count * RUN_CYCLES +
         epilogues * accumulators * EPILOGUE_CYCLES;
}

// Returns the fraction of the m blocks whose input rows are copied.
static double estimate_copied_fraction(const conv_problem *problem, const conv_phase *phase,
                                       int64_t mc) {
  if (!phase->packs_input) return 0;
  double fraction = problem->planar_input && problem->in_channels > 1;
  int64_t step = 1;
  for (int a = WINDOW_AXES - 1; a >= 0; step *= phase->window.axis[a--].out) {
    range interior = get_interior_outputs(&phase->window.axis[a]);
    int64_t outputs = phase->window.axis[a].out, padded = outputs - (interior.end - interior.begin);
    if (padded) fraction += (double)(padded * step + mc) / (double)(outputs * step);
  }
  return fmin(1, fraction);
}

static double estimate_indirection_cycles(const conv_phase *phase, int64_t pixels,
                                          double copied_fraction) {
  const window_axis *width = &phase->window.axis[2];
  double packed_floats =
      copied_fraction * (double)(width->stride * phase->run_length) / (double)phase->taps_per_run;
  return POINTER_SETUP_CYCLES *
             (double)(divide_round_up(pixels, width->out) * phase->segment_count) +
         (double)pixels * (1.5 / INDIRECTION_SLACK + INPUT_PACKING_CYCLES * packed_floats / LANES);
}

// A padded tap is skipped only if it is padding for all `tile_pixels` pixels of a tile.
// `pixels_per_index` consecutive pixels have the same index along `axis`.
static double estimate_computed_tap_fraction(const window_axis *axis, int64_t pixels_per_index,
                                             double tile_pixels) {
  return 1 - (1 - estimate_valid_tap_fraction(axis)) *
                 fmax(0, 1 - (tile_pixels - 1) / (double)pixels_per_index);
}

double estimate_igemm_cycles(const conv_problem *problem, igemm_blocking blocking, int64_t pixels,
                             int64_t panels) {
  filter_layout layout = get_igemm_layout(problem);
  conv_phase phase = get_conv_phase(problem, problem->in_channels, 0);
  double k = (double)count_filter_rows(&layout), run_count = k / (double)phase.run_length;
  double k_blocks = (double)(count_k_blocks(&phase, blocking) * count_phases(problem));
  int64_t blocks = divide_round_up(pixels, blocking.mc);
  double tiles = (double)(blocks * divide_round_up(divide_round_up(pixels, blocks), MR));
  double rows = (double)pixels / tiles;

  int64_t panels_per_group = divide_round_up(layout.group_outputs, NR),
          whole_groups = panels / panels_per_group;
  int64_t last_vectors = divide_round_up(layout.group_outputs, LANES) % NR_VECTORS;
  int64_t partial_panels = last_vectors ? whole_groups : 0, full_panels = panels - partial_panels;
  int64_t groups = divide_round_up(panels, panels_per_group), columns = full_panels / groups * NR;
  double skipping_ratio = estimate_zero_skipping_ratio(problem, &phase, pixels, columns);
  const window_axis *axis = phase.window.axis;
  double tile_pixels = skipping_ratio < 1 ? 1 : MR;
  if (!phase.packs_input)
    k *= estimate_computed_tap_fraction(&problem->window.axis[0], axis[1].out * axis[2].out,
                                        tile_pixels) *
         estimate_computed_tap_fraction(&problem->window.axis[1], axis[2].out, tile_pixels);
  if (phase.segment_count > 1) k *= estimate_valid_tap_fraction(&problem->window.axis[2]);
  double tile_runs = phase.packs_input ? k_blocks : run_count;
  double epilogues =
      k_blocks * (is_contiguous_phase(problem, &phase) ? CONTIGUOUS_EPILOGUE_FRACTION : 1);
  bool uses_grouped_gemm = can_use_grouped_gemm(problem, &phase, blocking);
  double per_tile =
      skipping_ratio * (double)full_panels *
          estimate_tile_cycles(rows, NR_VECTORS, k, tile_runs, epilogues) +
      (double)partial_panels *
          estimate_tile_cycles(rows, last_vectors, k, tile_runs,
                               uses_grouped_gemm || HAS_MASK_REGISTERS ? epilogues : k_blocks);
  if (MERGES_LAST_PANEL && panels_per_group > 1)
    per_tile -= (double)partial_panels * k *
                (fmax(FMA_LATENCY, rows * SINGLE_VECTOR_CYCLES) - rows / VECTOR_FMAS_PER_CYCLE);
  if (!HAS_MASK_REGISTERS && layout.group_outputs % LANES)
    per_tile += (double)whole_groups * k_blocks * rows * MASKED_STORE_CYCLES;
  // Cache-set conflicts: a panel writes, and a group reads, one or two cache lines per pixel.
  double conflicting_floats =
      problem->out_channels % CONFLICTING_STRIDE ? 0 : (double)(panels * NR);
  if (layout.groups > 1 && problem->in_channels % CONFLICTING_STRIDE == 0)
    conflicting_floats +=
        (double)(groups * layout.group_inputs * (problem->window.axis[2].stride > 1 ? 4 : 1));
  // In the grouped GEMM only the rows of one tile conflict, and only if their stride is a multiple
  // of the page size.
  if (uses_grouped_gemm && max64(problem->in_channels, problem->out_channels) % PAGE_FLOATS)
    conflicting_floats = 0;
  per_tile += rows * conflicting_floats * CACHE_CONFLICT_FLOAT_CYCLES;
  double per_k_block = (double)panels * PANEL_CYCLES + (double)groups * K_BLOCK_CYCLES;
  double indirection_cycles = estimate_indirection_cycles(
      &phase, pixels, estimate_copied_fraction(problem, &phase, blocking.mc));
  bool shifts_pointers = can_shift_row_pointers(problem, &phase, (int64_t)k_blocks);
  indirection_cycles += (double)(groups - 1) *
                        (shifts_pointers ? (double)pixels / INDIRECTION_SLACK : indirection_cycles);
  return CLOCK_RATIO * (tiles * per_tile + run_count * indirection_cycles +
                        (double)blocks * k_blocks * per_k_block + START_CYCLES);
}
