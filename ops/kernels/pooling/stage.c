// Splits a tile into regions whose targets all have the same taps, so that the micro-kernel never
// tests for padding.
#include "ops/kernels/pooling/stage.h"

// Iterates over one axis of a tile in runs of targets that have the same taps. At the borders, each
// run is one target. The interior is one run, or, for a gradient, one run per stride phase.
typedef struct {
  const pool_stage *stage;
  int axis;
  range targets, interior;
  int64_t next;
  int64_t first;  // the first target of the current run
  pool_tap *taps;
  int64_t tap_count;
} run_iterator;

static range get_interior_targets(const pool_stage *stage, const window_axis *axis) {
  range unpadded = {0, axis->out};  // the outputs whose windows contain no padding
  if (axis->size > 1 && (!stage->is_transposed || stage->operands.reduction == REDUCE_SUM)) {
    int64_t start_count = max64(axis->in + axis->pad_before - get_window_extent(axis) + 1, 0);
    unpadded = (range){divide_round_up(axis->pad_before, axis->stride),
                       min64(divide_round_up(start_count, axis->stride), axis->out)};
  }
  if (!stage->is_transposed) return unpadded;
  return (range){(unpadded.begin - 1) * axis->stride - axis->pad_before + get_window_extent(axis),
                 unpadded.end * axis->stride - axis->pad_before};
}

static void add_tap(run_iterator *iterator, int64_t source, int64_t index, range valid_taps) {
  const pool_stage *stage = iterator->stage;
  iterator->taps[iterator->tap_count++] =
      (pool_tap){source * stage->steps[iterator->axis].source,
                 (int32_t)(index * stage->index_strides[iterator->axis - DEPTH]),
                 1 / (float)(valid_taps.end - valid_taps.begin)};
}

static void list_taps(run_iterator *iterator, const window_axis *axis, bool is_interior) {
  range all_taps = {0, axis->size};
  iterator->tap_count = 0;
  if (!iterator->stage->is_transposed) {
    range valid_taps = is_interior ? all_taps : get_valid_taps(axis, iterator->first);
    for (int64_t t = valid_taps.begin; t < valid_taps.end; t++)
      add_tap(iterator, iterator->first * axis->stride + t * axis->dilation - axis->pad_before, t,
              valid_taps);
    return;
  }
  int64_t padded = iterator->first + axis->pad_before;
  for (int64_t output = min64(padded / axis->stride, axis->out - 1); output >= 0; output--) {
    int64_t distance = padded - output * axis->stride;
    if (distance >= get_window_extent(axis)) break;
    if (distance % axis->dilation == 0)
      add_tap(iterator, output, distance / axis->dilation,
              is_interior ? all_taps : get_valid_taps(axis, output));
  }
}

// Advances to the next run and stores its loop in `out_loop`. After the last run, rewinds
// `iterator` and returns false.
static bool advance_run(run_iterator *iterator, loop *out_loop) {
  const pool_stage *stage = iterator->stage;
  const window_axis *axis = &stage->window.axis[iterator->axis - DEPTH];
  if (iterator->next == iterator->targets.end) {
    iterator->next = iterator->targets.begin;
    return false;
  }
  int64_t period = stage->is_transposed ? axis->stride : 1;
  iterator->first = iterator->next++;
  bool is_interior =
      iterator->first >= iterator->interior.begin && iterator->first < iterator->interior.end;
  if (is_interior && iterator->next == iterator->interior.begin + period)
    iterator->next = iterator->interior.end;
  tensor_offsets step = stage->steps[iterator->axis];
  *out_loop =
      (loop){is_interior ? divide_round_up(iterator->interior.end - iterator->first, period) : 1,
             {step.source * (stage->is_transposed ? 1 : axis->stride), step.target * period,
              step.argmax * period}};
  list_taps(iterator, axis, is_interior);
  return true;
}

