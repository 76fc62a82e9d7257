// An execution plan says how a model runs for one set of symbolic dimension sizes: on which pools,
// and with which compiled graphs. A model's sessions share its cache of recent plans.
#pragma once

#include "runtime/executor/program.h"

typedef enum {
  EXEC_ON_CALLER,      // on the calling thread: the work is too small to dispatch to a pool
  EXEC_SINGLE_POOL,    // on the least loaded pool
  EXEC_DATA_PARALLEL,  // each pool runs a range of the batch
  EXEC_INTER_OP,       // inter-op parallel: each pool runs a subset of the steps
} execution_kind;

// A compiled graph and its program, each created on first use. Used by one thread at a time.
typedef struct plan_instance {
  struct plan_instance *next;
  weft_graph *graph;
  program *program;
  char *private_arena;       // for EXEC_ON_CALLER
  bool was_build_attempted;  // if set without a `program`, `graph` is only partially prepared
} plan_instance;

typedef struct execution_plan {
  // These three are protected by the model's lock.
  struct execution_plan *next;
  int reference_count;
  plan_instance *free_instances;  // for EXEC_ON_CALLER

  plan_instance *pool_instances;  // one per pool of the runtime

  // Immutable after creation.
  arena memory;
  weft_model *model;
  weft_mode mode;
  const symbolic_dim *dims;
  int dim_count;
  execution_kind kind;
  int partition_count;        // the number of pools that one request occupies
  int batch_dim_index;        // in `dims`; valid with data parallelism or micro-batches
  int64_t *first_sample;      // of each partition, followed by the batch size
  int64_t micro_batch_count;  // of partition 0; no other partition has more
  weft_tensor *outputs;       // of the whole request, without data
  int output_count;
  weft_memory memory_usage;
  const char *largest_node_location;  // "file:line: node 'name'", for error messages
  weft_shape largest_shape;
} execution_plan;

// Returns a reference to the cached plan for `mode` and `dims`, and creates the plan on a cache
// miss. Returns nullptr on error. Release the reference with execution_plan_release.
execution_plan *execution_plan_acquire(weft_model *model, weft_mode mode, const symbolic_dim *dims,
                                       int dim_count);
// Releases one reference, and returns `caller_instance`, which may be nullptr, to the free list.
void execution_plan_release(execution_plan *self, plan_instance *caller_instance);
// Returns an instance for the calling session's exclusive use, or nullptr if allocation fails.
plan_instance *execution_plan_acquire_instance(execution_plan *self);
// Destroys the unreferenced plans, except among the `keep_count` most recently used. Requires the
// model's lock.
void evict_execution_plans(weft_model *model, int keep_count);

// Returns the number of micro-batches that `partition` runs; at least 1.
int64_t execution_plan_count_micro_batches(const execution_plan *self, int partition);
// Returns the index in the request of the first sample of `micro_batch`. If the last micro-batch is
// smaller than the compiled size, it is padded with the preceding samples, which are recomputed: a
// graph compiled for its own size could need a second packed copy of the weights.
int64_t execution_plan_get_first_sample(const execution_plan *self, int partition,
                                        int64_t micro_batch);

// Compiles the graph for pool `pool_index`, and destroys the previous `*out_graph`. The caller
// destroys the new `*out_graph`, even after a failure.
bool execution_plan_compile(const execution_plan *self, int pool_index, weft_graph **out_graph);
// Creates the graph and the program of `instance`, if missing. Call it on the primary thread of
// pool `pool_index`.
bool execution_plan_build_instance(const execution_plan *self, int pool_index,
                                   plan_instance *instance);
// If the thread's error is WEFT_NO_MEMORY, adds the largest tensor's node and shape to its message.
// Always returns false.
bool execution_plan_annotate_error(const execution_plan *self);
// Returns text such as "dimension 'batch' is split over 2 pools, as 8 + 8", owned by `memory`.
const char *execution_plan_describe(const execution_plan *self, arena *memory);

// Returns whether a graph treats axis 0 of all its tensors as independent samples. `full` and
// `split` are that graph with shapes inferred for the batch sizes `full_batch` and `split_batch`.
bool has_independent_samples(const weft_graph *full, int64_t full_batch, const weft_graph *split,
                             int64_t split_batch);
