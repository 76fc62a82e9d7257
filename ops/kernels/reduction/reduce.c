// The reduction kernels: sums, norms, Softmax, LogSoftmax and layer normalization.
#include "ops/kernels/reduction/reduce.h"

#include "ops/kernels/common/vector_math.h"

// Outputs are reduced one tile at a time. At most MAX_FLOAT_SUM_TERMS terms are accumulated in
// float before being added to a double, which keeps long sums accurate at float throughput.
enum {
  OUTPUT_TILE_VECTORS = 4,
  OUTPUT_TILE = OUTPUT_TILE_VECTORS * LANES,
  MAX_FLOAT_SUM_TERMS = 64
};
// With fewer than MIN_TILES_PER_THREAD tiles per thread, the threads split each reduction instead.
enum { MIN_TILES_PER_THREAD = 2, SHORT_ROW_FLOATS = MAX_FLOAT_SUM_TERMS * LANES };

typedef struct {
  double lanes[OUTPUT_TILE];
} tile_accumulators;

typedef struct {
  loop_nest kept, reduced;
  // The innermost axis if it is kept. Otherwise this has size 1, and vectors run along the
  // reduction.
  loop_axis inner;
  int64_t inner_tile_count;
  bool is_l2_norm;
} sum_loops;

static sum_loops partition_loops(const loop_nest *loops) {
  sum_loops parts = {create_loop_nest(), create_loop_nest(), {.size = 1}};
  for (int a = 0; a < loops->count; a++) {
    loop_axis axis = loops->axes[a];
    if (a == 0 && axis.strides[0])
      parts.inner = axis;
    else
      loop_nest_add_outer_axis(axis.strides[0] ? &parts.kept : &parts.reduced, axis);
  }
  parts.inner_tile_count = divide_round_up(parts.inner.size, OUTPUT_TILE);
  return parts;
}

// Accumulates `count` terms of `width` floats each, `stride` floats apart.
static void accumulate_terms(tile_accumulators *accumulators, const float *src, int64_t count,
                             int64_t stride, int64_t width) {
  for (int64_t done = 0; done < count; done += MAX_FLOAT_SUM_TERMS) {
    vec partial[OUTPUT_TILE_VECTORS] = {};
    for (int64_t term = done; term < min64(count, done + MAX_FLOAT_SUM_TERMS); term++) {
      UNROLL for (int64_t v = 0; v < OUTPUT_TILE_VECTORS; v++) if (v * LANES < width) partial[v] +=
          vec_load_partial(src + term * stride + v * LANES, width - v * LANES);
    }
    for (int64_t v = 0; v * LANES < width; v++)
      for (int lane = 0; lane < LANES; lane++)
        accumulators->lanes[v * LANES + lane] += partial[v][lane];
  }
}

// As accumulate_terms, for the squares. Computes in double, where the square of a float cannot
// overflow or underflow.
static void accumulate_squares(tile_accumulators *accumulators, const float *src, int64_t count,
                               int64_t stride, int64_t width) {
  for (int64_t term = 0; term < count; term++, src += stride) {
#pragma omp simd
    for (int64_t lane = 0; lane < width; lane++)
      accumulators->lanes[lane] += (double)src[lane] * src[lane];
  }
}

static double sum_row_squares(const float *row, int64_t length) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t offset = 0; offset < length; offset++) total += (double)row[offset] * row[offset];
  return total;
}

typedef struct {
  int64_t input, output, width;
} output_tile;

static output_tile get_output_tile(const sum_loops *loops, int64_t index) {
  int64_t first = index % loops->inner_tile_count * OUTPUT_TILE,
          kept = index / loops->inner_tile_count;
  loop_tile tile = {};
  loop_nest_take_tile(&loops->kept, &(range){kept, kept + 1}, 1, &tile);
  return (output_tile){tile.offsets[1] + first, tile.offsets[0] + first * loops->inner.strides[0],
                       min64(OUTPUT_TILE, loops->inner.size - first)};
}

