// Elementwise ops with two or more operands, and their gradient rules.
#include <float.h>

#include "ops/elementwise/elementwise.h"

static weft_value *emit_unbroadcast(weft_node *node, int input, weft_value *gradient) {
  weft_shape aligned = get_aligned_shape(node, input);
  return add_reshape(node, add_sum_to_shape(node, gradient, &aligned), &node->inputs[input]->shape);
}

static weft_value *emit_negate_if(weft_node *node, bool negate, weft_value *value) {
  return negate ? WEFT_EMIT(node, "Neg", value) : value;
}

// d(a^b)/da = b a^(b - 1). Where b = 0, this computes b a^0, which is 0 even for a = 0.
static weft_value *emit_base_derivative(weft_node *node) {
  weft_value *a = node->inputs[0], *b = node->inputs[1];
  weft_value *is_nonzero =
      WEFT_EMIT(node, "LessMask", weft_literal_float(node, 0), WEFT_EMIT(node, "Abs", b));
  return WEFT_EMIT(node, "Mul", b,
                   WEFT_EMIT(node, "Pow", a, WEFT_EMIT(node, "Sub", b, is_nonzero)));
}

// d(a^b)/db = a^b log(a). Where a = 0 and b >= 0, this computes a^b log(1) = 0.
static weft_value *emit_exponent_derivative(weft_node *node) {
  weft_value *a = node->inputs[0], *b = node->inputs[1];
  weft_value *is_nonnegative = WEFT_EMIT(node, "LessMask", weft_literal_float(node, -FLT_MIN), b);
  weft_value *threshold = WEFT_EMIT(node, "Mul", is_nonnegative, weft_literal_float(node, FLT_MIN));
  weft_value *is_singular = WEFT_EMIT(node, "LessMask", WEFT_EMIT(node, "Abs", a), threshold);
  weft_value *logarithm = WEFT_EMIT(node, "Log", WEFT_EMIT(node, "AddV2", a, is_singular));
  return WEFT_EMIT(node, "Mul", node->outputs[0], logarithm);
}

static weft_value *emit_binary_gradient(weft_node *node, int input, weft_value *const *gradients) {
  weft_value *dy = gradients[0], *a = node->inputs[0], *b = node->inputs[1];
  map_function function = ((const elementwise_variant *)node->op->variant)->function;
  switch (function) {
    case MAP_MULTIPLY: dy = WEFT_EMIT(node, "Mul", dy, input ? a : b); break;
    case MAP_DIVIDE:
      dy = WEFT_EMIT(node, "RealDiv", dy, b);
      if (input) dy = WEFT_EMIT(node, "Mul", dy, node->outputs[0]);
      break;
    case MAP_SQUARED_DIFFERENCE:
      dy = WEFT_EMIT(node, "Mul", dy, WEFT_EMIT(node, "Sub", a, b));
      dy = WEFT_EMIT(node, "AddV2", dy, dy);
      break;
    case MAP_POWER: {
      weft_value *derivative = input ? emit_exponent_derivative(node) : emit_base_derivative(node);
      return emit_unbroadcast(node, input, WEFT_EMIT(node, "Mul", dy, derivative));
    }
    case MAP_MAXIMUM:
    case MAP_MINIMUM: {
      // On a tie, input 0 receives the gradient. ReluGrad selects instead of multiplying, so a
      // masked infinite gradient gives 0.
      weft_value *mask = function == MAP_MAXIMUM ? WEFT_EMIT(node, "LessMask", a, b)
                                                 : WEFT_EMIT(node, "LessMask", b, a);
      if (!input) mask = WEFT_EMIT(node, "Sub", weft_literal_float(node, 1), mask);
      return emit_unbroadcast(node, input, WEFT_EMIT(node, "ReluGrad", dy, mask));
    }
    case MAP_LESS_MASK: return nullptr;
    default: break;
  }
  bool is_negated = input && function != MAP_ADD && function != MAP_MULTIPLY;
  return emit_negate_if(node, is_negated, emit_unbroadcast(node, input, dy));
}

