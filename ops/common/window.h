// Window geometry (size, strides, dilations, padding) of every convolution and pooling op.
#pragma once

#include "ops/common/op.h"
#include "ops/kernels/common/window.h"

extern const char *const padding_modes[];

#define WINDOW_ATTRS                                                          \
  {"strides", WEFT_ATTR_INTS}, {"dilations", WEFT_ATTR_INTS},                 \
      {"padding", WEFT_ATTR_ENUM_OR_INTS, true, .enum_names = padding_modes}, \
      {"explicit_paddings", WEFT_ATTR_INTS}, DATA_FORMAT_ATTR

// Validates the attribute `name` (ksize, strides or dilations) and expands it to `rank` values.
// Returns false after recording an error.
bool expand_window_attr(weft_node *node, const char *name, int rank);

// Expands strides and dilations, converts the padding to EXPLICIT, and sets out_shape to the output
// shape with the channel count of `input`. `sizes` holds the window size per spatial axis. Nodes
// with equivalent windows then have equal attributes. Returns false after recording an error.
bool infer_window(weft_node *node, const weft_shape *input, const int64_t *sizes,
                  weft_shape *out_shape);
// Returns the window of a node that has passed infer_window with the same `input` and `sizes`.
window get_window(const weft_node *node, const weft_shape *input, const int64_t *sizes);

// Adds the paddings of `pad` to the node's explicit_paddings. Returns false, with the node
// unchanged, if `pad` pads the batch or channel axis.
bool window_absorb_pad(weft_node *node, const weft_node *pad);

// Returns 2 for a channels-first data_format, and 1 for channels-last.
static inline int get_first_spatial_axis(const weft_node *node, int rank) {
  return get_channel_axis(node, rank) == 1 ? 2 : 1;
}
