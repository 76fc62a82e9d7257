// SparseSoftmaxCrossEntropyWithLogits. For logits [batch, classes] and labels [batch], output 0
// is -log(softmax(logits)[label]) per row, and output 1 is its gradient with respect to the logits.
#include "ops/common/op.h"
#include "ops/kernels/reduction/reduce.h"
#include "ops/reduction/argmax.h"

static int count_loss_outputs(const weft_node *) { return 2; }

static bool infer_cross_entropy(weft_node *node) {
  const weft_shape *logits = &node->inputs[0]->shape;
  if (!expect_rank(node, node->inputs[0], 2)) return false;
  if (logits->dims[1] == 0)
    return weft_node_fail(
        node, "%s expects the logits '%s' to have at least one class, got shape %s", node->op->name,
        weft_get_value_name(node->inputs[0]), FORMAT_SHAPE(node->inputs[0]));
  node->outputs[0]->shape = (weft_shape){1, {logits->dims[0]}};
  node->outputs[1]->shape = *logits;
  return expect_shape(node, node->inputs[1], &node->outputs[0]->shape);
}

static weft_value *emit_cross_entropy_gradient(weft_node *node, int input,
                                               weft_value *const *gradients) {
  if (gradients[1]) {
    weft_node_fail(node, "output 1 of %s has no derivative", node->op->name);
    throw_error();
  }
  weft_shape column = {2, {node->inputs[input]->shape.dims[0], 1}};
  return WEFT_EMIT(node, "Mul", node->outputs[1], add_reshape(node, gradients[0], &column));
}

static bool run_cross_entropy(const weft_node *node, const frame *buffers, thread_context thread) {
  int64_t class_count = node->inputs[0]->shape.dims[1];
  range share = get_thread_share(thread, node->inputs[0]->shape.dims[0]);
  for (int64_t row = share.begin; row < share.end; row++) {
    const float *logits = (const float *)get_input_data(buffers, node, 0) + row * class_count;
    float *probabilities = (float *)get_output_data(buffers, node, 1) + row * class_count;
    int64_t label = load_integer(get_input_data(buffers, node, 1), node->inputs[1]->dtype, row);
    if (label < 0 || label >= class_count) {
      // A NaN loss makes a training step skip its update.
      ((float *)get_output_data(buffers, node, 0))[row] = NAN;
      return weft_node_fail(node,
                            "labels[%" PRId64 "] = %" PRId64 " is out of range [0, %" PRId64 ")",
                            row, label, class_count);
    }
    KERNELS(reduce_kernel_table, node)
        ->compute_softmax(logits, probabilities, 1, class_count, (thread_context){0, 1});
    // Avoid log(probabilities[label]): that probability may have underflowed, and the largest one
    // may have rounded to 1.
    int64_t max_index = find_argmax(logits, class_count);
    double other_sum = 0;
    for (int64_t i = 0; i < class_count; i++) other_sum += i == max_index ? 0 : probabilities[i];
    ((float *)get_output_data(buffers, node, 0))[row] =
        (float)(logits[max_index] - logits[label] + log1p(other_sum / probabilities[max_index]));
    probabilities[label] = label == max_index && !isnan(probabilities[max_index])
                               ? (float)-other_sum
                               : probabilities[label] - 1;
  }
  return true;
}

const weft_op loss_ops[] = {
    {"SparseSoftmaxCrossEntropyWithLogits", "fi", SCAN(run_cross_entropy),
     .role = WEFT_ROLE_CLASS_LOSS, .count_outputs = count_loss_outputs,
     .infer = infer_cross_entropy, .gradient = emit_cross_entropy_gradient},
    {0},
};
