// Looks up and formats the traits of element types.
#include "runtime/support/dtype.h"

#include <stdio.h>

typedef struct {
  size_t size;
  weft_dtype_class dtype_class;
  int64_t min, max;
} dtype_traits;

#define TRAITS(id, type, class, name, safetensors_name, npy_name, min, max) \
  [id] = {sizeof(type), class, min, max},
static const dtype_traits traits[] = {FOR_EACH_DTYPE(TRAITS)};
enum { DTYPE_COUNT = sizeof traits / sizeof *traits };

#define NAME(id, type, class, name, ...) [id] = (name),
const char *const dtype_names[DTYPE_COUNT + 1] = {FOR_EACH_DTYPE(NAME)};

static bool is_known(weft_dtype dtype) { return (unsigned)dtype < DTYPE_COUNT; }

const char *weft_dtype_name(weft_dtype dtype) {
  return is_known(dtype) ? dtype_names[dtype] : "unknown";
}

size_t weft_dtype_size(weft_dtype dtype) { return is_known(dtype) ? traits[dtype].size : 0; }

weft_dtype_class weft_get_dtype_class(weft_dtype dtype) {
  return is_known(dtype) ? traits[dtype].dtype_class : WEFT_CLASS_UNKNOWN;
}

int64_t weft_tensor_get_int(const weft_tensor *tensor, int64_t index) {
  return load_integer(tensor->data, tensor->dtype, index);
}

bool dtype_can_represent(weft_dtype dtype, int64_t value) {
  return traits[dtype].min <= value && value <= traits[dtype].max;
}

dtype_list_string format_dtypes(unsigned classes) {
  int remaining_count = 0;
  for (int i = 0; i < DTYPE_COUNT; i++) remaining_count += dtype_has_class(i, classes);
  dtype_list_string result = {};
  for (int i = 0, length = 0; i < DTYPE_COUNT; i++) {
    if (!dtype_has_class(i, classes)) continue;
    remaining_count--;
    const char *separator = remaining_count > 1 ? ", " : remaining_count ? " or " : "";
    length += snprintf(result.text + length, sizeof result.text - length, "%s%s", dtype_names[i],
                       separator);
  }
  return result;
}
