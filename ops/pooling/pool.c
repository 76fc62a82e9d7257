// Max and average pooling in 2-D and 3-D, max pooling across channels, and their gradients.
#include "ops/pooling/pool.h"

#include "ops/kernels/pooling/pooling.h"

typedef struct {
  int rank;
  bool is_max, is_gradient;
  const char *gradient_op;
} pool_variant;

static const pool_variant *get_variant(const weft_node *node) { return node->op->variant; }

// Returns the shape of the forward op's input.
static const weft_shape *get_input_shape(const weft_node *node) {
  return get_variant(node)->is_gradient ? &node->outputs[0]->shape : &node->inputs[0]->shape;
}

// Returns the input index of the output gradient, which has the shape of the forward op's output.
static int get_output_gradient_index(const weft_node *node) {
  return get_variant(node)->is_max ? 2 : 1;
}

static int64_t get_channel_window_size(const weft_node *node) {
  return weft_attr_of(node, "ksize")->ints[get_channel_axis(node, get_variant(node)->rank)];
}

static const int64_t *get_spatial_sizes(const weft_node *node) {
  return weft_attr_of(node, "ksize")->ints + get_first_spatial_axis(node, get_variant(node)->rank);
}

bool get_pool_window(const weft_node *node, window *out_window) {
  *out_window = get_window(node, get_input_shape(node), get_spatial_sizes(node));
  return get_channel_window_size(node) == 1;
}

static bool infer_channel_pool(weft_node *node, weft_shape *result) {
  int rank = get_variant(node)->rank, axis = get_channel_axis(node, rank);
  int64_t size = get_channel_window_size(node),
          *stride = &weft_attr_of(node, "strides")->ints[axis];
  if (!get_variant(node)->is_max)
    return weft_node_fail(node,
                          "%s expects ksize 1 along the channel axis, got %" PRId64
                          "; only max pooling works across channels",
                          node->op->name, size);
  if (*stride != size || get_input_shape(node)->dims[axis] % size) {
    return weft_node_fail(node,
                          "ksize along the channel axis must equal the stride and divide the "
                          "channel count, got ksize %" PRId64 ", stride %" PRId64 " and %" PRId64
                          " channels",
                          size, *stride, get_input_shape(node)->dims[axis]);
  }
  *stride = 1;
  bool ok = infer_window(node, get_input_shape(node), get_spatial_sizes(node), result);
  *stride = size;
  if (!ok) return false;
  window spatial_window;
  get_pool_window(node, &spatial_window);
  for (int a = 0; a < WINDOW_AXES; a++)
    if (spatial_window.axis[a].size > 1 || spatial_window.axis[a].stride > 1 ||
        spatial_window.axis[a].out != spatial_window.axis[a].in)
      return weft_node_fail(node, "%s can pool across channels or spatial axes, but not both",
                            node->op->name);
  result->dims[axis] /= size;
  return true;
}

static bool has_input_tap(const window_axis *axis, int64_t output) {
  range taps = get_valid_taps(axis, output);
  return taps.begin < taps.end;
}

// An interior window can contain only padding only if the dilation exceeds the input size.
static bool check_no_empty_window(const weft_node *node) {
  window w;
  get_pool_window(node, &w);
  for (int a = 0; a < WINDOW_AXES; a++) {
    const window_axis *axis = &w.axis[a];
    bool overlaps_input = axis->out == 0 || has_input_tap(axis, axis->out - 1);
    for (int64_t o = 0; overlaps_input && o < axis->out && (o == 0 || axis->dilation > axis->in);
         o++)
      overlaps_input = has_input_tap(axis, o);
    if (!overlaps_input)
      return weft_node_fail(node,
                            "%s has a window that contains only padding along spatial axis %d",
                            node->op->name, a - (WINDOW_AXES - (get_variant(node)->rank - 2)));
  }
  return true;
}

static bool infer_pool(weft_node *node) {
  const pool_variant *variant = get_variant(node);
  weft_shape result, *output = &node->outputs[0]->shape;
  if (variant->is_gradient && !variant->is_max) {
    if (!expect_shape(node, node->inputs[0], &(weft_shape){1, {variant->rank}}) ||
        !read_dims(node, node->inputs[0], output))
      return false;
  } else if (!expect_rank(node, node->inputs[0], variant->rank) || !infer_like_input(node)) {
    return false;
  }
  if (!weft_attr_of(node, "ksize")->count) return weft_node_fail(node, "ksize must not be empty");
  if (!expand_window_attr(node, "ksize", variant->rank) ||
      !expand_window_attr(node, "strides", variant->rank))
    return false;
  if (get_channel_window_size(node) > 1
          ? !infer_channel_pool(node, &result)
          : !infer_window(node, get_input_shape(node), get_spatial_sizes(node), &result) ||
                !check_no_empty_window(node))
    return false;
  if (!variant->is_gradient) *output = result;
  for (int i = 1; variant->is_gradient && i <= get_output_gradient_index(node); i++)
    if (!expect_shape(node, node->inputs[i], &result)) return false;
  return true;
}

// If the forward output is empty, no window covers the input, so the input gradient is zero.
static void lower_empty_gradient(weft_node *node, weft_value **outputs) {
  if (count_elements(node->inputs[get_output_gradient_index(node)]) == 0 &&
      count_elements(outputs[0]) > 0)
    outputs[0] = add_filled_tensor(node, &outputs[0]->shape, 0);
}

static weft_value *emit_pool_gradient(weft_node *node, int input, weft_value *const *gradients) {
  weft_value *x = node->inputs[input];
  const char *op = get_variant(node)->gradient_op;
  if (get_variant(node)->is_max) return WEFT_EMIT(node, op, x, node->outputs[0], gradients[0]);
  return WEFT_EMIT(node, op, add_shape_literal(node, &x->shape), gradients[0]);
}

