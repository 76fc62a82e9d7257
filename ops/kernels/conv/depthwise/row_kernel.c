// The depthwise row kernel. A block is the outputs that share one indirection buffer, and a tile is
// TILE_WIDTH adjacent pixels by one vector of channels. Common window widths have specialized code.
#include "ops/kernels/common/gcc_tuning.h"
// The tuning header must come first.
#include "ops/kernels/conv/depthwise/row_kernel.h"

#include <math.h>

enum {
  BLOCK_WIDTH = 16 * TILE_WIDTH,          // output columns per indirection buffer
  MAX_TILE_ROWS = VECTOR_REGISTERS / 16,  // output rows that share input loads
  // Output rows per indirection buffer, computed consecutively while their inputs are in L1.
  BLOCK_ROWS = 4 * MAX_TILE_ROWS,
  // Channels per pass down the rows of a block. Long contiguous reads use memory more efficiently.
  BLOCK_CHANNELS = 64,
  MAX_WINDOW_WIDTH = 7,
  MAX_INDIRECTION_ENTRIES = 1 << 16,
  MAX_TAPS = 4096,
};

static int64_t count_input_columns(const window_axis *width, int64_t outputs) {
  return (round_up(outputs, TILE_WIDTH) - 1) * width->stride + get_window_extent(width);
}

static int64_t get_indirection_stride(const window *window_shape) {
  return count_input_columns(&window_shape->axis[2],
                             min64(BLOCK_WIDTH, window_shape->axis[2].out)) +
         INDIRECTION_SLACK;
}

static int64_t count_window_rows(const window *window_shape) {
  return window_shape->axis[0].size * window_shape->axis[1].size;
}

static bool has_overlapping_rows(const window *window_shape) {
  const window_axis *height = &window_shape->axis[1];
  return window_shape->axis[0].size == 1 && height->dilation == 1 && height->stride <= height->size;
}

bool is_depthwise_window_supported(const window *window_shape) {
  return count_window_taps(window_shape) <= MAX_TAPS &&
         get_indirection_stride(window_shape) <=
             MAX_INDIRECTION_ENTRIES / count_window_rows(window_shape);
}

void init_depthwise_context(const window *window_shape, int64_t channels, bool is_pool,
                            scratch_cursor *scratch, depthwise_context *out_context) {
  *out_context = (depthwise_context){window_shape, is_pool, .line_buffer_rows = INT64_MAX};
  int64_t rows =
      count_window_rows(window_shape) +
      (has_overlapping_rows(window_shape) ? (BLOCK_ROWS - 1) * window_shape->axis[1].stride : 0);
  out_context->indirection =
      scratch_allocate(scratch, rows * get_indirection_stride(window_shape), sizeof(float *));
  out_context->padding_buffer = scratch_allocate(scratch, channels, sizeof(float));
  out_context->remainder_weights =
      scratch_allocate(scratch, is_pool ? 0 : count_window_taps(window_shape), sizeof(vec));
  for (int64_t c = 0; out_context->padding_buffer && c < channels; c += LANES)
    vec_store(out_context->padding_buffer + c, vec_splat(is_pool ? -INFINITY : 0));
}

static void fill_indirection_buffer(const depthwise_context *context, range output_rows,
                                    range outputs, int64_t stride) {
  const window_axis *axis = context->window->axis;
  int64_t columns = count_input_columns(&axis[2], outputs.end - outputs.begin);
  int64_t x = outputs.begin * axis[2].stride - axis[2].pad_before,
          pixel_stride = context->input_pixel_stride;
  int64_t height = axis[1].size + (output_rows.end - output_rows.begin - 1) * axis[1].stride;
  int64_t z = output_rows.begin / axis[1].out * axis[0].stride - axis[0].pad_before;
  int64_t top = output_rows.begin % axis[1].out * axis[1].stride - axis[1].pad_before;
  const float **row = context->indirection;
  for (int64_t i = 0; i < axis[0].size; i++, z += axis[0].dilation) {
    for (int64_t j = 0, y = top; j < height; j++, y += axis[1].dilation, row += stride) {
      if (z < 0 || z >= axis[0].in || y < 0 || y >= axis[1].in) {
        fill_pointers(row, columns, context->padding_buffer, 0, 0);
        continue;
      }
      int64_t buffer_row =
          (z * axis[1].in + y - context->first_buffered_row) % context->line_buffer_rows;
      fill_pointers(row, columns, context->input, (buffer_row * axis[2].in + x) * pixel_stride,
                    pixel_stride);
      for (int64_t c = 0; c < min64(columns, -x); c++) row[c] = context->padding_buffer;
      for (int64_t c = max64(0, axis[2].in - x); c < columns; c++) row[c] = context->padding_buffer;
    }
  }
}

