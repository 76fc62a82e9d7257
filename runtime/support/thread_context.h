// A thread's index in its team, and work partitioning. Every thread calls a kernel with the same
// arguments, and the kernel selects that thread's share. The caller then waits for all threads.
#pragma once

#include <stdint.h>

// Kernels do not link against the runtime, so they call its barrier through a function pointer.
typedef struct barrier {
  void (*wait)(struct barrier *self, int thread_count);
} barrier;

typedef struct {
  int index, count;
  barrier *barrier;  // nullptr to use the OpenMP barrier
} thread_context;

typedef struct {
  int64_t begin, end;
} range;

static inline int64_t get_range_size(range r) { return r.end - r.begin; }

// Returns range `index` of [0, total) split into part_count ranges whose sizes differ by 0 or 1.
static inline range split_range(int64_t total, int64_t index, int64_t part_count) {
  return (range){total * index / part_count, total * (index + 1) / part_count};
}

// Returns this thread's range of [0, total).
static inline range get_thread_share(thread_context self, int64_t total) {
  return split_range(total, self.index, self.count);
}

// Waits for all threads of the team. Does nothing in a team of one, which may run outside any
// parallel region, or next to other teams inside one.
static inline void wait_at_barrier(thread_context self) {
  if (self.count > 1 && self.barrier) {
    self.barrier->wait(self.barrier, self.count);
  } else if (self.count > 1) {
#pragma omp barrier
  }
}

// Calls `job` on `thread_count` threads of the calling primary thread's team. A step must use this
// instead of OpenMP, where even a one-thread region can set the affinity of the calling thread,
// which may belong to the host application.
void team_run(int thread_count, void (*job)(void *context, thread_context self), void *context);
