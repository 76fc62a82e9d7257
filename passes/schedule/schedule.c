// Assigns step numbers. The graph's order is kept, because it usually has consumers close to their
// producer, except that a node that frees more memory than it allocates runs as early as possible.
//
//   a = Conv2D(x)                     0: a = Conv2D(x)
//   b = Conv2D(y)               ->    1: m = Mean(a)
//   m = Mean(a)                       2: b = Conv2D(y)
#include "passes/passes.h"

typedef struct {
  weft_graph *graph;
  weft_node **order;
  int scheduled_count;
  bool *is_scheduled;      // by position
  int *pending_inputs;     // by position: inputs that are not produced yet
  int *pending_consumers;  // by value id: consumers that have not run yet
} scheduler;

static bool is_memory_reducing(const scheduler *self, const weft_node *node) {
  // or unblocks an update that frees memory
  if (weft_has_role(node, WEFT_ROLE_UPDATE)) return true;
  size_t freed_bytes = 0, allocated_bytes = 0;
  for (int i = 0; i < node->input_count; i++) {
    const weft_value *input = node->inputs[i];
    if (weft_is_in_arena(input) && !input->fetches && self->pending_consumers[input->id] == 1)
      freed_bytes += weft_get_value_bytes(input);
  }
  for (int i = 0; i < node->output_count; i++)
    allocated_bytes += weft_get_value_bytes(node->outputs[i]);
  return freed_bytes > allocated_bytes;
}

static void schedule_node(scheduler *self, weft_node *node) {
  self->is_scheduled[node->position] = true;
  self->order[self->scheduled_count++] = node;
  if (node->op && !node->is_constant) {
    node->step = self->graph->step_count;
    self->graph->step_count += !weft_get_stream_consumer(node);
  }
  for (int i = 0; i < node->input_count; i++) self->pending_consumers[node->inputs[i]->id]--;
  for (int i = 0; i < node->output_count; i++) {
    const weft_value *output = node->outputs[i];
    self->pending_consumers[output->id] = output->consumer_count;
    for (int r = 0; r < output->consumer_count; r++)
      self->pending_inputs[output->consumers[r]->position]--;
  }
}

static const weft_node *get_chain_end(const weft_node *node) {
  while (weft_get_stream_consumer(node)) node = weft_get_stream_consumer(node);
  return node;
}

// Schedules the whole streamed chain that contains `node`, if it is ready and frees memory.
static void try_schedule_early(scheduler *self, weft_node *node) {
  if (self->is_scheduled[node->position]) return;
  while (node->inputs[0]->layout.streamed) node = node->inputs[0]->node;
  const weft_node *last = get_chain_end(node);
  for (const weft_node *chain_node = node; chain_node;
       chain_node = weft_get_stream_consumer(chain_node))
    if (self->pending_inputs[chain_node->position] > (chain_node != node)) return;
  if (!is_memory_reducing(self, last) || !weft_can_run_update(last, self->is_scheduled)) return;
  for (; node; node = weft_get_stream_consumer(node)) schedule_node(self, node);
}

static void try_schedule_consumers(scheduler *self, const weft_value *value) {
  for (int r = 0; r < value->consumer_count; r++) try_schedule_early(self, value->consumers[r]);
}

// A node can become eligible when its inputs are produced, or when it becomes the last pending
// consumer of one.
static void try_schedule_neighbours(scheduler *self, const weft_node *node) {
  for (int i = 0; i < node->input_count; i++)
    if (self->pending_consumers[node->inputs[i]->id] == 1)
      try_schedule_consumers(self, node->inputs[i]);
  for (int i = 0; i < node->output_count; i++) try_schedule_consumers(self, node->outputs[i]);
}

static bool run_schedule_pass(weft_graph *graph) {
  int count = graph->node_count;
  scheduler self = {graph, weft_allocate(graph, count, sizeof(weft_node *)),
                    .is_scheduled = weft_allocate(graph, count, sizeof(bool)),
                    .pending_inputs = weft_allocate(graph, count, sizeof(int)),
                    .pending_consumers = weft_allocate(graph, graph->value_count, sizeof(int))};
  for (int i = 0; i < count; i++) self.pending_inputs[i] = graph->nodes[i]->input_count;
  for (int i = 0; i < count; i++)
    if (graph->nodes[i]->is_constant || !graph->nodes[i]->op) schedule_node(&self, graph->nodes[i]);
  // An update that precedes a consumer of its variable is deferred to the second iteration.
  for (int visit = 0, processed_count = self.scheduled_count; visit < 2 * count; visit++) {
    int i = visit % count;
    bool is_ready = !self.pending_inputs[i] &&
                    weft_can_run_update(get_chain_end(graph->nodes[i]), self.is_scheduled);
    if (!self.is_scheduled[i] && (is_ready || visit >= count))
      schedule_node(&self, graph->nodes[i]);
    if (weft_get_stream_consumer(graph->nodes[i])) continue;
    while (processed_count < self.scheduled_count)
      try_schedule_neighbours(&self, self.order[processed_count++]);
  }
  for (int i = 0; i < count; i++) graph->nodes[i] = self.order[i];
  return true;
}

const weft_pass schedule_pass = {"schedule", WEFT_STAGE_CONVERTED, WEFT_STAGE_SCHEDULED,
                                 run_schedule_pass,
                                 "orders the steps so that memory is freed early"};
