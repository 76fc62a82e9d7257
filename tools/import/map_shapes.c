// ONNX's constants and shapes, and its ops that keep every element.
#include "tools/import/importer.h"

// ---- Constants and shapes ----

static value *map_constant(importer *self, const char *) {
  const Onnx__Attribute *given = find_attribute(self, "value", A_TENSOR);
  if (given) return read_tensor(self, given->tensor);
  if ((given = find_attribute(self, "value_float", A_FLOAT)))
    return scalar(self, FLOAT, given->real);
  if ((given = find_attribute(self, "value_int", AN_INT)))
    return scalar(self, INT64, given->integer);
  value *floats = read_float_list(self, "value_floats");
  return floats ? floats : required_ints(self, "value_ints", NO_INPUT);
}

static value *map_filled(importer *self, const char *) {
  const Onnx__Attribute *given = find_attribute(self, "value", A_TENSOR);
  value *filler = given ? read_tensor(self, given->tensor) : scalar(self, FLOAT, 0);
  shape to = shape_argument(self, "shape", 0);
  check_shape(self, &to);
  return broadcast(self, with_shape(self, filler, &(shape){}), &to);
}

static value *map_range(importer *self, const char *) {
  number given[3];
  for (int i = 0; i < 3; i++)
    given[i] = element(with_shape(self, constant_input(self, i), &(shape){}), 0);
  number start = given[0], end = given[1], step = given[2];
  element_type type = input(self, 0)->type;
  expect_attribute(self, "stash_type", FLOAT);
  if (start.symbol || step.symbol ||
      (end.symbol && (type != INT64 || start.factor != 0 || step.factor != 1)))
    known(self, UNKNOWN_SIZE);
  if (end.symbol) {
    value *ramp = new_value(self, type, &(shape){1, {{(int64_t)end.factor, end.symbol}}});
    ramp->ramp.first = int_list(self, nullptr, 1);
    ramp->ramp.step = 1;
    return ramp;
  }
  long double count = is_real(type)
                          ? ceil(((double)end.factor - (double)start.factor) / (double)step.factor)
                          : ceill((end.factor - start.factor) / step.factor);
  if (!(fabsl(count) < INT32_MAX)) refuse(self, "the range has no end");
  value *made = new_constant(self, type, &(shape){1, {FIXED(most((int64_t)count, 0))}});
  for (int64_t i = 0; i < count; i++) {
    long double offset = round_to_type(i * step.factor, type);
    set_element(self, made, i, (number){start.factor + offset});
  }
  return made;
}

static value *map_shape(importer *self, const char *is_size) {
  const shape *of = &input(self, 0)->shape;
  if (is_size)
    return with_shape(self, size_list(self, &(shape){1, {span(of, 0, of->rank)}}), &(shape){});
  int64_t first = position_among(int_attribute(self, "start", 0), of->rank, 0, of->rank);
  int64_t end = position_among(int_attribute(self, "end", of->rank), of->rank, first, of->rank);
  return sliced(self, size_list(self, of), 0, first, end - first);
}

// ---- The same elements in another shape ----

static value *map_identity(importer *self, const char *is_dropout) {
  if (!is_dropout) return input(self, 0);
  // Outside training, it drops nothing.
  float_attribute(self, "ratio", 0);
  int_attribute(self, "seed", 0);
  optional_input(self, 1);
  if (optional_input(self, 2) &&
      element(with_shape(self, constant_input(self, 2), &(shape){}), 0).factor != 0)
    refuse(self, "training_mode is not supported");
  return input(self, 0);
}

static shape replace_zeros_with_ones(shape dims) {
  for (int axis = 0; axis < dims.rank; axis++)
    if (dims.dims[axis].factor == 0) dims.dims[axis] = FIXED(1);
  return dims;
}

// What is left of `whole` when the sizes in `part` have been divided out. If `part` has a 0, only
// the nonzero sizes count, as in weft's Reshape.
static size remaining_size(shape whole, shape part) {
  if (is_fixed_at(span(&part, 0, part.rank), 0)) whole = replace_zeros_with_ones(whole);
  part = replace_zeros_with_ones(part);
  int64_t divisor = span(&part, 0, part.rank).factor;
  for (const size *taken = part.dims; taken < part.dims + part.rank; taken++) {
    if (!taken->symbol) continue;
    size *match = whole.dims;
    while (match < whole.dims + whole.rank && match->symbol != taken->symbol) match++;
    if (match == whole.dims + whole.rank) return UNKNOWN_SIZE;
    match->symbol = nullptr;
  }
  size left = span(&whole, 0, whole.rank);
  if (left.symbol && (left.symbol == &unknown || left.factor % divisor)) return UNKNOWN_SIZE;
  return (size){left.factor / divisor, left.symbol};
}

