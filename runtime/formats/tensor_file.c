// Opens tensor files, and converts their elements to weft's dtypes, byte order and layout.
#include "runtime/formats/tensor_file.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/support/integer_math.h"
#include "runtime/support/pages.h"

static float convert_float64(const void *element) { return (float)*(const double *)element; }

static float convert_bfloat16(const void *element) {
  union {
    uint32_t bits;
    float value;
  } widened = {(uint32_t)*(const uint16_t *)element << 16};
  return widened.value;
}

static float convert_float16(const void *element) {
  int bits = *(const uint16_t *)element, exponent = bits >> 10 & 31, fraction = bits & 1023;
  float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                    : exponent == 0 ? (float)fraction * 0x1p-24F
                                    : (float)(fraction + 1024) * 0x1p-25F * (float)(1 << exponent);
  return bits >> 15 ? -magnitude : magnitude;
}

#define NATIVE_TYPE(id, type, class, name, safetensors_name, npy_name, ...) \
  [id] = {safetensors_name, npy_name, sizeof(type), id},
const stored_type stored_types[] = {
    FOR_EACH_DTYPE(NATIVE_TYPE)
    // Types that are converted on reading.
    {"F64", "f8", 8, WEFT_FLOAT32, convert_float64},
    {"F16", "f2", 2, WEFT_FLOAT32, convert_float16},
    {"BF16", "", 2, WEFT_FLOAT32, convert_bfloat16},
    {0},
};

// Reads a prefix that contains any valid header. A safetensors file starts with its header's
// length; for any other start, the longest .npy header is enough.
static bool read_header(weft_file *file) {
  enum { MAX_PREFIX_BYTES = 1 << 27, NPY_PREFIX_BYTES = (1 << 16) + 16 };
  if (!(file->reader = file_reader_open(&file->memory, file->path))) return false;
  file->size = file_reader_get_size(file->reader);
  if (file->size == 0) return fail_file(file, "the file is empty");
  uint64_t length = 0;
  if (!file_reader_read(file->reader, 0, min64((int64_t)file->size, sizeof length), &length))
    return false;
  size_t size = min64((int64_t)file->size,
                      NPY_PREFIX_BYTES + (length < MAX_PREFIX_BYTES ? (int64_t)length : 0));
  unsigned char *prefix = arena_allocate(&file->memory, size, 1);
  file->bytes = prefix;
  return file_reader_read(file->reader, 0, size, prefix);
}

static bool starts_with(const weft_file *file, const char *text) {
  return file->size >= strlen(text) && memcmp(file->bytes, text, strlen(text)) == 0;
}

static bool open_file(void *context) {
  weft_file *file = context;
  file->path = arena_format(&file->memory, "%s", file->path);
  if (!file->bytes && !read_header(file)) return false;
  if (starts_with(file, "\x93NUMPY")) return npy_parse_header(file);
  if (starts_with(file, "version https://git-lfs"))
    return fail_file(file, "expected tensor data, got a Git LFS pointer; run 'git lfs pull'");
  if (starts_with(file, "PK\3\4"))
    return fail_file(
        file,
        "a zip archive, such as .npz or .pt, is unsupported; convert the file to safetensors");
  return safetensors_parse_header(file);
}

bool file_open(const char *path, weft_bytes bytes, weft_file **out_file) {
  *out_file = malloc(sizeof **out_file);
  if (!*out_file) return fail_no_memory();
  **out_file = (weft_file){.path = path, .bytes = bytes.data, .size = bytes.size};
  if (call_protected(open_file, *out_file)) return true;
  weft_file_close(*out_file);
  *out_file = nullptr;
  return false;
}

weft_status weft_file_open(const char *path, weft_file **out_file) {
  return get_status(file_open(path, (weft_bytes){}, out_file));
}

