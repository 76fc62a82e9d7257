// The interface of the reference ops. Each op is one function, which computes its outputs and
// declares the partial derivative of each output element with respect to the inputs.
// Backpropagation calls the function again.
#pragma once

#include <math.h>
#include <string.h>

#include "runtime/support/integer_math.h"
#include "tests/reference/graph/graph.h"

enum { MAX_OPERANDS = 24 };

typedef struct op_call op_call;

typedef enum { ROUNDING_SMALL, ROUNDING_NONE, ROUNDING_LARGE } rounding;

typedef struct {
  const char *name;
  void (*run)(op_call *self);
  rounding rounding;
  const void *variant;
} reference_op;

struct op_call {
  arena *memory;
  const yaml *node;
  const reference_op *op;
  reference_tensor *inputs[MAX_OPERANDS], *outputs[MAX_OPERANDS];
  int input_count;
  op_call *previous;
};

// Each table is terminated by an entry whose name is nullptr.
extern const reference_op reference_window_ops[], reference_elementwise_ops[],
    reference_shape_ops[], reference_normalization_ops[];

// Creates the zero-filled output `index`. During backpropagation, the output keeps its gradient.
reference_tensor *create_output(op_call *self, int index, weft_shape shape);

// Sets the dtype of `tensor`. Unless that is float32, also converts the values as Cast does.
void convert_to_dtype(reference_tensor *tensor, weft_dtype dtype);

// During backpropagation, adds derivative * output gradient to the input's gradient.
static inline void backpropagate(const reference_tensor *output, int64_t output_index,
                                 const reference_tensor *input, int64_t input_index,
                                 double derivative) {
  if (output->gradient) input->gradient[input_index] += derivative * output->gradient[output_index];
}

// output[output_index] += weight * input[input_index], with the corresponding backpropagation.
static inline void add_term(reference_tensor *output, int64_t output_index,
                            const reference_tensor *input, int64_t input_index, double weight) {
  output->values[output_index] += weight * input->values[input_index];
  backpropagate(output, output_index, input, input_index, weight);
}

// Evaluates a gradient op by differentiating `forward`. Output i is the gradient with respect to
// inputs[i]; `inputs` is null-terminated. `output_gradient` is the gradient of forward output 0.
void differentiate_op(op_call *self, void (*forward)(op_call *), reference_tensor *const *inputs,
                      const reference_tensor *output_gradient);

// ---- Attributes ----

double get_number_attr(const op_call *self, const char *name, double default_value);
bool has_attr_value(const op_call *self, const char *name, const char *text);
// Returns nullptr if the attribute is absent or not numeric.
const reference_tensor *get_tensor_attr(const op_call *self, const char *name);
int get_reference_channel_axis(const op_call *self, int rank);

// ---- Shapes and indices ----

weft_shape convert_to_shape(const reference_tensor *sizes);
int resolve_axis(const reference_tensor *axes, int index, int rank);
// Returns the row-major stride of `axis`, in elements.
int64_t get_axis_stride(const weft_shape *shape, int axis);

typedef struct {
  int64_t indices[WEFT_MAX_RANK];
} tensor_coordinates;

tensor_coordinates unravel_index(const weft_shape *shape, int64_t index);
int64_t ravel_index(const weft_shape *shape, tensor_coordinates coordinates);
weft_shape broadcast_shapes(const weft_shape *a, const weft_shape *b);
// Returns the index in `small` that is broadcast to element `index` of `large`.
int64_t get_broadcast_index(const weft_shape *small, const weft_shape *large, int64_t index);
