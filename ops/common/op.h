// Helpers shared by all ops: attributes, shape checks, node construction, layouts and costs.
#pragma once

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/kernels/common/loop_nest.h"
#include "runtime/ir/kernel.h"

// Allocate a zeroed `type`, or a copy of `value`, in the arena of the node's graph.
#define GRAPH_NEW(node, type) ARENA_NEW(graph_get_arena((node)->graph), type)
#define GRAPH_COPY(node, value) arena_copy(graph_get_arena((node)->graph), &(value), sizeof(value))
// Selects the build of a kernel family for the instruction set of the node's machine.
#define KERNELS(family, node) ISA_SELECT(family, (node)->graph->machine->isa)
#define FORMAT_SHAPE(value) (format_shape(&(value)->shape).text)
// Builds a terminated weft_attr_spec list.
#define ATTRS(...) ((const weft_attr_spec[]){__VA_ARGS__, {0}})

// ---- Attributes and shapes ----

extern const char *const data_formats[];
#define DATA_FORMAT_ATTR {"data_format", WEFT_ATTR_ENUM, .enum_names = data_formats}

// Returns an integer or boolean attribute, or the index of an enumerated one. The op must define
// the attribute `name`.
static inline int64_t get_int_attr(const weft_node *node, const char *name) {
  return weft_attr_of(node, name)->value;
}
// Returns a floating-point attribute. The op must define the attribute `name`.
static inline float get_float_attr(const weft_node *node, const char *name) {
  return (float)weft_attr_of(node, name)->real;
}
static inline int64_t count_elements(const weft_value *value) {
  return weft_shape_count(&value->shape);
}

// Returns the channel axis of a tensor of `rank` under the node's data_format: 1 or rank - 1.
int get_channel_axis(const weft_node *node, int rank);
// Gives output 0 the shape of input 0. Always returns true.
bool infer_like_input(weft_node *node);

// Each of the following checks returns false after recording an error with weft_node_fail.
bool expect_rank(const weft_node *node, const weft_value *value, int rank);
bool expect_min_rank(const weft_node *node, const weft_value *value, int rank);
bool expect_shape(const weft_node *node, const weft_value *value, const weft_shape *shape);
// Reads the constant integer scalar or vector `list` into out_shape. Checks the length of `list`
// but not its values.
bool read_dims(const weft_node *node, const weft_value *list, weft_shape *out_shape);
// Checks that `axis` is in [-rank, rank), and sets *out_axis to its non-negative equivalent.
bool check_axis(const weft_node *node, int64_t axis, int rank, int *out_axis);
// Applies check_axis to the constant `axis_value`, which must have one element.
bool read_axis(const weft_node *node, const weft_value *axis_value, int rank, int *out_axis);

// ---- Node construction ----
// New nodes belong to the graph of `origin` and are named after `origin`. Errors call throw_error.

// Adds an int64 constant that holds the dimensions of `shape`.
weft_value *add_shape_literal(const weft_node *origin, const weft_shape *shape);
// Adds a Reshape, or returns `value` if its shape is already `shape`.
weft_value *add_reshape(const weft_node *origin, weft_value *value, const weft_shape *shape);
// Adds a Slice of `value` that starts at `begin` and has the shape `size`.
weft_value *add_slice(weft_node *node, weft_value *value, const int64_t *begin,
                      const weft_shape *size);
// Adds a float32 tensor of `shape` whose elements all equal `value`.
weft_value *add_filled_tensor(const weft_node *origin, const weft_shape *shape, float value);
// Reduces `value` to `shape` by summing over the broadcast axes: the gradient of a broadcast.
weft_value *add_sum_to_shape(const weft_node *origin, weft_value *value, const weft_shape *shape);
// Returns [1, ..., size, ..., 1], with `size` at `axis`.
weft_shape create_vector_shape(int rank, int axis, int64_t size);

// ---- Layouts and costs ----

#define ROW_MAJOR ((weft_layout){})

enum { MAX_LAYOUTS = 12 };
typedef struct {
  int count;
  weft_layout layouts[MAX_LAYOUTS];
} layout_list;

// Returns the channels-last layout, then each blocked layout that the machine supports and whose
// block size divides shape->dims[axis]. Only ranks 4 and 5 have blocked layouts.
layout_list get_channel_layouts(const weft_node *node, const weft_shape *shape, int axis);
// Returns row-major, then every other layout that the producer of an input of `rank` can write.
layout_list get_producer_layouts(const weft_node *node, int rank);
// Returns whether the block size of `layout` divides the channel count of `shape`.
bool is_layout_compatible(weft_layout layout, const weft_shape *shape);

// Estimates the cycles of a memory-bound kernel that accesses each input and output once.
double estimate_memory_cycles(const weft_node *node);

// Offers the row-major candidate "scan" for an op whose variant is its weft_kernel.
void offer_scan(weft_node *node);
#define SCAN(function) .variant = &(const weft_kernel){.run = (function)}, .offer = offer_scan

// Strides in elements. For a blocked channel axis, `axes` holds the stride within a block and
// `block` holds the stride between blocks.
typedef struct {
  int64_t axes[WEFT_MAX_RANK], block;
} tensor_strides;

// Returns the strides of `shape` in `layout`. A `pixel_stride` of 0 means contiguous.
tensor_strides get_strides(const weft_shape *shape, weft_layout layout, int64_t pixel_stride);
// Returns the strides of the row-major `operand`, aligned with the last axes of a result of `rank`.
// Broadcast axes have stride 0.
tensor_strides get_broadcast_strides(const weft_shape *operand, int rank);
// Builds a loop nest over `shape` in the storage order of `layout`, for `count` operands. A blocked
// operand must have the block size of `layout`.
loop_nest create_loops_for_shape(const weft_shape *shape, weft_layout layout,
                                 const tensor_strides *operands, int count);

// Sets the contiguous output 0 to zero, and waits for the team. Every thread must call it.
static inline void clear_output(const weft_node *node, const frame *buffers,
                                thread_context thread) {
  range share = get_thread_share(thread, (int64_t)weft_get_value_bytes(node->outputs[0]));
  memset((char *)get_output_data(buffers, node, 0) + share.begin, 0, get_range_size(share));
  wait_at_barrier(thread);
}

// Returns the elements between consecutive pixels of `value`, which is `channels` if contiguous.
static inline int64_t get_pixel_stride(const weft_value *value, int64_t channels) {
  return value->pixel_stride ? value->pixel_stride : channels;
}
