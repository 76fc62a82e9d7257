#include "tests/reference/graph/op.h"

#include <strings.h>

#include "tests/reference/integer.h"

reference_tensor *reference_create_tensor(arena *memory, weft_shape shape) {
  reference_tensor *tensor = ARENA_NEW(memory, reference_tensor);
  int64_t count = weft_shape_count(&shape);
  *tensor =
      (reference_tensor){WEFT_FLOAT32, shape, count, arena_allocate(memory, count, sizeof(double))};
  return tensor;
}

static double *parse_numbers(const yaml *item, double *next) {
  inline_number number;
  if (yaml_parse_number(item, &number))
    *next++ = number.is_integer ? number.real : (float)number.real;
  for (int i = 0; i < item->count; i++) next = parse_numbers(item->items[i], next);
  return next;
}

reference_tensor *reference_parse_literal(arena *memory, const yaml *item) {
  weft_shape shape = {};
  for (const yaml *row = item; row && row->kind == YAML_LIST;
       row = row->count ? *row->items : nullptr)
    shape.dims[shape.rank++] = row->count;
  reference_tensor *tensor = reference_create_tensor(memory, shape);
  parse_numbers(item, tensor->values);
  return tensor;
}

weft_dtype reference_parse_dtype(const char *name) {
  weft_dtype dtype = WEFT_FLOAT32;
  while (strcmp(weft_dtype_name(dtype), name) != 0) dtype++;
  return dtype;
}

double reference_get_max_magnitude(const reference_tensor *tensor) {
  double maximum = 0;
  for (int64_t i = 0; i < tensor->count; i++)
    if (fabs(tensor->values[i]) > maximum) maximum = fabs(tensor->values[i]);
  return maximum;
}

reference_tensor *create_output(op_call *self, int index, weft_shape shape) {
  reference_tensor *output = reference_create_tensor(self->memory, shape);
  if (self->outputs[index]) output->gradient = self->outputs[index]->gradient;
  return self->outputs[index] = output;
}

void convert_to_dtype(reference_tensor *tensor, weft_dtype dtype) {
  tensor->dtype = dtype;
  for (int64_t i = 0; dtype != WEFT_FLOAT32 && i < tensor->count; i++) {
    double value = tensor->values[i];
    tensor->values[i] =
        (double)reference_wrap_integer(dtype, dtype == WEFT_BOOL ? value != 0 : (int64_t)value);
  }
}

void differentiate_op(op_call *self, void (*forward)(op_call *), reference_tensor *const *inputs,
                      const reference_tensor *output_gradient) {
  op_call inner = {self->memory, self->node, self->op};
  inner.outputs[0] = &(reference_tensor){.gradient = output_gradient->values};
  for (int i = 0; inputs[i]; i++, inner.input_count++) {
    inner.inputs[i] = arena_copy(self->memory, inputs[i], sizeof(reference_tensor));
    inner.inputs[i]->gradient = create_output(self, i, inputs[i]->shape)->values;
  }
  forward(&inner);
}

double get_number_attr(const op_call *self, const char *name, double default_value) {
  const reference_tensor *attr = get_tensor_attr(self, name);
  return attr ? attr->values[0] : default_value;
}

bool has_attr_value(const op_call *self, const char *name, const char *text) {
  const yaml *item = yaml_get(self->node, name);
  return item && item->kind == YAML_SCALAR && strcasecmp(item->text, text) == 0;
}

const reference_tensor *get_tensor_attr(const op_call *self, const char *name) {
  const yaml *item = yaml_get(self->node, name);
  bool has_numbers =
      item && (item->kind == YAML_LIST || yaml_parse_number(item, &(inline_number){}));
  return has_numbers ? reference_parse_literal(self->memory, item) : nullptr;
}

int get_reference_channel_axis(const op_call *self, int rank) {
  bool first =
      has_attr_value(self, "data_format", "NCHW") || has_attr_value(self, "data_format", "NCDHW");
  return first ? 1 : rank - 1;
}

weft_shape convert_to_shape(const reference_tensor *sizes) {
  weft_shape shape = {(int)sizes->count};
  for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = (int64_t)sizes->values[axis];
  return shape;
}

int resolve_axis(const reference_tensor *axes, int index, int rank) {
  return ((int)axes->values[index] + rank) % rank;
}

int64_t get_axis_stride(const weft_shape *shape, int axis) {
  int64_t stride = 1;
  for (int inner = axis + 1; inner < shape->rank; inner++) stride *= shape->dims[inner];
  return stride;
}

tensor_coordinates unravel_index(const weft_shape *shape, int64_t index) {
  tensor_coordinates coordinates = {};
  for (int axis = shape->rank - 1; axis >= 0; index /= shape->dims[axis--])
    coordinates.indices[axis] = index % shape->dims[axis];
  return coordinates;
}

int64_t ravel_index(const weft_shape *shape, tensor_coordinates coordinates) {
  int64_t index = 0;
  for (int axis = 0; axis < shape->rank; axis++)
    index = index * shape->dims[axis] + coordinates.indices[axis];
  return index;
}

weft_shape broadcast_shapes(const weft_shape *a, const weft_shape *b) {
  if (a->rank < b->rank) return broadcast_shapes(b, a);
  weft_shape output_shape = *a;
  for (int axis = 0; axis < b->rank; axis++)
    if (b->dims[axis] != 1) output_shape.dims[axis + a->rank - b->rank] = b->dims[axis];
  return output_shape;
}

int64_t get_broadcast_index(const weft_shape *small, const weft_shape *large, int64_t index) {
  tensor_coordinates outer = unravel_index(large, index), inner = {};
  for (int axis = 0; axis < small->rank; axis++)
    if (small->dims[axis] != 1)
      inner.indices[axis] = outer.indices[axis + large->rank - small->rank];
  return ravel_index(small, inner);
}
