// The batch normalization kernels. A tensor is traversed in rows of whole pixels, alongside row
// buffers of the same length that replicate each channel's coefficients. One loop therefore handles
// every layout and channel count, and reads memory sequentially.
//
// Reductions traverse a tensor from its end and elementwise passes from its start, so each begins
// with the data that the previous step left in cache.
#include "ops/kernels/normalization/batch_norm.h"

#include <math.h>

#include "ops/kernels/common/clamp.h"

// Rows are long enough to amortize the per-row overhead, while the row buffers still fit in L1.
enum { MIN_ROW_WIDTH = 512 };
// The number of rows accumulated in float before the partial sums are added to doubles.
enum { MAX_FLOAT_SUM_ROWS = 256 };
// In floats. The hardware prefetcher alone reaches only about 80% of the memory bandwidth.
enum { PREFETCH_DISTANCE = 384 };
enum { ROW_BUFFER_COUNT = 4, SUM_COUNT = 2, CACHE_LINE_BYTES = 64 };

// A run is a contiguous range: one channel block of one image, or of all images if there is only
// one block. Rows are numbered in block-major order.
typedef struct {
  int64_t blocks, run_length, width, rows_per_run, rows_per_block;
} row_grid;

static row_grid create_row_grid(const batch_norm_problem *problem) {
  row_grid grid = {problem->channels / problem->block};
  int64_t runs = grid.blocks > 1 ? problem->images : 1;
  grid.run_length = problem->images / runs * problem->pixels * problem->block;
  grid.width =
      min64(grid.run_length, divide_round_up(MIN_ROW_WIDTH, problem->block) * problem->block);
  grid.rows_per_run = divide_round_up(grid.run_length, grid.width);
  grid.rows_per_block = runs * grid.rows_per_run;
  return grid;
}

static range get_row_range(const row_grid *grid, int64_t block, int64_t row) {
  int64_t run = (row / grid->rows_per_run * grid->blocks + block) * grid->run_length;
  int64_t begin = run + row % grid->rows_per_run * grid->width;
  return (range){begin, min64(begin + grid->width, run + grid->run_length)};
}

static range get_thread_rows(const row_grid *grid, int64_t block, thread_context thread) {
  range share = get_thread_share(thread, grid->blocks * grid->rows_per_block);
  int64_t first = block * grid->rows_per_block;
  return (range){max64(share.begin - first, 0), min64(share.end - first, grid->rows_per_block)};
}

INLINE vec load_with_prefetch(const float *src, int64_t remaining) {
  __builtin_prefetch(src + PREFETCH_DISTANCE);
  return vec_load_partial(src, remaining);
}

// ---- Scratch: each thread's row buffers, followed by its per-channel sums ----

static int64_t get_row_buffer_floats(const batch_norm_problem *problem) {
  return divide_round_up(create_row_grid(problem).width, CACHE_LINE_BYTES / 4) *
         (CACHE_LINE_BYTES / 4);
}

static size_t get_scratch_bytes(const batch_norm_problem *problem, int thread_count) {
  int64_t sums =
      divide_round_up(problem->channels * SUM_COUNT * (int64_t)sizeof(double), CACHE_LINE_BYTES);
  return thread_count * (get_row_buffer_floats(problem) * ROW_BUFFER_COUNT * sizeof(float) +
                         sums * CACHE_LINE_BYTES);
}

typedef struct {
  float *row_buffers[ROW_BUFFER_COUNT];
  double *sums[SUM_COUNT];
} batch_norm_scratch;

static batch_norm_scratch get_scratch_buffers(const batch_norm_problem *problem, void *scratch,
                                              int thread_index) {
  float *start = (float *)((char *)scratch + get_scratch_bytes(problem, thread_index));
  int64_t length = get_row_buffer_floats(problem);
  double *sums = (double *)(start + ROW_BUFFER_COUNT * length);
  return (batch_norm_scratch){{start, start + length, start + 2 * length, start + 3 * length},
                              {sums, sums + problem->channels}};
}

static void replicate_block(float *row_buffer, int64_t block, int64_t width) {
  if (block == 1) {
    vec value = vec_splat(*row_buffer);
    for (int64_t offset = 0; offset < width; offset += LANES) vec_store(row_buffer + offset, value);
    return;
  }
  for (int64_t done = block; done < width; done *= 2)
    memcpy(row_buffer + done, row_buffer, min64(done, width - done) * sizeof(float));
}

