// Takes a model from its bytes, through its inputs and nodes, to the files that stand for it.
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/import/external_data.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23  // glibc has the name from 2.35 on
#endif

// Before opset 7, broadcasting meant something else.
enum { OLDEST_OPSET = 7 };
// What an import may take: this much, and more for each byte of the model.
enum { LEAST_ALLOWANCE = 256 << 20, ALLOWANCE_PER_BYTE = 16 };

// The parser fills what it allocates, and one system call costs less than a fault for each page.
static void *take_for_protobuf(void *self, size_t bytes) {
  enum { MIN_POPULATED_BYTES = 64 << 10 };
  char *data = take(self, bytes, 1);
  if (bytes < MIN_POPULATED_BYTES) return data;
  size_t page_offset = (uintptr_t)data % sysconf(_SC_PAGESIZE);
  madvise(data - page_offset, page_offset + bytes, MADV_POPULATE_WRITE);
  return data;
}

static void keep_for_now(void *, void *) {}

static bool is_standard(const char *domain) { return !*domain || strcmp(domain, "ai.onnx") == 0; }

static void parse(importer *self) {
  ProtobufCAllocator allocator = {take_for_protobuf, keep_for_now, self};
  weft_bytes bytes = self->request->model;
  if (bytes.size > INT32_MAX) refuse(self, "an ONNX file can't be larger than 2 GB");
  const Onnx__Model *model = onnx__model__unpack(&allocator, bytes.size, bytes.data);
  if (!model || !model->graph) refuse(self, "not an ONNX model, or cut short");
  self->graph = model->graph;
  self->ir_version = model->ir_version;
  for (size_t i = 0; i < model->n_opsets; i++)
    if (is_standard(model->opsets[i]->domain)) self->opset = model->opsets[i]->version;
}

// ---- Ops ----

static const mapping *mapping_of(const Onnx__Node *node) {
  const mapping *const families[] = {math_mappings,   move_mappings,  norm_mappings,
                                     resize_mappings, shape_mappings, window_mappings,
                                     nullptr};
  for (int i = 0; families[i] && is_standard(node->domain); i++)
    for (const mapping *next = families[i]; next->name; next++)
      if (strcmp(next->name, node->op) == 0) return next;
  return nullptr;
}

static void check_ops(importer *self) {
  const char *list = "";
  for (size_t i = 0; i < self->graph->n_nodes && strlen(list) < IMPORT_ERROR_BYTES; i++) {
    const Onnx__Node *node = self->graph->nodes[i];
    if (mapping_of(node)) continue;
    const char *item =
        formatted(self, " %.100s%s%.100s,", node->domain, *node->domain ? "." : "", node->op);
    if (!strstr(list, item)) list = formatted(self, "%s%s", list, item);
  }
  if (*list) refuse(self, "unsupported ops:%.*s", (int)strlen(list) - 1, list);
  if (!self->opset) refuse(self, "it does not name its opset, so it may be cut short");
  if (self->opset < OLDEST_OPSET)
    refuse(self, "its opset is %" PRId64 ", but the oldest supported is %d", self->opset,
           OLDEST_OPSET);
}

// ---- The whole ----

// A graph's outputs are nodes, or inputs, and a written number has no type of its own.
static value *read_output(importer *self, const char *name) {
  value *x = look_up(self, name);
  if (x->op || x->is_input) return x;
  value *node = EMIT(self, "Cast", &x->shape, x);
  set_word(self, node, "DstT", type_name(x->type));
  return node;
}

static void convert(importer *self) {
  parse(self);
  check_ops(self);
  const Onnx__Graph *graph = self->graph;
  for (size_t i = 0; i < graph->n_weights; i++)
    define(self, graph->weights[i]->name, (binding){.weight = graph->weights[i]});
  read_inputs(self);
  for (size_t i = 0; i < graph->n_nodes; i++) {
    const mapping *how = mapping_of(graph->nodes[i]);
    begin_node(self, graph->nodes[i]);
    give(self, 0, how->map(self, how->variant));
    end_node(self);
  }
  if (graph->n_outputs == 0) refuse(self, "it has no outputs");
  self->scope = "";
  self->outputs = take(self, graph->n_outputs, sizeof(value *));
  for (size_t i = 0; i < graph->n_outputs; i++)
    self->outputs[i] = read_output(self, graph->outputs[i]->name);
  name_values(self);
  write_graph(self);
  write_weights(self);
  list_external_files(self);
}

static bool converts(importer *self) {
  if (setjmp(self->refusal)) return false;
  convert(self);
  return true;
}

bool import_onnx(const import_request *request, import_result *out_result) {
  *out_result = (import_result){};
  importer self = {request, out_result,
                   .allowance = LEAST_ALLOWANCE + ALLOWANCE_PER_BYTE * request->model.size};
  bool ok = converts(&self);
  release_all(&self);
  if (!ok) import_release(out_result);
  return ok;
}

void import_release(import_result *result) {
  free((void *)result->graph.data);
  free((void *)result->weights.data);
  result->graph = result->weights = (weft_bytes){};
  while (result->external_path_count > 0)
    free(result->external_paths[--result->external_path_count]);
  free(result->external_paths);
  result->external_paths = nullptr;
}
