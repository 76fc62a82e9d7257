// Reference implementations of LRN, batch and layer normalization, Softmax and cross entropy.
#include "tests/reference/graph/op.h"

static int64_t get_row_length(const reference_tensor *x) {
  return x->shape.dims[x->shape.rank - 1];
}

// ---- LRN ----

static void evaluate_lrn(op_call *self) {
  reference_tensor *x = self->inputs[0], *y = create_output(self, 0, x->shape);
  int64_t radius = (int64_t)get_number_attr(self, "depth_radius", 5), length = get_row_length(x);
  double bias = get_number_attr(self, "bias", 1), alpha = get_number_attr(self, "alpha", 1);
  double beta = get_number_attr(self, "beta", 0.5);
  for (int64_t i = 0; i < x->count; i++) {
    int64_t row = i - i % length;
    int64_t first = max64(row, i - radius), last = min64(row + length - 1, i + radius);
    double norm = bias;
    for (int64_t k = first; k <= last; k++) norm += alpha * x->values[k] * x->values[k];
    add_term(y, i, x, i, pow(norm, -beta));
    for (int64_t k = first; k <= last; k++)
      backpropagate(y, i, x, k, -2 * alpha * beta * x->values[k] * y->values[i] / norm);
  }
}

static void evaluate_lrn_gradient(op_call *self) {
  differentiate_op(self, evaluate_lrn, (reference_tensor *[]){self->inputs[1], nullptr},
                   self->inputs[0]);
}

// ---- Batch norm ----

enum { X, SCALE, OFFSET, MEAN, VARIANCE };

// The elements of one channel.
typedef struct {
  int64_t index, count, run_length, channels;
  double mean, variance;
} channel_view;

static int64_t get_element_index(const channel_view *c, int64_t k) {
  return (k / c->run_length * c->channels + c->index) * c->run_length + k % c->run_length;
}

static void compute_statistics(channel_view *c, const reference_tensor *x) {
  for (int64_t k = 0; k < c->count; k++)
    c->mean += x->values[get_element_index(c, k)] / (double)c->count;
  for (int64_t k = 0; k < c->count; k++)
    c->variance += pow(x->values[get_element_index(c, k)] - c->mean, 2) / (double)c->count;
}

// Adds to the gradients of the mean and variance, which are outputs 3 and 4.
static void normalize_channel(op_call *self, const channel_view *c) {
  reference_tensor *const *in = self->inputs, *y = self->outputs[0];
  double stddev = sqrt(c->variance + get_number_attr(self, "epsilon", 1e-4));
  double scale = in[SCALE]->values[c->index];
  for (int64_t k = 0; k < c->count; k++) {
    int64_t i = get_element_index(c, k);
    double standardized = (in[X]->values[i] - c->mean) / stddev;
    add_term(y, i, in[SCALE], c->index, standardized);
    add_term(y, i, in[OFFSET], c->index, 1);
    backpropagate(y, i, in[X], i, scale / stddev);
    backpropagate(y, i, self->outputs[MEAN], c->index, -scale / stddev);
    backpropagate(y, i, self->outputs[VARIANCE], c->index,
                  -0.5 * scale * standardized / (stddev * stddev));
  }
}

static void train_channel(op_call *self, channel_view *c) {
  reference_tensor *const *in = self->inputs, *const *out = self->outputs;
  double count = (double)c->count, factor = get_number_attr(self, "exponential_avg_factor", 1);
  compute_statistics(c, in[X]);
  normalize_channel(self, c);
  out[1]->values[c->index] = factor * c->mean;
  out[2]->values[c->index] = factor * c->variance * count / fmax(count - 1, 1);
  for (int k = 1; k <= 2 && factor != 1; k++)
    add_term(out[k], c->index, in[OFFSET + k], c->index, 1 - factor);
  for (int64_t k = 0; k < c->count; k++) {
    int64_t i = get_element_index(c, k);
    backpropagate(out[MEAN], c->index, in[X], i, 1 / count);
    backpropagate(out[VARIANCE], c->index, in[X], i, 2 * (in[X]->values[i] - c->mean) / count);
  }
}

static void infer_channel(op_call *self, channel_view *c) {
  reference_tensor *const *in = self->inputs;
  c->mean = in[MEAN]->values[c->index];
  c->variance = in[VARIANCE]->values[c->index];
  normalize_channel(self, c);
  for (int k = 1; k <= VARIANCE; k++)
    add_term(self->outputs[k], c->index, in[k % 2 ? MEAN : VARIANCE], c->index, 1);
}

static void evaluate_batch_norm(op_call *self) {
  const reference_tensor *x = self->inputs[X], *scale = self->inputs[SCALE];
  bool is_backward = create_output(self, 0, x->shape)->gradient;
  for (int k = 1; k <= VARIANCE + 1; k++) create_output(self, k, scale->shape);
  for (int k = MEAN; is_backward && k <= VARIANCE; k++)
    self->outputs[k]->gradient = reference_create_tensor(self->memory, scale->shape)->values;
  int64_t run_length = get_axis_stride(&x->shape, get_reference_channel_axis(self, x->shape.rank));
  for (int64_t index = 0; index < scale->count; index++) {
    channel_view c = {index, x->count / scale->count, run_length, scale->count};
    (has_attr_value(self, "is_training", "true") ? train_channel : infer_channel)(self, &c);
  }
}

