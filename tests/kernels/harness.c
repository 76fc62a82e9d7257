#include "tests/kernels/harness.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/support/integer_math.h"

static uint64_t random_state;

void set_random_seed(uint64_t seed) { random_state = seed * 0x9E3779B97F4A7C15U + 1; }

static uint32_t draw_random_bits() {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(random_state >> 33);
}

int64_t draw_random_integer(int64_t min_value, int64_t max_value) {
  return min_value + draw_random_bits() % (max_value - min_value + 1);
}

void fill_random_floats(float *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) values[i] = (float)(draw_random_bits() >> 7) * 0x1p-23F - 1;
}

enum { RED_ZONE_BYTES = 256, POISON = 0xFF };

typedef struct {
  char *start;
  size_t bytes;
} mapping;

float *allocate_guarded_floats(int64_t count) {
  int64_t page_bytes = sysconf(_SC_PAGESIZE), bytes = count * (int64_t)sizeof(float);
  size_t usable_bytes = round_up(bytes + RED_ZONE_BYTES + (int64_t)sizeof(mapping), page_bytes);
  mapping region = {.bytes = usable_bytes + page_bytes};
  region.start =
      mmap(nullptr, region.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(region.start != MAP_FAILED);
  madvise(region.start, usable_bytes, MADV_HUGEPAGE);
  memset(region.start, POISON, usable_bytes);
  assert_int_equal(mprotect(region.start + usable_bytes, page_bytes, PROT_NONE), 0);
  char *values = region.start + usable_bytes - bytes;
  memcpy(values - RED_ZONE_BYTES - sizeof region, &region, sizeof region);
  return (float *)values;
}

void *allocate_guarded_aligned(size_t bytes) {
  return allocate_guarded_floats(round_up((int64_t)bytes, 64) / (int64_t)sizeof(float));
}

void free_guarded(float *values) {
  if (!values) return;
  const unsigned char *red_zone = (unsigned char *)values - RED_ZONE_BYTES;
  for (int i = 0; i < RED_ZONE_BYTES; i++) assert_int_equal(red_zone[i], POISON);
  mapping region;
  memcpy(&region, red_zone - sizeof region, sizeof region);
  munmap(region.start, region.bytes);
}

double compute_relative_error(const float *actual, const double *expected, int64_t count) {
  double max_magnitude = 0, max_error = 0;
  for (int64_t i = 0; i < count; i++) {
    if (isfinite(expected[i]) && isfinite(actual[i])) {
      max_magnitude = fmax(max_magnitude, fabs(expected[i]));
      max_error = fmax(max_error, fabs(actual[i] - expected[i]));
    } else if (actual[i] != expected[i] && !(isnan(actual[i]) && isnan(expected[i]))) {
      return INFINITY;
    }
  }
  return max_error == 0 ? 0 : max_error / max_magnitude;
}

int count_supported_isas() {
  int count = 0;
  for (int i = 0; i < KERNEL_BUILD_COUNT; i++)
    count += is_build_supported(i, detect_cpu_features());
  return count;
}

cpu_features get_supported_isa(int index) {
  for (int i = 0;; i = (i + 1) % KERNEL_BUILD_COUNT)
    if (is_build_supported(i, detect_cpu_features()) && index-- == 0)
      return KERNEL_BUILDS[i].required_features;
}

cpu_features get_benchmark_isa(const char *name) {
  for (int i = 0; i < KERNEL_BUILD_COUNT; i++)
    if (strcmp(name, KERNEL_BUILDS[i].name) == 0)
      return detect_cpu_features() & KERNEL_BUILDS[i].required_features;
  return detect_cpu_features();
}

static int64_t get_cache_bytes(int name, int64_t default_bytes) {
  long bytes = sysconf(name);
  return bytes > 0 ? bytes : default_bytes;
}

weft_machine create_test_machine(cpu_features isa, int threads) {
  return (weft_machine){isa, threads, get_cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
                        get_cache_bytes(_SC_LEVEL2_CACHE_SIZE, 1 << 20),
                        min64(get_cache_bytes(_SC_LEVEL3_CACHE_SIZE, 32 << 20), 32 << 20)};
}

void run_on_team(int threads, team_job *job, void *context) {
#pragma omp parallel num_threads(threads)
  job(context, (thread_context){omp_get_thread_num(), threads});
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double measure_team_seconds(int threads, team_job *job, void *context, double seconds) {
  double times[1001], deadline = omp_get_wtime() + seconds;
  int count = 0;
  while (count < 3 || (count < COUNT_OF(times) && omp_get_wtime() < deadline)) {
    double start = omp_get_wtime();
    run_on_team(threads, job, context);
    times[count++] = omp_get_wtime() - start;
  }
  qsort(times, count, sizeof *times, compare_doubles);
  return times[count / 2];
}
