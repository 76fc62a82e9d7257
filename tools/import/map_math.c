// ONNX's arithmetic, activations and matrix products.
#include "tools/import/importer.h"

// ---- Element by element ----

static value *map_unary(importer *self, const char *op) { return unary(self, op, input(self, 0)); }

static value *map_binary(importer *self, const char *op) {
  return binary(self, op, input(self, 0), input(self, 1));
}

static value *map_mod(importer *self, const char *op) {
  expect_attribute(self, "fmod", 0);
  return map_binary(self, op);
}

// No op stands for the mean.
static value *map_many(importer *self, const char *op) {
  value *result = input(self, 0);
  size_t count = self->node->n_inputs;
  for (size_t i = 1; i < count; i++)
    result = binary(self, op ? op : "AddV2", result, input(self, i));
  return op ? result : with_scalar(self, "RealDiv", result, (double)count);
}

static value *map_reciprocal(importer *self, const char *op) {
  value *x = input(self, 0);
  return binary(self, op, scalar(self, is_real(x->type) ? x->type : FLOAT, 1), x);
}

static value *map_power(importer *self, const char *op) {
  value *x = input(self, 0), *exponent = input(self, 1);
  if (x->type == FLOAT || x->type == DOUBLE) exponent = cast(self, exponent, x->type);
  double amount;
  if (!is_scalar(exponent, &amount) || exponent->shape.rank > x->shape.rank ||
      (amount != 2 && amount != 3))
    return binary(self, op, x, exponent);
  value *square = binary(self, "Mul", x, x);
  return amount == 2 ? square : binary(self, "Mul", square, x);
}

static value *map_cast(importer *self, const char *like) {
  value *x = input(self, 0);
  // These matter only to 8-bit floats, which are refused.
  int_attribute(self, "saturate", 1);
  find_attribute(self, "round_mode", A_WORD);
  return cast(self, x, like ? input(self, 1)->type : (element_type)int_attribute(self, "to", 0));
}

static value *map_where(importer *self, const char *) {
  value *in[3];
  shape to = {};
  for (int i = 0; i < 3; i++)
    to = broadcast_shape(self, &to, &(in[i] = constant_input(self, i))->shape);
  value *made = new_constant(self, in[1]->type, &to);
  for (int i = 0; i < 3; i++)
    if (!(in[i] = broadcast(self, in[i], &to))->data)
      refuse(self, "it is supported only on shapes");
  for (int64_t i = 0, count = count_of(made); i < count; i++) {
    number test = element(in[0], i);
    set_element(self, made, i, test.symbol ? test : element(in[test.factor != 0 ? 1 : 2], i));
  }
  return made;
}

// ---- Activations ----

// Either bound may be nullptr.
static value *clipped(importer *self, value *x, value *low, value *high) {
  double from = NAN, to = high ? NAN : INFINITY;
  if (low && low->shape.rank <= x->shape.rank) is_scalar(low, &from);
  if (high && high->shape.rank <= x->shape.rank) is_scalar(high, &to);
  if (from == 0 && (to == 6 || to == INFINITY)) return unary(self, to == 6 ? "Relu6" : "Relu", x);
  if (low) x = binary(self, "Maximum", x, low);
  return high ? binary(self, "Minimum", x, high) : x;
}

static value *map_clip(importer *self, const char *) {
  value *bounds[2];
  for (int i = 0; i < 2; i++) {
    const Onnx__Attribute *given = find_attribute(self, i ? "max" : "min", A_FLOAT);
    bounds[i] = given ? scalar(self, FLOAT, given->real) : optional_input(self, i + 1);
  }
  return clipped(self, float_input(self, 0, 0), bounds[0], bounds[1]);
}

