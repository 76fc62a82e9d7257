// Implements a thread pool: its primary thread's task loop, its team's barrier, and its arena.
#include "runtime/threading/thread_pool.h"

#include <omp.h>
#include <sched.h>
#include <signal.h>

#include "runtime/support/memory_limit.h"
#include "runtime/support/pages.h"
#include "runtime/support/thread_context.h"
#include "runtime/threading/event_counter.h"

// Denormals are flushed to zero, because they can make arithmetic 100 times slower. Rounding is to
// nearest and exceptions are masked, regardless of the host program's settings.
#if defined(__x86_64__)
#include <xmmintrin.h>
#define KERNEL_FLOAT_MODE 0x9FC0U
static uint64_t get_float_mode() { return _mm_getcsr(); }
static void set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#else
#define KERNEL_FLOAT_MODE (1U << 24)
static uint64_t get_float_mode() {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

bool run_as_primary_thread(int thread_count, bool (*job)(void *context), void *context) {
  uint64_t saved_mode = get_float_mode();
  int saved_thread_count = omp_get_max_threads();
  set_float_mode(KERNEL_FLOAT_MODE);
  omp_set_num_threads(thread_count);
  bool ok = call_protected(job, context);
  omp_set_num_threads(saved_thread_count);
  set_float_mode(saved_mode);
  return ok;
}

// ---- The team ----

static thread_local const thread_pool *current_pool;

bool is_pool_thread() { return current_pool != nullptr; }

// Returns false if the CPU binding is rejected, which costs only speed and sets no error.
static bool bind_thread_to_pool(const thread_pool *self) {
  current_pool = self;
  set_float_mode(KERNEL_FLOAT_MODE);
  return hwloc_set_cpubind(self->runtime->topology, self->placement.cpus, HWLOC_CPUBIND_THREAD) ==
         0;
}

// Replaces OpenMP's barrier, which spins for milliseconds even if two threads share a CPU.
typedef struct {
  barrier base;
  atomic_int arrived_count;
  alignas(64) event_counter generation_counter;
} team_barrier;

static void wait_for_team(barrier *base, int thread_count) {
  team_barrier *self = (team_barrier *)base;
  int generation = self->generation_counter.value + 1;
  if (++self->arrived_count < thread_count) {
    event_counter_wait(&self->generation_counter, generation);
  } else {
    atomic_store_explicit(&self->arrived_count, 0, memory_order_relaxed);
    event_counter_signal(&self->generation_counter, generation);
  }
}

// Linux can leave a woken thread on its waker's CPU for seconds, even if another CPU is idle.
static void migrate_from_cpu(int cpu) {
  cpu_set_t allowed_cpus, other_cpus;
  if (sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) != 0) return;
  other_cpus = allowed_cpus;
  CPU_CLR(cpu, &other_cpus);
  if (sched_setaffinity(0, sizeof other_cpus, &other_cpus) == 0)
    sched_setaffinity(0, sizeof allowed_cpus, &allowed_cpus);
}

void team_run(int thread_count, void (*job)(void *context, thread_context self), void *context) {
  if (thread_count == 1) {
    job(context, (thread_context){0, 1});
    return;
  }
  const thread_pool *pool = current_pool;
  team_barrier region_barrier = {{wait_for_team}};
  int primary_cpu = sched_getcpu();
#pragma omp parallel num_threads(thread_count)
  {
    // OpenMP recreates threads after oneDNN uses a smaller team, and OMP_PROC_BIND binds the new
    // threads to the wrong CPUs.
    if (current_pool != pool) bind_thread_to_pool(pool);
    if (omp_get_thread_num() > 0 && sched_getcpu() == primary_cpu) migrate_from_cpu(primary_cpu);
    job(context,
        (thread_context){omp_get_thread_num(), omp_get_num_threads(), &region_barrier.base});
  }
}

// ---- The primary thread ----

// Blocks until the pool has a task or is stopping. Returns with the runtime's lock held.
static void wait_for_task(thread_pool *self) {
  pthread_mutex_lock(&self->runtime->lock);
  while (!self->queue_head && !self->is_stopping)
    pthread_cond_wait(&self->task_available, &self->runtime->lock);
}

// Blocks a new team, which would otherwise spin in OpenMP while the host needs a CPU to compile its
// first model.
static void wait_for_first_task(void *context, thread_context thread) {
  thread_pool *self = context;
  if (thread.index == 0) {
    wait_for_task(self);
    pthread_mutex_unlock(&self->runtime->lock);
  }
  wait_at_barrier(thread);
  // A woken thread may need the primary thread's CPU, which only team_barrier yields.
  wait_at_barrier(thread);
}

