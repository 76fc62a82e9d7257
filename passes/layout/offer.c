// Collects each node's candidate kernels, and excludes those that violate its pins.
//
//   c = Conv2D(x, w)                  c = Conv2D(x, w)   direct         nhwc -> nhwc   excluded
//       kernel: winograd        ->                       winograd:4x4   nhwc -> nhwc
#include <math.h>
#include <string.h>

#include "passes/passes.h"
#include "runtime/ir/pins.h"

// Kernel variants come from a search whose results can change, so in a dump they are soft
// constraints. In a dump for another release or machine, all pins are soft constraints.
static bool is_excluded(const weft_node *node, const weft_candidate *candidate) {
  const dump_header *dump = &node->graph->impl->dump;
  int max_mismatch = dump->stage >= WEFT_STAGE_CHOSEN ? VARIANT_MISMATCH : 0;
  return !dump->has_other_target && score_pin_mismatch(node, &node->pins, candidate) > max_mismatch;
}

static bool fail_unsatisfiable_pins(const weft_node *node) {
  const char *list = "";
  for (int k = 0; k < node->candidate_count; k++) {
    weft_pins pins = get_candidate_pins(node, node->candidates[k]);
    if (!node->pins.reads) pins.reads = nullptr;
    const char *text = format_pins(node->graph, &pins);
    if (isfinite(node->candidates[k]->cycles) && !strstr(list, text))
      list = weft_format(node->graph, "%s%s%s", list, *list ? ", " : "", text);
  }
  return weft_node_fail(node, "no kernel satisfies the pins %s; supported: %s",
                        format_pins(node->graph, &node->pins), list);
}

// Confirmation may complete a candidate's name, so it precedes the exact match.
static bool apply_pins(weft_node *node) {
  weft_pins family_pins = node->pins;
  if (family_pins.kernel) family_pins.kernel = get_kernel_family(node->graph, family_pins.kernel);
  bool has_usable_candidate = false;
  for (int k = 0; k < node->candidate_count; k++) {
    weft_candidate *candidate = node->candidates[k];
    if (!score_pin_mismatch(node, &family_pins, candidate) &&
        !weft_confirm_candidate(node, candidate))
      return false;
    candidate->is_excluded = is_excluded(node, candidate);
    has_usable_candidate |= !candidate->is_excluded && isfinite(candidate->cycles);
  }
  return has_usable_candidate || fail_unsatisfiable_pins(node);
}

static bool run_offer_pass(weft_graph *graph) {
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    weft_collect_candidates(node);
    if (!node->candidate_count) return weft_node_fail(node, "no kernel supports this node");
    if (is_pinned(node) && !apply_pins(node)) return false;
  }
  return true;
}

const weft_pass offer_pass = {"offer", WEFT_STAGE_EXPANDED, WEFT_STAGE_OFFERED, run_offer_pass,
                              "lists each node's candidates, with their layouts and costs"};
