// Inspects a session: prints its plan, profiles its steps, and observes its passes and tensors.
#include <string.h>

#include "runtime/executor/session.h"
#include "runtime/executor/steps.h"
#include "runtime/formats/plan_printer.h"
#include "runtime/support/pages.h"

typedef struct {
  weft_session *session;
  weft_plan_format format;
  const char *text;
} print_job;

static bool run_print_job(void *context) {
  print_job *job = context;
  weft_graph *graph = job->session->printed_graph;
  job->text = format_graph_plan(
      graph, job->format,
      execution_plan_describe(job->session->request.plan, graph_get_arena(graph)));
  return true;
}

// Compiles a new graph, because printing allocates in the graph, and the execution plan's own graph
// may be in use.
weft_status weft_session_plan(weft_session *session, weft_plan_format format,
                              const char **out_text) {
  print_job job = {session, format};
  bool ok = session_update_plan(session) &&
            execution_plan_compile(session->request.plan, 0, &session->printed_graph) &&
            call_protected(run_print_job, &job);
  *out_text = job.text;
  return get_status(ok);
}

typedef struct {
  weft_session *session;
  compile_options options;
  weft_probe *probe;
  weft_graph *graph;
} inspection_job;

static void probe_sources(const inspection_job *job, const program *compiled, weft_node_kind kind) {
  for (int i = 0; i < job->graph->node_count; i++) {
    const weft_node *node = job->graph->nodes[i];
    if (node->kind == kind && !node->is_constant)
      job->probe(job->options.context, node->outputs[0], compiled->addresses[node->outputs[0]->id]);
  }
}

// The nodes of a chain are consecutive, and the step of the first node runs them all.
static bool run_and_probe(const inspection_job *job) {
  weft_graph *graph = job->graph;
  weft_model *model = job->session->model;
  program *compiled = program_create(graph, 0, model, &model->weights_caches[0]);
  char *tensor_arena =
      compiled ? pages_allocate(graph_get_arena(graph), graph->arena_bytes, "the tensors")
               : nullptr;
  if (!tensor_arena) return false;
  const void **inputs = weft_allocate(graph, model->input_count, sizeof *inputs);
  for (int i = 0; i < model->input_count; i++) inputs[i] = job->session->bindings.inputs[i].data;
  program_bind(compiled, &tensor_arena, inputs);
  probe_sources(job, compiled, WEFT_INPUT);
  probe_sources(job, compiled, WEFT_VARIABLE);
  for (int i = 0, step_index = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (step_index < compiled->step_count && compiled->steps[step_index].node == node) {
      if (!run_steps(&compiled->steps[step_index], 1, &(run_options){})) return false;
      step_index++;
    }
    for (int k = 0; node->op && k < node->output_count; k++) {
      const weft_value *value = node->outputs[k];
      if (!value->layout.streamed && (!node->is_constant || value->fetches))
        job->probe(job->options.context, value, compiled->addresses[value->id]);
    }
  }
  probe_sources(job, compiled, WEFT_VARIABLE);
  return true;
}

static bool run_inspection_job(void *context) {
  inspection_job *job = context;
  return model_compile_graph(job->session->model, &job->options, &job->graph) &&
         (!job->probe || run_and_probe(job));
}

static weft_status inspect_unsplit_graph(inspection_job job) {
  weft_session *session = job.session;
  compile_options *options = &job.options;
  options->machine = session->model->runtime->pools[0].placement.machine;
  // If a pass fails, the observer still receives the results of the preceding passes.
  if (session_update_plan(session)) {
    if (session->request.plan->kind == EXEC_ON_CALLER) options->machine.threads = 1;
  } else if (job.probe || !runtime_check_usable(session->model->runtime) || is_pool_thread() ||
             !input_bindings_resolve_dimensions(&session->bindings)) {
    return get_status(false);
  }
  options->mode = session->mode;
  options->dims = session->bindings.dims;
  options->dim_count = session->bindings.dim_count;
  options->pool_count = 1;
  bool ok = run_as_primary_thread(options->machine.threads, run_inspection_job, &job);
  graph_destroy(job.graph);
  return get_status(ok);
}

weft_status weft_session_observe(weft_session *session, weft_observer *observer, void *context) {
  return inspect_unsplit_graph(
      (inspection_job){session, {.observer = observer, .context = context}});
}

weft_status weft_session_probe(weft_session *session, weft_probe *probe, void *context) {
  if (!input_bindings_check_complete(&session->bindings)) return get_status(false);
  return inspect_unsplit_graph((inspection_job){session, {.context = context}, probe});
}

weft_status weft_session_profile(weft_session *session, const weft_step_profile **out_steps,
                                 size_t *out_count) {
  if (!session_run(session, true)) return get_status(false);
  const request *last_request = &session->request;
  *out_count = 0;
  for (int i = 0; i < last_request->partition_count; i++)
    *out_count += last_request->partitions[i].profile_count;
  if (!byte_buffer_reserve(&session->profile, *out_count * sizeof(weft_step_profile)))
    return get_status(false);
  weft_step_profile *next = session->profile.data;
  *out_steps = next;
  for (int i = 0; i < last_request->partition_count;
       next += last_request->partitions[i++].profile_count)
    memcpy(next, last_request->partitions[i].profile.data,
           last_request->partitions[i].profile_count * sizeof *next);
  return WEFT_OK;
}