// Sums the blocks of `row_buffer` pairwise into its first block.
static void reduce_blocks(float *row_buffer, int64_t block, int64_t width) {
  for (int64_t reduced_width; width > block; width = reduced_width) {
    reduced_width = divide_round_up(width, 2 * block) * block;
    for (int64_t offset = reduced_width; offset < width; offset += LANES) {
      float *dst = row_buffer + offset - reduced_width;
      int64_t remaining = width - offset;
      vec_store_partial(
          dst, vec_load_partial(dst, remaining) + vec_load_partial(row_buffer + offset, remaining),
          remaining);
    }
  }
}

// ---- Reductions: sum(g) and sum(g * (x - center)) ----

typedef enum { SUM_INPUT, SUM_GRADIENT, SUM_MASKED_GRADIENT } sum_kind;
enum { CENTER, FIRST_SUM, SECOND_SUM };

static float get_statistic(const batch_norm_problem *problem, const batch_norm_operands *operands,
                           int statistic, int64_t channel) {
  return operands->statistics[statistic * problem->channels + channel];
}

static float get_inverse_stddev(const batch_norm_problem *problem,
                                const batch_norm_operands *operands, int64_t channel) {
  return 1 /
         sqrtf(get_statistic(problem, operands, BATCH_NORM_VARIANCE, channel) + problem->epsilon);
}

// Squares are summed about an estimate of the mean, to avoid catastrophic cancellation. The
// estimate is the median of three samples, which is robust to one outlier.
INLINE vec estimate_means(const batch_norm_problem *problem, const float *input, int64_t block,
                          int64_t lane) {
  vec v[3];
  UNROLL for (int i = 0; i < 3; i++) {
    int64_t image = problem->images * i / 3, pixel = problem->pixels * (i + 1) / 4;
    v[i] = vec_load_partial(input + image * problem->channels * problem->pixels +
                                (block * problem->pixels + pixel) * problem->block + lane,
                            problem->block - lane);
  }
  return vec_clamp_max(vec_clamp_min(v[2], vec_clamp_max(v[0], v[1])), vec_clamp_min(v[0], v[1]));
}

INLINE void accumulate_row(sum_kind kind, const batch_norm_problem *problem,
                           batch_norm_operands operands, batch_norm_scratch buffers, range row) {
  vec output_min = vec_splat(problem->output_min), output_max = vec_splat(problem->output_max);
  for (int64_t offset = row.begin, lane = 0; offset < row.end; offset += LANES, lane += LANES) {
    int64_t remaining = row.end - offset;
    vec centered = load_with_prefetch(operands.input + offset, remaining) -
                   vec_load(buffers.row_buffers[CENTER] + lane);
    vec g = kind == SUM_INPUT ? centered
                              : vec_load_partial(operands.output_gradient + offset, remaining);
    if (kind == SUM_MASKED_GRADIENT) {
      g = vec_clamp_gradient(g, vec_load_partial(operands.clamped_output + offset, remaining),
                             output_min, output_max);
      vec_store_partial(operands.result + offset, g, remaining);
    }
    float *first = buffers.row_buffers[FIRST_SUM] + lane,
          *second = buffers.row_buffers[SECOND_SUM] + lane;
    vec_store_partial(first, vec_load(first) + g, remaining);
    vec_store_partial(second, g * centered + vec_load(second), remaining);
  }
}

