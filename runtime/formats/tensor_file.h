// Reads tensors from .npy and safetensors files on demand. Each format implements only the parsing
// and writing of its header. Functions that return bool set the thread's error on failure.
#pragma once

#include <stdio.h>

#include "runtime/formats/file_reader.h"
#include "runtime/support/name_map.h"
#include "runtime/support/tensor.h"

typedef struct {
  const char *safetensors_name, *npy_name;
  size_t size;                             // of a stored element, in bytes
  weft_dtype dtype;                        // after conversion
  float (*to_float)(const void *element);  // nullptr if the type needs no conversion
} stored_type;

// The first entries are indexed by weft_dtype. An entry with size 0 ends the array.
extern const stored_type stored_types[];

typedef struct {
  const char *name, *type_name;
  const stored_type *type;  // nullptr for an unsupported type
  weft_shape shape;         // rank may exceed WEFT_MAX_RANK; dims is then truncated
  bool is_big_endian, is_column_major;
  size_t begin, end;                           // byte offsets in the file
  void *_Atomic raw_copy, *_Atomic converted;  // each loaded on first use
} file_entry;

struct weft_file {
  arena memory;
  const char *path;
  file_reader *reader;         // nullptr for a file in the caller's memory
  const unsigned char *bytes;  // with a reader, only a prefix that contains the header
  size_t size;                 // of the whole file
  file_entry **entries;
  size_t count;
  name_map by_name;
};

static inline const char *file_get_path(const weft_file *file) { return file->path; }
// Opens a tensor file and parses its header. If bytes.data is not nullptr, reads `bytes`, which
// must outlive the file, and uses `path` only in error messages. Close `*out_file` with
// weft_file_close.
bool file_open(const char *path, weft_bytes bytes, weft_file **out_file);
bool file_has_tensor(const weft_file *file, const char *name);
// Sets `*out_tensor` to the dtype, after conversion, and shape of tensor `name`. Its data is
// nullptr unless the tensor is aligned in the caller's memory and needs no conversion. Fails if the
// tensor is missing or has an unsupported type or rank.
bool file_describe_tensor(const weft_file *file, const char *name, weft_tensor *out_tensor);
// Copies tensor `name` to `data`, converted and row-major. file_describe_tensor must have succeeded
// for `name`. Throws read errors, so call under `call_protected`.
void file_copy_tensor(const weft_file *file, const char *name, void *data);

// ---- Interface of the format implementations ----

// Sets a WEFT_INVALID error prefixed with file->path, and evaluates to false.
#define fail_file(file, ...) \
  (error_set(WEFT_INVALID, __VA_ARGS__), fail_with_prefix("%s: ", (file)->path))
// Appends `entry`. Fails if its byte range exceeds the file or does not match its type and shape.
bool file_add_entry(weft_file *file, file_entry entry);
// Each parser adds the entries of the header in file->bytes. Each writer writes the header for
// `count` tensors, whose data must follow in order; the caller checks `stream` for I/O errors.
bool npy_parse_header(weft_file *file);
bool npy_write_header(FILE *stream, const weft_tensor *tensors, size_t count);
bool safetensors_parse_header(weft_file *file);
bool safetensors_write_header(FILE *stream, const weft_tensor *tensors, size_t count);
