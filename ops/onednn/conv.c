// oneDNN's direct convolutions, in channels-last and blocked layouts.
#include "ops/conv/candidates.h"
#include "ops/elementwise/elementwise.h"
#include "ops/onednn/onednn.h"

typedef struct {
  conv_descriptor descriptor;
  onednn_call *call;
} onednn_config;

static bool is_relu(const weft_op *clamp) {
  return clamp && clamp->output_min == 0 && isinf(clamp->output_max);
}

static void destroy_post_ops(void *post_ops) { dnnl_post_ops_destroy(post_ops); }

// oneDNN's ReLU maps NaN to 0. A hard swish, x * clip(alpha * x, 0, 1), with a very large alpha is
// a ReLU that propagates NaN; adding 0 then converts its -0 to 0.
static dnnl_primitive_attr_t create_post_op_attributes(const weft_node *node) {
  dnnl_primitive_attr_t attributes = onednn_create_attributes(node);
  dnnl_post_ops_t post_ops;
  onednn_check(node, dnnl_post_ops_create(&post_ops));
  arena_defer(graph_get_arena(node->graph), destroy_post_ops, post_ops);
  if (node->fused.residual)
    onednn_check(node, dnnl_post_ops_append_sum(post_ops, 1, 0, dnnl_data_type_undef));
  if (is_relu(node->fused.activation)) {
    onednn_check(node, dnnl_post_ops_append_eltwise(post_ops, dnnl_eltwise_hardswish, 0x1p127F, 0));
    onednn_check(node, dnnl_post_ops_append_eltwise(post_ops, dnnl_eltwise_linear, 1, 0));
  }
  onednn_check(node, dnnl_primitive_attr_set_post_ops(attributes, post_ops));
  return attributes;
}

typedef struct {
  weft_shape filter;  // [groups,] output channels, input channels, spatial axes
  int64_t filter_strides[WEFT_MAX_RANK];
  dnnl_dims_t strides, dilations, pad_before, after;
} conv_geometry;

static conv_geometry get_geometry(const conv_descriptor *p, int spatial) {
  const conv_problem *problem = &p->problem;
  int64_t sizes[] = {problem->groups, problem->out_channels / problem->groups,
                     problem->in_channels / problem->groups};
  int64_t element_strides[] = {p->filter.group_stride, p->filter.out_stride, p->filter.in_stride};
  conv_geometry geometry = {};
  for (int i = problem->groups == 1; i < 3; i++) {
    geometry.filter_strides[geometry.filter.rank] = element_strides[i];
    geometry.filter.dims[geometry.filter.rank++] = sizes[i];
  }
  int64_t inner_tap_count = count_window_taps(&problem->window);
  for (int i = 0; i < spatial; i++) {
    const window_axis *axis = &problem->window.axis[WINDOW_AXES - spatial + i];
    inner_tap_count /= axis->size;
    geometry.filter_strides[geometry.filter.rank] = p->filter.tap_stride * inner_tap_count;
    geometry.filter.dims[geometry.filter.rank++] = axis->size;
    geometry.strides[i] = axis->stride;
    geometry.dilations[i] = axis->dilation - 1;
    geometry.pad_before[i] = axis->pad_before;
    geometry.after[i] = max64(
        (axis->out - 1) * axis->stride + get_window_extent(axis) - axis->in - axis->pad_before, 0);
  }
  return geometry;
}

static bool confirm_conv(weft_node *node, weft_candidate *candidate) {
  // Measured on layers that also have an optimized implementation.
  const double reference_slowdown = 100, gemm_slowdown = 2;
  onednn_config *config = candidate->config;
  const conv_descriptor *p = &config->descriptor;
  const weft_shape *out_shape = &node->outputs[0]->shape;
  conv_geometry geometry = get_geometry(p, out_shape->rank - 2);
  const_dnnl_memory_desc_t input = onednn_create_image_desc(node, &node->inputs[p->input]->shape,
                                                            candidate->inputs[p->input]),
                           output =
                               onednn_create_image_desc(node, out_shape, candidate->outputs[0]),
                           filter = onednn_create_strided_desc(node, &geometry.filter, nullptr),
                           bias = node->fused.bias
                                      ? onednn_create_tensor_desc(
                                            node, &node->inputs[node->fused.bias]->shape, ROW_MAJOR)
                                      : nullptr;
  dnnl_primitive_desc_t primitive_desc;
  dnnl_status_t status = (p->problem.transposed ? dnnl_deconvolution_forward_primitive_desc_create
                                                : dnnl_convolution_forward_primitive_desc_create)(
      &primitive_desc, onednn_get_engine(node), dnnl_forward_inference,
      p->problem.transposed ? dnnl_deconvolution_direct : dnnl_convolution_direct, input, filter,
      bias, output, geometry.strides, geometry.dilations, geometry.pad_before, geometry.after,
      create_post_op_attributes(node));
  if (status == dnnl_unimplemented || status == dnnl_invalid_arguments) {
    candidate->cycles = INFINITY;
    return true;
  }
  onednn_check(node, status);
  config->call = onednn_create_call(node, primitive_desc, candidate);
  candidate->cycles *= candidate->is_reference            ? reference_slowdown
                       : strstr(candidate->name, ":gemm") ? gemm_slowdown
                                                          : 1;
  candidate->inputs[FILTER] = onednn_create_packed_layout(
      node, onednn_create_strided_desc(node, &geometry.filter, geometry.filter_strides),
      dnnl_primitive_desc_query_md(primitive_desc, dnnl_query_weights_md, 0));
  return true;
}

