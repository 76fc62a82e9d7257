// weft import: converts an ONNX model to a graph file and a weights file.
#include <limits.h>
#include <string.h>

#include "tools/cli/commands/commands.h"
#include "tools/cli/output_paths.h"
#include "weft_write.h"

// Planning validates every shape. It is skipped if a height or width is still symbolic, because
// planning would assume the size 1.
static bool check_imported_graph(job *self) {
  const char *plan;
  return job_open(self, self->options) &&
         (self->imported.has_free_sizes ||
          check_status(weft_session_plan(self->session, WEFT_PLAN_TEXT, &plan)));
}

bool command_import(job *self, const cli_options *options) {
  self->options = options;
  if (!has_extension(options->output, ".yaml") && !has_extension(options->output, ".yml"))
    return print_diagnostic("%s: --output must end in .yaml or .yml", options->output);
  char weights_path[PATH_MAX + 16];
  snprintf(weights_path, sizeof weights_path, "%.*s.safetensors",
           (int)(strrchr(options->output, '.') - options->output), options->output);
  if (!job_import(self, get_file_name(weights_path)) || !check_imported_graph(self) ||
      !check_output_path(self, options->output, false) ||
      !check_output_path(self, weights_path, false) || !check_overwrite(options, options->output) ||
      !check_overwrite(options, weights_path))
    return false;
  // A link's target may be shared, as a blob in Hugging Face's cache is.
  weft_file_contents files[] = {{weights_path, self->imported.weights, .replaces_link = true},
                                {options->output, self->imported.graph, .replaces_link = true}};
  if (!check_status(weft_write_files(files, 2))) return false;
  printf("Wrote %s and %s\n", options->output, weights_path);
  return true;
}
