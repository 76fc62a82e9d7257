// Parses a request's samples, runs the model in a session per request, and formats the results.
#include "tools/service/classify.h"

#include <float.h>
#include <math.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <weft_inspect.h>

#define OUTPUT_NAME "probabilities"

enum { MAX_SAMPLES = 256 };

const char *classifier_open(classifier *self, const char *graph) {
  *self = (classifier){};
  if (weft_runtime_create(nullptr, &self->runtime) ||
      weft_model_load(self->runtime, graph, nullptr, &self->model))
    return weft_last_error();
  if (!weft_model_size_name(self->model, 0, 0) || weft_model_input_name(self->model, 1))
    return "the graph must have one input, with a symbolic batch dimension";
  // Preparing here detects missing weights, and keeps planning out of the first request's latency.
  weft_session *session = nullptr;
  weft_tensor output;
  bool failed = weft_session_create(self->model, &session) ||
                weft_session_input(session, weft_model_input_name(self->model, 0), &self->sample) ||
                weft_session_output(session, OUTPUT_NAME, &output) || weft_session_prepare(session);
  weft_session_destroy(session);
  if (failed) return weft_last_error();
  bool is_supported = self->sample.dtype == WEFT_FLOAT32 && output.dtype == WEFT_FLOAT32 &&
                      output.shape.rank == 2 && output.shape.dims[0] == 1;
  return is_supported ? nullptr
                      : "the graph must have a float32 input, and a float32 [batch, classes] "
                        "output '" OUTPUT_NAME "'";
}

void classifier_close(classifier *self) {
  weft_model_destroy(self->model);
  weft_runtime_destroy(self->runtime);
}

http_response create_error_response(unsigned status, const char *reason) {
  return (http_response){status, json_pack("{ss}", "error", reason)};
}

static bool parse_samples(const json_t *samples, size_t width, float *values) {
  for (size_t i = 0; i < json_array_size(samples); i++) {
    const json_t *sample = json_array_get(samples, i);
    if (json_array_size(sample) != width) return false;
    for (size_t k = 0; k < width; k++) {
      const json_t *number = json_array_get(sample, k);
      if (!json_is_number(number) || fabs(json_number_value(number)) > FLT_MAX) return false;
      *values++ = (float)json_number_value(number);
    }
  }
  return true;
}

static http_response format_results(const weft_tensor *output) {
  json_t *results = json_array();
  int64_t class_count = output->shape.dims[1];
  bool is_finite = true;
  for (int64_t i = 0; i < output->shape.dims[0]; i++) {
    const float *row = (const float *)output->data + i * class_count;
    json_t *probabilities = json_array();
    json_int_t best = 0;
    for (int64_t k = 0; k < class_count; k++) {
      if (row[k] > row[best]) best = k;
      is_finite &= isfinite(row[k]) != 0;
      json_array_append_new(probabilities, json_real(row[k]));
    }
    json_array_append_new(results, json_pack("{sI so}", "class", best, OUTPUT_NAME, probabilities));
  }
  if (is_finite) return (http_response){MHD_HTTP_OK, results};
  json_decref(results);
  return create_error_response(MHD_HTTP_UNPROCESSABLE_CONTENT,
                               "the output is not finite; the input values are too large");
}

// Sessions share the weights and plans, so each request can have its own.
static http_response run_model(const classifier *self, const weft_tensor *input) {
  weft_session *session = nullptr;
  weft_tensor output;
  bool failed = weft_session_create(self->model, &session) ||
                weft_session_set_input(session, input) || weft_session_run(session) ||
                weft_session_output(session, OUTPUT_NAME, &output);
  http_response response =
      failed ? create_error_response(MHD_HTTP_INTERNAL_SERVER_ERROR, weft_last_error())
             : format_results(&output);
  weft_session_destroy(session);
  return response;
}

static http_response classify_samples(const classifier *self, const json_t *samples) {
  size_t count = json_array_size(samples), width = weft_shape_count(&self->sample.shape);
  if (count > MAX_SAMPLES)
    return create_error_response(MHD_HTTP_CONTENT_TOO_LARGE, "the request has too many samples");
  float *values = malloc(count * width * sizeof *values + 1);
  if (!values) return (http_response){};
  weft_tensor input = self->sample;
  input.shape.dims[0] = (int64_t)count;
  input.data = values;
  char message[96];
  snprintf(message, sizeof message, "expected a list of samples, each a list of %zu floats", width);
  http_response response = count && parse_samples(samples, width, values)
                               ? run_model(self, &input)
                               : create_error_response(MHD_HTTP_BAD_REQUEST, message);
  free(values);
  return response;
}

http_response classify_request(const classifier *self, const char *text, size_t length) {
  json_t *samples = json_loadb(text ? text : "", length, JSON_DECODE_ANY, nullptr);
  if (!samples) return create_error_response(MHD_HTTP_BAD_REQUEST, "the body is not JSON");
  http_response response = classify_samples(self, samples);
  json_decref(samples);
  return response;
}
