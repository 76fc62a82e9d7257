// Offers and runs the native convolution algorithms: alone, with a max pool fused into the
// epilogue, or as a chain of stages.
#include "ops/conv/candidates.h"

#include "ops/kernels/conv/fused/chain.h"
#include "ops/pooling/pool.h"

static bool is_relu_output(const weft_value *value) {
  const weft_node *producer = value->node;
  if (weft_has_role(producer, WEFT_ROLE_CONCAT) && producer->input_count > 1)
    producer = producer->inputs[1]->node;
  const weft_op *clamp =
      weft_has_role(producer, WEFT_ROLE_CLAMP) ? producer->op : producer->fused.activation;
  return clamp && clamp->role == WEFT_ROLE_CLAMP && clamp->output_min == 0;
}

conv_descriptor get_conv_descriptor(const weft_node *node) {
  conv_descriptor conv = ((const conv_variant_base *)node->op->variant)->describe(node);
  const weft_op *clamp = node->fused.activation;
  conv.problem.output_min = clamp ? clamp->output_min : -INFINITY;
  conv.problem.output_max = clamp ? clamp->output_max : INFINITY;
  conv.problem.has_residual = node->fused.residual;
  conv.problem.input_has_zeros = is_relu_output(node->inputs[conv.input]);
  conv.problem.packs_every_run = !node->inputs[FILTER]->node->is_constant;
  return conv;
}

double count_conv_flops(const conv_problem *p) {
  return 2 * (double)(p->batch * count_window_outputs(&p->window)) *
         (double)count_window_taps(&p->window) * (double)p->in_channels * (double)p->out_channels /
         (double)p->groups;
}

// Arena memory is reused, so other cores last held many of the output's cache lines. Only the first
// lines stall the kernel. This cost makes chains profitable even for tensors that fit in cache.
double estimate_cross_core_cycles(const weft_node *producer) {
  const double bytes_per_cycle = 4;
  const weft_machine *machine = producer->graph->machine;
  double bytes_per_thread = (double)weft_get_value_bytes(producer->outputs[0]) / machine->threads;
  return machine->threads > 1
             ? fmin(bytes_per_thread, (double)machine->l2_bytes / 2) / bytes_per_cycle
             : 0;
}

void lower_empty_contraction(weft_node *node, weft_value **outputs) {
  for (int i = 0; i < node->input_count && outputs[0] == node->outputs[0]; i++)
    if (count_elements(node->inputs[i]) == 0)
      outputs[0] = add_filled_tensor(node, &node->outputs[0]->shape, 0);
}

void set_filter_fans(const weft_node *node) {
  const weft_value *filter = node->inputs[FILTER];
  weft_source *source = filter->node->source;
  if (!source || source->fan_in || count_elements(filter) == 0) return;
  conv_problem problem = get_conv_descriptor(node).problem;
  source->fan_in = count_elements(filter) / problem.out_channels;
  source->fan_out = count_elements(filter) / problem.in_channels;
}

// ---- Packing ----

static void pack_filter(const weft_node *node, const float *source, range row_range, float *packed,
                        thread_context thread) {
  const native_conv_config *config = node->choice->config;
  conv_filter filter = config->descriptor.filter;
  filter.data = source;
  filter.source_rows = row_range;
  config->algorithm->pack(&config->plan, &filter, packed, thread);
}

static void pack_rows(const weft_node *node, const float *source, range row_range, float *packed) {
  pack_filter(node, source, row_range, packed, (thread_context){0, 1});
}

static bool run_packing(const weft_node *node, const frame *buffers, thread_context thread) {
  pack_filter(node, get_input_data(buffers, node, 0), (range){}, get_output_data(buffers, node, 0),
              thread);
  return true;
}

static weft_layout create_packed_layout(const weft_node *node, native_conv_config *config) {
  static const weft_kernel kernel = {.run = run_packing};
  static const weft_kernel matrix_kernel = {.run = run_packing, .pack_rows = pack_rows};
  const weft_shape *shape = &node->inputs[FILTER]->shape;
  bool packs_rows = config->algorithm->packs_row_ranges && shape->rank == 2 && shape->dims[0] > 1 &&
                    shape->dims[1] > 1;
  const conv_problem *p = &config->plan.problem;
  // The key includes how the filter is interpreted: its strides, groups and transposition.
  int64_t key_fields[] = {p->groups,
                          p->in_channels,
                          p->out_channels,
                          p->transposed,
                          config->descriptor.filter.out_stride,
                          config->descriptor.filter.in_stride};
  weft_packing packing = {weft_format(node->graph, "%s %s %zu %" PRIx64, config->algorithm->name,
                                      config->plan.packing, config->plan.packed_bytes,
                                      hash_bytes(INITIAL_HASH, key_fields, sizeof key_fields)),
                          config->plan.packed_bytes, packs_rows ? &matrix_kernel : &kernel, config};
  return (weft_layout){.packing = GRAPH_COPY(node, packing)};
}

// ---- Running ----

