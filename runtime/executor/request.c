// Dispatches the partitions of a request to the pools, runs them, and reports completion.
#include "runtime/executor/request.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/support/memory_limit.h"
#include "runtime/support/pages.h"

// Values of a partition's step counter. Step indices lie between READY and FINISHED.
enum { PREPARING = -1, READY, FINISHED = INT_MAX };
// Below this size, one thread copies an output faster than a parallel region starts.
enum { MIN_PARALLEL_COPY_BYTES = 128 << 10 };

static thread_local const request *callback_request;

bool request_is_in_callback(const request *self) { return callback_request == self; }

bool byte_buffer_reserve(byte_buffer *self, size_t size) {
  if (self->data && size <= self->size) return true;
  free(self->data);
  *self = (byte_buffer){allocate_checked(size, "a buffer"), size};
  return self->data != nullptr;
}

// ---- Partitions ----

static plan_instance *get_instance(const request_partition *partition) {
  const request *self = partition->request;
  return self->caller_instance ? self->caller_instance
                               : &self->plan->pool_instances[partition->pool_index];
}

// Returns the size of the weights on each NUMA node, the arena in each pool, and the outputs.
static size_t get_total_bytes(const request *self) {
  const weft_memory *usage = &self->plan->memory_usage;
  const thread_pool *pools = self->runtime->pools;
  size_t bytes =
      usage->output_bytes + usage->arena_bytes * self->partition_count + usage->weights_bytes;
  for (int i = 1; i < self->partition_count; i++)
    if (pools[i].weights_cache_index == i) bytes += usage->weights_bytes;
  return bytes;
}

static bool prepare_partition(void *context) {
  request_partition *partition = context;
  request *self = partition->request;
  plan_instance *instance = get_instance(partition);
  thread_pool *pool = &self->runtime->pools[partition->pool_index];
  if (self->cancelled) return fail(WEFT_CANCELLED, "the run was cancelled");
  if (!instance->program && !memory_limit_check_total(get_total_bytes(self), "the plan"))
    return execution_plan_annotate_error(self->plan);
  // Reserve the arena first, to reject a plan that exceeds memory before doing any work.
  if (!self->caller_instance &&
      !thread_pool_reserve_arena(pool, instance->program ? instance->graph->arena_bytes
                                                         : self->plan->memory_usage.arena_bytes))
    return execution_plan_annotate_error(self->plan);
  if (!execution_plan_build_instance(self->plan, partition->pool_index, instance) ||
      (!self->caller_instance && !thread_pool_reserve_arena(pool, instance->graph->arena_bytes)))
    return execution_plan_annotate_error(self->plan);
  // Populate the arena last, because weights are in memory twice while they are loaded.
  if (!self->caller_instance && !thread_pool_populate_arena(pool))
    return execution_plan_annotate_error(self->plan);
  self->arenas[partition->index] =
      self->caller_instance ? instance->private_arena : pool->tensor_arena;
  return true;
}

// Returns the byte offset of `micro_batch` of `partition` in `tensor`, which has the whole batch.
static size_t get_micro_batch_offset(const request_partition *partition, int64_t micro_batch,
                                     const weft_tensor *tensor) {
  int64_t first_sample =
      execution_plan_get_first_sample(partition->request->plan, partition->index, micro_batch);
  if (first_sample == 0) return 0;
  return get_tensor_bytes(&tensor->shape, tensor->dtype) / tensor->shape.dims[0] * first_sample;
}

typedef struct {
  char *destination;
  const char *source;
  size_t bytes;
} copy_job;

static void copy_thread_share(void *context, thread_context self) {
  const copy_job *job = context;
  range share = get_thread_share(self, (int64_t)job->bytes);
  memmove(job->destination + share.begin, job->source + share.begin, share.end - share.begin);
  wait_at_barrier(self);
}

