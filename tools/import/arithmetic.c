// Values that are computed from others: here if those are known, and otherwise by nodes.
//
// Arithmetic goes inside a wrapper, such as a Transpose to channels-last. The wrapper then meets
// its inverse and both vanish, so that the ops on either side of them can be fused.
#include "tools/import/importer.h"

static bool is(const char *op, const char *name) { return strcmp(op, name) == 0; }

static void expect_floats(importer *self, const value *x) {
  if (x->ramp.first) known(self, x->shape.dims[0]);
  if (x->type != FLOAT)
    refuse(self, "weft computes with float32, not %s, except on shapes", type_name(x->type));
}

// ---- Wrappers ----

value *rewrapped(importer *self, const value *wrapper, value *result) {
  return is_op(wrapper, "Squeeze") ? narrowed(self, result)
                                   : axis_moved(self, result, 1, result->shape.rank - 1);
}

// The operand as it would be inside the wrapper, or nullptr if that would take work.
static value *unwrapped(importer *self, const value *wrapper, value *x) {
  int rank = wrapper->shape.rank;
  if (x->is_wrapper && x->shape.rank == rank) return x->inputs[0];
  if (!(x->default_value || can_fold(&x, 1, &x->shape)) || x->shape.rank > rank) return nullptr;
  if (count_of(x) == 1) return with_shape(self, x, &(shape){});
  x = raised(self, x, rank);
  return is_op(wrapper, "Squeeze") ? widened(self, x) : axis_moved(self, x, rank - 1, 1);
}

// ---- One operand ----

value *unary(importer *self, const char *op, value *x) {
  if (x->is_wrapper) return rewrapped(self, x, unary(self, op, x->inputs[0]));
  bool rounds = is(op, "Floor") || is(op, "Ceil");
  if (!(rounds || is(op, "Neg") || is(op, "Sqrt")) || !can_fold(&x, 1, &x->shape)) {
    if (rounds) refuse(self, "it is supported only on shapes and constants");
    expect_floats(self, x);
    return EMIT(self, op, &x->shape, x);
  }
  value *made = new_constant(self, x->type, &x->shape);
  for (int64_t i = 0, count = count_of(x); i < count; i++) {
    number a = element(x, i);
    long double result = is(op, "Floor")  ? floorl(a.factor)
                         : is(op, "Ceil") ? ceill(a.factor)
                         : is(op, "Neg")  ? -a.factor
                                          : sqrt((double)a.factor);
    set_element(self, made, i, (number){result, a.symbol ? &unknown : nullptr});
  }
  return made;
}

value *cast(importer *self, value *x, element_type to) {
  if (x->type == to) return x;
  if (!x->data || (to != BOOL && to != DOUBLE)) check_type(self, to);
  if (!x->data) {
    value *node = EMIT(self, "Cast", &x->shape, x);
    node->type = to;
    set_word(self, node, "DstT", type_name(to));
    return node;
  }
  value *made = new_constant(self, to, &x->shape);
  for (int64_t i = 0, count = count_of(x); i < count; i++)
    set_element(self, made, i, element(x, i));
  made->origin = x->origin;
  return made;
}

// ---- Two operands ----

static long double plain_result(const char *op, long double a, long double b) {
  if (is(op, "AddV2")) return a + b;
  if (is(op, "Sub")) return a - b;
  if (is(op, "Mul")) return a * b;
  if (is(op, "RealDiv")) return a / b;
  if (is(op, "Pow")) return powl(a, b);
  if (is(op, "Equal")) return a == b;
  if (is(op, "Mod")) return a - b * floorl(a / b);
  return isnan(a) || (is(op, "Maximum") ? a > b : a < b) ? a : b;
}

// A long double result that is then rounded to float64 is not always the nearest float64.
static double compute_float64(const char *op, double a, double b) {
  if (is(op, "AddV2")) return a + b;
  if (is(op, "Sub")) return a - b;
  if (is(op, "Mul")) return a * b;
  return is(op, "RealDiv") ? a / b : (double)plain_result(op, a, b);
}

static number symbolic_result(const char *op, element_type type, number a, number b) {
  number plain = {type == DOUBLE ? compute_float64(op, (double)a.factor, (double)b.factor)
                                 : plain_result(op, a.factor, b.factor)};
  if (!a.symbol && !b.symbol) return plain;
  number result = {plain.factor, a.symbol ? a.symbol : b.symbol};
  bool both = a.symbol && b.symbol, alike = a.symbol == b.symbol;
  bool holds = false;
  if (is(op, "Mul")) holds = !both;
  if (is(op, "AddV2") || is(op, "Sub")) holds = alike || a.factor == 0 || b.factor == 0;
  if (is(op, "RealDiv")) {
    holds = (alike || !b.symbol) && fmodl(a.factor, b.factor) == 0;
    if (alike) result.symbol = nullptr;
  }
  // Exporters compare sizes with -1.
  if (is(op, "Equal") && (alike || a.factor * b.factor < 0)) {
    holds = true;
    result.symbol = nullptr;
  }
  if (!holds || a.symbol == &unknown || b.symbol == &unknown || result.factor < 0)
    return (number){1, &unknown};
  return result.factor == 0 ? plain : result;
}

