// Compares and names tensor layouts.
#include <string.h>

#include "runtime/ir/graph.h"

static bool is_row_major(weft_layout layout, const weft_shape *shape) {
  if (layout.channel_axis == 0 || weft_shape_count(shape) == 0) return true;
  int64_t channels = shape->dims[layout.channel_axis];
  bool is_single_pixel = count_axis_elements(shape, 1, shape->rank) == channels;
  bool is_single_block = layout.block == 0 || layout.block == channels;
  if (is_single_pixel || channels == 1) return true;
  return layout.channel_axis == 1 ? layout.block == 1 : is_single_block;
}

static int64_t get_block_size(weft_layout layout, const weft_shape *shape) {
  return layout.block ? layout.block : shape->dims[layout.channel_axis];
}

bool weft_layout_equal(weft_layout a, weft_layout b, const weft_shape *shape) {
  if (a.streamed || b.streamed) return a.streamed == b.streamed;
  if (a.packing || b.packing)
    return a.packing && b.packing && strcmp(a.packing->name, b.packing->name) == 0;
  if (is_row_major(a, shape) || is_row_major(b, shape))
    return is_row_major(a, shape) == is_row_major(b, shape);
  return a.channel_axis == b.channel_axis && get_block_size(a, shape) == get_block_size(b, shape);
}

const char *weft_get_layout_name(weft_layout layout, const weft_shape *shape) {
  static const char *const names[2][4] = {{"nhwc", "nchw", "nChw8c", "nChw16c"},
                                          {"ndhwc", "ncdhw", "nCdhw8c", "nCdhw16c"}};
  if (layout.streamed) return "streamed";
  if (layout.packing) return "packed";
  if (layout.channel_axis == 0 || shape->rank < 4) return "plain";
  static const int block_sizes[] = {0, 1, 8, 16};
  for (int i = 0; i < COUNT_OF(block_sizes); i++)
    if (layout.block == block_sizes[i]) return names[shape->rank > 4][i];
  return "blocked";
}

int weft_get_inner_axis(weft_layout layout, const weft_shape *shape) {
  return layout.channel_axis == 0 || layout.block == 1 ? shape->rank - 1 : layout.channel_axis;
}
