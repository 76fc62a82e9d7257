// Reference implementations of the shape, data movement and reduction ops.
#include "tests/reference/graph/op.h"

static reference_tensor *create_output_like(op_call *self, int index, weft_shape shape,
                                            const reference_tensor *x) {
  reference_tensor *y = create_output(self, index, shape);
  y->dtype = x->dtype;
  return y;
}

// ---- Views ----

static void copy_with_shape(op_call *self, weft_shape shape) {
  reference_tensor *x = self->inputs[0], *y = create_output_like(self, 0, shape, x);
  for (int64_t i = 0; i < y->count; i++) add_term(y, i, x, i, 1);
}

static void evaluate_identity(op_call *self) { copy_with_shape(self, self->inputs[0]->shape); }

static void evaluate_reshape(op_call *self) {
  weft_shape shape = convert_to_shape(self->inputs[1]);
  for (int axis = 0; axis < shape.rank; axis++)
    if (shape.dims[axis] < 0) shape.dims[axis] = self->inputs[0]->count / -weft_shape_count(&shape);
  copy_with_shape(self, shape);
}

static bool contains_axis(const reference_tensor *axes, int axis, int rank) {
  for (int i = 0; i < axes->count; i++)
    if (resolve_axis(axes, i, rank) == axis) return true;
  return false;
}

static weft_shape remove_axes(const weft_shape *shape, const reference_tensor *axes) {
  weft_shape remaining = {};
  for (int axis = 0; axis < shape->rank; axis++)
    if (axes ? !contains_axis(axes, axis, shape->rank) : shape->dims[axis] != 1)
      remaining.dims[remaining.rank++] = shape->dims[axis];
  return remaining;
}

static void evaluate_squeeze(op_call *self) {
  copy_with_shape(self, remove_axes(&self->inputs[0]->shape, get_tensor_attr(self, "axis")));
}

static void evaluate_expand_dims(op_call *self) {
  weft_shape shape = self->inputs[0]->shape;
  int added = resolve_axis(self->inputs[1], 0, ++shape.rank);
  for (int axis = shape.rank - 1; axis > added; axis--) shape.dims[axis] = shape.dims[axis - 1];
  shape.dims[added] = 1;
  copy_with_shape(self, shape);
}

static void evaluate_shape(op_call *self) {
  const weft_shape *shape = &self->inputs[0]->shape;
  reference_tensor *y = create_output(self, 0, (weft_shape){1, {shape->rank}});
  y->dtype = has_attr_value(self, "out_type", "int64") ? WEFT_INT64 : WEFT_INT32;
  for (int axis = 0; axis < shape->rank; axis++) y->values[axis] = (double)shape->dims[axis];
}

// ---- Copies ----

// Returns the index in `tensor` of element `index` of a `slice` that starts at `origin`.
static int64_t get_slice_element_index(const reference_tensor *tensor,
                                       const reference_tensor *slice, tensor_coordinates origin,
                                       int64_t index) {
  tensor_coordinates coordinates = unravel_index(&slice->shape, index);
  for (int axis = 0; axis < slice->shape.rank; axis++)
    coordinates.indices[axis] += origin.indices[axis];
  return ravel_index(&tensor->shape, coordinates);
}

static void insert_slice(reference_tensor *tensor, const reference_tensor *slice,
                         tensor_coordinates origin) {
  for (int64_t i = 0; i < slice->count; i++)
    add_term(tensor, get_slice_element_index(tensor, slice, origin, i), slice, i, 1);
}

static void extract_slice(reference_tensor *slice, const reference_tensor *tensor,
                          tensor_coordinates origin) {
  for (int64_t i = 0; i < slice->count; i++)
    add_term(slice, i, tensor, get_slice_element_index(tensor, slice, origin, i), 1);
}

static void evaluate_broadcast_to(op_call *self) {
  reference_tensor *x = self->inputs[0],
                   *y = create_output_like(self, 0, convert_to_shape(self->inputs[1]), x);
  for (int64_t i = 0; i < y->count; i++)
    add_term(y, i, x, get_broadcast_index(&x->shape, &y->shape, i), 1);
}

