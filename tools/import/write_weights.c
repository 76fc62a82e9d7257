// Lays the live constants out as a safetensors file.
#include <jansson.h>
#include <stdlib.h>

#include "tools/import/importer.h"

enum { LENGTH_BYTES = 8, ALIGNMENT = 64 };

// Widest first, so that every tensor is aligned with no gap before it.
static const struct stored {
  element_type type;
  const char *name;
  size_t bytes;
} stored_types[] = {{INT64, "I64", 8}, {FLOAT, "F32", 4}, {INT32, "I32", 4}, {UINT8, "U8", 1}};

static bool is_stored_as(const value *x, const struct stored *as) {
  return x->is_live && (x->data || x->default_value) && x->type == as->type;
}

static void release_json(void *json) { json_decref(*(json_t **)json); }

// Gives the size of all the data.
static size_t describe(importer *self, json_t *header) {
  size_t end = 0;
  for (const struct stored *as = stored_types; as < stored_types + COUNT_OF(stored_types); as++) {
    for (const value *x = self->first; x; x = x->next) {
      if (!is_stored_as(x, as)) continue;
      json_int_t begin = (json_int_t)end;
      end += count_of(x) * as->bytes;
      if (end > self->allowance) refuse(self, "its weights would be far larger than the model");
      json_t *sizes = json_array();
      int failed = 0;
      for (int axis = 0; axis < x->shape.rank; axis++)
        failed |= json_array_append_new(sizes, json_integer(x->shape.dims[axis].factor));
      json_t *entry = json_pack("{s:s, s:o, s:[II]}", "dtype", as->name, "shape", sizes,
                                "data_offsets", begin, (json_int_t)end);
      if (json_object_set_new(header, x->name, entry) || failed) refuse(self, "out of memory");
    }
  }
  return end;
}

static char *store(const value *x, size_t bytes, char *to) {
  int64_t count = count_of(x);
  if (x->type == FLOAT) memcpy(to, x->data, count * bytes);
  for (int64_t i = 0; x->type != FLOAT && i < count; i++)
    memcpy(to + i * bytes, (const int64_t *)x->data + i, bytes);
  return to + count * bytes;
}

void write_weights(importer *self) {
  json_t **header = take_guarded(self, sizeof(json_t *), release_json);
  *header = json_object();
  size_t data_bytes = describe(self, *header);
  size_t text_bytes = json_dumpb(*header, nullptr, 0, JSON_COMPACT);
  size_t start = (LENGTH_BYTES + text_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  char *file = text_bytes ? malloc(start + data_bytes) : nullptr;
  if (!file) refuse(self, "out of memory");
  self->result->weights = (weft_bytes){file, start + data_bytes};
  uint64_t length = start - LENGTH_BYTES;
  memcpy(file, &length, LENGTH_BYTES);
  memset(file + LENGTH_BYTES, ' ', length);
  json_dumpb(*header, file + LENGTH_BYTES, text_bytes, JSON_COMPACT);
  file += start;
  for (const struct stored *as = stored_types; as < stored_types + COUNT_OF(stored_types); as++)
    for (const value *x = self->first; x; x = x->next)
      if (is_stored_as(x, as))
        file = store(x->default_value ? x->default_value : x, as->bytes, file);
}
