// The direct backward-weights algorithm. For each block of pixels, packs the inputs that a strip's
// weights read, and multiplies them by each panel of the output gradient. Skips the zeros that a
// Relu left in the input.
#include "ops/kernels/conv/backward_weights/indirection_buffer.h"
#include "ops/kernels/conv/backward_weights/outer_product.h"

enum {
  STRIP_ROWS = 128,  // amortizes loading a panel into L1; more slows the dense GEMM
  MAX_STRIP_ROWS = 512,
  GATHERED_VECTORS = 4,
};
// Zero skipping is faster below this fraction of nonzero inputs. It is disabled for narrow vectors,
// whose cores tend to have more FMA units than load ports.
constexpr double MAX_MASKED_DENSITY = LANES < 8 ? 0 : 0.78;

typedef struct {
  reduction_context reduction;
  outer_product product;
  float *packed_input, *packed_gradient, *zero_buffer;
  uint32_t *masks;
  const float **indirection, **next_indirection, **prefetch_entries;
  bool has_indirection, is_masked;
} direct_state;

static int64_t get_strip_stride(const reduction_plan *s) {
  return get_conflict_free_stride(s->rows + LANES - 1);
}

static void allocate_buffers(direct_state *state, scratch_cursor *scratch) {
  const reduction_plan *s = state->reduction.plan;
  int64_t entries =
      count_window_taps(&state->reduction.problem->window) * get_indirection_stride(s);
  state->packed_gradient = scratch_allocate(scratch, s->block_size * s->panel_width, sizeof(float));
  state->packed_input =
      scratch_allocate(scratch, s->block_size * get_strip_stride(s), sizeof(float));
  state->zero_buffer = scratch_allocate(scratch, s->strip_height + LANES, sizeof(float));
  state->masks = scratch_allocate(scratch, 2 * get_strip_stride(s), sizeof(uint32_t));
  state->indirection = scratch_allocate(scratch, entries, sizeof(float *));
  state->next_indirection = scratch_allocate(scratch, entries, sizeof(float *));
  state->prefetch_entries =
      scratch_allocate(scratch,
                       entries * divide_round_up(s->strip_height, PREFETCH_RANGE_FLOATS) +
                           s->block_size * OUTER_VECTORS,
                       sizeof(float *));
}

// Returns the input channels per strip: about STRIP_ROWS rows, rounded up to whole cache lines or
// vectors if MAX_STRIP_ROWS allows.
static int64_t choose_strip_height(int64_t inputs, int64_t taps) {
  int64_t height = divide_round_up(inputs, divide_round_up(inputs * taps, STRIP_ROWS));
  int64_t granularity = taps * 16 <= MAX_STRIP_ROWS      ? 16
                        : taps * LANES <= MAX_STRIP_ROWS ? LANES
                                                         : 1;
  return min64(inputs, round_up(height, granularity));
}

// Assumes that a Relu precedes every layer that is wide enough for zero skipping.
static reduction_costs estimate_costs(const conv_problem *p, const reduction_plan *s) {
  double taps = (double)count_window_taps(&p->window),
         rows = (double)s->rows / (double)s->strip_height;
  bool skips_zeros = MAX_MASKED_DENSITY > 0 && s->panel_width == OUTER_WIDTH && s->inputs >= 16 &&
                     !p->planar_input;
  double fma_factor = skips_zeros ? 0.75 : s->panel_width > LANES ? 1.15 : 1.5;
  double packing_cycles =
      p->planar_input
          ? 1.5
          : (3.0 * (double)divide_round_up(s->strip_height, LANES) + 2) / (double)s->strip_height;
  return (reduction_costs){
      taps * packing_cycles, 0.15,
      (rows * fma_factor / VECTOR_FMAS_PER_CYCLE + 3.0 / (double)s->strip_height) / LANES};
}

