// The interface of ApplyGradient, for kernels that fuse the weight update.
#pragma once

#include "ops/common/op.h"
#include "ops/kernels/optimizer/update.h"

// Input indices of ApplyGradient. UPDATE_RULE is an update_rule; up to two moments follow.
enum { UPDATE_GRADIENT, UPDATE_VARIABLE, UPDATE_RULE, UPDATE_MOMENTS };

// Applies the ApplyGradient node `update` to elements [first, first + count) of its variable and
// moments, in place. `gradient` holds only those `count` elements.
void apply_gradient(const weft_node *update, const frame *buffers, const float *gradient,
                    int64_t first, int64_t count);
