// The run settings that a checkpoint records, and the checks before resuming or replacing one.
#pragma once

#include <jansson.h>

#include "tools/cli/cli.h"

// Together with the step count, these determine the next batch of samples.
typedef struct {
  int64_t sample_count, batch_size, seed;  // the seed is -1 for no shuffling
  int64_t total_steps;
} run_settings;

typedef struct {
  run_settings run;
  json_t *settings;    // other settings that a resumed run must match; the caller releases them
  bool is_resuming;    // --save holds a run that this one continues
  bool replaces_link;  // --save is a symbolic link that the first save replaces
} checkpoint;

// Requires `self->run`, and fills in the other fields. Fails unless the file at --save is absent,
// is a checkpoint of the same run, or may be replaced under --restart or --overwrite.
bool checkpoint_inspect(checkpoint *self, const job *owner, const weft_file *data);
// Writes the model's training state, `self->run` and `self->settings` to --save.
bool checkpoint_save(checkpoint *self, const job *owner);
