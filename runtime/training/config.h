// The training configuration: a graph's `train` section, and the all-reduce callback.
#pragma once

#include "runtime/ir/graph.h"

typedef enum { OPTIMIZER_SGD, OPTIMIZER_MOMENTUM, OPTIMIZER_ADAM } optimizer_kind;
typedef enum { SCHEDULE_CONSTANT, SCHEDULE_LINEAR, SCHEDULE_COSINE, SCHEDULE_STEP } schedule_kind;

typedef struct training_config {
  optimizer_kind optimizer;
  schedule_kind schedule;
  double learning_rate, weight_decay, momentum, beta1, beta2, epsilon;
  double warmup_steps, decay_steps, decay_rate;
  bool (*reduce)(void *context, float *values, size_t count);  // nullptr for a single rank
  void *reduce_context;
} training_config;

// Indexed by optimizer_kind and schedule_kind. Each is null-terminated.
extern const char *const optimizer_names[], *const schedule_names[];

// Reads the `train` section into the graph's training_config, adds the loss output and a Gradients
// node to the graph, and writes the section into dumps.
extern const section_handler train_section;

// Returns the configuration, which `graph` owns. `graph` must have a `train` section.
static inline const training_config *get_training_config(const weft_graph *graph) {
  return graph->impl->training;
}
