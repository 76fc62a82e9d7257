// Renders a graph in Graphviz's DOT language. Weights and other constant nodes are omitted.
#include <math.h>
#include <string.h>

#include "tools/cli/commands/commands.h"

// A layout uses the first entry whose suffix its name has. The palette is color-blind safe.
static const struct {
  const char *suffix, *color;
} layout_colors[] = {{"hwc", "#0072b2"}, {"hw", "#009e73"},       {"8c", "#cc79a7"},
                     {"16c", "#7b3294"}, {"streamed", "#000000"}, {"packed", "#a6761d"},
                     {"", "#8a8a8a"}};
enum { COLOR_COUNT = sizeof layout_colors / sizeof *layout_colors, LARGE_GRAPH_NODES = 200 };
#define HIGHLIGHT_COLOR "#d01c1c"

static int find_layout_color(const char *layout) {
  int color_index = 0;
  for (size_t length = strlen(layout);; color_index++) {
    size_t suffix_length = strlen(layout_colors[color_index].suffix);
    if (length >= suffix_length &&
        strcmp(layout + length - suffix_length, layout_colors[color_index].suffix) == 0)
      return color_index;
  }
}

// Graphviz interprets backslash escapes and HTML entities inside quoted strings.
static void print_escaped(FILE *out, const char *text) {
  enum { MAX_LABEL_BYTES = 64 };
  for (int i = 0; text[i]; i++) {
    unsigned char byte = text[i];
    if (i >= MAX_LABEL_BYTES && (byte & 0xC0) != 0x80) {
      fputs("...", out);
      return;
    }
    if (byte == '"' || byte == '\\') fputc('\\', out);
    fputc(byte < ' ' ? ' ' : byte, out);
    if (byte == '&') fputs("amp;", out);
  }
}

static bool is_drawn(const weft_node *node) {
  return node->op ? !node->is_constant : node->kind == WEFT_INPUT;
}

double get_node_microseconds(const weft_node *node, const json_t *times) {
  if (times) return json_number_value(json_object_get(times, node->name)) * 1e6;
  return node->choice ? weft_microseconds(node->choice->cycles) : 0;
}

static void print_node(FILE *out, const weft_node *node, double time, double max_time) {
  const weft_shape *shape = &node->outputs[0]->shape;
  bool is_view = node->choice && node->choice->is_view;
  fprintf(out, "  n%d [id=n%d, label=\"", node->position, node->position);
  print_escaped(out, node->name);
  fprintf(out, "\\n%s  ", weft_get_op_label(node));
  for (int axis = 0; axis < shape->rank; axis++)
    fprintf(out, "%s%lld", axis ? "×" : "", (long long)shape->dims[axis]);
  if (node->op && node->choice && !is_view)
    fprintf(out, "\\n%s  %.*f µs", node->choice->name, time < 10, time);
  // The square root keeps nodes with intermediate times from all appearing white.
  fprintf(out, "\", fillcolor=\"0.09 %.2f 1\"", max_time > 0 ? 0.8 * sqrt(time / max_time) : 0);
  if (!node->op) fputs(", shape=ellipse", out);
  if (is_view) fputs(", color=\"#bbbbbb\", fontcolor=\"#666666\"", out);
  if (weft_has_role(node, WEFT_ROLE_CONVERT))
    fputs(", class=conversion, shape=octagon, style=filled, penwidth=2, color=\"" HIGHLIGHT_COLOR
          "\"",
          out);
  fputs("];\n", out);
}

typedef struct {
  const char *layouts[COLOR_COUNT];
  bool has_workspace, omits_saved_tensors;
} legend;

