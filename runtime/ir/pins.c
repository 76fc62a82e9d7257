// Matches and formats the kernel and layout names in graph files.
#include "runtime/ir/pins.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/ir/kernel.h"

bool candidate_matches_name(const weft_candidate *candidate, const char *name) {
  size_t length = strlen(name);
  return strncasecmp(candidate->name, name, length) == 0 &&
         (!candidate->name[length] || candidate->name[length] == ':');
}

const char *get_kernel_family(weft_graph *graph, const char *name) {
  return weft_format(graph, "%.*s", (int)strcspn(name, ":"), name);
}

// The variant that a library reports on confirmation is not selectable, so only the family is used.
const char *format_kernel_pin(const weft_node *node, const weft_candidate *candidate) {
  return candidate->kernel->confirm ? get_kernel_family(node->graph, candidate->name)
                                    : candidate->name;
}

bool layout_matches_name(weft_layout layout, const weft_shape *shape, const char *name) {
  // Packing may be decided only on confirmation, so "plain" and "packed" match each other.
  bool is_plain =
      layout.packing || (layout.block <= 1 && weft_layout_equal(layout, (weft_layout){}, shape));
  if (is_plain && (strcasecmp(name, "plain") == 0 || strcasecmp(name, "packed") == 0)) return true;
  if (strcasecmp(name, "blocked") == 0) return layout.block > 1;
  const char *layout_name = weft_get_layout_name(layout, shape);
  size_t length = strlen(layout_name);
  if (strncasecmp(layout_name, name, length) != 0) return false;
  return !name[length] ||
         (name[length] == '@' && strtol(name + length + 1, nullptr, 10) == layout.channel_axis);
}

static bool layouts_match_names(const char *const *names, const weft_layout *layouts,
                                weft_value *const *values, int count) {
  for (int i = 0; names && names[i]; i++)
    if (i == count || !layout_matches_name(layouts[i], &values[i]->shape, names[i])) return false;
  return true;
}

int score_pin_mismatch(const weft_node *node, const weft_pins *pins,
                       const weft_candidate *candidate) {
  int score = 0;
  if (candidate->kernel == &noop_kernel && candidate_matches_name(candidate, "none")) return 0;
  if (pins->kernel && !candidate_matches_name(candidate, pins->kernel)) {
    bool is_same_family =
        candidate_matches_name(candidate, get_kernel_family(node->graph, pins->kernel));
    score = is_same_family ? VARIANT_MISMATCH : PIN_MISMATCH;
  }
  if (!layouts_match_names(pins->layouts, candidate->outputs, node->outputs, node->output_count))
    score += PIN_MISMATCH;
  if (!layouts_match_names(pins->reads, candidate->inputs, node->inputs, node->input_count))
    score += PIN_MISMATCH;
  return score;
}

// Appends "@axis" to a layout name if the node's candidates use that name with two channel axes.
static const char *const *format_layout_pins(const weft_node *node, const weft_candidate *candidate,
                                             bool is_input) {
  int count = is_input ? node->input_count : node->output_count;
  const char **names = weft_allocate(node->graph, count + 1, sizeof *names);
  for (int i = 0; i < count; i++) {
    const weft_shape *shape = &(is_input ? node->inputs : node->outputs)[i]->shape;
    weft_layout layout = (is_input ? candidate->inputs : candidate->outputs)[i];
    const char *name = names[i] = weft_get_layout_name(layout, shape);
    for (int k = 0; layout.channel_axis && shape->rank > 3 && k < node->candidate_count; k++) {
      weft_layout other =
          (is_input ? node->candidates[k]->inputs : node->candidates[k]->outputs)[i];
      if (other.channel_axis != layout.channel_axis && layout_matches_name(other, shape, name))
        names[i] = weft_format(node->graph, "%s@%d", name, layout.channel_axis);
    }
  }
  return names;
}

weft_pins get_candidate_pins(const weft_node *node, const weft_candidate *candidate) {
  return (weft_pins){format_kernel_pin(node, candidate), format_layout_pins(node, candidate, false),
                     format_layout_pins(node, candidate, true)};
}

static const char *format_name_list(weft_graph *graph, const char *key, const char *const *names) {
  if (!names || !names[0]) return "";
  const char *text = names[0];
  for (int i = 1; names[i]; i++) text = weft_format(graph, "%s, %s", text, names[i]);
  return weft_format(graph, names[1] ? ", %s: [%s]" : ", %s: %s", key, text);
}

const char *format_pins(weft_graph *graph, const weft_pins *pins) {
  const char *text = weft_format(graph, "%s%s%s%s", pins->kernel ? ", kernel: " : "",
                                 pins->kernel ? pins->kernel : "",
                                 format_name_list(graph, "layout", pins->layouts),
                                 format_name_list(graph, "reads", pins->reads));
  return weft_format(graph, "{%s}", *text ? text + 2 : text);
}
