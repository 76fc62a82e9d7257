// A thread pool is a primary thread bound to a NUMA node, its OpenMP team, and one arena for the
// tensors of the running request. Both oneDNN's and weft's kernels run on that team.
#pragma once

#include <pthread.h>

#include "runtime/threading/topology.h"
#include "runtime/weft_inspect.h"

typedef struct task {
  struct task *next;
  void (*run)(struct task *self);  // the task may be freed before this returns
} task;

typedef struct {
  weft_runtime *runtime;
  pool_placement placement;
  int weights_cache_index;  // the index of the first pool on the same NUMA node
  pthread_t primary_thread;
  int creator_cpu;  // the CPU of the thread that called thread_pool_start

  // Protected by the runtime's lock.
  pthread_cond_t task_available;
  task *queue_head, *queue_tail;
  int task_count;  // queued or running; each task decrements it when it completes
  bool is_stopping;

  // Used only by the primary thread.
  arena pages;
  char *tensor_arena;
  size_t tensor_arena_bytes;
  bool is_populated;
} thread_pool;

struct weft_runtime {
  arena memory;
  hwloc_topology_t topology;
  weft_runtime_options options;
  weft_runtime_info info;
  thread_pool *pools;
  // This many leading pools have equal thread counts and cache sizes, so they compile identical
  // plans and produce identical bits.
  int identical_pool_count;
  // A plan whose predicted single-thread cost is below this runs on the calling thread.
  double small_plan_cycles;
  unsigned fork_generation;  // the fork count of the process that created the runtime

  // One lock for all queues, so that tasks enqueued together have the same order in each.
  pthread_mutex_t lock;
  int submitted_count;  // asynchronous requests in flight
};

// Formats a message and passes it to the user's `log` callback, if any.
void runtime_log(const weft_runtime *runtime, const char *format, ...) PRINTF_LIKE(2);
// Returns true in the child of a fork, which has none of the runtime's threads.
bool runtime_is_inherited(const weft_runtime *runtime);
// Fails with WEFT_INVALID if `runtime` was inherited through a fork.
bool runtime_check_usable(const weft_runtime *runtime);

// Starts and joins `thread_count` threads, and fails with WEFT_NO_MEMORY if one can't start. OpenMP
// would terminate the process in that case. Call it under `call_protected`.
bool check_thread_creation(arena *memory, int thread_count);
// Starts the primary thread, or fails with WEFT_NO_MEMORY. The pool stops when the runtime's arena
// is deinitialized.
bool thread_pool_start(thread_pool *self, weft_runtime *runtime, pool_placement placement);
// Appends `new_task`, which the caller owns, to the queue. Requires the runtime's lock.
void thread_pool_enqueue(thread_pool *self, task *new_task);
// Grows `tensor_arena` to at least `bytes`, which discards its contents. Fails if memory runs out.
// Call it on the primary thread, under `call_protected`.
bool thread_pool_reserve_arena(thread_pool *self, size_t bytes);
// Prefaults the pages of a new arena on all threads of the team. Fails if the pages would exceed
// the container's memory limit.
bool thread_pool_populate_arena(thread_pool *self);
// Returns whether the calling thread belongs to a pool.
bool is_pool_thread();

// Runs `job` on the calling thread, under `call_protected`, with a pool's floating-point mode and
// `thread_count` OpenMP threads. Restores both settings, and returns whether `job` succeeded.
bool run_as_primary_thread(int thread_count, bool (*job)(void *context), void *context);
