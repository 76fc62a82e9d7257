// Offers and runs strided copies of tensor regions.
#include "ops/movement/copy.h"

typedef struct {
  loop_nest loops;
  int input;
  size_t source_offset, destination_offset;
} copy_task;

typedef struct {
  const copy_region *regions;
  int region_count;
  bool has_gaps;
  copy_task *tasks;
  int task_count;
} copy_config;

static size_t get_byte_offset(const int64_t *begin, const tensor_strides *axis_strides,
                              weft_layout layout, const weft_value *value) {
  int64_t offset = 0;
  for (int axis = 0; axis < WEFT_MAX_RANK; axis++) {
    bool is_blocked_axis = axis_strides->block && axis == layout.channel_axis;
    offset += is_blocked_axis ? begin[axis] / layout.block * axis_strides->block
                              : begin[axis] * axis_strides->axes[axis];
  }
  return offset * weft_dtype_size(value->dtype);
}

static bool prepare_copy(weft_node *node) {
  copy_config *config = node->choice->config;
  const weft_value *output = node->outputs[0];
  weft_layout layout = node->choice->outputs[0];
  config->task_count = 0;
  for (int i = 0; i < config->region_count; i++) {
    const copy_region *region = &config->regions[i];
    const weft_value *input = node->inputs[region->input];
    if (weft_shape_count(&region->size) == 0) continue;
    tensor_strides operands[] = {get_strides(&output->shape, layout, output->pixel_stride),
                                 region->row_major_source
                                     ? *region->row_major_source
                                     : get_strides(&input->shape, layout, input->pixel_stride)};
    copy_task task = {create_loops_for_shape(&region->size, layout, operands, 2), region->input,
                      get_byte_offset(region->from, &operands[1], layout, input),
                      get_byte_offset(region->to, &operands[0], layout, output)};
    // Skip the copy if the memory pass placed the input at its destination within the output.
    if (input->alias_base != output || input->offset != task.destination_offset)
      ARENA_PUSH(graph_get_arena(node->graph), config->tasks, config->task_count, task);
  }
  return true;
}

static inline void copy_elements(char *to, const char *from, int64_t count,
                                 const int64_t *element_strides, size_t size) {
  for (int64_t i = 0; i < count; i++)
    memcpy(to + i * element_strides[0] * size, from + i * element_strides[1] * size, size);
}

static void run_copy_task(const loop_nest *loops, char *to, const char *from, size_t size,
                          thread_context thread) {
  const int64_t *element_strides = loops->axes[0].strides, *row_strides = loops->axes[1].strides;
  loop_tile tile;
  for (range remaining = loop_nest_get_thread_share(loops, thread);
       loop_nest_take_tile(loops, &remaining, INT64_MAX, &tile);) {
    for (int64_t row = 0; row < tile.rows; row++) {
      char *row_to = to + (tile.offsets[0] + row * row_strides[0]) * size;
      const char *row_from = from + (tile.offsets[1] + row * row_strides[1]) * size;
      if (element_strides[0] == 1 && element_strides[1] == 1)
        memcpy(row_to, row_from, tile.length * size);
      else if (size == sizeof(float))  // a constant size lets the compiler inline memcpy
        copy_elements(row_to, row_from, tile.length, element_strides, sizeof(float));
      else
        copy_elements(row_to, row_from, tile.length, element_strides, size);
    }
  }
}

static bool run_copy(const weft_node *node, const frame *buffers, thread_context thread) {
  const copy_config *config = node->choice->config;
  char *output = get_output_data(buffers, node, 0);
  if (config->has_gaps) clear_output(node, buffers, thread);
  for (int i = 0; i < config->task_count; i++) {
    const copy_task *task = &config->tasks[i];
    run_copy_task(&task->loops, output + task->destination_offset,
                  (const char *)get_input_data(buffers, node, task->input) + task->source_offset,
                  weft_dtype_size(node->outputs[0]->dtype), thread);
  }
  return true;
}

static bool is_block_aligned(const weft_node *node, const copy_region *region, weft_layout layout) {
  int axis = layout.channel_axis;
  if (layout.block <= 1) return true;
  return is_layout_compatible(layout, &region->size) && region->to[axis] % layout.block == 0 &&
         (region->row_major_source ||
          (is_layout_compatible(layout, &node->inputs[region->input]->shape) &&
           region->from[axis] % layout.block == 0));
}

void offer_copy(weft_node *node, const copy_region *regions, int count, layout_list layouts) {
  static const weft_kernel kernel = {.prepare = prepare_copy, .run = run_copy};
  int64_t covered = 0;
  for (int i = 0; i < count; i++) covered += weft_shape_count(&regions[i].size);
  copy_config config = {arena_copy(graph_get_arena(node->graph), regions, count * sizeof *regions),
                        count, covered < count_elements(node->outputs[0])};
  for (int k = 0; k < layouts.count; k++) {
    weft_layout layout = layouts.layouts[k];
    bool is_supported = is_layout_compatible(layout, &node->outputs[0]->shape);
    for (int i = 0; i < count; i++) is_supported &= is_block_aligned(node, &regions[i], layout);
    if (!is_supported) continue;
    layout.allows_pixel_stride = layout.block == 0 && !config.has_gaps;
    weft_candidate *candidate = weft_add_candidate(node, &kernel, "copy");
    candidate->config = GRAPH_COPY(node, config);
    candidate->cycles = estimate_memory_cycles(node);
    candidate->outputs[0] = layout;
    for (int i = 0; i < count; i++)
      if (!regions[i].row_major_source) candidate->inputs[regions[i].input] = layout;
  }
}
