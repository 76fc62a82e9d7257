// Describes convolutions, their input gradients and matmuls as one conv_problem, and offers the
// candidate kernels for such a node.
#pragma once

#include "ops/common/op.h"
#include "ops/kernels/common/conv.h"

// The input index of the filter, or of a matmul's right operand.
enum { FILTER = 1 };

typedef struct {
  conv_problem problem;
  conv_filter filter;  // only the strides are set
  int input;           // index of the activation among the node's inputs
  int channel_axis;    // 0 for a matrix
} conv_descriptor;

// The first member of the variant of every convolution or matmul op. `describe` ignores post-ops.
typedef struct {
  conv_descriptor (*describe)(const weft_node *node);
} conv_variant_base;

// Returns the descriptor of a convolution or matmul node, including its post-ops.
conv_descriptor get_conv_descriptor(const weft_node *node);
// Returns twice the multiply-add count of a direct convolution, padding taps included.
double count_conv_flops(const conv_problem *problem);
// Estimates the cycles of the cross-core transfers caused by writing output 0 of `producer`.
double estimate_cross_core_cycles(const weft_node *producer);
// Lowers the node to a tensor of zeros if any input is empty.
void lower_empty_contraction(weft_node *node, weft_value **outputs);
// Sets fan_in and fan_out of the filter's source, which scale its `init`, unless already set.
void set_filter_fans(const weft_node *node);

// Returns "algorithm" or "algorithm:variant", owned by the graph.
const char *format_plan_name(const weft_node *node, const char *algorithm, const conv_plan *plan);
// Returns the layout in which the native kernels read the activation.
weft_layout get_conv_input_layout(const conv_descriptor *descriptor);

// The config of a candidate that runs a native (non-oneDNN) algorithm.
typedef struct {
  const conv_algorithm *algorithm;
  conv_plan plan;
  conv_descriptor descriptor;
} native_conv_config;

// Returns the operands of the node's chosen native candidate. The output is that of the last node
// of the chain that starts at `node`.
conv_operands get_conv_operands(const weft_node *node, const frame *buffers);
// Offers a native candidate with its layouts and flops set; the caller sets cycles and scratch.
// `config` must be allocated in the graph's arena.
weft_candidate *offer_native_candidate(weft_node *node, const weft_kernel *kernel, const char *name,
                                       native_conv_config *config);
// Returns the consumer that `node` may stream into, if that consumer has `role` and the channel
// axis `axis`; otherwise nullptr.
weft_node *find_next_stage(const weft_node *node, weft_role role, int axis);
// Links the candidate `from` of `producer` to the candidate `to` of its consumer, so that neither
// can be chosen without the other.
void link_streamed_candidates(const weft_node *producer, weft_candidate *from, weft_candidate *to);

// Offers the backward-weights kernels for the convolution `forward`.
void offer_filter_gradients(weft_node *node, conv_descriptor forward);
// Offers each native algorithm: alone, with a fused max pool, and as the first stage of a chain.
void offer_native_convolutions(weft_node *node);
// Offers the skinny GEMM kernels for a MatMul. Defined in ops/matmul/skinny_gemm.c.
void offer_skinny_gemms(weft_node *node);
// Offers oneDNN's convolution in each channel layout. Defined in ops/onednn/conv.c.
void offer_onednn_convolutions(weft_node *node);
