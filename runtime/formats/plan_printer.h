// Formats a plan as text or JSON. Returned strings belong to the graph's arena. The functions throw
// an error if memory runs out.
#pragma once

#include "runtime/ir/graph.h"

// Returns the distinct layouts of the non-constant inputs and outputs of `node` under `candidate`,
// such as "nchw -> nhwc".
const char *format_candidate_layouts(const weft_node *node, const weft_candidate *candidate);
// Calls format_candidate_layouts for node->choice, which must not be nullptr.
static inline const char *format_node_layouts(const weft_node *node) {
  return format_candidate_layouts(node, node->choice);
}
// Returns the plan of `graph` in `format`. `placement` describes the thread pools that run the
// plan, and may be nullptr.
const char *format_graph_plan(weft_graph *graph, weft_plan_format format, const char *placement);
// Implements format_graph_plan for WEFT_PLAN_JSON.
const char *format_plan_json(weft_graph *graph, const char *placement);