static value *map_hard_sigmoid(importer *self, const char *op) {
  value *x = input(self, 0);
  float alpha = float_attribute(self, "alpha", 0.2F), beta = float_attribute(self, "beta", 0.5F);
  if (fabsf(6 * alpha - 1) < 3e-6F && beta == 0.5F) return unary(self, op, x);
  return clipped(self, with_scalar(self, "AddV2", with_scalar(self, "Mul", x, alpha), beta),
                 scalar(self, FLOAT, 0), scalar(self, FLOAT, 1));
}

static value *emit_with_alpha(importer *self, const char *op, value *x, double alpha) {
  if (x->is_wrapper) return rewrapped(self, x, emit_with_alpha(self, op, x->inputs[0], alpha));
  value *node = unary(self, op, x);
  set_word(self, node, "alpha", float_text(self, (float)alpha));
  return node;
}

static value *map_leaky_relu(importer *self, const char *) {
  return emit_with_alpha(self, "LeakyRelu", input(self, 0), float_attribute(self, "alpha", 0.01F));
}

static value *map_prelu(importer *self, const char *) {
  value *x = input(self, 0), *slopes = input(self, 1);
  double slope;
  if (is_scalar(slopes, &slope) && slopes->shape.rank <= x->shape.rank)
    return emit_with_alpha(self, "LeakyRelu", x, slope);
  value *below = binary(self, "Mul", with_scalar(self, "Minimum", x, 0), slopes);
  return binary(self, "AddV2", unary(self, "Relu", x), below);
}

static value *map_elu(importer *self, const char *is_scaled) {
  float alpha = float_attribute(self, "alpha", is_scaled ? 1.67326319F : 1);
  return with_scalar(self, "Mul", emit_with_alpha(self, "Elu", input(self, 0), alpha),
                     is_scaled ? float_attribute(self, "gamma", 1.05070102F) : 1);
}

static value *map_mish(importer *self, const char *) {
  value *x = input(self, 0);
  return binary(self, "Mul", x, unary(self, "Tanh", unary(self, "Softplus", x)));
}

static value *map_swish(importer *self, const char *gate) {
  value *x = input(self, 0);
  value *scaled = with_scalar(self, "Mul", x, float_attribute(self, "alpha", 1));
  return binary(self, "Mul", x, unary(self, gate, scaled));
}

// (1 + tanh(y)) / 2 is sigmoid(2 y).
static value *map_gelu(importer *self, const char *op) {
  value *x = input(self, 0);
  if (WORD_ATTRIBUTE(self, "approximate", "none", "tanh") == 0) return unary(self, op, x);
  double scale = 2 * sqrt(M_2_PI);
  value *curve = with_scalar(self, "Mul", binary(self, "Mul", x, x), scale * 0.044715);
  curve = binary(self, "Mul", x, with_scalar(self, "AddV2", curve, scale));
  return binary(self, "Mul", x, unary(self, "Sigmoid", curve));
}

// ---- Matrix products ----

// Each row of `a`, along its last axis, times one matrix. On an image, that is a 1x1 convolution.
static value *times_matrix(importer *self, value *a, value *matrix, bool is_turned) {
  if (matrix->shape.rank != 2) refuse(self, "input 1 must be a matrix");
  int last = a->shape.rank - 1;
  size depth = matrix->shape.dims[is_turned], width = matrix->shape.dims[!is_turned];
  shape to = a->shape, flat = {2, {span(&to, 0, last), to.dims[last]}};
  to.dims[last] = width;
  if (a->is_wrapper && last == 3 && same_size(flat.dims[1], depth) && !is_turned) {
    to = a->inputs[0]->shape;
    to.dims[1] = width;
    value *node = EMIT(self, "Conv2D", &to, a->inputs[0], raised(self, matrix, 4));
    set_word(self, node, "padding", "VALID");
    set_word(self, node, "data_format", "NCHW");
    return rewrapped(self, a, node);
  }
  value *rows = with_shape(self, a, &flat);
  value *node = EMIT(self, "MatMul", (&(shape){2, {rows->shape.dims[0], width}}), rows, matrix);
  if (is_turned) set_word(self, node, "transpose_b", "true");
  return with_shape(self, node, &to);
}

