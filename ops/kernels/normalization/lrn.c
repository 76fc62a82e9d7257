// The LRN kernels, which process a chunk of pixels at a time. The terms to sum over adjacent
// channels are copied to a scratch plane, zero-padded beyond the first and last channel, so a
// window sum is a few shifted loads in every layout. Wide windows use additional planes of partial
// sums over RADIX, RADIX^2, ... channels. No sum uses subtraction, so there is no cancellation.
#include "ops/kernels/normalization/lrn.h"

#include "ops/kernels/normalization/lrn_power.h"

enum {
  CHUNK_FLOATS = 1024,  // a few planes and tensor chunks of this size fit in L1
  RADIX = 3,
  MAX_LAST_PLANE_TERMS = 5,  // window terms read from the last plane
  MAX_TERMS = 128,           // fewer than RADIX per other plane; sufficient for any 64-bit radius
  GROUP_FLOATS = GROUP_VECTORS * LANES,
  CACHE_LINE_FLOATS = 16,
};

// The start of a run: `block` floats that are contiguous both in the tensors and in a plane.
typedef struct {
  int64_t tensor_offset, plane_offset;
} offset_pair;

typedef struct {
  lrn_problem problem;
  int64_t chunk_pixels, max_runs;
  int64_t pixel_stride, first, plane_floats;  // the layout of a plane, in floats
  int planes;                                 // the term plane plus the partial-sum planes
  bool sums_all_channels;                     // every window covers all channels
  int term_count;
  int64_t term_offsets[MAX_TERMS];  // offsets of a window sum's terms, relative to its channel
} lrn_plan;

typedef struct {
  const lrn_plan *plan;
  float *plane;  // the term plane, followed by the partial-sum planes
  // Three more planes. `roots` must hold only roots, even in its padding: other values would
  // trigger compute_power_fallback.
  float *scales, *roots, *gradient_sums;
  offset_pair *run_offsets;
  // Tensor offsets of the chunk's cache lines. Unused entries are valid to prefetch.
  int64_t *prefetch_offsets;
  const power_approximation *approximation;  // for POWER_GENERAL
  int64_t run_count;
  // Spans of whole vector groups that cover the runs, `pixel_stride` floats apart.
  int64_t span_count, span_length;
  // The chunk's tensor offset, and the distance to the next chunk.
  int64_t start, prefetch_distance;
} lrn_chunk;

static void plan_window_terms(lrn_plan *plan) {
  int64_t width = 2 * plan->problem.radius + 1, step = 1, offset = -plan->problem.radius;
  plan->sums_all_channels =
      width > MAX_LAST_PLANE_TERMS && plan->problem.radius == plan->problem.channels - 1;
  if (plan->sums_all_channels)
    plan->term_offsets[plan->term_count++] = plan->plane_floats * plan->planes++;
  for (; !plan->sums_all_channels;
       width /= RADIX, step *= RADIX, offset += plan->plane_floats, plan->planes++) {
    int64_t level_terms = width <= MAX_LAST_PLANE_TERMS ? width : width % RADIX;
    for (int64_t t = 0; t < level_terms; t++, offset += step)
      plan->term_offsets[plan->term_count++] = offset;
    if (level_terms == width) break;
  }
}

static lrn_plan create_plan(lrn_problem problem) {
  problem.radius = min64(problem.radius, problem.channels - 1);
  if (problem.block == problem.channels) problem.pixels *= problem.images, problem.images = 1;
  lrn_plan plan = {problem, .planes = 1};
  plan.pixel_stride = round_up(problem.channels + problem.radius, LANES);
  plan.chunk_pixels = divide_round_up(CHUNK_FLOATS, plan.pixel_stride);
  plan.max_runs = problem.channels / problem.block * plan.chunk_pixels;
  plan.first = round_up(problem.radius, CACHE_LINE_FLOATS);
  plan.plane_floats = round_up(
      plan.first + plan.pixel_stride * plan.chunk_pixels + 2L * GROUP_FLOATS, CACHE_LINE_FLOATS);
  plan_window_terms(&plan);
  return plan;
}

