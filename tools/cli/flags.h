// The table of command-line options, and its parser.
#pragma once

#include "tools/cli/cli.h"

// The bits of flag.command_mask.
enum {
  RUN = 1 << 0,
  BENCH = 1 << 1,
  PLAN = 1 << 2,
  TRAIN = 1 << 3,
  TOPOLOGY = 1 << 4,
  IMPORT = 1 << 5,
  PASSES = 1 << 6,
  VERIFY = 1 << 7,
  COMPARE = 1 << 8,
  TUNE = 1 << 9,
  ALTERNATIVE = 1 << 10,  // within compare's --vs
  INPUT_COMMANDS = RUN | BENCH | PLAN | VERIFY | COMPARE | TUNE,
  PLANNING_COMMANDS = INPUT_COMMANDS | TRAIN | ALTERNATIVE,
  ALL_COMMANDS = ~0,
};

struct flag {
  const char *name, *argument;
  int command_mask;
  const char *help;
  // Stores the value of `text` in `field`. Returns false, with no message, if `text` is invalid.
  bool (*parse)(void *field, const struct flag *flag, const char *text);
  size_t offset;                // of the field in cli_options
  double min_value, max_value;  // inclusive range of a numeric value
};

extern const struct flag flags[];  // ends in a nullptr name

// Returns the index of `text` in the |-separated `choices`, ignoring case, or -1.
int find_choice(const char *text, const char *choices);
// Parses arguments[1] to arguments[count - 1] into `options`, which then points into them.
// `command` is the command's bit, and `name` its name in messages. With `takes_graph`, one
// positional argument is accepted as the graph's path. Fails on an invalid option or value.
bool flags_parse(const char *name, int command, bool takes_graph, int count, char **arguments,
                 cli_options *options);
// Copies `options`, duplicating the array of each string_list. Release `copy` with flags_release.
void flags_copy(cli_options *copy, const cli_options *options);
// Frees the array of each string_list.
void flags_release(cli_options *options);
