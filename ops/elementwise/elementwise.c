// Infers shapes for elementwise ops, and offers and runs their kernel.
#include "ops/elementwise/elementwise.h"

weft_shape get_aligned_shape(const weft_node *node, int input) {
  const elementwise_variant *variant = node->op->variant;
  const weft_shape *first = &node->inputs[0]->shape;
  if (input == 0 || input == node->fused.residual || variant->operands != OPERANDS_PER_CHANNEL)
    return node->inputs[input]->shape;
  int axis = get_channel_axis(node, first->rank);
  return create_vector_shape(first->rank, axis, first->dims[axis]);
}

bool infer_broadcast(weft_node *node, int ignored_axis_count) {
  const weft_value *a = node->inputs[0], *b = node->inputs[1];
  weft_shape *result = &node->outputs[0]->shape;
  *result = a->shape.rank >= b->shape.rank ? a->shape : b->shape;
  const weft_shape *shorter = a->shape.rank >= b->shape.rank ? &b->shape : &a->shape;
  for (int axis = 0; axis < shorter->rank - ignored_axis_count; axis++) {
    int64_t *size = &result->dims[axis + result->rank - shorter->rank], other = shorter->dims[axis];
    if (*size != other && *size != 1 && other != 1) {
      return weft_node_fail(node, "%s cannot broadcast shape %s of '%s' with shape %s of '%s'",
                            node->op->name, FORMAT_SHAPE(a), weft_get_value_name(a),
                            FORMAT_SHAPE(b), weft_get_value_name(b));
    }
    if (*size == 1) *size = other;
  }
  return true;
}

bool infer_elementwise(weft_node *node) {
  const elementwise_variant *variant = node->op->variant;
  if (variant->operands == OPERANDS_BROADCAST) return infer_broadcast(node, 0);
  weft_shape expected_shape = node->inputs[0]->shape;
  if (variant->operands == OPERANDS_PER_CHANNEL) {
    if (expected_shape.rank < 2) return expect_min_rank(node, node->inputs[0], 2);
    expected_shape =
        (weft_shape){1, {expected_shape.dims[get_channel_axis(node, expected_shape.rank)]}};
  }
  for (int i = 1; i < node->input_count; i++)
    if (!expect_shape(node, node->inputs[i], &expected_shape)) return false;
  return infer_like_input(node);
}

static bool is_full_size(const weft_node *node, int input) {
  return shape_equal(&node->inputs[input]->shape, &node->outputs[0]->shape);
}

static bool prepare_map(weft_node *node) {
  const weft_shape *shape = &node->outputs[0]->shape;
  weft_layout layout = node->choice->outputs[0];
  tensor_strides operands[MAX_LOOP_OPERANDS] = {
      get_strides(shape, layout, node->outputs[0]->pixel_stride)};
  for (int i = 0; i < node->input_count; i++) {
    weft_shape aligned = get_aligned_shape(node, i);
    operands[i + 1] = is_full_size(node, i)
                          ? get_strides(shape, layout, node->inputs[i]->pixel_stride)
                          : get_broadcast_strides(&aligned, shape->rank);
  }
  map_function function = ((const elementwise_variant *)node->op->variant)->function;
  const weft_op *clamp = function == MAP_NORMALIZE ? node->fused.activation : node->op;
  map_problem problem = {node->fused.residual ? MAP_NORMALIZE_AND_ADD : function,
                         node->input_count,
                         clamp ? clamp->output_min : -INFINITY,
                         clamp ? clamp->output_max : INFINITY,
                         weft_attr_of(node, "alpha") ? get_float_attr(node, "alpha") : 0,
                         create_loops_for_shape(shape, layout, operands, node->input_count + 1)};
  node->choice->config = GRAPH_COPY(node, problem);
  return true;
}

static bool run_map(const weft_node *node, const frame *buffers, thread_context thread) {
  const float *inputs[MAX_LOOP_OPERANDS];
  for (int i = 0; i < node->input_count; i++) inputs[i] = get_input_data(buffers, node, i);
  KERNELS(map_kernel_table, node)
      ->run(node->choice->config, inputs, get_output_data(buffers, node, 0), thread);
  return true;
}

// Full-size operands use the output's layout. Broadcast operands are small and stay row-major.
void offer_elementwise(weft_node *node) {
  static const weft_kernel kernel = {.prepare = prepare_map, .run = run_map};
  if (dtype_has_class(node->outputs[0]->dtype, INTEGER_CLASSES)) {
    offer_integer_map(node);
    return;
  }
  const weft_shape *shape = &node->outputs[0]->shape;
  layout_list list = get_producer_layouts(node, shape->rank);
  for (int k = 0; k < list.count; k++) {
    weft_layout layout = list.layouts[k];
    if (!is_layout_compatible(layout, shape)) continue;
    layout.allows_pixel_stride =
        layout.block == 0 && shape->rank > 1 && shape->dims[weft_get_inner_axis(layout, shape)] > 1;
    weft_candidate *candidate = weft_add_candidate(node, &kernel, "map");
    candidate->cycles = estimate_memory_cycles(node);
    candidate->outputs[0] = layout;
    for (int i = 0; i < node->input_count; i++) {
      if (!is_full_size(node, i)) continue;
      candidate->inputs[i] = layout;
      candidate->inplace_input_mask |= 1U << i;
    }
  }
}

typedef struct {
  const weft_node *node;
  map_problem problem;
  float *data;
} clamp_task;

static void run_clamp_task(void *context, thread_context thread) {
  const clamp_task *task = context;
  const float *input = task->data;
  KERNELS(map_kernel_table, task->node)->run(&task->problem, &input, task->data, thread);
}

void clamp_in_place(const weft_node *node, const weft_op *clamp, float *data, int64_t count) {
  map_problem problem = {MAP_CLAMP, 1, clamp->output_min, clamp->output_max,
                         .loops = create_loop_nest()};
  loop_nest_add_outer_axis(&problem.loops, (loop_axis){count, {1, 1}});
  team_run(node->graph->machine->threads, run_clamp_task, &(clamp_task){node, problem, data});
}
