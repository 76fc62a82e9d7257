// Dead code elimination: removes the nodes that no output depends on, such as bypassed ones.
//
//   a = Relu(x)
//   b = Neg(x)                  ->    b = Neg(x)
//   outputs: [b]
#include "passes/passes.h"

static bool run_prune_pass(weft_graph *graph) {
  weft_prune_nodes(graph);
  return true;
}

const weft_pass prune_pass = {"prune", WEFT_STAGE_WRITTEN, WEFT_STAGE_WRITTEN, run_prune_pass,
                              "removes the nodes that no output depends on"};
