// Loads an image, or a directory of images, into a graph input, one batch at a time.
#pragma once

#include "tools/cli/cli.h"
#include "tools/cli/image/image.h"

typedef struct image_loader {
  char **paths;  // sorted bytewise
  int64_t count;
  int64_t batch_start;  // the index in `paths` of the first image in `tensor`
  int64_t batch_size;   // dimension 0 of `tensor`; the last batch may have fewer images
  image_format format;
  weft_tensor tensor;
  int thread_count;
} image_loader;

// Whether `path` is a directory, or a file with an image extension or signature.
bool is_image_source(const char *path);
// Lists the images at `path`, derives their tensor format from model input number `input`, and
// loads the first batch. `self` must be zeroed. Call image_loader_close even after a failure.
bool image_loader_open(image_loader *self, const job *owner, size_t input, const char *path);
// Decodes and preprocesses the batch at `batch_start` into `tensor`. Fails on an unreadable image.
bool image_loader_load_batch(image_loader *self);
void image_loader_close(image_loader *self);

// Returns the number of images in the current batch.
static inline int64_t image_loader_count_loaded(const image_loader *self) {
  return self->count - self->batch_start < self->batch_size ? self->count - self->batch_start
                                                            : self->batch_size;
}
