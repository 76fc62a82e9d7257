// Transpose, and the ops that the convert pass inserts: Convert and PackFilter.
#include "ops/kernels/movement/transpose.h"
#include "ops/movement/copy.h"
#include "ops/onednn/onednn.h"

static bool infer_transpose(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape;
  weft_shape permutation, *out = &node->outputs[0]->shape;
  if (!read_dims(node, node->inputs[1], &permutation)) return false;
  unsigned seen = 0;
  for (int i = 0, axis; i < permutation.rank; i++) {
    if (!check_axis(node, permutation.dims[i], in->rank, &axis)) return false;
    seen |= 1U << axis;
    out->dims[out->rank++] = in->dims[axis];
  }
  return (permutation.rank == in->rank && seen + 1 == 1U << in->rank) ||
         weft_node_fail(node, "Transpose expects a permutation of %d axes, got %s", in->rank,
                        format_shape(&permutation).text);
}

static int get_source_axis(const weft_node *node, int axis) {
  int rank = node->outputs[0]->shape.rank;
  return (int)(weft_get_constant_int(node->inputs[1], axis) + rank) % rank;
}

static weft_value *emit_transpose_gradient(weft_node *node, int input,
                                           weft_value *const *gradients) {
  weft_shape inverse = {node->inputs[input]->shape.rank};
  for (int axis = 0; axis < inverse.rank; axis++) inverse.dims[get_source_axis(node, axis)] = axis;
  return WEFT_EMIT(node, "Transpose", gradients[0], add_shape_literal(node, &inverse));
}

// A permutation that only moves the channel axis from `from` to `to` is a view: the same bytes
// represent the output in a layout whose channel axis is `to`.
static void offer_channel_axis_views(weft_node *node, int from, int to) {
  const weft_shape *in = &node->inputs[0]->shape;
  for (int axis = 0, next = 0; axis < in->rank; axis++) {
    if (axis == to) continue;
    next += next == from;
    if (get_source_axis(node, axis) != next++) return;
  }
  layout_list list = get_channel_layouts(node, in, from);
  for (int k = 0; k < list.count; k++) {
    weft_candidate *candidate = weft_add_candidate(node, &noop_kernel, "view");
    candidate->is_view = true;
    candidate->inputs[0] = list.layouts[k];
    candidate->outputs[0] = (weft_layout){to, list.layouts[k].block};
  }
}

static bool run_transposition(const weft_node *node, const frame *buffers, thread_context thread) {
  KERNELS(transpose_kernel_table, node)
      ->run(node->choice->config, get_input_data(buffers, node, 0),
            get_output_data(buffers, node, 0), thread);
  return true;
}

// Returns whether `loops`, over an output and an input, is a batch of matrix transposes, and
// describes that batch in *out. `loops` is in the storage order of one of the two operands.
static bool find_transposition(const loop_nest *loops, int lanes, transpose_problem *out) {
  const loop_axis *axes = loops->axes;
  int contiguous_operand = axes[0].strides[0] != 1;
  *out = (transpose_problem){loops->count > 2 ? axes[2].size : 1, axes[contiguous_operand].size,
                             axes[!contiguous_operand].size};
  return loops->count <= 3 && max64(out->height, out->width) >= lanes &&
         min64(out->height, out->width) > 1 && axes[1].strides[!contiguous_operand] == 1 &&
         axes[0].strides[!contiguous_operand] == axes[1].size;
}

// Prefers the native kernel for a plain transpose: oneDNN is several times slower if a dimension is
// not a multiple of its block size.
static void offer_reorder(weft_node *node, weft_layout from, weft_layout to, loop_nest loops,
                          reorder_config fallback) {
  static const weft_kernel kernel = {.run = run_transposition};
  transpose_problem plain;
  bool is_plain = find_transposition(&loops, machine_get_lane_count(node->graph->machine), &plain);
  weft_candidate *candidate = is_plain ? weft_add_candidate(node, &kernel, "transpose")
                                       : weft_add_candidate(node, &reorder_kernel, "onednn");
  candidate->inputs[0] = from;
  candidate->outputs[0] = to;
  candidate->config = is_plain ? GRAPH_COPY(node, plain) : GRAPH_COPY(node, fallback);
  candidate->cycles = weft_estimate_conversion_cycles(node->outputs[0]);
}

static void offer_transpose(weft_node *node) {
  const weft_shape *out = &node->outputs[0]->shape;
  tensor_strides in = get_strides(&node->inputs[0]->shape, ROW_MAJOR, 0), source = {};
  for (int axis = 0; axis < out->rank; axis++)
    source.axes[axis] = in.axes[get_source_axis(node, axis)];
  if (node->outputs[0]->dtype != WEFT_FLOAT32 || out->rank < 2) {
    copy_region region = {.size = *out, .row_major_source = GRAPH_COPY(node, source)};
    offer_copy(node, &region, 1, (layout_list){1, {ROW_MAJOR}});
    return;
  }
  tensor_strides operands[] = {get_strides(out, ROW_MAJOR, 0), source};
  offer_reorder(node, ROW_MAJOR, ROW_MAJOR, create_loops_for_shape(out, ROW_MAJOR, operands, 2),
                (reorder_config){onednn_create_strided_desc(node, out, source.axes),
                                 onednn_create_tensor_desc(node, out, ROW_MAJOR)});
  if (out->rank != 4 && out->rank != 5) return;
  offer_channel_axis_views(node, 1, out->rank - 1);
  offer_channel_axis_views(node, out->rank - 1, 1);
}

// The convert pass has already set the layout of the output.
static void offer_convert(weft_node *node) {
  const weft_value *in = node->inputs[0], *out = node->outputs[0];
  weft_layout from = {in->layout.channel_axis, in->layout.block};
  weft_shape shape = in->shape.rank ? in->shape : (weft_shape){1, {1}};
  tensor_strides operands[] = {get_strides(&shape, out->layout, 0), get_strides(&shape, from, 0)};
  loop_nest loops =
      min64(from.block, out->layout.block) > 1
          ? create_loop_nest()
          : create_loops_for_shape(&shape, from.block > 1 ? from : out->layout, operands, 2);
  offer_reorder(node, from, out->layout, loops,
                (reorder_config){onednn_create_tensor_desc(node, &shape, from),
                                 onednn_create_tensor_desc(node, &shape, out->layout)});
}

static void offer_packing(weft_node *node) {
  weft_layout layout = node->outputs[0]->layout;
  if (!layout.packing) return;
  weft_candidate *candidate = weft_add_candidate(node, layout.packing->kernel, "pack");
  candidate->outputs[0] = layout;
  candidate->config = layout.packing->config;
}

const weft_op transpose_ops[] = {
    {"Transpose", "tk", .infer = infer_transpose, .gradient = emit_transpose_gradient,
     .offer = offer_transpose},
    {"Convert", "f", .role = WEFT_ROLE_CONVERT, .infer = infer_like_input, .offer = offer_convert},
    {"PackFilter", "f", .infer = infer_like_input, .offer = offer_packing},
    {0},
};
