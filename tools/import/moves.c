// Values that only rearrange others.
#include "tools/import/importer.h"

// A constant whose element at each position is x's at the sum of the position times `steps`.
static value *picked(importer *self, const value *x, const shape *to, const int64_t *steps) {
  value *made = new_constant(self, x->type, to);
  for (int64_t i = 0, count = count_of(made); i < count; i++) {
    int64_t from = 0, rest = i;
    for (int axis = to->rank - 1; axis >= 0; rest /= to->dims[axis--].factor)
      from += rest % to->dims[axis].factor * steps[axis];
    set_element(self, made, i, element(x, from));
  }
  made->origin = x->origin;
  return made;
}

static int64_t step_along(const value *x, int axis) {
  return span(&x->shape, axis + 1, x->shape.rank).factor;
}

// ---- Reshaping ----

// The size that is hardest to write is left for Reshape to work out.
static value *reshape_list(importer *self, shape sizes) {
  size *hardest = nullptr;
  for (size *s = sizes.dims; s < sizes.dims + sizes.rank; s++)
    if (s->symbol && !is_named(*s) && (!hardest || s->factor != 1 || !s->symbol->tensor))
      hardest = s;
  if (hardest) *hardest = FIXED(-1);
  return size_list(self, &sizes);
}

value *with_shape(importer *self, value *x, const shape *to) {
  check_shape(self, to);
  if (is_op(x, "Reshape")) x = x->inputs[0];
  if (same_shape(&x->shape, to)) return x;
  size had = span(&x->shape, 0, x->shape.rank), has = span(to, 0, to->rank);
  if (!had.symbol && !has.symbol && had.factor != has.factor)
    refuse(self, "%" PRId64 " elements can't be reshaped to %" PRId64, had.factor, has.factor);
  if (x->data) {
    for (int axis = 0; axis < to->rank; axis++) known(self, to->dims[axis]);
    value *made = new_value(self, x->type, to);
    made->data = x->data;
    made->symbols = x->symbols;
    made->origin = x->origin;
    return made;
  }
  if (x->ramp.first && to->rank && same_size(to->dims[0], x->shape.dims[0])) {
    shape one = *to;
    one.dims[0] = FIXED(1);
    value *made = new_value(self, x->type, to);
    made->ramp.first = with_shape(self, x->ramp.first, &one);
    made->ramp.step = x->ramp.step;
    return made;
  }
  value *shuffled = channel_shuffle(self, x, to);
  return shuffled ? shuffled : EMIT(self, "Reshape", to, x, reshape_list(self, *to));
}

value *raised(importer *self, value *x, int rank) {
  shape to = {};
  for (int axis = x->shape.rank - rank; axis < x->shape.rank; axis++)
    add_axis(self, &to, axis < 0 ? FIXED(1) : x->shape.dims[axis]);
  return with_shape(self, x, &to);
}

value *widened(importer *self, value *x) {
  if (is_op(x, "Squeeze")) return x->inputs[0];
  const size *dims = x->shape.dims;
  shape to = {4, {dims[0], dims[1], FIXED(1), dims[2]}};
  return x->data ? with_shape(self, x, &to)
                 : EMIT(self, "ExpandDims", &to, x, scalar(self, INT64, 2));
}

value *narrowed(importer *self, value *x) {
  const size *dims = x->shape.dims;
  value *node = EMIT(self, "Squeeze", (&(shape){3, {dims[0], dims[1], dims[3]}}), x);
  set_word(self, node, "axis", "2");
  node->is_wrapper = true;
  return node;
}

// ---- Transposing ----

value *transposed(importer *self, value *x, const int64_t *order) {
  int rank = x->shape.rank;
  int64_t whole[WEFT_MAX_RANK] = {}, steps[WEFT_MAX_RANK] = {};
  for (int axis = 0; axis < rank; axis++)
    whole[axis] =
        is_op(x, "Transpose") ? size_element(x->inputs[1], order[axis]).factor : order[axis];
  if (is_op(x, "Transpose")) x = x->inputs[0];
  shape to = {rank};
  bool moves = false, moves_channels_last = rank == 4 || rank == 5;
  for (int axis = 0; axis < rank; axis++) {
    to.dims[axis] = x->shape.dims[whole[axis]];
    steps[axis] = step_along(x, (int)whole[axis]);
    moves |= whole[axis] != axis;
    moves_channels_last &= whole[axis] == (axis == rank - 1 ? 1 : axis + (axis > 0));
  }
  if (!moves) return x;
  if (can_fold(&x, 1, &to)) return picked(self, x, &to, steps);
  value *node = EMIT(self, "Transpose", &to, x, int_list(self, whole, rank));
  node->is_wrapper = moves_channels_last;
  return node;
}

