// Min-sum variable elimination. Eliminating a variable creates a factor over its adjacent
// variables, which holds its minimum cost for each of their assignments. If every such table would
// be too large, a heuristic fixes one variable, and elimination continues.
#include "passes/layout/solver.h"

#include <math.h>
#include <stdlib.h>

// Small tables are built first, because they rarely enlarge later ones. Every variable in a scope
// has at least two options, which bounds MAX_SCOPE.
enum {
  INITIAL_TABLE_ENTRIES = 16,
  SMALL_TABLE_ENTRIES = 256,
  MAX_TABLE_ENTRIES = 1 << 14,
  MAX_SCOPE = 15
};
// The budget of lookups, a few nanoseconds each, for tables above SMALL_TABLE_ENTRIES. It keeps the
// time linear, and limits wasted work on a graph that needs the heuristic anyway.
enum { BASE_LOOKUP_BUDGET = 1 << 21, LOOKUP_BUDGET_PER_VARIABLE = 1000 };

typedef struct {
  solver_variable *scope[MAX_SCOPE];  // the last varies fastest
  int count;
  int64_t entry_count;
  double *table;
  bool is_absorbed;
} factor;

struct factor_link {
  factor *factor;
  struct factor_link *next;
};

solver solver_create(weft_graph *graph, int max_variables) {
  return (solver){graph, weft_allocate(graph, max_variables, sizeof(solver_variable *))};
}

solver_variable *solver_add_variable(solver *self, int option_count) {
  solver_variable *v = self->variables[self->variable_count++] =
      weft_allocate(self->graph, 1, sizeof *v);
  *v = (solver_variable){option_count, weft_allocate(self->graph, option_count, sizeof(double))};
  return v;
}

static factor *add_factor(solver *self, factor prototype) {
  factor *f = weft_allocate(self->graph, 1, sizeof *f);
  *f = prototype;
  f->table = weft_allocate(self->graph, f->entry_count, sizeof(double));
  for (int i = 0; i < f->count; i++) {
    struct factor_link *link = weft_allocate(self->graph, 1, sizeof *link);
    *link = (struct factor_link){f, f->scope[i]->factors};
    f->scope[i]->factors = link;
  }
  return f;
}

double *solver_add_costs(solver *self, solver_variable *a, solver_variable *b) {
  return add_factor(self, (factor){{a, b}, 2, (int64_t)a->option_count * b->option_count})->table;
}

static double look_up_cost(const factor *f) {
  int64_t index = 0;
  for (int i = 0; i < f->count; i++)
    index = index * f->scope[i]->option_count + f->scope[i]->choice;
  return f->table[index];
}

static void assign_from_index(const factor *f, int64_t index) {
  for (int i = f->count - 1; i >= 0; index /= f->scope[i--]->option_count)
    f->scope[i]->choice = (int)(index % f->scope[i]->option_count);
}

// Sets v->choice to the best option given the adjacent variables' choices, and returns its cost.
static double select_best_option(solver_variable *v) {
  double min_cost = INFINITY;
  int best = 0;
  for (v->choice = 0; v->choice < v->option_count; v->choice++) {
    double cost = v->costs[v->choice];
    for (const struct factor_link *link = v->factors; link && cost < min_cost; link = link->next)
      cost += look_up_cost(link->factor);
    if (cost >= min_cost) continue;
    min_cost = cost;
    best = v->choice;
  }
  v->choice = best;
  return min_cost;
}

// Unlinks absorbed factors at `cursor`, and returns the first remaining link.
static struct factor_link *skip_absorbed(struct factor_link **cursor) {
  while (*cursor && (*cursor)->factor->is_absorbed) *cursor = (*cursor)->next;
  return *cursor;
}

// Each variable is in the queue at most once.
static void enqueue_variable(solver *self, solver_variable *v) {
  if (v->is_queued || v->is_removed) return;
  v->is_queued = true;
  self->queue[self->queue_end++ % self->variable_count] = v;
}

// Requeues the factor's variables, whose elimination may now be cheaper.
static void absorb_factor(solver *self, factor *f) {
  f->is_absorbed = true;
  for (int i = 0; i < f->count; i++) enqueue_variable(self, f->scope[i]);
}

// Adds the variables of `source`, except `excluded`, to `scope`. Returns false if the table would
// exceed `limit` entries.
static bool extend_scope(factor *scope, const factor *source, const solver_variable *excluded,
                         int visit_stamp, int limit) {
  for (int i = 0; i < source->count; i++) {
    solver_variable *other = source->scope[i];
    if (other == excluded || other->visit_stamp == visit_stamp || other->option_count == 1)
      continue;
    other->visit_stamp = visit_stamp;
    if ((scope->entry_count *= other->option_count) > limit) return false;
    scope->scope[scope->count++] = other;
  }
  return true;
}

// Returns the table to accumulate into: the unary costs for a scope of one variable.
static double *get_or_add_table(solver *self, const factor *scope) {
  return scope->count == 1 ? scope->scope[0]->costs : add_factor(self, *scope)->table;
}

