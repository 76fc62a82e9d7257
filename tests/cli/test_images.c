// Image inputs: decoding, EXIF orientation, resizing, normalization and directories.
#include <glob.h>
#include <math.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// libjpeg's headers need stdio.h first.
#include <jpeglib.h>

#include "tests/import/onnx_text.h"

enum { EXIF_HEADER_BYTES = 6, EXIF_BYTES = 32 };

// A PNG's eXIf chunk omits the first EXIF_HEADER_BYTES. The result lasts until the next call.
static unsigned char *build_exif(unsigned char orientation) {
  enum { ORIENTATION_INDEX = 24 };
  static unsigned char exif[EXIF_BYTES] = "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01";
  exif[ORIENTATION_INDEX] = orientation;
  return exif;
}

typedef struct {
  int width, height, type, depth;
  const void *rows;
  bool is_interlaced;
  unsigned char orientation;
} png_contents;

static const char *write_png(const char *name, png_contents image) {
  FILE *stream = fopen(get_temporary_path(name), "wb");
  assert_non_null(stream);
  png_structp writer = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(writer);
  png_init_io(writer, stream);
  png_set_IHDR(writer, info, image.width, image.height, image.depth, image.type,
               image.is_interlaced, 0, 0);
  if (image.type == PNG_COLOR_TYPE_PALETTE) {
    png_set_PLTE(writer, info, (png_color[]){{255, 0, 51}, {0, 102, 0}}, 2);
    png_set_tRNS(writer, info, (png_byte[]){0}, 1, nullptr);
  }
  if (image.orientation)
    png_set_eXIf_1(writer, info, EXIF_BYTES - EXIF_HEADER_BYTES,
                   build_exif(image.orientation) + EXIF_HEADER_BYTES);
  png_write_info(writer, info);
  for (int pass_count = png_set_interlace_handling(writer); pass_count > 0; pass_count--)
    for (int y = 0; y < image.height; y++)
      png_write_row(writer, (png_const_bytep)image.rows + y * png_get_rowbytes(writer, info));
  png_write_end(writer, nullptr);
  png_destroy_write_struct(&writer, &info);
  fclose(stream);
  return get_temporary_path(name);
}

static const char *write_gray_png(const char *name, int width, int height, const void *levels) {
  return write_png(name, (png_contents){width, height, PNG_COLOR_TYPE_GRAY, 8, levels});
}

// A 3 x 2 grid of constant-color blocks, which JPEG preserves almost exactly.
enum { BLOCK_SIZE = 16, BLOCK_COLUMNS = 3, BLOCK_ROWS = 2 };
typedef struct {
  J_COLOR_SPACE space;
  int channels;
  unsigned char blocks[BLOCK_ROWS * BLOCK_COLUMNS][4];
  bool is_progressive;
  unsigned char orientation;
  int marker_before_exif;  // 0 for none
  bool is_arithmetic;
} jpeg_contents;

static const char *write_jpeg(const char *name, jpeg_contents image) {
  FILE *stream = fopen(get_temporary_path(name), "wb");
  struct jpeg_error_mgr errors;
  struct jpeg_compress_struct writer = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&writer);
  jpeg_stdio_dest(&writer, stream);
  writer.image_width = BLOCK_COLUMNS * BLOCK_SIZE;
  writer.image_height = BLOCK_ROWS * BLOCK_SIZE;
  writer.input_components = image.channels;
  writer.in_color_space = image.space;
  jpeg_set_defaults(&writer);
  jpeg_set_quality(&writer, 100, TRUE);
  if (image.is_progressive) jpeg_simple_progression(&writer);
  writer.arith_code = image.is_arithmetic;
  jpeg_start_compress(&writer, TRUE);
  static const JOCTET marker_text[] = "no orientation here";
  if (image.marker_before_exif)
    jpeg_write_marker(&writer, image.marker_before_exif, marker_text, sizeof marker_text);
  if (image.orientation)
    jpeg_write_marker(&writer, JPEG_APP0 + 1, build_exif(image.orientation), EXIF_BYTES);
  for (int y = 0; y < BLOCK_ROWS * BLOCK_SIZE; y++) {
    JSAMPLE row[BLOCK_COLUMNS * BLOCK_SIZE * 4];
    for (int x = 0; x < BLOCK_COLUMNS * BLOCK_SIZE; x++)
      memcpy(row + (size_t)x * image.channels,
             image.blocks[y / BLOCK_SIZE * BLOCK_COLUMNS + x / BLOCK_SIZE], image.channels);
    jpeg_write_scanlines(&writer, (JSAMPROW[]){row}, 1);
  }
  jpeg_finish_compress(&writer);
  jpeg_destroy_compress(&writer);
  fclose(stream);
  return get_temporary_path(name);
}

