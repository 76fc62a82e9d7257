// The one-dimensional transforms, specialized for each number of points.
#include "ops/kernels/conv/winograd/transforms.h"

#include <math.h>

// Returns `scale` times the dot product of elements[0], elements[2], ... with the coefficients of
// the polynomial whose roots are all pairs but `skipped`.
INLINE vec apply_root_polynomial(int points, int skipped, double scale, const vec *elements) {
  int degree = count_point_pairs(points) - (skipped >= 0);
  vec sum = (float)scale * elements[2L * degree];
  UNROLL for (int i = 0; i < MAX_PAIRS; i++) {
    if (i < degree)
      sum += (float)(scale * get_root_coefficient(points, skipped, i)) * elements[2L * i];
  }
  return sum;
}

INLINE void transform_input_line(int points, const vec *in, float *dst, int64_t step) {
  const vec *shifted = in + has_zero_point(points);
  vec_store(dst, apply_root_polynomial(points, -1, 1, shifted));
  if (has_zero_point(points)) {
    vec sum = in[0];
    UNROLL for (int i = 1; i <= MAX_PAIRS; i++) {
      if (i > count_point_pairs(points)) continue;
      sum += (float)(get_root_coefficient(points, -1, i) / get_root_coefficient(points, -1, 0)) *
             in[2L * i];
    }
    vec_store(dst = advance_pointer(dst, step), sum);
  }
  UNROLL for (int pair = 0; pair < MAX_PAIRS; pair++) {
    if (pair >= count_point_pairs(points)) continue;
    double scale = get_pair_scale(points, pair);
    vec even = apply_root_polynomial(points, pair, scale * get_pair_point(points, pair), shifted);
    vec odd = apply_root_polynomial(points, pair, scale, shifted + 1);
    vec_store(dst = advance_pointer(dst, step), odd + even);
    vec_store(dst = advance_pointer(dst, step), has_zero_point(points) ? odd - even : even - odd);
  }
}

// `is_full` requires that there is no padding and no partial vector.
INLINE void transform_input_lines(int points, bool is_full, transform_pass pass, range valid) {
  for (int64_t plane = 0; plane < pass.planes; plane++) {
    const float *src = pass.src + plane * pass.src_strides.plane;
    float *dst = pass.dst + plane * pass.dst_strides.plane;
    for (int64_t remaining = pass.positions; remaining > 0; remaining--) {
      for (int64_t c = 0; c < pass.channels; c += LANES) {
        vec in[MAX_POINTS];
        const float *element = src + c;
        UNROLL for (int i = 0; i < points; i++) {
          in[i] = (vec){};
          if (!is_full && (i < valid.begin || i >= valid.end)) continue;
          in[i] = is_full ? vec_load(element) : vec_load_partial(element, pass.channels - c);
          element = advance_pointer(element, pass.src_strides.element);
        }
        transform_input_line(points, in, dst + c, pass.dst_strides.element);
      }
      src += pass.src_strides.position;
      dst += pass.dst_strides.position;
    }
  }
}

INLINE void dispatch_input_lines(int points, const transform_pass *pass, range valid) {
  if (valid.end - valid.begin == points && pass->channels % LANES == 0)
    transform_input_lines(points, true, *pass, valid);
  else
    transform_input_lines(points, false, *pass, valid);
}

void ISA_NAME(winograd_apply_input_transform)(const transform_pass *pass, range valid) {
  switch (pass->points) {
    case 1: dispatch_input_lines(1, pass, valid); break;
    case 4: dispatch_input_lines(4, pass, valid); break;
    case 5: dispatch_input_lines(5, pass, valid); break;
    case 6: dispatch_input_lines(6, pass, valid); break;
    case 7: dispatch_input_lines(7, pass, valid); break;
    case 8: dispatch_input_lines(8, pass, valid); break;
    default: dispatch_input_lines(9, pass, valid);
  }
}

// One line of transformed outputs, with each pair of points folded into a sum and a difference.
typedef struct {
  vec infinity, zero;
  vec pair_terms[2][MAX_PAIRS];
} folded_line;

INLINE folded_line fold_line(int points, const float *src, int64_t step) {
  folded_line line = {.infinity = vec_load(src)};
  if (has_zero_point(points)) line.zero = vec_load(src = advance_pointer(src, step));
  UNROLL for (int pair = 0; pair < MAX_PAIRS; pair++) {
    if (pair >= count_point_pairs(points)) continue;
    vec plus = vec_load(src = advance_pointer(src, step)),
        minus = vec_load(src = advance_pointer(src, step));
    line.pair_terms[0][pair] = plus + minus;
    line.pair_terms[1][pair] = plus - minus;
  }
  return line;
}

