// weft bench: measures a graph's load time, latency, peak memory and per-step times.
#include "tools/cli/commands/bench.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands/commands.h"
#include "tools/cli/output_paths.h"

// Durations in addition to --seconds, as fractions of it.
constexpr double WARM_UP_FRACTION = 0.1;
constexpr double PROFILE_FRACTION = 0.2;
enum { MAX_PROFILE_RUNS = 101 };

// getrusage would include the parent process's peak memory.
static double read_peak_rss_mb() {
  FILE *status = fopen("/proc/self/status", "re");
  double kib = 0;
  for (char line[128]; status && fgets(line, sizeof line, status);)
    if (strncmp(line, "VmHWM:", 6) == 0) kib = strtod(line + 6, nullptr);
  if (status) fclose(status);
  return kib / 1024;
}

bool generate_missing_inputs(job *self, void **out_data) {
  uint32_t state = 1;
  for (size_t i = 0; i < self->input_count; i++) {
    weft_tensor *tensor = &self->inputs[i];
    if (tensor->name) continue;
    if (!check_status(
            weft_session_input(self->session, weft_model_input_name(self->model, i), tensor)))
      return false;
    int64_t element_count = weft_shape_count(&tensor->shape);
    float *data = allocate_or_exit(element_count, weft_dtype_size(tensor->dtype));
    tensor->data = out_data[i] = data;
    for (int64_t k = 0; tensor->dtype == WEFT_FLOAT32 && k < element_count; k++)
      data[k] = (float)((state = state * 1664525 + 1013904223) >> 8) * 0x1p-23F - 1;
    fprintf(stderr, "%s: input '%s' is not given; generating ", self->options->graph, tensor->name);
    print_shape(tensor, stderr);
    fputc('\n', stderr);
    if (!check_status(weft_session_set_input(self->session, tensor))) return false;
  }
  return true;
}

static bool create_stream_session(const job *self, weft_session **out_session) {
  bool ok = check_status(weft_session_create(self->model, out_session)) &&
            job_set_dims(self, *out_session);
  for (size_t i = 0; ok && i < self->input_count; i++)
    ok = check_status(weft_session_set_input(*out_session, &self->inputs[i]));
  return ok && job_set_overrides(self, *out_session) &&
         check_status(weft_session_prepare(*out_session));
}

static bool profile_steps(job *self, double seconds, benchmark_result *result) {
  const weft_step_profile *steps;
  if (!check_status(weft_session_profile(self->session, &steps, &result->step_count))) return false;
  result->steps = allocate_or_exit(result->step_count, sizeof *steps);
  double *times = allocate_or_exit(result->step_count * MAX_PROFILE_RUNS, sizeof *times),
         deadline = read_clock_seconds() + seconds;
  size_t run_count = 0;
  bool ok = true;
  for (;;) {
    for (size_t i = 0; i < result->step_count; i++)
      times[i * MAX_PROFILE_RUNS + run_count] = steps[i].seconds;
    if (++run_count == MAX_PROFILE_RUNS || read_clock_seconds() > deadline) break;
    if (!(ok = check_status(weft_session_profile(self->session, &steps, &result->step_count))))
      break;
  }
  for (size_t i = 0; ok && i < result->step_count; i++) {
    result->steps[i] = steps[i];
    result->steps[i].seconds = compute_quantile(times + i * MAX_PROFILE_RUNS, run_count, 0.5);
  }
  free(times);
  return ok;
}

static bool run_benchmark(job *self, weft_session **sessions, int count, benchmark_result *result) {
  const cli_options *options = self->options;
  for (int i = 1; i < count; i++)
    if (!create_stream_session(self, &sessions[i])) return false;
  for (double deadline = read_clock_seconds() + options->seconds * WARM_UP_FRACTION;
       read_clock_seconds() < deadline;)
    if (!check_status(weft_session_run(self->session))) return false;
  // Warm up every stream's pool, so that first-touch page faults are not measured.
  if (count > 1 && !time_streams(sessions, count, &(cli_options){}, &(benchmark_result){}))
    return false;
  result->peak_rss_mb = read_peak_rss_mb();
  return time_streams(sessions, count, options, result) &&
         profile_steps(self, options->seconds * PROFILE_FRACTION, result) &&
         (!options->trace || write_trace(self, sessions, count));
}

bool command_bench(job *self, const cli_options *options) {
  cli_options bench_options = *options;
  bench_options.model.random_weights = true;
  bench_options.train.only_if_possible = true;
  if (!options->inference && !options->fetches.count && !options->runtime.streams)
    bench_options.model.train = &bench_options.train;
  int count = options->runtime.streams ? options->runtime.streams : 1;
  weft_session **sessions = allocate_or_exit(count, sizeof(weft_session *));
  benchmark_result result = {};

  // load_ms excludes the time to generate inputs.
  double start = read_clock_seconds();
  bool ok = job_open(self, &bench_options) && check_output_path(self, options->trace, false);
  double open_end = read_clock_seconds();
  void **generated_inputs = allocate_or_exit(self->input_count, sizeof *generated_inputs);
  ok = ok && generate_missing_inputs(self, generated_inputs);
  double generate_end = read_clock_seconds();
  ok = ok && check_status(weft_session_run(sessions[0] = self->session));
  result.load_ms = (open_end - start + read_clock_seconds() - generate_end) * 1e3;

  ok = ok && run_benchmark(self, sessions, count, &result);
  if (ok && !options->json) print_benchmark_table(&result);
  ok = ok && (!options->json || print_benchmark_json(&result));
  for (int i = 1; i < count; i++) weft_session_destroy(sessions[i]);
  for (size_t i = 0; i < self->input_count; i++) free(generated_inputs[i]);
  free(generated_inputs);
  free(sessions);
  free(result.steps);
  self->options = options;
  return ok;
}
