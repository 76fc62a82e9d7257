// A model's weights in the layouts that its kernels read, on one NUMA node. Each entry is keyed by
// a hash of the expression that computes it, so all plans share one reference-counted copy.
#pragma once

#include <pthread.h>

#include "runtime/ir/graph.h"

typedef struct {
  pthread_mutex_t lock;
  struct cache_block *blocks;
} packed_weights_cache;

// Sets `addresses[id]` for each constant value that is a step's input or a graph output, and
// computes the values that are not cached. Destroying `graph` releases them. Call it on a pool's
// primary thread. Fails if memory runs out, a weight can't be read or a kernel fails.
bool packed_weights_cache_acquire(packed_weights_cache *self, const weft_model *model,
                                  weft_graph *graph, void **addresses);
// Returns the total size of those values and of the variables of `graph`.
size_t get_packed_weights_bytes(const weft_graph *graph);

// Writes the values of `node` to the buffer at `*address`, or, for weights in the user's memory,
// points `*address` at them. Fails if the weights are missing or can't be read.
bool load_weight(const weft_model *model, const weft_node *node, void **address);
// Returns the size of the buffer that pack_weight_in_slices needs for `matrix`.
size_t get_slice_buffer_bytes(const weft_value *matrix);
// Reads the input of `node`, whose kernel has `pack_rows`, from the weights file through `buffer`,
// and packs each slice into `out_packed` while the slice is in cache. Fails on a read error.
bool pack_weight_in_slices(const weft_model *model, const weft_node *node, void *buffer,
                           void *out_packed);

// Fills `data` according to the `init` of `weight`, or with plausible random values if there is no
// `init`. The seed is a hash of the weight's name.
void initialize_weight(const weft_node *weight, void *data);
