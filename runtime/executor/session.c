// Implements the session API: binds inputs and outputs, selects the plan, and starts requests.
#include "runtime/executor/session.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/support/pages.h"

static bool initialize_session(void *context) {
  weft_session *self = context;
  input_bindings_init(&self->bindings, &self->memory, self->model);
  request_init(&self->request, &self->memory, self->model);
  self->request.inputs = self->bindings.inputs;
  self->user_output_buffers =
      arena_allocate(&self->memory, self->model->source_graph->output_count, sizeof(byte_buffer));
  return true;
}

static bool create_session(weft_model *model, weft_mode mode, weft_session **out_session) {
  *out_session = nullptr;
  if (!runtime_check_usable(model->runtime)) return false;
  weft_session *self = calloc(1, sizeof *self);
  if (!self) return fail_no_memory();
  self->model = model;
  self->mode = mode;
  if (call_protected(initialize_session, self)) *out_session = self;
  if (!*out_session) weft_session_destroy(self);
  return *out_session != nullptr;
}

weft_status weft_session_create(weft_model *model, weft_session **out_session) {
  return get_status(
      create_session(model, model->trainer ? WEFT_TRAINING : WEFT_INFERENCE, out_session));
}

weft_status weft_session_create_validation(weft_model *model, weft_session **out_session) {
  *out_session = nullptr;
  return get_status(
      (model->trainer || fail(WEFT_INVALID, "the model was not loaded for training")) &&
      create_session(model, WEFT_VALIDATION, out_session));
}

static void release_plan(weft_session *self) {
  if (self->request.plan) execution_plan_release(self->request.plan, self->request.caller_instance);
  self->request.plan = nullptr;
  self->request.caller_instance = nullptr;
  self->has_results = false;
}

void weft_session_destroy(weft_session *session) {
  if (!session || runtime_is_inherited(session->model->runtime)) return;
  weft_session_cancel(session);
  request_wait(&session->request);
  release_plan(session);
  request_deinit(&session->request);
  graph_destroy(session->printed_graph);
  free(session->output_storage.data);
  free(session->output_addresses.data);
  free(session->profile.data);
  arena_deinit(&session->memory);
  free(session);
}

// Fails on a pool thread, which could deadlock by waiting for a request in its own queue.
static bool wait_until_idle(weft_session *self) {
  if (!runtime_check_usable(self->model->runtime)) return false;
  if (is_pool_thread()) return fail(WEFT_INVALID, "a callback may only read its session's outputs");
  request_wait(&self->request);
  return true;
}

weft_status weft_session_set_dim(weft_session *session, const char *name, int64_t size) {
  return get_status(wait_until_idle(session) &&
                    input_bindings_set_dimension(&session->bindings, name, size));
}

weft_status weft_session_input(weft_session *session, const char *name, weft_tensor *out_tensor) {
  return get_status(wait_until_idle(session) &&
                    input_bindings_describe_input(&session->bindings, name, out_tensor));
}

weft_status weft_session_set_input(weft_session *session, const weft_tensor *tensor) {
  return get_status(wait_until_idle(session) && input_bindings_bind(&session->bindings, tensor));
}

// A validation session has outputs beyond the model's, which only its execution plan lists.
static const char *get_output_name(const weft_session *self, int index) {
  const execution_plan *plan = self->request.plan;
  return plan && index < plan->output_count ? plan->outputs[index].name
                                            : weft_model_output_name(self->model, index);
}

static int find_output(const weft_session *self, const char *name) {
  for (int i = 0; get_output_name(self, i); i++)
    if (strcmp(get_output_name(self, i), name) == 0) return i;
  suggestion nearest = {.unknown_name = name};
  for (int i = 0; get_output_name(self, i); i++)
    suggestion_add_valid_name(&nearest, get_output_name(self, i));
  error_set(WEFT_INVALID, "%s: the graph has no output '%s'%s", self->model->path, name,
            nearest.hint);
  return -1;
}

weft_status weft_session_set_output(weft_session *session, const char *name, void *data,
                                    size_t size) {
  int index = wait_until_idle(session) ? find_output(session, name) : -1;
  if (index < 0) return get_status(false);
  if (!weft_model_output_name(session->model, index))
    return get_status(fail(WEFT_INVALID,
                           "output '%s' exists only in validation, and can't use a caller's buffer",
                           name));
  session->user_output_buffers[index] = (byte_buffer){data, size};
  return WEFT_OK;
}

