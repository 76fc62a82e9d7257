// The state of a model that was loaded for training.
#pragma once

#include "runtime/executor/model.h"
#include "runtime/training/config.h"
#include "runtime/training/variables.h"

// Allocated in the model's arena.
typedef struct trainer {
  weft_train_options options;
  weft_file *checkpoint;  // to resume from, or nullptr
  variable_set variables;
} trainer;

// The callbacks through which the executor uses the training layer.
extern const training_layer training_hooks;
