// Sums, means, Euclidean norms, Softmax, LogSoftmax and LayerNorm.
#include "ops/kernels/reduction/reduce.h"

#include <float.h>

#include "ops/common/op.h"
#include "ops/kernels/elementwise/integer.h"

typedef enum { SUM, MEAN, NORM } reduction_kind;
#define KIND(kind) \
  .variant = &(const reduction_kind) { kind }

static bool has_kind(const weft_node *node, reduction_kind kind) {
  return *(const reduction_kind *)node->op->variant == kind;
}

// Returns the input shape with each reduced axis set to 1.
static weft_shape get_keep_dims_shape(const weft_node *node) {
  weft_shape shape = node->inputs[0]->shape;
  for (int64_t i = 0; i < count_elements(node->inputs[1]); i++)
    shape.dims[(weft_get_constant_int(node->inputs[1], i) + shape.rank) % shape.rank] = 1;
  return shape;
}

static bool infer_reduction(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape;
  weft_shape axes, *out = &node->outputs[0]->shape;
  bool is_reduced[WEFT_MAX_RANK] = {};
  if (!read_dims(node, node->inputs[1], &axes)) return false;
  for (int i = 0, axis; i < axes.rank; i++) {
    if (!check_axis(node, axes.dims[i], in->rank, &axis)) return false;
    if (is_reduced[axis])
      return weft_node_fail(node, "%s axes contain the duplicate axis %d", node->op->name, axis);
    is_reduced[axis] = true;
  }
  for (int axis = 0; axis < in->rank; axis++)
    if (!is_reduced[axis] || get_int_attr(node, "keep_dims"))
      out->dims[out->rank++] = is_reduced[axis] ? 1 : in->dims[axis];
  return true;
}

static void lower_empty_reduction(weft_node *node, weft_value **outputs) {
  if (count_elements(node->inputs[0]) > 0) return;
  weft_value *fill_value =
      has_kind(node, MEAN) ? weft_literal_float(node, NAN)
                           : weft_literal(node, outputs[0]->dtype, &(weft_shape){}, &(int64_t){0});
  outputs[0] =
      WEFT_EMIT(node, "BroadcastTo", fill_value, add_shape_literal(node, &outputs[0]->shape));
}

static double get_reduction_scale(const weft_node *node) {
  return has_kind(node, MEAN)
             ? (double)count_elements(node->outputs[0]) / (double)count_elements(node->inputs[0])
             : 1;
}

static weft_value *emit_reduction_gradient(weft_node *node, int input,
                                           weft_value *const *gradients) {
  weft_shape keep_dims_shape = get_keep_dims_shape(node);
  weft_value *dy = add_reshape(node, gradients[0], &keep_dims_shape);
  if (has_kind(node, NORM)) {
    // x / norm, defined as 0 where the norm is 0.
    weft_value *divisor =
        WEFT_EMIT(node, "Maximum", add_reshape(node, node->outputs[0], &keep_dims_shape),
                  weft_literal_float(node, FLT_MIN));
    return WEFT_EMIT(node, "Mul", WEFT_EMIT(node, "RealDiv", node->inputs[input], divisor), dy);
  }
  if (has_kind(node, MEAN))
    dy = WEFT_EMIT(node, "Mul", dy, weft_literal_float(node, (float)get_reduction_scale(node)));
  return WEFT_EMIT(node, "BroadcastTo", dy, add_shape_literal(node, &node->inputs[input]->shape));
}

// The operands are the output and the input.
static loop_nest create_sum_loops(const weft_node *node) {
  const weft_shape *shape = &node->inputs[0]->shape;
  weft_layout layout = node->choice->inputs[0];
  weft_shape keep_dims_shape = get_keep_dims_shape(node);
  tensor_strides operands[] = {get_broadcast_strides(&keep_dims_shape, keep_dims_shape.rank),
                               get_strides(shape, layout, 0)};
  return create_loops_for_shape(shape, layout, operands, 2);
}

static bool prepare_sum(weft_node *node) {
  sum_problem problem = {create_sum_loops(node), get_reduction_scale(node), has_kind(node, NORM)};
  node->choice->config = GRAPH_COPY(node, problem);
  return true;
}

static bool run_sum(const weft_node *node, const frame *buffers, thread_context thread) {
  sum_operands operands = {get_input_data(buffers, node, 0), get_output_data(buffers, node, 0),
                           buffers->scratch};
  KERNELS(reduce_kernel_table, node)->compute_sum(node->choice->config, &operands, thread);
  return true;
}

static bool prepare_integer_sum(weft_node *node) {
  integer_problem problem = {node->outputs[0]->dtype, .loops = create_sum_loops(node)};
  node->choice->config = GRAPH_COPY(node, problem);
  return true;
}

static bool run_integer_sum(const weft_node *node, const frame *buffers, thread_context thread) {
  clear_output(node, buffers, thread);
  KERNELS(integer_kernel_table, node)
      ->accumulate_sum(node->choice->config, get_input_data(buffers, node, 0),
                       get_output_data(buffers, node, 0), thread);
  return true;
}

