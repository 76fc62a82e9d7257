// ONNX's ops that cut, join and repeat.
#include "tools/import/importer.h"

static value *map_concat(importer *self, const char *) {
  int rank = input(self, 0)->shape.rank, count = (int)self->node->n_inputs;
  value **parts = take(self, count, sizeof(value *));
  for (int i = 0; i < count; i++) parts[i] = input(self, i);
  return joined(self, parts, count, axis_among(self, int_attribute(self, "axis", rank), rank));
}

static value *map_split(importer *self, const char *) {
  value *x = input(self, 0), *lengths = int_argument(self, "split", 1), *part = nullptr,
        *first = nullptr;
  int axis = axis_among(self, int_attribute(self, "axis", 0), x->shape.rank);
  int64_t count = (int64_t)self->node->n_outputs, total = known(self, x->shape.dims[axis]),
          done = 0;
  expect_attribute(self, "num_outputs", count);
  if (count == 0 || (lengths && count_of(lengths) != count))
    refuse(self, "it needs an output for each part");
  for (int64_t i = 0; i < count; i++) {
    int64_t length = lengths ? known(self, size_element(lengths, i))
                             : least((total + count - 1) / count, total - done);
    if (length < 0 || length > total - done || (i == count - 1 && length != total - done))
      refuse(self, "its parts must add up to %" PRId64, total);
    give(self, i, part = sliced(self, x, axis, done, length));
    if (i == 0) first = part;
    done += length;
  }
  return first;
}

static value *stepped(importer *self, value *x, int axis, size from, size to, int64_t step) {
  size along = x->shape.dims[axis];
  int64_t first = known(self, from);
  bool to_end = same_size(to, along) || (!to.symbol && to.factor >= INT32_MAX);
  if (along.symbol && to_end && first >= 0 && first < INT32_MAX && step == 1)
    return sliced(self, x, axis, first, -1);
  if (step == 0 || step == INT64_MIN) refuse(self, "a step of %" PRId64 " is not possible", step);
  int64_t whole = known(self, along), falls = step < 0;
  first = position_among(first, whole, 0, whole - falls);
  int64_t end = position_among(known(self, to), whole, -falls, whole - falls);
  int64_t reach = falls ? first - end : end - first;
  int64_t count = reach > 0 ? (reach - 1) / (falls ? -step : step) + 1 : 0;
  if (step == 1) return sliced(self, x, axis, first, count);
  value *indices = int_list(self, nullptr, count);
  for (int64_t i = 0; i < count; i++) set_element(self, indices, i, (number){first + i * step});
  return gathered(self, x, axis, indices);
}

static value *map_slice(importer *self, const char *) {
  value *x = input(self, 0), *list = int_argument(self, "axes", 3),
        *steps = int_argument(self, "steps", 4);
  shape starts = shape_argument(self, "starts", 1), ends = shape_argument(self, "ends", 2);
  int axes[WEFT_MAX_RANK], count = read_axes(self, list, x->shape.rank, axes);
  if (starts.rank > count || (list && starts.rank < count) || ends.rank != starts.rank ||
      (steps && count_of(steps) != starts.rank))
    refuse(self, "its starts, ends, axes and steps must be equally many");
  for (int i = 0; i < starts.rank; i++) {
    int64_t step = steps ? known(self, size_element(steps, i)) : 1;
    x = stepped(self, x, axes[i], starts.dims[i], ends.dims[i], step);
  }
  return x;
}

static value *map_gather(importer *self, const char *) {
  value *x = input(self, 0), *indices = input(self, 1);
  if (is_real(indices->type)) refuse(self, "its indices must be integers");
  return gathered(self, x, axis_among(self, int_attribute(self, "axis", 0), x->shape.rank),
                  indices);
}

static value *map_expand(importer *self, const char *) {
  value *x = input(self, 0);
  shape requested_shape = shape_argument(self, "shape", 1);
  check_shape(self, &requested_shape);
  shape to = broadcast_shape(self, &x->shape, &requested_shape);
  // Of two different symbolic sizes, the requested one is used. Planning checks that x fits it.
  for (int axis = 0; axis < requested_shape.rank; axis++) {
    size *dim = &to.dims[axis + to.rank - requested_shape.rank];
    if (dim->symbol == &unknown) *dim = requested_shape.dims[axis];
  }
  return broadcast(self, x, &to);
}