static void run_region(const pool_stage *stage, const run_iterator *iterators, pool_region region,
                       pool_tap *taps) {
  region.taps = taps;
  for (const pool_tap *d = iterators[0].taps; d < iterators[0].taps + iterators[0].tap_count; d++)
    for (const pool_tap *h = iterators[1].taps; h < iterators[1].taps + iterators[1].tap_count; h++)
      for (const pool_tap *w = iterators[2].taps; w < iterators[2].taps + iterators[2].tap_count;
           w++)
        taps[region.tap_count++] =
            (pool_tap){d->offset + h->offset + w->offset, d->index + h->index + w->index,
                       stage->weight ? stage->weight : d->weight * h->weight * w->weight};
  for (int a = DEPTH; a <= WIDTH; a++) {
    region.start.target += iterators[a - DEPTH].first * stage->steps[a].target;
    region.start.argmax += iterators[a - DEPTH].first * stage->steps[a].argmax;
  }
  ISA_NAME(run_pool_microkernel)(&stage->operands, &region);
}

// Uses the micro-kernel's sliding mode on each axis that allows it, and the normal mode for the
// remaining targets.
static void dispatch_region(const pool_stage *stage, const run_iterator *original,
                            pool_region region, pool_tap *taps) {
  run_iterator iterators[WINDOW_AXES] = {original[0], original[1], original[2]};
  int64_t total_taps = iterators[0].tap_count * iterators[1].tap_count * iterators[2].tap_count;
  for (int a = HEIGHT; a <= WIDTH; a++) {
    run_iterator *iterator = &iterators[a - DEPTH];
    loop *axis_loop = &region.loops[a], full_loop = *axis_loop;
    if (full_loop.count < SLIDE_TARGETS || !can_slide(&stage->window.axis[a - DEPTH]) ||
        !ISA_NAME(can_pool_microkernel_slide)(stage->operands.reduction,
                                              total_taps / iterator->tap_count,
                                              region.loops[CHANNEL].count))
      continue;
    region.slide = (loop){iterator->tap_count, full_loop.step};
    *axis_loop = (loop){full_loop.count / SLIDE_TARGETS,
                        advance_offsets((tensor_offsets){}, full_loop.step, SLIDE_TARGETS)};
    // Start at the tap with the lowest source offset.
    iterator->taps += stage->is_transposed ? iterator->tap_count - 1 : 0;
    iterator->tap_count = 1;
    run_region(stage, iterators, region, taps);
    *iterator = original[a - DEPTH];
    region.slide.count = 0;
    *axis_loop = (loop){full_loop.count % SLIDE_TARGETS, full_loop.step};
    region.start =
        advance_offsets(region.start, full_loop.step, full_loop.count - axis_loop->count);
    if (axis_loop->count == 0) return;
  }
  run_region(stage, iterators, region, taps);
}

void ISA_NAME(run_pool_stage)(const pool_stage *stage, const range tile[REGION_AXES],
                              void *scratch) {
  pool_region region = {.start = stage->origin};
  run_iterator iterators[WINDOW_AXES];
  pool_tap *taps = scratch;
  for (int a = 0; a < REGION_AXES; a++) {
    if (a == IMAGE || a == CHANNEL) {
      region.loops[a] = (loop){tile[a].end - tile[a].begin, stage->steps[a]};
      region.start = advance_offsets(region.start, stage->steps[a], tile[a].begin);
      continue;
    }
    const window_axis *axis = &stage->window.axis[a - DEPTH];
    range interior = get_interior_targets(stage, axis);
    interior = (range){max64(interior.begin, tile[a].begin), min64(interior.end, tile[a].end)};
    iterators[a - DEPTH] =
        (run_iterator){stage, a, tile[a], interior, .next = tile[a].begin, .taps = taps};
    taps += get_max_tap_count(axis);
  }
  while (advance_run(&iterators[0], &region.loops[DEPTH]))
    while (advance_run(&iterators[1], &region.loops[HEIGHT]))
      while (advance_run(&iterators[2], &region.loops[WIDTH]))
        dispatch_region(stage, iterators, region, taps);
}
