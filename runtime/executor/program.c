// Builds the step list of a compiled graph, and binds its values to addresses.
#include "runtime/executor/program.h"

#include <string.h>

#include "runtime/formats/plan_printer.h"

int count_used_pools(const weft_graph *graph) {
  int count = 1;
  for (int i = 0; i < graph->node_count; i++) count = (int)max64(count, graph->nodes[i]->pool + 1);
  return count;
}

static int find_input_index(const weft_model *model, const weft_node *input) {
  int index = 0;
  while (strcmp(model->inputs[index]->name, input->name) != 0) index++;
  return index;
}

static void assign_address(program *self, const weft_model *model, const weft_value *value) {
  arena *memory = graph_get_arena(self->graph);
  size_t offset_in_root = 0;
  const weft_value *root = weft_get_alias_root(value, &offset_in_root);
  if (root->node->kind == WEFT_INPUT) {
    relocation entry = {value->id, find_input_index(model, root->node)};
    ARENA_PUSH(memory, self->input_relocations, self->input_relocation_count, entry);
  } else if (root->node->step >= 0) {
    relocation entry = {value->id, root->node->pool, root->offset + offset_in_root};
    ARENA_PUSH(memory, self->arena_relocations, self->arena_relocation_count, entry);
  } else {
    self->addresses[value->id] = self->addresses[root->id];
  }
}

static double sum_operand_bytes(weft_value *const *values, int count) {
  double bytes = 0;
  for (int i = 0; i < count; i++) bytes += (double)weft_get_value_bytes(values[i]);
  return bytes;
}

static weft_step_profile describe_step(const weft_node *head) {
  weft_step_profile profile = {head->name, "", head->choice->name, format_node_layouts(head)};
  for (const weft_node *node = head; node; node = weft_get_stream_consumer(node)) {
    profile.op = weft_format(head->graph, "%s%s%s", profile.op, node == head ? "" : ">",
                             weft_get_op_label(node));
    profile.flops += node->choice->flops;
    profile.bytes += sum_operand_bytes(node->inputs, node->input_count) +
                     sum_operand_bytes(node->outputs, node->output_count);
    profile.predicted_seconds += node->choice->cycles / CYCLES_PER_SECOND;
  }
  return profile;
}

program *program_create(weft_graph *graph, int partition_index, weft_model *model,
                        packed_weights_cache *weights) {
  program *self = ARENA_NEW(graph_get_arena(graph), program);
  *self = (program){graph,
                    partition_index,
                    weft_allocate(graph, graph->value_count, sizeof(void *)),
                    weft_allocate(graph, graph->step_count, sizeof(step)),
                    weft_allocate(graph, graph->step_count, sizeof(weft_step_profile)),
                    .arenas = weft_allocate(graph, graph->pool_count, sizeof(char *))};
  if (!packed_weights_cache_acquire(weights, model, graph, self->addresses) ||
      (model->trainer &&
       !model->compiler.training->provide_variables(model, graph, self->addresses)))
    return nullptr;
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    for (int k = 0; k < node->output_count; k++) assign_address(self, model, node->outputs[k]);
    if (node->step < 0 || node->pool != partition_index || !node->choice->kernel->run) continue;
    if (!prepare_kernel(node)) return nullptr;
    if (node->choice->is_reference)
      runtime_log(model->runtime, "%s: node '%s' runs on the slow reference kernel %s", graph->path,
                  node->name, node->choice->name);
    self->profile_templates[self->step_count] = describe_step(node);
    self->steps[self->step_count++] = (step){node, {self->addresses}};
  }
  return self;
}

void program_bind(program *self, char *const *arenas, const void *const *inputs) {
  for (int i = 0; i < self->input_relocation_count; i++)
    self->addresses[self->input_relocations[i].id] =
        (void *)inputs[self->input_relocations[i].base_index];
  size_t bytes = self->graph->pool_count * sizeof *arenas;
  if (memcmp(self->arenas, arenas, bytes) == 0) return;
  memcpy(self->arenas, arenas, bytes);
  for (int i = 0; i < self->arena_relocation_count; i++)
    self->addresses[self->arena_relocations[i].id] =
        arenas[self->arena_relocations[i].base_index] + self->arena_relocations[i].offset;
  for (int i = 0; i < self->step_count; i++)
    self->steps[i].frame.scratch =
        arenas[self->partition_index] + self->steps[i].node->scratch_offset;
}