// Returns `sum` plus row `output` of A^T times `line`. The caller adds the point at infinity, which
// contributes only to the last output of a tile.
INLINE vec compute_line_output(int points, const folded_line *line, int output, vec sum) {
  const vec *pair_terms = line->pair_terms[output % 2];
  UNROLL for (int pair = 0; pair < MAX_PAIRS; pair++) {
    if (pair < count_point_pairs(points))
      sum += (float)get_pair_power(points, pair, output) * pair_terms[pair];
  }
  return output == 0 && has_zero_point(points) ? sum + line->zero : sum;
}

INLINE void transform_output_line(int points, const folded_line *line, int tile, float *dst,
                                  int64_t step) {
  vec negative_zero = -(vec){};  // the compiler can omit an addition of -0, but not of +0
  vec value = compute_line_output(points, line, 0, negative_zero);
  UNROLL for (int i = 1; i < points - 1; i++) {
    if (i > 1 && i == tile) break;
    vec_store(dst, value);
    dst = advance_pointer(dst, step);
    value = compute_line_output(points, line, i, negative_zero);
  }
  vec_store(dst, value + line->infinity);
}

INLINE void transform_output_lines(int points, transform_pass pass, int tile) {
  for (int64_t plane = 0; plane < pass.planes; plane++) {
    const float *src = pass.src + plane * pass.src_strides.plane;
    float *dst = pass.dst + plane * pass.dst_strides.plane;
    for (int64_t remaining = pass.positions; remaining > 0; remaining--) {
      for (int64_t c = 0; c < pass.channels; c += LANES) {
        folded_line line = fold_line(points, src + c, pass.src_strides.element);
        transform_output_line(points, &line, tile, dst + c, pass.dst_strides.element);
      }
      src += pass.src_strides.position;
      dst += pass.dst_strides.position;
    }
  }
}

void ISA_NAME(winograd_apply_output_transform)(const transform_pass *pass, int tile) {
  switch (pass->points) {
    case 1: transform_output_lines(1, *pass, tile); break;
    case 4: transform_output_lines(4, *pass, tile); break;
    case 5: transform_output_lines(5, *pass, tile); break;
    case 6: transform_output_lines(6, *pass, tile); break;
    case 7: transform_output_lines(7, *pass, tile); break;
    case 8: transform_output_lines(8, *pass, tile); break;
    default: transform_output_lines(9, *pass, tile);
  }
}

INLINE void measure_lines(int points, transform_pass pass, int tile, int index,
                          const float *scales) {
  float powers[MAX_PAIRS] = {1, 1, 1, 1}, sign = index % 2 ? -1 : 1;
  for (int i = 0; i < index; i++)
    UNROLL for (int pair = 0; pair < count_point_pairs(points); pair++) powers[pair] *=
        (float)get_pair_point(points, pair);
  for (int64_t position = 0; position < pass.positions; position++) {
    vec energy = {};
    for (int64_t c = 0; c < pass.channels; c += LANES) {
      const float *src = pass.src + position * pass.src_strides.position + c;
      vec sum = index == tile - 1 ? vec_load(src) : (vec){};
      if (has_zero_point(points) && index == 0) sum += vec_load(src + pass.src_strides.element);
      src += get_first_paired_point(points) * pass.src_strides.element;
      UNROLL for (int pair = 0; pair < count_point_pairs(points); pair++) {
        sum += powers[pair] * (vec_load(src) + sign * vec_load(src + pass.src_strides.element));
        src += 2 * pass.src_strides.element;
      }
      sum *= scales[position];
      energy += sum * sum;
    }
    pass.dst[position] = vec_sum_pairwise(energy);
  }
}

void ISA_NAME(winograd_measure_output)(const transform_pass *pass, int tile, int index,
                                       const float *scales) {
  switch (pass->points) {
    case 1: measure_lines(1, *pass, tile, index, scales); break;
    case 4: measure_lines(4, *pass, tile, index, scales); break;
    case 5: measure_lines(5, *pass, tile, index, scales); break;
    case 6: measure_lines(6, *pass, tile, index, scales); break;
    case 7: measure_lines(7, *pass, tile, index, scales); break;
    case 8: measure_lines(8, *pass, tile, index, scales); break;
    default: measure_lines(9, *pass, tile, index, scales);
  }
}

// The destination and the epilogue operands of a line's next output.
typedef struct {
  vec bias, output_min, output_max;
  float *dst;
  const float *residual;
  int64_t step, residual_step, lanes;
  bool has_residual, has_output_max;
} epilogue_state;

