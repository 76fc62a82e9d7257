#include "tests/kernels/copy_benchmark.h"

#include <stdio.h>
#include <string.h>

constexpr double MEASUREMENT_SECONDS = 0.008;

typedef struct {
  float *src, *dst;
  int64_t cache_line_count;  // 64 bytes each
} copy_job;

static void run_copy(void *context, thread_context thread) {
  const copy_job *copy = context;
  range share = get_thread_share(thread, copy->cache_line_count);
  memcpy(copy->dst + share.begin * 16, copy->src + share.begin * 16,
         (share.end - share.begin) * 64);
}

void print_time_relative_to_copy(int threads, team_job *job, void *context, int64_t bytes_moved) {
  int64_t cache_line_count = bytes_moved / 128;
  copy_job copy = {allocate_guarded_floats(cache_line_count * 16),
                   allocate_guarded_floats(cache_line_count * 16), cache_line_count};
  double copy_seconds = measure_team_seconds(threads, run_copy, &copy, MEASUREMENT_SECONDS);
  double seconds = measure_team_seconds(threads, job, context, MEASUREMENT_SECONDS);
  printf(" %6.0f %4.1fx", seconds * 1e6, seconds / copy_seconds);
  free_guarded(copy.src);
  free_guarded(copy.dst);
}
