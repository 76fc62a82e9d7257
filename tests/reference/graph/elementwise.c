// Reference implementations of the elementwise ops.
#include "tests/reference/graph/op.h"
#include "tests/reference/integer.h"

typedef struct {
  double a, b, alpha;
} scalar_operands;

typedef struct {
  double value, derivative_a, derivative_b;
} scalar_result;

static scalar_result select_a(scalar_operands x) { return (scalar_result){x.a, 1}; }
static scalar_result select_b(scalar_operands x) { return (scalar_result){x.b, 0, 1}; }
static scalar_result evaluate_neg(scalar_operands x) { return (scalar_result){-x.a, -1}; }
static scalar_result evaluate_exp(scalar_operands x) { return (scalar_result){exp(x.a), exp(x.a)}; }
static scalar_result evaluate_sqrt(scalar_operands x) {
  return (scalar_result){sqrt(x.a), 0.5 / sqrt(x.a)};
}
static scalar_result evaluate_rsqrt(scalar_operands x) {
  return (scalar_result){1 / sqrt(x.a), -0.5 * pow(x.a, -1.5)};
}
static scalar_result evaluate_erf(scalar_operands x) {
  return (scalar_result){erf(x.a), M_2_SQRTPI * exp(-x.a * x.a)};
}
static scalar_result evaluate_erfc(scalar_operands x) {
  return (scalar_result){erfc(x.a), -evaluate_erf(x).derivative_a};
}
static scalar_result evaluate_tanh(scalar_operands x) {
  return (scalar_result){tanh(x.a), pow(cosh(x.a), -2)};
}
static scalar_result evaluate_sigmoid(scalar_operands x) {
  return (scalar_result){1 / (1 + exp(-x.a)), 0.5 / (1 + cosh(x.a))};
}
static scalar_result evaluate_abs(scalar_operands x) {
  return (scalar_result){fabs(x.a), (x.a > 0) - (x.a < 0)};
}
static scalar_result evaluate_log(scalar_operands x) { return (scalar_result){log(x.a), 1 / x.a}; }
static scalar_result evaluate_relu(scalar_operands x) {
  return x.a <= 0 ? (scalar_result){} : select_a(x);
}
static scalar_result evaluate_relu6(scalar_operands x) {
  return x.a >= 6 ? (scalar_result){6} : evaluate_relu(x);
}
static scalar_result evaluate_leaky_relu(scalar_operands x) {
  return x.a <= 0 ? (scalar_result){x.alpha * x.a, x.alpha} : select_a(x);
}

static scalar_result evaluate_elu(scalar_operands x) {
  return x.a <= 0 ? (scalar_result){x.alpha * expm1(x.a), x.alpha * exp(x.a)} : select_a(x);
}
static scalar_result evaluate_softplus(scalar_operands x) {
  return (scalar_result){x.a > 700 ? x.a : log1p(exp(x.a)), evaluate_sigmoid(x).value};
}

static scalar_result evaluate_hard_sigmoid(scalar_operands x) {
  scalar_result ramp = evaluate_relu6((scalar_operands){x.a + 3});
  return (scalar_result){ramp.value / 6, ramp.derivative_a / 6};
}

static scalar_result multiply_by_gate(scalar_operands x, scalar_result gate) {
  return (scalar_result){x.a * gate.value, gate.value + x.a * gate.derivative_a};
}
static scalar_result evaluate_swish(scalar_operands x) {
  return multiply_by_gate(x, evaluate_sigmoid(x));
}
static scalar_result evaluate_hard_swish(scalar_operands x) {
  return multiply_by_gate(x, evaluate_hard_sigmoid(x));
}
static scalar_result evaluate_gelu(scalar_operands x) {
  return multiply_by_gate(
      x, (scalar_result){erfc(-x.a / M_SQRT2) / 2, exp(-x.a * x.a / 2) / sqrt(2 * M_PI)});
}

static scalar_result evaluate_add(scalar_operands x) { return (scalar_result){x.a + x.b, 1, 1}; }
static scalar_result evaluate_sub(scalar_operands x) { return (scalar_result){x.a - x.b, 1, -1}; }
static scalar_result evaluate_mul(scalar_operands x) {
  return (scalar_result){x.a * x.b, x.b, x.a};
}
static scalar_result evaluate_div(scalar_operands x) {
  return (scalar_result){x.a / x.b, 1 / x.b, -x.a / (x.b * x.b)};
}
static scalar_result evaluate_maximum(scalar_operands x) {
  return x.a >= x.b || isnan(x.a) ? select_a(x) : select_b(x);
}
static scalar_result evaluate_minimum(scalar_operands x) {
  return x.a <= x.b || isnan(x.a) ? select_a(x) : select_b(x);
}
static scalar_result evaluate_pow(scalar_operands x) {
  return (scalar_result){pow(x.a, x.b), x.b == 0 ? 0 : x.b * pow(x.a, x.b - 1),
                         x.a == 0 && x.b >= 0 ? 0 : pow(x.a, x.b) * log(x.a)};
}
static scalar_result evaluate_less_mask(scalar_operands x) { return (scalar_result){x.a < x.b}; }
static scalar_result evaluate_squared_difference(scalar_operands x) {
  return (scalar_result){(x.a - x.b) * (x.a - x.b), 2 * (x.a - x.b), 2 * (x.b - x.a)};
}

