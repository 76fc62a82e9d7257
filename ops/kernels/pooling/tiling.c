// Tiled pooling: chooses the algorithm and its stages, and distributes their tiles over the team.
#include "ops/kernels/pooling/tiling.h"

#include "ops/kernels/common/simd.h"
#include "ops/kernels/pooling/stage.h"

enum {
  // A tile is traversed once per region, so it should fit in L2.
  TILE_FLOATS = 65536,
  // The intermediate buffer between two stages should fit in L1.
  INTERMEDIATE_FLOATS = 6144,
  // Writing one intermediate element costs about as much as this many taps.
  INTERMEDIATE_COST_TAPS = 4,
  // A slice is the sub-tensor at one index of the split axis. With this many per thread, an
  // imbalance of one slice is negligible.
  MIN_SLICES_PER_THREAD = 8,
  // A global window of more than MAX_GLOBAL_TAPS taps is folded: its FOLD_FACTOR segments are
  // reduced elementwise into one, which replaces the input. FOLD_FACTOR is small enough for the
  // prefetcher to track every segment.
  MAX_GLOBAL_TAPS = 64,
  FOLD_FACTOR = 9,
};

static window_axis create_identity_axis(int64_t length) {
  return (window_axis){.in = length, .out = length, .size = 1, .stride = 1, .dilation = 1};
}

static window create_width_window(window_axis axis) {
  return (window){{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, axis}};
}

static bool is_global_window(const window *w) {
  for (const window_axis *axis = w->axis; axis < w->axis + WINDOW_AXES; axis++)
    if (axis->out > 1 || axis->size != axis->in || axis->pad_before) return false;
  return count_window_inputs(w) > 1 &&
         w->axis[0].dilation * w->axis[1].dilation * w->axis[2].dilation == 1;
}

static void set_index_strides(const window *w, bool is_argmax_int32, int64_t *steps) {
  for (int64_t a = WINDOW_AXES - 1, step = 1; a >= 0; a--) {
    steps[a] = is_argmax_int32 ? step * w->axis[a].dilation : step;
    step *= is_argmax_int32 ? w->axis[a].in : w->axis[a].size;
  }
}

static int64_t get_source_length(const pool_stage *stage, int a) {
  return stage->is_transposed ? stage->window.axis[a - DEPTH].out
                              : stage->window.axis[a - DEPTH].in;
}

static int64_t get_target_length(const pool_stage *stage, int a) {
  return stage->is_transposed ? stage->window.axis[a - DEPTH].in
                              : stage->window.axis[a - DEPTH].out;
}

static void set_window(pool_stage *stage, window w, tensor_offsets pixel_strides) {
  stage->window = w;
  stage->steps[CHANNEL] = (tensor_offsets){1, 1, 1};
  stage->steps[WIDTH] = pixel_strides;
  for (int a = WIDTH; a > IMAGE; a--)
    stage->steps[a - 1] = (tensor_offsets){stage->steps[a].source * get_source_length(stage, a),
                                           stage->steps[a].target * get_target_length(stage, a),
                                           stage->steps[a].argmax * get_target_length(stage, a)};
}

// Returns whether to pool depth and height in one stage, and width in a second.
static bool should_separate(const pool_problem *problem) {
  const window_axis *width = &problem->window.axis[2];
  int64_t rows = problem->window.axis[0].size * problem->window.axis[1].size;
  // A strided width with few channels wastes lanes, so minimize the taps of that stage.
  if (problem->channels < LANES && width->stride > 1 && rows > 1) return true;
  return (rows + INTERMEDIATE_COST_TAPS) * width->in + width->size * width->out <
         rows * width->size * width->out;
}

// A tile's row count is a multiple of this, so that sliding mode can share taps between rows.
static int64_t get_row_group_size(const pool_problem *problem) {
  return can_slide(&problem->window.axis[1]) ? SLIDE_TARGETS : 1;
}

static int64_t get_intermediate_floats(const pool_problem *problem) {
  const window_axis *width = &problem->window.axis[2];
  int64_t rows = get_row_group_size(problem) * max64(width->in, width->out) * problem->channels;
  return round_up(max64(INTERMEDIATE_FLOATS, rows) + LANES, SCRATCH_ALIGNMENT);
}

static window create_fold_window(int64_t pixels) {
  int64_t output_pixels = pixels > MAX_GLOBAL_TAPS ? divide_round_up(pixels, FOLD_FACTOR) : 1;
  return create_width_window((window_axis){
      pixels, output_pixels, divide_round_up(pixels, output_pixels), 1, output_pixels, 0});
}

