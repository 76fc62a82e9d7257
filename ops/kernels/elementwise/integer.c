// The integer kernels. The INLINE functions are templates over a constant dtype and function. They
// compute in 64 bits, which the compiler narrows to the element type when it vectorizes a row.
#include "ops/kernels/elementwise/integer.h"

#include "ops/kernels/common/simd.h"

// `length` elements of each operand. An input's stride is 0 or 1.
typedef struct {
  void *output;
  const void *a, *b;
  int64_t a_stride, b_stride, length;
} row_operands;

INLINE int64_t negate(int64_t a) { return (int64_t)-(uint64_t)a; }

// `b` must not be 0.
INLINE int64_t divide(integer_function function, int64_t a, int64_t b) {
  // INT64_MIN / -1 would trap.
  int64_t quotient = b == -1 ? negate(a) : a / b, remainder = b == -1 ? 0 : a % b;
  bool is_rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
  switch (function) {
    case INTEGER_FLOOR_DIVIDE: return quotient - is_rounded_up;
    case INTEGER_FLOOR_MODULO: return is_rounded_up ? remainder + b : remainder;
    case INTEGER_TRUNCATE_DIVIDE: return quotient;
    default: return remainder;
  }
}

INLINE bool divide_row(weft_dtype dtype, integer_function function, row_operands row) {
  for (int64_t i = 0; i < row.length; i++) {
    int64_t a = load_integer(row.a, dtype, i * row.a_stride);
    int64_t b = load_integer(row.b, dtype, i * row.b_stride);
    if (b == 0) return false;
    store_integer(row.output, dtype, i, divide(function, a, b));
  }
  return true;
}

INLINE int64_t apply_function(integer_function function, int64_t a, int64_t b) {
  switch (function) {
    case INTEGER_ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case INTEGER_SUBTRACT: return (int64_t)((uint64_t)a - (uint64_t)b);
    case INTEGER_MULTIPLY: return (int64_t)((uint64_t)a * (uint64_t)b);
    case INTEGER_MAXIMUM: return a > b ? a : b;
    case INTEGER_MINIMUM: return a < b ? a : b;
    case INTEGER_NEGATE: return negate(a);
    default: return a < 0 ? negate(a) : a;
  }
}

INLINE void map_strided_row(weft_dtype dtype, integer_function function, row_operands row,
                            int64_t a_stride, int64_t b_stride) {
#pragma omp simd
  for (int64_t i = 0; i < row.length; i++) {
    int64_t a = load_integer(row.a, dtype, i * a_stride);
    int64_t b = load_integer(row.b, dtype, i * b_stride);
    store_integer(row.output, dtype, i, apply_function(function, a, b));
  }
}

// Both strides are 0 only in a row of one element.
INLINE void map_row(weft_dtype dtype, integer_function function, row_operands row) {
  if (!row.a_stride)
    map_strided_row(dtype, function, row, 0, 1);
  else if (!row.b_stride)
    map_strided_row(dtype, function, row, 1, 0);
  else
    map_strided_row(dtype, function, row, 1, 1);
}

INLINE bool dispatch_row(weft_dtype dtype, integer_function function, row_operands row) {
  switch (function) {
    case INTEGER_ADD: map_row(dtype, INTEGER_ADD, row); return true;
    case INTEGER_SUBTRACT: map_row(dtype, INTEGER_SUBTRACT, row); return true;
    case INTEGER_MULTIPLY: map_row(dtype, INTEGER_MULTIPLY, row); return true;
    case INTEGER_MAXIMUM: map_row(dtype, INTEGER_MAXIMUM, row); return true;
    case INTEGER_MINIMUM: map_row(dtype, INTEGER_MINIMUM, row); return true;
    case INTEGER_NEGATE: map_strided_row(dtype, INTEGER_NEGATE, row, 1, 1); return true;
    case INTEGER_ABS: map_strided_row(dtype, INTEGER_ABS, row, 1, 1); return true;
    default: return divide_row(dtype, function, row);
  }
}