value *axis_moved(importer *self, value *x, int from, int to) {
  int64_t order[WEFT_MAX_RANK] = {};
  for (int axis = 0, next = 0; axis < x->shape.rank; axis++) {
    next += next == from;
    order[axis] = axis == to ? from : next++;
  }
  return transposed(self, x, order);
}

// ---- Cutting and joining ----

static value *gather_constant(importer *self, const value *x, int axis, const value *indices,
                              const shape *to) {
  value *made = new_constant(self, x->type, to);
  int64_t inner = step_along(x, axis), picks = count_of(indices),
          along = x->shape.dims[axis].factor;
  for (int64_t i = 0, count = count_of(made); i < count; i++) {
    int64_t index = known(self, size_element(indices, i / inner % picks));
    if (index < -along || index >= along)
      refuse(self, "there is no index %" PRId64 " among %" PRId64, index, along);
    int64_t row = i / inner / picks * along + (index < 0 ? index + along : index);
    set_element(self, made, i, element(x, row * inner + i % inner));
  }
  made->origin = x->origin;
  return made;
}

// PyTorch spells a change of strides as a Gather of every element, in order.
static bool takes_all_in_order(const value *x, const value *indices) {
  const value *first = indices->ramp.first;
  bool all = first && x->shape.rank == 1 && indices->ramp.step == count_of(first) &&
             same_size(x->shape.dims[0], span(&indices->shape, 0, indices->shape.rank));
  for (int64_t i = 0; all && i < count_of(first); i++) all = is_fixed_at(size_element(first, i), i);
  return all;
}

static bool gathers_along(const value *x, int axis) {
  return is_op(x, "GatherV2") && x->inputs[1]->data && x->inputs[1]->shape.rank == 1 &&
         size_element(x->inputs[2], 0).factor == axis;
}

value *gathered(importer *self, value *x, int axis, value *indices) {
  if (takes_all_in_order(x, indices)) return with_shape(self, x, &indices->shape);
  shape to = {};
  for (int a = 0; a < x->shape.rank; a++)
    for (int k = 0; k < (a == axis ? indices->shape.rank : 1); k++)
      add_axis(self, &to, a == axis ? indices->shape.dims[k] : x->shape.dims[a]);
  if (can_fold((value *[]){x, indices}, 2, &to))
    return gather_constant(self, x, axis, indices, &to);
  if (gathers_along(x, axis) && indices->data) {
    indices = gathered(self, x->inputs[1], 0, indices);
    x = x->inputs[0];
  }
  return EMIT(self, "GatherV2", &to, x, indices, scalar(self, INT64, axis));
}

value *sliced(importer *self, value *x, int axis, int64_t first, int64_t count) {
  shape to = x->shape, corner = {to.rank}, sizes = {to.rank};
  if (first == 0 && (count < 0 || is_fixed_at(to.dims[axis], count))) return x;
  to.dims[axis] = count < 0 ? UNKNOWN_SIZE : FIXED(count);
  if (can_fold(&x, 1, &to) || gathers_along(x, axis)) {
    value *indices = int_list(self, nullptr, count);
    for (int64_t i = 0; i < count; i++) set_element(self, indices, i, (number){first + i});
    return gathered(self, x, axis, indices);
  }
  corner.dims[axis] = FIXED(first);
  for (int a = 0; a < to.rank; a++) sizes.dims[a] = FIXED(a == axis ? count : -1);
  return EMIT(self, "Slice", &to, x, size_list(self, &corner), size_list(self, &sizes));
}

