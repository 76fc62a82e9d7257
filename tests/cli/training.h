// A training fixture that is small enough to compute by hand: least-squares fit of y = w * x + b.
#pragma once

#include "tests/support/runner.h"

// Writes the graph, with `settings` in its `train` section, and a dataset of `sample_count`
// samples. Returns the command that trains it, without --save.
const char *set_up_linear_regression(const char *settings, int sample_count);
// The dataset's input and target for sample `index`.
double get_sample_x(int index);
double get_sample_y(int index);

// Returns element 0 of the tensor `name` in the file at `path`.
double read_saved_value(const char *path, const char *name);
void assert_same_files(const char *a, const char *b);

// Starts `command` with its log in a FIFO, which blocks the command when full, and runs the shell
// code `action` after `step_count` steps. In `action`, $! is the command's process id. Returns the
// command's result.
shell_result run_and_interrupt(const char *command, int step_count, const char *action);