// The outputs that one indirection buffer covers.
typedef struct {
  const float *const *indirection;
  int64_t window_rows, row_stride;  // of the indirection buffer, for one output row
  int64_t output_rows;
  int64_t vertical_stride;  // indirection buffer rows per output row
  int64_t output_index, outputs, width;
  range valid_window_rows[BLOCK_ROWS];  // per output row; the others are padding
} output_block;

// The window's size and stride along the width. If these are compile-time constants, each input is
// loaded once for all the outputs that read it.
typedef struct {
  int size, stride;
  bool is_pool;
} row_shape;

typedef struct {
  vec accumulators[TILE_WIDTH];
} output_tile;

INLINE vec accumulate_tap(vec sum, vec input, vec weight, bool is_pool) {
  return is_pool ? vec_max(sum, input) : sum + input * weight;
}

INLINE output_tile init_tile(const gemm_args *args, int64_t channel, int64_t lanes, bool is_pool) {
  vec start = is_pool      ? vec_splat(-INFINITY)
              : args->bias ? vec_load_partial(args->bias + channel, lanes)
                           : (vec){};
  output_tile tile;
  UNROLL for (int i = 0; i < TILE_WIDTH; i++) tile.accumulators[i] = start;
  return tile;
}

// The offsets of a tile's pixels from its first pixel. Pixels past the end of the row alias the
// last valid pixel, which is stored after them, so no branch prevents consecutive tiles from
// overlapping in the pipeline.
typedef struct {
  int64_t output[TILE_WIDTH], residual[TILE_WIDTH];
} tile_offsets;

static tile_offsets get_tile_offsets(const gemm_args *args, int64_t outputs) {
  tile_offsets offsets;
  for (int i = 0; i < TILE_WIDTH; i++) {
    offsets.output[i] = min64(i, outputs - 1) * args->output_pixel_stride;
    offsets.residual[i] = min64(i, outputs - 1) * args->residual_pixel_stride;
  }
  return offsets;
}

INLINE void apply_tile_epilogue(const gemm_args *args, output_tile tile, int64_t channel,
                                int64_t lanes, int64_t output_index, const tile_offsets *offsets) {
  if (__builtin_expect(args->residual != nullptr, 0)) {
    const float *residual = args->residual + output_index * args->residual_pixel_stride + channel;
    UNROLL for (int i = 0; i < TILE_WIDTH; i++) tile.accumulators[i] +=
        vec_load_partial(residual + offsets->residual[i], lanes);
  }
  vec lower_bound = vec_splat(args->output_min), upper_bound = vec_splat(args->output_max);
  float *output = args->output + output_index * args->output_pixel_stride + channel;
  UNROLL for (int i = TILE_WIDTH - 1; i >= 0; i--) {
    vec_store_partial(output + (i ? offsets->output[i] : 0),
                      vec_clamp_max(vec_clamp_min(tile.accumulators[i], lower_bound), upper_bound),
                      lanes);
  }
}

INLINE void prefetch_floats(const float *source, int64_t count, bool is_write) {
  UNROLL for (int64_t i = 0; i < count; i += CACHE_LINE_FLOATS) {
    if (is_write)
      __builtin_prefetch(source + i, 1);
    else
      __builtin_prefetch(source + i, 0, 2);
  }
}

// The tile order defeats the hardware prefetchers. Each tile therefore prefetches, in memory order,
// as much of the next block's rows as it reads and writes in the current block.
INLINE void prefetch_next_block(const depthwise_context *context, const output_block *block,
                                int64_t output_row, int64_t x, int64_t channel, row_shape shape) {
  const window_axis *axis = context->window->axis;
  const gemm_args *args = &context->args;
  const float *input = block->indirection[(block->window_rows - 1) * block->row_stride +
                                          x * shape.stride + shape.size / 2];
  int64_t prefetch_row = block->output_rows + output_row,
          end = block->output_rows + min64(output_row + MAX_TILE_ROWS, block->output_rows);
  for (int64_t y = (prefetch_row - 1) * axis[1].stride; y < (end - 1) * axis[1].stride; y++) {
    prefetch_floats(input + (y + 1) * axis[2].in * context->input_pixel_stride +
                        channel * TILE_WIDTH * shape.stride,
                    (int64_t)TILE_WIDTH * LANES * shape.stride, false);
  }
  for (; prefetch_row < end; prefetch_row++) {
    int64_t pixel = block->output_index + prefetch_row * block->width + x;
    prefetch_floats(args->output + pixel * args->output_pixel_stride + channel * TILE_WIDTH,
                    (int64_t)TILE_WIDTH * LANES, true);
  }
}

