// The dtype table: the traits of each element type, and access to integer and bool elements.
#pragma once

#include "runtime/weft_inspect.h"

// Each row is X(dtype, storage type, class, name, safetensors name, .npy name, min, max). The range
// applies to integers and bool. A bool is stored as uint8_t, so that every byte is a valid value.
#define FOR_EACH_INTEGER_DTYPE(X)                                                       \
  X(WEFT_INT32, int32_t, WEFT_CLASS_SIGNED, "int32", "I32", "i4", INT32_MIN, INT32_MAX) \
  X(WEFT_INT64, int64_t, WEFT_CLASS_SIGNED, "int64", "I64", "i8", INT64_MIN, INT64_MAX) \
  X(WEFT_UINT8, uint8_t, WEFT_CLASS_UNSIGNED, "uint8", "U8", "u1", 0, UINT8_MAX)        \
  X(WEFT_INT8, int8_t, WEFT_CLASS_SIGNED, "int8", "I8", "i1", INT8_MIN, INT8_MAX)
#define FOR_EACH_EXACT_DTYPE(X) \
  FOR_EACH_INTEGER_DTYPE(X)     \
  X(WEFT_BOOL, uint8_t, WEFT_CLASS_BOOL, "bool", "BOOL", "b1", 0, 1)
#define FOR_EACH_DTYPE(X)                                                \
  X(WEFT_FLOAT32, float, WEFT_CLASS_FLOAT, "float32", "F32", "f4", 0, 0) \
  FOR_EACH_EXACT_DTYPE(X)

// Sets of weft_dtype_class.
enum {
  INTEGER_CLASSES = WEFT_CLASS_SIGNED | WEFT_CLASS_UNSIGNED,
  EXACT_CLASSES = INTEGER_CLASSES | WEFT_CLASS_BOOL,
  NUMERIC_CLASSES = INTEGER_CLASSES | WEFT_CLASS_FLOAT,
  ALL_CLASSES = NUMERIC_CLASSES | WEFT_CLASS_BOOL,
};

// Indexed by weft_dtype, and terminated by nullptr.
extern const char *const dtype_names[];

// Returns whether `dtype` is in one of `classes`; false for an unknown dtype.
static inline bool dtype_has_class(weft_dtype dtype, unsigned classes) {
  return (weft_get_dtype_class(dtype) & classes) != 0;
}

// Returns whether `value` is in the range of the integer or bool `dtype`.
bool dtype_can_represent(weft_dtype dtype, int64_t value);

// For error messages: format_dtypes(classes).text is a string such as "int32, int64 or int8".
typedef struct {
  char text[128];
} dtype_list_string;
dtype_list_string format_dtypes(unsigned classes);

// With a constant `dtype`, each function below compiles to one load or store, which kernels can
// vectorize.

// Returns data[index] for an integer or bool `dtype`. A bool is 1 if its byte is nonzero.
[[gnu::always_inline]] static inline int64_t load_integer(const void *data, weft_dtype dtype,
                                                          int64_t index) {
#define LOAD(id, type, class, ...)                                       \
  case id:                                                               \
    return (class) == WEFT_CLASS_BOOL ? ((const type *)data)[index] != 0 \
                                      : ((const type *)data)[index];
  switch (dtype) {
    FOR_EACH_EXACT_DTYPE(LOAD)
    default: return 0;
  }
#undef LOAD
}

// Sets data[index] to `value` modulo the range of an integer `dtype`, or to `value != 0` for bool.
[[gnu::always_inline]] static inline void store_integer(void *data, weft_dtype dtype, int64_t index,
                                                        int64_t value) {
#define STORE(id, type, class, ...) \
  case id: ((type *)data)[index] = (type)((class) == WEFT_CLASS_BOOL ? value != 0 : value); break;
  switch (dtype) {
    FOR_EACH_EXACT_DTYPE(STORE)
    default: break;
  }
#undef STORE
}
