// The commands' entry points, and the utilities that the commands for pass authors share.
#pragma once

#include <jansson.h>

#include "tools/cli/commands/bench.h"
#include "tools/cli/output_paths.h"
#include "weft_pass.h"

// ---- Commands ----

// Each runs one command in the zeroed job `self`, which the caller closes. Returns false after
// printing the cause of a failure.
bool command_run(job *self, const cli_options *options);
bool command_bench(job *self, const cli_options *options);
bool command_train(job *self, const cli_options *options);
bool command_plan(job *self, const cli_options *options);
bool command_import(job *self, const cli_options *options);
bool command_passes(job *self, const cli_options *options);
bool command_verify(job *self, const cli_options *options);
bool command_compare(job *self, const cli_options *options);
bool command_tune(job *self, const cli_options *options);
bool command_topology(job *self, const cli_options *options);

// ---- Text input and output. Each function prints the cause of a failure. ----

// Runs the shell `command` with `input` as its standard input. Returns its standard output, of
// `*out_size` bytes plus a NUL, for the caller to free, or nullptr on failure.
char *run_filter_command(const char *command, const char *input, size_t *out_size);
// Fails if the weights exist only in memory, as an ONNX model's do: a dump must name their file.
bool check_can_dump(const job *self);
// Writes `graph` as YAML to `path`, or to standard output if `path` is nullptr.
bool save_dump(const job *self, const char *path, weft_graph *graph);

// ---- Plugins and programs ----

// Adds the passes that --plugin and --program name to `options->model`. Fails if a plugin cannot be
// loaded. Call external_passes_close even after a failure.
bool external_passes_open(cli_options *options);
void external_passes_close(cli_options *options);

// ---- Variants: one graph loaded with different options ----

// The job that variants are compared with. Missing inputs and weights are generated.
typedef struct {
  job *job;
  cli_options options;
  void **generated_inputs;
} baseline;

// Opens `owner` with a copy of `options`. Call baseline_close even after a failure.
bool baseline_open(baseline *self, job *owner, const cli_options *options);
// Frees the generated inputs, and points the job back at `options`. The job stays open.
void baseline_close(baseline *self, const cli_options *options);

// A job with its own options and the baseline's inputs. Set `options`, then call variant_open.
typedef struct {
  job job;
  cli_options options;
  const char *dump_text;  // if not nullptr, a dump to load instead of the graph file
  bool borrows_runtime, borrows_import;
} variant;

// Loads the variant's model, and binds the inputs of `baseline_job`, which must outlive `self`.
// Shares its runtime if the thread options match. Call variant_close even after a failure.
bool variant_open(variant *self, const job *baseline_job);
void variant_close(variant *self);
// Sets `*out_text` to the dump of the graph at the end of `stage`, for the caller to free, or to
// nullptr if the graph starts at a later stage.
bool dump_at_stage(const job *baseline_job, weft_stage stage, char **out_text);
// Returns an unopened variant that loads `dump`, which it borrows. The variant runs exactly that
// plan, and does not split its batch among pools or into micro-batches.
variant create_variant_from_dump(const job *baseline_job, const char *dump);

// Returns a new JSON object that maps each step's name to its median seconds, or nullptr on error.
json_t *time_steps(weft_session *session);

typedef struct {
  double median_ms;
  // Time relative to the first session: the median and percentiles over the rounds.
  double ratio, ratio_p10, ratio_p90;
} timing_result;

// Times the `count` sessions for about `seconds` in total, and fills one result for each. The
// sessions alternate in rounds, so that drift in the machine's speed affects all equally.
bool time_interleaved(weft_session *const *sessions, int count, double seconds,
                      timing_result *results);

// ---- Rendering. `times` is from time_steps, or nullptr to use the cost model's estimates. ----

// Returns 0 if `node` has no measured time or no chosen kernel.
double get_node_microseconds(const weft_node *node, const json_t *times);
// Both return text for the caller to free. render_html returns nullptr if Graphviz fails.
char *render_dot(weft_graph *graph, const json_t *times);
char *render_html(weft_graph *graph, const json_t *times);
// Opens a memory stream. After fclose, `*out_text` is its contents, which the caller frees. Exits
// if out of memory.
FILE *open_text_stream(char **out_text);
