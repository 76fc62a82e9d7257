// weft train: the training loop, with validation, progress output, checkpoints and a loss log.
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/checkpoint.h"
#include "tools/cli/commands/commands.h"
#include "tools/cli/dataset.h"
#include "tools/cli/output_paths.h"
#include "tools/cli/ranks.h"

#define LOG_HEADER "step,loss\n"
enum { DEFAULT_BATCH_SIZE = 32, BAR_WIDTH = 24 };
constexpr double BAR_UPDATE_SECONDS = 0.1;

typedef struct {
  job *job;
  cli_options options;
  ranks ranks;
  dataset data, validation_data;
  weft_session *validation;
  FILE *log;
  const char *batch_dim_name;  // nullptr if the graph fixes the size
  checkpoint checkpoint;
  int64_t step_count, steps_per_epoch;
  double last_save_time, last_print_time;
} trainer;

// Totals over the steps of the current epoch that this process has run.
typedef struct {
  double start_time, loss_sum, sample_count;
} epoch_totals;

static volatile sig_atomic_t stop_signal;

static void handle_stop_signal(int signal_number) { stop_signal = signal_number; }

// ---- Setup ----

static bool resolve_batch_size(trainer *self) {
  job *owner = self->job;
  weft_tensor first_input;
  if (owner->input_count == 0)
    return print_diagnostic("%s: the loss depends on no input", self->options.graph);
  if (!check_status(
          weft_session_input(owner->session, weft_model_input_name(owner->model, 0), &first_input)))
    return false;
  const char *name = self->batch_dim_name = weft_model_size_name(owner->model, 0, 0);
  bool is_given = !name;
  for (size_t i = 0; name && i < self->options.dims.count; i++) {
    const char *dim = self->options.dims.items[i];
    is_given |= strncmp(dim, name, strlen(name)) == 0 && dim[strlen(name)] == '=';
  }
  self->checkpoint.run.batch_size = is_given ? first_input.shape.dims[0] : DEFAULT_BATCH_SIZE;
  return (first_input.shape.rank > 0 && self->checkpoint.run.batch_size > 0) ||
         print_diagnostic("%s: input '%s': expected a batch axis 0 of size 1 or more",
                          self->options.graph, first_input.name);
}

static bool open_dataset(trainer *self, dataset *data, const char *path) {
  if (!dataset_open(data, self->job, path, self->checkpoint.run.batch_size)) return false;
  if (self->batch_dim_name ||
      (data->sample_count % self->checkpoint.run.batch_size == 0 && self->ranks.count == 1))
    return true;
  return print_diagnostic(
      "%s: the data requires batches of several sizes; make axis 0 of the inputs symbolic, as in "
      "[batch, ...]",
      self->options.graph);
}

// Whether `path` is an empty file, or starts with LOG_HEADER.
static bool is_loss_log(const char *path) {
  char prefix[sizeof LOG_HEADER] = "";
  FILE *stream = fopen(path, "re");
  if (!stream) return false;
  size_t size = fread(prefix, 1, sizeof prefix - 1, stream);
  bool ok = !ferror(stream) && (size == 0 || strcmp(prefix, LOG_HEADER) == 0);
  fclose(stream);
  return ok;
}

// A resumed run appends to its log, and --restart replaces it. Any other file needs --overwrite.
static bool open_log(trainer *self) {
  const cli_options *options = &self->options;
  const char *path = options->log;
  if (!path || self->ranks.index > 0) return true;
  if (!check_output_path(self->job, path, false)) return false;
  if (!is_stream(path)) {
    if (is_same_file(path, options->output))
      return print_diagnostic("%s: --log and --save name the same file", path);
    bool is_own_log = (self->checkpoint.is_resuming || options->restart) && is_loss_log(path);
    if (!is_own_log && !check_overwrite(options, path)) return false;
    // Truncating would also change the file under its other links.
    if (!(is_own_log && self->checkpoint.is_resuming) && unlink(path) != 0 && errno != ENOENT)
      return print_diagnostic("%s: %s", path, strerror(errno));
  }
  if (!(self->log = fopen(path, "ae"))) return print_diagnostic("%s: %s", path, strerror(errno));
  setlinebuf(self->log);
  if (ftell(self->log) <= 0 || !self->checkpoint.is_resuming) fputs(LOG_HEADER, self->log);
  return true;
}

