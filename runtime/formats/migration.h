// Migrates plans that earlier releases stored to the current format.
#pragma once

#include "runtime/formats/yaml_document.h"

// Returns `root`, or a migrated copy in `memory` that shares unchanged items with `root`. Malformed
// items are left for graph_read to report. Call under `call_protected`.
const yaml *migrate_document(arena *memory, const yaml *root);