// Returns the floats needed for the result of folding `pixels`. Its argmax needs as many again.
static int64_t get_fold_floats(const pool_problem *problem, int64_t pixels) {
  return round_up(
      problem->images * divide_round_up(pixels, FOLD_FACTOR) * problem->channels + LANES,
      SCRATCH_ALIGNMENT);
}

// A thread's scratch holds the intermediate values, their argmax indices, and then the tap lists.
static int64_t get_thread_scratch_bytes(const pool_problem *problem) {
  window largest =
      is_global_window(&problem->window) ? create_fold_window(MAX_GLOBAL_TAPS) : problem->window;
  int64_t intermediate = !is_global_window(&problem->window) && should_separate(problem)
                             ? get_intermediate_floats(problem)
                             : 0;
  return round_up(2 * intermediate * (int64_t)sizeof(float) + get_stage_scratch_bytes(&largest),
                  SCRATCH_ALIGNMENT);
}

// Runs `combined` as two stages connected by `intermediate`, which holds only this tile.
static void run_separable_stages(const pool_stage *combined, const range *tile, float *intermediate,
                                 int64_t floats) {
  pool_stage first = *combined, second = *combined;
  range rows[REGION_AXES];
  memcpy(rows, tile, sizeof rows);
  rows[WIDTH].end = get_source_length(combined, WIDTH);
  first.window.axis[2] = create_identity_axis(rows[WIDTH].end);
  for (int a = DEPTH; a < WIDTH; a++)
    second.window.axis[a - DEPTH] = create_identity_axis(get_target_length(combined, a));
  for (int64_t a = CHANNEL, step = 1; a >= IMAGE; a--) {
    first.steps[a].target = first.steps[a].argmax = second.steps[a].source = step;
    second.origin.source -= rows[a].begin * step;
    step *= rows[a].end - rows[a].begin;
  }
  first.origin.target = first.origin.argmax = second.origin.source;
  second.operands.source = first.operands.target = intermediate;
  second.operands.source_argmax = first.operands.argmax = intermediate + floats;
  if (combined->operands.reduction == REDUCE_ARGMAX)
    second.operands.reduction = REDUCE_ARGMAX_MERGE;
  ISA_NAME(run_pool_stage)(&first, rows, intermediate + 2 * floats);
  ISA_NAME(run_pool_stage)(&second, tile, intermediate + 2 * floats);
}

// Tiles are split along one axis. They span the inner axes fully and have size 1 on the outer axes,
// so each tile is a contiguous range of the target.
static void run_tiles(const pool_problem *problem, const pool_stage *stage, bool is_separable,
                      void *thread_scratch, thread_context thread) {
  int64_t lengths[REGION_AXES] = {problem->images, get_target_length(stage, DEPTH),
                                  get_target_length(stage, HEIGHT), get_target_length(stage, WIDTH),
                                  max64(problem->channels / LANES, 1)};
  int64_t budget = is_separable ? INTERMEDIATE_FLOATS : TILE_FLOATS, slice_count = problem->images;
  int64_t slice_floats = lengths[DEPTH] * lengths[HEIGHT] * problem->channels *
                         (is_separable ? get_source_length(stage, WIDTH) : lengths[WIDTH]);
  int split_axis = IMAGE;
  while (split_axis < (is_separable ? HEIGHT : CHANNEL) &&
         (slice_floats > budget ||
          (slice_count % thread.count && slice_count / thread.count < MIN_SLICES_PER_THREAD))) {
    slice_count *= lengths[++split_axis];
    slice_floats /= lengths[split_axis];
  }
  int64_t group = split_axis == HEIGHT ? get_row_group_size(problem) : 1;
  int64_t max_slices = max64(budget / slice_floats / group, 1) * group;
  for (range remaining = get_thread_share(thread, slice_count); remaining.begin < remaining.end;) {
    int64_t count = min64(min64(max_slices, remaining.end - remaining.begin),
                          lengths[split_axis] - remaining.begin % lengths[split_axis]);
    range tile[REGION_AXES];
    for (int64_t a = CHANNEL, quotient = remaining.begin; a >= IMAGE; a--) {
      tile[a] = (range){0, lengths[a]};
      if (a > split_axis) continue;
      tile[a] =
          (range){quotient % lengths[a], quotient % lengths[a] + (a == split_axis ? count : 1)};
      quotient /= lengths[a];
    }
    // Convert the channel range from vectors to floats. The last tile takes the remainder.
    tile[CHANNEL].begin *= LANES;
    tile[CHANNEL].end =
        tile[CHANNEL].end == lengths[CHANNEL] ? problem->channels : tile[CHANNEL].end * LANES;
    if (is_separable)
      run_separable_stages(stage, tile, thread_scratch, get_intermediate_floats(problem));
    else
      ISA_NAME(run_pool_stage)(stage, tile, thread_scratch);
    remaining.begin += count;
  }
}

