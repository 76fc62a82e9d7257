// A request is one run of an execution plan: its dispatch to the pools, and its completion.
#pragma once

#include "runtime/executor/execution_plan.h"

typedef struct request request;

// Never shrinks, so that a run with previously used sizes allocates nothing.
typedef struct {
  void *data;
  size_t size;
} byte_buffer;

// Grows `self` to at least `size` bytes, which discards its contents. Fails if memory runs out. The
// owner frees `data`.
bool byte_buffer_reserve(byte_buffer *self, size_t size);

// The work of one pool for a request.
typedef struct {
  task task;
  request *request;
  int index, pool_index;
  const void **inputs;
  byte_buffer profile;
  int profile_count;
} request_partition;

typedef struct {
  bool is_prepare_only, is_async, is_timed;
  weft_done *callback;
  void *context;
} request_options;

struct request {
  // Set by the session while the request is idle.
  execution_plan *plan;
  plan_instance *caller_instance;  // for EXEC_ON_CALLER
  const weft_tensor *inputs;
  void **outputs;

  request_options options;
  weft_runtime *runtime;
  request_partition *partitions;  // these three arrays have one entry per pool
  char **arenas;
  event_counter *step_counters;
  int partition_count;
  atomic_bool cancelled;  // cleared by the session
  atomic_bool failed;
  error_record error;
  bool was_enqueued;  // and not yet waited for

  // Protected by the runtime's lock.
  int pending_partition_count;
  bool is_busy;
  pthread_cond_t finished;
};

// Initializes a zeroed request, with its arrays in `memory`. Call it under `call_protected`.
void request_init(request *self, arena *memory, const weft_model *model);
// Frees the profile buffers of an idle request.
void request_deinit(request *self);
// Enqueues the request on its pools. A synchronous request with a prepared `caller_instance`
// instead completes before this returns. Fails with WEFT_BUSY if the queue is full.
bool request_start(request *self, request_options options);
// Blocks until the request is idle.
void request_wait(request *self);
// Blocks until the request is idle. If it failed, sets the thread's error and returns false.
bool request_wait_for_result(request *self);
// Returns whether the calling thread is inside this request's completion callback.
bool request_is_in_callback(const request *self);
