// The primitive ops that training-mode batch normalization and its gradient are lowered to:
//
//   statistics, next_mean, next_variance = Moments(x, mean, variance)
//   y = NormalizeBatch(x, statistics, scale, offset)
//   empty, dscale, doffset = NormalizeBatchSums(x, statistics, dy)
//   dx = NormalizeBatchGrad(x, statistics, dy, scale, dscale, doffset)
//
// NormalizeBatch can fuse a residual and a clamp. NormalizeBatchSums can fuse the clamp's gradient,
// which then becomes its output 0.
#include "ops/normalization/batch_norm_training.h"

enum { X, STATISTICS };
enum { RUNNING_MEAN = 1, RUNNING_VARIANCE };
enum { SCALE = 2, OFFSET };
enum { OUTPUT_GRADIENT = 2, GRADIENT_SCALE, SCALE_GRADIENT, OFFSET_GRADIENT };

static int64_t get_channel_count(const weft_node *node) {
  const weft_shape *shape = &node->inputs[X]->shape;
  return shape->dims[get_channel_axis(node, shape->rank)];
}

// A graph file may use these ops directly, so every shape is validated. Shape codes: x is the shape
// of input 0, s the statistics, c one value per channel, and 0 empty.
static weft_shape decode_shape(const weft_node *node, char code) {
  if (code == 'x') return node->inputs[X]->shape;
  int64_t vectors = code == 's' ? BATCH_NORM_STATISTIC_COUNT : code == 'c';
  return (weft_shape){1, {vectors * get_channel_count(node)}};
}

struct norm_variant {
  const char *inputs, *outputs;
  weft_kernel kernel;
};

static const norm_variant *get_variant(const weft_node *node) { return node->op->variant; }

int count_norm_outputs(const weft_node *node) { return (int)strlen(get_variant(node)->outputs); }

bool infer_norm_op(weft_node *node) {
  const weft_value *x = node->inputs[X];
  if (!expect_min_rank(node, x, 2)) return false;
  if (count_elements(x) == 0)
    return weft_node_fail(node, "%s expects '%s' to be non-empty, got shape %s", node->op->name,
                          weft_get_value_name(x), FORMAT_SHAPE(x));
  for (int i = 0; i < node->input_count; i++) {
    weft_shape shape = decode_shape(node, get_variant(node)->inputs[i]);
    if (!expect_shape(node, node->inputs[i], &shape)) return false;
  }
  for (int i = 0; i < node->output_count; i++)
    node->outputs[i]->shape = decode_shape(node, get_variant(node)->outputs[i]);
  return true;
}

// The three gradients of `node` share one NormalizeBatchSums node.
static weft_node *find_or_add_sums(weft_node *node, weft_value *output_gradient) {
  for (int r = 0; r < output_gradient->consumer_count; r++) {
    weft_node *consumer = output_gradient->consumers[r];
    if (consumer->op->variant == &sums_variant &&
        consumer->inputs[STATISTICS] == node->inputs[STATISTICS] &&
        consumer->inputs[OUTPUT_GRADIENT] == output_gradient)
      return consumer;
  }
  return WEFT_EMIT(node, "NormalizeBatchSums", node->inputs[X], node->inputs[STATISTICS],
                   output_gradient)
      ->node;
}

// The gradient of x includes its path through the statistics.
weft_value *emit_normalize_batch_gradient(weft_node *node, int input,
                                          weft_value *const *gradients) {
  if (input == STATISTICS) return nullptr;
  weft_value *const *sums = find_or_add_sums(node, gradients[0])->outputs;
  if (input != X) return sums[input == SCALE ? 1 : 2];
  return WEFT_EMIT(node, "NormalizeBatchGrad", node->inputs[X], node->inputs[STATISTICS],
                   gradients[0], node->inputs[SCALE], sums[1], sums[2]);
}

static batch_norm_operands get_common_operands(const weft_node *node, const frame *buffers) {
  return (batch_norm_operands){
      get_input_data(buffers, node, X), .statistics = get_input_data(buffers, node, STATISTICS),
      .result = get_output_data(buffers, node, 0), .scratch = buffers->scratch};
}

static float compute_moving_average(const float *running, int64_t channel, float factor,
                                    float batch) {
  return factor == 1 ? batch : (1 - factor) * running[channel] + factor * batch;
}

// Updates the running statistics of the channels whose batch statistics this thread computed.
static void update_running_statistics(const weft_node *node, const batch_norm_problem *problem,
                                      const frame *buffers, thread_context thread) {
  const float *statistics = get_output_data(buffers, node, 0);
  float *mean = get_output_data(buffers, node, 1), *variance = get_output_data(buffers, node, 2);
  int64_t count = problem->images * problem->pixels;
  float factor = get_float_attr(node, "exponential_avg_factor");
  float bessel_correction = (float)count / (float)max64(count - 1, 1);
  range share = get_thread_share(thread, problem->channels);
  for (int64_t c = share.begin; c < share.end; c++) {
    mean[c] = compute_moving_average(get_input_data(buffers, node, RUNNING_MEAN), c, factor,
                                     statistics[BATCH_NORM_MEAN * problem->channels + c]);
    variance[c] = compute_moving_average(
        get_input_data(buffers, node, RUNNING_VARIANCE), c, factor,
        statistics[BATCH_NORM_VARIANCE * problem->channels + c] * bessel_correction);
  }
}