static void create_team(thread_pool *self) {
  // oneDNN spins forever if the team has fewer threads than it requested.
  omp_set_dynamic(0);
  omp_set_max_active_levels(1);
  // Under OMP_PROC_BIND, this call binds the thread to the first OpenMP place, which happens only
  // once per thread.
  omp_get_place_num();
  if (!bind_thread_to_pool(self)) runtime_log(self->runtime, "a pool can't be bound to its CPUs");
  // OpenMP spins until its new threads have run, so move off the host thread's CPU first.
  if (sched_getcpu() == self->creator_cpu) migrate_from_cpu(self->creator_cpu);
  team_run(self->placement.machine.threads, wait_for_first_task, self);
}

// Blocks for the next task. Returns nullptr once the pool is stopping and its queue is empty.
static task *dequeue_task(thread_pool *self) {
  wait_for_task(self);
  task *next = self->queue_head;
  if (next) self->queue_head = next->next;
  pthread_mutex_unlock(&self->runtime->lock);
  return next;
}

static void *run_primary_thread(void *context) {
  thread_pool *self = context;
  pthread_setname_np(pthread_self(), "weft");
  create_team(self);
  for (task *next; (next = dequeue_task(self));) next->run(next);
  // Terminate the OpenMP threads, which would otherwise outlive the pool.
  omp_pause_resource_all(omp_pause_soft);
  arena_deinit(&self->pages);
  return nullptr;
}

static void stop_pool(void *object) {
  thread_pool *self = object;
  pthread_mutex_lock(&self->runtime->lock);
  self->is_stopping = true;
  pthread_cond_signal(&self->task_available);
  pthread_mutex_unlock(&self->runtime->lock);
  pthread_join(self->primary_thread, nullptr);
}

// The new thread blocks signals, so that the host's threads receive them. SIGSEGV, SIGBUS and
// SIGPROF stay with the thread that causes them.
static bool start_thread(pthread_t *thread, void *(*body)(void *context), void *context) {
  sigset_t blocked_mask, saved_mask;
  sigfillset(&blocked_mask);
  sigdelset(&blocked_mask, SIGSEGV);
  sigdelset(&blocked_mask, SIGBUS);
  sigdelset(&blocked_mask, SIGPROF);
  pthread_sigmask(SIG_SETMASK, &blocked_mask, &saved_mask);
  int error_code = pthread_create(thread, nullptr, body, context);
  pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
  return !error_code || fail(WEFT_NO_MEMORY, "can't start a thread: %s", strerror(error_code));
}

static void *wait_for_release(void *released) {
  event_counter_wait(released, 1);
  return nullptr;
}

bool check_thread_creation(arena *memory, int thread_count) {
  pthread_t *threads = arena_allocate(memory, thread_count, sizeof *threads);
  event_counter released = {};
  int started_count = 0;
  while (started_count < thread_count &&
         start_thread(&threads[started_count], wait_for_release, &released))
    started_count++;
  event_counter_signal(&released, 1);
  for (int i = 0; i < started_count; i++) pthread_join(threads[i], nullptr);
  return started_count == thread_count;
}

bool thread_pool_start(thread_pool *self, weft_runtime *runtime, pool_placement placement) {
  *self = (thread_pool){runtime, placement, .creator_cpu = sched_getcpu(),
                        .task_available = PTHREAD_COND_INITIALIZER};
  if (!start_thread(&self->primary_thread, run_primary_thread, self)) return false;
  arena_defer(&runtime->memory, stop_pool, self);
  return true;
}

void thread_pool_enqueue(thread_pool *self, task *new_task) {
  new_task->next = nullptr;
  *(self->queue_head ? &self->queue_tail->next : &self->queue_head) = new_task;
  self->queue_tail = new_task;
  self->task_count++;
  pthread_cond_signal(&self->task_available);
}

bool thread_pool_reserve_arena(thread_pool *self, size_t bytes) {
  if (self->tensor_arena && bytes <= self->tensor_arena_bytes) return true;
  arena_deinit(&self->pages);
  self->tensor_arena = nullptr;
  self->tensor_arena = pages_allocate_huge(&self->pages, bytes, "the plan's tensors");
  self->tensor_arena_bytes = bytes;
  self->is_populated = false;
  return self->tensor_arena != nullptr;
}

bool thread_pool_populate_arena(thread_pool *self) {
  if (self->is_populated) return true;
  // Weights may have been loaded since the arena was reserved.
  if (!memory_limit_check_growth(self->tensor_arena_bytes, "the plan's tensors")) return false;
  pages_populate(self->tensor_arena, self->tensor_arena_bytes, self->placement.machine.threads);
  return self->is_populated = true;
}
