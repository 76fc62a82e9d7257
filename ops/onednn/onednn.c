// Creates oneDNN descriptors and primitives, executes them, and implements the reorder kernel.
#include "ops/onednn/onednn.h"

#include <oneapi/dnnl/dnnl_debug.h>
#include <pthread.h>

static bool check_status(const weft_node *node, dnnl_status_t status) {
  if (status == dnnl_success) return true;
  weft_node_fail(node, "oneDNN failed: %s", dnnl_status2str(status));
  get_thread_error()->status = status == dnnl_out_of_memory ? WEFT_NO_MEMORY : WEFT_INTERNAL;
  return false;
}

void onednn_check(const weft_node *node, dnnl_status_t status) {
  if (!check_status(node, status)) throw_error();
}

static dnnl_engine_t engine;
static dnnl_status_t engine_status;

static void create_engine() { engine_status = dnnl_engine_create(&engine, dnnl_cpu, 0); }

dnnl_engine_t onednn_get_engine(const weft_node *node) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_engine);
  onednn_check(node, engine_status);
  return engine;
}

static void destroy_memory_desc(void *layout) { dnnl_memory_desc_destroy(layout); }
static void destroy_attributes(void *attributes) { dnnl_primitive_attr_destroy(attributes); }

static void destroy_call(void *object) {
  onednn_call *call = object;
  for (int i = 0; i < call->argument_count; i++) dnnl_memory_destroy(call->arguments[i].memory);
  if (call->stream) dnnl_stream_destroy(call->stream);
  dnnl_primitive_destroy(call->primitive);
}

static const_dnnl_memory_desc_t register_memory_desc(const weft_node *node, dnnl_status_t status,
                                                     const dnnl_memory_desc_t *layout) {
  onednn_check(node, status);
  arena_defer(graph_get_arena(node->graph), destroy_memory_desc, *layout);
  return *layout;
}

// dnnl_dims_t has more elements than weft_shape.dims, so values are copied and zero-padded.
typedef struct {
  dnnl_dims_t values;
} padded_dims;

static padded_dims pad_dims(const int64_t *values, int count) {
  padded_dims list = {{0}};
  memcpy(list.values, values, count * sizeof *values);
  return list;
}

static const_dnnl_memory_desc_t create_tagged_desc(const weft_node *node, const weft_shape *shape,
                                                   dnnl_format_tag_t tag) {
  dnnl_memory_desc_t desc;
  return register_memory_desc(
      node,
      dnnl_memory_desc_create_with_tag(&desc, shape->rank,
                                       pad_dims(shape->dims, shape->rank).values, dnnl_f32, tag),
      &desc);
}

const_dnnl_memory_desc_t onednn_create_strided_desc(const weft_node *node, const weft_shape *shape,
                                                    const int64_t *element_strides) {
  if (!element_strides) return create_tagged_desc(node, shape, dnnl_format_tag_any);
  dnnl_memory_desc_t desc;
  return register_memory_desc(node,
                              dnnl_memory_desc_create_with_strides(
                                  &desc, shape->rank, pad_dims(shape->dims, shape->rank).values,
                                  dnnl_f32, pad_dims(element_strides, shape->rank).values),
                              &desc);
}

const_dnnl_memory_desc_t onednn_create_image_desc(const weft_node *node, const weft_shape *shape,
                                                  weft_layout layout) {
  static const dnnl_format_tag_t tags[2][4] = {
      {dnnl_nhwc, dnnl_nchw, dnnl_nChw8c, dnnl_nChw16c},
      {dnnl_ndhwc, dnnl_ncdhw, dnnl_nCdhw8c, dnnl_nCdhw16c}};
  weft_shape image = {2, {shape->dims[0], shape->dims[layout.channel_axis]}};
  for (int axis = 1; axis < shape->rank; axis++)
    if (axis != layout.channel_axis) image.dims[image.rank++] = shape->dims[axis];
  return create_tagged_desc(
      node, &image, tags[shape->rank > 4][layout.block < 8 ? layout.block : 1 + layout.block / 8]);
}

const_dnnl_memory_desc_t onednn_create_tensor_desc(const weft_node *node, const weft_shape *shape,
                                                   weft_layout layout) {
  if (layout.block <= 1) {
    tensor_strides element_strides = get_strides(shape, layout, 0);
    return onednn_create_strided_desc(node, shape, element_strides.axes);
  }
  int permutation[DNNL_MAX_NDIMS] = {0, layout.channel_axis};
  for (int axis = 2; axis < shape->rank; axis++)
    permutation[axis] = axis - (layout.channel_axis != 1);
  const_dnnl_memory_desc_t image = onednn_create_image_desc(node, shape, layout);
  dnnl_memory_desc_t desc;
  return register_memory_desc(node, dnnl_memory_desc_permute_axes(&desc, image, permutation),
                              &desc);
}

dnnl_primitive_attr_t onednn_create_attributes(const weft_node *node) {
  dnnl_primitive_attr_t attributes;
  onednn_check(node, dnnl_primitive_attr_create(&attributes));
  arena_defer(graph_get_arena(node->graph), destroy_attributes, attributes);
  onednn_check(node,
               dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user));
  onednn_check(node, dnnl_primitive_attr_set_fpmath_mode(attributes, dnnl_fpmath_mode_strict));
  return attributes;
}

