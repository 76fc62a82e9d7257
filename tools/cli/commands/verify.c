// weft verify: compares the results after each pass with those of an unoptimized run. The graph
// "after a pass" is planned with the pass list up to that pass, and completed by only the required
// passes. This runs the pass's actual output instead of a dump of it.
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands/tensor_compare.h"

// Each of the two runs may differ from the exact result by 1e-4.
constexpr double DEFAULT_TOLERANCE = 2e-4;
constexpr double DEFAULT_GRADIENT_TOLERANCE = 5e-2;
enum { MAX_PASSES = 64 };

typedef struct {
  const weft_pass *passes[MAX_PASSES];
  weft_stage stages[MAX_PASSES];
  int count;
} pass_list;

static bool record_pass(void *context, weft_graph *graph) {
  pass_list *list = context;
  if (!graph->pass) return true;
  list->passes[list->count] = graph->pass;
  list->stages[list->count++] = graph->stage;
  return list->count < MAX_PASSES;
}

static bool is_external_pass(const cli_options *options, const weft_pass *pass) {
  for (size_t i = 0; i < options->model.own_pass_count; i++)
    if (options->model.own_passes[i] == pass) return true;
  return false;
}

// Whether `pass` is required, and is therefore also part of the unoptimized run.
static bool is_required_pass(const cli_options *options, const weft_pass *pass) {
  return !is_external_pass(options, pass) &&
         (strcmp(pass->name, "resume") == 0 ||
          (pass->result_stage > pass->required_stage && pass->result_stage != WEFT_STAGE_CHOSEN));
}

// Runs the graph after the first `count` passes. Compares the tensors with `expected` if
// `out_result` is not nullptr, and otherwise records them in `expected`.
static bool run_pass_prefix(const job *baseline_job, const pass_list *list, int count,
                            tensor_recording *expected, comparison_result *out_result) {
  const weft_pass *external_passes[MAX_PASSES];
  variant prefix_variant = {.options = *baseline_job->options};
  weft_model_options *model = &prefix_variant.options.model;
  char *names = nullptr;
  FILE *stream = open_text_stream(&names);
  fputs("none", stream);
  model->own_pass_count = 0;
  for (int i = 0; i < count; i++) {
    fprintf(stream, ",%s", list->passes[i]->name);
    model->own_passes = external_passes;
    if (is_external_pass(baseline_job->options, list->passes[i]) &&
        !is_external_pass(&prefix_variant.options, list->passes[i]))
      external_passes[model->own_pass_count++] = list->passes[i];
  }
  fclose(stream);
  model->passes = names;
  model->forbid_reference = false;
  if (count == 0 || list->stages[count - 1] < WEFT_STAGE_CHOSEN) {
    model->layout = WEFT_LAYOUT_PLAIN;
    model->prefer_kernel = "direct";
  }
  bool ok = variant_open(&prefix_variant, baseline_job) &&
            (out_result ? recording_compare(expected, prefix_variant.job.session, out_result)
                        : recording_capture(expected, prefix_variant.job.session));
  variant_close(&prefix_variant);
  free(names);
  return ok;
}

static bool check_pass(const job *baseline_job, const pass_list *list, int index,
                       tensor_recording *expected) {
  const char *name = list->passes[index]->name;
  comparison_result result = {};
  bool ok = run_pass_prefix(baseline_job, list, index + 1, expected, &result) ||
            print_diagnostic("the graph fails to run after the pass '%s'", name);
  if (result.divergence)
    ok = print_diagnostic("results diverge after the pass '%s', at\n%s", name, result.divergence);
  free(result.divergence);
  if (!ok) return false;
  printf("%-10s %zu tensors agree, within %.1e", name, result.compared_count, result.max_error);
  if (result.max_gradient_error > 0)
    printf(", and gradients within %.1e", result.max_gradient_error);
  putchar('\n');
  return fflush(stdout) == 0;
}

bool command_verify(job *self, const cli_options *options) {
  baseline base;
  pass_list list = {};
  tensor_recording expected = {
      .tolerance = options->tolerance > 0 ? options->tolerance : DEFAULT_TOLERANCE,
      .gradient_tolerance = options->gradient_tolerance > 0 ? options->gradient_tolerance
                                                            : DEFAULT_GRADIENT_TOLERANCE};
  bool ok = baseline_open(&base, self, options) &&
            check_status(weft_session_observe(self->session, record_pass, &list)) &&
            run_pass_prefix(self, &list, 0, &expected, nullptr);
  int checked_count = 0;
  for (int i = 0; ok && i < list.count; i++) {
    if (is_required_pass(options, list.passes[i])) continue;
    ok = check_pass(self, &list, i, &expected);
    checked_count++;
  }
  if (ok && !checked_count)
    ok = print_diagnostic(
        "%s: no optional pass to verify; compare the graph's outputs with `weft run --expect`",
        options->graph);
  recording_release(&expected);
  baseline_close(&base, options);
  return ok;
}
