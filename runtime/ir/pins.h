// Pins are a graph file's constraints on a node's kernel and layouts. These functions match
// candidates against pins, and derive pins from a candidate. The graph owns the returned strings.
#pragma once

#include "runtime/ir/graph.h"

// Returns whether `name` is the candidate's full name or its family name, ignoring case.
bool candidate_matches_name(const weft_candidate *candidate, const char *name);
// Returns the part of `name` before any colon.
const char *get_kernel_family(weft_graph *graph, const char *name);
// Returns the `kernel` pin that selects `candidate`.
const char *format_kernel_pin(const weft_node *node, const weft_candidate *candidate);
// Returns whether the layout pin `name`, such as "nhwc", "blocked" or "nhwc@1", matches `layout`.
bool layout_matches_name(weft_layout layout, const weft_shape *shape, const char *name);

static inline bool is_pinned(const weft_node *node) {
  return node->pins.kernel || node->pins.layouts || node->pins.reads;
}

// The score of a `kernel` pin that matches only the family, and of any other violated pin.
enum { VARIANT_MISMATCH = 1, PIN_MISMATCH = 2 };
// Returns the total score of the `pins` that `candidate` violates; 0 if it satisfies all of them.
int score_pin_mismatch(const weft_node *node, const weft_pins *pins,
                       const weft_candidate *candidate);
// Returns the pins that select `candidate`.
weft_pins get_candidate_pins(const weft_node *node, const weft_candidate *candidate);
// Formats `pins` as YAML, such as "{kernel: direct, layout: nhwc}".
const char *format_pins(weft_graph *graph, const weft_pins *pins);
