// An arena allocator, whose memory is freed all at once. An allocation failure throws to the
// innermost call_protected, so callers need no null checks.
#pragma once

#include <stdarg.h>

#include "runtime/support/error.h"

typedef struct {
  struct arena_block *blocks;
  struct arena_cleanup *cleanups;
  char *next, *end;
} arena;

// Returns body(context), or false if `body` calls throw_error. `body` runs in the C locale.
bool call_protected(bool (*body)(void *context), void *context);
// Jumps to the innermost call_protected. The error must already be recorded.
[[noreturn]] void throw_error();

// Returns `count` zeroed elements of `size` bytes.
void *arena_allocate(arena *self, size_t count, size_t size);
// Returns a copy of `data`.
void *arena_copy(arena *self, const void *data, size_t bytes);
// Returns an array with the `count` elements of `items` and capacity for one more. `items` must be
// nullptr or a result of this function.
void *arena_grow(arena *self, void *items, size_t count, size_t size);
// Each formats a string like sprintf, in the arena.
char *arena_format(arena *self, const char *format, ...) PRINTF_LIKE(2);
char *arena_vformat(arena *self, const char *format, va_list arguments);
// Registers release(object), which arena_deinit calls in reverse order of registration. If
// registration fails, calls it immediately and throws.
void arena_defer(arena *self, void (*release)(void *), void *object);
// Runs the deferred calls, frees all memory and resets `self` to an empty arena.
void arena_deinit(arena *self);

#define ARENA_NEW(self, type) ((type *)arena_allocate(self, 1, sizeof(type)))
// NOLINTBEGIN(bugprone-sizeof-expression)
#define ARENA_PUSH(self, items, count, item) \
  ((items) = arena_grow(self, items, count, sizeof(*(items))), (items)[(count)++] = (item))
// NOLINTEND(bugprone-sizeof-expression)