// A tile's position in the indirection buffer and in the filter.
typedef struct {
  const float *const *row;
  const float *filter;
  int64_t channel, lanes, row_stride;
  int64_t taps[MAX_TILE_ROWS];  // the next tap of each output row
} row_cursor;

// Accumulates the next `count` rows of the indirection buffer into the tiles of `output_rows`,
// which must be a compile-time constant.
INLINE void accumulate_window_rows(output_tile *tiles, range output_rows, row_cursor *cursor,
                                   int64_t count, row_shape shape) {
  for (int64_t index = 0; index < count; index++, cursor->row += cursor->row_stride) {
    vec weights[MAX_TILE_ROWS][MAX_WINDOW_WIDTH] = {};
    UNROLL for (int64_t output_row = output_rows.begin; output_row < output_rows.end;
                output_row++) {
      UNROLL for (int tap = 0; tap < shape.size; tap++) {
        if (!shape.is_pool)
          weights[output_row][tap] = vec_load(cursor->filter + cursor->taps[output_row]++ * LANES);
      }
    }
    UNROLL for (int column = 0; column < (TILE_WIDTH - 1) * shape.stride + shape.size; column++) {
      const float *source = cursor->row[column] + cursor->channel;
      vec input = HAS_MASK_REGISTERS ? vec_load_masked(source, cursor->lanes) : vec_load(source);
      UNROLL for (int tap = 0; tap < shape.size; tap++) {
        int i = (column - tap) / shape.stride;
        if (column < tap || i >= TILE_WIDTH || (column - tap) % shape.stride) continue;
        UNROLL for (int64_t output_row = output_rows.begin; output_row < output_rows.end;
                    output_row++) {
          tiles[output_row].accumulators[i] = accumulate_tap(
              tiles[output_row].accumulators[i], input, weights[output_row][tap], shape.is_pool);
        }
      }
    }
  }
}

// Computes one tile of `output_row`, and the tile below it if rows are computed in pairs.
INLINE void compute_specialized_tiles(const gemm_args *args, const output_block *block,
                                      row_cursor cursor, int64_t output_row, int64_t x,
                                      int64_t window_row_count, const tile_offsets *offsets,
                                      row_shape shape) {
  int64_t output_index = block->output_index + output_row * block->width + x;
  output_tile tiles[2];
  tiles[0] = tiles[1] = init_tile(args, cursor.channel, cursor.lanes, shape.is_pool);
  bool is_pair = MAX_TILE_ROWS > 1 && output_row + 1 < block->output_rows;
  accumulate_window_rows(tiles, (range){0, 1}, &cursor,
                         is_pair ? block->vertical_stride : window_row_count, shape);
  if (is_pair)
    accumulate_window_rows(tiles, (range){0, MAX_TILE_ROWS}, &cursor,
                           block->window_rows - block->vertical_stride, shape);
  apply_tile_epilogue(args, tiles[0], cursor.channel, cursor.lanes, output_index, offsets);
  if (!is_pair) return;
  accumulate_window_rows(tiles, (range){1, MAX_TILE_ROWS}, &cursor, block->vertical_stride, shape);
  apply_tile_epilogue(args, tiles[1], cursor.channel, cursor.lanes, output_index + block->width,
                      offsets);
}

// A partial last vector needs masks, unless it can overlap channels that are already computed.
static bool can_overlap_last_vector(const gemm_args *args) {
  return !HAS_MASK_REGISTERS && args->columns % LANES && args->columns > LANES &&
         args->residual != args->output;
}

