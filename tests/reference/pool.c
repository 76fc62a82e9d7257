#include "tests/reference/pool.h"

#include <math.h>

#include "tests/reference/conv.h"

typedef struct {
  int64_t count, argmax;
  double sum;
} window_summary;

// Returns the offset of the input element that `tap` of element `output` reads, or -1 for padding.
static int64_t get_tap_input_offset(const pool_problem *problem, int64_t output, int64_t tap) {
  int64_t pixel = output / problem->channels, outputs = count_window_outputs(&problem->window);
  int64_t input_pixel = get_tap_input_pixel(&problem->window, pixel % outputs, tap);
  if (input_pixel < 0) return -1;
  return (pixel / outputs * count_window_inputs(&problem->window) + input_pixel) *
             problem->channels +
         output % problem->channels;
}

static window_summary summarize_window(const pool_problem *problem, const float *input,
                                       int64_t output) {
  window_summary summary = {};
  for (int64_t tap = 0; tap < count_window_taps(&problem->window); tap++) {
    int64_t offset = get_tap_input_offset(problem, output, tap);
    if (offset < 0) continue;
    if (summary.count++ == 0) summary.argmax = offset;
    if (!input) continue;
    summary.sum += input[offset];
    if (!isnan(input[summary.argmax]) &&
        (isnan(input[offset]) || input[offset] > input[summary.argmax]))
      summary.argmax = offset;
  }
  return summary;
}

void compute_reference_pool(const pool_problem *problem, bool is_max, const float *input,
                            double *output) {
  for (int64_t i = 0;
       i < problem->images * count_window_outputs(&problem->window) * problem->channels; i++) {
    window_summary summary = summarize_window(problem, input, i);
    output[i] = is_max ? input[summary.argmax] : summary.sum / (double)summary.count;
  }
}

void compute_reference_pool_gradient(const pool_problem *problem, bool is_max, const float *input,
                                     const float *output_gradient, double *input_gradient) {
  for (int64_t i = 0;
       i < problem->images * count_window_inputs(&problem->window) * problem->channels; i++)
    input_gradient[i] = 0;
  for (int64_t i = 0;
       i < problem->images * count_window_outputs(&problem->window) * problem->channels; i++) {
    window_summary summary = summarize_window(problem, is_max ? input : nullptr, i);
    if (is_max) input_gradient[summary.argmax] += output_gradient[i];
    for (int64_t tap = 0; !is_max && tap < count_window_taps(&problem->window); tap++) {
      int64_t offset = get_tap_input_offset(problem, i, tap);
      if (offset >= 0) input_gradient[offset] += output_gradient[i] / (double)summary.count;
    }
  }
}
