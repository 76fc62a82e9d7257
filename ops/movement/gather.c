// GatherV2(params, indices, axis): selects slices of params along axis. A negative index counts
// from the end, and an index out of range is a run-time error.
#include "ops/common/op.h"

static int get_gather_axis(const weft_node *node) {
  int rank = node->inputs[0]->shape.rank;
  return (int)(weft_get_constant_int(node->inputs[2], 0) + rank) % rank;
}

static bool infer_gather(weft_node *node) {
  const weft_shape *in = &node->inputs[0]->shape, *indices = &node->inputs[1]->shape;
  weft_shape *out = &node->outputs[0]->shape;
  int axis;
  if (!read_axis(node, node->inputs[2], in->rank, &axis)) return false;
  if (in->rank - 1 + indices->rank > WEFT_MAX_RANK)
    return weft_node_fail(node, "GatherV2 output rank %d exceeds the maximum of %d",
                          in->rank - 1 + indices->rank, WEFT_MAX_RANK);
  for (int a = 0; a < in->rank; a++)
    for (int k = 0; k < (a == axis ? indices->rank : 1); k++)
      out->dims[out->rank++] = a == axis ? indices->dims[k] : in->dims[a];
  return true;
}

// Validates and normalizes the indices. Each thread writes its own copy, which avoids a barrier.
static bool read_indices(const weft_node *node, const frame *buffers, int64_t size, int64_t *out) {
  for (int64_t i = 0, count = count_elements(node->inputs[1]); i < count; i++) {
    int64_t index = load_integer(get_input_data(buffers, node, 1), node->inputs[1]->dtype, i);
    if (index < -size || index >= size)
      return weft_node_fail(node,
                            "indices[%" PRId64 "] = %" PRId64 " is out of range [%" PRId64
                            ", %" PRId64 ") for axis %d of input '%s'",
                            i, index, -size, size, get_gather_axis(node),
                            node->inputs[0]->node->name);
    out[i] = index < 0 ? index + size : index;
  }
  return true;
}

static bool run_gather(const weft_node *node, const frame *buffers, thread_context thread) {
  const weft_value *in = node->inputs[0], *out = node->outputs[0];
  int64_t size = in->shape.dims[get_gather_axis(node)],
          index_count = count_elements(node->inputs[1]);
  int64_t *indices = (int64_t *)buffers->scratch + thread.index * index_count;
  if (!read_indices(node, buffers, size, indices)) return false;
  int64_t inner = get_strides(&in->shape, node->choice->inputs[0], 0).axes[get_gather_axis(node)];
  size_t bytes = inner * weft_dtype_size(in->dtype);
  for (range remaining = get_thread_share(thread, count_elements(out) / inner);
       remaining.begin < remaining.end;) {
    int64_t row = remaining.begin / index_count, first = remaining.begin % index_count;
    int64_t end = min64(index_count, first + remaining.end - remaining.begin);
    const char *from =
        (const char *)get_input_data(buffers, node, 0) + row * get_pixel_stride(in, size) * bytes;
    char *to = (char *)get_output_data(buffers, node, 0) +
               row * get_pixel_stride(out, index_count) * bytes;
    if (bytes == sizeof(float)) {  // a constant size lets the compiler inline memcpy
#pragma GCC unroll 4
      for (int64_t i = first; i < end; i++)
        memcpy(to + i * sizeof(float), from + indices[i] * sizeof(float), sizeof(float));
    } else {
      for (int64_t i = first; i < end; i++)
        memcpy(to + i * bytes, from + indices[i] * bytes, bytes);
    }
    remaining.begin += end - first;
  }
  return true;
}

static void offer_gather(weft_node *node) {
  static const weft_kernel kernel = {.run = run_gather};
  const weft_shape *shape = &node->inputs[0]->shape;
  bool preserves_rank = node->inputs[1]->shape.rank == 1;
  layout_list list = get_producer_layouts(node, preserves_rank ? shape->rank : -1);
  for (int k = 0; k < list.count; k++) {
    weft_layout layout = list.layouts[k];
    if (layout.block > 1) continue;
    bool is_innermost = weft_get_inner_axis(layout, shape) == get_gather_axis(node);
    layout.allows_pixel_stride = preserves_rank && is_innermost;
    weft_candidate *candidate = weft_add_candidate(node, &kernel, "gather");
    candidate->inputs[0] = candidate->outputs[0] = layout;
    candidate->cycles = estimate_memory_cycles(node) * (is_innermost ? 2 : 1);
    candidate->scratch_bytes =
        node->graph->machine->threads * count_elements(node->inputs[1]) * sizeof(int64_t);
  }
}

const weft_op gather_ops[] = {
    {"GatherV2", "tik", .infer = infer_gather, .offer = offer_gather, .axis = get_gather_axis},
    {0},
};
