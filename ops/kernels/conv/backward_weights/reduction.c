// Partitions the backward-weights reduction among threads, runs its tasks, and sums the bias
// gradient.
#include "ops/kernels/conv/backward_weights/reduction.h"

#include <math.h>

enum {
  MAX_SPLIT_BLOCKS = 1024,  // bounds one accumulator's rounding error
  BIAS_PIXELS = 64,         // likewise, for the bias
  BIAS_VECTORS = 4,         // independent accumulators, to hide the addition latency
};

// Returns the floats between filter blocks. With one K split, a filter block is written out after
// its last block of items. If there is only one such block, all filter blocks share one buffer.
static int64_t get_filter_block_stride(const reduction_plan *s) {
  return s->k_splits == 1 && s->items <= s->block_size ? 0 : s->rows * s->panel_width;
}

static int64_t count_task_floats(const reduction_plan *s) {
  int64_t filter_blocks = divide_round_up(count_strips(s), s->strip_splits) *
                          divide_round_up(count_output_panels(s), s->panel_splits);
  return round_up((filter_blocks - 1) * get_filter_block_stride(s) + s->rows * s->panel_width, 16);
}

static int64_t count_tasks(const reduction_plan *s) {
  return s->k_splits * s->strip_splits * s->panel_splits;
}
static int64_t get_bias_stride(const reduction_plan *s) {
  return round_up(s->groups * s->outputs, 16);
}

// Offsets in bytes into the scratch. After the algorithm's regions come each thread's row table, a
// bias per K split, and the sums of each task (or, with one K split, of each thread).
typedef struct {
  size_t rows, biases, sums, end;
} reduction_scratch_offsets;

static reduction_scratch_offsets get_scratch_offsets(const reduction_plan *s, int threads) {
  reduction_scratch_offsets offsets = {threads * s->thread_scratch_bytes};
  offsets.biases = offsets.rows + round_up(threads * s->rows, 8) * sizeof(int64_t);
  offsets.sums = offsets.biases + s->k_splits * get_bias_stride(s) * sizeof(float);
  offsets.end = offsets.sums +
                (s->k_splits > 1 ? count_tasks(s) : threads) * count_task_floats(s) * sizeof(float);
  return offsets;
}

size_t count_reduction_scratch_bytes(const reduction_plan *plan, int threads) {
  return get_scratch_offsets(plan, threads).end;
}

static double estimate_cycles(const reduction_plan *s, const weft_machine *machine,
                              reduction_costs costs) {
  int64_t strips = divide_round_up(count_strips(s), s->strip_splits),
          items = divide_round_up(s->items, s->k_splits);
  int64_t group_strips = count_strips(s) / s->groups;
  int64_t channels = strips / group_strips * s->inputs + strips % group_strips * s->strip_height;
  double inputs = (double)channels;
  double outputs =
      (double)min64(divide_round_up(count_output_panels(s), s->panel_splits) * s->panel_width,
                    round_up(s->outputs, LANES));
  double groups = (double)divide_round_up(strips, group_strips);
  double task = (double)items * (inputs * costs.input + groups * outputs * costs.output +
                                 inputs * outputs * costs.pair) +
                (double)divide_round_up(items, s->block_size) * inputs * outputs * costs.block_pair;
  // The sums start in memory, and adding K splits transfers them between cores.
  double bytes =
      (double)count_reduction_scratch_bytes(s, machine->threads) * (s->k_splits > 1 ? 3 : 1);
  return task * (double)divide_round_up(count_tasks(s), machine->threads) +
         bytes / machine->threads / MEMORY_BYTES_PER_CYCLE;
}

