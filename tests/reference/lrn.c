#include "tests/reference/lrn.h"

#include <math.h>

// `pixel` is an index over all images.
static int64_t get_element_offset(const lrn_problem *problem, int64_t pixel, int64_t channel) {
  int64_t plane = (pixel / problem->pixels * problem->channels + channel) / problem->block;
  return (plane * problem->pixels + pixel % problem->pixels) * problem->block +
         channel % problem->block;
}

static range get_channel_window(const lrn_problem *problem, int64_t channel) {
  return (range){problem->radius < channel ? channel - problem->radius : 0,
                 problem->radius < problem->channels - channel ? channel + problem->radius + 1
                                                               : problem->channels};
}

static double compute_norm(const lrn_problem *problem, const float *input, int64_t pixel,
                           int64_t channel) {
  double sum = 0;
  for (range r = get_channel_window(problem, channel); r.begin < r.end; r.begin++) {
    double value = input[get_element_offset(problem, pixel, r.begin)];
    sum += value * value;
  }
  return problem->bias + problem->alpha * sum;
}

void compute_reference_lrn(const lrn_problem *problem, const float *input, double *output) {
  for (int64_t pixel = 0; pixel < problem->images * problem->pixels; pixel++)
    for (int64_t c = 0; c < problem->channels; c++)
      output[get_element_offset(problem, pixel, c)] =
          input[get_element_offset(problem, pixel, c)] *
          pow(compute_norm(problem, input, pixel, c), -problem->beta);
}

void compute_reference_lrn_gradient(const lrn_problem *problem,
                                    const lrn_gradient_operands *operands, double *input_gradient) {
  for (int64_t i = 0; i < problem->images * problem->pixels * problem->channels; i++)
    input_gradient[i] = 0;
  for (int64_t pixel = 0; pixel < problem->images * problem->pixels; pixel++)
    for (int64_t c = 0; c < problem->channels; c++) {
      int64_t offset = get_element_offset(problem, pixel, c);
      double norm = compute_norm(problem, operands->input, pixel, c),
             output_gradient = operands->output_gradient[offset];
      input_gradient[offset] += output_gradient * pow(norm, -problem->beta);
      for (range r = get_channel_window(problem, c); r.begin < r.end; r.begin++) {
        int64_t other = get_element_offset(problem, pixel, r.begin);
        input_gradient[other] -= 2.0 * problem->alpha * problem->beta * operands->input[other] *
                                 operands->output[offset] * output_gradient / norm;
      }
    }
}
