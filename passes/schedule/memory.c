// Assigns an arena offset to every value and scratch buffer. The inputs of a concatenation are
// produced directly in its output, and views and in-place results alias their inputs. The other
// buffers are allocated largest first, each in the best-fitting gap that is free for its lifetime.
//
//   a = Conv2D(x)                     a   at 0
//   b = Relu(a)                 ->    b   in a
//   c = Conv2D(b)                     c   at 4096
//   d = Conv2D(c)                     d   at 0
#include <stdlib.h>

#include "passes/passes.h"
#include "passes/schedule/occupancy.h"
#include "runtime/support/machine.h"
#include "runtime/support/pages.h"

// ---- Aliases ----

static bool allows_stride_on_axis(const weft_value *value, weft_layout layout, int axis) {
  return layout.allows_pixel_stride && weft_get_inner_axis(layout, &value->shape) == axis;
}

static bool can_be_strided(const weft_value *value, int axis) {
  if (value->fetches ||
      !allows_stride_on_axis(value, value->node->choice->outputs[value->index], axis))
    return false;
  for (int r = 0; r < value->consumer_count; r++) {
    const weft_node *consumer = value->consumers[r];
    for (int i = 0; i < consumer->input_count; i++)
      if (consumer->inputs[i] == value &&
          !allows_stride_on_axis(value, consumer->choice->inputs[i], axis))
        return false;
  }
  return true;
}

// Handles concatenation along the innermost axis, which in practice is the channel axis.
static void alias_concat_inputs(const weft_node *concat) {
  weft_value *output = concat->outputs[0];
  int axis = concat->op->axis(concat);
  if (!allows_stride_on_axis(output, concat->choice->outputs[0], axis)) return;
  int64_t axis_offset = 0;
  for (int i = 0; i < concat->input_count - 1;
       axis_offset += concat->inputs[i++]->shape.dims[axis]) {
    weft_value *input = concat->inputs[i];
    if (input->alias_base || !weft_is_in_arena(input) || input->node->pool != concat->pool ||
        !can_be_strided(input, axis))
      continue;
    input->alias_base = output;
    input->offset = axis_offset * weft_dtype_size(output->dtype);
    input->pixel_stride = output->pixel_stride ? output->pixel_stride : output->shape.dims[axis];
  }
}

// Returns whether the step that ends with `last` reads `root` only through in-place inputs.
static bool can_overwrite(const weft_node *last, const weft_value *root) {
  for (const weft_node *node = last;; node = node->inputs[0]->node) {
    for (int i = 0; i < node->input_count; i++) {
      const weft_value *input = node->inputs[i];
      bool is_inplace = node == last && i < 32 && node->choice->inplace_input_mask >> i & 1 &&
                        weft_get_value_bytes(input) == weft_get_value_bytes(root);
      if (weft_get_alias_root(input, nullptr) == root && !is_inplace) return false;
    }
    if (!node->inputs[0]->layout.streamed) return true;
  }
}

static void alias_inplace_output(const weft_node *node, weft_lifetime *lifetimes) {
  weft_value *output = node->outputs[0];
  // A concatenation's output is live before its step if its inputs alias it.
  if (output->alias_base || !node->choice->inplace_input_mask ||
      lifetimes[output->id].first < node->step)
    return;
  for (int i = 0; i < node->input_count; i++) {
    weft_value *root = weft_get_alias_root(node->inputs[i], nullptr);
    if (!weft_is_in_arena(root) || lifetimes[root->id].last != node->step ||
        weft_get_value_bytes(root) != weft_get_value_bytes(output) || !can_overwrite(node, root))
      continue;
    output->alias_base = root;
    lifetimes[root->id].last = lifetimes[output->id].last;
    return;
  }
}

// ---- Offsets ----

typedef struct {
  size_t bytes, *offset;
  weft_lifetime lifetime;
  int original_index;
} buffer_request;

static int compare_size_descending(const void *a, const void *b) {
  const buffer_request *x = a, *y = b;
  return x->bytes != y->bytes ? (x->bytes < y->bytes ? 1 : -1)
                              : x->original_index - y->original_index;
}

// Scratch that is much larger than the L2 cache gains nothing from a fixed offset.
static bool has_fixed_scratch(const weft_node *node) {
  const weft_machine *machine = node->graph->machine;
  return node->choice->scratch_is_private &&
         (int64_t)node->choice->scratch_bytes <= 4 * machine->l2_bytes * machine->threads;
}

// Private scratch has the same size and offset in every step, so each thread always uses the same
// slice, and no cache line moves between cores.
static void allocate_private_scratch(weft_graph *graph) {
  size_t bytes = 0;
  for (int i = 0; i < graph->node_count; i++) {
    const weft_candidate *choice = graph->nodes[i]->choice;
    if (has_fixed_scratch(graph->nodes[i]) && choice->scratch_bytes > bytes)
      bytes = choice->scratch_bytes;
  }
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (!has_fixed_scratch(node)) continue;
    node->choice->scratch_bytes = bytes;
    node->scratch_offset = graph->arena_bytes;
  }
  graph->arena_bytes += align_tensor_bytes(bytes);
}

static void assign_offsets(weft_graph *graph, const weft_lifetime *lifetimes) {
  buffer_request *requests =
      weft_allocate(graph, graph->value_count + graph->node_count, sizeof *requests);
  int count = 0;
  for (int i = 0; i < graph->node_count; i++) {
    weft_node *node = graph->nodes[i];
    if (node->step >= 0 && node->choice->scratch_bytes && !has_fixed_scratch(node)) {
      requests[count] = (buffer_request){align_tensor_bytes(node->choice->scratch_bytes),
                                         &node->scratch_offset,
                                         {node->step, node->step},
                                         count};
      count++;
    }
    for (int k = 0; k < node->output_count; k++) {
      weft_value *value = node->outputs[k];
      if (value->alias_base || !weft_is_in_arena(value)) continue;
      requests[count] = (buffer_request){align_tensor_bytes(weft_get_value_bytes(value)),
                                         &value->offset, lifetimes[value->id], count};
      count++;
    }
  }
  qsort(requests, count, sizeof *requests, compare_size_descending);
  occupancy *allocated = occupancy_create(graph, graph->step_count + 1);
  for (int i = 0; i < count; i++) {
    buffer_request request = requests[i];
    *request.offset = occupancy_allocate(allocated, request.lifetime, request.bytes);
    if (*request.offset + request.bytes > graph->arena_bytes)
      graph->arena_bytes = *request.offset + request.bytes;
  }
}

static bool run_memory_pass(weft_graph *graph) {
  // Outer concatenations first, so that inner ones inherit their pixel_stride.
  for (int i = graph->node_count - 1; i >= 0; i--) {
    weft_node *node = graph->nodes[i];
    if (node->step < 0) continue;
    if (node->choice->is_view) node->outputs[0]->alias_base = node->inputs[0];
    if (node->op->role == WEFT_ROLE_CONCAT) alias_concat_inputs(node);
  }
  weft_lifetime *lifetimes = weft_compute_lifetimes(graph);
  for (int i = 0; i < graph->node_count; i++)
    if (graph->nodes[i]->step >= 0) alias_inplace_output(graph->nodes[i], lifetimes);
  assign_offsets(graph, lifetimes);
  allocate_private_scratch(graph);
  return true;
}

const weft_pass memory_pass = {"memory", WEFT_STAGE_SCHEDULED, WEFT_STAGE_PLACED, run_memory_pass,
                               "assigns every tensor an offset in one arena"};
