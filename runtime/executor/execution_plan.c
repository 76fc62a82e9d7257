// Creates execution plans, chooses their parallelization and micro-batch size, and caches them.
#include "runtime/executor/execution_plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/support/pages.h"

// A batch is split over pools only if its work exceeds this multiple of `small_plan_cycles`.
constexpr int MIN_SPLIT_WORK_FACTOR = 4;
// A batch runs in micro-batches if its arena exceeds both this size per thread and half the size of
// the weights, which every micro-batch reads again.
constexpr size_t MICRO_BATCH_ARENA_BYTES_PER_THREAD = 8 << 20;
constexpr double MAX_MICRO_BATCH_SLOWDOWN = 1.05;
// The fixed cost of a micro-batch, in samples, for trading their count against padding.
constexpr double MICRO_BATCH_OVERHEAD = 0.1;

// ---- Compilation ----

typedef struct {
  const execution_plan *plan;
  compile_options options;
  int64_t batch_size;  // if not 0, overrides the batch dimension of `plan`
  weft_graph **out_graph;
} compile_job;

static bool run_compile_job(void *context) {
  compile_job *job = context;
  const execution_plan *self = job->plan;
  symbolic_dim *dims = malloc((self->dim_count + 1) * sizeof *dims);
  if (!dims) return fail_no_memory();
  memcpy(dims, self->dims, self->dim_count * sizeof *dims);
  if (job->batch_size) dims[self->batch_dim_index].size = job->batch_size;
  job->options.dims = dims;
  return model_compile_graph(self->model, &job->options, job->out_graph);
}

static bool compile_for_batch(const execution_plan *self, compile_options options,
                              int64_t batch_size, weft_graph **out_graph) {
  graph_destroy(*out_graph);
  *out_graph = nullptr;
  options.mode = self->mode;
  options.dim_count = self->dim_count;
  compile_job job = {self, options, batch_size, out_graph};
  bool ok = run_as_primary_thread(options.machine.threads, run_compile_job, &job);
  free((void *)job.options.dims);
  return ok;
}

static int64_t count_partition_samples(const execution_plan *self, int partition) {
  if (self->kind != EXEC_DATA_PARALLEL) return self->dims[self->batch_dim_index].size;
  return self->first_sample[partition + 1] - self->first_sample[partition];
}

// Returns the batch size that the graph of `partition` is compiled for; 0 for the whole request.
static int64_t get_compiled_batch_size(const execution_plan *self, int partition) {
  if (self->kind != EXEC_DATA_PARALLEL && self->micro_batch_count == 1) return 0;
  return divide_round_up(count_partition_samples(self, partition), self->micro_batch_count);
}

int64_t execution_plan_count_micro_batches(const execution_plan *self, int partition) {
  return self->micro_batch_count == 1 ? 1
                                      : divide_round_up(count_partition_samples(self, partition),
                                                        get_compiled_batch_size(self, partition));
}

int64_t execution_plan_get_first_sample(const execution_plan *self, int partition,
                                        int64_t micro_batch) {
  int64_t partition_start = self->kind == EXEC_DATA_PARALLEL ? self->first_sample[partition] : 0;
  if (micro_batch == 0) return partition_start;
  int64_t size = get_compiled_batch_size(self, partition);
  return partition_start +
         min64(micro_batch * size, count_partition_samples(self, partition) - size);
}

bool execution_plan_compile(const execution_plan *self, int pool_index, weft_graph **out_graph) {
  const weft_runtime *runtime = self->model->runtime;
  compile_options options = {
      .machine = runtime->pools[pool_index].placement.machine,
      .pool_count = self->kind == EXEC_INTER_OP ? runtime->identical_pool_count : 1};
  if (self->kind == EXEC_ON_CALLER) options.machine.threads = 1;
  return compile_for_batch(self, options, get_compiled_batch_size(self, pool_index), out_graph);
}

bool execution_plan_build_instance(const execution_plan *self, int pool_index,
                                   plan_instance *instance) {
  if (instance->program) return true;
  weft_model *model = self->model;
  packed_weights_cache *weights =
      &model->weights_caches[model->runtime->pools[pool_index].weights_cache_index];
  bool has_graph = instance->graph && !instance->was_build_attempted;
  instance->was_build_attempted = true;
  if (!has_graph && !execution_plan_compile(self, pool_index, &instance->graph)) return false;
  if (self->kind == EXEC_ON_CALLER &&
      !(instance->private_arena = pages_allocate_huge(
            graph_get_arena(instance->graph), instance->graph->arena_bytes, "the plan's tensors")))
    return false;
  instance->program =
      program_create(instance->graph, self->kind == EXEC_INTER_OP ? pool_index : 0, model, weights);
  return instance->program != nullptr;
}

