// Formats a plan as a text table, optionally with the notes and candidates of each node.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/formats/plan_printer.h"

static const char *format_distinct_layouts(weft_graph *graph, weft_value *const *values,
                                           const weft_layout *layouts, int count) {
  const char *text = "";
  for (int i = 0; i < count; i++) {
    const char *name = weft_get_layout_name(layouts[i], &values[i]->shape);
    if (!values[i]->node->is_constant && !strstr(text, name))
      text = weft_format(graph, "%s%s%s", text, *text ? "," : "", name);
  }
  return text;
}

const char *format_candidate_layouts(const weft_node *node, const weft_candidate *choice) {
  weft_graph *graph = node->graph;
  return weft_format(
      graph, "%s -> %s",
      format_distinct_layouts(graph, node->inputs, choice->inputs, node->input_count),
      format_distinct_layouts(graph, node->outputs, choice->outputs, node->output_count));
}

static const char *format_annotations(const weft_node *node) {
  const weft_value *workspace = node->workspace, *alias_base = node->outputs[0]->alias_base;
  const char *text = node->choice && node->choice->is_reference ? "slow reference kernel; " : "";
  if (workspace && workspace->node == node)
    text = weft_format(node->graph, "%swrites a workspace; ", text);
  else if (workspace)
    text = weft_format(node->graph, "%sworkspace from %s; ", text, workspace->node->name);
  if (node->pool) text = weft_format(node->graph, "%son pool %d; ", text, node->pool);
  if (alias_base)
    text = weft_format(node->graph, "%saliases %s;  ", text, weft_get_value_name(alias_base));
  return weft_format(node->graph, "%.*s", (int)max64((int64_t)strlen(text) - 2, 0), text);
}

enum { COLUMN_COUNT = 8 };

typedef struct {
  const char *cells[COLUMN_COUNT];
} table_row;

static table_row build_row(const weft_node *node) {
  weft_graph *graph = node->graph;
  const weft_candidate *choice = node->choice;
  return (table_row){{node->step < 0 ? "" : weft_format(graph, "%d", node->step), node->name,
                      weft_get_op_label(node), choice ? choice->name : "",
                      choice ? format_node_layouts(node) : "",
                      weft_format(graph, "%s", format_shape(&node->outputs[0]->shape).text),
                      choice ? weft_format(graph, "%.1f", weft_microseconds(choice->cycles)) : "",
                      format_annotations(node)}};
}

static void print_rows(FILE *out, const table_row *rows, int count) {
  // A cell wider than MAX_COLUMN_WIDTH shifts the rest of its row, and does not widen the column.
  enum { MAX_COLUMN_WIDTH = 44 };
  int widths[COLUMN_COUNT] = {};
  for (int row = 0; row < count; row++)
    for (int column = 0; column < COLUMN_COUNT; column++)
      widths[column] = (int)max64(
          widths[column], min64((int64_t)strlen(rows[row].cells[column]), MAX_COLUMN_WIDTH));
  for (int row = 0; row < count; row++) {
    int last = COLUMN_COUNT - 1;
    while (!rows[row].cells[last][0]) last--;
    for (int column = 0; column < last; column++)
      fprintf(out, "%-*s  ", widths[column], rows[row].cells[column]);
    fprintf(out, "%s\n", rows[row].cells[last]);
  }
}

static void print_table(FILE *out, weft_graph *graph) {
  static const char *const strategies[] = {"auto", "plain", "blocked"};
  table_row *rows = weft_allocate(graph, graph->node_count + 1, sizeof *rows);
  rows[0] = (table_row){{"step", "node", "op", "kernel", "layouts", "shape", "est. us", ""}};
  int count = 1, conversion_count = 0, constant_count = 0;
  double cycles = 0;
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    const weft_value *value = node->outputs[0];
    if (node->kind == WEFT_INPUT) {
      fprintf(out, "input %s: %s %s\n", node->name, weft_dtype_name(value->dtype),
              format_shape(&value->shape).text);
    }
    constant_count += node->op && node->is_constant;
    if (!node->op || node->is_constant) continue;
    rows[count++] = build_row(node);
    conversion_count += node->op->role == WEFT_ROLE_CONVERT;
    cycles += node->choice ? node->choice->cycles : 0;
  }
  print_rows(out, rows, count);
  if (graph->stage < WEFT_STAGE_PLACED) {
    fprintf(out, "%d nodes at the stage %s; %d more run once, at load\n", count - 1,
            weft_get_stage_name(graph->stage), constant_count);
    return;
  }
  const char *search = weft_format(graph, "%s (%s search)", strategies[graph->strategy],
                                   graph->layouts_are_optimal ? "exact" : "heuristic");
  fprintf(out,
          "%d steps, %d of them conversions; %d more nodes run once, at load\n"
          "layout %s; %s, %d thread%s; arena %.2f MB; estimated %.3f ms\n",
          graph->step_count, conversion_count, constant_count,
          graph->impl->selection_origin ? graph->impl->selection_origin : search,
          get_isa_name(graph->machine->isa), graph->machine->threads,
          graph->machine->threads > 1 ? "s" : "", (double)graph->arena_bytes / 1e6,
          weft_microseconds(cycles) / 1e3);
}

static void print_reasons(FILE *out, const weft_node *node) {
  fprintf(out, "\n%s: %s\n", node->name, weft_get_op_label(node));
  for (int i = 0; i < node->note_count; i++) fprintf(out, "  - %s\n", node->notes[i]);
  for (int k = 0; node->candidate_count > 1 && k < node->candidate_count; k++) {
    const weft_candidate *candidate = node->candidates[k];
    // The cost of a candidate with a streamed input is included in a candidate of its producer.
    if (isinf(candidate->cycles) || (candidate->inputs[0].streamed && candidate != node->choice))
      continue;
    fprintf(out, "  %c %10.1f us  %-24s %s%s\n", candidate == node->choice ? '*' : ' ',
            weft_microseconds(candidate->cycles), candidate->name,
            format_candidate_layouts(node, candidate),
            candidate->is_excluded ? "  (excluded by pins)" : "");
  }
}

typedef struct {
  FILE *stream;
  char *text;
  size_t size;
} text_buffer;

static void release_text_buffer(void *object) {
  text_buffer *self = object;
  if (self->stream) fclose(self->stream);
  free(self->text);
}

const char *format_graph_plan(weft_graph *graph, weft_plan_format format, const char *placement) {
  if (format == WEFT_PLAN_JSON) return format_plan_json(graph, placement);
  text_buffer *self = ARENA_NEW(graph_get_arena(graph), text_buffer);
  arena_defer(graph_get_arena(graph), release_text_buffer, self);
  FILE *out = self->stream = open_memstream(&self->text, &self->size);
  const dump_header *dump = &graph->impl->dump;
  if (out) {
    print_table(out, graph);
    if (placement) fprintf(out, "%s\n", placement);
    if (dump->stage >= WEFT_STAGE_CHOSEN && dump->has_other_target && dump->made_for)
      fprintf(out, "kernels were selected for %s, and are kept where supported\n", dump->made_for);
    for (int i = 0; format == WEFT_PLAN_REASONS && i < graph->node_count; i++)
      if (graph->nodes[i]->op && !graph->nodes[i]->is_constant) print_reasons(out, graph->nodes[i]);
  }
  if (out && fflush(out) == 0 && !ferror(out)) return self->text;
  (void)fail_no_memory();
  throw_error();
}

const char *weft_format_plan(weft_graph *graph, weft_plan_format format) {
  return format_graph_plan(graph, format, nullptr);
}
