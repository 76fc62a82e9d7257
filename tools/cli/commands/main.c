// The entry point of `weft`: parses the command line and dispatches to a command.
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands/commands.h"
#include "tools/cli/flags.h"

static const struct command {
  const char *name, *operand;
  int bit;
  bool (*run)(job *self, const cli_options *options);
  const char *help;
} commands[] = {
    {"run", "GRAPH", RUN, command_run, "Run a graph once, and save or summarise its outputs."},
    {"bench", "GRAPH", BENCH, command_bench, "Measure a graph's latency, in total and per node."},
    {"plan", "GRAPH", PLAN, command_plan,
     "Show the kernels, layouts and memory that the passes chose."},
    {"train", "GRAPH", TRAIN, command_train,
     "Train a graph's variables as its `train` section specifies."},
    {"import", "MODEL.onnx", IMPORT, command_import,
     "Convert an ONNX model to a graph file and a weights file."},
    {"passes", nullptr, PASSES, command_passes,
     "List the passes, with the input and output stage of each."},
    {"verify", "GRAPH", VERIFY, command_verify, "Check the numerical results after every pass."},
    {"compare", "GRAPH", COMPARE, command_compare,
     "Time two or more pipelines in interleaved rounds."},
    {"tune", "GRAPH", TUNE, command_tune,
     "Time the kernels on this machine, and save the fastest plan."},
    {"topology", nullptr, TOPOLOGY, command_topology,
     "Show the thread pools and caches that weft uses."},
    {0},
};

static void print_overview(FILE *stream) {
  fputs(
      "weft runs neural-network graphs, written in YAML, on CPUs.\n\n"
      "usage: weft COMMAND [GRAPH] [OPTION...]\n\n",
      stream);
  for (const struct command *command = commands; command->name; command++)
    fprintf(stream, "  %-9s %s\n", command->name, command->help);
  fputs(
      "\nexamples:\n"
      "  weft run graphs/digits.yaml --inputs graphs/digits_samples.safetensors\n"
      "  weft bench graphs/resnet50.yaml --dim batch=16\n"
      "  weft plan graphs/resnet50.yaml --layout blocked\n\n"
      "'weft COMMAND --help' lists a command's options, and 'weft --version' the version.\n"
      "WEFT_MAX_ISA=avx2 (or generic) caps the instruction set of weft's own kernels.\n"
      "The exit status is 0 on success, 1 on a bad graph, file or check, and 2 on bad usage.\n",
      stream);
}

static void print_help(const struct command *command) {
  printf("usage: weft %s %s%s[OPTION...]\n\n%s\n\n", command->name,
         command->operand ? command->operand : "", command->operand ? " " : "", command->help);
  for (const struct flag *flag = flags; flag->name; flag++) {
    if (!(flag->command_mask & command->bit)) continue;
    printf("  --%s %-*s %s\n", flag->name, 29 - (int)strlen(flag->name),
           flag->argument ? flag->argument : "", flag->help);
  }
}

static bool check_required_options(const struct command *command, const cli_options *options) {
  const char *missing = command->operand && !options->graph ? "a graph file"
                        : command->bit == TRAIN && (!options->data || !options->output)
                            ? "--data and --save"
                        : command->bit & (IMPORT | TUNE) && !options->output ? "--output"
                        : command->bit == COMPARE && !options->alternatives.count
                            ? "--vs, as in --vs '--layout blocked'"
                            : nullptr;
  return !missing || print_diagnostic("weft: '%s' requires %s", command->name, missing);
}

static int dispatch_command(const struct command *command, cli_options *options) {
  job command_job = {};
  bool ok = external_passes_open(options) && command->run(&command_job, options) &&
            ((fflush(stdout) == 0 && !ferror(stdout)) ||
             print_diagnostic("weft: cannot write to standard output: %s", strerror(errno)));
  job_close(&command_job);
  external_passes_close(options);
  return !ok ? EXIT_FAILED : command_job.interrupted ? EXIT_INTERRUPTED : 0;
}

static int parse_and_dispatch(const struct command *command, int count, char **arguments) {
  cli_options options = {.seconds = command->bit == TRAIN  ? 300
                                    : command->bit == TUNE ? 40
                                                           : 2,
                         .epochs = 1};
  int status = 0;
  if (!flags_parse(command->name, command->bit, command->operand, count, arguments, &options) ||
      !(options.show_help || check_required_options(command, &options))) {
    print_diagnostic("'weft %s --help' lists the options.", command->name);
    status = EXIT_USAGE;
  } else if (options.show_help) {
    print_help(command);
  } else {
    status = dispatch_command(command, &options);
  }
  flags_release(&options);
  return status;
}

int main(int argc, char **argv) {
  // Exceeding the file size limit then fails the write, so the error is reported and the temporary
  // file removed.
  signal(SIGXFSZ, SIG_IGN);
  const char *command_name = argc > 1 ? argv[1] : "";
  for (const struct command *command = commands; command->name; command++)
    if (strcmp(command->name, command_name) == 0)
      return parse_and_dispatch(command, argc - 1, argv + 1);
  if (strcmp(command_name, "--version") == 0) return printf("weft %s\n", weft_version()) < 0;
  bool show_help = find_choice(command_name, "--help|-h|help") >= 0;
  if (*command_name && !show_help) print_diagnostic("weft: unknown command '%s'\n", command_name);
  print_overview(show_help ? stdout : stderr);
  return show_help ? 0 : EXIT_USAGE;
}
