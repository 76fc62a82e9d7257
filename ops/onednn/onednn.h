// A wrapper for oneDNN. The graph's arena owns every object that these functions create. A failure
// to create a required object calls throw_error, as running out of memory does.
#pragma once

#include <oneapi/dnnl/dnnl.h>

#include "ops/common/op.h"

// Returns the process-wide CPU engine, creating it on first use.
dnnl_engine_t onednn_get_engine(const weft_node *node);
// Records an error for `node` and calls throw_error unless `status` is dnnl_success.
void onednn_check(const weft_node *node, dnnl_status_t status);

// Creates a float32 memory descriptor with the axes in the order of `shape`.
const_dnnl_memory_desc_t onednn_create_tensor_desc(const weft_node *node, const weft_shape *shape,
                                                   weft_layout layout);
// Creates a float32 memory descriptor with the axes in the order batch, channels, spatial, as
// oneDNN's convolutions require. `shape` has rank 4 or 5.
const_dnnl_memory_desc_t onednn_create_image_desc(const weft_node *node, const weft_shape *shape,
                                                  weft_layout layout);
// Creates a float32 memory descriptor. If `element_strides` is nullptr, oneDNN selects the layout.
const_dnnl_memory_desc_t onednn_create_strided_desc(const weft_node *node, const weft_shape *shape,
                                                    const int64_t *element_strides);
// Creates primitive attributes with strict float32 math and a caller-provided scratchpad.
dnnl_primitive_attr_t onednn_create_attributes(const weft_node *node);

enum { ONEDNN_MAX_ARGUMENTS = 5 };

// A primitive with its stream and arguments. The last argument is the scratchpad.
typedef struct {
  dnnl_primitive_desc_t primitive_desc;
  dnnl_primitive_t primitive;
  dnnl_stream_t stream;
  dnnl_exec_arg_t arguments[ONEDNN_MAX_ARGUMENTS];
  int argument_count;
} onednn_call;

// Takes ownership of `primitive_desc`, and sets the name, is_reference and scratch_bytes of
// `candidate` from it.
onednn_call *onednn_create_call(const weft_node *node, dnnl_primitive_desc_t primitive_desc,
                                weft_candidate *candidate);
// Creates the primitive, stream and memory objects of `call`, once. `argument_ids` lists DNNL_ARG_
// values and is terminated by 0.
void onednn_prepare(const weft_node *node, onednn_call *call, const int *argument_ids);
// Executes `call`. `data` holds one pointer per argument id, in the order given to onednn_prepare.
// Returns false after recording an error.
bool onednn_run(const weft_node *node, const onednn_call *call, void *const *data, void *scratch);

// The config of `reorder_kernel`, which copies input 0 to output 0.
typedef struct {
  const_dnnl_memory_desc_t from, to;
  onednn_call *call;
} reorder_config;

extern const weft_kernel reorder_kernel;
// Returns a packed layout whose kernel reorders a filter from `plain` to `chosen`, the weights
// descriptor that a primitive selected.
weft_layout onednn_create_packed_layout(const weft_node *node, const_dnnl_memory_desc_t plain,
                                        const_dnnl_memory_desc_t chosen);
