// Runs a list of steps on the team of the calling primary thread.
#pragma once

#include "runtime/ir/kernel.h"
#include "runtime/threading/event_counter.h"
#include "runtime/weft_inspect.h"

typedef struct {
  const weft_node *node;
  frame frame;
} step;

// Each member may be nullptr.
typedef struct {
  const atomic_bool *cancelled;
  weft_step_profile *profile;  // receives the times of each step
  // For inter-op parallel plans, one counter per pool. A value of n means that the pool has
  // completed its steps before step n, unless `*failed` is set.
  event_counter *step_counters;
  const atomic_bool *failed;  // set when any pool fails
} run_options;

// Calls the `prepare` function of the kernel chosen for `node`, if any, and returns its result.
bool prepare_kernel(weft_node *node);
// Runs `steps` in order. Stops after a step that fails or is cancelled, sets the thread's error and
// returns false.
bool run_steps(const step *steps, int step_count, const run_options *options);
