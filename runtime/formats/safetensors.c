// Parses and writes safetensors headers. A file has a 64-bit length, a JSON header of that length,
// and then contiguous tensor data.
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/formats/tensor_file.h"
#include "runtime/support/integer_math.h"

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100000000 };

static void release_json(void *json) { json_decref(json); }

static bool add_entry(weft_file *file, size_t data_start, const char *name, json_t *json) {
  file_entry entry = {.name = name};
  json_t *shape = nullptr;
  json_int_t begin = 0, end = 0;
  bool ok = json_unpack(json, "{s:s, s:o, s:[II!]}", "dtype", &entry.type_name, "shape", &shape,
                        "data_offsets", &begin, &end) == 0 &&
            json_is_array(shape) && 0 <= begin && begin <= end;
  entry.shape.rank = (int)json_array_size(shape);
  for (int axis = 0; ok && axis < min64(entry.shape.rank, WEFT_MAX_RANK); axis++) {
    ok = json_is_integer(json_array_get(shape, axis));
    entry.shape.dims[axis] = json_integer_value(json_array_get(shape, axis));
  }
  if (!ok) return fail_file(file, "the header entry of tensor '%s' is malformed", name);
  for (const stored_type *candidate = stored_types; candidate->size; candidate++)
    if (strcmp(entry.type_name, candidate->safetensors_name) == 0) entry.type = candidate;
  entry.begin = data_start + begin;
  entry.end = data_start + end;
  return file_add_entry(file, entry);
}

static int compare_by_offset(const void *a, const void *b) {
  const file_entry *x = *(file_entry *const *)a, *y = *(file_entry *const *)b;
  if (x->begin != y->begin) return x->begin < y->begin ? -1 : 1;
  return x->end != y->end ? (x->end < y->end ? -1 : 1) : strcmp(x->name, y->name);
}

static bool check_contiguous(weft_file *file, size_t offset) {
  if (file->count) qsort(file->entries, file->count, sizeof(file_entry *), compare_by_offset);
  for (size_t i = 0; i < file->count; offset = file->entries[i++]->end)
    if (file->entries[i]->begin != offset)
      return fail_file(
          file, "tensor '%s' overlaps another or follows a gap: expected offset %zu, got %zu",
          file->entries[i]->name, offset, file->entries[i]->begin);
  return offset == file->size ||
         fail_file(file, "%zu trailing bytes follow the last tensor", file->size - offset);
}

bool safetensors_parse_header(weft_file *file) {
  uint64_t length = UINT64_MAX;
  if (file->size > LENGTH_BYTES) memcpy(&length, file->bytes, LENGTH_BYTES);
  if (length > MAX_HEADER_BYTES) return fail_file(file, "not a safetensors or .npy file");
  if (length > file->size - LENGTH_BYTES)
    return fail_file(file, "the file is truncated: its header needs %zu bytes, got %zu",
                     (size_t)length, file->size - LENGTH_BYTES);
  json_error_t parse_error;
  json_t *header = json_loadb((const char *)file->bytes + LENGTH_BYTES, length,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &parse_error);
  arena_defer(&file->memory, release_json, header);
  if (!json_is_object(header))
    return fail_file(file, "the safetensors header is malformed: %s", parse_error.text);
  const char *name;
  json_t *entry;
  json_object_foreach(header, name, entry) {
    if (strcmp(name, "__metadata__") != 0 && !add_entry(file, LENGTH_BYTES + length, name, entry))
      return false;
  }
  return check_contiguous(file, LENGTH_BYTES + length);
}

static bool add_header_entry(json_t *header, const weft_tensor *tensor, json_int_t begin,
                             json_int_t end) {
  if (json_object_get(header, tensor->name) || strcmp(tensor->name, "__metadata__") == 0)
    return fail(WEFT_INVALID, "tensor name '%s' is duplicate or reserved", tensor->name);
  json_t *shape = json_array();
  bool ok = true;
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    ok &= json_array_append_new(shape, json_integer(tensor->shape.dims[axis])) == 0;
  json_t *entry =
      json_pack("{s:s, s:o, s:[II]}", "dtype", stored_types[tensor->dtype].safetensors_name,
                "shape", shape, "data_offsets", begin, end);
  return (json_object_set_new(header, tensor->name, entry) == 0 && ok) ||
         fail(WEFT_INVALID, "tensor name '%s' is not UTF-8, or memory ran out", tensor->name);
}

bool safetensors_write_header(FILE *stream, const weft_tensor *tensors, size_t count) {
  json_t *header = json_object();
  bool ok = true;
  for (size_t i = 0, begin = 0; ok && i < count; i++) {
    size_t end = begin + get_tensor_bytes(&tensors[i].shape, tensors[i].dtype);
    ok = add_header_entry(header, &tensors[i], (json_int_t)begin, (json_int_t)end);
    begin = end;
  }
  char *text = ok ? json_dumps(header, JSON_COMPACT) : nullptr;
  json_decref(header);
  if (!text) return ok && fail_no_memory();
  uint64_t length = round_up((int64_t)strlen(text), LENGTH_BYTES);
  fwrite(&length, LENGTH_BYTES, 1, stream);
  fprintf(stream, "%-*s", (int)length, text);
  free(text);
  return true;
}
