// Fuzzes the ONNX importer, and plans the imported graph.
#include "tests/fuzz/fuzz.h"
#include "tools/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  import_result result;
  if (!import_onnx(&(import_request){.model = {data, size}, .path = "model.onnx"}, &result))
    return 0;
  load_and_plan((weft_model_options){.graph_bytes = result.graph, .weights_bytes = result.weights});
  import_release(&result);
  return 0;
}
