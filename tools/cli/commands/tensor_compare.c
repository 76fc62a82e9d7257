// Records and compares the tensors of probed runs, for `weft verify`.
#include "tools/cli/commands/tensor_compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// A gradient whose norm is below this fraction of its input gradient's is rounding error around
// zero. An example is the gradient of a bias before a batch normalization.
constexpr double CANCELLATION_THRESHOLD = 1e-5;

typedef struct tensor_record {
  char *name;  // of the tensor in the run that was recorded
  weft_shape shape;
  float *data;
  double norm;         // the L2 norm of `data`
  double noise_floor;  // a difference with at most this L2 norm is ignored
} tensor_record;

typedef struct {
  tensor_recording *recording;  // exactly one of `recording` and `expected` is set
  const tensor_recording *expected;
  comparison_result *result;
  float **initial_values;  // by value id: a variable's elements before the step
} probe_context;

static float *copy_to_row_major(const weft_value *value, const void *data) {
  const weft_shape *shape = &value->shape;
  int64_t count = weft_shape_count(shape);
  float *out = allocate_or_exit(count, sizeof *out);
  int axis = value->layout.block == 1 ? 0 : value->layout.channel_axis;
  bool is_channels_first = axis && axis != shape->rank - 1;
  int64_t channels = shape->rank ? shape->dims[is_channels_first ? axis : shape->rank - 1] : 1;
  int64_t image_count = axis ? shape->dims[0] : 1, pixel_count = count / image_count / channels;
  int64_t block = axis && value->layout.block ? value->layout.block : channels;
  int64_t pixel_stride = value->pixel_stride ? value->pixel_stride : block;
  weft_tensor source = {.dtype = value->dtype, .data = data};
  for (int64_t row = 0; row < count / block; row++) {
    int64_t pixel = row % pixel_count, first = row / pixel_count * block, image = first / channels;
    float *destination =
        out + (is_channels_first ? first * pixel_count + pixel
                                 : (image * pixel_count + pixel) * channels + first % channels);
    for (int64_t c = 0, offset = row * pixel_stride; c < block; c++, offset++)
      destination[is_channels_first ? c * pixel_count : c] =
          value->dtype == WEFT_FLOAT32 ? ((const float *)data)[offset]
                                       : (float)get_element_as_double(&source, offset);
  }
  return out;
}

static double compute_norm(const float *data, int64_t count) {
  double sum_of_squares = 0;
  for (int64_t i = 0; i < count; i++)
    if (isfinite(data[i])) sum_of_squares += (double)data[i] * data[i];
  return sqrt(sum_of_squares);
}

static const char *get_value_key(const weft_value *value) {
  while (weft_has_role(value->node, WEFT_ROLE_CONVERT)) value = value->node->inputs[0];
  if (value->node->kind == WEFT_VARIABLE)
    return weft_format(value->node->graph, "v%s", value->node->name);
  return weft_format(value->node->graph, "t%s",
                     value->replaced_name ? value->replaced_name : weft_get_value_name(value));
}

static const tensor_record *find_record(const tensor_recording *self, const char *key) {
  const json_t *index = json_object_get(self->index_by_key, key);
  return index ? &self->records[json_integer_value(index)] : nullptr;
}

static bool is_noise(const tensor_record *recorded) {
  return recorded && recorded->norm <= recorded->noise_floor;
}

static double compute_noise_floor(const tensor_recording *self, const weft_value *value) {
  const weft_node *node = value->node;
  double noise_floor = 0;
  for (int i = 0; node->is_backward && i < node->input_count; i++) {
    const tensor_record *input = node->inputs[i]->node->is_backward
                                     ? find_record(self, get_value_key(node->inputs[i]))
                                     : nullptr;
    if (input)
      noise_floor = fmax(
          noise_floor, is_noise(input) ? input->noise_floor : CANCELLATION_THRESHOLD * input->norm);
  }
  // Adam takes a full-size step even if the gradient is only rounding error.
  for (int r = 0; node->kind == WEFT_VARIABLE && r < value->consumer_count; r++) {
    const weft_node *update = value->consumers[r];
    const tensor_record *gradient = find_record(self, get_value_key(update->inputs[0]));
    if (weft_has_role(update, WEFT_ROLE_UPDATE) && is_noise(gradient) && gradient->norm > 0)
      return INFINITY;
  }
  return noise_floor;
}

static void add_record(tensor_recording *self, const char *key, const weft_value *value,
                       const float *data, double noise_floor) {
  int64_t count = weft_shape_count(&value->shape);
  tensor_record recorded = {
      strdup(weft_get_value_name(value)), value->shape,
      memcpy(allocate_or_exit(count, sizeof *data), data, count * sizeof *data),
      compute_norm(data, count), fmax(noise_floor, compute_noise_floor(self, value))};
  if (!self->records)
    self->records = allocate_or_exit(
        value->node->graph->value_count + value->node->graph->output_count, sizeof recorded);
  json_object_set_new(self->index_by_key, key, json_integer((json_int_t)self->count));
  self->records[self->count++] = recorded;
}

typedef struct {
  double max_magnitude;    // of the finite expected elements
  double max_error, norm;  // the maximum and L2 norm of the absolute differences
  int64_t max_error_index;
} tensor_difference;

