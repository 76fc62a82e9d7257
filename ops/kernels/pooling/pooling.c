// The pooling entry points. Vectorizing a channels-first tensor along its width would waste lanes
// on borders and strides, so groups of planes are interleaved in scratch and pooled as one image
// with a vector of channels. Only the sliding-window and scatter algorithms are faster on the
// original planes.
#include "ops/kernels/common/simd.h"
#include "ops/kernels/movement/transpose.h"
#include "ops/kernels/pooling/tiling.h"

// Larger planes have proportionally small borders, and their scratch would not fit in cache.
enum { MAX_INTERLEAVED_PIXELS = 65536, WIDE_GROUP_PLANES = 32 };

static void transpose_matrix(const float *src, float *dst, int64_t height, int64_t width) {
  ISA_NAME(transpose_kernel_table)
      .run(&(transpose_problem){1, height, width}, src, dst, (thread_context){0, 1});
}

static bool should_interleave(const pool_problem *problem, int thread_count) {
  int64_t input_pixels = count_window_inputs(&problem->window),
          output_pixels = count_window_outputs(&problem->window);
  return problem->channels == 1 && problem->images >= (int64_t)LANES * thread_count &&
         min64(input_pixels, output_pixels) >= LANES &&
         max64(input_pixels, output_pixels) <= MAX_INTERLEAVED_PIXELS;
}

// Returns the problem for one group of interleaved planes. The sliding-window algorithm has a high
// overhead per pixel, so it takes a wider group, which amortizes that over several vectors.
static pool_problem choose_plane_group(const pool_problem *problem, bool has_argmax) {
  pool_problem narrow = {1, LANES, problem->window}, wide = {1, WIDE_GROUP_PLANES, problem->window};
  return !has_argmax && ISA_NAME(get_sliding_pool_scratch_bytes)(&narrow) &&
                 ISA_NAME(get_sliding_pool_scratch_bytes)(&wide)
             ? wide
             : narrow;
}

static int64_t get_thread_scratch_bytes(const pool_problem *problem) {
  pool_problem group = choose_plane_group(problem, false);
  int64_t floats =
      (count_window_inputs(&problem->window) + count_window_outputs(&problem->window)) *
      group.channels;
  return round_up(floats * (int64_t)sizeof(float), SCRATCH_ALIGNMENT) +
         ISA_NAME(get_tiled_pool_scratch_bytes)(&group, 1);
}

static int64_t get_team_scratch_bytes(const pool_problem *problem, int thread_count) {
  int64_t tiled_bytes = ISA_NAME(get_tiled_pool_scratch_bytes)(problem, thread_count);
  return should_interleave(problem, thread_count)
             ? max64(tiled_bytes, get_thread_scratch_bytes(problem) * thread_count)
             : tiled_bytes;
}

static size_t get_argmax_element_size(const pool_problem *problem) {
  return has_int32_argmax(&problem->window) ? 4 : 1;
}

