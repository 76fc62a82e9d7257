// Batch normalization and its gradient. Inference is lowered to Normalize, which computes (x -
// mean) * scale + offset per channel. Training is lowered to the ops of batch_norm_training.c.
#include "ops/elementwise/elementwise.h"
#include "ops/normalization/batch_norm_training.h"
#include "runtime/training/state.h"

enum { X, SCALE, OFFSET, MEAN, VARIANCE };
// The first inputs of the gradient ops. The next two are the mean and variance in inference, and
// opaque in training.
enum { OUTPUT_GRADIENT, GRADIENT_X, GRADIENT_SCALE };
enum { NOT_TRAINING, TRAINING, TRAINING_AUTO };

static int count_five_outputs(const weft_node *) { return 5; }
static int count_six_outputs(const weft_node *) { return 6; }

static bool is_training(const weft_node *node) {
  int64_t mode = get_int_attr(node, "is_training");
  return mode == TRAINING || (mode == TRAINING_AUTO && node->graph->mode == WEFT_TRAINING);
}

// Output 0 has the shape of input 0, and every other output has the shape [channels].
static bool infer_outputs(weft_node *node) {
  const weft_shape *shape = &node->inputs[0]->shape;
  if (!expect_min_rank(node, node->inputs[0], 2)) return false;
  for (int i = 1; i < node->output_count; i++)
    node->outputs[i]->shape = (weft_shape){1, {shape->dims[get_channel_axis(node, shape->rank)]}};
  return infer_like_input(node);
}

static bool infer_batch_norm(weft_node *node) {
  if (!infer_outputs(node)) return false;
  bool ignores_running_statistics =
      is_training(node) && get_float_attr(node, "exponential_avg_factor") == 1;
  for (int i = SCALE; i <= VARIANCE; i++) {
    if (i >= MEAN && ignores_running_statistics && count_elements(node->inputs[i]) == 0) continue;
    if (!expect_shape(node, node->inputs[i], &node->outputs[1]->shape)) return false;
  }
  return true;
}

static weft_value *emit_scale_over_stddev(weft_node *node, weft_value *scale) {
  weft_value *epsilon = weft_literal_float(node, get_float_attr(node, "epsilon"));
  weft_value *shifted_variance = WEFT_EMIT(node, "AddV2", node->inputs[VARIANCE], epsilon);
  return WEFT_EMIT(node, "RealDiv", scale, WEFT_EMIT(node, "Sqrt", shifted_variance));
}

static void lower_training(weft_node *node, weft_value **outputs) {
  weft_value *const *in = node->inputs;
  weft_value *running[2];
  for (int i = 0; i < 2; i++)
    running[i] =
        count_elements(in[MEAN + i]) ? in[MEAN + i] : add_filled_tensor(node, &in[SCALE]->shape, 0);
  weft_value *const *moments =
      WEFT_EMIT(node, "Moments", in[X], running[0], running[1])->node->outputs;
  outputs[0] = WEFT_EMIT(node, "NormalizeBatch", in[X], moments[0], in[SCALE], in[OFFSET]);
  for (int i = 1; i < node->output_count; i++) outputs[i] = moments[i < 3 ? i : 0];
}

static void lower_batch_norm(weft_node *node, weft_value **outputs) {
  weft_value *const *in = node->inputs;
  bool uses_batch_statistics = is_training(node) && count_elements(in[X]);
  if (uses_batch_statistics) {
    lower_training(node, outputs);
  } else if (is_training(node)) {
    outputs[0] = WEFT_EMIT(node, "Identity", in[X]);
    for (int i = 1; i < node->output_count; i++)
      outputs[i] = add_filled_tensor(node, &in[SCALE]->shape, NAN);
  } else {
    weft_value *scale = emit_scale_over_stddev(node, in[SCALE]);
    outputs[0] = WEFT_EMIT(node, "Normalize", in[X], in[MEAN], scale, in[OFFSET]);
    for (int i = 1; i < node->output_count; i++) outputs[i] = in[i % 2 ? MEAN : VARIANCE];
  }
  // Assign the running statistics explicitly, so that no gradient updates them. An empty batch
  // leaves them unchanged.
  for (int i = MEAN; i <= VARIANCE; i++)
    assign_variable(in[i],
                    uses_batch_statistics && count_elements(in[i]) ? outputs[1 + i - MEAN] : in[i]);
}

static bool has_statistics(const weft_node *node) {
  weft_shape statistics = {1, {BATCH_NORM_STATISTIC_COUNT * count_elements(node->outputs[1])}};
  return is_training(node) && shape_equal(&node->inputs[MEAN]->shape, &statistics);
}

static bool infer_batch_norm_gradient(weft_node *node) {
  if (!infer_outputs(node) ||
      !expect_shape(node, node->inputs[GRADIENT_X], &node->inputs[OUTPUT_GRADIENT]->shape))
    return false;
  for (int i = GRADIENT_SCALE; i <= (has_statistics(node) ? GRADIENT_SCALE : VARIANCE); i++)
    if (!expect_shape(node, node->inputs[i], &node->outputs[1]->shape)) return false;
  return true;
}

