// Compares output paths with the files that a job reads, and writes text outputs.
#include "tools/cli/output_paths.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

#include "tools/cli/image_loader.h"
#include "tools/import/input_file.h"
#include "weft_write.h"

static const char *get_parent_directory(const char *path, char buffer[static PATH_MAX]) {
  snprintf(buffer, PATH_MAX, "%s", path);
  return dirname(buffer);
}

static bool has_inode(const char *path, const struct stat *expected) {
  struct stat status;
  return path && stat(path, &status) == 0 && has_same_inode(&status, expected);
}

bool is_same_file(const char *a, const char *b) {
  if (!a || !b) return false;
  struct stat status;
  if (stat(a, &status) == 0) return has_inode(b, &status);
  char buffer[PATH_MAX];
  return strcmp(get_file_name(a), get_file_name(b)) == 0 &&
         stat(get_parent_directory(a, buffer), &status) == 0 &&
         has_inode(get_parent_directory(b, buffer), &status);
}

bool is_stream(const char *path) {
  struct stat status, link;
  if (stat(path, &status) != 0 || lstat(path, &link) != 0 || S_ISDIR(status.st_mode)) return false;
  return !S_ISREG(status.st_mode) || (S_ISLNK(link.st_mode) && (has_inode("/dev/stdout", &status) ||
                                                                has_inode("/dev/stderr", &status)));
}

// ---- The files that a job reads ----

typedef struct {
  const char *path;
  struct stat status;
} output_target;

static bool check_differs(const output_target *output, const char *role, const char *input_path) {
  return !has_inode(input_path, &output->status) ||
         print_diagnostic("%s: writing there would destroy %s '%s', which this command reads",
                          output->path, role, input_path);
}

static bool check_all_differ(const output_target *output, const char *role,
                             const char *const *input_paths, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!check_differs(output, role, input_paths[i])) return false;
  return true;
}

// Any argument of a --program command may be a file that it reads, such as its script.
static bool check_program_arguments(const output_target *output, const char *command) {
  bool ok = true;
  for (const char *next = command; ok && *next;) {
    const char quote[] = {*next == '\'' || *next == '"' ? *next++ : '\0', '\0'};
    size_t length = strcspn(next, *quote ? quote : " \t\n|&;<>()=");
    char argument[PATH_MAX];
    snprintf(argument, sizeof argument, "%.*s", (int)length, next);
    ok = check_differs(output, "the --program file", argument);
    next += length + (next[length] != '\0');
  }
  return ok;
}

static bool check_not_read(const job *self, const output_target *output, bool may_be_weights) {
  const cli_options *options = self->options;
  const char *weights_path = may_be_weights ? nullptr : weft_model_weights_path(self->model);
  bool ok =
      check_differs(output, "the model", options->graph) &&
      check_differs(output, "the model's weights", weights_path) &&
      check_all_differ(output, "the model's external data",
                       (const char *const *)self->imported.external_paths,
                       self->imported.external_path_count) &&
      check_differs(output, "the --expect file", options->expect) &&
      check_differs(output, "the --labels file", options->labels) &&
      check_differs(output, "the --data file", options->data) &&
      check_differs(output, "the --validation file", options->validation) &&
      check_all_differ(output, "the plugin", options->plugins.items, options->plugins.count) &&
      check_all_differ(output, "the input", self->file_paths, self->file_count);
  for (size_t i = 0; ok && i < self->input_count; i++)
    ok = check_all_differ(output, "the image", (const char *const *)self->image_loaders[i].paths,
                          self->image_loaders[i].count);
  for (size_t i = 0; ok && i < options->programs.count; i++)
    ok = check_program_arguments(output, options->programs.items[i]);
  return ok;
}

// ---- Outputs ----

bool check_output_path(const job *self, const char *path, bool may_be_weights) {
  if (!path) return true;
  output_target output = {path};
  if (stat(path, &output.status) == 0) {
    if (S_ISDIR(output.status.st_mode)) return print_diagnostic("%s: %s", path, strerror(EISDIR));
    if (S_ISREG(output.status.st_mode) && !check_not_read(self, &output, may_be_weights))
      return false;
  }
  struct stat entry;
  if (lstat(path, &entry) == 0 && !S_ISREG(entry.st_mode)) return true;
  char buffer[PATH_MAX];
  const char *directory = get_parent_directory(path, buffer);
  return access(directory, W_OK) == 0 ||
         print_diagnostic("%s: cannot create a file in the directory '%s': %m", path, directory);
}

bool check_overwrite(const cli_options *options, const char *path) {
  struct stat status;
  return options->overwrite || lstat(path, &status) != 0 || is_stream(path) ||
         print_diagnostic(
             "%s: the file exists; choose another path, or pass --overwrite to replace it", path);
}

bool save_text(const job *self, const char *path, const char *text) {
  if (!path) return fputs(text, stdout), true;
  return check_output_path(self, path, false) &&
         check_status(weft_write_files(&(weft_file_contents){path, {text, strlen(text)}}, 1));
}
