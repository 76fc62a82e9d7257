// Prints a short, human-readable summary of a tensor.
#include <inttypes.h>
#include <math.h>

#include "tools/cli/cli.h"

enum { MAX_PRINTED_VALUES = 16, MAX_PRINTED_ROWS = 16, TOP_K = 5 };

double get_element_as_double(const weft_tensor *tensor, int64_t index) {
  return is_float_dtype(tensor->dtype) ? ((const float *)tensor->data)[index]
                                       : (double)weft_tensor_get_int(tensor, index);
}

element_string format_element(const weft_tensor *tensor, int64_t index, int precision) {
  element_string result;
  if (is_float_dtype(tensor->dtype))
    snprintf(result.text, sizeof result.text, "%.*g", precision,
             get_element_as_double(tensor, index));
  else if (tensor->dtype == WEFT_BOOL)
    snprintf(result.text, sizeof result.text, "%s",
             weft_tensor_get_int(tensor, index) ? "true" : "false");
  else
    snprintf(result.text, sizeof result.text, "%" PRId64, weft_tensor_get_int(tensor, index));
  return result;
}

void print_shape(const weft_tensor *tensor, FILE *stream) {
  fprintf(stream, "%s [", weft_dtype_name(tensor->dtype));
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    fprintf(stream, "%s%" PRId64, axis ? ", " : "", tensor->shape.dims[axis]);
  fputc(']', stream);
}

// Whether element `a` sorts before element `b`: NaN first, then descending values, then by index.
static bool is_sorted_before(const weft_tensor *tensor, int64_t a, int64_t b) {
  double x = get_element_as_double(tensor, a), y = get_element_as_double(tensor, b);
  if (isnan(x) != isnan(y)) return isnan(x);
  return x > y || (!(x < y) && a < b);
}

int64_t find_next_largest(const weft_tensor *tensor, int64_t row, int64_t width, int64_t previous) {
  int64_t row_offset = row * width, best = -1;
  for (int64_t i = 0; i < width; i++)
    if ((previous < 0 || is_sorted_before(tensor, row_offset + previous, row_offset + i)) &&
        (best < 0 || is_sorted_before(tensor, row_offset + i, row_offset + best)))
      best = i;
  return best;
}

static void print_row_top_k(const weft_tensor *tensor, int64_t row) {
  int64_t width = tensor->shape.dims[1];
  printf("  [%" PRId64 "]", row);
  for (int64_t position = 0, best = -1; position < TOP_K && position < width; position++) {
    best = find_next_largest(tensor, row, width, best);
    printf("%s %" PRId64 ": %.5g", position ? "," : "", best,
           get_element_as_double(tensor, row * width + best));
  }
  putchar('\n');
}

static void print_statistics(const weft_tensor *tensor, int64_t count) {
  double min = INFINITY, max = -INFINITY, sum = 0;
  int64_t nan_count = 0;
  for (int64_t i = 0; i < count; i++) {
    double value = get_element_as_double(tensor, i);
    min = fmin(min, value);
    max = fmax(max, value);
    nan_count += isnan(value) != 0;
    sum += isnan(value) ? 0 : value;
  }
  if (nan_count < count)
    printf(", from %.5g to %.5g, mean %.5g", min, max, sum / (double)(count - nan_count));
  if (nan_count) printf(", %" PRId64 " NaN", nan_count);
}

void print_summary(const weft_tensor *tensor) {
  int64_t count = weft_shape_count(&tensor->shape);
  printf("%s: ", tensor->name);
  print_shape(tensor, stdout);
  if (count > 1) print_statistics(tensor, count);
  putchar('\n');
  if (count == 0) return;
  if (tensor->shape.rank == 2 && tensor->shape.dims[1] > 1 && is_float_dtype(tensor->dtype)) {
    int64_t row_count = tensor->shape.dims[0];
    for (int64_t row = 0; row < row_count && row < MAX_PRINTED_ROWS; row++)
      print_row_top_k(tensor, row);
    if (row_count > MAX_PRINTED_ROWS)
      printf("  and %" PRId64 " more rows\n", row_count - MAX_PRINTED_ROWS);
    return;
  }
  for (int64_t i = 0; i < count && i < MAX_PRINTED_VALUES; i++)
    printf("%s%s", i ? ", " : "  ", format_element(tensor, i, 5).text);
  puts(count > MAX_PRINTED_VALUES ? ", ..." : "");
}
