// Loads variants of one graph with different options, and times them.
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands/commands.h"

bool baseline_open(baseline *self, job *owner, const cli_options *options) {
  *self = (baseline){owner, *options};
  self->options.model.random_weights = true;
  if (!job_open(owner, &self->options)) return false;
  self->generated_inputs = allocate_or_exit(owner->input_count, sizeof(void *));
  return generate_missing_inputs(owner, self->generated_inputs);
}

void baseline_close(baseline *self, const cli_options *options) {
  for (size_t i = 0; self->generated_inputs && i < self->job->input_count; i++)
    free(self->generated_inputs[i]);
  free(self->generated_inputs);
  self->job->options = options;
}

static bool bind_baseline_input(const job *self, const job *baseline_job, const char *name) {
  for (size_t i = 0; i < baseline_job->input_count; i++)
    if (strcmp(baseline_job->inputs[i].name, name) == 0)
      return check_status(weft_session_set_input(self->session, &baseline_job->inputs[i]));
  if (weft_model_has_default(baseline_job->model, name)) return true;  // see job_set_overrides
  return print_diagnostic("%s: input '%s' is required, but is not an input of %s",
                          self->options->graph, name, baseline_job->options->graph);
}

bool variant_open(variant *self, const job *baseline_job) {
  const weft_runtime_options *runtime_options = &self->options.runtime,
                             *baseline_options = &baseline_job->options->runtime;
  self->borrows_runtime = runtime_options->threads == baseline_options->threads &&
                          runtime_options->cpus == baseline_options->cpus;
  self->job = (job){.options = &self->options, .runtime = baseline_job->runtime};
  self->borrows_import = self->options.graph == baseline_job->options->graph;
  if (self->borrows_import) self->job.imported = baseline_job->imported;
  if (self->dump_text)
    self->job.imported.graph = (weft_bytes){self->dump_text, strlen(self->dump_text)};
  if ((!self->borrows_runtime &&
       !check_status(weft_runtime_create(runtime_options, &self->job.runtime))) ||
      !job_load_model(&self->job))
    return false;
  const char *name;
  for (size_t i = 0; (name = weft_model_input_name(self->job.model, i)); i++)
    if (!bind_baseline_input(&self->job, baseline_job, name)) return false;
  return job_set_overrides(baseline_job, self->job.session);
}

void variant_close(variant *self) {
  if (self->borrows_runtime) self->job.runtime = nullptr;
  if (self->borrows_import) self->job.imported = (import_result){};
  job_close(&self->job);
  self->job = (job){};
}

typedef struct {
  weft_stage stage;
  char *dump_text;
} dump_observer;

static bool capture_dump(void *context, weft_graph *graph) {
  dump_observer *self = context;
  if (graph->stage == self->stage) {
    const char *dump = weft_dump(graph, nullptr);
    free(self->dump_text);
    self->dump_text = memcpy(allocate_or_exit(strlen(dump) + 1, 1), dump, strlen(dump));
  }
  return graph->stage <= self->stage;
}

bool dump_at_stage(const job *baseline_job, weft_stage stage, char **out_text) {
  dump_observer state = {stage};
  bool ok = check_status(weft_session_observe(baseline_job->session, capture_dump, &state));
  *out_text = state.dump_text;
  return ok;
}

variant create_variant_from_dump(const job *baseline_job, const char *dump) {
  variant self = {.options = *baseline_job->options, .dump_text = dump};
  weft_model_options *model = &self.options.model;
  model->passes = nullptr;
  model->own_pass_count = model->fetch_count = 0;
  model->forbid_reference = false;
  return self;
}

json_t *time_steps(weft_session *session) {
  enum { MIN_RUNS = 3, MAX_RUNS = 64 };
  const double seconds = 0.25;
  const weft_step_profile *steps;
  size_t count = 0, run_count = 0;
  if (!check_status(weft_session_profile(session, &steps, &count))) return nullptr;
  double *times = allocate_or_exit(count * MAX_RUNS, sizeof *times),
         deadline = read_clock_seconds() + seconds;
  bool ok = true;
  for (; ok && run_count < MAX_RUNS && (run_count < MIN_RUNS || read_clock_seconds() < deadline);
       run_count++) {
    ok = check_status(weft_session_profile(session, &steps, &count));
    for (size_t i = 0; ok && i < count; i++) times[i * MAX_RUNS + run_count] = steps[i].seconds;
  }
  json_t *seconds_by_name = ok ? json_object() : nullptr;
  for (size_t i = 0; ok && i < count; i++)
    json_object_set_new(seconds_by_name, steps[i].name,
                        json_real(compute_quantile(times + i * MAX_RUNS, run_count, 0.5)));
  free(times);
  return seconds_by_name;
}

// Runs `session` for `seconds`, and at least once. Sets `*out_mean` to the mean seconds per run.
static bool time_session(weft_session *session, double seconds, double *out_mean) {
  double start = read_clock_seconds();
  int run_count = 0;
  for (; run_count == 0 || read_clock_seconds() < start + seconds; run_count++)
    if (!check_status(weft_session_run(session))) return false;
  *out_mean = (read_clock_seconds() - start) / run_count;
  return true;
}

bool time_interleaved(weft_session *const *sessions, int count, double seconds,
                      timing_result *results) {
  enum { MIN_ROUNDS = 5, MAX_ROUNDS = 25 };
  // During the warm-up, the previous session's weights leave the caches, and its team, if it has a
  // separate one, stops spinning.
  const double warm_up_seconds = 0.01;
  double (*times)[MAX_ROUNDS] = allocate_or_exit(count, sizeof *times), ratios[MAX_ROUNDS], unused;
  bool ok = true;
  for (int i = 0; ok && i < count; i++) ok = check_status(weft_session_run(sessions[i]));
  int round_count = 0;
  for (double deadline = read_clock_seconds() + seconds;
       ok && round_count < MAX_ROUNDS &&
       (round_count < MIN_ROUNDS || read_clock_seconds() < deadline);
       round_count++) {
    for (int position = 0; ok && position < count; position++) {
      int i = round_count % 2 ? count - 1 - position : position;
      ok = time_session(sessions[i], warm_up_seconds, &unused) &&
           time_session(sessions[i], seconds / MAX_ROUNDS / count - warm_up_seconds,
                        &times[i][round_count]);
    }
  }
  // Session 0 is processed last, since computing its median sorts its times.
  for (int i = count - 1; ok && i >= 0; i--) {
    for (int r = 0; r < round_count; r++) ratios[r] = times[i][r] / times[0][r];
    results[i] = (timing_result){compute_quantile(times[i], round_count, 0.5) * 1e3,
                                 compute_quantile(ratios, round_count, 0.5),
                                 compute_quantile(ratios, round_count, 0.1),
                                 compute_quantile(ratios, round_count, 0.9)};
  }
  free(times);
  return ok;
}