// The schedule and the checkpoint depend on the dataset, whose tensor names come from the model, so
// the model is loaded twice. Loading is fast, since nothing is computed until the first step.
static bool set_up_trainer(trainer *self) {
  cli_options *options = &self->options;
  options->train =
      (weft_train_options){.from_init = options->train.from_init,
                           .init = options->inits.items,
                           .init_count = options->inits.count,
                           .reduce = self->ranks.count > 1 ? ranks_sum_floats : nullptr};
  options->model.train = &options->train;
  if (!ranks_partition_cpus(&self->ranks, &options->runtime) || !job_open(self->job, options) ||
      !resolve_batch_size(self) || !open_dataset(self, &self->data, options->data) ||
      (options->validation && !open_dataset(self, &self->validation_data, options->validation)))
    return false;
  self->checkpoint.run.sample_count = self->data.sample_count;
  self->checkpoint.run.seed = options->no_shuffle ? -1 : options->seed;
  self->steps_per_epoch =
      (self->checkpoint.run.sample_count - 1) / self->checkpoint.run.batch_size + 1;
  options->train.total_steps = self->checkpoint.run.total_steps =
      self->steps_per_epoch * options->epochs;
  if (!checkpoint_inspect(&self->checkpoint, self->job, self->data.file)) return false;
  options->train.resume = self->checkpoint.is_resuming ? options->output : nullptr;
  if (!job_load_model(self->job)) return false;
  self->batch_dim_name = weft_model_size_name(self->job->model, 0, 0);
  return !options->validation ||
         (check_status(weft_session_create_validation(self->job->model, &self->validation)) &&
          job_set_dims(self->job, self->validation));
}

// ---- Steps ----

// Binds this rank's shard of the batch that starts at sample `first`. Sets sizes[0] to the global
// batch size, and sizes[1] to the shard's size.
static bool bind_batch(trainer *self, dataset *data, weft_session *session, int64_t first,
                       int64_t sizes[2]) {
  sizes[0] = data->sample_count - first < self->checkpoint.run.batch_size
                 ? data->sample_count - first
                 : self->checkpoint.run.batch_size;
  int64_t begin = sizes[0] * self->ranks.index / self->ranks.count;
  sizes[1] = sizes[0] * (self->ranks.index + 1) / self->ranks.count - begin;
  return (!self->batch_dim_name ||
          check_status(weft_session_set_dim(session, self->batch_dim_name, sizes[1]))) &&
         dataset_bind_batch(data, session, first + begin, sizes[1]);
}

static bool compute_loss(weft_session *session, double *out_loss) {
  weft_tensor loss;
  if (!check_status(weft_session_run(session)) ||
      !check_status(weft_session_output(session, "loss", &loss)))
    return false;
  *out_loss = get_element_as_double(&loss, 0);
  return true;
}

// Preparing the session initializes the variables, including the step count.
static bool resolve_start_step(trainer *self) {
  weft_tensor steps_tensor;
  int64_t sizes[2];
  if (!bind_batch(self, &self->data, self->job->session, 0, sizes) ||
      !check_status(weft_session_prepare(self->job->session)) ||
      !check_status(weft_model_variable(self->job->model, "train/steps", &steps_tensor)))
    return false;
  self->step_count = *(const int64_t *)steps_tensor.data;
  double sum = (double)self->step_count;
  if (!ranks_sum(&self->ranks, &sum, 1) || sum != (double)self->step_count * self->ranks.count)
    return print_diagnostic("%s: the checkpoint's step count differs between ranks",
                            self->options.output);
  if (self->options.train.resume && self->ranks.index == 0)
    print_diagnostic("%s: %s step %" PRId64 " of %" PRId64, self->options.output,
                     self->step_count < self->checkpoint.run.total_steps ? "resuming from"
                                                                         : "already finished at",
                     self->step_count, self->checkpoint.run.total_steps);
  return true;
}

static bool run_validation(trainer *self, char *report, size_t size) {
  enum { LOSS_SUM, LABEL_COUNT, CORRECT_COUNT, FIELD_COUNT };
  double totals[FIELD_COUNT] = {}, loss;
  int64_t sizes[2];
  for (int64_t first = 0; first < self->validation_data.sample_count;
       first += self->checkpoint.run.batch_size) {
    if (!bind_batch(self, &self->validation_data, self->validation, first, sizes)) return false;
    if (sizes[1] == 0) continue;
    if (!compute_loss(self->validation, &loss)) return false;
    totals[LOSS_SUM] += loss * (double)sizes[1];
    weft_tensor predicted, labels;
    if (weft_session_output(self->validation, "predicted", &predicted) != WEFT_OK ||
        weft_session_output(self->validation, "labels", &labels) != WEFT_OK)
      continue;
    for (int64_t i = 0; i < weft_shape_count(&labels.shape); i++, totals[LABEL_COUNT]++)
      totals[CORRECT_COUNT] +=
          get_element_as_double(&predicted, i) == get_element_as_double(&labels, i);
  }
  if (!ranks_sum(&self->ranks, totals, FIELD_COUNT)) return false;
  int length = snprintf(report, size, "  validation loss %.4g",
                        totals[LOSS_SUM] / (double)self->validation_data.sample_count);
  if (totals[LABEL_COUNT] > 0)
    snprintf(report + length, size - length, "  accuracy %.2f%%",
             totals[CORRECT_COUNT] / totals[LABEL_COUNT] * 100);
  return true;
}

