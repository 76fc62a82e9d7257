// Hashing, a hash map with string keys, and spelling suggestions for unknown names.
#pragma once

#include "runtime/support/arena.h"

constexpr uint64_t INITIAL_HASH = 0xCBF29CE484222325U;
// Each returns `hash` combined with the data. Start with INITIAL_HASH. Not cryptographic.
uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes);
uint64_t hash_c_string(uint64_t hash, const char *text);

// A zero-initialized map is empty. Keys are not copied, and items must not be nullptr.
typedef struct {
  struct name_slot *slots;
  size_t capacity, count;
} name_map;

// Returns the item for `name`, or nullptr.
void *name_map_find(const name_map *map, const char *name);
// Inserts or replaces the item for `name`. The table is allocated in `memory`.
void name_map_put(name_map *map, arena *memory, const char *name, void *item);

// Initialize with {.unknown_name = name}, add each valid name, then append `hint` to the error
// message. `hint` is "; did you mean 'x'?" or empty.
typedef struct {
  const char *unknown_name;
  int distance;
  char hint[160];
} suggestion;

// Updates self->hint if `valid_name` is similar to the unknown name, and the closest so far.
void suggestion_add_valid_name(suggestion *self, const char *valid_name);
