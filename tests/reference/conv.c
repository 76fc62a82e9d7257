#include "tests/reference/conv.h"

int64_t get_tap_input_pixel(const window *w, int64_t output, int64_t tap) {
  int64_t pixel = 0, axis_stride = 1;
  for (int a = WINDOW_AXES - 1; a >= 0; a--) {
    window_axis axis = w->axis[a];
    int64_t coordinate =
        output % axis.out * axis.stride + tap % axis.size * axis.dilation - axis.pad_before;
    if (coordinate < 0 || coordinate >= axis.in) return -1;
    pixel += coordinate * axis_stride;
    axis_stride *= axis.in;
    output /= axis.out;
    tap /= axis.size;
  }
  return pixel;
}

static void add_tap(const conv_problem *problem, const conv_filter *filter, int64_t tap,
                    const float *in, int64_t channel_stride, double *out) {
  int64_t group_in_channels = problem->in_channels / problem->groups,
          group_out_channels = problem->out_channels / problem->groups;
  for (int64_t o = 0; o < problem->out_channels; o++) {
    int64_t group = o / group_out_channels;
    const float *weights = filter->data + group * filter->group_stride +
                           o % group_out_channels * filter->out_stride + tap * filter->tap_stride;
    for (int64_t i = 0; i < group_in_channels; i++)
      out[o] += (double)in[(group * group_in_channels + i) * channel_stride] *
                weights[i * filter->in_stride];
  }
}

void compute_reference_conv(const conv_problem *problem, const conv_filter *filter,
                            const conv_operands *operands, double *result) {
  const window *w = &problem->window;
  int64_t in_pixels = problem->transposed ? count_window_outputs(w) : count_window_inputs(w);
  int64_t out_pixels = problem->transposed ? count_window_inputs(w) : count_window_outputs(w);
  int64_t count = problem->batch * out_pixels * problem->out_channels;
  for (int64_t i = 0; i < count; i++) {
    int64_t pixel = i / problem->out_channels, channel = i % problem->out_channels;
    result[i] = operands->bias ? operands->bias[channel] : 0;
    if (problem->has_residual)
      result[i] += operands->residual[pixel * operands->residual_pixel_stride + channel];
  }
  for (int64_t n = 0; n < problem->batch; n++) {
    for (int64_t position = 0; position < count_window_outputs(w); position++) {
      for (int64_t tap = 0; tap < count_window_taps(w); tap++) {
        int64_t input_pixel = get_tap_input_pixel(w, position, tap);
        if (input_pixel < 0) continue;
        int64_t source_pixel = problem->transposed ? position : input_pixel,
                target_pixel = problem->transposed ? input_pixel : position;
        int64_t start = problem->planar_input
                            ? n * in_pixels * problem->in_channels + source_pixel
                            : (n * in_pixels + source_pixel) * operands->input_pixel_stride;
        add_tap(problem, filter, tap, operands->input + start,
                problem->planar_input ? in_pixels : 1,
                result + (n * out_pixels + target_pixel) * problem->out_channels);
      }
    }
  }
  for (int64_t i = 0; i < count; i++)
    result[i] = result[i] < problem->output_min   ? problem->output_min
                : result[i] > problem->output_max ? problem->output_max
                                                  : result[i];
}
