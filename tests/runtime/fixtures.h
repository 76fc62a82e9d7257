// Synthetic topologies, graphs and session helpers for the runtime's tests.
#pragma once

#include "runtime/executor/session.h"
#include "tests/support/runner.h"

// ThreadSanitizer can't see OpenMP's synchronization, so its builds use teams of one thread.
#ifdef __SANITIZE_THREAD__
enum { TEAM_SIZE = 1 };
#else
enum { TEAM_SIZE = 2 };
#endif

// In hwloc's synthetic syntax. CPU binding is a no-op on these, so they run on any machine.
#define ONE_NODE "numa:1 core:8 pu:1"
#define TWO_NODES (TEAM_SIZE == 1 ? "pack:2 numa:1 core:1 pu:1" : "pack:2 numa:1 core:2 pu:1")

// Sets the topology of runtimes created later; nullptr selects the real one.
void set_synthetic_topology(const char *topology);
// Creates a runtime on `topology`, or on the real one if nullptr. The caller destroys it.
weft_runtime *create_runtime(const char *topology, weft_runtime_options options);
// Makes even the smallest plans run on the pools, and split where possible. Returns `runtime`.
weft_runtime *disable_small_plans(weft_runtime *runtime);

// Three steps from "x", of shape [batch, height, width, 4], to "y".
extern const char small_graph[];

// Returns options that load the graph `text` with random weights.
weft_model_options make_model_options(const char *text);
// Loads the graph `text` with random weights. The caller destroys the model.
weft_model *load_model_from_text(weft_runtime *runtime, const char *text);

// Returns a float32 tensor of pseudorandom values in [-1, 1), valid until the program exits.
weft_tensor make_random_tensor(const char *name, weft_shape shape, uint32_t seed);
// Returns a random "x" for small_graph, of shape [batch, size, size, 4].
weft_tensor make_small_input(int64_t batch, int64_t size, uint32_t seed);

// Creates a session with `input` bound. The caller destroys it.
weft_session *create_bound_session(weft_model *model, weft_tensor input);
// Returns a copy of output "y", valid until the program exits.
weft_tensor copy_output(weft_session *session);
// Runs `input` in a temporary session, and returns a copy of output "y".
weft_tensor compute_output(weft_model *model, weft_tensor input);
// Returns whether "y" is bitwise equal to `expected`. Unlike the other helpers, it is thread-safe.
bool has_identical_output(weft_session *session, weft_tensor expected);
// Asserts equal shapes, and values within the tolerance of assert_floats.
void assert_close(weft_tensor actual, weft_tensor expected);

// Polls `predicate`, and returns false on timeout. The timeout is two minutes, so that a paused
// machine does not fail a test.
bool wait_until(bool (*predicate)(void *context), void *context);

typedef bool step_hook(const weft_node *node, const frame *step_frame, thread_context self);
// Runs `hook` instead of one step of a prepared session's program, until the model is destroyed.
// All replaced steps call the most recent `hook`.
void replace_step(weft_session *session, int pool_index, int step_index, step_hook *hook);