static void reduce_tile(const sum_loops *loops, const float *input, output_tile outputs,
                        range terms, tile_accumulators *accumulators) {
  *accumulators = (tile_accumulators){};
  int64_t lanes_used = 1;
  for (loop_tile tile; loop_nest_take_tile(&loops->reduced, &terms, INT64_MAX, &tile);) {
    for (int64_t row = 0; row < tile.rows; row++) {
      const float *src =
          input + outputs.input + tile.offsets[1] + row * loops->reduced.axes[1].strides[1];
      if (loops->inner.size > 1) {
        (loops->is_l2_norm ? accumulate_squares : accumulate_terms)(
            accumulators, src, tile.length, loops->reduced.axes[0].strides[1], outputs.width);
        continue;
      }
      if (loops->is_l2_norm) {
        accumulators->lanes[0] += sum_row_squares(src, tile.length);
        continue;
      }
      accumulate_terms(accumulators, src, tile.length / OUTPUT_TILE, OUTPUT_TILE, OUTPUT_TILE);
      accumulate_terms(accumulators, src + tile.length / OUTPUT_TILE * OUTPUT_TILE, 1, 0,
                       tile.length % OUTPUT_TILE);
      lanes_used = max64(lanes_used, min64(tile.length, OUTPUT_TILE));
    }
  }
  for (int64_t lane = 1; lane < lanes_used; lane++)
    accumulators->lanes[0] += accumulators->lanes[lane];
}

// Loads min(remaining, LANES) floats, and sets the other lanes to `padding_value`.
INLINE vec load_padded(const float *src, int64_t remaining, float padding_value) {
  if (remaining >= LANES) return vec_load(src);
  static const float lane_indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return vec_select(vec_load(lane_indices) < (float)remaining, vec_load_masked(src, remaining),
                    vec_splat(padding_value));
}

// Returns the sum of (row[i] - center), or of its square if `is_squared`.
INLINE double sum_deviations(const float *row, int64_t length, float center, bool is_squared) {
  double total = 0;
  for (int64_t offset = 0; offset < length;) {
    vec partial = {};
    for (int term = 0; term < MAX_FLOAT_SUM_TERMS && offset < length; term++, offset += LANES) {
      vec deviation = load_padded(row + offset, length - offset, center) - center;
      partial += is_squared ? deviation * deviation : deviation;
    }
    total += vec_sum(partial);
  }
  return total;
}

static size_t get_sum_scratch_bytes(int thread_count) {
  return (size_t)thread_count * thread_count * MIN_TILES_PER_THREAD * sizeof(tile_accumulators);
}

static float apply_sum_epilogue(const sum_problem *problem, double total) {
  return (float)(problem->is_l2_norm ? sqrt(total) : total * problem->scale);
}

static void compute_sum(const sum_problem *problem, const sum_operands *operands,
                        thread_context thread) {
  sum_loops loops = partition_loops(&problem->loops);
  loops.is_l2_norm = problem->is_l2_norm;
  int64_t tile_count = loop_nest_count_elements(&loops.kept) * loops.inner_tile_count,
          terms = loop_nest_count_elements(&loops.reduced);
  tile_accumulators accumulators, *shared = operands->scratch;
  bool splits_reduction = tile_count < (int64_t)MIN_TILES_PER_THREAD * thread.count;
  if (splits_reduction) {
    for (int64_t index = 0; index < tile_count; index++) {
      reduce_tile(&loops, operands->input, get_output_tile(&loops, index),
                  get_thread_share(thread, terms), &shared[index * thread.count + thread.index]);
    }
    wait_at_barrier(thread);
  }
  range share = get_thread_share(thread, tile_count);
  // Fast path: each output is the sum of one contiguous row, too short to amortize a tile's setup.
  if (!splits_reduction && problem->loops.count == 2 && loops.inner.size == 1 &&
      terms <= SHORT_ROW_FLOATS && problem->loops.axes[1].strides[0] == 1) {
    for (int64_t row = share.begin; row < share.end; row++) {
      const float *src = operands->input + row * terms;
      operands->output[row] =
          apply_sum_epilogue(problem, problem->is_l2_norm ? sum_row_squares(src, terms)
                                                          : sum_deviations(src, terms, 0, false));
    }
    return;
  }
  for (int64_t index = share.begin; index < share.end; index++) {
    output_tile outputs = get_output_tile(&loops, index);
    if (!splits_reduction)
      reduce_tile(&loops, operands->input, outputs, (range){0, terms}, &accumulators);
    for (int64_t lane = 0; lane < outputs.width; lane++) {
      double total = splits_reduction ? 0 : accumulators.lanes[lane];
      for (int t = 0; splits_reduction && t < thread.count; t++)
        total += shared[index * thread.count + t].lanes[lane];
      operands->output[outputs.output + lane * loops.inner.strides[0]] =
          apply_sum_epilogue(problem, total);
    }
  }
}