conv_operands get_conv_operands(const weft_node *node, const frame *buffers) {
  const native_conv_config *config = node->choice->config;
  const conv_problem *p = &config->plan.problem;
  const weft_node *last = node;
  while (weft_get_stream_consumer(last)) last = weft_get_stream_consumer(last);
  int input = config->descriptor.input, residual = node->fused.residual;
  return (conv_operands){
      .input = get_input_data(buffers, node, input),
      .packed_filter = get_input_data(buffers, node, FILTER),
      .bias = node->fused.bias ? get_input_data(buffers, node, node->fused.bias) : nullptr,
      .residual = residual ? get_input_data(buffers, node, residual) : nullptr,
      .output = get_output_data(buffers, last, 0),
      .input_pixel_stride = get_pixel_stride(node->inputs[input], p->in_channels),
      .residual_pixel_stride =
          residual ? get_pixel_stride(node->inputs[residual], p->out_channels) : 0,
      .output_pixel_stride = get_pixel_stride(last->outputs[0], p->out_channels),
      .scratch = buffers->scratch};
}

static bool prepare_conv(weft_node *node) {
  ((native_conv_config *)node->choice->config)->plan.scratch_bytes = node->choice->scratch_bytes;
  return true;
}

static bool run_conv(const weft_node *node, const frame *buffers, thread_context thread) {
  const native_conv_config *config = node->choice->config;
  conv_operands operands = get_conv_operands(node, buffers);
  config->algorithm->run(&config->plan, &operands, thread);
  return true;
}

typedef struct {
  native_conv_config first;
  chain_plan plan;
} chain_config;

static bool prepare_chain(weft_node *node) {
  ((chain_config *)node->choice->config)->plan.scratch_bytes = node->choice->scratch_bytes;
  return true;
}

static bool run_chain(const weft_node *node, const frame *buffers, thread_context thread) {
  const chain_plan *plan = &((const chain_config *)node->choice->config)->plan;
  conv_operands stages[MAX_CHAIN_STAGES];
  const weft_node *stage = node;
  for (int i = 0; i < plan->stage_count; i++, stage = weft_get_stream_consumer(stage))
    stages[i] = get_conv_operands(stage, buffers);
  KERNELS(conv_chain, node)->run(plan, stages, thread);
  return true;
}

// ---- Offering ----

const char *format_plan_name(const weft_node *node, const char *algorithm, const conv_plan *plan) {
  return weft_format(node->graph, "%s%s%s", algorithm, plan->variant[0] ? ":" : "", plan->variant);
}

weft_layout get_conv_input_layout(const conv_descriptor *p) {
  return p->problem.planar_input ? (weft_layout){p->channel_axis, !!p->channel_axis}
                                 : (weft_layout){p->channel_axis, .allows_pixel_stride = true};
}

weft_candidate *offer_native_candidate(weft_node *node, const weft_kernel *kernel, const char *name,
                                       native_conv_config *config) {
  const conv_descriptor *p = &config->descriptor;
  weft_candidate *candidate = weft_add_candidate(node, kernel, name);
  weft_layout pixel_layout = {p->channel_axis, .allows_pixel_stride = true};
  candidate->config = config;
  candidate->flops = count_conv_flops(&p->problem);
  candidate->inputs[p->input] = get_conv_input_layout(p);
  candidate->inputs[FILTER] = create_packed_layout(node, config);
  candidate->outputs[0] = pixel_layout;
  if (node->fused.residual) {
    candidate->inputs[node->fused.residual] = pixel_layout;
    candidate->inplace_input_mask = p->problem.has_pool ? 0 : 1U << node->fused.residual;
  }
  return candidate;
}

void link_streamed_candidates(const weft_node *producer, weft_candidate *from, weft_candidate *to) {
  from->outputs[0] = to->inputs[0] = (weft_layout){.streamed = producer->candidate_count};
  from->inplace_input_mask = 0;
}

static void offer_algorithm(weft_node *node, const conv_algorithm *algorithm,
                            const conv_descriptor *p) {
  static const weft_kernel kernel = {.prepare = prepare_conv, .run = run_conv};
  conv_plan plans[MAX_CONV_PLANS];
  int count = algorithm->propose(&p->problem, node->graph->machine, plans);
  for (int i = 0; i < count; i++) {
    native_conv_config config = {algorithm, plans[i], *p};
    const char *name = format_plan_name(node, algorithm->name, &plans[i]);
    weft_candidate *candidate =
        offer_native_candidate(node, &kernel, name, GRAPH_COPY(node, config));
    candidate->cycles =
        plans[i].cycles +
        estimate_cross_core_cycles(p->problem.has_pool ? node->outputs[0]->consumers[0] : node);
    candidate->scratch_bytes = plans[i].scratch_bytes;
    candidate->scratch_is_private = plans[i].scratch_is_private;
    if (!p->problem.has_pool) continue;
    weft_candidate *pooled =
        weft_add_candidate(node->outputs[0]->consumers[0], &noop_kernel, "chained");
    pooled->outputs[0] = candidate->outputs[0];
    link_streamed_candidates(node, candidate, pooled);
  }
}

