// A session holds the inputs and outputs of one request, and the execution plan for their shapes.
#pragma once

#include "runtime/executor/input_bindings.h"
#include "runtime/executor/request.h"

struct weft_session {
  arena memory;
  weft_model *model;
  weft_mode mode;
  input_bindings bindings;
  request request;  // holds the reference to the execution plan
  bool has_results;
  byte_buffer *user_output_buffers;  // in the model's order; not owned
  byte_buffer output_storage, output_addresses, profile;
  weft_graph *printed_graph;  // owns the text from weft_session_plan
};

// Waits for any pending request, and acquires the execution plan for the current dimensions. Fails
// if the dimensions conflict or compilation fails.
bool session_update_plan(weft_session *self);
// Runs one request synchronously. With `is_timed`, records each step's time in the request.
bool session_run(weft_session *self, bool is_timed);
