// Searches the tile sizes, the pre-transformed axes and the blockings for the plans with the lowest
// cost.
#include <math.h>
#include <stdio.h>

#include "ops/kernels/conv/winograd/microkernel.h"
#include "ops/kernels/conv/winograd/stages.h"

enum { MAX_TILE = MAX_POINTS - 1 };
// Smaller blocks underuse the registers; larger blocks no longer reduce the filter's cost.
enum { MIN_BLOCK_SIZE = MR, MAX_BLOCK_SIZE = 16 * MR };
// Most of the error comes from the sum over a K block, and grows with the square root of kc.
enum { MAX_KC = 64 };
// Tile sizes whose lower bound exceeds this multiple of the lowest cost are pruned.
constexpr double SEARCH_MARGIN = 1.1;

typedef struct {
  winograd_config config;
  double cycles;
} plan_candidate;

typedef struct {
  const conv_problem *problem;
  const weft_machine *machine;
  plan_candidate best[MAX_CONV_PLANS + 1];  // by ascending cost; the last entry is for insertion
  int count;
} plan_search;

static bool can_fuse_pool(const conv_problem *p, int axis, const tiled_axis *a) {
  const window_axis *pool = &p->pool.axis[axis];
  if (!p->has_pool) return true;
  return (pool->stride == pool->size || pool->out == 1) && pool->pad_before == 0 &&
         get_window_extent(pool) == pool->size && (pool->out - 1) * pool->size < pool->in &&
         a->tile % pool->size == 0 && (a->output_step == 1 || pool->size == 1);
}

double ISA_NAME(winograd_get_error_growth)(const conv_problem *p, int axis, int64_t tile) {
  const window_axis *w = &p->window.axis[axis];
  if (w->stride > 1 && (p->transposed || (tile > 1 && w->dilation > 1))) return INFINITY;
  tiled_axis a = ISA_NAME(winograd_tile_axis)(p, axis, tile);
  if (!can_fuse_pool(p, axis, &a)) return INFINITY;
  if (tile == 1) return 1;
  return a.taps > 1 && a.points >= MIN_POINTS && a.points <= MAX_POINTS ? get_error_growth(a.points)
                                                                        : INFINITY;
}

static double get_max_error_growth(const conv_problem *p) {
  enum { IMAGE_CHANNELS = 4, DEEP_NETWORK_LAYERS = 24 };
  // Each later layer can amplify an error by 10% or more.
  if (p->downstream_conv_count > DEEP_NETWORK_LAYERS) return 8;  // 6x6 points
  // A finite output_max can make the outputs far smaller than the sums whose errors they carry. A
  // layer with few input channels is usually the first, so its errors are amplified most.
  if (p->output_max < INFINITY || p->in_channels <= IMAGE_CHANNELS) return 20;  // 6x8 points
  // In training, an input gradient must meet the tolerance only per layer.
  if (p->transposed && p->packs_every_run) return 125;  // 9x9 or 6x7x9 points
  return 30;                                            // 6x9, 7x8 or 6x6x7 points
}

static void insert_candidate(plan_search *s, plan_candidate candidate) {
  int index = s->count;
  for (; index > 0 && s->best[index - 1].cycles > candidate.cycles; index--)
    s->best[index] = s->best[index - 1];
  s->best[index] = candidate;
  s->count += s->count < MAX_CONV_PLANS;
}

// The intermediate result between two transform passes should fill about half of L1.
void ISA_NAME(winograd_choose_run_lengths)(const winograd_layout *l, const weft_machine *m,
                                           winograd_config *c) {
  const tiled_axis *a = l->axis;
  int64_t capacity = m->l1_bytes / 2 / (int64_t)sizeof(float) / a[HEIGHT].points / a[WIDTH].tile;
  bool is_3d = a[DEPTH].points > 1;
  c->input_channel_block =
      min64(is_3d ? CACHE_LINE_FLOATS : 2 * CACHE_LINE_FLOATS, round_up(l->channels, LANES));
  // Packing the input has a high fixed cost per run.
  c->input_run_length =
      max64(1, capacity / c->input_channel_block * (l->packs_input ? 2 : 1) / (is_3d ? 4 : 1));
  c->input_run_length = min64(c->input_run_length, a[WIDTH].subgrid_tiles);
  c->output_run_length = max64(1, capacity / NR / a[DEPTH].tile);
}

static void search_block_sizes(const plan_search *s, winograd_layout *l, winograd_config c,
                               plan_candidate *best) {
  int64_t thread_tiles = divide_round_up(l->tiles, s->machine->threads / c.panel_threads);
  for (int64_t limit = MAX_BLOCK_SIZE, previous_size = 0; limit >= MIN_BLOCK_SIZE;
       limit /= 2, previous_size = c.block_size) {
    // Round the block count to nearest, so that no block is much smaller than `limit`.
    c.block_size = divide_round_up(thread_tiles, max64(1, (thread_tiles + limit / 2) / limit));
    if (c.block_size == previous_size) continue;
    ISA_NAME(winograd_set_config)(l, &c);
    double cycles = ISA_NAME(winograd_estimate_cycles)(l, s->machine);
    if (cycles < best->cycles)
      *best = (plan_candidate){c, cycles};
    else if (cycles > 1.2 * best->cycles && limit <= 4 * MIN_BLOCK_SIZE)
      break;
  }
}

