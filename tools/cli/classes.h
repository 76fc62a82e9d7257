// Class labels, and the top-k report of `weft run --top`.
#pragma once

#include "tools/cli/cli.h"
#include "tools/cli/scores.h"

// A zeroed struct has no labels.
typedef struct {
  char **names;
  int64_t count;
  score_kind score_kind;  // of the tensor that print_classes ranks
} labels;

// Reads one name per line, or the `id2label` object of a Hugging Face config.json. Call
// labels_release even after a failure.
bool labels_read(labels *self, const char *path);
void labels_release(labels *self);

// Prints the --top classes of the first `sample_count` rows of `scores`, which must be float32
// [samples, classes]. Each row's heading is from `sample_names`, or its index if that is nullptr.
bool print_classes(const cli_options *options, const labels *names, const weft_tensor *scores,
                   int64_t sample_count, char *const *sample_names);
