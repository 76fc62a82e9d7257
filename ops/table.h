// The registry of ops and kernel families.
#pragma once

#include "runtime/weft_pass.h"

// All op families, terminated by nullptr. Each family is terminated by an op with a null name.
extern const weft_op *const op_families[];
// The name prefixes of the kernels that can be alternatives for one node, terminated by nullptr.
extern const char *const kernel_families[];