static int64_t get_thread_scratch_floats(const lrn_plan *plan) {
  int64_t max_lines = plan->plane_floats / CACHE_LINE_FLOATS + plan->problem.channels;
  int64_t list_bytes =
      plan->max_runs * (int64_t)sizeof(offset_pair) + max_lines * (int64_t)sizeof(int64_t);
  return plan->plane_floats * (plan->planes + 3) +
         round_up(list_bytes / (int64_t)sizeof(float), CACHE_LINE_FLOATS);
}

static size_t get_scratch_bytes(const lrn_problem *problem, int thread_count) {
  lrn_plan plan = create_plan(*problem);
  return get_thread_scratch_floats(&plan) * thread_count * sizeof(float);
}

static void init_chunk_offsets(lrn_chunk *chunk, int64_t pixels) {
  const lrn_plan *plan = chunk->plan;
  const lrn_problem *problem = &plan->problem;
  int64_t line_count = chunk->run_count = 0;
  for (int64_t channel = 0; channel < problem->channels; channel += problem->block) {
    for (int64_t row = 0; row < pixels; row++)
      chunk->run_offsets[chunk->run_count++] =
          (offset_pair){channel * problem->pixels + row * problem->block,
                        plan->first + channel + row * plan->pixel_stride};
    for (int64_t i = 0; i < pixels * problem->block; i += CACHE_LINE_FLOATS)
      chunk->prefetch_offsets[line_count++] = channel * problem->pixels + i;
  }
  chunk->span_count = pixels;
  chunk->span_length = round_up(problem->channels, GROUP_FLOATS);
  if (chunk->span_length <= plan->pixel_stride) return;
  chunk->span_count = 1;
  chunk->span_length = pixels * plan->pixel_stride;
}

// ---- Partial sums ----

static void sum_all_channels(const lrn_chunk *chunk) {
  const lrn_plan *plan = chunk->plan;
  for (int64_t pixel = 0; pixel < plan->chunk_pixels; pixel++) {
    float *row = chunk->plane + plan->first + pixel * plan->pixel_stride;
    vec sum = {};
    for (int64_t i = 0; i < plan->problem.channels; i += LANES) sum += vec_load(row + i);
    sum = vec_splat(vec_sum(sum));
    for (int64_t i = 0; i < plan->problem.channels; i += LANES)
      vec_store(row + plan->plane_floats + i, sum);
  }
}

// Computes the partial-sum planes from the term plane.
static void compute_partial_sums(const lrn_chunk *chunk) {
  if (chunk->plan->sums_all_channels) return sum_all_channels(chunk);
  int64_t floats = chunk->plan->plane_floats, step = 1, end = floats - GROUP_FLOATS;
  float *src = chunk->plane;
  for (int level = 1; level < chunk->plan->planes; level++, src += floats, step *= RADIX) {
    end -= (RADIX - 1) * step;
    for (float *address = src; address < src + end; address += GROUP_FLOATS) {
      vec sums[GROUP_VECTORS];
      FOR_EACH_IN_GROUP sums[i] = vec_load(address + i * LANES);
      UNROLL for (int t = 1; t < RADIX; t++) FOR_EACH_IN_GROUP sums[i] +=
          vec_load(address + t * step + i * LANES);
      FOR_EACH_IN_GROUP vec_store(address + floats + i * LANES, sums[i]);
    }
  }
}

// ---- Passes over the planes ----

typedef enum { COMPUTE_ROOTS_AND_SCALES, COMPUTE_SCALES, COMPUTE_GRADIENT_SUMS } plane_step;