static const char *write_graph_with_input(const char *declaration) {
  return write_temporary_text(
      "graph.yaml", format_text("weft: 1\ninputs: {x: {%s}}\noutputs: [x]\n", declaration));
}

static weft_tensor load_image_tensor(const char *declaration, const char *image,
                                     const char *options) {
  return output_of_run(
      "x", format_text("%s --input %s %s", write_graph_with_input(declaration), image, options));
}

#define UNIT_RANGE ", pixels: {mean: 0, std: 1}"
#define SYMBOLIC_RGB "shape: [1, height, width, 3]" UNIT_RANGE

TEST(test_png_each_color_type_decodes_to_rgb) {
  static const struct {
    int type, depth;
    const char *row;
    double colors[6];
  } cases[] = {
      {PNG_COLOR_TYPE_RGB, 8, "\xff\x00\x33\x00\x66\x00", {1, 0, 0.2, 0, 0.4, 0}},
      {PNG_COLOR_TYPE_RGBA, 8, "\xff\x00\x33\x00\x00\x66\x00\x80", {1, 0, 0.2, 0, 0.4, 0}},
      {PNG_COLOR_TYPE_PALETTE, 1, "\x40", {1, 0, 0.2, 0, 0.4, 0}},
      {PNG_COLOR_TYPE_GRAY, 2, "\x70", {1.0 / 3, 1.0 / 3, 1.0 / 3, 1, 1, 1}},
      {PNG_COLOR_TYPE_GRAY_ALPHA, 8, "\x33\x00\x66\xff", {0.2, 0.2, 0.2, 0.4, 0.4, 0.4}},
      {PNG_COLOR_TYPE_RGB,
       16,
       "\0\x01\0\x02\0\x03\x01\0\0\0\0\0",
       {1 / 65535.0, 2 / 65535.0, 3 / 65535.0, 256 / 65535.0}},
  };
  for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
    png_contents image = {2, 1, cases[i / 2].type, cases[i / 2].depth, cases[i / 2].row, i % 2};
    assert_floats(load_image_tensor(SYMBOLIC_RGB, write_png("kind.png", image), ""),
                  cases[i / 2].colors, 6);
  }
}

static void assert_block(weft_tensor x, int64_t row, int64_t column, int channel, int level) {
  int64_t pixel =
      (row * BLOCK_SIZE + BLOCK_SIZE / 2) * x.shape.dims[2] + column * BLOCK_SIZE + BLOCK_SIZE / 2;
  assert_true(fabsf(255 * ((const float *)x.data)[3 * pixel + channel] - (float)level) <= 2);
}

TEST(test_jpeg_each_color_space_decodes_to_rgb) {
  static const struct {
    jpeg_contents image;
    int color[3];
  } cases[] = {
      {{JCS_RGB, 3, {{200, 100, 50}}}, {200, 100, 50}},
      {{JCS_RGB, 3, {{200, 100, 50}}, .is_progressive = true}, {200, 100, 50}},
      {{JCS_GRAYSCALE, 1, {{77}}}, {77, 77, 77}},
      {{JCS_CMYK, 4, {{250, 100, 50, 204}}}, {200, 80, 40}},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    weft_tensor x = load_image_tensor(SYMBOLIC_RGB, write_jpeg("kind.JPG", cases[i].image), "");
    for (int channel = 0; channel < 3; channel++)
      assert_block(x, 0, 0, channel, cases[i].color[channel]);
  }
}

