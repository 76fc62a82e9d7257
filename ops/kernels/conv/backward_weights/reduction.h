// The driver that all backward-weights algorithms share: splits the reduction into tasks, iterates
// over them, and writes the sums to the filter gradient. An algorithm supplies only the callbacks
// that accumulate one block of items into one filter block.
#pragma once

#include "ops/kernels/common/indirection.h"
#include "ops/kernels/conv/backward_weights/backward_weights.h"
#include "ops/kernels/gemm/microkernel.h"

// Returns the number of strips over all groups.
static inline int64_t count_strips(const reduction_plan *s) {
  return s->groups * divide_round_up(s->inputs, s->strip_height);
}
// Returns the number of panels in one group.
static inline int64_t count_output_panels(const reduction_plan *s) {
  return divide_round_up(s->outputs, s->panel_width);
}

// Returns a plan with only `groups`, `inputs` and `outputs` set. Narrow groups are merged to fill
// vectors and cache lines; the sums that pair channels of different groups are discarded.
#define create_grouped_reduction ISA_NAME(create_grouped_reduction)
reduction_plan create_grouped_reduction(const conv_problem *problem);

// Cycles per item for an input channel, an output channel and an (input, output) pair, and cycles
// per block of items for a pair.
typedef struct {
  double input, output, pair, block_pair;
} reduction_costs;

// On entry, `plan` has the fewest splits that the algorithm allows. Sets its splits for the thread
// count of `machine`, and returns the estimated cycles.
#define partition_reduction ISA_NAME(partition_reduction)
double partition_reduction(const conv_problem *problem, const weft_machine *machine,
                           reduction_costs costs, reduction_plan *plan);

// Returns the scratch size for a team of `threads` threads.
#define count_reduction_scratch_bytes ISA_NAME(count_reduction_scratch_bytes)
size_t count_reduction_scratch_bytes(const reduction_plan *plan, int threads);

static inline backward_weights_plan create_backward_weights_plan(const conv_problem *problem,
                                                                 const weft_machine *machine,
                                                                 const reduction_plan *plan,
                                                                 double cycles) {
  size_t bytes = count_reduction_scratch_bytes(plan, machine->threads);
  return (backward_weights_plan){
      {*problem, machine->threads, .cycles = cycles, .scratch_bytes = bytes}, *plan, *plan};
}

// Returns this thread's `thread_scratch_bytes`. These regions come first in the team's scratch.
static inline scratch_cursor get_algorithm_scratch(const reduction_plan *plan,
                                                   const backward_weights_operands *operands,
                                                   thread_context self) {
  return (scratch_cursor){(char *)operands->scratch + self.index * plan->thread_scratch_bytes};
}

// One step of a task: one strip and one block of items, with all the task's output channels
// (`columns`). Channel indices run over all groups.
typedef struct {
  range items, inputs, columns;
  bool is_first, is_last;  // among the task's blocks; `sums` is uninitialized if `is_first`
  bool has_new_gradient;   // `items` or `columns` differ from the previous step's
  int64_t task, index, step_count;
  float *sums;
} reduction_step;

typedef struct reduction_context {
  const conv_problem *problem;
  const backward_weights_operands *operands;
  const reduction_plan *plan;
  void *state;  // the first argument of each callback
  // Prepares the operands of `step`. `next` is for prefetching, and has no items after the last
  // step.
  void (*begin_strip)(void *state, const reduction_step *step, const reduction_step *next);
  // Adds the items of `step` to `sums`, the filter block of the panel `columns`. Overwrites `sums`
  // if `step->is_first`.
  void (*accumulate_filter_block)(void *state, const reduction_step *step,
                                  const reduction_step *next, range columns, float *sums);
  // Returns the row of (`input`, `tap`) in a strip of `inputs` channels. If nullptr, the row is
  // `tap * inputs + input`.
  int64_t (*get_weight_row)(const void *state, int64_t inputs, int64_t input, int64_t tap);
  // Called on each complete filter block, with `rows` filled for `inputs`. May be nullptr.
  void (*inspect_filter_block)(void *state, range inputs, range columns, const float *sums);
  int64_t *rows, cached_input_count;  // [input][tap]; write_filter_block's cache of get_weight_row
} reduction_context;

// Runs all tasks, and writes the filter and bias gradients. Every thread of the team must call this
// function.
#define run_reduction ISA_NAME(run_reduction)
void run_reduction(reduction_context *reduction, thread_context self);

// Copies the complete filter block `sums`, for the channels `inputs` by `columns`, to the filter
// gradient.
#define write_filter_block ISA_NAME(write_filter_block)
void write_filter_block(reduction_context *reduction, range inputs, range columns,
                        const float *sums);