static void offer_sum(weft_node *node) {
  static const weft_kernel kernel = {.prepare = prepare_sum, .run = run_sum};
  static const weft_kernel integer_kernel = {.prepare = prepare_integer_sum,
                                             .run = run_integer_sum};
  if (dtype_has_class(node->outputs[0]->dtype, INTEGER_CLASSES)) {
    weft_add_candidate(node, &integer_kernel, "sum")->cycles = estimate_memory_cycles(node);
    return;
  }
  layout_list list = get_producer_layouts(node, node->inputs[0]->shape.rank);
  for (int k = 0; k < list.count; k++) {
    weft_candidate *candidate = weft_add_candidate(node, &kernel, "sum");
    candidate->inputs[0] = list.layouts[k];
    candidate->cycles = estimate_memory_cycles(node);
    candidate->scratch_bytes =
        KERNELS(reduce_kernel_table, node)->get_sum_scratch_bytes(node->graph->machine->threads);
  }
}

static bool infer_bias_gradient(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape;
  if (in->rank < 2) return expect_min_rank(node, node->inputs[0], 2);
  node->outputs[0]->shape = (weft_shape){1, {in->dims[get_channel_axis(node, in->rank)]}};
  return true;
}

static void lower_bias_gradient(weft_node *node, weft_value **outputs) {
  int rank = node->inputs[0]->shape.rank, count = 0;
  int64_t axes[WEFT_MAX_RANK];
  for (int axis = 0; axis < rank; axis++)
    if (axis != get_channel_axis(node, rank)) axes[count++] = axis;
  outputs[0] = WEFT_EMIT(node, "Sum", node->inputs[0], weft_literal_ints(node, axes, count));
}

static bool infer_softmax(weft_node *node) {
  return node->inputs[0]->shape.rank ? infer_like_input(node)
                                     : expect_min_rank(node, node->inputs[0], 1);
}

static weft_value *emit_softmax_gradient(weft_node *node, int input, weft_value *const *gradients) {
  weft_value *y = node->outputs[0], *weighted = WEFT_EMIT(node, "Mul", gradients[0], y);
  weft_shape rows = node->inputs[input]->shape;
  rows.dims[rows.rank - 1] = 1;
  weft_value *centered =
      WEFT_EMIT(node, "Sub", gradients[0], add_sum_to_shape(node, weighted, &rows));
  return WEFT_EMIT(node, "Mul", centered, y);
}

static bool run_softmax(const weft_node *node, const frame *buffers, thread_context thread) {
  const weft_shape *shape = &node->outputs[0]->shape;
  KERNELS(reduce_kernel_table, node)
      ->compute_softmax(get_input_data(buffers, node, 0), get_output_data(buffers, node, 0),
                        count_axis_elements(shape, 0, shape->rank - 1),
                        shape->dims[shape->rank - 1], thread);
  return true;
}

static int get_log_softmax_axis(const weft_node *node) {
  int rank = node->inputs[0]->shape.rank;
  return (int)(get_int_attr(node, "axis") + rank) % rank;
}

static bool infer_log_softmax(weft_node *node) {
  return check_axis(node, get_int_attr(node, "axis"), node->inputs[0]->shape.rank, &(int){}) &&
         infer_like_input(node);
}

static weft_value *emit_log_softmax_gradient(weft_node *node, int input,
                                             weft_value *const *gradients) {
  weft_shape keep_dims_shape = node->inputs[input]->shape;
  keep_dims_shape.dims[get_log_softmax_axis(node)] = 1;
  weft_value *softmax = WEFT_EMIT(node, "Exp", node->outputs[0]);
  return WEFT_EMIT(
      node, "Sub", gradients[0],
      WEFT_EMIT(node, "Mul", softmax, add_sum_to_shape(node, gradients[0], &keep_dims_shape)));
}

static bool run_log_softmax(const weft_node *node, const frame *buffers, thread_context thread) {
  const weft_shape *shape = &node->outputs[0]->shape;
  int axis = get_log_softmax_axis(node);
  log_softmax_operands operands = {get_input_data(buffers, node, 0),
                                   get_output_data(buffers, node, 0),
                                   count_axis_elements(shape, 0, axis), shape->dims[axis],
                                   count_axis_elements(shape, axis + 1, shape->rank)};
  KERNELS(reduce_kernel_table, node)->compute_log_softmax(&operands, thread);
  return true;
}

// The op's variant is its kernel.
static void offer_softmax(weft_node *node) {
  weft_candidate *candidate = weft_add_candidate(node, node->op->variant, "softmax");
  candidate->cycles = 2 * estimate_memory_cycles(node);
  candidate->inplace_input_mask = 1;
}

// ---- LayerNorm: (x - mean) / sqrt(variance + epsilon) * scale + offset, over the channels ----

static int get_normalized_axis(const weft_node *node) {
  return get_channel_axis(node, node->inputs[0]->shape.rank);
}

