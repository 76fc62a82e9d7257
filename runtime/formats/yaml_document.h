// Parses a YAML or JSON document into a tree, with aliases and merge keys resolved and keys unique.
#pragma once

#include "runtime/ir/graph.h"

typedef enum { YAML_SCALAR, YAML_LIST, YAML_MAP } yaml_kind;

typedef struct yaml {
  yaml_kind kind;
  int line;
  const char *text;  // of a scalar
  bool is_quoted;
  const struct yaml **items, **keys;  // only a map has keys
  int count;
  int64_t expanded_size;  // item count of the subtree, with aliases expanded
  int depth;              // height of the subtree
} yaml;

// Parses `bytes`, or the file at `path` if bytes.data is nullptr. Returns the root, allocated in
// `memory`, or nullptr on error. Call under `call_protected`.
const yaml *load_yaml_document(arena *memory, const char *path, weft_bytes bytes);

// Returns the value of `key`, or nullptr if `map` is nullptr, is not a mapping or lacks `key`.
const yaml *yaml_get(const yaml *map, const char *key);
// Returns whether `item` is an unquoted empty scalar, `~` or `null`.
bool yaml_is_null(const yaml *item);
// Parses `item` as a number, independently of the locale. Returns false, without setting an error,
// if `item` is not a number.
bool yaml_parse_number(const yaml *item, inline_number *out_number);