// Prints the epoch's summary line, ending in `summary_suffix`. If that is nullptr, updates the
// progress bar instead, provided that standard error is a terminal.
static void print_progress(trainer *self, const epoch_totals *totals, double end_time,
                           const char *summary_suffix) {
  bool is_terminal = isatty(STDERR_FILENO);
  if (self->ranks.index > 0 ||
      (!summary_suffix && (!is_terminal || end_time < self->last_print_time + BAR_UPDATE_SECONDS)))
    return;
  self->last_print_time = end_time;
  int64_t step = (self->step_count - 1) % self->steps_per_epoch + 1;
  char bar[BAR_WIDTH + 1] = "";
  memset(bar, '#', step * BAR_WIDTH / self->steps_per_epoch);
  FILE *stream = summary_suffix ? stdout : stderr;
  if (is_terminal) fputs("\r\033[K", stderr);
  fprintf(stream, "epoch %" PRId64 "/%" PRId64, (self->step_count - 1) / self->steps_per_epoch + 1,
          self->options.epochs);
  if (!summary_suffix)
    fprintf(stream, " [%-*s] %" PRId64 "/%" PRId64, BAR_WIDTH, bar, step, self->steps_per_epoch);
  fprintf(stream, "  loss %.4g  %.0f samples/s", totals->loss_sum / totals->sample_count,
          totals->sample_count / (end_time - totals->start_time));
  if (summary_suffix) fprintf(stream, "%s\n", summary_suffix);
  fflush(stream);
}

static bool save_checkpoint(trainer *self) {
  bool ok = self->ranks.index > 0 || checkpoint_save(&self->checkpoint, self->job);
  self->last_save_time = read_clock_seconds();
  return ok;
}

static bool run_step(trainer *self, epoch_totals *totals) {
  int64_t sizes[2];
  double loss;
  if (!bind_batch(self, &self->data, self->job->session,
                  self->step_count % self->steps_per_epoch * self->checkpoint.run.batch_size,
                  sizes))
    return false;
  if (!compute_loss(self->job->session, &loss))
    return print_diagnostic("training stopped at step %" PRId64
                            "; any checkpoint in %s is unchanged",
                            self->step_count + 1, self->options.output);
  self->step_count++;
  totals->loss_sum += loss * (double)sizes[0];
  totals->sample_count += (double)sizes[0];
  return !self->log || fprintf(self->log, "%" PRId64 ",%.9g\n", self->step_count, loss) > 0 ||
         print_diagnostic("%s: %s", self->options.log, strerror(errno));
}

// Returns early, with `*out_stopped` set, if any rank has received a stop signal.
static bool run_epoch(trainer *self, bool *out_stopped) {
  if (self->checkpoint.run.seed >= 0)
    dataset_shuffle(&self->data, self->checkpoint.run.seed,
                    self->step_count / self->steps_per_epoch);
  epoch_totals totals = {read_clock_seconds()};
  do {
    if (!run_step(self, &totals)) return false;
    print_progress(self, &totals, read_clock_seconds(), nullptr);
    double signals = stop_signal;
    if (!ranks_sum(&self->ranks, &signals, 1)) return false;
    *out_stopped = signals > 0;
    if (read_clock_seconds() > self->last_save_time + self->options.seconds &&
        !save_checkpoint(self))
      return false;
  } while (self->step_count % self->steps_per_epoch && !*out_stopped);
  double end_time = read_clock_seconds();
  char report[80] = "";
  if (!save_checkpoint(self) ||
      (self->validation && !*out_stopped && !run_validation(self, report, sizeof report)))
    return false;
  print_progress(self, &totals, end_time, report);
  return true;
}

static bool run_training(trainer *self) {
  if (!set_up_trainer(self) || !resolve_start_step(self) || !open_log(self)) return false;
  // A second signal terminates the process by default; the last checkpoint stays intact.
  struct sigaction action = {.sa_handler = handle_stop_signal,
                             .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  self->last_save_time = read_clock_seconds();
  bool stopped = false;
  while (self->step_count < self->checkpoint.run.total_steps && !stopped)
    if (!run_epoch(self, &stopped)) return false;
  self->job->interrupted = self->step_count < self->checkpoint.run.total_steps;
  if (self->job->interrupted && self->ranks.index == 0)
    print_diagnostic("%s: saved at step %" PRId64 "; the same command%s resumes it",
                     self->options.output, self->step_count,
                     self->options.restart ? " without --restart" : "");
  return true;
}

bool command_train(job *self, const cli_options *options) {
  trainer state = {self, *options};
  bool ok = ranks_initialize(&state.ranks) && run_training(&state);
  json_decref(state.checkpoint.settings);
  if (state.log) fclose(state.log);
  weft_session_destroy(state.validation);
  dataset_close(&state.data);
  dataset_close(&state.validation_data);
  ranks_finalize(&state.ranks, ok);
  self->options = options;
  return ok;
}
