// Looks up constant values in the packed weights cache, and evaluates the missing ones.
#include "runtime/executor/packed_weights_cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/executor/model.h"
#include "runtime/executor/steps.h"
#include "runtime/formats/tensor_file.h"
#include "runtime/support/pages.h"

enum { MIN_POPULATE_BYTES = 1 << 20 };  // per call of pages_populate

typedef struct {
  weft_value *value;
  const char *key;
} keyed_value;

// One mapping with the values that one graph added to the cache.
typedef struct cache_block {
  struct cache_block *next;
  arena memory;
  mapping pages;
  name_map by_key;
  int reference_count;
} cache_block;

// The blocks that one graph references.
typedef struct {
  packed_weights_cache *cache;
  cache_block **blocks;
  int count;
} block_references;

typedef struct {
  packed_weights_cache *cache;
  block_references *references;
  const weft_model *model;
  weft_graph *graph;
  void **addresses;
  keyed_value *missing;
  int missing_count;
  // The nodes of the expression that is being evaluated.
  weft_node **dependencies;
  int dependency_count;
  bool *is_dependency;
  char *populated_end, *block_end;  // in the new block
} cache_loader;

static void release_blocks(void *object) {
  const block_references *references = object;
  pthread_mutex_lock(&references->cache->lock);
  for (int i = 0; i < references->count; i++) references->blocks[i]->reference_count--;
  for (cache_block **link = &references->cache->blocks, *block; (block = *link);) {
    if (block->reference_count) {
      link = &block->next;
      continue;
    }
    *link = block->next;
    arena_deinit(&block->memory);
    free(block);
  }
  pthread_mutex_unlock(&references->cache->lock);
}

static void acquire_block(cache_loader *self, cache_block *block) {
  for (int i = 0; i < self->references->count; i++)
    if (self->references->blocks[i] == block) return;
  ARENA_PUSH(graph_get_arena(self->graph), self->references->blocks, self->references->count,
             block);
  block->reference_count++;
}

static bool find_cached_value(cache_loader *self, keyed_value entry) {
  for (cache_block *block = self->cache->blocks; block; block = block->next) {
    if (!(self->addresses[entry.value->id] = name_map_find(&block->by_key, entry.key))) continue;
    acquire_block(self, block);
    return true;
  }
  return false;
}

static uint64_t hash_node(const weft_node *node, const uint64_t *hashes) {
  const weft_value *first = node->outputs[0];
  if (first->constant_data)
    return hash_bytes(INITIAL_HASH, first->constant_data, weft_get_value_bytes(first));
  uint64_t hash = hash_c_string(INITIAL_HASH + node->kind, node->op ? node->op->name : node->name);
  for (int i = 0; i < op_count_attrs(node->op); i++) {
    const weft_attr *attr = &node->attrs[i];
    hash = hash_bytes(hash, attr->ints, attr->count * sizeof *attr->ints);
    hash = hash_bytes(hash, &attr->value, sizeof attr->value);
    hash = hash_bytes(hash, &attr->real, sizeof attr->real);
  }
  for (int i = 0; i < node->input_count; i++)
    hash = hash_bytes(hash, &hashes[node->inputs[i]->id], sizeof *hashes);
  return hash;
}

static uint64_t hash_value(uint64_t node_hash, const weft_value *value) {
  int format[] = {value->index, value->dtype, value->layout.channel_axis, value->layout.block};
  uint64_t hash = hash_bytes(node_hash, format, sizeof format);
  hash = hash_bytes(hash, value->shape.dims, value->shape.rank * sizeof(int64_t));
  return value->layout.packing ? hash_c_string(hash, value->layout.packing->name) : hash;
}

static bool is_needed_at_run_time(const weft_value *value) {
  for (int i = 0; i < value->consumer_count; i++)
    if (!value->consumers[i]->is_constant) return true;
  return value->fetches;
}

size_t get_packed_weights_bytes(const weft_graph *graph) {
  size_t bytes = 0;
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    for (int k = 0; k < node->output_count; k++)
      if (node->is_constant ? is_needed_at_run_time(node->outputs[k]) : node->kind == WEFT_VARIABLE)
        bytes += weft_get_value_bytes(node->outputs[k]);
  }
  return bytes;
}