static tensor_difference compute_difference(const float *actual, const float *expected,
                                            int64_t count) {
  tensor_difference difference = {};
  for (int64_t i = 0; i < count; i++) {
    float a = actual[i], b = expected[i];
    // A convolution or matmul may turn an infinity into NaN.
    double error = a == b || (isnan(a) && !isfinite(b)) || (isinf(a) && isnan(b)) ? 0
                   : isnan(a - b) ? INFINITY
                                  : fabs((double)a - b);
    if (isfinite(b) && fabsf(b) > difference.max_magnitude) difference.max_magnitude = fabsf(b);
    if (error > difference.max_error)
      difference = (tensor_difference){difference.max_magnitude, error, difference.norm, i};
    difference.norm += error * error;
  }
  difference.norm = sqrt(difference.norm);
  return difference;
}

static void describe_divergence(comparison_result *out, const weft_value *value,
                                const tensor_record *recorded, const char *detail) {
  const weft_node *node = value->node;
  FILE *stream = open_text_stream(&out->divergence);
  fprintf(stream, "%s:%d: %s '%s'", node->graph->path, node->line,
          node->op                   ? "node"
          : node->kind == WEFT_INPUT ? "input"
                                     : "variable",
          node->name);
  if (node->op) fprintf(stream, " (%s, %s)", weft_get_op_label(node), node->choice->name);
  if (strcmp(recorded->name, node->name) != 0)
    fprintf(stream, ", which corresponds to '%s'", recorded->name);
  fprintf(stream, ": %s", detail);
  fclose(stream);
}

// Gradients are compared by L2 norm, because a rounding difference that flips one Relu or maximum
// changes a gradient element entirely.
static void compare_with_record(const probe_context *self, const tensor_record *recorded,
                                const weft_value *value, const float *data) {
  comparison_result *out = self->result;
  const weft_node *node = value->node;
  if (!recorded || out->divergence) return;
  if (recorded->shape.rank != value->shape.rank ||
      memcmp(recorded->shape.dims, value->shape.dims, value->shape.rank * sizeof(int64_t)) != 0) {
    describe_divergence(out, value, recorded, "the shape differs from the unoptimized run's");
    return;
  }
  tensor_difference difference =
      compute_difference(data, recorded->data, weft_shape_count(&value->shape));
  bool is_gradient = node->is_backward || node->kind == WEFT_VARIABLE;
  double relative_error = difference.norm <= recorded->noise_floor ? 0
                          : is_gradient ? difference.norm / recorded->norm
                                        : difference.max_error / difference.max_magnitude;
  double *max_error = is_gradient ? &out->max_gradient_error : &out->max_error;
  *max_error = fmax(*max_error, relative_error);
  out->compared_count++;
  if (relative_error <=
      (is_gradient ? self->expected->gradient_tolerance : self->expected->tolerance))
    return;
  describe_divergence(
      out, value, recorded,
      weft_format(node->graph,
                  "element %" PRId64
                  ": expected %s%.7g, got %.7g; the error is %.2g of the tensor's %s",
                  difference.max_error_index, node->kind == WEFT_VARIABLE ? "an update of " : "",
                  recorded->data[difference.max_error_index], data[difference.max_error_index],
                  relative_error, is_gradient ? "norm" : "largest magnitude"));
}

static void visit_tensor(probe_context *self, const char *key, const weft_value *value,
                         const float *data, double noise_floor) {
  if (self->expected)
    compare_with_record(self, find_record(self->expected, key), value, data);
  else if (!find_record(self->recording, key))
    add_record(self->recording, key, value, data, noise_floor);
}

// A variable is compared by its update, which may be as small as the variable's rounding error.
static void visit_variable(probe_context *self, const weft_value *value, float *data) {
  weft_graph *graph = value->node->graph;
  int64_t count = weft_shape_count(&value->shape);
  if (!self->initial_values)
    self->initial_values = weft_allocate(graph, graph->value_count, sizeof(float *));
  float *initial_values = self->initial_values[value->id];
  if (!initial_values) {
    self->initial_values[value->id] =
        memcpy(weft_allocate(graph, count, sizeof *data), data, count * sizeof *data);
    return;
  }
  double rounding_error = 0x1p-23 * compute_norm(data, count);
  for (int64_t i = 0; i < count; i++) data[i] -= initial_values[i];
  visit_tensor(self, get_value_key(value), value, data, rounding_error);
}

static void probe_value(void *context, const weft_value *value, const void *stored) {
  weft_graph *graph = value->node->graph;
  if (value->is_workspace || value->layout.packing ||
      weft_has_role(value->node, WEFT_ROLE_UPDATE) || weft_shape_count(&value->shape) == 0)
    return;
  float *data = copy_to_row_major(value, stored);
  bool is_variable = value->node->kind == WEFT_VARIABLE && !value->node->is_constant;
  if (is_variable)
    visit_variable(context, value, data);
  else
    visit_tensor(context, get_value_key(value), value, data, 0);
  for (int i = 0; value->fetches && !is_variable && i < graph->output_count; i++)
    if (graph->outputs[i].value == value && graph->outputs[i].name)
      visit_tensor(context, weft_format(graph, "o%s", graph->outputs[i].name), value, data, 0);
  free(data);
}

bool recording_capture(tensor_recording *self, weft_session *session) {
  self->index_by_key = json_object();
  return check_status(weft_session_probe(session, probe_value, &(probe_context){self}));
}

bool recording_compare(const tensor_recording *self, weft_session *session,
                       comparison_result *out_result) {
  *out_result = (comparison_result){};
  return check_status(
      weft_session_probe(session, probe_value, &(probe_context){nullptr, self, out_result}));
}

void recording_release(tensor_recording *self) {
  for (size_t i = 0; i < self->count; i++) {
    free(self->records[i].name);
    free(self->records[i].data);
  }
  free(self->records);
  json_decref(self->index_by_key);
}