// Returns the maximum of the row, ignoring NaN.
INLINE float find_row_maximum(const float *input, int64_t length) {
  vec maxima = vec_splat(-INFINITY);
  for (int64_t offset = 0; offset < length; offset += LANES)
    maxima = vec_clamp_min(maxima, load_padded(input + offset, length - offset, -INFINITY));
  float maximum = maxima[0];
  for (int lane = 1; lane < min64(length, LANES); lane++)
    maximum = maxima[lane] > maximum ? maxima[lane] : maximum;
  return maximum;
}

static void compute_softmax_row(const float *input, float *output, int64_t length) {
  float maximum = find_row_maximum(input, length);
  double total = 0;
  for (int64_t offset = 0; offset < length;) {
    vec partial = {};
    for (int term = 0; term < MAX_FLOAT_SUM_TERMS && offset < length; term++, offset += LANES) {
      vec exponential = vec_exp(load_padded(input + offset, length - offset, -INFINITY) - maximum);
      vec_store_partial(output + offset, exponential, length - offset);
      partial += exponential;
    }
    total += vec_sum(partial);
  }
  float scale = 1 / (float)total;
  for (int64_t offset = 0; offset < length; offset += LANES)
    vec_store_partial(output + offset, vec_load_partial(output + offset, length - offset) * scale,
                      length - offset);
}

static void compute_softmax(const float *input, float *output, int64_t rows, int64_t length,
                            thread_context thread) {
  range share = get_thread_share(thread, rows);
  for (int64_t row = share.begin; row < share.end; row++)
    compute_softmax_row(input + row * length, output + row * length, length);
}

// The sum of exp(x - maximum) over a row, minus 1. The terms of the maxima are counted separately,
// so that the 1 is subtracted before it can round the other terms away.
INLINE float sum_exponentials_minus_one(const float *row, int64_t length, float maximum) {
  double total = 0;
  int64_t maximum_count = 0;
  for (int64_t offset = 0; offset < length;) {
    vec partial = {};
    for (int term = 0; term < MAX_FLOAT_SUM_TERMS && offset < length; term++, offset += LANES) {
      vec shifted = load_padded(row + offset, length - offset, -INFINITY) - maximum;
      maximum_count += __builtin_popcount(vec_movemask(shifted == 0));
      partial += vec_select(shifted == 0, (vec){}, vec_exp(shifted));
    }
    total += vec_sum(partial);
  }
  return (float)(total + (double)(maximum_count - 1));
}

// log(1 + x), corrected to first order for the rounding error of the addition.
INLINE vec compute_log1p(vec x) {
  vec rounded = 1 + x;
  return vec_log(rounded) + (x - (rounded - 1)) / rounded;
}

// LANES rows share one vector logarithm.
static void compute_log_softmax_rows(const float *input, float *output, int64_t rows,
                                     int64_t length, thread_context thread) {
  for (range share = get_thread_share(thread, rows); share.begin < share.end;
       share.begin += LANES) {
    const float *src = input + share.begin * length;
    float *dst = output + share.begin * length, maxima[LANES], sums[LANES] = {};
    int64_t row_count = min64(LANES, share.end - share.begin);
    for (int64_t r = 0; r < row_count; r++) maxima[r] = find_row_maximum(src + r * length, length);
    for (int64_t r = 0; r < row_count; r++)
      sums[r] = sum_exponentials_minus_one(src + r * length, length, maxima[r]);
    vec logarithms = compute_log1p(vec_load(sums));
    for (int64_t r = 0; r < row_count; r++, src += length, dst += length)
      for (int64_t offset = 0, remaining = length; remaining > 0;
           offset += LANES, remaining -= LANES)
        vec_store_partial(dst + offset,
                          vec_load_partial(src + offset, remaining) - maxima[r] - logarithms[r],
                          remaining);
  }
}

enum { COLUMN_TILE_VECTORS = 32, TILE_COLUMNS = COLUMN_TILE_VECTORS * LANES };