static bool propose_direct(const conv_problem *p, const weft_machine *machine,
                           backward_weights_plan *out_plan) {
  reduction_plan s = create_grouped_reduction(p);
  s.items = p->batch * count_window_outputs(&p->window);
  s.panel_width = min64(OUTER_WIDTH, round_up(s.outputs, LANES));
  s.strip_height = choose_strip_height(s.inputs, count_window_taps(&p->window));
  s.rows = round_up_outer_rows(s.strip_height * count_window_taps(&p->window));
  // A block of one panel should fit in L1, and a task's sums in L2.
  s.block_size = min64(MAX_MASKED_ITEMS, max64(8, machine->l1_bytes * 2 / 3 /
                                                      (s.panel_width * (int64_t)sizeof(float))));
  int64_t filter_blocks =
      max64(1, machine->l2_bytes / (s.rows * s.panel_width * (int64_t)sizeof(float)));
  s.panel_splits = divide_round_up(count_output_panels(&s), filter_blocks);
  s.strip_splits = divide_round_up(
      count_strips(&s), filter_blocks / divide_round_up(count_output_panels(&s), s.panel_splits));
  scratch_cursor scratch = {};
  allocate_buffers(&(direct_state){{p, .plan = &s}}, &scratch);
  s.thread_scratch_bytes = scratch.used;
  double cycles = partition_reduction(p, machine, estimate_costs(p, &s), &s);
  *out_plan = create_backward_weights_plan(p, machine, &s, cycles);
  return true;
}

// Packs `count` rows of the strip and their masks. Writes whole vectors, with zeros beyond `count`.
INLINE void gather_rows(const direct_state *state, const float *const *table, int64_t input,
                        int64_t count, int64_t row) {
  typedef uint32_t bits __attribute__((vector_size(LANES * 4), aligned(4)));
  int64_t stride = state->product.a_stride, pixels = state->product.items;
  float *packed = state->packed_input + row;
  for (int64_t first = 0; first < MAX_MASKED_ITEMS; first += MASK_BITS) {
    bits masks[GATHERED_VECTORS] = {};
    for (int64_t pixel = min64(first + MASK_BITS, pixels) - 1; pixel >= first; pixel--) {
      const float *src = table[pixel] + input;
      UNROLL for (int64_t v = 0; v < GATHERED_VECTORS; v++) {
        if (v * LANES >= count) break;
        vec values = vec_load_partial(src + v * LANES, count - v * LANES);
        vec_store(packed + pixel * stride + v * LANES, values);
        masks[v] += masks[v] - (bits)(values != 0);
      }
    }
    UNROLL for (int64_t v = 0; v < GATHERED_VECTORS; v++) {
      if (v * LANES >= count) break;
      *(bits *)(state->masks + first / MASK_BITS * stride + row + v * LANES) = masks[v];
    }
  }
}

static void gather_tap(const direct_state *state, int64_t tap, int64_t inputs) {
  const float *const *table =
      state->indirection + tap * get_indirection_stride(state->reduction.plan);
  const int64_t max_count = GATHERED_VECTORS * LANES;
  int64_t i = 0, row = tap * inputs;
  if (!state->reduction.problem->planar_input) {
    for (; i + max_count <= inputs; i += max_count)
      gather_rows(state, table, i, max_count, row + i);
    if (i < inputs) gather_rows(state, table, i, inputs - i, row + i);
    return;
  }
  int64_t image_pixels = count_window_inputs(&state->reduction.problem->window);
  for (int64_t pixel = 0; pixel < state->product.items; pixel++) {
    float *dst = state->packed_input + pixel * state->product.a_stride + row;
    int64_t step = table[pixel] == state->zero_buffer ? 0 : image_pixels;
    for (i = 0; i < inputs; i++) dst[i] = table[pixel][i * step];
  }
}

static bool should_skip_zeros(const direct_state *state, range columns) {
  const outer_product *product = &state->product;
  if (get_range_size(columns) < OUTER_WIDTH || state->reduction.problem->planar_input) return false;
  int64_t nonzeros = 0;
  for (int64_t row = 0; row < product->rows; row++)
    nonzeros += __builtin_popcountll(get_row_mask(product, state->masks, row));
  return (double)nonzeros < MAX_MASKED_DENSITY * (double)(product->items * product->rows);
}

