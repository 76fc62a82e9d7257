// The option table, a parser for each value type, and the getopt_long loop.
#include "tools/cli/flags.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

int find_choice(const char *text, const char *choices) {
  for (int index = 0; *choices; index++) {
    size_t length = strcspn(choices, "|");
    if (strlen(text) == length && strncasecmp(text, choices, length) == 0) return index;
    choices += length + (choices[length] == '|');
  }
  return -1;
}

static bool parse_string(void *field, const struct flag *, const char *text) {
  *(const char **)field = text;
  return true;
}

static bool parse_switch(void *field, const struct flag *, const char *) {
  *(bool *)field = true;
  return true;
}

static bool parse_choice(void *field, const struct flag *flag, const char *text) {
  return (*(int *)field = find_choice(text, flag->argument)) >= 0;
}

static bool is_in_range(double number, const struct flag *flag) {
  return number >= flag->min_value && number <= flag->max_value;
}

static bool parse_int64(void *field, const struct flag *flag, const char *text) {
  char *end = nullptr;
  int64_t number = *(int64_t *)field = strtoll(text, &end, 10);
  return end != text && !*end && is_in_range((double)number, flag);
}

static bool parse_int(void *field, const struct flag *flag, const char *text) {
  int64_t number;
  if (!parse_int64(&number, flag, text)) return false;
  *(int *)field = (int)number;
  return true;
}

static bool parse_double(void *field, const struct flag *flag, const char *text) {
  char *end = nullptr;
  double number = *(double *)field = strtod(text, &end);
  return end != text && !*end && is_in_range(number, flag);
}

// Parses one number, or three comma-separated numbers for red, green and blue.
static bool parse_channel_values(float *items, int *count, const struct flag *flag,
                                 const char *text) {
  for (*count = 0; *count < 3;) {
    char *end = nullptr;
    double number = strtod(text, &end);
    if (end == text || !is_in_range(number, flag)) return false;
    items[(*count)++] = (float)number;
    if (*end != ',') return !*end && *count != 2;
    text = end + 1;
  }
  return false;
}

static bool parse_mean(void *field, const struct flag *flag, const char *text) {
  weft_pixels *pixels = field;
  return parse_channel_values(pixels->mean, &pixels->mean_count, flag, text);
}

static bool parse_std(void *field, const struct flag *flag, const char *text) {
  weft_pixels *pixels = field;
  return parse_channel_values(pixels->std, &pixels->std_count, flag, text);
}

static bool parse_resize(void *field, const struct flag *flag, const char *text) {
  int choice = find_choice(text, "crop|stretch");
  *(int *)field = choice ? WEFT_RESIZE_STRETCH : WEFT_RESIZE_CROP;
  return choice >= 0 || parse_int(field, flag, text);
}

static bool append_string(void *field, const struct flag *, const char *text) {
  string_list *list = field;
  const char **items = allocate_or_exit(list->count + 1, sizeof *items);
  for (size_t i = 0; i < list->count; i++) items[i] = list->items[i];
  free(list->items);
  list->items = items;
  items[list->count++] = text;
  return true;
}

static bool parse_dim(void *field, const struct flag *flag, const char *text) {
  const char *equals = strrchr(text, '=');
  int64_t size;
  return equals && parse_int64(&size, flag, equals + 1) && append_string(field, flag, text);
}

static bool parse_train(void *field, const struct flag *, const char *) {
  cli_options *options = field;
  options->model.train = &options->train;
  return true;
}

static void print_log(void *, const char *message) { print_diagnostic("weft: %s", message); }

static bool parse_verbose(void *field, const struct flag *, const char *) {
  ((cli_options *)field)->runtime.log = print_log;
  return true;
}

#define STRING(field) parse_string, offsetof(cli_options, field)
#define SWITCH(field) parse_switch, offsetof(cli_options, field)
#define CHOICE(field) parse_choice, offsetof(cli_options, field)
#define LIST(field) append_string, offsetof(cli_options, field)
#define INT(field, min_value, max_value) \
  parse_int, offsetof(cli_options, field), min_value, max_value
#define INT64(field, min_value, max_value) \
  parse_int64, offsetof(cli_options, field), min_value, max_value
#define DOUBLE(field, min_value, max_value) \
  parse_double, offsetof(cli_options, field), min_value, max_value