static void evaluate_pad(op_call *self) {
  weft_shape shape = self->inputs[0]->shape;
  tensor_coordinates origin = {};
  const double *paddings = self->inputs[1]->values;
  for (int axis = 0; axis < shape.rank; axis++, paddings += 2) {
    origin.indices[axis] = (int64_t)paddings[0];
    shape.dims[axis] += (int64_t)(paddings[0] + paddings[1]);
  }
  insert_slice(create_output_like(self, 0, shape, self->inputs[0]), self->inputs[0], origin);
}

static void evaluate_slice(op_call *self) {
  reference_tensor *x = self->inputs[0];
  weft_shape size = convert_to_shape(self->inputs[2]);
  tensor_coordinates origin = {};
  for (int axis = 0; axis < size.rank; axis++) {
    origin.indices[axis] = (int64_t)self->inputs[1]->values[axis];
    if (size.dims[axis] < 0) size.dims[axis] = x->shape.dims[axis] - origin.indices[axis];
  }
  extract_slice(create_output_like(self, 0, size, x), x, origin);
}

static void evaluate_split(op_call *self) {
  reference_tensor *x = self->inputs[1];
  weft_shape size = x->shape;
  int axis = resolve_axis(self->inputs[0], 0, size.rank),
      count = (int)get_number_attr(self, "num_split", 1);
  size.dims[axis] /= count;
  tensor_coordinates origin = {};
  for (int i = 0; i < count; i++, origin.indices[axis] += size.dims[axis])
    extract_slice(create_output_like(self, i, size, x), x, origin);
}

static void concatenate_inputs(op_call *self, reference_tensor *const *inputs,
                               const reference_tensor *axis_input) {
  weft_shape shape = inputs[0]->shape;
  int axis = resolve_axis(axis_input, 0, shape.rank), count = self->input_count - 1;
  for (int i = 1; i < count; i++) shape.dims[axis] += inputs[i]->shape.dims[axis];
  reference_tensor *y = create_output_like(self, 0, shape, inputs[0]);
  tensor_coordinates origin = {};
  for (int i = 0; i < count; origin.indices[axis] += inputs[i++]->shape.dims[axis])
    insert_slice(y, inputs[i], origin);
}

static void evaluate_concat(op_call *self) {
  concatenate_inputs(self, self->inputs + 1, self->inputs[0]);
}
static void evaluate_concat_v2(op_call *self) {
  concatenate_inputs(self, self->inputs, self->inputs[self->input_count - 1]);
}

static void evaluate_transpose(op_call *self) {
  reference_tensor *x = self->inputs[0], *permutation = self->inputs[1];
  weft_shape shape = {x->shape.rank};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = x->shape.dims[resolve_axis(permutation, axis, shape.rank)];
  reference_tensor *y = create_output_like(self, 0, shape, x);
  for (int64_t i = 0; i < y->count; i++) {
    tensor_coordinates target = unravel_index(&shape, i), source = {};
    for (int axis = 0; axis < shape.rank; axis++)
      source.indices[resolve_axis(permutation, axis, shape.rank)] = target.indices[axis];
    add_term(y, i, x, ravel_index(&x->shape, source), 1);
  }
}

static void evaluate_gather(op_call *self) {
  reference_tensor *x = self->inputs[0], *indices = self->inputs[1];
  int gather_axis = resolve_axis(self->inputs[2], 0, x->shape.rank);
  weft_shape shape = {};
  for (int axis = 0; axis < x->shape.rank; axis++) {
    if (axis != gather_axis) shape.dims[shape.rank++] = x->shape.dims[axis];
    for (int k = 0; axis == gather_axis && k < indices->shape.rank; k++)
      shape.dims[shape.rank++] = indices->shape.dims[k];
  }
  reference_tensor *y = create_output_like(self, 0, shape, x);
  int64_t stride = get_axis_stride(&x->shape, gather_axis), size = x->shape.dims[gather_axis];
  for (int64_t i = 0; i < y->count; i++) {
    int64_t index = ((int64_t)indices->values[i / stride % indices->count] + size) % size;
    add_term(y, i, x, (i / stride / indices->count * size + index) * stride + i % stride, 1);
  }
}