// Packing would take as long as the GEMM of a narrow 1x1 layer. A pixel stride of 256 or more would
// cause cache-set conflicts.
static bool can_read_in_place(const direct_state *state, range columns) {
  const conv_problem *p = state->reduction.problem;
  const backward_weights_operands *o = state->reduction.operands;
  for (const window_axis *a = p->window.axis; a < p->window.axis + WINDOW_AXES; a++)
    if (a->size > 1 || a->stride > 1 || a->pad_before || a->in != a->out) return false;
  return !p->planar_input && max64(o->input_pixel_stride, o->gradient_pixel_stride) < 256 &&
         get_range_size(columns) % LANES == 0 &&
         min64(get_range_size(columns), 2 * p->in_channels) < OUTER_WIDTH &&
         round_up_outer_rows(state->product.rows) == state->product.rows;
}

static void begin_strip(void *context, const reduction_step *step, const reduction_step *next) {
  direct_state *state = context;
  const reduction_context *reduction = &state->reduction;
  const float **previous = state->indirection;
  if (!state->has_indirection)
    fill_indirection_buffer(reduction, step->items, step->inputs.begin, state->zero_buffer,
                            state->next_indirection);
  state->has_indirection = true;
  state->indirection = state->next_indirection;
  state->next_indirection = previous;
  fill_indirection_buffer(reduction, next->items, next->inputs.begin, state->zero_buffer,
                          state->next_indirection);
  int64_t taps = count_window_taps(&reduction->problem->window);
  state->product = (outer_product){state->packed_input,
                                   state->packed_gradient,
                                   .items = get_range_size(step->items),
                                   .rows = get_range_size(step->inputs) * taps,
                                   .a_stride = get_strip_stride(reduction->plan),
                                   .b_stride = reduction->plan->panel_width,
                                   .accumulates = !step->is_first,
                                   .count = 1};
  if (can_read_in_place(state, step->columns)) {
    state->product.a = state->indirection[0];
    state->product.a_stride = reduction->operands->input_pixel_stride;
    state->product.b_stride = reduction->operands->gradient_pixel_stride;
    state->is_masked = false;
    return;
  }
  for (int64_t tap = 0; tap < taps; tap++) gather_tap(state, tap, get_range_size(step->inputs));
  state->is_masked = should_skip_zeros(state, step->columns);
}

// Packs `count` <= OUTER_WIDTH columns of the gradient. Returns false if a value is not finite.
INLINE bool pack_panel(const direct_state *state, range pixels, int64_t column, int64_t count) {
  const backward_weights_operands *o = state->reduction.operands;
  int64_t stride = o->gradient_pixel_stride, width = state->reduction.plan->panel_width;
  const float *src = o->gradient + pixels.begin * stride + column;
  float *dst = state->packed_gradient;
  vec sums[OUTER_VECTORS] = {};
  for (int64_t remaining = get_range_size(pixels); remaining > 0;
       remaining--, src += stride, dst += width) {
    UNROLL for (int64_t v = 0; v < OUTER_VECTORS; v++) {
      if (v * LANES >= count) break;
      vec values = vec_load_partial(src + v * LANES, count - v * LANES);
      vec_store(dst + v * LANES, values);
      sums[v] += values;
    }
  }
  UNROLL for (int v = 1; v < OUTER_VECTORS; v++) sums[0] += sums[v];
  return !vec_movemask(vec_is_nan(sums[0] * 0));
}

