// Separable bicubic resampling with antialiasing, as in Pillow and torchvision: the vertical pass
// first, then the horizontal. Both use the stored orientation; the EXIF orientation is applied to
// each output pixel's index.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/image/image.h"

// output[i] = the sum over t < `width` of weights[i * width + t] * input[starts[i] + t].
typedef struct {
  int64_t width, *starts;
  float *weights;
} resample_filter;

static double evaluate_cubic(double distance) {
  double d = fabs(distance);
  return d < 1 ? (1.5 * d - 2.5) * d * d + 1 : d < 2 ? ((2.5 - 0.5 * d) * d - 4) * d + 2 : 0;
}

// Computes the filter that resizes an axis from `input_size` to `resized_size` pixels and keeps the
// central `output_size`. As in torchvision's CenterCrop, the offset is half the margin, rounded to
// even. The offset applies to the upright image, so it counts from the other end if `is_reversed`.
static resample_filter compute_filter(int64_t input_size, int64_t resized_size, int64_t output_size,
                                      bool is_reversed) {
  double margin = (double)(resized_size - output_size), offset = nearbyint(margin / 2);
  double scale = (double)input_size / (double)resized_size, filter_scale = fmax(scale, 1);
  double origin = (is_reversed ? margin - offset : offset) * scale;
  int64_t width = (int64_t)fmin(ceil(4 * filter_scale) + 1, (double)input_size);
  resample_filter filter = {width, calloc(output_size, sizeof(int64_t)),
                            calloc(output_size * width, sizeof(float))};
  for (int64_t i = 0; filter.starts && filter.weights && i < output_size; i++) {
    double center = origin + ((double)i + 0.5) * scale - 0.5, total = 0;
    int64_t start = filter.starts[i] =
        (int64_t)fmin(fmax(ceil(center - 2 * filter_scale), 0), (double)(input_size - width));
    float *weights = filter.weights + i * width;
    for (int64_t t = 0; t < width; t++)
      total += weights[t] = (float)evaluate_cubic(((double)(start + t) - center) / filter_scale);
    for (int64_t t = 0; t < width; t++) weights[t] /= (float)total;
  }
  return filter;
}

// The vertical pass: computes output row `y` into `row_buffer`, scaled to [0, 1].
static void resample_row(const image *source, const resample_filter *row_filter, int64_t y,
                         float *row_buffer) {
  int64_t length = 3 * source->width;
  memset(row_buffer, 0, length * sizeof *row_buffer);
  for (int64_t t = 0; t < row_filter->width; t++) {
    float weight =
        row_filter->weights[y * row_filter->width + t] / (source->is_16_bit ? 65535.0F : 255.0F);
    int64_t row_offset = (row_filter->starts[y] + t) * length;
    if (source->is_16_bit) {
      const uint16_t *input = (const uint16_t *)source->samples + row_offset;
      for (int64_t i = 0; i < length; i++) row_buffer[i] += weight * (float)input[i];
    } else {
      const uint8_t *input = (const uint8_t *)source->samples + row_offset;
#pragma omp simd
      for (int64_t i = 0; i < length; i++) row_buffer[i] += weight * (float)input[i];
    }
  }
}

static void store_pixel(const image_format *format, int64_t pixel, float *color, void *data) {
  const weft_pixels *normalization = &format->pixels;
  if (format->channels == 1) color[0] = 0.299F * color[0] + 0.587F * color[1] + 0.114F * color[2];
  for (int c = 0; c < format->channels; c++) {
    int64_t index = format->channels_first ? c * format->height * format->width + pixel
                                           : pixel * format->channels + c;
    float value = fminf(fmaxf(color[c], 0), 1);
    float mean = normalization->mean_count ? normalization->mean[c % normalization->mean_count] : 0;
    if (format->dtype == WEFT_UINT8)
      ((uint8_t *)data)[index] = (uint8_t)lrintf(255 * value);
    else
      ((float *)data)[index] =
          (value - mean) /
          (normalization->std_count ? normalization->std[c % normalization->std_count] : 1);
  }
}

// Whether the stored image's x or y coordinate runs against the upright axis that it becomes.
static bool is_x_reversed(int orientation) {
  return orientation == 2 || orientation == 3 || orientation >= 7;
}

static bool is_y_reversed(int orientation) {
  return orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
}

// Returns the upright image's pixel index for (y, x) of the stored `height` x `width` image.
static int64_t get_upright_index(int orientation, int64_t y, int64_t x, int64_t height,
                                 int64_t width) {
  if (is_x_reversed(orientation)) x = width - 1 - x;
  if (is_y_reversed(orientation)) y = height - 1 - y;
  return orientation >= 5 ? x * height + y : y * width + x;
}

// Converts a stored size to the upright size, or the reverse.
static image_size orient_size(int orientation, image_size size) {
  return orientation >= 5 ? (image_size){size.width, size.height} : size;
}

image_size image_get_upright_size(const image *source) {
  return orient_size(source->orientation, (image_size){source->height, source->width});
}

image_size image_scale_shorter_side(image_size size, int64_t length) {
  int64_t shorter = size.height < size.width ? size.height : size.width;
  return (image_size){size.height * length / shorter, size.width * length / shorter};
}

// The size before the centre crop, which is at least `crop` along both axes.
static image_size compute_resized_size(image_size size, image_size crop, int resize) {
  if (resize == WEFT_RESIZE_STRETCH) return crop;
  if (resize > 0) {
    image_size scaled = image_scale_shorter_side(size, resize);
    if (scaled.height >= crop.height && scaled.width >= crop.width) return scaled;
  }
  return crop.height * size.width >= crop.width * size.height
             ? (image_size){crop.height, size.width * crop.height / size.height}
             : (image_size){size.height * crop.width / size.width, crop.width};
}

bool image_preprocess(const image *source, const image_format *format, void *out_data) {
  image_size crop = orient_size(source->orientation, (image_size){format->height, format->width});
  image_size resized = compute_resized_size((image_size){source->height, source->width}, crop,
                                            format->pixels.resize);
  int64_t height = crop.height, width = crop.width;
  resample_filter row_filter =
      compute_filter(source->height, resized.height, height, is_y_reversed(source->orientation));
  resample_filter column_filter =
      compute_filter(source->width, resized.width, width, is_x_reversed(source->orientation));
  float *row_buffer = calloc(3 * source->width, sizeof *row_buffer);
  bool ok = row_buffer && row_filter.starts && row_filter.weights && column_filter.starts &&
            column_filter.weights;
  for (int64_t y = 0; ok && y < height; y++) {
    resample_row(source, &row_filter, y, row_buffer);
    for (int64_t x = 0; x < width; x++) {
      float color[3] = {};
      const float *input = row_buffer + 3 * column_filter.starts[x],
                  *weights = column_filter.weights + x * column_filter.width;
      for (int64_t t = 0; t < column_filter.width; t++)
        for (int c = 0; c < 3; c++) color[c] += weights[t] * input[3 * t + c];
      store_pixel(format, get_upright_index(source->orientation, y, x, height, width), color,
                  out_data);
    }
  }
  void *buffers[] = {row_buffer, row_filter.starts, row_filter.weights, column_filter.starts,
                     column_filter.weights};
  for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++) free(buffers[i]);
  return ok;
}
