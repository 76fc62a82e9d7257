// Decides whether a batch can be split. To mix samples, most ops must reduce, move or broadcast the
// batch axis, which shows in the shapes of the same graph at two batch sizes. An op that can mix
// samples without changing the shape must declare its `axis`.
#include <string.h>

#include "runtime/executor/execution_plan.h"

static bool is_same_shape_except_batch(const weft_value *a, int64_t a_batch, const weft_value *b,
                                       int64_t b_batch) {
  weft_shape rebatched = a->shape;
  rebatched.dims[0] = b_batch;
  return a->shape.rank > 0 && a->shape.dims[0] == a_batch && shape_equal(&rebatched, &b->shape);
}

// Constants must be equal, except that a shape operand (Reshape) may start with the batch size.
static bool is_equivalent_constant(const weft_value *a, int64_t a_batch, const weft_value *b,
                                   int64_t b_batch) {
  if (!shape_equal(&a->shape, &b->shape) || a->dtype != b->dtype ||
      !a->constant_data != !b->constant_data)
    return false;
  if (!a->constant_data || memcmp(a->constant_data, b->constant_data, weft_get_value_bytes(a)) == 0)
    return true;
  size_t element_bytes = weft_dtype_size(a->dtype);
  bool is_shape_operand = dtype_has_class(a->dtype, INTEGER_CLASSES) && !a->fetches &&
                          weft_get_constant_int(a, 0) == a_batch &&
                          weft_get_constant_int(b, 0) == b_batch &&
                          memcmp((const char *)a->constant_data + element_bytes,
                                 (const char *)b->constant_data + element_bytes,
                                 weft_get_value_bytes(a) - element_bytes) == 0;
  for (int r = 0; is_shape_operand && r < a->consumer_count; r++) {
    const weft_node *consumer = a->consumers[r];
    for (int i = 0; i < consumer->input_count; i++)
      if (consumer->inputs[i] == a)
        is_shape_operand &= !consumer->is_constant && node_is_shape_input(consumer, i);
  }
  return is_shape_operand;
}

static bool is_equivalent_node(const weft_node *a, int64_t a_batch, const weft_node *b,
                               int64_t b_batch) {
  if (a->op != b->op || a->is_constant != b->is_constant || a->output_count != b->output_count)
    return false;
  if (a->op && !a->is_constant && a->op->axis && a->op->axis(a) == 0) return false;
  // At rank 1, the last axis, which Softmax normalizes, is the batch axis.
  if (a->op && !a->is_constant && a->inputs[0]->shape.rank == 1 && a->outputs[0]->shape.rank == 1)
    return false;
  for (int k = 0; k < a->output_count; k++) {
    const weft_value *x = a->outputs[k], *y = b->outputs[k];
    if (a->is_constant ? x->fetches || !is_equivalent_constant(x, a_batch, y, b_batch)
                       : !is_same_shape_except_batch(x, a_batch, y, b_batch))
      return false;
  }
  return true;
}

bool has_independent_samples(const weft_graph *full, int64_t full_batch, const weft_graph *split,
                             int64_t split_batch) {
  if (full->node_count != split->node_count) return false;
  for (int i = 0; i < full->node_count; i++)
    if (!is_equivalent_node(full->nodes[i], full_batch, split->nodes[i], split_batch)) return false;
  return true;
}
