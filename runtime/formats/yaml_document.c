// Builds the document tree from libyaml's events, with limits on size and depth.
#include "runtime/formats/yaml_document.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

// Aliases can expand a small file into a huge tree, so depth and items are counted after expansion.
enum { MAX_DEPTH = 32, MAX_EXPANDED_ITEMS = 4000000, MAX_FILE_BYTES = 256 << 20 };

// JSON escapes a character past U+FFFF as a surrogate pair, \ud83d\udd25, which libyaml rejects.
enum { ESCAPED_PAIR_LENGTH = 12, MAX_UNIT_BYTES = 2 };

// The state of read_input. A code unit is one byte of UTF-8, or two of UTF-16.
typedef struct {
  size_t bytes_read;
  size_t unit_bytes, low_byte_index;
  bool is_json;
  // The end of the previous chunk, where an escaped pair may start.
  unsigned char carry[ESCAPED_PAIR_LENGTH * MAX_UNIT_BYTES];
  size_t carry_bytes;
} input_state;

typedef struct {
  arena *memory;
  const char *path;
  FILE *file;
  input_state input;
  yaml_parser_t parser;
  yaml_event_t event;
  name_map anchors;
} loader;

static void loader_deinit(void *object) {
  loader *self = object;
  yaml_event_delete(&self->event);
  yaml_parser_delete(&self->parser);
  if (self->file) fclose(self->file);
  self->file = nullptr;
}

// Returns the character of the code unit at `unit`, or 0 if the unit is not ASCII.
static char get_ascii(const input_state *input, const unsigned char *unit) {
  unsigned char low = unit[input->low_byte_index];
  bool is_ascii = low < 0x80 && (input->unit_bytes == 1 || !unit[1 - input->low_byte_index]);
  return is_ascii ? (char)low : '\0';
}

// Sets the code unit from the byte-order mark. The text is JSON if it starts with `{` and `"`.
static void inspect_first_chunk(input_state *input, const unsigned char *chunk, size_t size) {
  input->low_byte_index = size >= 2 && memcmp(chunk, "\xfe\xff", 2) == 0;
  input->unit_bytes =
      input->low_byte_index || (size >= 2 && memcmp(chunk, "\xff\xfe", 2) == 0) ? 2 : 1;
  const char *expected = "{\"";
  for (size_t i = 0; *expected && i + input->unit_bytes <= size; i += input->unit_bytes) {
    char character = get_ascii(input, chunk + i);
    if (character == *expected)
      expected++;
    else if (character && !isspace(character))
      break;
  }
  input->is_json = !*expected;
}

// Returns the code point of the ESCAPED_PAIR_LENGTH code units at `units`, or 0 if they are not an
// escaped surrogate pair.
static unsigned parse_escaped_pair(const input_state *input, const unsigned char *units) {
  char text[ESCAPED_PAIR_LENGTH + 1] = {};
  for (size_t i = 0; i < ESCAPED_PAIR_LENGTH; i++) {
    text[i] = get_ascii(input, units + i * input->unit_bytes);
    if (i % 6 < 2 ? text[i] != "\\u"[i % 6] : !isxdigit(text[i])) return 0;
  }
  unsigned long high = strtoul(text + 2, nullptr, 16) - 0xD800;
  unsigned long low = strtoul(text + 8, nullptr, 16) - 0xDC00;
  return high < 0x400 && low < 0x400 ? 0x10000 + (high << 10) + low : 0;
}

// Rewrites each escaped pair of `chunk` in place as YAML's \U0001f525, and returns the new size.
// Unless the chunk `is_last`, its end moves to input->carry.
static size_t rewrite_escaped_pairs(input_state *input, unsigned char *chunk, size_t size,
                                    bool is_last) {
  size_t unit_bytes = input->unit_bytes, pair_bytes = ESCAPED_PAIR_LENGTH * unit_bytes;
  unsigned char *source = chunk, *destination = chunk;
  while (source + pair_bytes <= chunk + size) {
    unsigned code_point = parse_escaped_pair(input, source);
    if (code_point) {
      char escape_text[ESCAPED_PAIR_LENGTH];
      snprintf(escape_text, sizeof escape_text, "\\U%08x", code_point);
      for (const char *character = escape_text; *character;
           character++, destination += unit_bytes) {
        memset(destination, 0, unit_bytes);
        destination[input->low_byte_index] = *character;
      }
      source += pair_bytes;
      continue;
    }
    // The character after a backslash, even a second backslash, starts no escape.
    size_t consumed = get_ascii(input, source) == '\\' ? 2 * unit_bytes : unit_bytes;
    memmove(destination, source, consumed);
    destination += consumed;
    source += consumed;
  }
  size_t remaining = chunk + size - source;
  input->carry_bytes = is_last ? 0 : remaining;
  memmove(is_last ? destination : input->carry, source, remaining);
  return destination - chunk + (is_last ? remaining : 0);
}