// ---- Choosing the execution kind ----

static double sum_work_cycles(const weft_graph *graph) {
  double cycles = 0;
  for (int i = 0; i < graph->node_count; i++)
    if (graph->nodes[i]->step >= 0) cycles += graph->nodes[i]->choice->cycles;
  return cycles * graph->machine->threads;
}

// Distributes the samples in proportion to thread counts, over as many pools as get at least one.
// Returns false if that is fewer than two pools.
static bool distribute_samples(execution_plan *self, int64_t batch_size) {
  const weft_runtime *runtime = self->model->runtime;
  self->first_sample = arena_allocate(&self->memory, runtime->info.pool_count + 1, sizeof(int64_t));
  for (self->partition_count = (int)min64(batch_size, runtime->info.pool_count);
       self->partition_count > 1; self->partition_count--) {
    int64_t total_threads = 0, cumulative_threads = 0;
    for (int i = 0; i < self->partition_count; i++) total_threads += runtime->info.pools[i].threads;
    bool all_have_samples = true;
    for (int i = 0; i < self->partition_count; i++) {
      cumulative_threads += runtime->info.pools[i].threads;
      self->first_sample[i + 1] = divide_round_up(batch_size * cumulative_threads, total_threads);
      all_have_samples &= count_partition_samples(self, i) > 0;
    }
    if (all_have_samples) return true;
  }
  return false;
}

// Sets `batch_dim_index` and returns the batch size; 0 if axis 0 of input 0 is not symbolic.
static int64_t find_batch_size(execution_plan *self) {
  const char *name = weft_model_size_name(self->model, 0, 0);
  while (name && strcmp(self->dims[self->batch_dim_index].name, name) != 0) self->batch_dim_index++;
  return name ? self->dims[self->batch_dim_index].size : 0;
}

static bool can_split_batch(const execution_plan *self) {
  compile_options options = {.machine = self->model->runtime->pools[0].placement.machine,
                             .pool_count = 1,
                             .stop_stage = WEFT_STAGE_EXPANDED};
  weft_graph *full = nullptr, *split = nullptr;
  bool is_compiled = compile_for_batch(self, options, 0, &full), ok = is_compiled;
  for (int i = 0; ok && i < self->partition_count; i++) {
    int64_t sample_count = get_compiled_batch_size(self, i);
    if (i > 0 && sample_count == get_compiled_batch_size(self, i - 1)) continue;
    ok = (is_compiled = compile_for_batch(self, options, sample_count, &split)) &&
         has_independent_samples(full, self->dims[self->batch_dim_index].size, split, sample_count);
  }
  graph_destroy(full);
  graph_destroy(split);
  // A graph that doesn't compile for a smaller batch stays unsplit, unless memory ran out.
  if (!is_compiled && get_thread_error()->status == WEFT_NO_MEMORY) throw_error();
  return ok;
}

static bool try_data_parallel(execution_plan *self) {
  self->kind = EXEC_DATA_PARALLEL;
  if (distribute_samples(self, find_batch_size(self)) && can_split_batch(self)) return true;
  self->kind = EXEC_INTER_OP;
  return false;
}

// Returns the largest micro-batch size (at least 1) whose share of the arena is within the bound.
static int64_t get_max_micro_batch_size(const weft_graph *graph, int64_t sample_count) {
  double bound = fmax((double)get_packed_weights_bytes(graph) / 2,
                      (double)MICRO_BATCH_ARENA_BYTES_PER_THREAD * graph->machine->threads);
  if ((double)graph->arena_bytes <= bound) return sample_count;
  return max64((int64_t)((double)sample_count * bound / (double)graph->arena_bytes), 1);
}

// Returns the count with the least padding and overhead, for sizes from `max_size` to about half.
static int64_t choose_micro_batch_count(int64_t sample_count, int64_t max_size) {
  int64_t min_count = divide_round_up(sample_count, max_size), best_count = min_count;
  double best_cost = INFINITY;
  for (int64_t count = min_count; count <= min64(2 * min_count, sample_count); count++) {
    double cost =
        (double)count * ((double)divide_round_up(sample_count, count) + MICRO_BATCH_OVERHEAD);
    if (cost >= best_cost) continue;
    best_cost = cost;
    best_count = count;
  }
  return best_count;
}