static void find_missing_values(cache_loader *self) {
  weft_graph *graph = self->graph;
  uint64_t *hashes = weft_allocate(graph, graph->value_count, sizeof *hashes);
  for (int i = 0; i < graph->node_count; i++) {
    const weft_node *node = graph->nodes[i];
    if (!node->is_constant) continue;
    uint64_t node_hash = hash_node(node, hashes);
    for (int k = 0; k < node->output_count; k++) {
      weft_value *value = node->outputs[k];
      hashes[value->id] = hash_value(node_hash, value);
      self->addresses[value->id] = (void *)value->constant_data;
      if (value->constant_data || !is_needed_at_run_time(value)) continue;
      keyed_value entry = {value, weft_format(graph, "%" PRIx64, hashes[value->id])};
      if (!find_cached_value(self, entry))
        ARENA_PUSH(graph_get_arena(graph), self->missing, self->missing_count, entry);
    }
  }
}

static int compare_by_position(const void *a, const void *b) {
  return (*(weft_node *const *)a)->position - (*(weft_node *const *)b)->position;
}

static bool is_read_from_disk(const weft_model *model) {
  return model->weights && model->weights->reader;
}

// Returns the buffer size for packing `value` from the weights file in slices; 0 if not applicable.
static size_t get_slice_bytes(const cache_loader *self, const weft_value *value) {
  const weft_node *node = value->node;
  bool is_sliced = is_read_from_disk(self->model) && node->op && node->choice->kernel->pack_rows &&
                   !node->inputs[0]->node->op && !self->addresses[node->inputs[0]->id];
  return is_sliced ? align_tensor_bytes(get_slice_buffer_bytes(node->inputs[0])) : 0;
}

// Sets `dependencies` to the unevaluated nodes that `value` depends on, in topological order.
// Returns the size of their intermediate results and scratch.
static size_t collect_dependencies(cache_loader *self, const weft_value *value) {
  size_t bytes = 0;
  self->dependencies[0] = value->node;
  self->dependency_count = 1;
  for (int i = 0; i < self->dependency_count; i++) {
    const weft_node *node = self->dependencies[i];
    bytes += align_tensor_bytes(node->choice->scratch_bytes);
    for (int k = 0; k < node->output_count; k++)
      if (node->outputs[k] != value)
        bytes += align_tensor_bytes(weft_get_value_bytes(node->outputs[k]));
    for (int k = 0; k < node->input_count; k++) {
      weft_node *producer = node->inputs[k]->node;
      if (self->addresses[node->inputs[k]->id] || self->is_dependency[producer->position]) continue;
      self->is_dependency[producer->position] = true;
      self->dependencies[self->dependency_count++] = producer;
    }
  }
  for (int i = 0; i < self->dependency_count; i++)
    self->is_dependency[self->dependencies[i]->position] = false;
  qsort(self->dependencies, self->dependency_count, sizeof(weft_node *), compare_by_position);
  return bytes;
}

static void populate_until(cache_loader *self, const char *end) {
  if (end <= self->populated_end) return;
  size_t bytes = min64(max64(end - self->populated_end, MIN_POPULATE_BYTES),
                       self->block_end - self->populated_end);
  pages_populate(self->populated_end, bytes, self->graph->machine->threads);
  self->populated_end += bytes;
}

// Evaluates `value` into `target`. Intermediate results follow `target`, in memory that later
// values reuse, and `temporary_addresses` points to them.
static bool evaluate_value(cache_loader *self, const weft_value *value, char *target,
                           void **temporary_addresses) {
  char *next = target + align_tensor_bytes(weft_get_value_bytes(value));
  if (get_slice_bytes(self, value)) {
    populate_until(self, next + get_slice_bytes(self, value));
    return pack_weight_in_slices(self->model, value->node, next, target);
  }
  collect_dependencies(self, value);
  for (int i = 0; i < self->dependency_count; i++) {
    weft_node *node = self->dependencies[i];
    char *node_start = next;
    for (int k = 0; k < node->input_count; k++) {
      int id = node->inputs[k]->id;
      if (self->addresses[id]) temporary_addresses[id] = self->addresses[id];
    }
    for (int k = 0; k < node->output_count; k++) {
      const weft_value *output = node->outputs[k];
      temporary_addresses[output->id] = output == value ? target : next;
      if (output != value) next += align_tensor_bytes(weft_get_value_bytes(output));
    }
    void **first_output = &temporary_addresses[node->outputs[0]->id],
         *reserved_output = *first_output;
    step single_step = {node, {temporary_addresses, next}};
    next += align_tensor_bytes(node->choice->scratch_bytes);
    if (node->choice->is_view) *first_output = temporary_addresses[node->inputs[0]->id];
    if (!node->op && is_read_from_disk(self->model)) populate_until(self, next);
    if (!node->op && !load_weight(self->model, node, first_output)) return false;
    if (*first_output != reserved_output) next = node_start;
    populate_until(self, next);
    if (node->op && !(prepare_kernel(node) && run_steps(&single_step, 1, &(run_options){})))
      return false;
  }
  if (temporary_addresses[value->id] != target)
    memcpy(target, temporary_addresses[value->id], weft_get_value_bytes(value));
  return true;
}

