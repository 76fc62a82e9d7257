// Unary elementwise ops, their gradient rules and their gradient ops.
#include "ops/elementwise/elementwise.h"

static const char *get_gradient_op(const weft_node *node) {
  return ((const elementwise_variant *)node->op->variant)->gradient_op;
}

// The gradient uses the clamp's output, so the input need not be stored and the clamp can be fused.
static weft_value *emit_clamp_gradient(weft_node *node, int, weft_value *const *gradients) {
  return WEFT_EMIT(node, get_gradient_op(node), gradients[0], node->outputs[0]);
}

static weft_value *emit_gradient_from_input(weft_node *node, int input,
                                            weft_value *const *gradients) {
  return WEFT_EMIT(node, get_gradient_op(node), gradients[0], node->inputs[input]);
}

static weft_value *emit_gradient_from_output(weft_node *node, int, weft_value *const *gradients) {
  return WEFT_EMIT(node, get_gradient_op(node), node->outputs[0], gradients[0]);
}

static weft_value *emit_multiply(weft_node *node, weft_value *value, float factor) {
  return WEFT_EMIT(node, "Mul", value, weft_literal_float(node, factor));
}

static weft_value *emit_add(weft_node *node, weft_value *value, float term) {
  return WEFT_EMIT(node, "AddV2", value, weft_literal_float(node, term));
}

static weft_value *emit_erf_derivative(weft_node *node, weft_value *x) {
  weft_value *gaussian =
      WEFT_EMIT(node, "Exp", WEFT_EMIT(node, "Mul", x, WEFT_EMIT(node, "Neg", x)));
  return emit_multiply(node, gaussian, (float)M_2_SQRTPI);
}

static weft_value *emit_hard_sigmoid_gradient(weft_node *node, weft_value *value, weft_value *x) {
  return WEFT_EMIT(node, "Relu6Grad", emit_multiply(node, value, 1.0F / 6), emit_add(node, x, 3));
}

static weft_value *emit_chain_rule(weft_node *node, int input, weft_value *const *gradients) {
  weft_value *dy = gradients[0], *x = node->inputs[input], *y = node->outputs[0], *derivative,
             *factor;
  switch (((const elementwise_variant *)node->op->variant)->function) {
    case MAP_NEGATE: return WEFT_EMIT(node, "Neg", dy);
    case MAP_LOG: return WEFT_EMIT(node, "RealDiv", dy, x);
    case MAP_SQRT: return WEFT_EMIT(node, "RealDiv", dy, emit_multiply(node, y, 2));
    case MAP_HARD_SIGMOID: return emit_hard_sigmoid_gradient(node, dy, x);
    case MAP_ABS:
      return WEFT_EMIT(node, "Sub", WEFT_EMIT(node, "ReluGrad", dy, x),
                       WEFT_EMIT(node, "ReluGrad", dy, WEFT_EMIT(node, "Neg", x)));
    case MAP_RSQRT:
      derivative =
          WEFT_EMIT(node, "Mul", WEFT_EMIT(node, "Mul", y, y), emit_multiply(node, y, -0.5F));
      break;
    case MAP_SOFTPLUS: derivative = WEFT_EMIT(node, "Sigmoid", x); break;
    case MAP_ELU:
      dy = WEFT_EMIT(node, "LeakyReluGrad", dy, x);
      derivative =
          WEFT_EMIT(node, "Exp", WEFT_EMIT(node, "Minimum", x, weft_literal_float(node, 0)));
      break;
    case MAP_ERFC: derivative = WEFT_EMIT(node, "Neg", emit_erf_derivative(node, x)); break;
    case MAP_SWISH:
      factor = WEFT_EMIT(node, "Sigmoid", x);
      derivative = WEFT_EMIT(node, "AddV2", factor, WEFT_EMIT(node, "SigmoidGrad", factor, x));
      break;
    case MAP_HARD_SWISH:
      factor = WEFT_EMIT(node, "HardSigmoid", x);
      derivative = WEFT_EMIT(node, "AddV2", factor, emit_hard_sigmoid_gradient(node, x, x));
      break;
    case MAP_GELU:
      x = emit_multiply(node, x, (float)M_SQRT1_2);
      factor = WEFT_EMIT(node, "Erfc", WEFT_EMIT(node, "Neg", x));
      derivative =
          WEFT_EMIT(node, "AddV2", factor, WEFT_EMIT(node, "Mul", x, emit_erf_derivative(node, x)));
      derivative = emit_multiply(node, derivative, 0.5F);
      break;
    default: derivative = emit_erf_derivative(node, x);
  }
  return WEFT_EMIT(node, "Mul", dy, derivative);
}

