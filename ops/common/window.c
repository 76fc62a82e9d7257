// Validates and normalizes window attributes, and infers the output shape of a windowed op.
#include "ops/common/window.h"

enum { VALID, SAME, EXPLICIT };
const char *const padding_modes[] = {"VALID", "SAME", "EXPLICIT", nullptr};

// Expands `attr`, which has one value or one per spatial axis, to `repeats` values for every axis.
// The batch and channel axes get `default_value`. Returns false if `attr` has another length.
static bool expand_spatial_values(const weft_node *node, const weft_attr *attr, int rank,
                                  int repeats, int64_t default_value, weft_attr *out) {
  int first = get_first_spatial_axis(node, rank);
  if (attr->count > 1 && attr->count != rank - 2) return false;
  weft_attr expanded = {.count = rank * repeats};
  for (int i = 0; i < expanded.count; i++) {
    int spatial = i / repeats - first;
    bool is_spatial = attr->count && spatial >= 0 && spatial < rank - 2;
    expanded.ints[i] = is_spatial ? attr->ints[spatial % attr->count] : default_value;
  }
  *out = expanded;
  return true;
}

bool expand_window_attr(weft_node *node, const char *name, int rank) {
  weft_attr *attr = weft_attr_of(node, name);
  if (attr->count != rank && !expand_spatial_values(node, attr, rank, 1, 1, attr))
    return weft_node_fail(node, "%s must have 1, %d or %d values, got %d", name, rank - 2, rank,
                          attr->count);
  for (int axis = 0; axis < rank; axis++)
    if (attr->ints[axis] < 1)
      return weft_node_fail(node, "%s must be positive, got %" PRId64, name, attr->ints[axis]);
  return attr->ints[0] == 1 ||
         weft_node_fail(node, "%s must be 1 along the batch axis, got %" PRId64, name,
                        attr->ints[0]);
}

static bool expand_padding(weft_node *node, int rank) {
  weft_attr *padding = weft_attr_of(node, "padding"),
            *pad_amounts = weft_attr_of(node, "explicit_paddings");
  bool is_explicit = !padding->count && padding->value == EXPLICIT;
  if (pad_amounts->count != (is_explicit ? 2 * rank : 0))
    return weft_node_fail(
        node,
        "explicit_paddings must have %d values if padding is EXPLICIT and none otherwise, got %d",
        2 * rank, pad_amounts->count);
  if (!is_explicit && !expand_spatial_values(node, padding, rank, 2, 0, pad_amounts))
    return weft_node_fail(node, "padding must have 1 or %d values, got %d", rank - 2,
                          padding->count);
  for (int i = 0; i < 2 * rank; i++) {
    bool is_spatial = i / 2 != 0 && i / 2 != get_channel_axis(node, rank);
    if (pad_amounts->ints[i] < 0 || (pad_amounts->ints[i] && !is_spatial))
      return weft_node_fail(
          node,
          "padding must be non-negative, and 0 on the batch and channel axes, got %" PRId64
          " on axis %d",
          pad_amounts->ints[i], i / 2);
  }
  return true;
}

window get_window(const weft_node *node, const weft_shape *input, const int64_t *sizes) {
  const int64_t *pad_amounts = weft_attr_of(node, "explicit_paddings")->ints;
  window result = {{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS}};
  int spatial = input->rank - 2;
  for (int i = 0; i < spatial; i++) {
    int64_t axis = get_first_spatial_axis(node, input->rank) + i;
    window_axis *w = &result.axis[WINDOW_AXES - spatial + i];
    *w = (window_axis){input->dims[axis],
                       0,
                       sizes[i],
                       weft_attr_of(node, "strides")->ints[axis],
                       weft_attr_of(node, "dilations")->ints[axis],
                       pad_amounts[2 * axis]};
    int64_t slack = w->in + w->pad_before + pad_amounts[2 * axis + 1] - get_window_extent(w);
    w->out = slack < 0 ? 0 : slack / w->stride + 1;
  }
  return result;
}

bool infer_window(weft_node *node, const weft_shape *input, const int64_t *sizes,
                  weft_shape *out_shape) {
  int rank = input->rank, channels = get_channel_axis(node, rank);
  if (!is_shape_within_limit(input, WEFT_FLOAT32))
    return weft_node_fail(node, "%s input shape %s has a negative dimension or is too large",
                          node->op->name, format_shape(input).text);
  if (!expand_window_attr(node, "strides", rank) || !expand_window_attr(node, "dilations", rank) ||
      !expand_padding(node, rank))
    return false;
  const int64_t *strides = weft_attr_of(node, "strides")->ints,
                *dilations = weft_attr_of(node, "dilations")->ints;
  if (strides[channels] != 1 || dilations[channels] != 1)
    return weft_node_fail(node,
                          "strides and dilations must be 1 along the channel axis, got %" PRId64
                          " and %" PRId64,
                          strides[channels], dilations[channels]);

  weft_attr *padding = weft_attr_of(node, "padding");
  *out_shape = *input;
  for (int i = 0; i < rank - 2; i++) {
    int64_t axis = get_first_spatial_axis(node, rank) + i, in = input->dims[axis];
    int64_t *pad_amounts = &weft_attr_of(node, "explicit_paddings")->ints[2 * axis];
    if (sizes[i] < 1 || sizes[i] > INT32_MAX / dilations[axis])
      return weft_node_fail(node, "window size %" PRId64 " is out of range [1, %" PRId64 "]",
                            sizes[i], INT32_MAX / dilations[axis]);
    int64_t extent = (sizes[i] - 1) * dilations[axis] + 1;
    if (!padding->count && padding->value == SAME) {
      int64_t total =
          max64((divide_round_up(in, strides[axis]) - 1) * strides[axis] + extent - in, 0);
      pad_amounts[0] = total / 2;
      pad_amounts[1] = total - total / 2;
    }
    int64_t slack = in + pad_amounts[0] + pad_amounts[1] - extent;
    // TensorFlow computes the output size as (slack + stride) / stride, rounded toward zero, and
    // rejects only a negative result.
    if (slack <= -2 * strides[axis] && in > 0) {
      return weft_node_fail(node,
                            "window extent %" PRId64 " exceeds the padded input along axis %" PRId64
                            " of shape %s",
                            extent, axis, format_shape(input).text);
    }
    out_shape->dims[axis] = slack < 0 ? 0 : slack / strides[axis] + 1;
  }
  *padding = (weft_attr){.value = EXPLICIT};
  weft_attr_of(node, "data_format")->value %= 2;
  return true;
}

bool window_absorb_pad(weft_node *node, const weft_node *pad) {
  int rank = pad->inputs[0]->shape.rank;
  weft_attr sum = *weft_attr_of(node, "explicit_paddings");
  for (int i = 0; i < 2 * rank; i++) {
    int64_t amount = weft_get_constant_int(pad->inputs[1], i);
    if (amount && (i / 2 == 0 || i / 2 == get_channel_axis(node, rank))) return false;
    sum.ints[i] += amount;
  }
  *weft_attr_of(node, "explicit_paddings") = sum;
  return true;
}