const struct flag flags[] = {
    {"input", "NAME=FILE", INPUT_COMMANDS,
     "bind one input to a .npy file, an image or an image directory", LIST(named_inputs)},
    {"inputs", "FILE", INPUT_COMMANDS, "bind inputs by name to the tensors of a .safetensors file",
     LIST(input_files)},
    {"output", "FILE", RUN, "save the outputs as .safetensors or .npy", STRING(output)},
    {"expect", "FILE", RUN, "fail unless outputs match this file's, within 1e-4", STRING(expect)},
    {"random-weights", nullptr, RUN, "use random weights if there is no weights file",
     SWITCH(model.random_weights)},
    {"top", "K", RUN, "show the top K classes of each sample", INT(top, 1, 1e6)},
    {"labels", "FILE", RUN, "class names: one per line, or a config.json", STRING(labels)},
    {"resize", "crop|stretch|N", INPUT_COMMANDS | IMPORT,
     "image resize mode; N is the shorter side before the crop", parse_resize,
     offsetof(cli_options, pixels.resize), 1, 65536},
    {"mean", "R,G,B", INPUT_COMMANDS | IMPORT,
     "per-channel mean to subtract from pixel values in [0, 1]", parse_mean,
     offsetof(cli_options, pixels), -1e30, 1e30},
    {"std", "R,G,B", INPUT_COMMANDS | IMPORT, "per-channel divisor, applied after --mean",
     parse_std, offsetof(cli_options, pixels), 1e-30, 1e30},
    {"output", "GRAPH.yaml", IMPORT, "the graph to write, with its weights beside it (required)",
     STRING(output)},
    {"overwrite", nullptr, IMPORT, "replace an existing graph or weights file", SWITCH(overwrite)},
    {"seconds", "S", BENCH, "measurement duration (default 2)", DOUBLE(seconds, 1e-9, 1e6)},
    {"rate", "N", BENCH, "requests per second (default: back to back)", DOUBLE(rate, 0.01, 1e9)},
    {"trace", "FILE", BENCH, "also write a few runs as a Perfetto trace", STRING(trace)},
    {"inference", nullptr, BENCH, "time inference, even if the graph has `train`",
     SWITCH(inference)},
    {"train", nullptr, PLAN | VERIFY | COMPARE | TUNE, "use a training step instead of inference",
     parse_train},
    {"json", nullptr, BENCH | COMPARE, "print JSON", SWITCH(json)},
    {"format", "text|yaml|json|dot|html", PLAN, "output format (default text)", CHOICE(format)},
    {"output", "FILE", PLAN, "write the plan to this file instead of standard output",
     STRING(output)},
    {"explain", nullptr, PLAN, "add each node's reasons and alternative kernels to the text",
     SWITCH(explain)},
    {"profile", nullptr, PLAN, "run the plan, and shade dot or html nodes by measured time",
     SWITCH(profile)},
    {"stop-after", "PASS", PLAN, "show the graph after this pass; PASS:2 is its second run",
     STRING(stop_after)},
    {"dump-dir", "DIR", PLAN, "also dump the graph into this directory after every pass",
     STRING(dump_dir)},
    {"tolerance", "FRACTION", VERIFY, "relative to a tensor's largest magnitude (default 2e-4)",
     DOUBLE(tolerance, 1e-30, 1e30)},
    {"gradient-tolerance", "FRACTION", VERIFY, "relative to a gradient's norm (default 0.05)",
     DOUBLE(gradient_tolerance, 1e-30, 1e30)},
    {"vs", "'OPTION...'", COMPARE,
     "a pipeline with these extra options, or another graph (required)", LIST(alternatives)},
    {"seconds", "S", COMPARE, "total measurement duration (default 2)", DOUBLE(seconds, 1e-9, 1e6)},
    {"output", "PLAN.yaml", TUNE, "the plan to save (required)", STRING(output)},
    {"seconds", "S", TUNE, "approximate time limit (default 40)", DOUBLE(seconds, 1e-9, 1e6)},
    {"data", "FILE", TRAIN, "the samples, in tensors named after the inputs (required)",
     STRING(data)},
    {"save", "FILE", TRAIN, "the checkpoint, which is also a weights file (required)",
     STRING(output)},
    {"epochs", "N", TRAIN, "number of epochs (default 1)", INT64(epochs, 1, 1e6)},
    {"validation", "FILE", TRAIN, "validation samples, evaluated after each epoch",
     STRING(validation)},
    {"from-init", nullptr, TRAIN, "initialize variables from `init` instead of the weights file",
     SWITCH(train.from_init)},
    {"init", "NAME", TRAIN, "initialize one variable from `init`, such as a new head", LIST(inits)},
    {"seed", "N", TRAIN, "shuffle seed (default 0)", INT64(seed, 0, 9e18)},
    {"no-shuffle", nullptr, TRAIN, "read the samples in file order", SWITCH(no_shuffle)},
    {"save-every", "SECONDS", TRAIN, "checkpoint interval; each epoch also saves (default 300)",
     DOUBLE(seconds, 1e-9, 1e6)},
    {"resume", nullptr, TRAIN, "continue the checkpoint's run with another number of --epochs",
     SWITCH(resume)},
    {"restart", nullptr, TRAIN, "replace an existing checkpoint and its log", SWITCH(restart)},
    {"overwrite", nullptr, TRAIN, "replace an existing file that is not a checkpoint",
     SWITCH(overwrite)},
    {"log", "FILE", TRAIN, "write each step's loss as CSV", STRING(log)},
    {"fetch", "TENSOR", INPUT_COMMANDS, "compute this tensor instead of the graph's outputs",
     LIST(fetches)},
    {"weights", "FILE", PLANNING_COMMANDS, "use this file instead of the graph's own",
     STRING(model.weights)},
    {"dim", "NAME=N", PLANNING_COMMANDS | IMPORT, "set a symbolic dimension, such as batch=16",
     parse_dim, offsetof(cli_options, dims), 0, 9e18},
    {"threads", "N", PLANNING_COMMANDS | TOPOLOGY, "thread count (default: one per available core)",
     INT(runtime.threads, 1, 1024)},
    {"cpus", "LIST", PLANNING_COMMANDS | TOPOLOGY, "use only these CPUs, such as 0-7,16",
     STRING(runtime.cpus)},
    {"streams", "N", BENCH | PLAN | TOPOLOGY,
     "number of concurrent requests, each on its own thread pool", INT(runtime.streams, 1, 1024)},
    {"verbose", nullptr, PLANNING_COMMANDS | TOPOLOGY, "print the library's log messages",
     parse_verbose},
    {"layout", "auto|plain|blocked", PLANNING_COMMANDS, "layout selection policy (default auto)",
     CHOICE(model.layout)},
    {"prefer-kernel", "NAME", PLANNING_COMMANDS, "use winograd, direct, onednn, ... wherever legal",
     STRING(model.prefer_kernel)},
    {"no-ref", nullptr, PLANNING_COMMANDS, "fail if a slow reference kernel would run",
     SWITCH(model.forbid_reference)},
    {"passes", "LIST", PLANNING_COMMANDS,
     "the passes to run (fold,fuse or none), or to drop (-fuse)", STRING(model.passes)},
    {"plugin", "FILE.so", PLANNING_COMMANDS | PASSES, "add the passes of a C plugin",
     LIST(plugins)},
    {"program", "COMMAND", PLANNING_COMMANDS | PASSES,
     "add a pass that pipes the graph's YAML through COMMAND", LIST(programs)},
    {"help", nullptr, ALL_COMMANDS, "show this help", SWITCH(show_help)},
    {0},
};
enum { FLAG_COUNT = sizeof flags / sizeof *flags - 1, FIRST_OPTION_CODE = 256 };

