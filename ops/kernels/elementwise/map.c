// The elementwise kernel. Each function has one loop, over contiguous rows; short rows are merged
// into one. An input that is not contiguous, such as a broadcast one, is first packed into a small
// buffer, which is reused while its contents stay valid.
#include "ops/kernels/elementwise/map.h"

#include <float.h>

#include "ops/kernels/common/clamp.h"
#include "ops/kernels/common/vector_math.h"

// The packing buffers, of TILE_FLOATS each, together fit well within L1.
enum { TILE_FLOATS = 1024, SHORT_ROW_FLOATS = 6 * LANES, MAX_INPUTS = MAX_LOOP_OPERANDS - 1 };

INLINE vec apply_sign(vec magnitude, vec sign) {
  return (vec)((ivec)magnitude | ((ivec)sign & INT32_MIN));
}

INLINE vec compute_abs(vec value) { return (vec)((ivec)value & INT32_MAX); }

// The closed forms of tanh and erf suffer cancellation near zero, so a Taylor series replaces them
// there.
INLINE vec compute_tanh(vec x) {
  vec square = x * x, series = ((square * (-17.0F / 315) + 2.0F / 15) * square - 1.0F / 3) * square;
  vec closed_form = apply_sign(1 - 2 / (vec_exp(2 * compute_abs(x)) + 1), x);
  return vec_select(square < 0.04F, x * series + x, closed_form);
}

// erfc(|x|) = t P(t) exp(-x^2). P is a minimax fit with a relative error of 1.2e-7 (1 + x^2).
INLINE vec compute_erfc_of_magnitude(vec x) {
  vec t = 1 / (compute_abs(x) * 0.4921875F + 1);
  vec series = ((t * 0.091866836F - 0.38503557F) * t + 0.45762256F) * t - 0.008672773F;
  series = ((series * t + 0.29602623F) * t + 0.2700523F) * t + 0.27814052F;
  return series * t * vec_exp(-(x * x));
}

INLINE vec compute_erfc(vec x) {
  vec tail = compute_erfc_of_magnitude(x);
  return vec_select(x < 0, 2 - tail, tail);
}

INLINE vec compute_erf(vec x) {
  vec square = x * x;
  vec series = ((square * (-1.0F / 42) + 1.0F / 10) * square - 1.0F / 3) * square + 1;
  vec closed_form = apply_sign(1 - compute_erfc_of_magnitude(x), x);
  return vec_select(square < 0.09F, x * series * (float)M_2_SQRTPI, closed_form);
}

// max(x, 0) + log(1 + e), where e = exp(-|x|) <= 1. The logarithm is 2 atanh(e / (2 + e)), which
// keeps a small e that the sum 1 + e would round away.
INLINE vec compute_softplus(vec x) {
  vec e = vec_exp(-compute_abs(x)), ratio = e / (2 + e), square = ratio * ratio, series = {};
  UNROLL for (int odd = 13; odd > 0; odd -= 2) series = series * square + 2.0F / (float)odd;
  return series * ratio + vec_clamp_min(x, (vec){});
}

// exp(x) - 1 cancels near zero, so a Taylor series replaces it there.
INLINE vec compute_elu(vec x, vec alpha) {
  vec series = (((x * (1.0F / 720) + 1.0F / 120) * x + 1.0F / 24) * x + 1.0F / 6) * x + 0.5F;
  vec negative = vec_select(x > -0.3F, series * x * x + x, vec_exp(x) - 1);
  return vec_select(x > 0, x, alpha * negative);
}

// Returns 2^x with a relative error of 1e-7, for x in [-125, 128]; 128 gives infinity. Does not
// propagate NaN.
INLINE vec compute_exp2(vec x) {
  typedef uint32_t uvec __attribute__((vector_size(LANES * 4)));
  vec shifted = x + ROUNDING_SHIFT, reduced = x - (shifted - ROUNDING_SHIFT);
  vec series =
      ((reduced * 0.0013264743F + 0.009671518F) * reduced + 0.055507338F) * reduced + 0.24022242F;
  series = (series * reduced + 0.69314698F) * reduced + 1;
  return (vec)((uvec)series + ((uvec)shifted << MANTISSA_BITS));
}

