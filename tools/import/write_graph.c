// Writes the live values as a graph file, one to a line.
#include <stdlib.h>
#include <yaml.h>

#include "tools/import/importer.h"

typedef struct {
  yaml_emitter_t emitter;
  importer *importer;
  size_t capacity;
} writer;

static void release_writer(void *self) { yaml_emitter_delete(&((writer *)self)->emitter); }

static int append(void *context, unsigned char *bytes, size_t count) {
  writer *self = context;
  weft_bytes *text = &self->importer->result->graph;
  if (text->size + count > self->capacity) {
    // Every mention of a name repeats it, so the text too can outgrow its model.
    self->capacity = 2 * (text->size + count);
    if (self->capacity > self->importer->allowance) return false;
    void *grown = realloc((void *)text->data, self->capacity);
    if (!grown) return false;
    text->data = grown;
  }
  memcpy((char *)text->data + text->size, bytes, count);
  text->size += count;
  return true;
}

static void send(writer *self, yaml_event_t *event, bool is_made) {
  if (!is_made) refuse(self->importer, "a name is not valid UTF-8");
  if (!yaml_emitter_emit(&self->emitter, event))
    refuse(self->importer, "there is not enough memory for its graph");
}

// Takes the name of a kind of event, and the arguments of its constructor.
#define SEND(self, kind, ...)                                                  \
  do {                                                                         \
    yaml_event_t event;                                                        \
    send(self, &event, yaml_##kind##_event_initialize(&event, ##__VA_ARGS__)); \
  } while (0)

static void put_styled(writer *self, const char *text, yaml_scalar_style_t style) {
  SEND(self, scalar, nullptr, nullptr, (yaml_char_t *)text, (int)strlen(text), true, true, style);
}

static void put(writer *self, const char *word) { put_styled(self, word, YAML_PLAIN_SCALAR_STYLE); }

static void put_text(writer *self, const char *text) {
  put_styled(self, text,
             is_plain(text) ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

static void open_map(writer *self, bool on_one_line) {
  SEND(self, mapping_start, nullptr, nullptr, true,
       on_one_line ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE);
}

static void open_list(writer *self, bool on_one_line) {
  SEND(self, sequence_start, nullptr, nullptr, true,
       on_one_line ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);
}

static void close_map(writer *self) { SEND(self, mapping_end); }
static void close_list(writer *self) { SEND(self, sequence_end); }

// An input may be named 0. Then the number is written 00.
static void put_number(writer *self, const char *digits) {
  while (*slot(self->importer, &self->importer->written, digits)) {
    bool is_negative = *digits == '-';
    digits = formatted(self->importer, "%s0%s", is_negative ? "-" : "", digits + is_negative);
  }
  put(self, digits);
}

static void put_size(writer *self, size s) {
  if (s.symbol)
    put(self, s.symbol->name);
  else
    put_number(self, formatted(self->importer, "%" PRId64, s.factor));
}

// A named size gets its value from an input that the outputs need.
static void check_has_input(importer *self, size s) {
  for (const value *x = self->first; s.symbol && x && x->is_input; x = x->next)
    for (int axis = 0; x->is_live && axis < x->shape.rank; axis++)
      if (x->shape.dims[axis].symbol == s.symbol) return;
  known(self, s);
}

static void put_literal(writer *self, const value *x, int axis, int64_t *next) {
  if (axis < x->shape.rank) {
    open_list(self, true);
    for (int64_t i = 0; i < x->shape.dims[axis].factor; i++) put_literal(self, x, axis + 1, next);
    close_list(self);
  } else if (x->type == FLOAT) {
    put_number(self, float_text(self->importer, (float)element(x, 0).factor));
  } else {
    size item = size_element(x, (*next)++);
    // Outside a list, a word would be taken for a tensor.
    if (axis == 0) known(self->importer, item);
    check_has_input(self->importer, item);
    put_size(self, item);
  }
}

static void put_colours(writer *self, const char *key, const float *items, int count) {
  if (!count) return;
  put(self, key);
  open_list(self, true);
  for (int i = 0; i < count; i++) put(self, float_text(self->importer, items[i]));
  close_list(self);
}

static void put_pixels(writer *self, const weft_pixels *pixels) {
  if (!pixels->mean_count && !pixels->std_count && !pixels->resize) return;
  put(self, "pixels");
  open_map(self, true);
  put_colours(self, "mean", pixels->mean, pixels->mean_count);
  put_colours(self, "std", pixels->std, pixels->std_count);
  if (pixels->resize) put(self, "resize");
  if (pixels->resize > 0) put_size(self, FIXED(pixels->resize));
  if (pixels->resize < 0) put(self, pixels->resize == WEFT_RESIZE_CROP ? "crop" : "stretch");
  close_map(self);
}

static void put_declaration(writer *self, const value *x) {
  put_text(self, x->name);
  open_map(self, true);
  put(self, "shape");
  open_list(self, true);
  for (int axis = 0; axis < x->shape.rank; axis++) put_size(self, x->shape.dims[axis]);
  close_list(self);
  if (x->type == INT32 || x->type == INT64 || x->type == UINT8) {
    put(self, "dtype");
    put(self, type_name(x->type));
  }
  if (x->is_listed_as_input) {
    put(self, "overridable");
    put(self, x->default_value ? "true" : "false");
  }
  if (x->is_input && x->shape.rank == 4) put_pixels(self, &self->importer->request->pixels);
  close_map(self);
}

static void put_node(writer *self, const value *node) {
  open_map(self, true);
  put(self, "name");
  put_text(self, node->name);
  put(self, "op");
  put(self, node->op);
  put(self, "inputs");
  open_list(self, true);
  for (int i = 0; i < node->input_count; i++) {
    if (is_literal(node, i))
      put_literal(self, node->inputs[i], 0, &(int64_t){});
    else
      put_text(self, node->inputs[i]->name);
  }
  close_list(self);
  for (const attribute *next = node->attributes; next; next = next->next) {
    put(self, next->key);
    if (next->word) {
      put(self, next->word);
      continue;
    }
    open_list(self, true);
    for (int i = 0; i < next->count; i++) put_size(self, FIXED(next->ints[i]));
    close_list(self);
  }
  close_map(self);
}

static void put_outputs(writer *self) {
  const Onnx__Graph *graph = self->importer->graph;
  value *const *outputs = self->importer->outputs;
  bool renames = false;
  for (size_t i = 0; i < graph->n_outputs; i++)
    renames |= strcmp(outputs[i]->name, graph->outputs[i]->name) != 0;
  put(self, "outputs");
  (renames ? open_map : open_list)(self, true);
  for (size_t i = 0; i < graph->n_outputs; i++) {
    if (renames) put_text(self, graph->outputs[i]->name);
    put_text(self, outputs[i]->name);
  }
  (renames ? close_map : close_list)(self);
}

static void put_sections(writer *self) {
  const value *first = self->importer->first;
  put(self, "weft");
  put(self, "1");
  if (self->importer->request->weights_name) {
    put(self, "weights");
    put_text(self, self->importer->request->weights_name);
  }
  put(self, "inputs");
  open_map(self, false);
  for (const value *x = first; x && x->is_input; x = x->next) put_declaration(self, x);
  close_map(self);
  put(self, "nodes");
  open_list(self, false);
  for (const value *x = first; x; x = x->next)
    if (x->is_live && x->op) put_node(self, x);
  close_list(self);
  put_outputs(self);
  put(self, "constants");
  open_map(self, false);
  for (const value *x = first; x; x = x->next)
    if (x->is_listed_as_input || (x->is_live && x->data)) put_declaration(self, x);
  close_map(self);
}

void write_graph(importer *self) {
  writer *out = take_guarded(self, sizeof *out, release_writer);
  out->importer = self;
  if (!yaml_emitter_initialize(&out->emitter)) refuse(self, "out of memory");
  yaml_emitter_set_output(&out->emitter, append, out);
  yaml_emitter_set_width(&out->emitter, -1);
  yaml_emitter_set_unicode(&out->emitter, true);
  SEND(out, stream_start, YAML_UTF8_ENCODING);
  SEND(out, document_start, nullptr, nullptr, nullptr, true);
  open_map(out, false);
  put_sections(out);
  close_map(out);
  SEND(out, document_end, true);
  SEND(out, stream_end);
}
