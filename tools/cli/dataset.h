// A dataset: samples along axis 0 of a file's tensors, bound to a session one batch at a time.
#pragma once

#include "tools/cli/cli.h"

typedef struct {
  const char *path;
  weft_file *file;
  int64_t sample_count;
  int64_t *order;          // a permutation of the sample indices
  weft_tensor *inputs;     // one per model input, with a buffer for one batch
  const void **preloaded;  // for each input: all its samples, or nullptr if read on demand
  size_t input_count;
} dataset;

// Opens the tensors at `path` that are named after the inputs of `owner`'s model. Fails if one is
// missing or empty, or their sample counts differ. Call dataset_close even after a failure.
bool dataset_open(dataset *self, job *owner, const char *path, int64_t batch_size);
void dataset_close(dataset *self);
// Sets `order` as a function of only `seed` and `epoch`, so a resumed run reproduces it.
void dataset_shuffle(dataset *self, uint64_t seed, int64_t epoch);
// Binds the samples order[first] to order[first + count - 1] to `session`. `count` is at most the
// `batch_size` of dataset_open.
bool dataset_bind_batch(dataset *self, weft_session *session, int64_t first, int64_t count);
