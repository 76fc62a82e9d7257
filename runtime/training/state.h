// State variables and assignments, with which passes and ops build a training step.
#pragma once

#include "runtime/training/config.h"

// Adds a zero-initialized variable that persists across steps, such as an optimizer's moment, to
// the graph of `origin`, and returns its value. Throws an error at `origin` if `name` is in use.
weft_value *add_state_variable(const weft_node *origin, const char *name, weft_dtype dtype,
                               const weft_shape *shape);

// Makes `next` the value of `variable` after a training step, in place of a gradient update. Does
// nothing in other modes, or if `variable` is not the output of a variable node.
void assign_variable(weft_value *variable, weft_value *next);
