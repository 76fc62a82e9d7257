// Chooses the tiles and the blocking of the Winograd filter gradient.
#pragma once

#include "ops/kernels/conv/backward_weights/reduction.h"
#include "ops/kernels/conv/winograd/layout.h"

// Returns the problem by which the forward input transform processes a strip of `inputs` channels.
static inline conv_problem get_strip_problem(const conv_problem *p, int64_t inputs) {
  return (conv_problem){p->batch, 1, inputs, LANES, p->window, .planar_input = p->planar_input};
}

// Writes the config and the reduction plan with the lowest cost, and returns the estimated cycles,
// or INFINITY if no axis can be transformed. The caller must set `thread_scratch_bytes`.
#define choose_gradient_tiles ISA_NAME(choose_gradient_tiles)
double choose_gradient_tiles(const conv_problem *problem, const weft_machine *machine,
                             winograd_config *out_config, reduction_plan *out_reduction);
