// Operator fusion: merges neighbouring ops into a convolution or matmul as post-ops, which run
// while the accumulators are in registers. Also marks the outputs that could stream into their
// consumer; the layout pass decides by cost whether they do.
//
//   p = Pad(x, ...)
//   c = Conv2D(p, w)
//   b = BiasAdd(c, bias)        ->    c = Conv2D+bias+add+Relu(x, w, bias, skip)
//   s = AddV2(b, skip)
//   r = Relu(s)
//
// A normalization fuses a residual and a clamp likewise. A clamp gradient is fused into the
// reduction that consumes it, or moves before a max pool's gradient, where the tensor is smaller.
//
//   d = MaxPoolGrad(r, m, g)    ->    e = ReluGrad(g, m)
//   e = ReluGrad(d, r)                d = MaxPoolGrad(r, m, e)
//
// A bias gradient is fused into the filter gradient.
//
//   dw = Conv2DBackpropFilter(x, g)   ->    dw, db = Conv2DBackpropFilter(x, g)
//   db = BiasAddGrad(g)
#include "passes/passes.h"

static int append_input(weft_node *node, weft_value *value) {
  weft_set_input(node, node->input_count, value);
  return node->input_count - 1;
}

static bool fuse_consumer(weft_node *node) {
  weft_value *output = node->outputs[0];
  weft_node *consumer = weft_sole_reader(output);
  if (!consumer || node->fused.activation) return false;
  weft_value *other = consumer->inputs[consumer->input_count > 1 && consumer->inputs[0] == output];
  weft_affine affine;
  if (consumer->op->role == WEFT_ROLE_CLAMP) {
    node->fused.activation = consumer->op;
  } else if (consumer->op->role == WEFT_ROLE_ADD && !node->fused.residual &&
             shape_equal(&other->shape, &output->shape)) {
    node->fused.residual = append_input(node, other);
  } else if (node->op->role == WEFT_ROLE_CONV_OR_MATMUL && !node->fused.bias &&
             consumer->op->as_affine &&
             consumer->op->as_affine(consumer, output, node->op->axis(node), &affine) &&
             !affine.scale) {
    node->fused.bias = append_input(node, affine.shift);
  } else {
    return false;
  }
  weft_note(node, "fuses '%s'", consumer->name);
  weft_bypass(consumer, output);
  return true;
}

static const char *get_unfused_reason(const weft_node *node, const weft_node *consumer) {
  if (node->outputs[0]->fetches) return "the intermediate result is a graph output";
  if (node->outputs[0]->consumer_count > 1) return "the intermediate result has other consumers";
  if (node->fused.activation) return "no post-op can follow the activation";
  if (consumer->op->role == WEFT_ROLE_ADD && node->fused.residual)
    return "a residual is already fused";
  return "not a bias, a residual of the same shape, Relu or Relu6";
}

// Adds a note only for the kinds of consumer that are commonly fused.
static void explain_unfused(weft_node *node) {
  const weft_value *output = node->outputs[0];
  for (int r = 0; r < output->consumer_count; r++) {
    const weft_node *consumer = output->consumers[r];
    if (consumer->op->role != WEFT_ROLE_CLAMP && !consumer->op->as_affine) continue;
    weft_note(node, "does not fuse '%s': %s", consumer->name, get_unfused_reason(node, consumer));
    return;
  }
}

static void absorb_pads(weft_node *node) {
  weft_node *pad;
  while (weft_has_role(pad = node->inputs[0]->node, WEFT_ROLE_PAD) &&
         weft_shape_count(&pad->inputs[0]->shape) > 0 && node->op->absorb_pad(node, pad)) {
    weft_note(node, "fuses '%s'", pad->name);
    weft_set_input(node, 0, pad->inputs[0]);
  }
  if (weft_has_role(pad, WEFT_ROLE_PAD))
    weft_note(node, "does not fuse '%s': not expressible as window padding", pad->name);
}

// Valid because only a window's argmax receives a gradient, and the pool's output is its value.
static bool move_before_pool_gradient(weft_node *mask) {
  weft_value *clamped = mask->inputs[1], *unpooled = mask->inputs[0];
  weft_node *pool_gradient = unpooled->node;
  if (!pool_gradient->op || !pool_gradient->op->workspace_spec.forward ||
      weft_sole_reader(unpooled) != mask)
    return false;
  weft_value *pooled = pool_gradient->inputs[pool_gradient->op->workspace_spec.output];
  if (!weft_has_role(pooled->node, WEFT_ROLE_MAX_POOL) || pooled->node->inputs[0] != clamped ||
      pool_gradient->inputs[pool_gradient->op->workspace_spec.input] != clamped ||
      pool_gradient->workspace || !weft_attrs_equal(pooled->node, pool_gradient))
    return false;
  int gradient_index = pool_gradient->input_count - 1;
  weft_value *masked =
      WEFT_EMIT(mask, mask->op->name, pool_gradient->inputs[gradient_index], pooled);
  masked->node->is_backward = mask->is_backward;
  weft_note(masked->node, "moved before '%s', where the tensor is smaller", pool_gradient->name);
  weft_set_input(pool_gradient, gradient_index, masked);
  weft_bypass(mask, unpooled);
  return true;
}

