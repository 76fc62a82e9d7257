// The kernel interface, through which the executor runs a node's selected candidate.
#pragma once

#include "runtime/ir/graph.h"
#include "runtime/support/thread_context.h"

// The buffers of one kernel invocation.
typedef struct {
  void *const *addresses;  // by value id
  void *scratch;
} frame;

struct weft_kernel {
  // Optional. Checks that `candidate` is supported, and fills in the members that are too slow to
  // compute in `offer`. Like `prepare` and `run`, returns false after recording an error.
  bool (*confirm)(weft_node *node, weft_candidate *candidate);
  // Optional. Runs once, on the pool, after all the passes.
  bool (*prepare)(weft_node *node);
  // Runs on every thread of the team, and must not allocate. nullptr for a view, or for a node that
  // an earlier node of its streamed chain computes.
  bool (*run)(const weft_node *node, const frame *buffers, thread_context self);
  bool creates_own_team;  // if set, only the primary thread calls `run`
  // Optional, for a kernel that packs a matrix. Packs `rows` of input 0 from `source` into
  // `packed`, on the calling thread. `rows.begin` is a multiple of 64. The call for row 0 comes
  // first, and the others may be concurrent.
  void (*pack_rows)(const weft_node *node, const float *source, range rows, float *packed);
};

// A kernel without callbacks, for nodes that compute nothing.
extern const weft_kernel noop_kernel;

static inline void *get_input_data(const frame *buffers, const weft_node *node, int index) {
  return buffers->addresses[node->inputs[index]->id];
}

static inline void *get_output_data(const frame *buffers, const weft_node *node, int index) {
  return buffers->addresses[node->outputs[index]->id];
}

// Constant-folds `node`, all of whose inputs have constant_data: runs its first candidate and sets
// the outputs' constant_data, in the graph's arena. Returns false after recording an error.
bool node_evaluate(weft_node *node);