static void gather_remainder_weights(const depthwise_context *context) {
  int64_t taps = count_window_taps(context->window), remainder = context->args.columns % LANES;
  const float *last = context->args.weights + (context->args.columns - remainder) * taps;
  for (int64_t tap = 0; tap < taps; tap++) {
    vec last_two_vectors[] = {vec_load(last + (tap - taps) * LANES), vec_load(last + tap * LANES)};
    vec_store(context->remainder_weights + tap * LANES,
              vec_load((const float *)last_two_vectors + remainder));
  }
}

// Returns the number of channels computed.
INLINE int64_t compute_specialized_block(const depthwise_context *context,
                                         const output_block *source_block, row_shape shape) {
  const gemm_args args = context->args;
  const output_block local_block = *source_block, *block = &local_block;
  int64_t channels = args.columns, last = HAS_MASK_REGISTERS ? channels : channels - LANES;
  if (!HAS_MASK_REGISTERS && !can_overlap_last_vector(&args)) channels -= channels % LANES;
  tile_offsets offsets = get_tile_offsets(&args, TILE_WIDTH);
  for (int64_t x = 0; x < block->outputs; x += TILE_WIDTH) {
    if (block->outputs - x < TILE_WIDTH) offsets = get_tile_offsets(&args, block->outputs - x);
    for (int64_t first = 0; first < channels; first += BLOCK_CHANNELS) {
      int64_t end = min64(first + BLOCK_CHANNELS, channels);
      for (int64_t output_row = 0; output_row < block->output_rows; output_row += MAX_TILE_ROWS) {
        range window_rows = MAX_TILE_ROWS > 1 && output_row + 1 < block->output_rows
                                ? (range){0, block->window_rows}
                                : block->valid_window_rows[output_row];
        row_cursor cursor = {
            block->indirection +
                (output_row * block->vertical_stride + window_rows.begin) * block->row_stride +
                x * shape.stride,
            .row_stride = block->row_stride, .taps = {window_rows.begin * shape.size}};
        for (int64_t channel = first; channel < end; channel += LANES) {
          cursor.channel = min64(channel, last);
          cursor.lanes = HAS_MASK_REGISTERS ? min64(LANES, end - channel) : LANES;
          if (!shape.is_pool)
            cursor.filter = channel > last
                                ? context->remainder_weights
                                : args.weights + channel * block->window_rows * shape.size;
          if (__builtin_expect(context->uses_prefetch, 0))
            prefetch_next_block(context, block, output_row, x, channel, shape);
          compute_specialized_tiles(&args, block, cursor, output_row, x,
                                    window_rows.end - window_rows.begin, &offsets, shape);
        }
      }
    }
  }
  return channels;
}

INLINE void compute_generic_tile(const depthwise_context *context, const output_block *block,
                                 int64_t x, int64_t channel, int64_t lanes,
                                 const tile_offsets *offsets, bool is_pool) {
  window_axis width = context->window->axis[2];
  int64_t next_weight = channel * block->window_rows * width.size;
  output_tile tile = init_tile(&context->args, channel, lanes, is_pool);
  for (int64_t row = 0; row < block->window_rows; row++) {
    const float *const *inputs = block->indirection + row * block->row_stride + x * width.stride;
    for (int64_t tap = 0; tap < width.size; tap++, next_weight += LANES, inputs += width.dilation) {
      vec weight = is_pool ? (vec){} : vec_load(context->args.weights + next_weight);
      UNROLL for (int i = 0; i < TILE_WIDTH; i++) {
        vec input = vec_load_partial(inputs[i * width.stride] + channel, lanes);
        tile.accumulators[i] = accumulate_tap(tile.accumulators[i], input, weight, is_pool);
      }
    }
  }
  apply_tile_epilogue(&context->args, tile, channel, lanes, block->output_index + x, offsets);
}

static void compute_generic_block(const depthwise_context *context, output_block block,
                                  int64_t first_channel) {
  for (int64_t output_row = 0; output_row < block.output_rows; output_row++) {
    if (output_row) {
      block.indirection += block.vertical_stride * block.row_stride;
      block.output_index += block.width;
    }
    for (int64_t x = 0; x < block.outputs; x += TILE_WIDTH) {
      tile_offsets offsets = get_tile_offsets(&context->args, block.outputs - x);
      for (int64_t channel = first_channel; channel < context->args.columns; channel += LANES) {
        int64_t lanes = context->args.columns - channel;
        if (context->is_pool)
          compute_generic_tile(context, &block, x, channel, lanes, &offsets, true);
        else if (lanes >= LANES)
          compute_generic_tile(context, &block, x, channel, LANES, &offsets, false);
        else
          compute_generic_tile(context, &block, x, channel, lanes, &offsets, false);
      }
    }
  }
}

