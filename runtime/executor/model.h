// A model: a parsed graph file with its weights. Each compilation reads the graph from the parsed
// document again.
#pragma once

#include "runtime/executor/packed_weights_cache.h"
#include "runtime/formats/yaml_document.h"
#include "runtime/threading/thread_pool.h"
#include "runtime/weft_train.h"

enum { MAX_PASSES = 64 };

// The executor's callbacks into runtime/training, which is a layer on top of the executor.
typedef struct {
  const section_handler *section;
  // Sets the model's `trainer`, unless `options` allow a graph that has no `train` section.
  bool (*open)(weft_model *model, const weft_train_options *options);
  // Applies those options to a graph that was read for training or validation.
  bool (*configure_graph)(const weft_model *model, weft_graph *graph);
  // Initializes the graph's new variables, and sets `addresses[id]` for each of its variables.
  bool (*provide_variables)(const weft_model *model, weft_graph *graph, void **addresses);
} training_layer;

// The ops, passes and callbacks that the upper layers supply. `ops` and `passes` end in nullptr.
typedef struct {
  const weft_op *const *ops;
  const training_layer *training;
  const weft_pass *passes[MAX_PASSES + 1];
  bool is_user_pass[MAX_PASSES];  // false for a built-in pass
} compiler;

struct weft_model {
  arena memory;
  weft_runtime *runtime;
  compiler compiler;
  const char *path;
  const yaml *document;
  weft_layout_strategy strategy;
  const char *prefer_kernel;
  bool forbids_reference;
  const char **fetch;  // nullptr, or a list that ends in nullptr

  weft_file *weights;
  const char *weights_path;  // set even if opening failed; nullptr for weights in memory
  // The error from opening `weights`. Deferred until a value is needed, as compiling needs none.
  error_record *weights_error;
  bool uses_random_weights;

  struct trainer *trainer;  // nullptr unless the model was loaded for training

  weft_graph *source_graph;  // read and pruned, before any pass
  weft_node **inputs;  // in `source_graph`: the required inputs, then the overridable constants
  int input_count, required_input_count;
  const char **dim_names;  // of the symbolic dimensions
  int dim_name_count;
  packed_weights_cache *weights_caches;  // indexed by a pool's `weights_cache_index`

  pthread_mutex_t lock;          // protects `plans`
  struct execution_plan *plans;  // the most recently used first
  int plan_limit;
};

// Parses the graph file and opens its weights. The caller fills in `compiler.passes`, and destroys
// `*out_model` with weft_model_destroy. On failure, `*out_model` is unchanged.
bool model_create(weft_runtime *runtime, const char *path, const weft_model_options *options,
                  const weft_op *const *ops, const training_layer *training,
                  weft_model **out_model);
// Returns the size of dimension `name` that a dump was planned for, or else `default_size`.
int64_t model_get_planned_dim_size(const weft_model *model, const char *name, int64_t default_size);

typedef struct {
  weft_mode mode;
  const symbolic_dim *dims;
  int dim_count;
  weft_machine machine;
  int pool_count;
  weft_stage stop_stage;  // WEFT_STAGE_WRITTEN runs all passes
  weft_observer *observer;
  void *context;
} compile_options;

// Reads the graph and runs the passes. Call it under `call_protected`. The caller destroys
// `*out_graph`, even after a failure.
bool model_compile_graph(const weft_model *model, const compile_options *options,
                         weft_graph **out_graph);