TEST(test_jpeg_each_exif_orientation_is_applied) {
  static const char *const upright[] = {"012345", "210543", "543210", "345012",
                                        "031425", "304152", "524130", "251403"};
  for (int i = 0; i < 8; i++) {
    jpeg_contents image = {
        JCS_GRAYSCALE, 1, {{0}, {40}, {80}, {120}, {160}, {200}}, .orientation = i + 1};
    weft_tensor x = load_image_tensor(SYMBOLIC_RGB, write_jpeg("turned.jpg", image), "");
    int column_count = i < 4 ? BLOCK_COLUMNS : BLOCK_ROWS;
    assert_int_equal(x.shape.dims[2], column_count * BLOCK_SIZE);
    for (int block = 0; block < 6; block++)
      assert_block(x, block / column_count, block % column_count, 0,
                   40 * (upright[i][block] - '0'));
  }
}

// On a ramp, bicubic resampling gives the value at each pixel's centre, away from the edges.
TEST(test_resize_each_mode_samples_pixel_centers) {
  enum { WIDTH = 64, HEIGHT = 8 };
  unsigned char ramp[HEIGHT * WIDTH];
  for (int i = 0; i < HEIGHT * WIDTH; i++) ramp[i] = i % WIDTH;
  const char *image = write_gray_png("ramp.png", WIDTH, HEIGHT, ramp);
  const char *square = "shape: [1, 1, 2, 2], pixels: {std: 0.003921569}";
  assert_values(load_image_tensor(square, image, ""), 29.5, 33.5, 29.5, 33.5);
  assert_values(load_image_tensor(square, image, "--resize 4"), 30.5, 32.5, 30.5, 32.5);
  const float *row =
      load_image_tensor("shape: [1, 1, 1, 8]" UNIT_RANGE, image, "--resize stretch").data;
  for (int x = 2; x < 6; x++) assert_true(fabs(255 * row[x] - (8 * x + 3.5)) < 1e-3);
  assert_string_equal(shape_of(load_image_tensor(SYMBOLIC_RGB, image, "--resize 2")), "1,2,16,3");
}

TEST(test_normalization_options_override_graph_values) {
  const char *image =
      write_png("two.png", (png_contents){2, 1, PNG_COLOR_TYPE_RGB, 8, "\xff\x00\x33\x00\x66\x00"});
  const char *input = "shape: [1, 3, 1, 2], pixels: {mean: [1, 0, 0.2], std: 0.5}";
  assert_values(load_image_tensor(input, image, ""), 0, -2, 0, 0.8, 0, -0.4);
  assert_values(load_image_tensor(input, image, "--std 1,2,4"), 0, -1, 0, 0.2, 0, -0.05);
  assert_values(load_image_tensor("shape: [1, height, width, 1]" UNIT_RANGE, image, ""),
                0.299 + 0.114 * 0.2, 0.587 * 0.4);
  assert_memory_equal(load_image_tensor("shape: [1, 1, 2, 3], dtype: uint8", image, "").data,
                      "\xff\x00\x33\x00\x66\x00", 6);
}

TEST(test_directory_multiple_batches_run_in_name_order) {
  enum { COUNT = 19 };
  double levels[COUNT];
  assert_int_equal(mkdir(get_temporary_path("many"), 0700), 0);
  write_temporary_text("many/notes.txt", "not an image");
  write_temporary_text("many/._00.png", "nor this");
  for (int i = COUNT - 1; i >= 0; i--) {
    write_gray_png(format_text("many/%02d.png", i), 1, 1, &(unsigned char){i});
    levels[i] = i / 255.0;
  }
  const char *directory = get_temporary_path("many"),
             *symbolic_batch = "shape: [batch, 1, 1, 1]" UNIT_RANGE;
  assert_floats(load_image_tensor(symbolic_batch, directory, ""), levels, COUNT);
  assert_floats(load_image_tensor(symbolic_batch, directory, "--dim batch=4"), levels, COUNT);
  assert_floats(load_image_tensor("shape: [32, 1, 1, 1]" UNIT_RANGE, directory, ""), levels, COUNT);

  const char *saved = get_temporary_path("unsaved.npy");
  write_temporary_text("many/17.png", "damaged");
  assert_exit(run_shell("$WEFT run %s --input %s --output %s",
                        write_graph_with_input(symbolic_batch), directory, saved),
              1, "many/17.png: not a PNG or JPEG");
  assert_null(read_file_contents(saved, nullptr));
}

