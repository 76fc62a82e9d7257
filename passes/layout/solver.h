// Selects one option per variable to minimize a sum of unary and pairwise costs.
#pragma once

#include "runtime/weft_pass.h"

typedef struct solver_variable {
  int option_count;
  double *costs;  // unary cost of each option; solver_solve overwrites them
  int choice;

  // Private to the solver.
  struct factor_link *factors;
  bool is_removed, is_queued;  // removed: eliminated or fixed
  int visit_stamp, degree, original_index;
} solver_variable;

typedef struct {
  weft_graph *graph;  // owns all of the solver's memory
  solver_variable **variables;
  int variable_count;

  // Private to the solver.
  solver_variable **queue, **eliminated;
  int64_t queue_start, queue_end, lookup_budget;
  int eliminated_count, last_visit_stamp;
} solver;

// Returns a solver with capacity for `max_variables` variables.
solver solver_create(weft_graph *graph, int max_variables);
// Adds a variable with `option_count` options, whose costs are initially zero.
solver_variable *solver_add_variable(solver *self, int option_count);
// Returns a zeroed table of pairwise costs for the caller to fill, indexed by
// a_option * b->option_count + b_option.
double *solver_add_costs(solver *self, solver_variable *a, solver_variable *b);
// Sets every variable's `choice`. Returns whether the result is known to be optimal.
bool solver_solve(solver *self);
