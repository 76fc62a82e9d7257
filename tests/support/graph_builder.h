// A short notation for graphs. Statements end in semicolons, and each becomes one line of YAML:
//
//   x [2, 8] dtype: int64              an input
//   const w [8, 4]                     a constant, or with `var`, a variable
//   y = Sum(x, 0) keep_dims: true      a node
//   return y, x                        the outputs; without it, the last node
//
// The text after a ~ in a declaration specifies data for test_case.h, and is not in the graph.
#pragma once

#include "runtime/support/arena.h"

typedef enum {
  STATEMENT_INPUT,
  STATEMENT_CONSTANT,
  STATEMENT_VARIABLE,
  STATEMENT_NODE,
  STATEMENT_OUTPUTS
} statement_kind;

typedef struct {
  statement_kind kind;
  const char *name;
  const char *fields, *data_spec;  // YAML mappings; data_spec is nullptr except in a declaration
} statement;

// Zero-initialize, and set `memory`.
typedef struct {
  arena *memory;
  statement *statements;
  int count;
} graph_builder;

// Parses `statements` and appends them.
void graph_builder_add(graph_builder *self, const char *statements);
// Returns the graph as YAML text, allocated in self->memory.
const char *graph_builder_format(const graph_builder *self);
// Returns `statements` as YAML text that is valid until exit.
const char *build_graph_text(const char *statements);
