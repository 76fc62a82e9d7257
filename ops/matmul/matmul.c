// MatMul: [m, k] x [k, n] -> [m, n], described as a 1x1 convolution over one row of m pixels.
#include "ops/conv/candidates.h"

static int64_t get_matrix_dim(const weft_node *node, int input, int axis) {
  bool transposed = get_int_attr(node, input ? "transpose_b" : "transpose_a");
  return node->inputs[input]->shape.dims[axis != transposed];
}

static bool infer_matmul(weft_node *node) {
  const weft_value *a = node->inputs[0], *b = node->inputs[1];
  if (!expect_rank(node, a, 2) || !expect_rank(node, b, 2)) return false;
  if (get_matrix_dim(node, 0, 1) != get_matrix_dim(node, 1, 0)) {
    return weft_node_fail(
        node,
        "MatMul expects equal inner dimensions, got '%s' of shape %s%s and '%s' of shape %s%s",
        weft_get_value_name(a), FORMAT_SHAPE(a),
        get_int_attr(node, "transpose_a") ? " transposed" : "", weft_get_value_name(b),
        FORMAT_SHAPE(b), get_int_attr(node, "transpose_b") ? " transposed" : "");
  }
  node->outputs[0]->shape =
      (weft_shape){2, {get_matrix_dim(node, 0, 0), get_matrix_dim(node, 1, 1)}};
  set_filter_fans(node);
  return true;
}

static conv_descriptor describe_matmul(const weft_node *node) {
  int64_t m = get_matrix_dim(node, 0, 0), k = get_matrix_dim(node, 0, 1),
          n = get_matrix_dim(node, 1, 1);
  window_axis row = {m, m, 1, 1, 1};
  bool transpose_b = get_int_attr(node, "transpose_b");
  return (conv_descriptor){
      {1,
       1,
       k,
       n,
       {{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, row}},
       .planar_input = get_int_attr(node, "transpose_a")},
      {.out_stride = transpose_b ? k : 1, .in_stride = transpose_b ? 1 : n, .tap_stride = 1}};
}

static int get_matmul_channel_axis(const weft_node *node) {
  return node->outputs[0]->shape.rank - 1;
}

static weft_value *scale_matrix(weft_node *node, weft_value *scale) {
  weft_shape scale_shape =
      create_vector_shape(2, !get_int_attr(node, "transpose_b"), count_elements(scale));
  return WEFT_EMIT(node, "Mul", node->inputs[FILTER], add_reshape(node, scale, &scale_shape));
}

static weft_value *emit_matmul(weft_node *origin, weft_value *a, bool transpose_a, weft_value *b,
                               bool transpose_b) {
  weft_node *node = WEFT_BEGIN(origin, "MatMul", a, b);
  weft_attr_of(node, "transpose_a")->value = transpose_a;
  weft_attr_of(node, "transpose_b")->value = transpose_b;
  return weft_node_finish(node);
}

static weft_value *emit_matmul_gradient(weft_node *node, int input, weft_value *const *gradients) {
  weft_value *a = node->inputs[0], *b = node->inputs[1], *dy = gradients[0];
  bool transpose_a = get_int_attr(node, "transpose_a"),
       transpose_b = get_int_attr(node, "transpose_b");
  if (input == 0)
    return transpose_a ? emit_matmul(node, b, transpose_b, dy, true)
                       : emit_matmul(node, dy, false, b, !transpose_b);
  return transpose_b ? emit_matmul(node, dy, true, a, transpose_a)
                     : emit_matmul(node, a, !transpose_a, dy, false);
}

static void offer_matmul(weft_node *node) {
  offer_native_convolutions(node);
  offer_skinny_gemms(node);
}

// grad_a and grad_b are TensorFlow hints, which are accepted and ignored.
const weft_op matmul_ops[] = {
    {"MatMul", "ff",
     ATTRS({"transpose_a", WEFT_ATTR_BOOL}, {"transpose_b", WEFT_ATTR_BOOL},
           {"grad_a", WEFT_ATTR_BOOL}, {"grad_b", WEFT_ATTR_BOOL}),
     &(const conv_variant_base){describe_matmul}, WEFT_ROLE_CONV_OR_MATMUL, .infer = infer_matmul,
     .lower = lower_empty_contraction, .gradient = emit_matmul_gradient, .offer = offer_matmul,
     .axis = get_matmul_channel_axis, .scale_filter = scale_matrix},
    {0},
};