static bool prepare_conv(weft_node *node) {
  const onednn_config *config = node->choice->config;
  int argument_ids[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST,
                        node->fused.bias ? DNNL_ARG_BIAS : 0, 0};
  onednn_prepare(node, config->call, argument_ids);
  return true;
}

static bool run_conv(const weft_node *node, const frame *buffers, thread_context) {
  const onednn_config *config = node->choice->config;
  float *output = get_output_data(buffers, node, 0);
  void *data[] = {get_input_data(buffers, node, config->descriptor.input),
                  get_input_data(buffers, node, FILTER), output,
                  get_input_data(buffers, node, node->fused.bias)};
  // The sum post-op accumulates into the output, so the residual must be there first.
  if (node->fused.residual && get_input_data(buffers, node, node->fused.residual) != output)
    memcpy(output, get_input_data(buffers, node, node->fused.residual),
           weft_get_value_bytes(node->outputs[0]));
  if (!onednn_run(node, config->call, data, buffers->scratch)) return false;
  if (node->fused.activation && !is_relu(node->fused.activation))
    clamp_in_place(node, node->fused.activation, output, count_elements(node->outputs[0]));
  return true;
}

static double estimate_cycles(const weft_node *node, const conv_problem *p, int block) {
  // The fraction of nominal peak throughput on large layers, and the overhead per call.
  const double efficiency = 0.95, call_cycles = 14000;
  const weft_machine *machine = node->graph->machine;
  int lanes = block ? block : machine_get_lane_count(machine);
  int64_t width = p->groups == p->in_channels ? p->out_channels : p->out_channels / p->groups;
  double vector_fmas =
      count_conv_flops(p) / 2 * (double)divide_round_up(width, lanes) / (double)width;
  // oneDNN skips padding taps, but a dilated window that is mostly padding can be 30 times slower.
  for (int a = 0; a < WINDOW_AXES; a++)
    if (p->window.axis[a].dilation == 1)
      vector_fmas *= estimate_valid_tap_fraction(&p->window.axis[a]);
  // Each tap starts a loop over a group's input channels, which may be short. A depthwise kernel
  // needs one load per FMA, whose cost grows with the distance between the window's pixels.
  double depthwise_factor = count_window_taps(&p->window) <= 9 ? 1.5
                            : block && p->window.axis[2].stride == 1
                                ? 1.35
                                : 2.1 + fmin((double)p->in_channels / 160, 1);
  vector_fmas *= p->groups == p->in_channels ? depthwise_factor
                                             : 1 + 1.5 * (double)p->groups / (double)p->in_channels;
  // At these channel counts, a window's pixels map to a few L1 sets, and the conflicts stall a
  // convolution with few output channels.
  if (!block && p->groups % 512 == 0 && count_window_taps(&p->window) > 25) vector_fmas *= 1.5;
  if (!block && p->in_channels % 256 == 0 && width <= 2L * lanes) vector_fmas *= 1.3;
  vector_fmas += 5 * (double)count_elements(node->outputs[0]) / lanes;  // epilogue
  // A strided deconvolution can be ten times slower than this, especially with few output channels.
  if (p->transposed) vector_fmas *= p->window.axis[2].stride > 1 ? 2.4 : 1.2;
  // Threads partition the filter only in blocks of four vectors.
  int64_t partition_count = min64(machine->threads, divide_round_up(p->out_channels, 4L * lanes));
  double filter_bytes =
      (double)weft_get_value_bytes(node->inputs[FILTER]) * machine->threads / partition_count;
  double work_cycles = hypot(vector_fmas / (VECTOR_FMAS_PER_CYCLE * efficiency * machine->threads),
                             estimate_memory_cycles(node));
  // oneDNN has a faster depthwise kernel for AVX-512.
  if (!block && lanes == 16 && p->groups == p->in_channels && p->groups > 1) work_cycles *= 0.65;
  return call_cycles + estimate_cross_core_cycles(node) + work_cycles +
         (p->packs_every_run ? 3 : 1) *
             machine_estimate_transfer_cycles(machine, filter_bytes, INFINITY);
}

void offer_onednn_convolutions(weft_node *node) {
  static const weft_kernel kernel = {confirm_conv, prepare_conv, run_conv,
                                     .creates_own_team = true};
  conv_descriptor p = get_conv_descriptor(node);
  const weft_shape *input = &node->inputs[p.input]->shape;
  layout_list list = get_channel_layouts(node, &node->outputs[0]->shape, p.channel_axis);
  for (int k = 0; k < list.count; k++) {
    weft_layout out = list.layouts[k], in = out;
    // A first layer reads its few channels in a plain layout and writes a blocked one.
    if (!is_layout_compatible(in, input)) in.block = p.channel_axis == 1;
    onednn_config config = {p};
    weft_candidate *candidate = weft_add_candidate(node, &kernel, "onednn");
    candidate->config = GRAPH_COPY(node, config);
    candidate->flops = count_conv_flops(&p.problem);
    candidate->cycles = estimate_cycles(node, &p.problem, out.block);
    candidate->inputs[p.input] = in;
    candidate->outputs[0] = out;
    if (!node->fused.residual) continue;
    candidate->inputs[node->fused.residual] = out;
    candidate->inplace_input_mask = 1U << node->fused.residual;
  }
}
