// An open-addressing hash map with linear probing, and spelling suggestions by edit distance.
#include "runtime/support/name_map.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "runtime/support/integer_math.h"

struct name_slot {
  const char *name;
  void *item;
};

uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) {
    hash = (hash ^ ((const unsigned char *)data)[i]) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 29;
  }
  return hash;
}

uint64_t hash_c_string(uint64_t hash, const char *text) {
  return hash_bytes(hash, text, strlen(text) + 1);
}

static struct name_slot *find_slot(const name_map *map, const char *name) {
  for (size_t index = hash_c_string(INITIAL_HASH, name);; index++) {
    struct name_slot *slot = &map->slots[index & (map->capacity - 1)];
    if (!slot->name || strcmp(slot->name, name) == 0) return slot;
  }
}

void *name_map_find(const name_map *map, const char *name) {
  return map->capacity ? find_slot(map, name)->item : nullptr;
}

void name_map_put(name_map *map, arena *memory, const char *name, void *item) {
  if (2 * map->count >= map->capacity) {
    name_map grown_map = {.capacity = map->capacity ? 2 * map->capacity : 16, .count = map->count};
    grown_map.slots = arena_allocate(memory, grown_map.capacity, sizeof *grown_map.slots);
    for (size_t i = 0; i < map->capacity; i++)
      if (map->slots[i].name) *find_slot(&grown_map, map->slots[i].name) = map->slots[i];
    *map = grown_map;
  }
  struct name_slot *slot = find_slot(map, name);
  map->count += !slot->name;
  *slot = (struct name_slot){name, item};
}

enum { MAX_COMPARED_LENGTH = 120 };

// Counts insertions, deletions, substitutions and adjacent transpositions, ignoring case.
static int compute_edit_distance(const char *a, int a_length, const char *b, int b_length) {
  int rows[3][MAX_COMPARED_LENGTH + 1] = {{0}};
  for (int i = 0; i <= a_length; i++) {
    int *row = rows[i % 3], *previous_row = rows[(i + 2) % 3],
        *second_previous_row = rows[(i + 1) % 3];
    row[0] = i;
    for (int j = 1; j <= b_length; j++) {
      if (i == 0) {
        row[j] = j;
        continue;
      }
      bool is_different = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
      row[j] =
          (int)min64(previous_row[j - 1] + is_different, min64(previous_row[j], row[j - 1]) + 1);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = (int)min64(row[j], second_previous_row[j - 2] + 1);
    }
  }
  return rows[a_length % 3][b_length];
}

void suggestion_add_valid_name(suggestion *self, const char *valid_name) {
  int unknown_length = (int)strnlen(self->unknown_name, MAX_COMPARED_LENGTH);
  int valid_length = (int)strnlen(valid_name, MAX_COMPARED_LENGTH);
  int distance =
      compute_edit_distance(self->unknown_name, unknown_length, valid_name, valid_length);
  bool is_similar = 2 * (int64_t)distance <= max64(unknown_length, valid_length);
  if (!is_similar || (self->hint[0] && distance >= self->distance)) return;
  self->distance = distance;
  snprintf(self->hint, sizeof self->hint, "; did you mean '%.*s'?", valid_length, valid_name);
}