INLINE void apply_epilogue(epilogue_state *state, vec value) {
  if (state->has_residual) {
    value += vec_load_partial(state->residual, state->lanes);
    state->residual = advance_pointer(state->residual, state->residual_step);
  }
  value = vec_clamp_min(value, state->output_min);
  vec_store_partial(state->dst,
                    state->has_output_max ? vec_clamp_max(value, state->output_max) : value,
                    state->lanes);
  state->dst = advance_pointer(state->dst, state->step);
}

INLINE void transform_final_line(int points, const folded_line *line, int output_count,
                                 bool includes_last_output, epilogue_state state) {
  vec value = compute_line_output(points, line, 0, state.bias);
  UNROLL for (int i = 1; i < points - 1; i++) {
    if (i == output_count) break;
    apply_epilogue(&state, value);
    value = compute_line_output(points, line, i, state.bias);
  }
  apply_epilogue(&state, value + line->infinity * (float)includes_last_output);
}

// `is_fast_path` requires that output_max is infinite and that there is no partial vector.
INLINE void transform_final_lines(int points, bool is_fast_path, bool has_residual,
                                  transform_pass pass, int tile, int output_count,
                                  output_epilogue epilogue) {
  epilogue_state state = {.step = pass.dst_strides.element,
                          .residual_step = epilogue.residual_strides.element,
                          .output_min = vec_splat(epilogue.output_min),
                          .output_max = vec_splat(epilogue.output_max),
                          .has_residual = has_residual,
                          .has_output_max = !is_fast_path};
  for (int64_t plane = 0; plane < pass.planes; plane++) {
    const float *src = pass.src + plane * pass.src_strides.plane;
    float *dst = pass.dst + plane * pass.dst_strides.plane;
    int64_t residual_offset = plane * epilogue.residual_strides.plane;
    for (int64_t remaining = pass.positions; remaining > 0; remaining--) {
      for (int64_t c = 0; c < pass.channels; c += LANES) {
        folded_line line = fold_line(points, src + c, pass.src_strides.element);
        state.dst = dst + c;
        state.residual = has_residual ? epilogue.residual + residual_offset + c : nullptr;
        state.lanes = is_fast_path ? LANES : pass.channels - c;
        state.bias = vec_load(epilogue.bias + c);
        transform_final_line(points, &line, output_count, output_count == tile, state);
      }
      src += pass.src_strides.position;
      dst += pass.dst_strides.position;
      residual_offset += epilogue.residual_strides.position;
    }
  }
}

INLINE void dispatch_final_lines(int points, const transform_pass *pass, int tile, int output_count,
                                 const output_epilogue *epilogue) {
  if (pass->channels % LANES || epilogue->output_max != INFINITY)
    transform_final_lines(points, false, epilogue->residual != nullptr, *pass, tile, output_count,
                          *epilogue);
  else if (epilogue->residual)
    transform_final_lines(points, true, true, *pass, tile, output_count, *epilogue);
  else
    transform_final_lines(points, true, false, *pass, tile, output_count, *epilogue);
}

void ISA_NAME(winograd_apply_final_output_transform)(const transform_pass *pass, int tile,
                                                     int output_count,
                                                     const output_epilogue *epilogue) {
  switch (pass->points) {
    case 1: dispatch_final_lines(1, pass, tile, output_count, epilogue); break;
    case 4: dispatch_final_lines(4, pass, tile, output_count, epilogue); break;
    case 5: dispatch_final_lines(5, pass, tile, output_count, epilogue); break;
    case 6: dispatch_final_lines(6, pass, tile, output_count, epilogue); break;
    case 7: dispatch_final_lines(7, pass, tile, output_count, epilogue); break;
    case 8: dispatch_final_lines(8, pass, tile, output_count, epilogue); break;
    default: dispatch_final_lines(9, pass, tile, output_count, epilogue);
  }
}

INLINE void transform_filter_pair(const float *src, float *dst, int64_t float_count, int taps,
                                  float point) {
  for (int64_t i = 0; i < float_count; i += LANES) {
    value_pair values = transform_filter_vector(src + i, float_count, taps, point);
    vec_store(dst + i, values.plus);
    vec_store(dst + float_count + i, values.minus);
  }
}

void ISA_NAME(winograd_apply_filter_transform)(const float *src, float *dst, int64_t float_count,
                                               int taps, float point) {
  switch (taps) {
    case 2: transform_filter_pair(src, dst, float_count, 2, point); break;
    case 3: transform_filter_pair(src, dst, float_count, 3, point); break;
    default: transform_filter_pair(src, dst, float_count, taps, point);
  }
}
