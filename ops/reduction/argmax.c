// ArgMax: the index of the first maximum along one axis.
#include "ops/reduction/argmax.h"

#include "ops/common/op.h"

int64_t find_argmax(const float *values, int64_t count) {
  float maximum = -INFINITY;
  int has_nan = 0;
#pragma omp simd reduction(max : maximum) reduction(| : has_nan)
  for (int64_t i = 0; i < count; i++) {
    maximum = values[i] > maximum ? values[i] : maximum;
    has_nan |= isnan(values[i]);
  }
  int64_t index = 0;
  while (has_nan ? !isnan(values[index]) : values[index] < maximum) index++;
  return index;
}

static bool infer_arg_max(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape;
  weft_value *output = node->outputs[0];
  int reduced_axis;
  if (!read_axis(node, node->inputs[1], in->rank, &reduced_axis)) return false;
  if (in->dims[reduced_axis] == 0)
    return weft_node_fail(node, "ArgMax expects a non-empty axis %d, got shape %s", reduced_axis,
                          format_shape(in).text);
  if (in->dims[reduced_axis] > INT32_MAX)
    return weft_node_fail(node, "ArgMax expects axis %d to have at most %d elements, got shape %s",
                          reduced_axis, INT32_MAX, format_shape(in).text);
  output->dtype = get_int_attr(node, "output_type") ? WEFT_INT32 : WEFT_INT64;
  for (int axis = 0; axis < in->rank; axis++)
    if (axis != reduced_axis) output->shape.dims[output->shape.rank++] = in->dims[axis];
  return true;
}

enum { MAX_COLUMNS = 512 };

// Computes the argmax of each column of a [rows, columns] matrix, reading row by row.
static void find_column_argmax(const float *values, int32_t rows, int64_t row_stride,
                               int64_t columns, int32_t *out_indices) {
  float maximum[MAX_COLUMNS];
  memcpy(maximum, values, columns * sizeof *maximum);
  memset(out_indices, 0, columns * sizeof *out_indices);
  for (int32_t row = 1; row < rows; row++) {
    values += row_stride;
#pragma omp simd
    for (int64_t i = 0; i < columns; i++) {
      bool is_new_maximum = !(values[i] <= maximum[i]) & !isnan(maximum[i]);
      maximum[i] = is_new_maximum ? values[i] : maximum[i];
      out_indices[i] = is_new_maximum ? row : out_indices[i];
    }
  }
}

static bool run_arg_max(const weft_node *node, const frame *buffers, thread_context thread) {
  const weft_shape *in = &node->inputs[0]->shape;
  int axis = (int)(weft_get_constant_int(node->inputs[1], 0) + in->rank) % in->rank;
  int64_t inner = count_axis_elements(in, axis + 1, in->rank), size = in->dims[axis];
  range share = get_thread_share(thread, count_elements(node->outputs[0]));
  for (int64_t i = share.begin; i < share.end;) {
    const float *first =
        (const float *)get_input_data(buffers, node, 0) + i / inner * inner * size + i % inner;
    int64_t columns = min64(min64(inner - i % inner, share.end - i), MAX_COLUMNS);
    int32_t indices[MAX_COLUMNS];
    if (inner == 1)
      indices[0] = (int32_t)find_argmax(first, size);
    else
      find_column_argmax(first, (int32_t)size, inner, columns, indices);
    for (int64_t k = 0; k < columns; k++)
      store_integer(get_output_data(buffers, node, 0), node->outputs[0]->dtype, i++, indices[k]);
  }
  return true;
}

const weft_op argmax_ops[] = {
    {"ArgMax", "fk",
     ATTRS({"output_type", WEFT_ATTR_ENUM,
            .enum_names = (const char *const[]){"int64", "int32", nullptr}}),
     SCAN(run_arg_max), .infer = infer_arg_max},
    {0},
};
