// The built-in passes.
#pragma once

#include "runtime/support/integer_math.h"
#include "runtime/support/tensor.h"
#include "runtime/weft_pass.h"

extern const weft_pass shapes_pass, gradients_pass, update_pass, fold_pass, prune_pass, fuse_pass,
    workspace_pass, recompute_pass, resume_pass, offer_pass, layout_pass, convert_pass,
    schedule_pass, place_pass, memory_pass;

// Adds notes that explain the node's selected kernel. `get_opposing_option` returns the
// command-line option that penalizes `alternative`, or nullptr.
void explain_selection(weft_node *node,
                       const char *(*get_opposing_option)(const weft_node *node,
                                                          const weft_candidate *alternative));
