// The output transform stage: applies A^T to a run of tiles, then the bias, residual, clamp and max
// pool.
#include <math.h>

#include "ops/kernels/conv/winograd/guard.h"
#include "ops/kernels/conv/winograd/stages.h"
#include "ops/kernels/conv/winograd/transforms.h"

// The offset and strides of a region in a tensor or buffer, in floats.
typedef struct {
  int64_t offset, strides[WINDOW_AXES];
} region_view;

static region_view get_tensor_view(const winograd_layout *l, const output_region *r,
                                   int64_t stride) {
  region_view view = {.offset = r->channels.begin};
  for (int i = WIDTH; i >= DEPTH; i--) {
    view.offset += r->run.origin[i] * stride;
    view.strides[i] = l->axis[i].output_step * stride;
    stride *= l->axis[i].window.out;
  }
  view.offset += r->run.image * stride;
  return view;
}

static region_view get_buffer_view(const winograd_layout *l, const output_region *r,
                                   int64_t pixel) {
  int64_t row = r->run.count * l->axis[WIDTH].tile * pixel;
  return (region_view){0, {l->axis[HEIGHT].tile * row, row, pixel}};
}

// Returns the strides of a pass along `axis`, which is DEPTH or HEIGHT.
static line_strides get_line_strides(int axis, region_view view) {
  return (line_strides){view.strides[axis], view.strides[WIDTH], view.strides[HEIGHT - axis]};
}

// Runs all passes except the last, which is along `last_axis`.
static void run_leading_passes(const winograd_context *context, const output_region *r,
                               int last_axis) {
  const winograd_layout *l = &context->layout;
  const tiled_axis *a = l->axis;
  region_view buffer = get_buffer_view(l, r, get_range_size(r->channels));
  int64_t width = get_range_size(r->channels),
          row_stride = a[WIDTH].points * l->output_matrix_stride;
  transform_pass width_pass = {
      .src = context->transformed_output + r->run.first * width,
      .dst = context->pass_buffers[WIDTH],
      .src_strides = {l->output_matrix_stride, width, row_stride},
      .dst_strides = {width, a[WIDTH].tile * width, buffer.strides[HEIGHT]},
      .planes = a[HEIGHT].points,
      .positions = r->run.count,
      .channels = width,
      .points = a[WIDTH].points};
  if (last_axis == HEIGHT)
    return ISA_NAME(winograd_apply_output_transform)(&width_pass, a[WIDTH].tile);
  transform_pass height_pass = {.src = width_pass.dst,
                                .dst = context->pass_buffers[HEIGHT],
                                .src_strides = {buffer.strides[HEIGHT]},
                                .dst_strides = {buffer.strides[HEIGHT]},
                                .planes = 1,
                                .positions = 1,
                                .channels = r->extent[WIDTH] * width,
                                .points = a[HEIGHT].points};
  for (int d = 0; d < a[DEPTH].points; d++) {
    if (d)
      width_pass.src += a[HEIGHT].points * row_stride, height_pass.dst += buffer.strides[DEPTH];
    ISA_NAME(winograd_apply_output_transform)(&width_pass, a[WIDTH].tile);
    ISA_NAME(winograd_apply_output_transform)(&height_pass, a[HEIGHT].tile);
  }
}

// Measures the middle output of each tile from the source of the last pass, `pass`. Returns false
// if the guard rejects a tile.
static bool check_middle_outputs(const winograd_context *context, const output_region *r,
                                 int last_axis, transform_pass pass) {
  const tiled_axis *a = context->layout.axis;
  tile_guard *guard = context->guard;
  int64_t pixel = pass.src_strides.position, tile = a[WIDTH].tile;
  const float *row = pass.src + pass.planes / 2 * pass.src_strides.plane;
  pass.src_strides.position *= tile;
  pass.channels = pixel;
  // The last tile may be partial.
  for (int64_t first = 0; first * tile < r->extent[WIDTH]; first += pass.positions) {
    int64_t columns = r->extent[WIDTH] - first * tile;
    pass.positions = max64(1, columns / tile);
    pass.src = row + (first * tile + min64(columns, tile) / 2) * pixel;
    pass.dst = guard->output_energies + r->run.first + first;
    ISA_NAME(winograd_measure_output)(&pass, a[last_axis].tile, (int)r->extent[last_axis] / 2,
                                      guard->tile_scales + r->run.first + first);
  }
  return check_cancellation(context, r);
}

