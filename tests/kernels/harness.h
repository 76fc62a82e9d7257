// The kernel test harness: seeded random values, guarded buffers, thread teams, comparison and
// timing.
#pragma once

#include "runtime/support/machine.h"
#include "runtime/support/thread_context.h"
#include "tests/support/testing.h"

// The kernels' accuracy contract: the maximum error relative to the largest finite magnitude in the
// exact result.
constexpr double TOLERANCE = 1e-4;

void set_random_seed(uint64_t seed);
int64_t draw_random_integer(int64_t min_value, int64_t max_value);  // inclusive
void fill_random_floats(float *values, int64_t count);              // uniform in [-1, 1)

// Returns `count` NaN floats, followed by an inaccessible guard page and preceded by a red zone
// that free_guarded checks. They are 64-byte aligned only if their size is a multiple of 64 bytes.
float *allocate_guarded_floats(int64_t count);
void free_guarded(float *values);
// As allocate_guarded_floats, but 64-byte aligned, for scratch and packed filters.
void *allocate_guarded_aligned(size_t bytes);

// Returns max|actual - expected| / max|expected| over the finite elements, or infinity unless the
// NaNs and infinities match at every index.
double compute_relative_error(const float *actual, const double *expected, int64_t count);

// Returns the number of kernel builds that the CPU supports.
int count_supported_isas();
// Returns the required features of supported build `index` modulo count_supported_isas().
cpu_features get_supported_isa(int index);
// Returns the CPU's features, limited to those of the build `name` if there is such a build.
cpu_features get_benchmark_isa(const char *name);

// A loop that declares `isa`, and sets it to the required features of each supported build.
#define FOR_EACH_SUPPORTED_ISA(isa)                                \
  for (cpu_features isa##_index = 0, (isa) = get_supported_isa(0); \
       (int)isa##_index < count_supported_isas(); (isa) = get_supported_isa((int)++isa##_index))

// Returns a machine with the host's cache sizes, and the given `isa` and `threads`.
weft_machine create_test_machine(cpu_features isa, int threads);

typedef void team_job(void *context, thread_context thread);
// Calls `job` on each of `threads` threads, and waits for all of them.
void run_on_team(int threads, team_job *job, void *context);
// Runs `job` repeatedly for about `seconds`, and returns the median time of one run.
double measure_team_seconds(int threads, team_job *job, void *context, double seconds);
