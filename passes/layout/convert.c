// Inserts one conversion for each value and layout that a consumer requires, and converts graph
// outputs to row-major. Filters are packed likewise, at load if they are constant.
//
//   c = Conv2D(x, w)   nChw16c        p = PackFilter(w)       packed, at load
//   a = Softmax(c)     plain    ->    c = Conv2D(x, p)        nChw16c
//   b = Reshape(c)     plain          t = Convert(c)          plain
//                                     a = Softmax(t), b = Reshape(t)
#include "passes/passes.h"

typedef struct conversion_entry {
  weft_value *value;
  struct conversion_entry *next;
} conversion_entry;

// A user's pass can set any block size, but conversion kernels exist only for these.
static bool check_block_size(const weft_value *value, int block) {
  return block == 0 || block == 1 || block == 8 || block == 16 ||
         weft_node_fail(value->node, "cannot convert block size %d; expected 0, 1, 8 or 16", block);
}

// Returns `value` in `layout`, reusing or extending its list of `conversions`; nullptr on error.
static weft_value *get_or_add_conversion(weft_value *value, weft_layout layout,
                                         conversion_entry **conversions) {
  if (weft_layout_equal(value->layout, layout, &value->shape)) return value;
  for (const conversion_entry *entry = *conversions; entry; entry = entry->next)
    if (weft_layout_equal(entry->value->layout, layout, &value->shape)) return entry->value;
  if (!check_block_size(value, value->layout.block) || !check_block_size(value, layout.block))
    return nullptr;
  weft_value *source =
      layout.packing ? get_or_add_conversion(value, (weft_layout){}, conversions) : value;
  if (!source) return nullptr;
  weft_node *node = WEFT_BEGIN(value->node, layout.packing ? "PackFilter" : "Convert", source);
  weft_value *converted = weft_node_finish(node);
  converted->layout = layout;
  weft_collect_candidates(node);
  if (!weft_confirm_candidate(node, node->candidates[0])) return nullptr;
  weft_choose(node, node->candidates[0]);
  conversion_entry *entry = weft_allocate(node->graph, 1, sizeof *entry);
  *entry = (conversion_entry){converted, *conversions};
  *conversions = entry;
  return converted;
}

static void explain_conversion(const weft_value *converted, const char *requirement) {
  const weft_value *source = converted->node->inputs[0];
  weft_note(converted->node, "'%s' is %s, but %s as %s", weft_get_value_name(source),
            weft_get_layout_name(source->layout, &source->shape), requirement,
            weft_get_layout_name(converted->layout, &source->shape));
  if (converted->layout.packing && weft_has_role(source->node, WEFT_ROLE_CONVERT))
    explain_conversion(source, "filter packing reads it");
}

static bool run_convert_pass(weft_graph *graph) {
  conversion_entry **conversions =
      weft_allocate(graph, graph->value_count, sizeof(conversion_entry *));
  for (int i = 0, count = graph->node_count; i < count; i++) {
    weft_node *node = graph->nodes[i];
    for (int k = 0; k < node->input_count; k++) {
      weft_value *input = node->inputs[k];
      weft_layout required = node->choice->inputs[k];
      required.allows_pixel_stride = false;
      weft_value *converted = get_or_add_conversion(input, required, &conversions[input->id]);
      if (!converted) return false;
      if (converted == input) continue;
      weft_set_input(node, k, converted);
      if (!converted->node->is_constant)
        explain_conversion(
            converted, weft_format(graph, "'%s' (%s) reads it", node->name, node->choice->name));
    }
  }
  for (int i = 0; i < graph->output_count; i++) {
    weft_value *fetched = graph->outputs[i].value;
    weft_value *plain = get_or_add_conversion(fetched, (weft_layout){}, &conversions[fetched->id]);
    if (!plain) return false;
    if (plain != fetched) explain_conversion(plain, "the graph outputs it");
    graph->outputs[i].value = plain;
    fetched->fetches--;
    plain->fetches++;
  }
  return true;
}

const weft_pass convert_pass = {
    "convert", WEFT_STAGE_CHOSEN, WEFT_STAGE_CONVERTED, run_convert_pass,
    "inserts one conversion for each tensor and layout, and packs filters"};