static shape joined_shape(importer *self, value *const *parts, int count, int axis) {
  shape to = parts[0]->shape;
  for (int i = 1; i < count; i++) {
    if (parts[i]->shape.rank != to.rank || parts[i]->type != parts[0]->type)
      refuse(self, "its inputs differ in type or in their number of axes");
    for (int a = 0; a < to.rank; a++) {
      size *sum = &to.dims[a], next = parts[i]->shape.dims[a];
      if (a == axis)
        *sum = sum->symbol == next.symbol ? (size){sum->factor + next.factor, next.symbol}
                                          : UNKNOWN_SIZE;
      else if (!sum->symbol && !next.symbol && sum->factor != next.factor)
        refuse(self, "its inputs differ in size along axis %d", a);
    }
    check_shape(self, &to);
  }
  return to;
}

static value *join_constants(importer *self, value *const *parts, int axis, const shape *to) {
  value *made = new_constant(self, parts[0]->type, to);
  int64_t width = span(to, axis, to->rank).factor;
  for (int64_t before = 0, length; before < width; before += length, parts++) {
    length = span(&(*parts)->shape, axis, to->rank).factor;
    for (int64_t i = 0, count = count_of(*parts); i < count; i++)
      set_element(self, made, i / length * width + before + i % length, element(*parts, i));
  }
  return made;
}

// DenseNet lists all its earlier features anew for each layer. Adding to the last concatenation
// instead lets every one of them lie in the same memory.
value *joined(importer *self, value *const *parts, int count, int axis) {
  if (count == 1) return parts[0];
  shape to = joined_shape(self, parts, count, axis);
  if (can_fold(parts, count, &to)) return join_constants(self, parts, axis, &to);
  value *earlier = parts[0]->latest_join, **inputs = take(self, count + 1, sizeof(value *));
  bool extends = earlier && earlier->part_count < count &&
                 size_element(earlier->inputs[earlier->input_count - 1], 0).factor == axis &&
                 memcmp(earlier->parts, parts, earlier->part_count * sizeof(value *)) == 0;
  int skipped = extends ? earlier->part_count - 1 : 0;
  memcpy(inputs, parts, count * sizeof(value *));
  inputs[count] = scalar(self, INT64, axis);
  if (extends) inputs[skipped] = earlier;
  value *node = emit(self, "ConcatV2", &to, inputs + skipped, count + 1 - skipped);
  inputs[skipped] = parts[skipped];
  node->parts = inputs;
  node->part_count = count;
  return parts[0]->latest_join = node;
}

value *padded_with_zeros(importer *self, value *x, const int64_t *before, const int64_t *after) {
  shape to = x->shape;
  value *amounts = new_constant(self, INT64, &(shape){2, {FIXED(to.rank), FIXED(2)}});
  for (int axis = 0; axis < to.rank; axis++) {
    set_element(self, amounts, 2 * axis, (number){before[axis]});
    set_element(self, amounts, 2 * axis + 1, (number){after[axis]});
    size *grown = &to.dims[axis];
    if (before[axis] + after[axis])
      *grown = grown->symbol ? UNKNOWN_SIZE : FIXED(grown->factor + before[axis] + after[axis]);
  }
  return same_shape(&to, &x->shape) ? x : EMIT(self, "Pad", &to, x, amounts);
}

// ---- Broadcasting ----

shape broadcast_shape(importer *self, const shape *a, const shape *b) {
  if (a->rank < b->rank) return broadcast_shape(self, b, a);
  shape to = *a;
  for (int axis = 0; axis < b->rank; axis++) {
    size *ours = &to.dims[axis + a->rank - b->rank], theirs = b->dims[axis];
    if (same_size(*ours, theirs) || is_fixed_at(theirs, 1)) continue;
    if (is_fixed_at(*ours, 1) || (ours->symbol && !theirs.symbol))
      *ours = theirs;
    else if (ours->symbol)
      *ours = UNKNOWN_SIZE;
    else if (!theirs.symbol)
      refuse(self, "the sizes %" PRId64 " and %" PRId64 " don't broadcast", ours->factor,
             theirs.factor);
  }
  return to;
}

value *broadcast(importer *self, value *x, const shape *to) {
  if (same_shape(&x->shape, to)) return x;
  if (!can_fold(&x, 1, to)) return EMIT(self, "BroadcastTo", to, x, size_list(self, to));
  int64_t steps[WEFT_MAX_RANK] = {};
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (!is_fixed_at(x->shape.dims[axis], 1))
      steps[axis + to->rank - x->shape.rank] = step_along(x, axis);
  return picked(self, x, to, steps);
}
