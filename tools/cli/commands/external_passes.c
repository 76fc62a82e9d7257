// Loads passes from plugins and external programs, and implements `weft passes`.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands/commands.h"

typedef struct {
  weft_pass pass;
  const char *command;
  char name[32];
} program_pass;

struct external_passes {
  const weft_pass **passes;
  program_pass *programs;
};

static bool run_program(weft_graph *graph) {
  const program_pass *self = (const program_pass *)graph->pass;
  for (int i = 0; graph->stage == WEFT_STAGE_EXPANDED && i < graph->node_count; i++)
    weft_collect_candidates(graph->nodes[i]);
  size_t size = 0;
  char *output = run_filter_command(self->command, weft_dump(graph, nullptr), &size);
  if (!output) return false;
  weft_bytes text = {memcpy(weft_allocate(graph, size + 1, 1), output, size), size};
  free(output);
  return weft_restore(graph, weft_format(graph, "the output of '%s'", self->command), text);
}

static void add_pass(cli_options *options, const weft_pass *pass) {
  size_t count = options->model.own_pass_count++;
  const weft_pass **passes = allocate_or_exit(count + 1, sizeof(weft_pass *));
  for (size_t i = 0; i < count; i++) passes[i] = options->external->passes[i];
  passes[count] = pass;
  free(options->external->passes);
  options->model.own_passes = options->external->passes = passes;
}

// Uses the absolute path, so that dlopen never searches the system's library directories. The
// plugin is never unloaded, since models point into it.
static bool open_plugin(cli_options *options, const char *path) {
  char *absolute_path = realpath(path, nullptr);
  if (!absolute_path) return print_diagnostic("%s: %m", path);
  void *library = dlopen(absolute_path, RTLD_NOW);
  free(absolute_path);
  if (!library) return print_diagnostic("%s", dlerror());
  const weft_plugin *plugin = dlsym(library, "weft_plugin_entry");
  if (!plugin)
    return print_diagnostic("%s: not a weft plugin: the library does not define WEFT_PLUGIN(...)",
                            path);
  if (plugin->interface != WEFT_INTERFACE)
    return print_diagnostic("%s: the plugin was built for another release of weft; rebuild it",
                            path);
  for (const weft_pass *pass = plugin->passes; pass->name; pass++) add_pass(options, pass);
  return true;
}

bool external_passes_open(cli_options *options) {
  options->external = allocate_or_exit(1, sizeof *options->external);
  options->external->programs = allocate_or_exit(options->programs.count, sizeof(program_pass));
  for (size_t i = 0; i < options->plugins.count; i++)
    if (!open_plugin(options, options->plugins.items[i])) return false;
  for (size_t i = 0; i < options->programs.count; i++) {
    program_pass *self = &options->external->programs[i];
    self->command = options->programs.items[i];
    snprintf(self->name, sizeof self->name, "program%.0zu", i ? i + 1 : 0);
    self->pass =
        (weft_pass){self->name, WEFT_STAGE_OFFERED, WEFT_STAGE_WRITTEN, run_program, self->command};
    add_pass(options, &self->pass);
  }
  return true;
}

void external_passes_close(cli_options *options) {
  if (!options->external) return;
  free(options->external->passes);
  free(options->external->programs);
  free(options->external);
  options->external = nullptr;
}

static void print_pass(const weft_pass *pass) {
  bool runs_at_any_stage = pass->result_stage == WEFT_STAGE_WRITTEN;
  printf("%-10s %-10s %-10s %s\n", pass->name,
         runs_at_any_stage ? "any" : weft_get_stage_name(pass->required_stage),
         runs_at_any_stage || pass->result_stage == pass->required_stage
             ? "the same"
             : weft_get_stage_name(pass->result_stage),
         pass->summary ? pass->summary : "");
}

bool command_passes(job *, const cli_options *options) {
  printf("%-10s %-10s %s\n", "pass", "needs", "leaves");
  for (size_t i = 0; weft_get_default_pass(i); i++) {
    size_t first_index = 0;
    while (weft_get_default_pass(first_index) != weft_get_default_pass(i)) first_index++;
    if (first_index == i) print_pass(weft_get_default_pass(i));
  }
  for (size_t i = 0; i < options->model.own_pass_count; i++)
    print_pass(options->model.own_passes[i]);
  printf("\nThe default is --passes ");
  for (size_t i = 0; weft_get_default_pass(i); i++)
    printf("%s%s", i ? "," : "", weft_get_default_pass(i)->name);
  puts("\nA pass that advances the stage runs even if --passes omits it.");
  return true;
}
