// The cast kernel: one loop, instantiated for each pair of dtypes.
#include "ops/kernels/elementwise/cast.h"

#include <math.h>

#include "ops/kernels/common/simd.h"

// Returns the low 32 bits of `value` rounded toward zero; 0 for NaN and infinities. Unlike a
// conversion to int64, this vectorizes with AVX2.
INLINE uint32_t truncate_to_low_bits(float value) {
  uint32_t bits = (union {
                    float real;
                    uint32_t bits;
                  }){value}
                      .bits;
  uint32_t significand = (bits & 0x7FFFFF) | 0x800000, exponent = bits >> 23 & 255;
  // |value| = significand * 2^(exponent - 150). A negative shift count wraps to above 31.
  uint32_t left = exponent - 150, right = 150 - exponent;
  uint32_t magnitude =
      (left < 32 ? significand << (left & 31) : 0) | (right < 32 ? significand >> (right & 31) : 0);
  return bits >> 31 ? -magnitude : magnitude;
}

INLINE void convert_element(weft_dtype from, weft_dtype to, const void *input, void *output,
                            int64_t index) {
  if (from == WEFT_FLOAT32) {
    float value = ((const float *)input)[index];
    if (to == WEFT_BOOL)
      store_integer(output, to, index, value != 0);
    else if (to == WEFT_INT64)
      store_integer(output, to, index, fabsf(value) < 0x1p63F ? (int64_t)value : INT64_MIN);
    else
      store_integer(output, to, index, truncate_to_low_bits(value));
  } else if (to == WEFT_FLOAT32) {
    // Only AVX-512 has a vector conversion from int64.
    int64_t value = load_integer(input, from, index);
    ((float *)output)[index] = from == WEFT_INT64 ? (float)value : (float)(int32_t)value;
  } else {
    store_integer(output, to, index, load_integer(input, from, index));
  }
}

INLINE void convert_range(weft_dtype from, weft_dtype to, cast_operands operands, range elements) {
  if (from == to) return;
#pragma omp simd
  for (int64_t i = elements.begin; i < elements.end; i++)
    convert_element(from, to, operands.input, operands.output, i);
}

INLINE void dispatch_output_dtype(weft_dtype from, cast_operands operands, range elements) {
#define CONVERT_TO(id, ...) \
  case id: convert_range(from, id, operands, elements); break;
  switch (operands.output_dtype) { FOR_EACH_DTYPE(CONVERT_TO) }
}

static void convert_elements(const cast_operands *operands, range elements) {
#define CONVERT_FROM(id, ...) \
  case id: dispatch_output_dtype(id, *operands, elements); break;
  switch (operands->input_dtype) { FOR_EACH_DTYPE(CONVERT_FROM) }
}

const cast_kernels ISA_NAME(cast_kernel_table) = {convert_elements};
