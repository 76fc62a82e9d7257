// Linux grants memory beyond a container's limit, and kills the process when it touches the pages.
// These checks return WEFT_NO_MEMORY first, with both sizes and `purpose` in the message.
#pragma once

#include <stddef.h>

// Checks `bytes` alone, for memory that may be resident already.
bool memory_limit_check_total(size_t bytes, const char *purpose);
// Checks `bytes` in addition to the process's resident anonymous memory.
bool memory_limit_check_growth(size_t bytes, const char *purpose);
