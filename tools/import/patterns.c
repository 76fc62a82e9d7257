// Finds the ops that exporters spell out in smaller ones. What a match leaves unread is dropped
// when the graph is written.
#include "tools/import/importer.h"

// Exporters round their constants in different ways.
static bool is_near(double a, double b) { return fabs(a - b) <= 1e-6 * fabs(b); }

// The other term, if the node adds this number to it.
static value *term_beside(const value *sum, double expected) {
  double amount;
  for (int i = 0; i < 2 && is_op(sum, "AddV2"); i++)
    if (is_scalar(sum->inputs[i], &amount) && amount == expected) return sum->inputs[!i];
  return nullptr;
}

// ---- Gates: x times a function of x, with a number or two, in any order ----

typedef struct {
  double factor;
  value *terms[4];
  int count;
} product;

static void add_term(product *to, value *x, bool divides) {
  double amount;
  if (is_scalar(x, &amount))
    to->factor *= divides ? 1 / amount : amount;
  else if (divides)
    to->factor = NAN;
  else
    to->terms[to->count++] = x;
}

static bool is_product(const value *x) { return is_op(x, "Mul") || is_op(x, "RealDiv"); }

static void add_terms_of(product *to, const value *x) {
  add_term(to, x->inputs[0], false);
  add_term(to, x->inputs[1], is_op(x, "RealDiv"));
}

// The x of 1 + erf(x / sqrt(2)).
static value *gelu_argument(const value *gate) {
  const value *erf = term_beside(gate, 1);
  product scaled = {1};
  if (erf && is_op(erf, "Erf") && is_product(erf->inputs[0])) add_terms_of(&scaled, erf->inputs[0]);
  return scaled.count == 1 && is_near(scaled.factor, M_SQRT1_2) ? scaled.terms[0] : nullptr;
}

// The x of relu6(x + 3).
static value *ramp_argument(const value *gate) {
  return is_op(gate, "Relu6") ? term_beside(gate->inputs[0], 3) : nullptr;
}

static value *gated(importer *self, const product *p) {
  if (p->count == 1 && is_near(p->factor, 1.0 / 6) && ramp_argument(p->terms[0]))
    return unary(self, "HardSigmoid", ramp_argument(p->terms[0]));
  for (int i = 0; p->count == 2 && i < 2; i++) {
    value *x = p->terms[i], *gate = p->terms[!i];
    bool is_direct = p->factor == 1 && gate->op && gate->inputs[0] == x;
    if (is_direct && is_op(gate, "Sigmoid")) return unary(self, "Swish", x);
    if ((is_direct && is_op(gate, "HardSigmoid")) ||
        (is_near(p->factor, 1.0 / 6) && ramp_argument(gate) == x))
      return unary(self, "HardSwish", x);
    if (p->factor == 0.5 && gelu_argument(gate) == x) return unary(self, "Gelu", x);
  }
  return nullptr;
}

// Tries the operands as they are, and then with either one opened up.
static value *gated_product(importer *self, value *a, value *b, bool divides) {
  value *operands[] = {a, b}, *found = nullptr;
  for (int opened = -1; !found && opened < 2 - divides; opened++) {
    product p = {1};
    for (int i = 0; i < 2; i++) {
      if (i == opened && is_product(operands[i]))
        add_terms_of(&p, operands[i]);
      else
        add_term(&p, operands[i], i && divides);
    }
    found = gated(self, &p);
  }
  return found;
}

// ---- Layer norm ----

// The x of a mean over its last axis.
static value *averaged(const value *mean) {
  if (!is_op(mean, "Mean") || count_of(mean->inputs[1]) != 1) return nullptr;
  value *x = mean->inputs[0];
  bool is_last = size_element(mean->inputs[1], 0).factor == x->shape.rank - 1;
  return is_last && mean->shape.rank == x->shape.rank && x->shape.rank > 1 ? x : nullptr;
}

// (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon)
static value *layer_norm(importer *self, value *centred, const value *spread) {
  double epsilon;
  if (!is_op(centred, "Sub") || averaged(centred->inputs[1]) != centred->inputs[0] ||
      !is_op(spread, "Sqrt") || !is_op(spread->inputs[0], "AddV2") ||
      !is_scalar(spread->inputs[0]->inputs[1], &epsilon) || !isfinite(epsilon) ||
      centred->shape.dims[centred->shape.rank - 1].symbol)
    return nullptr;
  const value *square = averaged(spread->inputs[0]->inputs[0]);
  bool matches = square && is_op(square, "Mul") && square->inputs[0] == centred &&
                 square->inputs[1] == centred;
  return matches ? layer_normalized(self, centred->inputs[0], (float)epsilon) : nullptr;
}

// A layer norm with this as its scale (step 1) or its offset (step 2).
static value *with_affine_step(importer *self, const value *norm, value *vector, int step) {
  if (!is_op(norm, "LayerNorm") || norm->affine_steps >= step) return nullptr;
  int rank = norm->shape.rank, channels = norm->attributes->next ? 1 : rank - 1;
  int own_axis = channels + vector->shape.rank - rank;
  size width = norm->shape.dims[channels];
  if (vector->shape.rank > rank || own_axis < 0 ||
      !same_size(vector->shape.dims[own_axis], width) ||
      !same_size(span(&vector->shape, 0, vector->shape.rank), width))
    return nullptr;
  value *inputs[] = {norm->inputs[0], norm->inputs[1], norm->inputs[2]};
  inputs[step] = with_shape(self, vector, &(shape){1, {width}});
  value *node = emit(self, norm->op, &norm->shape, inputs, 3);
  node->attributes = norm->attributes;
  node->affine_steps = step;
  return node;
}

value *fused_arithmetic(importer *self, const char *op, value *a, value *b) {
  bool multiplies = strcmp(op, "Mul") == 0, divides = strcmp(op, "RealDiv") == 0;
  int step = multiplies ? 1 : strcmp(op, "AddV2") == 0 ? 2 : 0;
  value *found = with_affine_step(self, a, b, step);
  if (!found) found = with_affine_step(self, b, a, step);
  if (!found && divides) found = layer_norm(self, a, b);
  return !found && (multiplies || divides) ? gated_product(self, a, b, divides) : found;
}

// ---- Channel shuffle: split the channels into groups, transpose those, and join them again ----

value *channel_shuffle(importer *self, value *x, const shape *to) {
  if (!is_op(x, "Transpose") || !is_op(x->inputs[0], "Reshape")) return nullptr;
  const shape *split = &x->inputs[0]->shape;
  value *whole = x->inputs[0]->inputs[0];
  bool matches = to->rank > 1 && split->rank == to->rank + 1 && same_shape(to, &whole->shape) &&
                 !to->dims[1].symbol && same_size(split->dims[0], to->dims[0]) &&
                 same_size(span(split, 1, 3), to->dims[1]);
  for (int axis = 0; matches && axis < split->rank; axis++)
    matches = size_element(x->inputs[1], axis).factor == (axis == 1 || axis == 2 ? 3 - axis : axis);
  if (!matches) return nullptr;
  int64_t groups = split->dims[1].factor, width = split->dims[2].factor;
  value *order = int_list(self, nullptr, groups * width);
  for (int64_t i = 0; i < groups * width; i++) {
    int64_t source = i % groups * width + i / groups;
    set_element(self, order, i, (number){source});
  }
  return gathered(self, whole, 1, order);
}