// Returns the operand other than `x` as a vector along `axis`, or nullptr if that operand varies
// along another axis.
static weft_value *emit_other_operand_vector(weft_node *node, const weft_value *x, int axis) {
  int other = node->inputs[0] == x;
  weft_shape aligned = get_aligned_shape(node, other), vector = {1, {x->shape.dims[axis]}};
  int operand_axis = axis + aligned.rank - x->shape.rank;
  int64_t count = weft_shape_count(&aligned);
  if (node->inputs[other] == x || !shape_equal(&x->shape, &node->outputs[0]->shape) ||
      (count != 1 && (operand_axis < 0 || aligned.dims[operand_axis] != count)))
    return nullptr;
  weft_value *flat = add_reshape(node, node->inputs[other], &(weft_shape){1, {count}});
  if (count == vector.dims[0]) return flat;
  return WEFT_EMIT(node, "BroadcastTo", flat, add_shape_literal(node, &vector));
}

static bool convert_binary_to_affine(weft_node *node, const weft_value *x, int axis,
                                     weft_affine *out) {
  map_function function = ((const elementwise_variant *)node->op->variant)->function;
  if (function == MAP_SUBTRACT && node->inputs[0] != x) return false;
  weft_value *vector = emit_other_operand_vector(node, x, axis);
  if (!vector) return false;
  if (function == MAP_MULTIPLY)
    *out = (weft_affine){.scale = vector};
  else
    *out = (weft_affine){.shift = emit_negate_if(node, function == MAP_SUBTRACT, vector)};
  return true;
}

static void lower_add_n(weft_node *node, weft_value **outputs) {
  outputs[0] = node->inputs[0];
  if (node->input_count == 1) outputs[0] = WEFT_EMIT(node, "Identity", outputs[0]);
  for (int i = 1; i < node->input_count; i++)
    outputs[0] = WEFT_EMIT(node, "AddV2", outputs[0], node->inputs[i]);
}

#define BINARY(function) \
  "ff", ELEMENTWISE(function, OPERANDS_BROADCAST), .gradient = emit_binary_gradient
// `name` is the suffix of both a map_function and an integer_function.
#define NUMERIC(name)                                                                    \
  "nn", ELEMENTWISE(MAP_##name, OPERANDS_BROADCAST, .integer_function = INTEGER_##name), \
      .gradient = emit_binary_gradient
#define DIVISION(function) \
  "zz", ELEMENTWISE(.operands = OPERANDS_BROADCAST, .integer_function = (function))

const weft_op arithmetic_ops[] = {
    {"Add", NUMERIC(ADD), .role = WEFT_ROLE_ADD, .as_affine = convert_binary_to_affine},
    {"AddV2", NUMERIC(ADD), .role = WEFT_ROLE_ADD, .as_affine = convert_binary_to_affine},
    {"Sub", NUMERIC(SUBTRACT), .as_affine = convert_binary_to_affine},
    {"Mul", NUMERIC(MULTIPLY), .as_affine = convert_binary_to_affine},
    {"Maximum", NUMERIC(MAXIMUM)},
    {"Minimum", NUMERIC(MINIMUM)},
    {"RealDiv", BINARY(MAP_DIVIDE)},
    {"SquaredDifference", BINARY(MAP_SQUARED_DIFFERENCE)},
    {"Pow", BINARY(MAP_POWER)},
    {"LessMask", BINARY(MAP_LESS_MASK)},
    {"FloorDiv", DIVISION(INTEGER_FLOOR_DIVIDE)},
    {"FloorMod", DIVISION(INTEGER_FLOOR_MODULO)},
    {"TruncateDiv", DIVISION(INTEGER_TRUNCATE_DIVIDE)},
    {"TruncateMod", DIVISION(INTEGER_TRUNCATE_MODULO)},
    {"BiasAdd", "ff", ATTRS(DATA_FORMAT_ATTR), ELEMENTWISE(MAP_ADD, OPERANDS_PER_CHANNEL),
     .gradient = emit_binary_gradient, .as_affine = convert_binary_to_affine},
    {"AddN", "n+", ELEMENTWISE(MAP_ADD), .lower = lower_add_n},
    {0},
};
