// Loads and plans a graph for the fuzz targets.
#include <stdio.h>
#include <stdlib.h>

#include "runtime/weft_inspect.h"
#include "runtime/weft_train.h"
#include "tests/fuzz/fuzz.h"

void load_and_plan(weft_model_options options) {
  static weft_runtime *runtime;
  if (!runtime && weft_runtime_create(&(weft_runtime_options){.threads = 2}, &runtime)) abort();
  options.train = &(weft_train_options){.only_if_possible = true};
  options.layout = (weft_layout_strategy)(options.graph_bytes.size % 3);
  weft_model *model = nullptr;
  weft_session *session = nullptr;
  const char *plan = nullptr;
  // The directory can't exist, so a relative weights path never resolves to a file.
  weft_status status = weft_model_load(runtime, "/dev/null/graph.yaml", &options, &model);
  if (status == WEFT_OK) status = weft_session_create(model, &session);
  if (status == WEFT_OK) status = weft_session_plan(session, WEFT_PLAN_JSON, &plan);
  if (status == WEFT_INTERNAL) {
    fprintf(stderr, "%s\n", weft_last_error());
    abort();
  }
  weft_session_destroy(session);
  weft_model_destroy(model);
}