// Folding is a tree reduction, which bounds the rounding error and parallelizes over the team.
static void run_global_pool(const pool_problem *problem, pool_stage stage,
                            tensor_offsets pixel_strides, char *scratch, thread_context thread) {
  void *thread_scratch = scratch + get_thread_scratch_bytes(problem) * thread.index;
  float *fold_buffer = (float *)(scratch + get_thread_scratch_bytes(problem) * thread.count);
  int64_t pixels = count_window_inputs(&problem->window);
  stage.weight = 1 / (float)pixels;
  for (; !stage.is_transposed && pixels > MAX_GLOBAL_TAPS;
       pixels = divide_round_up(pixels, FOLD_FACTOR)) {
    pool_stage fold = stage;
    set_window(&fold, create_fold_window(pixels),
               (tensor_offsets){pixel_strides.source, problem->channels, problem->channels});
    int64_t floats = get_fold_floats(problem, pixels);
    fold.index_strides[2] = fold.window.axis[2].dilation;
    stage.operands.source = fold.operands.target = fold_buffer;
    stage.operands.source_argmax = fold.operands.argmax = fold_buffer + floats;
    run_tiles(problem, &fold, false, thread_scratch, thread);
    wait_at_barrier(thread);
    if (stage.operands.reduction == REDUCE_ARGMAX) stage.operands.reduction = REDUCE_ARGMAX_MERGE;
    stage.weight = 1;
    pixel_strides.source = problem->channels;
    fold_buffer += 2 * floats;
  }
  // The gradient of a global average is a broadcast, expressed as a window of stride 0.
  window last = stage.is_transposed ? create_width_window((window_axis){1, pixels, 1, 0, 1, 0})
                                    : create_fold_window(pixels);
  stage.is_transposed = false;
  set_window(&stage, last, pixel_strides);
  run_tiles(problem, &stage, false, thread_scratch, thread);
}

// Scattering one vector of gradients costs about two masked additions per lane, and at most 16.
static bool should_scatter(const pool_problem *problem) {
  return problem->channels < LANES || count_window_taps(&problem->window) > min64(2L * LANES, 16);
}

void ISA_NAME(run_tiled_pool)(const pool_problem *problem, const pool_job *job,
                              thread_context thread) {
  const window *w = &problem->window;
  if (job->reduction == REDUCE_MAX_GRADIENT && (should_scatter(problem) || is_global_window(w)))
    return ISA_NAME(scatter_max_gradient)(problem, job, thread);
  pool_stage stage = {
      {job->reduction, has_int32_argmax(w), job->source, job->argmax, job->target, job->argmax},
      .is_transposed = job->is_gradient};
  tensor_offsets pixel_strides = {job->source_pixel_stride, job->target_pixel_stride,
                                  problem->channels};
  set_index_strides(w, stage.operands.is_argmax_int32, stage.index_strides);
  if (is_global_window(w))
    return run_global_pool(problem, stage, pixel_strides, job->scratch, thread);
  if (job->reduction <= REDUCE_MAX && ISA_NAME(get_sliding_pool_scratch_bytes)(problem))
    return ISA_NAME(run_sliding_pool)(problem, job, thread);
  set_window(&stage, *w, pixel_strides);
  bool is_separable = job->reduction != REDUCE_MAX_GRADIENT && should_separate(problem);
  run_tiles(problem, &stage, is_separable,
            job->scratch + get_thread_scratch_bytes(problem) * thread.index, thread);
}

// The team's scratch holds each thread's scratch, followed by the fold buffers.
int64_t ISA_NAME(get_tiled_pool_scratch_bytes)(const pool_problem *problem, int thread_count) {
  int64_t total = get_thread_scratch_bytes(problem) * thread_count;
  if (!is_global_window(&problem->window))
    return max64(total, ISA_NAME(get_sliding_pool_scratch_bytes)(problem) * thread_count);
  for (int64_t pixels = count_window_inputs(&problem->window); pixels > MAX_GLOBAL_TAPS;
       pixels = divide_round_up(pixels, FOLD_FACTOR))
    total += 2 * get_fold_floats(problem, pixels) * (int64_t)sizeof(float);
  return total;
}