enum { CONSTANT, REFLECT, EDGE, WRAP };

// The axis continued outward, by copies of its own elements.
static value *continued(importer *self, value *x, int axis, int64_t before, int64_t after,
                        int mode) {
  if (before + after == 0) return x;
  int64_t whole = known(self, x->shape.dims[axis]);
  if (whole == 0) refuse(self, "an empty axis has nothing to repeat");
  int64_t period = mode == REFLECT ? most(2 * whole - 2, 1) : whole;
  value *indices = int_list(self, nullptr, before + whole + after);
  for (int64_t at = -before; at < whole + after; at++) {
    int64_t source = mode == EDGE ? least(most(at, 0), whole - 1) : (at % period + period) % period;
    set_element(self, indices, before + at, (number){source < whole ? source : period - source});
  }
  return gathered(self, x, axis, indices);
}

static value *map_tile(importer *self, const char *) {
  value *x = input(self, 0);
  int64_t repeats[WEFT_MAX_RANK];
  if (!read_ints(self, "repeats", 1, repeats, x->shape.rank)) refuse(self, "'repeats' is missing");
  for (int axis = 0; axis < x->shape.rank; axis++) {
    if (repeats[axis] == 1) continue;
    check_shape(self, &(shape){2, {FIXED(repeats[axis]), x->shape.dims[axis]}});
    int64_t added = (repeats[axis] - 1) * known(self, x->shape.dims[axis]);
    x = added < 0 ? sliced(self, x, axis, 0, 0) : continued(self, x, axis, 0, added, WRAP);
  }
  return x;
}

static value *bordered(importer *self, value *x, int axis, const int64_t *amounts, value *filler) {
  value *parts[3];
  int count = 0;
  for (int side = 0; side < 2; side++) {
    shape border = x->shape;
    border.dims[axis] = FIXED(amounts[side]);
    if (amounts[side]) parts[count++] = broadcast(self, filler, &border);
    if (side == 0) parts[count++] = x;
  }
  return joined(self, parts, count, axis);
}

static value *map_pad(importer *self, const char *) {
  value *x = input(self, 0), *filler = optional_input(self, 2);
  int mode = WORD_ATTRIBUTE(self, "mode", "constant", "reflect", "edge", "wrap");
  filler = filler ? with_shape(self, filler, &(shape){})
                  : scalar(self, x->type, float_attribute(self, "value", 0));
  bool with_zeros = mode == CONSTANT && filler->data && element(filler, 0).factor == 0;
  int axes[WEFT_MAX_RANK],
      count = read_axes(self, int_argument(self, "axes", 3), x->shape.rank, axes);
  int64_t given[2 * WEFT_MAX_RANK], before[WEFT_MAX_RANK] = {}, after[WEFT_MAX_RANK] = {};
  if (!read_ints(self, "pads", 1, given, 2 * count)) refuse(self, "'pads' is missing");
  for (int i = 0; i < count; i++) {
    int axis = axes[i];
    int64_t amounts[] = {before[axis] = most(given[i], 0), after[axis] = most(given[count + i], 0)};
    int64_t cut_before = amounts[0] - given[i], cut = cut_before + amounts[1] - given[count + i];
    if (cut > 0 && cut > known(self, x->shape.dims[axis]))
      refuse(self, "it cuts more than there is");
    if (cut > 0) x = sliced(self, x, axis, cut_before, x->shape.dims[axis].factor - cut);
    if (mode != CONSTANT)
      x = continued(self, x, axis, amounts[0], amounts[1], mode);
    else if (!with_zeros)
      x = bordered(self, x, axis, amounts, filler);
  }
  return with_zeros ? padded_with_zeros(self, x, before, after) : x;
}

const mapping move_mappings[] = {
    {"Concat", map_concat}, {"Expand", map_expand}, {"Gather", map_gather}, {"Pad", map_pad},
    {"Slice", map_slice},   {"Split", map_split},   {"Tile", map_tile},     {0},
};
