// Reads the model's own tensors, from its file or from external data files.
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

#include "tools/import/external_data.h"
#include "tools/import/input_file.h"

// Weights may be written twice, or widened.
enum { ALLOWANCE_PER_BYTE = 4 };

typedef struct {
  const char *path;  // resolved
  struct stat status;
  char *buffer;  // as large as the file; holds only the ranges that tensors have read
} external_file;

static void release_external_file(void *object) {
  const external_file *file = object;
  if (file->buffer) munmap(file->buffer, file->status.st_size);
}

// Both paths are resolved.
static bool is_within_directory(const char *path, const char *directory) {
  size_t length = strlen(directory);
  return length == 1 || (strncmp(path, directory, length) == 0 && path[length] == '/');
}

// Follows every symbolic link. nullptr, with errno set, if the file does not exist.
static char *resolve_location(importer *self, const char *location, char path[static PATH_MAX]) {
  return realpath(formatted(self, "%s/%s", self->request->directory, location), path);
}

// In Hugging Face's cache, the model and its data are both links into one other directory.
static const char *resolve_permitted_location(importer *self, const char *location) {
  char directory[PATH_MAX], path[PATH_MAX];
  const import_request *request = self->request;
  if (!request->directory) refuse(self, "it has external data, but no directory");
  const char *outside = "the external data '%.200s' lies outside the model's directory";
  if (location[0] == '/') refuse(self, outside, location);
  if (!realpath(request->directory, directory) || !resolve_location(self, location, path))
    refuse(self, "the external data '%.200s': %s", location, strerror(errno));
  if (!is_within_directory(path, directory) &&
      !(realpath(request->path, directory) && is_within_directory(path, dirname(directory))))
    refuse(self, outside, location);
  return formatted(self, "%s", path);
}

// Its status is that of the first call, so all tensors come from one version of the file.
static const external_file *find_external_file(importer *self, const char *location) {
  const char *path = resolve_permitted_location(self, location);
  void **known = slot(self, &self->files, path);
  if (*known) return *known;
  external_file *file = *known = take_guarded(self, sizeof *file, release_external_file);
  file->path = path;
  if (stat(path, &file->status) != 0 || !S_ISREG(file->status.st_mode))
    refuse(self, "the external data '%.200s' is not a file", location);
  if (file->status.st_size > 0 && !(file->buffer = allocate_file_buffer(file->status.st_size)))
    refuse(self, "the external data '%.200s': %s", location, strerror(errno));
  self->allowance += ALLOWANCE_PER_BYTE * file->status.st_size;
  return file;
}

static const char *external_field(const Onnx__Tensor *tensor, const char *key) {
  for (size_t i = 0; i < tensor->n_external; i++)
    if (tensor->external[i]->key && strcmp(tensor->external[i]->key, key) == 0)
      return tensor->external[i]->value;
  return nullptr;
}

static size_t external_number(const Onnx__Tensor *tensor, const char *key, size_t fallback) {
  const char *text = external_field(tensor, key);
  if (!text) return fallback;
  return *text && !text[strspn(text, "0123456789")] ? strtoull(text, nullptr, 10) : SIZE_MAX;
}

static weft_bytes external_bytes(importer *self, const Onnx__Tensor *tensor, size_t expected) {
  const char *location = external_field(tensor, "location");
  if (!location) refuse(self, "tensor '%.200s' does not say where its data is", tensor->name);
  const external_file *file = find_external_file(self, location);
  size_t file_size = file->status.st_size;
  size_t offset = external_number(tensor, "offset", 0);
  size_t length = external_number(tensor, "length", expected);
  if (offset > file_size || length > file_size - offset)
    refuse(self, "tensor '%.200s' runs past the end of '%.200s'", tensor->name, location);
  void *data = length ? file->buffer + offset : nullptr;
  const char *error = read_file_range(file->path, &file->status, offset, length, data);
  if (error) refuse(self, "the external data '%.200s': %s", location, error);
  return (weft_bytes){data, length};
}

