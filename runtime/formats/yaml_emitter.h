// Writes YAML text through libyaml. The functions throw an error if memory runs out or a string is
// not UTF-8, so call them under `call_protected`.
#pragma once

#include <locale.h>
#include <yaml.h>

#include "runtime/support/arena.h"

struct weft_value;

typedef struct emitter {
  yaml_emitter_t emitter;
  locale_t c_locale;
  FILE *stream;
  char *text;
  size_t size;
} emitter;

// Starts a document. `memory` owns the emitter and its text.
emitter *emit_begin(arena *memory);
// Ends the document and returns its text.
const char *emit_end(emitter *self);

typedef enum { EMIT_BLOCK, EMIT_FLOW } emit_style;

// Each function with a `key` parameter first writes `key`, unless `key` is nullptr.
void emit_map_begin(emitter *self, const char *key, emit_style style);
void emit_list_begin(emitter *self, const char *key, emit_style style);
void emit_map_end(emitter *self);
void emit_list_end(emitter *self);
// Quotes `text` if a YAML parser could read it as another type.
void emit_string(emitter *self, const char *key, const char *text);
void emit_int(emitter *self, const char *key, int64_t number);
void emit_ints(emitter *self, const char *key, const int64_t *numbers, int count);
// Writes `number` with the fewest digits that round-trip, as a float32 if `is_float32` and
// otherwise as a double.
void emit_float(emitter *self, const char *key, double number, bool is_float32);
// Writes the name by which a graph file refers to `value`.
void emit_reference(emitter *out, const char *key, const struct weft_value *value);
// Writes `key: true` if `flag` is true, and otherwise nothing.
void emit_flag(emitter *self, const char *key, bool flag);
