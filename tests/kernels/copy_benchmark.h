// A memcpy baseline for kernels that should be memory-bound.
#pragma once

#include "tests/kernels/harness.h"

// Prints the time of `job` in microseconds, and its ratio to a copy that reads and writes
// `bytes_moved` bytes in total.
void print_time_relative_to_copy(int threads, team_job *job, void *context, int64_t bytes_moved);
