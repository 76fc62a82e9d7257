#include "tests/import/onnx_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 16384, MOST_WORDS = 16 };
enum { FLOAT32 = 1, INT64 = 7, FLOAT64 = 11 };

// ---- Protocol buffers ----

typedef struct {
  size_t size;
  unsigned char data[MOST_BYTES];
} message;

static void put_raw(message *to, const void *data, size_t size) {
  assert_true(to->size + size <= MOST_BYTES);
  memcpy(to->data + to->size, data, size);
  to->size += size;
}

static void put_varint(message *to, uint64_t number) {
  do put_raw(to, &(unsigned char){number % 128 + 128 * (number >= 128)}, 1);
  while (number /= 128);
}

static void put_integer(message *to, int field, int64_t number) {
  put_varint(to, field << 3);
  put_varint(to, number);
}

static void put_float(message *to, int field, float number) {
  put_varint(to, field << 3 | 5);
  put_raw(to, &number, sizeof number);
}

static void put_message(message *to, int field, const message *inner) {
  put_varint(to, field << 3 | 2);
  put_varint(to, inner->size);
  put_raw(to, inner->data, inner->size);
}

static void put_text(message *to, int field, const char *text) {
  message bytes = {};
  for (; *text; text += *text == '%' ? 3 : 1) {
    char letter = *text == '%' ? (char)strtol((char[]){text[1], text[2], 0}, nullptr, 16) : *text;
    put_raw(&bytes, &letter, 1);
  }
  put_message(to, field, &bytes);
}

// ---- ONNX ----

static char *items_of(char *list) { return list && strcmp(list, "-") != 0 ? list : nullptr; }
static int64_t integer_of(const char *text) { return strtoll(text, nullptr, 10); }
static bool is_number(const char *text) { return *text && strchr("-0123456789", *text); }

static void put_input(message *graph, char **words) {
  message port = {}, type = {}, tensor = {}, shape = {};
  for (char *rest = items_of(words[2]), *item; (item = strsep(&rest, ","));) {
    message size = {};
    if (is_number(item))
      put_integer(&size, 1, integer_of(item));
    else
      put_text(&size, 2, item);
    put_message(&shape, 1, &size);
  }
  put_integer(&tensor, 1, words[3] ? integer_of(words[3]) : FLOAT32);
  put_message(&tensor, 2, &shape);
  put_message(&type, 1, &tensor);
  put_text(&port, 1, words[1]);
  put_message(&port, 2, &type);
  put_message(graph, 11, &port);
}

static void put_elements(message *tensor, int type, const char *list, int64_t count) {
  message raw = {};
  for (const char *at = list; items_of((char *)list) && count-- > 0;) {
    if (type == INT64)
      put_raw(&raw, &(int64_t){integer_of(at)}, sizeof(int64_t));
    else if (type == FLOAT64)
      put_raw(&raw, &(double){strtod(at, nullptr)}, sizeof(double));
    else
      put_raw(&raw, &(float){strtof(at, nullptr)}, sizeof(float));
    at = strchr(at, ',') ? strchr(at, ',') + 1 : list;
  }
  put_message(tensor, 9, &raw);
}

static void put_weight(message *graph, char **words) {
  message tensor = {};
  uint64_t count = 1;
  for (char *rest = items_of(words[2]), *item; (item = strsep(&rest, ","));
       count *= integer_of(item))
    put_integer(&tensor, 1, integer_of(item));
  int type = strcmp(words[0], "ints") == 0      ? INT64
             : strcmp(words[0], "doubles") == 0 ? FLOAT64
                                                : FLOAT32;
  bool is_external = strcmp(words[0], "external") == 0;
  put_integer(&tensor, 2, type);
  put_text(&tensor, 8, words[1]);
  put_integer(&tensor, 14, is_external);
  for (int i = 0; is_external && i < 2; i++) {
    message pair = {};
    put_text(&pair, 1, i ? "offset" : "location");
    put_text(&pair, 2, words[3 + i]);
    put_message(&tensor, 13, &pair);
  }
  if (!is_external) put_elements(&tensor, type, words[3], (int64_t)count);
  put_message(graph, 5, &tensor);
}

