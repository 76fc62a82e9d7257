// Offers and runs the backward-weights kernels. Output 0 is the filter gradient, and the optional
// output 1 is the bias gradient.
#include "ops/kernels/conv/backward_weights/backward_weights.h"

#include "ops/conv/candidates.h"

enum { INPUT = 0, OUTPUT_GRADIENT = 2 };

typedef struct {
  const backward_weights_algorithm *algorithm;
  backward_weights_plan plan;
  conv_filter filter_strides;
} gradient_config;

static bool run_filter_gradient(const weft_node *node, const frame *buffers,
                                thread_context thread) {
  const gradient_config *config = node->choice->config;
  const conv_problem *p = &config->plan.conv.problem;
  backward_weights_operands operands = {
      get_input_data(buffers, node, INPUT),
      get_input_data(buffers, node, OUTPUT_GRADIENT),
      get_pixel_stride(node->inputs[INPUT], p->in_channels),
      get_pixel_stride(node->inputs[OUTPUT_GRADIENT], p->out_channels),
      get_output_data(buffers, node, 0),
      node->output_count > 1 ? get_output_data(buffers, node, 1) : nullptr,
      config->filter_strides,
      buffers->scratch};
  config->algorithm->run(&config->plan, &operands, thread);
  return true;
}

static void offer_for_input_layout(weft_node *node, const conv_descriptor *forward) {
  static const weft_kernel kernel = {.run = run_filter_gradient};
  const backward_weights_algorithm *algorithms[] = {KERNELS(backward_weights_direct, node),
                                                    KERNELS(backward_weights_depthwise, node),
                                                    KERNELS(backward_weights_winograd, node)};
  for (int i = 0; i < COUNT_OF(algorithms); i++) {
    gradient_config config = {algorithms[i], .filter_strides = forward->filter};
    if (!algorithms[i]->propose(&forward->problem, node->graph->machine, &config.plan)) continue;
    weft_candidate *candidate = weft_add_candidate(
        node, &kernel, format_plan_name(node, algorithms[i]->name, &config.plan.conv));
    candidate->config = GRAPH_COPY(node, config);
    candidate->cycles = config.plan.conv.cycles;
    candidate->flops = count_conv_flops(&forward->problem);
    candidate->scratch_bytes = config.plan.conv.scratch_bytes;
    candidate->inputs[INPUT] = get_conv_input_layout(forward);
    candidate->inputs[OUTPUT_GRADIENT] =
        (weft_layout){forward->channel_axis, .allows_pixel_stride = true};
  }
}

void offer_filter_gradients(weft_node *node, conv_descriptor forward) {
  offer_for_input_layout(node, &forward);
  forward.problem.planar_input = true;
  if (forward.channel_axis == 1 && forward.problem.in_channels > 1)
    offer_for_input_layout(node, &forward);
}