// Argmax indices stay interleaved. The last images % LANES planes are pooled without interleaving.
static void run_pool_job(const pool_problem *problem, pool_job job, thread_context thread) {
  if (!should_interleave(problem, thread.count) ||
      (!job.argmax && ISA_NAME(get_sliding_pool_scratch_bytes)(problem)))
    return ISA_NAME(run_tiled_pool)(problem, &job, thread);
  int64_t input_pixels = count_window_inputs(&problem->window),
          output_pixels = count_window_outputs(&problem->window);
  int64_t source_pixels = job.is_gradient ? output_pixels : input_pixels,
          target_pixels = input_pixels + output_pixels - source_pixels;
  char *thread_scratch = job.scratch + get_thread_scratch_bytes(problem) * thread.index;
  pool_problem group = choose_plane_group(problem, job.argmax);
  float *source = (float *)(thread_scratch + ISA_NAME(get_tiled_pool_scratch_bytes)(&group, 1)),
        *target = source + source_pixels * group.channels;
  range vectors = get_thread_share(thread, problem->images / LANES);
  for (int64_t plane = vectors.begin * LANES; plane < vectors.end * LANES;
       plane += group.channels) {
    int64_t planes = group.channels = min64(group.channels, vectors.end * LANES - plane);
    pool_job group_job = {job.reduction, job.is_gradient, source, job.target ? target : nullptr,
                          nullptr,       planes,          planes, thread_scratch};
    if (job.argmax)
      group_job.argmax = job.argmax + plane * output_pixels * get_argmax_element_size(problem);
    const float *src = job.source + plane * source_pixels;
    if (job.reduction == REDUCE_MAX_GRADIENT && !has_int32_argmax(&problem->window)) {
      float *dst = job.target + plane * target_pixels;
      ISA_NAME(scatter_max_gradient_planes)(&problem->window, src, (uint8_t *)group_job.argmax,
                                            dst);
      continue;
    }
    transpose_matrix(src, source, planes, source_pixels);
    ISA_NAME(run_tiled_pool)(&group, &group_job, (thread_context){0, 1});
    if (job.target)
      transpose_matrix(target, job.target + plane * target_pixels, target_pixels, planes);
  }
  pool_problem remainder = {problem->images % LANES, 1, problem->window};
  int64_t done_images = problem->images - remainder.images;
  job.source += done_images * source_pixels;
  if (job.target) job.target += done_images * target_pixels;
  if (job.argmax) job.argmax += done_images * output_pixels * get_argmax_element_size(problem);
  wait_at_barrier(thread);
  if (remainder.images) ISA_NAME(run_tiled_pool)(&remainder, &job, thread);
}

// The scratch ends with space for the argmax indices that the gradient may recompute.
static size_t get_scratch_bytes(const pool_problem *problem, int thread_count) {
  return get_team_scratch_bytes(problem, thread_count) +
         problem->images * count_window_outputs(&problem->window) * problem->channels *
             get_argmax_element_size(problem);
}

static void run_forward(const pool_problem *problem, const pool_operands *operands,
                        pool_reduction reduction, thread_context thread) {
  run_pool_job(
      problem,
      (pool_job){reduction, false, operands->input, operands->output, operands->argmax,
                 operands->input_pixel_stride, operands->output_pixel_stride, operands->scratch},
      thread);
}

static void run_gradient(const pool_problem *problem, const pool_gradient_operands *operands,
                         pool_reduction reduction, thread_context thread) {
  run_pool_job(
      problem,
      (pool_job){reduction, true, operands->output_gradient, operands->input_gradient,
                 (char *)operands->argmax, problem->channels, problem->channels, operands->scratch},
      thread);
}

static void compute_max_pool(const pool_problem *problem, const pool_operands *operands,
                             thread_context thread) {
  run_forward(problem, operands, operands->argmax ? REDUCE_ARGMAX : REDUCE_MAX, thread);
}

static void compute_max_pool_gradient(const pool_problem *problem,
                                      const pool_gradient_operands *original,
                                      thread_context thread) {
  pool_gradient_operands operands = *original;
  if (!operands.argmax) {
    void *argmax = (char *)operands.scratch + get_team_scratch_bytes(problem, thread.count);
    compute_max_pool(problem,
                     &(pool_operands){operands.input, nullptr, argmax, problem->channels,
                                      problem->channels, operands.scratch},
                     thread);
    wait_at_barrier(thread);
    operands.argmax = argmax;
  }
  run_gradient(problem, &operands, REDUCE_MAX_GRADIENT, thread);
}

static void compute_average_pool(const pool_problem *problem, const pool_operands *operands,
                                 thread_context thread) {
  run_forward(problem, operands, REDUCE_SUM, thread);
}

static void compute_average_pool_gradient(const pool_problem *problem,
                                          const pool_gradient_operands *operands,
                                          thread_context thread) {
  run_gradient(problem, operands, REDUCE_SUM, thread);
}

const pool_kernels ISA_NAME(pool_kernel_table) = {
    get_argmax_element_size,   get_scratch_bytes,    compute_max_pool,
    compute_max_pool_gradient, compute_average_pool, compute_average_pool_gradient};