static value *map_reshape(importer *self, const char *) {
  value *x = input(self, 0);
  shape to = shape_argument(self, "shape", 1);
  bool zero_copies = !int_attribute(self, "allowzero", 0);
  size *left_open = nullptr;
  for (int axis = 0; axis < to.rank; axis++) {
    if (zero_copies && is_fixed_at(to.dims[axis], 0))
      to.dims[axis] = x->shape.dims[axis_among(self, axis, x->shape.rank)];
    if (!left_open && is_fixed_at(to.dims[axis], -1)) *(left_open = &to.dims[axis]) = FIXED(1);
  }
  check_shape(self, &to);
  if (left_open) *left_open = remaining_size(x->shape, to);
  return with_shape(self, x, &to);
}

static value *map_flatten(importer *self, const char *) {
  value *x = input(self, 0);
  int rank = x->shape.rank;
  int64_t given = int_attribute(self, "axis", 1);
  int axis = given == rank ? rank : axis_among(self, given, rank);
  return with_shape(self, x, &(shape){2, {span(&x->shape, 0, axis), span(&x->shape, axis, rank)}});
}

static unsigned axis_set(importer *self, const value *list, int rank) {
  int axes[WEFT_MAX_RANK];
  unsigned set = 0;
  for (int i = read_axes(self, list, rank, axes); i-- > 0;) set |= 1U << axes[i];
  return set;
}

static value *map_squeeze(importer *self, const char *) {
  value *x = input(self, 0), *list = int_argument(self, "axes", 1);
  unsigned named = axis_set(self, list, x->shape.rank);
  shape to = {};
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (list ? !(named >> axis & 1) : known(self, x->shape.dims[axis]) != 1)
      add_axis(self, &to, x->shape.dims[axis]);
  return with_shape(self, x, &to);
}

static value *map_unsqueeze(importer *self, const char *) {
  value *x = input(self, 0), *list = required_ints(self, "axes", 1);
  shape to = x->shape;
  for (int64_t i = 0; i < count_of(list); i++) add_axis(self, &to, FIXED(1));
  unsigned added = axis_set(self, list, to.rank);
  for (int axis = 0, next = 0; axis < to.rank; axis++)
    to.dims[axis] = added >> axis & 1 ? FIXED(1) : x->shape.dims[next++];
  return with_shape(self, x, &to);
}

static value *map_transpose(importer *self, const char *) {
  value *x = input(self, 0), *list = int_argument(self, "perm", NO_INPUT);
  int rank = x->shape.rank, axes[WEFT_MAX_RANK];
  if (read_axes(self, list, rank, axes) != rank) refuse(self, "'perm' must name all %d axes", rank);
  int64_t order[WEFT_MAX_RANK] = {};
  for (int axis = 0; axis < rank; axis++) order[axis] = list ? axes[axis] : rank - 1 - axis;
  return transposed(self, x, order);
}

// DepthToSpace and SpaceToDepth: between [n, c, h, b, w, b] and the channels split as `mode` says.
static value *map_blocks(importer *self, const char *to_depth) {
  static const int64_t orders[2][2][6] = {{{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}},
                                          {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}}};
  value *x = input(self, 0);
  int64_t block = int_attribute(self, "blocksize", 0);
  if (x->shape.rank != 4 || block < 1 || block > INT16_MAX)
    refuse(self, "it needs an image and a blocksize");
  int channels_lead = WORD_ATTRIBUTE(self, "mode", "DCR", "CRD");
  size n = x->shape.dims[0], b = FIXED(block);
  size c = FIXED(known(self, x->shape.dims[1]) / (to_depth ? 1 : block * block));
  size h = FIXED(known(self, x->shape.dims[2]) / (to_depth ? block : 1));
  size w = FIXED(known(self, x->shape.dims[3]) / (to_depth ? block : 1));
  shape split = to_depth        ? (shape){6, {n, c, h, b, w, b}}
                : channels_lead ? (shape){6, {n, c, b, b, h, w}}
                                : (shape){6, {n, b, b, c, h, w}};
  x = transposed(self, with_shape(self, x, &split), orders[to_depth != nullptr][channels_lead]);
  const shape *moved = &x->shape;
  return with_shape(self, x,
                    to_depth ? &(shape){4, {n, span(moved, 1, 4), h, w}}
                             : &(shape){4, {n, c, span(moved, 2, 4), span(moved, 4, 6)}});
}

const mapping shape_mappings[] = {
    {"Constant", map_constant},
    {"ConstantOfShape", map_filled},
    {"DepthToSpace", map_blocks},
    {"Dropout", map_identity, "dropout"},
    {"Flatten", map_flatten},
    {"Identity", map_identity},
    {"Range", map_range},
    {"Reshape", map_reshape},
    {"Shape", map_shape},
    {"Size", map_shape, "size"},
    {"SpaceToDepth", map_blocks, "to depth"},
    {"Squeeze", map_squeeze},
    {"Transpose", map_transpose},
    {"Unsqueeze", map_unsqueeze},
    {0},
};
