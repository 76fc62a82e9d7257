// The micro-kernel of the Winograd GEMM: a row group of tiles [rows, kc] times a weight matrix [kc,
// vectors * LANES]. Unlike gemm/microkernel.h, it can transform the filter as it loads it, and it
// has a tall variant of up to TALL_MR rows.
#pragma once

#include "ops/kernels/gemm/microkernel.h"

// Narrow panels keep the run-time filter transform within L1. With 32 vector registers, their row
// groups can have 2 * MR rows, but addressing that many rows needs a constant input stride.
enum { NARROW_PANEL_VECTORS = 2, TALL_MR = 2 * MR, TALL_KC = 32 };

// The parameters that all row groups of one K block share.
typedef struct {
  int64_t channels, vectors;
  int64_t input_stride;          // floats between rows of `inputs`
  int64_t accumulates;           // if nonzero, adds to `transformed_output`
  int64_t weight_prefetch_step;  // bytes by which `weight_prefetch` advances per channel
  // Extra advance in floats after each row group. Zero unless each group is a separate point.
  int64_t input_skip, output_skip, weight_step;
} microkernel_params;

// The pointers that advance are not adjacent members. Otherwise GCC adds to them in a vector
// register, where the additions queue behind the multiplications.
typedef struct {
  const float *inputs, *weights;
  const char *weight_prefetch;
  int64_t data_prefetch_step;
  const char *data_prefetch;   // a second prefetch stream, for activations
  float *transformed_weights;  // written by winograd_run_fused_microkernel
  float *transformed_output;
} microkernel_operands;

// Returns true if a panel of `vectors` vectors supports row groups of more than MR rows.
static inline bool can_use_tall_microkernel(int64_t vectors, int64_t input_stride) {
  return NR_VECTORS > NARROW_PANEL_VECTORS && vectors == NARROW_PANEL_VECTORS &&
         input_stride == TALL_KC;
}

static inline int64_t get_max_microkernel_rows(int64_t vectors, int64_t input_stride) {
  return can_use_tall_microkernel(vectors, input_stride) ? TALL_MR : MR;
}

// Multiplies `groups` row groups of `rows` tiles each, and advances `operands` past them.
void ISA_NAME(winograd_run_microkernel)(const microkernel_params *params,
                                        microkernel_operands *operands, int64_t rows,
                                        int64_t groups);

// The fused micro-kernel transforms the filter at a pair of points while it multiplies by the
// first, which hides those loads and stores behind its FMAs. Only the common shapes are
// instantiated.
enum { FUSED_TAPS = 3, MIN_FUSED_ROWS = 4 };

static inline bool can_fuse_filter_transform(int taps, int64_t rows, int64_t vectors,
                                             int64_t input_stride) {
  return taps == FUSED_TAPS && rows >= MIN_FUSED_ROWS &&
         (vectors == NR_VECTORS || can_use_tall_microkernel(vectors, input_stride));
}

// Multiplies one row group by the filter at +point. `operands->weights` has one matrix per tap, and
// `operands->transformed_weights` receives the matrices for +point and -point. If `is_only_group`,
// the matrix for +point is not stored.
void ISA_NAME(winograd_run_fused_microkernel)(const microkernel_params *params,
                                              microkernel_operands *operands, int64_t rows,
                                              float point, bool is_only_group);
