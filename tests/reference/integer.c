#include "tests/reference/integer.h"

#include <stdlib.h>
#include <string.h>

int64_t reference_wrap_integer(weft_dtype dtype, __int128 value) {
  if (dtype == WEFT_BOOL) return value != 0;
  __int128 modulus = (__int128)1 << 8 * weft_dtype_size(dtype);
  value = (value % modulus + modulus) % modulus;
  return (int64_t)(dtype != WEFT_UINT8 && value >= modulus / 2 ? value - modulus : value);
}

static __int128 compute_floor_modulo(__int128 a, __int128 b) { return (a % b + b) % b; }

static __int128 compute_exact(const char *op, __int128 a, __int128 b) {
  if (strcmp(op, "Add") == 0 || strcmp(op, "AddV2") == 0) return a + b;
  if (strcmp(op, "Sub") == 0) return a - b;
  if (strcmp(op, "Mul") == 0) return a * b;
  if (strcmp(op, "Maximum") == 0) return a > b ? a : b;
  if (strcmp(op, "Minimum") == 0) return a < b ? a : b;
  if (strcmp(op, "Neg") == 0) return -a;
  if (strcmp(op, "Abs") == 0) return a < 0 ? -a : a;
  if (strcmp(op, "FloorDiv") == 0) return (a - compute_floor_modulo(a, b)) / b;
  if (strcmp(op, "FloorMod") == 0) return compute_floor_modulo(a, b);
  if (strcmp(op, "TruncateDiv") == 0) return a / b;
  if (strcmp(op, "TruncateMod") == 0) return a % b;
  abort();
}

int64_t reference_compute_integer(const char *op, weft_dtype dtype, int64_t a, int64_t b) {
  return reference_wrap_integer(dtype, compute_exact(op, a, b));
}
