// Generates random graphs of all ops, with enough network structure to exercise the passes.
#pragma once

#include "tests/support/test_case.h"

// Returns the graph for `seed`, which the caller frees with test_case_destroy. Sets
// *out_is_trainable if the graph has variables and so suits test_case_check_step.
test_case *random_graph(uint64_t seed, bool *out_is_trainable);
