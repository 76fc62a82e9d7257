// The kernel of the data-movement ops: copies rectangular regions of the inputs to the output.
#pragma once

#include "ops/common/op.h"

// A region of shape `size`, copied from the coordinates `from` of input `input` to the coordinates
// `to` of output 0.
typedef struct {
  int input;
  weft_shape size;
  int64_t from[WEFT_MAX_RANK], to[WEFT_MAX_RANK];
  // If not nullptr, the input is row-major in every candidate and is read with these strides.
  const tensor_strides *row_major_source;
} copy_region;

// Offers a "copy" candidate for each of `layouts` whose channel blocks no region splits. Output
// elements outside every region are zero. Copies the array `regions` into the graph's arena.
void offer_copy(weft_node *node, const copy_region *regions, int count, layout_list layouts);

// Returns the producer layouts that have the rank of output 0.
static inline layout_list get_copy_layouts(const weft_node *node) {
  return get_producer_layouts(node, node->outputs[0]->shape.rank);
}