static bool infer_layer_norm(weft_node *node) {
  if (node->inputs[0]->shape.rank < 2) return expect_min_rank(node, node->inputs[0], 2);
  weft_shape channels = {1, {node->inputs[0]->shape.dims[get_normalized_axis(node)]}};
  return expect_shape(node, node->inputs[1], &channels) &&
         expect_shape(node, node->inputs[2], &channels) && infer_like_input(node);
}

// Emits the mean of a * b over the channels, or the mean of a if b is nullptr.
static weft_value *emit_channel_mean(weft_node *node, weft_value *a, weft_value *b) {
  weft_node *mean = WEFT_BEGIN(node, "Mean", b ? WEFT_EMIT(node, "Mul", a, b) : a,
                               weft_literal_ints(node, (int64_t[]){get_normalized_axis(node)}, 1));
  weft_attr_of(mean, "keep_dims")->value = true;
  return weft_node_finish(mean);
}

static weft_value *emit_layer_norm_gradient(weft_node *node, int input,
                                            weft_value *const *gradients) {
  weft_value *x = node->inputs[0], *dy = gradients[0];
  if (input == 2) return WEFT_EMIT(node, "BiasAddGrad", dy);
  weft_value *centered = WEFT_EMIT(node, "Sub", x, emit_channel_mean(node, x, nullptr));
  weft_value *epsilon = weft_literal_float(node, get_float_attr(node, "epsilon"));
  weft_value *scale =
      WEFT_EMIT(node, "Rsqrt",
                WEFT_EMIT(node, "AddV2", emit_channel_mean(node, centered, centered), epsilon));
  weft_value *normalized = WEFT_EMIT(node, "Mul", centered, scale);
  if (input == 1) return WEFT_EMIT(node, "BiasAddGrad", WEFT_EMIT(node, "Mul", dy, normalized));
  weft_shape channel_shape = create_vector_shape(x->shape.rank, get_normalized_axis(node),
                                                 count_elements(node->inputs[1]));
  dy = WEFT_EMIT(node, "Mul", dy, add_reshape(node, node->inputs[1], &channel_shape));
  dy = WEFT_EMIT(node, "Sub", WEFT_EMIT(node, "Sub", dy, emit_channel_mean(node, dy, nullptr)),
                 WEFT_EMIT(node, "Mul", normalized, emit_channel_mean(node, dy, normalized)));
  return WEFT_EMIT(node, "Mul", dy, scale);
}

static bool run_layer_norm(const weft_node *node, const frame *buffers, thread_context thread) {
  int64_t length = count_elements(node->inputs[1]);
  layer_norm_operands operands = {
      get_input_data(buffers, node, 0),         get_input_data(buffers, node, 1),
      get_input_data(buffers, node, 2),         get_output_data(buffers, node, 0),
      count_elements(node->inputs[0]) / length, length,
      get_float_attr(node, "epsilon")};
  KERNELS(reduce_kernel_table, node)->compute_layer_norm(&operands, thread);
  return true;
}

static void offer_layer_norm(weft_node *node) {
  static const weft_kernel kernel = {.run = run_layer_norm};
  weft_candidate *candidate = weft_add_candidate(node, &kernel, "layer_norm");
  if (node->inputs[0]->shape.rank > 2)
    candidate->inputs[0] = candidate->outputs[0] = (weft_layout){get_normalized_axis(node)};
  candidate->cycles = 1.5 * estimate_memory_cycles(node);
  candidate->inplace_input_mask = 1;
}

#define REDUCTION                                                                                 \
  ATTRS({"keep_dims", WEFT_ATTR_BOOL}), .infer = infer_reduction, .lower = lower_empty_reduction, \
      .gradient = emit_reduction_gradient, .offer = offer_sum

const weft_op reduce_ops[] = {
    {"Sum", "nk", REDUCTION, KIND(SUM)},
    {"Mean", "fk", REDUCTION, KIND(MEAN)},
    {"EuclideanNorm", "fk", REDUCTION, KIND(NORM)},
    {"BiasAddGrad", "f", ATTRS(DATA_FORMAT_ATTR), .infer = infer_bias_gradient,
     .lower = lower_bias_gradient},
    {"Softmax", "f", .variant = &(const weft_kernel){.run = run_softmax}, .infer = infer_softmax,
     .gradient = emit_softmax_gradient, .offer = offer_softmax},
    {"LogSoftmax", "f", ATTRS({"axis", WEFT_ATTR_INT, .default_value = -1}),
     &(const weft_kernel){.run = run_log_softmax}, .infer = infer_log_softmax,
     .gradient = emit_log_softmax_gradient, .offer = offer_softmax, .axis = get_log_softmax_axis},
    {"LayerNorm", "fff",
     ATTRS({"epsilon", WEFT_ATTR_FLOAT, .default_value = 1e-5}, DATA_FORMAT_ATTR),
     .infer = infer_layer_norm, .gradient = emit_layer_norm_gradient, .offer = offer_layer_norm},
    {0},
};
