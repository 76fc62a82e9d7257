// Refusals, memory and tables.
#include <search.h>
#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/import/importer.h"

struct block {
  struct block *next;
  void (*release)(void *);
  max_align_t data[];
};

void refuse(importer *self, const char *format, ...) {
  char *text = self->result->error;
  const Onnx__Node *node = self->node;
  int used = snprintf(text, IMPORT_ERROR_BYTES, "%.500s: ", self->request->path);
  if (node) {
    const char *name = *node->name || !node->n_outputs ? node->name : node->outputs[0];
    used +=
        snprintf(text + used, IMPORT_ERROR_BYTES - used, "node '%.200s' (%.50s): ", name, node->op);
  }
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text + used, IMPORT_ERROR_BYTES - used, format, arguments);
  va_end(arguments);
  // The model's names must not be able to steer a terminal.
  for (; *text; text++)
    if ((unsigned char)*text < ' ' || *text == '\x7f') *text = '?';
  longjmp(self->refusal, 1);
}

void *take_guarded(importer *self, size_t bytes, void (*release)(void *)) {
  if (bytes > self->allowance || self->allowance - bytes < sizeof(struct block))
    refuse(self, "it would take far more memory than a model of its size should");
  self->allowance -= bytes + sizeof(struct block);
  struct block *block = calloc(1, sizeof *block + bytes);
  if (!block) refuse(self, "out of memory");
  *block = (struct block){self->blocks, release};
  self->blocks = block;
  return block->data;
}

void *take(importer *self, size_t count, size_t bytes) {
  return take_guarded(self, ckd_mul(&bytes, count, bytes) ? SIZE_MAX : bytes, nullptr);
}

char *formatted(importer *self, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t bytes = (size_t)vsnprintf(nullptr, 0, format, arguments) + 1;
  va_end(arguments);
  char *text = take(self, bytes, 1);
  va_start(arguments, format);
  vsnprintf(text, bytes, format, arguments);
  va_end(arguments);
  return text;
}

typedef struct {
  const char *name;
  void *item;
} entry;

static int by_name(const void *a, const void *b) {
  return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

void **slot(importer *self, void **table, const char *name) {
  entry **found = tfind(&(entry){name}, table, by_name);
  if (!found) {
    entry *added = take(self, 1, sizeof *added);
    added->name = name;
    if (!(found = tsearch(added, table, by_name))) refuse(self, "out of memory");
  }
  return &(*found)->item;
}

static void leave_alone(void *) {}

void release_all(importer *self) {
  void *tables[] = {self->tensors, self->size_names, self->files, self->written,
                    self->required_constants};
  for (int i = 0; i < COUNT_OF(tables); i++) tdestroy(tables[i], leave_alone);
  for (struct block *next; self->blocks; self->blocks = next) {
    next = self->blocks->next;
    if (self->blocks->release) self->blocks->release(self->blocks->data);
    free(self->blocks);
  }
}