static const_dnnl_memory_desc_t get_argument_desc(const onednn_call *call, int argument_id) {
  return dnnl_primitive_desc_query_md(call->primitive_desc, dnnl_query_exec_arg_md, argument_id);
}

static void destroy_primitive_desc(void *primitive_desc) {
  dnnl_primitive_desc_destroy(primitive_desc);
}

onednn_call *onednn_create_call(const weft_node *node, dnnl_primitive_desc_t primitive_desc,
                                weft_candidate *candidate) {
  arena_defer(graph_get_arena(node->graph), destroy_primitive_desc, primitive_desc);
  onednn_call *call = GRAPH_NEW(node, onednn_call);
  call->primitive_desc = primitive_desc;
  arena_defer(graph_get_arena(node->graph), destroy_call, call);
  const char *implementation = "";
  dnnl_primitive_desc_query(primitive_desc, dnnl_query_impl_info_str, 0, (void *)&implementation);
  candidate->name = weft_format(node->graph, "onednn:%s", implementation);
  candidate->is_reference = strstr(implementation, "ref");
  candidate->scratch_bytes =
      dnnl_memory_desc_get_size(get_argument_desc(call, DNNL_ARG_SCRATCHPAD));
  return call;
}

static void add_argument(const weft_node *node, onednn_call *call, int argument_id) {
  dnnl_exec_arg_t *argument = &call->arguments[call->argument_count];
  argument->arg = argument_id;
  onednn_check(node, dnnl_memory_create(&argument->memory, get_argument_desc(call, argument_id),
                                        onednn_get_engine(node), DNNL_MEMORY_NONE));
  call->argument_count++;
}

void onednn_prepare(const weft_node *node, onednn_call *call, const int *argument_ids) {
  if (call->primitive) return;
  onednn_check(node, dnnl_primitive_create(&call->primitive, call->primitive_desc));
  onednn_check(node,
               dnnl_stream_create(&call->stream, onednn_get_engine(node), dnnl_stream_in_order));
  for (; *argument_ids; argument_ids++) add_argument(node, call, *argument_ids);
  add_argument(node, call, DNNL_ARG_SCRATCHPAD);
}

bool onednn_run(const weft_node *node, const onednn_call *call, void *const *data, void *scratch) {
  int count = call->argument_count;
  for (int i = 0; i < count; i++)
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): `data` has one entry per argument id
    dnnl_memory_set_data_handle(call->arguments[i].memory, i == count - 1 ? scratch : data[i]);
  return check_status(
      node, dnnl_primitive_execute(call->primitive, call->stream, count, call->arguments));
}

static bool confirm_reorder(weft_node *node, weft_candidate *candidate) {
  reorder_config *config = candidate->config =
      GRAPH_COPY(node, *(reorder_config *)candidate->config);
  dnnl_engine_t cpu = onednn_get_engine(node);
  dnnl_primitive_desc_t primitive_desc;
  onednn_check(
      node, dnnl_reorder_primitive_desc_create(&primitive_desc, config->from, cpu, config->to, cpu,
                                               onednn_create_attributes(node)));
  config->call = onednn_create_call(node, primitive_desc, candidate);
  return true;
}

static bool prepare_reorder(weft_node *node) {
  const reorder_config *config = node->choice->config;
  onednn_prepare(node, config->call, (const int[]){DNNL_ARG_FROM, DNNL_ARG_TO, 0});
  return true;
}

static bool run_reorder(const weft_node *node, const frame *buffers, thread_context) {
  const reorder_config *config = node->choice->config;
  void *data[] = {get_input_data(buffers, node, 0), get_output_data(buffers, node, 0)};
  return onednn_run(node, config->call, data, buffers->scratch);
}

const weft_kernel reorder_kernel = {confirm_reorder, prepare_reorder, run_reorder,
                                    .creates_own_team = true};

static uint64_t hash_memory_desc(uint64_t hash, const_dnnl_memory_desc_t layout) {
  static const dnnl_query_t lists[] = {dnnl_query_dims, dnnl_query_strides, dnnl_query_inner_blks,
                                       dnnl_query_inner_idxs};
  for (int i = 0; i < COUNT_OF(lists); i++) {
    int count = 0;
    const dnnl_dims_t *list = nullptr;
    dnnl_memory_desc_query(layout, i < 2 ? dnnl_query_ndims_s32 : dnnl_query_inner_nblks_s32,
                           &count);
    dnnl_memory_desc_query(layout, lists[i], (void *)&list);
    if (list) hash = hash_bytes(hash, *list, count * sizeof(dnnl_dim_t));
  }
  return hash;
}

weft_layout onednn_create_packed_layout(const weft_node *node, const_dnnl_memory_desc_t plain,
                                        const_dnnl_memory_desc_t chosen) {
  reorder_config config = {plain, chosen};
  uint64_t hash = hash_memory_desc(hash_memory_desc(INITIAL_HASH, plain), chosen);
  weft_packing packing = {weft_format(node->graph, "onednn %" PRIx64, hash),
                          dnnl_memory_desc_get_size(chosen), &reorder_kernel,
                          GRAPH_COPY(node, config)};
  return (weft_layout){.packing = GRAPH_COPY(node, packing)};
}
