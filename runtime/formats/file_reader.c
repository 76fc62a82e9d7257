// Reads files, and detects modification after they were opened.
//
// Each read is followed by an fstat. Linux updates a file's timestamps before its data, so
// unchanged timestamps mean that the bytes read are the original ones.
//
// A writer can restore mtime, but not ctime. However, ctime also changes on rename, link, unlink,
// chmod and chown, which leave the content valid. So a new ctime is accepted only if one of those
// is evident, and a sample of the content is unchanged.
#include "runtime/formats/file_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/support/integer_math.h"
#include "runtime/support/name_map.h"
#include "runtime/support/thread_context.h"

enum { SAMPLE_COUNT = 16, SAMPLE_BYTES = 1024 };
constexpr int64_t NANOSECONDS_PER_SECOND = 1000000000;

typedef struct {
  struct stat status;
  uint64_t path_hash, sample_hash;
} file_version;

struct file_reader {
  const char *path;
  int descriptor;
  size_t size;
  pthread_mutex_t lock;  // protects the fields below
  file_version version;
  bool is_modified;  // never reset
};

static bool fail_with_errno(const file_reader *self) {
  return fail(WEFT_IO, "%s: %s", self->path, strerror(errno));
}

static bool fail_modified(const file_reader *self) {
  return fail(WEFT_IO,
              "%s: the file was modified after it was opened; open it again, and replace a file "
              "that is in use by renaming",
              self->path);
}

static bool read_range(const file_reader *self, size_t offset, size_t size, char *out_data) {
  for (size_t bytes_read = 0; bytes_read < size;) {
    ssize_t count = pread(self->descriptor, out_data + bytes_read, size - bytes_read,
                          (off_t)(offset + bytes_read));
    if (count == 0) return fail_modified(self);
    if (count < 0 && errno != EINTR) return fail_with_errno(self);
    if (count > 0) bytes_read += count;
  }
  return true;
}

static bool are_times_equal(struct timespec a, struct timespec b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static int64_t get_nanoseconds_until(struct timespec time, clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  int64_t seconds = max64(min64(time.tv_sec - now.tv_sec, INT_MAX), INT_MIN);
  return seconds * NANOSECONDS_PER_SECOND + time.tv_nsec - now.tv_nsec;
}

// Waits until a write would get a later timestamp than `change_time`. Timestamps come from the
// coarse clock, and some file systems round them down to 1 or 2 s. A future `change_time` is
// clock skew, and causes no wait.
static void wait_for_next_timestamp(struct timespec change_time) {
  if (get_nanoseconds_until(change_time, CLOCK_REALTIME) > 0) return;
  if (change_time.tv_nsec == 0) change_time.tv_sec += 2;
  while (get_nanoseconds_until(change_time, CLOCK_REALTIME_COARSE) >= 0) usleep(500);
}

// Hashes the file's current path, which a rename changes.
static uint64_t hash_path(const file_reader *self) {
  char link[32], path[PATH_MAX];
  snprintf(link, sizeof link, "/proc/self/fd/%d", self->descriptor);
  return hash_bytes(INITIAL_HASH, path, max64(readlink(link, path, sizeof path), 0));
}

static bool read_version(const file_reader *self, file_version *out_version) {
  *out_version = (file_version){.path_hash = hash_path(self), .sample_hash = INITIAL_HASH};
  if (fstat(self->descriptor, &out_version->status) != 0) return fail_with_errno(self);
  wait_for_next_timestamp(out_version->status.st_ctim);
  for (int i = 0; i < SAMPLE_COUNT; i++) {
    char sample[SAMPLE_BYTES];
    range segment = split_range((int64_t)self->size, i, SAMPLE_COUNT);
    size_t size = min64(segment.end - segment.begin, SAMPLE_BYTES);
    if (!read_range(self, segment.begin, size, sample)) return false;
    out_version->sample_hash = hash_bytes(out_version->sample_hash, sample, size);
  }
  return true;
}

static bool has_same_content_status(const struct stat *a, const struct stat *b) {
  return a->st_size == b->st_size && are_times_equal(a->st_mtim, b->st_mtim);
}

static bool is_metadata_change(const file_version *before, const file_version *after) {
  const struct stat *a = &before->status, *b = &after->status;
  return has_same_content_status(a, b) && before->sample_hash == after->sample_hash &&
         (a->st_nlink != b->st_nlink || a->st_mode != b->st_mode || a->st_uid != b->st_uid ||
          a->st_gid != b->st_gid || before->path_hash != after->path_hash);
}

// The caller must hold self->lock.
static bool check_unmodified(file_reader *self) {
  struct stat status;
  if (fstat(self->descriptor, &status) != 0) return fail_with_errno(self);
  self->is_modified |= !has_same_content_status(&status, &self->version.status);
  if (!self->is_modified && !are_times_equal(status.st_ctim, self->version.status.st_ctim)) {
    // A rename or link that is in progress may have set only ctime so far.
    wait_for_next_timestamp(status.st_ctim);
    file_version current;
    if (!read_version(self, &current)) return false;
    self->is_modified = !is_metadata_change(&self->version, &current);
    self->version = current;
  }
  return !self->is_modified || fail_modified(self);
}

bool file_reader_read(file_reader *self, size_t offset, size_t size, void *out_data) {
  if (!read_range(self, offset, size, out_data)) return false;
  pthread_mutex_lock(&self->lock);
  bool ok = check_unmodified(self);
  pthread_mutex_unlock(&self->lock);
  return ok;
}

static void close_reader(void *reader) { close(((file_reader *)reader)->descriptor); }

file_reader *file_reader_open(arena *owner, const char *path) {
  file_reader *self = ARENA_NEW(owner, file_reader);
  // O_NONBLOCK, so that opening a FIFO does not wait for a writer.
  *self = (file_reader){path, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
  if (self->descriptor >= 0) arena_defer(owner, close_reader, self);
  struct stat status;
  bool ok =
      ((self->descriptor >= 0 && fstat(self->descriptor, &status) == 0) || fail_with_errno(self)) &&
      (S_ISREG(status.st_mode) || fail(WEFT_INVALID, "%s: not a regular file", path));
  if (!ok) return nullptr;
  self->size = status.st_size;
  return read_version(self, &self->version) ? self : nullptr;
}

size_t file_reader_get_size(const file_reader *self) { return self->size; }
