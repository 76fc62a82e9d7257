// Durability of writes, and files that change while they are read. The linker routes the calls to
// fsync and fstat through the wrappers here.
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/import/onnx_text.h"
#include "tools/cli/cli.h"

// The inode of the directory that was last synced while `renamed_path` existed.
static const char *renamed_path;
static ino_t synced_directory_inode;
// A shell command to run after the next fstat.
static const char *pending_command;

// NOLINTBEGIN(bugprone-reserved-identifier): the names that --wrap requires
int __real_fsync(int descriptor);
int __real_fstat64(int descriptor, struct stat *status);

int __wrap_fsync(int descriptor) {
  struct stat status;
  if (renamed_path && access(renamed_path, F_OK) == 0 && fstat(descriptor, &status) == 0 &&
      S_ISDIR(status.st_mode))
    synced_directory_inode = status.st_ino;
  return __real_fsync(descriptor);
}

int __wrap_fstat64(int descriptor, struct stat *status) {
  int result = __real_fstat64(descriptor, status);
  const char *command = pending_command;
  pending_command = nullptr;
  if (command) get_checked_output(run_shell("%s", command));
  return result;
}
// NOLINTEND(bugprone-reserved-identifier)

bool print_diagnostic(const char *, ...) { return false; }

TEST(test_file_write_syncs_target_directory_after_rename) {
  const char *directory = get_temporary_path("target"), *link = get_temporary_path("link.npy");
  get_checked_output(run_shell("mkdir %s; ln -s target/y.npy %s", directory, link));
  renamed_path = get_temporary_path("target/y.npy");
  assert_ok(weft_file_write(link, &(weft_tensor){"", WEFT_UINT8, {1, {1}}, "y"}, 1));
  struct stat status;
  assert_int_equal(stat(directory, &status), 0);
  assert_int_equal(synced_directory_inode, status.st_ino);
}

TEST(test_file_write_stale_temporary_file_succeeds) {
  const char *path = get_temporary_path("y.npy");
  get_checked_output(
      run_shell("for i in $(seq 0 20); do touch %s.%d-$i.tmp; done", path, getpid()));
  assert_ok(weft_file_write(path, &(weft_tensor){"", WEFT_UINT8, {1, {1}}, "y"}, 1));
}

TEST(test_map_file_later_changes_have_no_effect) {
  static const char *const commands[] = {"echo replaced 1<>", ": >"};
  for (int i = 0; i < 2; i++) {
    const char *path = write_temporary_text("labels.txt", "original");
    weft_bytes bytes;
    assert_true(map_file(path, &bytes));
    get_checked_output(run_shell("%s%s", commands[i], path));
    assert_memory_equal(bytes.data, "original", strlen("original"));
    unmap_file(bytes);
  }
}

TEST(test_import_external_data_changed_between_tensors_returns_error) {
  static const char *const commands[] = {"printf 12345678 1<>", ": >"};
  import_request request = {
      onnx_bytes("external a 1 data 0\nexternal b 1 data 4\nConcat a,b y axis=0\nout y"),
      "model.onnx", get_temporary_path("")};
  for (int i = 0; i < 2; i++) {
    const char *path = write_temporary_file("data", (float[]){1, 2}, 2 * sizeof(float));
    get_checked_output(run_shell("touch -d yesterday %s", path));
    pending_command = format_text("%s%s", commands[i], path);
    import_result result;
    assert_false(import_onnx(&request, &result));
    assert_contains(result.error, "'data': the file changed while it was being read");
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_file_write_syncs_target_directory_after_rename),
      cmocka_unit_test(test_file_write_stale_temporary_file_succeeds),
      cmocka_unit_test(test_map_file_later_changes_have_no_effect),
      cmocka_unit_test(test_import_external_data_changed_between_tensors_returns_error),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
