// Renders a plan as one HTML page: Graphviz's SVG, and the plan as JSON for the page's script.
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands/commands.h"

static const char page_template[] = {
#embed "plan.html" suffix(, 0)
};

static void add_block(json_t *blocks, const weft_node *node, const char *kind, size_t offset,
                      size_t bytes, weft_lifetime lifetime) {
  json_array_append_new(
      blocks, json_pack("{si ss sI sI si si}", "node", node->position, "kind", kind, "offset",
                        (json_int_t)offset, "bytes", (json_int_t)bytes, "first", lifetime.first,
                        "last", lifetime.last));
}

static json_t *describe_arena_blocks(weft_graph *graph) {
  json_t *blocks = json_array();
  const weft_lifetime *lifetimes = weft_compute_lifetimes(graph);
  for (int i = 0; graph->stage == WEFT_STAGE_PLACED && i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (node->step >= 0 && node->choice->scratch_bytes)
      add_block(blocks, node, "scratch", node->scratch_offset, node->choice->scratch_bytes,
                (weft_lifetime){node->step, node->step});
    for (int k = 0; k < node->output_count; k++) {
      const weft_value *value = node->outputs[k];
      if (value->alias_base || !weft_is_in_arena(value)) continue;
      add_block(blocks, node,
                value->is_workspace     ? "workspace"
                : value->layout.packing ? "packed"
                                        : "tensor",
                value->offset, weft_get_value_bytes(value), lifetimes[value->id]);
    }
  }
  return blocks;
}

static char *format_page_data(weft_graph *graph, const json_t *times) {
  json_t *plan = json_loads(weft_format_plan(graph, WEFT_PLAN_JSON), 0, nullptr),
         *names = json_array();
  json_object_del(plan, "constants");
  for (int i = 0; i < graph->node_count; i++)
    json_array_append_new(names, json_string(graph->nodes[i]->name));
  json_t *data = json_pack("{so ss? so so sO? si}", "plan", plan, "title", graph->name, "names",
                           names, "blocks", describe_arena_blocks(graph), "times", (json_t *)times,
                           "steps", graph->step_count);
  char *text = json_dumps(data, JSON_COMPACT | JSON_REAL_PRECISION(6));
  json_decref(data);
  return text;
}

char *render_html(weft_graph *graph, const json_t *times) {
  size_t size = 0;
  char *dot = render_dot(graph, times), *dot_output = run_filter_command("dot -Tsvg", dot, &size);
  char *data = format_page_data(graph, times), *text = nullptr;
  const char *svg = dot_output ? strstr(dot_output, "<svg") : nullptr;
  if (svg && data) {
    const char *placeholder = strstr(page_template, "<!-- plan -->");
    FILE *out = open_text_stream(&text);
    fprintf(out, "%.*s%s<script id=\"data\" type=\"application/json\">",
            (int)(placeholder - page_template), page_template, svg);
    // Escaping every < keeps a node name from closing the script element.
    for (const char *cursor = data; *cursor; cursor++)
      *cursor == '<' ? fputs("\\u003c", out) : fputc(*cursor, out);
    fprintf(out, "</script>%s", placeholder);
    fclose(out);
  } else {
    print_diagnostic("weft: --format html requires Graphviz's `dot` to draw the graph");
  }
  free(dot);
  free(dot_output);
  free(data);
  return text;
}
