// The zero-skipping GEMM. A Relu sets half or more of its outputs to zero, and their products can
// be skipped. Each pixel iterates over the set bits of a mask of its nonzero inputs, against a
// slice of the filter that stays in L1. That takes one weight load per FMA, which a core with as
// many load ports as FMA units nearly sustains.
#include "ops/kernels/common/gcc_tuning.h"
// The tuning header must come first.
#include "ops/kernels/gemm/gemm.h"

enum {
  SAMPLE_COUNT = 24,      // slices sampled to estimate the fraction of zeros
  FIXED_LOOP_INPUTS = 4,  // see accumulate_nonzero_inputs
  // Distances in pixels, long enough for each result to be ready before its use.
  INPUT_PREFETCH_DISTANCE = MIN_SKIP_PIXELS,
  MASK_DISTANCE = 2,
  EPILOGUE_PREFETCH_DISTANCE = 4,
};

// The minimum fraction of zeros at which zero skipping outperforms the dense GEMM, for a pass of at
// least eight vectors and for a narrower pass.
constexpr double WIDE_PASS_ZERO_FRACTION = 0.27;
constexpr double NARROW_PASS_ZERO_FRACTION = 0.55;

int64_t choose_min_skip_columns(const indirection_buffer *indirection) {
  // Cores with narrow vectors tend to have more FMA units than load ports.
  if (LANES < 8 || !indirection->run_count || indirection->offsets ||
      indirection->run_length < MAX_SLICE_LENGTH || indirection->pixel_count < MIN_SKIP_PIXELS)
    return 0;
  uint32_t run_count = indirection->run_count, slices = indirection->run_length / MAX_SLICE_LENGTH;
  int nonzero_count = 0, samples = 0;
  for (uint32_t i = 0; i < SAMPLE_COUNT; i++) {
    const float *run = indirection->row_pointers[i % run_count * indirection->pointer_stride +
                                                 indirection->pixel_count * i / SAMPLE_COUNT];
    if (run == indirection->zero_buffer) continue;  // the dense GEMM also skips most padding
    samples++;
    nonzero_count += __builtin_popcountll(
        compute_nonzero_mask(run + (int64_t)(i % slices) * MAX_SLICE_LENGTH, MAX_SLICE_LENGTH));
  }
  double zero_fraction = 1 - (double)nonzero_count / (double)(max64(samples, 1) * MAX_SLICE_LENGTH);
  // A partial last slice costs about as much as a full one.
  zero_fraction = 1 - (1 - zero_fraction) *
                          (double)round_up(indirection->run_length, MAX_SLICE_LENGTH) /
                          (double)indirection->run_length;
  return zero_fraction >= NARROW_PASS_ZERO_FRACTION ? MIN_SKIP_COLUMNS
         : zero_fraction >= WIDE_PASS_ZERO_FRACTION ? 2L * MIN_SKIP_COLUMNS
                                                    : 0;
}

// Elements [offset, offset + count) of one run of every pixel, and their weights in the first
// panel.
typedef struct {
  const float *const *row_pointers;
  int64_t offset, count;
  const float *weights;
} k_slice;

typedef struct {
  gemm_args args;
  const int64_t *output_indices;
  int64_t pixel_count;
  k_slice current, upcoming;  // `upcoming` has no row pointers during the last slice
  uint64_t *masks;
  float *partial_sums;
  const float *bias;  // nullptr after the first slice
  bool has_masks, is_last;
  const float *prefetch, *prefetch_end;  // the next slice's weights that remain to prefetch
  int64_t prefetch_step;
} slice_pass;

INLINE void prefetch_inputs(const k_slice *slice, int64_t pixel) {
  const float *inputs = slice->row_pointers[pixel] + slice->offset;
  UNROLL for (int i = 0; i < MAX_SLICE_LENGTH; i += CACHE_LINE_FLOATS)
      __builtin_prefetch(inputs + i);
}

