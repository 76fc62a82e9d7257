// Runs BatchMatMulV2 with oneDNN's matmul. Both operands vary at run time, so oneDNN packs them.
#include "ops/matmul/batch_matmul.h"
#include "ops/onednn/onednn.h"

static const_dnnl_memory_desc_t create_operand_desc(const weft_node *node, int input) {
  const weft_shape *input_shape = &node->inputs[input]->shape;
  int rank = node->outputs[0]->shape.rank;
  weft_shape shape = create_vector_shape(rank, 0, 1);
  memcpy(shape.dims + rank - input_shape->rank, input_shape->dims,
         input_shape->rank * sizeof *input_shape->dims);
  tensor_strides element_strides = get_strides(&shape, ROW_MAJOR, 0);
  if (is_adjoint(node, input)) {
    element_strides.axes[rank - 1] = element_strides.axes[rank - 2];
    element_strides.axes[rank - 2] = 1;
  }
  for (int axis = 0; axis < 2; axis++)
    shape.dims[rank - 2 + axis] = get_matrix_dim(node, input, axis);
  return onednn_create_strided_desc(node, &shape, element_strides.axes);
}

static bool confirm_matmul(weft_node *node, weft_candidate *candidate) {
  dnnl_primitive_desc_t primitive_desc;
  onednn_check(node, dnnl_matmul_primitive_desc_create(
                         &primitive_desc, onednn_get_engine(node), create_operand_desc(node, 0),
                         create_operand_desc(node, 1), nullptr,
                         onednn_create_tensor_desc(node, &node->outputs[0]->shape, ROW_MAJOR),
                         onednn_create_attributes(node)));
  candidate->config = onednn_create_call(node, primitive_desc, candidate);
  return true;
}

static bool prepare_matmul(weft_node *node) {
  onednn_prepare(node, node->choice->config,
                 (const int[]){DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST, 0});
  return true;
}

static bool run_matmul(const weft_node *node, const frame *buffers, thread_context) {
  void *data[] = {get_input_data(buffers, node, 0), get_input_data(buffers, node, 1),
                  get_output_data(buffers, node, 0)};
  return onednn_run(node, node->choice->config, data, buffers->scratch);
}

void offer_onednn_batch_matmul(weft_node *node) {
  static const weft_kernel kernel = {confirm_matmul, prepare_matmul, run_matmul, true};
  const weft_machine *machine = node->graph->machine;
  weft_candidate *candidate = weft_add_candidate(node, &kernel, "onednn");
  candidate->flops =
      2 * (double)count_elements(node->outputs[0]) * (double)get_matrix_dim(node, 0, 1);
  candidate->cycles = estimate_memory_cycles(node) +
                      candidate->flops / (3 * machine_get_lane_count(machine) * machine->threads);
}
