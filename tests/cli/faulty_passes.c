// A plugin whose pass satisfies the verifier but changes the results. -DFAULT selects the fault.
#include <string.h>

#include "weft_pass.h"

#ifndef FAULT
#define FAULT 0
#endif

static bool inject_fault(weft_graph *graph) {
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (FAULT == 0 && strcmp(node->name, "conv2") == 0) node->fused.activation = nullptr;
    // This fault disappears in a dump, whose kernels are derived again on loading.
    if (FAULT == 1 && strcmp(node->name, "pool") == 0)
      node->choice->inputs[0] = (weft_layout){3, 8};
    if (FAULT == 2 && strcmp(node->name, "relu1/ReluGrad") == 0) weft_bypass(node, node->inputs[0]);
  }
  return true;
}

#define STAGE (FAULT == 1 ? WEFT_STAGE_CHOSEN : FAULT ? WEFT_STAGE_DERIVED : WEFT_STAGE_EXPANDED)
WEFT_PLUGIN({"wrong", STAGE, STAGE, inject_fault});