// Computes LogSoftmax along each of `width` <= TILE_COLUMNS columns, whose `length` rows are
// `stride` floats apart.
static void compute_log_softmax_columns(const float *input, float *output, int64_t length,
                                        int64_t stride, int64_t width) {
  vec maxima[COLUMN_TILE_VECTORS], sums[COLUMN_TILE_VECTORS], errors[COLUMN_TILE_VECTORS],
      counts[COLUMN_TILE_VECTORS];
  int64_t end = length * stride;
  for (int64_t v = 0; v * LANES < width; v++) {
    maxima[v] = vec_splat(-INFINITY);
    sums[v] = errors[v] = (vec){};
    counts[v] = vec_splat(-1);
  }
  for (int64_t row = 0; row < end; row += stride)
    for (int64_t v = 0, offset = 0; offset < width; v++, offset += LANES)
      maxima[v] = vec_clamp_min(maxima[v], vec_load_partial(input + row + offset, width - offset));
  for (int64_t row = 0; row < end; row += stride) {
    for (int64_t v = 0, offset = 0; offset < width; v++, offset += LANES) {
      vec shifted = vec_load_partial(input + row + offset, width - offset) - maxima[v];
      counts[v] += vec_select(shifted == 0, vec_splat(1), (vec){});
      // Kahan summation, as a column may be long.
      vec term = vec_select(shifted == 0, (vec){}, vec_exp(shifted)) - errors[v],
          total = sums[v] + term;
      errors[v] = total - sums[v] - term;
      sums[v] = total;
    }
  }
  for (int64_t v = 0; v * LANES < width; v++) sums[v] = compute_log1p(sums[v] + counts[v]);
  for (int64_t row = 0; row < end; row += stride)
    for (int64_t v = 0, offset = 0; offset < width; v++, offset += LANES)
      vec_store_partial(
          output + row + offset,
          vec_load_partial(input + row + offset, width - offset) - maxima[v] - sums[v],
          width - offset);
}

static void compute_log_softmax(const log_softmax_operands *operands, thread_context thread) {
  if (operands->inner == 1) {
    compute_log_softmax_rows(operands->input, operands->output, operands->outer, operands->length,
                             thread);
    return;
  }
  int64_t tile_count = divide_round_up(operands->inner, TILE_COLUMNS);
  for (range share = get_thread_share(thread, operands->outer * tile_count);
       share.begin < share.end; share.begin++) {
    int64_t column = share.begin % tile_count * TILE_COLUMNS;
    int64_t offset = share.begin / tile_count * operands->length * operands->inner + column;
    compute_log_softmax_columns(operands->input + offset, operands->output + offset,
                                operands->length, operands->inner,
                                min64(TILE_COLUMNS, operands->inner - column));
  }
}

INLINE float compute_mean_deviation(const float *row, int64_t length, float center,
                                    bool is_squared) {
  return (float)sum_deviations(row, length, center, is_squared) / (float)length;
}

// Each step processes ROWS rows, so that their dependency chains overlap.
static void compute_layer_norm(const layer_norm_operands *operands, thread_context thread) {
  enum { ROWS = 4 };
  layer_norm_operands o = *operands;
  for (range share = get_thread_share(thread, o.rows); share.begin < share.end;
       share.begin += ROWS) {
    const float *src = o.input + share.begin * o.length;
    float *dst = o.output + share.begin * o.length, means[ROWS], mean_remainders[ROWS],
          scales[ROWS];
    int64_t rows = min64(ROWS, share.end - share.begin);
    // The exact mean is means[r] + mean_remainders[r]: one float is too imprecise for a large mean.
    for (int r = 0; r < rows; r++) {
      float first = src[r * o.length],
            deviation = compute_mean_deviation(src + r * o.length, o.length, first, false);
      means[r] = first + deviation;
      mean_remainders[r] = first - means[r] + deviation;
    }
    for (int r = 0; r < rows; r++) {
      float mean_square = compute_mean_deviation(src + r * o.length, o.length, means[r], true);
      scales[r] = 1 / sqrtf(mean_square - mean_remainders[r] * mean_remainders[r] + o.epsilon);
    }
    for (int r = 0; r < rows; r++, src += o.length, dst += o.length) {
      for (int64_t column = 0, remaining = o.length; remaining > 0;
           column += LANES, remaining -= LANES) {
        vec normalized =
            (vec_load_partial(src + column, remaining) - means[r] - mean_remainders[r]) * scales[r];
        vec_store_partial(dst + column,
                          normalized * vec_load_partial(o.scale + column, remaining) +
                              vec_load_partial(o.offset + column, remaining),
                          remaining);
      }
    }
  }
}

const reduce_kernels ISA_NAME(reduce_kernel_table) = {
    get_sum_scratch_bytes, compute_sum, compute_softmax, compute_log_softmax, compute_layer_norm};