static void copy_outputs(const request_partition *partition, int64_t micro_batch,
                         const program *compiled) {
  const request *self = partition->request;
  for (int i = 0; i < self->plan->output_count; i++) {
    const weft_value *value = compiled->graph->outputs[i].value;
    if (value->node->pool != compiled->partition_index || weft_get_value_bytes(value) == 0)
      continue;
    copy_job job = {(char *)self->outputs[i] +
                        get_micro_batch_offset(partition, micro_batch, &self->plan->outputs[i]),
                    compiled->addresses[value->id], weft_get_value_bytes(value)};
    team_run(job.bytes < MIN_PARALLEL_COPY_BYTES ? 1 : compiled->graph->machine->threads,
             copy_thread_share, &job);
  }
}

static bool run_micro_batch(request_partition *partition, int64_t micro_batch) {
  request *self = partition->request;
  const execution_plan *plan = self->plan;
  program *compiled = get_instance(partition)->program;
  for (int i = 0; i < plan->model->input_count; i++) {
    const char *data = self->inputs[i].data;
    partition->inputs[i] =
        data ? data + get_micro_batch_offset(partition, micro_batch, &self->inputs[i]) : nullptr;
  }
  program_bind(compiled,
               plan->kind == EXEC_INTER_OP ? self->arenas : &self->arenas[partition->index],
               partition->inputs);
  // A training step is not cancellable: that would leave only some of the weights updated.
  run_options options = {plan->mode == WEFT_TRAINING ? nullptr : &self->cancelled, nullptr,
                         plan->kind == EXEC_INTER_OP ? self->step_counters : nullptr,
                         &self->failed};
  partition->profile_count = self->options.is_timed ? compiled->step_count : 0;
  if (self->options.is_timed) {
    if (!byte_buffer_reserve(&partition->profile, compiled->step_count * sizeof(weft_step_profile)))
      return false;
    options.profile = memcpy(partition->profile.data, compiled->profile_templates,
                             compiled->step_count * sizeof(weft_step_profile));
    for (int i = 0; i < compiled->step_count; i++)
      options.profile[i].pool = is_pool_thread() ? partition->pool_index : -1;
  }
  if (!run_steps(compiled->steps, compiled->step_count, &options)) return false;
  copy_outputs(partition, micro_batch, compiled);
  return true;
}

static bool run_partition(void *context) {
  request_partition *partition = context;
  int64_t micro_batch_count =
      execution_plan_count_micro_batches(partition->request->plan, partition->index);
  for (int64_t micro_batch = 0; micro_batch < micro_batch_count; micro_batch++)
    if (!run_micro_batch(partition, micro_batch)) return false;
  return true;
}

static void run_phase(request_partition *partition, bool (*job)(void *context)) {
  request *self = partition->request;
  int thread_count = self->caller_instance
                         ? 1
                         : self->runtime->pools[partition->pool_index].placement.machine.threads;
  if (!self->failed && !run_as_primary_thread(thread_count, job, partition) &&
      !atomic_exchange(&self->failed, true))
    self->error = *get_thread_error();
}

// Inter-op parallel partitions read each other's arenas, so none starts before all are READY, or
// returns before all are FINISHED.
static void synchronize_partitions(const request_partition *partition, int phase) {
  request *self = partition->request;
  if (self->plan->kind != EXEC_INTER_OP) return;
  event_counter_signal(&self->step_counters[partition->index], phase);
  for (int i = 0; i < self->partition_count; i++)
    event_counter_wait(&self->step_counters[i], phase);
}

static void execute_partition(request_partition *partition) {
  run_phase(partition, prepare_partition);
  if (partition->request->options.is_prepare_only) return;
  synchronize_partitions(partition, READY);
  run_phase(partition, run_partition);
  synchronize_partitions(partition, FINISHED);
}