// libyaml's read handler. `size` is about 16 KB, so input->carry always fits in `buffer`.
static int read_input(void *context, unsigned char *buffer, size_t size, size_t *out_size) {
  loader *self = context;
  input_state *input = &self->input;
  memcpy(buffer, input->carry, input->carry_bytes);
  size_t byte_count = fread(buffer + input->carry_bytes, 1, size - input->carry_bytes, self->file);
  if (input->bytes_read == 0) inspect_first_chunk(input, buffer, byte_count);
  input->bytes_read += byte_count;
  byte_count += input->carry_bytes;
  *out_size = input->is_json ? rewrite_escaped_pairs(input, buffer, byte_count, byte_count < size)
                             : byte_count;
  if (input->bytes_read > MAX_FILE_BYTES) errno = EFBIG;
  return !ferror(self->file) && input->bytes_read <= MAX_FILE_BYTES;
}

// libyaml locates an encoding error only by its offset in what read_input returned.
static int find_line_of_offset(loader *self, size_t offset) {
  int line = 1;
  if (fseek(self->file, 0, SEEK_SET) != 0) return line;
  self->input = (input_state){};
  unsigned char chunk[4096];
  for (size_t size; offset && read_input(self, chunk, sizeof chunk, &size) && size;)
    for (size_t i = 0; i < size && offset; i++, offset--) line += chunk[i] == '\n';
  return line;
}

// Returns a hint if `last_line` (zero-based) starts with a Markdown fence, or if that line or the
// previous one has a no-break space, and otherwise nullptr. Both are common in pasted text.
static const char *find_paste_hint(loader *self, size_t last_line) {
  if (fseek(self->file, 0, SEEK_SET) != 0) return nullptr;
  const char *hint = nullptr;
  size_t line = 0;
  for (int byte, previous_byte = '\n'; line <= last_line && (byte = getc(self->file)) != EOF;
       previous_byte = byte) {
    if (previous_byte == '\n' && byte == '`' && line == last_line)
      return "; remove the Markdown fence";
    if (previous_byte == 0xC2 && byte == 0xA0 && line + 1 >= last_line && !hint)
      hint = arena_format(self->memory, "; line %zu has a no-break space", line + 1);
    line += byte == '\n';
  }
  return hint;
}

static bool parse_next_event(loader *self) {
  const yaml_parser_t *parser = &self->parser;
  yaml_event_delete(&self->event);
  if (yaml_parser_parse(&self->parser, &self->event)) return true;
  if (parser->error == YAML_MEMORY_ERROR) return fail_no_memory();
  if (ferror(self->file) || self->input.bytes_read > MAX_FILE_BYTES)
    return fail(WEFT_IO, "%s: %s", self->path, strerror(errno));
  if (parser->error == YAML_READER_ERROR) {
    return fail(WEFT_INVALID, "%s:%d: %s; expected YAML text encoded as UTF-8", self->path,
                find_line_of_offset(self, parser->problem_offset), parser->problem);
  }
  const char *hint = find_paste_hint(self, parser->problem_mark.line);
  if (parser->buffer.pointer && *parser->buffer.pointer == '\t')
    hint = "; indent with spaces, not tabs";
  if (!hint && parser->context && parser->context_mark.line != parser->problem_mark.line)
    hint = arena_format(self->memory, " %s that starts on line %zu", parser->context,
                        parser->context_mark.line + 1);
  return fail(WEFT_INVALID, "%s:%zu: %s%s", self->path, parser->problem_mark.line + 1,
              parser->problem, hint ? hint : "");
}