double partition_reduction(const conv_problem *p, const weft_machine *machine,
                           reduction_costs costs, reduction_plan *plan) {
  const reduction_plan base_plan = *plan;
  int64_t threads = machine->threads,
          k_splits = divide_round_up(plan->items, plan->block_size * MAX_SPLIT_BLOCKS);
  double min_cycles = INFINITY;
  for (int64_t item_threads = 1; item_threads <= threads; item_threads++) {
    for (int64_t strip_threads = 1;
         threads % item_threads == 0 && item_threads * strip_threads <= threads; strip_threads++) {
      if (threads % (item_threads * strip_threads)) continue;
      reduction_plan s = base_plan;
      s.k_splits = min64(s.items, round_up(k_splits, item_threads));
      s.strip_splits = min64(count_strips(&s), round_up(s.strip_splits, strip_threads));
      s.panel_splits = min64(count_output_panels(&s),
                             round_up(s.panel_splits, threads / item_threads / strip_threads));
      double cycles = estimate_cycles(&s, machine, costs);
      if (cycles < min_cycles) min_cycles = cycles, *plan = s;
    }
  }
  int64_t floats = p->batch * (count_window_inputs(&p->window) * p->in_channels +
                               count_window_outputs(&p->window) * p->out_channels) +
                   plan->inputs * count_window_taps(&p->window) * p->out_channels;
  double bytes = (double)floats * sizeof(float);
  // Prefetching hides half of the transfer time.
  return min_cycles + machine_estimate_transfer_cycles(machine, bytes, bytes) / 2;
}

// Returns step `step_index` of `task`. A task iterates over its strips for each block of items.
static reduction_step get_step(const reduction_plan *s, int64_t task, int64_t step_index,
                               float *task_sums) {
  range panels = split_range(count_output_panels(s), task % s->panel_splits, s->panel_splits);
  range strips =
      split_range(count_strips(s), task / s->panel_splits % s->strip_splits, s->strip_splits);
  range split = split_range(s->items, task / s->panel_splits / s->strip_splits, s->k_splits);
  int64_t blocks = divide_round_up(get_range_size(split), s->block_size),
          block = step_index / get_range_size(strips);
  int64_t strip_index = step_index % get_range_size(strips),
          group_strips = count_strips(s) / s->groups;
  int64_t group = (strips.begin + strip_index) / group_strips;
  int64_t input = (strips.begin + strip_index) % group_strips * s->strip_height;
  range items = split_range(get_range_size(split), block, blocks);
  return (reduction_step){
      {split.begin + items.begin, split.begin + items.end},
      {group * s->inputs + input, group * s->inputs + min64(input + s->strip_height, s->inputs)},
      {group * s->outputs + panels.begin * s->panel_width,
       group * s->outputs + min64(panels.end * s->panel_width, s->outputs)},
      .is_first = block == 0,
      .is_last = block == blocks - 1,
      .has_new_gradient = strip_index == 0 || input == 0,
      .task = task,
      .index = step_index,
      .step_count = blocks * get_range_size(strips),
      .sums = task_sums + strip_index * get_range_size(panels) * get_filter_block_stride(s)};
}

// Adds `count` pixels to `totals`. `remaining` is the number of columns from `src` on.
INLINE void add_pixels(const float *src, int64_t stride, int64_t count, int64_t remaining,
                       vec *totals) {
  vec sums[BIAS_VECTORS] = {};
  for (int64_t pixel = 0; pixel < count; pixel++, src += stride) {
    UNROLL for (int64_t v = 0; v < BIAS_VECTORS; v++) {
      if (v * LANES >= remaining) continue;
      sums[v] += vec_load_partial(src + v * LANES, remaining - v * LANES);
    }
  }
  UNROLL for (int v = 0; v < BIAS_VECTORS; v++) totals[v] += sums[v];
}

// Sums the output pixels that correspond approximately to `step->items`, while they are in cache.
static void add_bias(const reduction_context *reduction, const reduction_step *step, float *bias) {
  const backward_weights_operands *o = reduction->operands;
  int64_t pixels = reduction->problem->batch * count_window_outputs(&reduction->problem->window);
  double scale = (double)pixels / (double)reduction->plan->items;
  int64_t begin = llround((double)step->items.begin * scale);
  int64_t end = llround((double)step->items.end * scale);
  for (int64_t c = step->columns.begin; c < step->columns.end; c += BIAS_VECTORS * LANES) {
    int64_t remaining = step->columns.end - c;
    vec totals[BIAS_VECTORS] = {};
    for (int64_t pixel = begin; pixel < end; pixel += BIAS_PIXELS) {
      add_pixels(o->gradient + pixel * o->gradient_pixel_stride + c, o->gradient_pixel_stride,
                 min64(BIAS_PIXELS, end - pixel), remaining, totals);
    }
    for (int64_t i = 0; i < min64(remaining, BIAS_VECTORS * LANES); i += LANES) {
      vec previous = step->is_first ? (vec){} : vec_load_partial(bias + c + i, remaining - i);
      vec_store_partial(bias + c + i, totals[i / LANES] + previous, remaining - i);
    }
  }
}

