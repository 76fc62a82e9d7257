// Writes files atomically: to a temporary file in the target's directory, which is then renamed.
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/formats/tensor_file.h"
#include "runtime/weft_write.h"

typedef struct {
  FILE *stream;
  char target[PATH_MAX];
  char temporary[PATH_MAX + 32];  // empty unless a temporary file exists
} output_file;

static bool fail_with_errno() { return fail(WEFT_IO, "%s", strerror(errno)); }

// Follows symbolic links in the last component of `path`, dangling ones included. Stops at a link
// in procfs, such as the target of /dev/stdout, which names an open file and not a path.
static bool follow_links(char path[static PATH_MAX]) {
  enum { MAX_LINK_COUNT = 40 };
  struct stat link, procfs = {};
  stat("/proc/self", &procfs);
  for (int count = 0;
       lstat(path, &link) == 0 && S_ISLNK(link.st_mode) && link.st_dev != procfs.st_dev; count++) {
    if (count == MAX_LINK_COUNT) return errno = ELOOP, fail_with_errno();
    char target[PATH_MAX] = "", *slash = strrchr(path, '/');
    if (readlink(path, target, sizeof target - 1) < 0) return fail_with_errno();
    char *name = slash && target[0] != '/' ? slash + 1 : path;
    if (name - path + strlen(target) >= PATH_MAX) return errno = ENAMETOOLONG, fail_with_errno();
    memcpy(name, target, strlen(target) + 1);
  }
  return true;
}

static bool open_output(output_file *file, const char *path, bool replaces_link) {
  static atomic_uint serial;
  if (snprintf(file->target, PATH_MAX, "%s", path) >= PATH_MAX)
    return errno = ENAMETOOLONG, fail_with_errno();
  if (!replaces_link && !follow_links(file->target)) return false;
  struct stat old_status;
  bool exists =
      lstat(file->target, &old_status) == 0 && !(replaces_link && S_ISLNK(old_status.st_mode));
  if (exists && !S_ISREG(old_status.st_mode))
    return (file->stream = fopen(path, "wbe")) || fail_with_errno();
  // A killed process with the same process ID may have left a temporary file.
  do {
    snprintf(file->temporary, sizeof file->temporary, "%s.%d-%u.tmp", file->target, getpid(),
             serial++);
  } while (!(file->stream = fopen(file->temporary, "wbxe")) && errno == EEXIST);
  if (!file->stream) return file->temporary[0] = 0, fail_with_errno();
  if (exists) fchmod(fileno(file->stream), old_status.st_mode & 0777);
  return true;
}

static bool write_bytes(output_file *file, const void *data, size_t size) {
  return size == 0 || fwrite(data, size, 1, file->stream) == 1 || fail_with_errno();
}

// Pipes, devices and some file systems' directories do not support fsync.
static bool sync_descriptor(int descriptor) {
  return fsync(descriptor) == 0 || errno == EINVAL || fail_with_errno();
}

// `ok` is whether writing has succeeded so far, here and in commit_output.
static bool close_output(output_file *file, bool ok) {
  if (!file->stream) return false;
  ok = ok && ((fflush(file->stream) == 0 && !ferror(file->stream)) || fail_with_errno()) &&
       sync_descriptor(fileno(file->stream));
  bool is_closed = fclose(file->stream) == 0;
  return ok && (is_closed || fail_with_errno());
}

// Makes a rename durable. A directory without read permission cannot be synced.
static bool sync_parent_directory(char *path) {
  int descriptor = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return errno == EACCES || fail_with_errno();
  bool ok = sync_descriptor(descriptor);
  close(descriptor);
  return ok;
}

// Renames the temporary file to the target if `ok`, and otherwise deletes it.
static bool commit_output(output_file *file, bool ok) {
  if (!file->temporary[0]) return ok;
  ok = ok && (rename(file->temporary, file->target) == 0 || fail_with_errno());
  if (!ok) unlink(file->temporary);
  return ok && sync_parent_directory(file->target);
}

weft_status weft_write_files(const weft_file_contents *files, size_t count) {
  output_file *outputs = calloc(count, sizeof *outputs);
  if (!outputs) return get_status(fail_no_memory());
  bool ok = true;
  for (size_t i = 0; ok && i < count; i++) {
    ok = open_output(&outputs[i], files[i].path, files[i].replaces_link) &&
         write_bytes(&outputs[i], files[i].bytes.data, files[i].bytes.size);
    ok = close_output(&outputs[i], ok) || fail_with_prefix("%s: ", files[i].path);
  }
  for (size_t i = 0; i < count; i++)
    ok = commit_output(&outputs[i], ok) || (ok && fail_with_prefix("%s: ", files[i].path));
  free(outputs);
  return get_status(ok);
}

weft_status weft_file_write(const char *path, const weft_tensor *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!weft_dtype_size(tensors[i].dtype))
      return get_status(fail(WEFT_INVALID, "%s: tensors[%zu] has the unknown dtype %d", path, i,
                             (int)tensors[i].dtype));
  const char *extension = strrchr(path, '.');
  bool is_npy = extension && strcasecmp(extension, ".npy") == 0;
  output_file file = {};
  bool ok = open_output(&file, path, false) &&
            (is_npy ? npy_write_header : safetensors_write_header)(file.stream, tensors, count);
  for (size_t i = 0; ok && i < count; i++)
    ok = write_bytes(&file, tensors[i].data, get_tensor_bytes(&tensors[i].shape, tensors[i].dtype));
  return get_status(commit_output(&file, close_output(&file, ok)) ||
                    fail_with_prefix("%s: ", path));
}
