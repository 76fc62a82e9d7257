// Creates the runtime: detects the machine's topology and instruction set, and starts the pools.
#include <omp.h>
#include <stdio.h>
#include <strings.h>

#include "runtime/support/integer_math.h"
#include "runtime/threading/thread_pool.h"

enum { MAX_THREADS = 1024, DEFAULT_QUEUE_LIMIT = 64 };

// About twice the round-trip latency of waking a primary thread and being woken by it.
constexpr double SMALL_PLAN_SECONDS = 100e-6;

const char *weft_version() { return WEFT_VERSION; }

// Sets `*out_isa` to the CPU's features, limited to those of the build that WEFT_MAX_ISA names.
static bool choose_isa(arena *memory, cpu_features *out_isa) {
  const char *max_isa_name = getenv("WEFT_MAX_ISA"), *valid_names = "";
  *out_isa = detect_cpu_features();
  if (!max_isa_name || !*max_isa_name) return true;
  // The x86-64 names are valid on every architecture, so that one environment serves all hosts.
  static const kernel_build builds[] = {ALL_KERNEL_BUILD_ROWS(DEFINE_KERNEL_BUILD)};
  for (size_t i = 0; i < sizeof builds / sizeof *builds; i++) {
    if (strcasecmp(max_isa_name, builds[i].name) == 0) {
      *out_isa &= builds[i].required_features;
      return true;
    }
    const char *separator = i > 1 ? ", " : i == 1 ? " or " : "";
    valid_names = arena_format(memory, "%s%s%s", builds[i].name, separator, valid_names);
  }
  return fail(WEFT_INVALID, "WEFT_MAX_ISA must be %s, not '%s'", valid_names, max_isa_name);
}

static void destroy_topology(void *topology) { hwloc_topology_destroy(topology); }

static bool load_topology(weft_runtime *self) {
  if (hwloc_topology_init(&self->topology) != 0) return fail_no_memory();
  arena_defer(&self->memory, destroy_topology, self->topology);
  hwloc_topology_set_flags(self->topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  return hwloc_topology_load(self->topology) == 0 ||
         fail(WEFT_INTERNAL, "hwloc can't read the machine's topology");
}

static weft_pool_info describe_pool(arena *memory, const pool_placement *placement) {
  size_t size = hwloc_bitmap_list_snprintf(nullptr, 0, placement->cpus) + 1;
  char *cpus = arena_allocate(memory, size, 1);
  hwloc_bitmap_list_snprintf(cpus, size, placement->cpus);
  return (weft_pool_info){placement->numa_node, placement->machine.threads, cpus};
}

void runtime_log(const weft_runtime *runtime, const char *format, ...) {
  if (!runtime->options.log) return;
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  runtime->options.log(runtime->options.log_context, message);
}

static unsigned fork_count;

static void count_fork() { fork_count++; }
static void register_fork_handler() { pthread_atfork(nullptr, nullptr, count_fork); }

bool runtime_is_inherited(const weft_runtime *runtime) {
  return runtime->fork_generation != fork_count;
}

bool runtime_check_usable(const weft_runtime *runtime) {
  return !runtime_is_inherited(runtime) ||
         fail(WEFT_INVALID, "the runtime was created before fork(); a child must create its own");
}

static bool check_options(const weft_runtime_options *options) {
  if (options->threads < 0 || options->threads > MAX_THREADS || options->streams < 0 ||
      options->streams > MAX_THREADS)
    return fail(WEFT_INVALID,
                "threads and streams must be from 1 to %d, or 0 for the default; got %d and %d",
                MAX_THREADS, options->threads, options->streams);
  if (options->threads && options->streams > options->threads)
    return fail(WEFT_INVALID, "streams = %d must not exceed threads = %d", options->streams,
                options->threads);
  return options->queue_limit >= 0 ||
         fail(WEFT_INVALID, "queue_limit must not be negative, got %d", options->queue_limit);
}

static bool start_pools(weft_runtime *self, pool_placement *placements, int pool_count,
                        cpu_features isa) {
  self->pools = arena_allocate(&self->memory, pool_count, sizeof *self->pools);
  weft_pool_info *pool_infos = arena_allocate(&self->memory, pool_count, sizeof *pool_infos);
  const weft_machine *first_machine = &placements[0].machine;
  for (int i = 0; i < pool_count; i++) {
    weft_machine *machine = &placements[i].machine;
    machine->isa = isa;
    self->identical_pool_count +=
        i == self->identical_pool_count && machine->threads == first_machine->threads;
    if (i < self->identical_pool_count) *machine = *first_machine;
    pool_infos[i] = describe_pool(&self->memory, &placements[i]);
    if (!thread_pool_start(&self->pools[i], self, placements[i])) return false;
    while (placements[self->pools[i].weights_cache_index].numa_node != placements[i].numa_node)
      self->pools[i].weights_cache_index++;
    runtime_log(self, "pool %d: NUMA node %d, CPUs %s, threads %d", i, placements[i].numa_node,
                pool_infos[i].cpus, machine->threads);
  }
  self->info = (weft_runtime_info){get_isa_name(isa),
                                   first_machine->l1_bytes,
                                   first_machine->l2_bytes,
                                   first_machine->l3_bytes,
                                   pool_count,
                                   pool_infos};
  return true;
}

static bool initialize_runtime(void *context) {
  weft_runtime *self = context;
  weft_runtime_options *options = &self->options;
  cpu_features isa;
  cpu_limits limits;
  if (!check_options(options) || !choose_isa(&self->memory, &isa) || !load_topology(self) ||
      !read_process_cpu_limits(&self->memory, self->topology, options->cpus, &limits))
    return false;
  limits.threads = options->threads;
  limits.streams = options->streams;
  if (!options->queue_limit) options->queue_limit = DEFAULT_QUEUE_LIMIT;
  self->small_plan_cycles = SMALL_PLAN_SECONDS * CYCLES_PER_SECOND;
  int pool_count = 0, thread_count = 0;
  pool_placement *placements = place_pools(&self->memory, self->topology, limits, &pool_count);
  for (int i = 0; i < pool_count; i++) {
    placements[i].machine.threads =
        (int)min64(placements[i].machine.threads, omp_get_thread_limit());
    thread_count += placements[i].machine.threads;
  }
  return check_thread_creation(&self->memory, thread_count) &&
         start_pools(self, placements, pool_count, isa);
}

weft_status weft_runtime_create(const weft_runtime_options *options, weft_runtime **out_runtime) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_fork_handler);
  weft_runtime *self = *out_runtime = malloc(sizeof *self);
  if (!self) return get_status(fail_no_memory());
  *self = (weft_runtime){.fork_generation = fork_count, .lock = PTHREAD_MUTEX_INITIALIZER};
  if (options) self->options = *options;
  if (call_protected(initialize_runtime, self)) return WEFT_OK;
  weft_runtime_destroy(self);
  *out_runtime = nullptr;
  return get_status(false);
}

// An inherited runtime is not destroyed, because its locks may be held by threads that don't exist
// in the child process.
void weft_runtime_destroy(weft_runtime *runtime) {
  if (!runtime || runtime_is_inherited(runtime)) return;
  arena_deinit(&runtime->memory);
  free(runtime);
}

weft_runtime_info weft_runtime_describe(const weft_runtime *runtime) { return runtime->info; }