static void list_external_file(importer *self, const Onnx__Tensor *tensor) {
  import_result *result = self->result;
  const char *location =
      tensor && tensor->is_external ? external_field(tensor, "location") : nullptr;
  char path[PATH_MAX];
  if (!location || !self->request->directory || !resolve_location(self, location, path)) return;
  size_t count = result->external_path_count;
  // Most models have one file for all tensors, or one for each.
  if (count > 0 && strcmp(result->external_paths[count - 1], path) == 0) return;
  char **paths = reallocarray(result->external_paths, count + 1, sizeof *paths);
  if (paths) result->external_paths = paths;
  if (!paths || !(paths[count] = strdup(path))) refuse(self, "out of memory");
  result->external_path_count++;
}

void list_external_files(importer *self) {
  const Onnx__Graph *graph = self->graph;
  for (size_t i = 0; i < graph->n_weights; i++) list_external_file(self, graph->weights[i]);
  for (size_t i = 0; i < graph->n_nodes; i++)
    for (size_t k = 0; k < graph->nodes[i]->n_attributes; k++)
      list_external_file(self, graph->nodes[i]->attributes[k]->tensor);
}

static size_t element_bytes(int type) {
  switch (type) {
    case UINT8:
    case INT8:
    case BOOL: return 1;
    case FLOAT16: return 2;
    case FLOAT:
    case INT32: return 4;
    case INT64:
    case DOUBLE: return 8;
    default: return 0;
  }
}

// Types narrower than 32 bits are listed as int32, whose first bytes they are.
static weft_bytes listed_bytes(const Onnx__Tensor *tensor, size_t *out_step) {
  *out_step = tensor->type == INT64 || tensor->type == DOUBLE ? 8 : 4;
  switch (tensor->type) {
    case FLOAT: return (weft_bytes){tensor->floats, tensor->n_floats * 4};
    case DOUBLE: return (weft_bytes){tensor->doubles, tensor->n_doubles * 8};
    case INT64: return (weft_bytes){tensor->ints, tensor->n_ints * 8};
    default: return (weft_bytes){tensor->narrow_ints, tensor->n_narrow_ints * 4};
  }
}

static long double decoded(const char *from, int type) {
  union {
    float real;
    double wide;
    int64_t integer;
  } bits = {.integer = 0};
  memcpy(&bits, from, element_bytes(type));
  if (type == FLOAT16) {
    int exponent = (int)(bits.integer >> 10 & 31), fraction = (int)(bits.integer & 1023);
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits.integer >> 15 ? -magnitude : magnitude;
  }
  if (is_real(type)) return type == FLOAT ? bits.real : bits.wide;
  if (type == INT8 || type == INT32)
    return type == INT8 ? (int8_t)bits.integer : (int32_t)bits.integer;
  return bits.integer;
}

value *read_tensor(importer *self, const Onnx__Tensor *tensor) {
  size_t step = element_bytes(tensor->type);
  if (!step) {
    refuse(self, "tensor '%.200s' is %s, which is not supported", tensor->name,
           type_name(tensor->type));
  }
  shape of = {};
  for (size_t axis = 0; axis < tensor->n_dims; axis++)
    add_axis(self, &of, FIXED(tensor->dims[axis]));
  check_shape(self, &of);
  size_t count = span(&of, 0, of.rank).factor;
  weft_bytes bytes = tensor->is_external ? external_bytes(self, tensor, count * step)
                     : tensor->has_raw   ? (weft_bytes){tensor->raw.data, tensor->raw.len}
                                         : listed_bytes(tensor, &step);
  if (bytes.size != count * step) {
    refuse(self, "tensor '%.200s' should have %zu elements, but its data has %zu", tensor->name,
           count, bytes.size / step);
  }
  bool in_place = tensor->type == FLOAT && count && (uintptr_t)bytes.data % sizeof(float) == 0;
  value *made = (in_place ? new_value : new_constant)(self, tensor->type, &of);
  if (in_place) made->data = bytes.data;
  for (size_t i = 0; !in_place && bytes.data && i < count; i++) {
    set_element(self, made, (int64_t)i,
                (number){decoded((const char *)bytes.data + i * step, tensor->type)});
  }
  made->origin = tensor->name;
  return made;
}
