// Cost terms that the direct, depthwise and fused convolutions share. Estimates are in cycles at
// CYCLES_PER_SECOND.
#pragma once

#include "runtime/support/machine.h"

// The wait for the other threads of the team, and for the tensors' first cache lines.
constexpr double TEAM_SYNC_CYCLES = 5000.0;
constexpr double CROSS_CORE_BYTES_PER_CYCLE = 8.0;  // read from another core's cache
// For each cache line that two threads write.
constexpr double FALSE_SHARING_CYCLES = 60.0;

// CYCLES_PER_SECOND over the clock of the core used for fitting.
constexpr double CLOCK_RATIO = 0.84;
// Core cycles per run and output row, to fill an indirection buffer.
constexpr double POINTER_SETUP_CYCLES = 24.0;

// Returns the cycles of a whole step. Computation and memory traffic overlap, but not perfectly.
static inline double combine_compute_and_memory_cycles(const weft_machine *machine,
                                                       double compute_cycles,
                                                       double memory_cycles) {
  double cycles = compute_cycles > memory_cycles ? compute_cycles + 0.1 * memory_cycles
                                                 : memory_cycles + 0.1 * compute_cycles;
  return cycles + (machine->threads > 1 ? TEAM_SYNC_CYCLES : 0);
}
