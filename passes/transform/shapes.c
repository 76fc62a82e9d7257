// Infers the type and shape of every value. Also constant-folds small integer tensors, and lowers
// ops that have no kernel to simpler ops.
//
//   s = Shape(x)                      r = Reshape(y, [2, 8])    [2, 8]
//   r = Reshape(y, s)           ->    t = AddV2(a, b)           [2, 8]
//   u = AddN(a, b, r)                 u = AddV2(t, r)           [2, 8]
#include "passes/passes.h"

static bool run_shapes_pass(weft_graph *graph) {
  for (int i = 0, original_count = graph->node_count; i < original_count; i++)
    if (!weft_node_infer(graph->nodes[i])) return false;
  return true;
}

const weft_pass shapes_pass = {"shapes", WEFT_STAGE_WRITTEN, WEFT_STAGE_SHAPED, run_shapes_pass,
                               "infers types and shapes, and lowers compound ops"};
