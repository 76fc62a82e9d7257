// Times and traces concurrent requests, with one calling thread per session, as in a server.
#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/cli/commands/bench.h"
#include "tools/cli/output_paths.h"

enum { MIN_RUNS = 3, MAX_RUNS = 1 << 20, TRACED_RUNS = 5 };

typedef struct {
  weft_session *session;
  pthread_t thread;
  bool ok;
  double first_scheduled_time, period, deadline;  // a period of 0 runs requests back to back
  double *times_ms;
  size_t run_count;
  double end_time;
  json_t *events;
} stream;

static bool run_streams(stream *streams, int count, void *(*thread_function)(void *)) {
  int started_count = 0;
  while (started_count < count && pthread_create(&streams[started_count].thread, nullptr,
                                                 thread_function, &streams[started_count]) == 0)
    started_count++;
  bool ok = started_count == count || print_diagnostic("weft: cannot start %d threads", count);
  for (int i = 0; i < started_count; i++) {
    pthread_join(streams[i].thread, nullptr);
    ok &= streams[i].ok;
  }
  return ok;
}

static void sleep_until(double wake_time) {
  struct timespec time = {(time_t)wake_time, (long)((wake_time - (double)(time_t)wake_time) * 1e9)};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr);
}

static void *run_requests(void *context) {
  stream *self = context;
  self->ok = true;
  for (double start = read_clock_seconds();
       self->ok &&
       (self->run_count < MIN_RUNS || (start < self->deadline && self->run_count < MAX_RUNS));) {
    double scheduled_time = self->first_scheduled_time + (double)self->run_count * self->period;
    if (self->period > 0 && start < scheduled_time) {
      sleep_until(scheduled_time);
      start = read_clock_seconds();
    } else if (self->period > 0) {
      start = scheduled_time;  // the latency includes the queueing delay
    }
    self->ok = check_status(weft_session_run(self->session));
    double end = read_clock_seconds();
    self->times_ms[self->run_count++] = (end - start) * 1e3;
    start = self->end_time = end;
  }
  return nullptr;
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double compute_quantile(double *values, size_t count, double fraction) {
  qsort(values, count, sizeof *values, compare_doubles);
  return values[(size_t)((double)count * fraction)];
}

bool time_streams(weft_session *const *sessions, int count, const cli_options *options,
                  benchmark_result *result) {
  stream *streams = allocate_or_exit(count, sizeof *streams);
  double *times = allocate_or_exit((size_t)count * MAX_RUNS, sizeof *times);
  double start = read_clock_seconds(), interval = options->rate > 0 ? 1 / options->rate : 0;
  for (int i = 0; i < count; i++) {
    streams[i] = (stream){sessions[i], .first_scheduled_time = start + i * interval,
                          .period = count * interval, .deadline = start + options->seconds,
                          .times_ms = times + (size_t)i * MAX_RUNS};
  }
  bool ok = run_streams(streams, count, run_requests);
  for (int i = 0; i < count; result->run_count += streams[i++].run_count) {
    memmove(times + result->run_count, streams[i].times_ms, streams[i].run_count * sizeof *times);
    if (ok) result->runs_per_second += (double)streams[i].run_count / (streams[i].end_time - start);
  }
  result->median_ms = compute_quantile(times, result->run_count, 0.5);
  result->p99_ms = compute_quantile(times, result->run_count, 0.99);
  free(times);
  free(streams);
  return ok;
}

// The trace's "tid" is 0 for the calling threads, and 1 + the pool's index for a pool.
static void *trace_requests(void *context) {
  stream *self = context;
  const weft_step_profile *steps;
  size_t count;
  for (int run = 0; run < TRACED_RUNS &&
                    (self->ok = check_status(weft_session_profile(self->session, &steps, &count)));
       run++) {
    for (const weft_step_profile *step = steps; step < steps + count; step++) {
      json_array_append_new(
          self->events,
          json_pack("{ss ss ss si si sf sf s{ss ss}}", "name", step->name, "cat", step->op, "ph",
                    "X", "pid", 1, "tid", step->pool + 1, "ts", step->start * 1e6, "dur",
                    step->seconds * 1e6, "args", "kernel", step->kernel, "layouts", step->layouts));
    }
  }
  return nullptr;
}

bool write_trace(const job *owner, weft_session *const *sessions, int count) {
  stream *streams = allocate_or_exit(count, sizeof *streams);
  for (int i = 0; i < count; i++) streams[i] = (stream){sessions[i], .events = json_array()};
  bool ok = run_streams(streams, count, trace_requests);
  json_t *events = json_array(), *event;
  for (int i = 0; i < count; i++) {
    json_array_extend(events, streams[i].events);
    json_decref(streams[i].events);
  }
  int track_count = 0;
  size_t index;
  json_array_foreach(events, index, event) {
    int track = (int)json_integer_value(json_object_get(event, "tid"));
    if (track >= track_count) track_count = track + 1;
  }
  for (int track = 0; track < track_count; track++) {
    json_array_append_new(
        events, json_pack("{ss ss si si s{so}}", "name", "thread_name", "ph", "M", "pid", 1, "tid",
                          track, "args", "name",
                          track ? json_sprintf("pool %d", track - 1) : json_string("callers")));
  }
  char *text = json_dumps(events, JSON_COMPACT);
  ok = ok && (text ? save_text(owner, owner->options->trace, text)
                   : print_diagnostic("weft: out of memory"));
  free(text);
  json_decref(events);
  free(streams);
  return ok;
}
