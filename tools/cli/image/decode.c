// Decodes PNG and JPEG files to RGB. As in training pipelines, the stored samples are used
// unchanged: color profiles, gamma and alpha are ignored.
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// libjpeg's headers need stdio.h first.
#include <jpeglib.h>
#include <libexif/exif-data.h>

// Must follow jpeglib.h: the values of its message codes depend on libjpeg's configuration.
#include <jerror.h>

#include "tools/cli/image/image.h"

static bool set_image_error(image *self, const char *message) {
  snprintf(self->error, sizeof self->error, "%s", message);
  return false;
}

static bool allocate_samples(image *self, int64_t width, int64_t height, size_t pixel_bytes) {
  self->width = width;
  self->height = height;
  if (width * height > MAX_IMAGE_PIXELS)
    return set_image_error(self, "the image exceeds the limit of 134 million pixels");
  return (self->samples = calloc(width * height, pixel_bytes)) ||
         set_image_error(self, "out of memory");
}

// ---- EXIF ----

static const char exif_header[6] = "Exif";

// `block` starts with exif_header. Returns 1 (upright) if it has no valid orientation tag.
static int parse_orientation(const unsigned char *block, unsigned size) {
  ExifData *exif = exif_data_new_from_data(block, size);
  if (!exif) return 1;
  const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  int orientation =
      entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif)) : 1;
  exif_data_unref(exif);
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

// ---- PNG ----

static void handle_png_error(png_structp decoder, const char *message) {
  set_image_error(png_get_error_ptr(decoder), message);
  png_longjmp(decoder, 1);
}

static void ignore_png_warning(png_structp, const char *) {}

static void read_png_bytes(png_structp decoder, png_bytep destination, size_t count) {
  weft_bytes *remaining = png_get_io_ptr(decoder);
  if (count > remaining->size) png_error(decoder, "the file is truncated");
  memcpy(destination, remaining->data, count);
  *remaining = (weft_bytes){(const char *)remaining->data + count, remaining->size - count};
}

// An eXIf chunk omits exif_header, which libexif requires.
static bool read_png_orientation(png_structp decoder, png_infop info, image *self) {
  png_uint_32 chunk_size;
  png_bytep chunk;
  if (!png_get_eXIf_1(decoder, info, &chunk_size, &chunk)) return true;
  unsigned char *block = malloc(sizeof exif_header + chunk_size);
  if (!block) return set_image_error(self, "out of memory");
  memcpy(mempcpy(block, exif_header, sizeof exif_header), chunk, chunk_size);
  self->orientation = parse_orientation(block, sizeof exif_header + chunk_size);
  free(block);
  return true;
}

static bool read_png(png_structp decoder, png_infop info, image *self) {
  png_read_info(decoder, info);
  if (!read_png_orientation(decoder, info, self)) return false;
  self->is_16_bit = png_get_bit_depth(decoder, info) == 16;
  png_set_expand(decoder);
  png_set_gray_to_rgb(decoder);
  png_set_strip_alpha(decoder);
  png_set_swap(decoder);
  int pass_count = png_set_interlace_handling(decoder);
  size_t pixel_bytes = self->is_16_bit ? 6 : 3;
  if (!allocate_samples(self, png_get_image_width(decoder, info),
                        png_get_image_height(decoder, info), pixel_bytes))
    return false;
  png_read_update_info(decoder, info);
  for (int pass = 0; pass < pass_count; pass++)
    for (int64_t y = 0; y < self->height; y++)
      png_read_row(decoder, (png_bytep)self->samples + y * self->width * pixel_bytes, nullptr);
  return true;
}

static bool read_png_protected(png_structp decoder, png_infop info, image *self) {
  if (setjmp(png_jmpbuf(decoder))) return false;
  return read_png(decoder, info, self);
}

static bool decode_png(weft_bytes file, image *self) {
  png_structp decoder =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, self, handle_png_error, ignore_png_warning);
  png_infop info = png_create_info_struct(decoder);
  png_set_read_fn(decoder, &file, read_png_bytes);
  bool ok = info ? read_png_protected(decoder, info, self) : set_image_error(self, "out of memory");
  png_destroy_read_struct(&decoder, &info, nullptr);
  return ok;
}

// ---- JPEG ----

typedef struct {
  struct jpeg_error_mgr manager;
  jmp_buf jump_buffer;
} jpeg_error_context;

