// Applies A to tiles of the output gradient, one axis at a time.
#include "ops/kernels/conv/backward_weights/winograd_transform.h"

#include "ops/kernels/conv/winograd/transforms.h"

// Evaluates the polynomial of `count` elements at p^2 for each pair, by Horner's rule.
INLINE void evaluate_polynomial(int points, const float *first, int64_t step, int64_t count,
                                int64_t lanes, vec *values) {
  const float *pointer = first + (count - 1) * step;
  vec leading = count ? vec_load_partial(pointer, lanes) : (vec){};
  UNROLL for (int pair = 0; pair < MAX_PAIRS; pair++) values[pair] = leading;
  for (int64_t i = 1; i < count; i++) {
    vec element = vec_load_partial(pointer -= step, lanes);
    UNROLL for (int pair = 0; pair < MAX_PAIRS; pair++) {
      double point = get_pair_point(points, pair);
      values[pair] = values[pair] * (float)(point * point) + element;
    }
  }
}

// Transforms a line of `tile` elements, of which those from index `valid` on are zero.
INLINE void transform_gradient_line(int points, const float *src, int64_t step, int tile,
                                    int64_t valid, int64_t lanes, float *dst, int64_t dst_step) {
  vec_store(dst, valid == tile ? vec_load_partial(src + (tile - 1) * step, lanes) : (vec){});
  if (has_zero_point(points))
    vec_store(dst = advance_pointer(dst, dst_step), valid ? vec_load_partial(src, lanes) : (vec){});
  if (points == 1) return;
  vec even[MAX_PAIRS], odd[MAX_PAIRS];
  evaluate_polynomial(points, src, 2 * step, (valid + 1) / 2, lanes, even);
  evaluate_polynomial(points, src + step, 2 * step, valid / 2, lanes, odd);
  UNROLL for (int pair = 0; pair < MAX_PAIRS; pair++) {
    if (pair >= count_point_pairs(points)) continue;
    vec plus = even[pair] + (float)get_pair_point(points, pair) * odd[pair];
    vec_store(dst = advance_pointer(dst, dst_step), plus);
    vec_store(dst = advance_pointer(dst, dst_step), (even[pair] + even[pair]) - plus);
  }
}

INLINE void transform_gradient_lines(int points, bool is_full, transform_pass pass, int tile,
                                     int64_t valid) {
  for (int64_t plane = 0; plane < pass.planes; plane++) {
    const float *src = pass.src + plane * pass.src_strides.plane;
    float *dst = pass.dst + plane * pass.dst_strides.plane;
    for (int64_t remaining = pass.positions; remaining > 0; remaining--) {
      for (int64_t c = 0; c < pass.channels; c += LANES) {
        transform_gradient_line(points, src + c, pass.src_strides.element, tile, valid,
                                is_full ? LANES : pass.channels - c, dst + c,
                                pass.dst_strides.element);
      }
      src += pass.src_strides.position;
      dst += pass.dst_strides.position;
    }
  }
}

// Full tiles of F(m, 3), the common case, have unrolled loops.
INLINE void dispatch_gradient_lines(int points, const transform_pass *pass, int tile,
                                    int64_t valid) {
  if (pass->channels % LANES == 0 && valid == tile && points > 1 && tile == points - 2)
    transform_gradient_lines(points, true, *pass, points - 2, points - 2);
  else
    transform_gradient_lines(points, false, *pass, tile, valid);
}

static void apply_gradient_transform(const transform_pass *pass, int tile, int64_t valid) {
  switch (pass->points) {
    case 1: dispatch_gradient_lines(1, pass, tile, valid); break;
    case 4: dispatch_gradient_lines(4, pass, tile, valid); break;
    case 5: dispatch_gradient_lines(5, pass, tile, valid); break;
    case 6: dispatch_gradient_lines(6, pass, tile, valid); break;
    case 7: dispatch_gradient_lines(7, pass, tile, valid); break;
    case 8: dispatch_gradient_lines(8, pass, tile, valid); break;
    default: dispatch_gradient_lines(9, pass, tile, valid);
  }
}

tile_box locate_gradient_tile(const gradient_transform *transform, range block, int64_t tile) {
  tile_run run = ISA_NAME(winograd_get_tile_run)(transform->layout, block, tile);
  tile_box box = {transform->gradient};
  int64_t stride = transform->pixel_stride;
  for (int i = WIDTH; i >= DEPTH; i--) {
    const tiled_axis *a = &transform->layout->axis[i];
    box.valid[i] = min64(a->tile, count_run_outputs(transform->layout, &run, i));
    if (box.valid[i] <= 0) return (tile_box){transform->gradient};
    box.strides[i] = stride * a->output_step;
    box.first += stride * run.origin[i];
    stride *= a->window.out;
  }
  box.first += stride * run.image;
  return box;
}

static void transform_tile(const gradient_transform *transform, const tile_box *box, range columns,
                           float *dst) {
  const tiled_axis *a = transform->layout->axis;
  int64_t row = a[WIDTH].tile * transform->panel_width, plane = a[HEIGHT].tile * row;
  int64_t padded_channels = round_up(get_range_size(columns), LANES);
  transform_pass height_pass = {.src = box->first + columns.begin,
                                .dst = transform->pass_buffers[1],
                                .src_strides = {box->strides[HEIGHT], box->strides[WIDTH]},
                                .dst_strides = {row, transform->panel_width},
                                .planes = 1,
                                .positions = box->valid[WIDTH],
                                .channels = get_range_size(columns),
                                .points = a[HEIGHT].points};
  transform_pass width_pass = {
      .src = height_pass.dst,
      .dst = dst,
      .src_strides = {transform->panel_width, row},
      .dst_strides = {transform->matrix_stride, a[WIDTH].points * transform->matrix_stride},
      .planes = 1,
      .positions = a[HEIGHT].points,
      .channels = padded_channels,
      .points = a[WIDTH].points};
  if (a[DEPTH].points > 1) {
    transform_pass depth_pass = {
        .src = height_pass.src,
        .dst = transform->pass_buffers[0],
        .src_strides = {box->strides[DEPTH], box->strides[WIDTH], box->strides[HEIGHT]},
        .dst_strides = {plane, transform->panel_width, row},
        .planes = box->valid[HEIGHT],
        .positions = height_pass.positions,
        .channels = height_pass.channels,
        .points = a[DEPTH].points};
    apply_gradient_transform(&depth_pass, a[DEPTH].tile, box->valid[DEPTH]);
    height_pass.src = depth_pass.dst;
    height_pass.src_strides = (line_strides){row, transform->panel_width};
    height_pass.channels = padded_channels;
  }
  for (int d = 0; d < a[DEPTH].points; d++) {
    if (d)
      height_pass.src += plane,
          width_pass.dst += a[HEIGHT].points * width_pass.dst_strides.position;
    apply_gradient_transform(&height_pass, a[HEIGHT].tile, box->valid[HEIGHT]);
    apply_gradient_transform(&width_pass, a[WIDTH].tile, box->valid[WIDTH]);
  }
}

void transform_gradient_tile(const gradient_transform *transform, int64_t tile, const tile_box *box,
                             range columns) {
  float *dst = transform->dst + tile * transform->panel_width;
  for (int64_t c = columns.begin; c < columns.end; c += transform->panel_width) {
    transform_tile(transform, box, (range){c, min64(c + transform->panel_width, columns.end)}, dst);
    dst += transform->layout->points * transform->matrix_stride;
  }
}
