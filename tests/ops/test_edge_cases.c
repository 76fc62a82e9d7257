// Edge-case graphs, each compared against the reference under every configuration.
#include "runtime/support/integer_math.h"
#include "tests/support/test_case.h"

#define SAME "padding: SAME;"
#define VALID "padding: VALID;"
#define POOL_2X2 "ksize: 2, strides: 2, padding: VALID;"
#define CHANNELS_FIRST "data_format: NCHW, "
#define STATISTICS(n) \
  "const s [" #n "]; const o [" #n "]; const m [" #n "]; const v [" #n "] ~ mean: 1.5;"

typedef struct {
  const char *name, *graph;
} edge_case;

// clang-format off
static const edge_case edge_cases[] = {
  // ---- Fusion and memory ----
  {"test_fusion_add_after_grouped_conv_matches_reference",
   "x [2, 3, 5, 78]; z [2, 3, 5, 60]; const w [1, 1, 26, 60]; const u [3, 3, 5, 60];"
   "c = Conv2D(x, w) " VALID "y = AddV2(z, c); d = Conv2D(y, u) " SAME "e = AddV2(d, y)"},
  {"test_fusion_residual_with_second_consumer_matches_reference",
   "x [1, 7, 6, 32]; const w [3, 3, 32, 32]; t = Tanh(x); view = Reshape(t, [42, 32]);"
   "c = Conv2D(x, w) " SAME "sum = AddV2(c, t); flat = Reshape(sum, [42, 32]); y = Mul(flat, view)"},
  {"test_fusion_residual_is_conv_input_or_output_matches_reference",
   "x [1, 9, 9, 16]; const w [3, 3, 16, 16]; t = Tanh(x); c = Conv2D(t, w) " SAME
   "sum = AddV2(c, t); d = Conv2D(sum, w) " SAME "y = AddV2(d, d)"},
  {"test_fusion_residual_is_input_constant_or_broadcast_matches_reference",
   "x [2, 5, 5, 16]; const k [2, 5, 5, 16]; row [5, 1, 16]; const w [1, 1, 16, 16];"
   "a = Conv2D(x, w) " SAME "b = AddV2(a, x); c = Conv2D(b, w) " SAME "d = AddV2(k, c);"
   "e = Conv2D(d, w) " SAME "f = AddV2(e, row)"},
  {"test_fusion_add_larger_than_conv_output_matches_reference",
   "x [1, 1, 1, 16]; z [2, 4, 4, 16]; const w [1, 1, 16, 16]; const k [3, 1, 1, 1, 16];"
   "c = Conv2D(x, w) " SAME "y = AddV2(c, z); d = Conv2D(x, w) " SAME "e = Mul(d, k); return y, e"},
  {"test_fusion_bias_or_scale_after_activation_or_on_other_axis_matches_reference",
   "x [1, 8, 8, 8]; const w [3, 3, 8, 8]; const b [8]; a = Conv2D(x, w) " SAME "r = Relu(a);"
   "p = BiasAdd(r, b); c = Conv2D(x, w) " CHANNELS_FIRST SAME "q = Mul(c, b); e = Conv2D(x, w) " SAME
   "t = BiasAdd(e, b) data_format: NCHW; f = Conv2D(x, w) " SAME "u = Sub(b, f); return p, q, t, u"},
  {"test_fusion_intermediate_values_as_outputs_matches_reference",
   "x [1, 6, 6, 32]; const w [3, 3, 32, 32];" STATISTICS(32) "p = Pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]);"
   "c = Conv2D(p, w) " VALID "n = FusedBatchNormV3(c, s, o, m, v) is_training: false;"
   "a = AddV2(n, x); r = Relu6(a); y = MaxPool(r) " POOL_2X2 "return p, c, n, a, r, y, x, w, n:1"},
  {"test_filter_shared_by_folded_packed_and_transposed_convs_matches_reference",
   "x [1, 6, 6, 16]; const w [3, 3, 16, 16]; input_filter [3, 3, 16, 16];" STATISTICS(16)
   "a = Conv2D(x, w) " SAME "b = FusedBatchNormV3(a, s, o, m, v) is_training: false;"
   "c = Conv2D(b, w) " SAME "d = Mul(c, v); e = Conv2DBackpropInput([1, 6, 6, 16], w, d) " SAME
   "f = Conv2D(e, w) strides: 2, " SAME "g = Conv2D(f, input_filter) " SAME
   "h = FusedBatchNormV3(g, s, o, m, v) is_training: false"},
  {"test_conv_filter_is_conv_output_matches_reference",
   "x [3, 3, 16, 16]; z [1, 5, 5, 16]; const w [1, 1, 16, 16]; f = Conv2D(x, w) " SAME
   "y = Conv2D(z, f) " SAME "both = Conv2D(f, f) " SAME "return y, both"},
  {"test_split_multiple_outputs_consumed_matches_reference",
   "x [2, 3, 3, 48]; const w [1, 1, 48, 48]; c = Conv2D(x, w) " SAME "p = Split(-1, c) num_split: 3;"
   "t = Tanh(p:2); a = Mul(t, p:0); b = Sub(p, p:2); y = ConcatV2(p:1, a, p:1, 3); return y, b, p:2"},
  {"test_pool_after_pad_counts_zeros_but_not_own_padding",
   "x [1, 5, 7, 19] ~ mean: -3; p = Pad(x, [[0, 0], [2, 0], [1, 1], [0, 0]]);"
   "a = MaxPool(p) ksize: 3, " VALID "b = AvgPool(p) ksize: 3, " SAME "c = MaxPool(x) ksize: 3, padding: 2;"
   "d = AvgPool(x) ksize: 3, padding: EXPLICIT, explicit_paddings: [0, 0, 2, 0, 1, 1, 0, 0]; return a, b, c, d"},
  {"test_conv_with_padding_after_pad_matches_reference",
   "x [1, 7, 6, 8]; const w [3, 3, 8, 8]; const u [3, 3, 10, 8]; p = Pad(x, [[0, 0], [4, 1], [0, 3], [0, 0]]);"
   "a = Conv2D(p, w) strides: 2, " SAME "q = Pad(x, [[1, 0], [1, 1], [0, 0], [0, 2]]);"
   "b = Conv2D(q, u) " SAME "return a, b"},

  // ---- Layouts ----
  {"test_broadcast_both_operands_with_equal_element_counts_matches_reference",
   "p [3, 1, 4, 16]; q [1, 3, 4, 16]; r [3, 4, 1, 16]; const w [1, 1, 16, 16]; a = Conv2D(p, w) " SAME
   "b = Conv2D(q, w) " SAME "c = Conv2D(r, w) " SAME "d = Sub(a, b); e = Minimum(c, a); return d, e"},
  {"test_broadcast_one_channel_over_blocks_matches_reference",
   "x [2, 32, 3, 3]; const w [1, 1, 32, 32]; const u [1, 1, 32, 1]; a = Conv2D(x, w) " CHANNELS_FIRST SAME
   "b = Conv2D(x, u) " CHANNELS_FIRST SAME "c = Mul(b, a); y = Conv2D(c, w) " CHANNELS_FIRST SAME},
  {"test_concat_blocked_plain_and_empty_inputs_matches_reference",
   "x [2, 16, 3, 5]; odd [2, 5, 3, 5]; none [2, 0, 3, 5]; const w [1, 1, 16, 16]; const u [3, 3, 37, 7];"
   "c = Conv2D(x, w) " CHANNELS_FIRST SAME "j = ConcatV2(none, c, odd, none, c, 1); y = Conv2D(j, u) " CHANNELS_FIRST SAME
   "rows = ConcatV2(c, x, 2); empty = ConcatV2(none, none, 0); return y, rows, empty"},
  {"test_concat_input_shared_by_nested_concats_matches_reference",
   "x [1, 4, 4, 16]; const w [3, 3, 16, 16]; a = Conv2D(x, w) " SAME "b = Conv2D(a, w) " SAME
   "inner = ConcatV2(a, b, 3); outer = ConcatV2(inner, a, 3); r = Relu(outer);"
   "other = ConcatV2(b, a, 3); return r, other"},
  {"test_layout_equal_dimensions_in_both_data_formats_matches_reference",
   "x [1, 16, 16, 16]; const w [3, 3, 16, 16]; a = Conv2D(x, w) " SAME "b = Conv2D(x, w) " CHANNELS_FIRST SAME
   "c = AddV2(a, b); d = AvgPool(c) " POOL_2X2 "e = AvgPool(c) " CHANNELS_FIRST POOL_2X2 "f = LRN(b); return d, e, f"},
  {"test_softmax_and_reshape_after_partial_block_matches_reference",
   "x [2, 3, 3, 16]; const w [1, 1, 16, 21]; c = Conv2D(x, w) " SAME "a = Softmax(c); b = Reshape(c, [2, -1]);"
   "const u [1, 1, 3, 16]; d = Conv2D(x, u) " CHANNELS_FIRST SAME "e = Softmax(d); f = ArgMax(d, 1); return a, b, e, f"},

  // ---- Unusual windows and channel counts ----
  {"test_conv_few_outputs_and_large_filter_matches_reference",
   "x [1, 23, 17, 24]; const w [13, 9, 24, 2]; const b [2]; c = Conv2D(x, w) strides: [5, 3], " SAME "y = BiasAdd(c, b)"},
  {"test_conv_filter_as_large_as_input_matches_reference",
   "x [5, 6, 20, 1]; w [3, 20, 1, 40]; u [6, 20, 1, 3]; a = Conv2D(x, w) " VALID "b = Conv2D(x, u) " VALID
   "c = Tanh(a); e = Tanh(b); d = Gradients(c, w, x); f = Gradients(e, u, x); return d, d:1, f, f:1"},
  {"test_conv_one_input_or_output_channel_matches_reference",
   "x [2, 1, 7, 5]; w [3, 3, 1, 48]; u [3, 3, 48, 1]; a = Conv2D(x, w) " CHANNELS_FIRST SAME "b = Conv2D(a, u) " CHANNELS_FIRST SAME
   "d = Gradients(b, x, w, u); return a, b, d, d:1, d:2"},
  {"test_conv_two_or_three_channels_per_group_matches_reference",
   "x [1, 2, 1, 6]; w [1, 1, 2, 48]; u [3, 3, 3, 32]; a = Conv2D(x, w) " SAME "b = Conv2D(a, u) " SAME
   "d = Gradients(b, x, w, u); return a, b, d, d:1, d:2"},
  {"test_depthwise_wide_filter_matches_reference",
   "x [1, 3, 210, 5]; w [2, 41, 5, 2]; y = DepthwiseConv2dNative(x, w) " SAME "t = Sigmoid(y);"
   "const u [1, 27, 5, 1]; z = DepthwiseConv2dNative(x, u) dilations: [1, 7], " VALID
   "d = Gradients(t, x, w); return y, z, d, d:1"},
  {"test_window_stride_larger_than_window_or_input_matches_reference",
   "x [1, 11, 4, 16]; w [2, 1, 16, 16]; a = Conv2D(x, w) strides: [4, 9], " SAME
   "b = MaxPool(x) ksize: [2, 1], strides: [4, 9], " SAME "c = AvgPool(x) ksize: 2, strides: [4, 9], " SAME
   "y = AddN(a, b, c); d = Gradients(y, x, w); return y, d, d:1"},
  {"test_window_larger_than_input_matches_reference",
   "x [2, 3, 1, 18]; w [7, 7, 18, 18]; a = Conv2D(x, w) " SAME "b = MaxPool(x) ksize: 8, " SAME
   "c = AvgPool(x) ksize: [9, 4], " SAME "e = LRN(x) depth_radius: 1000; y = AddN(a, b, c, e); t = Mul(y, x);"
   "d = Gradients(t, x, w); return y, d, d:1"},
  {"test_conv_outputs_with_only_padding_matches_reference",
   "x [1, 2, 2, 16]; const w [3, 3, 16, 16]; const u [1, 1, 16, 16]; const b [16]; a = Conv2D(x, w) padding: 5;"
   "c = BiasAdd(a, b); y = Conv2D(c, u) padding: 2; d = Gradients(y, x, w, u); return y, d, d:1, d:2"},
  {"test_conv_backward_data_stride_leaves_uncovered_inputs_matches_reference",
   "g [2, 4, 3, 5]; const w [3, 3, 20, 5]; const b [20]; a = Conv2DBackpropInput([2, 18, 14, 20], w, g) strides: 4, " VALID
   "y = BiasAdd(a, b); const u [1, 1, 16, 5]; z = Conv2DBackpropInput([2, 12, 7, 16], u, g) strides: 3, " SAME "return y, z"},
  {"test_conv_backward_weights_long_strided_1x1_with_few_channels_matches_reference",
   "x [12, 50, 50, 3] ~ mean: 2; g [12, 25, 25, 6] ~ mean: 1; y = Conv2DBackpropFilter(x, [1, 1, 3, 6], g) strides: 2, " VALID},
  {"test_max_pool_argmax_index_exceeds_uint8_matches_reference",
   "x [1, 19, 18, 9]; y = MaxPool(x) ksize: 17, " VALID "d = Gradients(y, x); return y, d"},

  {"test_format_names_of_other_rank_matches_reference",
   "x [1, 8, 5, 5]; v [1, 3, 4, 5, 8]; const w [16, 1, 3, 3]; const u [8, 4, 2, 3, 1]; const b [16];"
   "a = DepthwiseConv2dNative(x, w) data_format: NCDHW, filter_format: OIDHW, padding: [1, 2];"
   "c = BiasAdd(a, b) data_format: NCDHW; d = Conv3D(v, u) data_format: NHWC, filter_format: OIHW, padding: [0, 1, 2]; return c, d"},

  // ---- Max-pool gradients ----
  {"test_max_pool_gradient_tie_selects_first_maximum",
   "x [2, 7, 6, 21] ~ whole: true; g [2, 4, 3, 21]; y = MaxPool(x) ksize: 3, strides: 2, " SAME
   "a = MaxPoolGrad(x, y, g) ksize: 3, strides: 2, " SAME "b = MaxPoolGrad(x, g, g) ksize: 3, strides: 2, " SAME "return a, b"},
  {"test_max_pool_3d_gradient_tie_selects_first_maximum",
   "x [1, 16, 4, 5, 3] ~ whole: true; g [1, 16, 3, 4, 2]; y = MaxPool3D(x) ksize: 2, " CHANNELS_FIRST VALID
   "a = MaxPool3DGrad(x, y, g) ksize: 2, " CHANNELS_FIRST VALID "b = MaxPool3DGrad(x, g, g) ksize: 2, " CHANNELS_FIRST VALID "return a, b"},
  {"test_channel_max_pool_gradient_tie_selects_first_maximum",
   "x [1, 2, 3, 2, 12] ~ whole: true; y = MaxPool3D(x) ksize: [1, 1, 1, 1, 4], strides: [1, 1, 1, 1, 4], " VALID
   "d = Gradients(y, x)"},
  {"test_max_pool_gradient_negative_infinities_selects_first_non_padding_element",
   "x [1, 2, 2, 1] ~ set: [[0, -.inf], [1, -.inf], [2, -.inf], [3, -.inf]]; y = MaxPool(x) ksize: 2, padding: 1;"
   "d = Gradients(y, x); return y, d"},
  {"test_max_pool_gradient_attributes_or_inputs_differ_from_forward_matches_reference",
   "x [1, 8, 8, 16]; z [1, 8, 8, 16]; g [1, 4, 4, 16]; y = MaxPool(x) " POOL_2X2
   "a = MaxPoolGrad(x, y, g) ksize: 4, strides: 2, " SAME "b = MaxPoolGrad(z, y, g) " POOL_2X2
   "c = MaxPoolGrad(x, y, g) ksize: 2, strides: 2, dilations: 2, " SAME "return y, a, b, c"},
  {"test_lrn_gradients_shared_forward_op_preserve_forward_tensors",
   "x [1, 4, 4, 16]; g [1, 4, 4, 16]; t = Tanh(x); n = LRN(t) depth_radius: 2; a = LRNGrad(g, t, n) depth_radius: 2;"
   "b = LRNGrad(n, t, n) depth_radius: 2; c = LRNGrad(t, t, n) depth_radius: 2; y = AddN(a, b, c)"},

  // ---- NaN and infinity ----
  {"test_clamp_and_min_max_nan_input_propagates_nan",
   "x [37] ~ set: [[0, .nan], [17, .nan], [36, .nan], [5, -.inf], [6, .inf]]; a = Relu(x); b = Relu6(x); c = LeakyRelu(x);"
   "d = Maximum(x, 0); e = Maximum(0, x); f = Minimum(x, 0); g = Minimum(0, x); return a, b, c, d, e, f, g"},
  {"test_unary_nan_and_extreme_inputs_matches_reference",
   "x [19] ~ set: [[0, .nan], [1, .inf], [2, -.inf], [3, 0], [4, -200], [5, -1e30]]; a = Tanh(x); b = Sigmoid(x);"
   "c = Exp(x); d = Erf(x); e = Sqrt(x); f = Rsqrt(x); g = RealDiv(1, x); return a, b, c, d, e, f, g"},
  {"test_pool_nan_or_infinity_at_any_tap_propagates",
   "x [1, 4, 4, 19] ~ set: [[0, .nan], [20, .nan], [94, .nan], [303, .nan], [3, .inf], [7, -.inf], [26, -.inf], [83, -.inf], [102, -.inf]];"
   "a = MaxPool(x) " POOL_2X2 "b = MaxPool(x) ksize: 3, " SAME "c = AvgPool(x) ksize: 3, " SAME
   "d = MaxPool(x) ksize: [1, 1, 1, 19], strides: [1, 1, 1, 19], " VALID "return a, b, c, d"},
  {"test_fused_layers_nan_input_affects_only_receptive_field",
   "x [2, 20, 20, 32] ~ set: [[5000, .nan], [25599, .nan]]; const w [3, 3, 32, 32] ~ spread: 0.1; const b [32];"
   "c = Conv2D(x, w) " SAME "s = BiasAdd(c, b); r = Relu6(s); d = Conv2D(r, w) " SAME "e = Relu(d); y = MaxPool(e) " POOL_2X2},
  {"test_grouped_or_strided_op_nan_input_affects_only_dependent_outputs",
   "x [1, 9, 9, 32] ~ set: [[323, .nan], [1300, .nan]]; const w [3, 3, 8, 32]; const u [1, 1, 32, 16]; const t [2, 2, 16, 32];"
   "a = Conv2D(x, w) " SAME "b = Conv2D(x, u) strides: 2, " SAME "c = Conv2DBackpropInput([1, 27, 27, 16], t, x) strides: 3, " SAME
   "d = LRN(x) depth_radius: 2; e = ResizeBilinear(x, [17, 17]) align_corners: true; f = Mean(x, [1, 2]); return a, b, c, d, e, f"},
  // y - y + y turns an infinity into NaN, as a convolution may.
  {"test_conv_infinite_input_affects_only_receptive_field",
   "x [1, 17, 17, 32] ~ set: [[0, .inf], [4711, -.inf]]; const w [3, 3, 32, 32]; c = Conv2D(x, w) " SAME
   "zero = Sub(c, c); y = AddV2(zero, c)"},
  {"test_conv_3d_5x5_and_backward_nan_input_affects_only_receptive_field",
   "v [1, 6, 9, 9, 16] ~ set: [[4000, .nan]]; x [1, 14, 14, 32] ~ set: [[2500, .nan]]; const u [3, 3, 3, 16, 16];"
   "const w [5, 5, 32, 32]; a = Conv3D(v, u) " SAME "b = Conv3DBackpropInputV2([1, 6, 9, 9, 16], u, v) " SAME
   "c = Conv2D(x, w) " SAME "d = Conv2DBackpropInput([1, 18, 18, 32], w, x) " VALID "return a, b, c, d"},
  {"test_conv_nan_filter_or_residual_affects_only_its_channel",
   "x [1, 10, 10, 32]; z [1, 10, 10, 32] ~ set: [[700, .nan]]; const w [3, 3, 32, 32] ~ set: [[4200, .nan]];"
   "c = Conv2D(x, w) " SAME "a = AddV2(c, z); y = Relu(a)"},
  {"test_zero_skipping_nan_filter_propagates_nan",
   "x [1, 8, 8, 64] ~ mean: -0.7; const w [1, 1, 64, 64] ~ set: [[333, .nan]]; r = Relu(x); y = Conv2D(r, w) " SAME
   "row [1, 64] ~ mean: -2; const u [64, 40] ~ set: [[77, .nan]]; q = Relu(row); z = MatMul(q, u); return y, z"},
  {"test_conv_backward_weights_nan_input_affects_only_dependent_outputs",
   "x [2, 12, 12, 32] ~ set: [[3, .nan]]; g [2, 12, 12, 32] ~ set: [[2117, .nan]];"
   "y = Conv2DBackpropFilter(x, [3, 3, 32, 32], g) " SAME},
  {"test_pool_and_lrn_gradients_nan_input_affects_only_dependent_outputs",
   "x [1, 6, 6, 16]; g [1, 6, 6, 16] ~ set: [[230, .nan]]; y = MaxPool(x) ksize: 3, " SAME "n = LRN(x) depth_radius: 1;"
   "a = MaxPoolGrad(x, y, g) ksize: 3, " SAME "b = AvgPoolGrad([1, 6, 6, 16], g) ksize: 3, " SAME
   "c = LRNGrad(g, x, n) depth_radius: 1; return a, b, c"},
  {"test_softmax_and_batch_norm_nan_input_affects_only_its_row_or_channel",
   "x [5, 20] ~ set: [[47, .nan]];" STATISTICS(20) "a = Softmax(x); n = FusedBatchNormV3(x, s, o, m, v) is_training: true;"
   "r = Relu(n); return a, r, n:1, n:2"},

  // ---- Rounding ----
  {"test_softmax_and_loss_large_logits_matches_reference",
   "x [4, 23] ~ mean: 30000, spread: 3, set: [[1, -.inf]]; z [4, 23] ~ mean: -500, spread: 300; c [4] dtype: int64 ~ mean: 11, spread: 9;"
   "a = Softmax(x); b = Softmax(z); d = SparseSoftmaxCrossEntropyWithLogits(x, c);"
   "e = SparseSoftmaxCrossEntropyWithLogits(z, c); return a, b, d, d:1, e, e:1"},
  {"test_batch_norm_small_variance_and_large_mean_matches_reference",
   "x [6, 9, 7, 5] ~ mean: 20000, spread: 0.5; g [6, 9, 7, 5];" STATISTICS(5)
   "n = FusedBatchNormV3(x, s, o, m, v) is_training: true; t = Mul(n, g); d = Gradients(t, x, s); return n, n:1, n:2, d, d:1"},
  {"test_layer_norm_large_mean_matches_reference",
   "x [3, 70] ~ mean: 20000, spread: 0.5; const s [70]; y = LayerNorm(x, s, s)"},
  {"test_batch_norm_inference_large_mean_matches_reference",
   "x [2, 3, 3, 16] ~ mean: 9000; const s [16]; const m [16] ~ mean: 9000; const v [16] ~ mean: 1.5;"
   "n = FusedBatchNormV3(x, s, s, m, v) is_training: false"},
  {"test_lrn_and_pool_outlier_affects_only_its_windows",
   "x [1, 9, 9, 40] ~ set: [[1603, 1e9]]; g [1, 9, 9, 40]; n = LRN(x) depth_radius: 3; d = LRNGrad(g, x, n) depth_radius: 3;"
   "a = AvgPool(x) ksize: 5, " SAME "t = Tanh(a); return n, d, t"},
  {"test_batch_norm_outlier_first_in_channel_matches_reference",
   "x [8, 16, 16, 4] ~ set: [[0, 30000], [1, -500]];" STATISTICS(4) "n = FusedBatchNormV3(x, s, o, m, v) is_training: true;"
   "return n, n:1, n:2"},
  {"test_batch_norm_constant_channel_matches_reference",
   "x [4, 5, 5, 8] ~ mean: 777.7, spread: 0;" STATISTICS(8) "n = FusedBatchNormV3(x, s, o, m, v) is_training: true; return n, n:1"},
  {"test_conv_raw_pixels_and_extreme_magnitudes_matches_reference",
   "x [1, 18, 18, 32] ~ mean: 200, spread: 20; big [1, 12, 12, 32] ~ spread: 1e33; tiny [1, 12, 12, 32] ~ spread: 1e-25;"
   "const w [3, 3, 32, 32]; a = Conv2D(x, w) " VALID "b = Conv2D(big, w) " SAME "c = Conv2D(tiny, w) " SAME "return a, b, c"},
  {"test_log_softmax_and_norm_any_axis_match_reference",
   "x [3, 19, 601] ~ spread: 9, whole: true, set: [[7, .nan], [700, -.inf]]; a = LogSoftmax(x); b = LogSoftmax(x) axis: 1;"
   "c = LogSoftmax(x) axis: -3; d = EuclideanNorm(x, 2); e = EuclideanNorm(x, 1); z [40, 3, 900]; f = EuclideanNorm(z, [0, 2]);"
   "none [2, 0]; g = EuclideanNorm(none, 1); h = LogSoftmax(none); return a, b, c, d, e, f, g, h"},
  {"test_reduction_long_axis_matches_reference",
   "x [200000, 2] ~ mean: 100; a = Mean(x, [0, 1]); b = Sum(x, 0); c = BiasAddGrad(x); d = MatMul(x, x) transpose_a: true;"
   "image = Reshape(x, [1, 500, 400, 2]); e = AvgPool(image) ksize: [500, 400], " VALID
   "f = Conv2DBackpropFilter(image, [1, 1, 2, 2], image) " VALID "return a, b, c, d, e, f"},

  // ---- Batch norm ----
  {"test_batch_norm_running_statistics_and_single_element_batch_matches_reference",
   "x [3, 6, 2, 2]; one [1, 6]; none [0];" STATISTICS(6) "a = FusedBatchNorm(x, s, o, m, v) " CHANNELS_FIRST "is_training: true, exponential_avg_factor: 0.2;"
   "b = FusedBatchNormV3(one, s, o, none, none) is_training: true; c = FusedBatchNormV3(x, s, o, m, v) " CHANNELS_FIRST "is_training: auto;"
   "return a, a:1, a:2, b, b:1, b:2, c"},
  {"test_batch_norm_explicit_gradient_in_both_modes_matches_reference",
   "x [3, 2, 5, 24]; g [3, 2, 5, 24];" STATISTICS(24) "n = FusedBatchNormV3(x, s, o, m, v) is_training: true;"
   "a = FusedBatchNormGradV3(g, x, s, n:3, n:4, n:5) is_training: true;"
   "b = FusedBatchNormGrad(g, x, s, m, v) is_training: false; return a, a:1, a:2, b, b:1, b:2"},

  // ---- Empty tensors, scalars and integers ----
  {"test_network_empty_batch_forward_and_backward_matches_reference",
   "x [0, 6, 6, 16]; const w [3, 3, 16, 8]; const b [8]; const u [8, 3]; c [0] dtype: int32; a = Conv2D(x, w) " SAME
   "e = BiasAdd(a, b); f = Relu(e); g = LRN(f); h = MaxPool(g) " POOL_2X2 "i = ResizeBilinear(h, [4, 4]); j = AvgPool(i) " POOL_2X2
   "k = Mean(j, [1, 2]); l = MatMul(k, u); p = Softmax(l); y = SparseSoftmaxCrossEntropyWithLogits(p, c);"
   "d = Gradients(y, x, w, b, u); best = ArgMax(l, 1); return y, best, d, d:1, d:2, d:3"},
  {"test_batch_norm_and_pool_3d_empty_batch_matches_reference",
   "x [0, 4, 2, 2, 2];" STATISTICS(4) "n = FusedBatchNormV3(x, s, o, m, v) " CHANNELS_FIRST "is_training: true;"
   "i = FusedBatchNormV3(n, s, o, m, v) " CHANNELS_FIRST "is_training: false; y = MaxPool3D(i) " CHANNELS_FIRST POOL_2X2
   "d = Gradients(y, x, s, o); return y, d, d:1, d:2"},
  {"test_ops_zero_channels_or_rows_matches_reference",
   "x [2, 4, 4, 0]; z [2, 0, 4, 8]; const w [3, 3, 8, 8]; a = MaxPool(x) " POOL_2X2 "b = LRN(x); c = Softmax(x);"
   "d = Conv2D(z, w) " SAME "e = AvgPool(z) ksize: 2, " SAME "f = Transpose(z, [0, 3, 1, 2]); g = BiasAddGrad(z);"
   "h = Conv2D(z, w) padding: 2; return a, b, c, d, e, f, g, h"},
  {"test_conv_window_larger_than_input_returns_empty_output_and_zero_gradients",
   "x [2, 3, 2, 8]; const w [3, 3, 8, 16]; const b [16]; input_filter [2, 5, 8, 4]; const depthwise [4, 1, 8, 1];"
   "c = Conv2D(x, w) " VALID "s = BiasAdd(c, b); y = Relu(s); d = Gradients(y, x, w, b);"
   "strided = Conv2D(x, input_filter) strides: 2, " VALID "e = Gradients(strided, x, input_filter);"
   "z = DepthwiseConv2dNative(x, depthwise) " VALID "f = Gradients(z, x, depthwise);"
   "return y, d, d:1, d:2, strided, e, e:1, z, f, f:1"},
  {"test_pool_window_larger_than_input_returns_empty_output_and_zero_gradients",
   "x [2, 3, 2, 8]; v [1, 4, 1, 3, 3]; a = MaxPool(x) ksize: 3, " VALID "b = AvgPool(x) ksize: 3, strides: 2, " VALID
   "c = MaxPool3D(v) " CHANNELS_FIRST POOL_2X2 "d = AvgPool3D(v) " CHANNELS_FIRST POOL_2X2 "w [2, 2, 2, 3, 5]; e = Conv3D(v, w) " VALID
   "da = Gradients(a, x); db = Gradients(b, x); dc = Gradients(c, v); dd = Gradients(d, v); de = Gradients(e, v, w);"
   "return a, b, c, d, e, da, db, dc, dd, de, de:1"},
  {"test_reduction_empty_axis_matches_reference",
   "a [4, 0]; b [0, 6]; const k [6]; p = MatMul(a, b); y = BiasAdd(p, k); s = Sum(a, 1); m = Mean(b, [0]);"
   "q = Pad(a, [[0, 1], [2, 0]]); t = Mul(b, k); d = Gradients(y, a, b); e = Gradients(q, a); return y, s, m, q, t, d, d:1, e"},
  {"test_gather_and_batch_matmul_any_rank_or_empty_matches_reference",
   "x [3, 4, 5]; i [2, 3] dtype: int32 ~ spread: 3; none [2, 5, 0]; a = GatherV2(x, i, 1); b = GatherV2(x, -1, -1);"
   "c = GatherV2(x, [], 0); d = BatchMatMulV2(none, none) adj_y: true; e = GatherV2(i, [1, 1], 0);"
   "f = GatherV2(none, [4], 1); const s [0]; g = LayerNorm(none, s, s); return a, b, c, d, e, f, g"},
  {"test_slice_empty_output_matches_reference",
   "x [2, 3, 3, 16]; a = Slice(x, [0, 0, 0, 16], [-1, -1, -1, -1]); b = Slice(x, [1, 1, 1, 1], [1, 0, 1, 1]);"
   "c = ConcatV2(a, x, 3); d = Gradients(c, x); return a, b, c, d"},
  {"test_ops_rank_0_and_rank_8_matches_reference",
   "s []; x [2, 1, 3, 1, 2, 2, 1, 3]; a = Relu(s); b = Sum(s, []); c = ExpandDims(s, 0); d = Squeeze(c); e = Transpose(s, []);"
   "t = Transpose(x, [5, 7, 3, 2, 6, 4, 0, 1]); f = Mul(t, x); g = Mean(f, [0, 2, 4, 6]); h = Mul(g, s);"
   "i = Gradients(h, s, x); return a, b, d, e, f, h, i, i:1"},
  {"test_reshape_computed_shape_matches_reference",
   "x [2, 3, 4]; z [6, 4]; s = Shape(x); head = Slice(s, [0], [1]); sizes = ConcatV2(head, [-1], 0);"
   "a = Reshape(z, sizes); wide = Shape(z) out_type: int64; b = Reshape(x, wide); c = Cast(s) DstT: float32; return a, b, c, sizes"},
  {"test_movement_cast_and_argmax_integers_and_ties_matches_reference",
   "u [2, 3, 5] dtype: uint8 ~ mean: 128, spread: 127; x [4, 33] ~ spread: 2, whole: true; z [9] ~ spread: 50;"
   "t = Transpose(u, [2, 0, 1]); p = Pad(t, [[1, 0], [0, 0], [0, 2]]); f = Cast(p) DstT: float32; i = Cast(z) DstT: int32;"
   "a = ArgMax(x, -1); b = ArgMax(x, 0) output_type: int32; j = ConcatV2(a, a, 0); return p, f, i, b, j"},
  {"test_graph_only_constants_matches_reference",
   "const x [1, 6, 6, 16]; const w [3, 3, 16, 16]; c = Conv2D(x, w) " SAME "r = Relu(c); y = MaxPool(r) " POOL_2X2
   "d = Gradients(y, w); return y, d"},
};
// clang-format on

static void check_edge_case(void **state) {
  assert_matches_reference(((const edge_case *)*state)->graph);
}

int main() {
  struct CMUnitTest tests[COUNT_OF(edge_cases)];
  for (int i = 0; i < COUNT_OF(edge_cases); i++)
    tests[i] = (struct CMUnitTest){edge_cases[i].name, check_edge_case,
                                   .initial_state = (void *)&edge_cases[i]};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
