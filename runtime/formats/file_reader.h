// Reads a file's content as it was when the file was opened, or fails with WEFT_IO. It uses pread,
// because access to a mapping of a truncated file raises SIGBUS.
#pragma once

#include "runtime/support/arena.h"

typedef struct file_reader file_reader;

// Opens the regular file at `path`. The reader closes when `owner` is released, and `path` must
// stay valid until then. Returns nullptr on error. Call under `call_protected`.
file_reader *file_reader_open(arena *owner, const char *path);
// Returns the size in bytes that the file had when it was opened.
size_t file_reader_get_size(const file_reader *self);
// Reads `size` bytes at `offset` into `out_data`, which is undefined on error. Thread-safe.
bool file_reader_read(file_reader *self, size_t offset, size_t size, void *out_data);
