// The micro-kernel of the Winograd GEMM, instantiated for each row count and panel width.
#include "ops/kernels/conv/winograd/microkernel.h"

#include "ops/kernels/conv/winograd/transforms.h"

typedef struct {
  int64_t groups;
  bool transforms_filter, stores_plus;  // compile-time constants
  float point;
} microkernel_mode;

// Like transform_filter_vector, with a third multiplication but no register for `point` squared.
INLINE value_pair transform_filter_by_horner(const float *src, int64_t stride, float point) {
  vec middle = vec_load(src + stride);
  vec plus = (vec_load(src + 2 * stride) * point + middle) * point + vec_load(src);
  return (value_pair){plus, plus - point * (middle + middle)};
}

INLINE vec load_weights(microkernel_operands o, int64_t offset, int64_t tap_stride,
                        microkernel_mode mode, int64_t spare_registers) {
  if (!mode.transforms_filter) return vec_load(o.weights + offset);
  value_pair values =
      spare_registers < 3
          ? transform_filter_by_horner(o.weights + offset, tap_stride, mode.point)
          : transform_filter_vector(o.weights + offset, tap_stride, FUSED_TAPS, mode.point);
  if (mode.stores_plus) vec_store(o.transformed_weights + offset, values.plus);
  vec_store(o.transformed_weights + tap_stride + offset, values.minus);
  return values.plus;
}

INLINE void multiply_row_group(int rows, int vectors, microkernel_params params,
                               microkernel_operands o, microkernel_mode mode) {
  vec accumulators[MR * NR_VECTORS];
  int64_t count = min64((int64_t)rows * vectors, COUNT_OF(accumulators)),
          width = (int64_t)vectors * LANES, k = 0;
  UNROLL for (int64_t i = 0; i < count; i++) accumulators[i] = (vec){};
  do {
    vec weights[NR_VECTORS];
    UNROLL for (int64_t v = 0; v < vectors; v++) {
      weights[v] = load_weights(o, k * width + v * LANES, params.channels * width, mode,
                                VECTOR_REGISTERS - count - vectors);
    }
    __builtin_prefetch(o.weight_prefetch + k * params.weight_prefetch_step, 0, 2);
    if (!mode.transforms_filter) __builtin_prefetch(o.data_prefetch + k * o.data_prefetch_step, 1);
    UNROLL for (int64_t r = 0; r < rows; r++) {
      vec value = vec_splat(o.inputs[r * params.input_stride + k]);
      UNROLL for (int v = 0; v < vectors; v++) accumulators[r * vectors + v] += value * weights[v];
    }
  } while (++k < params.channels);
  // Adding the earlier K blocks last reduces the rounding error and hides the load latency.
  if (params.accumulates) {
    UNROLL for (int64_t i = 0; i < count; i++) accumulators[i] +=
        vec_load(o.transformed_output + i * LANES);
  }
  UNROLL for (int64_t i = 0; i < count; i++)
      vec_store(o.transformed_output + i * LANES, accumulators[i]);
}

INLINE void multiply_row_groups(int rows, int vectors, microkernel_params params,
                                microkernel_operands *o, microkernel_mode mode) {
  if (rows > MR) params.input_stride = TALL_KC;
  do {
    multiply_row_group(rows, vectors, params, *o, mode);
    o->inputs += rows * params.input_stride + params.input_skip;
    o->weights += params.weight_step;
    o->weight_prefetch += params.channels * params.weight_prefetch_step;
    o->data_prefetch += params.channels * o->data_prefetch_step;
    o->transformed_output += (int64_t)rows * vectors * LANES + params.output_skip;
  } while (--mode.groups > 0);
}

INLINE void dispatch_row_count(int64_t rows, int vectors, microkernel_params params,
                               microkernel_operands *o, microkernel_mode mode) {
  static_assert(MR == 6 && MIN_FUSED_ROWS == 4, "the switches need a case for each row count");
  if (NR_VECTORS > NARROW_PANEL_VECTORS && vectors == NARROW_PANEL_VECTORS) {
    switch (rows) {
      case 7: multiply_row_groups(7, vectors, params, o, mode); return;
      case 8: multiply_row_groups(8, vectors, params, o, mode); return;
      case 9: multiply_row_groups(9, vectors, params, o, mode); return;
      case 10: multiply_row_groups(10, vectors, params, o, mode); return;
      case 11: multiply_row_groups(11, vectors, params, o, mode); return;
      case 12: multiply_row_groups(12, vectors, params, o, mode); return;
      default: break;
    }
  }
  switch (mode.transforms_filter ? max64(rows, MIN_FUSED_ROWS) : rows) {
    case 1: multiply_row_groups(1, vectors, params, o, mode); break;
    case 2: multiply_row_groups(2, vectors, params, o, mode); break;
    case 3: multiply_row_groups(3, vectors, params, o, mode); break;
    case 4: multiply_row_groups(4, vectors, params, o, mode); break;
    case 5: multiply_row_groups(5, vectors, params, o, mode); break;
    default: multiply_row_groups(6, vectors, params, o, mode);
  }
}

void ISA_NAME(winograd_run_microkernel)(const microkernel_params *params,
                                        microkernel_operands *operands, int64_t rows,
                                        int64_t groups) {
  microkernel_mode mode = {.groups = groups};
  switch (params->vectors) {
#if NR_VECTORS == 4
    case 4: dispatch_row_count(rows, 4, *params, operands, mode); break;
    case 3: dispatch_row_count(rows, 3, *params, operands, mode); break;
#endif
    case 2: dispatch_row_count(rows, 2, *params, operands, mode); break;
    default: dispatch_row_count(rows, 1, *params, operands, mode);
  }
}

INLINE void dispatch_fused_panel_width(const microkernel_params *params,
                                       microkernel_operands *operands, int64_t rows,
                                       microkernel_mode mode) {
  if (NR_VECTORS == NARROW_PANEL_VECTORS || params->vectors == NARROW_PANEL_VECTORS)
    dispatch_row_count(rows, NARROW_PANEL_VECTORS, *params, operands, mode);
  else
    dispatch_row_count(rows, NR_VECTORS, *params, operands, mode);
}

void ISA_NAME(winograd_run_fused_microkernel)(const microkernel_params *params,
                                              microkernel_operands *operands, int64_t rows,
                                              float point, bool is_only_group) {
  if (is_only_group)
    dispatch_fused_panel_width(params, operands, rows, (microkernel_mode){1, true, false, point});
  else
    dispatch_fused_panel_width(params, operands, rows, (microkernel_mode){1, true, true, point});
}
