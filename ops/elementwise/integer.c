// Offers and runs the kernel of elementwise ops on integers, which are always row-major.
#include "ops/elementwise/elementwise.h"

// The last input, which for a unary op is also the first.
static int get_b_index(const weft_node *node) { return node->input_count - 1; }

static bool run_integer_map(const weft_node *node, const frame *buffers, thread_context thread) {
  return KERNELS(integer_kernel_table, node)
             ->compute_map(node->choice->config, get_input_data(buffers, node, 0),
                           get_input_data(buffers, node, get_b_index(node)),
                           get_output_data(buffers, node, 0), thread) ||
         weft_node_fail(node, "%s: integer division by zero; input '%s' contains 0", node->op->name,
                        node->inputs[1]->node->name);
}

void offer_integer_map(weft_node *node) {
  static const weft_kernel kernel = {.run = run_integer_map};
  const weft_shape *shape = &node->outputs[0]->shape;
  const elementwise_variant *variant = node->op->variant;
  tensor_strides operands[] = {
      get_strides(shape, ROW_MAJOR, 0), get_broadcast_strides(&node->inputs[0]->shape, shape->rank),
      get_broadcast_strides(&node->inputs[get_b_index(node)]->shape, shape->rank)};
  integer_problem problem = {node->outputs[0]->dtype, variant->integer_function,
                             create_loops_for_shape(shape, ROW_MAJOR, operands, 3)};
  weft_candidate *candidate = weft_add_candidate(node, &kernel, "map");
  candidate->config = GRAPH_COPY(node, problem);
  candidate->cycles = estimate_memory_cycles(node);
  for (int i = 0; i < node->input_count; i++)
    if (shape_equal(&node->inputs[i]->shape, shape)) candidate->inplace_input_mask |= 1U << i;
}
