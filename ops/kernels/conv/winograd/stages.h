// The planning functions and the stages of the Winograd convolution. A block is a range of tiles,
// numbered across the whole batch.
#pragma once

#include "ops/kernels/conv/winograd/fallback.h"
#include "ops/kernels/conv/winograd/prefetch.h"

// Writes the plans with the lowest cost, at most MAX_CONV_PLANS, to `out_plans` in ascending order
// of cost. Returns their count, which is 0 if `problem` is unsupported.
int ISA_NAME(winograd_propose)(const conv_problem *problem, const weft_machine *machine,
                               conv_plan *out_plans);
// Returns the plan for `config`, with every member but `cycles` set.
conv_plan ISA_NAME(winograd_create_plan)(const conv_problem *problem, int threads,
                                         const winograd_config *config);
// Returns the rounding error of `axis` with m = `tile`, relative to a direct sum's, or INFINITY if
// that tile size is unsupported.
double ISA_NAME(winograd_get_error_growth)(const conv_problem *problem, int axis, int64_t tile);
// Sets the run lengths and `input_channel_block` of `config`.
void ISA_NAME(winograd_choose_run_lengths)(const winograd_layout *layout,
                                           const weft_machine *machine, winograd_config *config);

// Returns the estimated cycles of one run, increased by a penalty for the packed filter's size.
double ISA_NAME(winograd_estimate_cycles)(const winograd_layout *layout,
                                          const weft_machine *machine);
// Returns a lower bound on the cycles of every config with the tile sizes of `layout`.
double ISA_NAME(winograd_estimate_min_cycles)(const winograd_layout *layout,
                                              const weft_machine *machine);

// Returns the scratch size of one thread, including the guard's and the fallback's buffers.
size_t ISA_NAME(winograd_count_scratch_bytes)(const winograd_layout *layout);

// Writes `plan->packed_bytes` bytes to `packed`: G g along the pre-transformed axes, and the
// sections of packed_filter_offsets. Every thread of the team must call this function.
void ISA_NAME(winograd_pack_filter)(const conv_plan *plan, const conv_filter *filter, float *packed,
                                    thread_context self);

// Writes B^T d for each tile d of `block` to `context->transformed_input`.
void ISA_NAME(winograd_transform_input)(const winograd_context *context, range block);
// At each point, multiplies the transformed input [tiles, K] by `panel` of the transformed filter
// [K, N] into `context->transformed_output`. Meanwhile prefetches the ranges in `queue` and the
// start of `next_panel`.
void ISA_NAME(winograd_run_batched_gemm)(const winograd_context *context, int64_t tiles,
                                         int64_t panel, int64_t next_panel,
                                         winograd_prefetch_queue *queue);
// Applies A^T and the epilogue to `context->transformed_output`, and writes the outputs of `block`
// for `panels`. Tiles that the guard rejects are computed by direct convolution in `fallback`.
// `panels` may have more than one panel only if all tiles are rejected.
void ISA_NAME(winograd_transform_output)(const winograd_context *context, fallback_state *fallback,
                                         range block, range panels);
