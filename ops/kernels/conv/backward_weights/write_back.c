// Merges narrow groups, and copies a complete filter block to the filter gradient's layout.
#include "ops/kernels/common/simd_transpose.h"
#include "ops/kernels/conv/backward_weights/reduction.h"

reduction_plan create_grouped_reduction(const conv_problem *p) {
  enum { MAX_MERGED_INPUTS = 16, MAX_MERGED_OUTPUTS = 32 };
  int64_t inputs = p->in_channels / p->groups, outputs = p->out_channels / p->groups;
  int64_t merged = max64(1, min64(MAX_MERGED_INPUTS / inputs, MAX_MERGED_OUTPUTS / outputs));
  while (p->groups % merged) merged--;
  return (reduction_plan){p->groups / merged, inputs * merged, outputs * merged};
}

// Transposes and stores a square. `height` and `width` are LANES, or the remainder if that is less.
INLINE void write_transposed_square(const float *sums, int64_t stride, const int64_t *rows,
                                    float *dst, int64_t out_stride, int64_t height, int64_t width) {
  vec square[LANES];
  UNROLL for (int r = 0; r < LANES; r++) square[r] =
      vec_load(sums + rows[r < height ? r : 0] * stride);
  transpose_square(square);
  UNROLL for (int c = 0; c < LANES; c++) {
    if (c < width) vec_store_partial(dst + c * out_stride, square[c], height);
  }
}

static void write_output_major(const float *sums, const int64_t *rows, int64_t weights,
                               int64_t outputs, float *filter, int64_t out_stride) {
  int64_t stride = round_up(outputs, LANES);
  for (int64_t output = 0; output < outputs; output += LANES) {
    for (int64_t i = 0; i < weights; i += LANES) {
      float *dst = filter + output * out_stride + i;
      if (weights - i >= LANES && outputs - output >= LANES)
        write_transposed_square(sums + output, stride, rows + i, dst, out_stride, LANES, LANES);
      else
        write_transposed_square(sums + output, stride, rows + i, dst, out_stride, weights - i,
                                outputs - output);
    }
  }
}

static void write_merged_groups(const reduction_context *reduction, range inputs, range columns,
                                const float *sums) {
  const conv_problem *p = reduction->problem;
  const conv_filter *strides = &reduction->operands->filter_strides;
  int64_t group_inputs = p->in_channels / p->groups, group_outputs = p->out_channels / p->groups;
  int64_t taps = count_window_taps(&p->window), stride = round_up(get_range_size(columns), LANES);
  for (int64_t input = inputs.begin; input < inputs.end; input++) {
    const int64_t *rows = reduction->rows + (input - inputs.begin) * taps;
    int64_t first = input / group_inputs * group_outputs;
    for (int64_t o = max64(first, columns.begin); o < min64(first + group_outputs, columns.end);
         o++) {
      float *dst = reduction->operands->filter + o * strides->out_stride +
                   input % group_inputs * strides->in_stride;
      for (int64_t tap = 0; tap < taps; tap++)
        dst[tap * strides->tap_stride] = sums[rows[tap] * stride + o - columns.begin];
    }
  }
}

void write_filter_block(reduction_context *reduction, range inputs, range columns,
                        const float *sums) {
  const conv_filter *strides = &reduction->operands->filter_strides;
  int64_t count = get_range_size(inputs), outputs = get_range_size(columns);
  int64_t taps = count_window_taps(&reduction->problem->window);
  for (int64_t i = 0; reduction->cached_input_count != count && i < count * taps; i++) {
    reduction->rows[i] =
        reduction->get_weight_row
            ? reduction->get_weight_row(reduction->state, count, i / taps, i % taps)
            : i % taps * count + i / taps;
  }
  reduction->cached_input_count = count;
  if (reduction->inspect_filter_block)
    reduction->inspect_filter_block(reduction->state, inputs, columns, sums);
  if (reduction->plan->inputs * reduction->problem->groups > reduction->problem->in_channels) {
    write_merged_groups(reduction, inputs, columns, sums);
    return;
  }
  float *filter =
      reduction->operands->filter + inputs.begin % reduction->plan->inputs * strides->in_stride;
  if (strides->out_stride > 1) {
    write_output_major(sums, reduction->rows, count * taps, outputs,
                       filter + columns.begin * strides->out_stride, strides->out_stride);
    return;
  }
  for (int64_t tap = 0; tap < taps; tap++) {
    float *dst = filter + columns.begin + tap * strides->tap_stride;
    for (int64_t input = 0; input < count; input++, dst += strides->in_stride) {
      const float *src = sums + reduction->rows[input * taps + tap] * round_up(outputs, LANES);
      for (int64_t i = 0; i < outputs; i += LANES)
        vec_store_partial(dst + i, vec_load_partial(src + i, outputs - i), outputs - i);
    }
  }
}