// No gradient depends on the offset's value, so the scale is passed instead.
static void evaluate_batch_norm_gradient(op_call *self) {
  reference_tensor *const *in = self->inputs;
  differentiate_op(self, evaluate_batch_norm,
                   (reference_tensor *[]){in[1], in[2], in[2], in[3], in[4], nullptr}, in[0]);
}

// ---- Layer norm ----

static void normalize_pixel(op_call *self, int64_t first, int64_t stride) {
  reference_tensor *const *in = self->inputs, *y = self->outputs[0];
  const double *x = in[X]->values + first;
  int64_t length = in[SCALE]->count;
  double count = (double)length, mean = 0, variance = get_number_attr(self, "epsilon", 1e-5);
  for (int64_t c = 0; c < length; c++) mean += x[c * stride] / count;
  for (int64_t c = 0; c < length; c++) variance += pow(x[c * stride] - mean, 2) / count;
  for (int64_t c = 0, i = first; c < length; c++, i += stride) {
    add_term(y, i, in[SCALE], c, (x[c * stride] - mean) / sqrt(variance));
    add_term(y, i, in[OFFSET], c, 1);
    for (int64_t k = 0; y->gradient && k < length; k++) {
      double correction = (1 + (x[c * stride] - mean) * (x[k * stride] - mean) / variance) / count;
      backpropagate(y, i, in[X], first + k * stride,
                    ((c == k) - correction) * in[SCALE]->values[c] / sqrt(variance));
    }
  }
}

static void evaluate_layer_norm(op_call *self) {
  const reference_tensor *x = self->inputs[X];
  create_output(self, 0, x->shape);
  int64_t stride = get_axis_stride(&x->shape, get_reference_channel_axis(self, x->shape.rank));
  for (int64_t i = 0; i < x->count; i++)
    if (i / stride % self->inputs[SCALE]->count == 0) normalize_pixel(self, i, stride);
}

// ---- Softmax ----

static double compute_log_sum_exp(const double *row, int64_t length) {
  double maximum = -INFINITY, total = 0;
  for (int64_t k = 0; k < length; k++) maximum = fmax(maximum, row[k]);
  for (int64_t k = 0; k < length; k++) total += exp(row[k] - maximum);
  return maximum + log(total);
}

static void evaluate_log_softmax(op_call *self) {
  reference_tensor *x = self->inputs[0], *y = create_output(self, 0, x->shape);
  int axis = ((int)get_number_attr(self, "axis", -1) + x->shape.rank) % x->shape.rank;
  int64_t length = x->shape.dims[axis], stride = get_axis_stride(&x->shape, axis);
  double *axis_values = arena_allocate(self->memory, length, sizeof *axis_values);
  for (int64_t i = 0; i < x->count; i++) {
    int64_t first = i - i / stride % length * stride;
    for (int64_t k = 0; k < length; k++) axis_values[k] = x->values[first + k * stride];
    double total = compute_log_sum_exp(axis_values, length);
    y->values[i] = x->values[i] - total;
    for (int64_t k = 0; k < length; k++)
      backpropagate(y, i, x, first + k * stride,
                    (i == first + k * stride) - exp(axis_values[k] - total));
  }
}

static void evaluate_softmax(op_call *self) {
  reference_tensor *x = self->inputs[0], *y = create_output(self, 0, x->shape);
  for (int64_t row = 0, length = get_row_length(x); row < x->count; row += length) {
    double total = compute_log_sum_exp(x->values + row, length);
    for (int64_t i = row; i < row + length; i++) y->values[i] = exp(x->values[i] - total);
    for (int64_t i = row; y->gradient && i < row + length; i++)
      for (int64_t k = row; k < row + length; k++)
        backpropagate(y, i, x, k, y->values[i] * ((i == k) - y->values[k]));
  }
}

static void evaluate_cross_entropy(op_call *self) {
  reference_tensor *x = self->inputs[0], *labels = self->inputs[1];
  reference_tensor *losses = create_output(self, 0, labels->shape),
                   *gradients = create_output(self, 1, x->shape);
  for (int64_t row = 0, length = get_row_length(x); row < labels->count; row++) {
    int64_t first = row * length, label_index = first + (int64_t)labels->values[row];
    double total = compute_log_sum_exp(x->values + first, length);
    losses->values[row] = total - x->values[label_index];
    for (int64_t i = first; i < first + length; i++) {
      gradients->values[i] = exp(x->values[i] - total) - (i == label_index);
      backpropagate(losses, row, x, i, gradients->values[i]);
    }
  }
}

const reference_op reference_normalization_ops[] = {
    {"LRN", evaluate_lrn},
    {"LRNGrad", evaluate_lrn_gradient},
    {"FusedBatchNorm", evaluate_batch_norm},
    {"FusedBatchNormV3", evaluate_batch_norm},
    {"FusedBatchNormGrad", evaluate_batch_norm_gradient},
    {"FusedBatchNormGradV3", evaluate_batch_norm_gradient},
    {"LayerNorm", evaluate_layer_norm},
    {"Softmax", evaluate_softmax},
    {"LogSoftmax", evaluate_log_softmax},
    {"SparseSoftmaxCrossEntropyWithLogits", evaluate_cross_entropy},
    {0},
};