void weft_file_close(weft_file *file) {
  if (!file) return;
  for (size_t i = 0; i < file->count; i++) {
    free(file->entries[i]->raw_copy);
    free(file->entries[i]->converted);
  }
  arena_deinit(&file->memory);
  free(file);
}

bool file_add_entry(weft_file *file, file_entry entry) {
  if (entry.end > file->size) {
    return fail_file(file, "the file is truncated: expected at least %zu bytes, got %zu", entry.end,
                     file->size);
  }
  if (entry.type && entry.shape.rank <= WEFT_MAX_RANK &&
      (!is_shape_within_limit(&entry.shape, entry.type->dtype) ||
       weft_shape_count(&entry.shape) * entry.type->size != entry.end - entry.begin)) {
    return fail_file(file, "tensor '%s' has %zu bytes, which does not match %s %s", entry.name,
                     entry.end - entry.begin, entry.type_name, format_shape(&entry.shape).text);
  }
  file_entry *copy = arena_copy(&file->memory, &entry, sizeof entry);
  name_map_put(&file->by_name, &file->memory, copy->name, copy);
  ARENA_PUSH(&file->memory, file->entries, file->count, copy);
  return true;
}

size_t weft_file_count(const weft_file *file) { return file->count; }

const char *weft_file_name(const weft_file *file, size_t index) {
  return index < file->count ? file->entries[index]->name : nullptr;
}

bool file_has_tensor(const weft_file *file, const char *name) {
  return name_map_find(&file->by_name, name);
}

static bool needs_conversion(const file_entry *entry) {
  return entry->type->to_float || entry->is_big_endian || entry->is_column_major;
}

bool file_describe_tensor(const weft_file *file, const char *name, weft_tensor *out_tensor) {
  const file_entry *entry = name_map_find(&file->by_name, name);
  if (!entry) {
    suggestion nearest = {.unknown_name = name};
    for (size_t i = 0; i < file->count; i++)
      suggestion_add_valid_name(&nearest, file->entries[i]->name);
    return fail_file(file, "the file has no tensor '%s'%s", name, nearest.hint);
  }
  if (!entry->type) {
    return fail_file(file,
                     "tensor '%s' has unsupported type %s; expected a floating-point type, %s",
                     name, entry->type_name, format_dtypes(EXACT_CLASSES).text);
  }
  if (entry->shape.rank > WEFT_MAX_RANK)
    return fail_file(file, "tensor '%s' has more than %d axes", name, WEFT_MAX_RANK);
  bool is_zero_copy = !file->reader && !needs_conversion(entry) &&
                      (uintptr_t)(file->bytes + entry->begin) % entry->type->size == 0;
  *out_tensor = (weft_tensor){entry->name, entry->type->dtype, entry->shape,
                              is_zero_copy ? file->bytes + entry->begin : nullptr};
  return true;
}

static int64_t get_column_major_index(const weft_shape *shape, int64_t row_major_index) {
  int64_t index = 0;
  for (int axis = shape->rank - 1; axis >= 0; row_major_index /= shape->dims[axis--])
    index = index * shape->dims[axis] + row_major_index % shape->dims[axis];
  return index;
}

static bool read_bytes(const weft_file *file, size_t offset, size_t size, void *out_data) {
  if (file->reader) return file_reader_read(file->reader, offset, size, out_data);
  // NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): a file that has entries has bytes
  memcpy(out_data, file->bytes + offset, size);
  return true;
}

// Stores `data` in `*cache` if `*cache` is nullptr, and otherwise frees `data`. Returns `*cache`.
static void *publish_buffer(void *_Atomic *cache, void *data) {
  void *existing = nullptr;
  if (atomic_compare_exchange_strong(cache, &existing, data)) return data;
  free(data);
  return existing;
}