// For these gradients, a is the output gradient and b is the forward op's input.
static scalar_result evaluate_relu_gradient(scalar_operands x) {
  return (scalar_result){x.b > 0 || isnan(x.a) ? x.a : 0};
}
static scalar_result evaluate_relu6_gradient(scalar_operands x) {
  return (scalar_result){(x.b > 0 && x.b < 6) || isnan(x.a) ? x.a : 0};
}
static scalar_result evaluate_leaky_relu_gradient(scalar_operands x) {
  return (scalar_result){x.b > 0 ? x.a : x.alpha * x.a};
}
// For these gradients, a is the forward op's output and b is the output gradient.
static scalar_result evaluate_tanh_gradient(scalar_operands x) {
  return (scalar_result){x.b * (1 - x.a * x.a)};
}
static scalar_result evaluate_sigmoid_gradient(scalar_operands x) {
  return (scalar_result){x.b * x.a * (1 - x.a)};
}

typedef struct {
  scalar_result (*evaluate)(scalar_operands x);
} scalar_function;

static int64_t get_input_index(const reference_tensor *input, const reference_tensor *output,
                               int64_t index) {
  if (input->count == output->count) return index;
  return get_broadcast_index(&input->shape, &output->shape, index);
}

// Returns the dtype of the first input that is not float32, since a literal has no dtype.
static weft_dtype get_shared_dtype(const op_call *self) {
  for (int i = 0; i < self->input_count; i++)
    if (self->inputs[i]->dtype != WEFT_FLOAT32) return self->inputs[i]->dtype;
  return WEFT_FLOAT32;
}

static void evaluate_integer_elementwise(op_call *self) {
  reference_tensor *a = self->inputs[0], *b = self->inputs[self->input_count - 1];
  reference_tensor *y = create_output(self, 0, broadcast_shapes(&a->shape, &b->shape));
  y->dtype = get_shared_dtype(self);
  for (int64_t i = 0; i < y->count; i++)
    y->values[i] = (double)reference_compute_integer(self->op->name, y->dtype,
                                                     (int64_t)a->values[get_input_index(a, y, i)],
                                                     (int64_t)b->values[get_input_index(b, y, i)]);
}

static void evaluate_elementwise(op_call *self) {
  if (get_shared_dtype(self) != WEFT_FLOAT32) {
    evaluate_integer_elementwise(self);
    return;
  }
  reference_tensor *a = self->inputs[0], *b = self->inputs[self->input_count - 1];
  reference_tensor *y = create_output(self, 0, broadcast_shapes(&a->shape, &b->shape));
  const scalar_function *function = self->op->variant;
  double alpha = get_number_attr(self, "alpha", function->evaluate == evaluate_elu ? 1 : 0.2);
  for (int64_t i = 0; i < y->count; i++) {
    int64_t index_a = get_input_index(a, y, i), index_b = get_input_index(b, y, i);
    scalar_result p =
        function->evaluate((scalar_operands){a->values[index_a], b->values[index_b], alpha});
    y->values[i] = p.value;
    backpropagate(y, i, a, index_a, p.derivative_a);
    backpropagate(y, i, b, index_b, p.derivative_b);
  }
}

static void evaluate_add_n(op_call *self) {
  reference_tensor *y = create_output(self, 0, self->inputs[0]->shape);
  for (int k = 0; k < self->input_count; k++)
    for (int64_t i = 0; i < y->count; i++) add_term(y, i, self->inputs[k], i, 1);
  convert_to_dtype(y, get_shared_dtype(self));
}

static int64_t get_channel(const weft_shape *shape, int axis, int64_t index) {
  return index / get_axis_stride(shape, axis) % shape->dims[axis];
}

static void evaluate_bias_add(op_call *self) {
  reference_tensor *y = create_output(self, 0, self->inputs[0]->shape);
  int axis = get_reference_channel_axis(self, y->shape.rank);
  for (int64_t i = 0; i < y->count; i++) {
    add_term(y, i, self->inputs[0], i, 1);
    add_term(y, i, self->inputs[1], get_channel(&y->shape, axis, i), 1);
  }
}