// After fusion, the other consumers of `mask` depend on `reduction`. To avoid a cycle, the
// reduction's other inputs must precede `mask`.
static bool can_fuse_relu_mask(const weft_node *reduction, const weft_node *mask) {
  if (!weft_has_role(reduction, WEFT_ROLE_GRADIENT_REDUCTION) || reduction->fused.activation)
    return false;
  int last = reduction->input_count - 1;
  for (int i = 0; i < last; i++)
    if (reduction->inputs[i]->node->position >= mask->position) return false;
  return !reduction->outputs[0]->consumer_count && !reduction->outputs[0]->fetches;
}

static void fuse_relu_mask(weft_node *mask) {
  const weft_value *masked = mask->outputs[0];
  weft_node *reduction = nullptr;
  for (int r = 0; r < masked->consumer_count; r++) {
    weft_node *consumer = masked->consumers[r];
    if (can_fuse_relu_mask(consumer, mask) &&
        (!reduction || consumer->position < reduction->position))
      reduction = consumer;
  }
  if (!reduction) return;
  weft_set_input(reduction, reduction->input_count - 1, mask->inputs[0]);
  append_input(reduction, mask->inputs[1]);
  reduction->fused.activation = mask->op;
  reduction->outputs[0]->shape = masked->shape;
  weft_note(reduction, "fuses '%s'", mask->name);
  weft_bypass(mask, reduction->outputs[0]);
}

static bool is_per_channel_sum(const weft_node *node, int axis) {
  if (node->op != weft_op_named(node->graph, "Sum") || node->is_constant) return false;
  weft_shape reduced_shape = node->inputs[0]->shape;
  int64_t channels = reduced_shape.dims[axis];
  for (int64_t i = 0; i < weft_shape_count(&node->inputs[1]->shape); i++)
    reduced_shape.dims[(weft_get_constant_int(node->inputs[1], i) + reduced_shape.rank) %
                       reduced_shape.rank] = 1;
  return reduced_shape.dims[axis] == channels && weft_shape_count(&reduced_shape) == channels;
}

// The consumers of the Sum will depend on `activations`, which must therefore precede the Sum.
static void fuse_bias_gradient(weft_node *node) {
  const weft_value *activations = node->inputs[0], *output_gradient = node->inputs[2];
  int axis = node->op->axis(node);
  for (int r = 0; r < output_gradient->consumer_count && node->output_count == 1; r++) {
    weft_node *sum = output_gradient->consumers[r];
    if (!is_per_channel_sum(sum, axis) || activations->node->position >= sum->position) continue;
    weft_value *bias = weft_add_output(node);
    const weft_shape *sum_shape = &sum->outputs[0]->shape;
    bias->shape = (weft_shape){1, {output_gradient->shape.dims[axis]}};
    if (sum_shape->rank != 1)
      bias =
          WEFT_EMIT(sum, "Reshape", bias, weft_literal_ints(sum, sum_shape->dims, sum_shape->rank));
    weft_note(node, "fuses '%s', the bias gradient", sum->name);
    weft_bypass(sum, bias);
  }
}

static bool run_fuse_pass(weft_graph *graph) {
  int count = graph->node_count;
  // Reverse order, so that the later of two added convolutions or matmuls fuses the addition.
  for (int i = count - 1; i >= 0; i--) {
    weft_node *node = graph->nodes[i];
    if (node->is_constant) continue;
    if (weft_has_role(node, WEFT_ROLE_CLAMP_GRADIENT) && !move_before_pool_gradient(node))
      fuse_relu_mask(node);
    if (weft_has_role(node, WEFT_ROLE_FILTER_GRADIENT)) fuse_bias_gradient(node);
    if (!weft_has_role(node, WEFT_ROLE_CONV_OR_MATMUL) && !weft_has_role(node, WEFT_ROLE_NORMALIZE))
      continue;
    if (node->op->absorb_pad) absorb_pads(node);
    while (fuse_consumer(node)) continue;
    explain_unfused(node);
  }
  for (int i = 0; i < count; i++) {
    weft_node *node = graph->nodes[i];
    if (!weft_has_role(node, WEFT_ROLE_CONV_OR_MATMUL) || node->is_constant) continue;
    const weft_node *consumer = weft_sole_reader(node->outputs[0]);
    node->outputs[0]->may_stream = consumer && consumer->inputs[0] == node->outputs[0];
  }
  return true;
}

const weft_pass fuse_pass = {"fuse", WEFT_STAGE_EXPANDED, WEFT_STAGE_EXPANDED, run_fuse_pass,
                             "fuses neighbouring ops as post-ops"};