// Each channel block is pooled as a separate image. Pooling across channels treats the whole tensor
// as one row.
static pool_problem create_pool_problem(const weft_node *node, weft_layout layout) {
  const weft_shape *shape = get_input_shape(node);
  int64_t channels = shape->dims[layout.channel_axis],
          block = layout.block ? layout.block : channels;
  pool_problem problem = {shape->dims[0] * (channels / block), block};
  if (get_pool_window(node, &problem.window)) return problem;
  int64_t count = weft_shape_count(shape), size = get_channel_window_size(node);
  window_axis row = {count, count / size, size, size, .dilation = 1};
  return (pool_problem){1, 1, {{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, row}}};
}

static weft_dtype get_argmax_dtype(const weft_node *forward) {
  if (count_elements(forward->outputs[0]) == 0) return WEFT_UINT8;
  pool_problem problem = create_pool_problem(
      forward, (weft_layout){get_channel_axis(forward, get_variant(forward)->rank)});
  return KERNELS(pool_kernel_table, forward)->get_argmax_element_size(&problem) == 1 ? WEFT_UINT8
                                                                                     : WEFT_INT32;
}

static bool run_pool(const weft_node *node, const frame *buffers, thread_context thread) {
  const pool_problem *problem = node->choice->config;
  const pool_kernels *kernels = KERNELS(pool_kernel_table, node);
  bool is_max = get_variant(node)->is_max;
  void *argmax_indices = node->workspace ? buffers->addresses[node->workspace->id] : nullptr;
  if (get_variant(node)->is_gradient) {
    pool_gradient_operands operands = {
        get_input_data(buffers, node, 0),
        get_input_data(buffers, node, get_output_gradient_index(node)), argmax_indices,
        get_output_data(buffers, node, 0), buffers->scratch};
    (is_max ? kernels->compute_max_gradient : kernels->compute_average_gradient)(problem, &operands,
                                                                                 thread);
  } else {
    pool_operands operands = {get_input_data(buffers, node, 0),
                              get_output_data(buffers, node, 0),
                              argmax_indices,
                              get_pixel_stride(node->inputs[0], problem->channels),
                              get_pixel_stride(node->outputs[0], problem->channels),
                              buffers->scratch};
    (is_max ? kernels->compute_max : kernels->compute_average)(problem, &operands, thread);
  }
  return true;
}

static void offer_pool_with_layout(weft_node *node, weft_layout layout) {
  static const weft_kernel kernel = {.run = run_pool};
  const pool_variant *variant = get_variant(node);
  const weft_machine *machine = node->graph->machine;
  pool_problem problem = create_pool_problem(node, layout);
  weft_candidate *candidate = weft_add_candidate(node, &kernel, "pool");
  candidate->config = GRAPH_COPY(node, problem);
  candidate->scratch_bytes =
      KERNELS(pool_kernel_table, node)->get_scratch_bytes(&problem, machine->threads);
  // Pixels with fewer channels than vector lanes need shuffles.
  candidate->cycles = estimate_memory_cycles(node) *
                      (problem.channels < machine_get_lane_count(machine) ? 2.5 : 1.3);
  for (int i = !variant->is_max && variant->is_gradient; i < node->input_count; i++)
    candidate->inputs[i] = layout;
  for (int i = 0; i < node->output_count; i++) candidate->outputs[i] = layout;
  candidate->inputs[0].allows_pixel_stride = candidate->outputs[0].allows_pixel_stride =
      !variant->is_gradient && layout.block == 0 && problem.channels > 1;
}

static void offer_pool(weft_node *node) {
  const weft_shape *shape = get_input_shape(node);
  int axis = get_channel_axis(node, shape->rank);
  layout_list list = get_channel_layouts(node, shape, axis);
  if (get_channel_window_size(node) > 1)
    list.count = 1;
  else if (axis == 1)
    list.layouts[list.count++] = (weft_layout){1, 1};
  for (int k = 0; k < list.count; k++) offer_pool_with_layout(node, list.layouts[k]);
}

static const weft_attr_spec attrs[] = {{"ksize", WEFT_ATTR_INTS, true}, WINDOW_ATTRS, {0}};

#define POOL(signature, ...)                                                            \
  signature, attrs, &(const pool_variant){__VA_ARGS__}, .prefers_blocked_layout = true, \
      .infer = infer_pool, .offer = offer_pool

const weft_op pool_ops[] = {
    {"MaxPool", POOL("f", 4, true, false, "MaxPoolGrad"), .role = WEFT_ROLE_MAX_POOL,
     .gradient = emit_pool_gradient},
    {"MaxPool3D", POOL("f", 5, true, false, "MaxPool3DGrad"), .role = WEFT_ROLE_MAX_POOL,
     .gradient = emit_pool_gradient},
    {"AvgPool", POOL("f", 4, false, false, "AvgPoolGrad"), .gradient = emit_pool_gradient},
    {"AvgPool3D", POOL("f", 5, false, false, "AvgPool3DGrad"), .gradient = emit_pool_gradient},
    {"MaxPoolGrad", POOL("fff", 4, true, true), .lower = lower_empty_gradient,
     .workspace_spec = {"MaxPool", 0, 1, get_argmax_dtype, true}},
    {"MaxPool3DGrad", POOL("fff", 5, true, true), .lower = lower_empty_gradient,
     .workspace_spec = {"MaxPool3D", 0, 1, get_argmax_dtype, true}},
    {"AvgPoolGrad", POOL("kf", 4, false, true), .lower = lower_empty_gradient},
    {"AvgPool3DGrad", POOL("kf", 5, false, true), .lower = lower_empty_gradient},
    {0},
};
