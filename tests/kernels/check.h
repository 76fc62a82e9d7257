// Random inputs, shapes and comparisons for the elementwise, reduction, normalization, resampling
// and optimizer kernel tests.
#pragma once

#include "ops/kernels/common/loop_nest.h"
#include "tests/kernels/harness.h"

// Seeds the random generator with `iteration`. Returns a machine whose instruction set cycles with
// `iteration` through those that the CPU supports, with 1 to 3 threads.
weft_machine begin_iteration(int iteration);

// Returns `count` floats, uniform in [mean - radius, mean + radius). Release with free_guarded.
float *create_random_floats(int64_t count, float mean, float radius);
// Returns `count` zeros. Pass them to assert_near, or free them.
double *allocate_doubles(int64_t count);
// Asserts compute_relative_error(actual, expected, count) <= tolerance, and frees `expected`.
void assert_near(const float *actual, double *expected, int64_t count, double tolerance);

// A row-major shape of `count` elements.
typedef struct {
  int rank;
  int64_t sizes[5], count;
} test_shape;

// Returns a shape of at most `max_elements`, with sizes near the vector and buffer boundaries.
test_shape create_random_shape(int64_t max_elements);

// A row-major operand that is broadcast (stride 0) along some axes of a test_shape.
typedef struct {
  int64_t strides[5], count;
} test_operand;

// The operand has axis i of `shape` if bit i of `axis_mask` is set.
test_operand create_operand(const test_shape *shape, unsigned axis_mask);
// Returns the offset in `operand` of the element with row-major `index` in `shape`.
int64_t get_operand_offset(const test_operand *operand, const test_shape *shape, int64_t index);
// Returns the loop nest over `shape` for `count` operands.
loop_nest create_operand_loops(const test_shape *shape, const test_operand *operands, int count);