static value *map_gemm(importer *self, const char *) {
  value *a = float_input(self, 0, 1);
  int last = a->shape.rank - 1;
  if (int_attribute(self, "transA", 0) && last > 0) a = axis_moved(self, a, last, last - 1);
  value *y = times_matrix(self, a, float_input(self, 1, 2), int_attribute(self, "transB", 0));
  y = with_scalar(self, "Mul", y, float_attribute(self, "alpha", 1));
  float beta = float_attribute(self, "beta", 1);
  if (!optional_input(self, 2) || beta == 0) return y;
  value *c = with_scalar(self, "Mul", float_input(self, 2, 0), beta);
  bool is_bias = last == 1 && same_shape(&c->shape, &(shape){1, {y->shape.dims[1]}});
  return is_bias ? EMIT(self, "BiasAdd", &y->shape, y, c) : binary(self, "AddV2", y, c);
}

// A vector counts as a row on the left and a column on the right, and that axis is then dropped.
static value *map_matmul(importer *self, const char *op) {
  value *a = float_input(self, 0, 1), *b = float_input(self, 1, 1), *y;
  bool has_rows = a->shape.rank > 1, has_columns = b->shape.rank > 1;
  if (!has_rows) a = raised(self, a, 2);
  if (!has_columns) b = with_shape(self, b, &(shape){2, {b->shape.dims[0], FIXED(1)}});
  shape left = a->shape, right = b->shape;
  size columns = right.dims[--right.rank], rows = left.dims[left.rank - 2];
  left.rank -= 2;
  right.rank--;
  shape to = broadcast_shape(self, &left, &right), whole = to;
  add_axis(self, &whole, rows);
  add_axis(self, &whole, columns);
  y = right.rank ? EMIT(self, op, &whole, a, b) : times_matrix(self, a, b, false);
  if (has_rows && has_columns) return y;
  if (has_rows) add_axis(self, &to, rows);
  if (has_columns) add_axis(self, &to, columns);
  return with_shape(self, y, &to);
}

const mapping math_mappings[] = {
    {"Abs", map_unary, "Abs"},
    {"Add", map_binary, "AddV2"},
    {"Cast", map_cast},
    {"CastLike", map_cast, "like"},
    {"Ceil", map_unary, "Ceil"},
    {"Clip", map_clip},
    {"Div", map_binary, "RealDiv"},
    {"Elu", map_elu},
    {"Equal", map_binary, "Equal"},
    {"Erf", map_unary, "Erf"},
    {"Exp", map_unary, "Exp"},
    {"Floor", map_unary, "Floor"},
    {"Gelu", map_gelu, "Gelu"},
    {"Gemm", map_gemm},
    {"HardSigmoid", map_hard_sigmoid, "HardSigmoid"},
    {"HardSwish", map_unary, "HardSwish"},
    {"LeakyRelu", map_leaky_relu},
    {"Log", map_unary, "Log"},
    {"MatMul", map_matmul, "BatchMatMulV2"},
    {"Max", map_many, "Maximum"},
    {"Mean", map_many},
    {"Min", map_many, "Minimum"},
    {"Mish", map_mish},
    {"Mod", map_mod, "Mod"},
    {"Mul", map_binary, "Mul"},
    {"Neg", map_unary, "Neg"},
    {"PRelu", map_prelu},
    {"Pow", map_power, "Pow"},
    {"Reciprocal", map_reciprocal, "RealDiv"},
    {"Relu", map_unary, "Relu"},
    {"Selu", map_elu, "scaled"},
    {"Sigmoid", map_unary, "Sigmoid"},
    {"Softplus", map_unary, "Softplus"},
    {"Sqrt", map_unary, "Sqrt"},
    {"Sub", map_binary, "Sub"},
    {"Sum", map_many, "AddV2"},
    {"Swish", map_swish, "Sigmoid"},
    {"Tanh", map_unary, "Tanh"},
    {"Where", map_where},
    {0},
};
