// Converts blocks of tiles to address ranges in the prefetch queue.
#include "ops/kernels/conv/winograd/prefetch.h"

typedef struct {
  const float *data;
  int64_t pixel_floats;  // floats per pixel, over all channels of an image
  int64_t stride, channels;
  enum { INPUT_PIXELS, CONVOLVED_PIXELS, POOLED_PIXELS } grid;
} prefetch_tensor;

static int64_t get_grid_size(const winograd_layout *l, const prefetch_tensor *tensor, int axis) {
  if (tensor->grid == POOLED_PIXELS) return l->problem->pool.axis[axis].out;
  return tensor->grid == INPUT_PIXELS ? l->axis[axis].window.in : l->axis[axis].window.out;
}

// Returns an empty range for a dilated axis, whose tiles are too sparse to prefetch.
static range get_accessed_pixels(const winograd_layout *l, const tile_run *run,
                                 const prefetch_tensor *tensor, int axis) {
  const window_axis *w = &l->axis[axis].window;
  range r = {run->origin[axis],
             run->origin[axis] + l->axis[axis].tile * (axis == WIDTH ? run->count : 1)};
  if (w->dilation > 1) return (range){0, 0};
  if (tensor->grid == INPUT_PIXELS)
    r = (range){r.begin * w->stride - w->pad_before,
                (r.end - 1) * w->stride + w->size - w->pad_before};
  if (tensor->grid == POOLED_PIXELS)
    r = (range){r.begin / l->problem->pool.axis[axis].size,
                r.end / l->problem->pool.axis[axis].size};
  return (range){max64(r.begin, 0), min64(r.end, get_grid_size(l, tensor, axis))};
}

static void queue_row(winograd_prefetch_queue *queue, const float *start, int64_t pixels,
                      const prefetch_tensor *tensor) {
  winograd_prefetch_range row = {(const char *)start, pixels,
                                 tensor->channels * (int64_t)sizeof(float),
                                 tensor->stride * (int64_t)sizeof(float)};
  if (row.stride == row.bytes) row = (winograd_prefetch_range){row.start, 1, pixels * row.bytes};
  if (queue->count == MAX_PREFETCH_RANGES) return;
  queue->ranges[queue->count++] = row;
  queue->total_bytes += row.segment_count * row.bytes;
}

static void queue_block(winograd_prefetch_queue *queue, const winograd_layout *l, range block,
                        const prefetch_tensor *tensor) {
  int64_t height = get_grid_size(l, tensor, HEIGHT), width = get_grid_size(l, tensor, WIDTH);
  int64_t image_stride = get_grid_size(l, tensor, DEPTH) * height * width * tensor->pixel_floats;
  for (int64_t first = 0; first < get_range_size(block) && queue->count < MAX_PREFETCH_RANGES;) {
    tile_run run = ISA_NAME(winograd_get_tile_run)(l, block, first);
    range box[WINDOW_AXES];
    for (int i = DEPTH; i <= WIDTH; i++) box[i] = get_accessed_pixels(l, &run, tensor, i);
    for (int64_t d = box[DEPTH].begin; d < box[DEPTH].end && get_range_size(box[WIDTH]) > 0; d++) {
      for (int64_t h = box[HEIGHT].begin; h < box[HEIGHT].end; h++) {
        int64_t pixel = (d * height + h) * width + box[WIDTH].begin;
        queue_row(queue, tensor->data + run.image * image_stride + pixel * tensor->stride,
                  get_range_size(box[WIDTH]), tensor);
      }
    }
    first += run.count;
  }
}

void ISA_NAME(winograd_queue_input_prefetch)(winograd_prefetch_queue *queue,
                                             const winograd_context *context, range block) {
  const winograd_layout *l = &context->layout;
  const conv_operands *o = context->operands;
  int64_t channels = l->problem->in_channels;
  if (!l->problem->planar_input) {
    queue_block(queue, l, block,
                &(prefetch_tensor){o->input, o->input_pixel_stride, o->input_pixel_stride, channels,
                                   INPUT_PIXELS});
    return;
  }
  for (int64_t c = 0; c < channels; c++)
    queue_block(
        queue, l, block,
        &(prefetch_tensor){o->input + c * count_input_pixels(l), channels, 1, 1, INPUT_PIXELS});
}

void ISA_NAME(winograd_queue_output_prefetch)(winograd_prefetch_queue *queue,
                                              const winograd_context *context, range block,
                                              range channels) {
  const winograd_layout *l = &context->layout;
  const conv_operands *o = context->operands;
  int64_t count = min64(channels.end, l->problem->out_channels) - channels.begin;
  if (l->problem->has_residual && o->residual != o->output)
    queue_block(queue, l, block,
                &(prefetch_tensor){o->residual + channels.begin, o->residual_pixel_stride,
                                   o->residual_pixel_stride, count, CONVOLVED_PIXELS});
  queue_block(
      queue, l, block,
      &(prefetch_tensor){o->output + channels.begin, o->output_pixel_stride, o->output_pixel_stride,
                         count, l->problem->has_pool ? POOLED_PIXELS : CONVOLVED_PIXELS});
}

winograd_prefetch_range ISA_NAME(winograd_dequeue_prefetch)(winograd_prefetch_queue *queue,
                                                            int64_t bytes) {
  winograd_prefetch_range row = queue->ranges[queue->next_index], contiguous = {};
  if (row.stride == 0) {
    contiguous = (winograd_prefetch_range){row.start, 1, min64(bytes, row.bytes)};
    row = (winograd_prefetch_range){row.start + contiguous.bytes, row.bytes > bytes,
                                    row.bytes - contiguous.bytes};
  } else {
    for (; bytes > 0 && row.segment_count > 0;
         bytes -= row.bytes, row.segment_count--, row.start += row.stride)
      for (int64_t i = 0; i < row.bytes; i += CACHE_LINE_BYTES)
        __builtin_prefetch(row.start + i, 1);
  }
  queue->ranges[queue->next_index] = row;
  queue->next_index += row.segment_count == 0;
  return contiguous;
}