static void run_task(task *base) {
  request_partition *partition = (request_partition *)base;
  request *self = partition->request;
  weft_runtime *runtime = self->runtime;
  execute_partition(partition);
  // Free the queue slot before the callback reports completion.
  pthread_mutex_lock(&runtime->lock);
  runtime->pools[partition->pool_index].task_count--;
  bool is_last = --self->pending_partition_count == 0;
  runtime->submitted_count -= is_last && self->options.is_async;
  pthread_mutex_unlock(&runtime->lock);
  if (!is_last) return;
  if (self->options.callback) {
    if (self->failed) *get_thread_error() = self->error;
    callback_request = self;
    self->options.callback(self->options.context, get_status(!self->failed));
    callback_request = nullptr;
  }
  pthread_mutex_lock(&runtime->lock);
  self->is_busy = false;
  pthread_cond_signal(&self->finished);
  pthread_mutex_unlock(&runtime->lock);
}

// ---- Requests ----

void request_init(request *self, arena *memory, const weft_model *model) {
  int pool_count = model->runtime->info.pool_count;
  self->runtime = model->runtime;
  pthread_cond_init(&self->finished, nullptr);
  self->partitions = arena_allocate(memory, pool_count, sizeof *self->partitions);
  self->arenas = arena_allocate(memory, pool_count, sizeof *self->arenas);
  self->step_counters = arena_allocate(memory, pool_count, sizeof *self->step_counters);
  for (int i = 0; i < pool_count; i++)
    self->partitions[i] =
        (request_partition){{.run = run_task},
                            self,
                            i,
                            .inputs = arena_allocate(memory, model->input_count, sizeof(void *))};
}

void request_deinit(request *self) {
  for (int i = 0; self->partitions && i < self->runtime->info.pool_count; i++)
    free(self->partitions[i].profile.data);
}

// A model in training runs only on pool 0, which holds its variables.
static int count_eligible_pools(const request *self) {
  return self->plan->model->trainer ? 1 : self->runtime->identical_pool_count;
}

static int find_least_loaded_pool(const thread_pool *pools, int count) {
  int best = 0;
  for (int i = 1; i < count; i++)
    if (pools[i].task_count < pools[best].task_count) best = i;
  return best;
}

static void reset_request(request *self) {
  const execution_plan *plan = self->plan;
  self->partition_count = self->options.is_prepare_only && plan->kind == EXEC_SINGLE_POOL
                              ? count_eligible_pools(self)
                              : plan->partition_count;
  self->pending_partition_count = self->partition_count;
  self->failed = false;
  for (int i = 0; i < self->partition_count; i++) {
    self->partitions[i].pool_index = i;
    self->step_counters[i].value = PREPARING;
  }
}

bool request_start(request *self, request_options options) {
  weft_runtime *runtime = self->runtime;
  bool is_async = options.is_async;
  self->options = options;
  reset_request(self);
  // Even a small plan is prepared on a pool, so that the calling thread never gets an OpenMP team.
  if (!is_async && self->caller_instance && self->caller_instance->program) {
    execute_partition(&self->partitions[0]);
    return true;
  }
  pthread_mutex_lock(&runtime->lock);
  bool is_accepted = !is_async || runtime->submitted_count < runtime->options.queue_limit;
  self->is_busy = is_accepted;
  runtime->submitted_count += is_accepted && is_async;
  if (self->partition_count == 1)
    self->partitions[0].pool_index =
        find_least_loaded_pool(runtime->pools, count_eligible_pools(self));
  for (int i = 0; is_accepted && i < self->partition_count; i++)
    thread_pool_enqueue(&runtime->pools[self->partitions[i].pool_index], &self->partitions[i].task);
  pthread_mutex_unlock(&runtime->lock);
  self->was_enqueued = is_accepted;
  if (is_accepted) return true;
  error_set(WEFT_BUSY, "the queue is full: %d requests are in flight",
            runtime->options.queue_limit);
  self->error = *get_thread_error();
  self->failed = true;
  return false;
}

void request_wait(request *self) {
  if (!self->was_enqueued) return;
  pthread_mutex_lock(&self->runtime->lock);
  while (self->is_busy) pthread_cond_wait(&self->finished, &self->runtime->lock);
  pthread_mutex_unlock(&self->runtime->lock);
  self->was_enqueued = false;
}

bool request_wait_for_result(request *self) {
  request_wait(self);
  if (self->failed) *get_thread_error() = self->error;
  return !self->failed;
}
