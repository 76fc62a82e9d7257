// Filter packing. A packed filter is the GEMM's right operand: for each group, a matrix with one
// column per output channel and one row per weight of that channel, divided into panels of columns.
// Each panel is contiguous and zero-padded to whole vectors.
#pragma once

#include "ops/kernels/common/conv.h"
#include "ops/kernels/common/simd.h"

typedef struct {
  int64_t groups, group_outputs, group_inputs, taps;  // the channel counts are per group
  int64_t panel_width;  // in floats; a group's last panel may be narrower
  bool taps_inner;      // rows are ordered [input][tap] instead of [tap][input]
} filter_layout;

// Returns the GEMM's k.
static inline int64_t count_filter_rows(const filter_layout *layout) {
  return layout->group_inputs * layout->taps;
}

// Returns the offset in floats of the panel of `group` that starts at `column`.
static inline int64_t get_panel_offset(const filter_layout *layout, int64_t group, int64_t column) {
  return (group * round_up(layout->group_outputs, LANES) + column) * count_filter_rows(layout);
}

// Returns the padded width in floats of the panel that starts at `column`.
static inline int64_t get_panel_width(const filter_layout *layout, int64_t column) {
  return min64(layout->panel_width, round_up(layout->group_outputs, LANES) - column);
}

// The size includes one vector after the panels, which flags non-finite weights.
static inline size_t get_packed_filter_bytes(const filter_layout *layout) {
  return (get_panel_offset(layout, layout->groups, 0) + LANES) * sizeof(float);
}

// Returns whether all weights are finite. Zero skipping requires this, as 0 * infinity is NaN.
static inline bool is_packed_filter_finite(const filter_layout *layout, const float *packed) {
  return packed[get_panel_offset(layout, layout->groups, 0)] == 0;
}

// Packs `filter` into `packed`, which holds get_packed_filter_bytes(layout) bytes. Every thread of
// the team must call this function, because it waits at a barrier.
#define pack_filter ISA_NAME(pack_filter)
void pack_filter(const filter_layout *layout, const conv_filter *filter, float *packed,
                 thread_context self);

// Estimates the cycles to pack the filter of `plan` once.
static inline double estimate_packing_cycles(const conv_plan *plan, const weft_machine *machine) {
  double moved_bytes = 2 * (double)plan->packed_bytes;
  return 1.5 * machine_estimate_transfer_cycles(machine, moved_bytes, moved_bytes);
}

// Returns a plan with the members that `layout` determines: `packing`, `packed_bytes`, and in
// `cycles` the cost of packing if `problem->packs_every_run` is set.
#define create_conv_plan ISA_NAME(create_conv_plan)
conv_plan create_conv_plan(const conv_problem *problem, const weft_machine *machine,
                           const filter_layout *layout);
