// The training API, for graphs with a `train` section. Load the model with weft_model_options.train
// set. Each session run is then one training step, whose output is "loss". A step with a non-finite
// loss fails and changes no state. Use such a model from one thread at a time.
#ifndef WEFT_TRAIN_H
#define WEFT_TRAIN_H

#include "weft.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_train_options {
  bool only_if_possible;    // load for inference if the graph has no `train` section
  bool from_init;           // initialize all variables from `init`, not from the weights file
  const char *const *init;  // or only the variables named here
  size_t init_count;
  const char *resume;   // checkpoint to load the variables and optimizer state from
  int64_t total_steps;  // the schedule's decay length, unless the graph sets it
  // For data-parallel training: replaces `values` with their sums over all ranks, and returns false
  // on failure. Called once per step, possibly on a thread other than the caller's.
  bool (*reduce)(void *context, float *values, size_t count);
  void *reduce_context;
} weft_train_options;

// Creates a session that evaluates the current variables without updating them. Its outputs are
// "loss" and, for a cross-entropy loss, the classes "predicted" and "labels". The caller destroys
// it with weft_session_destroy. Returns WEFT_INVALID if the model was not loaded for training.
WEFT_API weft_status weft_session_create_validation(weft_model *model, weft_session **out_session);
// Gets variable `name`. The model owns the data, which each step updates. "train/steps" is the step
// count. Returns WEFT_INVALID for an unknown name.
WEFT_API weft_status weft_model_variable(const weft_model *model, const char *name,
                                         weft_tensor *out_tensor);
// Gets a JSON object of everything that determines the training result: the `train` section's
// settings, and hashes of the graph, of the constants and initial variables in the weights file,
// and of the input tensors in `data`, which is read in full. Store it with a checkpoint, and
// compare it before resuming. The model owns *out_json until it is destroyed. A read error returns
// WEFT_IO.
WEFT_API weft_status weft_model_describe_training(weft_model *model, const weft_file *data,
                                                  const char **out_json);
// Writes a checkpoint, which is also a valid weights file, plus the caller's `extras`. Returns
// WEFT_IO on a write error.
WEFT_API weft_status weft_model_save(weft_model *model, const char *path, const weft_tensor *extras,
                                     size_t extra_count);

#ifdef __cplusplus
}
#endif
#endif
