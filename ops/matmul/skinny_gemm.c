// Two MatMul candidates for a dense layer whose weights change in every step. "dense:unpacked"
// reads the weights without packing. "dense:update" applies each tile of the weight gradient as
// soon as that tile is computed.
#include "ops/kernels/gemm/skinny_gemm.h"

#include "ops/conv/candidates.h"
#include "ops/training/optimizer.h"

typedef struct {
  const weft_node *node;
  const frame *buffers;
  const skinny_gemm_problem *problem;
} epilogue_context;

static skinny_gemm_strides get_operand_strides(const weft_node *node, int input) {
  int64_t row_stride = node->inputs[input]->shape.dims[1];
  bool is_k_innermost = get_int_attr(node, input ? "transpose_b" : "transpose_a") == input;
  return is_k_innermost ? (skinny_gemm_strides){row_stride, 1}
                        : (skinny_gemm_strides){1, row_stride};
}

// The epilogue of "dense:unpacked". The kernel computes the transpose of the node's output.
static void store_column(const void *context, int64_t column, range rows,
                         const float *accumulators) {
  const epilogue_context *epilogue = context;
  const weft_node *node = epilogue->node;
  const weft_op *clamp = node->fused.activation;
  const float *bias =
      node->fused.bias ? get_input_data(epilogue->buffers, node, node->fused.bias) : nullptr;
  const float *residual = node->fused.residual
                              ? get_input_data(epilogue->buffers, node, node->fused.residual)
                              : nullptr;
  float *output = get_output_data(epilogue->buffers, node, 0);
  float low = clamp ? clamp->output_min : -INFINITY, high = clamp ? clamp->output_max : INFINITY;
  for (int64_t row = rows.begin; row < rows.end; row++) {
    int64_t index = row * epilogue->problem->rows + column;
    float sum = *accumulators++ + (bias ? bias[column] : 0) + (residual ? residual[index] : 0);
    sum = sum < low ? low : sum;
    output[index] = sum > high ? high : sum;
  }
}

static bool run_unpacked(const weft_node *node, const frame *buffers, thread_context thread) {
  epilogue_context context = {node, buffers, node->choice->config};
  skinny_gemm_operands operands = {get_input_data(buffers, node, FILTER),
                                   get_input_data(buffers, node, 0), store_column, &context,
                                   .scratch = buffers->scratch};
  KERNELS(gemm_skinny, node)->run(context.problem, &operands, thread);
  return true;
}

static void update_row(const void *context, int64_t row, range columns, const float *accumulators) {
  const epilogue_context *epilogue = context;
  apply_gradient(epilogue->node, epilogue->buffers, accumulators,
                 row * epilogue->problem->columns + columns.begin, columns.end - columns.begin);
}

static bool run_fused_update(const weft_node *node, const frame *buffers, thread_context thread) {
  const weft_node *update = weft_get_stream_consumer(node);
  epilogue_context context = {update, buffers, node->choice->config};
  int moment = update->input_count > UPDATE_MOMENTS ? UPDATE_MOMENTS : UPDATE_VARIABLE;
  skinny_gemm_operands operands = {
      get_input_data(buffers, node, 0),
      get_input_data(buffers, node, FILTER),
      update_row,
      &context,
      {get_input_data(buffers, update, UPDATE_VARIABLE), get_input_data(buffers, update, moment)},
      buffers->scratch};
  KERNELS(gemm_skinny, node)->run(context.problem, &operands, thread);
  return true;
}

static weft_candidate *offer_skinny_gemm(weft_node *node, const weft_kernel *kernel,
                                         const char *name, skinny_gemm_problem problem) {
  const weft_machine *machine = node->graph->machine;
  weft_candidate *candidate = weft_add_candidate(node, kernel, name);
  candidate->config = GRAPH_COPY(node, problem);
  candidate->flops = 2 * (double)count_elements(node->outputs[0]) * (double)problem.k;
  candidate->cycles =
      fmax(KERNELS(gemm_skinny, node)->cycles(&problem, machine), estimate_memory_cycles(node));
  candidate->scratch_bytes = KERNELS(gemm_skinny, node)->scratch_bytes(&problem, machine->threads);
  return candidate;
}

static bool can_alias_variable(const weft_node *node) {
  for (int k = 0; k < node->candidate_count; k++)
    if (node->candidates[k]->is_view) return can_alias_variable(node->inputs[0]->node);
  return node->kind == WEFT_VARIABLE;
}

// The fused kernel runs among the updates, so its inputs must not alias a variable.
static bool can_fuse_update(const weft_node *node, const weft_node *update) {
  return node->outputs[0]->may_stream && node->input_count == 2 && !node->fused.activation &&
         update->op == weft_op_named(node->graph, "ApplyGradient") &&
         !can_alias_variable(node->inputs[0]->node) && !can_alias_variable(node->inputs[1]->node);
}

void offer_skinny_gemms(weft_node *node) {
  static const weft_kernel unpacked = {.run = run_unpacked},
                           fused_update = {.run = run_fused_update};
  const int64_t *dims = node->outputs[0]->shape.dims;
  int64_t k = count_elements(node->inputs[0]) / dims[0];
  skinny_gemm_strides a = get_operand_strides(node, 0), b = get_operand_strides(node, FILTER);
  if (!node->inputs[FILTER]->node->is_constant && dims[0] < min64(dims[1], k))
    offer_skinny_gemm(node, &unpacked, "dense:unpacked",
                      (skinny_gemm_problem){dims[1], dims[0], k, b, a});

  weft_node *update = weft_sole_reader(node->outputs[0]);
  if (!update || !can_fuse_update(node, update)) return;
  weft_candidate *candidate = offer_skinny_gemm(node, &fused_update, "dense:update",
                                                (skinny_gemm_problem){dims[0], dims[1], k, a, b});
  // Adds the arithmetic of the update; fusion hides only its memory traffic.
  candidate->cycles *= 1.35;
  candidate->outputs[0] = weft_add_candidate(update, &noop_kernel, "chained")->inputs[0] =
      (weft_layout){.streamed = node->candidate_count};
}
