// Turns an ONNX model into a graph file and its weights, all in memory.
#pragma once

#include "weft_inspect.h"

typedef struct {
  weft_bytes model;
  const char *path;  // names the model in messages; external data may lie beside its link target
  const char *directory;     // external data locations are relative to it; nullptr rejects any
  const char *weights_name;  // for the graph's `weights`; nullptr leaves that out
  const char *const *dims;   // each "NAME=N" turns a named size into a number
  size_t dim_count;
  weft_pixels pixels;  // for the graph to say of each input that has four axes
} import_request;

enum { IMPORT_ERROR_BYTES = 2048, MOST_FIXED_DIMS = 64 };

typedef struct {
  weft_bytes graph, weights;           // YAML and safetensors
  bool has_free_sizes;                 // named ones, other than the batch
  bool dim_is_fixed[MOST_FIXED_DIMS];  // which of `dims` named a size; later ones are not read
  char **external_paths;               // the resolved paths of the external data files, used or not
  size_t external_path_count;
  char error[IMPORT_ERROR_BYTES];
} import_result;

// It never prints or exits, and after a failure it holds no memory.
bool import_onnx(const import_request *request, import_result *out_result);
void import_release(import_result *result);
