// Runs steps in parallel regions, with a barrier after each step.
#include "runtime/executor/steps.h"

bool prepare_kernel(weft_node *node) {
  const weft_kernel *kernel = node->choice->kernel;
  return !kernel->prepare || kernel->prepare(node);
}

// Waits for the producers on other pools. Fails if a pool failed, as the inputs may be unwritten.
static bool wait_for_inputs(const weft_node *head, const run_options *options) {
  event_counter_signal(&options->step_counters[head->pool], head->step);
  for (const weft_node *node = head; node; node = weft_get_stream_consumer(node)) {
    for (int i = 0; i < node->input_count; i++) {
      const weft_node *producer = node->inputs[i]->node;
      if (producer->pool != head->pool)
        event_counter_wait(&options->step_counters[producer->pool], producer->step + 1);
    }
  }
  return !*options->failed || fail(WEFT_CANCELLED, "another pool has failed");
}

typedef struct {
  const step *steps;
  const run_options *options;
  int first;
  atomic_int end;  // lowered on failure; all threads see the change after the same barrier
  atomic_bool failed;
  error_record *error;
  bool has_missing_inputs;
} parallel_region;

static void abort_after_step(parallel_region *self, int index) {
  if (!atomic_exchange(&self->failed, true)) *self->error = *get_thread_error();
  self->end = index + 1;
}

static void run_parallel_region(void *context, thread_context thread) {
  parallel_region *self = context;
  const run_options *options = self->options;
  weft_step_profile *profile = thread.index == 0 ? options->profile : nullptr;
  for (int i = self->first; i < self->end; i++) {
    const weft_node *node = self->steps[i].node;
    const weft_kernel *kernel = node->choice->kernel;
    if (options->step_counters) {
      if (thread.index == 0 && (self->has_missing_inputs = !wait_for_inputs(node, options)))
        abort_after_step(self, i);
      wait_at_barrier(thread);
      if (self->has_missing_inputs) return;
    }
    if (profile) profile[i].start = get_monotonic_seconds();
    if ((kernel->run && !kernel->run(node, &self->steps[i].frame, thread)) ||
        (options->cancelled && *options->cancelled &&
         !fail(WEFT_CANCELLED, "the run was cancelled")))
      abort_after_step(self, i);
    wait_at_barrier(thread);
    if (profile) profile[i].seconds = get_monotonic_seconds() - profile[i].start;
  }
}

static bool has_own_parallel_region(const step *current) {
  return current->node->choice->kernel->creates_own_team;
}

// Consecutive steps on weft's kernels share a parallel region, as a barrier is cheaper than a fork.
bool run_steps(const step *steps, int step_count, const run_options *options) {
  for (int first = 0, end = 1; first < step_count; first = end++) {
    bool is_standalone = has_own_parallel_region(&steps[first]);
    while (!is_standalone && end < step_count && !has_own_parallel_region(&steps[end])) end++;
    error_record error;
    parallel_region region = {steps, options, first, end, false, &error};
    team_run(is_standalone ? 1 : steps[first].node->graph->machine->threads, run_parallel_region,
             &region);
    if (!region.failed) continue;
    *get_thread_error() = error;
    return false;
  }
  return true;
}
