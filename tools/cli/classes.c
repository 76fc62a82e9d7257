// Parses label files, and prints each sample's top-k classes.
#include "tools/cli/classes.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TOP_K = 5 };

static char *copy_string(const char *text, size_t length) {
  return memcpy(allocate_or_exit(length + 1, 1), text, length);
}

// Skips a line of `text` with its LF, CRLF or CR.
static const char *skip_line(const char *text) {
  text += strcspn(text, "\r\n");
  text += *text == '\r';
  return text + (*text == '\n');
}

static size_t count_line_ends(const char *text) {
  size_t count = 0;
  for (; (text = strpbrk(text, "\r\n")); text = skip_line(text)) count++;
  return count;
}

// Converts UTF-8, or UTF-16 with a byte-order mark, to a UTF-8 string. The caller frees *out_text,
// also after a failure.
static bool decode_text(weft_bytes file, const char *path, char **out_text) {
  bool is_utf16 = file.size >= 2 &&
                  (memcmp(file.data, "\xff\xfe", 2) == 0 || memcmp(file.data, "\xfe\xff", 2) == 0);
  size_t input_size = file.size, output_size = 2 * file.size;
  char *input = (char *)file.data, *output = *out_text = allocate_or_exit(output_size + 1, 1);
  iconv_t converter = iconv_open("UTF-8", is_utf16 ? "UTF-16" : "UTF-8");
  if ((intptr_t)converter == -1)
    return print_diagnostic("%s: iconv_open: %s", path, strerror(errno));
  iconv(converter, &input, &input_size, &output, &output_size);
  iconv_close(converter);
  return (input_size == 0 && output == *out_text + strlen(*out_text)) ||
         print_diagnostic("%s:%zu: invalid character; save the file as UTF-8", path,
                          count_line_ends(*out_text) + 1);
}

// A blank line is a class without a name, unless only blank lines follow it.
static void read_lines(labels *self, const char *text) {
  self->names = allocate_or_exit(count_line_ends(text) + 1, sizeof(char *));
  const char *end = text + strlen(text);
  while (end > text && isspace((unsigned char)end[-1])) end--;
  for (; text < end; text = skip_line(text)) {
    size_t length = strcspn(text, "\r\n");
    while (length > 0 && isspace((unsigned char)text[length - 1])) length--;
    self->names[self->count++] = copy_string(text, length);
  }
}

static bool read_config(labels *self, const char *text, const char *path) {
  json_error_t error;
  json_t *config = json_loads(text, 0, &error);
  if (!config) return print_diagnostic("%s:%d: %s", path, error.line, error.text);
  const json_t *names = json_object_get(config, "id2label");
  size_t count = json_object_size(names);
  self->names = allocate_or_exit(count, sizeof(char *));
  for (char key[24]; (size_t)self->count < count; self->count++) {
    snprintf(key, sizeof key, "%" PRId64, self->count);
    const char *name = json_string_value(json_object_get(names, key));
    if (!name) break;
    self->names[self->count] = copy_string(name, strlen(name));
  }
  json_decref(config);
  return (count && (size_t)self->count == count) ||
         print_diagnostic(
             "%s: expected an 'id2label' object with a name for each class index from 0", path);
}

bool labels_read(labels *self, const char *path) {
  weft_bytes file;
  if (!map_file(path, &file)) return false;
  char *decoded;
  bool ok = decode_text(file, path, &decoded);
  unmap_file(file);
  const char *text = decoded + (strncmp(decoded, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
  if (ok && has_extension(path, ".json"))
    ok = read_config(self, text, path);
  else if (ok)
    read_lines(self, text);
  free(decoded);
  return ok;
}

void labels_release(labels *self) {
  for (int64_t i = 0; i < self->count; i++) free(self->names[i]);
  free(self->names);
}

// Replaces control characters, so that `name` cannot inject terminal escape sequences.
static void print_name(const char *name) {
  for (; *name; name++) putchar((unsigned char)*name < ' ' || *name == '\x7f' ? '?' : *name);
}

// Applies a softmax unless the scores are already probabilities.
static void print_row(const weft_tensor *scores, int64_t row, int64_t class_count, int64_t top_k,
                      const labels *names) {
  const float *values = (const float *)scores->data + row * class_count;
  double min = INFINITY, max = -INFINITY, sum = 0, exp_sum = 0;
  for (int64_t i = 0; i < class_count; i++) {
    min = fmin(min, values[i]);
    max = fmax(max, values[i]);
    sum += values[i];
  }
  for (int64_t i = 0; i < class_count; i++) exp_sum += exp(values[i] - max);
  bool are_probabilities =
      names->score_kind == SCORES_PROBABILITIES ||
      (names->score_kind == SCORES_UNDETERMINED && min >= 0 && fabs(sum - 1) < 1e-3);
  for (int64_t position = 0, best = -1; position < top_k && position < class_count; position++) {
    best = find_next_largest(scores, row, class_count, best);
    double probability = are_probabilities ? values[best] : exp(values[best] - max) / exp_sum;
    printf("  %5.1f%%  %*" PRId64 "%s", 100 * probability, (int)log10((double)class_count - 1) + 1,
           best, names->count ? "  " : "");
    if (names->count) print_name(names->names[best]);
    putchar('\n');
  }
}

bool print_classes(const cli_options *options, const labels *names, const weft_tensor *scores,
                   int64_t sample_count, char *const *sample_names) {
  const weft_shape *shape = &scores->shape;
  int64_t class_count = shape->rank > 1 ? shape->dims[1] : 0;
  if (scores->dtype != WEFT_FLOAT32 || class_count < 2 || shape->dims[0] < sample_count ||
      shape->dims[0] * class_count != weft_shape_count(shape))
    return print_diagnostic(
        "%s: output '%s': expected float32 [samples, classes] for --top or --labels",
        options->graph, scores->name);
  if (options->labels && names->count != class_count) {
    return print_diagnostic("%s: expected %" PRId64 " labels for output '%s', got %" PRId64,
                            options->labels, class_count, scores->name, names->count);
  }
  for (int64_t row = 0; row < sample_count; row++) {
    if (sample_names)
      print_name(sample_names[row]);
    else
      printf("[%" PRId64 "]", row);
    putchar('\n');
    print_row(scores, row, class_count, options->top ? options->top : DEFAULT_TOP_K, names);
  }
  return true;
}