INLINE void process_plane_group(const lrn_chunk *chunk, int64_t offset, plane_step step,
                                power_kind kind) {
  const lrn_plan *plan = chunk->plan;
  vec values[GROUP_VECTORS], scales[GROUP_VECTORS];
  const float *src = step == COMPUTE_SCALES ? chunk->roots + offset
                                            : chunk->plane + offset + plan->term_offsets[0];
  FOR_EACH_IN_GROUP values[i] = vec_load(src + i * LANES);
  for (int t = 1; step != COMPUTE_SCALES && t < plan->term_count; t++)
    FOR_EACH_IN_GROUP values[i] +=
        vec_load(chunk->plane + offset + plan->term_offsets[t] + i * LANES);
  if (step == COMPUTE_ROOTS_AND_SCALES)
    FOR_EACH_IN_GROUP values[i] =
        compute_norm_root(kind, plan->problem.bias + plan->problem.alpha * values[i]);
  if (step != COMPUTE_GRADIENT_SUMS)
    compute_scales_from_roots(kind, values, chunk->approximation, scales);
  if (step != COMPUTE_SCALES)
    FOR_EACH_IN_GROUP vec_store(
        (step == COMPUTE_GRADIENT_SUMS ? chunk->gradient_sums : chunk->roots) + offset + i * LANES,
        values[i]);
  if (step != COMPUTE_GRADIENT_SUMS)
    FOR_EACH_IN_GROUP vec_store(chunk->scales + offset + i * LANES, scales[i]);
}

// This pass dominates the run time, so it also prefetches the chunk's cache lines in `prefetch_a`
// and `prefetch_b`. COMPUTE_GRADIENT_SUMS writes `gradient_sums`.
INLINE void run_plane_pass(lrn_chunk chunk, plane_step step, power_kind kind,
                           const float *prefetch_a, const float *prefetch_b) {
  const int64_t *line = chunk.prefetch_offsets;
  prefetch_a += chunk.start, prefetch_b += chunk.start;
  for (int64_t span = 0, first = chunk.plan->first; span < chunk.span_count;
       span++, first += chunk.plan->pixel_stride) {
    for (int64_t offset = first; offset < first + chunk.span_length; offset += GROUP_FLOATS) {
      UNROLL for (int i = 0; i < GROUP_FLOATS; i += CACHE_LINE_FLOATS, line++) {
        __builtin_prefetch(prefetch_a + *line);
        __builtin_prefetch(prefetch_b + *line);
      }
      process_plane_group(&chunk, offset, step, kind);
    }
  }
}

// ---- Passes between the tensors and the planes ----

typedef enum {
  SQUARE_INPUT,
  SCALE_INPUT,
  SAVE_ROOTS,
  RESTORE_ROOTS,
  GRADIENT_TERMS_FROM_INPUT,
  GRADIENT_TERMS_FROM_OUTPUT,
  STORE_INPUT_GRADIENT
} tensor_step;

// Tensor base addresses, to which a pass adds the chunk's `start`.
typedef struct {
  const float *input, *output, *gradient;
  float *result;
} chunk_tensors;

// Stores the first `lanes` lanes. Masked stores are slow without AVX-512, so there the other lanes
// store `padding_value`; a run that ends within a vector is followed by padding.
INLINE void store_in_plane(float *dst, vec value, int64_t lanes, float padding_value) {
  if (LANES == 16) return vec_store_partial(dst, value, lanes);
  vec_store(dst, vec_select(get_lane_indices() < (int32_t)lanes, value, vec_splat(padding_value)));
}