static value *fold_binary(importer *self, const char *op, value *a, value *b, const shape *to) {
  value *made = new_constant(self, is(op, "Equal") ? BOOL : a->type, to);
  a = broadcast(self, a, to);
  b = broadcast(self, b, to);
  for (int64_t i = 0, count = count_of(made); i < count; i++)
    set_element(self, made, i, symbolic_result(op, a->type, element(a, i), element(b, i)));
  return made;
}

static value *ramp_arithmetic(importer *self, const char *op, const value *ramp, value *other,
                              const shape *to) {
  bool scales = is(op, "Mul") && count_of(other) == 1;
  if (!ramp->ramp.first || !other->data || other->symbols || !(scales || is(op, "AddV2")) ||
      to->rank != ramp->shape.rank || !same_size(to->dims[0], ramp->shape.dims[0]))
    return nullptr;
  value *made = new_value(self, ramp->type, to), *step = scalar(self, ramp->type, ramp->ramp.step);
  made->ramp.first = binary(self, op, ramp->ramp.first, other);
  made->ramp.step = size_element(scales ? binary(self, op, step, other) : step, 0).factor;
  return made;
}

// Returns the op that computes `op` on integer tensors at run time, or nullptr if there is none.
static const char *find_integer_op(const char *op) {
  if (is(op, "RealDiv")) return "TruncateDiv";
  if (is(op, "Mod")) return "FloorMod";
  return is(op, "Pow") || is(op, "Equal") ? nullptr : op;
}

value *binary(importer *self, const char *op, value *a, value *b) {
  if (a->type != b->type)
    refuse(self, "its inputs are %s and %s", type_name(a->type), type_name(b->type));
  shape to = broadcast_shape(self, &a->shape, &b->shape);
  if (can_fold((value *[]){a, b}, 2, &to)) return fold_binary(self, op, a, b, &to);
  value *made = ramp_arithmetic(self, op, a, b, &to);
  if (made) return made;
  if (!is_real(a->type) && find_integer_op(op)) return EMIT(self, find_integer_op(op), &to, a, b);
  if (is(op, "Equal") || is(op, "Mod"))
    refuse(self, "it is supported only on shapes and constants");
  expect_floats(self, a);
  const value *wrapper = a->is_wrapper ? a : b->is_wrapper ? b : nullptr;
  value *inner_a = wrapper ? unwrapped(self, wrapper, a) : nullptr;
  value *inner_b = inner_a ? unwrapped(self, wrapper, b) : nullptr;
  if (inner_b) return rewrapped(self, wrapper, binary(self, op, inner_a, inner_b));
  made = fused_arithmetic(self, op, a, b);
  return made && same_shape(&made->shape, &to) ? made : EMIT(self, op, &to, a, b);
}

value *with_scalar(importer *self, const char *op, value *x, double amount) {
  bool changes_nothing = amount == (is(op, "Mul") ? 1 : is(op, "AddV2") ? 0 : NAN);
  return changes_nothing
             ? x
             : binary(self, op, x, scalar(self, is_real(x->type) ? x->type : FLOAT, amount));
}

// ---- Along axes ----

value *reduced(importer *self, const char *op, value *x, unsigned axes, bool keep_dims) {
  expect_floats(self, x);
  if (!axes) return x;
  shape to = {}, list = {};
  for (int axis = 0; axis < x->shape.rank; axis++) {
    bool is_reduced = axes >> axis & 1;
    if (is_reduced) add_axis(self, &list, FIXED(axis));
    if (keep_dims || !is_reduced) add_axis(self, &to, is_reduced ? FIXED(1) : x->shape.dims[axis]);
  }
  value *node = EMIT(self, op, &to, x, size_list(self, &list));
  if (keep_dims) set_word(self, node, "keep_dims", "true");
  return node;
}

value *layer_normalized(importer *self, value *x, float epsilon) {
  shape channels = {1, {FIXED(known(self, x->shape.dims[x->shape.rank - 1]))}};
  bool goes_inside = x->is_wrapper && is_op(x, "Transpose");
  value *inner = goes_inside ? x->inputs[0] : x;
  value *node = EMIT(self, "LayerNorm", &inner->shape, inner,
                     broadcast(self, scalar(self, FLOAT, 1), &channels),
                     broadcast(self, scalar(self, FLOAT, 0), &channels));
  set_word(self, node, "epsilon", float_text(self, epsilon));
  if (!goes_inside) return node;
  set_word(self, node, "data_format", "NCHW");
  return rewrapped(self, x, node);
}
