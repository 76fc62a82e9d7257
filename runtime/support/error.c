// The thread-local error record.
#include "runtime/support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static thread_local error_record thread_error;

error_record *get_thread_error() { return &thread_error; }

const char *weft_last_error() { return thread_error.message; }

void error_set(weft_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  thread_error.status = status;
  vsnprintf(thread_error.message, sizeof thread_error.message, format, arguments);
  va_end(arguments);
}

void error_prefix(const char *format, ...) {
  error_record cause = thread_error;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(thread_error.message, sizeof thread_error.message, format, arguments);
  va_end(arguments);
  strncat(thread_error.message, cause.message,
          sizeof thread_error.message - strlen(thread_error.message) - 1);
}