// Replaces `*first_graph` by a graph for one micro-batch, if that saves memory. The micro-batch
// size doubles until the slowdown is within MAX_MICRO_BATCH_SLOWDOWN.
static bool try_micro_batches(execution_plan *self, weft_graph **first_graph) {
  if (find_batch_size(self) < 2) return true;
  int64_t sample_count = count_partition_samples(self, 0);
  double max_work_per_sample =
      MAX_MICRO_BATCH_SLOWDOWN * sum_work_cycles(*first_graph) / (double)sample_count;
  bool is_replaced = false;
  for (int64_t max_size = get_max_micro_batch_size(*first_graph, sample_count);
       max_size < sample_count; max_size *= 2) {
    self->micro_batch_count = choose_micro_batch_count(sample_count, max_size);
    if (!can_split_batch(self)) break;
    is_replaced = true;
    if (!execution_plan_compile(self, 0, first_graph)) {
      if (get_thread_error()->status == WEFT_NO_MEMORY) return false;
      break;
    }
    // Padding counts as a slowdown only if little memory is saved. Otherwise the arena's size would
    // depend on the batch size's factors.
    double useful_samples = self->micro_batch_count == 2 ? (double)sample_count / 2
                                                         : (double)get_compiled_batch_size(self, 0);
    if (sum_work_cycles(*first_graph) <= max_work_per_sample * useful_samples) return true;
  }
  self->micro_batch_count = 1;
  return !is_replaced || execution_plan_compile(self, 0, first_graph);
}

static void record_outputs(execution_plan *self, const weft_graph *graph) {
  for (int i = 0; i < graph->output_count && graph->outputs[i].name; i++) {
    const weft_value *value = graph->outputs[i].value;
    weft_tensor output = {arena_format(&self->memory, "%s", graph->outputs[i].name), value->dtype,
                          value->shape};
    ARENA_PUSH(&self->memory, self->outputs, self->output_count, output);
    self->memory_usage.output_bytes += align_tensor_bytes(weft_get_value_bytes(value));
  }
}

// Prefers the first tensor that can't fit in memory at all: the user must fix that one first.
static void record_largest_tensor(execution_plan *self, const weft_graph *graph) {
  const weft_value *largest = graph->outputs[0].value;
  size_t max_bytes = 0;
  for (int i = 0; i < graph->node_count; i++) {
    const weft_value *value = graph->nodes[i]->outputs[0];
    if (weft_get_value_bytes(value) <= max_bytes || !pages_can_fit(max_bytes)) continue;
    max_bytes = weft_get_value_bytes(largest = value);
  }
  self->largest_node_location = arena_format(&self->memory, "%s:%d: node '%s'", graph->path,
                                             largest->node->line, largest->node->name);
  self->largest_shape = largest->shape;
}

bool execution_plan_annotate_error(const execution_plan *self) {
  error_record cause = *get_thread_error();
  return cause.status == WEFT_NO_MEMORY &&
         fail(WEFT_NO_MEMORY, "%s: %s; the node's output has shape %s", self->largest_node_location,
              cause.message, format_shape(&self->largest_shape).text);
}

static bool initialize_plan(void *context) {
  execution_plan *self = context;
  const weft_runtime *runtime = self->model->runtime;
  self->dims = arena_copy(&self->memory, self->dims, self->dim_count * sizeof(symbolic_dim));
  self->pool_instances =
      arena_allocate(&self->memory, runtime->info.pool_count, sizeof(plan_instance));
  bool allows_multiple_pools =
      runtime->info.pool_count > 1 && !runtime->options.streams && self->mode == WEFT_INFERENCE;
  weft_graph **first_graph = &self->pool_instances[0].graph;
  self->kind = allows_multiple_pools ? EXEC_INTER_OP : EXEC_SINGLE_POOL;
  if (!execution_plan_compile(self, 0, first_graph)) return false;
  record_outputs(self, *first_graph);
  record_largest_tensor(self, *first_graph);

  double total_cycles = sum_work_cycles(*first_graph);
  if (total_cycles < runtime->small_plan_cycles)
    self->kind = EXEC_ON_CALLER;
  else if (!(allows_multiple_pools &&
             total_cycles > MIN_SPLIT_WORK_FACTOR * runtime->small_plan_cycles &&
             try_data_parallel(self)) &&
           count_used_pools(*first_graph) == 1)
    self->kind = EXEC_SINGLE_POOL;
  if (self->kind != EXEC_DATA_PARALLEL)
    self->partition_count = self->kind == EXEC_INTER_OP ? count_used_pools(*first_graph) : 1;
  bool can_reuse_graph =
      self->kind == EXEC_INTER_OP || (self->kind == EXEC_SINGLE_POOL && !allows_multiple_pools);
  if (!can_reuse_graph && !execution_plan_compile(self, 0, first_graph)) return false;
  bool allows_micro_batches = self->mode == WEFT_INFERENCE &&
                              (self->kind == EXEC_SINGLE_POOL || self->kind == EXEC_DATA_PARALLEL);
  if (allows_micro_batches && !try_micro_batches(self, first_graph)) return false;
  self->memory_usage.arena_bytes = (*first_graph)->arena_bytes;
  self->memory_usage.weights_bytes = get_packed_weights_bytes(*first_graph);
  runtime_log(runtime, "%s: planned %d steps; %s", self->model->path, (*first_graph)->step_count,
              execution_plan_describe(self, &self->memory));
  return true;
}