// Returns the tensor's bytes as stored, valid until the file is closed, or nullptr after an error.
static const unsigned char *load_raw_copy(const weft_file *file, file_entry *entry) {
  if (entry->raw_copy) return entry->raw_copy;
  void *data = allocate_checked(entry->end - entry->begin, file->path);
  if (data && read_bytes(file, entry->begin, entry->end - entry->begin, data))
    return publish_buffer(&entry->raw_copy, data);
  free(data);
  return nullptr;
}

static void convert_element(const file_entry *entry, const unsigned char *stored, void *out_data,
                            int64_t index) {
  size_t size = entry->type->size;
  union {
    unsigned char bytes[8];
    double widest;
    uint16_t narrowest;
  } element = {{0}};
  for (size_t byte = 0; byte < size; byte++)
    element.bytes[entry->is_big_endian ? size - 1 - byte : byte] = stored[byte];
  if (entry->type->to_float)
    ((float *)out_data)[index] = entry->type->to_float(&element);
  else
    memcpy((char *)out_data + index * size, &element, size);
}

static bool copy_elements(const weft_file *file, file_entry *entry, int64_t first, int64_t count,
                          void *data) {
  size_t size = entry->type->size;
  if (!needs_conversion(entry))
    return read_bytes(file, entry->begin + first * size, count * size, data);
  if (entry->is_column_major) {
    // A row-major range is scattered over the whole tensor.
    const unsigned char *stored = load_raw_copy(file, entry);
    for (int64_t i = 0; stored && i < count; i++)
      convert_element(entry, stored + get_column_major_index(&entry->shape, first + i) * size, data,
                      i);
    return stored != nullptr;
  }
  unsigned char chunk[16 << 10];
  for (int64_t copied_count = 0, chunk_count; copied_count < count; copied_count += chunk_count) {
    chunk_count = min64(count - copied_count, (int64_t)(sizeof chunk / size));
    if (!read_bytes(file, entry->begin + (first + copied_count) * size, chunk_count * size, chunk))
      return false;
    for (int64_t i = 0; i < chunk_count; i++)
      convert_element(entry, chunk + i * size, data, copied_count + i);
  }
  return true;
}

void file_copy_tensor(const weft_file *file, const char *name, void *data) {
  file_entry *entry = name_map_find(&file->by_name, name);
  if (!copy_elements(file, entry, 0, weft_shape_count(&entry->shape), data)) throw_error();
}

weft_status weft_file_describe(const weft_file *file, const char *name, weft_tensor *out_tensor) {
  bool ok = file_describe_tensor(file, name, out_tensor);
  out_tensor->data = nullptr;
  return get_status(ok);
}

weft_status weft_file_copy(const weft_file *file, const char *name, int64_t first, int64_t count,
                           void *out_data) {
  weft_tensor tensor;
  if (!file_describe_tensor(file, name, &tensor)) return get_status(false);
  if (first < 0 || count < 0 || count > weft_shape_count(&tensor.shape) - first)
    return get_status(fail_file(
        file, "tensor '%s': first = %lld and count = %lld are out of range for %lld elements", name,
        (long long)first, (long long)count, (long long)weft_shape_count(&tensor.shape)));
  return get_status(
      copy_elements(file, name_map_find(&file->by_name, name), first, count, out_data));
}

// Returns the converted tensor, valid until the file is closed, or nullptr after an error.
static const void *load_converted(const weft_file *file, file_entry *entry) {
  if (entry->converted) return entry->converted;
  void *data = allocate_checked(get_tensor_bytes(&entry->shape, entry->type->dtype), file->path);
  if (data && copy_elements(file, entry, 0, weft_shape_count(&entry->shape), data))
    return publish_buffer(&entry->converted, data);
  free(data);
  return nullptr;
}

weft_status weft_file_read(weft_file *file, const char *name, weft_tensor *out_tensor) {
  if (!file_describe_tensor(file, name, out_tensor)) return get_status(false);
  if (!out_tensor->data)
    out_tensor->data = load_converted(file, name_map_find(&file->by_name, name));
  return get_status(out_tensor->data != nullptr);
}
