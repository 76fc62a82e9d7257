// Records every tensor of one run, and compares another run's tensors with them.
#pragma once

#include "tools/cli/commands/commands.h"

typedef struct {
  json_t *index_by_key;  // maps a tensor's key to its index in `records`
  struct tensor_record *records;
  size_t count;
  double tolerance, gradient_tolerance;
} tensor_recording;

typedef struct {
  size_t compared_count;
  double max_error, max_gradient_error;  // relative, like the tolerances
  char *divergence;  // describes the first mismatch, or nullptr; the caller frees it
} comparison_result;

// Runs `session`, and copies each tensor into `self`, which must be zeroed but for its tolerances.
bool recording_capture(tensor_recording *self, weft_session *session);
// Runs `session`, and compares its tensors with the recorded ones. Returns false only if the run
// fails; a mismatch sets `out_result->divergence`.
bool recording_compare(const tensor_recording *self, weft_session *session,
                       comparison_result *out_result);
void recording_release(tensor_recording *self);