INLINE void compute_pixel_mask(const slice_pass *pass, int64_t pixel) {
  pass->masks[pixel] = compute_nonzero_mask(
      pass->current.row_pointers[pixel] + pass->current.offset, pass->current.count);
}

// Prefetches the weights, inputs and epilogue operands of later pixels, and computes their masks.
INLINE void prepare_next_pixels(slice_pass *pass, int64_t pixel, int vectors) {
  const float *prefetch = pass->prefetch;
  if (prefetch < pass->prefetch_end) {
    for (pass->prefetch += pass->prefetch_step; prefetch < pass->prefetch;
         prefetch += CACHE_LINE_FLOATS) {
      UNROLL for (int i = 0; i < vectors / NR_VECTORS; i++)
          __builtin_prefetch(prefetch + i * pass->args.panel_stride);
    }
  }
  int64_t next_slice_pixel = pixel + INPUT_PREFETCH_DISTANCE - pass->pixel_count;
  if (next_slice_pixel < 0)
    prefetch_inputs(&pass->current, pixel + INPUT_PREFETCH_DISTANCE);
  else if (pass->upcoming.row_pointers)
    prefetch_inputs(&pass->upcoming, next_slice_pixel);
  if (pass->is_last && pixel + EPILOGUE_PREFETCH_DISTANCE < pass->pixel_count)
    prefetch_epilogue_operands(
        &pass->args, pass->output_indices + pixel + EPILOGUE_PREFETCH_DISTANCE, 0, 1, vectors);
  if (!pass->has_masks && pixel + MASK_DISTANCE < pass->pixel_count)
    compute_pixel_mask(pass, pixel + MASK_DISTANCE);
}

// With AVX2 the weights occupy all vector load ports, so load the input through a general-purpose
// register.
INLINE vec splat_input(const float *input) {
#if defined(KERNELS_AVX2)
  int32_t bits;
  memcpy(&bits, input, sizeof bits);
  __asm__("" : "+r"(bits));
  return (vec)(bits - (ivec){});
#else
  return vec_splat(*input);
#endif
}

INLINE void accumulate_input(vec *accumulators, int vectors, const float *inputs,
                             const float *const *panels, uint64_t *mask) {
  int64_t index = __builtin_ctzll(*mask);
  *mask &= *mask - 1;
  vec input = splat_input(inputs + index);
  UNROLL for (int i = 0; i < vectors / NR_VECTORS; i++) {
    const float *row = panels[i] + index * NR;
    UNROLL for (int64_t v = 0; v < NR_VECTORS; v++) accumulators[(int64_t)i * NR_VECTORS + v] +=
        input * vec_load(row + v * LANES);
  }
}

// Saturating the FMA units takes eight independent accumulators, so a narrow pass uses two sets.
INLINE void accumulate_nonzero_inputs(vec *accumulators, int vectors, const float *inputs,
                                      const float *const *panels, uint64_t mask) {
  int remaining = __builtin_popcountll(mask);
  if (vectors > MIN_SKIP_VECTORS) {
    // The first loop's exit is mispredicted. The second loop's exit is predictable; that loop
    // restarts from L1 and queues enough work to hide the next pixel's loads from L2.
    for (; remaining > FIXED_LOOP_INPUTS; remaining--)
      accumulate_input(accumulators, vectors, inputs, panels, &mask);
    for (; remaining > 0; remaining--)
      accumulate_input(accumulators, vectors, inputs, panels, &mask);
    return;
  }
  vec second_accumulators[MIN_SKIP_VECTORS] = {};
  for (; remaining > 1; remaining -= 2) {
    accumulate_input(accumulators, vectors, inputs, panels, &mask);
    accumulate_input(second_accumulators, vectors, inputs, panels, &mask);
  }
  if (remaining) accumulate_input(accumulators, vectors, inputs, panels, &mask);
  UNROLL for (int v = 0; v < vectors; v++) accumulators[v] += second_accumulators[v];
}

