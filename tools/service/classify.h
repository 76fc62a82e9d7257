// The service's inference code: takes samples as JSON, and returns their classes.
#pragma once

#include <jansson.h>
#include <weft.h>

typedef struct {
  weft_runtime *runtime;
  weft_model *model;
  weft_tensor sample;  // the model's input for a batch of one
} classifier;

// Loads `graph`, which must have one float32 input with a symbolic batch dimension, and the output
// "probabilities". Returns nullptr, or an error message. Call classifier_close in either case.
const char *classifier_open(classifier *self, const char *graph);
void classifier_close(classifier *self);

typedef struct {
  unsigned status;  // the HTTP status code
  json_t *body;     // owned by the receiver; nullptr if out of memory
} http_response;

// Returns a response whose body is {"error": reason}.
http_response create_error_response(unsigned status, const char *reason);
// Classifies the JSON list of samples in `text`, of `length` bytes. The response has a class and
// probabilities for each sample, or a 4xx or 5xx status. Thread-safe.
http_response classify_request(const classifier *self, const char *text, size_t length);