INLINE void sum_block(sum_kind kind, const batch_norm_problem *problem,
                      const batch_norm_operands *operands, int64_t block, thread_context thread) {
  row_grid grid = create_row_grid(problem);
  range rows = get_thread_rows(&grid, block, thread);
  if (rows.begin >= rows.end) return;
  batch_norm_scratch buffers = get_scratch_buffers(problem, operands->scratch, thread.index);
  int64_t size = problem->block, first = block * size;
  for (int64_t lane = 0; lane < size; lane += LANES) {
    const float *means = operands->statistics + BATCH_NORM_MEAN * problem->channels + first;
    vec_store(buffers.row_buffers[CENTER] + lane,
              kind == SUM_INPUT ? estimate_means(problem, operands->input, block, lane)
                                : vec_load_partial(means + lane, size - lane));
  }
  replicate_block(buffers.row_buffers[CENTER], size, grid.width);
  for (int64_t end = rows.end; end > rows.begin; end -= MAX_FLOAT_SUM_ROWS) {
    for (int s = 0; s < SUM_COUNT; s++)
      memset(buffers.row_buffers[FIRST_SUM + s], 0, grid.width * sizeof(float));
    for (int64_t row = max64(rows.begin, end - MAX_FLOAT_SUM_ROWS); row < end; row++)
      accumulate_row(kind, problem, *operands, buffers, get_row_range(&grid, block, row));
    for (int s = 0; s < SUM_COUNT; s++) {
      reduce_blocks(buffers.row_buffers[FIRST_SUM + s], size, grid.width);
      for (int64_t lane = 0; lane < size; lane++)
        buffers.sums[s][first + lane] += buffers.row_buffers[FIRST_SUM + s][lane];
    }
  }
}

// Returns thread 0's buffers, whose `sums` hold the team's totals for the calling thread's share of
// the channels.
INLINE batch_norm_scratch sum_channels(sum_kind kind, const batch_norm_problem *problem,
                                       const batch_norm_operands *operands, thread_context thread) {
  memset(get_scratch_buffers(problem, operands->scratch, thread.index).sums[0], 0,
         problem->channels * SUM_COUNT * sizeof(double));
  for (int64_t block = problem->channels / problem->block - 1; block >= 0; block--)
    sum_block(kind, problem, operands, block, thread);
  wait_at_barrier(thread);
  batch_norm_scratch totals = get_scratch_buffers(problem, operands->scratch, 0);
  range channels = get_thread_share(thread, problem->channels);
  for (int thread_index = 1; thread_index < thread.count; thread_index++) {
    batch_norm_scratch other = get_scratch_buffers(problem, operands->scratch, thread_index);
    for (int s = 0; s < SUM_COUNT; s++)
      for (int64_t c = channels.begin; c < channels.end; c++) totals.sums[s][c] += other.sums[s][c];
  }
  return totals;
}

static void set_statistics(const batch_norm_problem *problem, float *channel, double mean,
                           double variance) {
  channel[BATCH_NORM_MEAN * problem->channels] = (float)mean;
  channel[BATCH_NORM_MEAN_REMAINDER * problem->channels] = (float)(mean - (float)mean);
  channel[BATCH_NORM_VARIANCE * problem->channels] = variance < 0 ? 0 : (float)variance;
}

static void compute_statistics(const batch_norm_problem *problem,
                               const batch_norm_operands *operands, thread_context thread) {
  batch_norm_scratch totals = sum_channels(SUM_INPUT, problem, operands, thread);
  double inverse_count = 1 / (double)(problem->images * problem->pixels);
  range channels = get_thread_share(thread, problem->channels);
  for (int64_t c = channels.begin; c < channels.end; c++) {
    double shift = totals.sums[0][c] * inverse_count,
           variance = totals.sums[1][c] * inverse_count - shift * shift;
    vec centers = estimate_means(problem, operands->input, c / problem->block, c % problem->block);
    set_statistics(problem, operands->statistics + c, centers[0] + shift, variance);
  }
}

static void compute_parameter_gradients(const batch_norm_problem *problem,
                                        const batch_norm_operands *operands,
                                        thread_context thread) {
  batch_norm_scratch totals = operands->clamped_output
                                  ? sum_channels(SUM_MASKED_GRADIENT, problem, operands, thread)
                                  : sum_channels(SUM_GRADIENT, problem, operands, thread);
  range channels = get_thread_share(thread, problem->channels);
  for (int64_t c = channels.begin; c < channels.end; c++) {
    double centered =
        totals.sums[1][c] -
        totals.sums[0][c] * get_statistic(problem, operands, BATCH_NORM_MEAN_REMAINDER, c);
    operands->scale_gradient[c] = (float)centered * get_inverse_stddev(problem, operands, c);
    operands->offset_gradient[c] = (float)totals.sums[0][c];
  }
}

// ---- Elementwise passes: (x - center) * slope + shift, plus a weighted second tensor ----

