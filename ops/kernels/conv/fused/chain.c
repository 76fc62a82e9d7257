// Runs a chain, one row tile at a time.
#include <math.h>

#include "ops/kernels/conv/fused/chain_work.h"
#include "ops/kernels/conv/fused/conv_pool.h"

static void run_head(chain_context *context, range pixels, float *output) {
  conv_operands *operands = &context->head.operands;
  operands->output = output;
  operands->output_pixel_stride = context->shape.pixel_stride;
  if (context->shape.head->has_residual)
    operands->residual = context->first->residual + pixels.begin * operands->residual_pixel_stride;
  run_igemm(&context->head, &context->head_phase, pixels, pixels.begin);
}

static void run_tail(chain_context *context, range pixels) {
  conv_operands *operands = &context->tail.operands;
  operands->input = context->tile_buffer;
  run_igemm(&context->tail, &context->tail_phase, (range){0, pixels.end - pixels.begin},
            context->tail_output_origin - pixels.begin);
}

static void fill_line_buffer(chain_context *context, int64_t image, range rows) {
  const window *window_shape = context->shape.middle;
  int64_t width = window_shape->axis[2].in, line_buffer_rows = context->tuning.line_buffer_rows;
  int64_t row = max64(context->produced_row_end, get_input_rows(window_shape, rows.begin).begin);
  int64_t end = get_input_rows(window_shape, rows.end - 1).end;
  while (row < end) {
    int64_t buffer_row = (row - context->middle.first_buffered_row) % line_buffer_rows;
    int64_t count = min64(end - row, line_buffer_rows - buffer_row);
    int64_t pixel = image * count_window_inputs(window_shape) + row * width;
    run_head(context, (range){pixel, pixel + count * width},
             context->line_buffer + buffer_row * width * context->shape.pixel_stride);
    row += count;
  }
  context->produced_row_end = row;
}

static void run_row_tile(chain_context *context, int64_t image, range rows) {
  const window *window_shape = context->shape.middle;
  int64_t width = window_shape->axis[2].out,
          pixel = image * count_window_outputs(window_shape) + rows.begin * width;
  if (context->shape.head) fill_line_buffer(context, image, rows);
  compute_depthwise_rows(&context->middle, rows, context->shape.tail ? 0 : pixel);
  if (context->shape.tail)
    run_tail(context, (range){pixel, pixel + (rows.end - rows.begin) * width});
}

static void run_image(chain_context *context, int64_t image, range rows) {
  const window *window_shape = context->shape.middle;
  if (context->shape.head)
    context->produced_row_end = context->middle.first_buffered_row =
        get_input_rows(window_shape, rows.begin).begin;
  else
    context->middle.input = context->first->input + image * count_window_inputs(window_shape) *
                                                        context->first->input_pixel_stride;
  for (int64_t row = rows.begin; row < rows.end;) {
    int64_t rows_in_plane = min64(rows.end, round_up(row + 1, window_shape->axis[1].out)) - row;
    int64_t count =
        divide_round_up(rows_in_plane, divide_round_up(rows_in_plane, context->tuning.tile_size));
    // Row pairs.
    count = min64(round_up(count, 2), min64(rows_in_plane, context->tuning.tile_size));
    run_row_tile(context, image, (range){row, row + count});
    row += count;
  }
}

static void bind_middle_operands(chain_context *context) {
  const chain_shape *shape = &context->shape;
  depthwise_context *middle = &context->middle;
  if (shape->depthwise) {
    const conv_operands *operands = context->first + (shape->head ? 1 : 0);
    conv_operands middle_operands =
        shape->tail ? (conv_operands){.bias = operands->bias, .output = context->tile_buffer}
                    : *operands;
    middle->args = make_gemm_args(shape->depthwise, &middle_operands, context->channels);
    middle->args.weights =
        operands->packed_filter + context->channels.begin * count_window_taps(shape->middle);
  } else {
    middle->args =
        (gemm_args){.columns = shape->channels, .output_min = -INFINITY, .output_max = INFINITY};
  }
  middle->args.output =
      shape->tail ? context->tile_buffer + context->channels.begin : context->last->output;
  middle->args.output_pixel_stride =
      shape->tail ? shape->pixel_stride : context->last->output_pixel_stride;
  if (shape->head) middle->input = context->line_buffer + context->channels.begin;
  middle->input_pixel_stride =
      shape->head ? shape->pixel_stride : context->first->input_pixel_stride;
  if (shape->head) middle->line_buffer_rows = context->tuning.line_buffer_rows;
}

