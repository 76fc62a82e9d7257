// ONNX's Resize. The common kinds are weft's own resize ops. Any other is done an axis at a time,
// as a weighted sum of gathered slices. Output sizes and source coordinates are computed in
// float32, as in ONNX Runtime, because their rounding selects the pixels.
#include "tools/import/importer.h"

enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TENSORFLOW_NEAREST };
// The last is for opset 10, which has no nearest_mode.
enum { HALF_DOWN, HALF_UP, FLOOR, CEILING, CEILING_IF_SHRINKING };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };
// Only antialiasing needs many, and each costs three nodes.
enum { MOST_TAPS = 256 };
// A coordinate this close to the midpoint of two pixels is a tie, as in ONNX Runtime.
constexpr float TIE_TOLERANCE = 1e-6F;

typedef struct {
  int mode, coordinates, rounding;
  bool antialias, exclude_outside;
  double cubic_a;
  shape from, to;
  float scales[WEFT_MAX_RANK];  // 0 where the sizes are given
} resizing;

static void read_attributes(importer *self, resizing *r, bool is_old) {
  r->mode = WORD_ATTRIBUTE(self, "mode", "nearest", "linear", "cubic");
  r->coordinates = ASYMMETRIC;
  r->rounding = CEILING_IF_SHRINKING;
  if (is_old) return;
  r->coordinates =
      WORD_ATTRIBUTE(self, "coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric",
                     "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn");
  r->rounding = WORD_ATTRIBUTE(self, "nearest_mode", "round_prefer_floor", "round_prefer_ceil",
                               "floor", "ceil");
  r->antialias = int_attribute(self, "antialias", 0) && r->mode != NEAREST;
  r->exclude_outside = int_attribute(self, "exclude_outside", 0);
  r->cubic_a = float_attribute(self, "cubic_coeff_a", -0.75F);
  // These two belong to tf_crop_and_resize, which is refused.
  float_attribute(self, "extrapolation_value", 0);
  optional_input(self, 1);
}

static float scale_size(const resizing *r, int axis) {
  return (float)r->from.dims[axis].factor * r->scales[axis];
}

static void scale_axis(importer *self, resizing *r, int axis, float scale,
                       float (*round_size)(float)) {
  if (scale == 1) return;
  known(self, r->from.dims[axis]);
  r->scales[axis] = scale;
  float resized = round_size(scale_size(r, axis));
  if (!(scale > 0 && resized < 0x1p31F)) refuse(self, "a scale of %g is out of range", scale);
  r->to.dims[axis] = FIXED((int64_t)resized);
}

// An attribute in opsets 7 and 8, and then an input. nullptr if there is neither.
static const value *read_scales(importer *self, bool is_old) {
  if (self->opset < 9) return read_float_list(self, "scales");
  return optional_input(self, 2 - is_old) ? constant_input(self, 2 - is_old) : nullptr;
}

