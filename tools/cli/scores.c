// Propagates an interval through the graph, from the ops whose results are bounded.
#include "tools/cli/scores.h"

#include <math.h>
#include <string.h>

#include "weft_pass.h"

// Allows for rounded constants, as in (a + b + c) * 0.33333334.
constexpr double BOUND_TOLERANCE = 1e-6;

typedef struct {
  double min, max;
} interval;

constexpr interval UNBOUNDED = {-INFINITY, INFINITY};
constexpr interval EMPTY = {INFINITY, -INFINITY};

typedef struct {
  interval bounds;
  bool may_be_normalized;  // depends on a Softmax, an Exp or a division, with no BiasAdd after it
} value_info;

// `names` ends in nullptr.
static bool is_op_among(const weft_node *node, const char *const *names) {
  for (; *names; names++)
    if (strcmp(node->op->name, *names) == 0) return true;
  return false;
}
#define IS_OP(node, ...) is_op_among(node, (const char *const[]){__VA_ARGS__, nullptr})

static interval unite_intervals(interval a, interval b) {
  return (interval){fmin(a.min, b.min), fmax(a.max, b.max)};
}

static interval multiply_intervals(interval a, interval b) {
  if (!isfinite(a.min + a.max + b.min + b.max)) return UNBOUNDED;
  double corners[] = {a.min * b.min, a.min * b.max, a.max * b.min, a.max * b.max};
  interval product = EMPTY;
  for (int i = 0; i < 4; i++)
    product = unite_intervals(product, (interval){corners[i], corners[i]});
  return product;
}

static interval get_constant_bounds(const weft_value *value) {
  if (!value->constant_data || value->dtype != WEFT_FLOAT32) return UNBOUNDED;
  const float *elements = value->constant_data;
  interval bounds = EMPTY;
  for (int64_t i = 0; i < weft_shape_count(&value->shape); i++)
    bounds = unite_intervals(bounds, (interval){elements[i], elements[i]});
  return bounds;
}

// The union of the bounds of the node's float inputs. The others are shapes, axes and indices.
static interval unite_input_bounds(const weft_node *node, const value_info *infos) {
  interval bounds = EMPTY;
  for (int i = 0; i < node->input_count; i++)
    if (weft_get_dtype_class(node->inputs[i]->dtype) == WEFT_CLASS_FLOAT)
      bounds = unite_intervals(bounds, infos[node->inputs[i]->id].bounds);
  return bounds;
}

// `infos` is indexed by value id, and is complete for the node's inputs.
static interval compute_bounds(const weft_node *node, const value_info *infos) {
  if (weft_get_dtype_class(node->outputs[0]->dtype) != WEFT_CLASS_FLOAT) return UNBOUNDED;
  if (IS_OP(node, "Softmax", "Sigmoid", "HardSigmoid")) return (interval){0, 1};
  // These select or average their inputs' elements.
  if (IS_OP(node, "Identity", "Reshape", "Squeeze", "ExpandDims", "Transpose", "Convert", "Slice",
            "Split", "Concat", "ConcatV2", "GatherV2", "BroadcastTo", "Mean", "AvgPool",
            "AvgPool3D", "MaxPool", "MaxPool3D"))
    return unite_input_bounds(node, infos);
  if (node->input_count == 0) return UNBOUNDED;
  interval a = infos[node->inputs[0]->id].bounds;
  if (IS_OP(node, "Cast")) return a;
  if (IS_OP(node, "Relu")) return (interval){fmax(a.min, 0), fmax(a.max, 0)};
  if (node->input_count != 2) return UNBOUNDED;
  interval b = infos[node->inputs[1]->id].bounds;
  if (IS_OP(node, "Add", "AddV2")) return (interval){a.min + b.min, a.max + b.max};
  if (IS_OP(node, "Sub")) return (interval){a.min - b.max, a.max - b.min};
  if (IS_OP(node, "Mul")) return multiply_intervals(a, b);
  if (IS_OP(node, "RealDiv") && b.min > 0)
    return multiply_intervals(a, (interval){1 / b.max, 1 / b.min});
  if (IS_OP(node, "Maximum")) return (interval){fmax(a.min, b.min), fmax(a.max, b.max)};
  if (IS_OP(node, "Minimum")) return (interval){fmin(a.min, b.min), fmin(a.max, b.max)};
  return UNBOUNDED;
}

static bool may_normalize(const weft_node *node, const value_info *infos) {
  if (IS_OP(node, "BiasAdd") || node->fused.bias) return false;
  bool result =
      IS_OP(node, "Softmax", "Exp") || (IS_OP(node, "RealDiv") && !node->inputs[1]->constant_data);
  for (int i = 0; i < node->input_count; i++)
    result |= infos[node->inputs[i]->id].may_be_normalized;
  return result;
}

// A weft_observer that stops after the first pass. `context` is the score_kind to set.
static bool analyze_graph(void *context, weft_graph *graph) {
  value_info *infos = weft_allocate(graph, graph->value_count, sizeof *infos);
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    for (int k = 0; k < node->output_count; k++) {
      const weft_value *output = node->outputs[k];
      infos[output->id] =
          node->op ? (value_info){compute_bounds(node, infos), may_normalize(node, infos)}
                   : (value_info){get_constant_bounds(output)};
    }
  }
  value_info scores = infos[graph->outputs[0].value->id];
  bool is_bounded =
      scores.bounds.min >= -BOUND_TOLERANCE && scores.bounds.max <= 1 + BOUND_TOLERANCE;
  *(score_kind *)context = is_bounded                 ? SCORES_PROBABILITIES
                           : scores.may_be_normalized ? SCORES_UNDETERMINED
                                                      : SCORES_LOGITS;
  return false;
}

weft_status infer_score_kind(weft_session *session, score_kind *out_kind) {
  return weft_session_observe(session, analyze_graph, out_kind);
}