static bool run_moments(const weft_node *node, const frame *buffers, thread_context thread) {
  batch_norm_operands operands = {get_input_data(buffers, node, X),
                                  .statistics = get_output_data(buffers, node, 0),
                                  .scratch = buffers->scratch};
  KERNELS(batch_norm_kernel_table, node)
      ->compute_statistics(node->choice->config, &operands, thread);
  update_running_statistics(node, node->choice->config, buffers, thread);
  return true;
}

static bool run_normalize(const weft_node *node, const frame *buffers, thread_context thread) {
  batch_norm_operands operands = get_common_operands(node, buffers);
  operands.scale = get_input_data(buffers, node, SCALE);
  operands.offset = get_input_data(buffers, node, OFFSET);
  if (node->fused.residual) operands.residual = get_input_data(buffers, node, node->fused.residual);
  KERNELS(batch_norm_kernel_table, node)->normalize_input(node->choice->config, &operands, thread);
  return true;
}

static bool run_sums(const weft_node *node, const frame *buffers, thread_context thread) {
  batch_norm_operands operands = get_common_operands(node, buffers);
  operands.output_gradient = get_input_data(buffers, node, OUTPUT_GRADIENT);
  operands.scale_gradient = get_output_data(buffers, node, 1);
  operands.offset_gradient = get_output_data(buffers, node, 2);
  if (node->fused.activation)
    operands.clamped_output = get_input_data(buffers, node, OUTPUT_GRADIENT + 1);
  KERNELS(batch_norm_kernel_table, node)
      ->compute_parameter_gradients(node->choice->config, &operands, thread);
  return true;
}

static bool run_input_gradient(const weft_node *node, const frame *buffers, thread_context thread) {
  batch_norm_operands operands = get_common_operands(node, buffers);
  operands.output_gradient = get_input_data(buffers, node, OUTPUT_GRADIENT);
  operands.scale = get_input_data(buffers, node, GRADIENT_SCALE);
  operands.scale_gradient = get_input_data(buffers, node, SCALE_GRADIENT);
  operands.offset_gradient = get_input_data(buffers, node, OFFSET_GRADIENT);
  KERNELS(batch_norm_kernel_table, node)
      ->compute_input_gradient(node->choice->config, &operands, thread);
  return true;
}

// An unblocked layout is channels-last.
static batch_norm_problem create_norm_problem(const weft_node *node, weft_layout layout) {
  const weft_value *x = node->inputs[X];
  const weft_op *clamp = node->fused.activation;
  int64_t images = x->shape.dims[0], channels = get_channel_count(node);
  return (batch_norm_problem){images,
                              count_elements(x) / (images * channels),
                              channels,
                              layout.block ? layout.block : channels,
                              weft_attr_of(node, "epsilon") ? get_float_attr(node, "epsilon") : 0,
                              clamp ? clamp->output_min : -INFINITY,
                              clamp ? clamp->output_max : INFINITY};
}

void offer_norm_op(weft_node *node) {
  const weft_shape *shape = &node->inputs[X]->shape;
  int axis = get_channel_axis(node, shape->rank);
  layout_list list = get_channel_layouts(node, shape, axis);
  if (axis == 1 && shape->rank > 2) list.layouts[list.count++] = (weft_layout){1, 1};
  // Only ranks 4 and 5 have a choice of layouts. Other ranks use row-major, the last list entry.
  bool is_image = shape->rank == 4 || shape->rank == 5;
  for (int k = is_image ? 0 : list.count - 1; k < list.count; k++) {
    batch_norm_problem problem = create_norm_problem(node, list.layouts[k]);
    weft_layout layout = is_image ? list.layouts[k] : ROW_MAJOR;
    weft_candidate *candidate = weft_add_candidate(node, &get_variant(node)->kernel, "norm");
    candidate->config = GRAPH_COPY(node, problem);
    candidate->scratch_bytes = KERNELS(batch_norm_kernel_table, node)
                                   ->get_scratch_bytes(&problem, node->graph->machine->threads);
    candidate->cycles = estimate_memory_cycles(node);
    bool has_full_size_output = node->outputs[0]->shape.rank > 1;
    if (has_full_size_output) candidate->outputs[0] = layout;
    for (int i = 0; i < node->input_count; i++) {
      if (node->inputs[i]->shape.rank == 1) continue;
      candidate->inputs[i] = layout;
      candidate->inplace_input_mask |= (unsigned)has_full_size_output << i;
    }
  }
}

const norm_variant moments_variant = {"xcc", "scc", {.run = run_moments}};
const norm_variant normalize_variant = {"xscc", "x", {.run = run_normalize}};
const norm_variant sums_variant = {"xsx", "0cc", {.run = run_sums}};
const norm_variant input_gradient_variant = {"xsxccc", "x", {.run = run_input_gradient}};
