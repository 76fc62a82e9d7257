// Sizes, constants and nodes.
#include <stdio.h>
#include <stdlib.h>

#include "tools/import/importer.h"

// No tensor has more elements, so sums and small multiples of sizes can't overflow.
constexpr int64_t MOST_ELEMENTS = (int64_t)1 << 38;
// Larger float constants are left for weft's kernels to work on, when the graph is loaded.
enum { MOST_FOLDED = 4096 };

const symbol unknown;

const char *type_name(int type) {
  static const char *const names[] = {"no type",    "float32", "uint8",  "int8",   "uint16",
                                      "int16",      "int32",   "int64",  "string", "bool",
                                      "float16",    "float64", "uint32", "uint64", "complex64",
                                      "complex128", "bfloat16"};
  return type >= 0 && type < COUNT_OF(names) ? names[type] : "a narrow or unknown type";
}

void check_type(importer *self, int type) {
  if (type != FLOAT && type != UINT8 && type != INT32 && type != INT64)
    refuse(self, "tensors must be float32, int32, int64 or uint8, not %s", type_name(type));
}

// ---- Sizes ----

bool same_size(size a, size b) {
  return a.factor == b.factor && a.symbol == b.symbol && a.symbol != &unknown;
}

bool same_shape(const shape *a, const shape *b) {
  bool same = a->rank == b->rank;
  for (int axis = 0; same && axis < a->rank; axis++) same = same_size(a->dims[axis], b->dims[axis]);
  return same;
}

size span(const shape *of, int first, int end) {
  size product = FIXED(1);
  for (const size *next = of->dims + first; next < of->dims + end; next++) {
    product.factor *= next->factor;
    if (next->symbol) product.symbol = product.symbol ? &unknown : next->symbol;
  }
  return product.factor == 0 ? FIXED(0) : product.symbol == &unknown ? UNKNOWN_SIZE : product;
}

int64_t known(importer *self, size s) {
  if (!s.symbol) return s.factor;
  const char *name = s.symbol->name, *hint = name ? formatted(self, " --dim %s=N", name) : "";
  for (const value *x = self->first; !name && x && x->is_input; x = x->next) {
    for (int axis = 0; axis < x->shape.rank; axis++) {
      const symbol *named = x->shape.dims[axis].symbol;
      if (named && named->tensor == x && named->axis == axis)
        hint = formatted(self, "%.500s --dim %s=N", hint, named->name);
    }
  }
  refuse(self, "it needs a size that the model leaves open; fix that with%s", hint);
}

void add_axis(importer *self, shape *to, size s) {
  if (to->rank == WEFT_MAX_RANK) refuse(self, "a tensor may have at most %d axes", WEFT_MAX_RANK);
  to->dims[to->rank++] = s;
}

void check_shape(importer *self, const shape *of) {
  int64_t room = MOST_ELEMENTS;
  for (int axis = 0; axis < of->rank; axis++) {
    int64_t count = of->dims[axis].factor;
    if (count < 0) refuse(self, "a size of %" PRId64 " is not possible", count);
    if (count > room) refuse(self, "a tensor is past the limit of 1 TB");
    room /= most(count, 1);
  }
}

// ---- Constants ----

static bool is_stored_as_float(element_type type) { return type == FLOAT || type == FLOAT16; }

long double round_to_type(long double amount, element_type type) {
  switch (type) {
    case FLOAT16: return (_Float16)(double)amount;
    case FLOAT: return (float)amount;
    case DOUBLE: return (double)amount;
    case BOOL: return amount != 0;
    default: return truncl(amount);
  }
}

value *new_value(importer *self, element_type type, const shape *of) {
  check_shape(self, of);
  value *made = take(self, 1, sizeof *made);
  *made = (value){type, *of, .origin = ""};
  for (int axis = 0; axis < of->rank; axis++) {
    if (of->dims[axis].symbol != &unknown) continue;
    symbol *own = take(self, 1, sizeof *own);
    *own = (symbol){made, axis};
    made->shape.dims[axis] = (size){1, own};
  }
  *(self->last ? &self->last->next : &self->first) = made;
  return self->last = made;
}

value *new_constant(importer *self, element_type type, const shape *of) {
  for (int axis = 0; axis < of->rank; axis++) known(self, of->dims[axis]);
  value *made = new_value(self, type, of);
  made->data =
      take(self, count_of(made), is_stored_as_float(type) ? sizeof(float) : sizeof(int64_t));
  return made;
}

number element(const value *constant, int64_t index) {
  const symbol *of = constant->symbols ? constant->symbols[index] : nullptr;
  if (constant->type == DOUBLE) return (number){((const double *)constant->data)[index], of};
  if (is_real(constant->type)) return (number){((const float *)constant->data)[index], of};
  return (number){((const int64_t *)constant->data)[index], of};
}

size size_element(const value *constant, int64_t index) {
  number found = element(constant, index);
  return (size){(int64_t)found.factor, found.symbol};
}

static bool fits(long double whole, element_type type) {
  long double half = type == INT64 ? 0x1p63L : type == INT32 ? 0x1p31L : 0x1p7L;
  long double lowest = type == UINT8 ? 0 : -half;
  return whole >= lowest && whole < lowest + 2 * half;
}

