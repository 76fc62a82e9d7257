// Error reporting. An internal function that fails records the error in thread-local storage and
// returns false.
#pragma once

#include "runtime/weft.h"

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

typedef struct {
  weft_status status;
  char message[1024];
} error_record;

// Returns this thread's record. A pool copies a job's error to the thread that waits for the job.
error_record *get_thread_error();

// Records `status` and a printf-style message for this thread.
void error_set(weft_status status, const char *format, ...) PRINTF_LIKE(2);
// Prepends printf-style text to this thread's recorded message.
void error_prefix(const char *format, ...) PRINTF_LIKE(1);

// These are macros so that compilers and static analysers see that the result is false.
#define fail(status, ...) (error_set(status, __VA_ARGS__), false)
#define fail_with_prefix(...) (error_prefix(__VA_ARGS__), false)
#define fail_no_memory() fail(WEFT_NO_MEMORY, "out of memory")

// Converts an internal result to an API status.
static inline weft_status get_status(bool ok) { return ok ? WEFT_OK : get_thread_error()->status; }