// input_gradient = output_gradient * norm^-beta
//                  - 2 alpha beta input * sum(output_gradient * output / norm)
INLINE void process_tensor_vector(const lrn_chunk *chunk, chunk_tensors tensors,
                                  offset_pair offsets, int64_t lanes, tensor_step step,
                                  power_kind kind, float gradient_factor) {
  float *term = chunk->plane + offsets.plane_offset, *scale = chunk->scales + offsets.plane_offset,
        *root = chunk->roots + offsets.plane_offset;
  vec value =
      step == SAVE_ROOTS
          ? vec_load(root)
          : vec_load_partial((step == GRADIENT_TERMS_FROM_OUTPUT ? tensors.output : tensors.input) +
                                 offsets.tensor_offset,
                             lanes);
  if (step == SQUARE_INPUT) return store_in_plane(term, value * value, lanes, 0);
  // Pad with 1, so that the unused lanes do not trigger compute_power_fallback.
  if (step == RESTORE_ROOTS) return store_in_plane(root, value, lanes, 1);
  if (step == GRADIENT_TERMS_FROM_INPUT || step == GRADIENT_TERMS_FROM_OUTPUT) {
    vec output_gradient = vec_load_partial(tensors.gradient + offsets.tensor_offset, lanes),
        scaled = output_gradient * vec_load(scale);
    value *= (step == GRADIENT_TERMS_FROM_INPUT ? scaled : output_gradient) *
             compute_inverse_norm(kind, vec_load(root));
    store_in_plane(term, value, lanes, 0);
    return store_in_plane(scale, scaled, lanes, 0);
  }
  if (step == SCALE_INPUT) value *= vec_load(scale);
  if (step == STORE_INPUT_GRADIENT)
    value = vec_load(scale) -
            gradient_factor * value * vec_load(chunk->gradient_sums + offsets.plane_offset);
  vec_store_partial(tensors.result + offsets.tensor_offset, value, lanes);
}

INLINE void run_tensor_pass(lrn_chunk chunk, chunk_tensors tensors, tensor_step step,
                            power_kind kind) {
  float gradient_factor = 2 * chunk.plan->problem.alpha * chunk.plan->problem.beta;
  int64_t length = chunk.plan->problem.block, full_length = length / LANES * LANES;
  for (const offset_pair *run = chunk.run_offsets; run < chunk.run_offsets + chunk.run_count;
       run++) {
    offset_pair offsets = {chunk.start + run->tensor_offset, run->plane_offset};
    for (int64_t i = 0; i < full_length; i += LANES)
      process_tensor_vector(&chunk, tensors,
                            (offset_pair){offsets.tensor_offset + i, offsets.plane_offset + i},
                            LANES, step, kind, gradient_factor);
    if (full_length < length)
      process_tensor_vector(
          &chunk, tensors,
          (offset_pair){offsets.tensor_offset + full_length, offsets.plane_offset + full_length},
          length - full_length, step, kind, gradient_factor);
  }
}

// ---- Chunks ----

static power_kind get_power_kind(const lrn_chunk *chunk) {
  float beta = chunk->plan->problem.beta;
  return beta == 0.5F ? POWER_HALF : beta == 0.75F ? POWER_THREE_QUARTERS : POWER_GENERAL;
}

#define DISPATCH_POWER_KIND(chunk, call)            \
  switch (get_power_kind(chunk)) {                  \
    case POWER_HALF: {                              \
      const power_kind kind = POWER_HALF;           \
      call;                                         \
    } break;                                        \
    case POWER_THREE_QUARTERS: {                    \
      const power_kind kind = POWER_THREE_QUARTERS; \
      call;                                         \
    } break;                                        \
    default: {                                      \
      const power_kind kind = POWER_GENERAL;        \
      call;                                         \
    }                                               \
  }

static void compute_scales(const lrn_chunk *chunk, const float *input,
                           const float *prefetch_tensor) {
  run_tensor_pass(*chunk, (chunk_tensors){input}, SQUARE_INPUT, POWER_GENERAL);
  compute_partial_sums(chunk);
  DISPATCH_POWER_KIND(chunk, run_plane_pass(*chunk, COMPUTE_ROOTS_AND_SCALES, kind,
                                            input + chunk->prefetch_distance, prefetch_tensor));
}

static void compute_forward_chunk(const lrn_chunk *chunk, const void *operands) {
  const lrn_operands *lrn = operands;
  compute_scales(chunk, lrn->input, lrn->output + chunk->prefetch_distance);
  if (lrn->workspace)
    run_tensor_pass(*chunk, (chunk_tensors){.result = lrn->workspace}, SAVE_ROOTS, POWER_GENERAL);
  run_tensor_pass(*chunk, (chunk_tensors){lrn->input, .result = lrn->output}, SCALE_INPUT,
                  POWER_GENERAL);
}

