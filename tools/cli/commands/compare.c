// weft compare: times several pipelines, and reports their conversions and arena sizes.
#include <stdlib.h>
#include <string.h>
#include <wordexp.h>

#include "tools/cli/commands/commands.h"
#include "tools/cli/flags.h"

typedef struct {
  variant variant;
  wordexp_t arguments;
  int conversion_count;
  size_t converted_bytes;
  weft_memory memory;
} pipeline;

static bool count_conversions(void *context, weft_graph *graph) {
  pipeline *self = context;
  self->conversion_count = 0;
  self->converted_bytes = 0;
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (node->is_constant || !weft_has_role(node, WEFT_ROLE_CONVERT)) continue;
    self->conversion_count++;
    self->converted_bytes += weft_get_value_bytes(node->outputs[0]);
  }
  return true;
}

// `text` is the argument of --vs: extra options, and optionally another graph.
static bool pipeline_open(pipeline *self, const char *text, const job *baseline_job) {
  cli_options *variant_options = &self->variant.options;
  flags_copy(variant_options, baseline_job->options);
  variant_options->external = nullptr;
  variant_options->model.own_pass_count = 0;
  self->arguments.we_offs = 1;
  if (wordexp(text, &self->arguments, WRDE_DOOFFS | WRDE_NOCMD) != 0) {
    self->arguments = (wordexp_t){};
    return print_diagnostic("weft: cannot split --vs '%s' into arguments", text);
  }
  self->arguments.we_wordv[0] = "--vs";
  bool ok = flags_parse("--vs", ALTERNATIVE, true, (int)self->arguments.we_wordc + 1,
                        self->arguments.we_wordv, variant_options);
  self->arguments.we_wordv[0] = nullptr;
  return ok &&
         (!variant_options->show_help ||
          print_diagnostic("weft: --help is not allowed within --vs")) &&
         external_passes_open(variant_options) && variant_open(&self->variant, baseline_job);
}

static void pipeline_close(pipeline *self) {
  variant_close(&self->variant);
  external_passes_close(&self->variant.options);
  flags_release(&self->variant.options);
  if (self->arguments.we_wordv) wordfree(&self->arguments);
}

static void print_comparison(const cli_options *options, const pipeline *pipelines,
                             const timing_result *results) {
  json_t *list = json_array();
  if (!options->json)
    printf("%10s  %6s  %-14s  %11s  %12s  %8s  %s\n", "median ms", "ratio", "10th to 90th",
           "conversions", "converted MB", "arena MB", "pipeline");
  for (size_t i = 0; i <= options->alternatives.count; i++) {
    const char *name = i ? options->alternatives.items[i - 1] : options->graph;
    const timing_result *result = &results[i];
    const pipeline *entry = &pipelines[i];
    json_array_append_new(
        list, json_pack("{ss sf sf sf sf si sI sI}", "pipeline", name, "median_ms",
                        result->median_ms, "ratio", result->ratio, "ratio_p10", result->ratio_p10,
                        "ratio_p90", result->ratio_p90, "conversions", entry->conversion_count,
                        "converted_bytes", (json_int_t)entry->converted_bytes, "arena_bytes",
                        (json_int_t)entry->memory.arena_bytes));
    if (options->json) continue;
    char ratio_range[64] = "";
    if (i)
      snprintf(ratio_range, sizeof ratio_range, "%.3f to %.3f", result->ratio_p10,
               result->ratio_p90);
    printf("%10.3f  %6.3f  %-14s  %11d  %12.2f  %8.2f  %s%s\n", result->median_ms, result->ratio,
           ratio_range, entry->conversion_count, (double)entry->converted_bytes / 1e6,
           (double)entry->memory.arena_bytes / 1e6, name,
           i && result->ratio_p10 <= 1 && result->ratio_p90 >= 1 ? "  (no clear difference)" : "");
  }
  if (options->json && json_dumpf(list, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(6)) == 0)
    putchar('\n');
  json_decref(list);
}

bool command_compare(job *self, const cli_options *options) {
  int count = (int)options->alternatives.count + 1;
  pipeline *pipelines = allocate_or_exit(count, sizeof *pipelines);
  weft_session **sessions = allocate_or_exit(count, sizeof(weft_session *));
  timing_result *results = allocate_or_exit(count, sizeof *results);
  baseline base;
  bool ok = baseline_open(&base, self, options);
  for (int i = 0; ok && i < count; i++) {
    ok = i == 0 || pipeline_open(&pipelines[i], options->alternatives.items[i - 1], self);
    sessions[i] = i ? pipelines[i].variant.job.session : self->session;
    ok = ok && check_status(weft_session_observe(sessions[i], count_conversions, &pipelines[i])) &&
         check_status(weft_session_memory(sessions[i], &pipelines[i].memory));
  }
  ok = ok && time_interleaved(sessions, count, options->seconds, results);
  if (ok) print_comparison(options, pipelines, results);
  for (int i = 1; i < count; i++) pipeline_close(&pipelines[i]);
  baseline_close(&base, options);
  free(pipelines);
  free(sessions);
  free(results);
  return ok;
}
