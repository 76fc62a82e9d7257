// The input transform stage, B^T d. It processes a run of tiles at a time, so that the depth and
// height passes transform the columns that adjacent tiles share only once.
#include "ops/kernels/conv/winograd/patch.h"
#include "ops/kernels/conv/winograd/stages.h"
#include "ops/kernels/conv/winograd/transforms.h"

// Returns the floats between consecutive points along `axis` in the transformed input.
static int64_t get_point_stride(const winograd_layout *l, int axis) {
  int64_t stride =
      l->input_matrix_stride * (axis < l->config.pretransformed_axes ? l->k_block_count : 1);
  for (int i = axis + 1; i < WINDOW_AXES; i++) stride *= l->axis[i].points;
  return stride;
}

// The height pass skips the padding columns, so the zeros written here remain.
static void clear_padded_columns(const winograd_context *context, range valid, int64_t columns) {
  int64_t channel_block = context->layout.config.input_channel_block;
  if (get_range_size(valid) == columns) return;
  for (int h = 0; h < context->layout.axis[HEIGHT].points; h++) {
    float *row = context->pass_buffers[WIDTH] + h * columns * channel_block;
    memset(row, 0, valid.begin * channel_block * sizeof(float));
    memset(row + valid.end * channel_block, 0,
           (columns - valid.end) * channel_block * sizeof(float));
  }
}

static void transform_channel_block(const winograd_context *context, const tile_run *run,
                                    const patch *p, range channels, float *dst) {
  const winograd_layout *l = &context->layout;
  const tiled_axis *a = l->axis;
  int64_t channel_block = l->config.input_channel_block,
          row = count_run_columns(l, run->count) * channel_block;
  int64_t plane = a[HEIGHT].points * row,
          padded_channels = round_up(get_range_size(channels), LANES);
  transform_pass height_pass = {
      .src = p->first + channels.begin,
      .dst = context->pass_buffers[WIDTH] + p->valid[WIDTH].begin * channel_block,
      .src_strides = {p->strides[HEIGHT], p->strides[WIDTH]},
      .dst_strides = {row, channel_block},
      .planes = 1,
      .positions = get_range_size(p->valid[WIDTH]),
      .channels = get_range_size(channels),
      .points = a[HEIGHT].points};
  transform_pass width_pass = {
      .src = context->pass_buffers[WIDTH],
      .dst = dst,
      .src_strides = {channel_block, a[WIDTH].tile * channel_block, row},
      .dst_strides = {get_point_stride(l, WIDTH), l->config.kc, get_point_stride(l, HEIGHT)},
      .planes = a[HEIGHT].points,
      .positions = run->count,
      .channels = padded_channels,
      .points = a[WIDTH].points};
  if (a[DEPTH].points > 1) {
    transform_pass depth_pass = {
        .src = height_pass.src,
        .dst = context->pass_buffers[HEIGHT],
        .src_strides = {p->strides[DEPTH], p->strides[WIDTH], p->strides[HEIGHT]},
        .dst_strides = {plane, channel_block, row},
        .planes = get_range_size(p->valid[HEIGHT]),
        .positions = height_pass.positions,
        .channels = height_pass.channels,
        .points = a[DEPTH].points};
    ISA_NAME(winograd_apply_input_transform)(&depth_pass, p->valid[DEPTH]);
    height_pass.src = depth_pass.dst;
    height_pass.src_strides = (line_strides){row, channel_block};
    height_pass.channels = padded_channels;
  }
  for (int d = 0; d < a[DEPTH].points; d++) {
    if (d) height_pass.src += plane, width_pass.dst += get_point_stride(l, DEPTH);
    ISA_NAME(winograd_apply_input_transform)(&height_pass, p->valid[HEIGHT]);
    ISA_NAME(winograd_apply_input_transform)(&width_pass, (range){0, a[WIDTH].points});
  }
}

static int64_t get_channel_offset(const winograd_layout *l, int64_t channel) {
  return channel / l->config.kc * l->runtime_points * l->input_matrix_stride +
         channel % l->config.kc;
}

// `p` holds the merged channels `merged`.
static void transform_patch(const winograd_context *context, const tile_run *run, const patch *p,
                            range merged) {
  const winograd_layout *l = &context->layout;
  int64_t kc = l->config.kc;
  context->measure_patch(context, run, p, merged);
  clear_padded_columns(context, p->valid[WIDTH], count_run_columns(l, run->count));
  for (int64_t c = merged.begin, count; c < merged.end; c += count) {
    count = min64(min64(l->config.input_channel_block, merged.end - c), kc - c % kc);
    float *dst = context->transformed_input + run->first * kc + get_channel_offset(l, c);
    transform_channel_block(context, run, p, (range){c - merged.begin, c - merged.begin + count},
                            dst);
  }
}

static void transform_run(const winograd_context *context, const tile_run *run) {
  const winograd_layout *l = &context->layout;
  if (l->packs_input) {
    int64_t channels = round_up(l->channels, LANES);
    patch packed = pack_patch(context, run, channels, count_run_columns(l, run->count),
                              context->pass_buffers[DEPTH]);
    transform_patch(context, run, &packed, (range){0, channels});
    return;
  }
  for (int64_t phase = 0, channels = l->problem->in_channels; phase < l->phases; phase++) {
    patch p = locate_patch(context, run, phase);
    transform_patch(context, run, &p, (range){phase * channels, (phase + 1) * channels});
  }
}

void ISA_NAME(winograd_transform_input)(const winograd_context *context, range block) {
  const winograd_layout *l = &context->layout;
  for (int64_t first = 0; first < get_range_size(block);) {
    tile_run row = ISA_NAME(winograd_get_tile_run)(l, block, first);
    for (int64_t done = 0; done < row.count; done += l->config.input_run_length) {
      tile_run run = slice_tile_run(l, row, done, l->config.input_run_length);
      transform_run(context, &run);
    }
    first += row.count;
  }
}