// Computes one max pool output. `src` has the layout of get_buffer_view, and `sizes` are the pool
// window's.
INLINE void pool_pixel(const float *src, const int64_t *strides, const int64_t *sizes, float *dst,
                       int64_t channels) {
  vec maxima[NR_VECTORS];
  ivec nans[NR_VECTORS];
  UNROLL for (int v = 0; v < NR_VECTORS; v++) maxima[v] = vec_splat(-INFINITY), nans[v] = (ivec){};
  for (int64_t d = 0; d < sizes[DEPTH]; d++) {
#pragma GCC unroll 2
    for (int64_t h = 0; h < sizes[HEIGHT]; h++) {
      const float *element = src + d * strides[DEPTH] + h * strides[HEIGHT];
#pragma GCC unroll 2
      for (int64_t w = 0; w < sizes[WIDTH]; w++, element += strides[WIDTH]) {
        UNROLL for (int64_t v = 0; v < NR_VECTORS; v++) {
          if (v * LANES >= channels) continue;
          maxima[v] = vec_clamp_min(maxima[v], vec_load(element + v * LANES));
          nans[v] |= vec_is_nan(vec_load(element + v * LANES));
        }
      }
    }
  }
  UNROLL for (int64_t v = 0; v < NR_VECTORS; v++) {
    if (v * LANES < channels)
      vec_store_partial(dst + v * LANES, (vec)((ivec)maxima[v] | nans[v]), channels - v * LANES);
  }
}

static void pool_region(const winograd_context *context, const output_region *r, const float *src) {
  const window_axis *pool = context->layout.problem->pool.axis;
  region_view buffer = get_buffer_view(&context->layout, r, get_range_size(r->channels)),
              output = {.offset = r->channels.begin};
  int64_t stride = context->operands->output_pixel_stride, ends[WINDOW_AXES], sizes[WINDOW_AXES];
  for (int i = WIDTH; i >= DEPTH; i--) {
    int64_t output_step = context->layout.axis[i].output_step;
    output.offset += r->run.origin[i] / pool[i].size * stride;
    output.strides[i] = stride * output_step;
    stride *= pool[i].out;
    ends[i] = min64(r->extent[i],
                    divide_round_up(pool[i].out * pool[i].size - r->run.origin[i], output_step));
  }
  float *plane = context->operands->output + r->run.image * stride + output.offset;
  for (int64_t d = 0; d < ends[DEPTH]; d += pool[DEPTH].size, plane += output.strides[DEPTH]) {
    sizes[DEPTH] = min64(pool[DEPTH].size, ends[DEPTH] - d);
    float *row = plane;
    for (int64_t h = 0; h < ends[HEIGHT]; h += pool[HEIGHT].size, row += output.strides[HEIGHT]) {
      sizes[HEIGHT] = min64(pool[HEIGHT].size, ends[HEIGHT] - h);
      const float *source = src + d * buffer.strides[DEPTH] + h * buffer.strides[HEIGHT];
      float *dst = row;
      int64_t w = 0;
      // Fast path for a 2x2 window, with unrolled loops.
      if (sizes[DEPTH] == 1 && sizes[HEIGHT] == 2 && pool[WIDTH].size == 2 &&
          r->valid_channels == NR) {
        for (; w + 2 <= ends[WIDTH]; w += 2, dst += output.strides[WIDTH])
          pool_pixel(source + w * buffer.strides[WIDTH], buffer.strides, (const int64_t[]){1, 2, 2},
                     dst, NR);
      }
      for (; w < ends[WIDTH]; w += pool[WIDTH].size, dst += output.strides[WIDTH]) {
        sizes[WIDTH] = min64(pool[WIDTH].size, ends[WIDTH] - w);
        pool_pixel(source + w * buffer.strides[WIDTH], buffer.strides, sizes, dst,
                   r->valid_channels);
      }
    }
  }
}

