// ONNX's convolutions and pools. Those over one axis become 2-D ones over an image of one row.
#include "tools/import/importer.h"

enum { MOST_AXES = 3 };
enum { NOT_SET, VALID, SAME_UPPER, SAME_LOWER };

typedef struct {
  value *image;
  int count, lifted;  // of spatial axes; and how many of those the model does not have
  int auto_pad;
  bool pads_when_planned;  // as SAME, because the amounts depend on a size that is still open
  int64_t size[MOST_AXES], stride[MOST_AXES], dilation[MOST_AXES];
  int64_t before[MOST_AXES], after[MOST_AXES];
} window;

static int64_t extent_of(const window *w, int a) { return (w->size[a] - 1) * w->dilation[a] + 1; }
static size input_size(const window *w, int a) { return w->image->shape.dims[2 + a]; }

static bool read_per_axis(importer *self, const window *w, const char *name, int64_t *out) {
  return read_ints(self, name, NO_INPUT, out + w->lifted, w->count - w->lifted);
}

// A pool has no filter.
static window read_window(importer *self, value **filter) {
  value *x = float_input(self, 0, 3);
  int given = x->shape.rank - 2, lifted = given == 1;
  if (given > MOST_AXES) refuse(self, "it may work over at most %d axes", MOST_AXES);
  window w = {lifted ? widened(self, x) : x,
              given + lifted,
              lifted,
              WORD_ATTRIBUTE(self, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
              .size = {1, 1, 1},
              .stride = {1, 1, 1},
              .dilation = {1, 1, 1}};
  bool has_size = read_per_axis(self, &w, "kernel_shape", w.size);
  if (!has_size && !filter) refuse(self, "'kernel_shape' is missing");
  if (filter) {
    *filter = float_input(self, 1, 3);
    if ((*filter)->shape.rank != x->shape.rank)
      refuse(self, "its filter has the wrong number of axes");
    if (lifted) *filter = widened(self, *filter);
  }
  read_per_axis(self, &w, "strides", w.stride);
  read_per_axis(self, &w, "dilations", w.dilation);
  int64_t pads[2 * MOST_AXES] = {};
  read_ints(self, "pads", NO_INPUT, pads, 2 * given);
  memcpy(w.before + lifted, pads, given * sizeof *pads);
  memcpy(w.after + lifted, pads + given, given * sizeof *pads);
  for (int a = 0; a < w.count; a++) {
    int64_t taps = filter ? known(self, (*filter)->shape.dims[2 + a]) : w.size[a];
    if (has_size && taps != w.size[a]) refuse(self, "'kernel_shape' is not its filter's");
    w.size[a] = taps;
    if (taps < 1 || w.stride[a] < 1 || w.dilation[a] < 1 || taps > INT32_MAX / w.dilation[a] ||
        w.before[a] < 0 || w.after[a] < 0)
      refuse(self, "its window's size, strides, dilations or pads are out of range");
    if (w.auto_pad && w.before[a] + w.after[a]) refuse(self, "it has both pads and auto_pad");
  }
  return w;
}

// A total below zero makes a transposed convolution longer, and always at its end.
static void share_padding(window *w, int a, int64_t total) {
  w->before[a] = most(w->auto_pad == SAME_UPPER ? total / 2 : total - total / 2, 0);
  w->after[a] = total - w->before[a];
}

static void pad_to_same(importer *self, window *w, bool may_wait) {
  for (int a = 0; a < w->count && w->auto_pad >= SAME_UPPER; a++) {
    size in = w->stride[a] == 1 ? FIXED(1) : input_size(w, a);
    w->pads_when_planned |= in.symbol && may_wait && w->auto_pad == SAME_UPPER;
    if (w->pads_when_planned) return;
    int64_t last_step = (known(self, in) + w->stride[a] - 1) % w->stride[a] + 1;
    share_padding(w, a, most(extent_of(w, a) - last_step, 0));
  }
}

static size output_size(importer *self, const window *w, int a) {
  size in = input_size(w, a);
  int64_t slack = w->before[a] + w->after[a] - extent_of(w, a);
  if (w->pads_when_planned) return UNKNOWN_SIZE;
  if (in.symbol) return slack == -1 && w->stride[a] == 1 ? in : UNKNOWN_SIZE;
  int64_t count = (in.factor + slack + w->stride[a]) / w->stride[a];
  if (count < 0 && in.factor > 0) refuse(self, "its window is larger than its input");
  return FIXED(most(count, 0));
}

static shape output_shape(importer *self, const window *w, size channels) {
  shape to = {2, {w->image->shape.dims[0], channels}};
  for (int a = 0; a < w->count; a++) add_axis(self, &to, output_size(self, w, a));
  return to;
}

// As one number if all are the same, and not at all if that is the default.
static void set_per_axis(importer *self, value *node, const char *key, const int64_t *items,
                         int64_t fallback) {
  int count = node->shape.rank - 2;
  if (memcmp(items, items + 1, (count - 1) * sizeof *items) != 0)
    set_ints(self, node, key, items, count);
  else if (items[0] != fallback)
    set_word(self, node, key, formatted(self, "%" PRId64, items[0]));
}

static void set_window(importer *self, value *node, const window *w) {
  set_per_axis(self, node, "strides", w->stride, 1);
  set_per_axis(self, node, "dilations", w->dilation, 1);
  if (w->pads_when_planned) {
    set_word(self, node, "padding", "SAME");
  } else if (memcmp(w->before, w->after, sizeof w->before) == 0) {
    set_per_axis(self, node, "padding", w->before, -1);
  } else {
    int64_t amounts[2 * (2 + MOST_AXES)] = {};
    for (int i = 0; i < 2 * w->count; i++) amounts[4 + i] = (i % 2 ? w->after : w->before)[i / 2];
    set_word(self, node, "padding", "EXPLICIT");
    set_ints(self, node, "explicit_paddings", amounts, 2 * node->shape.rank);
  }
  set_word(self, node, "data_format", w->count == 2 ? "NCHW" : "NCDHW");
}

static value *padded_in_space(importer *self, value *x, const int64_t *before,
                              const int64_t *after) {
  int64_t amounts[2][2 + MOST_AXES] = {};
  memcpy(amounts[0] + 2, before, MOST_AXES * sizeof *before);
  memcpy(amounts[1] + 2, after, MOST_AXES * sizeof *after);
  return padded_with_zeros(self, x, amounts[0], amounts[1]);
}

// ---- Convolutions ----

static void set_convolution(importer *self, value *node, const window *w) {
  set_window(self, node, w);
  set_word(self, node, "filter_format", w->count == 2 ? "OIHW" : "OIDHW");
}

static value *with_bias(importer *self, value *y, const window *w) {
  if (optional_input(self, 2)) {
    y = EMIT(self, "BiasAdd", &y->shape, y, float_input(self, 2, 1));
    set_word(self, y, "data_format", "NCHW");
  }
  return w->lifted ? narrowed(self, y) : y;
}

// weft works the groups out from the shapes.
static value *map_conv(importer *self, const char *) {
  value *filter;
  window w = read_window(self, &filter);
  int64_t groups = int_attribute(self, "group", 1), depth = known(self, filter->shape.dims[1]);
  int64_t channels = known(self, w.image->shape.dims[1]);
  if (groups < 1 || channels % groups || channels / groups != depth)
    refuse(self, "its filter and groups don't fit its %" PRId64 " channels", channels);
  pad_to_same(self, &w, true);
  shape to = output_shape(self, &w, filter->shape.dims[0]);
  value *node = EMIT(self, w.count == 2 ? "Conv2D" : "Conv3D", &to, w.image, filter);
  set_convolution(self, node, &w);
  return with_bias(self, node, &w);
}

// The input gradient of a convolution. Where that can't reach as far as the model asks, zeros
// follow.
static value *map_transposed_conv(importer *self, const char *) {
  value *filter;
  window w = read_window(self, &filter);
  int64_t groups = int_attribute(self, "group", 1), extra[MOST_AXES] = {},
          requested_size[MOST_AXES] = {1};
  check_shape(self, &(shape){2, {FIXED(groups), filter->shape.dims[1]}});
  read_per_axis(self, &w, "output_padding", extra);
  bool has_requested_size = read_per_axis(self, &w, "output_shape", requested_size);
  shape to = {2, {w.image->shape.dims[0], FIXED(groups * known(self, filter->shape.dims[1]))}};
  int64_t zeros_after[MOST_AXES] = {};
  for (int a = 0; a < w.count; a++) {
    int64_t in = known(self, input_size(&w, a));
    check_shape(self, &(shape){2, {FIXED(in), FIXED(w.stride[a])}});
    if (extra[a] < 0) refuse(self, "'output_padding' may not be negative");
    int64_t reach = (in - 1) * w.stride[a] + extent_of(&w, a);
    if (has_requested_size || w.auto_pad >= SAME_UPPER)
      share_padding(&w, a,
                    reach + extra[a] - (has_requested_size ? requested_size[a] : in * w.stride[a]));
    int64_t beyond = most(extra[a] - w.after[a], 0), within = least(beyond, w.stride[a] - 1);
    zeros_after[a] = beyond - within;
    w.after[a] = most(w.after[a] - extra[a], 0);
    add_axis(self, &to, FIXED(reach - w.before[a] - w.after[a] + within));
  }
  value *node = EMIT(self, w.count == 2 ? "Conv2DBackpropInput" : "Conv3DBackpropInputV2", &to,
                     size_list(self, &to), filter, w.image);
  node->type = FLOAT;
  set_convolution(self, node, &w);
  return with_bias(self, padded_in_space(self, node, (int64_t[MOST_AXES]){}, zeros_after), &w);
}

// ---- Pools ----

// Padding never counts in weft's pools, so ceil_mode is only more of it at the end: as much as adds
// a partial window, but never one that starts in the padding.
static void round_up(window *w) {
  for (int a = 0; a < w->count; a++) {
    size in = input_size(w, a);
    int64_t most_after = most(least(w->after[a] + w->stride[a], extent_of(w, a)) - 1, w->after[a]);
    int64_t room = in.factor + w->before[a] + most_after - extent_of(w, a);
    if (!in.symbol && room < 0) continue;
    w->after[a] = in.symbol ? most_after : most(most_after - room % w->stride[a], w->after[a]);
  }
}

static value *map_pool(importer *self, const char *op) {
  window w = read_window(self, nullptr);
  bool is_max = strcmp(op, "MaxPool") == 0, changes = false;
  bool counts_padding = !is_max && int_attribute(self, "count_include_pad", 0);
  if (is_max) int_attribute(self, "storage_order", 0);  // of the indices, which are refused
  pad_to_same(self, &w, !counts_padding);
  window stated = w;
  if (int_attribute(self, "ceil_mode", 0) && w.auto_pad == NOT_SET) round_up(&w);
  shape to = output_shape(self, &w, w.image->shape.dims[1]);
  if (counts_padding) w.image = padded_in_space(self, w.image, stated.before, stated.after);
  for (int a = 0; a < w.count; a++) {
    // An overhang counts in ONNX's reference, but not in ONNX Runtime, nor in PyTorch, which
    // settles it for the pools that it can export.
    if (counts_padding && w.after[a] > stated.after[a] && w.dilation[a] > 1)
      refuse(self, "count_include_pad with both ceil_mode and dilations is not supported");
    w.before[a] -= counts_padding * stated.before[a];
    w.after[a] -= counts_padding * stated.after[a];
    changes |= w.size[a] > 1 || w.stride[a] > 1 || w.before[a] || w.after[a];
  }
  value *y = w.image;
  if (changes) {
    y = EMIT(self, w.count == 2 ? op : formatted(self, "%s3D", op), &to, y);
    set_per_axis(self, y, "ksize", w.size, 0);
    set_window(self, y, &w);
  }
  return w.lifted ? narrowed(self, y) : y;
}

const mapping window_mappings[] = {
    {"AveragePool", map_pool, "AvgPool"},
    {"Conv", map_conv},
    {"ConvTranspose", map_transposed_conv},
    {"MaxPool", map_pool, "MaxPool"},
    {0},
};
