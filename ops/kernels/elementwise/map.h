// Elementwise functions of up to five inputs, with broadcasting.
#pragma once

#include "ops/kernels/common/isa.h"
#include "ops/kernels/common/loop_nest.h"

// The inputs are a, b, c, d and e, in that order.
typedef enum {
  MAP_ADD,
  MAP_SUBTRACT,
  MAP_MULTIPLY,
  MAP_DIVIDE,
  MAP_MAXIMUM,
  MAP_MINIMUM,
  MAP_SQUARED_DIFFERENCE,
  MAP_POWER,
  MAP_LESS_MASK,  // a < b ? 1 : 0
  MAP_NEGATE,
  MAP_ABS,
  MAP_EXP,
  MAP_LOG,
  MAP_SQRT,
  MAP_RSQRT,
  MAP_ERF,
  MAP_ERFC,
  MAP_TANH,
  MAP_SIGMOID,
  MAP_SWISH,                // a * sigmoid(a)
  MAP_HARD_SIGMOID,         // clamp(a / 6 + 1 / 2, 0, 1)
  MAP_HARD_SWISH,           // a * hard_sigmoid(a)
  MAP_GELU,                 // a * Phi(a), where Phi is the standard normal CDF
  MAP_SOFTPLUS,             // log(1 + exp(a))
  MAP_ELU,                  // a > 0 ? a : slope * (exp(a) - 1)
  MAP_CLAMP,                // clamp(a, output_min, output_max)
  MAP_LEAKY_RELU,           // a > 0 ? a : slope * a
  MAP_CLAMP_GRADIENT,       // output_min < b < output_max ? a : 0
  MAP_LEAKY_RELU_GRADIENT,  // b > 0 ? a : slope * a
  MAP_TANH_GRADIENT,        // b * (1 - a^2)
  MAP_SIGMOID_GRADIENT,     // b * a * (1 - a)
  MAP_NORMALIZE,            // clamp((a - b) * c + d, output_min, output_max)
  MAP_NORMALIZE_AND_ADD,    // clamp((a - b) * c + d + e, output_min, output_max)
  MAP_FUNCTION_COUNT,
} map_function;

typedef struct {
  map_function function;
  int input_count;
  float output_min, output_max, slope;
  // Operand 0 is the output, whose rows must be contiguous. Operand i + 1 is input i, with stride 0
  // along the axes that it is broadcast over.
  loop_nest loops;
} map_problem;

typedef struct {
  // output = function(inputs[0], ..., inputs[input_count - 1]) for the calling thread's share of
  // the elements. `output` may alias an input that has the same strides. Needs no scratch.
  void (*run)(const map_problem *problem, const float *const *inputs, float *output,
              thread_context thread);
} map_kernels;

ISA_DECLARE(map_kernels, map_kernel_table);
