// Explains each kernel selection by comparing it with the alternative that has the fewest cycles.
#include <math.h>

#include "passes/passes.h"
#include "runtime/formats/plan_printer.h"
#include "runtime/ir/pins.h"

// Returns the cycles of the conversions on the node's edges, with all other selections fixed.
static double sum_edge_cycles(const weft_node *node, const weft_candidate *candidate) {
  double cycles = 0;
  for (int i = 0; i < node->input_count; i++)
    cycles += weft_edge_cycles(node->inputs[i], node->inputs[i]->layout, candidate->inputs[i]);
  for (int k = 0; k < node->output_count; k++) {
    const weft_value *value = node->outputs[k];
    weft_layout output_layout = candidate->outputs[k];
    double max_cycles =
        value->fetches ? weft_edge_cycles(value, output_layout, (weft_layout){}) : 0;
    for (int r = 0; r < value->consumer_count; r++) {
      const weft_node *consumer = value->consumers[r];
      for (int i = 0; i < consumer->input_count; i++)
        if (consumer->inputs[i] == value)
          max_cycles =
              fmax(max_cycles, weft_edge_cycles(value, output_layout, consumer->choice->inputs[i]));
    }
    cycles += max_cycles;
  }
  return cycles;
}

static const weft_candidate *find_best_alternative(const weft_node *node) {
  const weft_candidate *best = nullptr;
  for (int k = 0; k < node->candidate_count; k++) {
    const weft_candidate *alternative = node->candidates[k];
    if (alternative != node->choice && !alternative->inputs[0].streamed &&
        !alternative->outputs[0].streamed && alternative->cycles < (best ? best->cycles : INFINITY))
      best = alternative;
  }
  return best;
}

static void explain_alternative(weft_node *node, const weft_candidate *alternative,
                                const char *option) {
  const char *name = weft_format(node->graph, "%s (%s)", alternative->name,
                                 format_candidate_layouts(node, alternative));
  double extra_us = weft_microseconds(alternative->cycles - node->choice->cycles);
  double extra_conversion_us =
      weft_microseconds(sum_edge_cycles(node, alternative) - sum_edge_cycles(node, node->choice));
  if (extra_us > 0)
    weft_note(node, "the selected kernel is the fastest; the next, %s, takes %.1f us more", name,
              extra_us);
  else if (extra_us == 0)
    weft_note(node, "%s would cost the same", name);
  else if (option)
    weft_note(node, "%s would take %.1f us less, but %s penalizes it", name, -extra_us, option);
  else if (isinf(extra_conversion_us))
    weft_note(node, "%s would take %.1f us less, but a workspace constrains the layout", name,
              -extra_us);
  else if (extra_conversion_us > 0)
    weft_note(node, "%s would take %.1f us less, but needs %.1f us more of conversions", name,
              -extra_us, extra_conversion_us);
  else
    weft_note(node, "%s would take %.1f us less here, but does not lower the total cost", name,
              -extra_us);
}

void explain_selection(weft_node *node,
                       const char *(*get_opposing_option)(const weft_node *node,
                                                          const weft_candidate *alternative)) {
  const weft_candidate *alternative = find_best_alternative(node);
  if (is_pinned(node)) {
    const char *pins = format_pins(node->graph, &node->pins);
    if (score_pin_mismatch(node, &node->pins, node->choice))
      weft_note(node, "planned as %s, which is unavailable on this target", pins);
    else
      weft_note(node, "pinned to %s", pins);
  }
  if (node->inputs[0]->layout.streamed)
    weft_note(node, "computed in the step of '%s'", node->inputs[0]->node->name);
  else if (weft_get_stream_consumer(node))
    weft_note(node,
              "streams into '%s', so the output is never stored and the cost covers the whole step",
              weft_get_stream_consumer(node)->name);
  else if (!alternative)
    weft_note(node, "no other kernel supports this node");
  else if (!alternative->is_excluded &&
           (!is_pinned(node) || !score_pin_mismatch(node, &node->pins, alternative)))
    explain_alternative(node, alternative, get_opposing_option(node, alternative));
}