static const char *describe_pools(const execution_plan *self, arena *memory) {
  if (self->kind == EXEC_ON_CALLER) return "the plan is small, so it runs on the calling thread";
  if (self->kind == EXEC_SINGLE_POOL) return "the plan runs on one pool";
  if (self->kind == EXEC_INTER_OP)
    return arena_format(memory, "independent branches run in parallel on %d pools",
                        self->partition_count);
  const char *text = arena_format(memory, "dimension '%s' is split over %d pools, as ",
                                  self->dims[self->batch_dim_index].name, self->partition_count);
  for (int i = 0; i < self->partition_count; i++)
    text = arena_format(memory, "%s%s%" PRId64, text, i ? " + " : "",
                        count_partition_samples(self, i));
  return text;
}

const char *execution_plan_describe(const execution_plan *self, arena *memory) {
  const char *pools = describe_pools(self, memory);
  if (self->micro_batch_count == 1) return pools;
  int64_t size = get_compiled_batch_size(self, 0),
          remainder = count_partition_samples(self, 0) % size;
  return arena_format(
      memory, "%s; to save memory, the batch runs as %" PRId64 " micro-batches of %s=%" PRId64 "%s",
      pools, self->micro_batch_count, self->dims[self->batch_dim_index].name, size,
      remainder ? arena_format(memory, ", the last padded from %" PRId64, remainder) : "");
}

// ---- The plan cache ----

static void destroy_plan(execution_plan *self) {
  for (int i = 0; self->pool_instances && i < self->model->runtime->info.pool_count; i++)
    graph_destroy(self->pool_instances[i].graph);
  for (plan_instance *instance = self->free_instances, *next; instance; instance = next) {
    next = instance->next;
    graph_destroy(instance->graph);
    free(instance);
  }
  arena_deinit(&self->memory);
  free(self);
}

void evict_execution_plans(weft_model *model, int keep_count) {
  for (execution_plan **link = &model->plans, *plan; (plan = *link); keep_count--) {
    if (keep_count > 0 || plan->reference_count) {
      link = &plan->next;
      continue;
    }
    *link = plan->next;
    destroy_plan(plan);
  }
}

static execution_plan *unlink_or_create_plan(weft_model *model, weft_mode mode,
                                             const symbolic_dim *dims, int dim_count) {
  for (execution_plan **link = &model->plans, *plan; (plan = *link); link = &plan->next) {
    if (plan->mode != mode || plan->dim_count != dim_count ||
        memcmp(plan->dims, dims, dim_count * sizeof *dims) != 0)
      continue;
    *link = plan->next;
    return plan;
  }
  execution_plan *new_plan = malloc(sizeof *new_plan);
  if (!new_plan) return (void)fail_no_memory(), nullptr;
  *new_plan = (execution_plan){
      .model = model, .mode = mode, .dims = dims, .dim_count = dim_count, .micro_batch_count = 1};
  if (call_protected(initialize_plan, new_plan)) return new_plan;
  destroy_plan(new_plan);
  return nullptr;
}

execution_plan *execution_plan_acquire(weft_model *model, weft_mode mode, const symbolic_dim *dims,
                                       int dim_count) {
  pthread_mutex_lock(&model->lock);
  // Evict before the lookup, so that a new plan can reuse the oldest plan's packed weights. The
  // cache may then exceed `plan_limit` by one until the next call.
  evict_execution_plans(model, model->plan_limit);
  execution_plan *self = unlink_or_create_plan(model, mode, dims, dim_count);
  if (self) {
    self->reference_count++;
    self->next = model->plans;
    model->plans = self;
  }
  pthread_mutex_unlock(&model->lock);
  return self;
}

plan_instance *execution_plan_acquire_instance(execution_plan *self) {
  pthread_mutex_lock(&self->model->lock);
  plan_instance *instance =
      self->free_instances ? self->free_instances : calloc(1, sizeof *instance);
  if (instance) self->free_instances = instance->next;
  if (instance && !instance->graph) {  // the first instance takes the graph from initialize_plan
    instance->graph = self->pool_instances[0].graph;
    self->pool_instances[0].graph = nullptr;
  }
  pthread_mutex_unlock(&self->model->lock);
  if (!instance) (void)fail_no_memory();
  return instance;
}

void execution_plan_release(execution_plan *self, plan_instance *caller_instance) {
  pthread_mutex_lock(&self->model->lock);
  if (caller_instance) {
    caller_instance->next = self->free_instances;
    self->free_instances = caller_instance;
  }
  self->reference_count--;
  pthread_mutex_unlock(&self->model->lock);
}
