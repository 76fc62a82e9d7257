// File name utilities, and reading whole files other than tensor files.
#include <strings.h>

#include "tools/cli/cli.h"
#include "tools/import/input_file.h"

const char *get_file_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

bool map_file(const char *path, weft_bytes *out_bytes) {
  struct stat status;
  if (stat(path, &status) != 0) return print_diagnostic("%s: %m", path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0)
    return print_diagnostic("%s: expected a non-empty regular file", path);
  void *data = allocate_file_buffer(status.st_size);
  if (!data) return print_diagnostic("%s: %m", path);
  *out_bytes = (weft_bytes){data, status.st_size};
  const char *error = read_file_range(path, &status, 0, status.st_size, data);
  if (error) unmap_file(*out_bytes);
  return !error || print_diagnostic("%s: %s", path, error);
}

void unmap_file(weft_bytes bytes) { munmap((void *)bytes.data, bytes.size); }