static void evaluate_bias_gradient(op_call *self) {
  reference_tensor *g = self->inputs[0];
  int axis = get_reference_channel_axis(self, g->shape.rank);
  reference_tensor *y = create_output(self, 0, (weft_shape){1, {g->shape.dims[axis]}});
  for (int64_t i = 0; i < g->count; i++) add_term(y, get_channel(&g->shape, axis, i), g, i, 1);
}

static void evaluate_cast(op_call *self) {
  reference_tensor *x = self->inputs[0], *y = create_output(self, 0, x->shape);
  weft_dtype dtype = reference_parse_dtype(yaml_get(self->node, "DstT")->text);
  for (int64_t i = 0; i < y->count; i++) {
    if (dtype == WEFT_FLOAT32)
      add_term(y, i, x, i, 1);
    else
      y->values[i] = x->values[i];
  }
  convert_to_dtype(y, dtype);
}

#define MAP(function, level) \
  evaluate_elementwise, level, &(const scalar_function) { function }

const reference_op reference_elementwise_ops[] = {
    {"Neg", MAP(evaluate_neg, ROUNDING_NONE)},
    {"Exp", MAP(evaluate_exp, ROUNDING_SMALL)},
    {"Sqrt", MAP(evaluate_sqrt, ROUNDING_SMALL)},
    {"Rsqrt", MAP(evaluate_rsqrt, ROUNDING_SMALL)},
    {"Erf", MAP(evaluate_erf, ROUNDING_SMALL)},
    {"Tanh", MAP(evaluate_tanh, ROUNDING_SMALL)},
    {"Sigmoid", MAP(evaluate_sigmoid, ROUNDING_SMALL)},
    {"Relu", MAP(evaluate_relu, ROUNDING_NONE)},
    {"Relu6", MAP(evaluate_relu6, ROUNDING_NONE)},
    {"LeakyRelu", MAP(evaluate_leaky_relu, ROUNDING_SMALL)},
    {"Abs", MAP(evaluate_abs, ROUNDING_NONE)},
    {"Log", MAP(evaluate_log, ROUNDING_SMALL)},
    {"Swish", MAP(evaluate_swish, ROUNDING_SMALL)},
    {"HardSigmoid", MAP(evaluate_hard_sigmoid, ROUNDING_SMALL)},
    {"HardSwish", MAP(evaluate_hard_swish, ROUNDING_SMALL)},
    {"Gelu", MAP(evaluate_gelu, ROUNDING_SMALL)},
    {"Erfc", MAP(evaluate_erfc, ROUNDING_SMALL)},
    {"Elu", MAP(evaluate_elu, ROUNDING_SMALL)},
    {"Softplus", MAP(evaluate_softplus, ROUNDING_SMALL)},
    {"LessMask", MAP(evaluate_less_mask, ROUNDING_NONE)},
    {"Pow", MAP(evaluate_pow, ROUNDING_SMALL)},
    {"Add", MAP(evaluate_add, ROUNDING_SMALL)},
    {"AddV2", MAP(evaluate_add, ROUNDING_SMALL)},
    {"Sub", MAP(evaluate_sub, ROUNDING_SMALL)},
    {"Mul", MAP(evaluate_mul, ROUNDING_SMALL)},
    {"RealDiv", MAP(evaluate_div, ROUNDING_SMALL)},
    {"Maximum", MAP(evaluate_maximum, ROUNDING_NONE)},
    {"Minimum", MAP(evaluate_minimum, ROUNDING_NONE)},
    {"SquaredDifference", MAP(evaluate_squared_difference, ROUNDING_SMALL)},
    {"ReluGrad", MAP(evaluate_relu_gradient, ROUNDING_NONE)},
    {"Relu6Grad", MAP(evaluate_relu6_gradient, ROUNDING_NONE)},
    {"LeakyReluGrad", MAP(evaluate_leaky_relu_gradient, ROUNDING_SMALL)},
    {"TanhGrad", MAP(evaluate_tanh_gradient, ROUNDING_SMALL)},
    {"SigmoidGrad", MAP(evaluate_sigmoid_gradient, ROUNDING_SMALL)},
    {"FloorDiv", evaluate_integer_elementwise},
    {"FloorMod", evaluate_integer_elementwise},
    {"TruncateDiv", evaluate_integer_elementwise},
    {"TruncateMod", evaluate_integer_elementwise},
    {"AddN", evaluate_add_n},
    {"BiasAdd", evaluate_bias_add},
    {"BiasAddGrad", evaluate_bias_gradient},
    {"Cast", evaluate_cast, ROUNDING_NONE},
    {0},
};
