// Implements the event counter with a bounded spin followed by a futex wait.
#include "runtime/threading/event_counter.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Several times the latency of a futex wake-up. After a longer wait the signaling thread probably
// has no CPU, and spinning would keep it from getting this one.
constexpr double SPIN_SECONDS = 200e-6;

double get_monotonic_seconds() {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void event_counter_signal(event_counter *self, int value) {
  self->value = value;
  if (!self->waiter_count) return;
  self->shares_cpu_with_waiter = self->waiter_cpu == sched_getcpu();
  syscall(SYS_futex, &self->value, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void event_counter_wait(event_counter *self, int min_value) {
  for (double deadline = get_monotonic_seconds() + SPIN_SECONDS;
       self->value < min_value && !self->shares_cpu_with_waiter &&
       get_monotonic_seconds() < deadline;) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  for (int observed; (observed = self->value) < min_value; self->waiter_count--) {
    self->waiter_cpu = sched_getcpu();
    self->waiter_count++;
    syscall(SYS_futex, &self->value, FUTEX_WAIT_PRIVATE, observed, nullptr);
  }
}