// Queues the next panel, and this panel's share of the next strip.
static outer_prefetch_queue create_prefetch_queue(const direct_state *state,
                                                  const reduction_step *step,
                                                  const reduction_step *next, range columns) {
  const backward_weights_operands *o = state->reduction.operands;
  const reduction_plan *s = state->reduction.plan;
  outer_prefetch_queue queue = {state->prefetch_entries, state->prefetch_entries};
  const reduction_step *prefetch_step = columns.end < step->columns.end ? step : next;
  int64_t column = prefetch_step == step ? columns.end : next->columns.begin;
  for (int64_t pixel = prefetch_step->items.begin; pixel < prefetch_step->items.end; pixel++) {
    queue_prefetch_floats(&queue, o->gradient + pixel * o->gradient_pixel_stride + column,
                          min64(s->panel_width, prefetch_step->columns.end - column));
  }
  // The hardware prefetcher handles the few cache lines of a narrow input.
  if (state->reduction.problem->planar_input || state->reduction.problem->in_channels < 16)
    return queue;
  range pixels = split_range(get_range_size(next->items),
                             (columns.begin - step->columns.begin) / s->panel_width,
                             divide_round_up(get_range_size(step->columns), s->panel_width));
  for (int64_t tap = 0; tap < count_window_taps(&state->reduction.problem->window); tap++)
    for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel++)
      queue_prefetch_floats(&queue,
                            state->next_indirection[tap * get_indirection_stride(s) + pixel],
                            get_range_size(next->inputs));
  return queue;
}

// The slow path for a non-finite gradient, which must be multiplied by every zero of the input but
// not by padding.
static void multiply_valid_inputs(const direct_state *state, int64_t inputs) {
  const outer_product *p = &state->product;
  int64_t width = p->vectors * LANES;
  if (!p->accumulates) memset(p->sums, 0, p->rows * width * sizeof(float));
  for (int64_t row = 0; row < p->rows; row++) {
    const float *const *table =
        state->indirection + row / inputs * get_indirection_stride(state->reduction.plan);
    float *dst = p->sums + row * width;
    for (int64_t item = 0; item < p->items; item++) {
      float value = p->a[item * p->a_stride + row];
      for (int64_t i = 0; table[item] != state->zero_buffer && i < width; i += LANES)
        vec_store(dst + i, vec_load(dst + i) + value * vec_load(p->b + item * p->b_stride + i));
    }
  }
}

static void accumulate_filter_block(void *context, const reduction_step *step,
                                    const reduction_step *next, range columns, float *sums) {
  direct_state *state = context;
  outer_product *product = &state->product;
  outer_prefetch_queue queue = create_prefetch_queue(state, step, next, columns);
  bool is_finite = true;
  if (product->a != state->packed_input)
    product->b =
        state->reduction.operands->gradient + step->items.begin * product->b_stride + columns.begin;
  else if (get_range_size(columns) == OUTER_WIDTH)
    is_finite = pack_panel(state, step->items, columns.begin, OUTER_WIDTH);
  else
    is_finite = pack_panel(state, step->items, columns.begin, get_range_size(columns));
  product->sums = sums;
  product->vectors = divide_round_up(get_range_size(columns), LANES);
  if (!is_finite) {
    multiply_valid_inputs(state, get_range_size(step->inputs));
  } else if (state->is_masked && product->vectors == OUTER_VECTORS) {
    set_prefetch_rate(&queue, product->rows);
    multiply_outer_masked(product, state->masks, &queue);
  } else {
    set_prefetch_rate(&queue, count_register_tiles(product->rows, product->vectors));
    multiply_outer_dense(product, &queue);
  }
}

static void run_direct(const backward_weights_plan *plan, const backward_weights_operands *operands,
                       thread_context self) {
  direct_state state = {
      {&plan->conv.problem, operands, &plan->direct, &state, begin_strip, accumulate_filter_block}};
  scratch_cursor scratch = get_algorithm_scratch(&plan->direct, operands, self);
  allocate_buffers(&state, &scratch);
  // Clear the strip's padding rows, because denormals in them would be slow.
  memset(scratch.start, 0, (char *)state.masks - scratch.start);
  run_reduction(&state.reduction, self);
}

const backward_weights_algorithm ISA_NAME(backward_weights_direct) = {"direct", propose_direct,
                                                                      run_direct};