INLINE void multiply_slice(slice_pass *pass, int vectors) {
  const float *panels[MAX_SKIP_VECTORS / NR_VECTORS];
  UNROLL for (int i = 0; i < vectors / NR_VECTORS; i++) panels[i] =
      pass->current.weights + i * pass->args.panel_stride;
  for (int64_t pixel = 0; pixel < pass->pixel_count; pixel++) {
    prepare_next_pixels(pass, pixel, vectors);
    // The first slice starts from the bias, and each later slice from the partial sums.
    vec accumulators[MAX_SKIP_VECTORS];
    float *partial = pass->partial_sums + pixel * vectors * LANES;
    const float *initial = pass->bias ? pass->bias : partial;
    UNROLL for (int64_t v = 0; v < vectors; v++) accumulators[v] = vec_load(initial + v * LANES);
    accumulate_nonzero_inputs(accumulators, vectors,
                              pass->current.row_pointers[pixel] + pass->current.offset, panels,
                              pass->masks[pixel]);
    if (pass->is_last) {
      apply_pixel_epilogue(&pass->args, pass->output_indices[pixel], accumulators, vectors, LANES);
    } else {
      UNROLL for (int64_t v = 0; v < vectors; v++) vec_store(partial + v * LANES, accumulators[v]);
    }
  }
}

[[gnu::noinline]] static void run_pass(slice_pass *pass) {
  switch (pass->args.columns / LANES) {
    case MIN_SKIP_VECTORS: multiply_slice(pass, MIN_SKIP_VECTORS); break;
#if MAX_SKIP_VECTORS == 12
    case 6: multiply_slice(pass, 6); break;
    case 8: multiply_slice(pass, 8); break;
    case 10: multiply_slice(pass, 10); break;
#endif
    default: multiply_slice(pass, MAX_SKIP_VECTORS);
  }
}

static k_slice get_slice(const indirection_buffer *indirection, const float *weights, int64_t run,
                         int64_t offset) {
  return (k_slice){indirection->row_pointers + run * indirection->pointer_stride, offset,
                   min64(MAX_SLICE_LENGTH, indirection->run_length - offset),
                   weights + (indirection->filter_rows[run] + offset) * NR};
}

void run_zero_skipping_gemm(const indirection_buffer *indirection, const gemm_args *args,
                            zero_skipping_buffers *buffers) {
  slice_pass pass = {*args,
                     indirection->output_indices,
                     indirection->pixel_count,
                     .upcoming = get_slice(indirection, args->weights, 0, 0),
                     buffers->masks,
                     buffers->partial_sums,
                     args->bias ? args->bias : indirection->zero_buffer,
                     buffers->has_masks};
  int64_t slice_cache_lines = MAX_SLICE_LENGTH * NR / CACHE_LINE_FLOATS;
  pass.prefetch_step =
      divide_round_up(slice_cache_lines, indirection->pixel_count) * CACHE_LINE_FLOATS;
  for (int64_t pixel = 0; pixel < INPUT_PREFETCH_DISTANCE; pixel++)
    prefetch_inputs(&pass.upcoming, pixel);
  for (int64_t run = 0; run < indirection->run_count;
       pass.masks += indirection->pixel_count, pass.bias = nullptr) {
    pass.current = pass.upcoming;
    int64_t offset = pass.current.offset + MAX_SLICE_LENGTH;
    if (offset >= indirection->run_length) run++, offset = 0;
    pass.is_last = run == indirection->run_count;
    pass.upcoming =
        pass.is_last ? (k_slice){.count = MAX_SLICE_LENGTH, (const float *)args->next_weights.start}
                     : get_slice(indirection, args->weights, run, offset);
    pass.prefetch = pass.upcoming.weights;
    pass.prefetch_end = pass.prefetch + (args->next_weights.bytes ? pass.upcoming.count * NR : 0);
    for (int64_t pixel = 0; !pass.has_masks && pixel < MASK_DISTANCE; pixel++)
      compute_pixel_mask(&pass, pixel);
    run_pass(&pass);
  }
  buffers->has_masks = true;
}
