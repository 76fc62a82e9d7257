// Fuzzes the graph reader and the planner.
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size) load_and_plan((weft_model_options){.graph_bytes = {data, size}});
  return 0;
}
