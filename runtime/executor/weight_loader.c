// Loads a weight's values from the weights file, or from its initializer.
#include <stdatomic.h>

#include "runtime/executor/model.h"
#include "runtime/executor/steps.h"
#include "runtime/formats/tensor_file.h"

enum { MIN_PARALLEL_READ_BYTES = 64 << 10 };
// A slice of a matrix has whole blocks of rows, and at least this many bytes.
enum { SLICE_BLOCK_ROWS = 64, MIN_SLICE_BYTES = 256 << 10 };

typedef struct {
  const weft_file *file;
  const weft_value *weight;
  char *destination;
  // For packing in slices.
  const weft_node *packing_node;
  float *packed;
  atomic_bool failed;
  error_record error;  // of the first thread that failed
} read_job;

static bool read_elements(read_job *job, range elements, void *destination) {
  bool ok = weft_file_copy(job->file, job->weight->node->name, elements.begin,
                           elements.end - elements.begin, destination) == WEFT_OK;
  if (!ok && !atomic_exchange(&job->failed, true)) job->error = *get_thread_error();
  return ok;
}

static bool run_read_job(read_job *job, void (*run_share)(void *context, thread_context self)) {
  bool is_small = weft_get_value_bytes(job->weight) < MIN_PARALLEL_READ_BYTES;
  team_run(is_small ? 1 : job->weight->node->graph->machine->threads, run_share, job);
  if (job->failed) *get_thread_error() = job->error;
  return !job->failed;
}

static void read_thread_share(void *context, thread_context self) {
  read_job *job = context;
  range share = get_thread_share(self, weft_shape_count(&job->weight->shape));
  read_elements(job, share, job->destination + share.begin * weft_dtype_size(job->weight->dtype));
  wait_at_barrier(self);
}

bool load_weight(const weft_model *model, const weft_node *node, void **address) {
  weft_tensor stored;
  if (model->weights) {
    if (!file_describe_tensor(model->weights, node->name, &stored)) return false;
    if (!stored.data)
      return run_read_job(&(read_job){model->weights, node->outputs[0], *address},
                          read_thread_share);
    *address = (void *)stored.data;
  } else if (model->uses_random_weights) {
    initialize_weight(node, *address);
  } else if (model->weights_error) {
    weft_node_fail(node, "the weights file can't be read: %s", model->weights_error->message);
    get_thread_error()->status = model->weights_error->status;
    return false;
  } else {
    return weft_node_fail(node,
                          "no 'value' is given and no weights file is specified; use "
                          "--weights or --random-weights");
  }
  return true;
}

// ---- Packing a matrix in slices ----

static int64_t get_slice_row_count(const weft_value *matrix) {
  int64_t row_count = divide_round_up(MIN_SLICE_BYTES / sizeof(float), matrix->shape.dims[1]);
  return round_up(row_count, SLICE_BLOCK_ROWS);
}

size_t get_slice_buffer_bytes(const weft_value *matrix) {
  int64_t row_count = get_slice_row_count(matrix) * matrix->node->graph->machine->threads;
  return min64(row_count, matrix->shape.dims[0]) * matrix->shape.dims[1] * sizeof(float);
}

static void pack_slice(read_job *job, int64_t index, float *buffer) {
  const int64_t *dims = job->weight->shape.dims;
  int64_t row_count = get_slice_row_count(job->weight);
  range rows = {index * row_count, min64((index + 1) * row_count, dims[0])};
  if (read_elements(job, (range){rows.begin * dims[1], rows.end * dims[1]}, buffer))
    job->packing_node->choice->kernel->pack_rows(job->packing_node, buffer, rows, job->packed);
}

// Thread i takes slices i, i + thread count, ..., after the first slice has been packed.
static void pack_thread_share(void *context, thread_context self) {
  read_job *job = context;
  const int64_t *dims = job->weight->shape.dims;
  int64_t row_count = get_slice_row_count(job->weight);
  float *buffers = (float *)job->destination;
  if (self.index == 0) pack_slice(job, 0, buffers);
  wait_at_barrier(self);
  for (int64_t i = self.index ? self.index : self.count; i * row_count < dims[0] && !job->failed;
       i += self.count)
    pack_slice(job, i, buffers + self.index * row_count * dims[1]);
  wait_at_barrier(self);
}

bool pack_weight_in_slices(const weft_model *model, const weft_node *node, void *buffer,
                           void *out_packed) {
  return run_read_job(&(read_job){model->weights, node->inputs[0], buffer, node, out_packed},
                      pack_thread_share);
}