static void compute_gradient_chunk(const lrn_chunk *chunk, const void *operands) {
  const lrn_gradient_operands *lrn = operands;
  chunk_tensors tensors = {lrn->input, lrn->output, lrn->output_gradient, lrn->input_gradient};
  if (lrn->workspace) {
    run_tensor_pass(*chunk, (chunk_tensors){lrn->workspace}, RESTORE_ROOTS, POWER_GENERAL);
    DISPATCH_POWER_KIND(
        chunk, run_plane_pass(*chunk, COMPUTE_SCALES, kind, lrn->input + chunk->prefetch_distance,
                              lrn->workspace + chunk->prefetch_distance));
  } else {
    compute_scales(chunk, lrn->input, lrn->input + chunk->prefetch_distance);
  }
  if (lrn->output) {
    DISPATCH_POWER_KIND(chunk, run_tensor_pass(*chunk, tensors, GRADIENT_TERMS_FROM_OUTPUT, kind));
  } else {
    DISPATCH_POWER_KIND(chunk, run_tensor_pass(*chunk, tensors, GRADIENT_TERMS_FROM_INPUT, kind));
  }
  compute_partial_sums(chunk);
  run_plane_pass(*chunk, COMPUTE_GRADIENT_SUMS, POWER_GENERAL,
                 tensors.gradient + chunk->prefetch_distance,
                 tensors.result + chunk->prefetch_distance);
  run_tensor_pass(*chunk, tensors, STORE_INPUT_GRADIENT, POWER_GENERAL);
}

typedef void chunk_job(const lrn_chunk *chunk, const void *operands);

static void run_chunks(const lrn_problem *original, chunk_job *job, const void *operands,
                       float *scratch, thread_context thread) {
  lrn_plan plan = create_plan(*original);
  const lrn_problem *problem = &plan.problem;
  float *thread_scratch = scratch + get_thread_scratch_floats(&plan) * thread.index,
        *scales = thread_scratch + plan.plane_floats * plan.planes;
  lrn_chunk chunk = {&plan,
                     thread_scratch,
                     scales,
                     scales + plan.plane_floats,
                     scales + 2 * plan.plane_floats,
                     (offset_pair *)(scales + 3 * plan.plane_floats)};
  chunk.prefetch_offsets = (int64_t *)(chunk.run_offsets + plan.max_runs);
  power_approximation approximation = get_power_kind(&chunk) == POWER_GENERAL
                                          ? create_power_approximation(-problem->beta)
                                          : (power_approximation){};
  chunk.approximation = &approximation;
  memset(thread_scratch, 0, get_thread_scratch_floats(&plan) * sizeof(float));
  for (int64_t i = 0; i < plan.plane_floats; i++) chunk.roots[i] = 1;
  int64_t initialized_pixels = 0;
  for (range remaining = get_thread_share(thread, problem->images * problem->pixels);
       remaining.begin < remaining.end;) {
    int64_t image = remaining.begin / problem->pixels, pixel = remaining.begin % problem->pixels;
    int64_t count =
        min64(min64(plan.chunk_pixels, problem->pixels - pixel), remaining.end - remaining.begin);
    if (count != initialized_pixels) init_chunk_offsets(&chunk, initialized_pixels = count);
    chunk.start = image * problem->pixels * problem->channels + pixel * problem->block;
    chunk.prefetch_distance = pixel + 2 * count <= problem->pixels ? count * problem->block : 0;
    job(&chunk, operands);
    remaining.begin += count;
  }
}

static void compute_lrn(const lrn_problem *problem, const lrn_operands *operands,
                        thread_context thread) {
  run_chunks(problem, compute_forward_chunk, operands, operands->scratch, thread);
}

static void compute_lrn_gradient(const lrn_problem *problem, const lrn_gradient_operands *operands,
                                 thread_context thread) {
  run_chunks(problem, compute_gradient_chunk, operands, operands->scratch, thread);
}

const lrn_kernels ISA_NAME(lrn_kernel_table) = {get_scratch_bytes, compute_lrn,
                                                compute_lrn_gradient};