static void search_panel_threads(const plan_search *s, winograd_layout *l, winograd_config c,
                                 int64_t panel_vectors, plan_candidate *best) {
  int threads = s->machine->threads;
  for (c.panel_threads = 1; c.panel_threads <= min64(threads, l->vectors); c.panel_threads++) {
    c.panel_count = round_up(divide_round_up(l->vectors, panel_vectors), c.panel_threads);
    if (threads % c.panel_threads || c.panel_count > l->vectors) continue;
    search_block_sizes(s, l, c, best);
    // Splitting panels among threads repeats the input transform, so it helps only with few tiles.
    if (l->tiles * c.panel_threads >= (int64_t)MAX_BLOCK_SIZE * threads) break;
  }
}

// Returns the kc that splits `channels` evenly into the fewest K blocks of at most `limit`.
static int64_t get_balanced_kc(int64_t channels, int64_t limit) {
  return round_up(divide_round_up(channels, divide_round_up(channels, limit)), LANES);
}

static void search_pretransformed_axes(plan_search *s, winograd_layout *l) {
  winograd_config c = l->config;
  ISA_NAME(winograd_choose_run_lengths)(l, s->machine, &c);
  int64_t l1_rows = s->machine->l1_bytes / (NR * (int64_t)sizeof(float));
  for (c.pretransformed_axes = 0; c.pretransformed_axes <= WINDOW_AXES; c.pretransformed_axes++) {
    bool has_runtime_axis = c.pretransformed_axes < WINDOW_AXES;
    if (has_runtime_axis && c.tile[c.pretransformed_axes] == 1) continue;
    plan_candidate best = {.cycles = INFINITY};
    // A [kc, NR] weight matrix is reused from L1; a run-time transform needs space for several.
    int64_t max_kc = has_runtime_axis ? max64(TALL_KC, l1_rows / 8) : MAX_KC;
    c.kc = get_balanced_kc(l->channels, min64(max_kc, MAX_KC));
    search_panel_threads(s, l, c, NR_VECTORS, &best);
    c.kc = TALL_KC;
    if (has_runtime_axis && can_use_tall_microkernel(NARROW_PANEL_VECTORS, c.kc))
      search_panel_threads(s, l, c, NARROW_PANEL_VECTORS, &best);
    insert_candidate(s, best);
  }
}

static void search_tile_configs(plan_search *s, int64_t depth, int64_t height, int64_t width) {
  winograd_config c = {
      {depth, height, width}, .kc = LANES, .block_size = 1, .panel_count = 1, .panel_threads = 1};
  winograd_layout l = ISA_NAME(winograd_create_layout)(s->problem, &c);
  if (l.points == 1 || l.taps > MAX_TAPS) return;
  if (s->count &&
      ISA_NAME(winograd_estimate_min_cycles)(&l, s->machine) > SEARCH_MARGIN * s->best[0].cycles)
    return;
  search_pretransformed_axes(s, &l);
}

conv_plan ISA_NAME(winograd_create_plan)(const conv_problem *p, int threads,
                                         const winograd_config *c) {
  winograd_layout l = ISA_NAME(winograd_create_layout)(p, c);
  const tiled_axis *a = l.axis;
  conv_plan plan = {.problem = *p, .threads = threads, .scratch_is_private = true};
  plan.packed_bytes = get_packed_filter_offsets(&l).total * sizeof(float);
  plan.scratch_bytes = ISA_NAME(winograd_count_scratch_bytes)(&l) * threads;
  memcpy(plan.tuning, c, sizeof *c);
  // For example "6sx4", where "s" marks the axes along which the filter is pre-transformed.
  char *end = plan.variant;
  for (int i = a[DEPTH].window.size > 1 ? DEPTH : HEIGHT; i <= WIDTH; i++) {
    *end++ = (char)('0' + a[i].tile);
    if (i < c->pretransformed_axes && a[i].tile > 1) *end++ = 's';
    if (i < WIDTH) *end++ = 'x';
  }
  // The packed filter does not depend on the tile size of an axis that is transformed at run time.
  int packed_points[WINDOW_AXES] = {1, 1, 1};
  for (int i = DEPTH; i < c->pretransformed_axes; i++) packed_points[i] = a[i].points;
  (void)snprintf(plan.packing, sizeof plan.packing, "%d.%d.%d %d.%d.%d %d %d%s%s",
                 packed_points[DEPTH], packed_points[HEIGHT], packed_points[WIDTH],
                 (int)a[DEPTH].phases, (int)a[HEIGHT].phases, (int)a[WIDTH].phases, (int)c->kc,
                 (int)c->panel_count, p->planar_input && l.phases > 1 ? "p" : "",
                 p->transposed ? "t" : "");
  return plan;
}

int ISA_NAME(winograd_propose)(const conv_problem *p, const weft_machine *machine,
                               conv_plan *out_plans) {
  if (p->groups != 1) return 0;
  double growth[WINDOW_AXES][MAX_TILE + 1];
  for (int i = DEPTH; i <= WIDTH; i++)
    for (int tile = 1; tile <= MAX_TILE; tile++)
      growth[i][tile] = ISA_NAME(winograd_get_error_growth)(p, i, tile);
  double limit = get_max_error_growth(p);
  plan_search s = {p, machine};
  for (int d = MAX_TILE; d >= 1; d--)
    for (int h = MAX_TILE; h >= 1; h--)
      for (int w = MAX_TILE; w >= 1; w--)
        if (growth[DEPTH][d] * growth[HEIGHT][h] * growth[WIDTH][w] <= limit)
          search_tile_configs(&s, d, h, w);
  for (int i = 0; i < s.count; i++) {
    out_plans[i] = ISA_NAME(winograd_create_plan)(p, machine->threads, &s.best[i].config);
    out_plans[i].cycles = s.best[i].cycles;
  }
  return s.count;
}
