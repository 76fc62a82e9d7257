// weft plan: prints or saves the plan, or the graph after a given pass.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "tools/cli/commands/commands.h"

// In the order of --format.
enum { FORMAT_TEXT, FORMAT_YAML, FORMAT_JSON, FORMAT_DOT, FORMAT_HTML };

typedef struct {
  const job *owner;
  const json_t *times;
  int pass_count;  // the number of passes dumped
  int remaining_matches;
  size_t stop_name_length;  // --stop-after is NAME, or NAME:N for its Nth run
  bool is_written, has_failed;
} plan_observer;

static weft_plan_format get_plan_format(const cli_options *options) {
  return options->format == FORMAT_JSON ? WEFT_PLAN_JSON
         : options->explain             ? WEFT_PLAN_REASONS
                                        : WEFT_PLAN_TEXT;
}

static bool write_graph(const plan_observer *self, weft_graph *graph) {
  const cli_options *options = self->owner->options;
  if (options->format == FORMAT_YAML) return save_dump(self->owner, options->output, graph);
  if (options->format < FORMAT_DOT)
    return save_text(self->owner, options->output,
                     weft_format_plan(graph, get_plan_format(options)));
  char *text = (options->format == FORMAT_DOT ? render_dot : render_html)(graph, self->times);
  bool ok = text && save_text(self->owner, options->output, text);
  free(text);
  return ok;
}

static bool observe_pass(void *context, weft_graph *graph) {
  plan_observer *self = context;
  const cli_options *options = self->owner->options;
  if (!graph->pass) {
    self->is_written =
        !options->stop_after && options->format != FORMAT_TEXT && options->format != FORMAT_JSON;
    self->has_failed = self->is_written && !write_graph(self, graph);
    return false;
  }
  const char *name = graph->pass->name;
  if (options->dump_dir) {
    const char *path =
        weft_format(graph, "%s/%02d-%s.yaml", options->dump_dir, ++self->pass_count, name);
    if ((self->has_failed = !save_dump(self->owner, path, graph))) return false;
  }
  bool is_stop_pass = options->stop_after && strlen(name) == self->stop_name_length &&
                      strncasecmp(name, options->stop_after, self->stop_name_length) == 0;
  if (!is_stop_pass || --self->remaining_matches) return true;
  self->is_written = true;
  self->has_failed = !write_graph(self, graph);
  return false;
}

static bool write_plan(job *self, const cli_options *options, const json_t *times) {
  const char *stop_after = options->stop_after,
             *colon = stop_after ? strchr(stop_after, ':') : nullptr, *text;
  plan_observer state = {self, times, 0, colon ? (int)strtol(colon + 1, nullptr, 10) : 1,
                         stop_after ? strcspn(stop_after, ":") : 0};
  if (options->dump_dir && mkdir(options->dump_dir, 0777) != 0 && errno != EEXIST)
    return print_diagnostic("%s: %s", options->dump_dir, strerror(errno));
  if (!check_output_path(self, options->output, false)) return false;
  if (stop_after || options->dump_dir ||
      (options->format != FORMAT_TEXT && options->format != FORMAT_JSON)) {
    if (!check_status(weft_session_observe(self->session, observe_pass, &state)) ||
        state.has_failed)
      return false;
    if (state.is_written) return true;
    if (stop_after)
      return print_diagnostic(
          "weft: the pass '%s' does not run; `weft passes` lists the available passes", stop_after);
  }
  // Only weft_session_plan reports how a request is distributed over the pools.
  return check_status(weft_session_plan(self->session, get_plan_format(options), &text)) &&
         save_text(self, options->output, text);
}

static json_t *time_plan(const job *self) {
  char *dump = nullptr;
  bool ok = dump_at_stage(self, WEFT_STAGE_PLACED, &dump);
  variant unsplit = create_variant_from_dump(self, dump);
  json_t *times = ok && variant_open(&unsplit, self) ? time_steps(unsplit.job.session) : nullptr;
  variant_close(&unsplit);
  free(dump);
  return times;
}

bool command_plan(job *self, const cli_options *options) {
  if (!options->profile) return job_open(self, options) && write_plan(self, options, nullptr);
  if (options->format < FORMAT_DOT || options->stop_after)
    return print_diagnostic(
        "weft: --profile requires --format dot or html, and no --stop-after; `weft bench` prints "
        "the times as text");
  baseline base;
  json_t *times = baseline_open(&base, self, options) ? time_plan(self) : nullptr;
  bool ok = times && write_plan(self, options, times);
  json_decref(times);
  baseline_close(&base, options);
  return ok;
}
