// Bilinear and nearest-neighbor resizing. Each gradient op applies the transposed weights.
#include "ops/common/op.h"
#include "ops/kernels/movement/resample.h"

typedef struct {
  bool is_bilinear;
  const char *gradient_op;  // nullptr for a gradient
} resize_variant;

static const resize_variant *get_variant(const weft_node *node) { return node->op->variant; }
static int get_height_axis(const weft_node *node) { return get_channel_axis(node, 4) == 1 ? 2 : 1; }

static bool infer_resize(weft_node *node) {
  const weft_value *image = node->inputs[0];
  weft_shape size;
  if (!expect_rank(node, image, 4) || !expect_shape(node, node->inputs[1], &(weft_shape){1, {2}}) ||
      !read_dims(node, node->inputs[1], &size) || !infer_like_input(node))
    return false;
  if (get_int_attr(node, "align_corners") && get_int_attr(node, "half_pixel_centers"))
    return weft_node_fail(node, "align_corners and half_pixel_centers cannot both be true");
  for (int a = 0, axis = get_height_axis(node); a < 2; a++, axis++) {
    if (size.dims[a] <= 0 || image->shape.dims[axis] == 0) {
      return weft_node_fail(
          node,
          "%s input and output heights and widths must be positive, got input shape %s and size %s",
          node->op->name, FORMAT_SHAPE(image), format_shape(&size).text);
    }
    node->outputs[0]->shape.dims[axis] = size.dims[a];
  }
  return true;
}

static weft_value *emit_resize_gradient(weft_node *node, int input, weft_value *const *gradients) {
  const int64_t *size = node->inputs[input]->shape.dims + get_height_axis(node);
  return WEFT_EMIT(node, get_variant(node)->gradient_op, gradients[0],
                   weft_literal_ints(node, size, 2));
}

// Maps `index` on an axis of size `resized` to a coordinate on the axis of size `original`.
static double get_source_coordinate(const weft_node *node, int64_t index, int64_t original,
                                    int64_t resized) {
  bool align_corners = get_int_attr(node, "align_corners"),
       excludes_endpoint = align_corners && resized > 1;
  double half = get_int_attr(node, "half_pixel_centers") ? 0.5 : 0;
  double original_length = (double)(original - excludes_endpoint),
         resized_length = (double)(resized - excludes_endpoint);
  double position = ((double)index + half) * original_length / resized_length - half;
  if (!get_variant(node)->is_bilinear) {
    // Compute in float, as TensorFlow does, because rounding can decide between two pixels.
    float nearest =
        (float)((double)index + half) * ((float)original_length / (float)resized_length);
    position = align_corners ? roundf(nearest) : floorf(nearest);
  }
  return fmin(fmax(position, 0), (double)(original - 1));
}

typedef struct {
  int64_t output_index;
  resample_tap tap;
} tap_entry;

// Omits zero-weight taps, so that a NaN propagates only to the outputs that depend on it.
static int64_t list_tap_entries(const weft_node *node, const resample_axis *axis,
                                tap_entry *entries) {
  bool forward = get_variant(node)->gradient_op;
  int64_t original = forward ? axis->in : axis->out, resized = forward ? axis->out : axis->in;
  int64_t count = 0;
  for (int64_t index = 0; index < resized; index++) {
    double position = get_source_coordinate(node, index, original, resized);
    for (int64_t pixel = (int64_t)position; pixel <= (int64_t)ceil(position); pixel++) {
      float weight = (float)(1 - fabs(position - (double)pixel));
      entries[count++] =
          forward ? (tap_entry){index, {pixel, weight}} : (tap_entry){pixel, {index, weight}};
    }
  }
  return count;
}

static resample_axis build_axis_taps(const weft_node *node, int index) {
  resample_axis axis = {node->inputs[0]->shape.dims[index], node->outputs[0]->shape.dims[index]};
  tap_entry *entries = weft_allocate(node->graph, 2 * max64(axis.in, axis.out), sizeof *entries);
  int64_t count = list_tap_entries(node, &axis, entries);
  int64_t *tap_offsets = weft_allocate(node->graph, axis.out + 1, sizeof *tap_offsets);
  resample_tap *taps = weft_allocate(node->graph, count, sizeof *taps);
  // A counting sort by output.
  for (int64_t i = 0; i < count; i++) tap_offsets[entries[i].output_index]++;
  for (int64_t i = 0; i < axis.out; i++) tap_offsets[i + 1] += tap_offsets[i];
  for (int64_t i = count - 1; i >= 0; i--)
    taps[--tap_offsets[entries[i].output_index]] = entries[i].tap;
  axis.tap_offsets = tap_offsets;
  axis.taps = taps;
  return axis;
}

static bool prepare_resize(weft_node *node) {
  const weft_shape *shape = &node->inputs[0]->shape;
  weft_layout layout = node->choice->inputs[0];
  int64_t channels = shape->dims[layout.channel_axis];
  int64_t block = layout.block ? layout.block : channels;
  resample_problem problem = {shape->dims[0] * (channels / block), block,
                              build_axis_taps(node, get_height_axis(node)),
                              build_axis_taps(node, get_height_axis(node) + 1)};
  node->choice->config = GRAPH_COPY(node, problem);
  return true;
}

static bool run_resize(const weft_node *node, const frame *buffers, thread_context thread) {
  KERNELS(resample_kernel_table, node)
      ->run(node->choice->config, get_input_data(buffers, node, 0),
            get_output_data(buffers, node, 0), thread);
  return true;
}

static void offer_resize(weft_node *node) {
  static const weft_kernel kernel = {.prepare = prepare_resize, .run = run_resize};
  int axis = get_channel_axis(node, 4);
  layout_list list = get_channel_layouts(node, &node->inputs[0]->shape, axis);
  if (axis == 1) list.layouts[list.count++] = (weft_layout){1, 1};
  for (int k = 0; k < list.count; k++) {
    weft_candidate *candidate = weft_add_candidate(node, &kernel, "resize");
    candidate->inputs[0] = candidate->outputs[0] = list.layouts[k];
    // A channels-first layout uses only one lane of each vector.
    int slowdown = list.layouts[k].block == 1 ? machine_get_lane_count(node->graph->machine) : 1;
    candidate->cycles = estimate_memory_cycles(node) * slowdown;
  }
}

static const weft_attr_spec attrs[] = {{"align_corners", WEFT_ATTR_BOOL},
                                       {"half_pixel_centers", WEFT_ATTR_BOOL},
                                       DATA_FORMAT_ATTR,
                                       {0}};

#define RESIZE(...) \
  "fk", attrs, &(const resize_variant){__VA_ARGS__}, .infer = infer_resize, .offer = offer_resize

// ResizeBilinearBackpropInput replaces TensorFlow's ResizeBilinearGrad, which takes the image as an
// input and so would extend the image's lifetime only to read its shape.
const weft_op resize_ops[] = {
    {"ResizeBilinear", RESIZE(true, "ResizeBilinearBackpropInput"),
     .gradient = emit_resize_gradient},
    {"ResizeNearestNeighbor", RESIZE(false, "ResizeNearestNeighborGrad"),
     .gradient = emit_resize_gradient},
    {"ResizeBilinearBackpropInput", RESIZE(true)},
    {"ResizeNearestNeighborGrad", RESIZE(false)},
    {0},
};
