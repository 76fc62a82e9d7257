// The measurements and reports of `weft bench`, and utilities that other timing commands share.
#pragma once

#include "tools/cli/cli.h"

typedef struct {
  double load_ms, median_ms, p99_ms, runs_per_second, peak_rss_mb;
  size_t run_count;
  weft_step_profile *steps;  // `seconds` is each step's median
  size_t step_count;
} benchmark_result;

// Binds generated data to each unbound input i, and stores its buffer in out_data[i] for the caller
// to free. Floats are uniform in [-1, 1). Integers are zero, which is a valid label.
bool generate_missing_inputs(job *self, void **out_data);

// Sorts `values` in place, and returns the element at index `count` * `fraction`. `fraction` < 1.
double compute_quantile(double *values, size_t count, double fraction);

// Runs the `count` sessions concurrently for about `options->seconds`, and stores the latencies and
// throughput in `result`. Requests run back to back, or at a total of `options->rate` per second;
// then latency is measured from each request's scheduled time.
bool time_streams(weft_session *const *sessions, int count, const cli_options *options,
                  benchmark_result *result);
// Writes a few runs on each session to --trace, in Chrome's trace format, which Perfetto reads.
bool write_trace(const job *owner, weft_session *const *sessions, int count);

// Both print to standard output: a table of steps with a summary line, or a JSON object.
void print_benchmark_table(const benchmark_result *result);
bool print_benchmark_json(const benchmark_result *result);
