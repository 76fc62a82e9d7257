// Reads, shuffles and batches the samples of a tensor file.
#include "tools/cli/dataset.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// System calls dominate the cost of reading a small sample, so a tensor within both limits is
// loaded whole.
enum { MAX_PRELOADED_SAMPLE_BYTES = 16 << 10, MAX_PRELOADED_TENSOR_BYTES = 64 << 20 };

static int64_t count_sample_elements(const weft_tensor *tensor) {
  weft_shape sample_shape = tensor->shape;
  sample_shape.dims[0] = 1;
  return weft_shape_count(&sample_shape);
}

// Leaves `*out_data` unchanged for a tensor that is to be read sample by sample.
static bool preload_if_small(weft_file *file, weft_tensor tensor, const void **out_data) {
  size_t sample_bytes = count_sample_elements(&tensor) * weft_dtype_size(tensor.dtype);
  if (sample_bytes > MAX_PRELOADED_SAMPLE_BYTES ||
      sample_bytes * tensor.shape.dims[0] > MAX_PRELOADED_TENSOR_BYTES)
    return true;
  if (!check_status(weft_file_read(file, tensor.name, &tensor))) return false;
  *out_data = tensor.data;
  return true;
}

bool dataset_open(dataset *self, job *owner, const char *path, int64_t batch_size) {
  *self = (dataset){path, .inputs = allocate_or_exit(owner->input_count, sizeof(weft_tensor)),
                    .preloaded = allocate_or_exit(owner->input_count, sizeof(void *))};
  if (!job_open_file(owner, path, &self->file)) return false;
  for (size_t i = 0; i < owner->input_count; i++) {
    weft_tensor *input = &self->inputs[i];
    if (!check_status(
            weft_file_describe(self->file, weft_model_input_name(owner->model, i), input)))
      return false;
    int64_t sample_count = input->shape.rank ? input->shape.dims[0] : 0;
    if (sample_count == 0)
      return print_diagnostic("%s: tensor '%s': expected at least 1 sample along axis 0, got 0",
                              path, input->name);
    if (i > 0 && sample_count != self->sample_count) {
      return print_diagnostic("%s: '%s' has %" PRId64 " samples, but '%s' has %" PRId64, path,
                              input->name, sample_count, self->inputs[0].name, self->sample_count);
    }
    self->sample_count = sample_count;
    if (!preload_if_small(self->file, *input, &self->preloaded[i])) return false;
    input->data = allocate_or_exit(
        (batch_size < sample_count ? batch_size : sample_count) * count_sample_elements(input),
        weft_dtype_size(input->dtype));
    self->input_count++;
  }
  self->order = allocate_or_exit(self->sample_count, sizeof *self->order);
  for (int64_t i = 0; i < self->sample_count; i++) self->order[i] = i;
  return true;
}

void dataset_close(dataset *self) {
  for (size_t i = 0; i < self->input_count; i++) free((void *)self->inputs[i].data);
  free(self->inputs);
  free(self->preloaded);
  free(self->order);
}

// SplitMix64.
static uint64_t generate_random(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

void dataset_shuffle(dataset *self, uint64_t seed, int64_t epoch) {
  uint64_t state = generate_random(&seed) + epoch;
  state = generate_random(&state);
  for (int64_t i = 0; i < self->sample_count; i++) {
    uint64_t swap_index = generate_random(&state) % (i + 1);
    self->order[i] = self->order[swap_index];
    self->order[swap_index] = i;
  }
}

bool dataset_bind_batch(dataset *self, weft_session *session, int64_t first, int64_t count) {
  for (weft_tensor *input = self->inputs; input < self->inputs + self->input_count; input++) {
    int64_t element_count = count_sample_elements(input);
    size_t sample_bytes = element_count * weft_dtype_size(input->dtype);
    const char *preloaded = self->preloaded[input - self->inputs];
    char *destination = (char *)input->data;
    for (int64_t i = 0; i < count; i++, destination += sample_bytes) {
      int64_t sample = self->order[first + i];
      if (preloaded)
        memcpy(destination, preloaded + sample * sample_bytes, sample_bytes);
      else if (!check_status(weft_file_copy(self->file, input->name, sample * element_count,
                                            element_count, destination)))
        return false;
    }
    input->shape.dims[0] = count;
    if (!check_status(weft_session_set_input(session, input))) return false;
  }
  return true;
}
