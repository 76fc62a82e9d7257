// Fills the backward-weights indirection buffer, one output row at a time.
#include "ops/kernels/conv/backward_weights/indirection_buffer.h"

// Returns which of `count` consecutive outputs read the input rather than padding, if the first
// reads index `start`.
static range get_valid_outputs(const window_axis *axis, int64_t start, int64_t count) {
  range valid = {start < 0 ? min64(count, divide_round_up(-start, axis->stride)) : 0, count};
  if (start + (count - 1) * axis->stride >= axis->in)
    valid.end = max64(valid.begin, divide_round_up(axis->in - start, axis->stride));
  return valid;
}

void fill_indirection_buffer(const reduction_context *reduction, range pixels, int64_t channel,
                             const float *padding, const float **table) {
  const conv_problem *p = reduction->problem;
  const window_axis *a = p->window.axis;
  int64_t image_pixels = count_window_inputs(&p->window),
          stride = p->planar_input ? 1 : reduction->operands->input_pixel_stride;
  for (int64_t pixel = pixels.begin, count; pixel < pixels.end; pixel += count, table += count) {
    int64_t start[WINDOW_AXES], image = pixel;
    count = min64(pixels.end - pixel, a[2].out - pixel % a[2].out);
    for (int i = WINDOW_AXES - 1; i >= 0; image /= a[i--].out)
      start[i] = image % a[i].out * a[i].stride - a[i].pad_before;
    int64_t origin = p->planar_input ? (image * p->in_channels + channel) * image_pixels
                                     : image * image_pixels * stride + channel;
    for (int64_t column = 0; column < a[2].size; column++) {
      int64_t w = start[2] + column * a[2].dilation;
      range valid = get_valid_outputs(&a[2], w, count);
      const float **dst = table + column * get_indirection_stride(reduction->plan);
      for (int64_t plane = 0; plane < a[0].size; plane++) {
        for (int64_t row = 0; row < a[1].size;
             row++, dst += a[2].size * get_indirection_stride(reduction->plan)) {
          int64_t d = start[0] + plane * a[0].dilation, h = start[1] + row * a[1].dilation;
          range row_valid = d >= 0 && d < a[0].in && h >= 0 && h < a[1].in ? valid : (range){};
          int64_t first = (d * a[1].in + h) * a[2].in + w + row_valid.begin * a[2].stride;
          fill_pointers(dst, row_valid.begin, padding, 0, 0);
          fill_pointers(dst + row_valid.begin, get_range_size(row_valid),
                        reduction->operands->input, origin + first * stride, a[2].stride * stride);
          fill_pointers(dst + row_valid.end, count - row_valid.end, padding, 0, 0);
        }
      }
    }
  }
}
