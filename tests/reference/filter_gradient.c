#include "tests/reference/filter_gradient.h"

#include "tests/reference/conv.h"

static void add_tap(const conv_problem *problem, const conv_filter *filter_strides,
                    const float *input, const float *gradient, double *weights) {
  int64_t group_in_channels = problem->in_channels / problem->groups,
          group_out_channels = problem->out_channels / problem->groups;
  int64_t channel_stride = problem->planar_input ? count_window_inputs(&problem->window) : 1;
  for (int64_t channel = 0; channel < problem->in_channels; channel++) {
    int64_t group = channel / group_in_channels;
    double value = input[channel * channel_stride];
    double *dst = weights + group * filter_strides->group_stride +
                  channel % group_in_channels * filter_strides->in_stride;
    for (int64_t o = 0; o < group_out_channels; o++)
      dst[o * filter_strides->out_stride] += value * gradient[group * group_out_channels + o];
  }
}

void compute_reference_filter_gradient(const conv_problem *problem,
                                       const backward_weights_operands *operands, double *filter,
                                       double *bias) {
  const window *w = &problem->window;
  for (int64_t pixel = 0; pixel < problem->batch * count_window_outputs(w); pixel++) {
    const float *gradient = operands->gradient + pixel * operands->gradient_pixel_stride;
    int64_t image = pixel / count_window_outputs(w) * count_window_inputs(w);
    for (int64_t o = 0; o < problem->out_channels; o++) bias[o] += gradient[o];
    for (int64_t tap = 0; tap < count_window_taps(w); tap++) {
      int64_t input_pixel = get_tap_input_pixel(w, pixel % count_window_outputs(w), tap);
      if (input_pixel < 0) continue;
      int64_t start = problem->planar_input ? image * problem->in_channels + input_pixel
                                            : (image + input_pixel) * operands->input_pixel_stride;
      add_tap(problem, &operands->filter_strides, operands->input + start, gradient,
              filter + tap * operands->filter_strides.tap_stride);
    }
  }
}
