// The files that hold a model's external data. Implemented in tensors.c.
#pragma once

#include "tools/import/importer.h"

// Fills in the result's `external_paths`.
void list_external_files(importer *self);
