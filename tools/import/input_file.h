// Copies bytes from a file that another process may truncate or overwrite at any time. Reading a
// mapping of such a file would raise SIGBUS, or mix two versions of its contents.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static inline bool has_same_inode(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// Memory for a copy of a file, to be released with munmap, or nullptr. With small pages, the page
// faults would take several times as long as the copy.
static inline void *allocate_file_buffer(size_t length) {
  void *data = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  madvise(data, length, MADV_HUGEPAGE);
  return data;
}

// Reads `length` bytes at `offset` of the regular file that had the status `expected`. Returns
// nullptr on success, and otherwise the cause of the error.
static inline const char *read_file_range(const char *path, const struct stat *expected,
                                          size_t offset, size_t length, void *out_data) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return strerror(errno);
  size_t read_size = 0;
  ssize_t count = 0;
  while (read_size < length && (count = pread(descriptor, (char *)out_data + read_size,
                                              length - read_size, (off_t)(offset + read_size))) > 0)
    read_size += count;
  struct stat status;
  const char *error = nullptr;
  if (count < 0 || fstat(descriptor, &status) != 0)
    error = strerror(errno);
  else if (read_size < length || !has_same_inode(&status, expected) ||
           status.st_size != expected->st_size ||
           memcmp(&status.st_mtim, &expected->st_mtim, sizeof status.st_mtim) != 0)
    error = "the file changed while it was being read";
  close(descriptor);
  return error;
}