#define fail_at_line(self, line, ...) \
  (error_set(WEFT_INVALID, __VA_ARGS__), fail_with_prefix("%s:%d: ", (self)->path, line))

static bool add_item(loader *self, yaml *parent, const yaml *key, const yaml *item) {
  int key_count = parent->count;
  if (key) ARENA_PUSH(self->memory, parent->keys, key_count, key);
  ARENA_PUSH(self->memory, parent->items, parent->count, item);
  parent->expanded_size += item->expanded_size;
  parent->depth = (int)max64(parent->depth, item->depth + 1);
  if (parent->expanded_size <= MAX_EXPANDED_ITEMS && parent->depth <= MAX_DEPTH) return true;
  return fail_at_line(
      self, parent->line,
      "with its aliases expanded, the file exceeds the limit of %d items or %d levels",
      MAX_EXPANDED_ITEMS, MAX_DEPTH);
}

static bool merge_maps(loader *self, yaml *map, name_map *seen, const yaml *source,
                       bool allows_list) {
  if (source->kind == YAML_LIST && allows_list) {
    for (int i = 0; i < source->count; i++)
      if (!merge_maps(self, map, seen, source->items[i], false)) return false;
    return true;
  }
  if (source->kind != YAML_MAP)
    return fail_at_line(self, map->line, "merge key '<<' requires a mapping or a list of mappings");
  map->expanded_size += source->count;
  for (int i = 0; i < source->count; i++) {
    if (name_map_find(seen, source->keys[i]->text)) continue;
    name_map_put(seen, self->memory, source->keys[i]->text, map);
    if (!add_item(self, map, source->keys[i], source->items[i])) return false;
  }
  return true;
}

static const yaml *load_item(loader *self, int depth);

static bool load_map(loader *self, yaml *map, int depth) {
  name_map seen = {};
  const yaml *merged = nullptr;
  while (parse_next_event(self)) {
    if (self->event.type == YAML_MAPPING_END_EVENT)
      return !merged || merge_maps(self, map, &seen, merged, true);
    const yaml *key = load_item(self, depth + 1);
    const yaml *item = key && parse_next_event(self) ? load_item(self, depth + 1) : nullptr;
    if (!item) return false;
    if (key->kind != YAML_SCALAR) return fail_at_line(self, key->line, "a key must be a scalar");
    if (name_map_find(&seen, key->text))
      return fail_at_line(self, key->line, "duplicate key '%s'", key->text);
    name_map_put(&seen, self->memory, key->text, map);
    if (!key->is_quoted && strcmp(key->text, "<<") == 0)
      merged = item;
    else if (!add_item(self, map, key, item))
      return false;
  }
  return false;
}

static bool load_list(loader *self, yaml *list, int depth) {
  while (parse_next_event(self)) {
    if (self->event.type == YAML_SEQUENCE_END_EVENT) return true;
    const yaml *item = load_item(self, depth + 1);
    if (!item || !add_item(self, list, nullptr, item)) return false;
  }
  return false;
}

// Python's json module writes non-finite numbers as unquoted words. Returns YAML's spelling.
static const char *translate_json_literal(const char *word) {
  if (strcmp(word, "NaN") == 0) return ".nan";
  if (strcmp(word, "Infinity") == 0) return ".inf";
  return strcmp(word, "-Infinity") == 0 ? "-.inf" : word;
}

static bool load_scalar(loader *self, yaml *item) {
  const char *text = (const char *)self->event.data.scalar.value;
  item->text = arena_format(self->memory, "%s", text);
  item->is_quoted = self->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
  if (self->input.is_json && !item->is_quoted) item->text = translate_json_literal(item->text);
  return strlen(text) == self->event.data.scalar.length ||
         fail_at_line(self, item->line, "a scalar must not contain a NUL character");
}

static bool load_content(loader *self, yaml *item, int depth) {
  if (depth > MAX_DEPTH)
    return fail_at_line(self, item->line, "nesting exceeds the limit of %d levels", MAX_DEPTH);
  if (item->kind == YAML_SCALAR) return load_scalar(self, item);
  return item->kind == YAML_MAP ? load_map(self, item, depth) : load_list(self, item, depth);
}