TEST(test_top_image_input_prints_its_path) {
  const char *image =
      write_png("green.png", (png_contents){1, 1, PNG_COLOR_TYPE_RGB, 8, "\x33\xcc\x00"});
  const char *graph = write_graph_with_input("shape: [1, 3, 1, 1]");
  // The softmax of 0.4, 1.6 and 0.
  assert_string_equal(
      get_checked_output(run_shell("$WEFT run %s --input %s --top 1 --std 0.5", graph, image)),
      format_text("%s\n   66.5%%  1\n", image));
}

TEST(test_image_invalid_file_or_input_returns_error) {
  const char *graph = write_graph_with_input(SYMBOLIC_RGB),
             *valid_png = write_gray_png("good.png", 2, 2, "abcd");
  const char *valid_paths[] = {
      valid_png, write_jpeg("good.jpg", (jpeg_contents){JCS_RGB, 3, {{200, 100, 50}}})};
  for (int i = 0; i < 2; i++) {
    size_t size;
    const char *bytes = read_file_contents(valid_paths[i], &size);
    assert_exit(run_shell("$WEFT run %s --input %s", graph,
                          write_temporary_file("cut.png", bytes, size - 24)),
                1, "cut.png: ");
  }
  size_t size;
  char *huge = (char *)read_file_contents(valid_paths[1], &size);
  memset((char *)memmem(huge, size, "\xff\xc0", 2) + 5, 0xf0, 4);
  assert_exit(
      run_shell("$WEFT run %s --input %s", graph, write_temporary_file("huge.jpg", huge, size)), 1,
      "exceeds the limit");
  assert_int_equal(mkdir(get_temporary_path("none"), 0700), 0);
  assert_exit(run_shell("$WEFT run %s --input %s", graph, get_temporary_path("none")), 1,
              "contains no PNG or JPEG");
  assert_exit(run_shell("$WEFT run %s --input %s --mean 1,2", graph, valid_png), 2, "R,G,B");
  assert_exit(run_shell("$WEFT run %s --input %s --top 1", graph, valid_png), 1,
              "[samples, classes]");
  assert_exit(
      run_shell("$WEFT run %s --input %s", write_graph_with_input("shape: [1, 4]"), valid_png), 1,
      "rank 4");
  assert_exit(run_shell("$WEFT run %s --input %s --mean 1,2,3",
                        write_graph_with_input("shape: [1, 2, 2, 1]"), valid_png),
              1, "for 1 channel");
}

#define PIXEL_VALUES ", pixels: {std: 0.003921569}"

// Each pixel's value is its column. The result lasts until the next call.
static unsigned char *build_ramp(int width, int height) {
  static unsigned char ramp[64 * 64];
  for (int i = 0; i < width * height; i++) ramp[i] = i % width;
  return ramp;
}

// The offsets are torchvision's: half the margin, rounded to even.
TEST(test_crop_odd_margin_takes_whole_pixels) {
  static const int offsets[] = {0, 0, 1, 2, 2, 2, 3, 4};
  for (int margin = 0; margin < 8; margin++) {
    int length = 2 + margin;
    double first = offsets[margin];
    const char *input = "shape: [1, 1, 2, 2]" PIXEL_VALUES;
    assert_values(
        load_image_tensor(input, write_gray_png("wide.png", length, 2, build_ramp(length, 2)), ""),
        first, first + 1, first, first + 1);
    // Orientation 5 transposes the image, and 2 and 7 also reverse the ramp.
    png_contents image = {length,          2, PNG_COLOR_TYPE_GRAY, 8, build_ramp(length, 2),
                          .orientation = 5};
    assert_values(load_image_tensor(input, write_png("tall.png", image), ""), first, first,
                  first + 1, first + 1);
    double last = length - 1 - first;
    image.orientation = 2;
    assert_values(load_image_tensor(input, write_png("wide.png", image), ""), last, last - 1, last,
                  last - 1);
    image.orientation = 7;
    assert_values(load_image_tensor(input, write_png("tall.png", image), ""), last, last, last - 1,
                  last - 1);
  }
}

