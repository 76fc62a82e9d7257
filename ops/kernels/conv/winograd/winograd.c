// The entry point of the Winograd convolution, Y = A^T [(G g) * (B^T d)], where * is elementwise
// and summed over the input channels. See docs/internals/winograd.md. Threads share only the
// operands.
#include "ops/kernels/conv/winograd/guard.h"
#include "ops/kernels/conv/winograd/stages.h"

// After a rejected block, this many blocks go straight to the fallback, because the guard would
// probably reject them too.
enum { SKIPPED_BLOCKS = 3 };

size_t ISA_NAME(winograd_count_scratch_bytes)(const winograd_layout *layout) {
  scratch_cursor scratch = {.used = ISA_NAME(winograd_get_scratch_offsets)(layout).total *
                                    sizeof(float)};
  allocate_guard(layout, &scratch);
  allocate_fallback(layout, &scratch);
  return scratch.used;
}

// Sets `out_scratch` to this thread's scratch, with the context's buffers already allocated.
static winograd_context create_context(const conv_plan *plan, const conv_operands *operands,
                                       thread_context self, scratch_cursor *out_scratch) {
  winograd_context context = {get_plan_layout(plan), operands, .measure_patch = check_windows};
  winograd_scratch_offsets offsets = ISA_NAME(winograd_get_scratch_offsets)(&context.layout);
  size_t cache_lines = plan->scratch_bytes / CACHE_LINE_BYTES / self.count;
  float *scratch = (float *)operands->scratch + self.index * cache_lines * CACHE_LINE_FLOATS;
  context.transformed_input = scratch + offsets.transformed_input;
  context.transformed_output = scratch + offsets.transformed_output;
  for (int i = 0; i < COUNT_OF(context.pass_buffers); i++)
    context.pass_buffers[i] = scratch + offsets.pass_buffers[i];
  *out_scratch = (scratch_cursor){(char *)scratch, offsets.total * sizeof(float)};
  return context;
}

static range get_block(range tiles, int64_t index, int64_t block_count) {
  range part = split_range(get_range_size(tiles), min64(index, block_count), block_count);
  return (range){tiles.begin + part.begin, min64(tiles.begin + part.end, tiles.end)};
}

// Implements conv_algorithm's `run`. Each thread takes blocks of tiles through the input transform,
// and then through the GEMM and the output transform for each of its panels.
static void run_winograd(const conv_plan *plan, const conv_operands *operands,
                         thread_context self) {
  scratch_cursor scratch;
  winograd_context context = create_context(plan, operands, self, &scratch);
  tile_guard guard = allocate_guard(&context.layout, &scratch);
  fallback_state fallback = allocate_fallback(&context.layout, &scratch);
  context.guard = &guard;
  const winograd_config *config = &context.layout.config;
  int64_t tile_threads = self.count / config->panel_threads,
          panel_thread = self.index % config->panel_threads;
  range tiles = split_range(context.layout.tiles, self.index / config->panel_threads, tile_threads);
  range panels = split_range(config->panel_count, panel_thread, config->panel_threads);
  int64_t block_count = divide_round_up(get_range_size(tiles), config->block_size);
  range channels = {get_panel_channels(&context.layout, panels.begin).begin,
                    get_panel_channels(&context.layout, panels.end - 1).end};
  // With one thread and one block, the tensors are small and already in this core's cache.
  bool should_prefetch = self.count > 1 || block_count > 1;
  winograd_prefetch_queue queue;
  for (int64_t i = 0, next_attempt = 0; i < block_count; i++) {
    range block = get_block(tiles, i, block_count);
    int64_t panel = panels.begin;
    if (i < next_attempt)
      memset(guard.is_rejected, true, get_range_size(block));
    else
      ISA_NAME(winograd_transform_input)(&context, block);
    for (; panel < panels.end && !reject_failing_block(&guard, get_range_size(block)); panel++) {
      int64_t next_panel = panel + 1 < panels.end ? panel + 1 : panels.begin;
      clear_prefetch_queue(&queue);
      // Queue the outputs of all panels at once: whole rows are cheaper to prefetch than a slice of
      // each pixel.
      if (should_prefetch && panel == panels.begin)
        ISA_NAME(winograd_queue_output_prefetch)(&queue, &context, block, channels);
      // The GEMM prefetches for writing, which would evict the input from other threads that share
      // the tiles.
      if (panel + 1 == panels.end && config->panel_threads == 1)
        ISA_NAME(winograd_queue_input_prefetch)(&queue, &context,
                                                get_block(tiles, i + 1, block_count));
      ISA_NAME(winograd_run_batched_gemm)(&context, get_range_size(block), panel, next_panel,
                                          &queue);
      ISA_NAME(winograd_transform_output)(&context, &fallback, block, (range){panel, panel + 1});
    }
    if (!reject_failing_block(&guard, get_range_size(block))) continue;
    if (panel < panels.end)
      ISA_NAME(winograd_transform_output)(&context, &fallback, block, (range){panel, panels.end});
    if (i >= next_attempt) next_attempt = i + 1 + SKIPPED_BLOCKS;
  }
}

const conv_algorithm ISA_NAME(conv_winograd) = {"winograd", ISA_NAME(winograd_propose),
                                                ISA_NAME(winograd_pack_filter), run_winograd};
