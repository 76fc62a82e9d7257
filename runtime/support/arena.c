// The arena allocator, and the setjmp-based error handling that it throws to.
#include "runtime/support/arena.h"

#include <locale.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// BLOCK_BYTES keeps the block count low for a small graph, and is below malloc's mmap threshold.
enum { BLOCK_BYTES = 32 << 10, ALIGNMENT = alignof(max_align_t) };

struct arena_block {
  struct arena_block *next;
  alignas(max_align_t) char data[];
};

struct arena_cleanup {
  struct arena_cleanup *next;
  void (*release)(void *);
  void *object;
};

static thread_local jmp_buf *current_handler;

bool call_protected(bool (*body)(void *context), void *context) {
  jmp_buf handler, *outer_handler = current_handler;
  volatile bool ok = false;
  // The C locale is a constant, so this neither allocates nor fails.
  locale_t caller_locale = uselocale(newlocale(LC_ALL_MASK, "C", nullptr));
  current_handler = &handler;
  if (setjmp(handler) == 0) ok = body(context);
  current_handler = outer_handler;
  uselocale(caller_locale);
  return ok;
}

[[noreturn]] void throw_error() { longjmp(*current_handler, 1); }

[[noreturn]] static void throw_out_of_memory() {
  (void)fail_no_memory();
  throw_error();
}

static void *try_allocate(arena *self, size_t bytes) {
  bytes = (bytes / ALIGNMENT + 1) * ALIGNMENT;
  if (bytes <= (uintptr_t)self->end - (uintptr_t)self->next) {
    self->next += bytes;
    return self->next - bytes;
  }
  bool needs_own_block = bytes > BLOCK_BYTES / 4;
  struct arena_block *block = calloc(1, sizeof *block + (needs_own_block ? bytes : BLOCK_BYTES));
  if (!block) return nullptr;
  block->next = self->blocks;
  self->blocks = block;
  if (!needs_own_block) {
    self->next = block->data + bytes;
    self->end = block->data + BLOCK_BYTES;
  }
  return block->data;
}

void *arena_allocate(arena *self, size_t count, size_t size) {
  void *memory = size && count > SIZE_MAX / 2 / size ? nullptr : try_allocate(self, count * size);
  if (!memory) throw_out_of_memory();
  return memory;
}

void *arena_copy(arena *self, const void *data, size_t bytes) {
  void *copy = arena_allocate(self, 1, bytes);
  return bytes ? memcpy(copy, data, bytes) : copy;
}

// The capacity is implicit: `count` rounded up to a power of two.
void *arena_grow(arena *self, void *items, size_t count, size_t size) {
  if (count & (count - 1)) return items;
  void *grown_items = arena_allocate(self, count ? 2 * count : 1, size);
  return count ? memcpy(grown_items, items, count * size) : grown_items;
}

char *arena_vformat(arena *self, const char *format, va_list arguments) {
  va_list arguments_copy;
  va_copy(arguments_copy, arguments);
  size_t size = (size_t)vsnprintf(nullptr, 0, format, arguments_copy) + 1;
  va_end(arguments_copy);
  char *text = arena_allocate(self, size, 1);
  vsnprintf(text, size, format, arguments);
  return text;
}

char *arena_format(arena *self, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = arena_vformat(self, format, arguments);
  va_end(arguments);
  return text;
}

void arena_defer(arena *self, void (*release)(void *), void *object) {
  struct arena_cleanup *cleanup = try_allocate(self, sizeof *cleanup);
  if (!cleanup) {
    release(object);
    throw_out_of_memory();
  }
  *cleanup = (struct arena_cleanup){self->cleanups, release, object};
  self->cleanups = cleanup;
}

void arena_deinit(arena *self) {
  for (struct arena_cleanup *cleanup = self->cleanups; cleanup; cleanup = cleanup->next)
    cleanup->release(cleanup->object);
  for (struct arena_block *block = self->blocks, *next; block; block = next) {
    next = block->next;
    free(block);
  }
  *self = (arena){};
}
