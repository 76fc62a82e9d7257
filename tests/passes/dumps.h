// Test helpers that capture and edit dumps, and compare run results. Returned strings stay valid
// until the program exits.
#pragma once

#include "runtime/weft_pass.h"
#include "tests/support/fixture.h"

typedef struct {
  struct {
    const char *pass, *text;
    weft_stage stage;
  } after[64];
  int count;
} dump_list;

// Returns the dump after each pass.
dump_list collect_dumps(fixture *self);
// Returns the dump after the last run of `pass`, or after the final pass if `pass` is nullptr.
const char *get_dump_after(const char *pass, const char *graph, const fixture_options *options);
// Returns `text` with the first `old` after `anchor` replaced. Fails the test if there is none.
const char *edit_text(const char *text, const char *anchor, const char *old,
                      const char *replacement);
const char *get_plan_text(const char *graph, const fixture_options *options,
                          weft_plan_format format);

// Copies of the outputs of one run, or of the losses and variables of two training steps.
typedef struct {
  weft_tensor *tensors;
  int count;
} run_results;

// Binds seeded random values to all inputs.
void bind_seeded_inputs(fixture *self);
// Runs the session. The caller frees the result with results_release.
run_results collect_results(fixture *self);
void results_release(run_results *self);
// Returns the name of a tensor that differs, bitwise if `is_exact` and otherwise by more than the
// accuracy tolerance; nullptr if none does.
const char *find_mismatched_tensor(const run_results *actual, const run_results *expected,
                                   bool is_exact);