// Writes the outputs of `r`, whose tiles must be either all accepted, or all rejected and packed in
// `fallback`. Returns false, having written nothing, if the guard rejects an accepted tile.
static bool write_region(const winograd_context *context, const fallback_state *fallback,
                         const output_region *r) {
  const winograd_layout *l = &context->layout;
  const conv_operands *operands = context->operands;
  int axis = l->axis[DEPTH].points > 1 ? DEPTH : HEIGHT;
  bool has_pool = l->problem->has_pool;
  region_view buffer = get_buffer_view(l, r, get_range_size(r->channels));
  region_view target = has_pool ? buffer : get_tensor_view(l, r, operands->output_pixel_stride);
  float *sums = context->pass_buffers[axis + 1];
  transform_pass pass = {.src = sums,
                         .dst = has_pool ? sums : operands->output + target.offset,
                         .src_strides = get_line_strides(axis, buffer),
                         .dst_strides = get_line_strides(axis, target),
                         .planes = r->extent[HEIGHT - axis],
                         .positions = r->extent[WIDTH],
                         .channels = r->valid_channels,
                         .points = l->axis[axis].points};
  output_epilogue epilogue = {
      .bias = r->bias, .output_min = l->problem->output_min, .output_max = l->problem->output_max};
  if (l->problem->has_residual) {
    region_view residual = get_tensor_view(l, r, operands->residual_pixel_stride);
    epilogue.residual = operands->residual + residual.offset;
    epilogue.residual_strides = get_line_strides(axis, residual);
  }
  if (!((const tile_guard *)context->guard)->is_rejected[r->run.first]) {
    run_leading_passes(context, r, axis);
    if (!check_middle_outputs(context, r, axis, pass)) return false;
    ISA_NAME(winograd_apply_final_output_transform)(&pass, l->axis[axis].tile, (int)r->extent[axis],
                                                    &epilogue);
  } else {
    convolve_region(context, fallback, r->channels, sums);
    pass.points = 1;
    for (int64_t i = 0; i < r->extent[axis]; i++) {
      ISA_NAME(winograd_apply_final_output_transform)(&pass, 1, 1, &epilogue);
      pass.src += pass.src_strides.element;
      pass.dst += pass.dst_strides.element;
      if (epilogue.residual) epilogue.residual += epilogue.residual_strides.element;
    }
  }
  if (has_pool) pool_region(context, r, sums);
  return true;
}

// Sets the panel of `r`, and copies the panel's bias to `bias`, which has space for NR floats.
static void select_panel(const winograd_context *context, output_region *r, int64_t panel,
                         float *bias) {
  r->panel = panel;
  r->channels = get_panel_channels(&context->layout, panel);
  r->valid_channels =
      min64(r->channels.end, context->layout.problem->out_channels) - r->channels.begin;
  r->bias = bias;
  for (int64_t c = 0; context->operands->bias && c < r->valid_channels; c += LANES)
    vec_store(bias + c, vec_load_partial(context->operands->bias + r->channels.begin + c,
                                         r->valid_channels - c));
}

void ISA_NAME(winograd_transform_output)(const winograd_context *context, fallback_state *fallback,
                                         range block, range panels) {
  const winograd_layout *l = &context->layout;
  const bool *is_rejected = ((const tile_guard *)context->guard)->is_rejected;
  float bias[NR] = {};
  output_region r = {.panel = -1};
  for (int64_t first = 0; first < get_range_size(block);) {
    tile_run row = ISA_NAME(winograd_get_tile_run)(l, block, first);
    for (int64_t done = 0; done < row.count;) {
      const bool *flags = is_rejected + first + done;
      r.run = slice_tile_run(l, row, done,
                             *flags ? fallback->run_capacity : l->config.output_run_length);
      for (int64_t i = 1; i < r.run.count; i++)
        if (flags[i] != flags[0]) r.run.count = i;
      for (int i = DEPTH; i <= WIDTH; i++) r.extent[i] = count_run_outputs(l, &r.run, i);
      bool is_empty = min64(min64(r.extent[DEPTH], r.extent[HEIGHT]), r.extent[WIDTH]) <= 0;
      bool is_written = true;
      if (*flags && !is_empty)
        pack_fallback_region(context, fallback, &r, get_buffer_view(l, &r, 1).strides);
      for (int64_t panel = panels.begin; panel < panels.end && !is_empty; panel++) {
        if (r.panel != panel) select_panel(context, &r, panel, bias);
        is_written = write_region(context, fallback, &r);
      }
      if (is_written) done += r.run.count;
    }
    first += row.count;
  }
}
