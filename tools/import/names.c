// Names that a person can follow: layer1.0.conv1 and layer1.0.conv1.weight, where an exporter has
// /layer1/layer1.0/conv1/Conv and onnx::Conv_497. Inputs and outputs keep the model's names.
#include <ctype.h>
#include <strings.h>

#include "tools/import/importer.h"

enum { LONGEST_NAME = 200, MOST_WRITTEN_INTS = 16 };

static bool is_plain_letter(char letter) {
  return isalnum((unsigned char)letter) || letter == '_' || letter == '.';
}

bool is_plain(const char *text) {
  static const char *const reserved[] = {"null", "true", "false", "__metadata__"};
  for (int i = 0; i < COUNT_OF(reserved); i++)
    if (strcasecmp(text, reserved[i]) == 0) return false;
  if (!isalpha((unsigned char)*text) && *text != '_') return false;
  while (is_plain_letter(*text)) text++;
  return !*text;
}

const char *plain_name(importer *self, const char *text) {
  char *name = formatted(self, "_%.*s", LONGEST_NAME, text);
  for (char *at = name; *at; at++)
    if (!is_plain_letter(*at)) *at = '_';
  return name + is_plain(name + 1);
}

// ---- Scopes ----

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

// The last part is the op. PyTorch's parts may repeat the one before; Keras starts with the model.
static const char *scope_in_path(importer *self, const char *path) {
  char *rest = formatted(self, "%.*s", 4 * LONGEST_NAME, path);
  const char *scope = "", *held = strsep(&rest, "/");
  if (rest && strchr(rest, '/')) held = "";
  for (const char *part; rest && (part = strsep(&rest, "/")) && rest; held = part)
    if (*held && !starts_with(part, formatted(self, "%s.", held)))
      scope = formatted(self, "%s%s.", scope, held);
  return formatted(self, "%s%s", scope, held);
}

// The last but one of "['', 'layer1', 'layer1.0', 'add']".
static const char *scope_in_list(importer *self, const char *list) {
  const char *last[2] = {"", ""};
  char *rest = formatted(self, "%s", list);
  while (strsep(&rest, "'") && rest) {
    last[0] = last[1];
    last[1] = strsep(&rest, "'");
  }
  return last[0];
}

const char *scope_of(importer *self, const Onnx__Node *node) {
  const char *weight = node->n_inputs > 1 ? node->inputs[1] : "", *dot = strrchr(weight, '.');
  if (dot && strcmp(dot, ".weight") == 0)
    return formatted(self, "%.*s", (int)(dot - weight), weight);
  for (size_t i = 0; i < node->n_notes; i++) {
    const Onnx__Pair *note = node->notes[i];
    if (note->key && note->value && strcmp(note->key, "pkg.torch.onnx.name_scopes") == 0)
      return scope_in_list(self, note->value);
  }
  if (strchr(node->name, '/')) return scope_in_path(self, node->name);
  if (strchr(weight, '/')) return scope_in_path(self, weight);
  return starts_with(node->name, "node_") || starts_with(node->name, node->op) ? "" : node->name;
}

// ---- Values ----

bool is_literal(const value *node, int index) {
  const value *x = node->inputs[index];
  if (!x->data || x->symbols) return x->symbols != nullptr;
  // A written number takes its type from the op, or from the other inputs.
  bool has_typed_partner = index > 0 || node->type != x->type;
  for (int i = 1; i < node->input_count && !has_typed_partner; i++)
    has_typed_partner = !node->inputs[i]->data && node->inputs[i]->type == x->type;
  if (!has_typed_partner || is_op(node, "Cast")) return false;
  if (x->type == FLOAT) return x->shape.rank == 0 && isfinite(element(x, 0).factor);
  return count_of(x) <= MOST_WRITTEN_INTS && (count_of(x) > 0 || x->shape.rank == 1);
}

static void mark_live(importer *self) {
  size_t count = 0;
  for (const value *x = self->first; x; x = x->next) count++;
  value **order = take(self, count, sizeof(value *));
  count = 0;
  for (value *x = self->first; x; x = x->next) order[count++] = x;
  for (size_t i = 0; i < self->graph->n_outputs; i++) self->outputs[i]->is_live = true;
  while (count-- > 0)
    for (int i = 0; order[count]->is_live && i < order[count]->input_count; i++)
      order[count]->inputs[i]->is_live |= !is_literal(order[count], i);
}

static bool is_taken(importer *self, const char *name) { return *slot(self, &self->written, name); }

// The table keeps, for each name, how often it has been asked for.
static const char *claim(importer *self, const char *base_name) {
  void **uses = slot(self, &self->written, base_name);
  if (*uses) {
    const char *numbered;
    do numbered = formatted(self, "%s_%d", base_name, ++*(int *)*uses);
    while (is_taken(self, numbered));
    return claim(self, numbered);
  }
  *(int *)(*uses = take(self, 1, sizeof(int))) = 1;
  return base_name;
}

// "bias_add" for BiasAdd, and "add" for AddV2.
static const char *op_word(importer *self, const char *op) {
  char *word = take(self, 2 * strlen(op) + 1, 1), *end = word;
  for (const char *at = op; *at && !(*at == 'V' && isdigit(at[1])); at++) {
    if (at > op && isupper(*at) && islower(at[-1])) *end++ = '_';
    *end++ = (char)tolower(*at);
  }
  return word;
}

static bool has_weights(const value *node) {
  return starts_with(node->op, "Conv") || is_op(node, "MatMul") || strstr(node->op, "Norm");
}

static void name_node(importer *self, value *node) {
  const char *word = op_word(self, node->op), *base_name = word;
  if (*node->origin) {
    const char *scope = plain_name(self, node->origin), *dot = strrchr(scope, '.');
    bool says_op = strstr(dot ? dot : scope, strstr(word, "pool") ? "pool" : word);
    bool stands_alone = says_op || (has_weights(node) && !is_taken(self, scope));
    base_name = stands_alone ? scope : formatted(self, "%s.%s", scope, word);
  }
  node->name = claim(self, base_name);
}

static void name_weight(importer *self, const value *reader, int index) {
  static const char *const roles[] = {"constant", "weight", "bias", "mean", "variance"};
  const char *role = is_op(reader, "BiasAdd")                  ? "bias"
                     : is_op(reader, "GatherV2") && index == 1 ? "indices"
                                                               : roles[has_weights(reader) * index];
  const char *owner = *reader->origin ? plain_name(self, reader->origin) : reader->name;
  reader->inputs[index]->name = claim(self, formatted(self, "%s.%s", owner, role));
}

void name_values(importer *self) {
  mark_live(self);
  for (value *x = self->first; x; x = x->next)
    if (x->is_input || x->is_listed_as_input) claim(self, x->name);
  for (size_t i = 0; i < self->graph->n_outputs; i++) {
    const char *name = self->graph->outputs[i]->name;
    bool is_free = !is_taken(self, name);
    if (is_free) claim(self, name);
    if (is_free && !self->outputs[i]->name && is_plain(name)) self->outputs[i]->name = name;
  }
  for (value *x = self->first; x; x = x->next)
    if (x->is_live && x->data && !x->name && is_plain(x->origin) && strchr(x->origin, '.'))
      x->name = claim(self, x->origin);
  for (value *x = self->first; x; x = x->next) {
    if (!x->is_live || !x->op) continue;
    if (!x->name) name_node(self, x);
    for (int i = 0; i < x->input_count; i++)
      if (x->inputs[i]->is_live && !x->inputs[i]->name) name_weight(self, x, i);
  }
}
