// Candidate layouts of ops, their strides, and loop nests in their storage order.
#include "ops/common/op.h"

bool is_layout_compatible(weft_layout layout, const weft_shape *shape) {
  return layout.block == 0 || shape->dims[layout.channel_axis] % layout.block == 0;
}

layout_list get_channel_layouts(const weft_node *node, const weft_shape *shape, int axis) {
  layout_list list = {1, {{axis}}};
  if (shape->rank != 4 && shape->rank != 5) return list;
  for (int block = (int)max64(machine_get_lane_count(node->graph->machine), 8); block >= 8;
       block /= 2)
    if (shape->dims[axis] % block == 0) list.layouts[list.count++] = (weft_layout){axis, block};
  return list;
}

static void add_layout(layout_list *list, weft_layout layout) {
  bool is_row_major = layout.channel_axis == 1 ? layout.block == 1 : layout.block == 0;
  layout = (weft_layout){layout.channel_axis, layout.block};
  // Entry 0 is always row-major. Prefer the equivalent layout that names its channel axis.
  if (is_row_major && layout.channel_axis) list->layouts[0] = layout;
  for (int i = 0; i < list->count; i++)
    if (list->layouts[i].channel_axis == layout.channel_axis &&
        list->layouts[i].block == layout.block)
      return;
  if (!is_row_major) list->layouts[list->count++] = layout;
}

layout_list get_producer_layouts(const weft_node *node, int rank) {
  layout_list list = {1, {ROW_MAJOR}};
  for (int i = 0; i < node->input_count; i++) {
    const weft_value *input = node->inputs[i];
    for (int k = 0; input->shape.rank == rank && k < input->node->candidate_count; k++) {
      weft_layout layout = input->node->candidates[k]->outputs[input->index];
      if (!layout.streamed) add_layout(&list, layout);
    }
  }
  return list;
}

double estimate_memory_cycles(const weft_node *node) {
  const double barrier_cycles = 500;
  double bytes = 0;
  for (int i = 0; i < node->input_count; i++)
    bytes += (double)weft_get_value_bytes(node->inputs[i]);
  for (int i = 0; i < node->output_count; i++)
    bytes += (double)weft_get_value_bytes(node->outputs[i]);
  return barrier_cycles + machine_estimate_transfer_cycles(node->graph->machine, bytes, bytes);
}

// Marks the channel-block axis in a storage order, which lists axes from innermost to outermost.
enum { CHANNEL_BLOCK_AXIS = -1 };

static int get_storage_order(int rank, weft_layout layout, int *order) {
  int count = 0, channels = layout.block == 1 ? 0 : layout.channel_axis;
  if (channels) order[count++] = channels;
  for (int axis = rank - 1; axis >= 0; axis--) {
    if (axis == 0 && channels && layout.block) order[count++] = CHANNEL_BLOCK_AXIS;
    if (!channels || axis != channels) order[count++] = axis;
  }
  return count;
}

static int64_t get_stored_size(const weft_shape *shape, weft_layout layout, int axis) {
  if (axis == CHANNEL_BLOCK_AXIS) return shape->dims[layout.channel_axis] / max64(layout.block, 1);
  return layout.block > 1 && axis == layout.channel_axis ? layout.block : shape->dims[axis];
}

tensor_strides get_strides(const weft_shape *shape, weft_layout layout, int64_t pixel_stride) {
  int order[MAX_LOOP_AXES], count = get_storage_order(shape->rank, layout, order);
  tensor_strides result = {};
  int64_t stride = 1;
  for (int i = 0; i < count; i++) {
    *(order[i] == CHANNEL_BLOCK_AXIS ? &result.block : &result.axes[order[i]]) = stride;
    stride =
        i == 0 && pixel_stride ? pixel_stride : stride * get_stored_size(shape, layout, order[i]);
  }
  return result;
}

tensor_strides get_broadcast_strides(const weft_shape *operand, int rank) {
  tensor_strides row_major = get_strides(operand, ROW_MAJOR, 0), result = {};
  for (int axis = 0; axis < operand->rank; axis++)
    if (operand->dims[axis] != 1) result.axes[axis + rank - operand->rank] = row_major.axes[axis];
  return result;
}

loop_nest create_loops_for_shape(const weft_shape *shape, weft_layout layout,
                                 const tensor_strides *operands, int count) {
  int order[MAX_LOOP_AXES], axes = get_storage_order(shape->rank, layout, order);
  loop_nest loops = create_loop_nest();
  for (int i = 0; i < axes; i++) {
    loop_axis axis = {get_stored_size(shape, layout, order[i])};
    for (int k = 0; k < count; k++) {
      const tensor_strides *operand = &operands[k];
      axis.strides[k] = order[i] != CHANNEL_BLOCK_AXIS ? operand->axes[order[i]]
                        : operand->block ? operand->block
                                         : operand->axes[layout.channel_axis] * layout.block;
    }
    loop_nest_add_outer_axis(&loops, axis);
  }
  return loops;
}

void offer_scan(weft_node *node) {
  weft_add_candidate(node, node->op->variant, "scan")->cycles = 4 * estimate_memory_cycles(node);
}
