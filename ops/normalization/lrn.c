// Local response normalization along the last axis, and its gradient.
#include "ops/kernels/normalization/lrn.h"

#include "ops/common/op.h"

// The workspace pass replaces LRNGrad's input 2, the forward output, with an empty tensor. The
// kernel then recomputes that output.
static bool is_forward_output_omitted(const weft_node *node) {
  return node->input_count > 2 && shape_equal(&node->inputs[2]->shape, &(weft_shape){1, {0}});
}

static bool infer_lrn(weft_node *node) {
  const weft_value *first = node->inputs[0];
  if (get_int_attr(node, "depth_radius") < 0)
    return weft_node_fail(node, "depth_radius must be non-negative, got %" PRId64,
                          get_int_attr(node, "depth_radius"));
  if (!expect_min_rank(node, first, 2)) return false;
  for (int i = 1; i < node->input_count - is_forward_output_omitted(node); i++)
    if (!expect_shape(node, node->inputs[i], &first->shape)) return false;
  return infer_like_input(node);
}

static weft_value *emit_lrn_gradient(weft_node *node, int input, weft_value *const *gradients) {
  return WEFT_EMIT(node, "LRNGrad", gradients[0], node->inputs[input], node->outputs[0]);
}

static weft_dtype get_workspace_dtype(const weft_node *forward) {
  return forward->outputs[0]->dtype;
}

static bool run_lrn(const weft_node *node, const frame *buffers, thread_context thread) {
  float *scales = node->workspace ? buffers->addresses[node->workspace->id] : nullptr;
  if (node->op->workspace_spec.forward) {
    lrn_gradient_operands operands = {
        get_input_data(buffers, node, 0),
        get_input_data(buffers, node, 1),
        is_forward_output_omitted(node) ? nullptr : get_input_data(buffers, node, 2),
        scales,
        get_output_data(buffers, node, 0),
        buffers->scratch};
    KERNELS(lrn_kernel_table, node)->compute_gradient(node->choice->config, &operands, thread);
  } else {
    lrn_operands operands = {get_input_data(buffers, node, 0), get_output_data(buffers, node, 0),
                             scales, buffers->scratch};
    KERNELS(lrn_kernel_table, node)->compute_forward(node->choice->config, &operands, thread);
  }
  return true;
}

static void offer_lrn(weft_node *node) {
  static const weft_kernel kernel = {.run = run_lrn};
  const weft_shape *shape = &node->outputs[0]->shape;
  int last = shape->rank - 1;
  layout_list list = get_channel_layouts(node, shape, last);
  for (int k = 0; k < list.count; k++) {
    weft_layout layout = list.layouts[k];
    lrn_problem problem = {.images = shape->dims[0],
                           .pixels = count_axis_elements(shape, 1, last),
                           .channels = shape->dims[last],
                           .block = layout.block ? layout.block : shape->dims[last],
                           .radius = get_int_attr(node, "depth_radius"),
                           .bias = get_float_attr(node, "bias"),
                           .alpha = get_float_attr(node, "alpha"),
                           .beta = get_float_attr(node, "beta")};
    weft_candidate *candidate = weft_add_candidate(node, &kernel, "lrn");
    candidate->config = GRAPH_COPY(node, problem);
    candidate->scratch_bytes =
        KERNELS(lrn_kernel_table, node)->get_scratch_bytes(&problem, node->graph->machine->threads);
    candidate->cycles = estimate_memory_cycles(node) * (layout.block ? 1.8 : 1.5);
    candidate->inplace_input_mask = 1;
    for (int i = 0; i < node->input_count; i++) candidate->inputs[i] = layout;
    for (int i = 0; i < node->output_count; i++) candidate->outputs[i] = layout;
  }
}

static const weft_attr_spec attrs[] = {{"depth_radius", WEFT_ATTR_INT, .default_value = 5},
                                       {"bias", WEFT_ATTR_FLOAT, .default_value = 1},
                                       {"alpha", WEFT_ATTR_FLOAT, .default_value = 1},
                                       {"beta", WEFT_ATTR_FLOAT, .default_value = 0.5},
                                       {0}};

const weft_op lrn_ops[] = {
    {"LRN", "f", attrs, .prefers_blocked_layout = true, .infer = infer_lrn,
     .gradient = emit_lrn_gradient, .offer = offer_lrn},
    {"LRNGrad", "fff", attrs, .prefers_blocked_layout = true, .infer = infer_lrn,
     .offer = offer_lrn, .workspace_spec = {"LRN", 1, 2, get_workspace_dtype}},
    {0},
};
