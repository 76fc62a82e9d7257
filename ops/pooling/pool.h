// The window of a pooling node, for kernels that fuse the pooling.
#pragma once

#include "ops/common/window.h"

// Sets *out_window to the node's spatial window. Returns false if the node pools across channels.
bool get_pool_window(const weft_node *node, window *out_window);