static const weft_attr_spec leaky_attrs[] = {{"alpha", WEFT_ATTR_FLOAT, .default_value = 0.2}, {0}};

const weft_op activation_ops[] = {
    {"Relu", "f", ELEMENTWISE(MAP_CLAMP, .gradient_op = "ReluGrad"), .role = WEFT_ROLE_CLAMP,
     .output_max = INFINITY, .gradient = emit_clamp_gradient},
    {"Relu6", "f", ELEMENTWISE(MAP_CLAMP, .gradient_op = "Relu6Grad"), .role = WEFT_ROLE_CLAMP,
     .output_max = 6, .gradient = emit_clamp_gradient},
    {"LeakyRelu", "f", leaky_attrs, ELEMENTWISE(MAP_LEAKY_RELU, .gradient_op = "LeakyReluGrad"),
     .gradient = emit_gradient_from_input},
    {"Elu", "f", ATTRS({"alpha", WEFT_ATTR_FLOAT, .default_value = 1}), ELEMENTWISE(MAP_ELU),
     .gradient = emit_chain_rule},
    {"Neg", "s", ELEMENTWISE(MAP_NEGATE, .integer_function = INTEGER_NEGATE),
     .gradient = emit_chain_rule},
    {"Abs", "s", ELEMENTWISE(MAP_ABS, .integer_function = INTEGER_ABS),
     .gradient = emit_chain_rule},
    {"Tanh", "f", ELEMENTWISE(MAP_TANH, .gradient_op = "TanhGrad"),
     .gradient = emit_gradient_from_output},
    {"Sigmoid", "f", ELEMENTWISE(MAP_SIGMOID, .gradient_op = "SigmoidGrad"),
     .gradient = emit_gradient_from_output},
    {"Exp", "f", ELEMENTWISE(MAP_EXP, .gradient_op = "Mul"), .gradient = emit_gradient_from_output},
    {"Sqrt", "f", ELEMENTWISE(MAP_SQRT), .gradient = emit_chain_rule},
    {"Rsqrt", "f", ELEMENTWISE(MAP_RSQRT), .gradient = emit_chain_rule},
    {"Erf", "f", ELEMENTWISE(MAP_ERF), .gradient = emit_chain_rule},
    {"Erfc", "f", ELEMENTWISE(MAP_ERFC), .gradient = emit_chain_rule},
    {"Log", "f", ELEMENTWISE(MAP_LOG), .gradient = emit_chain_rule},
    {"Swish", "f", ELEMENTWISE(MAP_SWISH), .gradient = emit_chain_rule},
    {"HardSigmoid", "f", ELEMENTWISE(MAP_HARD_SIGMOID), .gradient = emit_chain_rule},
    {"HardSwish", "f", ELEMENTWISE(MAP_HARD_SWISH), .gradient = emit_chain_rule},
    {"Gelu", "f", ELEMENTWISE(MAP_GELU), .gradient = emit_chain_rule},
    {"Softplus", "f", ELEMENTWISE(MAP_SOFTPLUS), .gradient = emit_chain_rule},
    {"ReluGrad", "ff", ELEMENTWISE(MAP_CLAMP_GRADIENT), .role = WEFT_ROLE_CLAMP_GRADIENT,
     .output_max = INFINITY},
    {"Relu6Grad", "ff", ELEMENTWISE(MAP_CLAMP_GRADIENT), .role = WEFT_ROLE_CLAMP_GRADIENT,
     .output_max = 6},
    {"LeakyReluGrad", "ff", leaky_attrs, ELEMENTWISE(MAP_LEAKY_RELU_GRADIENT)},
    {"TanhGrad", "ff", ELEMENTWISE(MAP_TANH_GRADIENT)},
    {"SigmoidGrad", "ff", ELEMENTWISE(MAP_SIGMOID_GRADIENT)},
    {0},
};
