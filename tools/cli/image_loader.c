// Lists image files, derives their tensor format from the input, and decodes batches in parallel.
#include "tools/cli/image_loader.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Larger batches run no faster.
enum { DEFAULT_MAX_BATCH_SIZE = 16 };

static bool is_directory(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

// Includes formats that weft cannot decode: skipping such a file would shift the output rows.
static bool has_image_extension(const char *path) {
  static const char *const extensions[] = {
      ".apng", ".arw", ".avif", ".bmp",  ".cr2", ".cr3", ".dcm", ".dds",  ".dib",  ".dng", ".exr",
      ".gif",  ".hdr", ".heic", ".heif", ".hif", ".ico", ".j2k", ".jfif", ".jp2",  ".jpe", ".jpeg",
      ".jpg",  ".jxl", ".nef",  ".orf",  ".pam", ".pbm", ".pcx", ".pfm",  ".pgm",  ".png", ".pnm",
      ".ppm",  ".psd", ".qoi",  ".raf",  ".rw2", ".svg", ".tga", ".tif",  ".tiff", ".webp"};
  for (size_t i = 0; i < sizeof extensions / sizeof *extensions; i++)
    if (has_extension(path, extensions[i])) return true;
  return false;
}

// False for anything but a regular file, since reading a pipe would consume its data.
static bool has_image_signature(const char *path) {
  struct stat status;
  FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : nullptr;
  if (!stream) return false;
  char header[IMAGE_SIGNATURE_BYTES];
  size_t size = fread(header, 1, sizeof header, stream);
  fclose(stream);
  return image_has_signature((weft_bytes){header, size});
}

static bool is_image_file(const char *path) {
  return has_image_extension(path) || has_image_signature(path);
}

bool is_image_source(const char *path) { return is_directory(path) || is_image_file(path); }

// ---- Listing files ----

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

static char *join_path(const char *directory, const char *name) {
  size_t length = strlen(directory), bytes = length + strlen(name) + 2;
  char *path = allocate_or_exit(bytes, 1);
  snprintf(path, bytes, "%s%s%s", directory, length && directory[length - 1] != '/' ? "/" : "",
           name);
  return path;
}

static bool list_files(image_loader *self, const char *path) {
  if (!is_directory(path)) {
    self->paths = allocate_or_exit(1, sizeof(char *));
    self->paths[self->count++] = join_path("", path);
    return true;
  }
  struct dirent **entries;
  int entry_count = scandir(path, &entries, is_visible, alphasort);
  if (entry_count < 0) return print_diagnostic("%s: %s", path, strerror(errno));
  self->paths = allocate_or_exit(entry_count, sizeof(char *));
  for (int i = 0; i < entry_count; i++) {
    char *entry_path = join_path(path, entries[i]->d_name);
    if (!is_directory(entry_path) && is_image_file(entry_path))
      self->paths[self->count++] = entry_path;
    else
      free(entry_path);
    free(entries[i]);
  }
  free(entries);
  return self->count > 0 ||
         print_diagnostic("%s: the directory contains no PNG or JPEG file", path);
}

// ---- Loading batches ----

static bool read_image(const char *path, image *out_image) {
  weft_bytes file;
  if (!map_file(path, &file)) return false;
  bool ok = image_decode(file, out_image) || print_diagnostic("%s: %s", path, out_image->error);
  unmap_file(file);
  return ok;
}

// Reports an unsupported format before the first batch runs.
static bool check_formats(const image_loader *self) {
  for (int64_t i = 0; i < self->count; i++)
    if (!has_image_signature(self->paths[i]) && !read_image(self->paths[i], &(image){}))
      return false;
  return true;
}

static size_t get_image_bytes(const image_format *format) {
  return format->height * format->width * format->channels * weft_dtype_size(format->dtype);
}

typedef struct {
  const image_loader *loader;
  _Atomic int64_t next_index;
  atomic_bool has_failed;
} batch_task;

static void *load_images(void *context) {
  batch_task *task = context;
  const image_loader *self = task->loader;
  for (int64_t i;
       !task->has_failed && (i = task->next_index++) < image_loader_count_loaded(self);) {
    const char *path = self->paths[self->batch_start + i];
    image source = {};
    char *destination = (char *)self->tensor.data + i * get_image_bytes(&self->format);
    bool ok = read_image(path, &source) && (image_preprocess(&source, &self->format, destination) ||
                                            print_diagnostic("%s: out of memory", path));
    if (!ok) task->has_failed = true;
    free(source.samples);
  }
  return nullptr;
}

// Decoding an image can take longer than running the graph, so all threads decode.
bool image_loader_load_batch(image_loader *self) {
  batch_task task = {self};
  pthread_t *threads = allocate_or_exit(self->thread_count, sizeof *threads);
  int started_count = 0;
  while (started_count + 1 < self->thread_count &&
         started_count + 1 < image_loader_count_loaded(self) &&
         pthread_create(&threads[started_count], nullptr, load_images, &task) == 0)
    started_count++;
  load_images(&task);
  while (started_count > 0) pthread_join(threads[--started_count], nullptr);
  free(threads);
  return !task.has_failed;
}

// ---- The input's format ----

// Whether `axis` of `input` is a symbolic dimension that no --dim sets.
static bool is_unbound_dim(const job *owner, size_t input, int axis) {
  const char *name = weft_model_size_name(owner->model, input, axis);
  for (size_t i = 0; name && i < owner->options->dims.count; i++) {
    const char *dim = owner->options->dims.items[i];
    if (strncmp(dim, name, strlen(name)) == 0 && dim[strlen(name)] == '=') return false;
  }
  return name != nullptr;
}

static bool can_be_channel_axis(const job *owner, size_t input, const weft_shape *shape, int axis) {
  return !is_unbound_dim(owner, input, axis) && (shape->dims[axis] == 1 || shape->dims[axis] == 3);
}

// Each field that is set in `overrides` replaces that of the graph's `pixels`.
static weft_pixels merge_pixel_options(weft_pixels pixels, const weft_pixels *overrides) {
  if (overrides->mean_count) pixels.mean_count = overrides->mean_count;
  if (overrides->mean_count) memcpy(pixels.mean, overrides->mean, sizeof pixels.mean);
  if (overrides->std_count) pixels.std_count = overrides->std_count;
  if (overrides->std_count) memcpy(pixels.std, overrides->std, sizeof pixels.std);
  if (overrides->resize) pixels.resize = overrides->resize;
  return pixels;
}

// Sets an unbound symbolic height or width from the first image, after scaling by --resize N.
static bool resolve_spatial_dims(image_loader *self, const job *owner, size_t input,
                                 int height_axis) {
  if (!is_unbound_dim(owner, input, height_axis) && !is_unbound_dim(owner, input, height_axis + 1))
    return true;
  image first_image;
  if (!read_image(self->paths[0], &first_image)) return false;
  free(first_image.samples);
  image_size size = image_get_upright_size(&first_image);
  if (self->format.pixels.resize > 0)
    size = image_scale_shorter_side(size, self->format.pixels.resize);
  if (is_unbound_dim(owner, input, height_axis)) self->tensor.shape.dims[height_axis] = size.height;
  if (is_unbound_dim(owner, input, height_axis + 1))
    self->tensor.shape.dims[height_axis + 1] = size.width;
  return true;
}

static bool report_missing_normalization(const char *graph, const char *input_name) {
  return print_diagnostic(
      "%s: input '%s' is float32, but neither its `pixels` nor the options state how to normalize "
      "an image. Give the mean and std that the model was trained with. Common choices:\n"
      "  --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225   ImageNet (torchvision, timm)\n"
      "  --mean 0.5 --std 0.5                               values from -1 to 1\n"
      "  --mean 0 --std 1                                   values from 0 to 1\n"
      "  --mean 0 --std 0.00392157                          values from 0 to 255",
      graph, input_name);
}

static bool choose_format(image_loader *self, const job *owner, size_t input) {
  const char *graph = owner->options->graph, *name = self->tensor.name;
  const weft_shape *shape = &self->tensor.shape;
  weft_dtype dtype = self->tensor.dtype;
  if (shape->rank != 4 || weft_shape_count(shape) == 0 ||
      (dtype != WEFT_FLOAT32 && dtype != WEFT_UINT8) ||
      (!can_be_channel_axis(owner, input, shape, 1) &&
       !can_be_channel_axis(owner, input, shape, 3))) {
    return print_diagnostic(
        "%s: input '%s': images require a non-empty float32 or uint8 tensor of rank 4 with 1 or 3 "
        "channels on axis 1 or 3, got %s of rank %d",
        graph, name, weft_dtype_name(dtype), shape->rank);
  }
  bool channels_first =
      can_be_channel_axis(owner, input, shape, 1) &&
      (!can_be_channel_axis(owner, input, shape, 3) || shape->dims[1] >= shape->dims[3]);
  weft_pixels pixels =
      merge_pixel_options(weft_model_pixels(owner->model, input), &owner->options->pixels);
  int64_t channels = shape->dims[channels_first ? 1 : 3];
  if (pixels.mean_count > channels || pixels.std_count > channels)
    return print_diagnostic("%s: input '%s': expected 1 mean and 1 std value for 1 channel, got 3",
                            graph, name);
  if (dtype == WEFT_UINT8 && (pixels.mean_count || pixels.std_count))
    return print_diagnostic("%s: input '%s': mean and std require dtype float32, got uint8", graph,
                            name);
  if (dtype == WEFT_FLOAT32 && !pixels.mean_count && !pixels.std_count)
    return report_missing_normalization(graph, name);
  self->format = (image_format){0, 0, channels, channels_first, dtype, pixels};
  if (!resolve_spatial_dims(self, owner, input, 1 + channels_first)) return false;
  self->format.height = shape->dims[1 + channels_first];
  self->format.width = shape->dims[2 + channels_first];
  return self->format.height * self->format.width <= MAX_IMAGE_PIXELS ||
         print_diagnostic("%s: input '%s': %" PRId64 " x %" PRId64
                          " exceeds the limit of 134 million pixels",
                          graph, name, self->format.height, self->format.width);
}

bool image_loader_open(image_loader *self, const job *owner, size_t input, const char *path) {
  const char *name = weft_model_input_name(owner->model, input);
  if (!list_files(self, path) || !check_formats(self) ||
      !check_status(weft_session_input(owner->session, name, &self->tensor)) ||
      !choose_format(self, owner, input))
    return false;
  // Batches of equal size need only one plan.
  int64_t batch_count = (self->count + DEFAULT_MAX_BATCH_SIZE - 1) / DEFAULT_MAX_BATCH_SIZE;
  if (is_unbound_dim(owner, input, 0))
    self->tensor.shape.dims[0] = (self->count + batch_count - 1) / batch_count;
  self->batch_size = self->tensor.shape.dims[0];
  self->tensor.data = allocate_or_exit(self->batch_size, get_image_bytes(&self->format));
  weft_runtime_info info = weft_runtime_describe(owner->runtime);
  for (int i = 0; i < info.pool_count; i++) self->thread_count += info.pools[i].threads;
  return image_loader_load_batch(self);
}

void image_loader_close(image_loader *self) {
  for (int64_t i = 0; i < self->count; i++) free(self->paths[i]);
  free(self->paths);
  free((void *)self->tensor.data);
}