void set_element(importer *self, value *constant, int64_t index, number to) {
  if (to.symbol && (to.symbol == &unknown || is_real(constant->type) || constant->type == BOOL))
    to = (number){1, &unknown};
  if (to.symbol && !constant->symbols)
    constant->symbols = take(self, count_of(constant), sizeof(symbol *));
  if (constant->symbols) constant->symbols[index] = to.symbol;
  long double rounded = round_to_type(to.factor, constant->type);
  if (is_stored_as_float(constant->type))
    ((float *)constant->data)[index] = (float)rounded;
  else if (constant->type == DOUBLE)
    ((double *)constant->data)[index] = (double)rounded;
  else if (fits(rounded, constant->type))
    ((int64_t *)constant->data)[index] = (int64_t)rounded;
  else
    refuse(self, "%Lg does not fit %s", to.factor, type_name(constant->type));
}

value *scalar(importer *self, element_type type, long double amount) {
  value *made = new_constant(self, type, &(shape){});
  set_element(self, made, 0, (number){amount});
  return made;
}

value *int_list(importer *self, const int64_t *items, int64_t count) {
  value *made = new_constant(self, INT64, &(shape){1, {FIXED(count)}});
  if (items) memcpy((void *)made->data, items, count * sizeof *items);
  return made;
}

value *size_list(importer *self, const shape *sizes) {
  value *made = int_list(self, nullptr, sizes->rank);
  for (int i = 0; i < sizes->rank; i++)
    set_element(self, made, i, (number){sizes->dims[i].factor, sizes->dims[i].symbol});
  return made;
}

bool is_scalar(const value *x, double *out_amount) {
  if (!x->data || x->symbols || x->type != FLOAT || count_of(x) != 1) return false;
  *out_amount = (double)element(x, 0).factor;
  return true;
}

bool can_fold(value *const *inputs, int count, const shape *result) {
  for (int i = 0; i < count; i++)
    if (!inputs[i]->data) return false;
  int64_t elements = 1;
  for (int axis = 0; axis < result->rank; axis++) {
    if (result->dims[axis].symbol) return false;
    elements = least(elements * least(result->dims[axis].factor, INT32_MAX), INT32_MAX);
  }
  return inputs[0]->type != FLOAT || elements <= MOST_FOLDED;
}

// ---- Nodes ----

// A list can hold the named sizes of inputs. Any other size has to be read from its tensor.
static value *spelled_out(importer *self, value *list) {
  bool all_named = true;
  for (int64_t i = 0; i < count_of(list); i++) {
    size item = size_element(list, i);
    if (!item.symbol) continue;
    all_named &= is_named(item);
    if (item.factor != 1 || !item.symbol->tensor || count_of(list) > WEFT_MAX_RANK ||
        list->shape.rank > 1 || (list->shape.rank == 0 && !all_named))
      known(self, item);
  }
  if (all_named) return list;
  value *parts[WEFT_MAX_RANK + 1];
  int count = 0;
  for (; count < count_of(list); count++) {
    size item = size_element(list, count);
    if (!item.symbol || is_named(item)) {
      parts[count] = size_list(self, &(shape){1, {item}});
      continue;
    }
    value *tensor = item.symbol->tensor;
    value *sizes = EMIT(self, "Shape", (&(shape){1, {FIXED(tensor->shape.rank)}}), tensor);
    sizes->type = INT64;
    set_word(self, sizes, "out_type", "int64");
    parts[count] = sliced(self, sizes, 0, item.symbol->axis, 1);
  }
  parts[count] = scalar(self, INT64, 0);
  return emit(self, "ConcatV2", &list->shape, parts, count + 1);
}

value *emit(importer *self, const char *op, const shape *of, value *const *inputs, int count) {
  value **kept = take(self, count, sizeof(value *));
  for (int i = 0; i < count; i++) {
    value *x = inputs[i];
    if (x->ramp.first) known(self, x->shape.dims[0]);
    check_type(self, x->type);
    if (x->symbols && x->type == FLOAT) known(self, UNKNOWN_SIZE);
    kept[i] = x->symbols ? spelled_out(self, x) : x;
  }
  value *node = new_value(self, inputs[0]->type, of);
  node->op = op;
  node->inputs = kept;
  node->input_count = count;
  node->origin = self->scope;
  return node;
}

static void add_attribute(importer *self, value *node, attribute added) {
  attribute **end = &node->attributes;
  while (*end) end = &(*end)->next;
  *(*end = take(self, 1, sizeof added)) = added;
}

void set_word(importer *self, value *node, const char *key, const char *word) {
  add_attribute(self, node, (attribute){key, word});
}

void set_ints(importer *self, value *node, const char *key, const int64_t *items, int count) {
  add_attribute(self, node, (attribute){key, nullptr, int_list(self, items, count)->data, count});
}

const char *float_text(importer *self, float amount) {
  enum { ALWAYS_ENOUGH = 9 };
  char text[32];
  for (int digits = 6; digits <= ALWAYS_ENOUGH; digits++) {
    snprintf(text, sizeof text, "%.*g", digits, amount);
    if ((float)strtod(text, nullptr) == amount) break;
  }
  return formatted(self, "%s", text);
}
