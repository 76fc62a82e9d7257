// Times a library's function from C, for digits_baseline.py: Python's own call would add a tenth.
#include <stddef.h>
#include <time.h>

typedef void *function(void *, void *, void *, void *, void *, void *, void *, void *);

static double now() {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// Gives the first result that is not nullptr, which ends the calls.
void *time_calls(function *call, void *const *with, size_t count, double *out_seconds) {
  void *result = nullptr;
  double start = now();
  for (size_t i = 0; i < count && !result; i++) {
    result = call(with[0], with[1], with[2], with[3], with[4], with[5], with[6], with[7]);
    double end = now();
    out_seconds[i] = end - start;
    start = end;
  }
  return result;
}