// Loads the item that starts with the current event. An anchor is defined only once its item is
// complete, so no alias can form a cycle.
static const yaml *load_item(loader *self, int depth) {
  const yaml_event_t *event = &self->event;
  int line = (int)event->start_mark.line + 1;
  // All four kinds of event start with their anchor.
  const char *anchor = (const char *)event->data.alias.anchor;
  if (event->type == YAML_ALIAS_EVENT) {
    const yaml *target = name_map_find(&self->anchors, anchor);
    if (!target) (void)fail_at_line(self, line, "no anchor '&%s' precedes its alias", anchor);
    return target;
  }
  if (anchor) anchor = arena_format(self->memory, "%s", anchor);
  yaml *item = ARENA_NEW(self->memory, yaml);
  *item = (yaml){.kind = event->type == YAML_SCALAR_EVENT           ? YAML_SCALAR
                         : event->type == YAML_SEQUENCE_START_EVENT ? YAML_LIST
                                                                    : YAML_MAP,
                 .line = line,
                 .expanded_size = 1};
  if (!load_content(self, item, depth)) return nullptr;
  if (anchor) name_map_put(&self->anchors, self->memory, anchor, item);
  return item;
}

// Skips empty documents, such as the one after a trailing "---".
static bool load_single_document(loader *self, const yaml **out_root) {
  while (parse_next_event(self)) {
    if (self->event.type == YAML_STREAM_END_EVENT)
      return *out_root || fail_at_line(self, 1, "the file is empty; a graph starts with 'weft: 1'");
    if (self->event.type != YAML_DOCUMENT_START_EVENT) continue;
    const yaml *root = parse_next_event(self) ? load_item(self, 0) : nullptr;
    if (!root) return false;
    if (yaml_is_null(root)) continue;
    if (*out_root)
      return fail_at_line(self, root->line, "expected one YAML document, got a second");
    *out_root = root;
  }
  return false;
}

const yaml *load_yaml_document(arena *memory, const char *path, weft_bytes bytes) {
  loader *self = ARENA_NEW(memory, loader);
  *self = (loader){memory, path};
  arena_defer(memory, loader_deinit, self);
  const yaml *root = nullptr;
  self->file = bytes.data ? fmemopen((void *)bytes.data, bytes.size, "rb") : fopen(path, "rbe");
  bool ok = (self->file || fail(WEFT_IO, "%s: %s", path, strerror(errno))) &&
            (yaml_parser_initialize(&self->parser) || fail_no_memory());
  if (ok) yaml_parser_set_input(&self->parser, read_input, self);
  ok = ok && load_single_document(self, &root);
  loader_deinit(self);
  return ok ? root : nullptr;
}

const yaml *yaml_get(const yaml *map, const char *key) {
  for (int i = 0; map && map->kind == YAML_MAP && i < map->count; i++)
    if (strcmp(map->keys[i]->text, key) == 0) return map->items[i];
  return nullptr;
}

bool yaml_is_null(const yaml *item) {
  return item->kind == YAML_SCALAR && !item->is_quoted &&
         (!item->text[0] || strcmp(item->text, "~") == 0 || strcasecmp(item->text, "null") == 0);
}

static bool parse_double(const char *text, double *out_real) {
  const char *unsigned_text = text + (*text == '-' || *text == '+');
  if (strcasecmp(unsigned_text, ".inf") == 0 || strcasecmp(text, ".nan") == 0) {
    *out_real = strcasecmp(text, ".nan") == 0 ? NAN : *text == '-' ? -INFINITY : INFINITY;
    return true;
  }
  if (!*text || text[strspn(text, "0123456789+-.eE")]) return false;
  char *end = nullptr;
  locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  *out_real = strtod_l(text, &end, c_locale);
  freelocale(c_locale);
  return !*end;
}

bool yaml_parse_number(const yaml *item, inline_number *out_number) {
  double real = 0;
  if (item->kind != YAML_SCALAR || !parse_double(item->text, &real)) return false;
  char *end = nullptr;
  errno = 0;
  int64_t integer = strtoll(item->text, &end, 10);
  bool is_exact = !*end && errno == 0;  // `real` rounds integers above 2^53
  bool is_integer = is_exact || (real == floor(real) && fabs(real) < 0x1p63);
  *out_number = (inline_number){real,
                                is_exact     ? integer
                                : is_integer ? (int64_t)real
                                             : 0,
                                is_integer};
  return true;
}