// The shapes that common networks use. Each adds a few kilobytes of code.
static const row_shape SPECIALIZED_SHAPES[] = {{3, 1}, {3, 2}, {5, 1},       {5, 2},
                                               {7, 1}, {7, 2}, {2, 2, true}, {3, 2, true}};

INLINE bool has_row_shape(const window_axis *width, bool is_pool, row_shape shape) {
  return width->size == shape.size && width->stride == shape.stride && width->dilation == 1 &&
         is_pool == shape.is_pool;
}

bool has_specialized_row_kernel(const window_axis *width, bool is_pool) {
  for (int i = 0; i < COUNT_OF(SPECIALIZED_SHAPES); i++)
    if (has_row_shape(width, is_pool, SPECIALIZED_SHAPES[i])) return true;
  return false;
}

static int64_t dispatch_specialized_block(const depthwise_context *context,
                                          const output_block *block) {
  const window_axis *width = &context->window->axis[2];
  if (has_row_shape(width, context->is_pool, SPECIALIZED_SHAPES[0]))
    return compute_specialized_block(context, block, SPECIALIZED_SHAPES[0]);
  if (has_row_shape(width, context->is_pool, SPECIALIZED_SHAPES[1]))
    return compute_specialized_block(context, block, SPECIALIZED_SHAPES[1]);
  if (has_row_shape(width, context->is_pool, SPECIALIZED_SHAPES[2]))
    return compute_specialized_block(context, block, SPECIALIZED_SHAPES[2]);
  if (has_row_shape(width, context->is_pool, SPECIALIZED_SHAPES[3]))
    return compute_specialized_block(context, block, SPECIALIZED_SHAPES[3]);
  if (has_row_shape(width, context->is_pool, SPECIALIZED_SHAPES[4]))
    return compute_specialized_block(context, block, SPECIALIZED_SHAPES[4]);
  if (has_row_shape(width, context->is_pool, SPECIALIZED_SHAPES[5]))
    return compute_specialized_block(context, block, SPECIALIZED_SHAPES[5]);
  if (has_row_shape(width, context->is_pool, SPECIALIZED_SHAPES[6]))
    return compute_specialized_block(context, block, SPECIALIZED_SHAPES[6]);
  if (has_row_shape(width, context->is_pool, SPECIALIZED_SHAPES[7]))
    return compute_specialized_block(context, block, SPECIALIZED_SHAPES[7]);
  return 0;
}

void compute_depthwise_rows(const depthwise_context *context, range rows, int64_t output_index) {
  const window *window_shape = context->window;
  int64_t width = window_shape->axis[2].out;
  // The data prefetched for the next block must fit in L2 with the current block.
  int64_t max_block_rows = !has_overlapping_rows(window_shape) ? 1
                           : context->uses_prefetch            ? 2
                                                               : BLOCK_ROWS;
  output_block block = {context->indirection, count_window_rows(window_shape),
                        get_indirection_stride(window_shape),
                        .vertical_stride = window_shape->axis[1].stride, .width = width};
  if (!context->is_pool && can_overlap_last_vector(&context->args))
    gather_remainder_weights(context);
  for (int64_t row = rows.begin; row < rows.end;
       row += block.output_rows, output_index += block.output_rows * width) {
    block.output_rows =
        min64(max_block_rows,
              min64(rows.end - row, window_shape->axis[1].out - row % window_shape->axis[1].out));
    for (int64_t i = 0; i < block.output_rows; i++) {
      block.valid_window_rows[i] =
          window_shape->axis[0].size > 1
              ? (range){0, block.window_rows}
              : get_valid_taps(&window_shape->axis[1], row % window_shape->axis[1].out + i);
    }
    for (int64_t x = 0; x < width; x += BLOCK_WIDTH) {
      block.output_index = output_index + x;
      block.outputs = min64(BLOCK_WIDTH, width - x);
      fill_indirection_buffer(context, (range){row, row + block.output_rows},
                              (range){x, x + block.outputs}, block.row_stride);
      int64_t computed_channels = dispatch_specialized_block(context, &block);
      if (computed_channels < context->args.columns)
        compute_generic_block(context, block, computed_channels);
    }
  }
}
