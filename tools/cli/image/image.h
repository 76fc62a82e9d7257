// Decodes PNG and JPEG files, and preprocesses the images into tensors.
#pragma once

#include "weft_inspect.h"

enum { MAX_IMAGE_PIXELS = 1 << 27, IMAGE_ERROR_BYTES = 256, IMAGE_SIGNATURE_BYTES = 8 };

typedef struct {
  int64_t width, height;  // as stored
  int orientation;        // as in EXIF, where 1 is upright and from 5 on the axes are swapped
  bool is_16_bit;         // 16 bits per sample; otherwise 8
  void *samples;          // [height, width, 3] in RGB order; the caller frees it
  char error[IMAGE_ERROR_BYTES];
} image;

// Whether `file` starts with a PNG or JPEG signature. Reads at most IMAGE_SIGNATURE_BYTES.
bool image_has_signature(weft_bytes file);
// Decodes `file`, whose signature selects the format. On failure, returns false and sets
// `out_image->error`, with no memory left allocated.
bool image_decode(weft_bytes file, image *out_image);

typedef struct {
  int64_t height, width, channels;  // `channels` is 1 or 3
  bool channels_first;
  weft_dtype dtype;  // float32, or uint8 in [0, 255] with no normalization
  weft_pixels pixels;
} image_format;

typedef struct {
  int64_t height, width;
} image_size;

// The size after the EXIF orientation is applied.
image_size image_get_upright_size(const image *source);
// Scales the shorter side to `length` and rounds the longer side down, like torchvision's Resize.
image_size image_scale_shorter_side(image_size size, int64_t length);

// Applies the EXIF orientation, then resizes, crops and normalizes `source`. `out_data` receives
// [channels, height, width] or [height, width, channels] elements, as `format` specifies. Returns
// false if out of memory.
bool image_preprocess(const image *source, const image_format *format, void *out_data);