static void read_target(importer *self, resizing *r, bool is_old) {
  int axes[WEFT_MAX_RANK],
      count = read_axes(self, int_argument(self, "axes", NO_INPUT), r->from.rank, axes);
  int policy =
      WORD_ATTRIBUTE(self, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
  const value *scales = read_scales(self, is_old);
  const value *sizes = int_argument(self, "sizes", 3);
  if ((scales ? count_of(scales) : 0) + (sizes ? count_of(sizes) : 0) != count)
    refuse(self, "it needs either a scale or a size for each axis");
  bool by_size = sizes && count_of(sizes) == count;
  if (!by_size && (!scales || count_of(scales) != count || scales->symbols))
    refuse(self, "its scales must be constants, one for each axis");
  float common = NAN;
  for (int i = 0; i < count; i++) {
    if (by_size)
      r->to.dims[axes[i]] = size_element(sizes, i);
    else
      scale_axis(self, r, axes[i], (float)element(scales, i).factor, floorf);
    if (!by_size || policy == STRETCH) continue;
    float scale =
        (float)known(self, r->to.dims[axes[i]]) / (float)known(self, r->from.dims[axes[i]]);
    common = policy == NOT_LARGER ? fminf(common, scale) : fmaxf(common, scale);
    r->to.dims[axes[i]] = r->from.dims[axes[i]];
  }
  for (int i = 0; by_size && policy != STRETCH && i < count; i++)
    scale_axis(self, r, axes[i], common, roundf);
  check_shape(self, &r->to);
}

// Whether the scale is the ratio of the sizes, and not only close to it.
static bool has_exact_scale(const resizing *r, int axis) {
  return r->scales[axis] == 0 || scale_size(r, axis) == (float)r->to.dims[axis].factor;
}

// With antialiasing, ONNX Runtime and PyTorch skip each axis whose size is unchanged.
static bool is_kept(const resizing *r, int axis) {
  return same_size(r->from.dims[axis], r->to.dims[axis]) && (r->scales[axis] == 0 || r->antialias);
}

// ---- Any kind ----

static float scale_of(const resizing *r, int axis) {
  return r->scales[axis] != 0 ? r->scales[axis]
                              : (float)r->to.dims[axis].factor / (float)r->from.dims[axis].factor;
}

// Where output `index` lies on the input's axis.
static float source_of(const resizing *r, int axis, int64_t index) {
  float in = (float)r->from.dims[axis].factor, out = (float)r->to.dims[axis].factor;
  float at = (float)index, scale = scale_of(r, axis), centre = (at + 0.5F) / scale;
  switch (r->coordinates) {
    case SYMMETRIC: return (float)(in / 2 * (1 - out / (in * scale)) + (at + 0.5) / scale - 0.5);
    case PYTORCH: return out > 1 ? centre - 0.5F : 0;
    case ALIGN_CORNERS: return out > 1 ? at * (in - 1) / (out - 1) : 0;
    case ASYMMETRIC: return at / scale;
    case TENSORFLOW_NEAREST: return centre;
    default: return centre - 0.5F;
  }
}

static int64_t inside(const resizing *r, int axis, double pixel) {
  return (int64_t)fmin(fmax(pixel, 0), (double)r->from.dims[axis].factor - 1);
}

static int64_t nearest_to(const resizing *r, int axis, int64_t index) {
  double at = source_of(r, axis, index);
  double rounded[] = {ceil(at - 0.5 - TIE_TOLERANCE), floor(at + 0.5 + TIE_TOLERANCE), floor(at),
                      ceil(at), scale_of(r, axis) < 1 ? ceil(at) : floor(at)};
  return inside(r, axis, rounded[r->rounding]);
}

static double weight_at(const resizing *r, double distance) {
  double d = fabs(distance), a = r->cubic_a;
  if (r->mode == LINEAR) return fmax(1 - d, 0);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? (((d - 5) * d + 8) * d - 4) * a : 0;
}

static value *interpolated(importer *self, const resizing *r, value *x, int axis) {
  double squeeze = r->antialias ? fmin(scale_of(r, axis), 1) : 1;
  double reach = ceil((r->mode == LINEAR ? 1 : 2) / squeeze);
  if (!(2 * reach <= MOST_TAPS)) refuse(self, "it shrinks its input too far to antialias it");
  int taps = 2 * (int)reach;
  shape along = {x->shape.rank - axis, {r->to.dims[axis]}};
  for (int a = 1; a < along.rank; a++) along.dims[a] = FIXED(1);
  value *indices[MOST_TAPS], *weights[MOST_TAPS], *sum = nullptr;
  for (int t = 0; t < taps; t++) {
    indices[t] = int_list(self, nullptr, along.dims[0].factor);
    weights[t] = new_constant(self, FLOAT, &along);
  }
  for (int64_t i = 0; i < along.dims[0].factor; i++) {
    double at = source_of(r, axis, i), shares[MOST_TAPS], total = 0;
    for (int t = 0; t < taps; t++) {
      double pixel = floor(at) + 1 - reach + t, share = weight_at(r, (pixel - at) * squeeze);
      bool is_outside = (double)inside(r, axis, pixel) != pixel;
      total += shares[t] = is_outside && r->exclude_outside ? 0 : share;
      // A tap of no weight must not bring in a NaN from elsewhere.
      set_element(self, indices[t], i,
                  (number){inside(r, axis, shares[t] != 0 ? pixel : round(at))});
    }
    for (int t = 0; t < taps; t++) set_element(self, weights[t], i, (number){shares[t] / total});
  }
  for (int t = 0; t < taps; t++) {
    value *term = binary(self, "Mul", gathered(self, x, axis, indices[t]), weights[t]);
    sum = sum ? binary(self, "AddV2", sum, term) : term;
  }
  return sum;
}

static value *resized_along(importer *self, const resizing *r, value *x, int axis) {
  int64_t count = known(self, r->to.dims[axis]);
  if (count == 0) return sliced(self, x, axis, 0, 0);
  if (known(self, r->from.dims[axis]) == 0)
    refuse(self, "axis %d is empty, so it can't be resized to %" PRId64, axis, count);
  if (r->mode != NEAREST) return interpolated(self, r, x, axis);
  value *indices = int_list(self, nullptr, count);
  for (int64_t i = 0; i < count; i++)
    set_element(self, indices, i, (number){nearest_to(r, axis, i)});
  return gathered(self, x, axis, indices);
}

// ---- weft's own kinds ----

// TensorFlow rounds in its own way, so its nearest neighbour serves only to repeat pixels.
static bool repeats_pixels(const resizing *r, int axis) {
  size in = r->from.dims[axis], out = r->to.dims[axis];
  if (in.symbol || out.symbol)
    return r->coordinates == ASYMMETRIC && (r->rounding == FLOOR || is_kept(r, axis));
  bool repeats = in.factor && out.factor % in.factor == 0 && out.factor <= INT16_MAX;
  for (int64_t i = 0; repeats && i < out.factor; i++)
    repeats = nearest_to(r, axis, i) == i / (out.factor / in.factor);
  return repeats;
}

static value *resized_as_image(importer *self, const resizing *r, value *x) {
  if (x->shape.rank != 4 || x->type != FLOAT || r->mode == CUBIC || r->antialias) return nullptr;
  int height = is_kept(r, 1) ? 2 : 1;
  bool fits = is_kept(r, 0) && is_kept(r, height == 2 ? 1 : 3);
  for (int axis = height; axis < height + 2; axis++) {
    fits &= has_exact_scale(r, axis) && !is_fixed_at(r->to.dims[axis], 0);
    if (r->mode == NEAREST)
      fits &= repeats_pixels(r, axis);
    else if (r->coordinates == PYTORCH)
      fits &= !is_fixed_at(r->to.dims[axis], 1);
  }
  if (!fits || (r->mode == LINEAR && r->coordinates == TENSORFLOW_NEAREST)) return nullptr;
  const size *sizes = r->to.dims + height;
  value *node = EMIT(self, r->mode == LINEAR ? "ResizeBilinear" : "ResizeNearestNeighbor", &r->to,
                     x, size_list(self, &(shape){2, {sizes[0], sizes[1]}}));
  bool aligns = r->mode == LINEAR && r->coordinates == ALIGN_CORNERS;
  // From their centres, repeated pixels are out of reach of rounding errors.
  bool centres = r->mode == LINEAR ? r->coordinates != ASYMMETRIC
                                   : !span(&r->from, height, height + 2).symbol &&
                                         !span(&r->to, height, height + 2).symbol;
  if (aligns || centres)
    set_word(self, node, aligns ? "align_corners" : "half_pixel_centers", "true");
  if (height == 2) set_word(self, node, "data_format", "NCHW");
  return node;
}

static value *map_resize(importer *self, const char *is_upsample) {
  value *x = input(self, 0);
  bool is_old = is_upsample || self->opset < 11;
  resizing r = {.from = x->shape, .to = x->shape};
  read_attributes(self, &r, is_old);
  read_target(self, &r, is_old);
  // ONNX Runtime and PyTorch copy the input if no size changes, whatever the scales.
  if (same_shape(&r.from, &r.to)) return x;
  value *whole = resized_as_image(self, &r, x);
  for (int axis = 0; !whole && axis < r.from.rank; axis++)
    if (!is_kept(&r, axis)) x = resized_along(self, &r, x, axis);
  return whole ? whole : x;
}

const mapping resize_mappings[] = {
    {"Resize", map_resize},
    {"Upsample", map_resize, "upsample"},
    {0},
};