// Omits the edges from the learning rate, which every update consumes and which would obscure the
// others. A large training graph also omits the tensors saved for the backward pass, for the same
// reason and because Graphviz takes minutes to route them.
static bool should_draw_edge(const weft_value *value, const weft_node *consumer, bool is_large,
                             legend *legend_state) {
  const weft_node *producer = value->node;
  if (!is_drawn(producer) || weft_has_role(producer, WEFT_ROLE_UPDATE)) return false;
  bool is_omitted = is_large && consumer->is_backward && !producer->is_backward &&
                    !value->is_workspace && !value->layout.packing && value->consumer_count > 1;
  legend_state->omits_saved_tensors |= is_omitted;
  return !is_omitted;
}

static void print_edge(FILE *out, const weft_value *value, char target_prefix, int target_index,
                       legend *legend_state) {
  const char *layout = weft_get_layout_name(value->layout, &value->shape);
  int color_index = find_layout_color(layout);
  fprintf(out, "  n%d -> %c%d [", value->node->position, target_prefix, target_index);
  if (value->is_workspace)
    fputs("class=workspace, style=dashed, color=\"" HIGHLIGHT_COLOR "\"", out);
  else
    fprintf(out, "color=\"%s\"%s", layout_colors[color_index].color,
            value->layout.streamed ? ", penwidth=4" : "");
  fprintf(out, ", tooltip=\"%s, %.2f MB\"];\n", layout, (double)weft_get_value_bytes(value) / 1e6);
  legend_state->has_workspace |= value->is_workspace;
  if (!value->is_workspace) legend_state->layouts[color_index] = layout;
}

static void print_legend(FILE *out, const legend *legend_state) {
  fputs("  label=<edges:", out);
  for (int color_index = 0; color_index < COLOR_COUNT; color_index++)
    if (legend_state->layouts[color_index])
      fprintf(out, "  <font color=\"%s\"><b>━ %s</b></font>", layout_colors[color_index].color,
              legend_state->layouts[color_index]);
  if (legend_state->has_workspace)
    fputs("  <font color=\"" HIGHLIGHT_COLOR "\"><b>┅ workspace</b></font>", out);
  if (legend_state->omits_saved_tensors)
    fputs("  (not drawn: tensors saved for the backward pass)", out);
  fputs(">;\n", out);
}

char *render_dot(weft_graph *graph, const json_t *times) {
  char *text = nullptr;
  FILE *out = open_text_stream(&text);
  double max_time = 0;
  legend legend_state = {};
  int drawn_count = 0;
  for (int i = 0; i < graph->node_count; i++) drawn_count += is_drawn(graph->nodes[i]);
  for (int i = 0; i < graph->node_count; i++)
    if (is_drawn(graph->nodes[i]))
      max_time = fmax(max_time, get_node_microseconds(graph->nodes[i], times));
  // The limits bound Graphviz's searches.
  fputs(
      "digraph plan {\n"
      "  graph [fontname=Helvetica, fontsize=11, labelloc=t, ranksep=0.25, nodesep=0.2, nslimit=5, "
      "mclimit=0.5];\n"
      "  node [fontname=Helvetica, fontsize=10, shape=box, style=\"rounded,filled\", height=0.3, "
      "color=\"#555555\"];\n"
      "  edge [penwidth=1.5, arrowsize=0.6];\n",
      out);
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (!is_drawn(node)) continue;
    print_node(out, node, get_node_microseconds(node, times), max_time);
    for (int k = 0; k < node->input_count; k++)
      if (should_draw_edge(node->inputs[k], node, drawn_count > LARGE_GRAPH_NODES, &legend_state))
        print_edge(out, node->inputs[k], 'n', i, &legend_state);
  }
  for (int i = 0; i < graph->output_count && graph->outputs[i].name; i++) {
    fprintf(out, "  o%d [shape=ellipse, style=bold, label=\"", i);
    print_escaped(out, graph->outputs[i].name);
    fputs("\"];\n", out);
    if (is_drawn(graph->outputs[i].value->node))
      print_edge(out, graph->outputs[i].value, 'o', i, &legend_state);
  }
  print_legend(out, &legend_state);
  fputs("}\n", out);
  fclose(out);
  return text;
}
