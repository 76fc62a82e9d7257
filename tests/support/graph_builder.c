// Translates the notation of graph_builder.h to YAML.
#include "tests/support/graph_builder.h"

#include <string.h>

#include "tests/support/fixture.h"

// Terminates `text` at the first of `delimiters`, and returns the remainder without leading spaces.
static char *split_at(char *text, const char *delimiters) {
  char *rest = text + strcspn(text, delimiters);
  if (*rest) *rest++ = '\0';
  return rest + strspn(rest, " ");
}

static statement parse_statement(arena *memory, char *text) {
  const char *data_spec = arena_format(memory, "{%s}", split_at(text, "~"));
  char *rest = split_at(text, " ");
  if (strcmp(text, "return") == 0) return (statement){STATEMENT_OUTPUTS, rest};
  if (*rest == '=') {
    char *op = split_at(rest, " "), *inputs = split_at(op, "("), *attrs = split_at(inputs, ")");
    return (statement){STATEMENT_NODE, text,
                       arena_format(memory, "{name: %s, op: %s, inputs: [%s]%s%s}", text, op,
                                    inputs, *attrs ? ", " : "", attrs)};
  }
  statement declaration = {STATEMENT_INPUT, text, .data_spec = data_spec};
  if (*rest != '[') {
    declaration.kind = strcmp(text, "var") == 0 ? STATEMENT_VARIABLE : STATEMENT_CONSTANT;
    declaration.name = rest;
    rest = split_at(rest, " ");
  }
  const char *other_fields = split_at(rest, "]");
  declaration.fields =
      arena_format(memory, "{shape: %s]%s%s}", rest, *other_fields ? ", " : "", other_fields);
  return declaration;
}

void graph_builder_add(graph_builder *self, const char *statements) {
  for (char *next = arena_format(self->memory, "%s", statements), *rest; *next; next = rest) {
    rest = split_at(next, ";");
    ARENA_PUSH(self->memory, self->statements, self->count, parse_statement(self->memory, next));
  }
}

const char *graph_builder_format(const graph_builder *self) {
  const char *lines[] = {"", "", "", ""}, *outputs = nullptr, *last_node = "";
  for (int i = 0; i < self->count; i++) {
    statement next = self->statements[i];
    if (next.kind == STATEMENT_OUTPUTS) {
      outputs = next.name;
    } else if (next.kind == STATEMENT_NODE) {
      lines[next.kind] = arena_format(self->memory, "%s  - %s\n", lines[next.kind], next.fields);
      last_node = next.name;
    } else {
      lines[next.kind] =
          arena_format(self->memory, "%s  %s: %s\n", lines[next.kind], next.name, next.fields);
    }
  }
  return arena_format(self->memory,
                      "weft: 1\ninputs:\n%sconstants:\n%svariables:\n%snodes:\n%soutputs: [%s]\n",
                      lines[STATEMENT_INPUT], lines[STATEMENT_CONSTANT], lines[STATEMENT_VARIABLE],
                      lines[STATEMENT_NODE], outputs ? outputs : last_node);
}

const char *build_graph_text(const char *statements) {
  arena memory = {};
  graph_builder builder = {&memory};
  graph_builder_add(&builder, statements);
  const char *text = format_text("%s", graph_builder_format(&builder));
  arena_deinit(&memory);
  return text;
}