TEST(test_crop_vertical_odd_margin_follows_orientation) {
  png_contents image = {1, 4, PNG_COLOR_TYPE_GRAY, 8, "\x0a\x14\x1e\x28"};
  const char *input = "shape: [1, 1, 1, 1]" PIXEL_VALUES;
  assert_values(load_image_tensor(input, write_png("tall.png", image), ""), 30);
  image.orientation = 4;
  assert_values(load_image_tensor(input, write_png("tall.png", image), ""), 20);
}

// 63x8 becomes 23x3, not 23.6x3, and the crop starts at column 9. The values are torchvision's.
TEST(test_resize_fractional_side_rounds_down) {
  const char *image = write_gray_png("ramp.png", 63, 8, build_ramp(63, 8));
  assert_string_equal(shape_of(load_image_tensor(SYMBOLIC_RGB, image, "--resize 3")), "1,3,23,3");
  assert_values(load_image_tensor("shape: [1, 1, 1, 5]" PIXEL_VALUES, image, "--resize 3"), 25.523,
                28.2543, 31, 33.7457, 36.477);
}

TEST(test_jpeg_marker_before_exif_keeps_orientation) {
  static const int markers[] = {JPEG_COM, JPEG_APP0 + 1, JPEG_APP0 + 2};
  for (size_t i = 0; i < sizeof markers / sizeof *markers; i++) {
    jpeg_contents image = {JCS_GRAYSCALE,
                           1,
                           {{0}, {40}, {80}, {120}, {160}, {200}},
                           .orientation = 6,
                           .marker_before_exif = markers[i]};
    weft_tensor x = load_image_tensor(SYMBOLIC_RGB, write_jpeg("marked.jpg", image), "");
    assert_string_equal(shape_of(x), "1,48,32,3");
    assert_block(x, 0, 0, 0, 120);
  }
}

// Truncates the file inside each scan, and before each marker after the first scan header.
TEST(test_jpeg_truncated_returns_error) {
  jpeg_contents images[] = {{JCS_RGB, 3, {{200, 100, 50}, {0, 90, 255}}, .is_progressive = true},
                            {JCS_RGB, 3, {{200, 100, 50}, {0, 90, 255}}, .is_arithmetic = true}};
  const char *graph = write_graph_with_input(SYMBOLIC_RGB);
  for (int i = 0; i < 2; i++) {
    size_t size, cut_count = 0;
    const char *bytes = read_file_contents(write_jpeg("whole.jpg", images[i]), &size);
    const char *first_scan = memmem(bytes, size, "\xff\xda", 2);
    for (size_t end = first_scan - bytes + 2; end < size - 1; end++) {
      if (bytes[end] != '\xff' || !bytes[end + 1]) continue;
      for (size_t length = end - 1; length <= end; length++, cut_count++)
        assert_exit(run_shell("$WEFT run %s --input %s", graph,
                              write_temporary_file("cut.jpg", bytes, length)),
                    1, "cut.jpg: ");
    }
    assert_true(cut_count > 0);
  }
}

TEST(test_jpeg_baseline_without_end_marker_decodes) {
  size_t size;
  const char *bytes = read_file_contents(
      write_jpeg("whole.jpg", (jpeg_contents){JCS_GRAYSCALE, 1, {[5] = {200}}}), &size);
  assert_block(
      load_image_tensor(SYMBOLIC_RGB, write_temporary_file("cut.jpg", bytes, size - 2), ""), 1, 2,
      0, 200);
}

TEST(test_directory_unsupported_format_returns_error) {
  assert_int_equal(mkdir(get_temporary_path("mixed"), 0700), 0);
  write_gray_png("mixed/a.png", 1, 1, "a");
  const char *graph = write_graph_with_input("shape: [batch, 1, 1, 1]" UNIT_RANGE);
  static const char *const names[] = {"b.webp", "b.BMP", "b.gif", "b.tiff", "b.heic", "b.avif"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *path = write_temporary_text(format_text("mixed/%s", names[i]), "another format");
    const char *message = format_text("%s: not a PNG or JPEG", path);
    assert_exit(run_shell("$WEFT run %s --input %s", graph, get_temporary_path("mixed")), 1,
                message);
    assert_exit(run_shell("$WEFT run %s --input %s", graph, path), 1, message);
    assert_int_equal(remove(path), 0);
  }
}