// ---- Reductions ----

// `out_kept` is the input's shape with the reduced axes set to 1.
static reference_tensor *create_reduction_output(op_call *self, weft_shape *out_kept) {
  const reference_tensor *axes = self->inputs[1];
  *out_kept = self->inputs[0]->shape;
  for (int i = 0; i < axes->count; i++) out_kept->dims[resolve_axis(axes, i, out_kept->rank)] = 1;
  bool keeps_axes = has_attr_value(self, "keep_dims", "true");
  return create_output(self, 0, keeps_axes ? *out_kept : remove_axes(out_kept, axes));
}

static void evaluate_euclidean_norm(op_call *self) {
  weft_shape kept;
  reference_tensor *x = self->inputs[0], *y = create_reduction_output(self, &kept);
  for (int64_t i = 0; i < x->count; i++) {
    double *norm = &y->values[get_broadcast_index(&kept, &x->shape, i)];
    *norm = hypot(*norm, x->values[i]);
  }
  for (int64_t i = 0; i < x->count; i++) {
    int64_t index = get_broadcast_index(&kept, &x->shape, i);
    if (y->values[index] != 0) backpropagate(y, index, x, i, x->values[i] / y->values[index]);
  }
}

static reference_tensor *reduce_input(op_call *self, bool is_mean) {
  weft_shape kept;
  reference_tensor *x = self->inputs[0], *y = create_reduction_output(self, &kept);
  double weight = is_mean ? (double)y->count / (double)x->count : 1;
  for (int64_t i = 0; i < x->count; i++)
    add_term(y, get_broadcast_index(&kept, &x->shape, i), x, i, weight);
  return y;
}

static void evaluate_sum(op_call *self) {
  convert_to_dtype(reduce_input(self, false), self->inputs[0]->dtype);
}

static void evaluate_mean(op_call *self) {
  reference_tensor *y = reduce_input(self, true);
  for (int64_t i = 0; self->inputs[0]->count == 0 && i < y->count; i++) y->values[i] = NAN;
}

static void evaluate_argmax(op_call *self) {
  reference_tensor *x = self->inputs[0],
                   *y = create_output(self, 0, remove_axes(&x->shape, self->inputs[1]));
  y->dtype = has_attr_value(self, "output_type", "int32") ? WEFT_INT32 : WEFT_INT64;
  int axis = resolve_axis(self->inputs[1], 0, x->shape.rank);
  int64_t stride = get_axis_stride(&x->shape, axis), size = x->shape.dims[axis];
  for (int64_t i = 0; i < y->count; i++) {
    const double *axis_values = x->values + i / stride * stride * size + i % stride;
    int64_t argmax = 0;
    for (int64_t k = 1; k < size; k++)
      if (axis_values[k * stride] > axis_values[argmax * stride]) argmax = k;
    y->values[i] = (double)argmax;
  }
}

const reference_op reference_shape_ops[] = {
    {"Identity", evaluate_identity, ROUNDING_NONE},
    {"Reshape", evaluate_reshape, ROUNDING_NONE},
    {"Squeeze", evaluate_squeeze, ROUNDING_NONE},
    {"ExpandDims", evaluate_expand_dims, ROUNDING_NONE},
    {"Shape", evaluate_shape, ROUNDING_NONE},
    {"BroadcastTo", evaluate_broadcast_to, ROUNDING_NONE},
    {"Pad", evaluate_pad, ROUNDING_NONE},
    {"Slice", evaluate_slice, ROUNDING_NONE},
    {"Split", evaluate_split, ROUNDING_NONE},
    {"Concat", evaluate_concat, ROUNDING_NONE},
    {"ConcatV2", evaluate_concat_v2, ROUNDING_NONE},
    {"Transpose", evaluate_transpose, ROUNDING_NONE},
    {"GatherV2", evaluate_gather, ROUNDING_NONE},
    {"Sum", evaluate_sum},
    {"Mean", evaluate_mean},
    {"EuclideanNorm", evaluate_euclidean_norm},
    {"ArgMax", evaluate_argmax, ROUNDING_NONE},
    {0},
};