// Several table entries may share `flag_name`; `command` selects among them.
static bool apply_flag(const char *name, int command, const char *flag_name, cli_options *options) {
  const struct flag *flag = flags;
  while (flag->name && (strcmp(flag->name, flag_name) != 0 || !(flag->command_mask & command)))
    flag++;
  if (!flag->name) return print_diagnostic("weft: '%s' has no option --%s", name, flag_name);
  return flag->parse((char *)options + flag->offset, flag, optarg) ||
         print_diagnostic("weft: expected --%s %s, got '%s'", flag->name, flag->argument, optarg);
}

bool flags_parse(const char *name, int command, bool takes_graph, int count, char **arguments,
                 cli_options *options) {
  struct option long_options[FLAG_COUNT + 1] = {};
  for (int i = 0; i < FLAG_COUNT; i++)
    long_options[i] = (struct option){flags[i].name, flags[i].argument != nullptr, nullptr,
                                      FIRST_OPTION_CODE + i};
  optind = opterr = 0;
  for (int code; (code = getopt_long(count, arguments, ":h", long_options, nullptr)) != -1;) {
    if (code == ':')
      return print_diagnostic("weft: option %s requires a value", arguments[optind - 1]);
    if (code == '?') return print_diagnostic("weft: unknown option '%s'", arguments[optind - 1]);
    if (!apply_flag(name, command, code == 'h' ? "help" : flags[code - FIRST_OPTION_CODE].name,
                    options))
      return false;
    if (options->show_help) return true;
  }
  if (takes_graph && optind < count) options->graph = arguments[optind++];
  options->model.fetch = options->fetches.items;
  options->model.fetch_count = options->fetches.count;
  return optind == count || print_diagnostic("weft: unexpected argument '%s'", arguments[optind]);
}

static string_list *get_string_list(const cli_options *options, const struct flag *flag) {
  bool is_list = flag->parse == append_string || flag->parse == parse_dim;
  return is_list ? (string_list *)((const char *)options + flag->offset) : nullptr;
}

void flags_copy(cli_options *copy, const cli_options *options) {
  *copy = *options;
  for (const struct flag *flag = flags; flag->name; flag++) {
    const string_list *list = get_string_list(options, flag);
    if (list) *get_string_list(copy, flag) = (string_list){};
    for (size_t i = 0; list && i < list->count; i++)
      append_string(get_string_list(copy, flag), flag, list->items[i]);
  }
}

void flags_release(cli_options *options) {
  for (const struct flag *flag = flags; flag->name; flag++) {
    string_list *list = get_string_list(options, flag);
    if (!list) continue;
    free(list->items);
    *list = (string_list){};
  }
}