INLINE vec clamp_vector(vec x, float min_value, float max_value) {
  return vec_clamp_max(vec_clamp_min(x, vec_splat(min_value)), vec_splat(max_value));
}

// max(x, 0) - |x| Q(|x|), where Q is the normal distribution's upper tail. The polynomial is a
// minimax fit of log2(Q): the result's absolute error is below 1e-6, and its relative error below
// 7e-5 until it underflows.
INLINE vec compute_gelu(vec x) {
  vec magnitude = vec_clamp_max(compute_abs(x), vec_splat(12.85F)), square = magnitude * magnitude;
  // The two halves are independent, which shortens the dependency chain.
  vec high_terms = (magnitude * -1.7839729e-09F + 1.3405958e-07F) * magnitude - 4.3998534e-06F;
  high_terms = ((high_terms * magnitude + 8.347504e-05F) * magnitude - 0.0010253929F) * magnitude +
               0.008716185F;
  vec low_terms =
      ((magnitude * -0.054164182F - 0.45841023F) * magnitude - 1.1512334F) * magnitude - 1;
  return vec_clamp_min(x, (vec){}) -
         magnitude * compute_exp2(high_terms * (square * square) + low_terms);
}

// Returns base^exponent for a `base` that is zero or normal. Computes in double, so that a result
// representable as a float is exact.
INLINE vec compute_pow_of_magnitude(vec base, vec exponent) {
  typedef double double_vec __attribute__((vector_size(LANES * 8)));
  typedef uint64_t uint64_vec __attribute__((vector_size(LANES * 8)));
  constexpr double rounding_shift = 0x1.8p52;
  vec base_exponent;
  double_vec mantissa = __builtin_convertvector(vec_frexp_normal(base, &base_exponent), double_vec);
  base_exponent = vec_select(base == 0, vec_splat(-INFINITY), base_exponent);
  // log(mantissa) = 2 atanh(ratio)
  double_vec ratio = (mantissa - 1) / (mantissa + 1), square = ratio * ratio, series = {};
  UNROLL for (int odd = 13; odd > 0; odd -= 2) series = series * square + 2 * M_LOG2E / odd;
  double_vec logarithm = (series * ratio + __builtin_convertvector(base_exponent, double_vec)) *
                         __builtin_convertvector(exponent, double_vec);
  vec float_logarithm = __builtin_convertvector(logarithm, vec);
  double_vec shifted = logarithm + rounding_shift,
             reduced = (logarithm - (shifted - rounding_shift)) * M_LN2;
  double_vec result = reduced * (1.0 / 9) + 1;
  UNROLL for (int term = 8; term > 0; term--) result = result * (reduced * (1.0 / term)) + 1;
  result = (double_vec)((uint64_vec)result + ((uint64_vec)shifted << (DBL_MANT_DIG - 1)));
  vec saturated = vec_select(float_logarithm > 0, vec_splat(INFINITY), (vec){});
  return vec_select(compute_abs(float_logarithm) < 200, __builtin_convertvector(result, vec),
                    saturated);
}

static vec compute_pow(vec base, vec exponent) {
  vec magnitude = compute_abs(base), shifted = exponent + ROUNDING_SHIFT;
  ivec rounds_to_odd = -((ivec)shifted & 1), is_integer = shifted - ROUNDING_SHIFT == exponent;
  vec result = compute_pow_of_magnitude(magnitude, exponent);
  result = apply_sign(result, (vec)((ivec)base & rounds_to_odd & is_integer));
  result = vec_select((base < 0) & ~is_integer, vec_splat(NAN), result);
  ivec is_fast_path = (magnitude < INFINITY) & ((magnitude >= FLT_MIN) | (magnitude == 0)) &
                      (exponent != 0) & (compute_abs(exponent) < 0x1p22F);
  for (unsigned fallback_lanes = vec_movemask(~is_fast_path); fallback_lanes;
       fallback_lanes &= fallback_lanes - 1) {
    int lane = __builtin_ctz(fallback_lanes);
    result[lane] = powf(base[lane], exponent[lane]);
  }
  return result;
}

