// Inter-op parallelism: assigns independent branches to different pools, if the plan may use
// several and the estimated time is lower. List scheduling assigns each linear sequence of steps to
// the pool where it can start earliest.
//
//   a = Conv2D(x)                     pool 0: a, then s
//   b = Conv2D(y)               ->    pool 1: b
//   s = AddV2(a, b)
#include <math.h>

#include "passes/passes.h"
#include "runtime/support/machine.h"

// The latency of waking another pool, and the cross-socket bandwidth, which a whole team shares.
constexpr double POOL_WAKEUP_CYCLES = 30e-6 * CYCLES_PER_SECOND;
constexpr double REMOTE_BYTES_PER_CYCLE = 8.0;
// Several pools are used only if the makespan is at most this fraction of the serial time.
constexpr double MAX_MAKESPAN_RATIO = 0.8;

// Returns the time at which all inputs of the step that starts with `head` are available in `pool`.
static double get_ready_time(const weft_node *head, int pool, const double *finish_times) {
  double ready_time = 0;
  for (const weft_node *node = head; node; node = weft_get_stream_consumer(node)) {
    for (int i = 0; i < node->input_count; i++) {
      const weft_node *producer = node->inputs[i]->node;
      if (producer->step < 0 || producer->step == head->step) continue;
      double transfer_cycles = POOL_WAKEUP_CYCLES + (double)weft_get_value_bytes(node->inputs[i]) /
                                                        REMOTE_BYTES_PER_CYCLE;
      ready_time = fmax(ready_time, finish_times[producer->step] +
                                        (producer->pool == pool ? 0 : transfer_cycles));
    }
  }
  return ready_time;
}

// Returns the sole consumer of `node` if its step depends on no other step; otherwise nullptr.
static weft_node *get_next_in_sequence(const weft_node *node) {
  weft_node *next = node->output_count == 1 ? weft_sole_reader(node->outputs[0]) : nullptr;
  if (weft_get_stream_consumer(node)) return weft_get_stream_consumer(node);
  for (const weft_node *chain_node = next; chain_node;
       chain_node = weft_get_stream_consumer(chain_node)) {
    for (int i = 0; i < chain_node->input_count; i++) {
      const weft_node *producer = chain_node->inputs[i]->node;
      if (producer->step >= 0 && producer != node && producer->step != chain_node->step)
        return nullptr;
    }
  }
  return next;
}

static bool run_place_pass(weft_graph *graph) {
  if (graph->pool_count < 2) return true;
  double *finish_times = weft_allocate(graph, graph->step_count, sizeof *finish_times);
  bool *is_assigned = weft_allocate(graph, graph->node_count, sizeof *is_assigned);
  double *idle_times = weft_allocate(graph, graph->pool_count, sizeof *idle_times),
         serial_cycles = 0, makespan = 0;
  for (int pool = 1; pool < graph->pool_count; pool++) idle_times[pool] = POOL_WAKEUP_CYCLES;
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *head = graph->nodes[i];
    if (head->step < 0 || is_assigned[i]) continue;
    int best_pool = head->inputs[0]->node->pool;  // a view must stay in its input's pool
    double start_time = fmax(idle_times[best_pool], get_ready_time(head, best_pool, finish_times));
    for (int pool = 0; pool < graph->pool_count && !head->choice->is_view; pool++) {
      double pool_start_time = fmax(idle_times[pool], get_ready_time(head, pool, finish_times));
      if (pool_start_time < start_time) best_pool = pool;
      start_time = fmin(start_time, pool_start_time);
    }
    idle_times[best_pool] = start_time;
    for (weft_node *node = head; node; node = get_next_in_sequence(node)) {
      node->pool = best_pool;
      is_assigned[node->position] = true;
      finish_times[node->step] = idle_times[best_pool] += node->choice->cycles;
      serial_cycles += node->choice->cycles;
    }
    makespan = fmax(makespan, idle_times[best_pool]);
  }
  for (int i = 0; makespan > MAX_MAKESPAN_RATIO * serial_cycles && i < graph->node_count; i++)
    graph->nodes[i]->pool = 0;
  return true;
}

const weft_pass place_pass = {"place", WEFT_STAGE_SCHEDULED, WEFT_STAGE_SCHEDULED, run_place_pass,
                              "assigns independent branches to different pools"};