// Adds the elements of row.a to the first element of row.output.
INLINE void reduce_row(weft_dtype dtype, row_operands row) {
  uint64_t sum = load_integer(row.output, dtype, 0);
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < row.length; i++) sum += load_integer(row.a, dtype, i);
  store_integer(row.output, dtype, 0, (int64_t)sum);
}

// The instances of the templates for one dtype.
typedef struct {
  int64_t element_size;
  bool (*map)(integer_function function, const row_operands *row);
  void (*reduce)(const row_operands *row);
} row_functions;

#define DEFINE_INSTANCES(id, type, ...)                                        \
  static bool map_##type(integer_function function, const row_operands *row) { \
    return dispatch_row(id, function, *row);                                   \
  }                                                                            \
  static void reduce_##type(const row_operands *row) { reduce_row(id, *row); }
FOR_EACH_INTEGER_DTYPE(DEFINE_INSTANCES)

#define LIST_INSTANCES(id, type, ...) [id] = {sizeof(type), map_##type, reduce_##type},
static const row_functions instances[] = {FOR_EACH_INTEGER_DTYPE(LIST_INSTANCES)};

// Returns the byte offset of row `row` of `tile` in `operand`.
static int64_t get_row_offset(const integer_problem *problem, const loop_tile *tile, int64_t row,
                              int operand) {
  return (tile->offsets[operand] + row * problem->loops.axes[1].strides[operand]) *
         instances[problem->dtype].element_size;
}

static bool compute_map(const integer_problem *problem, const void *a, const void *b, void *output,
                        thread_context thread) {
  const int64_t *strides = problem->loops.axes[0].strides;
  loop_tile tile;
  for (range remaining = loop_nest_get_thread_share(&problem->loops, thread);
       loop_nest_take_tile(&problem->loops, &remaining, INT64_MAX, &tile);) {
    for (int64_t r = 0; r < tile.rows; r++) {
      row_operands row = {(char *)output + get_row_offset(problem, &tile, r, 0),
                          (const char *)a + get_row_offset(problem, &tile, r, 1),
                          (const char *)b + get_row_offset(problem, &tile, r, 2),
                          strides[1],
                          strides[2],
                          tile.length};
      if (!instances[problem->dtype].map(problem->function, &row)) return false;
    }
  }
  return true;
}

// The threads divide the longest axis that is not reduced, so each output element has one writer.
static void accumulate_sum(const integer_problem *problem, const void *a, void *output,
                           thread_context thread) {
  const row_functions *functions = &instances[problem->dtype];
  loop_nest loops = problem->loops;
  loop_axis *divided = &(loop_axis){.size = 1};
  for (int i = 0; i < loops.count; i++)
    if (loops.axes[i].strides[0] && loops.axes[i].size > divided->size) divided = &loops.axes[i];
  range share = get_thread_share(thread, divided->size);
  if (get_range_size(share) == 0) return;
  divided->size = get_range_size(share);

  loop_tile tile;
  for (range remaining = {0, loop_nest_count_elements(&loops)};
       loop_nest_take_tile(&loops, &remaining, INT64_MAX, &tile);) {
    for (int i = 0; i < 2; i++) tile.offsets[i] += share.begin * divided->strides[i];
    for (int64_t r = 0; r < tile.rows; r++) {
      void *sums = (char *)output + get_row_offset(problem, &tile, r, 0);
      const void *terms = (const char *)a + get_row_offset(problem, &tile, r, 1);
      row_operands row = {sums, terms, sums, 1, 1, tile.length};
      if (loops.axes[0].strides[0])
        functions->map(INTEGER_ADD, &row);
      else
        functions->reduce(&row);
    }
  }
}

const integer_kernels ISA_NAME(integer_kernel_table) = {compute_map, accumulate_sum};