typedef struct {
  vec output_min, output_max, slope;
} map_parameters;

INLINE vec apply_function(map_function function, const vec *inputs,
                          const map_parameters *parameters) {
  vec a = inputs[0], b = inputs[1];
  switch (function) {
    case MAP_ADD: return a + b;
    case MAP_SUBTRACT: return a - b;
    case MAP_MULTIPLY: return a * b;
    case MAP_DIVIDE: return a / b;
    case MAP_MAXIMUM: return vec_max(a, b);
    case MAP_MINIMUM: return vec_min(a, b);
    case MAP_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case MAP_POWER: return compute_pow(a, b);
    case MAP_LESS_MASK: return vec_select(a < b, vec_splat(1), (vec){});
    case MAP_NEGATE: return -a;
    case MAP_ABS: return compute_abs(a);
    case MAP_EXP: return vec_exp(a);
    case MAP_LOG: return vec_log(a);
    case MAP_SQRT: return vec_sqrt(a);
    case MAP_RSQRT: return 1 / vec_sqrt(a);
    case MAP_ERF: return compute_erf(a);
    case MAP_ERFC: return compute_erfc(a);
    case MAP_TANH: return compute_tanh(a);
    case MAP_SIGMOID: return 1 / (1 + vec_exp(-a));
    case MAP_SWISH: return a / (1 + compute_exp2(clamp_vector(a * (float)-M_LOG2E, -125, 128)));
    case MAP_HARD_SIGMOID: return clamp_vector(a * (1.0F / 6) + 0.5F, 0, 1);
    case MAP_HARD_SWISH: return a * clamp_vector(a * (1.0F / 6) + 0.5F, 0, 1);
    case MAP_GELU: return compute_gelu(a);
    case MAP_SOFTPLUS: return compute_softplus(a);
    case MAP_ELU: return compute_elu(a, parameters->slope);
    case MAP_CLAMP: break;
    case MAP_LEAKY_RELU: return vec_select(a > 0, a, a * parameters->slope);
    case MAP_CLAMP_GRADIENT:
      return vec_clamp_gradient(a, b, parameters->output_min, parameters->output_max);
    case MAP_LEAKY_RELU_GRADIENT: return vec_select(b > 0, a, a * parameters->slope);
    case MAP_TANH_GRADIENT: return b * (1 - a * a);
    case MAP_SIGMOID_GRADIENT: return b * a * (1 - a);
    case MAP_NORMALIZE: a = (a - b) * inputs[2] + inputs[3]; break;
    default: a = (a - b) * inputs[2] + inputs[3] + inputs[4];
  }
  return vec_clamp_max(vec_clamp_min(a, parameters->output_min), parameters->output_max);
}

typedef struct {
  // Unused entries repeat inputs[0]; the compiler eliminates their loads.
  const float *inputs[MAX_INPUTS];
  float *output;
  int64_t rows, length, strides[MAX_INPUTS], output_stride;
  map_parameters parameters;
} dense_tile;

INLINE void map_vector(map_function function, const dense_tile *dense, int64_t offset,
                       int64_t remaining) {
  vec inputs[MAX_INPUTS];
  UNROLL for (int i = 0; i < MAX_INPUTS; i++) inputs[i] =
      vec_load_partial(dense->inputs[i] + offset, remaining);
  vec_store_partial(dense->output + offset, apply_function(function, inputs, &dense->parameters),
                    remaining);
}

