// Atomic file replacement, which the library shares with the `weft` command. Not installed.
#ifndef WEFT_WRITE_H
#define WEFT_WRITE_H

#include "weft.h"

typedef struct {
  const char *path;
  weft_bytes bytes;
  bool replaces_link;  // if `path` is a symbolic link, replace it and leave its target unchanged
} weft_file_contents;

// Writes every file under a temporary name before renaming the first, so a write error (WEFT_IO)
// leaves all existing files unchanged. A pipe or device is written directly.
WEFT_API weft_status weft_write_files(const weft_file_contents *files, size_t count);

#endif
