// Locates a patch in the input tensor, and packs its phases into merged channels.
#include "ops/kernels/conv/winograd/patch.h"

patch locate_patch(const winograd_context *context, const tile_run *run, int64_t phase) {
  const winograd_layout *l = &context->layout;
  bool is_planar = l->problem->planar_input;
  int64_t stride = is_planar ? 1 : context->operands->input_pixel_stride, offset = 0;
  patch p;
  for (int i = WIDTH; i >= DEPTH; i--) {
    const tiled_axis *a = &l->axis[i];
    int64_t step = a->output_step * a->window.stride, extent = get_patch_extent(l, run, i);
    int64_t start = run->origin[i] * a->window.stride - a->window.pad_before;
    if (phase) {
      start += phase % a->phases * a->window.dilation;
      phase /= a->phases;
    }
    p.valid[i] = get_valid_range(start, step, extent, a->used_inputs);
    if (get_range_size(p.valid[i]) <= 0) return (patch){.first = context->operands->input};
    offset += (start + p.valid[i].begin * step) * stride;
    p.strides[i] = step * stride;
    stride *= a->window.in;
  }
  p.first = context->operands->input +
            run->image * stride * (is_planar ? l->problem->in_channels : 1) + offset;
  return p;
}

INLINE void copy_pixels(const patch *p, const patch *packed, float *dst, int64_t columns,
                        int64_t floats) {
  int64_t src_step = p->strides[WIDTH], dst_step = packed->strides[WIDTH];
  for (int64_t d = 0; d < get_range_size(p->valid[DEPTH]); d++) {
    for (int64_t h = 0; h < get_range_size(p->valid[HEIGHT]); h++) {
      const float *row = p->first + d * p->strides[DEPTH] + h * p->strides[HEIGHT];
      float *packed_row = dst + d * packed->strides[DEPTH] + h * packed->strides[HEIGHT];
      _Pragma("GCC unroll 4") for (int64_t w = 0; w < columns; w++)
          memcpy(packed_row + w * dst_step, row + w * src_step, floats * sizeof(float));
    }
  }
}

// Copies `floats` floats from each pixel in the valid `columns` of `p`. `dst` points into the first
// pixel of `packed`.
static void copy_columns(patch p, range columns, int64_t floats, const patch *packed, float *dst) {
  if (get_range_size(columns) <= 0) return;
  p.first += (columns.begin - p.valid[WIDTH].begin) * p.strides[WIDTH];
  p.valid[WIDTH] = columns;
  for (int i = DEPTH; i <= WIDTH; i++) dst += p.valid[i].begin * packed->strides[i];
  switch (floats) {
    case 1: copy_pixels(&p, packed, dst, get_range_size(columns), 1); break;
    case 2: copy_pixels(&p, packed, dst, get_range_size(columns), 2); break;
    case 3: copy_pixels(&p, packed, dst, get_range_size(columns), 3); break;
    case 4: copy_pixels(&p, packed, dst, get_range_size(columns), 4); break;
    default: copy_pixels(&p, packed, dst, get_range_size(columns), floats);
  }
}

// The width phases are adjacent both in a planar input and in `packed`, so they are copied together
// in the columns where all of them are valid.
static void pack_planar_phase(const winograd_context *context, const tile_run *run, int64_t phase,
                              const patch *packed, float *buffer) {
  const winograd_layout *l = &context->layout;
  const tiled_axis *a = l->axis;
  int64_t adjacent_phases = a[WIDTH].window.dilation == 1 ? a[WIDTH].phases : 1,
          first = phase - phase % adjacent_phases;
  patch p = locate_patch(context, run, phase);
  range valid = p.valid[WIDTH], leading = locate_patch(context, run, first).valid[WIDTH];
  range shared = {
      leading.begin,
      min64(leading.end, locate_patch(context, run, first + adjacent_phases - 1).valid[WIDTH].end)};
  if (get_range_size(shared) <= 0) shared = (range){valid.end, valid.end};
  for (int64_t c = 0; c < l->problem->in_channels; c++) {
    float *dst = buffer + get_merged_channel(l, phase, c);
    if (c) p.first += count_input_pixels(l);
    if (phase == first) copy_columns(p, shared, adjacent_phases, packed, dst);
    copy_columns(p, (range){valid.begin, shared.begin}, 1, packed, dst);
    copy_columns(p, (range){shared.end, valid.end}, 1, packed, dst);
  }
}

patch pack_patch(const winograd_context *context, const tile_run *run, int64_t pixel_stride,
                 int64_t column_capacity, float *buffer) {
  const winograd_layout *l = &context->layout;
  patch packed = {.first = buffer};
  int64_t floats = pixel_stride;
  for (int i = WIDTH; i >= DEPTH; i--) {
    packed.valid[i] = (range){0, get_patch_extent(l, run, i)};
    packed.strides[i] = floats;
    floats *= i == WIDTH ? column_capacity : packed.valid[i].end;
  }
  memset(buffer, 0, floats * sizeof(float));
  for (int64_t phase = 0; phase < l->phases; phase++) {
    if (l->problem->planar_input) {
      pack_planar_phase(context, run, phase, &packed, buffer);
      continue;
    }
    patch p = locate_patch(context, run, phase);
    copy_columns(p, p.valid[WIDTH], l->problem->in_channels, &packed,
                 buffer + get_merged_channel(l, phase, 0));
  }
  return packed;
}
