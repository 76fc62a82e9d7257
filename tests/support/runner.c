// Runs shell commands, and captures their output and exit status.
#include "tests/support/runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

const char *read_file_contents(const char *path, size_t *out_bytes) {
  FILE *file = fopen(path, "rb");
  if (!file) return nullptr;
  struct stat status;
  assert_int_equal(fstat(fileno(file), &status), 0);
  char *data = (char *)format_text("%*s", (int)status.st_size, "");
  assert_int_equal(fread(data, 1, status.st_size, file), status.st_size);
  assert_int_equal(fclose(file), 0);
  if (out_bytes) *out_bytes = status.st_size;
  return data;
}

shell_result run_shell(const char *format, ...) {
  char command[4096];
  va_list arguments;
  va_start(arguments, format);
  assert_true((size_t)vsnprintf(command, sizeof command, format, arguments) < sizeof command);
  va_end(arguments);
  const char *output = get_temporary_path("stdout"), *errors = get_temporary_path("stderr");
  assert_int_equal(setenv("WEFT", RUNNER_PATH, 1), 0);
  // NOLINTNEXTLINE(bugprone-command-processor): the tests use shell syntax
  int status = system(format_text("{ %s\n} >'%s' 2>'%s'", command, output, errors));
  return (shell_result){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                        read_file_contents(output, nullptr), read_file_contents(errors, nullptr)};
}

const char *get_checked_output(shell_result result) {
  if (result.status) fail_msg("exit status %d: %s", result.status, result.error_output);
  return result.output;
}

void assert_exit(shell_result result, int status, const char *substring) {
  if (result.status != status) fail_msg("exit status %d: %s", result.status, result.error_output);
  assert_contains(result.error_output, substring);
}
