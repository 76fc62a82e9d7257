// Keeps a command's output paths from overwriting the user's files. Every function that returns
// false, except for the is_ predicates, has printed the cause.
#pragma once

#include "tools/cli/cli.h"

// Compares inodes, or directory entries if neither path exists. False if either is nullptr.
bool is_same_file(const char *a, const char *b);
// Whether `path` is a pipe, a device, or this process's standard output or error. Writing to one
// replaces nothing.
bool is_stream(const char *path);

// Fails if `path` is a file that the job reads, through any link, or cannot be created. Call after
// job_open and before computing the output. A nullptr `path` is accepted. `may_be_weights` permits
// the model's weights file, for a resumed checkpoint.
bool check_output_path(const job *self, const char *path, bool may_be_weights);
// Fails if writing `path` would replace a file or a link, unless --overwrite was given.
bool check_overwrite(const cli_options *options, const char *path);

// Replaces `path` atomically, after check_output_path. Prints the text if `path` is nullptr.
bool save_text(const job *self, const char *path, const char *text);