static void put_attribute(message *node, char *text) {
  enum { A_FLOAT = 1, AN_INT, A_WORD, FLOATS = 6, INTS };
  message attribute = {};
  put_text(&attribute, 1, strsep(&text, "="));
  int kind = *text == '[' ? INTS : !is_number(text) ? A_WORD : strchr(text, '.') ? A_FLOAT : AN_INT;
  if (kind == INTS && strchr(text, '.')) kind = FLOATS;
  if (kind == A_FLOAT) put_float(&attribute, 2, strtof(text, nullptr));
  if (kind == AN_INT) put_integer(&attribute, 3, integer_of(text));
  if (kind == A_WORD) put_text(&attribute, 4, text);
  for (char *rest = text + 1, *item; kind == INTS && (item = strsep(&rest, ","));)
    put_integer(&attribute, 8, integer_of(item));
  for (char *rest = text + 1, *item; kind == FLOATS && (item = strsep(&rest, ","));)
    put_float(&attribute, 7, strtof(item, nullptr));
  put_integer(&attribute, 20, kind);
  put_message(node, 5, &attribute);
}

static void put_node(message *graph, char **words) {
  message node = {};
  char *dot = strrchr(words[0], '.');
  if (dot) *dot = 0;
  if (dot) put_text(&node, 7, words[0]);
  put_text(&node, 4, dot ? dot + 1 : words[0]);
  for (int field = 1; field <= 2; field++)
    for (char *rest = items_of(words[field]), *item; (item = strsep(&rest, ","));)
      put_text(&node, field, item);
  for (char **word = words + 3; *word; word++) {
    if (**word == '@')
      put_text(&node, 3, *word + 1);
    else
      put_attribute(&node, *word);
  }
  put_message(graph, 1, &node);
}

weft_bytes onnx_bytes(const char *text) {
  static message model;
  message graph = {}, opset = {};
  int64_t version = 17, ir_version = 8;
  for (char *lines = (char *)format_text("%s", text), *line; (line = strsep(&lines, "\n"));) {
    char *words[MOST_WORDS] = {};
    for (int i = 0; line && i < MOST_WORDS - 1; i++) words[i] = strsep(&line, " ");
    if (!words[1]) continue;
    if (strcmp(words[0], "opset") == 0) {
      version = integer_of(words[1]);
    } else if (strcmp(words[0], "ir") == 0) {
      ir_version = integer_of(words[1]);
    } else if (strcmp(words[0], "in") == 0) {
      put_input(&graph, words);
    } else if (strcmp(words[0], "out") == 0) {
      message port = {};
      put_text(&port, 1, words[1]);
      put_message(&graph, 12, &port);
    } else {
      (strstr(" floats doubles ints external ", format_text(" %s ", words[0]))
           ? put_weight
           : put_node)(&graph, words);
    }
  }
  model.size = 0;
  put_integer(&model, 1, ir_version);
  put_message(&model, 7, &graph);
  put_integer(&opset, 2, version);
  put_message(&model, 8, &opset);
  return (weft_bytes){model.data, model.size};
}

const char *onnx_file(const char *name, const char *text) {
  weft_bytes bytes = onnx_bytes(text);
  return write_temporary_file(name, bytes.data, bytes.size);
}

// ---- Running ----

weft_tensor output_of_run(const char *output, const char *arguments) {
  static weft_file *file;
  weft_file_close(file);
  file = nullptr;
  const char *path = get_temporary_path("outputs.safetensors");
  get_checked_output(run_shell("$WEFT run %s --threads 1 --output %s", arguments, path));
  weft_tensor tensor;
  assert_ok(weft_file_open(path, &file));
  assert_ok(weft_file_read(file, output, &tensor));
  return tensor;
}

const char *shape_of(weft_tensor tensor) {
  const char *text = "";
  for (int axis = 0; axis < tensor.shape.rank; axis++)
    text = format_text("%s%s%" PRId64, text, axis ? "," : "", tensor.shape.dims[axis]);
  return text;
}
