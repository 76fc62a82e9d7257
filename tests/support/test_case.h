// Compares weft with the reference on a graph in the notation of graph_builder.h, with seeded
// inputs and weights. Nodes must be in topological order. These keys may follow a declaration's ~:
//
//   mean: 0, spread: 1       values are uniform within `spread` of `mean`
//   whole: true              rounds values, which produces ties; implied by an integer dtype
//   set: [[5, .nan], ...]    overrides elements, as [index, value] pairs
//   batch: 3                 the value of a symbolic dimension in the shape
#pragma once

#include "tests/reference/graph/graph.h"
#include "tests/support/fixture.h"
#include "tests/support/graph_builder.h"

enum { PERTURBED_RUN_COUNT = 6 };

typedef struct {
  arena memory;
  graph_builder graph_builder;
  struct {
    reference_tensor *source;  // nullptr for a node
    const yaml *node;
  } *statement_data;  // one for each statement
  reference evaluator;
  const char *weights_path;  // the file is written on first use
  // Tolerates a mismatch if the reference with simulated rounding errors mismatches too.
  bool tolerates_rounding;
  int compared_count, tolerated_count;
  const char *plan;  // of the last check, as text
  reference *perturbed[PERTURBED_RUN_COUNT];
} test_case;

// Creates a test case from `statements`. Release it with test_case_destroy.
test_case *test_case_create(const char *statements);
void test_case_destroy(test_case *self);
// Appends `statements`, and evaluates them in the reference immediately.
void test_case_add(test_case *self, const char *statements);
// Evaluates the graph in `evaluator`, on the current source values. Initialize `evaluator` as
// tests/reference/graph/graph.h describes.
void test_case_evaluate(const test_case *self, reference *evaluator);

// Opens the graph with its weights, and binds its inputs. The caller closes the fixture.
fixture test_case_open(test_case *self, fixture_options options);
// Asserts that weft's outputs under `options` match the reference. Also asserts that a run leaves
// its inputs unchanged, and gives the same bits after a run on NaN inputs.
void test_case_check_with_options(test_case *self, fixture_options options);
// Calls test_case_check_with_options for several layout strategies, preferred kernels, instruction
// sets and thread counts.
void test_case_check(test_case *self);
// Asserts that one SGD step applies the reference gradients. The last node must be the Gradients of
// the loss with respect to every variable.
void test_case_check_step(test_case *self, fixture_options options);
// Creates a test case from `statements`, calls test_case_check, and destroys the test case.
void assert_matches_reference(const char *statements);