INLINE void map_dense_tile(map_function function, dense_tile dense) {
  for (; dense.rows > 0; dense.rows--, dense.output += dense.output_stride) {
    int64_t offset = 0;
    for (; offset + LANES <= dense.length; offset += LANES)
      map_vector(function, &dense, offset, LANES);
    if (offset < dense.length) map_vector(function, &dense, offset, dense.length - offset);
    UNROLL for (int i = 0; i < MAX_INPUTS; i++) dense.inputs[i] += dense.strides[i];
  }
}

// Unrolling instantiates a specialized loop for each function.
static void dispatch_function(map_function function, const dense_tile *dense) {
  enum { GROUP_SIZE = 32 };  // the limit of UNROLL
  UNROLL for (int first = 0; first < MAP_FUNCTION_COUNT; first += GROUP_SIZE) {
    UNROLL for (int candidate = first; candidate < first + GROUP_SIZE; candidate++) {
      if (candidate < MAP_FUNCTION_COUNT && candidate == (int)function)
        map_dense_tile((map_function)candidate, *dense);
    }
  }
}

typedef struct {
  float values[TILE_FLOATS + LANES];  // padded, as a row's last store is a full vector
  const float *src;
  int64_t rows, length;
} packed_input;

static const float *pack_input(packed_input *buffer, const float *src, const loop_nest *loops,
                               int operand, const loop_tile *tile) {
  int64_t stride = loops->axes[0].strides[operand], row_stride = loops->axes[1].strides[operand];
  if (stride == 1 && (tile->rows == 1 || row_stride == tile->length)) return src;
  if (buffer->src == src && buffer->length == tile->length && buffer->rows >= tile->rows)
    return buffer->values;
  buffer->src = src;
  buffer->rows = tile->rows;
  buffer->length = tile->length;
  for (int64_t row = 0; row < tile->rows; row++, src += row_stride) {
    float *dst = buffer->values + row * tile->length;
    if (stride > 1) {
      for (int64_t offset = 0; offset < tile->length; offset++) dst[offset] = src[offset * stride];
      continue;
    }
    for (int64_t offset = 0; offset < tile->length; offset += LANES)
      vec_store(dst + offset,
                stride ? vec_load_partial(src + offset, tile->length - offset) : vec_splat(*src));
  }
  return buffer->values;
}

static void run_map(const map_problem *problem, const float *const *inputs, float *output,
                    thread_context thread) {
  packed_input buffers[MAX_INPUTS];
  for (int i = 0; i < MAX_INPUTS; i++) buffers[i].src = nullptr;
  dense_tile dense = {.parameters = {vec_splat(problem->output_min), vec_splat(problem->output_max),
                                     vec_splat(problem->slope)}};
  const loop_nest *loops = &problem->loops;
  const int64_t *strides = loops->axes[0].strides, *row_strides = loops->axes[1].strides;
  bool merges_rows =
      loops->axes[0].size < SHORT_ROW_FLOATS && row_strides[0] == loops->axes[0].size;
  loop_tile tile;
  for (range remaining = loop_nest_get_thread_share(loops, thread);
       loop_nest_take_tile(loops, &remaining, TILE_FLOATS, &tile);) {
    for (int i = 0; i < problem->input_count; i++) {
      const float *src = inputs[i] + tile.offsets[i + 1];
      bool skips_packing = strides[i + 1] == 1 && !merges_rows;
      dense.inputs[i] = skips_packing ? src : pack_input(&buffers[i], src, loops, i + 1, &tile);
      dense.strides[i] = skips_packing ? row_strides[i + 1] : tile.length;
    }
    for (int i = problem->input_count; i < MAX_INPUTS; i++) dense.inputs[i] = dense.inputs[0];
    dense.output = output + tile.offsets[0];
    dense.output_stride = row_strides[0];
    dense.rows = merges_rows ? 1 : tile.rows;
    dense.length = merges_rows ? tile.rows * tile.length : tile.length;
    dispatch_function(problem->function, &dense);
  }
}

const map_kernels ISA_NAME(map_kernel_table) = {run_map};