TEST(test_directory_image_with_other_extension_gets_a_row) {
  assert_int_equal(mkdir(get_temporary_path("downloads"), 0700), 0);
  assert_int_equal(mkdir(get_temporary_path("downloads/directory.png"), 0700), 0);
  write_gray_png("downloads/a", 1, 1, "\x01");
  write_gray_png("downloads/b.png", 1, 1, "\x02");
  write_gray_png("downloads/c.png_large", 1, 1, "\x03");
  assert_values(load_image_tensor("shape: [batch, 1, 1, 1]" PIXEL_VALUES,
                                  get_temporary_path("downloads"), ""),
                1, 2, 3);
}

TEST(test_image_without_normalization_returns_error) {
  const char *image = write_gray_png("grey.png", 1, 1, "\x33");
  const char *input = "shape: [1, 1, 1, 1], pixels: {resize: stretch}";
  shell_result result = run_shell("$WEFT run %s --input %s", write_graph_with_input(input), image);
  assert_exit(result, 1, "graph.yaml: input 'x'");
  assert_contains(result.error_output, "--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225");
  assert_values(load_image_tensor(input, image, "--mean 0"), 0.2);
  assert_values(load_image_tensor(input, image, "--std 0.5"), 0.4);
}

// The `image` input of a graph, for a white image whose first 7 columns are black.
static weft_tensor preprocess_for_graph(const char *graph) {
  enum { SIZE = 235 };
  static unsigned char pixels[SIZE * SIZE];
  for (int i = 0; i < SIZE * SIZE; i++) pixels[i] = i % SIZE < 7 ? 0 : 255;
  return output_of_run("image", format_text("%s --fetch image --input %s", graph,
                                            write_gray_png("edge.png", SIZE, SIZE, pixels)));
}

// The checkpoints crop 224 of 235 pixels, so the crop starts at column 6.
TEST(test_resnet_graphs_preprocess_as_their_checkpoints) {
  static const char *const names[] = {"resnet18", "resnet18_train", "resnet50", "resnet50_train"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const float *red = preprocess_for_graph(format_text("graphs/%s.yaml", names[i])).data;
    assert_true(fabs(red[0] - (0 - 0.485) / 0.229) < 1e-5);
    assert_true(fabs(red[1] - (1 - 0.485) / 0.229) < 1e-5);
  }
}

TEST(test_shipped_image_graphs_state_normalization) {
  glob_t paths;
  assert_int_equal(glob("graphs/*.yaml", 0, nullptr, &paths), 0);
  for (size_t i = 0; i < paths.gl_pathc; i++)
    if (strstr(read_file_contents(paths.gl_pathv[i], nullptr), "\n  image:"))
      assert_int_equal(preprocess_for_graph(paths.gl_pathv[i]).shape.rank, 4);
  globfree(&paths);
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_png_each_color_type_decodes_to_rgb),
      cmocka_unit_test(test_jpeg_each_color_space_decodes_to_rgb),
      cmocka_unit_test(test_jpeg_each_exif_orientation_is_applied),
      cmocka_unit_test(test_resize_each_mode_samples_pixel_centers),
      cmocka_unit_test(test_normalization_options_override_graph_values),
      cmocka_unit_test(test_directory_multiple_batches_run_in_name_order),
      cmocka_unit_test(test_top_image_input_prints_its_path),
      cmocka_unit_test(test_image_invalid_file_or_input_returns_error),
      cmocka_unit_test(test_crop_odd_margin_takes_whole_pixels),
      cmocka_unit_test(test_crop_vertical_odd_margin_follows_orientation),
      cmocka_unit_test(test_resize_fractional_side_rounds_down),
      cmocka_unit_test(test_jpeg_marker_before_exif_keeps_orientation),
      cmocka_unit_test(test_jpeg_truncated_returns_error),
      cmocka_unit_test(test_jpeg_baseline_without_end_marker_decodes),
      cmocka_unit_test(test_directory_unsupported_format_returns_error),
      cmocka_unit_test(test_directory_image_with_other_extension_gets_a_row),
      cmocka_unit_test(test_image_without_normalization_returns_error),
      cmocka_unit_test(test_resnet_graphs_preprocess_as_their_checkpoints),
      cmocka_unit_test(test_shipped_image_graphs_state_normalization),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