static range get_panel_columns(const reduction_plan *s, const reduction_step *step, int64_t panel) {
  int64_t first = step->columns.begin + panel * s->panel_width;
  return (range){first, min64(first + s->panel_width, step->columns.end)};
}

static void run_tasks(reduction_context *reduction, float *all_sums, float *biases,
                      thread_context self) {
  const reduction_plan *s = reduction->plan;
  range tasks = get_thread_share(self, count_tasks(s));
  reduction_step step = {.task = tasks.begin - 1}, next;
  for (; step.task < tasks.end; step = next) {
    bool has_next_step = step.index + 1 < step.step_count;
    next = (reduction_step){.task = step.task + !has_next_step};
    if (next.task < tasks.end) {
      next = get_step(s, next.task, has_next_step ? step.index + 1 : 0,
                      all_sums + (s->k_splits > 1 ? next.task : self.index) * count_task_floats(s));
    }
    if (!step.step_count) continue;
    reduction->begin_strip(reduction->state, &step, &next);
    range columns;
    for (int64_t panel = 0; get_range_size(columns = get_panel_columns(s, &step, panel)) > 0;
         panel++) {
      float *sums = step.sums + panel * get_filter_block_stride(s);
      reduction->accumulate_filter_block(reduction->state, &step, &next, columns, sums);
      if (step.is_last && s->k_splits == 1)
        write_filter_block(reduction, step.inputs, columns, sums);
    }
    int64_t split = step.task / s->strip_splits / s->panel_splits;
    if (reduction->operands->bias && step.inputs.begin % s->inputs == 0)
      add_bias(reduction, &step, biases + split * get_bias_stride(s));
  }
}

// Adds all K splits into the first, in a fixed order.
static void reduce_k_splits(float *first, int64_t floats, int64_t k_splits, thread_context self) {
  range share = get_thread_share(self, floats / LANES);
  for (int64_t split = 1; split < k_splits; split++)
    for (int64_t i = share.begin * LANES; i < share.end * LANES; i += LANES)
      vec_store(first + i, vec_load(first + i) + vec_load(first + split * floats + i));
}

static void write_totals(reduction_context *reduction, float *all_sums, thread_context self) {
  const reduction_plan *s = reduction->plan;
  range share = get_thread_share(self, count_strips(s) * count_output_panels(s)), columns;
  for (int64_t task = 0, step_index = 0, filter_block = 0; filter_block < share.end;) {
    reduction_step step = get_step(s, task, step_index++, all_sums + task * count_task_floats(s));
    if (!step.is_first) {
      task++, step_index = 0;
      continue;
    }
    for (int64_t panel = 0; get_range_size(columns = get_panel_columns(s, &step, panel)) > 0;
         panel++, filter_block++)
      if (filter_block >= share.begin && filter_block < share.end)
        write_filter_block(reduction, step.inputs, columns,
                           step.sums + panel * get_filter_block_stride(s));
  }
}

void run_reduction(reduction_context *reduction, thread_context self) {
  const reduction_plan *s = reduction->plan;
  reduction_scratch_offsets offsets = get_scratch_offsets(s, self.count);
  char *scratch = reduction->operands->scratch;
  float *sums = (float *)(scratch + offsets.sums), *biases = (float *)(scratch + offsets.biases);
  reduction->rows = (int64_t *)(scratch + offsets.rows) + self.index * s->rows;
  run_tasks(reduction, sums, biases, self);
  wait_at_barrier(self);
  if (s->k_splits > 1) {
    reduce_k_splits(sums, count_tasks(s) / s->k_splits * count_task_floats(s), s->k_splits, self);
    if (reduction->operands->bias) reduce_k_splits(biases, get_bias_stride(s), s->k_splits, self);
    wait_at_barrier(self);
    write_totals(reduction, sums, self);
  }
  if (reduction->operands->bias && self.index == 0)
    memcpy(reduction->operands->bias, biases, s->groups * s->outputs * sizeof(float));
}
