#include "tests/kernels/check.h"

#include <stdlib.h>

static int current_iteration;

weft_machine begin_iteration(int iteration) {
  set_random_seed(current_iteration = iteration);
  return create_test_machine(get_supported_isa(iteration), (int)draw_random_integer(1, 3));
}

float *create_random_floats(int64_t count, float mean, float radius) {
  float *values = allocate_guarded_floats(count);
  fill_random_floats(values, count);
  for (int64_t i = 0; i < count; i++) values[i] = mean + radius * values[i];
  return values;
}

double *allocate_doubles(int64_t count) {
  double *values = calloc(count + 1, sizeof *values);
  if (!values) abort();
  return values;
}

void assert_near(const float *actual, double *expected, int64_t count, double tolerance) {
  double error = compute_relative_error(actual, expected, count);
  free(expected);
  if (!(error <= tolerance))
    fail_msg("iteration %d: relative error %g exceeds tolerance %g", current_iteration, error,
             tolerance);
}

test_shape create_random_shape(int64_t max_elements) {
  static const int64_t sizes[] = {1, 2, 3, 3, 5, 7, 8, 15, 16, 17, 33, 64, 70, 129, 1025, 4200};
  test_shape shape;
  do {
    shape = (test_shape){(int)draw_random_integer(0, COUNT_OF(shape.sizes)), .count = 1};
    for (int axis = 0; axis < shape.rank && shape.count <= max_elements; axis++)
      shape.count *= shape.sizes[axis] = sizes[draw_random_integer(0, COUNT_OF(sizes) - 1)];
  } while (shape.count > max_elements);
  return shape;
}

test_operand create_operand(const test_shape *shape, unsigned axis_mask) {
  test_operand operand = {.count = 1};
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (!(axis_mask >> axis & 1)) continue;
    operand.strides[axis] = operand.count;
    operand.count *= shape->sizes[axis];
  }
  return operand;
}

int64_t get_operand_offset(const test_operand *operand, const test_shape *shape, int64_t index) {
  int64_t offset = 0;
  for (int axis = shape->rank - 1; axis >= 0; index /= shape->sizes[axis--])
    offset += index % shape->sizes[axis] * operand->strides[axis];
  return offset;
}

loop_nest create_operand_loops(const test_shape *shape, const test_operand *operands, int count) {
  loop_nest loops = create_loop_nest();
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    loop_axis next = {shape->sizes[axis]};
    for (int i = 0; i < count; i++) next.strides[i] = operands[i].strides[axis];
    loop_nest_add_outer_axis(&loops, next);
  }
  return loops;
}
