// The hardware description for kernels and cost models. It is plain data, so tests can mock it.
#pragma once

#include <stdint.h>

#include "runtime/support/cpu_features.h"

typedef struct weft_machine {
  cpu_features isa;                      // the features that kernels may use
  int threads;                           // size of the team that runs the plan
  int64_t l1_bytes, l2_bytes, l3_bytes;  // data caches; L1 and L2 are per core
} weft_machine;

// Costs are in core cycles of elapsed time. These rates are typical of recent server cores; plans
// depend only on their ratios.
constexpr double CYCLES_PER_SECOND = 3.5e9;
constexpr double VECTOR_FMAS_PER_CYCLE = 2.0;
constexpr double L2_BYTES_PER_CYCLE = 32.0;     // per core
constexpr double L3_BYTES_PER_CYCLE = 16.0;     // per core
constexpr double MEMORY_BYTES_PER_CYCLE = 7.0;  // per core

// Returns the number of floats in one vector register.
static inline int machine_get_lane_count(const weft_machine *machine) {
  return get_isa_lane_count(machine->isa);
}

// Returns the cycles that the team takes to transfer `bytes` of a working set of working_set_bytes.
static inline double machine_estimate_transfer_cycles(const weft_machine *machine, double bytes,
                                                      double working_set_bytes) {
  double bytes_per_cycle =
      working_set_bytes <= (double)machine->l2_bytes * machine->threads ? L2_BYTES_PER_CYCLE
      : working_set_bytes <= (double)machine->l3_bytes / 2              ? L3_BYTES_PER_CYCLE
                                                                        : MEMORY_BYTES_PER_CYCLE;
  return bytes / (bytes_per_cycle * machine->threads);
}
