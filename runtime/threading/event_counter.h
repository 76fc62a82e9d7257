// A counter that one thread advances and other threads wait on.
#pragma once

#include <stdatomic.h>

typedef struct {
  atomic_int value, waiter_count;
  atomic_int waiter_cpu;
  atomic_int shares_cpu_with_waiter;  // whether the last wake-up was sent from `waiter_cpu`
  char cache_line_padding[64 - 4 * sizeof(atomic_int)];
} event_counter;

// Sets the counter to `value`, and wakes all blocked waiters.
void event_counter_signal(event_counter *self, int value);
// Returns once the counter is at least `min_value`. Spins briefly, unless spinning would keep the
// signaling thread from running, and then blocks.
void event_counter_wait(event_counter *self, int min_value);

// Returns the time of CLOCK_MONOTONIC.
double get_monotonic_seconds();
