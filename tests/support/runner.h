// Runs the `weft` executable of the same build.
#pragma once

#include "tests/support/fixture.h"

typedef struct {
  int status;                         // exit status, or 128 + the signal number
  const char *output, *error_output;  // stdout and stderr, valid until exit
} shell_result;

// Runs the formatted command in a shell, in which $WEFT is the path of the executable.
shell_result run_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
// Returns result.output. Fails the test unless result.status is 0.
const char *get_checked_output(shell_result result);
// Asserts that result.status equals `status`, and that stderr contains `substring`.
void assert_exit(shell_result result, int status, const char *substring);
// Returns the NUL-terminated contents of `path`, valid until exit, or nullptr if the file can't be
// opened. Stores the size in `*out_bytes`, unless `out_bytes` is nullptr.
const char *read_file_contents(const char *path, size_t *out_bytes);
