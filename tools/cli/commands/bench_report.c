// Prints a benchmark_result as a table or as JSON.
#include <jansson.h>
#include <string.h>

#include "tools/cli/commands/bench.h"

static int widen_column(int width, const char *text) {
  return (int)strlen(text) > width ? (int)strlen(text) : width;
}

void print_benchmark_table(const benchmark_result *result) {
  int name_width = 4, op_width = 2, kernel_width = 6, layouts_width = 7;
  double total_seconds = 0;
  for (const weft_step_profile *step = result->steps; step < result->steps + result->step_count;
       step++) {
    name_width = widen_column(name_width, step->name);
    op_width = widen_column(op_width, step->op);
    kernel_width = widen_column(kernel_width, step->kernel);
    layouts_width = widen_column(layouts_width, step->layouts);
    total_seconds += step->seconds;
  }
  printf("%-*s  %-*s  %-*s  %-*s %10s %10s %6s %8s\n", name_width, "node", op_width, "op",
         kernel_width, "kernel", layouts_width, "layouts", "us", "est. us", "share", "rate");
  for (const weft_step_profile *step = result->steps; step < result->steps + result->step_count;
       step++) {
    printf("%-*s  %-*s  %-*s  %-*s %10.1f %10.1f %5.1f%% %8.1f %s\n", name_width, step->name,
           op_width, step->op, kernel_width, step->kernel, layouts_width, step->layouts,
           step->seconds * 1e6, step->predicted_seconds * 1e6, step->seconds / total_seconds * 100,
           (step->flops > 0 ? step->flops : step->bytes) / step->seconds * 1e-9,
           step->flops > 0 ? "GFLOP/s" : "GB/s");
  }
  printf(
      "median %.4g ms, p99 %.4g ms over %zu runs, %.4g runs/s; load to first result %.1f ms; "
      "peak memory %.0f MB\n",
      result->median_ms, result->p99_ms, result->run_count, result->runs_per_second,
      result->load_ms, result->peak_rss_mb);
}

bool print_benchmark_json(const benchmark_result *result) {
  json_t *nodes = json_array();
  for (const weft_step_profile *step = result->steps; step < result->steps + result->step_count;
       step++) {
    json_array_append_new(
        nodes,
        json_pack("{ss ss ss ss sf sf sf sf}", "name", step->name, "op", step->op, "kernel",
                  step->kernel, "layouts", step->layouts, "ms", step->seconds * 1e3, "estimated_ms",
                  step->predicted_seconds * 1e3, "flops", step->flops, "bytes", step->bytes));
  }
  json_t *report = json_pack("{sf sf sf sf sf sI so}", "runs_per_second", result->runs_per_second,
                             "median_ms", result->median_ms, "p99_ms", result->p99_ms, "load_ms",
                             result->load_ms, "peak_rss_mb", result->peak_rss_mb, "runs",
                             (json_int_t)result->run_count, "nodes", nodes);
  bool ok = json_dumpf(report, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(6)) == 0;
  json_decref(report);
  return (ok && putchar('\n') != EOF) ||
         print_diagnostic("weft: cannot write the report to standard output");
}