bool session_update_plan(weft_session *self) {
  input_bindings *bindings = &self->bindings;
  if (!wait_until_idle(self)) return false;
  if (self->request.plan && !bindings->is_plan_stale) return true;
  if (!input_bindings_resolve_dimensions(bindings)) return false;
  execution_plan *plan =
      execution_plan_acquire(self->model, self->mode, bindings->dims, bindings->dim_count);
  if (!plan) return false;
  bindings->is_plan_stale = false;
  if (plan == self->request.plan) {
    execution_plan_release(plan, nullptr);
    return true;
  }
  release_plan(self);
  self->request.plan = plan;
  return true;
}

// Overlap is unsafe: one pool may write its outputs while another is still reading the inputs.
static bool check_no_input_overlap(const weft_session *self, const char *name, void *output,
                                   size_t bytes) {
  for (int i = 0; bytes && i < self->model->input_count; i++) {
    const weft_tensor *input = &self->bindings.inputs[i];
    uintptr_t start = (uintptr_t)input->data, size = get_tensor_bytes(&input->shape, input->dtype);
    if (size && start < (uintptr_t)output + bytes && (uintptr_t)output < start + size)
      return fail(WEFT_INVALID, "output '%s' would overwrite input '%s'", name, input->name);
  }
  return true;
}

static bool assign_output_buffers(weft_session *self) {
  const execution_plan *plan = self->request.plan;
  if (!byte_buffer_reserve(&self->output_storage, plan->memory_usage.output_bytes) ||
      !byte_buffer_reserve(&self->output_addresses, plan->output_count * sizeof(void *)))
    return execution_plan_annotate_error(plan);
  self->request.outputs = self->output_addresses.data;
  char *storage = self->output_storage.data;
  for (int i = 0; i < plan->output_count; i++) {
    const weft_tensor *output = &plan->outputs[i];
    size_t bytes = get_tensor_bytes(&output->shape, output->dtype);
    byte_buffer user_buffer =
        weft_model_output_name(self->model, i) ? self->user_output_buffers[i] : (byte_buffer){};
    if (user_buffer.data && user_buffer.size < bytes) {
      return fail(WEFT_INVALID,
                  "output '%s' of shape %s: expected a buffer of at least %zu bytes, got %zu",
                  output->name, format_shape(&output->shape).text, bytes, user_buffer.size);
    }
    self->request.outputs[i] = user_buffer.data ? user_buffer.data : storage;
    if (!check_no_input_overlap(self, output->name, self->request.outputs[i], bytes)) return false;
    storage += align_tensor_bytes(bytes);
  }
  return true;
}

static bool start_request(weft_session *self, request_options options) {
  request *next_request = &self->request;
  if (!wait_until_idle(self)) return false;
  self->has_results = false;
  next_request->cancelled = false;
  if ((!options.is_prepare_only && !input_bindings_check_complete(&self->bindings)) ||
      !session_update_plan(self) || !assign_output_buffers(self))
    return false;
  if (next_request->plan->kind == EXEC_ON_CALLER && !next_request->caller_instance &&
      !(next_request->caller_instance = execution_plan_acquire_instance(next_request->plan)))
    return false;
  self->has_results = !options.is_prepare_only;
  return request_start(next_request, options);
}

bool session_run(weft_session *self, bool is_timed) {
  return start_request(self, (request_options){.is_timed = is_timed}) &&
         request_wait_for_result(&self->request);
}

weft_status weft_session_run(weft_session *session) {
  return get_status(session_run(session, false));
}

weft_status weft_session_prepare(weft_session *session) {
  return get_status(start_request(session, (request_options){.is_prepare_only = true}) &&
                    request_wait_for_result(&session->request));
}

weft_status weft_session_submit(weft_session *session, weft_done *done, void *context) {
  return get_status(start_request(
      session, (request_options){.is_async = true, .callback = done, .context = context}));
}

weft_status weft_session_wait(weft_session *session) {
  return get_status(wait_until_idle(session) && request_wait_for_result(&session->request));
}

void weft_session_cancel(weft_session *session) { session->request.cancelled = true; }

weft_status weft_session_memory(weft_session *session, weft_memory *out_memory) {
  if (!session_update_plan(session)) return get_status(false);
  *out_memory = session->request.plan->memory_usage;
  return WEFT_OK;
}

weft_status weft_session_output(weft_session *session, const char *name, weft_tensor *out_tensor) {
  const request *last_request = &session->request;
  int index = request_is_in_callback(last_request) || session_update_plan(session)
                  ? find_output(session, name)
                  : -1;
  if (index < 0) return get_status(false);
  *out_tensor = last_request->plan->outputs[index];
  if (session->has_results && !last_request->failed)
    out_tensor->data = last_request->outputs[index];
  return WEFT_OK;
}