weft_node *find_next_stage(const weft_node *node, weft_role role, int axis) {
  weft_node *next = node->outputs[0]->may_stream ? weft_sole_reader(node->outputs[0]) : nullptr;
  bool is_compatible = next && next->op->role == role && !next->workspace && axis &&
                       weft_attr_of(next, "data_format") &&
                       get_channel_axis(next, next->outputs[0]->shape.rank) == axis;
  return is_compatible ? next : nullptr;
}

static void offer_chain(weft_node *const *nodes, const conv_descriptor *descriptors, int count) {
  static const weft_kernel kernel = {.prepare = prepare_chain, .run = run_chain};
  chain_problem problem = {count};
  for (int i = 0; i < count; i++) problem.stages[i] = descriptors[i].problem;
  chain_plan plan;
  if (!KERNELS(conv_chain, nodes[0])->propose(&problem, nodes[0]->graph->machine, &plan)) return;
  chain_config *chain = GRAPH_NEW(nodes[0], chain_config);
  *chain = (chain_config){{plan.algorithms[0], plan.stages[0], descriptors[0]}, plan};
  weft_candidate *previous = offer_native_candidate(nodes[0], &kernel, "chain", &chain->first);
  previous->cycles = plan.cycles + estimate_cross_core_cycles(nodes[count - 1]);
  previous->scratch_bytes = plan.scratch_bytes;
  previous->scratch_is_private = true;
  for (int i = 1; i < count; i++) {
    native_conv_config config = {plan.algorithms[i], plan.stages[i], descriptors[i]};
    weft_candidate *candidate =
        offer_native_candidate(nodes[i], &noop_kernel, "chained", GRAPH_COPY(nodes[i], config));
    link_streamed_candidates(nodes[i - 1], previous, candidate);
    previous = candidate;
  }
}

static void offer_for_input_layout(weft_node *node, conv_descriptor first) {
  const conv_algorithm *algorithms[] = {KERNELS(conv_direct, node), KERNELS(conv_depthwise, node),
                                        KERNELS(conv_dense, node), KERNELS(conv_winograd, node)};
  conv_descriptor pooled = first;
  weft_node *pool = find_next_stage(node, WEFT_ROLE_MAX_POOL, first.channel_axis);
  pooled.problem.has_pool = pool && get_pool_window(pool, &pooled.problem.pool);
  for (int i = 0; i < COUNT_OF(algorithms); i++) {
    offer_algorithm(node, algorithms[i], &first);
    if (pooled.problem.has_pool) offer_algorithm(node, algorithms[i], &pooled);
  }
  weft_node *nodes[MAX_CHAIN_STAGES] = {node};
  conv_descriptor descriptors[MAX_CHAIN_STAGES] = {first};
  for (int count = 1; count < MAX_CHAIN_STAGES; count++) {
    if (!(nodes[count] =
              find_next_stage(nodes[count - 1], WEFT_ROLE_CONV_OR_MATMUL, first.channel_axis)))
      break;
    descriptors[count] = get_conv_descriptor(nodes[count]);
    offer_chain(nodes, descriptors, count + 1);
  }
}

// Returns whether the node is a convolution whose filter has more than two axes of size > 1.
static bool has_spatial_filter(const weft_node *node) {
  if (node->op->role != WEFT_ROLE_CONV_OR_MATMUL) return false;
  const weft_shape *shape = &node->inputs[FILTER]->shape;
  int non_unit_axis_count = 0;
  for (int i = 0; i < shape->rank; i++) non_unit_axis_count += shape->dims[i] > 1;
  return non_unit_axis_count > 2;
}

// Counts the nodes with a spatial filter on the longest forward path after `first`, within a
// bounded number of nodes.
static int count_layers_after(const weft_node *first) {
  // Indexed by position relative to `first`; 0 for a node that does not depend on `first`.
  short layers[4096] = {1}, max_layers = 1;
  int count = (int)min64(COUNT_OF(layers), first->graph->node_count - first->position);
  for (int offset = 1; offset < count; offset++) {
    const weft_node *node = first->graph->nodes[first->position + offset];
    for (int i = 0; !node->is_backward && i < node->input_count; i++) {
      int from = node->inputs[i]->node->position - first->position;
      if (from >= 0 && from < offset && layers[from] > layers[offset])
        layers[offset] = layers[from];
    }
    if (layers[offset] && has_spatial_filter(node)) layers[offset]++;
    if (layers[offset] > max_layers) max_layers = layers[offset];
  }
  return max_layers - 1;
}

void offer_native_convolutions(weft_node *node) {
  conv_descriptor p = get_conv_descriptor(node);
  if (count_window_taps(&p.problem.window) > 1)
    p.problem.downstream_conv_count = count_layers_after(node);
  offer_for_input_layout(node, p);
  p.problem.planar_input = true;
  if (p.channel_axis == 1 && p.problem.in_channels > 1) offer_for_input_layout(node, p);
}