static void eliminate_variable(solver *self, solver_variable *v, int limit) {
  factor scope = {.entry_count = 1};
  int64_t link_count = 0;
  self->last_visit_stamp++;
  for (struct factor_link *link = skip_absorbed(&v->factors); link;
       link = skip_absorbed(&link->next), link_count++)
    if (!extend_scope(&scope, link->factor, v, self->last_visit_stamp, limit)) return;
  if (scope.entry_count > SMALL_TABLE_ENTRIES) {
    if (self->lookup_budget <= 0) return;
    self->lookup_budget -= scope.entry_count * v->option_count * link_count;
  }
  double *table = get_or_add_table(self, &scope);
  for (int64_t entry = 0; entry < scope.entry_count; entry++) {
    assign_from_index(&scope, entry);
    table[entry] += select_best_option(v);
  }
  v->is_removed = true;
  self->eliminated[self->eliminated_count++] = v;
  for (const struct factor_link *link = v->factors; link; link = link->next)
    absorb_factor(self, link->factor);
}

static void fix_variable(solver *self, solver_variable *v, int option) {
  v->is_removed = true;
  for (struct factor_link *link = skip_absorbed(&v->factors); link;
       link = skip_absorbed(&link->next)) {
    factor scope = {.entry_count = 1};
    extend_scope(&scope, link->factor, v, ++self->last_visit_stamp, INT32_MAX);
    double *table = get_or_add_table(self, &scope);
    v->choice = option;
    for (int64_t entry = 0; entry < scope.entry_count; entry++) {
      assign_from_index(&scope, entry);
      table[entry] += look_up_cost(link->factor);
    }
    absorb_factor(self, link->factor);
  }
  v->choice = option;
}

// Returns the option with the least cost if each factor is minimized independently. Including the
// adjacent variables' unary costs accounts for the variables that were fixed earlier.
static int select_heuristic_option(solver *self, solver_variable *v) {
  double *lower_bounds =
             weft_allocate(self->graph, 2 * (size_t)v->option_count, sizeof *lower_bounds),
         *min_cost = lower_bounds + v->option_count;
  for (struct factor_link *link = skip_absorbed(&v->factors); link;
       link = skip_absorbed(&link->next)) {
    const factor *f = link->factor;
    for (int option = 0; option < v->option_count; option++) min_cost[option] = INFINITY;
    for (int64_t entry = 0; entry < f->entry_count; entry++) {
      assign_from_index(f, entry);
      double cost = f->table[entry];
      for (int i = 0; i < f->count; i++)
        if (f->scope[i] != v) cost += f->scope[i]->costs[f->scope[i]->choice];
      min_cost[v->choice] = fmin(min_cost[v->choice], cost);
    }
    for (int option = 0; option < v->option_count; option++)
      lower_bounds[option] += min_cost[option];
  }
  int best = 0;
  for (int option = 1; option < v->option_count; option++)
    if (lower_bounds[option] + v->costs[option] < lower_bounds[best] + v->costs[best])
      best = option;
  return best;
}

static void eliminate_queued(solver *self, int limit) {
  while (self->queue_start < self->queue_end) {
    solver_variable *v = self->queue[self->queue_start++ % self->variable_count];
    v->is_queued = false;
    if (!v->is_removed) eliminate_variable(self, v, limit);
  }
}

static int compare_degree_descending(const void *a, const void *b) {
  const solver_variable *x = *(solver_variable *const *)a, *y = *(solver_variable *const *)b;
  return x->degree != y->degree ? y->degree - x->degree : x->original_index - y->original_index;
}

bool solver_solve(solver *self) {
  self->queue = weft_allocate(self->graph, self->variable_count, sizeof(solver_variable *));
  self->eliminated = weft_allocate(self->graph, self->variable_count, sizeof(solver_variable *));
  self->lookup_budget =
      BASE_LOOKUP_BUDGET + (int64_t)LOOKUP_BUDGET_PER_VARIABLE * self->variable_count;
  for (int i = 0; i < self->variable_count; i++)
    if (self->variables[i]->option_count == 1) fix_variable(self, self->variables[i], 0);
  for (int limit = INITIAL_TABLE_ENTRIES; limit <= MAX_TABLE_ENTRIES; limit *= 4) {
    for (int i = 0; i < self->variable_count; i++) enqueue_variable(self, self->variables[i]);
    eliminate_queued(self, limit);
  }
  int remaining_count = 0;
  for (int i = 0; i < self->variable_count; i++) {
    solver_variable *v = self->variables[i];
    if (v->is_removed) continue;
    for (struct factor_link *link = skip_absorbed(&v->factors); link;
         link = skip_absorbed(&link->next))
      v->degree++;
    v->original_index = remaining_count;
    self->variables[remaining_count++] = v;
  }
  qsort(self->variables, remaining_count, sizeof(solver_variable *), compare_degree_descending);
  for (int i = 0; i < remaining_count; i++) {
    if (self->variables[i]->is_removed) continue;
    fix_variable(self, self->variables[i], select_heuristic_option(self, self->variables[i]));
    eliminate_queued(self, SMALL_TABLE_ENTRIES);
  }
  for (int i = self->eliminated_count - 1; i >= 0; i--) select_best_option(self->eliminated[i]);
  return remaining_count == 0;
}