static int compare_by_size_descending(const void *a, const void *b) {
  const weft_value *x = ((const keyed_value *)a)->value, *y = ((const keyed_value *)b)->value;
  size_t x_bytes = weft_get_value_bytes(x), y_bytes = weft_get_value_bytes(y);
  return x_bytes != y_bytes ? (x_bytes < y_bytes ? 1 : -1) : x->id - y->id;
}

// A weight is in memory twice while it is packed, so packing the largest first minimizes the peak.
// The block starts on small pages: a huge page may have to wait for compaction or a hypervisor.
static bool evaluate_missing_values(cache_loader *self) {
  weft_graph *graph = self->graph;
  qsort(self->missing, self->missing_count, sizeof *self->missing, compare_by_size_descending);
  size_t persistent_bytes = 0, peak_bytes = 0;
  for (int i = 0; i < self->missing_count; i++) {
    persistent_bytes += align_tensor_bytes(weft_get_value_bytes(self->missing[i].value));
    size_t slice_bytes = get_slice_bytes(self, self->missing[i].value);
    size_t bytes = persistent_bytes +
                   (slice_bytes ? slice_bytes : collect_dependencies(self, self->missing[i].value));
    if (bytes > peak_bytes) peak_bytes = bytes;
  }
  cache_block *new_block = calloc(1, sizeof *new_block);
  if (!new_block) return fail_no_memory();
  new_block->next = self->cache->blocks;
  self->cache->blocks = new_block;
  acquire_block(self, new_block);
  arena *block_memory = &new_block->memory;
  void **temporary_addresses =
      weft_allocate(graph, graph->value_count, sizeof *temporary_addresses);
  char *start = pages_map(block_memory, peak_bytes, "the weights", &new_block->pages),
       *target = start;
  if (!start) return false;
  self->populated_end = start;
  self->block_end = start + peak_bytes;

  for (int i = 0; i < self->missing_count; i++) {
    keyed_value entry = self->missing[i];
    if (find_cached_value(self, entry)) continue;
    if (!evaluate_value(self, entry.value, target, temporary_addresses)) return false;
    name_map_put(&new_block->by_key, block_memory, arena_format(block_memory, "%s", entry.key),
                 target);
    self->addresses[entry.value->id] = target;
    target += align_tensor_bytes(weft_get_value_bytes(entry.value));
  }
  pages_trim(&new_block->pages, target);
  pages_prefer_huge(start, target - start);
  return true;
}

static bool acquire_values(void *context) {
  find_missing_values(context);
  return ((cache_loader *)context)->missing_count == 0 || evaluate_missing_values(context);
}

bool packed_weights_cache_acquire(packed_weights_cache *self, const weft_model *model,
                                  weft_graph *graph, void **addresses) {
  cache_loader job = {self,
                      ARENA_NEW(graph_get_arena(graph), block_references),
                      model,
                      graph,
                      addresses,
                      .dependencies = weft_allocate(graph, graph->node_count, sizeof(weft_node *)),
                      .is_dependency = weft_allocate(graph, graph->node_count, sizeof(bool))};
  job.references->cache = self;
  arena_defer(graph_get_arena(graph), release_blocks, job.references);
  pthread_mutex_lock(&self->lock);
  bool ok = call_protected(acquire_values, &job);
  pthread_mutex_unlock(&self->lock);
  return ok;
}