typedef enum { NORMALIZE, NORMALIZE_WITH_RESIDUAL, INPUT_GRADIENT } elementwise_kind;
enum { SLOPE = CENTER + 1, SHIFT, WEIGHT };

INLINE void set_coefficients(elementwise_kind kind, const batch_norm_problem *problem,
                             const batch_norm_operands *operands, batch_norm_scratch buffers,
                             int64_t first) {
  float inverse_count = 1 / (float)(problem->images * problem->pixels);
  for (int64_t lane = 0, c = first; lane < problem->block; lane++, c++) {
    float inverse_stddev = get_inverse_stddev(problem, operands, c),
          factor = operands->scale[c] * inverse_stddev;
    float slope = kind == INPUT_GRADIENT
                      ? -factor * (operands->scale_gradient[c] * inverse_count) * inverse_stddev
                      : factor;
    float shift = kind == INPUT_GRADIENT ? -factor * (operands->offset_gradient[c] * inverse_count)
                                         : operands->offset[c];
    buffers.row_buffers[CENTER][lane] = get_statistic(problem, operands, BATCH_NORM_MEAN, c);
    buffers.row_buffers[SLOPE][lane] = slope;
    buffers.row_buffers[SHIFT][lane] =
        shift - slope * get_statistic(problem, operands, BATCH_NORM_MEAN_REMAINDER, c);
    buffers.row_buffers[WEIGHT][lane] = factor;
  }
}

INLINE void transform_row(elementwise_kind kind, const batch_norm_problem *problem,
                          batch_norm_operands operands, batch_norm_scratch buffers, range row) {
  vec output_min = vec_splat(problem->output_min), output_max = vec_splat(problem->output_max);
  for (int64_t offset = row.begin, lane = 0; offset < row.end; offset += LANES, lane += LANES) {
    int64_t remaining = row.end - offset;
    vec y = load_with_prefetch(operands.input + offset, remaining) -
            vec_load(buffers.row_buffers[CENTER] + lane);
    y = y * vec_load(buffers.row_buffers[SLOPE] + lane) +
        vec_load(buffers.row_buffers[SHIFT] + lane);
    if (kind == NORMALIZE_WITH_RESIDUAL)
      y += load_with_prefetch(operands.residual + offset, remaining);
    if (kind == INPUT_GRADIENT)
      y += load_with_prefetch(operands.output_gradient + offset, remaining) *
           vec_load(buffers.row_buffers[WEIGHT] + lane);
    else
      y = vec_clamp_max(vec_clamp_min(y, output_min), output_max);
    __builtin_prefetch(operands.result + offset + PREFETCH_DISTANCE, 1);
    vec_store_partial(operands.result + offset, y, remaining);
  }
}

INLINE void transform_channels(elementwise_kind kind, const batch_norm_problem *problem,
                               const batch_norm_operands *operands, thread_context thread) {
  row_grid grid = create_row_grid(problem);
  batch_norm_scratch buffers = get_scratch_buffers(problem, operands->scratch, thread.index);
  for (int64_t block = 0; block < grid.blocks; block++) {
    range rows = get_thread_rows(&grid, block, thread);
    if (rows.begin >= rows.end) continue;
    set_coefficients(kind, problem, operands, buffers, block * problem->block);
    for (int v = 0; v < ROW_BUFFER_COUNT; v++)
      replicate_block(buffers.row_buffers[v], problem->block, grid.width);
    for (int64_t row = rows.begin; row < rows.end; row++)
      transform_row(kind, problem, *operands, buffers, get_row_range(&grid, block, row));
  }
}

static void normalize_input(const batch_norm_problem *problem, const batch_norm_operands *operands,
                            thread_context thread) {
  if (operands->residual)
    transform_channels(NORMALIZE_WITH_RESIDUAL, problem, operands, thread);
  else
    transform_channels(NORMALIZE, problem, operands, thread);
}

static void compute_input_gradient(const batch_norm_problem *problem,
                                   const batch_norm_operands *operands, thread_context thread) {
  transform_channels(INPUT_GRADIENT, problem, operands, thread);
}

const batch_norm_kernels ISA_NAME(batch_norm_kernel_table) = {
    get_scratch_bytes, compute_statistics, normalize_input, compute_parameter_gradients,
    compute_input_gradient};
