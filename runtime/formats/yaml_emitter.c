// Emits YAML scalars, lists and maps as libyaml events.
#include "runtime/formats/yaml_emitter.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void release_emitter(void *object) {
  emitter *self = object;
  yaml_emitter_delete(&self->emitter);
  if (self->c_locale) freelocale(self->c_locale);
  if (self->stream) fclose(self->stream);
  free(self->text);
}

static void check_allocation(bool ok) {
  if (ok) return;
  (void)fail_no_memory();
  throw_error();
}

#define EMIT(self, kind, ...)                                                 \
  do {                                                                        \
    yaml_event_t event;                                                       \
    check_allocation(yaml_##kind##_event_initialize(&event, ##__VA_ARGS__) && \
                     yaml_emitter_emit(&(self)->emitter, &event));            \
  } while (0)

emitter *emit_begin(arena *memory) {
  emitter *self = ARENA_NEW(memory, emitter);
  arena_defer(memory, release_emitter, self);
  self->c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  self->stream = open_memstream(&self->text, &self->size);
  check_allocation(self->c_locale && self->stream && yaml_emitter_initialize(&self->emitter));
  yaml_emitter_set_output_file(&self->emitter, self->stream);
  yaml_emitter_set_width(&self->emitter, -1);
  yaml_emitter_set_unicode(&self->emitter, 1);
  EMIT(self, stream_start, YAML_UTF8_ENCODING);
  EMIT(self, document_start, nullptr, nullptr, nullptr, 1);
  return self;
}

const char *emit_end(emitter *self) {
  EMIT(self, document_end, 1);
  EMIT(self, stream_end);
  check_allocation(yaml_emitter_flush(&self->emitter) && fflush(self->stream) == 0);
  return self->text;
}

static void emit_scalar(emitter *self, const char *text, bool is_plain) {
  yaml_event_t event;
  if (!yaml_scalar_event_initialize(
          &event, nullptr, nullptr, (yaml_char_t *)text, -1, 1, 1,
          is_plain ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE)) {
    error_set(WEFT_INVALID, "can't write '%s' as YAML: the string is not UTF-8", text);
    throw_error();
  }
  check_allocation(yaml_emitter_emit(&self->emitter, &event));
}

// libyaml quotes a scalar for syntax only, not when it resembles a number, date or boolean.
static bool is_unambiguous_string(const char *text) {
  static const char *const reserved_words[] = {"yes",  "no",    "on",   "off",
                                               "true", "false", "null", nullptr};
  for (int i = 0; reserved_words[i]; i++)
    if (strcasecmp(text, reserved_words[i]) == 0) return false;
  return *text && !strchr("0123456789+-.~=<", *text);
}

static void emit_key(emitter *self, const char *key) {
  if (key) emit_scalar(self, key, is_unambiguous_string(key));
}

void emit_map_begin(emitter *self, const char *key, emit_style style) {
  emit_key(self, key);
  EMIT(self, mapping_start, nullptr, nullptr, 1,
       style == EMIT_FLOW ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE);
}

void emit_list_begin(emitter *self, const char *key, emit_style style) {
  emit_key(self, key);
  EMIT(self, sequence_start, nullptr, nullptr, 1,
       style == EMIT_FLOW ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);
}

void emit_map_end(emitter *self) { EMIT(self, mapping_end); }
void emit_list_end(emitter *self) { EMIT(self, sequence_end); }

void emit_string(emitter *self, const char *key, const char *text) {
  emit_key(self, key);
  emit_scalar(self, text, is_unambiguous_string(text));
}

void emit_int(emitter *self, const char *key, int64_t number) {
  char text[24];
  snprintf(text, sizeof text, "%" PRId64, number);
  emit_key(self, key);
  emit_scalar(self, text, true);
}

void emit_ints(emitter *self, const char *key, const int64_t *numbers, int count) {
  emit_list_begin(self, key, EMIT_FLOW);
  for (int i = 0; i < count; i++) emit_int(self, nullptr, numbers[i]);
  emit_list_end(self);
}

// Always writes a decimal point, which YAML 1.1 requires of a float.
static void format_float(char *text, size_t size, double number, bool is_float32) {
  char digits[32];
  for (int precision = 6; precision <= 17; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, number);
    double parsed = strtod(digits, nullptr);
    if (is_float32 ? (float)parsed == (float)number : parsed == number) break;
  }
  int mantissa_length = (int)strcspn(digits, "e");
  snprintf(text, size, "%.*s%s%s", mantissa_length, digits, strchr(digits, '.') ? "" : ".0",
           digits + mantissa_length);
}

void emit_float(emitter *self, const char *key, double number, bool is_float32) {
  char text[72];
  locale_t previous_locale = uselocale(self->c_locale);
  if (isfinite(number)) format_float(text, sizeof text, number, is_float32);
  uselocale(previous_locale);
  emit_key(self, key);
  emit_scalar(self,
              isfinite(number) ? text
              : isnan(number)  ? ".nan"
              : number < 0     ? "-.inf"
                               : ".inf",
              true);
}

void emit_flag(emitter *self, const char *key, bool flag) {
  if (!flag) return;
  emit_key(self, key);
  emit_scalar(self, "true", true);
}
