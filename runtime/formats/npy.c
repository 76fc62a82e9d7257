// Parses and writes .npy headers: a magic string, a version, and a Python dict for one array.
#include <stdlib.h>
#include <string.h>

#include "runtime/formats/tensor_file.h"
#include "runtime/support/integer_math.h"

enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 65535, DATA_ALIGNMENT = 64 };

// Returns the text after `'key':` in `header`, or "" if `key` is absent.
static const char *find_field(const char *header, const char *key) {
  const char *match = strstr(header, key);
  return match ? match + strlen(key) + strspn(match + strlen(key), "'\": ") : "";
}

static bool parse_shape(const char *text, weft_shape *shape) {
  if (*text++ != '(') return false;
  for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
    char *end = nullptr;
    int64_t size = strtoll(text, &end, 10);
    if (end == text || shape->rank == WEFT_MAX_RANK) return false;
    shape->dims[shape->rank++] = size;
    text = end;
  }
  return is_shape_within_limit(shape, WEFT_FLOAT32);
}

bool npy_parse_header(weft_file *file) {
  int version = file->size > MAGIC_BYTES ? file->bytes[MAGIC_BYTES] : 1;
  if (version < 1 || version > 3)
    return fail_file(file, "unsupported .npy version %d; expected 1, 2 or 3", version);
  size_t length_bytes = version == 1 ? 2 : 4, start = MAGIC_BYTES + 2 + length_bytes, length = 0;
  if (file->size >= start) memcpy(&length, file->bytes + MAGIC_BYTES + 2, length_bytes);
  if (start + length > file->size || length > MAX_HEADER_BYTES)
    return fail_file(file, "the .npy header of %zu bytes is truncated or exceeds %d bytes", length,
                     MAX_HEADER_BYTES);
  const char *header = arena_format(&file->memory, "%.*s", (int)length, file->bytes + start);

  const char *type = find_field(header, "descr"), *order = find_field(header, "fortran_order");
  file_entry entry = {.name = "", .begin = start + length, .end = start + length};
  entry.type_name = arena_format(&file->memory, "%.*s", (int)strcspn(type, "'\""), type);
  entry.is_big_endian = *type == '>';
  entry.is_column_major = *order == 'T';
  if (!*type || !*order || !parse_shape(find_field(header, "shape"), &entry.shape))
    return fail_file(file, "the .npy header is malformed, or has more than %d axes", WEFT_MAX_RANK);
  const char *code = entry.type_name + strspn(entry.type_name, "<>|=");
  for (const stored_type *candidate = stored_types; candidate->size; candidate++)
    if (*code && strcmp(code, candidate->npy_name) == 0) entry.type = candidate;
  if (entry.type) entry.end += weft_shape_count(&entry.shape) * entry.type->size;
  return file_add_entry(file, entry);
}

bool npy_write_header(FILE *stream, const weft_tensor *tensors, size_t count) {
  if (count != 1)
    return fail(WEFT_INVALID, "a .npy file holds one tensor, not %zu; use .safetensors", count);
  shape_string dims = format_shape(&tensors->shape);
  char dict[sizeof dims + 64];
  int length =
      snprintf(dict, sizeof dict, "{'descr': '<%s', 'fortran_order': False, 'shape': (%.*s%s), }",
               stored_types[tensors->dtype].npy_name, (int)strlen(dims.text) - 2, dims.text + 1,
               tensors->shape.rank == 1 ? "," : "");
  int start = MAGIC_BYTES + 4,
      padded_length = (int)round_up(start + length + 1, DATA_ALIGNMENT) - start;
  fprintf(stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, padded_length & 255, padded_length >> 8,
          padded_length - 1, dict);
  return true;
}