static void handle_jpeg_error(j_common_ptr decoder) {
  decoder->err->format_message(decoder, ((image *)decoder->client_data)->error);
  longjmp(((jpeg_error_context *)decoder->err)->jump_buffer, 1);
}

// After any other warning, libjpeg continues with substitute pixel values.
static bool is_harmless_warning(j_decompress_ptr decoder) {
  switch (decoder->err->msg_code) {
    case JWRN_ADOBE_XFORM:
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL: return true;
    // In a single Huffman scan, JWRN_HIT_MARKER follows unless only the end marker is missing.
    case JWRN_JPEG_EOF:
      return decoder->output_height > 0 && !decoder->arith_code &&
             !jpeg_has_multiple_scans(decoder);
    default: return false;
  }
}

static void handle_jpeg_message(j_common_ptr decoder, int level) {
  if (level < 0 && !is_harmless_warning((j_decompress_ptr)decoder)) handle_jpeg_error(decoder);
}

// Only APP1 markers are saved. They may also hold XMP.
static int read_jpeg_orientation(j_decompress_ptr decoder) {
  for (jpeg_saved_marker_ptr marker = decoder->marker_list; marker; marker = marker->next)
    if (marker->data_length >= sizeof exif_header &&
        memcmp(marker->data, exif_header, sizeof exif_header) == 0)
      return parse_orientation(marker->data, marker->data_length);
  return 1;
}

// Converts in place. Adobe's files store inverted CMYK values.
static void convert_cmyk_to_rgb(image *self, bool is_inverted) {
  unsigned char *samples = self->samples;
  int invert_mask = is_inverted ? 0 : 255;
  for (int64_t i = 0; i < self->width * self->height; i++) {
    int inverted_black = samples[4 * i + 3] ^ invert_mask;
    for (int c = 0; c < 3; c++)
      samples[3 * i + c] = ((samples[4 * i + c] ^ invert_mask) * inverted_black + 127) / 255;
  }
}

static bool read_jpeg(j_decompress_ptr decoder, weft_bytes file, image *self) {
  jpeg_create_decompress(decoder);
  jpeg_mem_src(decoder, file.data, file.size);
  jpeg_save_markers(decoder, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(decoder, TRUE);
  self->orientation = read_jpeg_orientation(decoder);
  int channels = decoder->num_components == 4 ? 4 : 3;
  decoder->out_color_space = channels == 4 ? JCS_CMYK : JCS_RGB;
  if (!allocate_samples(self, decoder->image_width, decoder->image_height, channels)) return false;
  jpeg_start_decompress(decoder);
  while (decoder->output_scanline < decoder->output_height) {
    JSAMPROW row = (JSAMPROW)self->samples + decoder->output_scanline * self->width * channels;
    jpeg_read_scanlines(decoder, &row, 1);
  }
  if (channels == 4) convert_cmyk_to_rgb(self, decoder->saw_Adobe_marker);
  return true;
}

static bool read_jpeg_protected(j_decompress_ptr decoder, weft_bytes file, image *self) {
  if (setjmp(((jpeg_error_context *)decoder->err)->jump_buffer)) return false;
  return read_jpeg(decoder, file, self);
}

static bool decode_jpeg(weft_bytes file, image *self) {
  jpeg_error_context error_context;
  struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&error_context.manager),
                                           .client_data = self};
  error_context.manager.error_exit = handle_jpeg_error;
  error_context.manager.emit_message = handle_jpeg_message;
  bool ok = read_jpeg_protected(&decoder, file, self);
  jpeg_destroy_decompress(&decoder);
  return ok;
}

static bool has_png_signature(weft_bytes file) {
  return file.size >= 8 && png_sig_cmp(file.data, 0, 8) == 0;
}

bool image_has_signature(weft_bytes file) {
  return has_png_signature(file) || (file.size >= 3 && memcmp(file.data, "\xff\xd8\xff", 3) == 0);
}

bool image_decode(weft_bytes file, image *out_image) {
  *out_image = (image){.orientation = 1};
  if (!image_has_signature(file))
    return set_image_error(out_image,
                           "not a PNG or JPEG image; convert it to one of those formats");
  if ((has_png_signature(file) ? decode_png : decode_jpeg)(file, out_image)) return true;
  free(out_image->samples);
  out_image->samples = nullptr;
  return false;
}