static void lower_batch_norm_gradient(weft_node *node, weft_value **outputs) {
  weft_value *const *in = node->inputs, *x = in[GRADIENT_X], *scale = in[GRADIENT_SCALE];
  weft_value *zeros = outputs[1] = outputs[2] = add_filled_tensor(node, &scale->shape, 0);
  outputs[3] = outputs[4] = add_filled_tensor(node, &(weft_shape){1, {0}}, 0);
  if (count_elements(x) == 0) {
    outputs[0] = WEFT_EMIT(node, "Identity", in[OUTPUT_GRADIENT]);
    return;
  }
  weft_value *statistics = has_statistics(node)
                               ? in[MEAN]
                               : WEFT_EMIT(node, "ConcatV2", in[MEAN], zeros, in[VARIANCE],
                                           weft_literal_ints(node, (int64_t[]){0}, 1));
  const weft_node *sums =
      WEFT_EMIT(node, "NormalizeBatchSums", x, statistics, in[OUTPUT_GRADIENT])->node;
  outputs[1] = sums->outputs[1];
  outputs[2] = sums->outputs[2];
  weft_shape channel_shape = create_vector_shape(
      x->shape.rank, get_channel_axis(node, x->shape.rank), count_elements(scale));
  outputs[0] =
      is_training(node)
          ? WEFT_EMIT(node, "NormalizeBatchGrad", x, statistics, in[OUTPUT_GRADIENT], scale,
                      outputs[1], outputs[2])
          : WEFT_EMIT(node, "Mul", in[OUTPUT_GRADIENT],
                      add_reshape(node, emit_scale_over_stddev(node, scale), &channel_shape));
}

static bool convert_normalize_to_affine(weft_node *node, const weft_value *x, int axis,
                                        weft_affine *out) {
  weft_value *mean = node->inputs[1], *scale = node->inputs[2], *offset = node->inputs[3];
  if (axis != get_channel_axis(node, x->shape.rank) || node->fused.residual ||
      node->fused.activation)
    return false;
  *out = (weft_affine){scale, WEFT_EMIT(node, "Sub", offset, WEFT_EMIT(node, "Mul", mean, scale))};
  return true;
}

static weft_value *emit_normalize_gradient(weft_node *node, int input,
                                           weft_value *const *gradients) {
  weft_value *x = node->inputs[0], *mean = node->inputs[1], *scale = node->inputs[2];
  weft_shape channel_shape = get_aligned_shape(node, 1);
  weft_value *dy = gradients[0];
  if (input == 0) return WEFT_EMIT(node, "Mul", dy, add_reshape(node, scale, &channel_shape));
  if (input == 2)
    dy = WEFT_EMIT(node, "Mul", dy,
                   WEFT_EMIT(node, "Sub", x, add_reshape(node, mean, &channel_shape)));
  dy = WEFT_EMIT(node, "BiasAddGrad", dy);
  return input == 1 ? WEFT_EMIT(node, "Mul", dy, WEFT_EMIT(node, "Neg", scale)) : dy;
}

#define EPSILON_ATTR {"epsilon", WEFT_ATTR_FLOAT, .default_value = 1e-4}
#define FACTOR_ATTR {"exponential_avg_factor", WEFT_ATTR_FLOAT, .default_value = 1}
#define TRAINING_ATTR {"is_training", WEFT_ATTR_ENUM, true, .enum_names = training_values}

static const char *const training_values[] = {"false", "true", "auto", nullptr};
static const weft_attr_spec attrs[] = {
    DATA_FORMAT_ATTR, EPSILON_ATTR, FACTOR_ATTR, TRAINING_ATTR, {0}};
static const weft_attr_spec gradient_attrs[] = {DATA_FORMAT_ATTR, EPSILON_ATTR, TRAINING_ATTR, {0}};
static const weft_attr_spec norm_attrs[] = {DATA_FORMAT_ATTR, EPSILON_ATTR, {0}};

#define FORWARD "fffff", attrs, .infer = infer_batch_norm, .lower = lower_batch_norm
#define GRADIENT                                                                           \
  gradient_attrs, .count_outputs = count_five_outputs, .infer = infer_batch_norm_gradient, \
      .lower = lower_batch_norm_gradient

const weft_op batch_norm_ops[] = {
    {"FusedBatchNorm", FORWARD, .count_outputs = count_five_outputs},
    {"FusedBatchNormV3", FORWARD, .count_outputs = count_six_outputs},
    {"FusedBatchNormGrad", "fffff", GRADIENT},
    {"FusedBatchNormGradV3", "ffffff", GRADIENT},
    {"Normalize", "ffff", ATTRS(DATA_FORMAT_ATTR), ELEMENTWISE(MAP_NORMALIZE, OPERANDS_PER_CHANNEL),
     .role = WEFT_ROLE_NORMALIZE, .prefers_blocked_layout = true,
     .gradient = emit_normalize_gradient, .as_affine = convert_normalize_to_affine},
    {"Moments", "fff", ATTRS(DATA_FORMAT_ATTR, FACTOR_ATTR), NORM_OP(moments_variant)},
    {"NormalizeBatch", "ffff", norm_attrs, NORM_OP(normalize_variant), .role = WEFT_ROLE_NORMALIZE,
     .gradient = emit_normalize_batch_gradient},
    {"NormalizeBatchSums", "fff", norm_attrs, NORM_OP(sums_variant),
     .role = WEFT_ROLE_GRADIENT_REDUCTION},
    {"NormalizeBatchGrad", "ffffff", norm_attrs, NORM_OP(input_gradient_variant)},
    {0},
};
