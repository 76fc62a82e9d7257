// The transpose kernel. Each matrix is split into tiles along its longer side. A tile is contiguous
// in one operand, but spans more rows of the other than the hardware prefetcher can track, so the
// next tile is prefetched in software.
#include "ops/kernels/movement/transpose.h"

#include "ops/kernels/common/simd_transpose.h"

enum { TILE_LENGTH = 32 };

// The last LANES x LANES block of a range overlaps the previous one, but stays within the tile.
INLINE void transpose_tile(transpose_problem shape, const float *src, float *dst, range rows,
                           range columns, bool is_tall) {
  int64_t src_prefetch_distance = TILE_LENGTH * (is_tall ? shape.width : 1),
          dst_prefetch_distance = TILE_LENGTH * (is_tall ? 1 : shape.height);
  for (int64_t row = rows.begin; row < rows.end; row += LANES) {
    for (int64_t column = columns.begin; column < columns.end; column += LANES) {
      int64_t first_row = min64(row, rows.end - LANES),
              first_column = min64(column, columns.end - LANES);
      const float *source = src + first_row * shape.width + first_column;
      float *target = dst + first_column * shape.height + first_row;
      vec square[LANES];
      UNROLL for (int r = 0; r < LANES; r++) {
        square[r] = vec_load(source + r * shape.width);
        __builtin_prefetch(source + r * shape.width + src_prefetch_distance);
      }
      transpose_square(square);
      UNROLL for (int c = 0; c < LANES; c++) {
        vec_store(target + c * shape.height, square[c]);
        __builtin_prefetch(target + c * shape.height + dst_prefetch_distance, 1);
      }
    }
  }
}

// For height < LANES. A full store is faster than a masked one, and the next output row overwrites
// the excess lanes, so only the rows near columns.end use masked stores.
static void interleave_rows(transpose_problem shape, const float *src, float *dst, range columns) {
  for (int64_t column = columns.begin; column < columns.end; column += LANES) {
    int64_t first_column = min64(column, columns.end - LANES),
            remaining = (columns.end - first_column) * shape.height;
    vec square[LANES];
    UNROLL for (int r = 0; r < LANES; r++) square[r] =
        r < shape.height ? vec_load(src + r * shape.width + first_column) : (vec){};
    transpose_square(square);
    UNROLL for (int c = 0; c < LANES; c++) vec_store_partial(
        dst + (first_column + c) * shape.height, square[c], remaining - c * shape.height);
  }
}

// For width < LANES: the inverse of interleave_rows.
static void deinterleave_columns(transpose_problem shape, const float *src, float *dst,
                                 range rows) {
  for (int64_t row = rows.begin; row < rows.end; row += LANES) {
    int64_t first_row = min64(row, rows.end - LANES),
            remaining = (rows.end - first_row) * shape.width;
    vec square[LANES];
    UNROLL for (int r = 0; r < LANES; r++) square[r] =
        vec_load_partial(src + (first_row + r) * shape.width, remaining - r * shape.width);
    transpose_square(square);
    UNROLL for (int c = 0; c < LANES; c++) if (c < shape.width)
        vec_store(dst + c * shape.height + first_row, square[c]);
  }
}

static void transpose_matrices(const transpose_problem *problem, const float *src, float *dst,
                               thread_context thread) {
  transpose_problem shape = *problem;
  bool is_tall = shape.height > shape.width;
  int64_t length = max64(shape.height, shape.width), tile_count = max64(length / TILE_LENGTH, 1);
  range share = get_thread_share(thread, shape.count * tile_count),
        short_side = {0, min64(shape.height, shape.width)};
  for (int64_t matrix = share.begin / tile_count; matrix * tile_count < share.end; matrix++) {
    int64_t start = matrix * shape.height * shape.width,
            end = min64(share.end - matrix * tile_count, tile_count);
    int64_t first = max64(share.begin - matrix * tile_count, 0);
    if (short_side.end < LANES && first < end) {
      range long_side = {first * TILE_LENGTH, end < tile_count ? end * TILE_LENGTH : length};
      (is_tall ? deinterleave_columns : interleave_rows)(shape, src + start, dst + start,
                                                         long_side);
      continue;
    }
    for (int64_t i = first; i < end; i++) {
      range tile = {i * TILE_LENGTH, i + 1 < tile_count ? (i + 1) * TILE_LENGTH : length};
      transpose_tile(shape, src + start, dst + start, is_tall ? tile : short_side,
                     is_tall ? short_side : tile, is_tall);
    }
  }
}

const transpose_kernels ISA_NAME(transpose_kernel_table) = {transpose_matrices};