static void assign_channel_partition(chain_context *context, int64_t partition,
                                     int64_t tail_output_origin) {
  const chain_shape *shape = &context->shape;
  range panels =
      split_range(context->head.panels.end, partition, context->tuning.channel_partitions);
  context->head.panels = panels;
  context->channels = (range){panels.begin * NR, min64(panels.end * NR, shape->channels)};
  context->tail_phase.k_offset = context->channels.begin;
  context->tail_phase.run_length = context->channels.end - context->channels.begin;
  context->partial_tail = *shape->tail;
  context->partial_tail.has_residual = false;
  context->partial_tail.output_min = -INFINITY, context->partial_tail.output_max = INFINITY;
  context->tail.problem = &context->partial_tail;
  context->tail.operands.bias = nullptr;
  context->tail.operands.output = context->tail_sums;
  context->tail.operands.output_pixel_stride = count_padded_outputs(shape);
  context->tail_output_origin = tail_output_origin;
}

static void reduce_channel_partitions(const chain_context *context, range pixels,
                                      size_t scratch_bytes, thread_context self) {
  const conv_problem *tail = context->shape.tail;
  int64_t partitions = context->tuning.channel_partitions, partition = self.index % partitions;
  int64_t thread_stride = (int64_t)(scratch_bytes / self.count / sizeof(float));
  gemm_args args = make_gemm_args(tail, context->last, (range){0, tail->out_channels});
  range thread_pixels = split_range(pixels.end - pixels.begin, partition, partitions);
  wait_at_barrier(self);
  for (int64_t i = thread_pixels.begin; i < thread_pixels.end; i++) {
    partial_sums partials = {
        context->tail_sums - partition * thread_stride + i * count_padded_outputs(&context->shape),
        partitions, thread_stride};
    reduce_partial_sums(args, partials, pixels.begin + i);
  }
}

static void run_chain(chain_context *context, const int64_t *tuning, size_t scratch_bytes,
                      thread_context self) {
  const chain_shape *shape = &context->shape;
  memcpy(&context->tuning, tuning, sizeof context->tuning);
  scratch_cursor scratch = get_thread_scratch(context->first->scratch, scratch_bytes, self);
  init_chain_context(context, self.count, &scratch);
  if (shape->head) {
    context->head.operands = *context->first;
    context->head.output_is_cached = !shape->head->has_residual;
    context->head_phase = get_conv_phase(shape->head, context->first->input_pixel_stride, 0);
  }
  if (shape->tail) {
    context->tail.operands = *context->last;
    context->tail.operands.input_pixel_stride = shape->pixel_stride;
    context->tail_phase = get_conv_phase(shape->tail, shape->pixel_stride, 0);
  }
  if (!shape->middle) {
    range thread_share = get_thread_share(self, context->head_phase.pixels);
    for (int64_t pixel = thread_share.begin; pixel < thread_share.end;
         pixel += context->tuning.tile_size) {
      range pixels = {pixel, min64(pixel + context->tuning.tile_size, thread_share.end)};
      run_head(context, pixels, context->tile_buffer);
      run_tail(context, pixels);
    }
    return;
  }
  int64_t rows_per_image = count_output_rows(shape->middle),
          partitions = context->tuning.channel_partitions;
  range thread_share =
      split_range(shape->batch * rows_per_image, self.index / partitions, self.count / partitions);
  range pixels = {thread_share.begin * shape->middle->axis[2].out,
                  thread_share.end * shape->middle->axis[2].out};
  context->channels = (range){0, shape->channels};
  bool partitions_channels = shape->tail && partitions > 1;
  if (partitions_channels) assign_channel_partition(context, self.index % partitions, pixels.begin);
  bind_middle_operands(context);
  for (int64_t image = thread_share.begin / rows_per_image;
       image * rows_per_image < thread_share.end; image++)
    run_image(context, image, clip_range_to_block(thread_share, image, rows_per_image));
  if (partitions_channels) reduce_channel_partitions(context, pixels, scratch_bytes, self);
}

static void run_chain_plan(const chain_plan *plan, const conv_operands *stages,
                           thread_context self) {
  chain_context context = {infer_chain_shape(plan->stages, plan->stage_count), .first = stages,
                           .last = stages + plan->stage_count - 1};
  run_chain(&context, plan->tuning, plan->scratch_bytes, self);
}

void run_conv_pool(const conv_plan *plan, const conv_operands *operands, thread_context self) {
  chain_context context = {make_chain_shape(&plan->problem, nullptr, nullptr), .first = operands,
                           .last = operands};
  run_chain(&context, plan->tuning, plan->scratch_bytes, self);
}

const chain_algorithm ISA_NAME(conv_chain) = {propose_chain, run_chain_plan};
