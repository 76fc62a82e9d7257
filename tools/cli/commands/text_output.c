// Memory streams, graph dumps, and filtering text through a shell command.
#include <errno.h>
#include <libgen.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/cli/commands/commands.h"

FILE *open_text_stream(char **out_text) {
  static thread_local size_t size;
  FILE *stream = open_memstream(out_text, &size);
  if (stream) return stream;
  print_diagnostic("weft: out of memory");
  exit(EXIT_FAILED);
}

static bool run_shell(const char *command, FILE *input_file, FILE *output_file) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input_file), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(output_file), STDOUT_FILENO);
  pid_t child = 0;
  char *arguments[] = {"sh", "-c", (char *)command, nullptr};
  int status = 0, error = posix_spawn(&child, "/bin/sh", &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (!error && waitpid(child, &status, 0) < 0) error = errno;
  if (error) return print_diagnostic("weft: cannot run '%s': %s", command, strerror(error));
  if (WIFSIGNALED(status))
    return print_diagnostic("weft: '%s' was terminated by a signal: %s", command,
                            strsignal(WTERMSIG(status)));
  return !status ||
         print_diagnostic("weft: '%s' exited with status %d", command, WEXITSTATUS(status));
}

// Files, unlike pipes, let the command read and write in any order.
char *run_filter_command(const char *command, const char *input, size_t *out_size) {
  FILE *input_file = tmpfile(), *output_file = tmpfile();
  char *text = nullptr;
  if (!input_file || !output_file || fputs(input, input_file) < 0 ||
      fseek(input_file, 0, SEEK_SET) != 0) {
    print_diagnostic("weft: cannot write the input of '%s': %s", command, strerror(errno));
  } else if (run_shell(command, input_file, output_file)) {
    long size = fseek(output_file, 0, SEEK_END) == 0 ? ftell(output_file) : 0;
    text = allocate_or_exit(size + 1, 1);
    *out_size = fseek(output_file, 0, SEEK_SET) == 0 ? fread(text, 1, size, output_file) : 0;
  }
  if (input_file) fclose(input_file);
  if (output_file) fclose(output_file);
  return text;
}

bool check_can_dump(const job *self) {
  return !self->imported.weights.data || self->options->model.weights ||
         print_diagnostic("%s: a dump requires a weights file; run `weft import` first",
                          self->options->graph);
}

bool save_dump(const job *self, const char *path, weft_graph *graph) {
  if (!check_can_dump(self)) return false;
  const char *directory = path ? dirname((char *)weft_format(graph, "%s", path)) : nullptr;
  return save_text(self, path, weft_dump(graph, directory));
}
