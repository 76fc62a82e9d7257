// Declarations that the fuzz targets share.
#pragma once

#include "runtime/weft.h"

// libFuzzer's entry point.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Loads and plans the graph in `options`. Aborts on WEFT_INTERNAL, and ignores other errors.
void load_and_plan(weft_model_options options);
